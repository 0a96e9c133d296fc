"""The command that writes a model as a package."""

import os
import shlex
from pathlib import Path

import click

from recnet.cli import options, streams
from recnet.cli.failures import note
from recnet.cli.saved import read_text_or_saved


@click.command("compile")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to put the package in.")
@click.option(
    "--portable/--native",
    default=None,
    help="Build for every CPU of this architecture (the default for a fitted file), "
    "or once, for this CPU (the default for a .rn file).",
)
@options.constants
@options.dtype
@options.limit
def compile_(
    model: str, output: str, portable: bool | None, constants: dict[str, float], dtype: str | None
) -> None:
    """Write a Python package, which runs with no C compiler.

    MODEL is a .rn file, or a fitted file, whose parameters the package then starts from. The package is
    DIR/<the file's stem>, and has a class Model. `pip wheel` makes a wheel of it.
    """
    from recnet.packaging.writing import write_fitted, write_unfitted

    if output == streams.STANDARD:
        raise click.UsageError("a package is a folder; `recnet inspect --format code` prints its code")
    streams.check_files([model])
    piped = model == streams.STANDARD
    file = streams.STDIN if piped else model
    held = read_text_or_saved(None if piped else model, file)
    if isinstance(held, str):
        folder = write_unfitted(
            held, output, file=file, constants=constants, dtype=dtype, portable=bool(portable)
        )
    elif dtype not in (None, held.dtype) or not constants.items() <= held.constants.items():
        raise click.UsageError(f"{file} is fitted, so --set and --dtype cannot change it; give them to `fit`")
    else:
        portable = portable is not False
        folder = write_fitted(held, output, file=file, portable=portable)
    streams.write_text([f"{folder}\n"], "-")
    if portable:
        _say_how_to_build_a_wheel(folder)


def _say_how_to_build_a_wheel(folder: Path) -> None:
    from recnet.packaging.project import is_project

    project = folder.parent if is_project(folder.parent) else folder
    # pip takes a bare name for one to download.
    path = os.path.join(os.curdir, project)  # noqa: PTH118
    note(f"to make a wheel: pip wheel --no-deps {shlex.quote(path)}")
