"""The goals from which dimensional analysis sets out, most of which the values of the outputs give."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from recnet.learning.cells import cells_of, plain, shape_of, terms_of
from recnet.learning.densities import LogDensity, Opaque
from recnet.learning.goals import SPREAD_OF_SIZES, Goal, Response, logit, rate_goal, size_goal, unknown_goal
from recnet.learning.marginals import Marginal
from recnet.learning.regressors import Regressors
from recnet.learning.sample import Array, Sample, deviation, magnitude, mean, positive
from recnet.learning.standard import Standard
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import arguments, laws
from recnet_dsl.network.families import FAMILIES
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical, Integer

TYPICAL_MOVES = 0.3
"""How many moves the argument of `expm` starts by expecting. With many, the likelihood would be flat."""
BY_MOMENTS = ("Categorical", "Bernoulli", "Poisson", "Exponential", "Normal", "MultivariateNormal")
"""The families whose arguments are means and spreads. The arguments of all others are fitted numerically."""


class FirstGoals:
    """The goals of the arguments of distributions, and what finding them tells of the outputs."""

    def __init__(self, network: Network, sample: Sample, sizes: Mapping[str, int], known: Regressors) -> None:
        self.network, self.sample, self.sizes, self._known = network, sample, sizes, known
        self.linear = True
        """Whether every distribution has one maximum in its arguments."""
        self.gains: dict[str, float] = {}
        """The real outputs whose spread is not learned, with their gains."""
        self.squared_errors: set[str] = set()
        """The normal outputs among those."""
        self.marginals: list[tuple[str, Marginal]] = []
        """The distributions whose arguments were fitted numerically, each with its variable's name."""
        self.regressed: set[str] = set()
        """The outputs whose mean varies with inputs or computed states."""
        self.states: dict[str, Goal] = {}
        """The goals of the Gaussian states that the data has values of."""

    @property
    def angles(self) -> set[str]:
        """The variables whose values lie on a circle."""
        return {name for name, found in self.marginals if any(u.meaning == "angle" for u in found.unknowns)}

    def anywhere(self) -> list[tuple[e.Expr, Goal]]:
        """The goals that hold wherever an expression stands: of rates times a time, and of `1 - p - q`."""
        found, equations = [], self.network.computations
        for expr in reversed(list(e.walk(*(equation.value for equation in equations)))):
            if e.calls(expr, "expm"):
                shape = shape_of(expr, self.sizes)
                moves = np.where(np.eye(shape[-1]), -1, 1 / max(shape[-1] - 1, 1)) * np.full(
                    shape, TYPICAL_MOVES
                )
                goal = Goal(moves, SPREAD_OF_SIZES * np.abs(moves), measured=True, size=True)
                found.append((expr.operands()[0], goal))
            elif isinstance(expr, e.Apply) and expr.op == "sub" and not shape_of(expr, self.sizes):
                taken = [(term, cells_of(term, self.sizes)) for sign, term in terms_of(expr) if sign < 0]
                if len(taken) > 1 and all(
                    cells and self.network.parameters[cells.name].kind == "probability" for _, cells in taken
                ):
                    found += [(term, size_goal(np.array(0.4 / len(taken)), None)) for term, _ in taken]
        return found

    def of_variable(self, name: str) -> list[tuple[e.Expr, Goal]]:
        """The goal of each argument of a variable's distributions."""
        found: list[tuple[e.Expr, Goal]] = []
        value = self.network.equations[name].value
        rows = self.sample.values.get(name, np.full(1, np.nan))
        observed = bool(np.isfinite(rows).any())
        if self.network.variables[name].gaussian:
            self.linear = False
            if observed:
                unit = positive(deviation(rows), magnitude(rows))
                self.states[name] = Goal(mean(rows), unit, measured=True)
            rows, observed = np.full(1, np.nan), False
        for law in laws(value):
            if isinstance(law, e.Distribution) and law.family not in BY_MOMENTS:
                found += self._unknowns(name, law, rows)
                continue
            for role, argument in arguments(law):
                centre, unit = np.nan_to_num(mean(rows)), positive(deviation(rows), magnitude(rows))
                if not shape_of(plain(argument), self.sizes):  # It serves all the entries of a vector.
                    centre, unit = np.asarray(centre.mean()), magnitude(unit.ravel())
                goal = Goal()
                if role in ("mean", "vector mean") and observed:
                    gain = self._gain(name, law.operands()[1], unit)
                    goal = Goal(centre, unit, gain, measured=True, response=Response(name, "mean"))
                    self._note_regression(name, argument)
                elif role == "deviation" and observed:
                    goal = size_goal(unit, Response(name, "spread", np.sqrt))
                elif role == "covariance" and observed:
                    variances = np.diag(np.square(unit))
                    goal = replace(size_goal(variances, Response(name, "spread")), unit=np.outer(unit, unit))
                elif role in ("poisson rate", "exponential rate", "probability") and observed:
                    goal = rate_goal(name, role, centre)
                elif isinstance(law, e.Distribution) and law.family == "Categorical":
                    goal = Goal(response=Response(name, "class", np.log if law.logits else None))
                elif isinstance(law, e.Distribution) and law.logits:
                    goal = Goal(response=Response(name, "mean", logit))
                found.append((argument, goal))
        conditions = (expr.condition for expr in e.walk(value) if isinstance(expr, e.If))
        return found + [(condition, Goal()) for condition in conditions]

    def _unknowns(self, name: str, law: e.Distribution, rows: Array) -> list[tuple[e.Expr, Goal]]:
        """The goal of each unknown of a distribution, from a numerical fit to the variable's values."""
        kind, marginal = self.network.variables[name].type, None
        density = LogDensity(law, rows.shape[1:], self.network, self._known, self.sizes)
        family = FAMILIES.get(law.family)
        if np.isfinite(rows).any() and not isinstance(kind, Categorical):
            discrete = isinstance(kind, Integer) or self.network.variables[name].support in (
                "binary",
                "count",
            )
            with suppress(Opaque):
                marginal = Marginal(density, rows, discrete=discrete, inflated=law.family == "ZeroInflated")
        # Heavy tails, angles and mixtures have several maxima, and so may a declared density.
        meanings = {unknown.meaning for unknown in density.unknowns}
        self.linear &= family is not None and not meanings & {None, "location", "angle"}
        if marginal is None:
            return [(expr, Goal()) for unknown in density.unknowns for expr in unknown.exprs]
        self.marginals.append((name, marginal))
        if gain := marginal.gain():
            self.gains.setdefault(name, gain)
        found = []
        for place, unknown in enumerate(marginal.unknowns):
            self._note_regression(name, unknown.exprs[0])
            goal = unknown_goal(name, marginal, place, rows)
            if rows.ndim > 1 and not unknown.shape:  # It serves all the entries of a vector.
                goal = replace(goal, centre=np.asarray(goal.centre.mean()), unit=np.asarray(goal.unit.mean()))
            found += [
                (expr, replace(goal, response=None) if at else goal) for at, expr in enumerate(unknown.exprs)
            ]
        return found

    def _gain(self, name: str, spread: e.Expr, unit: Array) -> float:
        if spread in self._known.learned:
            return 1.0
        given = float(magnitude(self._known.values.get(spread, np.ones(1))).max())
        matrix = len(shape_of(spread, self.sizes)) > self.sample.values[name].ndim - 1
        gain = (given if matrix else given**2) / float(np.square(unit).max())
        self.squared_errors.add(name)
        return self.gains.setdefault(name, gain)

    def _note_regression(self, name: str, argument: e.Expr) -> None:
        reads = (expr for expr in e.walk(argument) if isinstance(expr, e.Read | e.LinkRead))
        if any(not self.network.variables[read.variable].hidden for read in reads):
            self.regressed.add(name)


def prior_goals(standard: Standard, name: str, prior: e.Expr) -> list[tuple[e.Expr, Goal]]:
    """The goals of a hierarchical prior's arguments, which are in the unit of its parameter."""
    if name not in standard.gains:
        return []
    centre, unit = (np.mean(each(name)) for each in (standard.centre, standard.unit))
    goals = {
        "location": Goal(np.array(centre), np.array(unit), measured=True),
        "scale": size_goal(np.array(unit), None),
        "rate": size_goal(1 / positive(np.array(centre), float(unit)), None),
        "log location": Goal(np.log(positive(np.array(centre), float(unit))), measured=True),
    }
    return [
        (expr, goals[argument.meaning])
        for law in laws(prior)
        if isinstance(law, e.Distribution) and law.family in FAMILIES
        for argument, expr in zip(FAMILIES[law.family].arguments, law.args, strict=True)
        if argument.meaning in goals
    ]
