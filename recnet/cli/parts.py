"""This module opens DATA in parts, on this machine or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

import recnet
from recnet._support.extras import require
from recnet.cli.joining import joined
from recnet.cli.options import DataOptions
from recnet.cli.streams import for_model
from recnet.model import open_data
from recnet_dsl.declarations import Signature


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address; `None` without one."""
    if scheduler is None:
        yield None
        return
    if not scheduler.strip():  # Dask would look for another scheduler, or start one.
        raise click.UsageError("--scheduler needs an address, such as tcp://HOST:8786")
    distributed = require("distributed", extra="dask", purpose="--scheduler")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise recnet.RecnetError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client


def open_parts(
    paths: Sequence[str], data_format: str | None, options: DataOptions, signature: Signature, client: Any
) -> Any:
    """The files as parts, which the methods of a model with this signature take for data."""
    return open_data(
        list(paths),
        client,
        {"format": data_format, **for_model(options, signature), "then": partial(joined, signature)},
    )
