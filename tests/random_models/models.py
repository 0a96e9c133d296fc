"""Random whole models: inputs, components of states, outputs, penalties and priors."""

from dataclasses import replace

from tests.random_models.draft import LABELS, Draft, Scope, Variable
from tests.random_models.expressions import Expressions
from tests.random_models.reads import random_path, ranges
from tests.random_models.terms import Program, Term, fill
from tests.random_models.wholes import INTEGER


def random_model(seed):
    """A valid `Program`, whose `str` is its text. No variable in it is hidden."""
    return _Builder(seed).build()


class _Builder:
    def __init__(self, seed):
        self.draft = Draft(seed)
        self.expressions = Expressions(self.draft)
        self.depth = self.draft.choice((2, 2, 3, 3, 4))
        self.settled, self.roots = [], []

    def build(self):
        draft = self.draft
        for _ in range(draft.randrange(1, 5)):
            self._input()
        if draft.kind != "nodes" and draft.chance(0.15):
            self._history()
        for _ in range(draft.choices(range(4), (1, 10, 6, 2))[0]):
            self._component()
        for _ in range(draft.choice((1, 1, 2, 3))):
            self._output()
        for _ in range(draft.choice((0, 0, 1, 2))):
            self.roots.append(name := draft.name("penalty"))
            draft.add(name, "penalty $", self.expressions.term((), self._scope()))
        self._priors()
        if draft.chance(0.3):
            draft.shuffle(draft.statements)
        return Program(self._header(), tuple(draft.statements), tuple(self.roots))

    def _header(self):
        draft, bounds = self.draft, []
        if draft.kind in ("trees", "dags") and draft.outdegree:
            bounds.append(f"outdegree = {draft.outdegree}")
        if draft.kind == "dags" and draft.chance(0.3):
            bounds.append(f"indegree = {draft.choice((1, 2, 4))}")
        return f"model {draft.name('Model')} over {draft.kind}" + f"({', '.join(bounds)})" * bool(bounds)

    def _scope(self, **options):
        return Scope(self.depth, tuple(self.settled), **options)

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
        if type == "labelled":
            values = LABELS[: draft.choice((2, 3, 7))]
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
        draft.add(state, f"{state} = " + (f"{weights} @ {past}" if seen.shape else f"{weights}[{past}]"))
        self.settled.append(Variable(state, "state", "real"))
        self.roots += [state, output.name]
        distribution = self.distribution(output, "Normal", self._scope(shifted=False))
        draft.add(output.name, f"{output.name} ~ $", distribution)

    def _component(self):
        draft = self.draft
        direction = "flat" if draft.kind == "nodes" else draft.pick(up=5, down=3, flat=1)
        states = [self._state() for _ in range(draft.choice((1, 1, 2, 3)))]
        for place, state in enumerate(states):
            scope = self._scope(component=tuple(states), earlier=tuple(states[:place]), direction=direction)
            if state.kind == "real" and draft.chance(0.08):
                self._edges(state, scope)
            else:
                draft.add(state.name, f"{state.name} = $", self._value(state, scope))
        self.settled += states

    def _state(self):
        draft = self.draft
        state, type = self._variable("state", vector=7, real=3, count=1, numbered=1.5, labelled=1)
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
        if scope.direction != "flat" and self.draft.chance(0.6):
            return self.expressions.cell(variable.shape, scope)
        return self.expressions.term(variable.shape, scope)

    def _edges(self, target, scope):
        """Define a variable by edges alone."""
        draft = self.draft
        sources = [v for v in scope.settled if not v.per_link]
        for source in (*draft.sample(sources, min(2, len(sources))), *scope.component):
            direction = scope.direction if source in scope.component else "any"
            shift = random_path(draft, (), direction)[0] if scope.shifted else ""
            if source not in scope.component and (not shift or draft.chance(0.6)):
                draft.add(target.name, f"edge {source.name} -> {target.name}")
            elif shift:
                draft.add(target.name, f"edge {source.name} -> {target.name} : {shift}")

    def _output(self):
        draft, scope = self.draft, self._scope(shifted=False)
        output, type = self._variable("output", vector=4, real=2, count=1.5, numbered=3, labelled=1, open=1.5)
        place = " at supersource" * draft.chance(0.3)
        draft.add(output.name, f"output {output.name} : {type}{self._source(output.name)}{place}")
        self.roots.append(output.name)
        way = draft.pick(random=10, edges=1, computed=1.5 * (type != "categorical(*)"))
        if way == "edges":
            self._edges(output, scope)
        elif way == "computed":
            draft.add(output.name, f"{output.name} = $", self._value(output, scope))
        else:
            family = draft.pick(Normal=5, Bernoulli=bool(output.shape), Exponential=1, Poisson=0.5)
            draft.add(output.name, f"{output.name} ~ $", self.distribution(output, family, scope))

    def distribution(self, variable, family, scope):
        """A distribution for a variable. `family` fixes the values of a real one."""
        draft, expressions = self.draft, self.expressions
        if scope.depth > 1 and draft.chance(0.2):
            term = expressions.either(scope, lambda branch: self.distribution(variable, family, branch))
        elif variable.kind == "categorical":
            term = self._classes(variable, scope)
        elif variable.kind == "count":
            term = fill("Poisson($)", expressions.constrained("positive", (), scope))
        else:
            term = self._density(variable.shape, family, scope)
        return Term((term,), variable)

    def _classes(self, variable, scope):
        draft, expressions, shape = self.draft, self.expressions, (variable.axis,)
        way = draft.pick(
            logits=3, probs=2, coin=4 * (variable.values == ("0", "1")), switch=1.5 * bool(draft.outdegree)
        )
        if way == "coin":
            return self._density((), "Bernoulli", scope)
        if way == "logits":
            return fill("Categorical(logits = $)", self._informed(shape, scope))
        if way == "probs":
            return fill("Categorical($)", expressions.constrained("simplex", shape, scope))
        link, body = expressions.link(scope, "positions")
        weight = expressions.constrained("positive", (), body)
        return fill("Switch($: $, $)", link, weight, expressions.constrained("simplex", shape, body))

    def _density(self, shape, family, scope):
        draft, expressions = self.draft, self.expressions
        spread = shape if draft.chance(0.6) else ()
        if family == "Bernoulli":
            form = draft.choice(("Bernoulli(logits = $)", "Bernoulli(sigmoid(tanh($)))"))
            return fill(form, self._informed(shape, scope))
        if family != "Normal":
            return fill(f"{family}($)", expressions.constrained("positive", spread, scope))
        mean = self._informed(shape, scope)
        if shape and draft.chance(0.3):
            covariance = expressions.constrained("covariance", shape * 2, scope)
            return fill("MultivariateNormal($, $)", mean, covariance)
        deviation = "1" if draft.chance(0.3) else expressions.constrained("positive", spread, scope)
        return fill("Normal($, $)", mean, deviation)

    def _informed(self, shape, scope):
        """An expression that reads most real states, so that gradients flow through their equations."""
        term = self.expressions.term(shape, scope.deeper())
        for state in self.settled:
            if state.role == "state" and state.kind == "real" and self.draft.chance(0.8):
                weights = self.draft.parameter((*shape, *state.shape))
                summand = fill(f"{weights} {'@' if state.shape else '*'} {state.name}")
                parts = [term, Term((summand,), shape, term.plain)]
                term = Term((fill("($ + $)", *parts),), shape, term.plain)
        return term

    def _priors(self):
        draft = self.draft
        share = draft.choice((0, 0.1, 0.3))
        for name, kind, axes in draft.parameters():
            if kind == "covariance" or not draft.chance(share):
                continue
            priors = {
                "real": ["Normal(0, 1)", "Normal(0.5, 2)"],
                "positive": ["Exponential(2)", "Normal(1, 0.5)"],
                "simplex": ["Dirichlet(1.1)", "Dirichlet(1)", "Dirichlet(3)"],
            }[kind]
            if kind == "real" and draft.chance(0.4):
                centre = draft.parameter(draft.choice(((), axes)))
                priors = [f"Normal({centre}, {draft.parameter((), 'positive')})"] * (centre != name) or priors
            if kind == "simplex" and axes[-1] == 3:
                priors.append("Dirichlet([1, 2, 1.5])")
            draft.add(name, f"{name} ~ {draft.choice(priors)}")
