"""The command that writes a model as a package."""

import io
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

import recnet_dsl
from recnet.cli import options, streams
from recnet.cli.failures import note
from recnet.storage import Saved, load_saved, read_saved
from recnet_dsl.source import decode_model

_HEAD = 9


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
    from recnet.shipping.writing import write_fitted, write_unfitted

    if output == streams.STANDARD:
        raise click.UsageError("a package is a folder; `recnet inspect --format code` prints its code")
    streams.check_files([model])
    held, file = _read(model), streams.STDIN if model == streams.STANDARD else model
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


def _read(path: str) -> str | Saved:
    """A model's text, or a fitted model, which may have any name."""
    if path == streams.STANDARD:
        head = sys.stdin.buffer.read(_HEAD)
        if _starts_a_fitted_file(head):
            return read_saved(io.BytesIO(head + sys.stdin.buffer.read()), streams.STDIN)
        content = head + sys.stdin.buffer.read(recnet_dsl.limits.model_bytes)
        recnet_dsl.limits.check("model_bytes", len(content), f"the model {streams.STDIN}")
        return decode_model(content, streams.STDIN)
    fitted = path.lower().endswith(".safetensors")
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                fitted |= _starts_a_fitted_file(stream.read(_HEAD))
    return load_saved(path) if fitted else recnet_dsl.read_model(path)


def _starts_a_fitted_file(head: bytes) -> bool:
    return head[4:] == b"\0\0\0\0{"


def _say_how_to_build_a_wheel(folder: Path) -> None:
    from recnet.shipping.project import is_project

    project = folder.parent if is_project(folder.parent) else folder
    # pip takes a bare name for one to download.
    path = os.path.join(os.curdir, project)  # noqa: PTH118
    note(f"to make a wheel: pip wheel --no-deps {shlex.quote(path)}")
