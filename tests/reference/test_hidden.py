"""Hidden variables on the interpreter, against numbers worked by hand."""

import math
import textwrap

import numpy as np
import pytest

import recnet
from recnet.backend import Method, StepRule
from tests.reference.helpers import interpreted, structure
from tests.support import Bound

# Russell and Norvig's umbrellas: rain is state 0, and an umbrella is symbol 0.
UMBRELLA = """
model Umbrella over sequences
state  X : categorical(2) from seen
output Y : categorical(2)
param move : simplex[X?, X] = [[0.7, 0.3], [0.3, 0.7], [0.5, 0.5]]
param emit : simplex[X, Y] = [[0.9, 0.1], [0.2, 0.8]]
X ~ Categorical(move[q^-1 X])
Y ~ Categorical(emit[X])
"""
SWITCH = """
model Switching over dags
state  X : categorical(2) from seen
param w : positive[3] = [1, 1, 3]
param start : simplex[X] = [0.6, 0.4]
param move : simplex[X, X] = [[0.9, 0.1], [0.2, 0.8]]
X ~ if leaf then Categorical(start) else Switch(k in children: w[min(outdegree, 2)], move[q[k]^-1 X])
"""


def sequence(**nodes):
    return recnet.Structures.from_records([{"nodes": nodes}])


def bound(text, data, **params):
    return Bound(interpreted(text, **params), data)


def test_the_umbrella_world():
    two = bound(UMBRELLA, sequence(Y=[0, 0]))
    assert two.log_likelihood() == pytest.approx(math.log(0.45 * 0.69 + 0.1 * 0.41))
    assert two.filter()["X"][:, 0] == pytest.approx([0.818, 0.883], abs=5e-4)
    assert two.posteriors()["X"][:, 0] == pytest.approx([0.883, 0.883], abs=5e-4)
    five = bound(UMBRELLA, sequence(Y=[0, 0, 1, 0, 0]))
    assert five.decode()["X"].tolist() == [0, 0, 1, 0, 0]
    best = 0.5 * 0.9 * 0.7 * 0.9 * 0.3 * 0.8 * 0.3 * 0.9 * 0.7 * 0.9
    assert five.log_weights({}) == pytest.approx(math.log(best))
    assert five.log_weights({"X": np.ones(5, int)}) == pytest.approx(math.log(0.5 * 0.7**4 * 0.2**4 * 0.8))


def test_a_missing_output_is_summed_out_and_predicted():
    model = bound(UMBRELLA, sequence(Y=[0, None]))
    rain = (0.45 * 0.7 + 0.1 * 0.3) / 0.55
    assert model.log_likelihood() == pytest.approx(math.log(0.55))
    assert model.outputs()["Y"][1, 0] == pytest.approx(0.9 * rain + 0.2 * (1 - rain))


def test_an_observed_state_is_evidence():
    model = bound(UMBRELLA, sequence(Y=[0, 1, 0], seen=[None, 1, [0, 1]]))
    assert model.log_likelihood() == pytest.approx(math.log((0.45 * 0.3 + 0.1 * 0.7) * 0.8 * 0.41))
    assert model.posteriors()["X"][1].tolist() == [0, 1]
    assert model.decode()["X"].tolist() == [0, 1, 0]


def test_an_input_with_a_distribution_is_conditioned_on_or_summed_out():
    text = """
    model M over sequences
    input  u : categorical(2)
    output y : categorical(2)
    param p : simplex[u] = [0.25, 0.75]
    param t : simplex[u, y] = [[0.9, 0.1], [0.3, 0.7]]
    u ~ Categorical(p)
    y ~ Categorical(t[u])
    """
    model = bound(text, sequence(u=[1, None], y=[0, 0]))
    assert model.log_likelihood() == pytest.approx(math.log(0.3 * 0.45))
    assert model.gradient(objective=False)["p"] == pytest.approx([0.9 / 0.45, 0.3 / 0.45])
    assert model.posteriors() == {}


def test_each_path_to_the_frontier_is_one_draw():
    text = """
    model M over trees(outdegree = 2)
    state X : categorical(2) from seen
    frontier X = learned per position
    param t : simplex[X, X, X, X]
    X ~ Categorical(t[q1^-1 X, q2^-1 X, q1^-1 X])
    """
    frontier = np.array([[0.2, 0.8], [0.6, 0.4]])
    model = bound(text, structure([[]], seen=[1]), X_frontier=frontier)
    expected = np.einsum("a,b,aba->", *frontier, model.params["t"][..., 1])
    assert model.log_likelihood() == pytest.approx(math.log(expected))
    assert model.log_weights({}) == pytest.approx(math.log(expected)), "decoding sums the draws out too"


def test_each_output_of_the_empty_structure_has_its_own_draw():
    text = """
    model M over sequences
    state  X : categorical(2)
    output a, b : categorical(2) at supersource
    frontier X = learned
    X ~ Categorical([0.5, 0.5])
    a ~ Categorical(onehot(X))
    b ~ Categorical(onehot(X))
    """
    model = bound(text, structure([], graph={"a": 0, "b": 1}), X_frontier=[0.3, 0.7])
    assert model.log_likelihood() == pytest.approx(math.log(0.21))
    assert model.posteriors()["X"].shape == (0, 2)


def test_decoding_maximises_over_the_choice_of_a_switch():
    model = bound(SWITCH, structure([[], [], [0, 1]], seen=[0, 1, 0]))
    assert model.log_likelihood() == pytest.approx(math.log(0.24 * (0.9 + 0.2) / 2))
    assert model.log_weights({}) == pytest.approx(math.log(0.24 * 0.9 / 2))


def test_a_child_listed_twice_is_one_variable():
    model = bound(SWITCH, structure([[], [0, 0]], seen=[None, 0]))
    assert model.posteriors()["X"][0] == pytest.approx(np.array([0.54, 0.08]) / 0.62)


def test_a_switch_is_linear_in_the_outdegree():
    model = bound(SWITCH, structure([*[[]] * 150, list(range(150))], seen=[*[None] * 150, 0]))
    assert model.log_likelihood() == pytest.approx(math.log(0.62))
    assert model.posteriors()["X"][7, 0] == pytest.approx((149 * 0.6 + 0.54 / 0.62) / 150)
    assert model.backend.methods(model.data) == [Method("junction tree", 2, 300)]


def test_a_state_that_is_computed_from_a_hidden_one_is_hidden():
    lagged = (
        UMBRELLA.replace("emit[X]", "emit[S]") + "state S : categorical(2)\nS = if leaf then 1 else q^-1 X"
    )
    model = bound(lagged, sequence(Y=[1, 1]))
    assert model.log_likelihood() == pytest.approx(math.log(0.8 * 0.45))
    assert model.posteriors()["S"] == pytest.approx(np.array([[0, 1], [1 / 9, 8 / 9]]))
    assert model.decode()["S"].tolist() == [1, 1]
    assert model.states() == {}


@pytest.mark.parametrize("length", [2, 40])
def test_an_impossible_structure_gives_zeros(length):
    data = recnet.Structures.from_records([{"nodes": {"Y": [0] * (length - 1) + [1]}}, {"nodes": {"Y": [0]}}])
    model = bound(UMBRELLA, data, emit=[[1, 0], [1, 0]])
    assert model.log_likelihood().tolist() == [-np.inf, 0]
    assert not model.posteriors()["X"][:length].any()
    assert not model.outputs()["Y"][:length].any()
    assert model.filter()["X"].sum(1) == pytest.approx([1] * (length - 1) + [0, 1])
    assert model.decode()["X"].tolist() == [-1] * length + [0]
    gradient = model.gradient(objective=True)
    assert gradient["move"] == pytest.approx(np.array([[0, 0], [0, 0], [1, 1]]))
    assert gradient["emit"] == pytest.approx(np.array([[0.5, 0], [0.5, 0]]))


def test_exposure_without_hidden_variables():
    text = """
    model M over sequences
    input  u : categorical(2) optional
    output y : real[3]
    output n : count
    output v : real[2]
    output b : categorical(2)
    param mean : real[u, 3]
    param sd   : positive = 2
    param rate : positive[u?]
    param m    : real[2]
    param S    : covariance[2, 2]
    param odds : real
    let centre = mean[u]
    y ~ Normal(centre, sd)
    n ~ Poisson(rate[u])
    v ~ MultivariateNormal(m, S)
    b ~ Bernoulli(logits = odds)
    """
    y = [[0, 1, 2]] * 3 + [None]
    data = sequence(u=[0, 0, None, 1], y=y, n=[1, 2, 3, 4], v=[None, [0, 1], None, [1, 1]], b=[0, 1, 1, 0])
    model = bound(text, data)
    statistics = model.statistics()
    assert {name: array.tolist() for name, array in statistics.exposure.items()} == {
        "mean": [[0.5] * 3, [0] * 3],
        "sd": 9,
        "rate": [2, 1, 1],
        "m": [2, 2],
        "S": [[2, 2], [2, 2]],
    }
    assert statistics.objective == pytest.approx(model.objective())
    for name, gradient in model.gradient(objective=True).items():
        assert statistics.gradient[name] == pytest.approx(gradient)


def test_exposure_is_weighted_by_the_posterior():
    counts = UMBRELLA + "output n : count\nparam rate : positive[X] = [1, 4]\nn ~ Poisson(rate[X])"
    model = bound(counts, sequence(Y=[0, 1, 0], n=[0, None, 5]))
    assert model.statistics().exposure["rate"] == pytest.approx(model.posteriors()["X"][[0, 2]].sum(0))
    mixture = bound(SWITCH, structure([[], [], [0, 1], [2]], seen=[0, 1, 0, 1]))
    assert mixture.statistics().exposure["w"] == pytest.approx([0, 1, 2 / 6])


def test_the_trainer_climbs_and_leaves_frozen_parameters():
    model = bound(UMBRELLA, sequence(Y=[1, 1, 1, 0, 1, 1]))
    before, move = model.objective(), model.params["move"].copy()
    trainer = model.trainer(StepRule("sgd", 0.1, 1, frozen=frozenset({"move"})))
    assert trainer.run(np.zeros(1, np.int64)) == pytest.approx(before)
    assert model.objective() > before
    assert (model.params["move"] == move).all()


def test_one_dropout_mask_serves_every_value_of_a_hidden_state():
    text = """
    model M over nodes
    state  X : categorical(2)
    output y : real[40]
    param m : real[X, 40] = 1
    X ~ Categorical([0.5, 0.5])
    y ~ Normal(dropout(m[X], 0.5), 1)
    """
    model = bound(text, structure([[]], y=[[0.0] * 40]))
    model.trainer(StepRule("sgd", 0.1, 1)).run(np.zeros(1, np.int64))
    assert len(np.unique(model.params["m"])) == 2
    assert (model.params["m"][0] == model.params["m"][1]).all()


def test_an_undefined_distribution_names_its_node():
    model = bound(SWITCH.replace("move[q[k]^-1 X]", "2 * move[q[k]^-1 X]"), structure([[], [0]], seen=[0, 0]))
    with pytest.raises(recnet.DataError, match=r"node 1: the probabilities must sum to 1.*line 6"):
        model.log_likelihood()


def test_tables_past_the_limit_are_refused_at_once():
    joint = (
        textwrap.dedent(SWITCH).split("X ~")[0]
        + "X ~ Categorical(logits = sum(k in children: move[q[k]^-1 X]))"
    )
    with pytest.raises(recnet.LimitError, match="table for one equation"):
        bound(joint, structure([*[[]] * 60, list(range(60))])).log_likelihood()
    pairs = [[a, b] for a in range(45) for b in range(a)]
    with pytest.raises(recnet.LimitError, match="mean field"):
        bound(joint, structure([*[[]] * 45, *pairs])).log_likelihood()
