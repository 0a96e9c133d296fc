"""Collects the diagnostics of one file, and the exceptions that carry them out of a check."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from recnet_dsl.diagnostics import Diagnostic, Mark
from recnet_dsl.errors import ModelError
from recnet_dsl.span import Span

Note = tuple[Span, str]

# Looking for a fix costs far more than finding the mistake, and nobody reads this far.
_HELPED = 200


class Reported(Exception):
    """The check cannot go on, because of a mistake that has its diagnostic already."""


class Mistake(Exception):
    """The check cannot go on, for this reason."""

    def __init__(
        self,
        code: str,
        span: Span,
        message: str,
        label: str = "",
        *,
        help: str | None = None,
        notes: Sequence[Note] = (),
    ) -> None:
        self.code, self.span, self.message, self.label = code, span, message, label
        self.help, self.notes = help, tuple(notes)


class Report:
    """The diagnostics so far. A place gets one of each code, however often a `fn` or a `let` leads to it."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.lines = text.split("\n")
        self._found: dict[tuple[Span, str], Diagnostic] = {}

    def add(self, mistake: Mistake) -> None:
        if (mistake.span, mistake.code) not in self._found:
            self._found[mistake.span, mistake.code] = Diagnostic(
                mistake.code,
                mistake.message,
                self.file,
                self._mark(mistake.span, mistake.label),
                tuple(self._mark(span, label) for span, label in mistake.notes if span != mistake.span),
                mistake.help,
            )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Run a check, and go on after it if it fails."""
        try:
            yield
        except Mistake as mistake:
            self.add(mistake)
        except Reported:
            pass

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(self._found[key] for key in sorted(self._found))

    @property
    def crowded(self) -> bool:
        """Whether there are so many diagnostics that further ones may go without a fix."""
        return len(self._found) >= _HELPED

    def raise_errors(self) -> None:
        if errors := [found for found in self.diagnostics if found.severity == "error"]:
            raise ModelError(errors)

    def suggest(self, name: str, known: Iterable[str]) -> str | None:
        """The help that offers the nearest of `known`, if one is near."""
        if self.crowded:
            return None
        candidates = [other for other in known if other != name]
        near = [other for other in candidates if other.casefold() == name.casefold()]
        near = near or difflib.get_close_matches(name[:100], candidates, n=1)
        return f"did you mean `{near[0]}`?" if near else None

    def quote(self, span: Span, otherwise: str = "this") -> str:
        """The text at `span` in backticks, if it is short enough to stand in a sentence."""
        text = self.text_at(span)
        return f"`{text}`" if text and len(text) <= 40 else otherwise

    def text_at(self, span: Span) -> str | None:
        """The text at `span`, if it is on one line."""
        line = self.lines[span.line - 1]
        return line[span.column - 1 : span.end_column - 1] if span.line == span.end_line else None

    def place(self, span: Span) -> str:
        return f"{self.file}:{span.line}:{span.column}"

    def _mark(self, span: Span, label: str) -> Mark:
        return Mark(span, label, self.lines[span.line - 1])


def listed(words: Iterable[str], last: str = "or") -> str:
    """The words as a phrase such as "`a`, `b` or `c`". A long list is cut short."""
    quoted = [f"`{word}`" for word in words]
    if len(quoted) > 12:
        return f"{', '.join(quoted[:10])} {last} {len(quoted) - 10:,} more"
    return f" {last} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
