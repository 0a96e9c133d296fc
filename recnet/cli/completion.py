"""Shell completion for arguments of free text. Commands, options and choices complete themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import click
from click.shell_completion import CompletionItem

Offer = Callable[[str], list[CompletionItem]]


class _Completed(click.types.StringParamType):
    """A string type with completion. It accepts any text, so that the command itself says what is wrong."""

    def __init__(self, offer: Offer) -> None:
        self._offer = offer

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return self._offer(incomplete)


@dataclass(frozen=True)
class _Words:
    """An offer of words, each with a line of help, which are listed only when asked for."""

    listing: Callable[[], Iterable[tuple[str, str | None]]]

    def __call__(self, start: str) -> list[CompletionItem]:
        start = start.lower()
        return [CompletionItem(w, help=help) for w, help in self.listing() if w.lower().startswith(start)]


def add_completion(command: click.Command) -> None:
    """Give each parameter of free text the offer that its name in the usage line calls for."""
    for parameter in command.params:
        word = parameter.human_readable_name if isinstance(parameter, click.Argument) else parameter.metavar
        offer = _limits if parameter.name == "limit" else _OFFERS.get((word or "").strip("[].").upper())
        if offer and parameter.type is click.STRING:
            parameter.type = _Completed(offer)


def _files(start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def _folders(start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="dir")]


@_Words
def _templates() -> Iterable[tuple[str, str]]:
    from recnet import library

    return ((name, library.summary(name)) for name in library.names())


@_Words
def _formats() -> Iterable[tuple[str, str]]:
    from recnet.formats.registry import FORMATS

    return sorted((format.name, " ".join(format.suffixes)) for format in FORMATS)


@_Words
def _limits() -> Iterable[tuple[str, None]]:
    from recnet_dsl import limits

    return ((f"{name}=", None) for name in limits.names())


_OFFERS: dict[str, Offer] = {
    **dict.fromkeys(("MODEL", "FITTED", "DATA", "SOURCES", "FILE"), _files),
    "DIR": _folders,
    "TEMPLATE": _templates,
    "FORMAT": _formats,
}
