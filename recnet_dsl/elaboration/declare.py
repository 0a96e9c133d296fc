"""The header, and the declarations of variables."""

from dataclasses import replace
from typing import Any

from recnet_dsl.declarations import Rounds, StructureClass, Variable
from recnet_dsl.diagnostics.report import Mistake, Reported, listed
from recnet_dsl.elaboration.context import AxisKind, Context
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.indexing import with_nil
from recnet_dsl.elaboration.modifiers import check_modifiers
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.sides import side_of
from recnet_dsl.elaboration.values import constant_integer, describe
from recnet_dsl.limits import limits
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Integer, Open, Real, Shape, Size, VariableType

_IMPLIED: dict[str, dict[str, int]] = {
    "nodes": {"outdegree": 0, "indegree": 0},
    "sequences": {"outdegree": 1, "indegree": 1},
    "trees": {"indegree": 1},
    "dags": {},
    "graphs": {},
}
_LARGEST_SIZE = 2**31 - 2
"""Codes and positions are 32-bit integers, and a `?` axis has one entry more."""


def declare_header(elaborator: Elaborator, header: syntax.Header) -> None:
    context = elaborator.context
    if header.over:
        context.header["kind"] = header.over.kind.span
        with context.report.attempt():
            context.structures = _class_of(elaborator, header.over, context.header)
    if (written := header.generates) is None:
        return
    context.header["targets"] = written.span
    context.header.setdefault("kind", written.kind.span)
    targets = _class_of(elaborator, written, {})
    if targets.kind != "trees" or targets.outdegree == 0:
        message = "a model generates `trees`, whose nodes may have children"
        help = "a sequence is a tree with `outdegree = 1`, and is generated from its last step back"
        raise Mistake("RN004", written.span, message, help=help)
    context.targets = targets
    context.structures = context.structures if header.over else targets


def _class_of(
    elaborator: Elaborator, written: syntax.StructureClass, places: dict[str, Span]
) -> StructureClass:
    """The class that is `written`. The places of its bounds are entered in `places`."""
    context, kind = elaborator.context, written.kind
    if kind.text not in _IMPLIED:
        help = context.report.suggest(kind.text, _IMPLIED) or f"the classes are {listed(_IMPLIED, 'and')}"
        raise Mistake("RN001", kind.span, f"there is no class of structures `{kind.text}`", help=help)
    implied = _IMPLIED[kind.text]
    bounds = dict(implied)
    for bound in written.bounds:
        name = bound.name.text
        if name not in ("outdegree", "indegree"):
            help = context.report.suggest(name, ["outdegree", "indegree"]) or "use `outdegree` or `indegree`"
            raise Mistake("RN002", bound.name.span, f"unknown bound `{name}`", help=help)
        if name in places:
            notes = [(places[name], "first here")]
            raise Mistake("RN003", bound.name.span, f"`{name}` is given twice", "again here", notes=notes)
        places[name] = bound.span
        bounds[name] = _size(elaborator, bound.value, f"the {name}", 0)
        if bounds[name] != implied.get(name, bounds[name]):
            message = f"the {name} of {kind.text} is {implied[name]}, not {bounds[name]}"
            help = "declare the model `over dags`" if name == "indegree" else "declare the model `over trees`"
            raise Mistake("RN004", bound.span, message, help=help)
    checked: Any = kind.text
    return StructureClass(checked, bounds.get("outdegree"), bounds.get("indegree"))


def _size(elaborator: Elaborator, node: syntax.Node, what: str, least: int = 1) -> int:
    size = constant_integer(elaborator.value(node, Scope(constant=what)), what, least)
    if size > _LARGEST_SIZE:
        limits.check(
            "memory",
            4 * size,
            f"one number for each entry of {what} at {elaborator.context.report.place(node.span)}",
        )
        raise Mistake("RN004", node.span, f"{what} can be at most {_LARGEST_SIZE:,}, not {size:,}")
    return size


def check_axes(elaborator: Elaborator, axes: tuple[syntax.Node, ...]) -> tuple[Shape, tuple[AxisKind, ...]]:
    found = []
    for axis in axes:
        assert isinstance(axis, syntax.Axis)
        with elaborator.context.report.attempt():
            found.append(_axis(elaborator, axis))
    if len(found) < len(axes):
        raise Reported
    return tuple(size for size, _ in found), tuple(kind for _, kind in found)


def _axis(elaborator: Elaborator, axis: syntax.Axis) -> tuple[Size, AxisKind]:
    context, node = elaborator.context, axis.size
    if isinstance(node, syntax.Name):
        if node.text == "position" and node.text not in context.symbols and not axis.nil:
            if context.targets and context.targets.outdegree:
                return max(context.targets.outdegree, context.known_class().outdegree or 0), "position"
            return context.outdegree(node.span, "a `position` axis"), "position"
        if node.text == "position" and node.text not in context.symbols:
            raise Mistake(
                "RN004", axis.span, "`?` follows the name of a categorical variable, not `position`"
            )
        if node.text == "round" and node.text not in context.symbols:
            help = "give the number of rounds, as in `real[3, n, n]`, and index the axis with `round`"
            raise Mistake("RN002", node.span, "`round` is no size", help=help)
        symbol = context.symbol(node, ["position"])
        statement = symbol.statement
        if isinstance(statement, syntax.Variable) and statement.type.name.text not in ("real", "count"):
            type = context.variable(node.text).type
            assert isinstance(type, Categorical)
            return (with_nil(type.size), "nil") if axis.nil else (type.size, "plain")
        if axis.nil or symbol.is_variable:
            message = (
                f"`{node.text}` is no categorical variable, so it cannot name an axis{' with `?`' * axis.nil}"
            )
            raise Mistake("RN004", axis.span, message, notes=[symbol.note])
    return _size(elaborator, node, "an axis"), "plain"


def declare_variables(elaborator: Elaborator, statements: list[syntax.Variable]) -> None:
    """Declare the variables. Categoricals come first, since the axes of the others may name them."""
    context = elaborator.context
    for categorical in (True, False):
        for statement in statements:
            if (statement.type.name.text == "categorical") == categorical:
                with context.report.attempt():
                    _declare(elaborator, statement)
        if categorical:
            _share_alphabets(context)
    for statement in statements:
        if statement.type.bracket == "{" and statement.names[0].text not in context.variables:
            context.doubtful.update(
                item.text for item in statement.type.items if isinstance(item, syntax.Name)
            )
    context.variables = {
        name: context.variables[name] for name in context.symbols if name in context.variables
    }
    for name, output in autoregressive_inputs(context).items():
        own = context.variables[name].type
        if own != output.type and {own, output.type} != {Real(), Integer()}:
            message = f"`{name}` reads the attribute of the output `{output.name}`, so it needs the same type"
            notes = [(context.symbols[output.name].span, describe(output.type))]
            context.report.add(
                Mistake("RN004", context.symbols[name].span, message, describe(own), notes=notes)
            )


def _declare(elaborator: Elaborator, statement: syntax.Variable) -> None:
    context, role = elaborator.context, statement.role
    modifiers = check_modifiers(statement.modifiers, role, context)
    if "per structure" in modifiers and (both := modifiers.pop("at supersource", None)):
        message = "an output is `per structure` or `at supersource`, not both"
        help = "`at supersource` reads the variables of that node, and `per structure` reduces over `nodes`"
        context.report.add(Mistake("RN001", both.span, message, help=help))
    for first, second in (("per link", "per structure"), ("for R rounds", "until stable")):
        if first in modifiers and (both := modifiers.pop(second, None)):
            context.report.add(Mistake("RN001", both.span, f"a state is `{first}` or `{second}`, not both"))
    type, axes = _type(elaborator, statement.type, role)
    if "many" in modifiers and isinstance(type, Real | Integer):
        message = f"only a categorical can be `many`, and this is {describe(type)}"
        help = "a bag holds labels, as in `categorical(*) many`; a list of numbers is a `real[n]`"
        raise Mistake("RN004", modifiers["many"].span, message, help=help)
    side = side_of(statement, modifiers, context)
    given, rounds = _given(elaborator, modifiers), _rounds(elaborator, modifiers)
    for name in statement.names:
        if not context.owns(statement, name):
            continue
        attribute = (
            modifiers["from"].attribute if "from" in modifiers else None if role == "state" else name.text
        )
        if type is None and attribute is None:
            message = f"`{name.text}` reads no attribute, so `categorical(*)` has no values to take"
            raise Mistake(
                "RN004", statement.type.span, message, help="give their number, or add `from ATTRIBUTE`"
            )
        context.axes[name.text] = axes
        context.variables[name.text] = Variable(
            name.text,
            role,
            type or Categorical(Open(name.text)),
            attribute,
            optional="optional" in modifiers,
            per_link="per link" in modifiers,
            at_supersource="at supersource" in modifiers,
            per_structure="per structure" in modifiers,
            given=given,
            rounds=rounds,
            many="many" in modifiers,
            side=side,
        )


def _rounds(elaborator: Elaborator, modifiers: dict[str, syntax.Modifier]) -> Rounds | None:
    if (modifier := modifiers.get("for R rounds")) is None:
        return "stable" if "until stable" in modifiers else None
    assert modifier.count
    what = "the number of rounds"
    rounds = constant_integer(elaborator.value(modifier.count, Scope(constant=what)), what, 1)
    if rounds > _LARGEST_SIZE:
        raise Mistake("RN004", modifier.count.span, f"{what} can be at most {_LARGEST_SIZE:,}")
    return rounds


def _given(elaborator: Elaborator, modifiers: dict[str, syntax.Modifier]) -> int:
    """The number of an output's first values that are conditioned on."""
    if (modifier := modifiers.get("given first")) is None:
        return 0
    assert modifier.count
    if elaborator.context.known_class().kind != "sequences":
        notes = [(elaborator.context.header["kind"], "the class is set here")]
        raise Mistake("RN004", modifier.span, "only a sequence has first values to be given", notes=notes)
    if words := next((words for words in ("at supersource", "per structure") if words in modifiers), None):
        raise Mistake("RN004", modifier.span, f"an output `{words}` has one value, and so no first ones")
    return _size(elaborator, modifier.count, "the number of given values", least=0)


def _type(
    elaborator: Elaborator, node: syntax.Type, role: str
) -> tuple[VariableType | None, tuple[AxisKind, ...]]:
    """The type, or None for `categorical(*)`, and the kind of each axis."""
    form = (node.name.text, node.bracket)
    if form in (("real", ""), ("real", "[")):
        shape, axes = check_axes(elaborator, node.items)
        for size, axis in zip(shape, node.items, strict=True):
            if isinstance(size, Open) and role == "input":
                message = f"the size of an input cannot come from the data, as that of `{size.alphabet}` does"
                raise Mistake("RN004", axis.span, message, help="give the number of its entries")
        if role == "output" and len(shape) > 1:
            raise Mistake("RN004", node.span, "a real output is a scalar or a vector")
        return Real(shape), axes
    if form == ("count", ""):
        return Integer(), ()
    if form == ("categorical", "("):
        return (
            Categorical(_size(elaborator, node.items[0], "the number of values")) if node.items else None
        ), ()
    if form == ("categorical", "{"):
        return Categorical(len(node.items), _labels(node.items)), ()
    raise unknown_type(node, _FORMS, "a variable", elaborator.context)


_FORMS = {
    "real": "`real` or `real[n]`",
    "count": "`count`",
    "categorical": "`categorical(K)`, `categorical{a, b}` or `categorical(*)`",
}
PARAMETER_FORMS = {
    "real": "`real` or `real[n, m]`",
    "positive": "`positive` or `positive[n]`",
    "probability": "`probability` or `probability[n]`",
    "simplex": "`simplex[n]`",
    "ordered": "`ordered[n]`",
    "covariance": "`covariance[n, n]`",
    "generator": "`generator[n, n]`",
}
TYPE_NAMES = tuple(_FORMS | PARAMETER_FORMS)


def unknown_type(node: syntax.Type, forms: dict[str, str], owner: str, context: Context) -> Mistake:
    name = node.name.text
    if name in forms:
        return Mistake("RN001", node.span, f"this is no form of `{name}`", help=f"write {forms[name]}")
    help = context.report.suggest(name, forms) or f"{owner} is {listed(forms)}"
    if name in TYPE_NAMES:
        return Mistake("RN004", node.name.span, f"{owner} cannot be `{name}`", help=help)
    return Mistake("RN002", node.name.span, f"unknown type `{name}`", help=help)


def _labels(items: tuple[syntax.Node, ...]) -> tuple[str, ...]:
    labels: dict[str, Span] = {}
    for item in items:
        assert isinstance(item, syntax.Name | syntax.Number | syntax.String)
        if item.text in labels:
            notes = [(labels[item.text], "first here")]
            raise Mistake(
                "RN003", item.span, f"the label `{item.text}` is listed twice", "again here", notes=notes
            )
        labels[item.text] = item.span
    return tuple(labels)


def _share_alphabets(context: Context) -> None:
    for name, output in autoregressive_inputs(context).items():
        if _is_open(context.variables[name]) and not _is_open(output):
            context.variables[name] = replace(context.variables[name], type=output.type)
    owners: dict[tuple[str | None, bool, str | None], VariableType] = {}
    for name, variable in context.variables.items():
        if _is_open(variable):
            type = owners.setdefault((variable.attribute, variable.per_link, variable.side), variable.type)
            context.variables[name] = replace(variable, type=type)


def _is_open(variable: Variable) -> bool:
    return isinstance(variable.type, Categorical) and isinstance(variable.type.size, Open)


def autoregressive_inputs(context: Context) -> dict[str, Variable]:
    """Each input that reads the attribute of an output, with the first such output.

    A generator has none, since its inputs and its outputs lie in two structures.
    """
    variables = [] if context.generates else list(context.variables.values())
    outputs = {v.attribute: v for v in reversed(variables) if v.role == "output"}
    return {
        v.name: outputs[v.attribute]
        for v in variables
        if v.role == "input" and not v.per_link and v.attribute in outputs
    }
