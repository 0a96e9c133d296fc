"""The built-in distributions, the model's own, `log_density`, and the constrained kinds of parameter."""

from pathlib import Path

import pytest

from recnet_dsl import LimitError, expand, parse, read_model
from recnet_dsl.declarations import Initial
from recnet_dsl.elaboration.distributions import DISTRIBUTIONS
from recnet_dsl.elaboration.functions import FUNCTIONS
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES
from recnet_dsl.types import Random
from tests.dsl.helpers import codes, edges, model, refusal, show, spelled
from tests.mutation.language import _check_tree

OPEN = Path(__file__).with_name("open_language.rn")
DECLARATIONS = """input a : real
input x : real[3]
input n : count
input c : categorical{r, g, b}
input flag : categorical{no, yes}
input o : categorical(3) optional
param W : real[2, 3]
param w : simplex[2]
param p : simplex[3]
distribution Square(y | m) = -(y - m) ** 2
distribution Each(y | m) = log_density(Laplace(m, 1), y)
distribution Whole(y | m) = -sum(y - m)
distribution Pick(y | v) = v[y] + (y == g)
distribution Twice(y | d) = 2 * log_density(d, y)
"""
SQUARE = "neg(pow(sub({}, {}), 2.0))"


def output(type, law):
    network = model(f"{DECLARATIONS}output y : {type}\ny ~ {law}")
    _check_tree(network)
    return network


def test_a_model_of_every_construct_is_sound_and_expands_to_itself():
    network = parse(read_model(OPEN))
    _check_tree(network)
    assert not network.warnings
    assert parse(expand(network)).signature == network.signature
    used = {x.family for q in network.equations.values() for x in e.walk(q.value) if hasattr(x, "family")}
    assert set(FAMILIES) - used == {"Bernoulli", "Poisson", "MultivariateNormal", "Exponential", "Dirichlet"}


@pytest.mark.parametrize(
    ("type", "law", "term", "support"),
    [
        ("real", "Gamma(rate = a, shape = 2)", "Gamma(2.0, a)", "positive"),
        ("real[3]", "Beta([2], x)", "Beta(broadcast(concat(2.0)), x)", "unit interval"),
        ("count", "Binomial(n, logits = a)", "Binomial(real(n), a, logits)", "count"),
        ("real[3]", "NegativeBinomial(x, 1)", "NegativeBinomial(x, 1.0)", "count"),
        ("count", "ZeroInflated(a, Poisson(1))", "ZeroInflated(a, Poisson(1.0))", "count"),
        ("real", "ZeroInflated(a, Beta(a, a))", "ZeroInflated(a, Beta(a, a))", "nonnegative"),
        ("real", "ZeroInflated(a, Cauchy(a, a))", "ZeroInflated(a, Cauchy(a, a))", "any"),
        ("real", "if leaf then Beta(a, a) else Gamma(a, a)", "if(leaf, Beta(a, a), Gamma(a, a))", "positive"),
        ("real", "Gamma(1, -log_density(Normal(a, a), a))", None, "positive"),
        ("real[3]", "Square(a)", f"declared({SQUARE.format('<y>', 'a')})", "any"),
        ("count", "Square(m = a)", f"declared({SQUARE.format('real(<y>)', 'a')})", "any"),
        ("real[3]", "Each(x)", "declared(logdensity(Laplace(x, 1.0), <y>))", "any"),
        ("real[3]", "Whole(x)", "declared(neg(sum(sub(<y>, x))))", "any"),
        ("real", "Twice(Square(a))", f"declared(mul(2.0, {SQUARE.format('<y>', 'a')}))", "any"),
        (
            "categorical{r, g, b}",
            "Pick(x)",
            "declared(add(index(x, <y>), real(integer(eq(<y>, #1)))))",
            "any",
        ),
        ("real[3]", "ZeroInflated(a, if leaf then Each(x) else Gamma(a, x))", None, "any"),
    ],
)
def test_what_a_distribution_becomes(type, law, term, support):
    network = output(type, law)
    variable, value = network.variables["y"], network.equations["y"].value
    assert term in (None, show(value))
    assert (variable.support, variable.line) == (support, 17)
    own = [name for name in ("Twice", "Square", "Each", "Whole", "Pick") if name in law]
    assert variable.declared == next(iter(own), None)
    assert "y" not in [source for source, _, _ in edges(network)]
    if not own and "log_density" not in law:
        assert {part.type for part in e.walk(value) if isinstance(part, e.Distribution)} == {
            Random(variable.type)
        }


@pytest.mark.parametrize(
    ("type", "law"),
    [
        *[("real", law) for law in ("Gamma(0, 1)", "VonMises(0, -1)", "Weibull(x, 1)", "StudentT(1, 0)")],
        *[("count", law) for law in ("Gamma(1, 1)", "Binomial(2.5, a)", "Binomial(n, 2)", "Binomial(n)")],
        ("count", "Binomial(-1, logits = a)"),
        ("count", "Binomial(n, a, logits = a)"),
        ("count", "ZeroInflated(2, Poisson(1))"),
        ("count", "ZeroInflated(a, a)"),
        ("count", "ZeroInflated(a, Normal(0, 1))"),
        ("categorical(2)", "ZeroInflated(a, Bernoulli(a))"),
        ("real[3]", "ZeroInflated(a, MultivariateNormal(x, eye(3)))"),
        ("real[3]", "ZeroInflated(a, Whole(x))"),
        ("real[3]", "Normal(W, 1)"),
        *[("real", law) for law in ("Square(x)", "Square()", "Square", "Pick(x)", "Twice(a)")],
        ("categorical{r, g, b}", "Square(a)"),
    ],
)
def test_what_does_not_fit(type, law):
    assert codes(f"{DECLARATIONS}output y : {type}\ny ~ {law}")[0] in ("RN004", "RN002")


@pytest.mark.parametrize(
    ("text", "term", "type"),
    [
        ("Normal(a, 1), x", "logdensity(Normal(a, 1.0), x)", "real"),
        ("Normal(x, 1), W", "logdensity(Normal(broadcast(x), 1.0), W)", "real"),
        ("Normal(x, 1), a", "logdensity(Normal(x, 1.0), real[3](a))", "real[3]"),
        ("Normal(W, 1), x", "sum(logdensity(Normal(W, 1.0), broadcast(x)), axis 1)", "real[2]"),
        ("Normal(a, 1), n", "logdensity(Normal(a, 1.0), real(n))", "real"),
        ("Poisson(a), n", "logdensity(Poisson(a), n)", "real"),
        ("Poisson(x), n", "logdensity(Poisson(x), real[3](real(n)))", "real[3]"),
        (
            "ZeroInflated(w, Poisson(a)), 0",
            "logdensity(ZeroInflated(w, Poisson(a)), real[2](0.0))",
            "real[2]",
        ),
        ("Bernoulli(w), flag", "logdensity(Bernoulli(w), real[2](real(integer(flag))))", "real[2]"),
        ("Categorical(p), c", "logdensity(Categorical(p), c)", "real"),
        ("Categorical(logits = x), 2", "logdensity(Categorical(x, logits), #2)", "real"),
        ("MultivariateNormal(x, eye(3)), p", "logdensity(MultivariateNormal(x, eye()), p)", "real"),
        ("Square(a), x", f"sum({SQUARE.format('x', 'a')})", "real"),
        ("Square(x), a", SQUARE.format("a", "x"), "real[3]"),
        ("Each(a), x", "sum(logdensity(Laplace(a, 1.0), x))", "real"),
        ("Whole(a), x", "neg(sum(sub(x, a)))", "real"),
        (
            "if leaf then Square(a) else Normal(a, a), a",
            f"if(leaf, {SQUARE.format('a', 'a')}, logdensity(Normal(a, a), a))",
            "real",
        ),
    ],
)
def test_what_a_log_density_becomes(text, term, type):
    network = model(f"{DECLARATIONS}let it = log_density({text})\npenalty sum(it)")
    _check_tree(network)
    expr = next(x for x in e.walk(network.penalties[0].value) if isinstance(x, e.Named)).value
    assert (show(expr), spelled(expr.type)) == (term, type)


@pytest.mark.parametrize(
    "text",
    [
        *("a, a", "Normal(0, 1)", "Normal(0, 1), Normal(0, 1)", "Normal(w, 1), x", "Normal(w, x), a"),
        *(
            "Normal(0, 1), c",
            "Categorical(w), c",
            "Categorical(p), a",
            "Categorical(p), 3",
            "Categorical(p), o",
        ),
        *("Categorical(W), c", "Dirichlet(1), p", "Switch(k in children: 1, p), c", "Square(w), x"),
    ],
)
def test_a_log_density_that_does_not_fit(text):
    assert codes(f"{DECLARATIONS}penalty sum(log_density({text}))") == ["RN004"]


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("logsumexp(log(w) + log_density(Normal(W, 1), y))", ()),
        ("logsumexp([log_density(Normal(a, 1), y), log_density(Normal(x, 1), y)])", ()),
        ("logsumexp([log_density(Normal(a, 1), y), log_density(Normal(x, 1), y)], axis = 0)", (3,)),
    ],
)
def test_a_mixture_is_of_whole_vectors_unless_it_names_an_axis(body, shape):
    density = output("real[3]", f"Mix()\ndistribution Mix(y) = {body}").equations["y"].value.density
    assert density.type.shape == shape
    assert len(density.args[0].type.shape) == len(shape) + 1


def test_the_density_of_another_value_is_one_term_of_a_declared_one():
    law = "Tied()\ndistribution Tied(y) = log_density(Normal(0, 1), x) - sum(y ** 2)"
    assert output("real[3]", law).equations["y"].value.density.type.shape == ()


def test_a_declared_distribution_hides_a_built_in_and_serves_as_a_prior():
    network = model("param s : positive[2] | distribution Gamma(y | k) = -k * log(y) | s ~ Gamma(2)")
    assert show(network.priors["s"].value) == "declared(mul(-2.0, log(s)))"
    assert codes("input a : real | param s : real | distribution D(y) = a * y | s ~ D()") == ["RN004"]


@pytest.mark.parametrize(
    "text",
    [
        "distribution A(y) = log_density(A(), y)",
        "distribution A(y) = f(y) | fn f(v) = log_density(A(), v)",
        "distribution A(y) = log_density(d, y) | let d = A()",
    ],
)
def test_recursion_is_refused(text):
    assert codes(f"output y : real | y ~ A() | {text}") == ["RN104"]


def test_distributions_that_double_each_other_meet_the_limit():
    law = "Both(" * 40 + "Normal(0, 1)" + ")" * 40
    with pytest.raises(LimitError, match="expanding `Both`"):
        model(
            f"output y : real | y ~ {law} | distribution Both(y | d) = log_density(d, y) + log_density(d, y)"
        )


def test_an_unused_distribution_is_checked_and_warned_of():
    assert codes("distribution D(y | a) = a * nope") == ["RN002"]
    (warning,) = model("distribution D(y | a) = a * log_density(Normal(0, 1), y)").warnings
    assert warning.message == "the distribution `D` is never used"


def test_a_mistake_in_a_declaration_is_reported_once():
    assert codes("output y : real | distribution Gamma(y | a) = a + | y ~ Gamma(1)") == ["RN001"]
    assert codes("output y, z : real | distribution D(y | a) = nope | y, z ~ D(1)") == ["RN002"]


@pytest.mark.parametrize(
    ("declaration", "values"),
    [
        ("probability[3] = [0, 0.5, 1]", (0, 0.5, 1)),
        ("ordered[2, 2] = [-1, 3]", (-1, 3, -1, 3)),
        ("generator[3, 3] = [[9, 1, 0], [2, -9, 3], [0, 0, 9]]", (-1, 1, 0, 2, -5, 3, 0, 0, 0)),
        ("generator[2, 2, 2] = [[[0, 1], [2, 0]], [[0, 3], [4, 0]]]", (-1, 1, 2, -2, -3, 3, 4, -4)),
    ],
)
def test_the_start_of_a_constrained_parameter(declaration, values):
    assert model(f"param p : {declaration}").parameters["p"].initial == Initial("constant", values)


@pytest.mark.parametrize(
    "declaration",
    [
        *("probability = 1.5", "probability[2] = [0.5, -1]", "probability = uniform(0, 2)"),
        *("probability = normal(2, 0)", "ordered", "ordered[2] = 0", "ordered[2] = [1, 1]"),
        *("ordered[2] = uniform(1, 1)", "ordered[2] = normal(1, 0)", "generator[2]", "generator[2, 3]"),
        *("generator[2, 2] = 0", "generator[2, 2] = [[0, -1], [1, 0]]", "generator[2, 2] = uniform(-1, 1)"),
    ],
)
def test_a_start_that_breaks_the_constraint(declaration):
    assert codes(f"param p : {declaration}") == ["RN004"]


@pytest.mark.parametrize(
    "kind", ["real = 0.5", "positive", "probability", "simplex[2]", "ordered[2]", "generator[2, 2]"]
)
def test_each_real_distribution_is_a_prior(kind):
    for name, family in FAMILIES.items():
        if family.entrywise:
            text = f"param p : {kind} | p ~ {name}({', '.join('1' * len(family.arguments))})"
            assert codes(text) == (["RN004"] if family.discrete else [])


def test_a_parameter_starts_where_its_prior_has_density():
    initial = model("param p : positive | p ~ Beta(2, 2)").parameters["p"].initial
    assert initial.kind == "uniform"
    assert 0 < initial.values[0] < initial.values[1] < 1
    for declaration in ("real", "real = -1", "ordered[2] = [-1, 1]", "covariance[2, 2]"):
        assert "cannot be the prior" in str(refusal(f"param p : {declaration} | p ~ Gamma(2, 2)"))
    assert codes("param p : positive | p ~ ZeroInflated(0.5, Gamma(2, 2))") == ["RN004"]


@pytest.mark.parametrize(("page", "names"), [("functions", FUNCTIONS), ("distributions", DISTRIBUTIONS)])
def test_the_manual_lists_every_built_in(page, names):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}(" not in text] == []
