"""The page, in headless Chromium."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

import pytest
from click.testing import CliRunner

import recnet
import recnet_dsl
from recnet import Structures
from recnet.cli.inspecting import inspect
from recnet.views.page import render
from recnet.views.unfolded import unfold_for_view
from tests.support.pages import data_for, page_of, prepared, press, texts
from tests.support.parameters import randomise

COMPOSED = """model Composed over dags(outdegree = 3)
input  symbol : categorical(*)
state  X1, X2 : real[4]
output label  : categorical(2) at supersource

edge symbol -> X1
edge X1 -> X1 : q1^-1, q2^-1
edge X1 -> X2 : 1, q2^-1 q3^-1
edge X2 -> label
"""
TERM = Structures.from_terms(["1\tf(a, g(b), h(c, a))"])
LONG_EDGE = '[data-shift="q2^-1 q3^-1"]'
AWKWARD = ["</script>", '"', "\\", "$x_1$", "<!--", "<b>&amp;", "${name}"]


@pytest.fixture(scope="module")
def model():
    return prepared(COMPOSED, TERM)


@pytest.fixture(scope="module")
def composed(model):
    return page_of(model, TERM)


def library(name):
    return files("recnet.library").joinpath(f"{name}.rn").read_text()


def data_of(page, selector):
    return page.eval_on_selector_all(selector, "found => found.map(each => ({...each.dataset}))")


def vertices(page, state=""):
    return {(d["variable"], d["node"]) for d in data_of(page, f"#encoding .rn-vertex{state}")}


def arcs(page, state=""):
    found = data_of(page, f"#encoding .rn-edge{state}")
    return [(d["source"], d["sourceNode"], d["target"], d["targetNode"], d["shift"]) for d in found]


def spelled(found):
    return [tuple(map(str, (*arc.source, *arc.target, arc.shift))) for arc in found]


def point_at_path(page, selector):
    middle = """path => {
        const point = path.getPointAtLength(path.getTotalLength() * 0.3);
        const {x, y} = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.move(*page.eval_on_selector(f"{selector} > path", middle))


@pytest.mark.parametrize(
    "text", [COMPOSED, library("child_sum_tree_lstm"), library("top_down_tree")], ids=range(3)
)
def test_vertices_and_edges_equal_those_of_unfold(visit, text):
    network = recnet_dsl.parse(text)
    page, graph = visit(render(network, unfold_for_view(network, TERM))), recnet.unfold(network, TERM)
    drawn = Counter((d["variable"], d["node"]) for d in data_of(page, "#encoding .rn-vertex"))
    assert drawn == Counter((name, str(node)) for name, node in graph.vertices)
    assert arcs(page) == spelled(graph.arcs)
    assert page.is_visible("#junction") == any(v.hidden for v in network.variables.values())
    assert not page.is_visible("#values")


def test_the_policy_allows_no_source_but_the_page(visit, composed):
    policy = visit(composed).get_attribute('meta[http-equiv="Content-Security-Policy"]', "content")
    rules = dict(rule.split(maxsplit=1) for rule in policy.split(";"))
    assert rules.pop("script-src").startswith("'sha256-")
    assert rules.pop("style-src") == "'unsafe-inline'"
    assert rules == dict.fromkeys(["default-src", "base-uri", "form-action"], "'none'")


def assert_long_edge_is_lit(page):
    assert arcs(page, ".lit") == arcs(page, LONG_EDGE)
    assert len(arcs(page, ".lit")) == 7
    assert texts(page, "#source .lit") == ["edge X1 -> X2 : 1, q2^-1 q3^-1"]
    assert [d["defines"] for d in data_of(page, ".equation.lit")] == ["X2"]
    exact = texts(page, "#code .lit.exact")
    assert all("child3_child2" in line for line in exact)
    assert {"b.d_X1" in line for line in exact} == {True, False}


def test_the_mouse_lights_an_edge_from_any_copy_and_holds_it(visit, composed):
    page = visit(composed)
    point_at_path(page, f'#encoding {LONG_EDGE}[data-target-node="6"]')
    assert_long_edge_is_lit(page)
    page.mouse.move(0, 0)
    assert page.locator(".lit").count() == 0
    page.click("#key .rn-key[data-edge='4']")
    page.hover('#source [data-line="6"]')
    assert_long_edge_is_lit(page)
    press(page, "Escape")
    assert page.locator(".lit").count() == 0


def test_a_line_lights_the_copies_of_its_edges_and_its_code(visit, composed):
    page = visit(composed)
    page.hover('#source [data-line="7"]')
    assert arcs(page, ".lit") == arcs(page, '[data-target="X1"][data-source="X1"]')
    citations = texts(page, "#code .lit .comment")
    assert citations == [text for text in texts(page, "#code .comment") if ":7 edge" in text] != []


def test_the_keyboard_reaches_every_panel_and_lights_an_edge(visit, composed):
    page, panels = visit(composed), []
    for _ in range(22):
        press(page, "Tab")
        panels.append(page.evaluate("document.activeElement.closest('.scroll')?.parentElement.id"))
    reached = ["recursive", "structure", "encoding", "source", "equations", "values", "code"]
    assert [panel for panel in panels if panel] == reached
    page.focus('#recursive .scroll [tabindex="0"]')
    press(page, *["ArrowDown"] * 4)
    assert_long_edge_is_lit(page)
    press(page, "Enter", "Home")
    assert_long_edge_is_lit(page)
    press(page, "Escape")
    assert arcs(page, ".lit") == arcs(page, '[data-source="symbol"]')


def test_algorithm_1_adds_the_vertices_and_then_one_edge_at_a_time(visit, composed, model):
    page, expected = visit(composed), spelled(recnet.unfold(model.network, TERM).arcs)
    page.click("[data-tour=unfold]")
    assert vertices(page, ":not(.to-come)") == set()
    page.click("#next")
    assert vertices(page, ":not(.to-come)") == {("symbol", str(node)) for node in range(7)}
    press(page, *["ArrowRight"] * 10)
    assert ("X1", "frontier") in vertices(page, ".to-come")
    for count in range(8, 12):
        press(page, "ArrowRight")
        assert arcs(page, ":not(.to-come)") == expected[:count]
        assert arcs(page, ".lit") == [expected[count - 1]]
        assert texts(page, ".running")[-1].startswith("at nil") == (expected[count - 1][1] == "frontier")
    page.click("#previous")
    assert arcs(page, ":not(.to-come)") == expected[:10]
    page.press("#step", "End")
    assert page.locator(".to-come").count() == 0


def test_waves_go_up_and_gradients_come_down(visit, composed):
    page = visit(composed)
    page.press("[data-tour=waves]", "Enter")
    forward = [{(name, node) for name in ("X1", "X2") for node in wave} for wave in ("0134", "25", "6")]
    forward.append({("label", "6")})
    returned = 0
    for step, wave in enumerate(forward + forward[::-1]):
        press(page, "ArrowRight")
        direction = "forward" if step < len(forward) else "backward"
        assert vertices(page, ".lit") == wave
        assert page.inner_text("#caption").lower().startswith(direction)
        assert ("b.d_" in "".join(texts(page, "#code .lit"))) == (direction == "backward")
        returned += sum(name != "label" for name, _ in wave) * (direction == "backward")
        assert page.locator(".reading.gradient text:visible").count() == returned


def test_a_picture_zooms_and_fills_the_window(visit, composed):
    page = visit(composed)
    before = page.locator("#encoding .rn-picture").bounding_box()["width"]
    page.click('#encoding [data-zoom="1.25"]')
    assert page.locator("#encoding .rn-picture").bounding_box()["width"] == pytest.approx(
        1.25 * before, rel=0.01
    )
    page.click("#encoding .alone")
    box = page.locator("#encoding").bounding_box()
    assert box["width"] > 1300 and box["height"] > 700
    page.click("#encoding .alone")
    assert page.is_visible("#code")


def test_play_runs_to_the_end_and_stops(visit, composed):
    page = visit(composed)
    page.click("[data-tour=unfold]")
    press(page, *["Shift+ArrowRight"] * 5, "ArrowLeft")
    page.click("#play")
    page.wait_for_selector("#next[aria-disabled=true]")
    assert page.get_attribute("#play", "aria-pressed") == "false"


def test_a_fitted_models_numbers_are_on_the_nodes(visit, composed, model):
    page = visit(composed)
    best, chance = model.predict(TERM)["label"][0], model.predict_proba(TERM)["label"].max()
    assert texts(page, ".reading.prediction text") == [f"{best} ({chance:.0%})"]
    page.focus('#encoding .rn-vertex[data-variable="X1"][data-node="2"]')
    assert ", ".join(f"{x:.2g}" for x in model.states(TERM)["X1"][2]) in page.inner_text("#caption")
    # Nothing reads X2 below the root.
    sizes = list(map(float, texts(page, '.rn-vertex[data-variable="X2"] .gradient text')))
    assert [size > 0 for size in sizes] == [False] * 6 + [True]
    assert page.locator(".reading.state:visible").count() == 14
    page.uncheck("#layers [value=state]")
    assert page.locator(".reading.state:visible").count() == 0


def test_posteriors_and_cliques(visit):
    data = Structures.from_terms(["f(a, g(b, a))"])
    model = prepared(library("bottom_up_tree"), data)
    page = visit(page_of(model, data))
    rows = model.posteriors(data)["X"]
    assert texts(page, ".posterior text") == [f"{row.argmax()} ({row.max():.0%})" for row in rows]
    page.hover('.rn-clique[data-members*="X[4]"]')
    assert vertices(page, ".lit") == {("X", "0"), ("X", "3"), ("X", "4")}


def test_a_part_shows_the_numbers_of_the_whole(visit):
    data = Structures.from_records([{"nodes": {"u": [1.0] + [0.0] * 39, "y": [None] * 8 + [2.0] * 32}}])
    model = prepared(library("elman"), data)
    labels = '.rn-vertex:is([data-node="3"], [data-node="4"], [data-node="5"]) .reading text'
    whole = texts(visit(page_of(model, data)), labels)
    page = visit(page_of(model, data, around=4, radius=1))
    assert "3 of 40 nodes" in page.inner_text("#about")
    assert texts(page, ".reading text") == whole != []
    for tour in "unfold", "waves":
        page.click(f"[data-tour={tour}]")
        press(page, *["ArrowRight"] * int(page.get_attribute("#step", "max")))
        assert page.inner_text("#caption").startswith("Done")
        assert page.locator(".to-come").count() == 0


def test_without_a_structure_there_is_lighting_but_no_stepping(visit, model):
    page = visit(render(model.network, None, model))
    assert not any(page.is_visible(part) for part in ("#tours", "#player", "#layers", "#encoding"))
    page.hover('#source [data-line="8"]')
    assert [d["shift"] for d in data_of(page, "#recursive .rn-edge.lit")] == ["1", "q2^-1 q3^-1"]


def test_the_empty_structure(visit, model):
    page = visit(page_of(model, Structures.from_records([{"children": [], "nodes": {"symbol": []}}])))
    for tour in "unfold", "waves":
        page.click(f"[data-tour={tour}]")
        press(page, "Shift+ArrowRight")
        assert page.inner_text("#caption").startswith("Done")


def test_dark_follows_the_system_and_the_button_and_a_narrow_window_does_not_overflow(visit, composed):
    page = visit(composed, width=360, scheme="dark")

    def brightness(selector, attribute):
        colour = page.eval_on_selector(selector, f"each => getComputedStyle(each).{attribute}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    assert (
        brightness("#encoding", "backgroundColor")
        < 50
        < 200
        < brightness("#encoding .rn-vertex text", "fill")
    )
    page.click("#theme")
    assert (
        brightness("#encoding", "backgroundColor")
        > 200
        > 50
        > brightness("#encoding .rn-vertex text", "fill")
    )
    page.click("[data-tour=waves]")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_awkward_text_appears_as_typed_through_the_command(visit, tmp_path):
    words = " ".join(AWKWARD)
    source, data = tmp_path / '<b>"\\$x_1$&amp;.rn', tmp_path / "d.jsonl"
    text = f"""# {words}
model M over sequences
input  word : categorical(*)
state  h : real[2]
output tag : categorical(*)
param  E : real[word, 2]
h = tanh(E[word] + q^-1 h + (if word == "</script>" then 1 else 0))  # {words}
edge h -> tag"""
    source.write_text(text, encoding="utf-8")
    structure = Structures.from_records([{"nodes": {"word": AWKWARD, "tag": AWKWARD}}])
    recnet.write(structure, data)
    model = recnet.compile(source, backend="reference")
    model.prepare(structure)
    result = CliRunner().invoke(inspect, [str(source), str(data), "--format", "html"])
    assert result.exit_code == 0, result.output
    for html in result.stdout, page_of(model, structure):
        page = visit(html)
        assert texts(page, "#source .line") == text.split("\n")
        assert texts(page, "#source-title small") == [source.name]
        assert any(f"{source.name}:7" in line and words in line for line in texts(page, "#code .line"))
        assert "</script>" in "".join(texts(page, ".equation"))
        for picture in "structure", "encoding":
            assert set(AWKWARD) <= set(texts(page, f"#{picture} .rn-node text"))
    for node, label in enumerate(AWKWARD):
        page.focus(f'#encoding .rn-vertex[data-variable="tag"][data-node="{node}"]')
        assert f"[{node}] {label}:" in page.inner_text("#caption")
        assert f"Observed: {label}." in page.inner_text("#caption")


ROOT = Path(__file__).resolve().parents[2]
EVERY_MODEL = sorted([*ROOT.glob("recnet/library/*.rn"), *ROOT.glob("tests/compiler/cases/*.rn")])
TRY_EVERYTHING = """() => {
    const silent = [];
    for (const item of document.querySelectorAll('.scroll [tabindex]')) {
        item.focus();
        if (!document.querySelector('.lit')) silent.push(item.outerHTML);
    }
    for (const tour of ['unfold', 'waves']) {
        document.querySelector(`button[data-tour=${tour}]`).click();
        const next = document.querySelector('#next');
        while (next.ariaDisabled !== 'true') next.click();
        silent.push(...[...document.querySelectorAll('.to-come')].map(each => each.outerHTML));
    }
    return silent;
}"""


@pytest.mark.full
@pytest.mark.parametrize("path", EVERY_MODEL, ids=lambda path: path.stem)
def test_on_every_model_each_item_lights_and_each_tour_reaches_everything(visit, path):
    model = recnet.compile(path, backend="reference")
    data = data_for(model, 6, max_nodes=4)
    model.prepare(data)
    randomise(model, seed=0)
    page = visit(page_of(model, max(data, key=lambda one: one.offsets[-1])))
    assert page.evaluate(TRY_EVERYTHING) == []
    assert page.locator("#code .line").count() > 0 < page.locator("#values tbody tr").count()
