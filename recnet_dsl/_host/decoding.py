"""Where the bytes of a model, of data or of word vectors become text.

Unless an encoding is named, it is the UTF-8, UTF-16 or UTF-32 that the standard library finds.
"""

import io
import json
from typing import Any


def decoded(content: bytes, encoding: str | None = None) -> str:
    return content.decode(encoding or json.detect_encoding(content))


def decoding(stream: Any, encoding: str | None, errors: str) -> io.TextIOWrapper:
    """The same for a buffered stream that is too long to hold."""
    return io.TextIOWrapper(stream, encoding or json.detect_encoding(stream.peek(4)), errors)


def with_line_feeds(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def line_of(error: UnicodeDecodeError) -> int:
    return with_line_feeds(error.object[: error.start].decode(error.encoding, "replace")).count("\n") + 1
