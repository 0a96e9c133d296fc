"""The goals of a Gaussian state's means and spreads, from the goal of the state itself."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recnet.learning.cells import terms_of
from recnet.learning.goals import Goal, size_goal
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import arguments, laws


def argument_goals(name: str, equation: e.Expr, goal: Goal) -> Iterator[tuple[e.Expr, Goal]]:
    """Each spread starts as wide as the state varies.

    That is too wide for a state that moves slowly. But a spread that starts too narrow has hardly any slope.
    """
    for law in laws(equation):
        for role, argument in arguments(law):
            if role == "deviation":
                yield argument, size_goal(goal.unit, None)
            elif role == "covariance":
                units = np.outer(goal.unit, goal.unit)
                yield argument, replace(size_goal(np.diag(np.square(goal.unit)), None), unit=units)
            else:
                # In a random walk the state before supplies the level, and the other terms are steps.
                walks = any(sign > 0 and _reads(term, name) for sign, term in terms_of(argument))
                yield argument, replace(goal, centre=goal.centre * (not walks), response=None)


def _reads(term: e.Expr, name: str) -> bool:
    return isinstance(term, e.Read) and term.variable == name
