"""Evaluates the expressions of a ListOps file with an automaton, and compares the values with its labels."""

import argparse
import re
import sys
from pathlib import Path

import recnet


def as_term(line: str) -> str:
    """`( ( ( [MAX 2 ) 9 ) ] )` becomes `MAX(2,9)`. The round brackets only make the tree binary."""
    label, _, expression = line.partition("\t")
    listed = ",".join(re.findall(r"[^\s()]+", expression))
    return label + "\t" + re.sub(r"\[(\w+),", r"\1(", listed).replace(",]", ")")


def run(path: Path) -> bool:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    data = recnet.Structures.from_terms([as_term(line) for line in lines if line.strip()])
    values = recnet.compile(Path(__file__).with_name("listops.rn")).predict(data)["label"]
    right = (values == data.graph["label"]).sum()
    print(f"{right:,} of {len(data):,} labels are right")
    return right == len(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a label, a tab and an expression on each line")
    try:
        sys.exit(0 if run(parser.parse_args().file) else 1)
    except (recnet.RecnetError, OSError, UnicodeError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
