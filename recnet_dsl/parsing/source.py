"""The text of a model, from a file or from a caller."""

import os
import re
from pathlib import Path

from recnet_dsl._host.decoding import decoded, line_of, with_line_feeds
from recnet_dsl.errors import ModelError
from recnet_dsl.limits import limits

_CHUNK = 1 << 20
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_model(path: str | os.PathLike[str]) -> str:
    """The text of a model file: UTF-8, UTF-16 or UTF-32."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"a model file is given by its path, not by {type(path).__name__}")
    name = os.fspath(path)
    try:
        with Path(name).open("rb") as file:
            limits.check("model_bytes", os.fstat(file.fileno()).st_size, f"the model {name}")
            # A pipe has no size to ask for, and may have no end.
            data = bytearray()
            while chunk := file.read(_CHUNK):
                data += chunk
                limits.check("model_bytes", len(data), f"the model {name}")
    except (OSError, ValueError) as error:
        if "\n" in name:
            raise ModelError("expected the path of a model, not its text: use `compile_source`") from None
        raise ModelError(f"cannot read the model {name}: {getattr(error, 'strerror', error)}") from None
    return decode_model(bytes(data), name)


def decode_model(data: bytes, file: str) -> str:
    """The text of a model, from the bytes of its file."""
    try:
        text = decoded(data)
    except UnicodeDecodeError as error:
        byte = error.object[error.start]
        raise ModelError(
            f"{file}, line {line_of(error)}: the byte {byte:#04x} is not {error.encoding.upper()}; "
            "a model is text, saved as UTF-8"
        ) from None
    if "\0" in text:
        raise ModelError(f"{file} holds zero bytes; a model is text, saved as UTF-8")
    return normalised(text, file)


def normalised(text: str, file: str) -> str:
    """Check the size of `text`, and return it with plain line ends and without a byte order mark."""
    if not isinstance(text, str):
        raise ModelError(f"the text of a model is a string, not {type(text).__name__}")
    limits.check("model_bytes", len(text.encode("utf-8", "replace")), f"the model {file}")
    if half := _SURROGATE.search(text):
        line = text.count("\n", 0, half.start()) + 1
        raise ModelError(
            f"{file}, line {line}: U+{ord(half[0]):04X} is no character, and could not be saved; "
            "the text may have been read with the wrong encoding"
        )
    return with_line_feeds(text.removeprefix("\ufeff"))
