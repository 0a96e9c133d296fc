"""Places in the text of a model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """Lines and columns count from 1; `end_column` is one past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int
