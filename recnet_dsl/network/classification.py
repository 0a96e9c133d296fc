"""What kind of model a network is, in the terms of Frasconi, Gori and Sperduti (1998)."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical

if TYPE_CHECKING:
    from recnet_dsl.network.network import Network

_UPWARD = ("parents", "neighbors")


@dataclass(frozen=True, slots=True)
class Classification:
    """The kind of a model, in the paper's terms. Its `str` is the words that `recnet check` prints."""

    family: Literal["neural", "probabilistic", "hybrid", "automaton"]
    canonical: bool
    """Whether no shift has more than one step."""
    causality: Literal["algebraic", "causal", "non-causal"]
    stationary: bool
    transduction: Literal["supersource", "IO-isomorph", "generative"]
    machine: Literal["Moore", "Mealy"]

    def words(self) -> tuple[str, ...]:
        return (
            self.family,
            "canonical" if self.canonical else "non-canonical",
            self.causality,
            "stationary" if self.stationary else "non-stationary",
            self.transduction,
            self.machine,
        )

    def __str__(self) -> str:
        return ", ".join(self.words())

    def to_dict(self) -> dict[str, str | bool]:
        return asdict(self)


def classify(network: Network) -> Classification:
    variables = network.variables
    exprs = list(e.walk(*(equation.value for equation in network.computations)))
    shifts = [expr.shift for expr in exprs if isinstance(expr, e.Read)]
    facts = {expr.name for expr in exprs if isinstance(expr, e.Fact)} - {"round"}
    looks_up = (
        network.signature.generator is not None
        or any(step.to == "parent" for shift in shifts for step in shift.steps)
        or any(isinstance(expr, e.Reduce | e.Switch) and expr.link.range in _UPWARD for expr in exprs)
        or any(equation.link for equation in network.equations.values())
        or bool(facts & {"depth", "position", "indegree", "degree", "supersource"})
        or _nodes_see_all(network)
    )
    outputs = [variable for variable in variables.values() if variable.role == "output"]
    once = outputs and all(output.by_structure for output in outputs)
    roles = {(variables[edge.source].role, variables[edge.target].role) for edge in network.edges}
    return Classification(
        family=_family(network),
        canonical=all(len(shift.steps) <= 1 for shift in shifts),
        causality="non-causal"
        if looks_up
        else "causal"
        if any(shift.steps for shift in shifts)
        else "algebraic",
        stationary=facts <= {"leaf", "supersource"},
        transduction="generative"
        if network.signature.generator
        else "supersource"
        if once
        else "IO-isomorph",
        machine="Mealy" if ("input", "output") in roles else "Moore",
    )


def _nodes_see_all(network: Network) -> bool:
    """Whether something at a node reduces over `nodes`, or reads a state per structure that does."""
    pooled: set[str] = set()

    def pools(value: e.Expr) -> bool:
        return any(
            (isinstance(expr, e.Reduce) and expr.link.range == "nodes")
            or (isinstance(expr, e.Read) and expr.variable in pooled)
            for expr in e.walk(value)
        )

    once = {name for name, variable in network.variables.items() if variable.per_structure}
    for component in network.components:
        # The states of a cycle all depend on what any of them reads.
        names = once.intersection(component.states)
        if any(
            pools(found[n].value)
            for n in names
            for found in (network.equations, network.starts)
            if n in found
        ):
            pooled |= names
    at_nodes = [eq for eq in (*network.equations.values(), *network.starts.values()) if eq.target not in once]
    return any(pools(equation.value) for equation in (*at_nodes, *network.penalties))


def _family(network: Network) -> Literal["neural", "probabilistic", "hybrid", "automaton"]:
    variables = network.variables.values()
    states = [variable for variable in variables if variable.role == "state"]
    numeric = any(not (isinstance(state.type, Categorical) or state.gaussian) for state in states)
    if any(variable.hidden for variable in variables):
        return "hybrid" if numeric else "probabilistic"
    if states:
        return "neural" if numeric else "automaton"
    # With no state at all, the outputs decide.
    if any(parameter.kind == "real" for parameter in network.parameters.values()):
        return "neural"
    if any(variable.random for variable in variables):
        return "probabilistic"
    return "automaton" if all(isinstance(variable.type, Categorical) for variable in variables) else "neural"
