"""`recnet inspect`."""

from pathlib import Path

import click

import recnet
import recnet_dsl
from recnet.cli import options, streams
from recnet.cli.failures import note
from recnet.engine import default_dtype
from recnet.structures.parts import top_part
from recnet.structures.structures import store_of

_LAYOUTS = {".json": "json", ".dot": "dot", ".gv": "dot", ".pyx": "code"}


@click.command()
@click.argument("model")
@click.argument("data", required=False)
@click.option("--index", type=int, metavar="I", help="Which structure of DATA; by default 0, the first.")
@click.option("--term", metavar="TERM", help="A structure written as a term, such as 'f(a, g(b))'.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Only the N nodes nearest the root.")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "json", "dot", "code"]),
    help="By default what the output's name says, or else text. code is the generated Cython.",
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
    top: int | None,
    layout: str | None,
    output: str,
    constants: dict[str, float],
    dtype: str | None,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Show a model's recursive network, encoding network or code.

    The encoding network is shown where a structure is given, from DATA or as a term. Without --index, it also
    says how much of the whole of DATA can be shared.
    """
    if data is not None and term is not None:
        raise click.UsageError("give DATA or --term, not both")
    if data is None and index is not None:
        raise click.UsageError("--index chooses a structure of DATA, but there is no DATA")
    if top is not None and data is None and term is None:
        raise click.UsageError("--top chooses a part of a structure, but there is neither DATA nor --term")
    streams.check_files([model, data], output)
    text, file = streams.read_model(model)
    network = recnet_dsl.parse(text, constants=constants, file=file)
    structure = data_set = None
    if data is not None:
        structures = streams.read_data([data], data_format, data_options)
        structure = structures[index or 0]
        data_set = structures if index is None and len(structures) > 1 else None
    elif term is not None:
        structure = recnet.Structures.from_terms([term])
    if structure is not None and top is not None and top < (size := int(structure.offsets[-1])):
        structure = recnet.Structures(top_part(store_of(structure), top))
        note(
            f"showing {top:,} of {size:,} nodes, numbered anew; the frontier stands for what lies below them"
        )

    layout = layout or _LAYOUTS.get(Path(output).suffix.lower(), "text")
    if layout == "code":
        from recnet.compiler.pipeline import generate

        shown = generate(network, dtype or default_dtype(network.signature)).source
    else:
        from recnet.views import render

        shown = render(network, structure, layout, data_set=data_set)
    streams.write_text([shown], output)
