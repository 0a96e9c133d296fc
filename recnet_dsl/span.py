"""Places in the text of a model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A range of the text. Lines and columns count from 1; `end_column` is one past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int

    def through(self, last: "Span") -> "Span":
        """The span from the start of this one to the end of `last`."""
        return Span(self.line, self.column, last.end_line, last.end_column)
