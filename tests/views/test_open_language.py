"""The views of a model that uses every function, distribution and kind of parameter."""

import json

from recnet import views
from recnet_dsl import parse, read_model
from tests.dsl.test_distributions import OPEN


def test_text_and_json_list_the_kinds_and_count_the_costs():
    network = parse(read_model(OPEN))
    described = json.loads(views.render(network, format="json"))
    kinds = {parameter["name"]: parameter["kind"] for parameter in described["parameters"]}
    assert (kinds["Q"], kinds["mu"], kinds["z"]) == ("generator", "ordered", "probability")
    text = views.render(network)
    assert "generator[3, 3]" in text
    assert "per link:" in text
