"""Shifts, and the reads of variables that a scope allows."""

from dataclasses import dataclass

from tests.random_models.draft import Variable

_WAYS = {"parents": "down"}


@dataclass(frozen=True)
class Read:
    """`shifted` says that it may meet the frontier."""

    variable: Variable
    text: str
    shifted: bool

    @property
    def nil(self):
        """Whether it can be nil."""
        return self.variable.optional or (self.shifted and self.variable.frontier is None)


def ranges(draft):
    """What a reduction may run over."""
    if draft.kind == "nodes" or draft.in_target:
        return []
    if not draft.oriented:
        return ["neighbors"]
    return [
        *["neighbors"] * 4 * draft.neighbors,
        "children",
        "children",
        *["parents"] * (not draft.causal),
        *["positions"] * 2 * bool(draft.outdegree),
    ]


def random_read(draft, scope, wanted, *, bag=False):
    """A read of a variable, or of a `bag`, for which `wanted` holds; or None if the scope has none."""
    recursive = [v for v in scope.component if scope.squashed or v.kind != "real"]
    variables = [
        v for v in (*scope.settled, *recursive * 3, *scope.members * 3) if wanted(v) and v.many == bag
    ]
    variables += [v for v in variables if v.hidden] * 2
    draft.shuffle(variables)
    read = _first_read(draft, scope, [v for v in variables if draft.hidden_reads > 0 or not v.hidden])
    if read and read.variable.hidden:
        draft.hidden_reads -= 2 if "[" in read.text else 1
    return read


def _first_read(draft, scope, variables):
    for variable in variables:
        if variable.member:
            return Read(variable, variable.member, False)
        if variable.per_link:
            if scope.links:
                link, over = draft.choice(scope.links)
                text = f"{variable.name}[{link}]"
                if variable.role == "state" and scope.shifted and draft.chance(0.5):
                    text = f"({along(link, over)} {text})"
                return Read(variable, text, over == "positions")
            continue
        own = variable in scope.component
        if variable.per_structure or (variable.role == "param" and scope.local):
            return Read(variable, variable.name, False)
        poolable = scope.node_links and not own and variable.secrecy < 2 and variable.role != "param"
        poolable = poolable and variable.in_source == draft.in_target
        if poolable and (not scope.local or variable.in_source or draft.chance(0.7)):
            return Read(variable, f"{variable.name}[{draft.choice(scope.node_links)}]", False)
        if not scope.local or variable.in_source:
            continue
        neutral = not own or variable in scope.earlier
        shifted = scope.shifted and not (variable.hidden and draft.hidden_in_place)
        if shifted and not (neutral and draft.chance(0.2 if scope.links else 0.55)):
            direction = scope.direction if own else "any"
            steps, safe = random_path(draft, scope.links, direction, random=is_random(variable))
            if steps:
                return Read(variable, f"({steps} {variable.name})", not safe)
        if neutral:
            return Read(variable, f"(q^0 {variable.name})" if draft.chance(0.02) else variable.name, False)
    return None


def is_random(variable):
    """Whether it is drawn at each node, and so may be read along no cycle."""
    return variable.gaussian or variable.secrecy == 2


def along(link, over):
    """The shift to the other end of a link."""
    return f"q[{link}]" if over in ("parents", "neighbors") else f"q[{link}]^-1"


def random_path(draft, links, direction, *, random=False):
    """A run of shifts, which may be empty, and whether it is sure to find a node."""
    if random and draft.kind == "graphs":
        return "", False
    ways = {"any": ("up", "down"), "flat": ()}.get(direction, (direction,))
    plain = [step for way in ways for step in _steps(draft, way)]
    linked = [
        (along(link, over), over != "positions")
        for link, over in links
        if (direction == "any" and not random if over == "neighbors" else _WAYS.get(over, "up") in ways)
    ]
    first, safe = "", False
    if linked and (not plain or draft.chance(0.85)):
        first, safe = draft.choice(linked)
    elif plain:
        first = draft.choice(plain)
    if first and plain and draft.chance(0.15):
        more = plain + [step for step, _ in linked if step.endswith("^-1")] * 4
        return " ".join([*draft.choices(more, k=draft.choice((1, 1, 2))), first]), False
    return first, safe


def _steps(draft, way):
    """States that read their children are computed on the way "up"."""
    if draft.kind == "nodes" or not draft.oriented:
        return []
    positions = range(1, (draft.outdegree or 3) + 1)
    if draft.in_target:
        earlier = ["q", "elder", "previous"] * 4 + ["q^2", "elder^2", "previous^2"]
        return [*earlier, *(f"q{position}" for position in positions)] if way == "down" else []
    if way == "down":
        return ["q"] * 10 + ["q^2"] + [f"q{position}" for position in positions] if draft.has_parent else []
    steps = [f"q{position}^-1" for position in positions] * 3 + ["q1^-2", "q_1^{-1}"]
    return steps + {1: ["q^-1"] * 4 + [f"q^-{draft.constant(3)}"], 2: ["qL^-1", "qR^-1", "q_R^-1"]}.get(
        draft.outdegree, []
    )
