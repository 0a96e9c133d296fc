"""Where the copies of one edge of a recursive network come from, in one structure and one round."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from recnet.encoding.skeleton import End, Skeleton, Slots, position_of
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Edge, Network
from recnet_dsl.network.shifts import NEUTRAL, Link, Shift, Step


class Read(NamedTuple):
    """One read of an edge's source."""

    place: int | End | None
    """The node or the end of a link that it reaches, or nil."""
    shift: Shift
    """The way there, with each link replaced by its position."""


class _Route(NamedTuple):
    """A way in which an equation reads a variable: through `shift`, or at an end of the link `along`."""

    shift: Shift
    along: Link | None = None
    far: bool = False
    own: Link | None = None
    """The link of an equation per link, which stands for the link of the target's vertex."""


def on_links(variable: Variable) -> bool:
    """Whether a variable has its vertices at the ends of links. An input per link has them at the nodes."""
    return variable.per_link and variable.role == "state"


def reads_along(
    edge: Edge, network: Network, skeleton: Skeleton, places: Iterable[int | End | None]
) -> Iterator[tuple[int | End | None, Read]]:
    """Each of the `places` of the edge's target, with each read that it makes along the edge."""
    routes, only = list(_routes(edge, network)), network.signature.structures.outdegree == 1
    for place in places:
        node, seen = place.node if isinstance(place, End) else place, set()
        for route in routes:
            steps = (route.along, *(step.position for step in route.shift.steps))
            links = list(dict.fromkeys(link for link in steps if isinstance(link, Link)))
            choices = [
                [skeleton.slot_at(place)]
                if isinstance(place, End) and link == route.own
                else skeleton.slots(link, node)
                for link in links
            ]
            # A read outside all reductions has one choice, the empty one.
            for choice in product(*choices):
                slots = dict(zip(links, choice, strict=True))
                # Under `positions`, each position has an edge of its own.
                if route.far and position_of(route.shift.steps[0], slots) != choice[0].position:
                    continue
                read = _follow(route, skeleton, node, slots, only=only)
                if (read, choice) not in seen:
                    seen.add((read, choice))
                    yield place, read


def _routes(edge: Edge, network: Network) -> Iterator[_Route]:
    """An edge does not say which link it means. The equation does."""
    source, target = network.variables[edge.source], network.variables[edge.target]
    if not (on_links(source) or on_links(target)):
        yield _Route(edge.shift)
        return
    equation = (network.starts if edge.start else network.equations)[target.name]
    for expr in e.walk(equation.value):
        if isinstance(expr, e.Read) and expr.variable == source.name:
            if (shift := _as_in(edge.shift, expr.shift)) is not None:
                yield _Route(shift, own=equation.link)
        elif isinstance(expr, e.LinkRead) and expr.variable == source.name:
            if not on_links(source):
                yield _Route(NEUTRAL)
            elif (route := _to_end(edge, expr)) is not None:
                yield route._replace(own=equation.link)


def _to_end(edge: Edge, read: e.LinkRead) -> _Route | None:
    """The route of the read of a state per link, if `edge` stands for it."""
    if not read.far:
        return None if edge.shift.steps else _Route(NEUTRAL, read.link)
    shift = _as_in(edge.shift, Shift((read.link.step,)))
    return None if shift is None else _Route(shift, read.link, far=True)


def _as_in(declared: Shift, read: Shift) -> Shift | None:
    """The shift of an edge, with the links of a read that it stands for. It is None for any other read."""
    if len(declared.steps) != len(read.steps):
        return None
    steps = []
    for ours, theirs in zip(declared.steps, read.steps, strict=True):
        linked = isinstance(theirs.position, Link) and theirs.position.range != "positions"
        if isinstance(theirs.position, Link):
            fits = isinstance(ours.position, Link) == linked
        else:
            fits = ours.position == theirs.position
        if ours.to != theirs.to or not fits:
            return None
        steps.append(theirs if linked else ours)
    return Shift(tuple(steps))


def _follow(route: _Route, skeleton: Skeleton, node: int | None, slots: Slots, *, only: bool) -> Read:
    shift = route.shift
    if slots and not shift.over_nodes:
        shift = Shift(tuple(_concrete(step, slots, only=only) for step in shift.steps))
    if route.along is None:
        return Read(skeleton.follow(route.shift, node, slots)[0], shift)
    return Read(slots[route.along].end(far=route.far), shift)


def _concrete(step: Step, slots: Slots, *, only: bool) -> Step:
    to = step.to
    if to == "neighbor" and isinstance(step.position, Link):
        to = "parent" if slots[step.position].side else "child"
    return Step(to, position_of(step, slots), only)
