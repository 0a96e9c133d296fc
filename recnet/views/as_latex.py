"""A model's equations, typeset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sympy.printing.latex import LatexPrinter

from recnet.views import tex_text
from recnet.views.as_mathml import mathml
from recnet.views.formulas import statements
from recnet.views.notation import SIGNS
from recnet.views.spelling import header_text
from recnet.views.unfolded import takes_pairs
from recnet_dsl import Network
from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.network.expressions import walk
from recnet_dsl.span import Span

_HEADINGS = {
    "Constants": ("const",),
    "Functions": ("fn",),
    "Distributions": ("distribution",),
    "Before the first round": ("start",),
    "At each node": ("let", "equation", "penalty"),
    "At each node of the source": ("source",),
    "At each end of each link": ("per link",),
    "Once for each structure": ("per structure",),
    "At each node of the target": ("target",),
    "Where a shift finds no node": ("frontier",),
    "Priors": ("prior",),
}
_ROWS_ON_A_PAGE = 30
_PREAMBLE = rf"""\documentclass{{article}}
\usepackage[margin=2cm]{{geometry}}
\usepackage{{amsmath,graphicx}}
{tex_text.TYPEWRITER}
% Cases cannot be broken, so those wider than a line are shrunk.
\newsavebox{{\casesbox}}
\renewenvironment{{cases}}
  {{\begin{{lrbox}}{{\casesbox}}$\left\{{\def\arraystretch{{1.3}}\begin{{array}}{{@{{}}l@{{\quad}}l@{{}}}}}}
  {{\end{{array}}\right.$\end{{lrbox}}%
   \ifdim\wd\casesbox>.9\linewidth\resizebox{{.9\linewidth}}{{!}}{{\usebox\casesbox}}\else\usebox\casesbox\fi}}
% An equation, which may break after an operator.
\newcommand{{\eq}}[1]{{\par\medskip\noindent\hangindent=3em $\displaystyle #1$\par}}
\raggedright"""


@dataclass(frozen=True, slots=True)
class Equation:
    """One statement of a model."""

    span: Span
    """Its place in `network.text`. That of a default local function is the last edge into its variable."""
    latex: str
    """Its LaTeX, for math mode with `amsmath`."""
    mathml: str
    """A `<math>` element, with all text escaped."""
    kind: str
    """One of const, fn, distribution, let, equation, start, prior, penalty and frontier."""
    names: tuple[str, ...]
    """The names that it defines."""


def equations(network: Network) -> list[Equation]:
    """Each statement that defines something, in the order of the text."""
    printer = _Latex({"order": "none"})
    with deep_recursion():
        return [
            Equation(s.span, printer.doprint(s.formula), mathml(s.formula), s.kind, s.names)
            for s in statements(network)
        ]


def render(network: Network) -> str:
    """A whole document, for pdflatex."""
    signature, found = network.signature, equations(network)
    title = tex_text.as_text(f"{signature.name} {header_text(network)}")
    lines = [_PREAMBLE, r"\begin{document}", rf"\section*{{{title}}}"]
    sorts = [_sort(equation, network) for equation in found]
    if takes_pairs(network):
        sorts = list(_by_side(found, sorts, network))
    for heading, kinds in _HEADINGS.items():
        chosen = [equation for equation, sort in zip(found, sorts, strict=True) if sort in kinds]
        if body := [rf"\eq{{{equation.latex}}}" for equation in chosen]:
            lines += ["", rf"\subsection*{{{heading}}}", *body]
    return "\n".join([*lines, r"\end{document}", ""])


def _sort(equation: Equation, network: Network) -> str:
    """The kind of a statement, or the place of the variables that it defines, if that is no node."""
    if equation.kind != "equation":
        return equation.kind
    variables = [network.variables[name] for name in equation.names]
    if all(variable.per_structure for variable in variables):
        return "per structure"
    return "per link" if all(variable.per_link for variable in variables) else "equation"


def _by_side(found: list[Equation], sorts: list[str], network: Network) -> Iterator[str]:
    """Each sort, with a side in the place of those at the nodes. A `let` goes with its first reader."""
    own = (*network.equations.values(), *network.starts.values())
    values = [eq.value for eq in own if network.variables[eq.target].side == "source"]
    lines = {part.span.line for part in walk(*values)}
    for equation, sort in zip(found, sorts, strict=True):
        if sort == "equation":
            yield network.variables[equation.names[0]].side or sort
        elif sort in ("let", "penalty"):
            is_read = lines.intersection(range(equation.span.line, equation.span.end_line + 1))
            yield "source" if sort == "let" and is_read else "target"
        else:
            yield sort


class _Latex(LatexPrinter):  # type: ignore[misc]
    """sympy's printer, taught the classes of `notation`."""

    def _rows(self, rows: Any) -> str:
        return r" \\ ".join([" & ".join([self._print(cell) for cell in row.args]) for row in rows])

    def _print_Word(self, word: Any) -> str:
        text, style = (part.name for part in word.args)
        if style == "name":
            return tex_text.as_name(text)
        if style == "number":
            plain = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
            return rf"\text{{{plain}}}" if "e" in plain.lower() else plain
        if style == "words":
            return rf"\text{{{text}}}"
        return rf"\{'texttt' if style == 'label' else 'mathrm'}{{{tex_text.as_text(text)}}}"

    def _print_Sign(self, sign: Any) -> str:
        return SIGNS[sign.args[0].name][0]

    def _print_Row(self, row: Any) -> str:
        return " ".join([self._print(part) for part in row.args])

    def _print_Fenced(self, fenced: Any) -> str:
        # TeX breaks no line between \left and \right, so those are kept for what cannot break anyway.
        (left, right), inner = fenced.args[0].name, self._print(fenced.args[1])
        if inner.startswith((r"\begin", r"\left[")):
            return rf"\left{left}{inner}\right{right}"
        if r"\begin" in inner:
            return rf"\Biggl{left}{inner}\Biggr{right}"
        if any(tall in inner for tall in (r"\frac", r"\limits")):
            return rf"\Bigl{left}{inner}\Bigr{right}"
        return f"{left}{inner}{right}"

    def _print_Fraction(self, fraction: Any) -> str:
        return r"\frac{{{}}}{{{}}}".format(*[self._print(part) for part in fraction.args])

    def _print_Subscript(self, scripted: Any) -> str:
        return "{}_{{{}}}".format(*[self._print(part) for part in scripted.args])

    def _print_Superscript(self, scripted: Any) -> str:
        return "{}^{{{}}}".format(*[self._print(part) for part in scripted.args])

    def _print_Ranging(self, ranging: Any) -> str:
        return r"\mathop{{{}}}\limits_{{{}}}".format(*[self._print(part) for part in ranging.args])

    def _print_Cases(self, cases: Any) -> str:
        pages = [cases.args[at : at + _ROWS_ON_A_PAGE] for at in range(0, len(cases.args), _ROWS_ON_A_PAGE)]
        return r" \cdots\allowbreak ".join([rf"\begin{{cases}} {self._rows(p)} \end{{cases}}" for p in pages])

    def _print_Grid(self, grid: Any) -> str:
        columns = "c" * len(grid.args[0].args)
        return rf"\left[\begin{{array}}{{{columns}}} {self._rows(grid.args)} \end{{array}}\right]"

    def _print_Negated(self, negated: Any) -> str:
        return f"-{self._print(negated.args[0])}"
