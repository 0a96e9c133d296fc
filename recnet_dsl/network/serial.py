"""A `Signature` as plain values, so that a cached or saved model loads without the parser."""

from dataclasses import fields
from typing import Any

from recnet_dsl.declarations import (
    Anchor,
    ClosedStep,
    Frontier,
    Generator,
    Initial,
    Parameter,
    Signature,
    StructureClass,
    Variable,
)
from recnet_dsl.types import Categorical, Integer, Open, OpenLabel, Real

_CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        Signature,
        StructureClass,
        Generator,
        Variable,
        Frontier,
        Parameter,
        Initial,
        ClosedStep,
        Anchor,
        Real,
        Integer,
        Categorical,
        Open,
        OpenLabel,
    )
}


def signature_to_json(signature: Signature) -> dict[str, Any]:
    """Dicts, lists, strings and numbers that `json.dumps` accepts."""
    return _record(signature)


def signature_from_json(data: dict[str, Any]) -> Signature:
    """The inverse of `signature_to_json`. Raises `ValueError` for data of another form."""
    try:
        signature = _decode(data)
    except (KeyError, TypeError) as error:
        raise ValueError(f"not a model's signature: {error!r}") from None
    if not isinstance(signature, Signature):
        raise ValueError("not a model's signature")
    return signature


def _record(value: Any) -> dict[str, Any]:
    return {"class": type(value).__name__} | {
        part.name: _encode(getattr(value, part.name)) for part in fields(value)
    }


def _encode(value: object) -> object:
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    return _record(value) if type(value).__name__ in _CLASSES else value


def _decode(value: object) -> object:
    if isinstance(value, list):
        return tuple(_decode(item) for item in value)
    if isinstance(value, dict):
        if value["class"] == "Anchor" and "indices" in value:
            return _older_anchor(value)
        return _CLASSES[value["class"]](
            **{key: _decode(item) for key, item in value.items() if key != "class"}
        )
    return value


def _older_anchor(stored: dict[str, Any]) -> Anchor | None:
    """As the packages of recnet 0.2.0 hold it. They also anchor means and rates."""
    if stored["kind"] in ("location", "log location"):
        return None
    return Anchor(stored["kind"], tuple(stored["variables"]), len(stored["indices"]))
