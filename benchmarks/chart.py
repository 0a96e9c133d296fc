"""Every figure that has a target, drawn on logarithmic axes."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from recnet._support.files import atomic_write
from report import number
from results import Figure, Result

_MET, _MISSED, _INK, _GRID = "#0b62a4", "#c8500a", "#1f2328", "#e1e4e8"
_STYLES = {
    True: {"marker": "o", "color": _MET, "markersize": 5},
    False: {"marker": "D", "color": _MISSED, "markerfacecolor": "white", "markersize": 4.5},
}
_TARGET = {"marker": "|", "color": _INK, "markersize": 10, "markeredgewidth": 1.5}
_COLUMN, _LABELS, _PLOT, _ROW, _GAP, _TOP = 5.7, 2.85, 2.3, 0.17, 0.62, 0.4
"""In inches."""
_SETTINGS = {"font.size": 8.5, "text.color": _INK, "svg.fonttype": "none", "svg.hashsalt": "recnet"}

Panel = list[tuple[str, Figure]]


def draw(results: Sequence[Result], path: Path) -> None:
    """The format follows the name. The background is opaque, so that it reads the same on a dark page."""
    panels: dict[str, Panel] = {}
    for result in results:
        joint = " against " if "Against" in result.labels else ", "
        label = joint.join(result.labels.values()).replace("`", "")
        for heading, figure in result.figures.items():
            if figure.target:
                panels.setdefault(f"{result.table}: {heading}", []).append((label, figure))
    if not panels:
        raise ValueError("no row has a target, so there is nothing to draw")

    heights = [len(panel) * _ROW + _GAP for panel in panels.values()]
    split = min(range(1, len(heights) + 1), key=lambda at: max(sum(heights[:at]), sum(heights[at:])))
    width = _COLUMN * (1 if split == len(heights) else 2)
    height = _TOP + max(sum(heights[:split]), sum(heights[split:]))
    with matplotlib.rc_context(_SETTINGS):
        page = matplotlib.figure.Figure((width, height), facecolor="white")
        for index, (title, panel) in enumerate(panels.items()):
            left, first = (0, 0) if index < split else (_COLUMN, split)
            bottom, tall = height - _TOP - sum(heights[first : index + 1]) + _GAP / 2, len(panel) * _ROW
            box = (left + _LABELS) / width, bottom / height, _PLOT / width, tall / height
            _panel(page.add_axes(box), panel)
            title += " (less is better)" if panel[0][1].at_most else ""
            page.text((left + 0.15) / width, (bottom + tall + 0.07) / height, title, weight="bold")
        keys = {
            "met: median and range": _STYLES[True],
            "missed": _STYLES[False],
            "target": _TARGET | {"ls": ""},
        }
        handles = [Line2D([], [], label=label, **style) for label, style in keys.items()]
        page.legend(handles=handles, loc="upper center", ncols=len(keys), frameon=False)
        with atomic_write(str(path)) as stream:
            page.savefig(stream, format=path.suffix[1:], metadata={"Date": None})


def _panel(axes: Axes, panel: Panel) -> None:
    for row, (_, figure) in enumerate(panel):
        style = _STYLES[figure.met]
        axes.plot([min(figure.values), max(figure.values)], [row, row], color=style["color"], linewidth=1.2)
        axes.plot(figure.target, row, **_TARGET)
        axes.plot(figure.median, row, **style)
        place = axes.get_yaxis_transform()
        axes.text(1.03, row, number(figure.median), transform=place, va="center", color=style["color"])
    values = [value for _, figure in panel for value in (*figure.values, figure.target)]
    low, high = min(values) / 1.5, max(values) * 1.5
    steps = (1,) if high / low > 300 else (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 5, 7)
    ticks = [step * 10.0**power for power in range(-3, 5) for step in steps]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(panel)), [label for label, _ in panel])
    axes.set(xlim=(low, high), ylim=(len(panel) - 0.5, -0.5), axisbelow=True)
    axes.grid(color=_GRID, linewidth=0.6)
    axes.tick_params(length=0, colors=_INK)
    axes.spines[:].set_visible(False)
