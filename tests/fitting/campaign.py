"""Fits with no options, on data drawn from known models in random units.

python -m tests.fitting.campaign [COUNT [FIRST_SEED [FAMILY ...]]]
"""

import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np

import recnet
from tests.fitting.families import FAMILIES, Draws

SLACK = 0.01


@dataclass
class Trial:
    family: str
    seed: int
    surplus: float
    """The fit's log-likelihood less the true model's."""
    stop_reason: str
    left: float
    """What moving one entry still gains."""
    warnings: list

    @property
    def reached(self):
        return self.surplus > -SLACK

    @property
    def misleading(self):
        return self.stop_reason == "converged" and self.left > SLACK


def trial(seed, families=tuple(FAMILIES)):
    family, draws = families[seed % len(families)], Draws(seed)
    drawn = FAMILIES[family](draws)
    true, model = (recnet.compile_source(drawn.text, seed=seed, threads=1) for _ in range(2))
    true.params.update(drawn.truth)
    data = true.sample(draws.skeletons(drawn), seed=seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        history = model.fit(data)
    surplus = model.log_likelihood(data).sum() - true.log_likelihood(data).sum()
    said = [str(warning.message) for warning in caught]
    return Trial(family, seed, surplus, history.stop_reason, gain_left(model, data), said)


def gain_left(model, data):
    """The most that a move of one entry gains, by likelihoods alone, over steps of every size."""
    base, best = model.log_likelihood(data).sum(), 0.0
    for name, value in dict(model.params).items():
        kind = model.network.parameters[name].kind
        for index in np.ndindex(value.shape):
            for step in np.outer([-1, 1], 10.0 ** np.arange(-12, 0, 1.5)).ravel():
                moved = value.copy()
                moved[index] *= 1 + step
                if kind == "simplex":
                    moved /= moved.sum(axis=-1, keepdims=True)
                try:
                    model.params[name] = (
                        (moved + moved.swapaxes(-1, -2)) / 2 if kind == "covariance" else moved
                    )
                    best = max(best, model.log_likelihood(data).sum() - base)
                except recnet.RecnetError:  # The move has left the model's domain.
                    continue
        model.params[name] = value
    return best


def main(count=224, first=0, *families):
    trials = []
    for seed in range(int(first), int(first) + int(count)):
        began = time.process_time()
        trials.append(found := trial(seed, families or tuple(FAMILIES)))
        if not found.reached or found.misleading or found.warnings or found.stop_reason != "converged":
            print(found, f"{time.process_time() - began:.1f} s", flush=True)
    print(
        f"{sum(t.reached for t in trials)} of {len(trials)} reach the true model's likelihood; "
        f"{sum(t.misleading for t in trials)} say 'converged' away from a stationary point; "
        f"{sum(bool(t.warnings) for t in trials)} warn"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
