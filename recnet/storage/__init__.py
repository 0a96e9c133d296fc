"""A saved model is a safetensors file, with the parameters as tensors and all the rest as metadata."""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from recnet.backend import Arrays
from recnet.encoding.alphabets import Alphabet
from recnet.errors import ModelError
from recnet.formats.shaping import Readings
from recnet.version import __version__

FORMAT = "recnet"
FORMAT_VERSION = 1
CHECKPOINT_VERSION = 2
"""A checkpoint has tensors that are no parameters, which a reader of version 1 would take for damage."""
_EXTRA = "checkpoint/"
_LONGEST_HEADER = 100_000_000  # safetensors reads none longer.


@dataclass(frozen=True, slots=True)
class Resumable:
    """A checkpoint holds this beside its model."""

    notes: Mapping[str, Any]
    """The notes are JSON values, such as the fit's settings."""
    arrays: Mapping[str, Mapping[str, Arrays]]
    """The arrays are kept by section, group and name."""


@dataclass(frozen=True, slots=True)
class LastFit:
    """What the last fit maximised, as far as the model's text and its parameters do not show it."""

    weights: str | None = None
    """This attribute weighed the structures."""
    frozen: tuple[str, ...] = ()
    learned_zeros: Mapping[str, int] = field(default_factory=dict)
    """A checksum, by parameter, of the places of the zeros that fitting made. Any others were given."""


@dataclass(frozen=True, slots=True)
class Saved:
    """This holds all that is needed to make a model again."""

    text: str
    file: str
    constants: Mapping[str, float]
    """Every constant has its value here."""
    overrides: Mapping[str, float]
    """These constants were set when compiling. With the text they are the key to the cached library."""
    dtype: str
    seed: int
    epochs: int
    """This many epochs were run so far. The shuffles and masks of a further fit follow from it."""
    alphabets: Mapping[str, Alphabet]
    params: Arrays
    provisional: tuple[str, ...] = ()
    """These parameters are still to take their start from data."""
    tree: list[Any] | None = None
    """A neural tree keeps here where each test's branches lead. Its tests' `params` have prefixes."""
    checkpoint: Resumable | None = None
    readings: Readings = field(default_factory=Readings)
    """The training data was read with these options."""
    last_fit: LastFit = field(default_factory=LastFit)


def write_saved(saved: Saved, stream: BinaryIO) -> None:
    """Write the file. Equal models give equal bytes."""
    from safetensors.numpy import save

    alphabets = {name: alphabet.values() for name, alphabet in saved.alphabets.items()}
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "written_by": f"recnet {__version__}",
        "model": saved.text,
        "dtype": saved.dtype,
        "file": json.dumps(saved.file),
        "constants": json.dumps(dict(saved.constants)),
        "overrides": json.dumps(dict(saved.overrides)),
        "alphabets": json.dumps(alphabets, separators=(",", ":")),
        "seed": json.dumps(saved.seed),
        "epochs": json.dumps(saved.epochs),
    }
    if cells := {name: own for name, alphabet in saved.alphabets.items() if (own := alphabet.cells())}:
        metadata["cells"] = json.dumps(cells, separators=(",", ":"))
    if saved.provisional:
        metadata["provisional"] = json.dumps(saved.provisional)
    if saved.readings:
        metadata["readers"] = json.dumps(saved.readings.to_json())
    if saved.last_fit != LastFit():
        metadata["last_fit"] = json.dumps(asdict(saved.last_fit), sort_keys=True)
    if saved.tree is not None:
        metadata["tree"] = json.dumps(saved.tree, separators=(",", ":"))
    tensors = dict(saved.params)
    if saved.checkpoint is not None:
        metadata["format_version"] = str(CHECKPOINT_VERSION)
        metadata["checkpoint"], tensors = _flattened(saved.checkpoint, saved.params)
    metadata["checksum"] = _checksum(metadata, tensors)
    content = memoryview(save(tensors))
    end = 8 + int.from_bytes(content[:8], "little")
    # The library would write the metadata in an order that changes from run to run.
    header = json.dumps(
        {"__metadata__": metadata} | json.loads(bytes(content[8:end])), sort_keys=True
    ).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > _LONGEST_HEADER:
        raise ModelError(f"the alphabets take {len(header):,} bytes, more than a safetensors file can hold")
    stream.write(len(header).to_bytes(8, "little") + header)
    stream.write(content[end:])


def load_saved(file: str) -> Saved:
    """Read the file at a path."""
    try:
        with Path(file).open("rb") as stream:
            return read_saved(stream, file)
    except OSError as error:
        raise ModelError(f"{file}: cannot be read: {error.strerror or error}") from None


def read_saved(stream: BinaryIO, file: str) -> Saved:
    """Read a file, and refuse one that is foreign, newer, cut or altered."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    start, metadata = _read_header(stream, file)
    try:
        params = load(start + stream.read())
    except (SafetensorError, KeyError, ValueError) as error:
        raise damaged(file, f"it is cut short, or its tensors do not match its header ({error})") from None
    if metadata.pop("checksum", None) != _checksum(metadata, params):
        raise damaged(file, "it was altered after it was saved: its checksum does not match")
    try:
        return _saved(metadata, params)
    except KeyError as error:
        raise damaged(file, f"its metadata lacks {error}") from None
    except (ValueError, RecursionError) as error:
        raise damaged(file, str(error)) from None


def starts_as_safetensors(head: bytes) -> bool:
    """Tell a safetensors file by its start: a length that ends in zeros, which no text holds, and a brace."""
    return head[4:9] == b"\0\0\0\0{"


def holds_saved(file: str) -> bool:
    """Tell whether recnet wrote this file as a model or a checkpoint, of whatever version, even damaged."""
    with Path(file).open("rb") as stream:
        if not starts_as_safetensors(start := stream.read(9)):
            return False
        header = stream.read(min(int.from_bytes(start[:8], "little"), _LONGEST_HEADER))
    return re.search(rb'"format": ?"%b"' % FORMAT.encode(), header) is not None


def damaged(file: str, reason: str) -> ModelError:
    """Make the error for a file that recnet wrote, but that cannot be trusted."""
    return ModelError(f"{file}: the saved model is damaged: {reason}")


def _read_header(stream: BinaryIO, file: str) -> tuple[bytes, dict[str, str]]:
    """Return the bytes before the tensors, and the metadata. A large foreign file is read no further."""
    start = stream.read(9)
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= length <= _LONGEST_HEADER:
        hint = "; a model's text is compiled and fitted first" if file.lower().endswith(".rn") else ""
        raise ModelError(
            f"{file}: not a saved model: {'it is no safetensors file' if start else 'it is empty'}{hint}"
        )
    start += stream.read(length - 1)
    if len(start) < 8 + length:
        raise damaged(file, "it is cut short")
    try:
        metadata = json.loads(start[8:]).get("__metadata__")
    except (ValueError, RecursionError):
        raise damaged(file, "its header is not JSON") from None
    if not isinstance(metadata, dict) or metadata.get("format") != FORMAT:
        raise ModelError(f"{file}: not a saved model: it is a safetensors file that recnet did not write")
    version = metadata.get("format_version")
    if version != str(CHECKPOINT_VERSION if "checkpoint" in metadata else FORMAT_VERSION):
        version = str(version).encode(errors="backslashreplace").decode()  # It may be half a surrogate pair.
        raise ModelError(
            f"{file}: the file has format version {version}, and recnet {__version__} reads version "
            f"{FORMAT_VERSION}, and checkpoints of version {CHECKPOINT_VERSION}\n"
            "help: open it with a newer recnet"
        )
    return start, metadata


def _checksum(metadata: Mapping[str, str], params: Arrays) -> str:
    layout = {name: (array.dtype.name, array.shape) for name, array in params.items()}
    total = zlib.crc32(json.dumps([metadata, layout], sort_keys=True).encode())
    for name in sorted(params):
        total = zlib.crc32(params[name].reshape(-1).data, total)
    return f"crc32:{total:08x}"


def _flattened(checkpoint: Resumable, params: Arrays) -> tuple[str, dict[str, Any]]:
    """Return the notes with an index of the arrays, and all the tensors. A shared array is stored once."""
    tensors, names = dict(params), {id(array): name for name, array in params.items()}

    def stored(array: Any, place: str) -> str:
        if names.setdefault(id(array), place) == place:
            tensors[place] = np.asarray(array, order="C")
        return names[id(array)]

    index = {
        section: {
            group: {name: stored(array, f"{_EXTRA}{section}/{group}/{name}") for name, array in own.items()}
            for group, own in groups.items()
        }
        for section, groups in checkpoint.arrays.items()
    }
    return json.dumps({"notes": checkpoint.notes, "arrays": index}, separators=(",", ":")), tensors


def _resumable(text: str, tensors: Arrays) -> Resumable:
    try:
        found = json.loads(text)
        arrays = {
            section: {group: {name: tensors[at] for name, at in own.items()} for group, own in groups.items()}
            for section, groups in found["arrays"].items()
        }
        return Resumable(found["notes"], arrays)
    except (KeyError, TypeError, AttributeError):
        raise ValueError("`checkpoint` in its metadata is malformed") from None


def _saved(metadata: Mapping[str, str], params: Arrays) -> Saved:
    def parsed(name: str, kind: type, entries: tuple[type, ...] = ()) -> Any:
        value = json.loads(metadata[name])
        wrong = type(value) is not kind or (isinstance(value, int) and value < 0)
        if wrong or (entries and any(type(entry) not in entries for entry in value.values())):
            raise ValueError(f"`{name}` in its metadata is malformed")
        return value

    dtype, checkpoint = metadata["dtype"], None
    if "checkpoint" in metadata:
        checkpoint = _resumable(metadata["checkpoint"], params)
        params = {name: array for name, array in params.items() if not name.startswith(_EXTRA)}
    if dtype not in ("float32", "float64") or any(array.dtype.name != dtype for array in params.values()):
        raise ValueError(f"its tensors are not all of its dtype, {dtype}")
    cells = parsed("cells", dict, (dict,)) if "cells" in metadata else {}
    return Saved(
        text=metadata["model"],
        file=parsed("file", str),
        constants=parsed("constants", dict, (int, float)),
        overrides=parsed("overrides", dict, (int, float)),
        dtype=dtype,
        seed=parsed("seed", int),
        epochs=parsed("epochs", int),
        alphabets={
            name: Alphabet.of(name, values, _cells(cells.get(name, {}), len(values)))
            for name, values in parsed("alphabets", dict, (list,)).items()
        },
        params=params,
        provisional=tuple(parsed("provisional", list)) if "provisional" in metadata else (),
        tree=parsed("tree", list) if "tree" in metadata else None,
        checkpoint=checkpoint,
        readings=_readings(metadata.get("readers", "[]")),
        last_fit=_last_fit(parsed("last_fit", dict)) if "last_fit" in metadata else LastFit(),
    )


def _last_fit(found: Mapping[str, Any]) -> LastFit:
    match found:
        case {"weights": str() | None as weights, "frozen": list(frozen), "learned_zeros": dict(zeros)} if (
            all(type(name) is str for name in frozen)
        ):
            return LastFit(weights, tuple(frozen), zeros)
    raise ValueError("`last_fit` in its metadata is malformed")


def _cells(texts: Mapping[str, Any], count: int) -> dict[int, str]:
    if not all(code.isdecimal() and int(code) < count and type(text) is str for code, text in texts.items()):
        raise ValueError("`cells` in its metadata is malformed")
    return {int(code): text for code, text in texts.items()}


def _readings(text: str) -> Readings:
    try:
        return Readings.from_json(json.loads(text))
    except ValueError:
        raise ValueError("`readers` in its metadata is malformed") from None
