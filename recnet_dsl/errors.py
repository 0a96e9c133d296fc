"""The errors of the front end."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recnet_dsl.diagnostics import Diagnostic


class RecnetError(Exception):
    """The base of every error that recnet raises on purpose."""


class ModelError(RecnetError):
    """A model that breaks the rules of the language.

    `diagnostics` holds each mistake, in the order of the text. It is empty for an error made from a plain
    message, which has no place in the text: a file that cannot be read, say.
    """

    def __init__(self, problem: "str | Iterable[Diagnostic]") -> None:
        self.diagnostics = () if isinstance(problem, str) else tuple(problem)
        super().__init__(problem if isinstance(problem, str) else "\n\n".join(map(str, self.diagnostics)))


class LimitError(RecnetError):
    """Work that would pass one of `recnet.limits`."""
