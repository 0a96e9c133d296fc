"""The command `recnet inspect`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

import recnet
import recnet_dsl
from recnet.backend import default_dtype
from recnet.cli import kinds, options, streams
from recnet.cli.failures import note
from recnet.cli.fitted import as_trained
from recnet.cli.saved import read_text_or_saved
from recnet.loading import open_saved
from recnet.structures.pairs import are_pairs
from recnet.structures.structures import store_of

if TYPE_CHECKING:
    from recnet.views.unfolded import Unfolded

_OF_THE_MODEL = ("latex", "ir", "code")
_LAYOUTS = {
    ".json": "json",
    ".dot": "dot",
    ".gv": "dot",
    ".svg": "svg",
    ".html": "html",
    ".htm": "html",
    ".tex": "latex",
    ".pyx": "code",
}


@click.command()
@click.argument("model")
@click.argument("data", required=False)
@click.option("--index", type=int, metavar="I", help="Which structure of DATA; by default 0, the first.")
@click.option("--term", metavar="TERM", help="A structure written as a term, such as 'f(a, g(b))'.")
@click.option("--target", metavar="TERM", help="For a generator, the target of the source that --term gives.")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "json", "dot", "svg", "html", *_OF_THE_MODEL]),
    help="By default what the output's name says, or else text. svg and html need Graphviz. "
    "ir is the program after each pass, and code the generated Cython.",
)
@click.option(
    "--picture",
    type=click.Choice(["recursive", "structure", "encoding", "junction"]),
    help="What svg shows; by default the encoding network, or without a structure the recursive one.",
)
@click.option(
    "--around", type=int, metavar="NODE", help="Only the part around this node; -1 is the last node."
)
@click.option(
    "--radius", type=click.IntRange(min=0), metavar="R", help="The links that the part spans; by default 3."
)
@click.option(
    "--batch-size", type=click.IntRange(min=1), default=32, metavar="N", help="For the costs; by default 32."
)
@options.output
@options.constants
@options.dtype
@options.data_format
@options.data_options
@options.limit
def inspect(
    model: str,
    data: str | None,
    index: int | None,
    term: str | None,
    target: str | None,
    layout: str | None,
    picture: str | None,
    around: int | None,
    radius: int | None,
    batch_size: int,
    output: str,
    constants: dict[str, float],
    dtype: str | None,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Show a model's networks, costs, equations or code.

    MODEL is a .rn file or a fitted one. The encoding network is shown where a structure is given, from DATA
    or as a term. Without --index, it also says how much of the whole of DATA can be shared.

    A generator with a source takes a pair. Given a source alone, a fitted one generates the target.
    """
    from recnet import views
    from recnet.views.costs import Batch

    layout = layout or _LAYOUTS.get(Path(output).suffix.lower(), "svg" if picture else "text")
    has_structure = data is not None or term is not None
    mistakes = {
        "give DATA or --term, not both": data is not None and term is not None,
        "--target is paired with a source: give --term too": target is not None and term is None,
        "--index chooses a structure of DATA, but there is no DATA": data is None and index is not None,
        "--around chooses a part of a structure, but there is neither DATA nor --term": around is not None
        and not has_structure,
        "--radius is measured from a node: give --around NODE": radius is not None and around is None,
        f"--picture chooses among the pictures of svg, but the format is {layout}": picture
        and layout != "svg",
        f"--picture {picture} needs DATA or --term": picture not in (None, "recursive") and not has_structure,
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise click.UsageError(message)
    streams.check_files([model, data], output, data_format, data_options, kind=kinds.VIEW)
    network, fitted = _read_model(model, constants, runs=layout == "html" and has_structure)
    dtype = dtype or (fitted.dtype.name if fitted else None)
    structures = structure = data_set = None
    if data is not None:
        structures = streams.read_data(
            [data],
            data_format,
            as_trained(fitted, data_options) if fitted else data_options,
            network.signature,
        )
        structure = structures[index or 0]
        data_set = structures if index is None and len(structures) > 1 else None
    elif term is not None:
        structure = recnet.Structures.from_terms([term])
    unfolds = layout not in _OF_THE_MODEL and picture != "recursive"
    if structure is not None and unfolds and (pair := _paired(network, fitted, structure, target)):
        structure, structures, data_set = pair, None, None
    batch = Batch(structures, batch_size, dtype, fitted._state.binder.sizes if fitted else None)

    if layout in _OF_THE_MODEL:
        shown = _of_the_model(network, layout, dtype)
    elif layout == "html":
        from recnet.views import page

        unfolded = None if structure is None else _unfold(network, structure, around, radius)
        shown = page.render(network, unfolded, fitted, dtype)
    elif structure is None or picture == "recursive":
        shown = views.render(network, None, layout, batch=batch)
    elif picture in ("structure", "junction"):
        shown = _picture(_unfold(network, structure, around, radius), picture, fitted)
    elif around is None:
        shown = views.render(network, structure, layout, data_set=data_set, batch=batch)
    else:
        part = replace(_unfold(network, structure, around, radius), data_set=data_set)
        shown = views.render_unfolded(part, layout, batch)
    streams.write_text([shown], output)


def _read_model(
    path: str, constants: dict[str, float], *, runs: bool
) -> tuple[recnet_dsl.Network, recnet.Model | None]:
    """A model's network, and the fitted model if the file holds one. That is compiled only if it `runs`."""
    piped = path == streams.STANDARD
    file = streams.STDIN if piped else path
    held = read_text_or_saved(None if piped else path, file)
    if isinstance(held, str):
        return recnet_dsl.parse(held, constants=constants, file=file), None
    if constants:
        raise click.UsageError(f"--set cannot change {file}, whose constants were fixed when it was fitted")
    fitted = open_saved(held, file, None, "compiled" if runs else "reference")
    if not isinstance(fitted, recnet.Model):
        raise recnet.ModelError(f"{file}: a neural tree is many models, and has no one network to show")
    return fitted.network, fitted


def _paired(
    network: recnet_dsl.Network, fitted: recnet.Model | None, source: recnet.Structures, target: str | None
) -> recnet.Structures | None:
    """`source` with its target, if the model takes pairs and it is none yet."""
    from recnet.views.unfolded import takes_pairs

    if not takes_pairs(network):
        if target is not None:
            raise click.UsageError(
                f"--target is for a generator with a source, and {network.signature.name} is none"
            )
        return None
    if target is not None:
        return recnet.Structures.pairs(source, recnet.Structures.from_terms([target]))
    if are_pairs(store_of(source)):
        return None
    if fitted is None:
        raise click.UsageError(
            f"{network.signature.name} unfolds over a source and its target: give DATA of pairs, "
            "or --term with --target, or a fitted model, which generates the target"
        )
    made = fitted.generate(source)
    note(f"showing the target that the model generates{', which is cut' * bool(made.graph['cut'][0])}")
    return recnet.Structures.pairs(source, made)


def _of_the_model(network: recnet_dsl.Network, layout: str, dtype: str | None) -> str:
    if layout == "latex":
        from recnet.views import as_latex

        return as_latex.render(network)
    if layout == "ir":
        from recnet.views import as_ir

        return as_ir.render(network)
    from recnet.compiler.pipeline import generate

    return generate(network, dtype or default_dtype(network.signature)).source


def _unfold(
    network: recnet_dsl.Network, structure: recnet.Structures, around: int | None, radius: int | None
) -> Unfolded:
    from recnet.views.parts import RADIUS
    from recnet.views.unfolded import unfold_for_view

    unfolded = unfold_for_view(network, structure, around, RADIUS if radius is None else radius)
    if cut := len(unfolded.cut):
        shown, whole = len(unfolded.skeleton.nodes), int(structure.offsets[-1])
        is_full = (shown + 1) * len(network.variables) > recnet.limits.drawing_vertices
        note(
            f"showing {shown:,} of {whole:,} nodes{', as many as `drawing_vertices` allows' * is_full}; "
            f"{cut:,} {'link is' if cut == 1 else 'links are'} cut"
        )
    return unfolded


def _picture(unfolded: Unfolded, picture: str, fitted: recnet.Model | None) -> str:
    from recnet.views import pictures

    shown = pictures.structure(unfolded, fitted) if picture == "structure" else pictures.junction(unfolded)
    if shown is None:
        hides = any(variable.hidden for variable in unfolded.graph.network.variables.values())
        why = f"the model has no hidden {'categorical at its nodes' if hides else 'variable'}"
        why = why if unfolded.skeleton.nodes else "the structure is empty"
        raise recnet.RecnetError(f"there is no junction tree, since {why}")
    return shown
