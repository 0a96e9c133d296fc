"""Making the interactive page, and driving it."""

import recnet
from recnet.views.page import render
from recnet.views.unfolded import unfold_for_view


def prepared(text, data):
    model = recnet.compile_source(text, backend="reference")
    model.prepare(data)
    return model


def page_of(model, data, **part):
    return render(model.network, unfold_for_view(model.network, data, **part), model)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def settle(page):
    """Wait until the page has heard of scrolling and of changes of size."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
