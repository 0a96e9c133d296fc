"""Random models with variables per structure, latent classes, parameters per node and Gaussian states."""

import random
import re
from dataclasses import replace
from itertools import count
from math import prod

from tests.random_models.affine import Affine
from tests.random_models.draft import Draft, Scope, TooLong, Variable
from tests.random_models.models import Builder
from tests.random_models.terms import fill

MIXTURES = (
    ("gaussian",),
    ("pooled",),
    ("classes", "hidden"),
    ("gaussian", "classes"),
    ("classes", "pooled"),
    ("gaussian",),
    ("per node", "hidden"),
    ("pooled", "hidden"),
    ("gaussian", "pooled", "per node"),
    ("classes", "per node"),
    ("classes", "hidden", "pooled"),
    ("per node", "pooled"),
    ("gaussian",),
    ("lags",),
    ("lags", "hidden", "classes"),
    ("lags", "gaussian"),
)
"""What the models have, seed after seed."""
MARKS = {
    "gaussian": r"(?s)state (\w+) : real.*\n\1 ~ ",
    "pooled": r" in nodes",
    "classes": r"per structure",
    "hidden": r" ~ ",
    "per node": r"per node",
    "lags": r"given first",
}
LENGTHS = {800: 3, 1100: 3, 1600: 1}


def statistical_model(seed):
    """A valid `Program` with the parts that `MIXTURES` has for this seed."""
    parts = MIXTURES[seed % len(MIXTURES)]
    (length,) = random.Random(seed).choices(list(LENGTHS), list(LENGTHS.values()))
    for attempt in count():
        most = length + 5 * attempt
        draft = Draft(
            f"{seed}.{attempt}",
            "hidden" if "hidden" in parts else "plain",
            ["sequences"] * ("lags" in parts),
            most,
        )
        try:
            program = Statistical(draft, parts).build().pruned()
        except TooLong:
            continue
        if len(text := str(program)) <= most and all(re.search(MARKS[part], text) for part in parts):
            return program


class Statistical(Builder):
    def __init__(self, draft, parts):
        super().__init__(draft)
        self.parts, self.affine, self.gaussians = parts, Affine(self.expressions), []
        self.depth = draft.choice((1, 1, 2, 2, 3))
        draft.pools = "pooled" in parts
        if "gaussian" in parts and draft.chance(0.5):
            # More of them can then be filtered.
            draft.causal, draft.has_parent = True, False

    def build(self):
        draft, parts = self.draft, self.parts
        for _ in range(draft.choice((1, 1, 2, 3))):
            self._input()
        if draft.kind == "sequences" and "lags" in parts:
            self._lags()
        elif draft.kind != "nodes" and not draft.pools and draft.chance(0.1):
            self._history()
        if "per node" in parts:
            self._parameters_per_node()
        early = [self._component] * draft.choice((0, 0, 1))
        early += [self._state_per_structure] * draft.choice((0, 1, 1, 2)) * draft.pools
        late = [self._component] * draft.choice((0, 0, 1)) * draft.pools
        if "classes" in parts:
            early.append(self._latent_class)
            late += [self._latent_class] * draft.chance(0.3) + [self._conditional] * draft.chance(0.5)
            late += [self._state_per_structure] * draft.chance(0.3)
        late += [self._hidden_component] * ("hidden" in parts)
        late += [self._hidden_input] * ("hidden" in parts and draft.chance(0.1))
        for components in early, late:
            draft.shuffle(components)
            for component in components:
                component()
        if "gaussian" in parts:
            for _ in range(draft.choice((0, 0, 0, 0, 1, 1, 2))):
                self._random_effect("state")
            if self.gaussians and draft.chance(0.4):
                self._random_effect("output")
            for _ in range(draft.choice((1, 1, 1, 2))):
                self._gaussian_component()
            for _ in range(draft.choice((1, 1, 2))):
                self._gaussian_output()
        for _ in range(draft.choice((0, 0, 1) if self.gaussians else (1, 1, 2))):
            self._output()
        if draft.chance(0.7 if draft.pools else 0.3 * ("classes" in parts)):
            self._output_per_structure()
        return self._finish()

    def _lags(self):
        """A history whose first values are conditioned on. Other outputs read it only if it is optional."""
        draft = self.draft
        optional, first = draft.chance(0.4), len(draft.statements)
        self._history()
        endings = {"input": " optional" * optional, "output": f" given first {draft.choice((1, 2))}"}
        for place, statement in enumerate(draft.statements[first:], first):
            ending = endings.get(str(statement.term).split()[0], "")
            draft.statements[place] = replace(statement, term=fill(f"${ending}", statement.term))
        if not optional:
            self.settled.pop()
            draft.lets.clear()  # They may read the history too.

    def _given_classes(self, **options):
        """A scope that reads all that is known once the latent classes are."""
        self.draft.hidden_reads = 4
        return Scope(self.depth, tuple(v for v in self.settled if v.secrecy < 2), **options)

    def _whole(self, *, hidden=True):
        """The scope of a variable per structure."""
        return (self._given_classes if hidden else self._scope)(local=False, shifted=False)

    def _parameters_per_node(self):
        draft = self.draft
        for _ in range(draft.choice((1, 1, 2))):
            name, shape = draft.name("t"), draft.choice(((), (), (min(draft.size(), 9),)))
            kind = draft.pick(real=3, positive=3, probability=1, simplex=bool(shape))
            source = f" from {name}_data" * (kind != "simplex" and draft.chance(0.4))
            start = " = 0.5" * (kind != "simplex" and draft.chance(0.2)) + " fixed" * draft.chance(0.1)
            axes = f"[{shape[0]}]" if shape else ""
            draft.add(name, f"param {name} : {kind}{axes} per node{source}{start}")
            if kind != "simplex" and draft.chance(0.25):
                draft.add(name, f"{name} ~ Normal({draft.parameter(())}, 2)")
            self.settled += [Variable(name, "param", "real", shape)] * 2
            if draft.chance(0.3):
                self._served_output(name, kind, shape)

    def _served_output(self, parameter, kind, shape):
        """An output whose whole argument is a parameter per node, which EM may then set in closed form."""
        draft, real = self.draft, f"real[{shape[0]}]" if shape else "real"
        type, law = {
            "real": (real, "Normal($, 1)"),
            "positive": (real, draft.choice(("Normal(0.5, $)", "Poisson($)"))),
            "probability": (real, "Bernoulli($)"),
            "simplex": (f"categorical({shape and shape[0]})", "Categorical($)"),
        }[kind]
        self.roots.append(name := draft.name("y"))
        draft.add(name, f"output {name} : {type}")
        draft.add(name, f"{name} ~ {law}", parameter)

    def _state_per_structure(self):
        draft = self.draft
        state, type = self._variable("state", vector=5, real=3, count=1, numbered=1.5)
        scope = self._whole()
        draft.add(state.name, f"state {state.name} : {type} per structure")
        draft.add(state.name, f"{state.name} = $", self._value_per_structure(state, scope))
        self.roots.append(state.name)
        self.settled.append(replace(state, per_structure=True, hidden=bool(scope.hidden)))

    def _value_per_structure(self, variable, scope):
        if variable.kind == "real" and self.draft.pools and self.draft.chance(0.7):
            return fill("tanh($)", self.expressions.readout(variable.shape, scope))
        return self._value(variable, scope)

    def _output_per_structure(self):
        draft = self.draft
        output, type = self._variable("output", vector=3, real=3, count=2, numbered=3, labelled=1, open=1)
        draft.add(output.name, f"output {output.name} : {type}{self._source(output.name)} per structure")
        self.roots.append(output.name)
        if type != "categorical(*)" and draft.chance(0.15):
            value = self._value_per_structure(output, self._whole(hidden=False))
            draft.add(output.name, f"{output.name} = $", value)
        else:
            support = draft.pick(any=6, positive=2, count=1)
            draft.add(output.name, f"{output.name} ~ $", self.distribution(output, support, self._whole()))

    def _latent_class(self):
        draft = self.draft
        state, type = self._variable("state", few=8, pair=2, open=0.3)
        source = f" from {state.name}_data" * (not state.values or draft.chance(0.3))
        draft.add(state.name, f"state {state.name} : {type}{source} per structure")
        draft.add(state.name, f"{state.name} ~ $", self.distribution(state, None, self._whole()))
        self.roots.append(state.name)
        self.settled.append(replace(state, per_structure=True, hidden=True))

    def _conditional(self):
        """A real state that reads a latent class."""
        draft, direction = self.draft, self._direction()
        while (state := self._state()).kind != "real":
            self.roots.pop()
        scope = self._given_classes(component=(state,), direction=direction)
        latent = draft.choice([v for v in scope.settled if v.hidden and v.kind == "categorical"])
        row = f"{draft.parameter((latent.name, *state.shape))}[{latent.name}]"
        draft.add(state.name, f"{state.name} = tanh($ + {row})", self._value(state, scope))
        self.settled.append(replace(state, hidden=True))

    def _gaussian(self, role):
        """A new variable, and its type as written."""
        shape = self.draft.choice(((), (), (), (1,), (2,), (2,), (3,), (min(self.draft.size(), 5),)))
        name = self.draft.name({"state": "x", "output": "y"}[role])
        self.roots.append(name)
        return Variable(name, role, "real", shape, gaussian=True), f"real[{shape[0]}]" if shape else "real"

    def _random_effect(self, role):
        """A Gaussian state per structure, or an output per structure that reads those."""
        draft, (variable, type) = self.draft, self._gaussian(role)
        source = f" from {variable.name}_data" * draft.chance(0.2)
        draft.add(variable.name, f"{role} {variable.name} : {type}{source} per structure")
        hidden = Scope(0, tuple(self.gaussians), shifted=False, local=False)
        law = self.affine.normal(variable.shape, self._whole(), hidden, exact=role == "state" and not source)
        draft.add(variable.name, f"{variable.name} ~ $", law)
        self.gaussians += [replace(variable, per_structure=True)] * (role == "state")

    def _gaussian_component(self):
        draft, direction, states, observed = self.draft, self._direction(), [], set()
        for _ in range(draft.choice((1, 1, 1, 2, 2, 3))):
            state, type = self._gaussian("state")
            observed |= {state.name} if draft.chance(0.25) else set()
            source = f" from {state.name}_data" * (state.name in observed)
            draft.add(state.name, f"state {state.name} : {type}{source}")
            frontier = draft.choice(
                [None, None, "0.5", "learned", *["learned per position"] * bool(draft.outdegree)]
            )
            if frontier:
                draft.add(state.name, f"frontier {state.name} = {frontier}")
            states.append(replace(state, frontier=frontier))
        for place, state in enumerate(states):
            hidden = Scope(
                0, tuple(self.gaussians), tuple(states), tuple(states[:place]), direction, squashed=True
            )
            scope, exact = self._given_classes(), state.name not in observed
            if place and exact and draft.chance(0.25):
                before = (
                    f"{draft.parameter((*state.shape, *states[0].shape))} {'@' if states[0].shape else '*'}"
                )
                mean = self.affine.mean(state.shape, scope, hidden)
                draft.add(state.name, f"{state.name} = $ + {before} {states[0].name}", mean)
            else:
                draft.add(
                    state.name,
                    f"{state.name} ~ $",
                    self.affine.normal(state.shape, scope, hidden, exact=exact),
                )
        self.gaussians += states

    def _gaussian_output(self):
        draft, (output, type) = self.draft, self._gaussian("output")
        draft.add(output.name, f"output {output.name} : {type}{' at supersource' * draft.chance(0.2)}")
        scope, hidden = self._given_classes(shifted=False), Scope(0, tuple(self.gaussians), shifted=False)
        # An exact observation has a density only if it reads enough entries of a state, at every node.
        wide = [v for v in self.gaussians if not v.per_structure and prod(v.shape) >= prod(output.shape)]
        exact, plus = draft.chance(0.15) and bool(wide), ""
        if exact:
            weights = draft.parameter((*output.shape, *wide[-1].shape))
            plus = f" + {weights} {'@' if wide[-1].shape else '*'} {wide[-1].name}"
        law = self.affine.normal(output.shape, scope, hidden, exact=exact, plus=plus)
        draft.add(output.name, f"{output.name} ~ $", law)
