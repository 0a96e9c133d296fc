"""What a model will cost, worked out with no C compiler and no run. docs/costs.md defines each figure."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from recnet.backend import default_dtype
from recnet.compiler.costs import count_operations
from recnet.compiler.footprint import Footprint, Load
from recnet.compiler.ir.statements import Program
from recnet.compiler.methods import describe_hidden, messages_for, method_of
from recnet.compiler.pipeline import steps
from recnet.encoding.alphabets import find_alphabets
from recnet.encoding.sides import check_data
from recnet.encoding.targets import Targets
from recnet.errors import DataError
from recnet.runtime.units import Unit, unit_for
from recnet.structures import Structures
from recnet.structures.pairs import SIDES
from recnet.views.unfolded import takes_pairs, vertex_count
from recnet_dsl import Network, limits
from recnet_dsl.declarations import Rounds
from recnet_dsl.network.network import Component
from recnet_dsl.types import NODES, Categorical, Open, Shape

NOMINAL_NODES = 1000
"""Without a structure, memory is given for one of this many nodes, with one link to each."""


@dataclass(frozen=True, slots=True)
class Batch:
    """What costs depend on, beside the model."""

    data: Structures | None = None
    """The data that sizes the `*` alphabets, and whose largest structures make the batch."""
    size: int = 32
    dtype: str | None = None
    sizes: Mapping[str, int] | None = None
    """The sizes of a fitted model's alphabets, unknown token included. They replace the data's."""


@dataclass(frozen=True, slots=True)
class Costs:
    """A count is a sympy expression: a number, or a formula in the sizes that are still open."""

    alphabets: dict[str, int | None]
    parameters: Any
    learned: Any
    operations: dict[str, tuple[Any, Any]]
    load: Load
    waves: int | None
    """The number of waves, or None where `load` is the nominal one."""
    sweeps: int
    dtype: str
    memory: dict[str, int]
    """The bytes for each purpose, with two values in each alphabet that is open."""
    method: str
    clique: tuple[int, Any] | None
    """The variables and entries of the largest clique. The entries are None if they cannot be told."""
    classes: Any = None
    """The number of joint values of the latent classes, if there are any. All else is done for each."""
    rounds: tuple[tuple[tuple[str, ...], Rounds], ...] = ()
    """The states of each cycle with rounds, and its rounds. Those `until stable` are counted as one."""
    generates: bool = False


def costs(network: Network, structure: Structures | None = None, batch: Batch | None = None) -> Costs:
    """The costs of a model. `structure` gives the junction tree, and is the batch where there is no data."""
    batch, network = batch or Batch(), network.on_data
    alphabets = _alphabets(network, batch)
    symbolic = {name: size or sympy.Symbol(f"|{name}|", positive=True) for name, size in alphabets.items()}
    sizes = {name: size or 2 for name, size in alphabets.items()}
    taken = structure if batch.data is None else _largest(batch.data, batch.size)
    nominal = Load(1, NOMINAL_NODES, NOMINAL_NODES, network.signature.structures.outdegree or 2)
    load = nominal if taken is None else _load(taken)
    if any(parameter.per_node for parameter in network.parameters.values()):
        nodes = (batch.sizes or {}).get(NODES) or (None if taken is None else load.largest)
        symbolic[NODES] = sympy.Symbol("nodes", positive=True) if nodes is None else nodes
        sizes[NODES] = NOMINAL_NODES if nodes is None else nodes
    method, clique = _inference(network, structure, taken, symbolic)
    route = {"none": set(), "inward-outward": {"MESSAGES"}}.get(method, {"FACTORS"})
    dtype = batch.dtype or default_dtype(network.signature)
    itemsize, parameters = np.dtype(dtype).itemsize, network.parameters.values()
    learned = [parameter for parameter in parameters if not parameter.fixed]
    objective = {"LIKELIHOOD", "PENALTY", *route}
    # Predictions that sum over hidden variables are read from the adjoints.
    predicting = {"OUTPUTS", *route, *(("LIKELIHOOD", "GRADIENT") if route else ())}
    latent = [variable.type for variable in network.variables.values() if variable.latent_class]
    classes = tuple(type.size for type in latent if isinstance(type, Categorical))
    objective |= {"CLASSES"} if classes else set()
    scored = any(variable.random for variable in network.variables.values())
    forward = objective if scored else {"OUTPUTS", "PENALTY"}
    rows = [_entries(parameter.shape[:1], sizes) for parameter in parameters]
    plain, final = _programs(network, unit_for(objective | predicting, describe_hidden(network)))
    counts = count_operations(plain, forward, symbolic)
    if takes_pairs(network):
        others = {place: count for place, count in counts.items() if place not in ("leaf", "inner node")}
        counts = _by_side(plain, forward, symbolic) | others
    footprint = Footprint(final, sizes, itemsize, rows)
    operations = {place: (sympy.expand(a), sympy.expand(b)) for place, (a, b) in counts.items()}
    return Costs(
        alphabets,
        sympy.Add(*[_entries(parameter.shape, symbolic) for parameter in parameters]).expand(),
        sympy.Add(*[_entries(parameter.shape, symbolic) for parameter in learned]).expand(),
        operations,
        load,
        None if taken is None else _waves(network, taken),
        sum(map(_sweeps, network.components)),
        dtype,
        {
            "parameters": sum(_entries(parameter.shape, sizes) for parameter in parameters) * itemsize,
            "optimizer": 3 * sum(_entries(parameter.shape, sizes) for parameter in learned) * itemsize,
            "training": footprint.bytes(load, {"GRADIENT", *objective}),
            "prediction": footprint.bytes(load, predicting),
        },
        method,
        clique,
        sympy.Integer(1) * _entries(classes, symbolic) if classes else None,
        tuple((cycle.states, cycle.rounds) for cycle in network.components if cycle.rounds),
        network.signature.generator is not None,
    )


def _by_side(program: Program, wanted: set[str], sizes: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The operations at a node of each side of a pair. A leaf may need fewer."""
    found = {}
    for side in SIDES:
        own = replace(program, stages=tuple(stage for stage in program.stages if stage.side in (side, None)))
        if count := count_operations(own, wanted, sizes).get("inner node"):
            found[f"{side} node"] = count
    return found


def _waves(network: Network, batch: Structures) -> int:
    """The number of distinct heights. On graphs, all nodes are computed together.

    A target has a wave for each step of the longest chain of nodes that wait for each other.
    """
    if (generator := network.signature.generator) and not generator.by_height:
        check_data(network.signature, batch)
        return int(Targets(batch, paired=takes_pairs(network)).waves(generator)[0].max(initial=-1)) + 1
    if network.signature.structures.kind == "graphs":
        return min(int(batch.offsets[-1]), 1)
    return int(batch.heights.max(initial=-1)) + 1


def _sweeps(component: Component) -> int:
    """A recursion within a cycle is swept in each round, and once more after the last."""
    repeats = component.rounds + 1 if isinstance(component.rounds, int) else 2
    return (component.direction != "flat") + repeats * sum(map(_sweeps, component.parts))


@lru_cache(maxsize=1)
def _programs(network: Network, unit: Unit) -> tuple[Program, Program]:
    """A unit's program before any work is shared or moved, and the one that is printed."""
    programs = dict(steps(network, unit=unit))
    return programs["drop_dead_statements"], [*programs.values()][-1]


def _entries(shape: Shape, sizes: Mapping[str, Any]) -> Any:
    return math.prod(size if isinstance(size, int) else sizes[size.alphabet] + size.extra for size in shape)


def _alphabets(network: Network, batch: Batch) -> dict[str, int | None]:
    types = [variable.type for variable in network.variables.values()]
    names = [t.size.alphabet for t in types if isinstance(t, Categorical) and isinstance(t.size, Open)]
    known = batch.sizes or {}
    if names and not known and batch.data is not None:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = find_alphabets(network.signature, batch.data, {})
            known = {name: len(alphabet) + 1 for name, alphabet in found.items()}
        except DataError:
            # Only its skeleton must fit the model for data to be inspected. The alphabets then stay open.
            known = {}
    return {name: known.get(name) for name in names}


def _largest(data: Structures, count: int) -> Structures:
    return data[np.argsort(-np.diff(data.offsets), kind="stable")[:count]]


def _load(batch: Structures) -> Load:
    widest = max(np.diff(batch.child_offsets).max(initial=0), batch.indegrees.max(initial=0))
    largest = int(np.diff(batch.offsets).max(initial=0))
    return Load(len(batch), int(batch.offsets[-1]), int(batch.child_offsets[-1]), int(widest), largest)


def _inference(
    network: Network, structure: Structures | None, batch: Structures | None, sizes: Mapping[str, Any]
) -> tuple[str, tuple[int, Any] | None]:
    hidden = describe_hidden(network)
    if hidden is None:
        return "none", None
    types = [network.variables[name].type for name in hidden.variables]
    values = [_entries((t.size,), sizes) for t in types if isinstance(t, Categorical)]
    if method := messages_for(network, batch if structure is None else structure):
        return method.name, (method.clique_variables, sympy.Integer(1) * values[0] ** method.clique_variables)
    if structure is None or vertex_count(network, structure) > limits.drawing_vertices:
        return "Gaussian elimination" if hidden.gaussian else "junction tree", None
    method = method_of(network, structure, {name: n for name, n in sizes.items() if isinstance(n, int)})
    known = all(isinstance(size, int) for size in values) and math.isfinite(method.clique_entries)
    return method.name, (
        method.clique_variables,
        sympy.Integer(int(method.clique_entries)) if known else None,
    )
