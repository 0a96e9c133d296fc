"""What becomes of one model under every check."""

import traceback
import warnings
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import recnet_dsl
from recnet.compiler import pipeline
from recnet.compiler.passes.verify import verify
from recnet.errors import DataError
from tests.random_models.generator_trial import GeneratorTrial
from tests.random_models.trial import Trial

CHECKS = (
    *("interpreter", "enumeration", "training", "em", "mean_field", "sampling"),
    *("finite_differences", "node_order", "batches", "threads"),
    *("sharing", "frequent_leaves", "crews", "expansion", "saving"),
)
"""Methods of `Trial`, which need one build between them. Its `float32` and `weights` need more."""
ATTEMPTS = 3
"""How many sets of data are drawn for a model that refuses them, or is unstable on them."""


@dataclass(frozen=True)
class Outcome:
    """`verdict` is "agreed"; "refused" if both back ends refuse the data; "unstable" if the interpreter's own
    numbers are not to be trusted; "generated" if nothing was run; or else the kind of fault."""

    verdict: str
    detail: str = ""
    passed: tuple = ()
    """The checks that applied and found nothing."""

    @property
    def failed(self):
        return self.verdict not in ("agreed", "refused", "unstable", "generated")


@mock.patch.object(pipeline, "steps", partial(pipeline.steps, check=verify))
def compare(text, seed=0, checks=CHECKS):
    """Run `checks` on a model, and verify its IR after each pass. Without checks, nothing is built."""
    try:
        if not checks:
            pipeline.generate(recnet_dsl.parse(text).on_data, "float64")
            return Outcome("generated")
        doubts, kind = [], GeneratorTrial if recnet_dsl.parse(text).signature.generator else Trial
        for attempt in range(ATTEMPTS):
            with warnings.catch_warnings():
                # So little data lacks some labels and entries, and lets EM fit a spread of nothing.
                warnings.filterwarnings(
                    "ignore", "the alphabet of .* lacks|.* (has collapsed|is only partly fitted)"
                )
                warnings.filterwarnings(
                    "ignore", ".* (falls in a gap|is forecast only|a list of all its values)"
                )
                try:
                    trial = kind(text, seed + attempt * 1_000_003)
                except DataError as error:
                    # A state per structure is absent from all five structures about one time in ten.
                    if "no values to make its alphabet" in error.reason and attempt + 1 < ATTEMPTS:
                        continue
                    raise
                outcome = _judge(trial, checks)
            doubts += [outcome.detail] * bool(outcome.detail)
            if outcome.verdict not in ("refused", "unstable"):
                break
    except Exception as error:  # Any error is a finding, and the place that raised it tells them apart.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Outcome(f"{type(error).__name__} in {place.name}", traceback.format_exc(limit=-6))
    return replace(outcome, detail="\n".join(doubts))


def _judge(trial, checks):
    passed = []
    for check in ("interpreter",) if trial.refused else checks:
        if different := getattr(trial, check)():
            detail = "\n".join(f"{name}: {how}" for name, how in different.items())
            # A kink or a chaotic recursion can make rounding matter, but then to the interpreter alone too.
            if trial.is_shaky(different, 1e-7 if check == "float32" else 1e-14):
                return Outcome("unstable", f"set aside as unstable, in {check}:\n{detail}")
            return Outcome(f"{check}: {next(iter(different)).split()[0]} differs", detail, tuple(passed))
        passed += [check] * (different is not None)
    return Outcome("refused") if trial.refused else Outcome("agreed", passed=tuple(passed))
