"""Predictive distributions by their definition: each row's evidence is entered, and all else summed out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import Skeleton
from recnet.predictive.mixture import Components, Mixture
from recnet.reference.exact import Exact
from recnet.reference.factors import Factor, Factors
from recnet.reference.interpreter import Interpreter
from recnet.reference.joint_normal import LinearEquation
from recnet.reference.parameters import Parameters
from recnet.reference.tables import Product
from recnet.reference.tape import Array
from recnet_dsl import limits
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES


class _Law(NamedTuple):
    """A component of a mixture, as `Components` has it."""

    family: str
    arguments: tuple[Array, ...]
    zero: Array | None = None


class _Row(NamedTuple):
    laws: list[tuple[float, _Law]]
    log_evidence: float


def predictive(
    interpreter: Interpreter,
    parameters: Parameters,
    data: Observations,
    asked: Mapping[str, NDArray[np.bool_]],
    *,
    below: bool,
) -> dict[str, Mixture]:
    """The mixture of each output in the rows that are `asked` for."""
    outputs = [interpreter.network.variables[name] for name in asked]
    rows: dict[Variable, list[_Row]] = {output: [] for output in outputs}
    for index in range(len(data.structures)):
        if below and interpreter.hidden:
            nodes_of = slice(*data.structures.offsets[index : index + 2])
            passes = max(
                (int(asked[y.name][nodes_of].sum()) for y in outputs if not y.by_structure), default=0
            )
            what = f"the residuals of structure {index}, for which the interpreter takes a pass at each node"
            limits.check("residual_nodes", passes * (nodes_of.stop - nodes_of.start), what)
        whole = _Predictions(interpreter, parameters, data, index)
        sites = [(y, node, row) for y in outputs for node, row in whole.sites(y) if asked[y.name][row]]
        groups: dict[frozenset[int] | None, list[tuple[Variable, int | None]]] = {}
        for output, node, _ in sites:
            nodes = frozenset(_below(whole.skeleton, node) if interpreter.hidden else ()) if below else None
            groups.setdefault(nodes, []).append((output, node))
        found: dict[tuple[Variable, int | None], _Row] = {}
        for nodes, group in groups.items():
            kept = data if nodes is None else _only_at(interpreter, data, whole.skeleton.first, nodes)
            network = whole if nodes is None else _Predictions(interpreter, parameters, kept, index)
            found.update(zip(group, network.predict(group), strict=True))
        for output, node, _ in sites:
            rows[output].append(found[output, node])
    return {y.name: _mixture(found, int(np.prod(parameters.shape(y.type)))) for y, found in rows.items()}


def _below(skeleton: Skeleton, node: int | None) -> set[int]:
    found: set[int] = set()
    ahead = [] if node is None else [node]
    while ahead:
        new = {slot.child for slot in skeleton.children(ahead.pop()) if slot.child is not None} - found
        found |= new
        ahead += new
    return found - {node}


def _only_at(interpreter: Interpreter, data: Observations, first: int, nodes: frozenset[int]) -> Observations:
    values = dict(data.values)
    for name, own in data.values.items():
        variable = interpreter.network.variables[name]
        if variable.role == "output" or (variable.role == "state" and not variable.per_structure):
            kept = np.zeros_like(own.present)
            kept[[] if variable.by_structure else [first + node for node in nodes]] = True
            values[name] = replace(own, present=own.present & kept)
    return replace(data, values=values)


class _Predictions(Factors):
    def predict(self, sites: list[tuple[Variable, int | None]]) -> Iterator[_Row]:
        asked = [self._law_factor(*site) for site in sites]
        factors = [*asked, *self.factors, *([self.normal_factor(self.normals)] if self.normals else [])]
        solution = Exact().solve(Product(self.sizes, [factor.tables for factor in factors]))
        for factor, beliefs in zip(asked, solution.tables, strict=False):
            yield _Row([(float(p), case.result) for case, p in factor.weighted(beliefs)], solution.log_total)

    def _law_factor(self, output: Variable, node: int | None) -> Factor:
        """A factor of 1 over the hidden parents of an output, whose cases hold its distributions."""
        cases, values, row = [], self._data.values[output.name], self._row(output, node)
        known = np.where(values.present[row], values.data[row], np.nan).ravel()
        for _ in self._each_assignment():
            if linear := self.linear_equation(output, node):
                law = self._linear(linear)
            else:
                self._define(output.name, node)  # It checks the arguments.
                law = self._law(self._network.equations[output.name].value, node, known)
            cases.append(self._case([], law))
        return self._factor(node, (), [cases])

    def _linear(self, equation: LinearEquation) -> _Law:
        normal = self.normals[self._codes(self._interpreter.classes)]
        mean, covariance = normal.signal(equation)
        covariance = covariance + equation.noise.covariance.array
        if equation.site in normal.spans:
            mean, covariance = normal.moments(equation.site)
        return _Law("Normal", (mean, np.sqrt(np.diag(covariance))))

    def _law(self, expr: e.Expr, node: int | None, known: Array) -> _Law:
        law = self._evaluator.branch(expr, node)[0]
        assert isinstance(law, e.Distribution)
        if law.family == "ZeroInflated":
            inner, chance = self._law(law.args[1], node, known), self._argument(law, 0, node)
            logit = np.log(chance) - np.log1p(-chance)
            if inner.zero is not None:
                logit = np.logaddexp(np.log(chance), inner.zero) - np.log1p(-chance)
            return inner._replace(zero=logit)
        arguments = [self._argument(law, place, node) for place in range(len(law.args))]
        if law.family == "MultivariateNormal":
            return _Law("Normal", _regressed(arguments[0], arguments[1].reshape(len(known), -1), known))
        for place, argument in enumerate(FAMILIES[law.family].arguments):
            if argument.range == "probability" and not law.logits:
                arguments[place] = np.log(arguments[place]) - np.log1p(-arguments[place])
        return _Law(law.family, tuple(arguments))

    def _argument(self, law: e.Distribution, place: int, node: int | None) -> Array:
        return np.ravel(self._evaluator.value(law.args[place], node, {}).array)


def _regressed(mean: Array, covariance: Array, known: Array) -> tuple[Array, Array]:
    """The mean and deviation of each entry of a normal vector, given those that are known."""
    covariance, seen = (covariance + covariance.T) / 2, ~np.isnan(known)
    slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen]).T
    variances = np.diag(covariance - slopes @ covariance[seen])
    return mean + slopes @ (known - mean)[seen], np.sqrt(np.maximum(variances, 0))


def _mixture(rows: list[_Row], entries: int) -> Mixture:
    """The k-th components of one form in all the rows go together."""
    groups: dict[tuple[int, str, bool], dict[int, tuple[float, _Law]]] = {}
    for row, found in enumerate(rows):
        for place, (weight, law) in enumerate(found.laws):
            groups.setdefault((place, law.family, law.zero is not None), {})[row] = weight, law
    components = []
    for (_, family, inflated), members in groups.items():
        weights = np.zeros((1, len(rows)))
        arrays = np.ones((len(FAMILIES[family].arguments) + inflated, 1, len(rows), entries))
        for row, (weight, law) in members.items():
            weights[0, row] = weight
            for array, value in zip(arrays, (*law.arguments, law.zero), strict=False):
                array[0, row] = value
        arguments, zero = (arrays[:-1], arrays[-1]) if inflated else (arrays, None)
        components.append(Components(family, np.log(weights), tuple(arguments), zero))
    return Mixture(tuple(components), np.array([row.log_evidence for row in rows]))
