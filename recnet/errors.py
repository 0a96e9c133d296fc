"""The errors and warnings that recnet gives beyond those of the front end."""

from recnet_dsl.errors import LimitError, ModelError, RecnetError

__all__ = ["BuildError", "DataError", "DataWarning", "FitWarning", "LimitError", "ModelError", "RecnetError"]


class DataError(RecnetError):
    """Data that is malformed, or does not fit the model.

    `structure` and `node` count from 0, the node within its structure; `line` counts from 1.
    """

    def __init__(
        self,
        reason: str,
        *,
        file: str | None = None,
        line: int | None = None,
        structure: int | None = None,
        node: int | None = None,
    ) -> None:
        self.reason, self.file, self.line, self.structure, self.node = reason, file, line, structure, node
        counts = {"line": line, "structure": structure, "node": node}
        place = [file] if file else []
        place += [f"{word} {number}" for word, number in counts.items() if number is not None]
        super().__init__(f"{', '.join(place)}: {reason}" if place else reason)


class BuildError(RecnetError):
    """A model that cannot be turned into a library on this machine."""


class DataWarning(UserWarning):
    """The data can be used, but is probably not what the user takes it for."""


class FitWarning(UserWarning):
    """A fit did not end at a sound maximum, or ignored an option."""
