"""`RecnetModule`, against finite differences, a recursion written in PyTorch, and the interpreter."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import recnet
from recnet.backend import real_variables
from recnet.interop.torch import RecnetModule
from recnet.runtime import tuning
from tests.compiler.agreement import CASES, assert_close, structures_for, twins
from tests.generation.models import SIBLINGS
from tests.support import randomise

TREE = """
model Tree over trees(outdegree = 2)
input u : real[3]
state h : real[12]
output y : categorical(2) at supersource
param A, B : real[12, 12]
param W : real[12, 3]
param b : real[12]
param V : real[2, 12]
frontier h = learned
h = tanh(A @ (q1^-1 h) + B @ (q2^-1 h) + W @ u + b)
y ~ Categorical(logits = V @ h)
"""

# Two passes over a DAG with no output, and each kind of input and parameter.
DAG = """
model Dag over dags
input word : categorical(*)
input u : real[2] optional
input weight : real per link
input unread : real optional
state up, down : real[2]
state size : count
param E : real[word, 2]
param training : real[2, 2]
param K : real[2, 2] = [[0.5, -1], [1, 0.25]] fixed
param s : positive[2]
param p : simplex[3] = [0.25, 0, 0.75]
param C : covariance[2, 2]
size = 1 + sum(k in children: q[k]^-1 size)
up = tanh(E[word] + (if u == nil then s else C @ u) + sum(k in children: weight[k] * q[k]^-1 u)
    + training @ sum(k in children: weight[k] * q[k]^-1 up) / size)
down = tanh(K @ dropout(up, 0.5) + p[0:2] * mean(k in parents: q[k] down + q[k] u))
"""

each_backend = pytest.mark.parametrize("backend", ["compiled", "reference"])


def model_of(text, data, **options):
    model = recnet.compile_source(text, **{"dtype": "float64", "threads": 2} | options)
    model.prepare(data)
    randomise(model, 0)
    return model


def noise(*shape, seed=0):
    values = np.random.default_rng(seed).normal(size=shape)
    return torch.tensor(values, requires_grad=True)


def nodes_of(data):
    return int(data.offsets[-1])


def complete_trees(count, height):
    term = "a"
    for _ in range(height):
        term = f"f({term}, {term})"
    return recnet.Structures.from_terms([term] * count)


def gradients(module, data, **inputs):
    """The states, and the gradient of a random sum of them in the parameters and `inputs`."""
    states = module(data, **inputs)
    total = sum((x * noise(*x.shape, seed=9).detach().to(x.dtype)).sum() for x in states.values())
    leaves = dict(module.named_parameters()) | inputs
    found = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True) if leaves else ()
    named = states | {f"d {name}": gradient for name, gradient in zip(leaves, found, strict=True)}
    return {name: x.detach().double().numpy() for name, x in named.items()}


class Recursion(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        for name in "A", "B", "W", "b", "h.frontier":
            setattr(self, name.replace(".", "_"), torch.nn.Parameter(torch.tensor(model.params[name])))

    def forward(self, data, u):
        states = {-1: self.h_frontier}
        for node in np.argsort(data.heights).tolist():
            children = data.children[data.child_offsets[node] : data.child_offsets[node + 1]]
            left, right, *_ = [*children.tolist(), -1, -1]
            states[node] = torch.tanh(
                self.A @ states[left] + self.B @ states[right] + self.W @ u[node] + self.b
            )
        return {"h": torch.stack([states[node] for node in range(len(u))])}


@pytest.fixture(scope="module")
def trees():
    return structures_for(TREE, 6, empty=True)


@pytest.fixture(scope="module")
def tree_model(trees):
    return model_of(TREE, trees)


@pytest.fixture(scope="module")
def tree_module(tree_model):
    return RecnetModule(tree_model)


@pytest.fixture(scope="module")
def dags():
    return structures_for(DAG, 4, max_nodes=6)


def dag_inputs(dags):
    u = noise(nodes_of(dags), 2).detach()
    u[1::3] = torch.nan
    return {"u": u.requires_grad_(), "weight": noise(len(dags.children), seed=1)}


def assert_equals_recursion(module, model, data, u, tolerance=1e-10):
    found, expected = gradients(module, data, u=u), gradients(Recursion(model), data, u=u)
    assert_close(found, expected, tolerance)


@each_backend
def test_it_equals_a_recursion_in_pytorch(trees, backend):
    model = model_of(TREE, trees, backend=backend)
    assert_equals_recursion(RecnetModule(model), model, trees, noise(nodes_of(trees), 3))


@pytest.mark.parametrize(("count", "height"), [(20, 4), (1, 9)], ids=["many trees", "one large tree"])
def test_equal_rows_have_their_own_gradients_on_two_threads(monkeypatch, tree_model, count, height):
    monkeypatch.setattr(tuning, "_THREAD_OPERATIONS", 1)
    module, data = RecnetModule(tree_model), complete_trees(count, height)
    u = torch.ones(nodes_of(data), 3, dtype=torch.float64, requires_grad=True)
    assert_equals_recursion(module, tree_model, data, u)
    assert module._layer.backend("float64").runner.parts == 2


def test_inputs_that_are_not_given_come_from_the_data(tree_module, tree_model):
    shape = complete_trees(30, 4)
    u = torch.ones(nodes_of(shape), 3, dtype=torch.float64, requires_grad=True)
    data = recnet.Structures.from_arrays(
        shape.offsets, shape.child_offsets, shape.children, nodes={"u": u.detach().numpy()}
    )
    expected = gradients(tree_module, shape, u=u)
    del expected["d u"]
    assert_close(gradients(tree_module, data), expected, 1e-10)
    np.testing.assert_allclose(expected["h"], tree_model.states(data)["h"], atol=1e-12)


@each_backend
@pytest.mark.parametrize("training", [False, True])
def test_gradcheck_in_parameters_and_inputs(dags, backend, training):
    module = RecnetModule(model_of(DAG, dags, backend=backend)).train(training)
    params, inputs = dict(module.named_parameters()), dag_inputs(dags)

    def states(u, weight, *values):
        torch.manual_seed(0)
        given = dict(zip(params, values, strict=True))
        found = torch.func.functional_call(module, given, dags, {"u": u, "weight": weight})
        return found["up"], found["down"]

    assert list(params) == ["E", "training_", "s_log", "p_logits", "C_cholesky"]
    assert all(found.any() for found in gradients(module, dags, **inputs).values())
    quick = backend == "reference"
    assert torch.autograd.gradcheck(states, (*inputs.values(), *params.values()), fast_mode=quick)


def test_absent_rows_and_empty_positions_read_as_the_data_has_them():
    data = recnet.Structures.from_records(
        [
            {
                "children": [[1, None, 2], [2], []],
                "nodes": {"word": ["a", "b", "a"], "u": [[1, 2], None, [3, 4]]},
                "links": {"weight": [[0.5, None, -1], [2], []]},
            }
        ]
    )
    expected = (model := model_of(DAG, data)).states(data)
    u = torch.tensor([[1, 2], [np.nan] * 2, [3, 4]], dtype=torch.float64, requires_grad=True)
    weight = torch.tensor([0.5, 99, -1, 2], dtype=torch.float64, requires_grad=True)
    found = gradients(RecnetModule(model).eval(), data, u=u, weight=weight, unread=noise(3))
    assert_close(
        {name: found[name] for name in ("up", "down")}, {n: expected[n] for n in ("up", "down")}, 1e-12
    )
    assert found["d u"].any(1).tolist() == [True, False, True]
    assert (found["d weight"] != 0).tolist() == [True, False, True, True]
    assert not found["d unread"].any()


def test_dropout_follows_the_mode_and_the_seed(dags):
    model = model_of(DAG, dags)
    module = RecnetModule(model)
    torch.manual_seed(1)
    first, second = module(dags)["down"], module(dags)["down"]
    torch.manual_seed(1)
    assert torch.equal(module(dags)["down"], first)
    assert not torch.equal(first, second)
    np.testing.assert_allclose(module.eval()(dags)["down"].detach(), model.states(dags)["down"], atol=1e-12)


def test_steps_keep_parameters_valid_and_they_go_back_to_a_model(dags, tmp_path):
    model = model_of(DAG, dags)
    model.params["p"] = [0.25, 0, 0.75]
    module, before = RecnetModule(model).eval(), dict(model.params)
    optimizer = torch.optim.Adam(module.parameters(), lr=0.5, weight_decay=1e-3)
    for _ in range(10):
        optimizer.zero_grad()
        sum(state.sum() for state in module(dags).values()).backward()
        optimizer.step()
    module.to_model().save(tmp_path / "trained.safetensors")
    trained = recnet.load(tmp_path / "trained.safetensors")
    assert [name for name in before if np.array_equal(trained.params[name], before[name])] == ["K"]
    assert all(np.array_equal(model.params[name], before[name]) for name in before)
    assert trained.params["p"][1] == 0
    np.testing.assert_allclose(trained.states(dags)["down"], module(dags)["down"].detach(), atol=1e-12)


def test_it_trains_between_an_encoder_and_a_head():
    rng = np.random.default_rng(0)
    data = complete_trees(400, 2)
    features = torch.tensor(rng.normal(size=(nodes_of(data), 5)))
    deepest = torch.tensor(np.flatnonzero(data.heights == 0)[::4])
    labels, roots = (features[deepest, 4] > 0).long(), torch.tensor(data.supersources)
    torch.manual_seed(0)
    encoder, head = torch.nn.Linear(5, 3).double(), torch.nn.Linear(12, 2).double()
    module = RecnetModule(recnet.compile_source(TREE, dtype="float64", threads=1))
    optimizer = torch.optim.Adam(torch.nn.ModuleList([encoder, module, head]).parameters(), lr=0.02)
    for _ in range(100):
        logits = head(module(data, u=encoder(features))["h"][roots])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits[:300], labels[:300]).backward()
        optimizer.step()
    assert (logits.argmax(1) == labels)[300:].double().mean() > 0.9
    assert encoder.weight.abs().sum(0).argmax() == 4


def test_several_calls_before_one_backward(tree_model, trees):
    batches = [(data, noise(nodes_of(data), 3)) for data in (trees, complete_trees(5, 4), trees[:1])]
    found = []
    for module in RecnetModule(tree_model), Recursion(tree_model):
        total = sum(module(data, u=u)["h"].square().sum() for data, u in batches)
        found.append(torch.autograd.grad(total, [module.A, *(u for _, u in batches)]))
    torch.testing.assert_close(*found)


def test_torch_compile_steps_over_it(tree_module, trees):
    u = noise(nodes_of(trees), 3)
    traced = torch.compile(lambda u: tree_module(trees, u=2 * u)["h"].sum(), backend="eager")
    totals = traced(u), tree_module(trees, u=2 * u)["h"].sum()
    torch.testing.assert_close(*(torch.autograd.grad(total, u) for total in totals))


def test_threads_may_share_a_module(tree_module):
    def run(count):
        data = complete_trees(count, 4)
        return gradients(tree_module, data, u=noise(nodes_of(data), 3))

    with ThreadPoolExecutor(3) as pool:
        for count, found in enumerate(pool.map(run, range(1, 13)), 1):
            assert_close(found, run(count), 1e-12)


def test_data_without_nodes(tree_module, trees):
    for data in trees[:0], trees[np.flatnonzero(np.diff(trees.offsets) == 0)]:
        found = gradients(tree_module, data, u=noise(0, 3))
        assert (found["h"].shape, found["d u"].shape, found["d A"].any()) == ((0, 12), (0, 3), False)


@pytest.mark.parametrize("how", ["deepcopy", "pickle", "state_dict"])
def test_a_copy_is_equal_and_apart(tree_model, trees, how):
    module = RecnetModule(tree_model)
    with torch.no_grad():
        module.b += 1
    if how == "state_dict":
        (other := RecnetModule(tree_model)).load_state_dict(module.state_dict())
    else:
        other = copy.deepcopy(module) if how == "deepcopy" else pickle.loads(pickle.dumps(module))
    with torch.no_grad():
        expected = module(trees)["h"]
        module.b += 1
        assert torch.equal(other(trees)["h"], expected)
    assert not expected.requires_grad


def test_float_and_double_change_the_precision(tree_model, trees):
    module, u = RecnetModule(tree_model).float(), noise(3, nodes_of(trees)).T
    assert module(trees)["h"].dtype == torch.float32
    assert_equals_recursion(module, tree_model, trees, u, 1e-4)
    assert_equals_recursion(module.double(), module.to_model(), trees, u)


@each_backend
def test_the_real_states_of_a_model_with_hidden_ones(backend):
    text = """
model Hybrid over sequences
input u : real
state r : real
state x : categorical(2)
output y : real
param T : real[x?, 2]
param mu : real[x]
r = u + 0.5 * q^-1 r
x ~ Categorical(logits = r * T[q^-1 x])
y ~ Normal(mu[x], 1)
"""
    module = RecnetModule(recnet.compile_source(text, backend=backend))
    u = torch.ones(3, requires_grad=True)
    states = module(recnet.Structures.from_sequences(["abc"]), u=u)
    states["r"][-1].backward()
    assert {name: x.tolist() for name, x in states.items()} == {"r": [1, 1.5, 1.75]}
    assert u.grad.tolist() == [0.25, 0.5, 1]
    assert not list(module.parameters())


def test_gaussian_states_and_states_that_read_a_class_are_left_out():
    text = """
model Mixture over sequences
input u : real
state R : categorical(2) per structure
state r, shifted, level : real
output y : real
param mu : real[R]
R ~ Categorical([0.5, 0.5])
r = u + 0.5 * q^-1 r
shifted = r + mu[R]
level ~ Normal(q^-1 level + shifted, 1)
y ~ Normal(level, 1)
"""
    module = RecnetModule(recnet.compile_source(text, backend="reference"))
    states = module(recnet.Structures.from_sequences(["abc"]), u=torch.ones(3))
    assert {name: x.tolist() for name, x in states.items()} == {"r": [1, 1.5, 1.75]}
    with pytest.raises(recnet.RecnetError, match="no real state that depends on nothing hidden"):
        RecnetModule(recnet.compile_source(text.replace("r = u", "r = mu[R] + u"), backend="reference"))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"v": torch.zeros(3, 3)}, "`v` is not a real input of the model, which has `?u"),
        ({"u": torch.zeros(3, 4)}, r"`u` must have shape \(3, 3\), with a row for each node, not \(3, 4\)"),
        ({"u": torch.zeros(3, 3, device="meta")}, "`u` is on the device meta"),
        ({"u": torch.full((3, 3), torch.nan)}, "node 0.*`u` is not finite"),
        ({"u": torch.zeros(3, 3, dtype=torch.complex64)}, "dense tensor of real numbers"),
        ({"u": "abc"}, "`u` must be a tensor, not str"),
        ({}, "no attribute `u`"),
    ],
)
def test_bad_inputs(tree_module, inputs, message):
    with pytest.raises(recnet.RecnetError, match=message):
        tree_module(complete_trees(1, 1), **inputs)


def test_bad_modules(trees):
    model = model_of(TREE, trees, backend="reference")
    hidden = "model Chain over sequences\nstate x : categorical(2)\nedge x -> x : q^-1"
    reshaped = RecnetModule(model)
    reshaped.A = torch.nn.Parameter(torch.zeros(2, 2, dtype=torch.float64))
    for attempt, message in [
        (lambda: RecnetModule("tree.rn"), "made from a Model, not from str"),
        (lambda: RecnetModule(recnet.compile_source(DAG, backend="reference")), r"prepare\(data\)"),
        (lambda: RecnetModule(recnet.compile_source(hidden, backend="reference")), "`x` is hidden"),
        (lambda: RecnetModule(model).half()(trees), "float32 or float64"),
        (lambda: RecnetModule(model).to("meta")(trees), "`A` is on the device meta"),
        (lambda: RecnetModule(model)([1, 2]), "must be `Structures`"),
        (lambda: reshaped(trees), r"`A` must have shape \(12, 12\)"),
    ]:
        with pytest.raises(recnet.RecnetError, match=message):
            attempt()


def test_no_second_derivative_and_no_change_before_backward(tree_module, trees):
    u = noise(nodes_of(trees), 3)
    total = tree_module(trees, u=u)["h"].sum()
    with pytest.raises(recnet.RecnetError, match="first derivatives only"):
        torch.autograd.grad(total, u, create_graph=True)
    with torch.no_grad():
        u += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(total, u)


def test_two_threads_on_one_wide_dag(monkeypatch):
    monkeypatch.setattr(tuning, "_THREAD_OPERATIONS", 1)
    rng, width = np.random.default_rng(0), 150
    children = [*(width + rng.integers(width, size=(width, 3))).tolist(), *[[]] * width]
    data = recnet.Structures.from_records([{"children": children, "nodes": {"word": ["a", "b"] * width}}])
    modules = [RecnetModule(model_of(DAG, data, backend=name)).eval() for name in ("compiled", "reference")]
    assert_close(*(gradients(module, data, **dag_inputs(data)) for module in modules), 1e-10)
    assert modules[0]._layer.backend("float64").runner.parts == 2


def assert_backends_agree(text, data, seed=0):
    modules = [RecnetModule(model).eval() for model in twins(text, data, seed=seed)]
    bound = modules[0]._layer.bind(data, {}, "float64", 0).data.values
    inputs = {}
    for name, values in bound.items():
        if values.data.dtype == np.float64:
            rows = torch.tensor(values.data)
            if modules[0]._layer.network.variables[name].optional:
                rows[torch.tensor(~values.present)] = torch.nan
            inputs[name] = rows.requires_grad_()
    assert_close(*(gradients(module, data, **inputs) for module in modules), 1e-9)


@pytest.mark.full
@pytest.mark.parametrize("path", sorted(CASES.glob("*.rn")), ids=lambda path: path.stem)
def test_the_compilers_cases_equal_the_interpreter(path):
    text = path.read_text(encoding="utf-8")
    if not real_variables(recnet.compile_source(text, backend="reference").network.signature, "state"):
        pytest.skip("the model has no real state")
    assert_backends_agree(text, structures_for(text, 20, empty=True))


def test_a_generator_is_refused():
    with pytest.raises(recnet.RecnetError, match="generates trees, and cannot be a layer"):
        RecnetModule(recnet.compile_source(SIBLINGS, backend="reference"))
