"""Equations as MathML Core, which browsers set without a script. sympy's own printer goes beyond Core."""

from html import escape
from typing import Any

import sympy
from sympy.printing.printer import Printer

from recnet.views.notation import SIGNS, Negated, Subscript
from recnet.views.unfolded import printable

_MINUS = f"<mo>{SIGNS['-'][1]}</mo>"
_RELATIONS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "<": "&lt;", ">": "&gt;"}
_WORDS = {
    "name": '<mi style="font-style:italic;text-transform:none">{}</mi>',
    "builtin": '<mi mathvariant="normal">{}</mi>',
    "label": '<mtext style="font-family:monospace">{}</mtext>',
    "number": "<mn>{}</mn>",
    "words": "<mtext>{}</mtext>",
}
_CELL = '<mtd style="text-align:left;text-align:-webkit-left">'


def mathml(formula: Any) -> str:
    """The formula as one `<math>` element."""
    return f'<math displaystyle="true">{_MathML().doprint(formula)}</math>'


class _MathML(Printer):  # type: ignore[misc]
    """A printer of MathML, each of whose methods gives exactly one element."""

    def _element(self, tag: str, *parts: Any) -> str:
        return f"<{tag}>{''.join([p if isinstance(p, str) else self._print(p) for p in parts])}</{tag}>"

    def _fenced(self, fences: str, inner: Any) -> str:
        text = self._print(inner)
        tall = any(tag in text for tag in ("<mfrac", "<mtable", "<munder"))
        left, right = (f'<mo stretchy="{str(tall).lower()}">{fence}</mo>' for fence in fences)
        return self._element("mrow", left, text, right)

    def _table(self, rows: Any, cell: str = "<mtd>") -> str:
        lines = ["".join([f"{cell}{self._print(entry)}</mtd>" for entry in row.args]) for row in rows]
        return self._element("mtable", *[f"<mtr>{line}</mtr>" for line in lines])

    def _print_Word(self, word: Any) -> str:
        text, style = (part.name for part in word.args)
        if style == "name" and len(text) == 1:
            return f"<mi>{text}</mi>"
        text = escape(printable(text))
        return _WORDS[style].format(text.replace(" ", "\N{NO-BREAK SPACE}") if style == "words" else text)

    def _print_Sign(self, sign: Any) -> str:
        key = sign.args[0].name
        space = ' rspace="0.17em"' * (key == "@")
        return f"<mo{space}>{SIGNS[key][1]}</mo>"

    def _print_Row(self, row: Any) -> str:
        return self._element("mrow", *row.args)

    def _print_Fenced(self, fenced: Any) -> str:
        return self._fenced(fenced.args[0].name, fenced.args[1])

    def _print_Fraction(self, fraction: Any) -> str:
        return self._element("mfrac", *fraction.args)

    def _print_Subscript(self, scripted: Any) -> str:
        return self._element("msub", *scripted.args)

    def _print_Superscript(self, scripted: Any) -> str:
        base, mark = scripted.args
        if isinstance(base, Subscript):
            return self._element("msubsup", *base.args, mark)
        return self._element("msup", base, mark)

    def _print_Ranging(self, ranging: Any) -> str:
        return self._element("munder", *ranging.args)

    def _print_Cases(self, cases: Any) -> str:
        return self._element("mrow", "<mo>{</mo>", self._table(cases.args, _CELL))

    def _print_Grid(self, grid: Any) -> str:
        return self._element("mrow", "<mo>[</mo>", self._table(grid.args), "<mo>]</mo>")

    def _print_Negated(self, negated: Any) -> str:
        return self._element("mrow", _MINUS, *negated.args)

    def _print_Add(self, total: Any) -> str:
        parts = [total.args[0]]
        for term in total.args[1:]:
            parts += [_MINUS, -term] if isinstance(term, Negated) else ["<mo>+</mo>", term]
        return self._element("mrow", *parts)

    def _print_Pow(self, power: Any) -> str:
        if power.exp is sympy.S.Half:
            return self._element("msqrt", power.base)
        return self._element("msup", *power.args)

    def _print_Abs(self, value: Any) -> str:
        return self._fenced("||", value.args[0])

    def _print_floor(self, value: Any) -> str:
        return self._fenced("⌊⌋", value.args[0])

    def _print_Relational(self, relation: Any) -> str:
        return self._element("mrow", relation.lhs, f"<mo>{_RELATIONS[relation.rel_op]}</mo>", relation.rhs)
