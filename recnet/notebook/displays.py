"""The HTML of networks, structures, encoding networks, models, histories and summaries."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import singledispatch

from recnet import views
from recnet._support.extras import MissingExtra
from recnet.encoding.unfold import EncodingNetwork
from recnet.errors import RecnetError
from recnet.learning.curves import learning_curves
from recnet.learning.history import History
from recnet.model import Model
from recnet.model.summary import Summary
from recnet.notebook import markup
from recnet.structures import Structures
from recnet.structures.store import LEVELS
from recnet.views import pictures
from recnet.views.spelling import header_text, parameter_text, type_text
from recnet.views.unfolded import labels_of, unfold_for_view
from recnet_dsl import Network

# A display comes unasked, so it must be quick, and small enough to keep in a notebook's file.
_MOST_VERTICES = 300
_MOST_EDGES = 1000
_MOST_NODES = 100
_STRUCTURES_SHOWN = 3
_ROWS_SHOWN = 40
_ESTIMATES_SHOWN = 200
_VALUES_SHOWN = 6
_LONGEST_SOURCE = 20_000
_PART = "`recnet inspect MODEL.rn DATA --around NODE -o part.svg` draws a part"


@singledispatch
def render(thing: object) -> str | None:
    """HTML for `thing`, or None where its `repr` is all that there is to show."""
    return None


@render.register
def _(network: Network) -> str:
    return markup.whole(_title(network), _recursive(network), _text_of(network))


@render.register
def _(model: Model) -> str:
    network, params = model.network, model.params
    rows = [
        (
            p.name,
            parameter_text(p) + " fixed" * p.fixed,
            f"{params[p.name].size:,}" if p.name in params else "",
        )
        for p in network.signature.parameters
    ]
    declared = ((name, values) for name, values in model.alphabets.items() if name in network.variables)
    alphabets = [(name, f"{len(values):,}", _some(values)) for name, values in declared]
    tables = _table(("parameter", "type", "entries"), rows) + _table(
        ("alphabet", "size", "values"), alphabets
    )
    return markup.whole(
        _title(network),
        markup.hint(repr(model).partition(": ")[2].removesuffix(">")),
        markup.beside([_recursive(network), tables]),
        _text_of(network),
    )


@render.register
def _(graph: EncodingNetwork) -> str:
    network, structure = graph.network, graph._structure
    size = f"of {network.signature.name}: {len(graph.vertices):,} vertices, {len(graph.arcs):,} edges"
    if structure is None:
        body = ""
    elif len(graph.vertices) > _MOST_VERTICES or len(graph.arcs) > _MOST_EDGES:
        body = markup.hint(f"This is too large to draw here; {_PART}.")
    else:
        body = _picture(
            lambda: pictures.encoding(unfold_for_view(network, structure)),
            lambda: views.render(network, structure),
        )
    return markup.whole(markup.heading("Encoding network", size), body)


@render.register
def _(data: Structures) -> str:
    counts = repr(data).removeprefix("<Structures: ").removesuffix(">").partition(";")[0]
    rows = [
        (
            name,
            level,
            attributes.column(name).kind,
            _some(attributes.column(name).take(slice(0, _VALUES_SHOWN + 1)).tolist()),
        )
        for level in LEVELS
        for attributes in [getattr(data, level)]
        for name in attributes
    ]
    shown = list(data[:_STRUCTURES_SHOWN])
    drawn = [_structure(one, at if len(data) > 1 else None) for at, one in enumerate(shown)]
    parts = [
        markup.heading("Structures", counts),
        _table(("attribute", "of", "kind", "first values"), rows),
        markup.beside(drawn, zoom=1 if len(data) == 1 else 0.75),
    ]
    if len(data) > len(shown):
        parts.append(markup.hint(f"These are the first {len(shown)}; `data[i]` shows another."))
    return markup.whole(*parts)


@render.register
def _(history: History) -> str:
    epochs = len(history.objective)
    facts = f"{epochs:,} epoch{'s' * (epochs != 1)}, stop reason: {history.stop_reason}"
    if history.best_epoch:
        facts += f", kept epoch {history.best_epoch}"
    metrics = list(history.validation[0]) if history.validation else []
    rows = [
        (
            str(at + 1),
            f"{history.objective[at]:.8g}",
            *(f"{scores[name]:.6g}" for scores in history.validation[at : at + 1] for name in metrics),
        )
        for at in range(max(0, epochs - _ROWS_SHOWN), epochs)
    ]
    table = markup.table(("epoch", "objective", *metrics), rows)
    try:
        body = _curves(history) + markup.folded(f"The last {len(rows)} epochs", table) if epochs else ""
    except MissingExtra as error:
        body = table + markup.hint(str(error))
    return markup.whole(markup.heading("History", facts), body)


@render.register
def _(summary: Summary) -> str:
    (sizes, measures), (header, *rows) = summary._heading(), summary._cells(0.95)
    table = markup.table(header, rows[:_ESTIMATES_SHOWN])
    if (more := len(rows) - _ESTIMATES_SHOWN) > 0:
        table += markup.hint(f"and {more:,} more, which `print` and `to_pandas()` show")
    remarks = map(markup.hint, summary._remarks)
    return markup.whole(markup.heading(summary._model, sizes), markup.hint(measures), table, *remarks)


def _title(network: Network) -> str:
    return markup.heading(network.signature.name, f"{header_text(network)}: {network.classification}")


def _text_of(network: Network) -> str:
    text = network.text
    if len(text) > _LONGEST_SOURCE:
        return markup.hint("The model's text is too long to show here; it is the network's `text`.")
    return markup.folded("The model's text", markup.source(text))


def _recursive(network: Network) -> str:
    if len(network.variables) > _MOST_NODES or len(network.edges) > _MOST_VERTICES:
        rows = [(v.name, v.role, type_text(v)) for v in network.variables.values()]
        advice = "This is too large to draw here; `recnet inspect MODEL.rn -o network.svg` draws it."
        return _table(("variable", "role", "type"), rows) + markup.hint(advice)
    return _picture(lambda: pictures.recursive(network), lambda: views.render(network))


def _structure(one: Structures, number: int | None) -> str:
    nodes = int(one.offsets[-1])
    values = [
        f"{name} = {one.graph.column(name).tolist()[0]!r:.40}" for name in list(one.graph)[:_VALUES_SHOWN]
    ]
    caption = "" if number is None else markup.heading(f"[{number}]", ", ".join(values))
    if not nodes:
        return caption + markup.hint("It has no nodes.")
    if nodes > _MOST_NODES or len(one.children) > _MOST_EDGES:
        return caption + markup.hint(f"With {nodes:,} nodes it is too large to draw here; {_PART}.")
    return caption + _picture(lambda: pictures.structure_alone(one), lambda: _listed(one))


def _listed(one: Structures) -> str:
    """A line for each node, with its label and its children."""
    lines = []
    for node, label in enumerate(labels_of(one)):
        children = one.children[one.child_offsets[node] : one.child_offsets[node + 1]].tolist()
        below = ", ".join("nil" if child < 0 else str(child) for child in children)
        lines.append(f"[{node}] {label:.80}" + f" -> {below}" * bool(children))
    return "\n".join(lines)


def _picture(draw: Callable[[], str], write: Callable[[], str]) -> str:
    try:
        return markup.paper(draw())
    except RecnetError as error:
        reason = markup.hint(str(error))
    try:
        return markup.verbatim(write()) + reason
    except RecnetError:
        return reason


def _curves(history: History) -> str:
    figure = learning_curves(history.objective, history.validation, history.best_epoch, managed=False)
    figure.savefig(image := io.BytesIO(), format="png", dpi=160, facecolor="white")
    encoded, width = base64.b64encode(image.getvalue()).decode(), round(figure.get_figwidth() * 88)
    return (
        f'<img alt="Learning curves" width="{width}" style="max-width:100%" '
        f'src="data:image/png;base64,{encoded}">'
    )


def _table(header: tuple[str, ...], rows: Sequence[Sequence[str]]) -> str:
    more = len(rows) - _ROWS_SHOWN
    return markup.table(header, rows[:_ROWS_SHOWN]) + (markup.hint(f"and {more:,} more") if more > 0 else "")


def _some(values: list[object]) -> str:
    shown = ", ".join("absent" if value is None else f"{value!s:.30}" for value in values[:_VALUES_SHOWN])
    return shown + ", ..." * (len(values) > _VALUES_SHOWN)
