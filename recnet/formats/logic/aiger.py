"""AIGER's and-inverter graphs. Inputs, latches and gates are nodes; inverters and constants are not."""

from typing import Any

from recnet.formats.logic.aiger_sections import Row, Sections
from recnet.formats.source import Source
from recnet.structures.arrays import offsets_of
from recnet.structures.origins import Origins
from recnet.structures.skeleton import NO_CHILD, Skeleton, spell_cycle
from recnet.structures.store import Store

_FALSE, _TRUE = 0, 1
_LISTS = {"o": "outputs", "b": "bad", "c": "constraints", "j": "justice", "f": "fairness"}


def read(source: Source) -> Store:
    sections = Sections(source)
    if not source.content.startswith(b"aig") and not source.utf8.strip():
        return Store(Skeleton([0], [0], [], Origins.of(0, source.name)))
    circuit = _Circuit(sections)
    fanins = [literal for row in sections.rows["a"] for literal in circuit.renumbered(row, row.literals[1:])]
    leaves = len(circuit.rows) - len(sections.rows["a"])
    skeleton = Skeleton(
        [0, len(circuit.rows)],
        offsets_of([0] * leaves + [2] * len(sections.rows["a"])),
        [literal // 2 - 1 if literal > _TRUE else NO_CHILD for literal in fanins],
        Origins.of(1, source.name),
    )
    if cycle := [circuit.rows[node] for node in skeleton.cycle()]:
        steps = spell_cycle([str(row.literals[0]) for row in cycle])
        raise sections.error(f"the gates form a cycle, from gate to input: {steps}", cycle[0].line)
    lists = circuit.lists()
    return (
        Store(skeleton)
        .with_values("nodes", circuit.nodes(lists.get("outputs", [])))
        .with_values("links", {"inverted": [literal % 2 if literal > _TRUE else None for literal in fanins]})
        .with_values("graph", {name: [values] for name, values in lists.items()})
    )


class _Circuit:
    """A circuit with its variables renumbered: node `n` is variable `n + 1`, however the file
    numbers them.
    """

    def __init__(self, sections: Sections) -> None:
        self._sections = sections
        self.rows = [row for letter in "ila" for row in sections.rows[letter]]
        self._variables = {0: 0}
        for variable, ((literal, *_), line) in enumerate(self.rows, 1):
            if literal % 2 or not literal:
                reason = f"an input, a latch or a gate needs an even literal from 2, but this has {literal}"
                raise sections.error(reason, line)
            if (earlier := self._variables.setdefault(literal // 2, variable)) != variable:
                reason = f"the literal {literal} is already defined, on line {self.rows[earlier - 1].line}"
                raise sections.error(reason, line)

    def renumbered(self, row: Row, literals: list[int]) -> list[int]:
        for literal in literals:
            if literal // 2 not in self._variables:
                raise self._sections.error(f"the literal {literal} is no input, latch or gate", row.line)
        return [2 * self._variables[literal // 2] + literal % 2 for literal in literals]

    def lists(self) -> dict[str, list[Any]]:
        """The structure's attributes."""
        rows, names = self._sections.rows, self._sections.names
        lists: dict[str, list[Any]] = {
            "next": [self.renumbered(row, row.literals[1:2])[0] for row in rows["l"]],
            "justice_sizes": self._sections.justice_sizes,
        }
        for letter, name in _LISTS.items():
            lists[name] = [self.renumbered(row, row.literals)[0] for row in rows[letter]]
            if names[letter]:
                count = len(lists["justice_sizes" if letter == "j" else name])
                lists[f"{name}_names"] = list(map(names[letter].get, range(count)))
        return {name: values for name, values in lists.items() if values}

    def nodes(self, outputs: list[int]) -> dict[str, list[Any]]:
        rows, names = self._sections.rows, self._sections.names
        values: list[dict[str, Any]] = [
            {"gate": "input", "name": names["i"].get(at), "input_index": at} for at in range(len(rows["i"]))
        ]
        values += [
            {"gate": "latch", "name": names["l"].get(at), "latch_index": at, "reset": self._reset(row)}
            for at, row in enumerate(rows["l"])
        ]
        values += [{"gate": "gnd" if _FALSE in row.literals else "and"} for row in rows["a"]]
        for at, literal in enumerate(outputs):
            if literal > _TRUE and "output_index" not in (node := values[literal // 2 - 1]):
                node |= {"output_index": at, "output_inverted": literal % 2}
                node.setdefault("name", names["o"].get(at))
        attributes = ["gate", "name", "input_index", "output_index", "output_inverted"]
        attributes += ["latch_index", "reset"] if rows["l"] else []
        return {name: [node.get(name) for node in values] for name in attributes}

    def _reset(self, row: Row) -> int | None:
        own, _, reset = [*row.literals, _FALSE][:3]
        if reset not in (_FALSE, _TRUE, own):
            reason = f"a latch resets to 0, 1 or its own literal {own}, but this has {reset}"
            raise self._sections.error(reason, row.line)
        return None if reset == own else reset
