"""What each expression becomes, and which are refused."""

import pytest

from recnet_dsl.network import expressions as e
from tests.dsl.helpers import codes, model, show, spelled

DECLARATIONS = """const n = 3
input a, b : real
input x, z : real[n]
input v : real[2]
input c : count
input u, u2 : categorical(3)
input o : categorical(3) optional
input flag : categorical(2)
input colour : categorical{red, green, "light blue", W}
input grade : categorical{1, 2, -1}
input answer : categorical{no, yes}
input word : categorical(*)
input bond : categorical(3) per link
param W : real[2, n]
param T : real[u, n, n]
param N : real[o?, n]
param P : real[position, n]
param p : real[position]
param E : real[word, n]
fn twice(t) = t + t
fn child(k) = q[k]^-1 a
"""


def checked(text):
    """The expression `text`, taken from the `let` that a penalty reads."""
    for use in ("sum(it)", "it == nil"):
        if not codes(source := f"{DECLARATIONS}let it = {text}\npenalty {use}"):
            break
    root = model(source).penalties[0].value
    return next(expr for expr in e.walk(root) if isinstance(expr, e.Named)).value


@pytest.mark.parametrize(
    ("text", "term", "type"),
    [
        # Precedence.
        ("a + b * a", "add(a, mul(b, a))", "real"),
        ("a - b - a", "sub(sub(a, b), a)", "real"),
        ("-a ** 2", "neg(pow(a, 2.0))", "real"),
        ("a ** b ** -a", "pow(a, pow(b, neg(a)))", "real"),
        ("-a * b", "mul(neg(a), b)", "real"),
        ("q1^-1 x[0] ** 2", "pow(index(q1^-1 x, 0), 2.0)", "real"),
        ("a * W @ x", "contract(mul(a, W), x)", "real[2]"),
        ("T[u] @ x @ z", "contract(contract(index(T, u, zeros), x), z)", "real"),
        ("not a < b and leaf or supersource", "or(and(not(lt(a, b)), leaf), supersource)", "boolean"),
        ("if leaf then a else b + a", "if(leaf, a, add(b, a))", "real"),
        (
            "if leaf then a else if flag then b else 0",
            "if(leaf, a, if(boolean(integer(flag)), b, 0.0))",
            "real",
        ),
        # Numbers.
        ("a * (7 // 2 + -7 % 3 + 2 ** n + 1 / 4)", "mul(a, 13.25)", "real"),
        ("a * sqrt(4) * 1e-1 * .5", "mul(mul(mul(a, 2.0), 0.1), 0.5)", "real"),
        ("depth // 2 % n", "mod(floordiv(depth, 2), 3)", "integer"),
        ("depth / 2", "div(real(depth), 2.0)", "real"),
        ("abs(-c)", "abs(neg(c))", "integer"),
        ("u + 1", "add(integer(u), 1)", "integer"),
        ("(a > 0) + leaf", "add(integer(gt(a, 0.0)), integer(leaf))", "integer"),
        ("x * (c >= 1)", "mul(x, real(integer(ge(c, 1))))", "real[3]"),
        ("a + log(0)", "add(a, log(0.0))", "real"),
        ("if n > 3 then x[3] / 0 else a", "if(0, div(index(x, 3), 0.0), a)", "real"),
        # Functions.
        ("min(depth, 3)", "min(depth, 3)", "integer"),
        ("max(x, 0, z)", "max(max(x, 0.0), z)", "real[3]"),
        ("max(x)", "max(x)", "real"),
        ("sum(W)", "sum(W)", "real"),
        ("softmax(W)", "softmax(W)", "real[2, 3]"),
        ("concat(x, a, v)", "concat(x, a, v)", "real[6]"),
        ("[[a, 1], v]", "concat(concat(a, 1.0), v)", "real[2, 2]"),
        ("onehot(word)", "onehot(word)", "real[word]"),
        ("onehot(leaf)", "onehot(categorical(2)(integer(leaf)))", "real[2]"),
        ("sqdist(W, x)", "sqdist(W, x)", "real[2]"),
        ("dropout(x, rate = 0.5)", "dropout(x)", "real[3]"),
        ("twice(twice(a))", "add(add(a, a), add(a, a))", "real"),
        # Indices.
        ("x[1:n]", "slice(x, 1:3)", "real[2]"),
        ("x[:1]", "slice(x, 0:1)", "real[1]"),
        ("W[1, 1:]", "slice(index(W, 1), 1:3)", "real[2]"),
        ("W[min(depth, 1), c]", "index(index(W, min(depth, 1)), c)", "real"),
        ("x[u]", "index(x, u, zeros)", "real"),
        ("T[o]", "index(T, o, zeros)", "real[3, 3]"),
        ("N[o]", "index(N, o, last)", "real[3]"),
        ("N[q1^-1 u]", "index(N, q1^-1 u, last)", "real[3]"),
        ("N[colour]", "index(N, colour, zeros)", "real[3]"),
        ("v[leaf]", "index(v, integer(leaf))", "real"),
        ("P[2]", "index(P, 2, from 1)", "real[3]"),
        ("P[position]", "index(P, position, from 1)", "real[3]"),
        ("(P @ x)[outdegree]", "index(contract(P, x), outdegree, from 1)", "real"),
        ("p[flag]", "index(p, flag, zeros)", "real"),
        ("E[q2^-1 word]", "index(E, q2^-1 word, zeros)", "real[3]"),
        # Reductions.
        ("sum(k in positions: P[k])", "sum(positions, index(P, k, from 1))", "real[3]"),
        ("max(k in children: softmax(p)[k])", "max(children, index(softmax(p), k, from 1))", "real"),
        ("prod(k in children: k)", "prod(children, k)", "integer"),
        ("mean(k in children: q[k]^-1 u)", "mean(children, real(integer(q[k]^-1 u)))", "real"),
        ("sum(k in parents: q[k] a)", "sum(parents, q[k] a)", "real"),
        ("sum(k in children: x[bond[k]])", "sum(children, index(x, bond[k], zeros))", "real"),
        ("sum(j in children: child(j))", "sum(children, q[j]^-1 a)", "real"),
        (
            "sum(i in children: sum(j in positions: q[j]^-1 q[i]^-1 a))",
            "sum(children, sum(positions, q[j]^-1 q[i]^-1 a))",
            "real",
        ),
        # Categoricals.
        ("colour == green", "eq(colour, #1)", "boolean"),
        ('"light blue" != colour', "ne(#2, colour)", "boolean"),
        ("colour == W", "eq(colour, #3)", "boolean"),
        ("W == colour", "eq(#3, colour)", "boolean"),
        ("colour == 1", "eq(colour, #1)", "boolean"),
        ("grade == 1", "eq(grade, #0)", "boolean"),
        ("grade == -1", "eq(grade, #2)", "boolean"),
        ("u == n - 1", "eq(u, #2)", "boolean"),
        ('u == "2"', "eq(u, #2)", "boolean"),
        ("u == u2", "eq(u, u2)", "boolean"),
        ("u == flag", "eq(integer(u), integer(flag))", "boolean"),
        ("u < 2", "lt(integer(u), 2)", "boolean"),
        ("word == q1^-1 word", "eq(word, q1^-1 word)", "boolean"),
        ("o == nil", "isnil(o)", "boolean"),
        ("nil != q1^-1 x", "not(isnil(q1^-1 x))", "boolean"),
        ("not answer", "not(boolean(integer(answer)))", "boolean"),
        ("if leaf then 0 else u", "if(leaf, #0, u)", "categorical(3)"),
        ("if leaf then 7 else u", "if(leaf, 7, integer(u))", "integer"),
        ("if leaf then 0 else x", "if(leaf, real[3](0.0), x)", "real[3]"),
        ("match flag { 0 -> red  1 -> green }", "match(flag, #0, #1, [(0,), (1,)])", "categorical(4)"),
        ("match word { nil -> 0  _ -> 2 }", "match(word, #0, #2, [(-1,), (None,)])", "categorical(3)"),
    ],
)
def test_what_an_expression_becomes(text, term, type):
    expr = checked(text)
    assert (show(expr), spelled(expr.type)) == (term, type)


REFUSED = """
    x + v | W * v | W @ v | x @ W | a @ x | x @ a | sqdist(W, v) | x < z | x == 0 | if a then 1 else 0
    if x then 1 else 0 | if colour then 1 else 0 | if leaf then x else v | if leaf then colour else 1
    colour + 1 | word + 1 | colour < 2 | colour == u | word == u | u == 3 | colour == 4 | grade == 0
    word == 1 + 1 | a + 1 == nil | nil | "red" | a[0] | x[0, 0] | x[3] | x[-1] | x[a] | x[0.5]
    x[flag] | P[0] | P[3] | E[0] | E[u] | x[word] | x[2:1] | x[0:4] | x[0:c] | x[-1:] | W[0:1]
    W[0:1, 0] | onehot(word)[0:1] | [a, x] | [onehot(word)] | concat(W, x) | split(x, 2) | split(x, 3)
    split(x, 3) + 1 | split(onehot(word), 1) | softmax(a) | onehot(a) | onehot(depth) | dropout(x, 1)
    dropout(x, a) | tanh(a, b) | tanh() | min() | prod(x) | twice(a, b) | twice | x(1) | q1^-1 W
    q1^-1 n | q1^-1 leaf | q1^-a a | q1^-0.5 a | bond | bond[1] | q1^-1 bond | q[a]^-1 a
    sum(k in children: x[k]) | sum(k in children: colour) | sum(k in children: a, b) | Normal(0, 1) + 1
    Normal(0, 0) | Poisson(-1) | Bernoulli(2) | Categorical(x, logits = x) | a / 0 | c % 0 | sqrt(-1)
    exp(1000) | 1e999 | match a { _ -> 0 } | match u { _ -> a } | match u { 3 -> 0  _ -> 1 }
    match c { nil -> 0  _ -> 1 } | match c { 0.5 -> 0  _ -> 1 } | match c { a -> 0  _ -> 1 } | word == colour
"""


@pytest.mark.parametrize("text", [text.strip() for text in REFUSED.strip().replace("\n", "|").split("|")])
def test_what_does_not_fit(text):
    assert codes(f"{DECLARATIONS}let it = {text}") == ["RN004"]


@pytest.mark.parametrize(
    "text",
    [
        "k",
        "nope(a)",
        "red",
        "colour == blue",
        "tanh(y = a)",
        "sum(k in children: a) + k",
        "min(k in children: a)",
    ],
)
def test_unknown_names(text):
    assert codes(f"{DECLARATIONS}let it = {text}") == ["RN002"]


@pytest.mark.parametrize(
    ("type", "statement", "term"),
    [
        ("real[3]", "= 0", "real[3](0.0)"),
        ("real", "= depth", "real(depth)"),
        ("count", "= c + u", "add(c, integer(u))"),
        ("categorical(3)", "= u", "u"),
        ("categorical(3)", "= o", "categorical(3)(integer(o))"),
        ("categorical(3)", "= (u + depth) % 3", "categorical(3)(mod(add(integer(u), depth), 3))"),
        ("categorical(2)", "= a > 0", "categorical(2)(integer(gt(a, 0.0)))"),
        ("categorical{off, on}", "= leaf", "categorical(2)(integer(leaf))"),
        ("categorical{off, on}", '= if leaf then on else "off"', "if(leaf, #1, #0)"),
        ("categorical{a, b}", "= match flag { 0 -> b  1 -> a }", "match(flag, #1, #0, [(0,), (1,)])"),
        ("categorical(3)", "~ Categorical(x)", "Categorical(x)"),
        ("categorical(3)", "~ Categorical(logits = x)", "Categorical(x, logits)"),
        ("categorical(2)", "~ Bernoulli(logits = a)", "Bernoulli(a, logits)"),
        ("real[3]", "~ Bernoulli(probs = x)", "Bernoulli(x)"),
        ("real[3]", "~ Normal(x, 1)", "Normal(x, 1.0)"),
        ("real[3]", "~ MultivariateNormal(x, T[0])", "MultivariateNormal(x, index(T, 0))"),
        ("count", "~ Poisson(exp(a))", "Poisson(exp(a))"),
        (
            "real",
            "~ if leaf then Exponential(1) else Normal(a, b)",
            "if(leaf, Exponential(1.0), Normal(a, b))",
        ),
        ("categorical(3)", "~ Switch(k in children: p[k], x)", "switch(children, index(p, k, from 1), x)"),
    ],
)
def test_definitions(type, statement, term):
    network = model(f"{DECLARATIONS}output y : {type}\ny {statement}")
    value, declared = network.equations["y"].value, network.variables["y"].type
    assert show(value) == term
    for part in [value, value.then, value.otherwise] if isinstance(value, e.If) else [value]:
        assert (part.type.over if statement[0] == "~" else part.type) == declared


@pytest.mark.parametrize(
    ("type", "statement"),
    [
        ("real", "= x"),
        ("real", "= colour"),
        ("real", "~ a"),
        ("count", "= a"),
        ("categorical(3)", "= a"),
        ("categorical(3)", "= 3"),
        ("categorical(3)", "= depth / 2"),
        ("categorical{off, on}", "= depth"),
        ("categorical{off, on}", "= answer"),
        ("categorical(*)", "= word"),
        ("categorical(*)", "~ Categorical(x)"),
        ("categorical(3)", "~ Categorical(a)"),
        ("categorical(3)", "~ Bernoulli(a)"),
        ("categorical(2)", "~ Bernoulli(v)"),
        ("categorical(3)", "~ Switch(k in children: x, x)"),
        ("categorical(3)", "~ Switch(k in children: 1, v)"),
        ("categorical(3)", "~ if leaf then Categorical(x) else x"),
        ("real[3]", "~ Categorical(x)"),
        ("real[3]", "~ Normal(x, v)"),
        ("real[3]", "~ MultivariateNormal(x, x)"),
        ("real[3]", "~ Dirichlet(1)"),
        ("real", "~ Normal(x, 1)"),
        ("count", "~ Normal(a, 1)"),
        ("real[2, 3]", "= W"),
    ],
)
def test_definitions_that_do_not_fit(type, statement):
    assert codes(f"{DECLARATIONS}output y : {type}\ny {statement}") == ["RN004"]


def test_each_use_of_a_let_or_an_argument_is_one_object():
    network = model(
        f"{DECLARATIONS}state g, h : real[n] | let m = dropout(x, 0.5) | g = m | h = twice(dropout(m, 0.1))"
    )
    first, second = network.equations["h"].value.args
    assert first is second
    assert first.value is network.equations["g"].value


def test_each_call_has_its_own_dropout_and_its_own_link():
    network = model(f"{DECLARATIONS}fn f(t) = sum(k in children: dropout(t, 0.5)) | penalty f(a) + f(a)")
    first, second = network.penalties[0].value.args
    assert first.body is not second.body
    assert first.link != second.link


def test_split_gives_slices_of_one_value():
    network = model(f"{DECLARATIONS}fn cut(t) = split(t, 2) | let f, g = cut(concat(x, z)) | penalty f @ g")
    first, second = (named.value for named in network.penalties[0].value.operands())
    assert [(first.start, first.stop), (second.start, second.stop)] == [(0, 3), (3, 6)]
    assert first.vector is second.vector


def test_one_distribution_serves_variables_of_two_types():
    network = model("output y : real | output z : real[2] | let noise = Normal(0, 1) | y, z ~ noise")
    assert [spelled(equation.value.type.over) for equation in network.equations.values()] == [
        "real",
        "real[2]",
    ]
