"""This module relates the lines of a model, its edges and equations, and the code made from them."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from recnet.compiler.codegen.names import comment
from recnet.views.page.tracing import TracedCode, cited_lines
from recnet.views.spelling import notes_on
from recnet_dsl import Network
from recnet_dsl.diagnostics.report import Report
from recnet_dsl.network.expressions import Param, walk
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_statements
from recnet_dsl.span import Span


@dataclass
class _Passage:
    """The lines `first` to `last` of the code, under a comment that cites one line of the model."""

    cites: int
    function: str
    first: int
    last: int


def links(network: Network, code: TracedCode) -> dict[str, Any]:
    """The relations that the page's script needs.

    Edges go by index in `network.edges`, and lines by number.
    """
    statements = parse_statements(network.text, Report(network.text, network.file))
    passages = _passages(network, code.source.split("\n"))

    # A variable's code is cited by its equation, and by each `let` and `fn` that this uses.
    cited: dict[str, set[int]] = {name: set() for name in network.variables}
    uses: dict[str, set[str]] = {name: set() for name in network.variables}
    for name, equation in (*network.equations.items(), *network.starts.items()):
        parts = list(walk(equation.value))
        cited[name] |= {*_lines(equation.span), *(part.span.line for part in parts if part.operands())}
        cited[name] |= cited_lines(equation)
        uses[name] |= {part.name for part in parts if isinstance(part, Param)}

    def about(statement: syntax.Node) -> dict[str, Any]:
        own = _lines(statement.span)
        names = [name.text for name in getattr(statement, "names", ())]
        edges = [i for i, edge in enumerate(network.edges) if edge.span.line in own]
        if isinstance(statement, syntax.Edge):
            names = [name.text for name in statement.targets]
            return {"lines": own, "edges": edges, "defines": names, "variables": []}
        if isinstance(statement, syntax.Equation | syntax.Start):
            names, is_start = [t.name.text for t in statement.targets], isinstance(statement, syntax.Start)
            edges = [i for i, e in enumerate(network.edges) if e.target in names and e.start == is_start]
        if isinstance(statement, syntax.Variable | syntax.Frontier | syntax.Equation | syntax.Start):
            variables = [name for name in names if name in network.variables]
            return {"lines": own, "edges": edges, "defines": variables, "variables": variables}
        users = [v for v in network.variables if cited[v].intersection(own) or uses[v].intersection(names)]
        return {"lines": own, "edges": edges, "defines": users, "variables": []}

    return {
        "variables": [
            {
                "name": name,
                "role": variable.role,
                "hidden": variable.hidden,
                "cited": sorted(cited[name]),
                "notes": notes_on(variable, network),
            }
            for name, variable in network.variables.items()
        ],
        "edges": [
            {
                "source": edge.source,
                "target": edge.target,
                "shift": str(edge.shift),
                "notes": ["over neighbors"] * edge.shift.over_neighbors + ["for the start"] * edge.start,
                "lines": _lines(edge.span),
                "code": own_code,
            }
            for edge, own_code in zip(network.edges, code.edges, strict=True)
        ],
        "statements": [about(statement) for statement in statements],
        "passages": [asdict(passage) for passage in passages],
    }


def _lines(span: Span) -> list[int]:
    return list(range(span.line, span.end_line + 1))


def _passages(network: Network, code: list[str]) -> list[_Passage]:
    file = Path(network.file).name
    citations = {comment(f"{file}:{n} {line}"): n for n, line in enumerate(network.text.split("\n"), 1)}
    passages: list[_Passage] = []
    function, inside = "", False
    for number, line in enumerate(code, 1):
        if header := re.match(r"cdef \w+ (\w+)\(", line):
            function = header[1]
        if line.strip() in citations:
            passages.append(_Passage(citations[line.strip()], function, number, number))
            inside = True
        elif inside := inside and bool(line):
            passages[-1].last = number
    return passages
