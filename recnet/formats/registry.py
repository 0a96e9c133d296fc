"""The formats. A new one is a module beside this file and a row in `FORMATS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.formats import bench, conllu, csv, inex, jsonl, newick, ptb, terms
from recnet.formats.source import Source
from recnet.structures.scalars import quote
from recnet.structures.store import Store


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    recognise: Callable[[Source], bool]
    """Whether a file starts as this format does."""
    read: Callable[..., Store]
    """Takes a `Source`; its keyword-only parameters are the format's options."""
    write: Callable[[Store], Iterator[str]] | None = None
    """Gives the lines. When called, it raises `CannotHold` for data that it would not write whole."""

    def lines(self, store: Store, file: str) -> Iterator[str]:
        if self.write is None:
            raise DataError(f"`{self.name}` is only read; write `jsonl`, which holds everything", file=file)
        return self.write(store)


# Content is tried in this order, so a format that accepts much comes late.
FORMATS = (
    Format("jsonl", (".jsonl", ".ndjson", ".json"), jsonl.recognise, jsonl.read, jsonl.write),
    Format("inex", (".inex",), inex.recognise, inex.read),
    Format("newick", (".nwk", ".newick", ".nhx", ".treefile"), newick.recognise, newick.read, newick.write),
    Format("conllu", (".conllu", ".conll"), conllu.recognise, conllu.read, conllu.write),
    Format("bench", (".bench",), bench.recognise, bench.read),
    Format("ptb", (".ptb", ".mrg", ".psd", ".penn"), ptb.recognise, ptb.read, ptb.write),
    Format("terms", (".terms", ".term"), terms.recognise, terms.read, terms.write),
    Format("csv", (".csv", ".tsv"), csv.recognise, csv.read),
)
NAMES = ", ".join(f"`{format.name}`" for format in FORMATS)


def named(name: str) -> Format:
    for format in FORMATS:
        if format.name == str(name).lower():
            return format
    raise DataError(f"unknown format {quote(name)}; the formats are {NAMES}")


def with_suffix(suffix: str) -> Format | None:
    return next((format for format in FORMATS if suffix in format.suffixes), None)


def detect(source: Source) -> Format:
    """The format that a file's name says, or else the one that its content looks like."""
    found = with_suffix(source.suffix) or next((each for each in FORMATS if each.recognise(source)), None)
    if found:
        return found
    if not (text := source.utf8.lstrip()):
        return named("jsonl")
    start = quote(text[:80].decode(errors="ignore").partition("\n")[0])
    raise DataError(
        f"cannot tell the format of a file that starts with {start}; name one of {NAMES} as its `format`",
        file=source.name,
        line=source.utf8.count(b"\n", 0, len(source.utf8) - len(text)) + 1,
    )
