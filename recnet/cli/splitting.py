"""The command `split`."""

import os
from contextlib import suppress
from pathlib import Path

import click

import recnet
from recnet.cli import kinds, options, streams
from recnet.cli.destinations import Destination
from recnet.cli.failures import note
from recnet.cli.overwriting import keep_other_kinds
from recnet.formats import registry
from recnet.formats.source import load, suffix_of
from recnet.structures.pairs import has_sides
from recnet.structures.structures import store_of

_TABLES = (".csv", ".tsv", ".smi")
_USUAL = {2: (0.8, 0.2), 3: (0.8, 0.1, 0.1)}


def _fractions(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    with suppress(ValueError):
        return None if text is None else tuple(map(float, text.split(",")))
    raise click.BadParameter(f"expected numbers that sum to 1, such as 0.8,0.1,0.1, not {text!r}")


@click.command()
@click.argument("data")
@click.option(
    "-o", "--output", "outputs", multiple=True, required=True, metavar="FILE", help="Repeat it for each part."
)
@click.option(
    "--fractions",
    metavar="P,P,...",
    callback=_fractions,
    help="The share of each part. By default 0.8,0.2 or 0.8,0.1,0.1.",
)
@click.option("--by", metavar="ATTRIBUTE", help="Keep together what has one value of this, such as scaffold.")
@click.option(
    "--nodes",
    "labels",
    multiple=True,
    callback=options.names,
    metavar="LABEL",
    help="Split the nodes: each part is the whole graph, with this attribute at its own nodes only.",
)
@click.option(
    "--values", metavar="V,V,...", help="With --nodes: the value of --by that each part's nodes have."
)
@options.seed
@options.data_format
@options.data_options
@options.limit
def split(
    data: str,
    outputs: tuple[str, ...],
    fractions: tuple[float, ...] | None,
    by: str | None,
    labels: list[str],
    values: str | None,
    seed: int,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Split structures, or the nodes of a graph, into files for training and testing.

    Molecules from a table can be written as a table. Anything can be written as .jsonl.
    """
    if values is not None and not (labels and by and fractions is None):
        raise click.UsageError("--values goes with --nodes and --by, in the place of --fractions")
    shares = values.split(",") if values is not None else fractions or _USUAL.get(len(outputs), ())
    if len(shares) != len(outputs) or len(outputs) < 2:
        raise click.UsageError("give -o FILE for each of two parts or more, with as many fractions or values")
    if streams.STANDARD in outputs or len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise click.UsageError("each part needs a file of its own")
    for output in outputs:
        streams.check_files([data], output, data_format, data_options)
    source = streams.DataFile(data, data_format, data_options)
    whole = source.read()
    layouts = [_layout(output, source, whole, by_node=bool(labels)) for output in outputs]
    if values is not None:
        parts = whole.split_nodes(labels, shares, by=by)
    elif labels:
        parts = whole.split_nodes(labels, shares, seed=seed, by=by)
    else:
        parts = whole.split(fractions or _USUAL[len(outputs)], seed=seed, by=by)
    tables = {
        output: "".join(Destination(output, layout, source, part).own_table())
        for output, layout, part in zip(outputs, layouts, parts, strict=True)
        if layout == "csv"
    }
    for output, text in tables.items():
        # Nothing tells a part from a user's own table, so only the same part may be replaced.
        if not (Path(output).is_file() and load(output, None).content == text.encode()):
            keep_other_kinds(output, "a part of a table")
    for output, layout, part in zip(outputs, layouts, parts, strict=True):
        if output in tables:
            streams.write_text([tables[output]], output)
        else:
            recnet.write(part, output, format=layout)
        count = int(part.nodes.column(labels[0]).present.sum()) if labels else len(part)
        noun = "labelled node" if labels else "pair" if has_sides(store_of(whole)) else "structure"
        note(f"{output}: {count:,} {noun}{'s' * (count != 1)}")


def _layout(output: str, source: streams.DataFile, data: recnet.Structures, *, by_node: bool) -> str:
    """The format that the output's name says. It is checked before any part is written."""
    named = registry.with_suffix(suffix := suffix_of(output))
    paired = has_sides(store_of(data))
    if suffix in _TABLES and source.format == "smiles" and not (by_node or paired):
        return "csv"
    if suffix == ".tsv" and source.format == "pairs":
        keep_other_kinds(output, kinds.of_results("pairs"))
        return "pairs"
    if suffix in _TABLES or (named is not None and not named.written):
        raise click.UsageError(f"{output}: these parts cannot be written as `{suffix}`; name it .jsonl")
    own = source.format if source.format and suffix == suffix_of(source.path) else None
    if own and paired and own not in ("pairs", "dot", "graphml"):  # The targets came from another file.
        own = "pairs" if own in ("terms", "sexpr", "words") else None
    layout = named.name if named else own if own and registry.named(own).written else "jsonl"
    keep_other_kinds(output, kinds.of_results(layout))
    return layout
