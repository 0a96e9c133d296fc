"""The constructs of the language, and which of them a model uses."""

import re

import recnet_dsl
from recnet.compiler.lowering.like_outputs import rolled
from recnet.compiler.methods import message_passing
from recnet.encoding.reads import on_links
from recnet.reference.interpreter import Interpreter
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES

FUNCTIONS = """
    tanh sigmoid relu softplus exp log sqrt abs min max softmax concat split sum onehot dropout sqdist
    sin cos atan2 log1p expm1 lgamma erf gelu silu leaky_relu stop_gradient mean logsumexp log_softmax cumsum
    layer_norm argmin argmax transpose reshape eye diag outer solve logdet expm stationary gamma_rates
    log_density
"""
KINDS = ("real", "positive", "simplex", "covariance", "probability", "ordered", "generator")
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
    **{f"param {kind}": f"param .* : {kind}" for kind in KINDS},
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
    "Binomial logits": r"Binomial\(4, logits",
    "pi": r" pi ",
    "negative axis": r"axis = -",
    "zero in a generator": r"generator.* = \[",
}
"""Those that parsing erases, each with a pattern of the text."""

RANGES = ("positions", "children", "parents")
HIDDEN = (
    *("hidden input", "hidden `=` state", "several hidden", "bottom-up messages", "top-down messages"),
    *("junction tree", "hidden beside a real state", "if between distributions"),
    *(f"hidden frontier {kind}" for kind in ("default", "constant", "learned", "per position")),
)
LAWS = (*FAMILIES, "ZeroInflated", "declared")
REAL_FAMILIES = [name for name, family in FAMILIES.items() if family.entrywise and not family.discrete]
CONSTRUCTS = {
    *WRITTEN,
    *HIDDEN,
    *FACTS.split(),
    *(
        kind.__name__
        for kind in e.Expr.__subclasses__()
        if kind.__module__ == e.__name__ and kind is not e.Member
    ),
    *LAWS,
    *(f"{law} of a hidden variable" for law in LAWS if law != "Dirichlet"),
    *(f"{law} as a prior" for law in (*REAL_FAMILIES, "declared")),
    *(
        f"{function} of a hidden variable"
        for function in ("expm", "stationary", "solve", "gamma_rates", "attend")
    ),
    *(f"{function} along an axis" for function in ("sum", "min", "max", "mean", "logsumexp")),
    *(f"{function} of several matrices" for function in ("matmul", "logdet", "expm", "stationary")),
    *(f"declared over {kind}" for kind in ("Real", "Integer", "Categorical")),
    *("broadcast", "matmul", "broadcast of a column", "attention with heads", "declared inside ZeroInflated"),
    *(f"{op} over {over}" for op in ("sum", "mean", "max", "prod", "attend", "Switch") for over in RANGES),
    *(f"frontier {kind}" for kind in ("default", "constant", "learned", "per position")),
    "prior",
    "like outputs",
    "output by `=`",
}


STATISTICAL_WRITTEN = {
    "per node from": r"per node from",
    "given first": r"given first",
    "given first, and optional": r"(?s)from (\w+) optional.*output \1 [^\n]*given first",
    "per node fixed": r"per node.* fixed",
    "Gaussian state by `=`": r"(?s)\n(\w+) ~ \(?(if|\w*Normal).*\n\w+ = [^\n]* [@*] \1\n",
    "deviation of zero": r"Normal\(.*, 0\)",
    "semidefinite covariance": r"MultivariateNormal\(.*outer\((\w+), \1\)",
}
STATISTICAL = {
    *STATISTICAL_WRITTEN,
    *(f"{op} over nodes" for op in ("sum", "mean", "max", "attend")),
    *(
        f"nodes in {place}"
        for place in ("a state", "an output", "a state per structure", "an output per structure")
    ),
    *(
        f"{kind} {role} per structure"
        for kind in ("Real", "Integer", "Categorical")
        for role in ("state", "output")
    ),
    *(f"{kind} per node" for kind in ("real", "positive", "probability", "simplex")),
    *("nested nodes", "prior per node", "closed step per node"),
    *("latent class", "several latent classes", "observed latent class", "conditional state"),
    *("latent class and hidden categorical", "latent class and Gaussian", "per node and Gaussian"),
    *(f"Gaussian {what}" for what in ("scalar", "vector", "observed", "up", "down", "flat", "several")),
    *(f"Gaussian over {kind}" for kind in ("nodes", "sequences", "trees", "dags")),
    *(f"Gaussian frontier {kind}" for kind in ("default", "constant", "learned", "per position")),
    *(f"Gaussian under {op}" for op in ("sum", "mean", "attend", *RANGES, "If", "IsNil", "Named", "Index")),
    *(f"Gaussian under {op}" for op in ("Slice", "Concat", "Contract", "solve", "outer", "cumsum", "matmul")),
    *("Gaussian by several steps", "Gaussian at supersource", "Gaussian per structure"),
}
"""The constructs that only the models of `statistical.py` have."""

PLACES = ("at nodes", "per link", "per structure")
OPERATIONS = ("sum", "mean", "max", "prod", "attend")
GRAPHS = {
    *(f"{kind} {place} for rounds" for kind in ("Real", "Integer", "Categorical") for place in PLACES),
    *(f"Real {place} until stable" for place in PLACES),
    *(f"{kind} at nodes until stable" for kind in ("Integer", "Categorical")),
    *(f"plain {place} {rounds}" for place in PLACES for rounds in ("for rounds", "until stable")),
    *(
        f"{what} {rounds}"
        for what in ("up", "down", "up and down", "several iterated", "dropout", "stop_gradient", "bag")
        for rounds in ("for rounds", "until stable")
    ),
    *(f"{what} {rounds}" for what in ("nodes", "conditional") for rounds in ("for rounds", "until stable")),
    *(f"{op} over {over}" for op in OPERATIONS for over in ("neighbors", "bag")),
    *(f"{end} end over {over}" for end in ("near", "far") for over in (*RANGES, "neighbors")),
    *(f"bag {way}" for way in ("per link", "through neighbor", "through child", "through node")),
    *(f"rounds over {kind}" for kind in ("sequences", "trees", "dags", "graphs")),
    *(f"rounds beside {what}" for what in ("hidden", "Gaussian", "per node")),
    *("degree", "round", "Member", "one round", "two cycles", "per link in no cycle", "causal rounds"),
    *("nested neighbors", "step after a neighbor", "position under neighbors", "bound on graphs"),
    "edge over neighbors",
}
"""The constructs that only the models of `graphs.py` have."""


def graph_constructs(text):
    """Those of `GRAPHS` that a valid model uses."""
    network = recnet_dsl.parse(text)
    variables, structures = network.variables, network.signature.structures
    found = {
        use for expr in e.walk(*(each.value for each in network.computations)) for use in _on_graphs(expr)
    }
    cycles = [component for component in network.components if component.rounds]
    for cycle in cycles:
        states, rounds = [variables[name] for name in cycle.states], _rounds(cycle)
        inside = list(e.walk(*(network.equations[name].value for name in cycle.states)))
        traits = {part.direction for part in cycle.parts}
        traits |= {
            f"{type(v.type).__name__ if v.rounds else 'plain'} {PLACES[v.per_link + 2 * v.per_structure]}"
            for v in states
        }
        traits |= {"up and down" * (traits >= {"up", "down"})}
        traits |= {"several iterated" * (sum(bool(v.rounds) for v in states) > 1)}
        traits |= {"conditional" * (cycle.states[0] in network.signature.conditional)}
        traits |= {getattr(expr, "op", type(expr).__name__.lower()) for expr in inside}
        traits |= {expr.link.range for expr in inside if isinstance(expr, e.Reduce)}
        found |= {f"{trait} {rounds}" for trait in traits}
    in_cycles = {name for cycle in cycles for name in cycle.states}
    others = {
        f"rounds over {structures.kind}": cycles,
        "rounds beside hidden": cycles and Interpreter(network).discrete,
        "rounds beside Gaussian": cycles and any(v.gaussian for v in variables.values()),
        "rounds beside per node": cycles and any(p.per_node for p in network.parameters.values()),
        "one round": any(cycle.rounds == 1 for cycle in cycles),
        "edge over neighbors": re.search(r"edge .* neighbors", text),
        "two cycles": cycles[1:],
        "causal rounds": cycles and network.classification.causality == "causal",
        "per link in no cycle": any(on_links(v) and v.name not in in_cycles for v in variables.values()),
        "bound on graphs": structures.kind == "graphs" and (structures.outdegree or structures.indegree),
    }
    ends = (x for x in e.walk(*(each.value for each in network.computations)) if isinstance(x, e.LinkRead))
    found |= {
        f"{'far' if x.far else 'near'} end over {x.link.range}"
        for x in ends
        if on_links(variables[x.variable])
    }
    return GRAPHS & (found | {name for name, present in others.items() if present})


def _rounds(cycle):
    return "until stable" if cycle.rounds == "stable" else "for rounds"


def _on_graphs(expr):
    yield from _uses(expr, hidden=False)
    match expr:
        case e.Reduce(bag=e.LinkRead()):
            yield "bag per link"
        case e.Reduce(bag=e.Read(shift=shift)):
            yield from (f"bag through {step.to}" for step in shift.steps)
        case e.Reduce() if expr.link.range == "neighbors":
            inner = (x for x in e.walk(expr.body) if isinstance(x, e.Reduce))
            yield "nested neighbors" * any(x.link.range == "neighbors" for x in inner)
        case e.Read(shift=shift) if len(shift.steps) > 1:
            yield f"step after a {shift.steps[0].to}"
        case e.LinkPosition():
            yield f"position under {expr.link.range}"


def statistical_constructs(text):
    """Those of `STATISTICAL` that a valid model uses."""
    network = recnet_dsl.parse(text)
    found = {name for name, pattern in STATISTICAL_WRITTEN.items() if re.search(pattern, text)}
    interpreter, per_node = Interpreter(network), [p for p in network.parameters.values() if p.per_node]
    classes, gaussians = interpreter.classes, interpreter.gaussians
    for name, equation in network.equations.items():
        variable = network.variables[name]
        found.add(f"{type(variable.type).__name__} {variable.role} per structure" * variable.per_structure)
        found.add("Gaussian at supersource" * (variable.at_supersource and name in interpreter.linear))
        place = (
            "an output" if variable.role == "output" else "a state"
        ) + " per structure" * variable.per_structure
        for expr in filter(_is_over_nodes, e.walk(equation.value)):
            nested = any(map(_is_over_nodes, e.walk(expr.body)))
            found |= {f"{expr.op} over nodes", f"nodes in {place}", "nested nodes" * nested}
    for state in gaussians:
        (direction,) = (part.direction for part in network.components if state.name in part.states)
        traits = ("vector" if state.type.shape else "scalar", direction, f"frontier {state.frontier.kind}")
        traits += ("observed" * bool(state.attribute), f"over {network.signature.structures.kind}")
        found |= {f"Gaussian {trait}" for trait in (*traits, "several" * (len(gaussians) > 1))}
    found |= {f"Gaussian {use}" for use in _uses_of_gaussians(network)}
    others = {
        **{f"{p.kind} per node": True for p in per_node},
        "prior per node": any(p.name in network.priors for p in per_node),
        "closed step per node": any(p.step for p in per_node),
        "latent class": classes,
        "several latent classes": classes[1:],
        "observed latent class": any(v.attribute for v in classes),
        "conditional state": network.signature.conditional,
        "latent class and hidden categorical": classes and interpreter.discrete,
        "latent class and Gaussian": classes and gaussians,
        "Gaussian per structure": any(v.per_structure for v in gaussians),
        "per node and Gaussian": per_node and gaussians,
    }
    return STATISTICAL & (found | {name for name, present in others.items() if present})


def _is_over_nodes(expr):
    return isinstance(expr, e.Reduce) and expr.link.range == "nodes"


def _uses_of_gaussians(network):
    affine = set()
    for expr in e.walk(*(equation.value for equation in network.equations.values())):
        if isinstance(expr, e.Read) and network.variables[expr.variable].gaussian:
            affine.add(expr)
            yield "by several steps" * (len(expr.shift.steps) > 1)
        elif not affine.isdisjoint(expr.operands()):
            affine.add(expr)
            names = (expr.op, expr.link.range) if isinstance(expr, e.Reduce) else ()
            yield from (f"under {name}" for name in (*names, getattr(expr, "function", type(expr).__name__)))


def constructs(text):
    """Those of `CONSTRUCTS` that a valid model uses."""
    network = recnet_dsl.parse(text)
    found = {name for name, pattern in WRITTEN.items() if re.search(pattern, text)}
    statements = [*network.equations.values(), *network.priors.values(), *network.penalties]
    uncertain = Interpreter(network).uncertain
    for expr in e.walk(*(statement.value for statement in statements)):
        found |= CONSTRUCTS & set(_uses(expr, expr in uncertain))
    priors = e.walk(*(prior.value for prior in network.priors.values()))
    found |= CONSTRUCTS & {f"{law.family} as a prior" for law in priors if isinstance(law, e.Distribution)}

    variables = network.variables.values()
    hidden, states = [v for v in variables if v.hidden], [v for v in variables if v.role == "state"]
    found |= {f"{'hidden ' * v.hidden}frontier {v.frontier.kind}" for v in states}
    passing = message_passing(network)
    others = {
        "prior": network.priors,
        "like outputs": rolled(network)[1],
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


def _uses(expr, hidden):
    """Names for what one expression is, not all of which need be in `CONSTRUCTS`."""
    yield type(expr).__name__
    match expr:
        case e.Fact():
            yield expr.name
        case e.Distribution(family=name):
            yield from (name, f"{name} of a hidden variable" * hidden)
            yield f"{name} over {type(expr.type.over).__name__}"
            yield from (f"{arg.family} inside {name}" for arg in expr.args if isinstance(arg, e.Distribution))
        case e.Call(function=name, args=args):
            yield from (name, f"{name} of a hidden variable" * hidden)
            yield from (
                f"{name} of a column" for a in args if a.type.shape[-1:] == (1,) and set(a.type.shape) != {1}
            )
            yield f"{name} along an axis" * (expr.axis is not None)
            yield f"{name} of several matrices" * any(len(arg.type.shape) > 2 for arg in args)
        case e.Reduce() | e.Switch():
            op, score = getattr(expr, "op", "Switch"), getattr(expr, "score", None)
            yield from (f"{op} over {expr.link.range}", f"{op} of a hidden variable" * hidden)
            yield "attention with heads" * bool(score and score.type.shape)
        case e.If(then=e.Distribution()):
            yield "if between distributions"
