"""Learns McCabe's number from the flowgraphs of the Python functions in a folder."""

import argparse
import sys
import sysconfig
from pathlib import Path

import numpy as np

import recnet

MODEL = Path(__file__).resolve().with_name("flow.rn")
# Not the library proper: installed packages, and tests, some of which are invalid on purpose.
LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


def flowgraphs(folder: Path, every: int) -> recnet.Structures:
    """Each function's flowgraph, with its McCabe number and the path of its file."""
    paths = [path for path in folder.rglob("*.py") if LEFT_OUT.isdisjoint(path.relative_to(folder).parts)]
    if not paths:
        sys.exit(f"error: {folder}: no Python files here")
    parts = {str(path): recnet.read(path, graph="flow") for path in sorted(paths)[::every]}
    data = recnet.Structures.concat(parts.values())
    edges = np.add.reduceat(data.outdegrees + data.nodes["back_edges"], data.offsets[:-1])
    files = [path for path, part in parts.items() for _ in range(len(part))]
    return data.with_attributes(graph={"mccabe": edges - np.diff(data.offsets) + 2, "file": files})


def report(name: str, predicted: np.ndarray, true: np.ndarray) -> None:
    errors = np.abs(predicted - true)
    rmse = np.sqrt(np.mean(errors**2))
    print(f"{name:7} MAE {errors.mean():.3f}  RMSE {rmse:.3f}  exact {np.mean(errors < 0.5):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    library = sysconfig.get_path("stdlib")
    parser.add_argument("folder", type=Path, nargs="?", default=library, help="default: the standard library")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="read only every Nth file")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        data = flowgraphs(options.folder, options.every)
        train, validation, test = data.split([0.7, 0.1, 0.2], seed=options.seed, by="file")
        model = recnet.compile(MODEL, seed=options.seed, threads=1)
        model.fit(train, validation=validation, epochs=100, patience=15, learning_rate=0.003, clip=1)
        print(f"{len(data):,} functions in {len(set(data.graph['file']))} files; {len(test):,} held out")
        report("network", model.predict(test)["mccabe"], test.graph["mccabe"])
        line = np.polyfit(np.diff(train.offsets), train.graph["mccabe"], 1)
        report("nodes", np.polyval(line, np.diff(test.offsets)), test.graph["mccabe"])
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
