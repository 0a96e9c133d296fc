"""The rules of a model in which an output is `given first n`, and the lags that its data must have."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from recnet_dsl.analysis.lags import find_lags
from recnet_dsl.declarations import Lags, Variable
from recnet_dsl.diagnostics.report import Mistake, counted
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import autoregressive_inputs
from recnet_dsl.network.network import Equation


def check_first_values(
    equations: Collection[Equation], starts: Mapping[str, Equation], context: Context
) -> None:
    """Give each variable its lags, and report an output that reads further back than its given values.

    A history that is declared `optional` is left to the model, which says what its gaps mean.
    """
    variables = context.variables
    if not any(variable.given for variable in variables.values()):
        return
    histories = [name for name in autoregressive_inputs(context) if not variables[name].optional]
    found = list(zip(equations, find_lags(variables, equations, starts, histories), strict=True))
    # Leaving out a value does not undo a gap in what these read, so such a history may have none.
    whole = {
        name
        for equation, lags in found
        if (reader := variables.get(equation.target)) is None
        or reader.by_structure
        or (reader.random and reader.role != "output")
        for name, _ in lags
    }
    context.never_nil.update(histories)
    for equation, lags in found:
        if variable := variables.get(equation.target):
            variables[variable.name] = replace(variable, lags=tuple(p for p in lags if p[0] not in whole))
            with context.report.attempt():
                _check(variable, lags, context)


def _check(output: Variable, lags: Lags, context: Context) -> None:
    span = context.symbols[output.name].span
    if output.given and not output.random:
        message = (
            f"`{output.name}` is defined with `=`, so it has no likelihood to leave its first values out of"
        )
        raise Mistake("RN004", span, message, help="drop `given first`, or give it a distribution with `~`")
    furthest, history = max(((steps[-1], name) for name, steps in lags if steps), default=(0, ""))
    if output.role == "output" and output.random and not output.by_structure and furthest > output.given:
        given = f"only its first {output.given}" if output.given else "none of its values"
        message = (
            f"`{output.name}` reads `{history}` {counted(furthest, 'step')} back, but {given} "
            f"{'are' if output.given > 1 else 'is'} given"
        )
        help = (
            f"declare it `given first {furthest}`; or declare `{history}` `optional`, and a missing lag is 0"
        )
        raise Mistake("RN004", span, message, "a lag would lie before the first step", help=help)
