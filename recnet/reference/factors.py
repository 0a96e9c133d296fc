"""The factor of each vertex: its equation, evaluated at every assignment of the hidden variables it reads."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from recnet.encoding.observations import FIRST_SET, Observations
from recnet.encoding.skeleton import End, Slots, position_of
from recnet.reference import operations as ops
from recnet.reference.assignments import Assignments
from recnet.reference.distributions import categorical
from recnet.reference.expected_counts import ExpectedCount, expected_counts
from recnet.reference.gaussian import Probe
from recnet.reference.interpreter import Evaluation, Interpreter, sum_of
from recnet.reference.joint_normal import Determined, JointNormal, LinearEquation
from recnet.reference.parameters import Parameters
from recnet.reference.sites import Cycle, Site, StateSite, sites_of
from recnet.reference.tables import Scope, Table, check_memory, indicator, log_sum, ratio
from recnet.reference.tape import Array, Value
from recnet_dsl import limits
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.distributions import branches
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical, resolve

STEEPEST = 2.0**960
"""Where the derivative in a zero stops, since an infinity would meet that zero and make NaN of others."""


class Case(NamedTuple):
    """One evaluation of an equation."""

    parents: Mapping[int, int]
    """The values of the hidden vertices that it read."""
    logs: Value
    """The probability of each value of the vertex, or one number where that is not hidden."""
    result: Any = None
    """The case's `ExpectedCount`s or, in a factor from `mean_factor`, the output's mean."""
    chances: Sequence[Value] = ()
    """The factors of its probability that may be zero, where their logarithms have no derivatives."""
    rest: Array = np.zeros(())
    """The logarithm of the other factors of its probability."""

    def times(self, logs: Value, chances: Sequence[Value], rest: Array) -> "Case":
        """This case with one more factor, given both as `logs` and as `chances` and `rest`."""
        logs = ops.apply("add", self.logs, logs)
        return self._replace(logs=logs, chances=[*self.chances, *chances], rest=self.rest + rest)

    def has_zeros(self) -> bool:
        """Whether a probability of zero has a derivative that is wanted."""
        return any(chance.tape is not None and not chance.array.all() for chance in self.chances)


@dataclass(frozen=True)
class Factor:
    """A table for each choice of a `Switch`, which is the sum of its cases."""

    node: int | None
    own: Scope
    """The vertex that this is the distribution of, if it is hidden. It is the last of each table."""
    cases: Sequence[Sequence[Case]]
    tables: Sequence[Table]

    def weighted(self, beliefs: Sequence[Array]) -> Iterator[tuple[Case, Array]]:
        """Each case, with the posterior probability of each of its `logs`."""
        for cases, table, belief in zip(self.cases, self.tables, beliefs, strict=True):
            for case in cases:
                where = _entries(case, table.scope)
                shares = belief[where] * ratio(case.logs.array, table.logs[where])
                yield case, np.asarray(shares.sum(tuple(range(shares.ndim - len(self.own)))))

    def at_zeros(self, log_slopes: Sequence[Array]) -> Iterator[tuple[Value, Array]]:
        """Each chance with a zero, and the derivative in its zeros. `log_slopes` are those in the tables."""
        for cases, table, slopes in zip(self.cases, self.tables, log_slopes, strict=True):
            for case in filter(Case.has_zeros, cases):
                own = np.asarray(slopes[_entries(case, table.scope)])
                whole = log_sum(own, tuple(range(own.ndim - len(self.own)))) + case.rest
                logs = [np.log(chance.array) for chance in case.chances]
                for place, chance in enumerate(case.chances):
                    slope = np.exp(sum(logs[:place] + logs[place + 1 :], whole))
                    yield chance, np.where(chance.array == 0, np.minimum(slope, STEEPEST), 0.0)


class Factors(Evaluation):
    """The Bayesian network of one structure, with its evidence entered.

    A vertex that the data gives one value is no variable: it reads as that value. A latent class is a vertex
    like any other, and what the classes decide is computed for each of their assignments. The Gaussian states
    are integrated out of one factor over the classes, which holds the outputs that read them.
    """

    def __init__(
        self,
        interpreter: Interpreter,
        parameters: Parameters,
        data: Observations,
        index: int,
        noise: np.random.Generator | None = None,
        *,
        counts: bool = False,
    ) -> None:
        self._counts, self._assignments = counts, Assignments()
        super().__init__(interpreter, parameters, data, index, noise)
        what = f"the latent classes of {self._network.signature.name}"
        limits.check("classes", math.prod(map(self.size, interpreter.classes)), what)
        self._draws: dict[Hashable, Value] = {}
        self._entries = 0
        self._decided: dict[tuple[StateSite, tuple[int, ...]], Any] = {}
        """The value at each vertex that latent classes decide, for each assignment of those."""
        self._probe = Probe(self._evaluator)
        self.known: dict[Site, int] = {}
        self.numbers: dict[Site, int] = {}
        """The number of each of the other hidden vertices."""
        self.sizes: dict[int, int] = {}
        self.factors: list[Factor] = []
        self.class_factors: list[Factor] = []
        """Those of the `factors` that are the distributions of latent classes."""
        for unit in self._schedule:
            self._decide(unit)
            for name, node in sites_of(unit):
                variable = self._network.variables[name]
                if variable.hidden and not variable.gaussian:
                    assert not isinstance(node, End), "no state per link is hidden"
                    self._add_hidden(variable, node)
                if variable.latent_class:
                    self.class_factors.append(self.factors[-1])
        for variable in self._network.variables.values():
            if variable.role == "output" and variable.random:
                for site, row in self.sites(variable):
                    if data.values[variable.name].present[row]:
                        self._add_output(variable, site, row)
        self.normals: dict[tuple[int, ...], JointNormal] = {}
        """The joint normal for each assignment of the latent classes, if the model has Gaussian states."""
        for _ in self._each_assignment() if interpreter.gaussians else ():
            codes = self._codes(interpreter.classes)
            self.normals[codes] = self.joint_normal(self._linear_equations())

    def read(self, expr: e.Read | e.LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
        """A hidden vertex, like a draw from a learned frontier, reads as the present assignment has it."""
        variable = self._network.variables[expr.variable]
        if not variable.hidden or variable.gaussian or variable.per_structure:
            return super().read(expr, node, slots)
        assert isinstance(expr, e.Read)
        reached, position = self.skeleton.follow(expr.shift, node, slots)
        if reached is not None:
            return self._state(variable, reached), False
        frontier = self._frontier(variable, position)
        if not isinstance(frontier, Value):
            return frontier, True
        draw = (variable.name, *[(step.to, position_of(step, slots)) for step in expr.shift.steps])
        code = self._assignments.pick(draw, len(frontier.array))
        if draw not in self._draws:
            self._draws[draw] = ops.part(frontier, code)
        return code, True

    def situation(self) -> Hashable:
        """What tells this structure, and the present values of its hidden variables, from all others."""
        return self._index, *self._assignments.values.items()

    def size(self, variable: Variable) -> int:
        """How many values a categorical has."""
        assert isinstance(variable.type, Categorical)
        return resolve(variable.type.size, self._data.sizes)

    def shape(self, variable: Variable) -> tuple[int, ...]:
        """The shape of a variable's value."""
        return self._parameters.shape(variable.type)

    def mixes_angles(self, output: Variable) -> bool:
        """Whether all the output's distributions are of angles, whose means come as sines and cosines."""
        laws = branches(self._network.equations[output.name].value)
        return all(isinstance(law, e.Distribution) and law.family == "VonMises" for law in laws)

    def mean_factor(self, output: Variable, node: int | None) -> Factor:
        """A factor of 1 over the hidden parents of a random output, whose cases hold its means."""
        cases, row = [], self._row(output, node)
        values, varying = self._data.values[output.name], self._interpreter.varying
        uncertain = any(edge.target == output.name and edge.source in varying for edge in self._network.edges)
        for _ in self._each_assignment():
            if linear := self.linear_equation(output, node):
                cases.append(self._case([], self._linear_mean(linear)))
                continue
            mean = self._mean(output, law := self._define(output.name, node), row)
            if self.mixes_angles(output):
                # A uniform distribution has no direction, but one that is alone keeps its location.
                mean = np.maximum(law.resultant(), 1e-20) * np.stack([np.sin(mean), np.cos(mean)])
            # An empty structure has draws from frontiers, whose weights have not counted the evidence.
            counted = node is not None or (self._parents() and not self._draws)
            if uncertain and counted and values.sets is not None and values.data[row] <= FIRST_SET:
                mean = mean * self._allowed(output, row)
                mean = mean / (mean.sum() or 1)
            cases.append(self._case([], mean))
        return self._factor(node, (), [cases])

    def value_factor(self, variable: Variable, place: int | End | None) -> Factor:
        """A factor of 1 over the latent classes, whose cases hold the values of a computed number."""
        cases = []
        for _ in self._each_assignment():
            value = self._at(variable, place)
            cases.append(self._case([], value.array if isinstance(value, Value) else value))
        return self._factor(place.node if isinstance(place, End) else place, (), [cases])

    def normal_factor(self, normals: Mapping[tuple[int, ...], JointNormal]) -> Factor:
        """The factor over the latent classes that has a case for each of `normals`, in their order."""
        sites, cases = [(v.name, None) for v in self._interpreter.classes], []
        for codes, normal in normals.items():
            parents = {
                self.numbers[s]: code for s, code in zip(sites, codes, strict=True) if s in self.numbers
            }
            logs = normal.log_likelihood()
            cases.append(Case(parents, logs, (), rest=logs.array))
        return self._factor(None, (), [cases])

    def joint_normal(self, equations: Sequence[LinearEquation]) -> JointNormal:
        """The joint normal of `equations`. Evidence that has no density is refused."""
        try:
            return JointNormal(equations)
        except Determined as determined:
            name, node = determined.site
            reason = f"this value of `{name}` has no density, since it has no variance given the other values"
            raise self._error(reason, self._network.equations[name].value, node) from None

    def linear_equation(self, variable: Variable, node: int | None) -> LinearEquation | None:
        """The equation of a vertex under the present classes, if it is one of the jointly normal ones."""
        if (law := self._linear_law(variable, node)) is None:
            return None
        observed, row = np.full(self.shape(variable), np.nan), self._row(variable, node)
        if variable.attribute is not None and self._data.values[variable.name].present[row]:
            observed = np.asarray(self._data.values[variable.name].data[row])
        return self._probe.equation((variable.name, node), law, observed)

    def _linear_equations(self) -> list[LinearEquation]:
        """Those of the Gaussian states, and of the outputs that are observed."""
        variables, linear = self._network.variables, self._interpreter.linear
        sites = [(variables[name], node) for name, node in self.order if variables[name].gaussian]
        for output in self._interpreter.outputs:
            if output.name in linear:
                present = self._data.values[output.name].present
                sites += [(output, node) for node, row in self.sites(output) if present[row]]
        return [equation for site in sites if (equation := self.linear_equation(*site))]

    def _linear_mean(self, equation: LinearEquation) -> Array:
        """The posterior of an output's mean. An absent entry also gets what the others tell of its noise."""
        normal = self.normals[self._codes(self._interpreter.classes)]
        mean, _ = normal.signal(equation)
        if equation.site in normal.spans:
            mean = np.where(np.isnan(equation.observed), normal.moments(equation.site)[0], mean)
        return mean.reshape(self.shape(self._network.variables[equation.site[0]]))

    def _decide(self, unit: StateSite | Cycle) -> None:
        """Compute a state or a cycle for each assignment of the latent classes that decide it, if any do."""
        name = unit.component.states[0] if isinstance(unit, Cycle) else unit[0]
        if name in self._interpreter.classes_of and self._network.variables[name].role == "state":
            for _ in self._each_assignment():
                codes = self._codes(self._interpreter.classes_of[name])
                self._decided |= {(site, codes): value for site, value in self._values_of(unit).items()}

    def _state(self, state: Variable, place: int | End | None) -> Any:
        if state.name not in self._interpreter.varying or (state.name, place) in self._in_round:
            return super()._state(state, place)
        if classes := self._interpreter.classes_of.get(state.name):
            return self._decided[(state.name, place), self._codes(classes)]
        assert not isinstance(place, End)
        site = (state.name, place)
        if state.gaussian:
            return self._probe.read(site, self.shape(state))
        if site in self.known:
            return self.known[site]
        return self._assignments.pick(self.numbers[site], self.sizes[self.numbers[site]])

    def _codes(self, classes: Sequence[Variable]) -> tuple[int, ...]:
        return tuple(self._state(variable, None) for variable in classes)

    def _add_hidden(self, variable: Variable, node: int | None) -> None:
        size, row = self.size(variable), self._row(variable, node)
        observed = variable.attribute is not None and self._data.values[variable.name].present[row]
        allowed = self._allowed(variable, row) if observed else np.ones(size, bool)
        if single := np.count_nonzero(allowed) == 1:
            self.known[variable.name, node] = int(allowed.argmax())
        if observed and variable.role == "input":
            return

        groups: dict[Hashable, list[Case]] = {}
        for choice, case, law in self._laws(variable, node):
            logs = law.log_probabilities() if variable.random else Value(indicator(np.arange(size) == law))
            logs = ops.part(logs, allowed.argmax()) if single else ops.apply("add", logs, indicator(allowed))
            chances, rest = [], logs.array
            if variable.random and np.isneginf(rest).any() and (given := law.probabilities()):
                kept = allowed.argmax() if single else slice(None)
                chances, rest = [ops.part(given, kept)], indicator(allowed[kept])
            groups.setdefault(choice, []).append(case().times(logs, chances, rest))
        own: Scope = ()
        if not single:
            own = (len(self.sizes),)
            self.numbers[variable.name, node], self.sizes[own[0]] = own[0], size
        self.factors.append(self._factor(node, own, list(groups.values())))

    def _add_output(self, output: Variable, node: int | None, row: int) -> None:
        groups: dict[Hashable, list[Case]] = {}
        for choice, case, law in self._laws(output, node):
            if law is None:
                groups.setdefault(choice, []).append(case())
                continue
            logs = self._log_probability(output, law, node)
            zeros = self._zeros(output, law, node) if logs.array == -np.inf else None
            found, weight = case(), self.class_weight(output, row)
            found = found._replace(result=[one._replace(amount=weight * one.amount) for one in found.result])
            groups.setdefault(choice, []).append(found.times(logs, *(zeros or ([], logs.array))))
        self.factors.append(self._factor(node, (), list(groups.values())))

    def _zeros(self, output: Variable, law: Any, node: int | None) -> tuple[list[Value], Array] | None:
        """The factors that make an observation impossible, and the logarithm of its other factors."""
        if isinstance(output.type, Categorical):
            if isinstance(law, categorical.Categorical) and (given := law.probabilities()):
                allowed = self._allowed(output, self._row(output, node))
                return [ops.total(ops.part(given, allowed))], np.zeros(())
            return None
        x, present = self._observation(output, node)
        logs = law.log_densities(x).array
        if logs.shape != present.shape:
            return None
        zero, densities = np.isneginf(logs) & present, law.near_zero(x)
        # A third zero would change nothing.
        chances = [ops.part(densities, tuple(entry)) for entry in np.argwhere(zero)[:2]]
        return chances, np.where(present & ~zero, logs, 0.0).sum()

    def _laws(
        self, variable: Variable, node: int | None
    ) -> Iterator[tuple[Hashable, Callable[[], Case], Any]]:
        """At each assignment, yield the choice of a `Switch`, a maker of the case, and the law or the code.

        The case must be made last, since a declared density reads hidden variables when it is evaluated.
        There is no law where the vertex is part of the joint normal.
        """
        evaluator, present = self._evaluator, np.ones(1, bool)
        if not isinstance(variable.type, Categorical):
            present = self._observation(variable, node)[1].ravel()
        for _ in self._each_assignment():
            expr, _ = evaluator.branch(self._network.equations[variable.name].value, node)
            if self._linear_law(variable, node):
                yield None, partial(self._case, [], []), None
                continue
            choice, chances = None, []
            each: list[Slots] = [{}]
            if isinstance(expr, e.Switch):
                shares = evaluator.shares(expr, node)
                each = [{expr.link: slot} for slot in self.skeleton.slots(expr.link, node)]
                chosen = self._assignments.pick(expr, len(each))
                choice, chances = (expr, chosen), [ops.part(shares, chosen)]
                law = evaluator.component(expr, node, each[chosen])
            else:
                law = evaluator.value(expr, node, {})
            served: list[ExpectedCount] = []
            if self._counts and isinstance(expr, e.Distribution | e.Switch):
                served += expected_counts(expr, evaluator, node, each, present)
            yield choice, partial(self._case, chances, served), law

    def _case(self, chances: list[Value], result: Any) -> Case:
        """The present assignment, with `chances` and those of its draws."""
        chances = [*chances, *self._draws.values()]
        return Case(self._parents(), sum_of([ops.apply("log", p) for p in chances]), result, chances)

    def _each_assignment(self) -> Iterator[None]:
        for _ in self._assignments:
            self._evaluator.forget()
            self._draws = {}
            yield

    def _parents(self) -> dict[int, int]:
        return {key: code for key, code in self._assignments.values.items() if isinstance(key, int)}

    def _factor(self, node: int | None, own: Scope, groups: list[list[Case]]) -> Factor:
        tables = []
        for cases in groups:
            scope = (*dict.fromkeys(parent for case in cases for parent in case.parents), *own)
            shape = [self.sizes[vertex] for vertex in scope]
            self._entries += math.prod(shape)
            check_memory(self._entries)
            logs = np.full(shape, -np.inf)
            for case in cases:
                where = _entries(case, scope)
                logs[where] = np.logaddexp(logs[where], case.logs.array)
            tables.append(Table(scope, logs))
        return Factor(node, own, groups, tables)


def _entries(case: Case, scope: Scope) -> tuple[int | slice, ...]:
    """Where `case` lies in a table. It holds for every value of a vertex that it did not read."""
    return tuple(case.parents.get(vertex, slice(None)) for vertex in scope)
