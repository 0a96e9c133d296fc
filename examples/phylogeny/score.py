"""Prints the log-likelihood of aligned DNA on a tree, under the model of Jukes and Cantor or Kimura's."""

import argparse
import io
import sys
from pathlib import Path
from xml.etree import ElementTree

import recnet

HERE = Path(__file__).resolve().parent


def fasta_from_beast(path: Path) -> io.StringIO:
    """BEAST's XML describes a whole analysis, of which only the sequences matter here."""
    sequences = ElementTree.parse(path).iter("sequence")
    return io.StringIO(
        "".join(f">{each.get('taxon')}\n{each.get('value', each.text)}\n" for each in sequences)
    )


def run(tree: Path, alignment: Path, kappa: float | None) -> None:
    sites = recnet.read(
        tree, alignment=fasta_from_beast(alignment) if alignment.suffix == ".xml" else alignment
    )
    if kappa is None:
        model = recnet.compile(HERE.parent / "models" / "jukes_cantor.rn")
    else:
        model = recnet.compile(HERE / "kimura.rn")
        model.params["kappa"] = kappa
    scores = model.log_likelihood(sites)
    for number in sorted(set(sites.graph["tree"])):
        print(f"tree {number}: {scores[sites.graph['tree'] == number].sum():.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="Newick or NEXUS")
    parser.add_argument("alignment", type=Path, nargs="?", help="FASTA, PHYLIP, NEXUS or BEAST's XML")
    parser.add_argument("--kappa", type=float, help="use Kimura's model, with this ratio of rates")
    options = parser.parse_args()
    try:
        run(options.tree, options.alignment or options.tree, options.kappa)
    except (recnet.RecnetError, OSError, ElementTree.ParseError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
