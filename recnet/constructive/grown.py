"""A cascade as one model: its text, and what its output layer reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.constructive.candidates import Unit
from recnet.constructive.cell import Cell, added
from recnet.constructive.readout import Array, Examples
from recnet.constructive.task import Attribute, Task, allowed_codes
from recnet.encoding.observations import Values
from recnet.model import Model
from recnet.structures import Structures
from recnet_dsl import LimitError, limits, parse

ROUNDS = 32
"""After this many rounds a state takes the place of `let`, or the expression would be nested too deeply."""


class Sample:
    """One data set, with the values of the frozen units in it."""

    def __init__(self, task: Task, data: Structures) -> None:
        self.data = data
        self.frozen: Array = np.zeros((data.offsets[-1], 0))
        cell = Cell(task)
        # The interpreter needs no build, and here it only checks and codes the data.
        values = cell.build(_text(cell, 1), data, backend="reference")._state.bind(data).values
        target, truth = task.output, values[cell.output]
        self.rows = np.flatnonzero(truth.present)
        if target.values is None:
            wanted = _scaled(target, truth)[self.rows]
        else:
            wanted = allowed_codes(truth, target.size)[self.rows].astype(np.float64)
            self.rows, wanted = self.rows[wanted.any(axis=1)], wanted[wanted.any(axis=1)]
        if not len(self.rows):
            raise data._error(
                f"there is nothing to validate on: no value of `{target.name}` is a known class"
            )
        self._nodes = data.supersources[self.rows] if target.per_structure else self.rows
        dense, codes, start = [np.ones((len(self.rows), 1))], [], 0
        for name, one in _direct(cell).items():
            if one.values is None:
                dense.append(self.at_outputs(_scaled(one, values[name])))
                continue
            seen = np.append(values[name].data, -1)[self._nodes].astype(np.intp)
            codes.append(np.where((seen >= 0) & (seen < one.size), seen + start, -1))
            start += one.size
        self.examples = Examples(np.hstack(dense), tuple(codes), start, wanted, target.values is not None)

    def at_outputs(self, at_nodes: Array) -> Array:
        """The rows that the outputs read. An empty structure has none, and reads zeros."""
        return np.vstack([at_nodes, np.zeros(at_nodes.shape[1])])[self._nodes]

    def freeze(self, unit: Array) -> None:
        """Add the values of a newly frozen unit as a column."""
        self.frozen = np.hstack([self.frozen, unit])
        self.examples = replace(self.examples, dense=np.hstack([self.examples.dense, self.at_outputs(unit)]))


def assemble(
    task: Task, units: Sequence[Unit], weights: Array, errors: Array, data: Structures, **options: Any
) -> Model:
    """The model of these units, under an output layer with these weights, which left these errors."""
    cell, count = Cell(task), len(units)
    model = cell.build(_text(cell, count), data, file="cascade.rn", **options)
    params: dict[str, NDArray[Any]] = {
        cell[word]: np.stack([unit.own[word] for unit in units], axis)
        for word, axis in cell.unit_axes.items()
    }
    for view in ("here", *cell.views):
        params[cell[f"W_{view}"]] = np.stack(
            [np.pad(unit.earlier[view], (0, count - at)) for at, unit in enumerate(units)]
        )
    target = task.output
    if target.spread is None:
        # The unknown token gets the chance of one example among all.
        weights, unseen = np.pad(weights - weights.mean(axis=1, keepdims=True), ((0, 0), (0, 1))), len(errors)
        offset = np.append(np.zeros(target.size), -np.log(unseen))
    else:
        weights, offset = weights * target.spread, np.ravel(np.asarray(target.mean))
        params[cell["out_sd"]] = target.spread * np.maximum(np.sqrt(np.square(errors).mean(axis=0)), 1e-4)
    direct = sorted(_direct(cell).items(), key=lambda item: item[1].values is None)
    tables = sum(one.size for _, one in direct if one.values)
    params[cell["out_bias"]], weights = weights[tables] + offset, np.delete(weights, tables, axis=0)
    for name, one in direct:
        part, weights = weights[: one.size], weights[one.size :]
        params[cell["out_{}", name]] = np.pad(part, ((0, 1), (0, 0))) if one.values else part.T
    params[cell["out_units"]] = weights.T
    model.params.update({name: value.reshape(model.params[name].shape) for name, value in params.items()})
    return model


def check_size(task: Task, max_units: int) -> None:
    """Refuse a number of units whose final text would pass a limit of the language."""
    what = "the model cascade.rn"
    try:
        # Each entry of the mask takes three bytes, so a text far too large is never written.
        limits.check("model_bytes", 3 * max_units**2, f"the mask of earlier units in {what}")
        limits.check("model_bytes", len(_text(Cell(task), max_units).encode()), what)
        # The mask adds no operation, and would take most of the time.
        parse(_text(Cell(task), max_units, mask="0"), file="cascade.rn")
    except LimitError as error:
        raise LimitError(f"`max_units` is too large: with {max_units:,} units, {error}") from None


def _direct(cell: Cell) -> dict[str, Attribute]:
    """The inputs that the output layer reads too."""
    return {name: one for name, one in cell.inputs.items() if not one.per_link}


def _scaled(one: Attribute, values: Values) -> Array:
    scaled: Array = ((values.data - one.mean) / one.spread).reshape(-1, one.size) * values.present[:, None]
    return scaled


def _text(cell: Cell, units: int, mask: str | None = None) -> str:
    n, h, terms = cell["n"], cell["h"], cell.drive(own=0.5)
    for view in cell.views:
        terms.append(f"({cell['earlier']} * {cell.param(f'W_{view}', n, n)}) @ {cell.below(view)}")
    net, here = cell.let("net", terms), cell.param("W_here", n, n)
    output = _output_layer(cell)
    earlier = cell.param("earlier", n, n, start=f"{mask or _triangle(units)} fixed")
    lateral = cell.let("lateral", [f"{earlier} * {here}"])
    equations = ["# At the node itself a unit reads those before it, so each round settles one more unit."]
    declarations, value = [cell.declare_output()], f"tanh({net})"
    for done in range(1, units):
        name = cell[f"round{done}"]
        if done % ROUNDS == 0:
            declarations.append(f"state  {name} : real[{n}]")
        equations.append(f"{'let ' * bool(done % ROUNDS)}{name} = {value}")
        value = f"tanh({net} + {lateral} @ {name})"
    if units == 1:
        # Zero, but it keeps the parameters of every cascade alike.
        equations, value = [], f"tanh({net} + {lateral} @ {net})"
    return cell.text(
        "Cascade",
        f"Grown by cascade correlation. Each unit of `{h}` reads the inputs, itself at the children, and the "
        f"units before it (its row of `{earlier}`) at the node and at the children.",
        units,
        declarations,
        [*equations, f"{h} = {value}", "", output],
    )


def _triangle(units: int) -> str:
    rows = ",\n    ".join(str([int(j < i) for j in range(units)]) for i in range(units))
    return f"[\n    {rows}]"


def _output_layer(cell: Cell) -> str:
    target = cell.task.output
    axes: list[object] = [cell.output] if target.values else [*target.shape]
    terms = [cell.param("out_bias", *axes), f"{cell.param('out_units', *axes, cell['n'])} @ {cell['h']}"]
    for name, one in _direct(cell).items():
        if one.values:
            terms.append(f"{cell.param(('out_{}', name), name, *axes)}[{name}]")
        else:
            terms.append(f"{cell.param(('out_{}', name), *axes, one.size)} @ {cell.scaled(name)}")
    if target.values:
        return f"{cell.output} ~ Categorical(logits = {added(terms)})"
    return f"{cell.output} ~ Normal({added(terms)}, {cell.param('out_sd', *axes, kind='positive')})"
