"""The public class `Automaton`, which wraps a `Table`."""

import gzip
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, file_name, whole_number
from recnet._support.files import StrPath, atomic_write
from recnet.automata import running, source, timbuk
from recnet.automata._run import Runner
from recnet.automata.acceptor import Acceptor
from recnet.automata.inclusion import outsider
from recnet.automata.minimal import minimized
from recnet.automata.models import table_of
from recnet.automata.reach import smallest_sizes, trimmed
from recnet.automata.sampling import sampled
from recnet.automata.shared_trees import SharedTrees
from recnet.automata.subsets import determinized
from recnet.automata.table import Rule, Table
from recnet.engine.state import checked_structures
from recnet.formats.source import File, load
from recnet.model import Model
from recnet.structures import Structures
from recnet.structures.scalars import canonical, quote


class Automaton:
    """A frontier-to-root tree automaton, deterministic or not. It never changes.

    A rule is `(symbol, children's states, target)`, with `None` for an empty position. A tree is accepted if
    the rules can bring its root to a final state. `symbols` gives the ranks of symbols that no rule has, and
    `attribute` names the nodes' attribute that holds the symbol.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        final: Iterable[str],
        *,
        states: Iterable[str] = (),
        symbols: Mapping[str, int] | None = None,
        attribute: str = "symbol",
    ) -> None:
        if symbols is not None and not isinstance(symbols, Mapping):
            raise ArgumentError(f"`symbols` must map symbols to ranks, but is {quote(symbols)}")
        self._table = Table.named(
            map(_checked_rule, _listed("rules", rules)),
            map(_name, _listed("final", final)),
            map(_name, _listed("states", states)),
            [(_name(s), whole_number(f"symbols[{s!r}]", k, least=0)) for s, k in (symbols or {}).items()],
        )
        self._attribute = _name(attribute)
        self._agreement: float | None = None

    @classmethod
    def read(cls, path: File, *, attribute: str = "symbol") -> Self:
        """Read an automaton from a Timbuk file.

        `attribute` names the node attribute that holds the symbol.
        """
        file = load(path, None)
        return cls._holding(timbuk.parse(file.utf8.decode(), file.name), _name(attribute))

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Convert a model whose states are all categorical and deterministic to the automaton that it is.

        The conversion is exact. The model must be an acceptor: it has one categorical input, and one
        two-valued output `at supersource`.
        """
        acceptor = Acceptor(model)
        return cls._holding(table_of(acceptor), acceptor.attribute)

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the states. No state stands for "no rule fits"."""
        return self._table.names

    @property
    def final(self) -> tuple[str, ...]:
        """The accepting states."""
        return tuple(self.states[state - 1] for state in np.flatnonzero(self._table.final).tolist())

    @property
    def rules(self) -> list[Rule]:
        """A new list of the rules, as the constructor takes them."""
        names = (None, *self.states)
        return [
            (symbol, tuple(names[child] for child in children), self.states[target - 1])
            for (symbol, _), children, target in self._table.listed()
        ]

    @property
    def agreement(self) -> float | None:
        """The share of the data given to `extract` on which the model and this automaton agree.

        It is `None` for an automaton that does not come from `extract`.
        """
        return self._agreement

    def write(self, path: StrPath) -> None:
        """Write a Timbuk file, whole or not at all. A path that ends in `.gz` is compressed."""
        name = file_name(path)
        lines = (f"{line}\n".encode() for line in timbuk.lines(self._table))
        with atomic_write(name) as stream:
            if name.lower().endswith(".gz"):
                # Without a name or a time, the same automaton gives the same bytes.
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                    packed.writelines(lines)
            else:
                stream.writelines(lines)

    def accepts(self, data: Structures, *, attribute: str | None = None) -> NDArray[np.bool_]:
        """Return whether each structure is accepted. A DAG is judged as the tree that it unfolds to.

        `attribute` names the node attribute that holds the symbol, in place of the automaton's own.
        """
        name = self._attribute if attribute is None else _name(attribute)
        return running.run(self._runner, self._table, checked_structures(data), name)

    def determinize(self) -> Self:
        """Return a deterministic automaton that accepts the same trees."""
        return self._holding(determinized(self._table), self._attribute, self._agreement)

    def minimize(self) -> Self:
        """Return the deterministic automaton with the fewest states that accepts the same trees."""
        return self._holding(minimized(self._table), self._attribute, self._agreement)

    def is_empty(self) -> bool:
        """Return whether this automaton accepts no tree."""
        return not self._table.final[list(smallest_sizes(self._table))].any()

    def includes(self, other: "Automaton") -> bool:
        """Return whether this automaton accepts every tree that `other` accepts."""
        return outsider(checked_automaton(other)._table, self._table, SharedTrees()) is None

    def counterexample(self, other: "Automaton") -> Structures | None:
        """Return a tree that only one of the two automata accepts, or `None` if their languages are equal.

        If `self.includes(other)` is false, it is a tree that only `other` accepts.
        """
        tables, terms = (checked_automaton(other)._table, self._table), SharedTrees()
        tree = outsider(tables[0], tables[1], terms) or outsider(tables[1], tables[0], terms)
        if tree is None:
            return None
        data = terms.unfold([tree], self._attribute)
        return data.with_attributes(nodes={other._attribute: data.nodes.column(self._attribute)})

    def sample(self, count: int, *, seed: int, max_nodes: int | None = None) -> Structures:
        """Draw `count` random trees that this automaton accepts.

        Each has at most `max_nodes` nodes, which by default is 40 more than the smallest accepted tree has.
        """
        count, seed = whole_number("count", count, least=0), whole_number("seed", seed, least=0)
        most = None if max_nodes is None else whole_number("max_nodes", max_nodes, least=1)
        terms = SharedTrees()
        return terms.unfold(sampled(self._table, terms, count, seed, most), self._attribute)

    def to_rn(self) -> str:
        """Return the `.rn` text of a model whose output `label` is 1 for the accepted trees, and else 0."""
        table = trimmed(self._table) if self._table.deterministic else minimized(self._table)
        return source.as_rules(table, self._attribute)

    def __repr__(self) -> str:
        table = self._table
        parts = [
            f"{count:,} {noun}{'s' * (count != 1)}"
            for noun, count in (("state", len(table.names)), ("rule", table.rule_count))
        ]
        parts.append("deterministic" if table.deterministic else "nondeterministic")
        if self._agreement is not None:
            parts.append(f"agreement {self._agreement:.6g}")
        return f"<Automaton: {', '.join(parts)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._holding, (self._table, self._attribute, self._agreement)

    @cached_property
    def _runner(self) -> Runner:
        return running.runner_of(self._table)

    @classmethod
    def _holding(cls, table: Table, attribute: str, agreement: float | None = None) -> Self:
        automaton = cls.__new__(cls)
        automaton._table, automaton._attribute, automaton._agreement = table, attribute, agreement
        return automaton


def checked_automaton(value: object) -> Automaton:
    if not isinstance(value, Automaton):
        raise ArgumentError(f"expected an Automaton, not {type(value).__name__}")
    return value


def _listed(name: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ArgumentError(f"`{name}` must be a list, not {quote(values)}")
    return sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)


def _name(value: object) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int):
        raise ArgumentError(
            f"a symbol, a state or an attribute is text or a whole number, not {quote(value)}"
        )
    return canonical(value)


def _checked_rule(rule: object) -> Rule:
    match rule:
        case (symbol, Sequence() as children, target) if not isinstance(children, str | bytes):
            return (
                _name(symbol),
                [None if child is None else _name(child) for child in children],
                _name(target),
            )
    raise ArgumentError(f'a rule is like ("f", ["p", "q"], "r") or ("a", [], "p"), not {quote(rule)}')
