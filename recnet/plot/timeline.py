"""The horizontal axis of a figure of one sequence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.plot import style
from recnet.plot.subjects import require_one, require_sequences
from recnet.structures import Structures
from recnet.structures.pairs import are_pairs
from recnet.structures.structures import store_of

MOST_TICKS = 6


class Timeline:
    """The steps of one sequence in time order, and the place of each on the axis.

    Numbers and ISO dates in the attribute `time` are places. Other text labels steps that are evenly spaced.
    Steps at the end that have no time go on at the usual interval.
    """

    def __init__(self, data: Structures, time: str | None) -> None:
        require_one(data, "sequence")
        if are_pairs(store_of(data)):
            raise data._error("this plot follows one sequence, and a pair holds a source and a target", 0)
        require_sequences(data)
        self.order = np.argsort(data.heights)
        """The node of each step."""
        self.places: NDArray[Any] = np.arange(len(self.order))
        self._name, self._labels = time or "step", list[str]()
        if time is None:
            return
        column = data.nodes.column(time)
        known, values = column.present[self.order], column.take(self.order).tolist()
        count = int(known.sum())
        if not count or not known[:count].all():
            raise data._error(f"`{time}` has no value here", node=int(self.order[known.argmin()]))
        if (times := _times(values[:count])) is None:
            self._labels = [str(value) for value in values[:count]]
        else:
            interval = np.sort(np.diff(times))[(count - 1) // 2] if count > 1 else 1
            self.places = np.concatenate(
                [times, times[-1] + interval * np.arange(1, len(values) - count + 1)]
            )

    def axes(self, ax: style.Axes | None, y: str) -> style.Axes:
        """Make or take axes, and label them."""
        ax = style.axes(ax, style.WIDE, x=self._name, y=y)
        ax.set_xmargin(0.01)
        if self._labels:
            # A stride of 4 or 12 names the same quarter or month of each year.
            least = -(-len(self._labels) // MOST_TICKS)
            ticks = range(
                0, len(self._labels), next((n for n in (1, 2, 4) if n >= least), -(-least // 12) * 12)
            )
            ax.set_xticks(ticks, [self._labels[tick] for tick in ticks], **style.LITERAL)
        elif self.places.dtype.kind == "M":
            dates = style.matplotlib("dates")
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.places.dtype.kind == "i":
            ax.xaxis.set_major_locator(
                style.matplotlib("ticker").MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10])
            )
        return ax


def _times(values: list[Any]) -> NDArray[Any] | None:
    """The values as numbers or as dates, if they are either."""
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    if not all(isinstance(value, str) and value[:4].isdigit() and value[4:5] == "-" for value in values):
        return None
    try:
        return np.array([value.removesuffix("Z") for value in values], "datetime64")
    except ValueError:
        return None
