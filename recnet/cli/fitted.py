"""This module opens FITTED: a saved model, a neural tree, or a model's text that needs no fit."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import recnet
import recnet_dsl
from recnet.cli.joining import joined
from recnet.cli.options import DataOptions
from recnet.cli.saved import is_saved
from recnet.cli.streams import STANDARD, STDIN, DataFile, bytes_of, for_model
from recnet.formats.shaping import LIKE
from recnet.loading import open_saved
from recnet.storage import read_saved
from recnet_dsl.declarations import Signature
from recnet_dsl.types import NODES, Open

if TYPE_CHECKING:
    from recnet.constructive.tree import NeuralTree
    from recnet.engine.datasets import Dataset


def model_and_data(
    path: str, data: DataFile, threads: int | None, backend: str
) -> "tuple[recnet.Model | NeuralTree, recnet.Structures]":
    """A fitted model, a neural tree or a `.rn` file that needs no fit; and the data to run it on."""
    if not _is_model_text(path):
        model = load_model(path, threads, backend)
        signature = _network_of(model)._state.engine.signature
        data.options = for_model(as_trained(model, data.options), signature)
        return model, joined(signature, data.read())
    text, signature = _text_to_run(path)
    data.options = for_model(data.options, signature)
    structures = joined(signature, data.read())
    return _unfitted(path, text, structures, threads, backend), structures


def model_alone(path: str, threads: int | None, backend: str) -> "recnet.Model | NeuralTree":
    """A fitted model, a neural tree, or a `.rn` file that needs neither a fit nor data."""
    if not _is_model_text(path):
        return load_model(path, threads, backend)
    return recnet.compile_source(_text_to_run(path)[0], file=path, threads=threads, backend=backend)


def model_and_parts(
    path: str,
    open_parts: "Callable[[DataOptions, Signature], Dataset]",
    options: DataOptions,
    threads: int | None,
    backend: str,
) -> "tuple[recnet.Model, Dataset]":
    """A fitted model or a `.rn` file that needs no fit; and its data in parts, from `open_parts`."""
    if _is_model_text(path):
        text, signature = _text_to_run(path)
        parts = open_parts(options, signature)
        return _unfitted(path, text, parts, threads, backend), parts
    if not isinstance(model := load_model(path, threads, backend), recnet.Model):
        raise recnet.RecnetError(f"{path}: a neural tree takes one DATA file, and no --scheduler")
    return model, open_parts(as_trained(model, options), model._state.engine.signature)


def as_trained(model: "recnet.Model | NeuralTree", options: DataOptions) -> DataOptions:
    """The reader's options, with those that the model remembers to fill in the rest."""
    readings = _network_of(model)._state.readings
    return {LIKE: readings, **options} if readings else options


def _network_of(model: "recnet.Model | NeuralTree") -> recnet.Model:
    return model if isinstance(model, recnet.Model) else model._model


def _text_to_run(path: str) -> tuple[str, Signature]:
    network = recnet_dsl.parse(text := recnet_dsl.read_model(path), file=path)
    _require_nothing_to_fit(network, path)
    return text, network.on_data.signature


def _unfitted(path: str, text: str, data: Any, threads: int | None, backend: str) -> recnet.Model:
    model = recnet.compile_source(text, file=path, threads=threads, backend=backend)
    if not model._state.binder.ready:
        model.prepare(data)
    return model


def load_model(path: str, threads: int | None, backend: str) -> "recnet.Model | NeuralTree":
    """The model or the neural tree in a fitted file, or on standard input."""
    if path == STANDARD:
        return open_saved(read_saved(bytes_of(sys.stdin, "input"), STDIN), STDIN, threads, backend)
    return recnet.load(path, threads=threads, backend=backend)


def _is_model_text(path: str) -> bool:
    return path.lower().endswith(".rn") and os.path.isfile(path) and not is_saved(path)  # noqa: PTH113


def _require_nothing_to_fit(network: recnet_dsl.Network, path: str) -> None:
    for parameter in network.parameters.values():
        if not parameter.fixed:
            raise recnet.ModelError(
                f"{path}: not a saved model, and its parameter `{parameter.name}` is still to be fitted\n"
                f"help: run `recnet fit {path} DATA -o FITTED`, and give FITTED here"
            )
    for parameter in network.parameters.values():
        # Its rows would mean other values in each data file.
        if any(isinstance(size, Open) and size.alphabet != NODES for size in parameter.shape):
            raise recnet.ModelError(
                f"{path}: not a saved model, and the size of `{parameter.name}` depends on the data\n"
                "help: list the values in place of `*`, or `prepare` and `save` the model in Python"
            )
