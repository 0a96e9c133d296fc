"""The command `summary`."""

import json
import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import recnet
from recnet.cli import kinds, options, streams
from recnet.cli.fitted import model_and_data, model_and_parts
from recnet.cli.parts import connected, open_parts
from recnet.cli.tables import csv_lines
from recnet.formats.source import suffix_of

if TYPE_CHECKING:
    from recnet.model.summary import Summary

_LAYOUTS = ("text", "json", "csv", "tsv")


@click.command()
@click.argument("fitted")
@click.argument("data", nargs=-1, required=True)
@options.output
@click.option(
    "--format",
    "layout",
    type=click.Choice(_LAYOUTS),
    help="By default what the output's name says, or else text.",
)
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    metavar="SHARE",
    help="The confidence level of the intervals, by default 0.95.",
)
@click.option(
    "--weights",
    metavar="ATTRIBUTE",
    help="What weighs each structure. By default as in the last fit; an empty name is none.",
)
@click.option(
    "--freeze",
    multiple=True,
    metavar="NAME",
    help="A parameter to hold. By default those of the last fit; an empty name is none.",
)
@options.scheduler
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def summary(
    fitted: str,
    data: tuple[str, ...],
    output: str,
    layout: str | None,
    level: float,
    weights: str | None,
    freeze: tuple[str, ...],
    scheduler: str | None,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Print the estimates, with standard errors and intervals, and AIC and BIC.

    DATA is the data that FITTED was fitted to. Several DATA files are read one at a time.
    """
    streams.check_files([fitted, *data], output, data_format, data_options, kind=kinds.SUMMARY)
    settings: dict[str, Any] = {
        "weights": False if weights == "" else weights,
        "freeze": list(filter(None, freeze)) if freeze else None,
    }
    if len(data) > 1 or scheduler is not None:
        with connected(scheduler) as client:
            opening = partial(open_parts, data, data_format, client=client)
            divided, parts = model_and_parts(fitted, opening, data_options, threads, backend)
            table = divided.summary(parts, **settings)
    else:
        source = streams.DataFile(data[0], data_format, data_options)
        model, structures = model_and_data(fitted, source, threads, backend)
        if not isinstance(model, recnet.Model):
            raise recnet.RecnetError(f"{fitted}: a neural tree has no likelihood to summarise")
        table = model.summary(structures, **settings)
    streams.write_text(_lines(table, layout or suffix_of(output).lstrip("."), level), output)


def _lines(table: "Summary", layout: str, level: float) -> Iterable[str]:
    from recnet.model.summary import Row

    if layout not in _LAYOUTS or layout == "text":
        return [table._text(level) + "\n"]
    rows = [[_present(cell) for cell in row] for row in table._rows(level)]
    if layout != "json":
        return csv_lines([list(Row._fields), *rows], "," if layout == "csv" else "\t")
    measures = ("log_likelihood", "parameters", "observations", "aic", "bic")
    record = {name: getattr(table, name) for name in measures}
    record |= {"level": level, "table": [dict(zip(Row._fields, row, strict=True)) for row in rows]}
    return [json.dumps(record, ensure_ascii=False) + "\n"]


def _present(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
