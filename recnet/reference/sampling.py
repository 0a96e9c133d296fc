"""Ancestral sampling: each vertex of the encoding network is drawn after all that it reads."""

import math
from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recnet.encoding.ancestry import ancestry
from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import Slots, position_of
from recnet.errors import RecnetError
from recnet.reference.distributions.composite import Declared
from recnet.reference.distributions.density import Draw
from recnet.reference.distributions.discrete import LARGEST_COUNT
from recnet.reference.gaussian import noise_of
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.parameters import Parameters
from recnet.reference.tape import Array, Value
from recnet.reference.undefined import Undefined
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical, Integer, Open, Real


def sample(
    interpreter: Interpreter,
    parameters: Parameters,
    data: Observations,
    seed: int,
    dtype: DTypeLike,
    hidden: Mapping[str, NDArray[Any]],
) -> dict[Variable, list[Any]]:
    """The rows of every state, output and input with a distribution. `dtype` will hold the reals.

    The outputs keep the values that the data has, and the hidden variables those in `hidden`.
    """
    order = ancestry(interpreter.network)
    if order.refusal:
        raise RecnetError(order.refusal)
    declared = interpreter.network.variables
    sampled, draw = copy(interpreter), Draw(np.random.default_rng(seed), (), np.finfo(np.dtype(dtype).name))
    sampled.network, sampled.varying = order.network, set()
    rows: dict[Variable, list[Any]] = {v: [] for v in declared.values() if v.role != "input" or v.random}
    with interpreting():
        for index in range(len(data.structures)):
            drawn = _Sample(sampled, parameters, data, index, declared, order.history, draw, hidden)
            for variable, found in rows.items():
                found += drawn.rows(variable)
    return rows


class _Sample(Evaluation):
    """One draw on one structure. Its network is that of `Ancestry`; the model's variables are `declared`."""

    def __init__(
        self,
        interpreter: Interpreter,
        parameters: Parameters,
        data: Observations,
        index: int,
        declared: Mapping[str, Variable],
        history: Mapping[str, str],
        draw: Draw,
        hidden: Mapping[str, NDArray[Any]],
    ) -> None:
        self._hidden = hidden
        self._declared, self._history, self._request = declared, history, draw
        self._frontiers: dict[Hashable, int] = {}
        super().__init__(interpreter, parameters, data, index)

    def rows(self, variable: Variable) -> list[Any]:
        """A variable's value at each of its nodes."""
        sampled = self._network.variables[variable.name]
        values = [self._at(sampled, place) for place in self.places(sampled)]
        return [value.array if isinstance(value, Value) else value for value in values]

    def read(self, expr: e.Read | e.LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
        """Read a variable. A learned frontier is drawn once for each path by which a vertex reaches it."""
        value, nil = super().read(expr, node, slots)
        variable = self._declared[expr.variable]
        if variable.gaussian or not (variable.hidden and isinstance(value, Value)):
            return value, nil
        assert isinstance(expr, e.Read)
        path = (variable.name, *[(step.to, position_of(step, slots)) for step in expr.shift.steps])
        if path not in self._frontiers:
            self._frontiers[path] = self._category(variable, np.log(value.array))
        return self._frontiers[path], nil

    def _define(self, name: str, node: int | None) -> Any:
        variable = self._declared[name]
        self._frontiers = {}
        self._evaluator.forget()
        try:
            if variable.role == "input":
                assert node is not None
                value = self._given(variable, node)
                if not (variable.random and value == e.NIL):
                    return value
            if name in self._hidden:
                kept = self._hidden[name][self._row(variable, node)]
                if not (np.isnan(kept).any() if isinstance(variable.type, Real) else kept == e.NIL):
                    return Value(kept) if isinstance(variable.type, Real) else int(kept)
            if variable.random and variable.role == "output":
                return self._completed(variable, node)
            return self._draw(variable, node) if variable.random else super()._define(name, node)
        except Undefined as reason:
            raise self._error(str(reason), self._equation(self._history.get(name, name)), node) from None

    def _equation(self, name: str) -> e.Expr:
        return self._network.equations[name].value

    def _given(self, variable: Variable, node: int) -> Any:
        if variable.name not in self._history:
            return self._input(variable, self.skeleton.first + node)[0]
        value = self._states[self._history[variable.name], node]
        if isinstance(variable.type, Real):
            return value if isinstance(value, Value) else Value(value)
        if not isinstance(value, Value):
            return value
        if not (0 <= value.array < 2.0**63 and value.array == np.floor(value.array)):
            raise Undefined(f"`{variable.name}` is a count, but its output gives {value.array:.8g}")
        return int(value.array)

    def _completed(self, output: Variable, node: int | None) -> Any:
        """A draw of an output, given what the data has of it."""
        values, row = self._data.values[output.name], self._row(output, node)
        known = values.data[row]
        if not values.present[row]:
            return self._draw(output, node)
        if isinstance(output.type, Categorical) and known < 0:
            logs = self._evaluator.value(self._equation(output.name), node, {}).log_probabilities().array
            return self._category(output, np.where(self._allowed(output, row), logs, -np.inf))
        if not isinstance(output.type, Real):
            return int(known)
        if (seen := ~np.isnan(known)).all():
            return Value(known)
        drawn, law = (
            self._draw(output, node).array,
            self._evaluator.branch(self._equation(output.name), node)[0],
        )
        if isinstance(law, e.Distribution) and law.family == "MultivariateNormal":
            covariance = noise_of(self._evaluator, law, node, known.size).covariance.array
            slopes = np.linalg.lstsq(covariance[seen][:, seen], covariance[seen], rcond=None)[0]
            drawn = drawn + (known - drawn)[seen] @ slopes
        return Value(np.where(seen, known, drawn))

    def _draw(self, variable: Variable, node: int | None) -> Any:
        if linear := self._linear_law(variable, node):
            return self._draw_linear(variable, linear, node)
        law = self._evaluator.value(self._equation(variable.name), node, {})
        if isinstance(variable.type, Categorical) and not isinstance(law, Declared):
            return self._category(variable, law.log_probabilities().array)
        drawn = np.asarray(np.nan)
        if isinstance(law, Declared) or not np.isnan(law.mean()).any():
            request = self._request._replace(shape=self._parameters.shape(variable.type))
            drawn = np.asarray(law.draw(request), np.float64)
        if isinstance(variable.type, Integer):
            if not drawn < LARGEST_COUNT:
                raise Undefined(f"the rate {law.mean():.8g} is too large for a count")
            return int(drawn)
        if not np.isfinite(drawn).all():
            raise Undefined(f"a draw of `{variable.name}` is not finite")
        return Value(drawn)

    def _draw_linear(self, variable: Variable, law: e.Distribution, node: int | None) -> Value:
        """Draw from a normal distribution that may have no variance in some directions."""
        shape = self._parameters.shape(variable.type)
        factor = noise_of(self._evaluator, law, node, math.prod(shape)).factor
        noise = factor @ self._request.random.standard_normal(len(factor))
        drawn = self._evaluator.value(law.args[0], node, {}).array + noise.reshape(shape)
        if not np.isfinite(drawn).all():
            raise Undefined(f"a draw of `{variable.name}` is not finite")
        return Value(drawn)

    def _category(self, variable: Variable, logs: Array) -> int:
        assert isinstance(variable.type, Categorical)
        logs = logs[:-1] if isinstance(variable.type.size, Open) else logs
        if not np.isfinite(logs.max(initial=-np.inf)):
            raise Undefined(f"no known value of `{variable.name}` has a probability above zero")
        return int(np.argmax(logs + self._request.random.gumbel(size=len(logs))))
