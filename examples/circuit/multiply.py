"""Multiplies random 16-bit numbers by running an automaton over the ISCAS circuit c6288."""

import argparse
import sys
from pathlib import Path

import numpy as np

import recnet


def ports(circuit: recnet.Structures, attribute: str) -> list[int]:
    """The nodes of the inputs or of the outputs, in the order in which the file lists them."""
    places = {place: node for node, place in enumerate(circuit.nodes[attribute]) if place is not None}
    return [places[place] for place in sorted(places)]


def simulate(circuit: recnet.Structures, applied: np.ndarray) -> np.ndarray:
    """A row of output bits for each row of input bits."""
    bits = np.full((len(applied), circuit.offsets[1]), np.nan)
    bits[:, ports(circuit, "input_index")] = applied
    copies = circuit[np.zeros(len(applied), int)].with_attributes(nodes={"bit": bits.ravel()})
    levels = recnet.compile(Path(__file__).with_name("gates.rn")).states(copies)["level"]
    return levels.reshape(bits.shape)[:, ports(circuit, "output_index")].astype(np.int64)


def multiply(circuit: recnet.Structures, pairs: np.ndarray) -> np.ndarray:
    applied = (pairs[:, :, None] >> np.arange(16)) & 1
    # The file lists the lowest bits first, except that its last two outputs are swapped.
    return simulate(circuit, applied.reshape(-1, 32)) @ (1 << np.array([*range(30), 31, 30]))


def run(path: Path, count: int, seed: int) -> bool:
    circuit = recnet.read(path, format="bench")
    if not len(circuit) or [len(ports(circuit, f"{side}_index")) for side in ("input", "output")] != [32, 32]:
        sys.exit(f"error: {path} is not c6288, which has 32 inputs and 32 outputs")
    pairs = np.random.default_rng(seed).integers(2**16, size=(count, 2))
    products = multiply(circuit, pairs)
    for (a, b), product in zip(pairs[:3], products, strict=False):
        print(f"{a} * {b} = {product}")
    right = np.count_nonzero(products == pairs.prod(axis=1))
    print(f"{right:,} of {count:,} products are right")
    return right == count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("circuit", type=Path, help="the file c6288.bench")
    parser.add_argument("--count", type=int, default=1000, help="how many pairs to multiply")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.count < 1 or options.seed < 0:
        parser.error("--count must be at least 1, and --seed at least 0")
    try:
        sys.exit(0 if run(options.circuit, options.count, options.seed) else 1)
    except recnet.RecnetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
