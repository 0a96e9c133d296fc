"""Saying why a fit met a number that is not finite."""

from typing import TYPE_CHECKING

import numpy as np

from recnet.backend import Arrays, Backend, StepRule
from recnet.encoding.observations import Observations
from recnet.errors import RecnetError

if TYPE_CHECKING:
    from recnet.learning.problem import Problem


class DivergenceError(RecnetError):
    """A fit that left the finite numbers. The model has the parameters of the last of its `good_epochs`."""

    def __init__(self, message: str, good_epochs: int = 0) -> None:
        super().__init__(message)
        self.good_epochs = good_epochs


def require_possible(
    backend: Backend, params: Arrays, data: Observations, context: str = "before any training"
) -> None:
    """Refuse data with a structure whose log-likelihood is not finite. `context` ends the reason."""
    likelihoods = backend.log_likelihood(params, data)
    finite = np.isfinite(likelihoods)
    if finite.all():
        return
    first = int(finite.argmin())
    reason = (
        f"this structure is impossible under the model: its log-likelihood is -inf {context}\n"
        "help: look for an observed value that a table or a distribution gives probability 0, "
        "or for numbers too large for the dtype; under mean field, any zero in a table can cause this"
        if likelihoods[first] == -np.inf
        else f"the log-likelihood of this structure is {likelihoods[first]} {context}\n"
        "help: look for a `log`, `sqrt`, `**` or division that leaves its domain, or for an overflow"
    )
    raise data.structures._error(reason, structure=first)


def fault_at_start(problem: "Problem", start: Arrays) -> str | None:
    """What is not finite before any step, if anything. Raises a `DataError` if one structure is at fault."""
    problem.require_possible(start)
    if not np.isfinite(problem.objective(start)):
        return "a penalty or a prior is not finite even at the start; check their arguments"
    gradient = problem.gradient(start, objective=True)
    if broken := [f"`{name}`" for name, array in gradient.items() if not np.isfinite(array).all()]:
        return (
            f"the gradient of {', '.join(broken)} is not finite even at the start; "
            "look for a `sqrt`, `log` or `**` at zero, or for an overflow"
        )
    return None


def smaller_steps(rule: StepRule) -> str:
    """The advice for a gradient fit that runs away."""
    return (
        f"the steps are likely too large; lower the learning rate from {rule.learning_rate:g}, "
        "clip the gradient, or scale large inputs and outputs down"
    )


def divergence(problem: "Problem", start: Arrays, rule: StepRule, epoch: int, kept: int) -> DivergenceError:
    """The error for a gradient fit from `start` that failed after `epoch` epochs, and went back to `kept`."""
    then = f"after epoch {kept}{', the best' * (kept != epoch)}" if kept else "before the fit"
    return DivergenceError(
        f"training diverged in epoch {epoch + 1}: the loss or its gradient is not finite; "
        f"the parameters are as they were {then}\n"
        f"help: {fault_at_start(problem, start) or smaller_steps(rule)}",
        good_epochs=kept,
    )
