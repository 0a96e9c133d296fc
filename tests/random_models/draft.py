"""A model in the making: its class, its names, and what an expression may read where it stands."""

import random
from dataclasses import dataclass, replace

from tests.random_models.terms import STAND_IN, Statement, fill

# Words of Python, Cython, C and the generated code, and names that only case or an accent tells apart.
AWKWARD_NAMES = """
    lambda int self E gamma b j s count first last size run cell task zeros real double cdef NULL None class
    def for while return import print range float long struct union register static auto errno INFINITY NAN
    linux unix I y0 j1 d_h h h_ _h __h h__2 H Batch Routine main free malloc memset training scratch sink jobs
    nogil include DEF θ theta Θ é ê 名前 状態 row node index observed likelihood states outputs prior once
    a_name_that_is_longer_than_forty_characters_1 a_name_that_is_longer_than_forty_characters_2
"""
AWKWARD_SIZES = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33)
LONG_SIZES = (32, 33, 47, 48, 49, 63, 64, 65)
"""From 32 on, a product with a `concat` goes in blocks. From 46 on, a frequent leaf is multiplied once."""
LABELS = ("red", "green", "blue", '"light blue"', '"a # b"', "grün", "other")
_SPARSE_RATES = {(2, 2): [[0, 1], [0, 0]], (3, 3): [[-1, 0.5, 0.5], [0, 0, 1], [0, 2, 0]]}


@dataclass(frozen=True)
class Variable:
    """`kind` is "real", "count" or "categorical". A categorical has `values`, unless its alphabet is `*`.

    A parameter per node is read as a variable is, and has the role "param". A real or count state counts as
    `hidden` if it may depend on a latent class. A bag has `many`; one of its members is read as `member`.
    A variable is `in_source` as a generator's target sees it.
    """

    name: str
    role: str
    kind: str
    shape: tuple = ()
    values: tuple = ()
    optional: bool = False
    per_link: bool = False
    frontier: str | None = None
    hidden: bool = False
    per_structure: bool = False
    gaussian: bool = False
    many: bool = False
    member: str | None = None
    in_source: bool = False

    @property
    def secrecy(self):
        """0 if it is known, 1 if it is known once the latent classes are, and otherwise 2."""
        return self.hidden * (1 if self.per_structure or self.kind != "categorical" else 2)

    @property
    def axis(self):
        """The axis that it indexes: a size, or the name of a `*` alphabet."""
        return len(self.values) or self.name

    @property
    def numbered(self):
        return self.values[:1] == ("0",)


@dataclass(frozen=True)
class Shared:
    """A `let` or a `fn` argument, with the freedoms that its value took."""

    name: str
    sort: object
    shifted: bool
    squashed: bool
    hidden: int
    local: bool


@dataclass(frozen=True)
class Scope:
    """Where an expression stands.

    It may read the `settled` variables through any shift. Those of its own `component` it reads through
    shifts in `direction`, or in place if they are `earlier`; and reals among them only where `squashed`, that
    is, under a bounded function, so that no recursion can blow up. Unless it is `local`, it belongs to no
    node, and reads the variables of nodes only at its `node_links`. It may read the `members` of the bags
    that it stands in a reduction over, and the fact `round` if it is `in_round`.
    """

    depth: int
    settled: tuple
    component: tuple = ()
    earlier: tuple = ()
    direction: str = "flat"
    shifted: bool = True
    squashed: bool = False
    links: tuple = ()
    arguments: tuple = ()
    local: bool = True
    node_links: tuple = ()
    members: tuple = ()
    in_round: bool = False

    def unbound(self, **changes):
        """The scope of a `let` or of a function's body, which sees no variable of a reduction."""
        return replace(self, links=(), node_links=(), members=(), in_round=False, **changes)

    def deeper(self, **changes):
        return replace(self, depth=self.depth - 1, **changes)

    @property
    def hidden(self):
        """The highest `secrecy` of a variable that it may read."""
        return max((variable.secrecy for variable in (*self.settled, *self.component)), default=0)

    def allows(self, shared):
        freedoms = ("shifted", "squashed", "hidden", "local")
        return all(getattr(self, freedom) >= getattr(shared, freedom) for freedom in freedoms)


def _is_small(axes):
    return 0 < len(axes) < 3 and all(size in (1, 2, 3) for size in axes)


class TooLong(Exception):
    """A draft has so many terms that it is not worth finishing."""


class Draft(random.Random):
    """The statements so far, and the source of all choices."""

    def __init__(self, seed, theme, favoured, length):
        super().__init__(seed)
        self._terms_left = length // 16
        """A term takes more characters than that, with its share of the declarations."""
        self.favoured = favoured
        """The choices that `pick` makes far more often than their weights say."""
        self.theme, self.causal = theme, theme == "long" or self.chance(0.2)
        """Only a causal model shares equal substructures, and few are causal by chance."""
        self.kind = self.pick(nodes=0.6 * (theme != "long"), sequences=3, trees=8, dags=5)
        self.outdegree = {"nodes": None, "sequences": 1}.get(self.kind, self.choice((None, 1, 2, 2, 2, 3, 5)))
        self.has_parent = self.kind in ("sequences", "trees") and not self.causal
        self.sizes = self.sample(LONG_SIZES, 2) if theme == "long" else self.sample(AWKWARD_SIZES, 3)
        self.statements, self.lets = [], []
        self.pools = False
        """Whether it may reduce over `nodes`."""
        self.neighbors, self.oriented = False, True
        """Whether it may reduce over `neighbors`; and whether it may tell children from parents."""
        self.in_target, self.hidden_in_place = False, False
        """Whether it is at a generated node; and whether it may then read hidden variables only there."""
        self._spare = self.sample(AWKWARD_NAMES.split(), self.choice((0, 0, 20, 70)))
        self._spare += [STAND_IN] * self.chance(0.2)
        self.hidden_reads = 0
        """How many more the present equation may make: its table is exponential in them."""
        self._count = 0
        self._parameters, self._constants = {}, {}
        # Each model leans on some constructs and lacks others, which reaches more than one even mixture does.
        self._leanings = {}

    @property
    def height(self):
        """A fact that is 0 at some nodes, and that the class has."""
        if self.in_target:
            return "depth"
        return "height" if self.oriented and self.kind != "graphs" else "degree"

    def chance(self, probability):
        return self.random() < probability

    def pick(self, **weights):
        raised = [weight * (12 if choice in self.favoured else 1) for choice, weight in weights.items()]
        return self.choices(list(weights), raised)[0]

    def form(self, forms):
        """One of some templates. A favoured `name(` far more often picks one that calls that function."""
        calls = [choice for choice in self.favoured if choice.endswith("(")]
        return self.choices(forms, [1 + len(forms) * any(call in form for call in calls) for form in forms])[
            0
        ]

    def spend(self):
        """Count one more term."""
        self._terms_left -= 1
        if self._terms_left < 0:
            raise TooLong

    def lean(self, **weights):
        """As `pick`, with this model's own liking for each choice."""
        for choice in weights:
            if choice not in self._leanings:
                self._leanings[choice] = self.choice((0.05, 1, 1, 3))
        return self.pick(**{choice: weight * self._leanings[choice] for choice, weight in weights.items()})

    def name(self, stem):
        self._count += 1
        return self._spare.pop() if self._spare and self.chance(0.6) else f"{stem}{self._count}"

    def rename(self, *, never, also):
        """Change the awkward names that are left."""
        self._spare = [name for name in self._spare if name not in never] + also * bool(self._spare)

    def add(self, name, template, *parts):
        self.statements.append(Statement(name, fill(template, *parts)))

    def size(self):
        return self.choice(self.sizes)

    def constant(self, value):
        """A number, now and then under the name of a `const`."""
        if not isinstance(value, int) or self.chance(0.85):
            return str(value)
        if value not in self._constants:
            name = self._constants[value] = self.name("n")
            self.add(name, f"const {name} = {self.choice((value, f'{2 * value + 2} // 2 - 1'))}")
        return self._constants[value]

    def parameter(self, axes, kind="real"):
        """The name of a parameter, which is often one that serves elsewhere too."""
        known = self._parameters.setdefault((kind, axes), [])
        if known and self.chance(0.55):
            return self.choice(known)
        name = self.name("W" if len(axes) > 1 else "p")
        known.append(name)
        starts = {"real": ("0.25", "uniform(-1, 1)", "normal(0, 0.3)"), "positive": ("2", "uniform(1, 2)")}
        start = f" = {self.choice(starts[kind])}" if kind in starts and self.chance(0.15) else ""
        if kind == "simplex" and axes == (3,) and self.chance(0.3):
            start = self.choice((" = [0.25, 0.25, 0.5]", " = [0.5, 0, 0.5]"))
        if kind == "simplex" and axes == (2, 2) and self.chance(0.3):
            start = " = [[0.5, 0.5],\n[0, 1]]"
        if kind == "generator" and axes in _SPARSE_RATES and self.chance(0.4):
            start = f" = {_SPARSE_RATES[axes]}"
        if "listed start" in self.favoured and kind in ("real", "positive", "simplex") and _is_small(axes):
            start = f" = {self._listed(axes, kind)}"
        fixed = " fixed" if self.chance(0.08) else ""
        shape = f"[{', '.join(map(self.constant, axes))}]" if axes else ""
        twin = f", {name}_twin" * self.chance(0.03)
        remark = '  # "a remark" (' * self.chance(0.03)
        self.add(name, f"param {name}{twin} : {kind}{shape}{start}{fixed}{remark}")
        return name

    def _listed(self, axes, kind):
        """A nested list. In a simplex, one entry of a row is often zero."""
        if len(axes) > 1:
            return [self._listed(axes[1:], kind) for _ in range(axes[0])]
        row = [{1: [1], 2: [0.5, 0.5], 3: [0.25, 0.25, 0.5]}[axes[0]]]
        row += [[0, *self._listed((axes[0] - 1,), "positive")]] if kind == "simplex" and axes[0] > 1 else []
        return self.sample(self.choice(row), axes[0])

    def parameters(self):
        """The name, kind and axes of each parameter."""
        return [(name, kind, axes) for (kind, axes), names in self._parameters.items() for name in names]
