"""A generator's files: plain text whose format only its use tells, and targets in a file of their own."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet.errors import DataError
from recnet.formats.registry import Format, named, recognised, with_suffix
from recnet.formats.shaping import Readings, notations_reading
from recnet.formats.source import Source
from recnet.structures.arrays import first
from recnet.structures.pairs import pairs
from recnet.structures.scalars import quote
from recnet.structures.store import Store
from recnet_dsl.declarations import Side

_NOTATIONS = ("terms", "sexpr", "words")
_LOOKALIKES = ("pairs", "terms", "ptb", "csv")
"""Sentences, s-expressions and pairs are often recognised as one of these."""
_UNMISTAKABLE = ("jsonl", "graphml", "dot")
_EXTENSION = re.compile(r"(?:\.\w++)++")


def text_format(source: Source, side: Side, like: Readings, option: str, *, alone: bool) -> Format | None:
    """The format of a file of sources or targets, if it is plain text. Unless `alone`, it may hold pairs.

    `option` is the one that names this file's format.
    """
    from recnet.formats.trees.lines import numbered
    from recnet.formats.trees.notations import notation_of

    if (with_suffix(source.suffix) and source.suffix != ".tsv") or like.of_family("csv"):
        return None
    found, remembered = recognised(source), like.chosen("pairs").get(side)
    if found and (found.name in _UNMISTAKABLE or not (remembered or found.name in _LOOKALIKES)):
        return None
    if re.search(rb"\S *+\t[ \t]*+\S", source.utf8):
        return None if alone else named("pairs")
    return named(remembered or notation_of(numbered(source), side, option, source.name) or "words")


def targets_file(data: str | os.PathLike[str], targets: Any) -> Any:
    """The file that the option `targets` names. An extension alone names the one beside `data`."""
    if not _is_extension(targets):
        return targets
    if not (name := Path(data).name.removesuffix(".gz")) or name == "-" or name.startswith("<"):
        raise DataError(f"`targets` is the extension {quote(targets)}, but the sources have no file's name")
    return Path(data).with_name(Path(name).stem + targets)


def require_own_targets(targets: Any, files: int) -> None:
    """Refuse one file of targets for several of sources."""
    if files > 1 and targets is not None and not _is_extension(targets):
        raise ArgumentError(
            "`targets` names one file, but there are several files of sources\n"
            "help: give an extension, as in `targets=.tgt`, which pairs `dev.src` with `dev.tgt`"
        )


def _is_extension(targets: Any) -> bool:
    return isinstance(targets, str) and _EXTENSION.fullmatch(targets) is not None


def paired(sources: Store, targets: Store, files: tuple[Source, Source], formats: tuple[str, str]) -> Store:
    """The pairs of two files' structures."""
    if all(name in _NOTATIONS for name in formats):
        _require_same_lines(sources, targets, files)
    store = pairs(sources, targets)
    if formats[0] in _NOTATIONS:
        # A lone word is the same in every notation, and so tells nothing of other files.
        telling = (
            name if name in _NOTATIONS and len(side.skeleton.children) else None
            for name, side in zip(formats, (sources, targets), strict=True)
        )
        store.skeleton.origins.note_reading(notations_reading(*telling))
    return store


def _require_same_lines(sources: Store, targets: Store, files: tuple[Source, Source]) -> None:
    """In files of one length, a blank line opposite a filled one would shift all the pairs after it."""
    texts = [file.utf8.rstrip().split(b"\n") for file in files]
    if len(texts[0]) != len(texts[1]):
        return
    blank = np.array([[not line.strip() for line in lines] for lines in texts])
    starts = np.concatenate([sources.skeleton.origins.lines, targets.skeleton.origins.lines])
    if (at := first((blank[0] != blank[1]) & np.isin(np.arange(blank.shape[1]) + 1, starts))) is not None:
        lacks, file = ("source", files[0]) if blank[0, at] else ("target", files[1])
        raise DataError(f"this pair has no {lacks}: the line is blank", file=file.name, line=at + 1)
