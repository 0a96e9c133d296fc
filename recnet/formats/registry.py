"""This table lists the formats. A new one is a module, a function in `recognition` and a row here."""

import inspect
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from typing import Any, NamedTuple, get_type_hints

from recnet.errors import DataError
from recnet.formats import recognition
from recnet.formats.source import Source
from recnet.structures.scalars import quote
from recnet.structures.store import Store

ADDITIONS = ("table", "table_key", "table_level", "table_missing", "table_unused", "vectors")
"""These options are applied by `recnet.formats.additions`, after the format's reader."""
PAIRING = ("targets", "targets_format")
"""These options pair a file's structures with those of another."""
COMMON = ("encoding", "skip_bad", *ADDITIONS, *PAIRING)
"""Every format takes these options."""


class Format(NamedTuple):
    """A format. Its module, which is imported at first use, has `read`, and `write` if it is `written`."""

    module: str
    suffixes: tuple[str, ...]
    recognise: Callable[[Source], bool]
    written: bool = False

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def read(self) -> Callable[..., Store]:
        """The reader, which takes a `Source`. Its keyword-only parameters are the format's options."""
        read: Callable[..., Store] = self._module().read
        return read

    @property
    def options(self) -> dict[str, Any]:
        """The type of each option."""
        types = get_type_hints(self.read)
        return {name: types.get(name) for name in inspect.getfullargspec(self.read).kwonlyargs}

    def lines(self, store: Store, file: str) -> Iterator[str]:
        """The lines of `store` in this format. Data that it cannot hold whole raises `CannotHold` at once."""
        if not self.written:
            raise DataError(f"`{self.name}` is only read; write `jsonl`, which holds everything", file=file)
        lines: Iterator[str] = self._module().write(store)
        return lines

    def describe_kept(self, texts: list[str]) -> str:
        """Describe in words the `texts` that this format's reader kept beside the attributes."""
        described: str = self._module().describe_kept(texts)
        return described

    def _module(self) -> Any:
        return import_module(f"recnet.formats.{self.module}")


# Content is tried in this order, so a format that accepts much comes late.
FORMATS = (
    Format("graphs.tu", (), recognition.tu),
    Format("logic.aiger", (".aig", ".aag", ".aiger"), recognition.aiger),
    Format("jsonl", (".jsonl", ".ndjson", ".json"), recognition.jsonl, written=True),
    Format("graphs.graphml", (".graphml",), recognition.graphml, written=True),
    Format("graphs.dot", (".dot", ".gv"), recognition.dot, written=True),
    Format("logic.tptp", (".p", ".ax", ".tptp"), recognition.tptp),
    Format("chemistry.sdf", (".sdf", ".sd", ".mol"), recognition.sdf),
    Format("chemistry.ct", (".ct",), recognition.ct),
    Format("trees.python", (".py", ".pyw"), recognition.python),
    Format("trees.inex", (".inex",), recognition.inex),
    Format("phylogeny.newick", (".nwk", ".newick", ".nhx", ".treefile"), recognition.newick, written=True),
    Format("trees.conllu", (".conllu", ".conll"), recognition.conllu, written=True),
    Format("logic.bench", (".bench",), recognition.bench),
    Format("trees.ptb", (".ptb", ".mrg", ".psd", ".penn"), recognition.ptb, written=True),
    Format("chemistry.smiles", (".smi", ".smiles"), recognition.smiles),
    Format("trees.pairs", (".pairs",), recognition.pairs, written=True),
    Format("trees.terms", (".terms", ".term"), recognition.terms, written=True),
    Format("tables.csv", (".csv", ".tsv"), recognition.csv),
    Format("graphs.edges", (), lambda _: False),  # Only its options tell it from another table.
    Format("trees.sexpr", (".sexpr",), lambda _: False, written=True),  # It looks like `ptb`.
    Format("trees.words", (".words",), lambda _: False, written=True),  # Any text is words.
)
NAMES = ", ".join(sorted(f"`{format.name}`" for format in FORMATS))


def named(name: str) -> Format:
    for format in FORMATS:
        if format.name == str(name).lower():
            return format
    raise DataError(f"unknown format {quote(name)}; the formats are {NAMES}")


def with_suffix(suffix: str) -> Format | None:
    return next((format for format in FORMATS if suffix in format.suffixes), None)


def recognised(source: Source, options: Collection[str] = ()) -> Format | None:
    """The format that a file's name says, or else the one that its content looks like."""
    found = with_suffix(source.suffix) or next((each for each in FORMATS if each.recognise(source)), None)
    if not {"nodes", "directed"}.isdisjoint(options) and (found is None or found.name == "csv"):
        return named("edges")
    if found is None or found.name not in ("csv", "smiles"):
        return found
    # A table is a sequence or a list of molecules. An option that only one of them has says which.
    table, molecules = named("csv"), named("smiles")
    if found is table and recognition.smiles_table(source):
        found = molecules
    if (own := set(options).difference(COMMON)) - set(found.options):
        other = molecules if found is table else table
        if own <= set(other.options) and source.suffix not in molecules.suffixes:
            return other
    return found


def detect(source: Source, options: Collection[str] = ()) -> Format:
    if found := recognised(source, options):
        return found
    if not (text := source.utf8.lstrip()):
        return named("jsonl")
    start = quote(text[:80].decode(errors="ignore").partition("\n")[0])
    raise DataError(
        f"cannot tell the format of a file that starts with {start}; name one of {NAMES} as its `format`",
        file=source.name,
        line=source.utf8.count(b"\n", 0, len(source.utf8) - len(text)) + 1,
    )
