"""How the interpreter would infer on a structure, told from the skeleton and the evidence alone."""

import math
from collections.abc import Iterator
from itertools import product

from recnet.backend import Method
from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import Skeleton, Slots
from recnet.reference.elimination import cliques
from recnet.reference.exact import enumerable
from recnet.reference.interpreter import Interpreter
from recnet.reference.tables import Scope
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical, Real, resolve


def method(interpreter: Interpreter, data: Observations, index: int) -> Method:
    """The method for one structure, given its latent classes.

    Its clique is an upper bound, since every branch counts as taken.
    """
    network = interpreter.network
    skeleton = Skeleton.for_model(network.signature, data.structures, index)
    numbers: dict[tuple[str, int | None], int] = {}
    sizes: dict[int, int] = {}
    if interpreter.gaussians and skeleton.nodes:
        entries = len(skeleton.nodes) * sum(_entries(state, data) for state in interpreter.gaussians)
        return Method("dense normal", len(interpreter.gaussians) * len(skeleton.nodes), entries**2)
    for variable in interpreter.discrete:
        name = variable.name
        for node in skeleton.nodes:
            assert isinstance(variable.type, Categorical)
            if variable.attribute is None or data.values[name].data[skeleton.first + node] < 0:
                numbers[name, node] = len(sizes)
                sizes[len(sizes)] = resolve(variable.type.size, data.sizes)
    if not sizes:
        return Method("none")
    if enumerable(sizes.values()):
        return Method("enumeration", len(sizes), math.prod(sizes.values()))

    def vertices(reads: list[e.Read], node: int, chosen: Slots) -> Iterator[int]:
        for read in reads:
            links = [link for link in interpreter.links[read] if link not in chosen]
            for choice in product(*[skeleton.slots(link, node) for link in links]):
                reached, _ = skeleton.follow(
                    read.shift, node, {**chosen, **dict(zip(links, choice, strict=True))}
                )
                if (read.variable, reached) in numbers:
                    yield numbers[read.variable, reached]

    scopes: list[Scope] = []
    for name, equation in network.equations.items():
        if network.variables[name].per_structure:
            continue
        switches = [expr for expr in e.walk(equation.value) if isinstance(expr, e.Switch)]
        apart = {s: [r for r in _reads(s.probs) if s.link in interpreter.links[r]] for s in switches}
        common = [r for r in _reads(equation.value) if not any(r in reads for reads in apart.values())]
        common += [read for switch in switches for read in _reads(switch.weight)]
        for node in skeleton.sources if network.variables[name].at_supersource else skeleton.nodes:
            base = [*vertices(common, node, {}), *([numbers[name, node]] if (name, node) in numbers else [])]
            scopes.append(tuple(dict.fromkeys(base)))
            for switch, reads in apart.items():
                if len(slots := skeleton.slots(switch.link, node)) > 1:
                    sizes[len(sizes)] = len(slots)
                choice = [len(sizes) - 1] * (len(slots) > 1)
                for slot in slots:
                    scope = [*choice, *base, *vertices(reads, node, {switch.link: slot})]
                    scopes.append(tuple(dict.fromkeys(scope)))
    entries, count = max((math.prod(sizes[v] for v in c), len(c)) for c in cliques(sizes, scopes, sizes))
    return Method("junction tree", count, entries)


def _entries(state: Variable, data: Observations) -> int:
    assert isinstance(state.type, Real)
    return math.prod(resolve(size, data.sizes) for size in state.type.shape)


def _reads(root: e.Expr) -> list[e.Read]:
    return [expr for expr in e.walk(root) if isinstance(expr, e.Read)]
