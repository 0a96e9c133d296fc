"""Networks as plain text, for people."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from recnet.encoding.unfold import FRONTIER, STRUCTURE, Arc, Vertex
from recnet.structures import Structures
from recnet.views.costs import Batch, Costs, costs
from recnet.views.costs_shown import as_rows
from recnet.views.sharing import describe_sharing
from recnet.views.spelling import (
    header_text,
    is_in_source,
    parameter_text,
    ranges,
    reads_round_before,
    round_text,
    type_text,
)
from recnet.views.unfolded import Unfolded, printable
from recnet_dsl import Network
from recnet_dsl.declarations import Signature, Variable, described_rounds
from recnet_dsl.types import NODES, Open

_SHARING = "Sharing: equal substructures have equal states"


def recursive(network: Network, batch: Batch | None = None) -> str:
    """The recursive network as text: its classification, variables, parameters, edges and costs."""
    signature = network.signature
    variables = [
        (v.role, v.name, type_text(v), ", ".join(_traits(v, signature))) for v in signature.variables
    ]
    parameters = [
        (
            p.name,
            parameter_text(p),
            ", ".join(["fixed"] * p.fixed + ["has a prior"] * (p.name in network.priors)),
        )
        for p in network.parameters.values()
    ]
    edges = [
        (
            e.source,
            "->",
            e.target,
            f": {e.shift}",
            ", ".join(
                [f"{k} in {over}" for k, over in ranges(e, network).items()]
                + ["for the start"] * e.start
                + ["as the round before left it"] * reads_round_before(e, network)
            ),
        )
        for e in network.edges
    ]
    return _sections(
        (f"model {signature.name} {header_text(network)}", [str(network.classification)]),
        ("Variables", _table(variables)),
        (f"Parameters: {_entries(network)}", _table(parameters)),
        ("Edges, each with its shift", _table(edges)),
        _rounds(network),
        _costs(costs(network, None, batch)),
    )


def encoding(unfolded: Unfolded, batch: Batch | None = None) -> str:
    """The encoding network as text: the structure, its waves, and what each vertex reads."""
    graph, nodes = unfolded.graph, unfolded.skeleton.nodes
    frontier = sum(node == FRONTIER for _, node in graph.vertices)
    title = (
        f"Encoding network of {graph.network.signature.name} over {_count(len(nodes), 'node')}: "
        f"{_count(len(graph.vertices), 'vertex', 'vertices')} ({frontier} on the frontier), "
        f"{_count(len(graph.arcs), 'edge')}"
    )
    waves = [
        (f"height {unfolded.skeleton.heights[wave[0]]}", "  ".join(map(unfolded.caption, wave)))
        for wave in unfolded.waves()
        if not unfolded.over_graphs
    ]
    parts = [part for component in graph.network.components for part in component.parts or (component,)]
    downward = [name for part in parts if part.direction == "down" for name in part.states]
    downward = [name for name in downward if graph.network.variables[name].side != "target"]
    backwards = [f"The waves run backwards, parents first, for {', '.join(downward)}."] * bool(downward)
    given = "Source" if unfolded.is_pair else "Structure"
    if unfolded.kind == "sequences":
        steps = [unfolded.caption(node) for wave in unfolded.waves() for node in wave]
        structure = (f"{given}: the steps in time order, each the child of the next", steps)
    else:
        structure = (
            f"{given}: [node] label, with each child's position on its branch",
            list(_tree(unfolded, unfolded.given)),
        )
    found = costs(graph.network, unfolded.structure, batch or Batch(unfolded.data_set))
    return f"{title}\n\n" + _sections(
        structure,
        ("Target: [node] label, in the order of generation", _tree(unfolded, unfolded.generated)),
        (
            "Inference: how the hidden variables are summed out, exactly",
            _inference(unfolded, found.alphabets),
        ),
        (_SHARING, describe_sharing(graph.network, unfolded.structure, unfolded.data_set)),
        _costs(found),
        (
            f"Waves{' of the source' * unfolded.is_pair}: the nodes of one height are computed together",
            _table(waves) + backwards * bool(unfolded.given),
        ),
        _rounds(graph.network, unfolded),
        ("Vertices: variable[node] <- what it reads, and through which shift", _vertices(unfolded)),
    )


def summary(
    network: Network, structure: Structures, data_set: Structures | None, batch: Batch | None = None
) -> str:
    """The sharing and costs of an encoding network that is too large to list."""
    nodes = _count(int(structure.offsets[-1]), "node")
    advice = "Too large to list: inspect a part with --around NODE, or raise the limit `drawing_vertices`."
    sharing = (_SHARING, describe_sharing(network, structure, data_set, always=True))
    body = _sections(sharing, _costs(costs(network, structure, batch or Batch(data_set))))
    return f"Encoding network of {network.signature.name} over {nodes}\n\n{body}\n{advice}\n"


def _rounds(network: Network, unfolded: Unfolded | None = None) -> tuple[str, list[str]]:
    cycles = [component for component in network.components if component.rounds]
    lines = _table([(described_rounds(cycle.rounds), round_text(cycle, network)) for cycle in cycles])
    if unfolded is not None:
        apart = [cycle for cycle in cycles if unfolded.rounds(cycle.states[0])]
        if apart:
            lines.append(
                "A vertex of round r is what that round reads. One with no round is as after the last."
            )
        if shared := [name for cycle in cycles if cycle not in apart for name in cycle.states]:
            lines.append(f"All rounds share the vertices of {', '.join(shared)}.")
    return "Rounds: what each one computes", lines


def _costs(found: Costs) -> tuple[str, list[str]]:
    return "Costs, before any run", _table(as_rows(found))


def _inference(unfolded: Unfolded, alphabets: dict[str, int | None]) -> list[str]:
    method = unfolded.method(alphabets)
    if method is None or method.name == "none":
        return []
    entries = method.clique_entries
    size = _count(int(entries), "entry", "entries") if entries < 1e15 else "more than 10^15 entries"
    if unsized := unfolded.unsized(alphabets):
        size += f" if {', '.join(unsized)} had two values"
    clique = f"{_count(method.clique_variables, 'variable')}, {size}"
    return _table([("method", method.name), ("largest clique", clique)])


def _tree(unfolded: Unfolded, nodes: list[int]) -> Iterator[str]:
    """Yield the lines that draw `nodes`. A shared node is drawn in full only once."""
    drawn = set()
    # No source leads to a cycle that nothing enters.
    roots = sorted(nodes, key=lambda node: bool(unfolded.skeleton.parents(node)))
    stack = [(root, "", "") for root in reversed(roots)]
    while stack:
        node, branch, indent = stack.pop()
        if node in drawn and not branch:
            continue
        yield branch + unfolded.caption(node) + "  (shared, see above)" * (node in drawn)
        if node not in drawn:
            drawn.add(node)
            for place, slot in enumerate(reversed(unfolded.skeleton.children(node))):
                assert slot.child is not None
                fork, stem = ("├", "│") if place else ("└", " ")
                twig = f"{fork}─{slot.position}─ "
                stack.append((slot.child, indent + twig, indent + stem.ljust(len(twig))))


def _vertices(unfolded: Unfolded) -> list[str]:
    network = unfolded.graph.network
    arcs: dict[Vertex, list[Arc]] = defaultdict(list)
    for arc in unfolded.graph.arcs:
        arcs[arc.target].append(arc)
    vertices = unfolded.by_node()

    captions: dict[int | str, str] = {
        node: unfolded.caption(node) for wave in unfolded.waves() for node in wave
    }
    if any(variable.per_structure for variable in network.variables.values()):
        captions[STRUCTURE] = f"[{STRUCTURE}]"
    captions |= {node: unfolded.caption(node) for node in unfolded.generated}
    blocks = [
        [
            row
            for vertex in vertices.get(node, ())
            if network.variables[vertex[0]].role != "input"
            for row in _reads(vertex, arcs[vertex], unfolded)
        ]
        for node in captions
    ]
    # One table for all nodes, so that the columns line up down the page.
    rows = iter(_table([row for block in blocks for row in block]))
    lines = []
    for caption, block in zip(captions.values(), blocks, strict=True):
        lines += [caption, *[f"  {next(rows)}" for _ in block]]
    return lines


def _reads(vertex: Vertex, arcs: list[Arc], unfolded: Unfolded) -> Iterator[tuple[str, str, str]]:
    """A row for each vertex that is read, with all the shifts that lead there; the frontier comes last."""
    shifts: dict[tuple[str, str], list[str]] = defaultdict(list)
    name, is_shared = unfolded.copies.name, not unfolded.rounds(vertex[0])
    for arc in sorted(arcs, key=lambda arc: arc.source[1] == FRONTIER):
        when = "for the start" if arc.start and is_shared else "from the round before" if arc.feedback else ""
        if arc.shift.over_nodes:
            over = "every node of the source" if unfolded.is_pair else "every node"
            every = ", ".join(filter(None, [over, str(unfolded.copies.of(arc.source[1]))]))
            shifts[f"{arc.source[0]}[{every}]", when] = ["1"]
        else:
            shifts[name(arc.source), when].append(str(arc.shift))
    if not shifts:
        yield name(vertex), "<- nothing", ""
    for place, ((source, when), through) in enumerate(shifts.items()):
        words = ([] if through == ["1"] else through) + [when] * bool(when)
        yield "" if place else name(vertex), f"<- {source}", ", ".join(words)


def _traits(variable: Variable, signature: Signature) -> Iterator[str]:
    if variable.attribute not in (None, variable.name):
        yield f"from {printable(variable.attribute or '')}"
    flags = {
        "in source": is_in_source(variable),
        "optional": variable.optional,
        "many": variable.many,
        "per link": variable.per_link,
        "at supersource": variable.at_supersource,
        "per structure": variable.per_structure,
        f"given first {variable.given}": variable.given > 0,
        described_rounds(variable.rounds): bool(variable.rounds),
        "hidden": variable.hidden,
        "Gaussian": variable.gaussian,
        "depends on a latent class": variable.name in signature.conditional,
        "random": variable.random and not variable.hidden,
        "constant frontier": variable.frontier.kind == "constant",
        "learned frontier": variable.frontier.kind == "learned",
        "frontier learned per position": variable.frontier.kind == "per position",
    }
    yield from (words for words, holds in flags.items() if holds)


def _entries(network: Network) -> str:
    sizes = [[size for size in p.shape if isinstance(size, int)] for p in network.parameters.values()]
    known = [
        math.prod(s)
        for s, p in zip(sizes, network.parameters.values(), strict=True)
        if len(s) == len(p.shape)
    ]
    opens = {size.alphabet for p in network.parameters.values() for size in p.shape if isinstance(size, Open)}
    rest = ["those that an alphabet sizes"] * bool(opens - {NODES}) + ["those per node"] * (NODES in opens)
    return ", and ".join([_count(sum(known), "number"), *rest])


def _count(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _sections(*sections: tuple[str, Iterable[str]]) -> str:
    """Each heading over its indented lines. A section without lines is left out."""
    bodies = [(heading, "".join(f"  {line}\n" for line in lines)) for heading, lines in sections]
    return "\n".join(f"{heading}\n{body}" for heading, body in bodies if body)
