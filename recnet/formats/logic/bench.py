"""The netlists of the ISCAS benchmark circuits: `INPUT(a)`, `OUTPUT(c)` and `c = NAND(a, b)`."""

import re
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.formats.cells import text_column
from recnet.formats.source import Source
from recnet.structures.arrays import offsets_of
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store

# To the end of the line and with a gate further on, since `input(a)` alone is a term.
_SIGNAL = r"[^\s(),=]++"
_PORT = re.compile(rf"(INPUT|OUTPUT)\s*+\(\s*+({_SIGNAL})\s*+\)", re.IGNORECASE)
_GATE = re.compile(
    rf"({_SIGNAL})\s*+=\s*+(?:(gnd|vdd)|(LUT\s++0x[0-9a-f]++|\w++)\s*+"
    rf"\(\s*+((?:{_SIGNAL}\s*+(?:,\s*+{_SIGNAL}\s*+)*+)?)\))",
    re.IGNORECASE,
)
_SPELLINGS = {"buff": "buf"}


@dataclass(frozen=True, slots=True)
class _Gate:
    node: int
    line: int
    kind: str
    inputs: list[str]


def read(source: Source) -> Store:
    gates, inputs, outputs = _statements(source)
    uses = [(gate.line, name) for gate in gates.values() for name in gate.inputs if name not in gates]
    if uses := uses + [(line, name) for name, line in outputs if name not in gates]:
        line, name = min(uses)
        raise _error(source, line, f"the signal {quote(name)} is neither an INPUT nor defined by a gate")
    skeleton = Skeleton(
        [0, len(gates)] if gates else [0],
        offsets_of([len(gate.inputs) for gate in gates.values()]),
        [gates[name].node for gate in gates.values() for name in gate.inputs],
        Origins.of(1 if gates else 0, source.name),
    )
    names = list(gates)
    skeleton.origins.note_node_lines(skeleton.offsets, [gate.line for gate in gates.values()])
    nodes = {"gate": text_column([gate.kind for gate in gates.values()]), "name": text_column(names)}
    firsts = {name: place for place, (name, _) in reversed(list(enumerate(outputs)))}
    places = {
        "input_index": pack(list(map({name: place for place, name in enumerate(inputs)}.get, names))),
        "output_index": pack(list(map(firsts.get, names))),
    }
    return Store(skeleton, nodes | places)


def _statements(source: Source) -> tuple[dict[str, _Gate], list[str], list[tuple[str, int]]]:
    """The gate of each signal, the inputs, and the outputs with their lines. An output may repeat."""
    gates: dict[str, _Gate] = {}
    inputs: list[str] = []
    outputs: list[tuple[str, int]] = []
    for line, text in enumerate(source.utf8.decode().split("\n"), 1):
        if not (statement := text.partition("#")[0].strip()):
            continue
        if (port := _PORT.fullmatch(statement)) and port[1].upper() == "OUTPUT":
            outputs.append((port[2], line))
            continue
        reads: list[str] = []
        if port:
            name, kind = port[2], "input"
            inputs.append(name)
        elif found := _GATE.fullmatch(statement):
            name, kind = found[1], " ".join((found[2] or found[3]).lower().split())
            reads = (found[4] or "").replace(",", " ").split()
        else:
            reason = f"expected `INPUT(a)`, `OUTPUT(a)` or `a = GATE(b, c)`, but found {quote(statement)}"
            raise _error(source, line, reason)
        if name in gates:
            raise _error(source, line, f"{quote(name)} is already defined, on line {gates[name].line}")
        gates[name] = _Gate(len(gates), line, _SPELLINGS.get(kind, kind), reads)
    return gates, inputs, outputs


def _error(source: Source, line: int, reason: str) -> DataError:
    return DataError(reason, file=source.name, line=line, structure=0)
