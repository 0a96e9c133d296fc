"""The command that hands out the library's models."""

import click

from recnet import library
from recnet.cli import options, streams


@click.command()
@click.argument("template", required=False)
@options.limit
def new(template: str | None) -> None:
    """Print a model from the library to start from.

    Without TEMPLATE, list the library.
    """
    if template is not None:
        streams.write_text([library.text(template)], "-")
        return
    names = library.names()
    width = max(map(len, names))
    streams.write_text([f"{name:{width}}  {library.summary(name)}\n" for name in names], "-")
