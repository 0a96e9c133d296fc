"""Random generators: a source as the other models have it, and a target that reads only what is made."""

import random
import re
from dataclasses import replace
from itertools import count

from recnet_dsl.declarations import SHAPE
from tests.random_models import graphs
from tests.random_models.draft import Draft, Scope, Shared, TooLong, Variable
from tests.random_models.reads import random_path
from tests.random_models.terms import STAND_IN, fill

SOURCES = (
    None,
    ("sequences",),
    ("trees", "pooled"),
    ("rounds",),
    None,
    ("dags", "bags"),
    ("stable",),
    ("nodes",),
    ("rounds", "links", "pooled"),
    ("sequences", "pooled", "bags"),
    ("trees",),
    ("rounds", "passes", "discrete"),
    ("stable", "links", "pooled"),
)
"""What the sources have, seed after seed: a class, or a mixture as in `graphs.py`."""
SHAPES = (
    "outdegree",
    "leaf and last",
    "counted",
    "certain outdegree",
    "leaf and last",
    "certain leaf",
    "chain",
)
"""How the shape is drawn, seed after seed."""
LEANINGS = (
    ("",),
    (r"dropout\(", "dropout(", "unary"),
    (r"output .*categorical\(\*\)", "open"),
    (r"= nil|nil(, \S+)* ->", "absent", "optional", "branch", "rules"),
    (r"\npenalty ",),
)
"""What the models favour, seed after seed: a pattern of the text, and the choices that lead to it."""
CONSTRUCTS = (
    r"model \w+ generates",
    *(rf"over {kind}\b" for kind in ("nodes", "sequences", "trees", "dags", "graphs")),
    *(
        " rounds",
        "until stable",
        r"state .* per link",
        " many",
        " optional",
        "per structure",
        r"attend\(\w+ in source",
    ),
    *(rf"\n{fact} {sign} " for fact in SHAPE for sign in "~="),
    *(rf"edge .* -> {fact}" for fact in SHAPE),
    *(rf"\({path} \w+\)" for path in ("q", "q1", "elder", "previous", "elder q", r"previous\^2")),
    *("depth", "position", "supersource", "= learned", r"(?s)state (\w+) : categorical.*\n\1 ~ "),
    *(rf"output .* : {type}" for type in ("real", "count", r"categorical\(\*\)")),
    *(r"\npenalty ", r"dropout\("),
)
"""Patterns of which each is in some model's text."""
_PLAIN = ("nodes", "sequences", "trees", "dags")


def generator_model(seed):
    """A valid `Program`. Every third has hidden states."""
    parts, shape, (mark, *favoured) = (table[seed % len(table)] for table in (SOURCES, SHAPES, LEANINGS))
    marks = [mark, *(graphs.MARKS.get(part, "") for part in parts or () if part != "pooled")]
    length = random.Random(seed).choice((900, 1300, 1700)) + 300 * len(parts or ())
    for attempt in count():
        most = length + 10 * attempt
        draft = Draft(f"{seed}.{attempt}", "plain" if seed % 3 else "hidden", favoured, most)
        draft.rename(never=("last", STAND_IN), also=["source", "elder", "previous", "generates"])
        try:
            program = _Builder(draft, parts or ()).build(shape, random.Random(f"{seed} class")).pruned()
        except TooLong:
            continue
        if len(text := str(program)) <= most and all(re.search(mark, text) for mark in marks):
            return program


class _Builder(graphs.GraphBuilder):
    def build(self, shape, rng):
        draft = self.draft
        self._start = self._build_source(rng) if self.parts else f"model {draft.name('Model')}"
        bounds = {
            "counted": [None],
            "chain": [1],
            "leaf and last": [None, None, 2, 3],
            "certain leaf": [None, 2],
        }
        draft.outdegree = rng.choice(bounds.get(shape, [1, 2, 2, 3]))
        draft.kind, draft.in_target, draft.pools = "trees", True, bool(self.parts)
        draft.causal, draft.neighbors, draft.oriented, draft.has_parent = False, False, True, True
        self._build_target(shape)
        return self._finish()

    def _header(self):
        bound = self.draft.outdegree
        return f"{self._start} generates trees" + (f"(outdegree = {bound})" if bound else "")

    def _build_source(self, rng):
        """Return the header up to the source's class."""
        draft, parts = self.draft, self.parts
        graphs.choose_class(draft, parts, rng)
        if parts[0] in _PLAIN:
            draft.kind, draft.oriented, draft.neighbors = (
                parts[0],
                True,
                parts[0] != "nodes" and draft.chance(0.3),
            )
            draft.outdegree = {"nodes": None, "sequences": 1}.get(draft.kind, rng.choice((None, 2, 3)))
            draft.has_parent = draft.kind in ("sequences", "trees")
        on_both_sides = []
        if draft.kind in ("sequences", "trees", "dags") and draft.chance(0.3):
            draft.add(name := draft.name("t"), f"let {name} = tanh({draft.parameter(())} * depth)")
            on_both_sides = [Shared(name, (), False, False, 0, True)] * 3
        draft.lets += on_both_sides
        for _ in range(draft.choice((1, 2, 2))):
            self._input()
        if "bags" in parts:
            self._bag()
        steps = [
            lambda part=part: self._cycle(stable=part == "stable") for part in {"rounds", "stable"} & {*parts}
        ]
        steps += [self._component] * draft.chance(0.15 if steps else 0.9)
        steps += [self._state_per_structure] * draft.pools
        draft.shuffle(steps)
        for step in steps:
            step()
        for place, statement in enumerate(draft.statements):
            text = str(statement.term)
            if text.startswith("state ") and ("per structure" not in text or draft.chance(0.3)):
                draft.statements[place] = replace(statement, term=fill("$ in source", statement.term))
        self.settled = [replace(v, in_source=True) for v in self.settled if not v.per_link]
        draft.lets = on_both_sides
        return super()._header()

    def _build_target(self, shape):
        """Each variable may read the others at earlier nodes, and at its own those that come before it."""
        draft = self.draft
        bound, draft.outdegree = draft.outdegree, None  # No frontier is per position.
        own = [(self._state(), "computed") for _ in range(draft.choice((0, 1, 1, 2)))]
        draft.outdegree = bound
        for _ in range(draft.choice((1, 1, 2)) * (draft.theme == "hidden")):
            own.append(self._hidden_target(first=not any(v.hidden for v, _ in own)))
        if draft.chance(0.7):
            own.sort(key=lambda each: each[0].hidden)
        later = [self._label() for _ in range(draft.choice((1, 1, 2)))] + self._shape(shape)
        draft.shuffle(later)
        own += later
        if draft.chance(0.4):
            draft.shuffle(own)
        # No variable can read a computed output. The others read as inputs do.
        readable = [v for v, way in own if v.role == "state" or way != "reported"]
        made = []
        for variable, way in own:
            self._define_target(variable, way, made, [v for v in readable if v not in made])
            made += [variable] * (variable in readable)
        self.settled += made
        draft.hidden_in_place = False

    def _define_target(self, variable, way, made, coming):
        draft, is_output = self.draft, variable.role != "state"
        informed = variable.hidden or (is_output and way != "reported")
        draft.hidden_reads, draft.hidden_in_place = draft.choice((1, 2, 2, 3)), is_output
        if draft.theme == "hidden":
            draft.lets = [shared for shared in draft.lets if not shared.hidden]
        settled = tuple(v for v in (*self.settled, *made) if informed or not v.hidden)
        coming = tuple(v for v in coming if variable.hidden or not v.hidden)
        scope, name = Scope(self.depth, settled, coming, direction="down"), variable.name
        if way == "edges":
            self._edges(variable, scope)
        elif way == "random":
            support = draft.pick(any=6, binary=bool(variable.shape), positive=2, share=0.7, count=1)
            law = self.distribution(
                replace(variable, role="output" if is_output and name not in SHAPE else "state"),
                support,
                scope,
            )
            draft.add(name, f"{name} ~ $", law)
        elif (
            variable.kind == "real" and (sources := [v for v in settled if v.in_source]) and draft.chance(0.7)
        ):
            value, carried = (
                self._value(variable, scope),
                self._from_source(variable.shape, scope, sources[-1]),
            )
            draft.add(name, f"{name} = tanh($ + $)", value, carried)
        elif way == "certain" and draft.chance(0.8):
            ending = "position > 1 then 1" if name == "last" else f"depth > 1 then {int(name == 'leaf')}"
            draft.add(name, f"{name} = if {ending} else $", self._value(variable, scope))
        else:
            draft.add(name, f"{name} = $", self._value(variable, scope))

    def _from_source(self, shape, scope, source):
        if source.per_structure and not source.many:
            return self._carried(shape, replace(scope, members=()), source)
        return self.expressions.readout(shape, scope)

    def _edges(self, target, scope):
        draft = self.draft
        if not draft.in_target:
            return super()._edges(target, scope)
        options = [v for v in (*scope.settled, *scope.component) if not v.many]
        if not options:
            raise TooLong
        for source in dict.fromkeys((draft.choice(options), *options[-1:], *scope.settled[-1:])):
            in_place = source.in_source or (source.hidden and draft.hidden_in_place)
            shifted = source in scope.component or (not in_place and draft.chance(0.4))
            shift = f" : {random_path(draft, (), 'down')[0]}" if shifted else ""
            draft.add(target.name, f"edge {source.name} -> {target.name}{shift}")
        return None

    def _hidden_target(self, *, first):
        """A state `from` an attribute is a label too, so that its draws can be checked."""
        draft = self.draft
        way = draft.pick(random=6, edges=1.5, computed=3 * (not first))
        state, type = self._variable("state", few=8, pair=2, open=0.3 * (way != "computed"))
        observed = way != "computed" and (not state.values or draft.chance(0.5))
        draft.add(state.name, f"state {state.name} : {type}" + f" from {state.name}_data" * observed)
        self.roots.append(state.name)
        if frontier := draft.choice([None, *state.values[-1:]]):
            draft.add(state.name, f"frontier {state.name} = {frontier}")
        return replace(state, frontier=frontier, hidden=True), way

    def _label(self):
        draft = self.draft
        label, type = self._variable("output", vector=1.5, real=2, count=1.5, few=3, labelled=2, open=2)
        draft.add(label.name, f"output {label.name} : {type}{self._source(label.name)}")
        self.roots.append(label.name)
        way = draft.pick(random=10, edges=3, reported=1.5 * (type != "categorical(*)"))
        return replace(label, role="input"), way

    def _shape(self, shape):
        draft, bound = self.draft, self.draft.outdegree
        names = {"chain": ["leaf"], "leaf and last": ["leaf", "last"], "certain leaf": ["leaf", "last"]}
        found = []
        for name in names.get(shape, ["outdegree"]):
            values = tuple(map(str, range(2 if name != "outdegree" else bound + 1 if bound else 0)))
            variable = Variable(name, "input", "categorical" if values else "count", values=values)
            certain = shape.endswith(f"certain {name}") or (name == "last" and draft.chance(0.15))
            found.append((variable, "certain" if certain else draft.pick(random=3, edges=1)))
            self.roots.append(name)
        return found
