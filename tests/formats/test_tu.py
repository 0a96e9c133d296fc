"""Folders of the TU Dortmund collection."""

import gzip

import numpy as np
import pytest

import recnet

FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n4, 5\n",
    "graph_indicator": "1\n1\n1\n2\n2\n",
    "graph_labels": "1\n-1\n",
    "graph_attributes": "0.5\n1.5\n",
    "node_labels": "0\n1\n2\n3\n4\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n",
    "edge_labels": "7\n7\n8\n8\n9\n",
    "edge_attributes": "0.25\n0.25\n0.5\n0.5\n0.75\n",
}
REQUIRED = {kind: FILES[kind] for kind in ("A", "graph_indicator")}


def write(folder, files, name="DS"):
    for kind, text in files.items():
        (folder / f"{name}_{kind}.txt").write_text(text)
    return folder


def test_every_optional_file(tmp_path):
    first, second = recnet.read(write(tmp_path, FILES)).to_records()
    assert first == {
        "children": [[], [0, 2], []],
        "nodes": {"symbol": [0, 1, 2], "attributes": [[0.5, 1], [1.5, 2], [2.5, 3]]},
        "graph": {"label": 1, "target": 0.5},
        "links": {"link": [[], [7, 8], []], "link_attributes": [[], [0.25, 0.5], []]},
    }
    assert (second["links"]["link"], second["graph"]["label"]) == ([[9], []], -1)
    assert recnet.read(tmp_path, roots="all").offsets.tolist() == [0, 10, 15]


def test_files_as_people_save_them(tmp_path):
    clean = recnet.read(write(tmp_path, FILES)).to_records()
    for path in list(tmp_path.iterdir()):
        text = path.read_text().replace("\n", "\r\n\r\n").rstrip()
        path.with_suffix(".txt.gz").write_bytes(gzip.compress(text.encode("utf-16")))
        path.unlink()
    assert recnet.read(tmp_path / "DS_A.txt.gz").to_records() == clean


def test_loops_unequal_directions_and_interleaved_graphs(tmp_path):
    files = {"A": "1,3\n3,1\n2,2\n", "graph_indicator": "1\n2\n1\n", "edge_labels": "5\n6\n7\n"}
    first, second = recnet.read(write(tmp_path, files)).to_records()
    assert sorted(first["links"]["link"]) == [[], [5, 6]]
    assert (first["nodes"]["loops"], second["nodes"]["loops"]) == ([0, 0], [1])


def test_one_of_several_sets_is_chosen(tmp_path):
    write(write(tmp_path, FILES), {"A": "", "graph_indicator": "1\n"}, "OTHER")
    with pytest.raises(recnet.DataError, match="choose one with the option `name`"):
        recnet.read(tmp_path)
    assert len(recnet.read(tmp_path, name="DS")) == 2
    assert len(recnet.read(tmp_path / "OTHER_A.txt")) == 1


@pytest.mark.parametrize(
    ("kind", "text", "line", "reason"),
    [
        ("A", "1, 2\n\n2, 6\n", 3, "no node 6"),
        ("A", "1, 2\n0, 1\n", 2, "numbered 1, 2, 3"),
        ("A", "1, 2\n2\n", 2, "expected 2 numbers"),
        ("A", "1, 2\n3, 4\n", 2, "joins two graphs"),
        ("graph_indicator", "1\n1\n1\n2\n2000000000\n", 5, "no graph 2000000000"),
        ("node_labels", "0\nC\n", 2, "expected 1 number in"),
        ("node_labels", "0\n1\n", None, "2 rows here, for 5 nodes"),
        ("node_attributes", "1,2\n1,,2\n", 2, "expected 2 numbers"),
    ],
)
def test_errors_name_the_file_and_the_line(tmp_path, kind, text, line, reason):
    with pytest.raises(recnet.DataError, match=reason) as error:
        recnet.read(write(tmp_path, REQUIRED | {kind: text}))
    assert (error.value.file, error.value.line) == (str(tmp_path / f"DS_{kind}.txt"), line)


def test_graphs_that_an_edge_joins_can_be_skipped(tmp_path):
    files = {"A": "1,2\n3,4\n", "graph_indicator": "1\n2\n3\n3\n", "graph_labels": "4\n5\n6\n"}
    with pytest.warns(UserWarning, match="joins two graphs"):
        assert recnet.read(write(tmp_path, files), skip_bad=True).graph["label"].tolist() == [6]


def test_mutag(shared):
    data = recnet.read(shared / "data/mutag")
    assert (len(data), data.offsets[-1], len(data.links["link"])) == (188, 3371, 3721)
    assert np.unique(data.graph["label"], return_counts=True)[1].tolist() == [63, 125]
