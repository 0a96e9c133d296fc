"""Variables per structure and the range `nodes`, beyond what the cases compare with the interpreter."""

import pickle

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet.compiler.costs import count_operations
from recnet.compiler.lowering.stages import lower
from recnet.compiler.pipeline import generate
from recnet.compiler.sharing import why_not_shared
from tests.compiler.agreement import assert_agree, assert_close, assert_slopes, results, structures_for, twins
from tests.runtime.models import case
from tests.runtime.test_crews import threads_used
from tests.runtime.test_sharing import redundancy

READOUT = """model Readout over trees(outdegree = 2)
input word : categorical(3)
input x : real
state h : real[2]
state g : real[2] per structure
output y : real per structure
output z : real
param E : real[word, 2]
param w : real[2]
param T : real[2]
h = tanh(E[word] + w * q1^-1 h - q2^-1 h)
g = sum(v in nodes: dropout(h[v], 0.5))
y ~ Normal(w @ g + mean(v in nodes: x[v]), 1)
z ~ Normal(if x > 0 then sum(v in nodes: T[word[v] + 0]) else w @ h, 1)
"""


def trees(sizes, *, words=2, x=None, seed=0):
    """Binary trees in the order of a heap."""
    rng, records = np.random.default_rng(seed), []
    for size in sizes:
        children = [[c for c in (2 * n + 1, 2 * n + 2) if c < size] for n in range(size)]
        nodes = {"word": rng.integers(words, size=size).tolist(), "z": rng.normal(size=size).tolist()}
        nodes["x"] = rng.normal(size=size).tolist() if x is None else [x] * size
        records.append({"children": children, "nodes": nodes, "graph": {"y": rng.normal()}})
    return recnet.Structures.from_records(records)


def test_a_sum_counts_each_repeated_node():
    data = trees([7, 0, 3, 1] * 40, x=0.5)
    # Only the outputs read `x`, and each node has its own.
    for each in data, trees([7, 0, 3, 1] * 40):
        model, reference = twins(READOUT, each, threads=1)
        assert_agree(model, reference, each)
    assert redundancy(model, data) > 4


def test_a_state_that_reads_its_structure_is_not_shared():
    for reading, reason in ("g", "which is per structure"), ("mean(v in nodes: h[v])", "reads `nodes`"):
        text = f"{READOUT}state k : real[2]\nk = h + {reading}\n"
        assert reason in why_not_shared(recnet_dsl.parse(text))


@pytest.mark.usefixtures("eager_threads")
def test_a_team_sums_a_structure_of_several_runs():
    data = trees([2500, 1024, 1025], x=-1.0)[[0]]
    model, _ = twins(READOUT, data, threads=3, share=False)
    found = results(model, data)
    assert threads_used(model) == 3
    np.testing.assert_allclose(found["state g"][0], found["state h"].sum(axis=0), rtol=1e-12)
    assert_close(found, results(twins(READOUT, data, threads=1)[0], data), 1e-9)
    assert_close(results(model, data), found, 0)


def test_a_hoisted_fault_is_reported_only_where_it_is_read():
    unread, read = (trees([1, 30], words=3, x=x) for x in (-1.0, 1.0))
    model, reference = twins(READOUT, unread)
    assert_agree(model, reference, unread)
    with pytest.raises(
        recnet.DataError, match=r"(?s)structure 1, node \d+: an index leaves its axis.*line 14"
    ):
        model.log_likelihood(read[[1]])


def test_each_node_of_each_structure_has_its_own_mask():
    forest = {"children": [[]] * 200, "nodes": {"word": [0] * 200, "x": [0.0] * 200}, "graph": {"y": 0.0}}
    data = recnet.Structures.from_records([forest] * 2)
    model, _ = twins(READOUT, data)
    model.params.update({"E": np.full((3, 2), 50.0), "w": np.array([1.0, 0.0])})
    state = model._state
    backend, bound = state.engine.backend, state.bind(data)
    logs = [backend.batch_gradient(state.arrays, bound, np.array([at]), 5)[0] for at in range(2)]
    # Each `h` is 1, so the mean of `y` is twice the number of nodes that are kept.
    kept = np.sqrt(-2 * np.array(logs) - np.log(2 * np.pi)) / 2
    assert kept[0] != kept[1]
    assert (np.abs(kept - 100) < 30).all()


def test_a_structures_value_may_stand_at_its_nodes():
    def likelihood(nodes, graph):
        record = {
            "children": [[], [], []],
            "nodes": {"word": [0, 1, 0], "x": [0.0] * 3} | nodes,
            "graph": graph,
        }
        data = recnet.Structures.from_records([record])
        return twins(READOUT, trees([3]))[0].log_likelihood(data)

    assert likelihood({"y": [None, 2.0, 2.0]}, {}) == likelihood({}, {"y": 2.0}) != likelihood({}, {"y": 1.0})
    with pytest.raises(recnet.DataError, match=r"(?s)node 2.*`y` is `per structure`"):
        likelihood({"y": [2.0, None, 3.0]}, {})


def test_a_saved_model_gives_a_row_per_structure(tmp_path):
    data = trees([3, 0, 5])
    model, _ = twins(READOUT, data)
    model.save(tmp_path / "readout.safetensors")
    for other in recnet.load(tmp_path / "readout.safetensors"), pickle.loads(pickle.dumps(model)):
        assert_close(results(other, data), results(model, data), 0)
    assert model.states(data)["g"].shape == (3, 2)
    assert model.predict(data)["y"].shape == (3,)
    assert "y.root_rmse" not in model.score(data)


def test_only_a_body_that_reads_its_node_has_pairs():
    def places(body):
        text = f"{READOUT}state k : real[2]\nk = if x > 0 then mean(v in nodes: {body}) else h\n"
        return set(count_operations(lower(recnet_dsl.parse(text)), {"LIKELIHOOD"}, {}))

    assert "pair of nodes" in places("h[v] * h")
    assert "pair of nodes" not in places("if x[v] > 0 then h[v] * g - sum(u in nodes: h[u]) else g")
    assert not generate(recnet_dsl.parse(READOUT), "float64").manifest.pairwise


def test_keys_are_computed_for_each_node_and_not_for_each_pair():
    text = f"""{READOUT}param Q, K, V : real[2, 2]
state k : real[2]
k = attend(v in nodes: (Q @ h) @ (K @ (h[v] - g)), tanh(V @ h[v]))
"""
    counts = count_operations(lower(recnet_dsl.parse(text)), {"LIKELIHOOD"}, {})
    assert (counts["inner node"][0], counts["pair of nodes"][0]) == (3 * 4, 0)


def test_self_attention_past_the_memory_limit_is_refused(monkeypatch):
    model, _, small = case("pooling")
    nodes = {"x": np.zeros((100_000, 3)), "a": np.zeros(100_000, int), "u": np.zeros(100_000)}
    large = recnet.Structures.from_arrays([0, 100_000], np.zeros(100_001, int), np.zeros(0, int), nodes=nodes)
    monkeypatch.setattr(recnet.limits, "memory", 1 << 26)
    with pytest.raises(recnet.LimitError, match="each pair of the 100,000 nodes of structure 0"):
        model.predict(large)
    few = {name: values[:2000] for name, values in nodes.items()} | {"z": np.zeros(2000)}
    with pytest.raises(recnet.LimitError, match="the workspace of one structure"):
        model.gradient(
            recnet.Structures.from_arrays([0, 2000], np.zeros(2001, int), np.zeros(0, int), nodes=few)
        )
    # Many structures that would not fit together are taken a few at a time.
    many = small[np.zeros(1000, int)]
    assert_close({"w": model.gradient(many)["w"]}, {"w": 1000 * model.gradient(small[[0]])["w"]}, 1e-9)


@pytest.mark.full
def test_a_long_sum_keeps_its_digits_in_single_precision():
    count = 2_000_000
    nodes = {"word": np.zeros(count, int), "x": np.full(count, -0.1)}
    data = recnet.Structures.from_arrays([0, count], np.zeros(count + 1, int), np.zeros(0, int), nodes=nodes)
    model, _ = twins(READOUT, trees([3]), dtype="float32")
    states = model.states(data)
    np.testing.assert_allclose(states["g"][0], count * states["h"][0].astype(float), rtol=1e-4)


OTHERS = {
    "shared": """model Shared over dags(outdegree = 2)
input  word : categorical(*)
input  t : real
input  e : real per link
state  h : real[12]
state  g : real[12] per structure
output a, b, c : real per structure
output near, far : real
output top : real at supersource
param E, F : real[word, 12]
param K, V : real[12, 12]
param G : generator[2, 2]
param wa, wb, wc : real[12]
param T : real[2]
h = tanh(E[word] + K @ q1^-1 h)
g = mean(v in nodes: F[word[v]] + V @ h[v] * expm(G * abs(t[v]))[0, 1])
a ~ Normal(wa @ g, 1)
b ~ Normal(wb @ g, 1)
c ~ Normal(wc @ g, 1)
let key = K @ h
near ~ Normal(attend(v in nodes: h @ key[v], wa @ tanh(V @ h[v] + F[word[v]])), 1)
far ~ Normal(mean(v in nodes: tanh(h @ (V @ (h[v] - g)) + t * sum(u in nodes: tanh(h[u] @ h[v])))), 1)
top ~ Normal(max(v in nodes: h @ h[v] + (if t[v] > 9 then T[outdegree + 5] else 0)) + sum(K @ g), 1)
penalty 0.1 * sum(k in children: e[k] * mean(v in nodes: tanh(e[k] * t[v] * T[0])))
""",
    "classes": """model Classes over sequences
input  x : real[2]
state  R : categorical(2) per structure
state  h : real[2]
state  g : real[2] per structure
output y : real per structure
output z : real
param A : real[R, 2, 2]
param B : real[R, 2]
param w : real[2]
R ~ Categorical(logits = B @ mean(v in nodes: x[v]))
h = tanh(A[R] @ x + q^-1 h)
g = max(v in nodes: h[v])
y ~ Normal(w @ g, 1)
z ~ Normal(w @ (h - mean(v in nodes: A[R] @ h[v])) + attend(v in nodes: x @ (A[R] @ x[v]), w @ h[v]), 1)
""",
    "gaussian": """model Gaussian over sequences
input  x : real[2]
state  g : real[2] per structure
state  level : real
output y : real per structure
output z : real
param A : real[2, 2]
param w : real[2]
g = mean(v in nodes: tanh(A @ x[v]))
level ~ Normal(w[0] * max(v in nodes: x[v][0]) * q^-1 level + w @ g, exp(w @ (A @ g)))
y ~ Normal(w @ g, 1)
z ~ Normal(level + attend(v in nodes: x @ (A @ x[v]), w @ x[v]), 1)
""",
}


@pytest.mark.full
@pytest.mark.parametrize("name", OTHERS)
def test_other_constructs_beside_the_range(name):
    few = structures_for(OTHERS[name], 5, max_nodes=6, empty=True)
    model, reference = twins(OTHERS[name], few, threads=1)
    assert_agree(model, reference, few)
    assert_slopes(model, few)
    many = few[np.tile(np.arange(5), 40)]
    assert_close({k: 40 * g for k, g in model.gradient(few).items()}, model.gradient(many), 1e-9)
    assert (redundancy(model, many) > 4) == (name != "gaussian")


DRAWN = """model Drawn over sequences
input  before : real from x
output x : real
state  h : real
state  g : real per structure
output y : real per structure
output centred : real
x ~ Normal(0.5 * h, 1)
h = q^-1 before
g = sum(v in nodes: h[v])
y ~ Normal(g, 1e-9)
centred = h - mean(v in nodes: h[v])
"""


@pytest.mark.full
def test_a_sample_pools_its_own_draws():
    data = structures_for(DRAWN, 20, empty=True)
    model = recnet.compile_source(DRAWN)
    drawn = model.sample(data, seed=1)
    sums = [each.nodes["h"].sum() if each.offsets[-1] else 0 for each in drawn]
    assert np.count_nonzero(sums) > 10
    np.testing.assert_allclose(drawn.graph["y"], sums, atol=1e-7)
    np.testing.assert_allclose(drawn.nodes["centred"], model.predict(drawn)["centred"], atol=1e-12)
