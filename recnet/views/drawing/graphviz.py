"""This module runs Graphviz's `dot`."""

import json
import subprocess
from typing import Any

from recnet.errors import RecnetError

INCH = 72
_SECONDS = 60
_HELP = (
    "help: install Graphviz with `apt install graphviz`, `brew install graphviz` or "
    "`conda install graphviz`, or from https://graphviz.org/download/; "
    "the formats text, dot and json need nothing"
)


class GraphvizError(RecnetError):
    """`dot` is missing, or gave no layout."""


def lay_out(statements: list[str]) -> dict[str, Any]:
    """The layout of a digraph, in Graphviz's JSON, with y growing downwards."""
    source = "\n".join(["digraph {", 'node [shape=box, fixedsize=true, label=""];', *statements, "}"])
    try:
        done = subprocess.run(
            ["dot", "-Tjson0", "-y"],
            input=source.encode(),
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except OSError as error:
        why = (
            "is not on the PATH" if isinstance(error, FileNotFoundError) else f"cannot run: {error.strerror}"
        )
        raise GraphvizError(f"pictures are laid out by Graphviz, and its `dot` {why}\n{_HELP}") from None
    except subprocess.TimeoutExpired:
        raise GraphvizError(
            f"Graphviz found no layout in {_SECONDS} s\nhelp: draw less, with --around NODE and --radius R"
        ) from None
    try:
        layout = None if done.returncode else json.loads(done.stdout)
    except ValueError:
        layout = None
    if not (isinstance(layout, dict) and "bb" in layout):
        said = " ".join(done.stderr.decode(errors="replace").split())[:300] or "it gave no layout"
        raise GraphvizError(f"Graphviz's `dot` failed with status {done.returncode}: {said}\n{_HELP}")
    return layout


def sized(width: float, height: float) -> str:
    """The DOT attributes of a node with this size in points."""
    return f"width={width / INCH:.4f}, height={height / INCH:.4f}"


def point(text: str) -> complex:
    """Parse Graphviz's `x,y` as the complex number `x + yj`."""
    return complex(*map(float, text.split(",")[-2:]))
