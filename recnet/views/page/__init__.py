"""One HTML file that explains a model and its encoding network. It needs no other file, and no network."""

import base64
import hashlib
import json
from dataclasses import asdict
from html import escape
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any

from pygments.lexers.python import CythonLexer

from recnet.backend import default_dtype
from recnet.encoding.unfold import FRONTIER, STRUCTURE, Vertex, node_of
from recnet.model import Model
from recnet.views import as_latex, pictures
from recnet.views.page.links import links
from recnet.views.page.listings import listing
from recnet.views.page.readings import take_readings
from recnet.views.page.tracing import trace
from recnet.views.page.waves import waves
from recnet.views.spelling import header_text
from recnet.views.unfolded import Unfolded, printable, takes_pairs
from recnet_dsl import Network
from recnet_dsl.highlighting import RecnetLexer

__all__ = ["render"]

_SCRIPTS = (
    "facts.js",
    "geometry.js",
    "equations.js",
    "readings.js",
    "attention.js",
    "viewport.js",
    "key.js",
    "lighting.js",
    "places.js",
    "tours.js",
    "panels.js",
    "controls.js",
)
_STYLES = ("colours.css", "page.css", "layout.css", "texts.css", "pictures.css")
_ROUNDS = '<div data-does="vertices" class="in">in a cycle with rounds, add one for each round</div>'
_POLICY = (
    "default-src 'none'; script-src '{}'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)


def render(
    network: Network, unfolded: Unfolded | None = None, model: Model | None = None, dtype: str | None = None
) -> str:
    """The HTML page. With a `model` of `network`, it shows the model's results on the unfolded structure."""
    dtype = dtype or (model.dtype.name if model else default_dtype(network.signature))
    code = trace(network, dtype)
    facts: dict[str, Any] = links(network, code) | _unfolding(unfolded) | {"readings": []}
    facts |= {"generates": network.signature.generator is not None, "paired": takes_pairs(network)}
    heading = ""
    if model is not None and unfolded is not None:
        sites = [vertex for vertex in unfolded.graph.vertices if vertex[1] != FRONTIER]
        found, heading = take_readings(model, unfolded.structure, sites)
        facts["readings"] = [
            asdict(reading) | _place((reading.variable, reading.node), unfolded) for reading in found
        ]

    script = "\n".join(map(_asset, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template(_asset("page.html")).substitute(
        policy=_POLICY.format(f"sha256-{digest}"),
        style="\n".join(map(_asset, _STYLES)),
        script=script,
        # Without a `<`, nothing in the data can close its element.
        facts=json.dumps(facts, separators=(",", ":")).replace("<", r"\u003c"),
        name=escape(network.signature.name),
        file=escape(printable(PurePath(network.file).name)),
        about=escape(_about(network, unfolded)),
        pictures=_pictures(network, unfolded, model),
        source=listing(network.text, RecnetLexer()),
        equations="\n".join(map(_equation, as_latex.equations(network))),
        rounds=_ROUNDS * bool(network.starts),
        alone=_asset("alone.html"),
        heading=heading,
        dtype=dtype,
        code=listing(code.source, CythonLexer()),
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _about(network: Network, unfolded: Unfolded | None) -> str:
    about = header_text(network)
    if unfolded is None:
        return about
    shown, whole = len(unfolded.skeleton.nodes), int(unfolded.structure.offsets[-1])
    part = f"{shown:,} of " * (shown < whole)
    return f"{about}, unfolded on {part}{whole:,} node{'s' * (whole != 1)}"


def _unfolding(unfolded: Unfolded | None) -> dict[str, Any]:
    if unfolded is None:
        return {"unfolded": False, "captions": [], "waves": []}
    return {
        "unfolded": True,
        "captions": [
            *((node, unfolded.caption(node)) for node in unfolded.skeleton.nodes),
            (STRUCTURE, f"[{STRUCTURE}]"),
        ],
        "waves": [
            asdict(wave) | {"vertices": [_place(vertex, unfolded) for vertex in wave.vertices]}
            for wave in waves(unfolded)
        ],
    }


def _place(vertex: Vertex, unfolded: Unfolded) -> dict[str, object]:
    """A vertex, as its group in the picture names it."""
    return {"variable": vertex[0], "node": node_of(vertex[1]), "copy": str(unfolded.copies.of(vertex[1]))}


def _pictures(network: Network, unfolded: Unfolded | None, model: Model | None) -> str:
    drawings: list[tuple[str, str, str | None]] = [
        ("recursive", "Recursive network", pictures.recursive(network))
    ]
    if unfolded is not None:
        drawings += [
            (
                "structure",
                "Source and target" if unfolded.is_pair else "Structure",
                pictures.structure(unfolded, model),
            ),
            ("encoding", "Encoding network", pictures.encoding(unfolded)),
            ("junction", "Junction tree", pictures.junction(unfolded)),
        ]
    frame = Template(_asset("picture.html"))
    return "".join(
        frame.substitute(id=name, title=title, svg=svg, alone=_asset("alone.html"))
        for name, title, svg in drawings
        if svg
    )


def _equation(equation: as_latex.Equation) -> str:
    defines = escape(" ".join(equation.names)) if equation.kind in ("equation", "start") else ""
    marks = f'data-line="{equation.span.line}" data-defines="{defines}"'
    return f'<div class="equation" {marks}>{equation.mathml}</div>'
