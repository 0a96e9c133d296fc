"""Random models with `neighbors`, rounds, fixed points, states per link and bags, mostly over graphs."""

import random
import re
from dataclasses import replace
from itertools import count, pairwise

from tests.random_models.contractions import Contractions
from tests.random_models.discrete import MOST_ROUNDS
from tests.random_models.draft import Draft, TooLong
from tests.random_models.reads import along, random_read
from tests.random_models.statistical import Statistical
from tests.random_models.terms import Term, fill

MIXTURES = (
    ("rounds",),
    ("rounds", "links"),
    ("stable",),
    ("bags",),
    ("rounds", "passes"),
    ("rounds", "pooled"),
    ("rounds", "discrete"),
    ("stable", "links"),
    ("rounds", "bags", "links"),
    ("links",),
    ("rounds", "hidden"),
    ("stable", "pooled"),
    ("rounds", "classes"),
    ("stable", "passes"),
    ("rounds", "links", "discrete", "pooled"),
    ("stable", "discrete"),
    ("rounds", "gaussian"),
    ("rounds", "per node"),
    ("rounds", "stable"),
    ("bags", "hidden", "pooled"),
    ("rounds", "passes", "links", "pooled"),
    ("stable", "classes", "bags"),
    ("rounds", "causal"),
)
"""What the models have, seed after seed. With `passes`, each round goes up or down an acyclic structure."""
MARKS = {
    "rounds": r" rounds",
    "stable": r"until stable",
    "links": r"state .* per link",
    "bags": r" many",
    "pooled": r" in nodes",
    "discrete": r"(count|categorical).* (rounds|stable)",
    "hidden": r"(?s)state (\w+) : categorical.*\n\1 ~ ",
    "classes": r"per structure",
    "per node": r"per node",
}
LEANINGS = (
    ("",),
    (r"dropout\(", "dropout(", "unary"),
    (r" in (parents|positions|children)", "parents", "positions", "reduction"),
    ("", "bag", "attend", "prod"),
    (r" in children", "children", "structure"),
)
"""What the models favour, seed after seed: a pattern of the text, and the choices that lead to it."""
LENGTHS = {900: 3, 1300: 3, 1800: 1}


def graph_model(seed):
    """A valid `Program` with the parts that `MIXTURES` has for this seed."""
    parts = MIXTURES[seed % len(MIXTURES)]
    rng, (mark, *favoured) = random.Random(seed), LEANINGS[seed % len(LEANINGS)]
    marks = [mark, *(MARKS.get(part, "") for part in parts)]
    length = rng.choices(list(LENGTHS), list(LENGTHS.values()))[0] + 100 * len(parts)
    for attempt in count():
        most = length + 10 * attempt
        draft = Draft(f"{seed}.{attempt}", "hidden" if "hidden" in parts else "plain", favoured, most)
        choose_class(draft, parts, random.Random(f"{seed} class"))
        try:
            program = GraphBuilder(draft, parts).build().pruned()
        except TooLong:
            continue
        if len(text := str(program)) <= most and all(re.search(mark, text) for mark in marks):
            return program


def choose_class(draft, parts, rng):
    """`rng` is the same at each attempt, or the bound on length would favour the plainest class."""
    acyclic = not {"passes", "causal"}.isdisjoint(parts) or rng.random() < 0.25
    draft.kind = rng.choice(("trees", "trees", "dags", "dags", "sequences")) if acyclic else "graphs"
    draft.causal = "causal" in parts
    directed = not {"children", "parents"}.isdisjoint(draft.favoured)
    draft.neighbors, draft.oriented = not draft.causal, acyclic or directed or rng.random() < 0.2
    draft.outdegree = 1 if draft.kind == "sequences" else rng.choice((None, 2, 3)) if draft.oriented else None
    draft.has_parent = draft.kind in ("sequences", "trees") and not draft.causal


class GraphBuilder(Statistical):
    def build(self):
        draft, parts = self.draft, self.parts
        self.depth = draft.choice((1, 1, 2, 2, 3))
        for _ in range(draft.choice((1, 2, 2, 3))):
            self._input()
        for _ in range(draft.choice((1, 1, 2)) * ("bags" in parts)):
            self._bag()
        if "per node" in parts:
            self._parameters_per_node()
        if "classes" in parts:
            self._latent_class()
        cycles = [part for part in parts if part in ("rounds", "stable")]
        steps = [lambda part=part: self._cycle(stable=part == "stable") for part in cycles]
        steps += [self._component] * (not cycles or draft.chance(0.25))
        steps += [self._link_state] * ("links" in parts and (not cycles or draft.chance(0.2)))
        steps += [self._cycle_of_edges] * ("rounds" in parts and draft.neighbors and draft.chance(0.2))
        draft.shuffle(steps)
        for step in steps:
            step()
        if "hidden" in parts:
            self._hidden_component()
        if "gaussian" in parts:
            self._gaussian_component()
            self._gaussian_output()
        if draft.pools or draft.chance(0.2):
            self._output_per_structure()
        if "hidden" in parts or draft.chance(0.4):
            self._output()
        self._readout()
        return self._finish()

    def _readout(self):
        """A random output that is sure to read one of the last real states, so that a gradient reaches it."""
        draft, scope = self.draft, self._given_classes(shifted=False)
        if states := [v for v in scope.settled if v.role == "state" and v.kind == "real"]:
            self.roots.append(name := draft.name("y"))
            draft.add(name, f"output {name} : real")
            draft.add(name, f"{name} ~ Normal($, 1)", self._carried((), scope, draft.choice(states[-3:])))

    def _bag(self):
        draft = self.draft
        bag, type = self._variable("input", open=3, numbered=1, labelled=1)
        mode = draft.pick(**{"": 3, " optional": 1, " per link": 1})
        draft.add(bag.name, f"input {bag.name} : {type}{self._source(bag.name)} many{mode}")
        self.settled.append(replace(bag, many=True, optional=mode == " optional", per_link="link" in mode))

    def _link_state(self):
        """A state per link that is in no cycle."""
        state = self._declared("link", "", discrete=self.draft.chance(0.3))
        self._define(state, self._scope(), self._value)
        self.settled.append(state)

    def _declared(self, place, rounds, *, discrete):
        draft = self.draft
        weights = {"count": 1, "numbered": 1, "labelled": 0.5} if discrete else {"vector": 7, "real": 3}
        state, type = self._variable("state", **weights)
        draft.add(state.name, f"state {state.name} : {type}{f' per {place}' * (place != 'node')}{rounds}")
        self.roots.append(state.name)
        state = replace(state, per_link=place == "link", per_structure=place == "structure")
        if place == "node" and draft.oriented and draft.chance(0.3):
            frontier = draft.choice(("0.5", "learned") if state.kind == "real" else state.values or ("2",))
            draft.add(state.name, f"frontier {state.name} = {frontier}")
            return replace(state, frontier=frontier)
        return state

    def _define(self, state, scope, value, keyword=""):
        """Add an equation or a start, whose right side `value` makes in the scope that suits the state."""
        left = state.name
        if state.per_link:
            link = self.draft.name("k")
            left, scope = f"{left}[{link}]", replace(scope, links=((link, "neighbors"),))
        if state.per_structure:
            scope = replace(scope, local=False, shifted=False)
        self.draft.add(state.name, f"{keyword}{left} = $", value(state, scope))

    def _cycle(self, *, stable):
        """A ring of states, each of which is sure to read the one before it."""
        draft, parts = self.draft, self.parts
        number = draft.choice((1, 2, 2, 3, MOST_ROUNDS))
        rounds = " until stable" if stable else f" for {draft.constant(number)} rounds"
        discrete = 0.5 * ("discrete" in parts and not stable)
        places = {"node": 3, "link": 3 * ("links" in parts), "structure": 2 * draft.pools}
        iterated = [
            self._declared(draft.pick(**places), rounds, discrete=draft.chance(discrete))
            for _ in range(draft.choice((1, 1, 2)))
        ]
        passes = [self._declared("node", "", discrete=False) for _ in range(self._count_passes())]
        plain = passes + [
            self._declared(draft.pick(**places), "", discrete=draft.chance(discrete))
            for _ in range(draft.choice((0, 0, 1) if passes else (0, 1, 1, 2)))
        ]
        draft.shuffle(plain)
        ring = [iterated[0], *plain, *iterated[1:], iterated[0]]
        if any(source.per_link and target.per_structure for source, target in pairwise(ring)):
            raise TooLong
        if stable and "discrete" in parts:
            self._spreading()
        outside = self._given_classes()
        for state in iterated:
            if draft.chance(0.7):
                self._define(state, outside, self._bounded_value, "start ")
        directions = iter(draft.sample(("up", "down"), 2) if not draft.causal else ("up", "up"))
        for place, (source, state) in enumerate(pairwise(ring)):
            known, direction = (*iterated, *plain[:place]), next(directions) if state in passes else "flat"
            if stable:
                value = Contractions(self.expressions, known, source, direction).value
                self._define(state, outside, value)
            else:
                scope = replace(self._given_classes(), settled=(*outside.settled, *known), in_round=True)
                scope = replace(scope, component=(state,), direction=direction) if state in passes else scope
                self._define(
                    state, scope, lambda state, scope, source=source: self._next(state, scope, source)
                )
        self.settled += [replace(state, hidden=bool(outside.hidden)) for state in (*iterated, *plain)]
        if outside.hidden and not all(state.kind == "real" for state in ring):
            raise TooLong

    def _cycle_of_edges(self):
        """A state with rounds and a default equation."""
        draft, state = self.draft, self._declared("node", " for 2 rounds", discrete=False)
        inputs = [v for v in self.settled if v.role == "input" and not v.per_link]
        for source in draft.choice(inputs), state:
            shifts = draft.choice(("1", "neighbors", "1, neighbors")[source is state :])
            draft.add(state.name, f"edge {source.name} -> {state.name} : {shifts}")
        self.settled.append(state)

    def _count_passes(self):
        return self.draft.choice((1, 2, 2)) if "passes" in self.parts else 0

    def _bounded_value(self, state, scope):
        value = self._value(state, scope)
        return fill("tanh($)", value) if state.kind == "real" else value

    def _next(self, state, scope, source):
        """A bounded value that is sure to read `source`."""
        draft, value = self.draft, self._value(state, scope)
        carried = self._carried(state.shape, scope, source)
        if state.kind == "real":
            return fill(draft.choice(("tanh($ + $)", "tanh($ + $)", "sin($ - $)")), value, carried)
        if state.kind == "count":
            return fill("$ + ($ > 0.0137) * 1", value, carried)
        return fill(f"if $ > 0.0137 then $ else {draft.choice(state.values)}", carried, value)

    def _carried(self, shape, scope, source):
        draft, expressions, form = self.draft, self.expressions, "$"
        if source.per_structure:
            pass
        elif not source.per_link and (not scope.local or (draft.pools and draft.chance(0.2))):
            link, scope = expressions.node_link(scope)
            form = f"{draft.pick(sum=1, mean=2, max=1)}({link}: $)"
        elif draft.chance(0.3) if scope.links else source.per_link or draft.chance(0.8):
            link, scope = expressions.link(scope)
            form = f"{draft.pick(sum=3, mean=1, max=1)}({link}: $)"
        read = random_read(draft, replace(scope, settled=(source,), component=()), lambda v: True)
        if source.kind == "categorical":
            index, axis = expressions.index_by(read)
            text = f"{draft.parameter((axis, *shape))}[{index}]"
        else:
            text = f"{draft.parameter((*shape, *source.shape))} {'@' if source.shape else '*'} {read.text}"
        return Term((fill(form, text),), shape)

    def _spreading(self):
        """A count or a categorical that spreads over the links until it settles, as it only ever grows."""
        draft = self.draft
        state = self._declared("node", " until stable", discrete=True)
        name, scope = state.name, self._scope()
        self._define(state, scope, self._value, "start ")
        link, body = self.expressions.link(scope)
        other = f"{along(*body.links[-1])} {name}"
        if state.kind == "count":
            draft.add(name, f"{name} = max({name}, max({link}: ({other}) - {draft.choice((0, 1))}))")
        else:
            last = state.values[-1]
            draft.add(name, f"{name} = if sum({link}: ({other} == {last}) * 1) > 0 then {last} else {name}")
        self.settled.append(state)
