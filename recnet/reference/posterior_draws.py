"""A draw of the hidden variables from their posterior, one variable after another."""

from typing import Any

import numpy as np

from recnet.reference.elimination import eliminate
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Interpreter
from recnet.reference.tables import Product, Table, indicator, log_sum
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Open


def draw_hidden(
    interpreter: Interpreter, network: Factors, random: np.random.Generator
) -> dict[Variable, list[Any]]:
    """The rows of each hidden variable in one structure, whose evidence must be possible."""
    variables = interpreter.network.variables
    factors = [*network.factors, *([network.normal_factor(network.normals)] if network.normals else [])]
    sizes, tables = Product(network.sizes, [factor.tables for factor in factors]).with_choices()
    for (name, _), number in network.numbers.items():
        if isinstance(type := variables[name].type, Categorical) and isinstance(type.size, Open):
            tables.append(Table((number,), indicator(np.arange(sizes[number]) < sizes[number] - 1)))
    values: dict[int, int] = {}
    for scope, logs, *_ in reversed(eliminate(sizes, tables, sizes, log_sum)[0]):
        given = np.moveaxis(logs, 0, -1)[tuple(values[variable] for variable in scope[1:])]
        values[scope[0]] = int(np.argmax(given + random.gumbel(size=len(given))))
    drawn: dict[Any, Any] = network.known | {site: values[n] for site, n in network.numbers.items()}
    if network.normals:
        normal = network.normals[tuple(drawn[v.name, None] for v in interpreter.classes)]
        entries = normal.means + normal.factor @ random.standard_normal(normal.factor.shape[1])
        drawn |= {site: entries[span] for site, span in normal.spans.items()}
    hidden = (variable for variable in variables.values() if variable.hidden)
    return {v: [drawn[v.name, node] for node, _ in network.sites(v)] for v in hidden}
