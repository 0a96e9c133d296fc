"""This module finds which of a model's variables a query reads."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Literal

from recnet_dsl.types import Categorical

if TYPE_CHECKING:
    from recnet_dsl import Network

Query = Literal["states", "outputs", "probabilities", "hidden", "likelihood", "objective", "score", "sample"]


def variables_read(network: "Network", query: Query, observed: Collection[str]) -> frozenset[str]:
    """The variables that the answer depends on, where the data has values of those in `observed`."""
    # A query that has nothing to compute still checks the data.
    return _read(network, query, observed) or frozenset(network.variables)


def _read(network: "Network", query: Query, observed: Collection[str]) -> frozenset[str]:
    variables = network.variables.values()
    hidden = {v.name for v in variables if v.hidden}
    evidence = [v.name for v in variables if v.name in observed and (v.random or v.hidden)]
    outputs = [v for v in variables if v.role == "output"]
    states = [v.name for v in variables if v.role == "state" and not v.hidden]
    if query == "states" and not network.signature.conditional:
        return _ancestry(network, states)
    if query == "sample":
        return _ancestry(network, (v.name for v in variables if v.role != "input" or v.random))
    if query in ("likelihood", "objective", "score"):
        asked = [*evidence, *(v.name for v in outputs if query == "score" and v.name in observed)]
        # Without evidence, a model is judged by its penalties.
        if query == "objective" or (query == "score" and not evidence):
            asked += _read_by_penalties(network)
        inputs = (v.name for v in variables if v.role == "input" and v.random)
        # An output without values excuses an input that the data lacks, but no fault in one that it has.
        random = _ancestry(network, (v.name for v in outputs if v.random))
        offered = (v.name for v in variables if v.role == "input" and v.name in observed and v.name in random)
        return _ancestry(network, [*asked, *inputs, *offered] if asked else ())
    if query in ("hidden", "states"):
        asked = list(hidden) if query == "hidden" else states
    else:
        asked = [v.name for v in outputs if query == "outputs" or isinstance(v.type, Categorical)]
    read = _ancestry(network, asked)
    if read.isdisjoint(hidden):
        return read
    # Evidence bears on other variables only through those that are hidden.
    informative = [name for name in evidence if not _ancestry(network, [name]).isdisjoint(hidden)]
    inputs = (v.name for v in variables if v.role == "input" and v.random)
    return _ancestry(network, [*asked, *informative, *inputs])


def _ancestry(network: "Network", names: Iterable[str]) -> frozenset[str]:
    sources: dict[str, set[str]] = {}
    for edge in network.edges:
        sources.setdefault(edge.target, set()).add(edge.source)
    found = set(names)
    ahead = list(found)
    while ahead:
        new = sources.get(ahead.pop(), set()) - found
        found |= new
        ahead += new
    return frozenset(found)


def _read_by_penalties(network: "Network") -> list[str]:
    from recnet_dsl.network import expressions as e

    parts = e.walk(*(penalty.value for penalty in network.penalties))
    return [part.variable for part in parts if isinstance(part, e.Read | e.LinkRead)]
