"""Generated code grows with the model's text, and each value is computed at the widest level. No builds."""

import re

import pytest

import recnet_dsl
from recnet.compiler import pipeline
from recnet.compiler.ir.statements import Kernel, Product
from recnet.compiler.ir.terms import ONCE
from recnet.compiler.passes.verify import verify
from recnet.runtime.units import MAIN


def lines(text):
    return pipeline.generate(recnet_dsl.parse(text), "float64", unit=MAIN).source.count("\n")


def forward(text, *, needs=()):
    """The forward statements of the stages that run for a task that wants only `needs`."""
    _, program = next(pipeline.steps(recnet_dsl.parse(text)))
    stages = (stage for stage in program.stages if set(stage.needs) <= set(needs))
    return [statement for stage in stages for routine in stage.forward for statement in routine.statements]


def hmm(count, output):
    text = "model M over sequences\nstate X : categorical(4)\nparam move : simplex[X?, X]\n"
    text += "X ~ Categorical(move[q^-1 X])\n" + "param all : positive[X, 40]\n" * ("all" in output)
    return text + "".join(output.format(i=i) for i in range(count))


@pytest.mark.parametrize(
    "output",
    [
        "output y{i} : real\nparam m{i}, s{i} : positive[X]\ny{i} ~ Normal(m{i}[X], s{i}[X])\n",
        "output y{i} : count\ny{i} ~ Poisson(all[X, {i}])\n",
        "output y{i} : categorical(5)\nparam e{i} : simplex[X, 5]\ny{i} ~ Categorical(e{i}[X])\n",
    ],
    ids=["normal", "poisson", "categorical"],
)
def test_like_outputs_share_their_code(output):
    assert lines(hmm(40, output)) <= lines(hmm(4, output)) + 5
    assert lines(hmm(40, output)) < 1.5 * lines(hmm(1, output))


def test_a_function_of_parameters_is_computed_once_for_all_stages():
    text = "model M over trees\ninput x : real[3]\nparam A : real[3, 3]\nlet P = expm(A)\n"
    text += "".join(f"state h{i} : real[3]\nh{i} = P @ (x + q{i + 1}^-1 h{i})\n" for i in range(4))
    text += "output y : real[3]\ny ~ Normal(P @ (h0 + h1 + h2 + h3), 1)\n"
    kernels = [s for s in forward(text, needs=["LIKELIHOOD", "OUTPUTS"]) if isinstance(s, Kernel)]
    assert [kernel.domain.scope for kernel in kernels] == [ONCE]


@pytest.mark.parametrize("first_user", ["state h : real[3]\nh = z + q^-1 h\n", ""], ids=["state", "output"])
def test_a_let_is_computed_once_for_all_that_read_it(first_user):
    text = (
        "model M over sequences\ninput x : real[3]\nparam W : real[3, 3]\nlet z = tanh(W @ x)\n" + first_user
    )
    for name, family in enumerate(["Normal", "Laplace", "Cauchy"]):
        text += f"output y{name} : real[3]\ny{name} ~ {family}(z, 1)\n"
    products = [s for s in forward(text, needs=["LIKELIHOOD"]) if isinstance(s, Product)]
    # A state's equation is lowered for the leaves, and again for the other nodes.
    assert len({product.domain.scope.root for product in products}) == len(products) == 1 + bool(first_user)


def test_a_costly_function_of_inputs_runs_only_at_the_first_node_that_has_them():
    text = """model Mk over trees
input length : real optional
state X : categorical(4)
output y : categorical(4)
param Q : generator[4, 4]
X ~ if supersource then Categorical([0.25, 0.25, 0.25, 0.25]) else Categorical(expm(Q * length)[q X])
y ~ Categorical(onehot(X))
"""
    statements = forward(text, needs=["LIKELIHOOD", "MESSAGES", "FACTORS", "DECODE", "SAMPLE"])
    (kernel,) = (s for s in statements if isinstance(s, Kernel) and re.search("exp", s.function.name))
    assert kernel.domain.scope.name == "first"


@pytest.mark.parametrize(
    "equations",
    [
        "h = tanh(r + q^-1 h)\ng = h\ny ~ Normal(h + sum(expm(Q * r)), 1)",
        "h = tanh(r + q^-1 p + q^-1 h)\ng = r + q^-1 g\ny ~ Normal(h + g + sum(Q), 1)",
    ],
    ids=["before a costly function", "skipped by the sampler"],
)
def test_a_kept_let_is_not_read_before_its_stage_has_run(equations):
    text = (
        "model M over sequences\ninput t : real\ninput p : real from y\nstate h, g : real\noutput y : real\n"
    )
    text += "param a : real\nparam Q : real[2, 2]\nlet r = tanh(a * t)\n" + equations
    _, program = next(pipeline.steps(recnet_dsl.parse(text), check=None))
    verify(program, "lower")
    assert any(state.name == "h" for stage in program.stages for state in stage.states)


GRAPH = """model M over graphs
input x : real[12]
input e : real[12] per link
state h : real[12] for {rounds} rounds
state unread : real[12]
output y : real[12]
param X, E, W, U : real[12, 12]
unread = U @ h
h = tanh(X @ x + unread + sum(k in neighbors: relu(E @ e[k] + W @ q[k] h)))
y ~ Normal(h, 1)
"""


def test_code_does_not_grow_with_the_rounds():
    assert lines(GRAPH.format(rounds=2)) == lines(GRAPH.format(rounds=500))


def test_products_leave_the_rounds_and_the_links_that_they_do_not_depend_on():
    _, program = next(pipeline.steps(recnet_dsl.parse(GRAPH.format(rounds=3)), check=verify))
    places = [
        (statement.left.buffer.name, stage.needs, bool(stage.rounds), statement.domain.scope.kind)
        for stage in program.stages
        for routine in stage.forward
        for statement in routine.statements
        if isinstance(statement, Product)
    ]
    assert sorted(places) == [
        ("E", (), False, "neighbors"),
        ("U", (), True, "distinct"),
        ("U", ("SAMPLE",), False, "distinct"),
        ("U", ("STATES",), False, "distinct"),
        ("W", (), True, "distinct"),
        ("X", (), False, "distinct"),
    ]
