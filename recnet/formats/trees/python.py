"""Python source: the syntax tree or the flowgraph of each function. The code is parsed, and never run."""

import ast
import codecs
import sys
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePath

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import text_column
from recnet.formats.source import Source
from recnet.formats.trees.flowgraphs import Function, Graph, flowgraph
from recnet.formats.trees.python_syntax import WORDS, child_nodes, syntax_tree
from recnet.structures.arrays import offsets_of
from recnet.structures.columns import ABSENT, Column, Text
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store


def read(source: Source, *, graph: str = "syntax", break_cycles: bool = True) -> Store:
    if graph not in ("syntax", "flow"):
        raise DataError(f'`graph` is "syntax" or "flow", not {quote(graph)}', file=source.name)
    names, lines, graphs = [], [], []
    for name, function in _functions(_module(source)):
        try:
            graphs.append(
                flowgraph(function, break_cycles=break_cycles) if graph == "flow" else syntax_tree(function)
            )
        except SyntaxError as error:
            source.reject(_invalid(source, error))
            continue
        names.append(name)
        lines.append(function.lineno)
    offsets = offsets_of([len(each.kinds) for each in graphs])
    skeleton = Skeleton(
        offsets,
        offsets_of([len(children) for each in graphs for children in each.children]),
        [
            start + child
            for each, start in zip(graphs, offsets.tolist(), strict=False)
            for child in chain.from_iterable(each.children)
        ],
        Origins.of(len(graphs), source.name, lines),
    )
    nodes: dict[str, Column] = {"kind": text_column([kind for each in graphs for kind in each.kinds])}
    functions: dict[str, Column] = {
        "name": text_column(names),
        "line": _integers(lines),
        "file": text_column([PurePath(source.name).name] * len(graphs)),
    }
    if graph == "flow":
        nodes["back_edges"] = _integers([count for each in graphs for count in each.back_edges])
        functions["unreachable"] = _integers([each.unreachable for each in graphs])
    else:
        nodes |= _words(graphs, offsets.tolist())
    return Store(skeleton, nodes, functions)


def _words(graphs: list[Graph], offsets: list[int]) -> dict[str, Column]:
    found: dict[str, dict[int, str]] = {name: {} for name in WORDS}
    for each, start in zip(graphs, offsets, strict=False):
        for node, name, text in each.words:
            found[name][start + node] = text
    columns: dict[str, Column] = {}
    for name, texts in found.items():
        given, codes = text_column(list(texts.values())), np.full(offsets[-1], ABSENT, np.int32)
        codes[list(texts)] = given.codes
        columns[name] = Text(codes, given.vocabulary)
    return columns


def _integers(values: list[int]) -> Column:
    return pack(np.array(values, np.int64))


def _module(source: Source) -> list[ast.stmt]:
    """The file's statements; none if it is bad and `skip_bad` lets that pass."""
    try:
        text = _declared(source).utf8.decode()
        # A warning about the code's style is for its author, and as an error it would refuse valid code.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except DataError as error:
        source.reject(error)
    except SyntaxError as error:
        source.reject(_invalid(source, error))
    except (RecursionError, MemoryError):
        source.reject(DataError("the code is nested too deeply for Python's own parser", file=source.name))
    return []


def _declared(source: Source) -> Source:
    """The source with the encoding that it declares, unless the user or a byte-order mark names one."""
    if source.encoding or source.content.startswith(codecs.BOM_UTF8):
        return source
    # `tokenize` refuses these lines unless they are UTF-8, though Python itself takes them.
    lines = (line.decode("ascii", "ignore").encode() for line in source.content.splitlines(True)[:2])
    try:
        encoding, _ = tokenize.detect_encoding(lambda: next(lines, b"").replace(b"\0", b"?"))
    except SyntaxError as error:
        raise DataError(f"the coding declaration names an {error.msg}", file=source.name) from None
    return source if encoding == "utf-8" else replace(source, encoding=encoding)


def _invalid(source: Source, error: SyntaxError) -> DataError:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return DataError(f"this is not valid Python {version}: {error.msg}", file=source.name, line=error.lineno)


def _functions(module: list[ast.stmt]) -> Iterator[tuple[str, Function]]:
    """Every `def` in the order of the text, named after the classes and functions around it."""
    ahead: list[tuple[str, ast.AST]] = [("", statement) for statement in reversed(module)]
    while ahead:
        scope, node = ahead.pop()
        if isinstance(node, Function):
            yield scope + node.name, node
        if isinstance(node, Function | ast.ClassDef):
            scope += f"{node.name}."
        inner = [child for child in child_nodes(node) if not isinstance(child, ast.expr)]
        ahead += ((scope, child) for child in reversed(inner))
