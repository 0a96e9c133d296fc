"""Variables per structure on the interpreter, against NumPy and against one model for each class."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import recnet
from recnet.reference import exact
from recnet.verify.differences import direction, slope_error
from tests.reference.helpers import interpreted, structure
from tests.support import Bound, random_structures, randomise


def test_the_range_nodes_runs_over_the_whole_structure():
    model = interpreted("""
        model Pool over trees
        input u : real
        state top : real per structure
        state seen : real
        output y : real[3] per structure
        top = max(v in nodes: u[v])
        seen = attend(v in nodes: u * u[v], u[v] - top)
        y = [sum(v in nodes: seen[v]), mean(v in nodes: u[v]), top]
    """)
    u = np.array([1.0, -2.0, 0.5])
    data = recnet.Structures.concat([structure([[1], [], []], u=u), structure([], u=[])])
    seen = softmax(np.outer(u, u), 1) @ (u - 1)
    assert model.states(data)["top"] == pytest.approx([1, 0])
    assert model.states(data)["seen"] == pytest.approx(seen)
    assert model.predict(data)["y"] == pytest.approx(np.array([[seen.sum(), u.mean(), 1], [0, 0, 0]]))


HEAD = """
    model M over trees(outdegree = 2)
    input u : real
    state h : real
    output y : real
    param a, b : real[3]
    param sd : positive[3]
    h = tanh(a[R] * u + q1^-1 h)
"""
BODIES = {
    "plain": "y ~ Normal(b[R] + h, sd[R])",
    "categorical": """state x : categorical(2)
    param move : simplex[3, x?, x?, x]
    x ~ Categorical(move[R, q1^-1 x, q2^-1 x])
    y ~ Normal(onehot(x)[0] * b[R] + h, sd[R])""",
    "gaussian": """state x : real
    x ~ Normal(b[R] * (q1^-1 x) + h * (q2^-1 x) + h, sd[R])
    y ~ Normal(x, 0.5)""",
}
LATENT = """
    state R : categorical(3) per structure
    param share : simplex[3] = [0.5, 0.2, 0.3]
    R ~ Categorical(share)
"""


def mixture_and_parts(body):
    """A model with the latent class `R`, and one for each of its values in which `R` is a constant."""
    model = randomise(interpreted(f"{HEAD}    {BODIES[body]}{LATENT}"), 0)
    params = {name: value for name, value in model.params.items() if name != "share"}
    return model, [interpreted(f"{HEAD}    {BODIES[body]}\n    const R = {r}", **params) for r in range(3)]


@pytest.mark.parametrize("body", BODIES)
def test_a_latent_class_mixes_the_models_of_its_values(body):
    model, parts = mixture_and_parts(body)
    data = random_structures(model.network.signature, 3, 0, 5, empty=True)
    bound, each = Bound(model, data), [Bound(part, data) for part in parts]
    joint = np.log(model.params["share"]) + np.transpose([part.log_likelihood() for part in each])
    weights = np.repeat(softmax(joint, 1), np.diff(data.offsets), 0).T

    def mixed(values):
        return np.einsum("rn,rn...->n...", weights, values)

    assert bound.log_likelihood() == pytest.approx(logsumexp(joint, 1))
    assert bound.posteriors()["R"] == pytest.approx(softmax(joint, 1))
    assert bound.states()["h"] == pytest.approx(mixed([part.states()["h"] for part in each]))
    assert bound.outputs()["y"] == pytest.approx(mixed([part.outputs()["y"] for part in each]))
    if body != "plain":
        given = [part.posteriors() for part in each]
        mean = mixed([p["x"] for p in given])
        assert bound.posteriors()["x"] == pytest.approx(mean)
    if body == "gaussian":
        squares = mixed([p["x.variance"] + p["x"] ** 2 for p in given])
        assert bound.posteriors()["x.variance"] == pytest.approx(squares - mean**2)
        best = np.array([p["x"] for p in given])[weights.argmax(0), np.arange(len(mean))]
        assert bound.decode()["x"] == pytest.approx(best)
    if body == "categorical":
        joint = np.log(model.params["share"]) + np.transpose([part.log_weights({}) for part in each])
    assert bound.decode()["R"].tolist() == joint.argmax(1).tolist()
    assert bound.log_weights(bound.decode()) == pytest.approx(joint.max(1))


@pytest.mark.parametrize("body", BODIES)
def test_the_gradient_of_a_mixture_agrees_with_differences(body):
    model, rng = mixture_and_parts(body)[0], np.random.default_rng(0)
    data = random_structures(model.network.signature, 1, 1, 4)
    for name, gradient in model.gradient(data).items():
        along = direction(model.network.parameters[name], model.params[name], rng)
        assert slope_error(model, data, name, along, gradient) < 1e-6, name


@pytest.mark.parametrize("body", BODIES)
def test_a_share_of_zero_has_its_one_sided_derivative(body):
    model, parts = mixture_and_parts(body)
    model.params["share"] = [0.5, 0, 0.5]
    data = random_structures(model.network.signature, 1, 1, 4)
    likelihoods = np.exp([part.log_likelihood(data)[0] for part in parts])
    assert model.gradient(data)["share"] == pytest.approx(likelihoods / (likelihoods @ [0.5, 0, 0.5]))


@pytest.mark.parametrize(("body", "most"), [("categorical", 1 << 16), ("categorical", 1), ("gaussian", 1)])
def test_the_filter_weighs_the_classes_by_the_evidence_so_far(body, most, monkeypatch):
    monkeypatch.setattr(exact, "MOST_ENUMERATED", most)
    model, rng = mixture_and_parts(body)[0], np.random.default_rng(0)
    u, y, children = rng.normal(size=5), rng.normal(size=5), [[], [], [0, 1], [None, 2], [3]]
    found = Bound(model, structure(children, u=u, y=y)).filter()
    for node in 0, 2, 3, 4:
        expected = Bound(
            model, structure(children[: node + 1], u=u[: node + 1], y=y[: node + 1])
        ).posteriors()
        for name in expected.keys() - {"R"}:
            assert found[name][node] == pytest.approx(expected[name][node])
    assert found["R"] == pytest.approx(expected["R"])


def test_classes_read_each_other_and_the_data_may_give_them():
    model = interpreted("""
        model Two over sequences
        input u : real
        state A : categorical(3) from group per structure
        state B, odd : categorical(2) per structure
        state h : real
        output y : real per structure
        A ~ Categorical([0.5, 0.3, 0.2])
        odd = A % 2
        h = u * A
        B ~ Bernoulli(logits = sum(v in nodes: h[v]))
        y ~ Normal(B + odd, 1)
    """)
    data = structure([[], [0]], u=[0.25, -1.0], graph={"group": [1, 2], "y": 1.5})
    a, b = np.arange(3)[:, None], np.arange(2)
    joint = np.array([[0], [0.3], [0.2]]) * softmax(-0.75 * a * b, 1) * np.exp(-((1.5 - b - a % 2) ** 2) / 2)
    assert model.log_likelihood(data) == pytest.approx([np.log(joint.sum() / np.sqrt(2 * np.pi))])
    found, joint = Bound(model, data).posteriors(), joint / joint.sum()
    assert found["A"][0] == pytest.approx(joint.sum(1))
    assert found["B"][0] == pytest.approx(joint.sum(0))
    assert found["odd"][0] == pytest.approx(joint.sum(1)[[2, 1]])
    drawn = Bound(model, recnet.Structures.concat([data] * 20)).sample(0)
    assert drawn["odd"].tolist() == (drawn["A"] % 2).tolist()
    assert drawn["h"] == pytest.approx(np.outer(drawn["A"], [0.25, -1]).ravel())
