"""Small models on the interpreter, written in a few lines."""

import textwrap

import recnet


def interpreted(text, **params):
    """A float64 model on the interpreter. `x_frontier` sets `x.frontier`."""
    text = textwrap.dedent(text).strip()
    model = recnet.compile_source(text, dtype="float64", backend="reference", file="m.rn")
    for name, value in params.items():
        model.params[name.replace("_frontier", ".frontier")] = value
    return model


def structure(children, *, graph=None, links=None, **nodes):
    record = {"children": children, "nodes": nodes, "graph": graph or {}, "links": links or {}}
    return recnet.Structures.from_records([record])
