"""Damaged saved models and checkpoints. Most get a mended checksum, to reach the checks behind it."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

import recnet
from recnet.storage import _checksum
from tests.mutation import samples
from tests.mutation.edits import damaged, damaged_json, damaged_model


@cache
def _data():
    return recnet.Structures.from_records(samples.RECORDS)


def _new(text):
    return recnet.compile_source(text, constants={"n": 3} if "const" in text else None, backend="reference")


@cache
def _models():
    models = [_new(text) for text in samples.SAVED]
    for model in models:
        model.prepare(_data())
    settings = {"max_depth": 2, "units": 2, "restarts": 1, "epochs": 5, "learning_rate": 0.2}
    models.append(recnet.neural_tree(_data(), inputs="word", output="y", backend="reference", **settings))
    return [_written(model.save) for model in models]


def _written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "file"))
        return path.read_bytes()


def _damaged(draw, content, tensor_share):
    end = 8 + int.from_bytes(content[:8], "little")
    way = draw.random()
    if way < 0.1:
        return damaged(draw, content, [content])
    if way < 0.2:
        header = damaged_json(draw, content[8:end]).encode()
        return len(header).to_bytes(8, "little") + header + content[end:]
    metadata = json.loads(content[8:end])["__metadata__"]
    tensors = dict(sorted(safetensors.numpy.load(content).items()))
    del metadata["checksum"]
    if way < 0.2 + tensor_share:
        _damage_tensor(draw, tensors)
    elif way < 0.3 + tensor_share:
        metadata["model"] = damaged_model(draw, metadata["model"], draw.choice(samples.SAVED))
    else:
        _damage_field(draw, metadata)
    metadata["checksum"] = _checksum(metadata, tensors)
    content = safetensors.numpy.save(tensors)
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps({"__metadata__": metadata} | json.loads(content[8:end]), sort_keys=True).encode()
    return len(header).to_bytes(8, "little") + header + content[end:]


def _damage_field(draw, metadata):
    structured = [name for name in sorted(metadata) if metadata[name].startswith(("{", "["))]
    name = draw.choice(
        [*sorted(metadata), "provisional", *structured * 3, *["checkpoint"] * 30 * ("checkpoint" in metadata)]
    )
    text = metadata.pop(name, '["h.b"]')
    way = draw.random()
    if way < 0.8:
        try:
            metadata[name] = damaged_json(draw, text)
        except json.JSONDecodeError:
            metadata[name] = draw.choice(["", "0", "float16", "float32", "float64"])
    elif way < 0.95:
        metadata[name] = damaged(draw, text.encode(), [text.encode()]).decode(errors="replace")


def _damage_tensor(draw, tensors):
    name = draw.choice(list(tensors))
    array = tensors.pop(name)
    odd, flat = array.astype(np.float64), array.reshape(-1)
    odd.reshape(-1)[draw.randrange(odd.size or 1) :][:1] = draw.choice([np.nan, np.inf, -1, 0, 7, 1e9, 1e30])
    shapes = [flat, flat[:0], flat[:1], flat.sum(dtype=array.dtype), array.T, array[None], np.tile(flat, 2)]
    with np.errstate(all="ignore"):
        kinds = [array.astype(kind) for kind in (np.float16, np.float32, np.float64, np.int64, np.bool_)]
        changed = draw.choice([odd.astype(array.dtype), draw.choice(shapes), draw.choice(kinds)])
    names = draw.choice([[name]] * 5 + [[], [name + "x"], [name, "x/" + name]])
    tensors |= dict.fromkeys(names, np.array(changed, order="C"))


def _load(path):
    model = recnet.load(path, backend="reference")
    model.save("again")
    model.predict(_data()[:1])


def model(draw):
    Path("model.safetensors").write_bytes(_damaged(draw, draw.choice(_models()), 0.2))
    return _load, "model.safetensors", {}


# A model's place in `samples.SAVED`, and how it is fitted.
_FITS = [(0, {"optimizer": "adam"}), (0, {"optimizer": "sgd", "restarts": 2}), (1, {"method": "em"})]


def _fit(path, *, way, epochs=3, resume=True):
    model, settings = _FITS[way]
    data = _data()[:2]
    validation = {"validation": data[:1]} if way == 0 else {}
    _new(samples.SAVED[model]).fit(
        data, epochs=epochs, checkpoint=path, resume=resume, **settings, **validation
    )


@cache
def _checkpoint(way):
    return _written(lambda path: _fit(path, way=way, epochs=2, resume=False))


def checkpoint(draw):
    way = draw.randrange(len(_FITS))
    Path("checkpoint.safetensors").write_bytes(_damaged(draw, _checkpoint(way), 0.4))
    return _fit, "checkpoint.safetensors", {"way": way}
