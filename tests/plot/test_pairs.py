import numpy as np
import pytest

import recnet
from recnet import plot
from recnet.views.attention import weighed
from tests.views.test_generators import DATA, ORDER, PAIR, attending, model_of


def test_attention_has_a_row_for_each_node_in_the_order_of_generation():
    ax = plot.attention(attending(), PAIR, "two", head=1)
    assert [label.get_text() for label in (*ax.get_xticklabels(), *ax.get_yticklabels())] == list("xyzabab")
    weights = weighed(attending(), PAIR, ORDER)[1].weights
    assert np.array_equal(ax.images[0].get_array(), weights[1, [3, 1, 0, 2]])


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "`state` must name"), ({"state": "two", "head": 2}, "no head 2"), ({"state": "symbol"}, "hidden")],
)
def test_attention_says_what_it_cannot_draw(options, message):
    with pytest.raises(recnet.RecnetError, match=message):
        plot.attention(attending(), PAIR, **options)


def test_ancestors_draws_the_target_and_a_series_refuses_a_pair():
    model, pair = model_of("HIDDEN"), DATA["HIDDEN"]
    ax = plot.ancestors(model, pair, names="symbol")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]
    with pytest.raises(recnet.DataError, match="a pair holds a source and a target"):
        plot.smoothed(model, pair)
