"""Random models compute what the interpreter does; and the tools that say so can tell when they do not."""

import os
import signal
from contextlib import closing
from typing import get_args

import pytest

import recnet_dsl
from recnet.runtime.backend import CompiledBackend
from recnet_dsl import expressions as e
from tests.random_models import FOUND, Outcome, compare, random_model
from tests.random_models.shrink import shrink
from tests.random_models.worker import Worker

# Small models that recur and branch, over sequences, trees and DAGs.
QUICK = (6, 13, 59, 94)
SEEDS = [*QUICK, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1000, 1030))]


def text_of(seed):
    return str(random_model(seed).pruned())


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_code_agrees_with_the_interpreter(seed):
    outcome = compare(text_of(seed), seed)
    accepted = ("agreed",) if seed in QUICK else ("agreed", "refused")
    assert outcome.verdict in accepted, f"{text_of(seed)}\n{outcome.detail}"


@pytest.mark.parametrize("path", sorted(FOUND.glob("*.rn")), ids=lambda path: path.stem)
def test_faults_once_found_stay_mended(path):
    assert compare(path.read_text(encoding="utf-8")) == Outcome("agreed")


def test_a_slightly_wrong_gradient_is_noticed(monkeypatch):
    right = CompiledBackend.gradient

    def wrong(*arguments, **options):
        return {name: value * (1 + 1e-6) for name, value in right(*arguments, **options).items()}

    monkeypatch.setattr(CompiledBackend, "gradient", wrong)
    assert compare(text_of(QUICK[0]), QUICK[0]).verdict == "gradient differs"


def test_a_seed_fixes_the_model():
    assert text_of(1) == text_of(1) != text_of(2)


@pytest.mark.full
def test_the_models_are_valid_and_reach_every_construct():
    reached = set()
    for seed in range(200):
        network = recnet_dsl.parse(text_of(seed))
        reached |= {variable.frontier.kind for variable in network.variables.values()}
        statements = [*network.equations.values(), *network.priors.values(), *network.penalties]
        for expr in e.walk(*(statement.value for statement in statements)):
            reached |= {type(expr).__name__, getattr(expr, "family", None)}
    wanted = {kind.__name__ for kind in e.Expr.__subclasses__() if kind.__module__ == e.__name__}
    wanted |= set(get_args(e.Family))
    wanted |= {"default", "constant", "learned", "per position"}
    assert wanted - reached == set()


def test_shrinking_keeps_only_what_fails():
    def fails(text):
        return "softmax(" in text and not compare(text, build=False).failed

    program = next(p for seed in range(50) if "softmax(" in str(p := random_model(seed).pruned()))
    smallest = str(shrink(program, fails, tries=40))
    assert fails(smallest)
    assert len(smallest) < len(str(program)) / 3


def test_a_campaign_outlives_a_crash():
    def answer(fatal):
        if fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return Outcome("agreed")

    with closing(Worker(answer)) as worker:
        assert [worker.run(fatal).verdict for fatal in (False, True, False)] == ["agreed", "crash", "agreed"]
