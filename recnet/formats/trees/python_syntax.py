"""The syntax tree of a Python function, with the names and constants at its nodes."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from recnet.formats.trees.flowgraphs import Function, Graph

WORDS = ("identifier", "attribute", "constant")

_LONGEST_DECIMAL = 1024  # bits; Python refuses to print integers that are much longer


def _constant(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > _LONGEST_DECIMAL:
        return hex(value)
    return "..." if value is ... else repr(value)


_Spelling = tuple[str, Callable[[Any], str | None]]
_NAMED: list[_Spelling] = [("identifier", lambda node: node.name)]
_VALUED: list[_Spelling] = [("constant", lambda node: _constant(node.value))]
_ARGUMENT: list[_Spelling] = [("identifier", lambda node: node.arg)]
_LISTED: list[_Spelling] = [("identifier", lambda node: ",".join(node.names))]
_SPELLINGS: dict[str, list[_Spelling]] = {
    "Name": [("identifier", lambda node: node.id)],
    "Attribute": [("attribute", lambda node: node.attr)],
    "alias": [
        ("identifier", lambda node: node.asname or node.name),
        ("attribute", lambda node: node.asname and node.name),
    ],
    "ImportFrom": [("identifier", lambda node: "." * node.level + (node.module or ""))],
    "MatchMapping": [("identifier", lambda node: node.rest)],
    "MatchClass": [("attribute", lambda node: ",".join(node.kwd_attrs))],
    **dict.fromkeys(("Constant", "MatchSingleton"), _VALUED),
    **dict.fromkeys(("arg", "keyword"), _ARGUMENT),
    **dict.fromkeys(("Global", "Nonlocal"), _LISTED),
    **dict.fromkeys(("FunctionDef", "AsyncFunctionDef", "ClassDef", "ExceptHandler"), _NAMED),
    **dict.fromkeys(("MatchAs", "MatchStar", "TypeVar", "ParamSpec", "TypeVarTuple"), _NAMED),
}


def syntax_tree(function: Function) -> Graph:
    kinds: list[str] = []
    rows: list[list[int]] = []
    words = []
    path: list[tuple[ast.AST, Iterator[ast.AST], list[int]]] = [(function, child_nodes(function), [])]
    while path:
        node, rest, children = path[-1]
        for child in rest:
            if child._fields:
                path.append((child, child_nodes(child), []))
                break
            children.append(len(kinds))
            kinds.append(type(child).__name__)
            rows.append([])
        else:
            path.pop()
            kind, number = type(node).__name__, len(kinds)
            if path:
                path[-1][2].append(number)
            kinds.append(kind)
            rows.append(children)
            for name, spell in _SPELLINGS.get(kind, ()):
                if text := spell(node):
                    words.append((number, name, text))
    return Graph(kinds, rows, [], words=tuple(words))


def child_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A faster `ast.iter_child_nodes`, whose two generators would be most of the reader's time."""
    if type(node) is ast.Name:
        return iter((node.ctx,))
    found: list[ast.AST] = []
    for name in node._fields:
        value = getattr(node, name)
        if isinstance(value, ast.AST):
            found.append(value)
        elif value and type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
    return iter(found)
