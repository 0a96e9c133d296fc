"""Prints the log-likelihood of aligned DNA on a tree, under JC69, K80 or HKY85, and can fit the rate."""

import argparse
import io
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import recnet

HERE = Path(__file__).resolve().parent


def fasta_from_beast(path: Path) -> io.StringIO:
    """BEAST's XML describes a whole analysis, of which only the sequences matter here."""
    sequences = ElementTree.parse(path).iter("sequence")
    return io.StringIO(
        "".join(f">{each.get('taxon')}\n{each.get('value', each.text)}\n" for each in sequences)
    )


def frequencies(sites: recnet.Structures) -> np.ndarray:
    """The share of each base among those that are known for certain."""
    counts = Counter(base for base in sites.nodes["base"] if isinstance(base, str))
    return np.array([counts[base] for base in "ACGT"]) / counts.total()


def model_for(sites: recnet.Structures, kappa: float | None, hky: bool) -> recnet.Model:
    if kappa is None:
        return recnet.compile(HERE.parent / "models" / "jukes_cantor.rn")
    model = recnet.compile(HERE / ("hky.rn" if hky else "kimura.rn"))
    model.params["kappa"] = kappa
    if hky:
        model.params["share"] = frequencies(sites)
    return model


def without_a_tree(sites: recnet.Structures) -> float:
    """The log-likelihood if every base is drawn on its own, with the observed frequencies."""
    shares = dict(zip("ACGT", frequencies(sites), strict=True))
    return sum(np.log(sum(map(shares.get, bases))) for bases in sites.nodes["base"] if bases is not None)


def run(tree: Path, alignment: Path, kappa: float | None, hky: bool, fit: bool) -> None:
    everything = recnet.read(
        tree, alignment=fasta_from_beast(alignment) if alignment.suffix == ".xml" else alignment
    )
    for number in sorted(set(everything.graph["tree"])):
        sites = everything[everything.graph["tree"] == number]
        model = model_for(sites, kappa, hky)
        print(f"tree {number}: {model.log_likelihood(sites).sum():.6f}")
        if fit:
            model.fit(sites, progress=False)
            print(f"tree {number}, fitted rate: {model.params['rate']:.5f}")
            print(f"tree {number}, at that rate: {model.log_likelihood(sites).sum():.6f}")
            print(f"tree {number}, unrelated bases: {without_a_tree(sites):.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="Newick or NEXUS")
    parser.add_argument("alignment", type=Path, nargs="?", help="FASTA, PHYLIP, NEXUS or BEAST's XML")
    parser.add_argument("--kappa", type=float, help="use Kimura's model, with this ratio of rates")
    parser.add_argument("--hky", action="store_true", help="with --kappa, use the observed base frequencies")
    parser.add_argument("--fit", action="store_true", help="fit the rate that multiplies every branch length")
    options = parser.parse_args()
    if options.hky and options.kappa is None:
        parser.error("--hky needs --kappa")
    try:
        run(options.tree, options.alignment or options.tree, options.kappa, options.hky, options.fit)
    except (recnet.RecnetError, OSError, ElementTree.ParseError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
