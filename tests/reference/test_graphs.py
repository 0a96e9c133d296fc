"""The interpreter on graphs with cycles, against plain NumPy and finite differences."""

import numpy as np
import pytest

import recnet
from recnet.errors import DataError
from recnet.reference.layer import ReferenceLayer
from recnet.verify.differences import slope_error
from tests.reference.helpers import interpreted, structure
from tests.support import Bound, randomise

# A triangle, a repeated link, an empty position, a loop and an isolated node.
CHILDREN = [[1, None, 1], [2], [0, 3], [3], []]
LINKS = [(parent, child) for parent, below in enumerate(CHILDREN) for child in below if child is not None]
ENTRIES = [0, 2, 3, 4, 5, 6]
ADJACENCY = np.zeros((5, 5))
np.add.at(ADJACENCY, tuple(np.transpose(LINKS)), 1)
BOTH_WAYS = ADJACENCY + ADJACENCY.T
U = np.random.default_rng(0).normal(size=(5, 2))
Y = np.array([0.3, -1.0, 0.5, 2.0, 0.1])
BONDS = [[0, None, 1], [1], [0, 1], [0], []]
GRAPH = structure(CHILDREN, u=U.tolist(), y=Y.tolist(), links={"bond": BONDS})
HEADER = "model M over graphs\ninput u : real[2]\n"
READOUT = "\noutput y : real\nparam w : real[2]\ny ~ Normal(w @ h, 1)"


def model_of(*lines, data=GRAPH):
    model = interpreted(HEADER + "\n".join(lines))
    model.prepare(data)
    return randomise(model, 0)


def assert_slopes(model, data=GRAPH, *, hold=False):
    rng = np.random.default_rng(1)
    for name, gradient in model.gradient(data, objective=True).items():
        along = rng.uniform(-1, 1, gradient.shape) if model.network.parameters[name].kind == "real" else None
        if along is not None:
            assert slope_error(model, data, name, along, gradient, hold=hold) <= 1e-6, name


def test_neighbors_run_both_ways_and_count_a_loop_twice():
    model = model_of(
        "input bond : categorical(2) per link",
        "state h, below, above : real[2]",
        "state d, places, double : count",
        "h = sum(k in neighbors: q[k] u)",
        "below = sum(k in children: q[k]^-1 u)",
        "above = sum(k in parents: q[k] u)",
        "d = degree",
        "places = sum(k in neighbors: k)",
        "double = sum(k in neighbors: bond[k] + 0)",
    )
    states = model.states(GRAPH)
    assert states["h"] == pytest.approx(BOTH_WAYS @ U)
    assert states["below"] == pytest.approx(ADJACENCY @ U)
    assert states["above"] == pytest.approx(ADJACENCY.T @ U)
    assert states["d"].tolist() == [3, 3, 3, 3, 0]
    assert states["places"].tolist() == [5, 5, 4, 4, 0]
    assert states["double"].tolist() == [1, 2, 2, 1, 0]


def test_rounds_read_the_round_before_and_plain_states_follow_the_last():
    model = model_of(
        "state h, g : real[2] for 3 rounds",
        "state p : real[2]",
        "state s : real[2] per structure",
        "param W : real[3, 2, 2]",
        "start h = u",
        "p = W[round] @ sum(k in neighbors: q[k] h)",
        "s = mean(v in nodes: p[v])",
        "h = tanh(p + g - s)",
        "g = h / 2" + READOUT,
    )
    weights, h, g = model.params["W"], U, np.zeros((5, 2))
    for matrix in weights:
        p = BOTH_WAYS @ h @ matrix.T
        h, g = np.tanh(p + g - p.mean(0)), h / 2
    p = BOTH_WAYS @ h @ weights[-1].T
    states = model.states(GRAPH)
    for name, expected in {"h": h, "g": g, "p": p, "s": p.mean(0)[None]}.items():
        assert states[name] == pytest.approx(expected), name
    assert_slopes(model)


def test_a_round_may_hold_a_pass_up_and_a_pass_down():
    model = interpreted(
        """
        model M over sequences
        input u : real
        state h : real for 2 rounds
        state down, up : real
        start h = u
        up = h + q^-1 up
        down = up + q down
        h = down
        """
    )
    data, h = structure([[], [0], [1]], u=[1.0, 2.0, 4.0]), np.array([1.0, 2.0, 4.0])
    for _ in range(2):
        h = h.cumsum()[::-1].cumsum()[::-1]
    states = model.states(data)
    assert states["h"] == pytest.approx(h)
    assert states["up"] == pytest.approx(h.cumsum())


DIRECTED = (
    "input bond : categorical(2) per link",
    "state m : real[2] per link for 2 rounds",
    "state h : real[2]",
    "param B : real[bond, 2]",
    "param W : real[2, 2]",
    "start m[k] = tanh(q[k] u + B[bond[k]])",
    "h = sum(k in neighbors: m[k])",
    "m[k] = tanh(q[k] u + B[bond[k]] + W @ (q[k] h - q[k] m[k]))",
)


def test_messages_on_links_are_those_of_a_directed_message_passing_network():
    model = model_of(*DIRECTED, READOUT)
    # Message 2i arrives at the parent of link i, and message 2i + 1 at its child.
    receivers, senders = np.ravel(LINKS), np.ravel(np.fliplr(LINKS))
    bonds = np.repeat([bond for row in BONDS for bond in row if bond is not None], 2)
    own, arriving = U[senders] + model.params["B"][bonds], np.arange(5)[:, None] == receivers
    m = np.tanh(own)
    for _ in range(2):
        m = np.tanh(own + ((arriving @ m)[senders] - m[np.arange(12) ^ 1]) @ model.params["W"].T)
    states = model.states(GRAPH)
    assert states["m"].shape == (7, 2, 2)
    assert states["m"][ENTRIES] == pytest.approx(m.reshape(6, 2, 2))
    assert not states["m"][1].any()
    assert states["h"] == pytest.approx(arriving @ m)
    assert_slopes(model)


def test_counts_and_categoricals_have_rounds_and_links_too():
    model = interpreted(
        """
        model M over graphs(outdegree = 3)
        state walks : count for 2 rounds
        state seen : categorical{no, yes} for 1 rounds
        state far : categorical{no, yes} per link
        state empty : count
        start walks = 1
        walks = sum(k in children: q[k]^-1 walks)
        start seen = if outdegree == 0 or indegree == 1 and outdegree == 2 then yes else no
        seen = if sum(k in parents: (q[k] seen == yes) * 1) > 0 then yes else no
        far[k] = q[k] seen
        empty = sum(k in positions: (far[k] == nil) * 1)
        """
    )
    states = Bound(model, GRAPH).states()
    assert states["walks"].tolist() == (ADJACENCY @ ADJACENCY).sum(1).tolist()
    assert states["seen"].tolist() == [1, 1, 0, 1, 0]
    assert states["far"].tolist() == [[1, 1], [-1, -1], [1, 1], [0, 1], [1, 0], [1, 0], [1, 1]]
    assert states["empty"].tolist() == [1, 2, 1, 2, 3]


def test_a_bag_counts_repeats_and_is_empty_beyond_the_frontier():
    model = interpreted(
        """
        model M over graphs
        input words : categorical{a, b, c} many optional
        state total, first, top : real
        state size, absent : count
        param E : real[words]
        total = E[words]
        first = E[q1^-1 words]
        top = max(w in words: E[w])
        size = sum(k in neighbors: len(q[k] words))
        absent = (words == nil) * 1
        """,
        E=[1, 10, 100],
    )
    states = model.states(structure(CHILDREN, words=[["a", "a", "c"], ["b"], [], None, ["c", "b"]]))
    assert states["total"].tolist() == [102, 10, 0, 0, 110]
    assert states["first"].tolist() == [10, 0, 102, 0, 0]
    assert states["top"].tolist() == [100, 10, 0, 0, 100]
    assert states["size"].tolist() == (BOTH_WAYS @ [3, 1, 0, 0, 2]).tolist()
    assert states["absent"].tolist() == [0, 0, 0, 1, 0]


def test_a_linear_fixed_point_and_its_gradient_are_those_of_a_dense_solve():
    model = model_of(
        "state h : real[2] until stable",
        "param a : real",
        "param first : real[2]",
        "start h = first",
        "h = u + a * sum(k in neighbors: q[k] h)" + READOUT,
    )
    model.params["a"] = 0.2
    inverse, w = np.linalg.inv(np.eye(5) - 0.2 * BOTH_WAYS), model.params["w"]
    h = inverse @ U
    assert model.states(GRAPH)["h"] == pytest.approx(h, rel=1e-12)
    gradient = model.gradient(GRAPH)
    assert gradient["a"] == pytest.approx((Y - h @ w) @ inverse @ BOTH_WAYS @ h @ w, rel=1e-11)
    assert not gradient["first"].any()


@pytest.mark.parametrize("hold", [False, True])
def test_the_implicit_gradient_passes_through_plain_states_links_and_the_structure(hold):
    model = model_of(
        "state h : real[2] until stable",
        "state s : real[2] per structure until stable",
        "state m : real[2] per link",
        "param W, V : real[2, 2]",
        "m[k] = tanh(W @ q[k] h + s) / 4",
        f"s = tanh(V @ mean(v in nodes: {'stop_gradient' * hold}(h[v]))) / 4",
        "h = sin(V @ u + mean(k in neighbors: m[k] - q[k] m[k] / 2) / 2)" + READOUT,
    )
    assert_slopes(model, hold=hold)


def settling(equation, start="1", type="real"):
    lines = f"state h : {type} until stable", f"start h = {start}", f"h = {equation}"
    return interpreted("\n".join(["model M over graphs", "input u : real", *lines]))


@pytest.mark.parametrize(
    ("equation", "type"), [("1 - u * h", "real"), ("1 + 10 * u * h", "real"), ("h + (u > 0) * 1", "count")]
)
def test_a_state_that_does_not_settle_names_its_structure_and_line(equation, type):
    data = recnet.Structures.concat([structure([[0]], u=[0.0]), structure([[0]], u=[1.0])])
    with pytest.raises(DataError, match=r"(?s)structure 1.*`h` does not settle.*line 5 of m\.rn"):
        settling(equation, type=type).states(data)


def test_the_limit_on_rounds_counts_the_one_that_changes_nothing(monkeypatch):
    model, data = settling("min(h + 1, 4)", type="count"), structure([[]], u=[0.0])
    monkeypatch.setattr(recnet.limits, "rounds", 4)
    assert model.states(data)["h"].tolist() == [4]
    monkeypatch.setattr(recnet.limits, "rounds", 3)
    with pytest.raises(DataError, match="does not settle in 3 rounds"):
        model.states(data)


def test_a_state_may_die_away_or_keep_an_infinity():
    data = structure([[1], [], []], u=[0.0, 1.0, 0.0])
    assert settling("h / 2").states(data)["h"] == pytest.approx([0, 0, 0], abs=1e-15)
    nearest = settling("if degree == 0 then h else max(h, max(k in neighbors: q[k] h) - 1)", "log(u)")
    assert nearest.states(data)["h"].tolist() == [-1, 0, -np.inf]


def test_a_huge_entry_hides_no_change_of_the_others():
    model = settling("if u > 0 then h else min(h + 1, 40)", "u")
    assert model.states(structure([[], []], u=[1e30, 0.0]))["h"].tolist() == [1e30, 40]


def test_a_fixed_point_that_repels_has_a_value_and_no_gradient():
    model = model_of("state h : real[2] until stable", "param b : real[2]", "h = 1.5 * h + b" + READOUT)
    model.params["b"] = [0, 0]
    assert not model.states(GRAPH)["h"].any()
    with pytest.raises(DataError, match="the gradient of `h` does not settle"):
        model.gradient(GRAPH)


@pytest.mark.parametrize("rounds", ["for 2 rounds", "until stable"])
def test_a_latent_class_gives_the_mixture_of_two_models(rounds):
    def build(*lines):
        return model_of(
            f"state m : real[2] per link {rounds}",
            "state h : real[2]",
            "param b : real[2, 2]",
            "h = mean(k in neighbors: m[k])",
            "m[k] = tanh(u + b[c] + q[k] h / 3)" + READOUT,
            *lines,
        )

    mixed = build("state c : categorical(2) per structure", "c ~ Categorical([0.3, 0.7])")
    parts = [build(f"const c = {c}") for c in (0, 1)]
    joint = np.array([0.3, 0.7]) * np.exp([part.log_likelihood(GRAPH)[0] for part in parts])
    assert mixed.log_likelihood(GRAPH) == pytest.approx([np.log(joint.sum())])
    expected = sum(p * part.states(GRAPH)["m"] for p, part in zip(joint / joint.sum(), parts, strict=True))
    assert mixed.states(GRAPH)["m"] == pytest.approx(expected)
    assert_slopes(mixed)


def masks_of(*lines):
    model = model_of(*lines)
    bound = Bound(model, GRAPH)
    return ReferenceLayer(model.network, "float64").states(bound.params, bound.data, 1, ())


def test_each_round_has_its_own_mask_and_a_fixed_point_has_one():
    counted = masks_of("state h : real[20] for 2 rounds", "h = h + dropout(h * 0 + 1, 0.5)")
    assert set(counted["h"].ravel()) == {0, 2, 4}
    stable = masks_of("state h : real[20] until stable", "h = dropout(h / 4 + 1, 0.5)")
    assert set(stable["h"].ravel().round(9)) == {0, 4}
    last = masks_of(
        "state h : real[20] for 2 rounds", "state p : real[20]", "p = dropout(h * 0 + 1, 0.5)", "h = p"
    )
    assert (last["h"] == last["p"]).all()


def test_the_layer_pulls_seeds_on_links_back_to_the_inputs():
    model = model_of(*DIRECTED)
    bound, layer, rng = (
        Bound(model, GRAPH),
        ReferenceLayer(model.network, "float64"),
        np.random.default_rng(0),
    )
    states = layer.states(bound.params, bound.data, 0, ())
    assert states["m"] == pytest.approx(model.states(GRAPH)["m"])
    seeds = {name: rng.normal(size=value.shape) for name, value in states.items()}

    def total(u):
        moved = model.states(structure(CHILDREN, u=u.tolist(), links={"bond": BONDS}))
        return sum((moved[name] * seed).sum() for name, seed in seeds.items())

    along, gradient = rng.normal(size=U.shape), layer.pull_back(bound.params, bound.data, 0, ("u",), seeds)
    slope = (total(U + 1e-6 * along) - total(U - 1e-6 * along)) / 2e-6
    assert (gradient["u"] * along).sum() == pytest.approx(slope, rel=1e-6)


def test_a_sample_is_drawn_after_the_last_round():
    model = model_of(*DIRECTED, READOUT.replace(", 1)", ", 1e-9)"))
    drawn = Bound(model, structure(CHILDREN, u=U.tolist(), y=[None] * 5, links={"bond": BONDS})).sample(0)
    states = model.states(GRAPH)
    assert drawn["m"] == pytest.approx(states["m"])
    assert drawn["y"] == pytest.approx(states["h"] @ model.params["w"], abs=1e-7)


def test_an_empty_graph_has_the_start_and_the_rounds_of_its_structure():
    model = model_of(
        *DIRECTED,
        "state s : real per structure for 3 rounds",
        "start s = 1",
        "s = 2 * s + sum(v in nodes: 1)",
    )
    states = model.states(recnet.Structures.concat([structure([]), GRAPH]))
    assert states["s"].tolist() == [8, 43]
    assert states["m"].shape == (7, 2, 2)
