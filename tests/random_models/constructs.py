"""The constructs of the language, and which of them a model uses."""

import re
from typing import get_args

import recnet_dsl
from recnet.compiler.methods import message_passing
from recnet_dsl.network import expressions as e

FUNCTIONS = (
    "tanh sigmoid relu softplus exp log sqrt abs min max softmax concat split sum onehot dropout sqdist"
)
OPERATORS = "+ - * / // % @ ** < <= > >= == != and or"
FACTS = "leaf supersource outdegree indegree depth height position"
SHIFTS = "q^0 q1^-1 q2^-1 q3^-1 qL^-1 qR^-1 q^-1 q^-3 q1^-2 q q^2 q1 q2 q_1^{-1} q_R^-1"

WRITTEN = {
    **{f"over {kind}": f" over {kind}" for kind in ("nodes", "sequences", "trees", "dags")},
    "no bound": r"over (trees|dags)\n",
    "indegree bound": r"indegree = \d",
    "bound by a const": r"outdegree = \D",
    "const": r"const \w+ = \d+\n",
    "const arithmetic": r"const .* //",
    "several names": r"param \w+, ",
    "comment": r"  # ",
    "indented line": r"=\n ",
    "Unicode name": r"(state|input|output|param) [^\x00-\x7f]",
    "name of a built-in": r"(state|input|output|param) (height|softplus|Normal|sqdist) ",
    "from a name": r"from \w+_data",
    "from a string": r'from "',
    "from an output": r"(?s)input [^\n]* from (\w+)\n.*output \1 ",
    "observed state": r"state .* from ",
    **{words: f" {words}" for words in ("optional", "per link", "at supersource", "fixed")},
    **{
        f"{role} {kind}": f"{role} .* : {pattern}"
        for role in ("input", "state", "output")
        for kind, pattern in {
            "real": r"real(?!\[)",
            "real[n]": r"real\[",
            "count": "count",
            "categorical(K)": r"categorical\(\w",
            "categorical{}": r"categorical\{",
            "categorical(*)": r"categorical\(\*",
        }.items()
    },
    **{f"param {kind}": f"param .* : {kind}" for kind in ("real", "positive", "simplex", "covariance")},
    "starts at a number": r"param .* = \d",
    "starts at a list": r"param .* = \[\d",
    "starts at a nested list": r"param .* = \[\[",
    "zero in a simplex": r"simplex.* = .*\b0[,\]]",
    "starts uniform": r"= uniform\(",
    "starts normal": r"= normal\(",
    "position axis": r"param .*\bposition\b",
    "? axis": r"param .*\?",
    **{word: f"\n{word} " for word in ("let", "fn", "edge", "penalty")},
    "let of several": r"let \w+, ",
    "edge of several shifts": r"edge .* : .*, ",
    "edge and equation": r"edge \w+ -> (\w+) .*\n\1 =",
    **{f"{name}()": rf"\b{name}\((?!\w+ in )" for name in FUNCTIONS.split()},
    **{sign: f" {re.escape(sign)} " for sign in OPERATORS.split()},
    "not": r"\(not ",
    **{shift: rf"[( ]{re.escape(shift)} " for shift in SHIFTS.split()},
    "shift by a const": r"q\^-[^\W\d]",
    "child on a link": r"q\[\w+\]\^-1 ",
    "parent on a link": r"q\[\w+\] ",
    "run of shifts": r"\^-1 q\S* \w",
    "nil in a rule": r"nil(, \S+)* ->",
    "logits": r"Categorical\(logits",
    "Bernoulli logits": r"Bernoulli\(logits",
}
"""Those that parsing erases, each with a pattern of the text."""

RANGES = ("positions", "children", "parents")
HIDDEN = (
    *("hidden input", "hidden `=` state", "several hidden", "bottom-up messages", "top-down messages"),
    *("junction tree", "hidden beside a real state", "if between distributions"),
    *(f"hidden frontier {kind}" for kind in ("default", "constant", "learned", "per position")),
)
CONSTRUCTS = {
    *WRITTEN,
    *HIDDEN,
    *FACTS.split(),
    *(kind.__name__ for kind in e.Expr.__subclasses__() if kind.__module__ == e.__name__),
    *get_args(e.Family),
    *(f"{op} over {over}" for op in ("sum", "mean", "max", "prod", "Switch") for over in RANGES),
    *(f"frontier {kind}" for kind in ("default", "constant", "learned", "per position")),
    "prior",
    "output by `=`",
}


def constructs(text):
    """Those of `CONSTRUCTS` that a valid model uses."""
    network = recnet_dsl.parse(text)
    found = {name for name, pattern in WRITTEN.items() if re.search(pattern, text)}
    statements = [*network.equations.values(), *network.priors.values(), *network.penalties]
    for expr in e.walk(*(statement.value for statement in statements)):
        found.add(type(expr).__name__)
        match expr:
            case e.Distribution(family=name) | e.Fact(name=name):
                found.add(name)
            case e.Reduce() | e.Switch():
                found.add(f"{getattr(expr, 'op', 'Switch')} over {expr.link.range}")
            case e.If(then=e.Distribution()):
                found.add("if between distributions")

    variables = network.variables.values()
    hidden, states = [v for v in variables if v.hidden], [v for v in variables if v.role == "state"]
    found |= {f"{'hidden ' * v.hidden}frontier {v.frontier.kind}" for v in states}
    passing = message_passing(network)
    others = {
        "prior": network.priors,
        "output by `=`": any(v.role == "output" and not v.random for v in variables),
        "hidden input": any(v.role == "input" for v in hidden),
        "hidden `=` state": any(not v.random for v in hidden),
        "several hidden": len(hidden) > 1,
        "bottom-up messages": passing and passing[1],
        "top-down messages": passing and not passing[1],
        "junction tree": hidden and not passing,
        "hidden beside a real state": hidden and re.search(r"state .* : real", text),
    }
    return found | {name for name, present in others.items() if present}
