"""This module puts a back end's draws into `Structures`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.encoding.alphabets import Alphabet
from recnet.encoding.attributes import column_of, error_at
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Values
from recnet.structures import Structures
from recnet.structures.columns import Column, Integers, Text
from recnet.structures.packing import pack
from recnet_dsl.declarations import Signature, Variable


def with_draws(
    signature: Signature, binder: Binder, data: Structures, draws: Arrays, kept: Mapping[str, Values]
) -> Structures:
    """Add each drawn variable to `data` under its attribute or, for a state that has none, under its name.

    The reals that were `kept` get back the digits that the model's precision has lost.
    """
    drawn = [
        variable for variable in signature.variables if variable.name in draws and not _at_link_ends(variable)
    ]
    read = {variable.attribute for variable in signature.variables}
    nodes: dict[str, Column] = {}
    graph: dict[str, Column] = {}
    # Where variables share an attribute, what has a distribution is what a fit must find there.
    for variable in sorted(drawn, key=lambda variable: not variable.random):
        if variable.attribute is None and variable.name in read:
            continue
        values, own = draws[variable.name], kept.get(variable.name)
        observed = own is not None and bool(own.present.any())
        if own is not None and observed and values.dtype.kind == "f":
            values, known = values.astype(np.float64), own.data[own.present]
            values[own.present] = np.where(np.isnan(known), values[own.present], known)
        column = column_of_draws(variable, values, binder.alphabets.get(variable.name), data, kept=observed)
        (graph if variable.by_structure else nodes).setdefault(variable.attribute or variable.name, column)
    return data.with_attributes(nodes=nodes, graph=graph)


def _at_link_ends(variable: Variable) -> bool:
    """A state per link has two values for each link, which no attribute holds."""
    return variable.per_link and variable.role == "state"


def column_of_draws(
    variable: Variable,
    values: NDArray[Any],
    alphabet: Alphabet | None,
    data: Structures,
    *,
    kept: bool = False,
) -> Column:
    """The attribute that holds a variable's `values` in `data`. If `kept`, some are the data's own."""
    if alphabet is None:
        rows = values.reshape(len(values), math.prod(values.shape[1:]))
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            what = "draw" if variable.random else "value"
            reason = f"the {what} of `{variable.name}` is not finite here"
            raise error_at(variable, data, reason, int(finite.argmin()))
        return pack(values)
    listed = (values >= 0) & (values < len(alphabet))
    if kept and not listed.all() and (given := column_of(variable, data)) is not None:
        # The value that the data gave is outside the alphabet, so only the data can spell it.
        return pack(np.where(listed, alphabet.spell(values), given.array).tolist())
    if alphabet.numbered:
        return Integers(np.where(listed, values, 0), listed)
    if all(isinstance(value, str | bool) for value in alphabet.values()):
        return Text(np.where(listed, values, -1), alphabet.values())
    return pack(alphabet.spell(values))
