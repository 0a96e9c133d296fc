"""The readers' options that shape data, which a fitted model remembers.

Options that describe one file, such as `delimiter`, `columns` or `alignment`, are not among them.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.structures.origins import Reading

if TYPE_CHECKING:
    from recnet.formats.registry import Format
    from recnet.structures.store import Store
    from recnet_dsl.declarations import Side, Signature

LIKE = "like"
"""The key under which `read` takes `Readings`. They fill in the options that are not given."""

FAMILIES = {
    "csv": "csv",
    "smiles": "molecules",
    "sdf": "molecules",
    "ct": "molecules",
    "tu": "tu",
    "dot": "graphs",
    "graphml": "graphs",
    "edges": "edges",
    "python": "python",
    "tptp": "tptp",
    "pairs": "pairs",
}
"""The family of each format. The formats of one family read the same data alike, under the same options."""
DEFAULTS: dict[str, dict[str, Any]] = {
    "csv": {"by": None, "missing": None},
    "molecules": {"roots": "center", "hydrogens": "count", "column": None, "missing": None},
    "tu": {"roots": "center", "break_cycles": True},
    "edges": {"directed": True, "missing": None},
    "graphs": {"roots": None, "break_cycles": False},
    "python": {"graph": "syntax", "break_cycles": True},
    "tptp": {"includes": True},
    "pairs": {"source": None, "target": None},
}
"""These options shape data, by family. A reading also has `vectors`, where that was given."""
_LISTS = ("by", "missing", "vectors")
_NAME_COLUMNS = ("by", "column")
_HARMLESS = ("includes", "break_cycles")
"""These options change no structure that a model takes either way without a warning of its own."""
CUT_LINKS = {"tu": "loops", "python": "back_edges"}
"""The families that break cycles by default, each with the attribute that counts the links which it drops."""
ENDS = (("source", "target"), ("from", "to"), ("parent", "child"), ("src", "dst"))
"""The usual headings of the columns for the parent and the child, in a table of edges."""


class NoSuchColumn(DataError):
    """The table lacks the `column` that an `option` names."""

    option = column = ""

    @classmethod
    def of(cls, option: str, column: str, reason: str, file: str) -> "NoSuchColumn":
        error = cls(reason, file=file)
        error.option, error.column = option, column
        return error


class Readings(tuple[Reading, ...]):
    """The ways in which a model's training data was read. Of several in one family, the first is followed."""

    takes_cycles = True
    symbols_of: "Side | None" = None
    """For a generator that reads `symbol`, what a text of one structure a line holds: sources or targets."""

    @classmethod
    def from_json(cls, entries: Any) -> "Readings":
        """Make readings from the result of `to_json`. Anything else raises `ValueError`."""
        try:
            found = cls(_reading(entry["formats"], entry["options"]) for entry in entries)
        except (KeyError, TypeError, AttributeError):
            raise ValueError("not a list of readings") from None
        for _, value in (option for reading in found for option in reading.options):
            parts = value if isinstance(value, tuple) else (value,)
            if not all(isinstance(part, str | bool | None) for part in parts):
                raise ValueError("not an option's value")
        return found

    def to_json(self) -> list[dict[str, Any]]:
        return [{"formats": reading.family, "options": dict(reading.options)} for reading in self]

    def for_class(self, kind: str) -> "Readings":
        """These readings for a model of the class `kind`.

        For `graphs`, readers keep every link. For any other, `skip_bad` also skips a record with a cycle.
        """
        if kind != "graphs":
            return _Acyclic(self)
        return Readings([*self, *(Reading(family, (("break_cycles", False),)) for family in CUT_LINKS)])

    def for_model(self, signature: "Signature") -> "Readings":
        """These readings for the model's class and, if it is a generator, for its side of a pair."""
        readings = self.for_class(signature.structures.kind)
        if generator := signature.generator:
            attribute = "source.symbol" if generator.sources else "symbol"
            if any(variable.attribute == attribute for variable in signature.variables):
                readings.symbols_of = "source" if generator.sources else "target"
        return readings

    def of_family(self, family: str | None) -> list[Reading]:
        return [reading for reading in self if reading.family == family]

    def chosen(self, family: str | None = None) -> dict[str, Any]:
        """The options that differ from the readers' defaults, in one family or in all."""
        firsts = {reading.family: reading for reading in reversed(self) if family in (None, reading.family)}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for reading in firsts.values()
            for name, value in reading.options
            if value != DEFAULTS[reading.family].get(name)
        }

    def options_for(self, format: "Format") -> dict[str, Any]:
        """The options of `chosen` that this format takes."""
        chosen = self.chosen(FAMILIES[format.name]) if format.name in FAMILIES else {}
        return {name: value for name, value in chosen.items() if name in format.options}

    def hints(self, format: "Format") -> Collection[str]:
        """The option names that make a table which looks like `format` be read as the model's tables were."""
        others = {"csv": ("molecules", "edges"), "smiles": ("csv",)}.get(format.name, ())
        if not others or self.of_family(FAMILIES[format.name]):
            return ()
        return next((DEFAULTS[other] for other in others if self.of_family(other)), ())

    def then(self, newer: Iterable[Reading]) -> "Readings":
        """The readings after further training on data that was read in the `newer` ways."""
        newer = list(dict.fromkeys(newer))
        if len(orders := {dict(reading.options).get("vectors") for reading in newer} - {None}) > 1:
            first, second, *_ = sorted(orders, key=str)
            raise DataError(
                f"the files' vectors have different entries: {listing(first or ())} in one, and "
                f"{listing(second or ())} in another\nhelp: name each column in `vectors`, without patterns"
            )
        families = {reading.family for reading in newer}
        return Readings([*newer, *(reading for reading in self if reading.family not in families)])

    def departures(self, reading: Reading, attributes: Collection[str]) -> list[tuple[str, Any, Any]]:
        """The options in which `reading` differs from the training data's, as (name, trained, given).

        `attributes` are those of the data that was read.
        """
        alike = self.of_family(reading.family)
        if not alike or reading in alike:
            return []
        given = dict(reading.options)
        by_reading = (
            [
                (name, trained, given[name])
                for name, trained in own.options
                if name in given and _departs(name, trained, given[name], attributes)
            ]
            for own in alike
        )
        return min(by_reading, key=len)


class _Acyclic(Readings):
    takes_cycles = False


def reading_of(format: "Format", options: Mapping[str, Any]) -> Reading | None:
    """The `Reading` of a format under these options, or `None` if the format reads in one way only."""
    if (family := FAMILIES.get(format.name)) is None:
        return None
    taken = format.read.__kwdefaults__ or {}
    return _reading(family, {name: options.get(name, taken[name]) for name in taken})


def notations_reading(source: str | None, target: str | None) -> Reading:
    """The `Reading` of pairs in these notations, which a reader may have found for itself."""
    return _reading("pairs", {"source": source, "target": target})


def _reading(family: str, options: Mapping[str, Any]) -> Reading:
    def plain(name: str, value: Any) -> Any:
        if name == "by" and not value:
            return None
        if name in _LISTS and value is not None:
            return (value,) if isinstance(value, str) else tuple(value)
        return bool(value) if isinstance(DEFAULTS[family].get(name), bool) else value

    known = (name for name in (*DEFAULTS[family], "vectors") if name in options)
    return Reading(family, tuple((name, plain(name, options[name])) for name in known))


def _departs(name: str, trained: Any, given: Any, attributes: Collection[str]) -> bool:
    if name in _HARMLESS or trained == given:
        return False
    if name in DEFAULTS["pairs"]:  # A tree is the same as a term and as an s-expression.
        return None not in (trained, given) and "words" in (trained, given)
    if name == "missing":  # A file may have marks of its own as well.
        return not set(trained or ()) <= set(given or ())
    if name in _NAME_COLUMNS:  # A file without the column cannot be read by it.
        wanted, used = ({value} if isinstance(value, str) else set(value or ()) for value in (trained, given))
        wanted = {column for column in wanted if column in attributes}
        # Unasked, the reader takes the column called `smiles`.
        unasked = name == "column" and given is None and _is_found_unasked(trained, attributes)
        return bool(wanted) and not wanted <= used and not unasked
    return True


def _is_found_unasked(column: str | None, attributes: Collection[str]) -> bool:
    exact = [name for name in attributes if name.lower() == "smiles"]
    return (exact or [name for name in attributes if "smiles" in name.lower()]) == [column]


def taken_for_steps(store: "Store") -> str | None:
    """Say so if a table that seems to list edges was read as `csv`, which makes a chain of its rows."""
    if any(reading.family == "csv" for reading in store.skeleton.origins.readings()):
        names = {name.lower(): name for name in store.nodes}
        for parent, child in ENDS:
            if parent in names and child in names:
                return f"the table with `{names[parent]}` and `{names[child]}` was read as a sequence of rows"
    return None
