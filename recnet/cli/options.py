"""The options that several commands share."""

import math
from functools import partial

import click

from recnet.engine import BACKENDS, DTYPES
from recnet.errors import RecnetError
from recnet_dsl import limits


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
    "--dtype", type=click.Choice(DTYPES), help="By default float64 where a state is hidden, else float32."
)
backend = click.option(
    "--backend",
    type=click.Choice(BACKENDS),
    default="compiled",
    help="reference is the slow interpreter, which needs no C compiler.",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="By default the cores this process may use."
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of all that is random."
)
data_format = click.option(
    "--data-format", metavar="FORMAT", help="The data's format, where its name and content do not tell."
)
output = click.option("-o", "--output", default="-", metavar="FILE", help="By default standard output.")
