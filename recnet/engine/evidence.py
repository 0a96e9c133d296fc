"""This module checks that data holds something to fit or score, and what a caller gives as evidence."""

from collections.abc import Iterable

import numpy as np

from recnet._support.arguments import ArgumentError, listing
from recnet._support.reporting import warn_of_data
from recnet.encoding.attributes import advice, column_of, describe_attributes, no_such_attribute
from recnet.encoding.observations import Observations
from recnet.engine.engine import Engine
from recnet_dsl.declarations import Signature, Variable


def observable(signature: Signature) -> list[Variable]:
    """The variables whose values in the data count in the likelihood."""
    return [v for v in signature.variables if v.role != "input" and (v.random or v.hidden) and v.attribute]


def check_given(signature: Signature, given: Iterable[str]) -> tuple[str, ...]:
    """The names in `given`, in the model's order."""
    if isinstance(given, tuple) and not given:
        return ()
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    known = [variable.name for variable in observable(signature)]
    for name in names:
        if name not in known:
            raise ArgumentError(
                f"`given` takes outputs with a distribution, and states with `from` ({listing(known)}), "
                f"not {name!r}"
            )
    return tuple(name for name in known if name in names)


def require_evidence(engine: Engine, data: Observations, purpose: str) -> None:
    """Refuse data on which the result of `purpose` would be a meaningless zero."""
    structures = data.structures
    if not len(structures):
        raise structures._error(f"there is nothing to {purpose}: the data has no structures")
    outputs = observable(engine.signature)
    if purpose == "score":
        outputs += [v for v in engine.signature.variables if v.role == "output" and not v.random]
    if any(data.values[output.name].present.any() for output in outputs) or engine.network.penalties:
        return
    if outputs:
        wanted = listing([str(output.attribute) for output in outputs])
        reason = (
            f"the data has no value for any output (read from {wanted}); {describe_attributes(structures)}"
        )
        if column_of(outputs[0], structures) is None:
            reason += f"\nhelp: {advice(outputs[0], structures)}"
        elif outputs[0].given:
            reason += (
                f"\nhelp: `{outputs[0].name}` is `given first {outputs[0].given}`, so only a later value of "
                "a sequence counts, and only if the data has its lags"
            )
    else:
        reason = "the model has no penalty, and no output with a distribution (`~`)"
    raise structures._error(f"there is nothing to {purpose}: {reason}")


def warn_of_idle_outputs(engine: Engine, data: Observations) -> None:
    """Say which outputs, or entries of them, a fit will leave untrained."""
    for output in engine.signature.variables:
        if output.role != "output" or not output.random or output.of_shape:
            continue
        values = data.values[output.name]
        if not values.present.any():
            warn_of_data(
                f"the output `{output.name}` is not fitted: the data has no value of `{output.attribute}`; "
                + describe_attributes(data.structures)
            )
        elif values.data.ndim > 1 and (absent := np.isnan(values.data[values.present]).all(axis=0)).any():
            entries = listing([f"{output.name}{index}" for index in np.argwhere(absent).tolist()])
            warn_of_data(
                f"the output `{output.name}` is only partly fitted: the data has no value of {entries}"
            )


def warn_of_no_evidence(engine: Engine, data: Observations) -> None:
    """Say so if the likelihood is that of nothing, for lack of an attribute: it is likely misspelt."""
    variables, structures = observable(engine.signature), data.structures
    if not structures.offsets[-1] or any(np.count_nonzero(data.values[v.name].present) for v in variables):
        return
    for variable in variables:
        if variable.role == "output" and column_of(variable, structures) is None:
            reason = no_such_attribute(variable, structures)
            warn_of_data(f"nothing is observed, so the log-likelihood is 0: {reason}")
            return
