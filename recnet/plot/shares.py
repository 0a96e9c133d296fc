"""A structure with each node's share in a prediction: a molecule as chemists draw it, or else a graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing, whole_number
from recnet.model import Model
from recnet.model.attributions import BASELINE, attributable
from recnet.plot import molecules, style
from recnet.plot.style import Axes
from recnet.plot.subjects import Array, require_model, require_one
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.scalars import quote
from recnet_dsl.limits import limits

DIVERGING = "RdBu_r"
PALEST = 1.5
"""The scale reaches this far beyond the largest share, so that symbols stay legible on their colours."""
MOST_NOTES = 60
"""Up to so many nodes have their shares written beside them."""


def attributions(
    model: Model,
    data: Structures,
    output: str | None = None,
    *,
    entry: Any = None,
    steps: int = 64,
    ax: Axes | None = None,
) -> Axes:
    """Draw one structure, with each node coloured by its share in the prediction of an output.

    `entry` is a place in a vector, or a value of a categorical, which by default is the most probable one.
    """
    require_model(model)
    require_one(data, "structure")
    limits.check("drawing_vertices", int(data.offsets[-1]), "the picture of this structure")
    names = [variable.name for variable in attributable(model._state.engine.signature)]
    if output not in names and (output is not None or len(names) > 1):
        raise ArgumentError(f"`output` must say which of {listing(names)} to draw, and is {output!r}")
    name, found = output or names[0], model.attributions(data, steps=steps)
    label, shares, baseline = _entry(model, name, entry, found[name], found[name + BASELINE][0])
    ax = style.axes(ax, (5.5, 4.0), x="", y="")
    reach = PALEST * (np.abs(shares).max() or 1)
    scale = style.matplotlib("cm").ScalarMappable(
        style.matplotlib("colors").Normalize(-reach, reach), DIVERGING
    )
    notes = _notes(shares) if len(shares) <= MOST_NOTES else [""] * len(shares)
    draw = molecules.draw if molecules.is_molecule(data) else _draw_graph
    draw(ax, data, scale.to_rgba(shares), notes)
    ax.set_axis_off()
    total = shares.sum()
    title = f"{label} = {baseline + total:.3g}: baseline {baseline:.3g}, shares {total:+.3g}"
    ax.set_title(title, fontsize="medium", **style.LITERAL)
    ax.figure.colorbar(scale, ax=ax, shrink=0.7).set_label(f"share in {label}", **style.LITERAL)
    return ax


def _entry(model: Model, name: str, entry: Any, shares: Array, baseline: Array) -> tuple[str, Array, float]:
    """The text that names the entry to draw, its shares and its baseline."""
    if (alphabet := model._state.binder.alphabets.get(name)) is not None:
        values = alphabet.values()
        place = int((baseline + shares.sum(axis=0)).argmax()) if entry is None else alphabet.find(str(entry))
        if place is None:
            raise ArgumentError(f"`entry` must be a value of `{name}`, {quote(values)}, not {entry!r}")
        return f"P({name} = {values[place]})", shares[:, place], float(baseline[place])
    if shares.ndim == 1:
        if entry is not None:
            raise ArgumentError(f"`entry` is for a vector, and `{name}` is none")
        return name, shares, float(baseline)
    if entry is None and baseline.size > 1:
        raise ArgumentError(f"`{name}` is a vector: say which entry to draw, as in `entry=0`")
    if (place := whole_number("entry", entry or 0, least=0)) >= baseline.size:
        raise ArgumentError(f"`{name}` has the entries 0 to {baseline.size - 1}, and so no entry {place}")
    return f"{name}[{place}]", shares.reshape(len(shares), -1)[:, place], float(baseline.flat[place])


def _notes(shares: Array) -> list[str]:
    """Each share as text, with the decimals that give the largest two digits."""
    decimals = 1 - int(np.floor(np.log10(np.abs(shares).max() or 1)))
    return [f"{share:+.{max(decimals, 0)}f}" if decimals < 6 else f"{share:+.1e}" for share in shares]


def _draw_graph(ax: Axes, data: Structures, colours: NDArray[Any], notes: list[str]) -> None:
    import networkx as nx

    links = np.stack([owners(data.child_offsets), data.children], axis=1)[data.children >= 0]
    graph: nx.Graph[int] = nx.empty_graph(len(notes))
    graph.add_edges_from(links.tolist())
    layout = nx.spring_layout(graph, seed=0)
    places = np.array([layout[node] for node in range(len(notes))])
    lines = style.matplotlib("collections").LineCollection(places[links], colors=style.FAINT, zorder=1)
    ax.add_collection(lines)
    ax.scatter(*places.T, c=colours, s=min(300, 9000 / len(notes)), edgecolors=style.INK, linewidths=0.5)
    names = data.nodes.column("name").tolist() if "name" in data.nodes else range(len(notes))
    for place, name, note in zip(places, names, notes, strict=True):
        if note:
            offset = {"xytext": (9, 7), "textcoords": "offset points"}
            ax.annotate(f"{name}: {note}", place, fontsize="small", **offset, **style.LITERAL)
    ax.margins(0.12)
