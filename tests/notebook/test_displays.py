import html
import re
import shutil
import sys
from pathlib import Path

import pytest
from IPython.core.formatters import DisplayFormatter

import recnet
import recnet_dsl
from recnet import Structures
from recnet.learning.history import History

TEXT = (Path(__file__).resolve().parents[2] / "examples/truth/truth.rn").read_text()
NETWORK = recnet_dsl.parse(TEXT)
TERM = Structures.from_terms(["true\tand(T, not(F))"])
LABEL = '</script><b>"\\$x_1$'
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's `dot`")


def shown(thing):
    bundle, _ = DisplayFormatter().format(thing)
    assert set(bundle) == {"text/plain", "text/html"}
    return bundle["text/html"]


def things():
    model = recnet.compile_source(TEXT, backend="reference")
    return [NETWORK, model, TERM, recnet.unfold(NETWORK, TERM)]


@needs_dot
def test_each_has_its_picture():
    for thing, kind in zip(things(), ["recursive", "recursive", "structure", "encoding"], strict=True):
        assert f"rn-{kind}" in shown(thing)
    graph = recnet.unfold(NETWORK, TERM)
    assert len(re.findall(r'class="rn-vertex\b', shown(graph))) == len(graph.vertices)


def test_without_dot_there_is_text_and_a_hint(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for thing, word in zip(things(), ["q2^-1", "q2^-1", "[3] and -> 0, 2", "q2^-1"], strict=True):
        page = shown(thing)
        assert "<svg" not in page
        assert "graphviz" in page.lower()
        assert word in html.unescape(page)


def test_what_is_large_is_not_drawn():
    deep = Structures.from_terms(["not(" * 3000 + "T" + ")" * 3000])
    for thing in (deep, recnet.unfold(NETWORK, deep), Structures.concat([deep] * 50)):
        assert "--around" in (page := shown(thing))
        assert len(page) < 3000


@pytest.mark.parametrize("dot", [True, False])
def test_text_stays_text(dot, monkeypatch, tmp_path):
    if not dot:
        monkeypatch.setenv("PATH", str(tmp_path))
    data = Structures.from_records([{"nodes": {"symbol": [LABEL], LABEL: [1]}, "graph": {"k": LABEL}}] * 2)
    model = recnet.compile_source(f"{TEXT}# {LABEL}\n", backend="reference")
    model.prepare(data)
    for thing in (data, model, model.network, recnet.unfold(NETWORK, data[0])):
        page = shown(thing)
        assert not re.search("</script>|<b>", page)
        assert LABEL in html.unescape(page)


def test_empty_things():
    assert "0 structures" in shown(TERM[:0])
    assert "no nodes" in shown(Structures.from_records([{"children": [], "nodes": {}}]))
    assert "0 epochs" in shown(History())


def test_learning_curves(monkeypatch):
    history = History("early_stopping", [-3.0, -2.0], [{"y.rmse": 0.5}, {"y.rmse": 0.75}], 1)
    monkeypatch.setenv("MPLBACKEND", "agg")
    curves = {axes.get_title(): axes.lines[0].get_xydata().tolist() for axes in history.plot().axes}
    assert curves == {"training objective": [[1, -3], [2, -2]], "validation y.rmse": [[1, 0.5], [2, 0.75]]}
    figures = sys.modules["matplotlib.pyplot"].get_fignums()
    assert "data:image/png" in shown(history)
    assert sys.modules["matplotlib.pyplot"].get_fignums() == figures
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert all(text in shown(history) for text in ("recnet[plot]", "0.75"))
