"""This module turns whatever stops a command into a message and an exit status."""

import os
import sys
import warnings
from contextlib import suppress
from typing import Any, NoReturn

import click

from recnet._support.arguments import ArgumentError
from recnet.cli.explaining import pointer
from recnet.errors import ModelError, RecnetError

WORDS = "recnet.words"
"""The key in a context's `meta` to the command line, as the shell gave it."""


class Commands(click.Group):
    """A group whose commands end without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[WORDS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                try:
                    return super().invoke(ctx)
                finally:
                    _flush_output()
        except ArgumentError as error:
            _fail(f"error: {error}", status=2)
        except RecnetError as error:
            if isinstance(error, ModelError) and error.diagnostics:
                _fail(f"{error}\n\n{pointer(error.diagnostics)}")
            _fail(f"error: {error}")
        except BrokenPipeError:
            _abandon_output()
            _fail(None)
        except OSError as error:
            _abandon_output()
            _fail(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        except MemoryError:
            _fail(
                "error: out of memory\nhelp: use smaller constants, a smaller batch, or less data at a time"
            )
        except KeyboardInterrupt:
            _fail("interrupted")


def note(message: str) -> None:
    """Write a line to standard error, if anyone still reads it."""
    with suppress(OSError):
        click.echo(message, err=True)


def _fail(message: str | None, status: int = 1) -> NoReturn:
    if message:
        note(message)
    raise click.exceptions.Exit(status)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    note("warning: " + "; ".join(str(message).splitlines()))


def _flush_output() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def _abandon_output() -> None:
    """Keep Python from failing again at exit, over what is left in the buffer of standard output."""
    try:
        _flush_output()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
