"""These functions make pieces of HTML, and escape whatever comes in as text."""

import html
import re
from collections.abc import Iterable, Sequence

from pygments import highlight
from pygments.formatters import HtmlFormatter

from recnet.views.unfolded import printable
from recnet_dsl.highlighting import RecnetLexer

# MathJax would typeset a label such as `$x_1$`. Its versions 2 and 3 each have a class that forbids it.
_CLASSES = "recnet tex2jax_ignore mathjax_ignore"
_PAPER = "background:#fff;color:#222;border-radius:4px;padding:6px;overflow:auto;max-width:100%"
_CELL = "text-align:left;padding:2px 10px"
_LONGEST_CELL = 120


def whole(*parts: str) -> str:
    return f'<div class="{_CLASSES}">{"".join(parts)}</div>'


def heading(title: str, rest: str) -> str:
    return f"<p><strong>{_text(title)}</strong> {_text(rest)}</p>"


def hint(text: str) -> str:
    lines = (re.sub("`([^`]+)`", r"<code>\1</code>", _text(line)) for line in text.splitlines())
    return f'<p style="opacity:.75">{"<br>".join(lines)}</p>'


def verbatim(text: str) -> str:
    return f'<pre style="max-height:30em;overflow:auto">{html.escape(text)}</pre>'


def paper(markup: str) -> str:
    """Put `markup` on a white background, so that it can be read under any theme."""
    return f'<div style="{_PAPER};max-height:48em;width:fit-content">{markup}</div>'


def beside(parts: Iterable[str], *, zoom: float = 1) -> str:
    columns = "".join(f'<div style="max-width:100%;zoom:{zoom}">{part}</div>' for part in parts)
    return f'<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">{columns}</div>'


def folded(summary: str, markup: str) -> str:
    return f"<details><summary>{_text(summary)}</summary>{markup}</details>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        short = (cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]}..." for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="{_CELL}">{_text(cell)}</{tag}>' for cell in short) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>" if body else ""


def source(text: str) -> str:
    return paper(highlight(text, RecnetLexer(), HtmlFormatter(noclasses=True, nobackground=True)))


def _text(text: str) -> str:
    return html.escape(printable(text))
