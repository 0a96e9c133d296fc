"""Exploring the page of a structure as large as a sentence, with a real pointer, wheel and keys."""

import re
from functools import cache
from pathlib import Path

import pytest

import recnet
from recnet import Structures
from tests.support.pages import data_for, page_of, prepared, press, settle, texts
from tests.support.parameters import randomise

ROOT = Path(__file__).resolve().parents[2]
SENTENCE = (
    "The quietly extraordinary film about two estranged sisters never asks "
    "for our sympathy , and that is why it works"
)
# Its gradients vanish, its states are tiny, and each kind of formula is too long for a line.
LONG = """model Long over sequences
input  reading : real[4]
state  slow : real
state  memory : real[4]
output y : real
param  first_weights, second_weights, third_weights : real[4]
const  a_name_that_goes_on_and_on_for_longer_than_any_line_of_a_panel_could_hold_it = 1.25e-30
let one = first_weights @ reading + second_weights @ q^-1 memory + 1.5e-07 * sum(third_weights)
slow = 1e-9 * (one + first_weights @ reading + second_weights @ reading + third_weights @ reading) / (2 + one)
let many = [1.0001, 2.0002, 3.0003, 4.0004, 5.0005, 6.0006, 7.0007, 8.0008, 9.0009, 10.001, 11.001, 12.001]
memory = 1.5e-07 * tanh(if leaf then reading else first_weights * reading + second_weights * reading +
    third_weights * q^-1 memory + q^-1 slow * sum(many))
y ~ Normal(slow + sqrt(1 + (first_weights @ memory + second_weights @ memory + third_weights @ memory +
    a_name_that_goes_on_and_on_for_longer_than_any_line_of_a_panel_could_hold_it) ** 2), 1)
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def parsed(words):
    if len(words) == 1:
        return f"({len(words[0]) % 5} {words[0]})"
    cut = max(1, len(words) * 2 // 5)
    return f"({len(words) % 5} {parsed(words[:cut])} {parsed(words[cut:])})"


def fitted_page(text, data):
    model = prepared(text, data)
    randomise(model, seed=0)
    return page_of(model, data)


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    @cache
    def make(name):
        if name == "long":
            rows = [[1.5e-7 * (step + 1), -2.5e-9, -1.25e-11, -3.75e-5] for step in range(20)]
            nodes = {"reading": rows, "y": [None] * 19 + [0.5]}
            return fitted_page(LONG, Structures.from_records([{"nodes": nodes}]))
        data = Structures.from_records([{"nodes": {"Y": [7 * step % 32 for step in range(20)]}}])
        if name == "tree_lstm":
            path = tmp_path_factory.mktemp("sentence") / "one.ptb"
            path.write_text(parsed(SENTENCE.split()))
            data = recnet.read(path)
        return fitted_page((ROOT / "examples" / "models" / f"{name}.rn").read_text(), data)

    return make


@pytest.fixture
def sentence(visit, pages):
    return visit(pages("tree_lstm"))


def box(page, selector):
    return page.eval_on_selector(selector, "item => item.getBoundingClientRect().toJSON()")


def middle(page, selector):
    found = box(page, selector)
    return found["x"] + found["width"] / 2, found["y"] + found["height"] / 2


def scale(page, picture="#encoding"):
    return page.eval_on_selector(f"{picture} .rn-picture", "svg => svg.getScreenCTM().a")


def in_view(page, picture, item):
    outer, inner = box(page, f"{picture} .scroll"), box(page, f"{picture} {item}")
    starts = all(inner[side] >= outer[side] - 1 for side in ("left", "top"))
    return starts and all(inner[side] <= outer[side] + 1 for side in ("right", "bottom"))


def card(node):
    return f'.rn-node[data-node="{node}"]'


def word(node):
    return f"#encoding {card(node)} text"


def click(page, selector):
    """Where it is. Playwright's own click would scroll to it."""
    page.mouse.click(*middle(page, selector))


def wheel(page, down, across=0, times=1):
    for _ in range(times):
        page.mouse.wheel(across, down)
    settle(page)


def drag(page, start, by):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + by[0], start[1] + by[1], steps=3)
    page.mouse.up()
    settle(page)


def near(point, within=1):
    return pytest.approx(point, abs=within)


def test_the_wheel_and_the_keys_zoom_about_the_pointer(sentence):
    page = sentence
    place = tuple(map(round, middle(page, word(2))))
    page.mouse.move(*place)
    wheel(page, -100, times=3)
    assert scale(page) == pytest.approx(1.25**3, rel=0.01)
    assert middle(page, word(2)) == near(place, 2)
    # Even once the picture is lower than its panel.
    wheel(page, 100, times=9)
    assert scale(page) < 0.3
    assert middle(page, word(2)) == near(place, 2)
    press(page, *"++=+-")
    assert scale(page) == pytest.approx(1.25**-3, rel=0.01)
    assert middle(page, word(2)) == near(place, 2)
    assert scale(page, "#structure") == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("name", "node"), [("tree_lstm", 2), slow("hmm", 3)])
def test_buttons_and_keys_zoom_about_the_held_item(visit, pages, name, node):
    page = visit(pages(name), width=960)
    click(page, f"#structure {card(node)}")
    held = f"#encoding {card(node)}"
    place = middle(page, held)
    for _ in range(3):
        click(page, '#encoding [data-zoom="1.25"]')
    press(page, *"+--+")
    assert scale(page) == pytest.approx(1.25**3, rel=0.01)
    assert middle(page, held) == near(place)
    assert page.locator(f"#structure {card(node)}.held").count() == 1


PLACES = """() => [...document.querySelectorAll('.scroll')].map(panel => {
    const {x, y} = (panel.querySelector('.rn-picture') ?? panel.lastElementChild).getBoundingClientRect();
    return [panel.parentElement.id, x, y];
})"""


def places(page):
    return {name: place for name, *place in page.evaluate(PLACES)}


def wander(page):
    """Over every panel and the key, without a click."""
    for panel in "#recursive", "#structure", "#key", "#source", "#equations", "#values", "#code", "#encoding":
        found = box(page, panel)
        for share in 0.4, 0.75:
            page.mouse.move(found["x"] + found["width"] / 2, found["y"] + share * found["height"])
    page.mouse.move(0, 0)


@pytest.mark.parametrize("tour", ["explore", slow("waves")])
def test_a_readers_position_stays_until_they_ask_for_another(sentence, tour):
    page = sentence
    click(page, f"[data-tour={tour}]:is(button)")
    press(page, "ArrowRight")
    first = places(page)
    page.mouse.move(*middle(page, "#encoding .scroll"))
    wheel(page, 0, across=2500)
    for panel in "#values", "#code":
        page.mouse.move(*middle(page, f"{panel} .scroll"))
        wheel(page, 40)
    own = places(page)
    assert own["encoding"] != first["encoding"] and own["code"] != first["code"]
    wander(page)
    press(page, *["Tab"] * 20, "Escape")
    assert all(places(page)[name] == own[name] for name in ("encoding", "structure", "code", "values"))
    assert not in_view(page, "#encoding", card(2))
    click(page, f"#structure {card(2)}")
    assert in_view(page, "#encoding", card(2))
    asked = places(page)["encoding"]
    press(page, "Escape")
    wander(page)
    assert places(page)["encoding"] == asked


@pytest.mark.full
def test_playing_leaves_a_dragged_picture_alone_and_a_step_does_not(sentence):
    page = sentence
    click(page, "button[data-tour=unfold]")
    press(page, "Shift+ArrowRight")
    page.click("#play")
    drag(page, middle(page, "#encoding .scroll"), (-700, 0))
    own, step = places(page)["encoding"], int(page.input_value("#step"))
    page.wait_for_selector(f"#count:not(:text-is('{step} / {page.get_attribute('#step', 'max')}'))")
    assert places(page)["encoding"] == own
    press(page, "ArrowRight")
    assert in_view(page, "#encoding", card(page.get_attribute("#encoding .rn-edge.lit", "data-target-node")))


def test_dragging_moves_the_picture_within_bounds_and_holds_nothing(sentence):
    page, start = sentence, middle(sentence, word(2))
    drag(page, start, (-200, -60))
    assert middle(page, word(2)) == near((start[0] - 200, start[1] - 60))
    assert page.locator(".held").count() == 0
    click(page, word(2))
    for _ in range(3):
        drag(page, middle(page, "#encoding .scroll"), (380, 300))
    picture, centre = box(page, "#encoding .rn-picture"), middle(page, "#encoding .scroll")
    assert picture["left"] <= centre[0] and picture["top"] <= centre[1]
    assert page.locator(f"#encoding {card(2)}.held").count() == 1
    assert not in_view(page, "#encoding", card(38))
    click(page, '#map [data-node="38"]')
    assert in_view(page, "#encoding", card(38))


@pytest.mark.parametrize(
    ("name", "picture"),
    [("tree_lstm", "#encoding"), slow("tree_lstm", "#structure"), slow("hmm", "#junction")],
)
def test_fit_shows_the_whole_and_zoom_has_bounds(visit, pages, name, picture):
    page = visit(pages(name), width=960)
    page.mouse.move(*middle(page, f"{picture} .scroll"))
    press(page, *"+" * 8)
    assert scale(page, picture) == pytest.approx(4, rel=0.01)
    assert page.get_attribute(f'{picture} [data-zoom="1.25"]', "aria-disabled") == "true"
    page.locator(picture).get_by_text("Fit", exact=True).click()
    fitted = scale(page, picture)
    press(page, "-")
    assert in_view(page, picture, ".rn-picture") and scale(page, picture) == fitted
    # With nothing held or pointed at, the way back leads to a node, and not to blank paper.
    click(page, f'{picture} [data-zoom="actual"]')
    assert scale(page, picture) == pytest.approx(1, rel=0.01)
    assert page.eval_on_selector_all(f"{picture} :is(.rn-node, .rn-clique) > .rn-shape", ANY_IN_SIGHT)


def test_escape_leaves_a_filled_window_first_and_every_place_is_kept(sentence):
    page = sentence
    click(page, word(2))
    before, others = box(page, "#encoding"), places(page)
    page.locator("#encoding").get_by_role("button", name="Fill the window").click()
    settle(page)
    assert box(page, "#encoding")["width"] > 1300 and page.is_visible("#key") and not page.is_visible("#code")
    assert in_view(page, "#encoding", card(2))
    press(page, "Escape")
    settle(page)
    assert box(page, "#encoding") == before and in_view(page, "#encoding", card(2))
    assert page.locator(".held").count() == 1
    page.mouse.move(*middle(page, "#code .scroll"))
    press(page, "f")
    assert box(page, "#code")["width"] > 1300
    press(page, "Escape", "Escape")
    assert page.locator(".held, .filling").count() == 0
    assert all(place == near(others[name]) for name, place in places(page).items() if name != "encoding")


FAULTS = Path(__file__).with_name("page_faults.js").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "width", "scheme"),
    [
        ("tree_lstm", 1440, "light"),
        ("tree_lstm", 960, "dark"),
        ("hmm", 960, "light"),
        slow("long", 1280, "dark"),
        slow("hmm", 1440, "dark"),
    ],
)
def test_labels_can_be_read_numbers_are_whole_and_the_layout_holds(visit, pages, name, width, scheme):
    page = visit(pages(name), width, scheme)
    assert in_view(page, "#encoding", f"{card(0)} text")
    assert page.eval_on_selector("#key", "key => key.scrollHeight <= key.clientHeight")
    assert page.locator("#key .rn-key").count() == page.locator("#recursive .rn-edge").count()
    assert page.evaluate(FAULTS) == []
    drag(page, middle(page, "#encoding .scroll"), (-93, -17))
    click(page, "#values tbody tr")
    settle(page)
    assert page.evaluate(FAULTS) == []


def test_a_long_equation_keeps_all_its_terms_and_a_long_label_its_numbers(visit, pages):
    page = visit(pages("long"), width=960)
    assert page.evaluate(FAULTS) == []
    assert texts(page, ".equation:has-text('12.001') mn")[:12] == re.findall(r"\d+\.\d{3,}", LONG)
    assert page.locator(".equation[data-defines=memory] .case").count() == 2
    # Cut at its length, this label would end in "-3.75e".
    assert texts(page, "#values tbody th")[0] == "slow [0] (1.5e-07, -2.5e-09, -1.25e-11, ..."
    assert page.locator(".reading text").count() == 20 * 4


ANY_IN_SIGHT = """items => items.some(item => {
    const {x, y, width, height} = item.getBoundingClientRect();
    return document.elementsFromPoint(x + width / 2, y + height / 2).includes(item);
})"""


@pytest.mark.parametrize("name", ["tree_lstm", "hmm"])
def test_every_edge_lights_exact_lines_and_a_click_shows_them(visit, pages, name):
    page = visit(pages(name))
    # Text that the reader has not scrolled follows the mere pointer.
    page.mouse.move(*middle(page, "#key .rn-key[data-edge='0']"))
    assert page.eval_on_selector_all("#code .exact", ANY_IN_SIGHT)
    for edge in range(page.locator("#recursive .rn-edge").count()):
        click(page, f"#key .rn-key[data-edge='{edge}']")
        exact = "\n".join(texts(page, "#code .lit.exact"))
        assert "b.d_" in exact
        assert page.eval_on_selector_all("#code .exact", ANY_IN_SIGHT)
    assert ("b.C, b.h + " if name == "tree_lstm" else "b.emit + ") in exact


EVERY_MODEL = sorted([*ROOT.glob("recnet/library/*.rn"), *ROOT.glob("examples/models/*.rn")])
EVERY_MODEL.remove(ROOT / "examples/models/jukes_cantor.rn")  # Random data gives it negative branch lengths.


@pytest.mark.full
@pytest.mark.parametrize("path", EVERY_MODEL, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_layout_holds_on_every_model(visit, path):
    model = recnet.compile(path, backend="reference")
    data = data_for(model, 8, max_nodes=30)
    model.prepare(data)
    randomise(model, seed=0)
    html = page_of(model, max(data, key=lambda one: one.offsets[-1]))
    for width in 1440, 960:
        assert visit(html, width).evaluate(FAULTS) == []
