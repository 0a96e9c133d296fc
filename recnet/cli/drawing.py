"""The command `draw`."""

import io

import click

import recnet
from recnet._support.files import atomic_write
from recnet.cli import kinds, options, streams
from recnet.cli.fitted import model_and_data
from recnet.formats.source import suffix_of

_CREDITS = {".svg": "Creator", ".pdf": "Creator", ".png": "Software"}
"""The formats, each with the key of its metadata that names the program."""


@click.command()
@click.argument("fitted")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FILE", help="The .svg, .png or .pdf file to write.")
@click.option(
    "--index", type=click.IntRange(min=0), default=0, metavar="N", help="The structure, counted from 0."
)
@click.option("--target", metavar="NAME", help="The output to draw, if the model has several.")
@click.option(
    "--entry",
    metavar="VALUE",
    help="The place in a vector output; or the value of a categorical, by default the most probable.",
)
@options.steps
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def draw(
    fitted: str,
    data: str,
    output: str,
    index: int,
    target: str | None,
    entry: str | None,
    steps: int | None,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Draw a molecule or a graph, with each node's share in its prediction.

    `recnet predict --what attributions` writes the same shares as numbers.
    """
    from recnet import plot
    from recnet.plot.style import matplotlib

    if (suffix := suffix_of(output)) not in _CREDITS or not output.lower().endswith(suffix):
        raise click.UsageError(f"the output's name must end in .svg, .png or .pdf, and is {output}")
    streams.check_files([fitted, data], output, data_format, data_options, kind=kinds.FIGURE)
    figure = matplotlib("figure").Figure((5.5, 4.0), layout="constrained")
    source = streams.DataFile(data, data_format, data_options)
    model, structures = model_and_data(fitted, source, threads, backend)
    if not isinstance(model, recnet.Model):
        raise recnet.RecnetError(f"{fitted}: a neural tree has no attributions")
    # A categorical's values are matched as text.
    is_place = entry is not None and entry.isdecimal()
    chosen = int(entry) if entry and is_place and str(int(entry)) == entry else entry
    settings = {} if steps is None else {"steps": steps}
    plot.attributions(model, structures[index], target, entry=chosen, ax=figure.add_subplot(), **settings)
    picture = io.BytesIO()
    figure.savefig(picture, format=suffix[1:], dpi=200, metadata={_CREDITS[suffix]: kinds.DRAWN_BY})
    with atomic_write(output) as stream:
        stream.write(picture.getvalue())
