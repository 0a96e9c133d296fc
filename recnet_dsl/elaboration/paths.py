"""The shifts that a class of structures has (RN105)."""

from dataclasses import dataclass

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.limits import limits
from recnet_dsl.network.shifts import Link, Shift, Step
from recnet_dsl.span import Span

_LARGEST_POSITION = 2**31 - 1
SEVERAL_PARENTS = {"dags": "a DAG", "graphs": "a graph"}
"""The classes in which a node may have several parents, each with the words for one structure."""
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


@dataclass(frozen=True, slots=True)
class Move:
    """One shift operator as written: `position` is `L`, `R`, a number, a link, or None for a bare `q`."""

    position: str | int | Link | None
    power: int
    span: Span
    word: str = ""
    """`elder` or `previous`, in the place of `q`."""


def shift_of(moves: list[Move], span: Span, context: Context, in_target: bool) -> Shift:
    """The path that `moves` walk, from the right. `in_target` tells that it does so among generated nodes."""
    length = sum(abs(move.power) for move in moves)
    limits.check("shift_steps", length, f"the shift at {context.report.place(span)}")
    steps: list[Step] = []
    for move in reversed(moves):
        if not move.power:
            continue
        step = _earlier(move, context) if in_target else _step(move, context)
        if step.to != "child" and isinstance(step.position, Link) and (steps or move.power > 1):
            message = f"`q[{step.position.name}]` follows a link of this node, so it must be the first step"
            raise Mistake("RN105", move.span, message, help="a run of shifts is walked from the right")
        steps += [step] * abs(move.power)
    return Shift(tuple(steps))


def _earlier(move: Move, context: Context) -> Step:
    """A step in the target of a generator, which must lead to a node that was generated before."""
    text, position = context.report.quote(move.span, "this shift"), move.position
    if move.power < 0 or isinstance(position, Link):
        what = "a later node" if move.word else "a child" if move.power < 0 else "along a link of a reduction"
        help = "a new node can read its parent `q`, its `elder` sibling, and the `previous` node"
        text = "this shift" if move.power < 0 and "^" not in text else text
        raise Mistake("RN116", move.span, f"{text} reads {what}, which is not yet generated", help=help)
    if move.word:
        return Step("elder" if move.word == "elder" else "previous", None)
    bound = context.targets and context.targets.outdegree
    if isinstance(position, str) and bound == 2:
        position = "LR".index(position) + 1
    if isinstance(position, str) or not (position is None or 1 <= position <= (bound or _LARGEST_POSITION)):
        notes = [(context.header["targets"], "the class of the targets")]
        raise Mistake("RN105", move.span, f"{text} names a position that the target lacks", notes=notes)
    return Step("parent", None if bound == 1 else position)


def _step(move: Move, context: Context) -> Step:
    if move.word:
        reason = (
            "but this variable belongs to the source" if context.generates else "which only a generator has"
        )
        message = f"`{move.word}` leads to an earlier node of a target, {reason}"
        help = "a source is read through `q` and its kin, as any structure is" if context.generates else None
        raise Mistake("RN105", move.span, message, "no such shift", help=help)
    structures, position, to_child = context.known_class(), move.position, move.power < 0
    outdegree = structures.outdegree
    text = context.report.quote(move.span, "this shift")

    def refused(message: str, label: str, help: str) -> Mistake:
        return Mistake("RN105", move.span, message, label, help=help, notes=[context.bound_note()])

    if isinstance(position, Link) and position.range == "nodes":
        message = f"`{position.name}` runs over `nodes`, so {text} follows no link"
        raise Mistake("RN105", move.span, message, help=f"read a variable there as `x[{position.name}]`")
    if isinstance(position, Link) and position.range == "neighbors":
        if to_child:
            message = f"`{position.name}` runs over `neighbors`, so {text} does not exist"
            help = f"write `q[{position.name}]`, which is the other end of the link whichever way it points"
            raise Mistake("RN105", move.span, message, help=help)
        return position.step
    if outdegree == 0:
        help = (
            "declare the model `over sequences`, `trees` or `dags`"
            if structures.kind == "nodes"
            else "raise it"
        )
        raise refused(f"{text} follows a link, but these nodes have none", "no such node", help)
    if isinstance(position, Link):
        if to_child == (position.range == "parents"):
            name = position.name
            message = f"`{name}` runs over `{position.range}`, so {text} does not exist"
            raise Mistake("RN105", move.span, message, help=f"write `q[{name}]{'' if to_child else '^-1'}`")
        return Step("child" if to_child else "parent", position)
    if not to_child and structures.kind in SEVERAL_PARENTS:
        raise Mistake(
            "RN105",
            move.span,
            f"{text} names the parent, but a node of {SEVERAL_PARENTS[structures.kind]} may have several",
            "no single parent",
            help="reduce over them: `sum(k in parents: q[k] x)`",
            notes=[(context.header["kind"], "the class is set here")],
        )
    if position is None and to_child and outdegree != 1:
        most = "any number" if outdegree is None else f"up to {outdegree}"
        help = "name the child, as in `q1^-1 x`, or reduce over them: `sum(k in children: q[k]^-1 x)`"
        raise refused(f"`q^-1` names the only child, but nodes may have {most}", "which child?", help)
    if isinstance(position, str):
        number = "LR".index(position) + 1
        if outdegree != 2:
            message = f"`q{position}` exists only where the outdegree is 2"
            raise refused(message, "no such child", f"use `q{number}`, or declare `outdegree = 2`")
        position = number
    if position is not None and not 1 <= position <= (outdegree or _LARGEST_POSITION):
        if position < 1 or outdegree is None:
            message = f"there is no child at position {position}"
            raise Mistake("RN105", move.span, message, "no such child", help="children count from `q1`")
        child = f"a {_ORDINALS[position - 1]} child" if position <= len(_ORDINALS) else f"child {position}"
        help = {1: "use `q1`", 2: "use `q1` or `q2`"}.get(outdegree, f"use `q1` to `q{outdegree}`")
        help += "" if structures.kind == "sequences" else f", or declare `outdegree = {position}`"
        raise refused(
            f"`q{position}` names {child}, but nodes have at most {outdegree}", "no such child", help
        )
    if to_child:
        return Step("child", position or 1, only=outdegree == 1)
    # An only child is its parent's first, so `q1` and `q` are one shift.
    return Step("parent", None if outdegree == 1 else position)
