import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "examples/grammars"

pytestmark = pytest.mark.full


def table(script, *arguments):
    output = subprocess.check_output([sys.executable, FOLDER / script, *arguments], text=True)
    print(output)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()[2:]]


@pytest.mark.parametrize(("kind", "languages"), [("network", 5), ("hidden", 3)])
def test_the_languages_are_inferred(kind, languages):
    proved = [int(row[1].split()[0]) for row in table("infer.py", kind)]
    assert sum(count >= 8 for count in proved) >= languages


def test_injected_rules_save_examples():
    rows = table("curve.py")
    needed = [min((int(row[0]) for row in rows if float(row[k]) >= 90), default=10**6) for k in (1, 2, 3)]
    assert needed[0] > needed[1] >= needed[2]
