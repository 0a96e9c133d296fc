"""A call warns, once, of data that a model can take but that is probably not what the user thinks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, TypeVar

from recnet._support.reporting import warn_of_data
from recnet.encoding.alphabets import Alphabet, owner_of
from recnet.encoding.attributes import column_of, describe
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Observations, Values
from recnet.encoding.unseen import Unseen, count_unseen, likely_cause, near_matches, shown
from recnet.engine.datasets import Dataset
from recnet.engine.demands import Query, variables_read
from recnet.engine.evidence import observable
from recnet.engine.predictions import has_unknown
from recnet.engine.state import State
from recnet.errors import DataError
from recnet.formats.shaping import Readings
from recnet.structures import Structures
from recnet.structures.origins import Reading
from recnet.structures.scalars import is_plain_integer, quote
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Signature, Variable

T = TypeVar("T")

VOCABULARY = 100
"""An output at every node that has more values is taken for words, of which some are always new."""
MANY, SEVERAL = 10, 3
"""So many unseen words are no accident; the second number serves if each is a known word respelled."""
SHORT, SHARE_IF_SHORT = 50, 0.9
"""A sentence of names and numbers can be mostly new, so with fewer unseen words a larger share is needed."""

_gathered: ContextVar["list[Findings] | None"] = ContextVar("gathered", default=None)


@dataclass(slots=True)
class Findings:
    """The findings in one set of structures. The findings of several parts add up."""

    query: Query
    unseen: dict[str, Unseen] = field(default_factory=dict)
    """The counts of unseen values, by categorical variable."""
    observed: frozenset[str] = frozenset()
    """The outputs and states that have values."""
    readings: dict[Reading, frozenset[str]] = field(default_factory=dict)
    """The ways in which the data was read, each with the attributes that it gave."""

    def __add__(self, other: "Findings") -> "Findings":
        unseen = self.unseen | {
            name: self.unseen[name].merged(counts) if name in self.unseen else counts
            for name, counts in other.unseen.items()
        }
        readings = self.readings | {
            reading: names | self.readings.get(reading, names) for reading, names in other.readings.items()
        }
        return Findings(self.query, unseen, self.observed | other.observed, readings)


def check_query(state: State, data: Observations, query: Query) -> None:
    """Warn of what is doubtful in a query's data."""
    if _gathered.get() is not None or _needs_a_look(state, data):
        _tell(state, _examine(state, data.structures, data.values, query))


def _needs_a_look(state: State, data: Observations) -> bool:
    """Whether the data needs examining. Clean data passes quickly, since a query may be one small tree."""
    for name, alphabet in state.binder.alphabets.items():
        if (own := data.values.get(name)) is None or not own.data.size:
            continue
        if own.sets is not None or own.data.item(own.data.argmax()) == len(alphabet):
            return True
    trained = state.readings
    return bool(trained) and any(r not in trained for r in _readings(state, data.structures))


def _tell(state: State, found: Findings) -> None:
    """Give a query's one warning, if it has any; or leave that to the call that this one is a part of."""
    if (gathered := _gathered.get()) is not None:
        gathered.append(found)
    elif doubts := _doubts(state, state.readings, found, "the data"):
        warn_of_data("\n".join(doubts))


@contextmanager
def in_pieces(state: State) -> Iterator[None]:
    """Make the queries inside it give the one warning that their data would get together."""
    with _gathering() as found:
        yield
    if found:
        _tell(state, reduce(Findings.__add__, found))


@contextmanager
def _gathering() -> Iterator[list[Findings]]:
    found: list[Findings] = []
    token = _gathered.set(found)
    try:
        yield found
    finally:
        _gathered.reset(token)


def ask_parts(state: State, parts: Dataset, query: Callable[[State, Structures], T]) -> Iterator[T]:
    """Ask each part, and give the warning that the whole of the data would get."""
    found: list[Findings] = []
    for answer, findings in parts.ask(state, partial(_with_findings, query)):
        found += findings
        yield answer
    if found:
        _tell(state, reduce(Findings.__add__, found))


def _with_findings(
    query: Callable[[State, Structures], T], state: State, data: Structures
) -> tuple[T, list[Findings]]:
    with _gathering() as found:
        return query(state, data), found


@contextmanager
def training(state: State, binder: Binder, data: Dataset, validation: Dataset | None) -> Iterator[None]:
    """Check the data of a fit under the alphabets that it will have, and remember how it was read."""
    future = State(state.engine, state.seed, state.epochs, binder.fitted)
    found, before, epochs = _survey(future, data), state.readings, state.epochs
    _require_a_target(future, found)
    readings = before.then(found.readings)
    # A model that was only prepared has learnt nothing from how its data was read.
    doubts = _doubts(future, before if epochs else readings, found, "the training data")
    if binder is not state.binder:
        doubts += _split_classes(binder)
    if validation is not None:
        doubts += _doubts(future, readings, _survey(future, validation), "the validation data")
    if doubts:
        warn_of_data("\n".join(doubts))
    state.readings = readings
    try:
        yield
    except BaseException:
        if state.epochs == epochs:
            state.readings = before
        raise


def readings_of(state: State, data: Dataset) -> list[Reading]:
    """The ways in which the data for a prepared model was read."""
    return [reading for own in data.ask(state, _readings) for reading in own]


def _readings(state: State, data: Structures) -> list[Reading]:
    return store_of(data).skeleton.origins.readings()


def _survey(state: State, data: Dataset) -> Findings:
    return reduce(Findings.__add__, data.ask(state, _survey_part))


def _survey_part(state: State, data: Structures) -> Findings:
    binder, variables = state.binder, [v for v in state.engine.signature.variables if v.attribute]
    columns = {v: column_of(v, data) for v in variables}
    values = {v.name: binder.coded(v, data, columns[v]) for v in variables if v.name in binder.alphabets}
    found = _examine(state, data, values, "score")
    found.observed = frozenset(
        v.name for v, column in columns.items() if column is not None and column.present.any()
    )
    return found


def _examine(state: State, data: Structures, values: Mapping[str, Values], query: Query) -> Findings:
    """Collect the findings in `data`, of which a query has coded `values`."""
    found, signature, binder = Findings(query), state.engine.signature, state.binder
    for variable in signature.variables:
        own = values.get(variable.name)
        if own is not None and (has_unknown(variable) or own.sets is not None):
            alphabet = binder.alphabets[variable.name]
            matters = _is_class(signature, variable, alphabet, query)
            found.unseen[variable.name] = count_unseen(variable, alphabet, data, own, each_matters=matters)
    store = store_of(data)
    if readings := store.skeleton.origins.readings():
        found.readings = dict.fromkeys(readings, frozenset((*store.nodes, *store.graph)))
    if any(counts.unseen for counts in found.unseen.values()) or _gathered.get() is not None:
        found.observed = frozenset(name for name, own in values.items() if own.present.any())
    return found


def _is_class(signature: Signature, variable: Variable, alphabet: Alphabet, query: Query) -> bool:
    """Whether each unseen value is a fault: in a target that is scored or fitted, and is no running text."""
    if variable.role == "input" or query != "score":
        return False
    if variable.by_structure:
        return True
    inputs = (v for v in signature.variables if v.role == "input")
    return len(alphabet) <= VOCABULARY and not any(owner_of(v) == owner_of(variable) for v in inputs)


def _split_classes(binder: Binder) -> Iterator[str]:
    """Programs write a whole number as `1.0` in a column with gaps, so that files may disagree."""
    for name, alphabet in binder.fitted.items():
        labels = set(alphabet.labels) if alphabet.cells() else set()
        twice = sorted(text for text in labels if f"{text}.0" in labels)
        if twice and all(is_plain_integer(text.removesuffix(".0")) for text in labels):
            yield (
                f"in the training data, `{name}` has both {twice[0]} and {twice[0]}.0, as two values\n"
                "help: if they are one, spell them alike, or list the values in place of `*`"
            )


def _require_a_target(state: State, found: Findings) -> None:
    """Refuse a fit that could only learn that no known value ever occurs."""
    targets = [v for v in observable(state.engine.signature) if v.name in found.observed]
    counts = [found.unseen.get(v.name) for v in targets]
    if targets and all(own is not None and own.unseen == own.values for own in counts):
        alphabet, own = state.binder.alphabets[targets[0].name], found.unseen[targets[0].name]
        raise DataError(
            f"there is nothing to fit: {_outside(targets[0], own, 'the training data')}\n"
            f"help: {likely_cause(own.examples, alphabet)}. Alphabets are fixed once; "
            "for other values, compile the model again"
        )


def _doubts(state: State, trained: Readings, found: Findings, where: str) -> list[str]:
    doubts = [
        read_otherwise(departures, where)
        for reading, attributes in found.readings.items()
        if (departures := trained.departures(reading, attributes))
    ]
    signature, told = state.engine.signature, set()
    variables = (v for v in signature.variables if v.name in found.unseen)
    for variable in sorted(variables, key=lambda v: v.role == "input"):
        counts, alphabet = found.unseen[variable.name], state.binder.alphabets[variable.name]
        if counts.unlimited == counts.values > 0 and found.query == "score":
            doubts.append(
                f"in {where}, every value of {describe(variable)} is a list of all its values, which means "
                '"any of these" and says nothing\nhelp: for a one-hot vector, give the place of its 1'
            )
        elif (
            variable.attribute not in told
            and _is_doubtful(counts, alphabet, each=_is_class(signature, variable, alphabet, found.query))
            and (variable.role != "input" or _is_read(state, variable, found))
        ):
            told.add(variable.attribute)
            effect = (
                "the model cannot tell them apart" if variable.role == "input" else "none can be predicted"
            )
            cause = likely_cause(counts.examples, alphabet)
            doubts.append(f"{_outside(variable, counts, where)}, so {effect}\nhelp: {cause}")
    return doubts


def _is_doubtful(counts: Unseen, alphabet: Alphabet, *, each: bool) -> bool:
    if each:
        return counts.unseen > 0
    if not counts.nearly_all or counts.unseen < SEVERAL:
        return False
    if counts.unseen < min(SHORT, SHARE_IF_SHORT * counts.values):
        return False
    return counts.unseen >= MANY or len(near_matches(counts.examples, alphabet)) == len(counts.examples)


def _is_read(state: State, variable: Variable, found: Findings) -> bool:
    return variable.name in variables_read(state.engine.network, found.query, found.observed)


def _outside(variable: Variable, counts: Unseen, where: str) -> str:
    examples = shown(counts.examples)
    listed = ", ".join(map(quote, examples)) + ", ..." * (len(counts.examples) > len(examples))
    return (
        f"in {where}, {counts.unseen:,} of {counts.values:,} values of {describe(variable)} "
        f"{'is' if counts.unseen == 1 else 'are'} outside its alphabet ({listed})"
    )


def read_otherwise(departures: Collection[tuple[str, Any, Any]], where: str) -> str:
    """Say that data was not read as the training data was, from the options (name, trained, given)."""

    def spelled(name: str, value: Any) -> str:
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else list(value)
        return f"no `{name}`" if value is None else f"`{name}={value!r}`"

    trained = " and ".join(spelled(name, value) for name, value, _ in departures)
    given = " and ".join(spelled(name, value) for name, _, value in departures)
    return (
        f"{where} was read with {given}, but the model is trained on data read with {trained}\n"
        "help: read both alike; the model's `read_options` has its own"
    )
