"""Declarations in words, for the views that list them."""

from recnet.views.unfolded import given_class, printable, takes_pairs
from recnet_dsl.declarations import Parameter, StructureClass, Variable, described_rounds
from recnet_dsl.network.network import Component, Edge, Network
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Integer, Open, Real, Shape, Size


def header_text(network: Network) -> str:
    """The header after the model's name, such as `over sequences generates trees`."""
    generator = network.signature.generator
    classes = {"over": given_class(network), "generates": generator and generator.targets}
    return " ".join(f"{word} {class_text(each)}" for word, each in classes.items() if each)


def class_text(structures: StructureClass) -> str:
    """The class as a header spells it, such as `trees(outdegree = 2)`, without any implied bound."""
    outdegree = structures.outdegree if structures.kind in ("trees", "dags", "graphs") else None
    indegree = structures.indegree if structures.kind in ("dags", "graphs") else None
    bounds = [
        f"{name} = {n}" for name, n in (("outdegree", outdegree), ("indegree", indegree)) if n is not None
    ]
    return structures.kind + (f"({', '.join(bounds)})" if bounds else "")


def type_text(variable: Variable) -> str:
    """The variable's type as a declaration spells it, such as `real[8]` or `categorical(*)`."""
    kind = variable.type
    if isinstance(kind, Real):
        return "real" + _axes(kind.shape)
    if isinstance(kind, Integer):
        return "count"
    if kind.labels is not None:
        return f"categorical{{{', '.join(map(printable, kind.labels))}}}"
    return f"categorical({'*' if isinstance(kind.size, Open) else kind.size})"


def parameter_text(parameter: Parameter) -> str:
    """The parameter's kind and shape as a declaration spells them, such as `real[word, 64]`."""
    if not parameter.per_node:
        return parameter.kind + _axes(parameter.shape)
    source = "" if parameter.attribute is None else f" from {printable(parameter.attribute)}"
    return f"{parameter.kind}{_axes(parameter.shape[1:])} per node{source}"


def axis(size: Size) -> int | str:
    """A number, or the name of the alphabet that will fix it."""
    return size if isinstance(size, int) else size.alphabet + "?" * size.extra


def ranges(edge: Edge, network: Network) -> dict[str, str]:
    """The range of each link in the shift of `edge`, by the link's name."""
    links = [step.position for step in reversed(edge.shift.steps) if isinstance(step.position, Link)]
    spelled = {"nodes": "source"} if takes_pairs(network) else {}
    return {link.name: spelled.get(link.range, link.range) for link in links}


def every_node(network: Network) -> str:
    """The label of an edge through the range `nodes`, in a picture."""
    return "source" if takes_pairs(network) else "all nodes"


def edge_text(edge: Edge) -> str:
    """An edge as `x -> h : q^-1`, with a word for one that serves a start or runs over `neighbors`."""
    notes = ["neighbors"] * edge.shift.over_neighbors + ["start"] * edge.start
    return f"{edge.source} -> {edge.target} : {edge.shift}" + f" ({', '.join(notes)})" * bool(notes)


def reads_round_before(edge: Edge, network: Network) -> bool:
    """Whether `edge` leaves a state with rounds for that state's own cycle."""
    cycle = network.rounds_of.get(edge.source)
    return cycle is not None and edge.target in cycle.states and bool(network.variables[edge.source].rounds)


def is_in_source(variable: Variable) -> bool:
    """Whether its declaration says `in source`. An input or a state per structure has no need to."""
    return variable.side == "source" and variable.role == "state" and not variable.per_structure


def notes_on(variable: Variable, network: Network) -> list[str]:
    """The words under a variable in a picture: where it has its values, and how often they are computed."""
    flags = {
        "in source": is_in_source(variable),
        "per structure": variable.per_structure,
        "per link": variable.per_link and variable.role == "state",
        "many": variable.many,
        described_rounds(variable.rounds): bool(variable.rounds),
        "in each round": variable.name in network.rounds_of and not variable.rounds,
    }
    return [words for words, holds in flags.items() if holds]


def round_text(cycle: Component, network: Network) -> str:
    """What one round of a cycle computes, in order."""
    sweeps = {"up": " from the leaves up", "down": " from the top down", "flat": ""}
    plain = [part for part in cycle.parts if not network.variables[part.states[0]].rounds]
    iterated = [name for name in cycle.states if network.variables[name].rounds]
    steps = [" and ".join(part.states) + sweeps[part.direction] for part in plain]
    return ", then ".join([*steps, f"the next {' and '.join(iterated)}"])


def _axes(shape: Shape) -> str:
    return f"[{', '.join(str(axis(size)) for size in shape)}]" if shape else ""
