"""Whether the rules of a `match` cover every case."""

from collections.abc import Sequence
from dataclasses import dataclass

from recnet_dsl.network.expressions import NIL

Pattern = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class Domain:
    """The values of one subject: the codes below `size`, and perhaps nil."""

    size: int
    nil: bool


class OutOfBudget(Exception):
    """The question is as hard as satisfiability, and these rules are among the hard cases."""


class Search:
    """A search for a case that no rule fits. All its calls together take about `budget` steps at most.

    It splits on one subject at a time, and only where the rules name all its values: otherwise one that
    they leave out is as bad as any. So the work follows the rules, and not the number of cases.
    """

    def __init__(self, domains: Sequence[Domain], budget: int) -> None:
        self._domains, self.budget = domains, budget

    def uncovered(self, rules: Sequence[Pattern], within: Pattern | None = None) -> Pattern | None:
        """A case that fits `within` and no rule, with None for a subject that does not matter."""
        start = {column: code for column, code in enumerate(within or ()) if code is not None}
        rows = [
            {column: code for column, code in enumerate(rule) if code is not None and column not in start}
            for rule in rules
            if all(rule[column] in (None, code) for column, code in start.items())
        ]
        self._spend(len(rules))
        pending = [(start, [row for row in rows if self._possible(row)])]
        seen = set()
        while pending:
            case, rows = pending.pop()
            if not rows:
                return tuple(case.get(column) for column in range(len(self._domains)))
            self._spend(len(rows))
            shortest = min(rows, key=len)
            if shortest and (key := frozenset(tuple(row.items()) for row in rows)) not in seen:
                seen.add(key)
                pending += reversed(self._split(case, rows, next(iter(shortest))))
        return None

    def _possible(self, row: dict[int, int]) -> bool:
        return all(code != NIL or self._domains[column].nil for column, code in row.items())

    def _split(
        self, case: dict[int, int], rows: list[dict[int, int]], column: int
    ) -> list[tuple[dict[int, int], list[dict[int, int]]]]:
        named: dict[int, list[dict[int, int]]] = {}
        others = []
        for row in rows:
            if column in row:
                named.setdefault(row[column], []).append({c: code for c, code in row.items() if c != column})
            else:
                others.append(row)
        domain = self._domains[column]
        if len(named) < domain.size + domain.nil:
            missing = next((code for code in range(domain.size) if code not in named), NIL)
            return [(case | {column: missing}, others)]
        self._spend(len(named) * len(others))
        return [
            (case | {column: code}, named[code] + others) for code in sorted(named, key=lambda c: (c < 0, c))
        ]

    def _spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise OutOfBudget


def dead_rules(rules: Sequence[Pattern], domains: Sequence[Domain], budget: int) -> list[int]:
    """The rules that can never fire, as far as `budget` steps can tell."""
    search, dead = Search(domains, budget), []
    # The rules so far, by the subjects that they name: a table of thousands has only a few such groups.
    groups: dict[tuple[bool, ...], set[Pattern]] = {}
    for i, rule in enumerate(rules):
        impossible = any(code == NIL and not domain.nil for code, domain in zip(rule, domains, strict=True))
        search.budget -= len(groups)
        if search.budget < 0:
            break
        try:
            if (
                impossible
                or any(_masked(rule, mask) in group for mask, group in groups.items())
                or (None in rule and search.uncovered(rules[:i], rule) is None)
            ):
                dead.append(i)
        except OutOfBudget:
            break
        groups.setdefault(tuple(code is not None for code in rule), set()).add(rule)
    return dead


def _masked(rule: Pattern, mask: tuple[bool, ...]) -> Pattern:
    return tuple(code if named else None for code, named in zip(rule, mask, strict=True))
