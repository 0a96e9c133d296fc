"""Networks as JSON, for programs."""

import json
import math
from dataclasses import asdict

from recnet.backend import Method
from recnet.encoding.unfold import Arc, Vertex, node_of
from recnet.views.costs import Batch, costs
from recnet.views.costs_shown import as_values
from recnet.views.sharing import computed_nodes
from recnet.views.spelling import axis, ranges, type_text
from recnet.views.unfolded import Unfolded, given_class
from recnet_dsl import Network


def recursive(network: Network, batch: Batch | None = None) -> str:
    """The recursive network as JSON: its class, classification, variables, parameters, edges and costs."""
    given, generator = given_class(network), network.signature.generator
    variables = [
        {
            "name": variable.name,
            "role": variable.role,
            "type": type_text(variable),
            "attribute": variable.attribute,
            "optional": variable.optional,
            "per_link": variable.per_link,
            "at_supersource": variable.at_supersource,
            "per_structure": variable.per_structure,
            "given_first": variable.given,
            "random": variable.random,
            "hidden": variable.hidden,
        }
        | ({"many": True} if variable.many else {})
        | ({"rounds": variable.rounds} if variable.rounds else {})
        | ({"side": variable.side} if variable.side else {})
        for variable in network.variables.values()
    ]
    return _document(
        model=network.signature.name,
        structures=given and asdict(given),
        **({"generates": asdict(generator.targets)} if generator else {}),
        classification=network.classification.to_dict(),
        constants=dict(network.signature.constants),
        variables=variables,
        parameters=[
            {"name": p.name, "kind": p.kind, "shape": [axis(size) for size in p.shape], "fixed": p.fixed}
            | ({"per_node": True, "attribute": p.attribute} if p.per_node else {})
            for p in network.parameters.values()
        ],
        edges=[
            {"source": edge.source, "target": edge.target, "shift": str(edge.shift)}
            | {"links": ranges(edge, network)}
            | ({"start": True} if edge.start else {})
            for edge in network.edges
        ],
        **_cycles(network),
        costs=as_values(costs(network, None, batch)),
    )


def encoding(unfolded: Unfolded, batch: Batch | None = None) -> str:
    """The encoding network as JSON: its method of inference, costs, nodes, waves, vertices and edges.

    An edge joins two pairs `[variable, node]`. Its `tie` is the number of the recursive network's edge that
    it is a copy of. A vertex in a round, or at the end of a link, says so in a third item.
    """
    graph, skeleton, network = unfolded.graph, unfolded.skeleton, unfolded.graph.network
    cut = [{"parent": slot.parent, "position": slot.position, "child": slot.child} for slot in unfolded.cut]
    ties = {edge: number for number, edge in enumerate(network.edges)}
    found = costs(network, unfolded.structure, batch or Batch(unfolded.data_set))
    nodes = [
        {
            "node": node,
            "label": unfolded.labels[node],
            "children": [{"position": slot.position, "node": slot.child} for slot in skeleton.children(node)],
        }
        | ({"side": "target" if node in unfolded.turns else "source"} if unfolded.turns else {})
        for node in skeleton.nodes
    ]
    return _document(
        model=network.signature.name,
        inference=_inference(unfolded, found.alphabets),
        computed_nodes=computed_nodes(network, unfolded.structure),
        **_data_set(unfolded),
        costs=as_values(found),
        nodes=nodes,
        **({"cut": cut} if cut else {}),
        waves=unfolded.waves(),
        **({"generated": unfolded.generated} if unfolded.turns else {}),
        **_cycles(network, unfolded),
        vertices=[
            {"variable": name, "node": node_of(place), "role": network.variables[name].role}
            | unfolded.copies.of(place).to_dict()
            for name, place in graph.vertices
        ],
        edges=[_arc(arc, ties[arc.edge], unfolded) for arc in graph.arcs],
    )


def _arc(arc: Arc, tie: int, unfolded: Unfolded) -> dict[str, object]:
    def end(vertex: Vertex) -> list[object]:
        copy = unfolded.copies.of(vertex[1]).to_dict()
        return [vertex[0], node_of(vertex[1]), *[copy] * bool(copy)]

    flags = {name: True for name, holds in (("start", arc.start), ("feedback", arc.feedback)) if holds}
    return {
        "source": end(arc.source),
        "target": end(arc.target),
        "shift": str(arc.shift),
        "tie": tie,
        **flags,
    }


def _cycles(network: Network, unfolded: Unfolded | None = None) -> dict[str, object]:
    """The cycles with rounds, if there are any, each with the steps of a round."""
    cycles = [
        {
            "rounds": cycle.rounds,
            "states": cycle.states,
            "steps": [{"states": part.states, "direction": part.direction} for part in cycle.parts],
        }
        | ({} if unfolded is None else {"unfolded": unfolded.rounds(cycle.states[0]) > 0})
        for cycle in network.components
        if cycle.rounds
    ]
    return {"cycles": cycles} if cycles else {}


def _data_set(unfolded: Unfolded) -> dict[str, object]:
    if (data := unfolded.data_set) is None:
        return {}
    computed = computed_nodes(unfolded.graph.network, data)
    return {"data_set": {"structures": len(data), "nodes": int(data.offsets[-1]), "computed_nodes": computed}}


def _inference(unfolded: Unfolded, alphabets: dict[str, int | None]) -> dict[str, object]:
    method = unfolded.method(alphabets) or Method("none")
    entries = int(method.clique_entries) if math.isfinite(method.clique_entries) else None
    clique = {
        "variables": method.clique_variables,
        "entries": None if unfolded.unsized(alphabets) else entries,
    }
    return {"method": method.name, "largest_clique": clique}


def _document(**parts: object) -> str:
    """A JSON object with one record to a line, so that the text can be read and searched too."""

    def spelled(part: object) -> str:
        if isinstance(part, list) and part:
            return (
                "[\n" + ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in part) + "\n  ]"
            )
        return json.dumps(part, ensure_ascii=False)

    return "{\n" + ",\n".join(f'  "{name}": {spelled(part)}' for name, part in parts.items()) + "\n}\n"
