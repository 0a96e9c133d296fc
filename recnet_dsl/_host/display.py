"""How an object shows itself in a notebook, without knowing the code that draws it."""

from collections.abc import Callable

_renderers: list[Callable[[object], str | None]] = []


def render_with(renderer: Callable[[object], str | None]) -> None:
    """Let `renderer` make the HTML of all that is `Displayed`. Importing `recnet` calls this."""
    _renderers[:] = [renderer]


class Displayed:
    """A base for what notebooks show as HTML. With no renderer they show its `repr`."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        return _renderers[0](self) if _renderers else None
