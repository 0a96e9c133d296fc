"""The labels of categorical values."""

from collections.abc import Iterable

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import describe, labels_help
from recnet_dsl.network import expressions as e
from recnet_dsl.parsing import syntax
from recnet_dsl.types import Categorical, Open, OpenLabel


def as_label(node: syntax.Node) -> syntax.Label | None:
    """The label that `node` could be read as, or None if it has not the form of one."""
    node = syntax.ungrouped(node)
    if isinstance(node, syntax.Unary) and node.op == "-" and isinstance(node.operand, syntax.Number):
        signed = syntax.Number("-" + node.operand.text)
        signed.span = node.span
        return signed
    return node if isinstance(node, syntax.Name | syntax.Number | syntax.String) else None


def open_label(label: syntax.Label, size: Open, *, assigned: bool) -> OpenLabel:
    """A number names the category that it would in the data, where `3.0` is `3`."""
    text = label.text
    if isinstance(label, syntax.Number) and not _is_integer(text):
        number = float(text)
        text = str(int(number)) if number.is_integer() and abs(number) < 2**53 else text
    return OpenLabel(size.alphabet, text, assigned)


def open_labels_in(roots: Iterable[e.Expr], context: Context) -> tuple[OpenLabel, ...]:
    """The values of open alphabets that the expressions and the frontiers name."""
    found = [variable.frontier.label for variable in context.variables.values() if variable.frontier.label]
    for expr in e.walk(*roots):
        if isinstance(expr, e.Label):
            found.append(expr.label)
        elif isinstance(expr, e.Match):
            found += [label for labels in expr.labels for label in labels]
    return tuple(dict.fromkeys(found))


class Labels:
    """An index from labels to their codes, which saves searching a long alphabet each time."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._codes: dict[int, tuple[tuple[str, ...], dict[str, int]]] = {}

    def find(self, text: str, type: Categorical) -> int | None:
        if type.labels is None:
            return None
        if id(type.labels) not in self._codes:
            self._codes[id(type.labels)] = (
                type.labels,
                {label: code for code, label in enumerate(type.labels)},
            )
        return self._codes[id(type.labels)][1].get(text)

    def value(self, label: syntax.Label, type: Categorical, *, assigned: bool) -> e.Expr:
        """The value that `label` names, for a variable to take if `assigned`, else to be compared with."""
        if isinstance(type.size, Open):
            return e.Label(open_label(label, type.size, assigned=assigned), type=type, span=label.span)
        return e.Constant(self.code(label, type), type=type, span=label.span)

    def code(self, label: syntax.Label, type: Categorical) -> int:
        """The code that `label` names. A number is the code itself, unless some labels are numbers."""
        assert isinstance(type.size, int)
        text = label.text
        if (code := self.find(text, type)) is not None:
            return code
        labels = type.labels or ()
        numbered = not labels or (isinstance(label, syntax.Number) and not any(map(_is_integer, labels)))
        if numbered and _is_integer(text) and 0 <= int(text) < type.size:
            return int(text)
        help = self._context.report.suggest(text, labels) or labels_help(type)
        raise Mistake(
            "RN004" if isinstance(label, syntax.Number) else "RN002",
            label.span,
            f"`{text}` is no value of {describe(type)}",
            "no such value",
            help=help or f"its values are 0 to {type.size - 1}",
        )

    def types_with(self, texts: list[str]) -> list[Categorical]:
        """The declared types that have all these labels."""
        types = [variable.type for variable in self._context.variables.values()]
        fitting = [
            t for t in types if isinstance(t, Categorical) and all(self.find(x, t) is not None for x in texts)
        ]
        return list(dict.fromkeys(fitting))


def _is_integer(text: str) -> bool:
    digits = text.removeprefix("-")
    return digits.isascii() and digits.isdigit() and len(digits) < 19
