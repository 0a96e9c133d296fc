"""The likelihood of what is observed at a node, for each value of its hidden state."""

from collections.abc import Callable
from functools import partial

from recnet.compiler.ir.terms import Axis, Place, Turn, Whole
from recnet.compiler.ir.wholes import calc, exists
from recnet.compiler.lowering import arrays, densities
from recnet.compiler.lowering.context import Context, Value
from recnet.compiler.lowering.control import choose
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.observations import allowed, observation, width_of
from recnet.compiler.lowering.reads import number
from recnet_dsl import expressions as e
from recnet_dsl.declarations import Variable
from recnet_dsl.values import unnamed


class Evidence:
    """It has two parts: a product of probabilities, and a sum of log densities, which could underflow."""

    def __init__(self, lowering: Lowering, state: Variable) -> None:
        self._lowering, self._state, self._size = lowering, state, width_of(lowering, state)
        network = lowering.network
        self.outputs = [
            (variable, network.equations[name])
            for name, variable in network.variables.items()
            if variable.role == "output" and lowering.analysis.hidden[network.equations[name].value]
        ]
        self._plain = [pair for pair in self.outputs if _gives_probabilities(pair[1].value)]
        self._logged = [pair for pair in self.outputs if pair not in self._plain]
        self.has_probabilities = bool(self._plain or state.attribute)
        self.has_logs = bool(self._logged)

    def for_each_value(
        self, context: Context, body: Callable[[Context], Value], into: Place | None = None
    ) -> Value:
        axis = Axis(self._state.name, self._size)
        inner = context.under(axis).supposing(lambda *_: Turn(axis))
        return arrays.tabulate(context, inner, body(inner), into)

    def write_probabilities(self, context: Context, place: Place) -> None:
        alone = len(self._plain) == 1 and not self._state.attribute
        parts = [allowed(self._lowering, self._state, context)] if self._state.attribute else []
        for variable, equation in self._plain:
            with context.sheet.about(variable.name, equation.span.line):
                part = place if alone else context.new(context.here, "evidence", self._size)
                context.assign(context.here, part, Value(number(1).term, self._size))
                present, value = observation(self._lowering, variable, context)
                assert isinstance(value, densities.Category)
                for name, single in ("observed", True), ("one_of", False):
                    holds = exists(value.code) if single else calc("lt", value.code, 0)
                    chance = partial(self._chance, equation.value, value, single)
                    self.for_each_value(context.branch(calc("and", present, holds), name), chance, part)
                parts.append(arrays.loaded(part))
        if not alone:
            self._combine(context, place, "mul", parts)

    def write_logs(self, context: Context, place: Place) -> None:
        parts = []
        for variable, equation in self._logged:
            with context.sheet.about(variable.name, equation.span.line):
                part = place if len(self._logged) == 1 else context.new(context.here, "evidence", self._size)
                context.assign(context.here, part, Value(number(0).term, self._size))
                present, value = observation(self._lowering, variable, context)
                density = partial(densities.log_density, self._lowering, equation.value, value)
                self.for_each_value(context.branch(present, "observed"), density, part)
                parts.append(arrays.loaded(part))
        if len(parts) > 1:
            self._combine(context, place, "add", parts)

    @staticmethod
    def _combine(context: Context, place: Place, op: str, parts: list[Value]) -> None:
        total = parts[0]
        for part in parts[1:]:
            total = context.apply(op, total, part)
        context.assign(context.here, place, total)

    def _chance(self, expr: e.Expr, value: densities.Category, single: bool, context: Context) -> Value:
        if isinstance(expr := unnamed(expr), e.If):
            yes, no = (partial(self._chance, branch, value, single) for branch in (expr.then, expr.otherwise))
            chosen = choose(context, self._lowering.condition(expr, context), yes, no, 1)
            assert isinstance(chosen, Value)
            return chosen
        size: Whole = value.members.size
        probs = densities.mean(self._lowering, expr, size, context)
        if single:
            return arrays.view(context, probs, value.code, 1)
        return context.fold("sum", context.apply("mul", probs, value.members))


def _gives_probabilities(expr: e.Expr) -> bool:
    if isinstance(expr := unnamed(expr), e.If):
        return _gives_probabilities(expr.then) and _gives_probabilities(expr.otherwise)
    return isinstance(expr, e.Switch) or (
        isinstance(expr, e.Distribution) and expr.family == "Categorical" and not expr.logits
    )
