"""These checks refuse, before any work is done, an output that would cost the user a file."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

import click
import numpy as np

import recnet
from recnet._support.files import is_stream, reporting
from recnet.cli import kinds
from recnet.cli.failures import WORDS
from recnet.formats.inputs import is_read
from recnet.formats.source import Source, load, suffix_of
from recnet.structures.columns import Column


def keep_inputs(inputs: Sequence[str], output: str, options: Mapping[str, Any]) -> None:
    """Refuse an output that is a file which is read, under whatever name, or through a redirection."""
    if (written := _behind(sys.stdout) if output == "-" else output) is None:
        return
    for name in inputs:
        read = _behind(sys.stdin) if name == "-" else name
        if read is None or not is_read(written, read, options):
            continue
        if not is_stream(written):
            through = ", which is standard input" * (name == "-")
            raise click.UsageError(f"the output would overwrite the input {output}{through}")
        file = os.path.realpath(written)
        if Path(written).stat().st_size:
            raise click.UsageError(f"standard output goes into the input {file}")
        if not Path(read).is_dir():  # In a folder, an empty file may be one that the shell has just made.
            raise click.UsageError(f"standard output goes into the input {file}, which `>` has emptied")


def keep_other_kinds(output: str, kind: str) -> None:
    """Refuse to replace a file that holds something else than the output will."""
    if not _is_replaced(output):
        return
    with reporting(output):
        held = kinds.other_than(kind, output)
    if held:
        raise click.UsageError(
            f"{output} holds {held}, and would be replaced by {kind}; "
            "give the output another name, or remove that file"
        )


def keep_first_match(output: str, data: str, options: Mapping[str, Any], inputs: Iterable[str]) -> None:
    """Refuse `-o p1.terms p2.terms`, as a shell makes it of `-o p*.terms`, unless it has been run before."""
    words, first, second = click.get_current_context().meta.get(WORDS, ()), Path(output), Path(data)
    alike = first.parent == second.parent and suffix_of(output) == suffix_of(data) and output < data
    if not (alike and (output, data) in pairwise(words) and first.is_file() and second.is_file()):
        return
    if kinds.other_than(kinds.PREDICTIONS, output) is None:
        return
    with suppress(recnet.DataError), warnings.catch_warnings(action="ignore"):  # Reading DATA will say so.
        held, given = recnet.read(output, **options), recnet.read(data, **options)
        if len(held) and not _are_alike(held[: len(given)], given, inputs):
            raise click.UsageError(
                f"{output} holds other structures than {data}, as if `-o` stood before a pattern and lacked "
                "its name; to replace that file, put `-o` after DATA"
            )


def _are_alike(held: recnet.Structures, given: recnet.Structures, inputs: Iterable[str]) -> bool:
    """Whether two sets have the same shapes, and the same values in the attributes that no result
    replaces.
    """
    if not np.array_equal(held.child_offsets, given.child_offsets):
        return False
    return all(
        _values(first.column(name)) == _values(second.column(name))
        for name in inputs
        for first, second in ((held.nodes, given.nodes), (held.graph, given.graph))
        if name in first and name in second
    )


def _values(column: Column) -> list[Any]:
    return column.take(np.flatnonzero(column.present)).tolist()


def keep_piped(output: str, piped: Source, lines: Iterable[str]) -> Iterable[str]:
    """The lines, unless they would change a file that holds just what came through a pipe."""
    if not (_is_replaced(output) and piped.content) or load(output, None).content != piped.content:
        return lines
    if (text := "".join(lines)) != piped.content.decode(errors="replace"):
        raise click.UsageError(f"the output would overwrite the input {output}, which came through a pipe")
    return [text]


def _is_replaced(output: str) -> bool:
    return output != "-" and not is_stream(output) and Path(output).is_file()


def _behind(stream: TextIO | None) -> str | None:
    """A path to the file that a standard stream is redirected to or from."""
    with suppress(OSError, ValueError):
        return None if stream is None else f"/dev/fd/{stream.fileno()}"
    return None
