"""The text of a model, from a file or from a caller."""

import codecs
import os
import re
from pathlib import Path

from recnet_dsl.errors import ModelError
from recnet_dsl.limits import limits

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CHUNK = 1 << 20
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_model(path: str | os.PathLike[str]) -> str:
    """The text of a model file: UTF-8, or the encoding that its byte order mark names."""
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
    encoding = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ModelError(
            f"{file}, line {line}: the byte {data[error.start]:#04x} is not {encoding.upper()}; "
            "a model is text, saved as UTF-8"
        ) from None
    if "\0" in text:
        raise ModelError(f"{file} holds zero bytes; a model is text, saved as UTF-8")
    return normalised(text, file)


def normalised(text: str, file: str) -> str:
    """`text` without a byte order mark and with plain line ends, once it is known to be within the limit."""
    if not isinstance(text, str):
        raise ModelError(f"the text of a model is a string, not {type(text).__name__}")
    limits.check("model_bytes", len(text.encode("utf-8", "replace")), f"the model {file}")
    if half := _SURROGATE.search(text):
        line = text.count("\n", 0, half.start()) + 1
        raise ModelError(
            f"{file}, line {line}: U+{ord(half[0]):04X} is no character, and could not be saved; "
            "the text may have been read with the wrong encoding"
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
