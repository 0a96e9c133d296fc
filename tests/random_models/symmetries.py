"""What a model reads of how its links lie, told from its expressions."""

from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link


def _expressions(network):
    return e.walk(*(equation.value for equation in network.computations))


def reads_positions(network):
    """Whether the order of the links under a node may matter."""
    for expr in _expressions(network):
        match expr:
            case e.LinkPosition() | e.Fact(name="position"):
                return True
            case e.Reduce() | e.Switch() if expr.link.range == "positions":
                return True
            case e.Read(shift=shift) if shift.steps:
                first, *later = shift.steps
                if later or not isinstance(first.position, Link | None):
                    return True
    return False


def reads_directions(network):
    """Whether it may matter which end of a link is the parent."""
    structures = network.signature.structures
    if structures.kind != "graphs" or structures.outdegree or structures.indegree:
        return True
    return network.signature.needs_supersource or any(
        (isinstance(expr, e.Fact) and expr.name not in ("degree", "round"))
        or (isinstance(expr, e.Reduce | e.Switch) and expr.link.range in ("children", "parents"))
        for expr in _expressions(network)
    )
