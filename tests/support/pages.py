"""Making the interactive page, and driving it."""

import numpy as np

import recnet
from recnet.views.page import render
from recnet.views.unfolded import unfold_for_view
from tests.support import random_structures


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


def data_for(model, count, max_nodes):
    """Random structures in which lengths are positive, times rise, and no root has an exact value."""
    signature = model.network.on_data.signature
    data = random_structures(signature, count, seed=0, max_nodes=max_nodes)
    nodes = {name: 1.0 + data.heights for name in ("length", "time") if name in data.nodes}
    for name in (v.attribute for v in signature.variables if v.gaussian and v.attribute):
        nodes[name] = np.where(data.indegrees > 0, data.heights / 2, np.nan)
    return data.with_attributes(nodes=nodes)
