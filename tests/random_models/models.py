"""Random whole models: inputs, components of states, outputs, penalties and priors."""

import random
import re
from dataclasses import replace
from itertools import count

from tests.random_models.discrete import INTEGER
from tests.random_models.distributions import SUPPORTS
from tests.random_models.draft import LABELS, Draft, Scope, TooLong, Variable
from tests.random_models.expressions import Expressions
from tests.random_models.reads import is_random, random_path, ranges
from tests.random_models.sharing import with_shared_work
from tests.random_models.terms import Program, fill

THEMES = {"plain": 4, "long": 1.5, "hidden": 4.5}
"""How often a model has short vectors; long ones and no parents to read; or hidden variables."""
LENGTHS = {500: 24, 700: 15, 1400: 1}
"""How often its text has at most so many characters. A build takes time in proportion."""
RARITIES = (
    (r"(?s)input (\w+) [^\n]* per link.*\b\1\[", "link", "reduction", "category"),
    (r"split\(", "slice"),
    (r"\)\[\d+:", "slice"),
    (r"0\.0137 then", "guarded"),
    (r" (and|or) |\(not ", "logic", "negated", "branch"),
    (r"match ", "rules", "labelled", "numbered"),
    (r"= nil|nil(, \S+)* ->", "absent", "optional", "branch", "rules"),
    (r'never_seen|"c"|= a\)', "open", "label", "branch", "rules"),
    (r"prod\(", "reduction", "prod($: tanh($))", "prod($: $ % 3)"),
    (r"in parents", "reduction", "parents", "dags", "down"),
    (r"Switch\(", "switch"),
    (r"(?s)\n(\w+) = .*\[[^\]]*\b\1\b", "computed", "rules"),
    (r"sqrt\(|log\(|relu\(|dropout\(|0\.7071|-0\.5", "unary"),
    (r"sqdist\(|softmax\(", "distance", "softmax"),
    (r"simplex.* = .*\b0[,\]]", "listed start", "probs", "few"),
    (r"\(q \w+\)|: q\n", "down", "trees"),
)
"""What short models seldom have by chance: a pattern of the text, and the choices that lead to it."""
_HIDDEN = "with hidden variables"
_SUPPORT_OF = {family: support for support, families in SUPPORTS.items() for family in families}
_ELEMENTWISE = "sin cos erf log1p expm1 lgamma gelu silu leaky_relu stop_gradient atan2"
FEATURES = (
    *((rf"\b{name}\(", f"{name}(", "unary", "bounded") for name in _ELEMENTWISE.split()),
    *((rf"{name}\(.*axis = ", f"{name}(", "along") for name in ("sum", "mean", "min", "max", "logsumexp")),
    *((rf"{name}\(", f"{name}(", "last") for name in ("cumsum", "layer_norm", "log_softmax")),
    *((rf"{name}\(", name, "along") for name in ("outer", "transpose", "diag", "reshape")),
    (r", -1, 1\)", "along", "row", "broadcast", "column"),
    (r"\)\[", "row", "matmul", "transpose", _HIDDEN),
    (r"\) @ .* @ ", "matmul", "broadcast", "transpose"),
    *(
        (rf"{name}\(", name, *theme)
        for name in ("solve", "logdet", "expm", "stationary", "gamma_rates", "attend", "log_density")
        for theme in ((), ("row", "along"), (_HIDDEN,))
    ),
    (r"expm\(.*\)\[\(q", "expm", "probs", "few", _HIDDEN),
    *((rf"{name}\(", "winner", "number", "integer") for name in ("argmin", "argmax")),
    *(
        (rf"~ .*\b{family}\(", family, support, "real", "vector", *theme)
        for family, support in _SUPPORT_OF.items()
        for theme in ((), (_HIDDEN,))
        if family not in ("Normal", "Bernoulli", "Poisson", "Exponential")
    ),
    *(
        (pattern, *choices, *theme)
        for pattern, *choices in (
            (r"distribution ", "declared"),
            (r"distribution ", "declared", "inflated", "count"),
            (r"ZeroInflated\(", "inflated"),
            (r"MultivariateNormal\(", "joint", "vector", "Normal"),
            (r"~ (Beta|Gamma|LogNormal|Weibull|StudentT|Cauchy|Laplace|VonMises)\([\d., ]+\)", "priors"),
        )
        for theme in ((), (_HIDDEN,))
    ),
)
"""The same for the functions and distributions, which are too many for each to come often by chance."""
_OF_REALS = ("Normal(0.5, 2)", "StudentT(3, 0, 2)", "Cauchy(0.1, 1)", "Laplace(0.1, 2)", "VonMises(1, 2)")
_OF_POSITIVES = ("Exponential(2)", "Gamma(2, 1.5)", "LogNormal(0, 1)", "Weibull(1.5, 2)", "Cauchy(0, 2)")
PRIORS = {
    "real": ("Normal(0, 1)", *_OF_REALS),
    "ordered": _OF_REALS,
    "positive": ("Normal(1, 0.5)", *_OF_POSITIVES),
    "generator": ("Normal(1, 0.5)", *_OF_POSITIVES),
    "probability": ("Beta(2, 3)", "Beta(1.5, 1)", "Normal(0.5, 1)", "Gamma(2, 2)"),
    "simplex": ("Dirichlet(1.1)", "Dirichlet(1)", "Dirichlet(3)", "Gamma(2, 2)"),
}
"""The priors that each kind of parameter may get."""


_SHARING_FROM = 400
"""From this seed on, every second model has like outputs and a shared `let`, which make it longer."""


def ordinary_model(seed):
    """A valid `Program`, whose `str` is its text. The seeds go through `FEATURES` and `RARITIES` in turn."""
    rng = random.Random(seed)
    theme, length = (rng.choices(list(table), list(table.values()))[0] for table in (THEMES, LENGTHS))
    # Left to chance, the bound on length would favour models that do next to nothing.
    mark = {"plain": " @ ", "long": "^-1 ", "hidden": " ~ "}[theme]
    rarity, *favoured = RARITIES[seed // 3 % len(RARITIES)]
    if seed % 3:
        rarity, *favoured = FEATURES[(seed - seed // 3 - 1) % len(FEATURES)]
    if "parents" in favoured or "down" in favoured:
        theme, mark = ("hidden", " ~ ") if theme == "long" else (theme, mark)
    if {"computed", "few", _HIDDEN} & set(favoured):
        theme, mark = "hidden", " ~ "
    for attempt in count():
        most = length + 2 * attempt
        try:
            program = Builder(Draft(f"{seed}.{attempt}", theme, favoured, most)).build().pruned()
        except TooLong:
            continue
        text = str(program)
        if length / 2 <= len(text) <= most and mark in text and re.search(rarity, text):
            return with_shared_work(program, rng) if seed >= _SHARING_FROM and seed % 2 else program


class Builder:
    def __init__(self, draft):
        self.draft = draft
        self.expressions = Expressions(self.draft)
        self.distribution = self.expressions.distributions.distribution
        self.depth = self.draft.choice((1, 2, 2, 2, 3, 3, 4))
        self.settled, self.roots = [], []

    def build(self):
        draft = self.draft
        for _ in range(draft.randrange(1, 5)):
            self._input()
        if draft.kind != "nodes" and draft.chance(0.15):
            self._history()
        components = [self._component] * draft.choices(range(4), (0.2, 10, 6, 2))[0]
        if draft.theme == "hidden":
            components = components[: draft.choice((0, 0, 1, 1, 2))]
            components += [self._hidden_component] * draft.choice((1, 1, 1, 2))
            components += [self._hidden_input] * draft.chance(0.15)
            draft.shuffle(components)
        for component in components:
            component()
        for _ in range(draft.choice((1, 1, 2, 3))):
            self._output()
        return self._finish()

    def _finish(self):
        draft = self.draft
        for _ in range(draft.choice((0, 0, 0, 1, 2))):
            self.roots.append(name := draft.name("penalty"))
            draft.add(name, "penalty $", self.expressions.term((), self._scope()))
        self._priors()
        if draft.chance(0.3):
            draft.shuffle(draft.statements)
        header = self._header()
        return Program(header, tuple(draft.statements), tuple(self.roots))

    def _header(self):
        draft, bounds = self.draft, []
        if draft.kind in ("trees", "dags", "graphs") and draft.outdegree:
            bounds.append(f"outdegree = {draft.constant(draft.outdegree)}")
        if draft.kind in ("dags", "graphs") and draft.oriented and draft.chance(0.3):
            bounds.append(f"indegree = {draft.choice((1, 2, 4))}")
        return f"model {draft.name('Model')} over {draft.kind}" + f"({', '.join(bounds)})" * bool(bounds)

    def _scope(self, hidden=False, **options):
        self.draft.hidden_reads = self.draft.choice((1, 2, 2, 3))
        return Scope(self.depth, tuple(v for v in self.settled if hidden or not v.hidden), **options)

    def _direction(self):
        draft = self.draft
        down = (6 if draft.theme == "hidden" else 3) * (not draft.causal)
        flat = draft.kind in ("nodes", "graphs") or not draft.oriented
        return "flat" if flat else draft.pick(up=5, down=down, flat=0.5)

    def _variable(self, role, **weights):
        """A new variable, and its type as written."""
        draft = self.draft
        name, type = draft.name({"input": "u", "state": "x", "output": "y"}[role]), draft.pick(**weights)
        if type == "vector":
            size = draft.size()
            return Variable(name, role, "real", (size,)), f"real[{draft.constant(size)}]"
        if type == "numbered":
            size = draft.choice((2, 2, 3, 5, min(draft.size(), 17)))
            values = tuple(map(str, range(size)))
            return Variable(name, role, "categorical", values=values), f"categorical({draft.constant(size)})"
        if type == "few":
            size = draft.choice((1, *[2] * 9, *[3] * 7, 4, 5, 9))
            return Variable(
                name, role, "categorical", values=tuple(map(str, range(size)))
            ), f"categorical({size})"
        if type in ("labelled", "pair"):
            values = LABELS[: draft.choice((2, 3, 7))] if type == "labelled" else LABELS[3:5]
            return Variable(name, role, "categorical", values=values), f"categorical{{{', '.join(values)}}}"
        if type == "open":
            return Variable(name, role, "categorical"), "categorical(*)"
        return Variable(name, role, type), type

    def _source(self, name):
        return self.draft.pick(**{"": 8, f" from {name}_data": 1, f" from \"{name} # 'data'\"": 1})

    def _input(self):
        draft = self.draft
        variable, type = self._variable("input", vector=5, real=2, count=1, numbered=2, labelled=1, open=2)
        mode = draft.pick(plain=5, optional=3, link=2 * bool(ranges(draft) and self.settled))
        suffix = {"plain": "", "optional": " optional", "link": " per link"}[mode]
        draft.add(variable.name, f"input {variable.name} : {type}{self._source(variable.name)}{suffix}")
        self.settled.append(replace(variable, optional=mode == "optional", per_link=mode == "link"))

    def _history(self):
        """An output, an input from its attribute, and the state that alone may read that."""
        draft = self.draft
        seen, type = self._variable("input", vector=1, numbered=1, open=1)
        output, state = replace(seen, name=draft.name("y"), role="output"), draft.name("x")
        past = f"(q1^-1 {seen.name})"
        weights = draft.parameter(seen.shape or (seen.name,))
        draft.add(seen.name, f"input {seen.name} : {type} from {output.name}")
        draft.add(output.name, f"output {output.name} : {type}")
        draft.add(state, f"state {state} : real")
        if draft.chance(0.5):
            draft.add(state, f"edge {seen.name} -> {state} : q1^-1")
        draft.add(state, f"{state} =\n    " + (f"{weights} @ {past}" if seen.shape else f"{weights}[{past}]"))
        self.settled.append(Variable(state, "state", "real"))
        self.roots += [state, output.name]
        distribution = self.distribution(output, "any", self._scope(True, shifted=False))
        draft.add(output.name, f"{output.name} ~ $", distribution)

    def _component(self):
        draft = self.draft
        direction = self._direction()
        states = [self._state() for _ in range(draft.choice((1, 1, 2, 3)))]
        for place, state in enumerate(states):
            scope = self._scope(component=tuple(states), earlier=tuple(states[:place]), direction=direction)
            if state.kind == "real" and draft.chance(0.08):
                self._edges(state, scope)
            else:
                draft.add(state.name, f"{state.name} = $", self._value(state, scope))
        self.settled += states

    def _hidden_input(self):
        """An input that is summed out where it is absent."""
        draft = self.draft
        variable, type = self._variable("input", few=3, pair=1, open=0.5)
        draft.add(variable.name, f"input {variable.name} : {type}")
        draft.add(
            variable.name, f"{variable.name} ~ Categorical({draft.parameter((variable.name,), 'simplex')})"
        )
        self.settled.append(replace(variable, hidden=True))

    def _hidden_component(self):
        draft, direction = self.draft, self._direction()
        ways = [draft.pick(random=6, edges=1, computed=4 * place) for place in range(draft.choice((1, 1, 2)))]
        states = [self._hidden_state(drawn=way != "computed") for way in ways]
        for place, (state, way) in enumerate(zip(states, ways, strict=True)):
            scope = self._scope(
                True, component=tuple(states), earlier=tuple(states[:place]), direction=direction
            )
            if way == "edges":
                self._edges(state, scope)
            elif way == "computed":
                draft.add(state.name, f"{state.name} = $", self._value(state, scope))
            else:
                draft.add(state.name, f"{state.name} ~ $", self.distribution(state, None, scope))
        self.settled += states

    def _hidden_state(self, drawn):
        draft = self.draft
        state, type = self._variable("state", few=8, pair=2, open=0.3 * drawn)
        observed = drawn and (not state.values or draft.chance(0.25))
        draft.add(state.name, f"state {state.name} : {type}" + f" from {state.name}_data" * observed)
        self.roots.append(state.name)
        learned = ["learned", *["learned per position"] * bool(draft.outdegree)] * drawn
        if frontier := draft.choice([None, None, *state.values[-1:], *learned]):
            draft.add(state.name, f"frontier {state.name} = {frontier}")
        return replace(state, frontier=frontier, hidden=True)

    def _state(self):
        draft = self.draft
        state, type = self._variable(
            "state", vector=30 if draft.theme == "long" else 7, real=3, count=1, numbered=1.5, labelled=1
        )
        draft.add(state.name, f"state {state.name} : {type}")
        self.roots.append(state.name)
        if draft.chance(0.45):
            return state
        if state.kind == "real":
            listed = [str([draft.choice((-1, 0, 0.5)) for _ in range(size)]) for size in state.shape]
            by_position = ["learned per position"] * 2 * bool(draft.outdegree)
            frontier = draft.choice(["0.5", "-1", "learned", "learned", *listed, *by_position])
        else:
            frontier = draft.choice(state.values or ("0", "2"))
        draft.add(state.name, f"frontier {state.name} = {frontier}")
        return replace(state, frontier=frontier)

    def _value(self, variable, scope):
        """The right side of an equation with `=`."""
        if variable.kind == "categorical":
            return self.expressions.category(variable, scope)
        if variable.kind == "count":
            return fill("$ % 7", self.expressions.term(INTEGER, scope))
        if scope.direction != "flat" and self.draft.chance(0.95 if self.draft.theme == "long" else 0.75):
            return self.expressions.cell(variable.shape, scope)
        return self.expressions.term(variable.shape, scope)

    def _edges(self, target, scope):
        """Define a variable by edges alone."""
        draft = self.draft
        sources = [v for v in scope.settled if not (v.per_link or v.role == "param" or v.per_structure)]
        sources = [v for v in sources if not v.many]
        for source in dict.fromkeys((draft.choice(sources), sources[-1], *scope.component)):
            direction = scope.direction if source in scope.component else "any"
            shift = random_path(draft, (), direction, random=is_random(source))[0] if scope.shifted else ""
            if source not in scope.component and (not shift or draft.chance(0.6)):
                draft.add(target.name, f"edge {source.name} -> {target.name}")
            elif shift:
                neutral = ", 1" * (source not in scope.component and not source.hidden and draft.chance(0.3))
                draft.add(target.name, f"edge {source.name} -> {target.name} : {shift}{neutral}")

    def _output(self):
        draft = self.draft
        output, type = self._variable("output", vector=5, real=3, count=2, numbered=3, labelled=1, open=1.5)
        place = " at supersource" * draft.chance(0.3 * draft.oriented / (1 + 2 * (draft.kind == "graphs")))
        draft.add(output.name, f"output {output.name} : {type}{self._source(output.name)}{place}")
        self.roots.append(output.name)
        way = draft.pick(random=10, edges=1, computed=1.5 * (type != "categorical(*)"))
        scope = self._scope(way != "computed", shifted=False)
        if way == "edges":
            self._edges(output, scope)
        elif way == "computed":
            draft.add(output.name, f"{output.name} = $", self._value(output, scope))
        else:
            support = draft.pick(
                any=6,
                binary=bool(output.shape),
                positive=3,
                share=0.7,
                count=1.5,
                mixed=0.5 * (not draft.neighbors),
            )
            draft.add(output.name, f"{output.name} ~ $", self.distribution(output, support, scope))

    def _priors(self):
        draft = self.draft
        share = {"none": 0, "some": 0.1, "priors": 0.3}[draft.pick(none=1, some=1, priors=1)]
        for name, kind, axes in draft.parameters():
            if kind == "covariance" or not draft.chance(share):
                continue
            priors = list(PRIORS[kind])
            if draft.chance(0.12):
                law, w, scale = draft.name("D"), draft.name("a"), draft.name("a")
                form = draft.choice((f"-log1p({w} ** 2) * {scale}", f"-sum({w} ** 2) / {scale}"))
                draft.add(law, f"distribution {law}({w} | {scale}) = {form}")
                priors = [f"{law}({draft.choice(('2', draft.parameter((), 'positive')))})"]
            if kind == "real" and draft.chance(0.4):
                centre = draft.parameter(draft.choice(((), axes)))
                priors = [f"Normal({centre}, {draft.parameter((), 'positive')})"] * (centre != name) or priors
            if kind == "simplex" and axes[-1] == 3:
                priors.append("Dirichlet([1, 2, 1.5])")
            draft.add(name, f"{name} ~ {draft.choice(priors)}")
