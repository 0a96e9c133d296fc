"""What every written format must give back."""

from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import DataError, Structures, read, write
from recnet.formats.registry import FORMATS, named

HOLDS = {
    "jsonl": "word",
    "ptb": "label",
    "terms": "symbol",
    "conllu": "form",
    "newick": "name",
    "dot": "word",
    "graphml": "word",
}
AWKWARD = [
    '"',
    "it's",
    "''",
    "(",
    "a)b",
    "[x]",
    "{",
    "<&>",
    "a b",
    " a ",
    "a,b;c:d",
    "\\",
    "#",
    "\u732b\u00e9",
    "",
]
DEPTH = 100_000


def through(format, data, folder, ending=""):
    write(data, path := folder / f"data{named(format).suffixes[0]}{ending}")
    return read(path.rename(folder / "unnamed"))


def ladder(name, depth):
    """A leaf, then leaves and inner nodes by turns; each inner node is over the two nodes before it."""
    count = 2 * depth + 1
    child_offsets = np.maximum(np.arange(count + 1) - 1, 0) // 2 * 2
    values = ["a", *["a", "f"] * depth]
    return Structures.from_arrays([0, count], child_offsets, np.arange(count - 1), nodes={name: values})


def test_every_written_format_is_tried():
    # No content tells these from other formats, so `test_pairs` tries them under their own names.
    assert {*HOLDS, "pairs", "sexpr", "words"} == {format.name for format in FORMATS if format.written}


@pytest.mark.parametrize("format", HOLDS)
def test_awkward_labels_survive(tmp_path, format):
    # A field of CoNLL-U may not be empty.
    labels = [label for label in AWKWARD if label or format != "conllu"]
    for label in labels:
        data = Structures.from_records(
            [{"children": [[], [], [0, 1]], "nodes": {HOLDS[format]: [label] * 3}}]
        )
        (record,) = through(format, data, tmp_path, ".gz").to_records()
        assert (record["children"], record["nodes"][HOLDS[format]]) == ([[], [], [0, 1]], [label] * 3)


def test_conllu_refuses_an_empty_form(tmp_path):
    with pytest.raises(DataError, match="cannot hold '' as the value of `form`"):
        write(Structures.from_sequences([[""]], "form"), tmp_path / "a.conllu")


@pytest.mark.parametrize("depth", [3000, pytest.param(DEPTH, marks=pytest.mark.full)])
@pytest.mark.parametrize("format", HOLDS)
def test_a_ladder_is_written_and_read(tmp_path, format, depth):
    data = ladder(HOLDS[format], depth)
    back = through(format, data, tmp_path)
    assert back.heights.max() == depth
    assert np.array_equal(back.children, data.children)
    assert np.array_equal(back.nodes[HOLDS[format]], data.nodes[HOLDS[format]])


def test_a_ladder_from_a_file_is_trained_on(tmp_path):
    data = through("terms", ladder("symbol", DEPTH).with_attributes(graph={"label": [1]}), tmp_path)
    model = recnet.compile(Path(recnet.__file__).parent / "library/first_order.rn", threads=1)
    model.prepare(data, alphabets={"label": [0, 1]})
    before = model.log_likelihood(data)[0]
    model.fit(data, epochs=3, progress=False)
    assert before < model.log_likelihood(data)[0] < 0
