"""Which random variables each equation depends on, found from its expressions alone."""

from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network


def random_sources(network: Network) -> dict[str, set[str]]:
    """For each equation, the random variables that it reads, directly or through computed states."""
    reads: dict[str, set[str]] = {name: set() for name in network.equations}
    for name, equation in (*network.equations.items(), *network.starts.items()):
        reads[name] |= {x.variable for x in e.walk(equation.value) if isinstance(x, e.Read | e.LinkRead)}
    random = {name for name, variable in network.variables.items() if variable.random}
    sources = {}
    for name, first in reads.items():
        reached, waiting = set(first), list(first)
        while waiting:
            if (other := waiting.pop()) not in random:
                waiting += (new := reads.get(other, set()) - reached)
                reached |= new
        sources[name] = reached & random
    return sources
