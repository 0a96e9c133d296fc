import sys

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.interop.pandas import to_frame
from recnet.learning.history import History

TEXT = """model Both over trees(outdegree = 2)
const n = 2
input symbol : categorical(*)
state h : real[n]
output tag : categorical{u, v}
output label : categorical{no, yes} at supersource
edge symbol -> h
edge h -> tag, label
"""
DATA = Structures.from_records(
    [
        {"children": [[]], "nodes": {"symbol": ["a"]}, "graph": {"label": "no"}},
        {
            "children": [[None, 1], []],
            "nodes": {"symbol": ["f", "b"], "tag": ["u", "v"]},
            "links": {"w": [[None, 0.5], []]},
            "graph": {"label": "yes"},
        },
    ]
)


def test_results_are_labelled_by_the_data_and_the_model():
    model = recnet.compile_source(TEXT, backend="reference")
    model.prepare(DATA)
    shares = model.predict_proba(DATA)
    table = to_frame(shares, DATA, model)
    assert list(table) == ["tag[u]", "tag[v]", "label[no]", "label[yes]"]
    assert table.index.tolist() == [(0, 0), (1, 0), (1, 1)]
    assert table["label[yes]"].tolist() == shares["label"][[0, 1, 1], 1].tolist()
    assert table.loc[(1, 1), "tag[u]"] == shares["tag"][2, 0]
    np.testing.assert_array_equal(to_frame(model.states(DATA))[["h[0]", "h[1]"]], model.states(DATA)["h"])
    assert to_frame(model.log_likelihood(DATA), DATA).index.name == "structure"
    assert to_frame(model.score(DATA)).to_dict("records") == [model.score(DATA)]
    with pytest.raises(recnet.RecnetError, match="pass their `data`"):
        to_frame(shares)
    with pytest.raises(recnet.RecnetError, match="`tag` has 3 rows"):
        to_frame(shares, DATA[1])


def test_the_table_of_select(tmp_path):
    (path := tmp_path / "both.rn").write_text(TEXT)
    result = recnet.select(path, DATA, constants={"n": [1, 2]}, epochs=1, restarts=1, backend="reference")
    assert to_frame(result).to_dict("records") == result[1]


def test_structures():
    assert DATA.to_pandas()["symbol"].to_dict() == {(0, 0): "a", (1, 0): "f", (1, 1): "b"}
    assert DATA.to_pandas("graph")["label"].to_dict() == {0: "no", 1: "yes"}
    links = DATA.to_pandas("links").reset_index().to_dict("records")
    assert links == [{"structure": 1, "node": 0, "position": 2, "child": 1, "w": 0.5}]
    assert len(to_frame(DATA[:0])) == len(DATA[0].to_pandas("links")) == 0


def test_histories(monkeypatch):
    history = History(objective=[-3.0, -2.0], validation=[{"y.rmse": 0.5}, {"y.rmse": 0.25}])
    assert to_frame(history).to_dict() == {
        "objective": {1: -3, 2: -2},
        "validation.y.rmse": {1: 0.5, 2: 0.25},
    }
    assert History(objective=[-1.0]).to_pandas().to_dict() == {"objective": {1: -1}}
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"recnet\[pandas\]"):
        history.to_pandas()
