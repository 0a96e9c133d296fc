"""From each edge of a model to the lines of its generated code that read along it, or send a gradient back.

Lowering notes what each read became, and the printer what each line spells. A line belongs to an edge if it
spells a read of the source at that shift, and works for the target.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from recnet.compiler.codegen.module import print_traced
from recnet.compiler.ir.statements import Product, Program, Statement
from recnet.compiler.ir.terms import (
    FREQUENT,
    Axis,
    Buffer,
    Entry,
    Extent,
    Load,
    LoopIndex,
    MemRef,
    Op,
    Part,
    subterms,
)
from recnet.compiler.lowering.like_outputs import GROUP_AXIS, rolled
from recnet.compiler.lowering.reads import Sighting
from recnet.compiler.lowering.stages import lower_traced
from recnet.compiler.pipeline import steps
from recnet.runtime.manifest import Classes
from recnet_dsl import Network
from recnet_dsl.network.expressions import Named, walk
from recnet_dsl.network.network import Equation
from recnet_dsl.network.shifts import NEUTRAL, Link, Shift, Step


@dataclass(frozen=True)
class TracedCode:
    source: str
    edges: list[list[int]]
    """For each of the network's edges, its lines, numbered from 1."""


def trace(network: Network, dtype: str) -> TracedCode:
    """The code that `generate` gives, and each edge's lines in it."""
    # A generator's edges come first among those of the network that is compiled.
    count, network = len(network.edges), network.on_data
    lowered, sightings = lower_traced(network)
    *_, (_, program) = steps(network, lambda _: lowered)
    source, origins = print_traced(program, network, dtype)
    kept, tables = _kept_products(program), _tables(program)
    spelling: dict[Hashable, set[int]] = defaultdict(set)
    for number, origin in origins.items():
        for spelled in origin.parts:
            place = spelled.ref if isinstance(spelled, Load) else spelled
            own = tables[place.buffer.primal or place.buffer] if isinstance(place, MemRef) else ()
            for part in subterms(spelled):
                if part not in own:
                    spelling[_identity(part, kept)].add(number)
    reading: dict[str, dict[Shift, set[int]]] = defaultdict(lambda: defaultdict(set))
    for sighting in sightings:
        for part in _signs(sighting):
            reading[sighting.variable][sighting.shift] |= spelling[_identity(part, kept)]
    # The code takes the present value of a latent class as it does a size.
    classes = {Classes.label(name).key: name for name, v in network.variables.items() if v.latent_class}
    for extent, numbers in spelling.items():
        if isinstance(extent, Extent) and extent.name in classes:
            reading[classes[extent.name]][NEUTRAL] |= numbers
    cited = {(name, False): cited_lines(equation) for name, equation in network.equations.items()}
    cited |= {(name, True): cited_lines(start) for name, start in network.starts.items()}
    # The loop of like outputs cites the lines of the first, and its buffers are named after that one.
    first_like = {
        member.target: group.members[0].target for group in rolled(network)[1] for member in group.members
    }

    def works_for(statement: Statement, target: str, start: bool) -> bool:
        in_loop = any(axis.name == GROUP_AXIS for axis in _axes_around(statement))
        target = first_like.get(target, target) if in_loop else target
        sharing = [name for name, own in network.equations.items() if own.span.line == statement.line]
        named = _named_for(statement, sharing) if target in sharing else set()
        return statement.line in cited[target, start] and (target in named or not named)

    edges = []
    for edge in network.edges[:count]:
        found = {n for shift, ns in reading[edge.source].items() if _covers(shift, edge.shift) for n in ns}
        edges.append(sorted(n for n in found if works_for(origins[n].statement, edge.target, edge.start)))
    return TracedCode(source, edges)


def cited_lines(equation: Equation) -> set[int]:
    """The lines of the model that an equation's statements cite: its own, and those of its `let`s."""
    lets = (part.value.span.line for part in walk(equation.value) if isinstance(part, Named))
    return {equation.span.line, *lets}


def _axes_around(statement: Statement) -> list[Axis]:
    return [*statement.domain.axes, *(axis for scope in statement.domain.scope.chain for axis in scope.axes)]


def _signs(sighting: Sighting) -> Iterator[Part]:
    """What is left of a read after arithmetic on it: the places of a real one, or a whole number itself."""
    waiting = [sighting.part]
    for part in waiting:
        if isinstance(part, Op):
            waiting += part.args
        elif not isinstance(part, int):
            yield part.ref if isinstance(part, Load) else part


def _identity(part: Part, kept: dict[Buffer, Buffer]) -> Hashable:
    """The same for a row of a buffer, any slice of that, and their adjoints."""
    if not isinstance(part, MemRef | Entry):
        return part
    buffer = part.buffer.primal or part.buffer
    return kept.get(buffer, buffer), part.row


def _kept_products(program: Program) -> dict[Buffer, Buffer]:
    """A frequent leaf's product with a matrix is kept, and its parent reads that in place of its state."""
    products = (s for s in program.statements() if isinstance(s, Product) and s.domain.scope is FREQUENT)
    return {s.target.buffer: s.right.buffer for s in products if not s.target.buffer.primal}


def _tables(program: Program) -> dict[Buffer, set[LoopIndex]]:
    """The turns that lay out each buffer. A hidden state's value that only finds room there is no read."""
    found: dict[Buffer, set[LoopIndex]] = defaultdict(set)
    for place in (place for statement in program.statements() for place in statement.outputs()):
        found[place.buffer].update(part for part in subterms(place) if isinstance(part, LoopIndex))
    return found


def _named_for(statement: Statement, variables: list[str]) -> set[str]:
    """Of variables that one line defines, those whose buffers a statement fills, or takes its seed from."""
    read = [part.buffer for part in subterms(*statement.inputs()) if isinstance(part, MemRef)]
    filled = [place.buffer for place in statement.outputs()]
    backward = any(buffer.primal for buffer in filled)
    found = set()
    for buffer in [b.primal for b in read if b.primal] if backward else filled:
        name = f"{buffer.name.removeprefix('drawn_')}_"
        if fitting := [variable for variable in variables if name.startswith(f"{variable}_")]:
            found.add(max(fitting, key=len))
    return found


def _covers(read: Shift, edge: Shift) -> bool:
    """A read at each of the `positions` is an edge for every one, and a link's name does not count."""

    def alike(ours: Step, theirs: Step) -> bool:
        if not isinstance(ours.position, Link):
            return ours.position == theirs.position
        over = theirs.position.range if isinstance(theirs.position, Link) else "positions"
        return ours.position.range == over

    ways = [step.to for step in read.steps] == [step.to for step in edge.steps]
    return ways and all(map(alike, read.steps, edge.steps))
