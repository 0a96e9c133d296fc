"""The encoding network of one structure, evaluated vertex by vertex; and the priors."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recnet.encoding.observations import FIRST_SET, Observations
from recnet.encoding.reads import on_links
from recnet.encoding.skeleton import End, Skeleton, Slot, Slots
from recnet.errors import DataError
from recnet.reference import operations as ops
from recnet.reference.dependence import random_sources
from recnet.reference.distributions.density import Density
from recnet.reference.evaluator import Evaluator, Round, mentioned_links
from recnet.reference.parameters import Parameters
from recnet.reference.rounds import Rounds, Values
from recnet.reference.sites import Cycle, Site, StateSite, schedule, sites_of
from recnet.reference.tape import Array, Value
from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.declarations import Variable
from recnet_dsl.network.expressions import NIL, Distribution, Expr, LinkRead, Read, walk
from recnet_dsl.network.network import Equation, Network
from recnet_dsl.types import Categorical, Real, resolve


@contextmanager
def interpreting() -> Iterator[None]:
    """A context in which infinities and NaN raise no warning, and a chain of `let`s may be long."""
    with np.errstate(all="ignore"), deep_recursion():
        yield


class Interpreter:
    """A network, with what is worked out once for all its structures."""

    def __init__(self, network: Network, dtype: DTypeLike = "float64") -> None:
        self.network, self.rounding = network, float(np.finfo(np.dtype(dtype).name).eps)
        statements = [*network.computations, *network.priors.values()]
        self.links = mentioned_links(*[statement.value for statement in statements])
        self.hidden = any(variable.hidden for variable in network.variables.values())
        self.hidden_states = [v for v in network.variables.values() if v.hidden and v.role == "state"]
        self.outputs = [v for v in network.variables.values() if v.role == "output"]
        self.classes = [v for v in self.hidden_states if v.latent_class]
        self.gaussians = [v for v in self.hidden_states if v.gaussian]
        sources, gaussians = random_sources(network), {v.name for v in self.gaussians}
        self.classes_of: dict[str, list[Variable]] = {}
        """The latent classes that decide each computed variable that depends on them and on no other draw."""
        for name, found in sources.items():
            classes = [v for v in self.classes if v.name in found]
            if classes and len(classes) == len(found) and not network.variables[name].random:
                self.classes_of[name] = classes
        self.discrete = [
            v
            for v in network.variables.values()
            if v.hidden and not (v.gaussian or v.per_structure or v.name in self.classes_of)
        ]
        """The categoricals that are still hidden once the latent classes are given."""
        self.linear = gaussians | {name for name, found in sources.items() if found & gaussians}
        """The Gaussian states, and the outputs that read them."""
        self.varying = {name for name, v in network.variables.items() if v.hidden}
        """The hidden variables, and those that a latent class decides."""
        self.varying |= self.classes_of.keys()
        self.uncertain: set[Expr] = set()
        """The expressions that read one of those."""
        for expr in walk(*[equation.value for equation in network.computations]):
            reads = isinstance(expr, Read | LinkRead) and expr.variable in self.varying
            if reads or not self.uncertain.isdisjoint(expr.operands()):
                self.uncertain.add(expr)

    def log_prior(self, parameters: Parameters) -> Value:
        """The sum over all priors, with their normalising constants."""
        evaluator = Evaluator(parameters, self.links, lambda why, expr, _: DataError(self.locate(why, expr)))
        terms = []
        for name, prior in self.network.priors.items():
            value = parameters.values[name]
            densities = evaluator.value(prior.value, None, {}).log_densities(value)
            if densities.array.shape == value.array.shape:
                densities = ops.part(densities, _covered(self.network.parameters[name].kind, value.array))
            terms.append(ops.total(densities))
        return sum_of(terms)

    def locate(self, reason: str, expr: Expr | Equation) -> str:
        """`reason`, with the place of `expr` in the model."""
        return f"{reason} (line {expr.span.line} of {self.network.file})"


class Evaluation:
    """Structure `index` with a value at each vertex of a state that depends on nothing hidden.

    Outputs and penalties are evaluated when asked for. Without hidden variables the likelihood is a product
    over the outputs; with them, see `recnet.reference.factors`.
    """

    def __init__(
        self,
        interpreter: Interpreter,
        parameters: Parameters,
        data: Observations,
        index: int,
        noise: np.random.Generator | None = None,
        *,
        inputs: Mapping[str, Value] | None = None,
    ) -> None:
        self._inputs = inputs or {}
        """All the rows of each real input whose gradient is wanted."""
        self._interpreter, self._network = interpreter, interpreter.network
        self._parameters, self._data, self._index = parameters, data, index
        self.weight = 1.0 if data.weights is None else float(data.weights[index])
        self.skeleton = Skeleton.for_model(self._network.signature, data.structures, index)
        self._evaluator = Evaluator(
            parameters, interpreter.links, self._error, self, noise, interpreter.uncertain
        )
        self._states: Values = {}
        self._in_round: Values = {}
        """The states of the cycle that is being computed, as the present round reads them."""
        self._schedule = schedule(self._network, self.skeleton)
        for unit in self._schedule:
            name = unit.component.states[0] if isinstance(unit, Cycle) else unit[0]
            if self._network.variables[name].role == "state" and name not in interpreter.varying:
                self._states |= self._values_of(unit)

    @property
    def order(self) -> list[Site]:
        """The vertices at nodes and of the structure, each after all that it reads from outside its cycle."""
        sites = [site for unit in self._schedule for site in sites_of(unit)]
        return [(name, place) for name, place in sites if not isinstance(place, End)]

    def rows(self, variable: Variable) -> list[Any]:
        """A state or an output at each of its nodes; for a random output, its mean or its probabilities."""
        if variable.declared:
            return [self._no_mean(variable) for _ in self.sites(variable)]
        if not variable.random:
            values = [self._at(variable, place) for place in self.places(variable)]
            return [value.array if isinstance(value, Value) else value for value in values]
        return [
            self._mean(variable, self._at(variable, node), row)
            if self._has(variable, node)
            else self._no_mean(variable)
            for node, row in self.sites(variable)
        ]

    def outputs(self) -> dict[Variable, list[Any]]:
        """The `rows` of each output, in a model without hidden variables."""
        return {output: self.rows(output) for output in self._interpreter.outputs}

    def state(self, name: str, place: int | End | None) -> Any:
        """The value at a vertex of a state that is not hidden."""
        return self._states[name, place]

    def start(self, site: StateSite) -> Any:
        """The value of an iterated state before the first round."""
        return self._evaluate(self._network.starts[site[0]], site[1])

    def compute(self, site: StateSite) -> Any:
        """The value of a variable's equation at one of its vertices."""
        return self._evaluate(self._network.equations[site[0]], site[1])

    @contextmanager
    def reading(self, values: Values, round: Round) -> Iterator[None]:
        """A context in which the states of a cycle are read from `values`."""
        self._in_round = values
        try:
            with self._evaluator.within(round):
                yield
        finally:
            self._in_round = {}

    def unsettled(self, name: str, reason: str) -> DataError:
        """The error that names the structure, and the line of the state `name`."""
        located = self._interpreter.locate(reason, self._network.equations[name])
        return self._data.structures._error(
            f"{located}\nhelp: make each round a contraction, give the state a number of rounds, or raise "
            "`recnet.limits.rounds`",
            structure=self._index,
        )

    def log_likelihood(self) -> Value:
        """The log-likelihood of the outputs that are observed, with the data's weights."""
        terms = []
        for variable in self._network.variables.values():
            if variable.role == "output" and variable.random:
                present = self._data.values[variable.name].present
                for node, row in self.sites(variable):
                    if present[row]:
                        terms.append(self._log_probability(variable, self._define(variable.name, node), node))
        return self.weighted(sum_of(terms))

    def penalty(self) -> Value:
        """The sum of all penalties over all nodes."""
        penalties, nodes = self._network.penalties, self.skeleton.side("target")
        terms = [self._evaluator.value(penalty.value, node, {}) for penalty in penalties for node in nodes]
        return self.weighted(sum_of(terms))

    def weighted(self, term: Value) -> Value:
        """`term`, times the structure's weight."""
        return term if self.weight == 1 else ops.apply("mul", term, Value(self.weight))

    def class_weight(self, output: Variable, row: int) -> float:
        """What multiplies the log-probability of one observation."""
        weights = self._data.class_weights.get(output.name)
        return 1.0 if weights is None else float(weights[row])

    def read(self, expr: Read | LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
        """The value that `expr` reads from `node`, and whether that is the frontier or an absence."""
        variable = self._network.variables[expr.variable]
        if isinstance(expr, LinkRead) and variable.role == "state":
            end = slots[expr.link].end(far=expr.far)
            return (self._nothing(variable), True) if end is None else (self._state(variable, end), False)
        if isinstance(expr, LinkRead):
            return self._input(variable, slots[expr.link].entry)
        if variable.per_structure and variable.role == "input":
            return self._input(variable, self._index)
        if variable.per_structure:
            return self._state(variable, None), False
        reached, position = self.skeleton.follow(expr.shift, node, slots)
        if variable.role == "input":
            return self._input(variable, None if reached is None else self.skeleton.first + reached)
        if reached is None:
            return self._frontier(variable, position), True
        return self._state(variable, reached), False

    def observed(self, output: str, node: int | None) -> Any:
        """The data's value of an output at `node`, with zeros for its absent entries."""
        variable = self._network.variables[output]
        if isinstance(variable.type, Real):
            return self._observation(variable, node)[0]
        return int(self._data.values[output].data[self._row(variable, node)])

    def situation(self) -> Hashable:
        """What tells this structure from all others."""
        return self._index

    def _state(self, state: Variable, place: int | End | None) -> Any:
        site = (state.name, place)
        return self._in_round[site] if site in self._in_round else self._states[site]

    def _values_of(self, unit: StateSite | Cycle) -> Values:
        if isinstance(unit, Cycle):
            return Rounds(unit, self, self._parameters.tape, self._interpreter.rounding).run()
        name, place = unit
        return {unit: self.compute(unit) if isinstance(place, End) else self._define(name, place)}

    def _define(self, name: str, node: int | None) -> Any:
        return self.compute((name, node))

    def _evaluate(self, equation: Equation, place: int | End | None) -> Any:
        if not isinstance(place, End):
            return self._evaluator.value(equation.value, place, {})
        assert equation.link is not None
        return self._evaluator.value(
            equation.value, place.node, {equation.link: self.skeleton.slot_at(place)}
        )

    def _at(self, variable: Variable, place: int | End | None) -> Any:
        """A computed state, or the value of an output's equation, at one of its `places`."""
        if (on_links(variable) and place is None) or not self._has(variable, place):
            return self._nothing(variable)
        if variable.role == "state":
            return self._state(variable, place)
        assert not isinstance(place, End)
        return self._define(variable.name, place)

    def _has(self, variable: Variable, place: int | End | None) -> bool:
        """Whether the place is on the variable's side of a pair."""
        node = place.node if isinstance(place, End) else place
        return node is None or node in self.skeleton.side(variable.side)

    def places(self, variable: Variable) -> list[int | End | None]:
        """The place of each row of a variable.

        A state per link has two for each entry of `Structures.children`, which are None at an empty position.
        """
        if not on_links(variable):
            return [node for node, _ in self.sites(variable)]
        ends = {
            (end.entry, end.side): end for node in self.skeleton.nodes for end in self.skeleton.ends(node)
        }
        return [ends.get((entry, side)) for entry in self.skeleton.entries for side in (0, 1)]

    def sites(self, variable: Variable) -> list[tuple[int | None, int]]:
        """The nodes at which `variable` exists, each with its row in the data."""
        if variable.per_structure:
            return [(None, self._index)]
        if variable.at_supersource:
            return [(self.skeleton.sources[0] if self.skeleton.nodes else None, self._index)]
        return [(node, self.skeleton.first + node) for node in self.skeleton.nodes]

    def _row(self, variable: Variable, node: int | None) -> int:
        return self._index if node is None or variable.at_supersource else self.skeleton.first + node

    def _observation(self, output: Variable, node: int | None) -> tuple[Value, NDArray[np.bool_]]:
        """The value of a real or count output, with zeros for its absent entries, and which are present."""
        found = self._data.values[output.name].data[self._row(output, node)]
        present = np.asarray(~np.isnan(found))
        return Value(np.where(present, found, 0)), present

    def _log_probability(self, output: Variable, law: Any, node: int | None) -> Value:
        if isinstance(output.type, Categorical):
            row = self._row(output, node)
            logs: Value = law.log_probability(self._allowed(output, row))
            return logs if (weight := self.class_weight(output, row)) == 1 else ops.apply("mul", logs, weight)
        assert isinstance(law, Density)
        x, present = self._observation(output, node)
        equation = self._network.equations[output.name].value
        self._evaluator.check_observation(equation, node, x.array, present)
        with self._evaluator.blaming(self._evaluator.branch(equation, node)[0], node):
            return law.log_marginal(x, present)

    def _allowed(self, variable: Variable, row: int) -> NDArray[np.bool_]:
        """The values of a categorical that an observation leaves open."""
        assert isinstance(variable.type, Categorical)
        values = self._data.values[variable.name]
        code = values.data[row]
        if values.sets is not None and code <= FIRST_SET:
            return np.asarray(values.sets[FIRST_SET - code])
        return np.asarray(np.arange(resolve(variable.type.size, self._data.sizes)) == code)

    def _linear_law(self, variable: Variable, node: int | None) -> Distribution | None:
        """The distribution at a vertex, if that is one of the vertices that are jointly normal."""
        if variable.name not in self._interpreter.linear:
            return None
        law, _ = self._evaluator.branch(self._network.equations[variable.name].value, node)
        normal = isinstance(law, Distribution) and law.family in ("Normal", "MultivariateNormal")
        return law if isinstance(law, Distribution) and normal else None

    def _mean(self, variable: Variable, law: Any, row: int) -> Array:
        if isinstance(variable.type, Categorical):
            return np.asarray(law.mean())
        mean = law.mean_given(self._data.values[variable.name].data[row])
        return np.broadcast_to(mean, self._parameters.shape(variable.type))

    def _no_mean(self, output: Variable) -> Array:
        """The zeros that stand for the mean of an output with a declared distribution."""
        if isinstance(output.type, Categorical):
            return np.zeros(resolve(output.type.size, self._data.sizes))
        return np.zeros(self._parameters.shape(output.type))

    def _input(self, variable: Variable, row: int | None) -> tuple[Any, bool]:
        values = self._data.values[variable.name]
        if row is None or not values.present[row]:
            return self._nothing(variable), True
        if variable.many:
            assert values.offsets is not None
            codes = values.data[values.offsets[row] : values.offsets[row + 1]].tolist()
            return [Slot(None, place, entry=row, member=code) for place, code in enumerate(codes, 1)], False
        if variable.name in self._inputs:
            return ops.part(self._inputs[variable.name], row), False
        return Value(values.data[row]) if isinstance(variable.type, Real) else int(values.data[row]), False

    def _frontier(self, state: Variable, position: int) -> Any:
        match state.frontier.kind:
            case "learned":
                return self._parameters.values[f"{state.name}.frontier"]
            case "per position":
                return ops.part(self._parameters.values[f"{state.name}.frontier"], position - 1)
            case "constant" if isinstance(state.type, Real):
                return Value(np.resize(state.frontier.value, self._parameters.shape(state.type)))
            case "constant" if state.frontier.label:
                return state.frontier.label.code(self._parameters.sizes)
            case "constant":
                return int(state.frontier.value[0])
        return self._nothing(state)

    def _nothing(self, variable: Variable) -> Any:
        if isinstance(variable.type, Real):
            return Value(np.zeros(self._parameters.shape(variable.type)))
        return NIL if isinstance(variable.type, Categorical) else 0

    def _error(self, reason: str, expr: Expr, node: int | None) -> DataError:
        number = None if node is None else self.skeleton.first + node
        located = self._interpreter.locate(reason, expr)
        return self._data.structures._error(located, structure=self._index, node=number)


def _covered(kind: str, value: Array) -> NDArray[np.bool_]:
    """The entries of a parameter that an entrywise prior covers: those that a fit can move on their own."""
    if kind == "generator":
        return np.asarray((value != 0) & ~np.eye(value.shape[-1], dtype=bool))
    return np.asarray(value != 0) if kind == "simplex" else np.ones(value.shape, bool)


def sum_of(terms: list[Value]) -> Value:
    """The sum of scalars."""
    return ops.total(ops.stack(terms)) if terms else Value(0.0)
