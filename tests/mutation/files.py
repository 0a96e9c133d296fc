"""Damaged data files, and what must hold of those that are read."""

import gzip
import io
from pathlib import Path

import numpy as np

import recnet
from recnet.automata import Automaton
from recnet.formats.registry import named
from recnet.formats.writing import as_written
from recnet.structures.structures import store_of
from tests.mutation import samples
from tests.mutation.edits import damaged, damaged_json
from tests.mutation.worker import must_succeed


def _damaged(draw, texts):
    contents = [text.encode() for text in texts]
    return damaged(draw, draw.choice(contents), contents)


def _stored(draw, name, content):
    """Write a file: now and then in UTF-16, or gzipped, and then sometimes damaged again."""
    if draw.random() < 0.03:
        content = content.decode(errors="replace").encode("utf-16")
    if draw.random() < 0.1:
        content = gzip.compress(content, mtime=0)
        if draw.random() < 0.3:
            content = damaged(draw, content, [content])
    Path(name).write_bytes(content)
    return name


def _read(path, **options):
    data = recnet.read(path, **options)
    with must_succeed():
        recnet.write(data, again := io.BytesIO())
        # Two cells that spell one float are written as their texts.
        expected = recnet.Structures(as_written(store_of(data)))
        assert recnet.read(io.BytesIO(again.getvalue())).to_records() == expected.to_records()


def _options(draw, format):
    return {"skip_bad": draw.random() < 0.4} | draw.choice(
        [{}, draw.choice(samples.OPTIONS.get(format, [{}]))]
    )


def reader(format, draw):
    if format == "jsonl" and draw.random() < 0.5:
        first, second = draw.sample(samples.READERS[format][0].splitlines(), 2)
        content = f"{first}\n{damaged_json(draw, second)}\n".encode()
    else:
        content = _damaged(draw, (samples.READERS | samples.UNRECOGNISED)[format])
    if format == "tptp":
        Path("more.ax").write_text(samples.INCLUDED)
    told_by = draw.choice(["format", "name", "content"])
    name = _stored(draw, "data" + named(format).suffixes[0] * (told_by == "name"), content)
    return _read, name, _options(draw, format) | {"format": format if told_by == "format" else None}


def tu(draw):
    hit = draw.choice([*samples.TU, "DS_A.txt", "DS_graph_indicator.txt"])
    Path("DS").mkdir()
    for name, text in samples.TU.items():
        if name == hit:
            _stored(draw, f"DS/{name}", _damaged(draw, [text]))
        elif draw.random() < 0.95:
            Path("DS", name).write_text(text)
    return (
        _read,
        draw.choice(["DS", f"DS/{hit}"]),
        _options(draw, "tu") | {"format": draw.choice(["tu", None])},
    )


def edges(draw):
    options = _options(draw, "edges") | {"format": "edges"}
    if draw.random() < 0.4:
        Path("edges.csv").write_text(samples.EDGES[0])
        return (
            _read,
            "edges.csv",
            options | {"nodes": _stored(draw, "nodes", _damaged(draw, [samples.NODES]))},
        )
    if draw.random() < 0.5:
        Path("nodes").write_text(samples.NODES)
        options["nodes"] = "nodes"
    return _read, _stored(draw, "edges.csv", _damaged(draw, samples.EDGES)), options


def alignment(draw):
    Path("tree.nwk").write_text(samples.TREE)
    name = _stored(draw, "alignment", _damaged(draw, samples.ALIGNMENTS))
    return _read, "tree.nwk", _options(draw, "newick") | {"alignment": name}


def _read_table(path, **options):
    assert len({len(column.tolist()) for column in recnet.read_table(path, **options).values()}) <= 1


def table(draw):
    options = draw.choice([{}, {}, {"delimiter": " "}, {"columns": ["a", "b"]}, {"decimal": ","}])
    return _read_table, _stored(draw, "table", _damaged(draw, samples.TABLES)), options


def _read_vectors(path, **options):
    words, matrix = recnet.read_vectors(path, **options)
    assert len(set(words)) == len(matrix)
    assert np.isfinite(matrix).all()


def vectors(draw):
    options = draw.choice([{}, {"words": ["The", "7"], "lowercase": True}, {"words": ["absent"]}])
    return _read_vectors, _stored(draw, "vectors", _damaged(draw, samples.VECTORS)), options


def _read_automaton(path):
    automaton = Automaton.read(path)
    with must_succeed():
        assert not automaton.accepts(recnet.Structures.from_terms(["in_no_rule"]))[0]
        automaton.write("again")
        assert set(Automaton.read("again").rules) == set(automaton.rules)


def timbuk(draw):
    return _read_automaton, _stored(draw, "automaton", _damaged(draw, samples.TIMBUK)), {}
