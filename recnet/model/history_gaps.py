"""What depends on an earlier value of an output that the data lacks.

Inference reads such a value as the likelihood does, and cannot average over it. So a forecast or a draw that
would have to is refused.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.attributes import describe, error_at
from recnet.encoding.binding import reached
from recnet.errors import DataError
from recnet.structures import Structures, reach
from recnet.structures.arrays import first, owners
from recnet_dsl.declarations import Variable

if TYPE_CHECKING:
    from recnet_dsl import Network

Mask = NDArray[np.bool_]


class HistoryGaps:
    """The gaps in a model's histories, where `known` marks the nodes at which each has a value."""

    def __init__(self, network: "Network", data: Structures, known: Mapping[str, Mask]) -> None:
        self._data, self._network = data, network
        self._gaps: list[tuple[Variable, Mask, dict[str, Mask]]] = []
        for name, present in known.items():
            history = network.variables[name]
            if not present.all() and (gaps := ~present & reached(data, history.history or ())).any():
                self._gaps.append((history, gaps, self._affected(name, gaps)))

    def after(self, variable: Variable) -> Mask | None:
        """Mark the rows of a variable that may depend on a gap, if any may."""
        masks = [affected[variable.name] for _, _, affected in self._gaps if variable.name in affected]
        return np.logical_or.reduce(masks) if masks else None

    def refuse(self, rows: Iterable[tuple[Variable, Mask]], consequence: str) -> None:
        """Raise an error at a gap on which one of these rows depends. `consequence` ends its message."""
        for variable, marked in rows:
            for history, gaps, affected in self._gaps:
                if variable.name in affected and (row := first(affected[variable.name] & marked)) is not None:
                    raise self._error(history, gaps, variable, row, consequence)

    def _error(self, history: Variable, gaps: Mask, variable: Variable, row: int, end: str) -> DataError:
        structures = owners(self._data.offsets)
        own = gaps & (structures == (row if variable.by_structure else structures[row]))
        nodes = np.flatnonzero(own)
        reason = f"{describe(history)} has no value here, and `{variable.name}` {end}"
        return error_at(history, self._data, reason, int(nodes[self._data.heights[nodes].argmin()]))

    def _affected(self, history: str, gaps: Mask) -> dict[str, Mask]:
        network, data, names = self._network, self._data, {history}
        while new := {edge.target for edge in network.edges if edge.source in names} - names:
            names |= new
        structures = np.diff(np.concatenate([[0], np.cumsum(gaps)])[data.offsets]) > 0
        steps = (step for edge in network.edges if edge.source in names for step in edge.shift.steps)
        upwards = all(step.to == "child" for step in steps)
        nodes = reach.above(data, gaps) if upwards else np.repeat(structures, np.diff(data.offsets))
        readers = (v for v in network.variables.values() if v.name in names and v.name != history)
        return {variable.name: structures if variable.by_structure else nodes for variable in readers}
