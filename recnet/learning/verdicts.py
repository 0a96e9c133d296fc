"""What to tell the user of a fit that did not end well."""

import math
from dataclasses import replace
from itertools import accumulate

from recnet.learning.divergence import smaller_steps
from recnet.learning.history import History
from recnet.learning.runs import Outcome, Validation
from recnet.learning.schedules import TAIL, tail
from recnet.learning.settings import Settings

SEPARATED = (
    "the inputs tell the classes apart without any error, so the coefficients have no finite best values\n"
    "help: give them a prior, such as `Normal(0, 5)`"
)
UNBOUNDED = (
    "the inputs foretell some of the rows without any error, so entries of `{}` have no finite best values\n"
    "help: give it a prior, such as `Normal(0, 5)`; or merge rare values of an input"
)


def doubt(outcome: Outcome, settings: Settings, validation: Validation | None, dtype: str) -> str | None:
    """The one thing that is most wrong with it, if anything is."""
    history, reason = outcome.history, outcome.history.stop_reason
    epochs, stepped = len(history.objective), settings.method == "gradient"
    hint = 'use dtype="float64"' if dtype == "float32" else "try other starting values, or a prior"
    if reason == "degenerate":
        return outcome.degeneracy
    if reason == "decreased":
        return (
            f"iteration {epochs + 1} of EM would have lowered the objective, and was not taken\nhelp: {hint}"
        )
    if reason == "stalled" and outcome.obstacle:
        return (
            f"the fit stalled after {epochs} epochs, since with any further step {outcome.obstacle}\n"
            "help: make the equation a contraction, as `recnet new fixed_point` does, or fix its rounds"
        )
    if reason == "stalled":
        if stepped:
            hint = 'change the learning rate, or use `method="lbfgs"`'
        return f"the fit stalled after {epochs} epochs, short of a maximum\nhelp: {hint}"
    if validation is not None and epochs and outcome.merit == -math.inf:
        return (
            f"`{validation.watch}` was never finite on the validation data, so the last epoch is kept\n"
            "help: a prior such as `Dirichlet(1.1)` keeps values possible that the training data lacks"
        )
    if stepped and (fall := _fall(history)):
        return (
            f"the objective fell from {fall[0]:.4g} to {fall[1]:.4g}, so training is diverging\n"
            f"help: {smaller_steps(settings.rule)}"
        )
    # A number of epochs that the user chose is no surprise, unless L-BFGS was to converge in them.
    asked = settings.method == "lbfgs" and settings.tolerance != 0
    if reason != "epochs" or not epochs or ("epochs" in settings.given and not asked):
        return None
    if not stepped:
        return (
            f"the fit had not converged after {epochs:,} iterations\n"
            "help: call `fit` again to go on; or use fewer states or a prior, if the data says little of some"
        )
    # The default schedule flattens the end of any curve.
    steady = history.objective[: round(epochs * (1 - TAIL))] if settings.schedule is tail else []
    # Dropout keeps a network gaining on its training data long after it has stopped gaining on new data.
    # So its curve must be nearly straight, which gives each tenth of the epochs a share of 0.1.
    late, early = (0.08, 0.09) if settings.dropout else (0.05, 0.075)
    if _still_climbing(history, late) or _still_climbing(replace(history, objective=steady), early):
        return (
            f"the default {epochs} epochs ended while the objective was still rising fast\n"
            "help: fit for more epochs, or raise the learning rate"
        )
    return None


def _still_climbing(history: History, share: float = 0.05) -> bool:
    """Whether the epochs ran out with each of their last two tenths bringing this share of all the gain."""
    # Only new heights count. Under dropout a level curve has deep dips, and to leave one is no gain.
    values, span = list(accumulate(history.objective, max)), max(len(history.objective) // 10, 1)
    if len(values) < 10 or (history.best_epoch is not None and history.best_epoch <= len(values) - span):
        return False
    gain = min(values[-1] - values[-1 - span], values[-1 - span] - values[-1 - 2 * span])
    return gain > share * (values[-1] - values[0]) > 0


def _fall(history: History) -> tuple[float, float] | None:
    """The highest objective and the last that counts, if no noise explains the gap."""
    if not (values := history.objective[: history.best_epoch if history.validation else None]):
        return None
    highest, last = max(values), values[-1]
    return (highest, last) if highest - last > 10 * max(abs(values[0]), abs(highest), 1) else None
