"""The options that several commands share."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from recnet.engine.engine import BACKENDS, DTYPES, INFERENCES
from recnet.errors import RecnetError
from recnet.formats.options import converted
from recnet_dsl import limits

DataOptions = dict[str, Any]

_SKIP_BAD = "recnet.skip_bad"
_LISTS = ("by", "columns", "missing", "vectors")
"""The readers' options that take several values."""
_UNSET = ("by", "column", "roots", "vectors")
"""The readers' options that an empty value turns off, where a fitted file remembers one."""


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    for number in (int, float):
        try:
            parsed = number(value)
        except ValueError:
            continue
        if name.strip() and (isinstance(parsed, int) or math.isfinite(parsed)):
            return name.strip(), parsed
    raise click.BadParameter(f"expected NAME=NUMBER, not {text!r}")


def _constants(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    return dict(map(_assignment, values))


def names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    """The names of an option that may be repeated, and may have commas."""
    return [name.strip() for text in texts for name in text.split(",")]


def _note_skip_bad(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta[_SKIP_BAD] = value


def _data_options(context: click.Context, _: click.Parameter, texts: tuple[str, ...]) -> DataOptions:
    given: dict[str, list[str]] = {"skip_bad": ["true"]} if context.meta[_SKIP_BAD] else {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"expected NAME=VALUE, not {text!r}")
        if name in ("format", "path"):
            raise click.BadParameter(f"`{name}` is no option of a reader; see DATA and --data-format")
        if name in given and name not in _LISTS:
            raise click.BadParameter(f"`{name}` is given twice")
        given.setdefault(name, []).append(value)
    found: DataOptions = {name: values if name in _LISTS else values[0] for name, values in given.items()}
    return found | {name: None for name in _UNSET if given.get(name) == [""]}


def _set_limits(context: click.Context, _: click.Parameter, values: tuple[str, ...]) -> None:
    for name, value in map(_assignment, values):
        before = getattr(limits, name, None)
        try:
            setattr(limits, name, value)
        except RecnetError as error:
            raise click.BadParameter(str(error)) from None
        context.call_on_close(partial(setattr, limits, name, before))


constants = click.option(
    "--set",
    "constants",
    multiple=True,
    callback=_constants,
    metavar="NAME=VALUE",
    help="Override a constant.",
)
limit = click.option(
    "--limit",
    multiple=True,
    callback=_set_limits,
    expose_value=False,
    metavar="NAME=VALUE",
    help=f"Set a limit: {', '.join(limits.names())}.",
)
dtype = click.option(
    "--dtype", type=click.Choice(DTYPES), help="By default float32 for a network, and else float64."
)
backend = click.option(
    "--backend",
    type=click.Choice(BACKENDS),
    default="compiled",
    help="reference is the slow interpreter, which needs no C compiler.",
)
inference = click.option(
    "--inference",
    type=click.Choice(INFERENCES),
    default="exact",
    help="mean-field gives a lower bound, where exact inference takes too much memory.",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="By default the cores this process may use."
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of all random choices."
)
steps = click.option(
    "--steps", type=click.IntRange(min=1), metavar="N", help="The steps of the attributions. By default 64."
)
data_format = click.option(
    "--data-format", metavar="FORMAT", help="The data's format, where its name and content do not tell."
)
_skip_bad = click.option(
    "--skip-bad",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_note_skip_bad,
    help="Step over bad records in the data, and report each.",
)
_reader_options = click.option(
    "--data-option",
    "data_options",
    multiple=True,
    callback=_data_options,
    metavar="NAME=VALUE",
    help="An option of the data's reader, such as by=subject or alignment=genes.fasta.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, whose workers read a DATA file each."
)
output = click.option("-o", "--output", default="-", metavar="FILE", help="By default standard output.")


def is_skipping(options: DataOptions) -> bool:
    """Whether the reader steps over bad records."""
    return bool(converted("skip_bad", options.get("skip_bad", False), bool, "--data-option"))


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`--data-option` and `--skip-bad`, which reach the command together as the options of a reader."""
    return _reader_options(_skip_bad(command))
