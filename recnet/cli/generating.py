"""The command `generate`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click
import numpy as np

import recnet
from recnet.cli import kinds, options, streams
from recnet.cli.failures import note
from recnet.cli.fitted import model_alone, model_and_data
from recnet.cli.overwriting import keep_other_kinds
from recnet.cli.results import Result
from recnet.cli.tables import csv_lines, csv_rows
from recnet.formats import registry
from recnet.formats.nested import CannotHold
from recnet.formats.shaping import notations_reading
from recnet.formats.source import suffix_of
from recnet.formats.writing import lines_of
from recnet.structures import Structures
from recnet.structures.pairs import CUT, LOG_PROBABILITY, has_sides
from recnet.structures.structures import store_of

_LAYOUTS = ("text", "csv", *(each.name for each in registry.FORMATS if each.written))


@click.command()
@click.argument("fitted")
@click.argument("sources", required=False)
@click.option(
    "--beam", type=click.IntRange(min=1), default=1, metavar="N", help="The search's width. By default 1."
)
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Draw the trees, with this seed.")
@click.option(
    "--count", type=click.IntRange(min=1), metavar="N", help="Draw so many trees, or so many for each source."
)
@options.output
@click.option(
    "--format",
    "layout",
    type=click.Choice(_LAYOUTS),
    help="By default what the output's name says, or else text: a log-probability, a tab and a tree.",
)
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def generate(
    fitted: str,
    sources: str | None,
    beam: int,
    seed: int | None,
    count: int | None,
    output: str,
    layout: str | None,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Write the trees that a fitted generator makes, each with its log-probability.

    SOURCES is a file of sources, or of pairs, whose targets are ignored. A model that has no source takes
    none. Without --seed and --count, each tree is the most probable one that the beam finds.

    A tree that reached the limit `generated_nodes` is marked as cut.
    """
    seed = 0 if seed is None and count is not None else seed
    if seed is not None and beam > 1:
        raise click.UsageError(
            "--beam searches for the best tree, and --seed and --count draw; give only one"
        )
    streams.check_files([fitted, sources], output, data_format, data_options)
    named = registry.with_suffix(suffix_of(output))
    chosen = layout or (named.name if named else "text")
    if chosen not in _LAYOUTS:
        raise click.UsageError(f"{output}: the `{chosen}` format is only read; name it .jsonl or .terms")
    if chosen == "pairs" and sources is None:
        raise click.UsageError("the `pairs` format needs SOURCES")
    model, given = _open(fitted, sources, threads, backend, data_format, data_options)
    if not (layout or named or _makes_symbols(model)):
        chosen = "jsonl"
    keep_other_kinds(output, kinds.GENERATED if chosen == "text" else kinds.of_results(chosen))
    if given is None:
        trees = model.generate(count=count, beam=beam, seed=seed)
    else:
        given = given[np.arange(len(given)).repeat(count or 1)]
        trees = model.generate(given, beam=beam, seed=seed)
    if given is not None and options.is_skipping(data_options) and chosen in ("jsonl", "csv"):
        trees = trees.with_attributes(graph={"line": store_of(given).skeleton.origins.lines})
    try:
        lines = _lines(trees, given, chosen, output, model.read_options)
    except CannotHold as error:
        reason, name = error.reason.partition("; write `jsonl`")[0], "<stdout>" if output == "-" else output
        if layout:
            raise recnet.DataError(f"{reason}\nhelp: use --format jsonl", file=name) from None
        note(f"warning: {name}: {reason}; writing JSON lines instead")
        lines = _lines(trees, given, "jsonl", output, {})
    streams.write_text(lines, output)


def _open(
    fitted: str,
    sources: str | None,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> tuple[recnet.Model, Structures | None]:
    """The generator, and its sources if it takes any."""
    if sources is None:
        model, data = model_alone(fitted, threads, backend), None
    else:
        file = streams.DataFile(sources, data_format, data_options)
        model, data = model_and_data(fitted, file, threads, backend)
    if not isinstance(model, recnet.Model) or not (generator := model._state.engine.signature.generator):
        raise recnet.RecnetError(
            f"{fitted}: the model labels the structures that it is given, and generates none\n"
            "help: use `recnet predict` or `recnet sample`; a generator has `generates trees` in its header"
        )
    if generator.sources and data is None:
        raise click.UsageError(f"{fitted} makes a tree for each source, so it needs SOURCES")
    if not generator.sources and data is not None:
        raise click.UsageError(f"{fitted} has no source; leave SOURCES out, and give --count N")
    return model, data.sources if data is not None and has_sides(store_of(data)) else data


def _makes_symbols(model: recnet.Model) -> bool:
    """Whether the nodes of its trees have a `symbol` and nothing else, so that a term can hold them."""
    own = (v for v in model.network.variables.values() if v.side == "target" and not v.of_shape)
    return {variable.attribute for variable in own} - {None} == {"symbol"}


def _lines(
    trees: Structures, sources: Structures | None, layout: str, output: str, trained: Mapping[str, Any]
) -> Iterable[str]:
    """The output's lines. `trained` has the notations of the pairs that the model was trained on."""
    notation = trained.get("target")
    if layout in ("text", "csv"):
        from recnet.formats.trees.pairs import column

        texts = column(store_of(trees.with_attributes(graph=dict.fromkeys(trees.graph))), notation or "terms")
        return _text(trees, texts) if layout == "text" else _table(trees, texts, output)
    if layout == "pairs" and sources is not None:
        trees = Structures.pairs(sources.with_attributes(graph=dict.fromkeys(sources.graph)), trees)
        store_of(trees).skeleton.origins.note_reading(notations_reading(trained.get("source"), notation))
    return (line + "\n" for line in lines_of(registry.named(layout), store_of(trees), output))


def _text(trees: Structures, texts: list[str]) -> Iterator[str]:
    for text, log, cut in zip(texts, trees.graph[LOG_PROBABILITY], trees.graph[CUT], strict=True):
        yield f"{'cut' if cut else format(log, '.4f')}\t{text}\n"


def _table(trees: Structures, texts: list[str], output: str) -> Iterator[str]:
    columns = {"tree": np.array(texts, object), **trees.graph}
    rows = csv_rows(trees, [Result(name, values, True) for name, values in columns.items()])
    return csv_lines(rows, "\t" if suffix_of(output) == ".tsv" else ",")
