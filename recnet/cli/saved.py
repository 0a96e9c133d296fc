"""This module tells a saved model from a model's text, since either may have any name."""

import io
import sys
from contextlib import suppress
from pathlib import Path

import recnet_dsl
from recnet.storage import Saved, load_saved, read_saved, starts_as_safetensors
from recnet_dsl.parsing.source import decode_model

_HEAD = 9


def read_text_or_saved(path: str | None, name: str) -> str | Saved:
    """Read the model's text or the saved model at `path`.

    Without a `path` it reads standard input. Messages call that `name`.
    """
    if path is not None:
        saved = path.lower().endswith(".safetensors") or is_saved(path)
        return load_saved(path) if saved else recnet_dsl.read_model(path)
    head = sys.stdin.buffer.read(_HEAD)
    if starts_as_safetensors(head):
        return read_saved(io.BytesIO(head + sys.stdin.buffer.read()), name)
    content = head + sys.stdin.buffer.read(recnet_dsl.limits.model_bytes)
    recnet_dsl.limits.check("model_bytes", len(content), f"the model {name}")
    return decode_model(content, name)


def is_saved(path: str) -> bool:
    """Whether a file is a saved model.

    A pipe, which is left unread, or a file that cannot be opened is not.
    """
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                return starts_as_safetensors(stream.read(_HEAD))
    return False
