"""This module finds the kinds of a model's factors, and whether messages can sum out its hidden state."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from recnet.backend import Method
from recnet.compiler.conditioning import conditioned
from recnet.encoding.skeleton import Skeleton
from recnet.encoding.unfold import skeleton_of
from recnet.runtime.factor_graphs import Unfolded
from recnet.runtime.gaussian_factors import GaussianFactors
from recnet.runtime.hidden import message_method, suits_messages
from recnet.runtime.manifest import Factor, Hidden
from recnet.structures import Structures
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.network.shifts import Link, Step
from recnet_dsl.types import Categorical, Open, Real

# A transition that is no plain table is generated once for each set of neighbours that may be missing.
_MOST_TABULATED = 3
# Max-product numbers the joint values of the neighbours in a real, and a float32 is exact up to this.
_MOST_JOINT_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class FactorKind:
    """A variable's factor; or, with `switch`, the components of a `Switch` in it, which add to that."""

    number: int
    variable: Variable
    switch: e.Switch | None
    reads: tuple[tuple[e.Read, tuple[Link, ...]], ...]
    """Each read of a hidden variable, with the links that it ranges over."""
    logarithmic: bool
    """Whether the factor's tables hold log densities, and not probabilities."""
    correlated: bool = False
    """Whether it is a Gaussian factor whose table holds a covariance, and not variances."""


def is_drawn(variable: Variable) -> bool:
    return variable.frontier.kind in ("learned", "per position") and not variable.gaussian


def has_gaussian_states(network: Network) -> bool:
    return any(variable.gaussian for variable in network.variables.values())


def asks_for_a_node(expr: e.Expr) -> bool:
    """Whether an expression tests a real variable for nil, which does not depend on its value."""
    return isinstance(expr, e.IsNil) and isinstance(expr.value.type, Real)


def hidden_reads(network: Network, *roots: e.Expr) -> list[e.Read]:
    """One read for each distinct hidden variable and shift."""
    exprs = list(e.walk(*roots))
    valued = {
        *roots,
        *(operand for expr in exprs if not asks_for_a_node(expr) for operand in expr.operands()),
    }
    reads = (expr for expr in exprs if isinstance(expr, e.Read) and expr in valued)
    return list({(r.variable, r.shift): r for r in reads if network.variables[r.variable].hidden}.values())


def switches_in(expr: e.Expr) -> list[e.Switch]:
    return list(dict.fromkeys(leaf for leaf, _ in _leaves(expr) if isinstance(leaf, e.Switch)))


def _leaves(expr: e.Expr, conditions: tuple[e.Expr, ...] = ()) -> Iterator[tuple[e.Expr, tuple[e.Expr, ...]]]:
    """The branches of a distribution, each with the conditions on the way to it."""
    if isinstance(expr, e.Named):
        yield from _leaves(expr.value, conditions)
    elif isinstance(expr, e.If) and not isinstance(expr.type, Categorical):
        for branch in expr.then, expr.otherwise:
            yield from _leaves(branch, (*conditions, expr.condition))
    else:
        yield expr, conditions


def _links_of(read: e.Read) -> tuple[Link, ...]:
    return tuple(dict.fromkeys(step.position for step in read.shift.steps if isinstance(step.position, Link)))


def factor_kinds(network: Network) -> list[FactorKind]:
    kinds: list[FactorKind] = []
    for name, variable in network.variables.items():
        equation = network.equations.get(name)
        if not (equation and (variable.hidden or hidden_reads(network, equation.value))):
            continue
        leaves, switches = list(_leaves(equation.value)), switches_in(equation.value)
        conditions = [condition for _, path in leaves for condition in path]
        if variable.role == "output":
            conditions = [equation.value]  # Each of its factors reads all its parents: see `predict`.
        plain = hidden_reads(network, *conditions, *(leaf for leaf, _ in leaves if leaf not in switches))
        logarithmic = variable.role == "output" and not switches
        families = {leaf.family for leaf, _ in leaves if isinstance(leaf, e.Distribution)}
        correlated = "MultivariateNormal" in families and has_gaussian_states(network)
        linked = tuple((read, _links_of(read)) for read in plain)
        kinds.append(FactorKind(len(kinds), variable, None, linked, logarithmic, correlated))
        for switch in switches:
            # A component has one link, but its share depends on the weights of all.
            own = hidden_reads(network, *conditions, switch.probs)
            reads = [(read, tuple(link for link in _links_of(read) if link != switch.link)) for read in own]
            reads += [(read, _links_of(read)) for read in hidden_reads(network, switch.weight)]
            kinds.append(FactorKind(len(kinds), variable, switch, tuple(reads), False))
    return kinds


def message_passing(network: Network) -> tuple[Variable, bool] | None:
    """The hidden state and whether it is bottom-up, if messages suit the model where no node is shared."""
    hidden = [variable for variable in network.variables.values() if variable.hidden]
    if len(hidden) != 1 or hidden[0].role != "state" or not hidden[0].random or hidden[0].gaussian:
        return None
    if network.signature.structures.kind == "graphs":
        return None
    equation = network.equations[hidden[0].name].value
    shifts = [read.shift.steps for read in hidden_reads(network, equation)]
    if shifts and all(steps == (Step("parent", None),) for steps in shifts):
        return hidden[0], False
    if not all(len(steps) == 1 and steps[0].to == "child" for steps in shifts):
        return None
    return (hidden[0], True) if _reads_independent_children(network, equation) else None


def _reads_independent_children(network: Network, expr: e.Expr) -> bool:
    if isinstance(expr, e.Named):
        return _reads_independent_children(network, expr.value)
    if isinstance(expr, e.If) and not hidden_reads(network, expr.condition):
        return all(_reads_independent_children(network, branch) for branch in (expr.then, expr.otherwise))
    if isinstance(expr, e.Switch):
        if hidden_reads(network, expr.weight):
            return False
        if [_links_of(read) for read in hidden_reads(network, expr)] == [(expr.link,)]:
            return True
    reads = hidden_reads(network, expr)
    return not any(map(_links_of, reads)) and (
        len(reads) <= _MOST_TABULATED or _is_plain_table(network, expr)
    )


def decodes_by_messages(network: Network) -> bool:
    """Whether max-product messages give what the junction tree would, wherever sum-product messages serve.

    `decode` maximises over the choice of a `Switch` and sums over a learned frontier. Messages can do the
    first only in a bottom-up transition that takes the mixture apart, and the second only beside no maximum.
    """
    if not (passing := message_passing(network)):
        return False
    state, bottom_up = passing
    others = [kind for kind in factor_kinds(network) if kind.variable is not state]
    if any(kind.switch for kind in others):
        return False
    for leaf, conditions in _leaves(network.equations[state.name].value):
        tabulated_together = hidden_reads(network, *conditions)
        if isinstance(leaf, e.Switch) and (
            tabulated_together or not bottom_up or leaf.link.range == "parents"
        ):
            return False
        neighbours = len(hidden_reads(network, leaf, *conditions))
        if is_drawn(state) and (neighbours > 1 or (bottom_up and tabulated_together)):
            return False
        size = state.type.size if isinstance(state.type, Categorical) else None
        if isinstance(size, int) and (size + 1) ** neighbours > _MOST_JOINT_VALUES:
            return False
    return True


def reads_every_child(network: Network, expr: e.Expr) -> bool:
    """Whether a bottom-up transition is a product of all the children's messages, whatever its branch."""
    expr, outdegree = unnamed(expr), network.signature.structures.outdegree
    if isinstance(expr, e.If) and not hidden_reads(network, expr.condition):
        at_leaves = isinstance(fact := unnamed(expr.condition), e.Fact) and fact.name == "leaf"
        return all(reads_every_child(network, branch) for branch in (expr.then, expr.otherwise)[at_leaves:])
    read = {read.shift.steps[0].position for read in hidden_reads(network, expr)}
    return outdegree is not None and not switches_in(expr) and read >= set(range(1, outdegree + 1))


def _is_plain_table(network: Network, expr: e.Expr) -> bool:
    if not (isinstance(expr, e.Distribution) and expr.family == "Categorical" and not expr.logits):
        return False
    array, count = expr.args[0], len(hidden_reads(network, expr))
    while (
        isinstance(array, e.Index) and isinstance(array.index, e.Read) and hidden_reads(network, array.index)
    ):
        array, count = array.array, count - 1
    while isinstance(array, e.Index) and array.nil != "zeros" and not hidden_reads(network, array.index):
        array = array.array
    return count == 0 and isinstance(array, e.Param) and network.parameters[array.name].kind == "simplex"


def describe_hidden(network: Network) -> Hidden | None:
    """What the runtime needs to know of the variables that stay hidden once any latent classes are given."""
    network = conditioned(network).network
    hidden = [name for name, variable in network.variables.items() if variable.hidden]
    if not hidden:
        return None
    passing = message_passing(network)
    equations = [network.equations[passing[0].name].value] if passing else []
    leaves = [leaf for equation in equations for leaf, _ in _leaves(equation)]
    return Hidden(
        variables=tuple(hidden),
        kinds=tuple(Factor(k.variable.name, k.logarithmic, k.correlated) for k in factor_kinds(network)),
        messages=None if passing is None else "bottom-up" if passing[1] else "top-down",
        clique=1 + max((len(hidden_reads(network, leaf)) for leaf in leaves), default=0),
        decodes=decodes_by_messages(network),
        gaussian=has_gaussian_states(network),
    )


def messages_for(
    network: Network, structures: Structures | None, sizes: Mapping[str, int] | None = None
) -> Method | None:
    """The method of messages, if it serves all `structures`; or, without any, all that the model allows."""
    hidden = describe_hidden(network)
    if not (hidden and suits_messages(hidden, network.signature, structures).all()):
        return None
    return message_method(hidden, network.signature, _alphabet_sizes(network, sizes))


def method_of(network: Network, structure: Structures, sizes: Mapping[str, int] | None = None) -> Method:
    """What the compiled back end would do with one structure. An alphabet not in `sizes` has two values."""
    skeleton, hidden = skeleton_of(network, structure), describe_hidden(network)
    if not hidden or not skeleton.nodes:
        return Method("none")
    if hidden.gaussian:
        network = conditioned(network).network
        records = np.array(list(_gaussian_records(network, skeleton, hidden.variables)), np.int64)
        sizes = _alphabet_sizes(network, sizes)
        return GaussianFactors(hidden, network.signature, sizes, structure, records).method(0)
    return messages_for(network, structure, sizes) or factors_of(network, structure, hidden, sizes).method(0)


def factors_of(
    network: Network, structure: Structures, hidden: Hidden, sizes: Mapping[str, int] | None = None
) -> Unfolded:
    """The factor graph of one structure that has nodes. `hidden` is from `describe_hidden`."""
    network = conditioned(network).network
    records = np.array(list(_records(network, skeleton_of(network, structure), hidden.variables)), np.int64)
    sizes = _alphabet_sizes(network, sizes)
    return Unfolded(hidden, network.signature, sizes, structure, np.zeros(1, np.int64), records)


def _alphabet_sizes(network: Network, known: Mapping[str, int] | None) -> dict[str, int]:
    types = [variable.type for variable in network.variables.values()]
    twos = {t.size.alphabet: 2 for t in types if isinstance(t, Categorical) and isinstance(t.size, Open)}
    return {**twos, **(known or {})}


def _records(network: Network, skeleton: Skeleton, hidden: tuple[str, ...]) -> Iterator[tuple[int, ...]]:
    """The records of `lowering.hidden.factors`, less the draws, which join no clique."""
    for kind in factor_kinds(network):
        for node in skeleton.sources if kind.variable.at_supersource else skeleton.nodes:
            own = (
                [{kind.switch.link: slot} for slot in skeleton.slots(kind.switch.link, node)]
                if kind.switch
                else [{}]
            )
            for iteration, bound in enumerate(own):
                yield kind.number, node, iteration, e.NIL, e.NIL, 1
                for read, links in kind.reads:
                    if network.variables[read.variable].per_structure:
                        continue
                    for slots in product(*(skeleton.slots(link, node) for link in links)):
                        reached, _ = skeleton.follow(
                            read.shift, node, bound | dict(zip(links, slots, strict=True))
                        )
                        if reached is not None:
                            yield kind.number, node, iteration, hidden.index(read.variable), reached, 1


def _gaussian_records(
    network: Network, skeleton: Skeleton, hidden: tuple[str, ...]
) -> Iterator[tuple[int, ...]]:
    """The records of `lowering.hidden.gaussian`, less those of the states per structure, which all read."""
    kinds = factor_kinds(network)
    first = int(any(kind.variable.by_structure for kind in kinds))
    for kind, node, _, variable, reached, _ in _records(network, skeleton, hidden):
        if not kinds[kind].variable.per_structure:
            yield kind, first + node, 0, variable, reached if reached == e.NIL else first + reached, 1
    yield from ((kind.number, 0, 0, e.NIL, e.NIL, 1) for kind in kinds if kind.variable.per_structure)
