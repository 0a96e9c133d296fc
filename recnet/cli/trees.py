"""The command `tree`."""

import click

import recnet
from recnet.cli import kinds, options, streams
from recnet.cli.fitted import model_and_data
from recnet.formats import registry
from recnet.formats.writing import lines_of
from recnet.structures.structures import store_of


@click.command()
@click.argument("fitted")
@click.argument("data")
@options.output
@click.option(
    "--lengths",
    metavar="NAME",
    help="The parameter per node that holds the branch lengths. By default the one declared `from length`.",
)
@options.data_format
@options.data_options
@options.limit
def tree(
    fitted: str,
    data: str,
    output: str,
    lengths: str | None,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Write the tree as Newick, with its fitted branch lengths.

    DATA is the tree that FITTED was fitted to, with its alignment or without. Other parameters per node
    become annotations.
    """
    streams.check_files([fitted, data], output, data_format, data_options, kind=kinds.of_results("newick"))
    source = streams.DataFile(data, data_format, data_options)
    model, structures = model_and_data(
        fitted, source, 1, "reference"
    )  # Nothing is computed, so nothing is built.
    if not isinstance(model, recnet.Model):
        raise recnet.RecnetError(f"{fitted}: a neural tree has no branch lengths")
    found = model.fitted_tree(structures, lengths=lengths)
    lines = lines_of(registry.named("newick"), store_of(found), "<stdout>" if output == "-" else output)
    streams.write_text([line + "\n" for line in lines], output)
