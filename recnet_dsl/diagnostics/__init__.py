"""What the checker has to say about a model, as data, and the one function that prints it."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from recnet_dsl.span import Span

# A longer source line is shown around its mark only.
_WIDTH = 160
_TAB = "    "


@dataclass(frozen=True, slots=True)
class Mark:
    """A place that a diagnostic points at, with the text of its first line."""

    span: Span
    label: str
    source: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """An error or a warning. Its `str` is the text that the modeller sees."""

    code: str
    message: str
    file: str
    mark: Mark
    related: tuple[Mark, ...] = ()
    help: str | None = None

    @property
    def line(self) -> int:
        return self.mark.span.line

    @property
    def column(self) -> int:
        return self.mark.span.column

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "warning" if self.code.startswith("RN2") else "error"

    def to_dict(self) -> dict[str, object]:
        """The diagnostic as plain values, for JSON."""
        return {
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "file": self.file,
            **_place(self.mark),
            "help": self.help,
            "related": [_place(mark) for mark in self.related],
        }

    def __str__(self) -> str:
        marks = [(self.mark, "^"), *((mark, "-") for mark in self.related)]
        marks.sort(key=lambda pair: pair[0].span.line)
        margin = " " * len(str(marks[-1][0].span.line))
        rows = [
            f"{self.severity}[{self.code}]: {self.message}",
            f"{margin}--> {self.file}:{self.line}:{self.column}",
            f"{margin} |",
        ]
        line, shown = None, None
        for mark, symbol in marks:
            text, indent, width = _excerpt(mark)
            if line is not None and mark.span.line > line + 1:
                rows.append("...")
            if (mark.span.line, text) != (line, shown):
                rows.append(f"{mark.span.line:>{len(margin)}} | {text}")
            rows.append(f"{margin} | {' ' * indent}{symbol * width} {mark.label}")
            line, shown = mark.span.line, text
        if self.help:
            rows += [f"{margin} |", f"help: {self.help}"]
        return "\n".join(_printable(row).rstrip() for row in rows)


def _place(mark: Mark) -> dict[str, object]:
    span = mark.span
    return {
        "line": span.line,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
        "label": mark.label,
    }


def _excerpt(mark: Mark) -> tuple[str, int, int]:
    """The text to show, and the indent and width of the underline, in terminal cells."""
    source, span = mark.source, mark.span
    start = span.column - 1
    stop = span.end_column - 1 if span.end_line == span.line else len(source.rstrip())
    before = source[max(0, start - _WIDTH) : start]
    marked, after = source[start : min(stop, start + _WIDTH)], source[stop : stop + _WIDTH]
    if len(source) > _WIDTH:
        room = _WIDTH // 3
        before = "..." + before[-room:] if len(before) > room else before
        if len(marked) > room:
            marked, after = marked[:room], "..."
        elif len(after) > room:
            after = after[:room] + "..."
    return (before + marked + after).replace("\t", _TAB), _cells(before), max(1, _cells(marked))


def _cells(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text.replace("\t", _TAB)
    )


def _printable(text: str) -> str:
    """The text without the control characters that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
