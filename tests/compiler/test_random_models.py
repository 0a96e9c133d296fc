"""Random models compute what the interpreter does; and the tools that say so can tell when they do not."""

import math
import os
import re
import signal
from contextlib import closing
from itertools import combinations, count

import pytest

import recnet
import recnet_dsl
from recnet.runtime import equal_structures
from recnet.runtime.backend import CompiledBackend
from tests.random_models import (
    FOUND,
    GENERATORS_FROM,
    GRAPHS_FROM,
    STATISTICAL_FROM,
    Outcome,
    compare,
    generators,
    graphs,
    random_model,
    trial,
)
from tests.random_models.compare import CHECKS
from tests.random_models.constructs import (
    CONSTRUCTS,
    GRAPHS,
    STATISTICAL,
    constructs,
    graph_constructs,
    statistical_constructs,
)
from tests.random_models.haste import hasty_builds
from tests.random_models.planted import FAULTS
from tests.random_models.shrink import shrink
from tests.random_models.statistical import MIXTURES
from tests.random_models.trial import OF_CLASSES, OF_LINKS_AND_MASKS, REPORTING
from tests.random_models.worker import Worker

QUICK = (9, 209)
"""Small models to which, between them, every check applies."""
QUICK_GENERATOR = 6007


def text_of(seed):
    return str(random_model(seed))


def test_a_few_models_pass_every_check():
    outcomes = {seed: compare(text_of(seed), seed) for seed in QUICK}
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome.verdict != "agreed"} == {}
    assert {check for outcome in outcomes.values() for check in outcome.passed} == set(CHECKS)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(20))
def test_optimised_code_passes_in_both_precisions(seed):
    outcome = compare(text_of(seed), seed, (*CHECKS, "float32"))
    assert outcome.verdict == "agreed", f"{text_of(seed)}\n{outcome.detail}"


@pytest.mark.full
@pytest.mark.parametrize("seed", range(STATISTICAL_FROM, STATISTICAL_FROM + len(MIXTURES)))
def test_a_model_of_each_statistical_kind_passes_in_both_precisions(seed):
    outcome = compare(text_of(seed), seed, (*CHECKS, *OF_CLASSES, *REPORTING, "weights", "float32"))
    assert outcome.verdict == "agreed", f"{text_of(seed)}\n{outcome.detail}"


@pytest.mark.full
@pytest.mark.parametrize("seed", range(GRAPHS_FROM, GRAPHS_FROM + len(graphs.MIXTURES)))
def test_a_graph_model_of_each_kind_passes_in_both_precisions(seed):
    checks = (*CHECKS, *OF_CLASSES, *OF_LINKS_AND_MASKS, *REPORTING, "weights", "float32")
    outcome = compare(text_of(seed), seed, checks)
    assert outcome.verdict == "agreed", f"{text_of(seed)}\n{outcome.detail}"


def test_a_generator_passes_every_check_that_applies():
    outcome = compare(text_of(QUICK_GENERATOR), QUICK_GENERATOR, (*CHECKS, "generation"))
    assert outcome.verdict == "agreed", outcome.detail
    assert {"crews", "generation"} <= set(outcome.passed)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(GENERATORS_FROM + 11, GENERATORS_FROM + 11 + len(generators.SOURCES)))
def test_a_generator_of_each_kind_passes_in_both_precisions(seed):
    checks = (*CHECKS, *OF_LINKS_AND_MASKS, *REPORTING, "generation", "weights", "float32")
    outcome = compare(text_of(seed), seed, checks)
    assert outcome.verdict == "agreed", f"{text_of(seed)}\n{outcome.detail}"


@pytest.mark.parametrize("path", sorted(FOUND.glob("*.rn")), ids=lambda path: path.stem)
def test_faults_once_found_stay_mended(path):
    assert compare(path.read_text(encoding="utf-8")).verdict == "agreed"


def test_a_slightly_wrong_gradient_is_noticed(monkeypatch):
    right = CompiledBackend.gradient

    def wrong(*arguments, **options):
        return {name: value * (1 + 1e-6) for name, value in right(*arguments, **options).items()}

    monkeypatch.setattr(CompiledBackend, "gradient", wrong)
    assert compare(text_of(QUICK[0]), QUICK[0]).verdict == "interpreter: gradient differs"


DIRECTED = """model M over graphs
input u : real[3]
state h : real[3] for 2 rounds
output y : real
param w : real[3]
h = tanh(w * dropout(u + sum(k in neighbors: k * q[k] h), 0.5))
y ~ Normal(w @ h, 1)
"""


@pytest.mark.full
def test_a_model_that_reads_positions_would_fail_the_check_of_link_order(monkeypatch):
    assert compare(DIRECTED, checks=OF_LINKS_AND_MASKS) == Outcome("agreed", passed=("masks",))
    monkeypatch.setattr(trial, "reads_positions", lambda network: False)
    assert compare(DIRECTED, checks=["link_order"]).verdict == "link_order: states differs"


MIXTURE = """model M over graphs
input u : real
state h : real
state c : categorical(2) per structure
output y : real
param p : simplex[c]
param m : real[c]
h = sum(k in neighbors: q[k] u)
c ~ Categorical(p)
y ~ Normal(m[c] * h, 1)
"""


@pytest.mark.full
def test_structures_that_are_wrongly_taken_for_equal_are_noticed(monkeypatch):
    assert compare(MIXTURE, checks=OF_CLASSES) == Outcome("agreed", passed=OF_CLASSES)
    right = equal_structures._firsts
    monkeypatch.setattr(equal_structures, "_firsts", lambda columns, count: right(columns[:-2], count))
    assert compare(MIXTURE, checks=OF_CLASSES).verdict.startswith("equal_sizes: ")


@pytest.mark.full
def test_another_mask_on_the_way_back_is_noticed(monkeypatch):
    right = CompiledBackend.batch_gradient

    def wrong(self, params, data, batch, seed):
        return right(self, params, data, batch, seed)[0], right(self, params, data, batch, seed + 1)[1]

    monkeypatch.setattr(CompiledBackend, "batch_gradient", wrong)
    assert compare(DIRECTED, checks=["masks"]).verdict == "masks: gradient differs"


@pytest.mark.parametrize("parts", [("gaussian", "classes"), ("per node", "pooled")], ids=" and ".join)
def test_statistical_models_give_sound_ir(parts):
    seed = next(s for s in count(STATISTICAL_FROM) if MIXTURES[s % len(MIXTURES)] == parts)
    assert compare(text_of(seed), checks=()) == Outcome("generated")


@pytest.mark.parametrize("parts", [("rounds", "bags", "links"), ("stable", "passes")], ids=" and ".join)
def test_graph_models_give_sound_ir(parts):
    seed = next(s for s in count(GRAPHS_FROM) if graphs.MIXTURES[s % len(graphs.MIXTURES)] == parts)
    assert compare(text_of(seed), checks=()) == Outcome("generated")


def test_a_seed_fixes_the_model():
    assert text_of(1) == text_of(1) != text_of(2)


@pytest.mark.full
def test_the_models_are_valid_and_combine_every_construct():
    used = [constructs(text_of(seed)) for seed in range(1000)]
    assert set().union(*used) == CONSTRUCTS
    pairs = {pair for each in used for pair in combinations(sorted(each), 2)}
    assert len(pairs) > 0.8 * math.comb(len(CONSTRUCTS), 2)


@pytest.mark.full
def test_the_statistical_models_are_valid_and_combine_their_constructs():
    used = [statistical_constructs(text_of(STATISTICAL_FROM + seed)) for seed in range(390)]
    assert set().union(*used) == STATISTICAL
    pairs = {pair for each in used for pair in combinations(sorted(each), 2)}
    assert len(pairs) > 0.6 * math.comb(len(STATISTICAL), 2)


@pytest.mark.full
def test_the_graph_models_are_valid_and_combine_their_constructs():
    used = [graph_constructs(text_of(GRAPHS_FROM + seed)) for seed in range(460)]
    assert set().union(*used) == GRAPHS
    pairs = {pair for each in used for pair in combinations(sorted(each), 2)}
    assert len(pairs) > 0.4 * math.comb(len(GRAPHS), 2)


@pytest.mark.full
def test_the_generators_are_valid_and_have_every_construct():
    texts = [text_of(GENERATORS_FROM + seed) for seed in range(150)]
    assert all(recnet_dsl.parse(text).signature.generator for text in texts)
    assert [mark for mark in generators.CONSTRUCTS if not any(re.search(mark, text) for text in texts)] == []


@pytest.mark.full
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, tmp_path_factory):
    fault = FAULTS[name]
    text = text_of(fault.seed)
    # A cache does not know of the fault, so each run has its own. And the fault may crash its process.
    with hasty_builds(tmp_path_factory.mktemp("sound")):
        assert compare(text, fault.seed).verdict == "agreed"
    with hasty_builds(tmp_path_factory.mktemp("faulty")), fault.planted(), closing(Worker()) as worker:
        assert worker.run(text, fault.seed, (fault.check,)).verdict.startswith(f"{fault.check}: ")


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_still_fits_its_function_and_leaves_no_trace(name):
    fault = FAULTS[name]
    sound = fault.function.__code__
    with fault.planted():
        assert fault.function.__code__ is not sound
    assert fault.function.__code__ is sound


def test_shrinking_keeps_only_what_fails():
    def fails(text):
        return "softmax(" in text and not compare(text, checks=()).failed

    program = next(p for p in map(random_model, range(50)) if "softmax(" in str(p) and len(str(p)) > 500)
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


def test_one_of_these_on_an_empty_structure_follows_bayes():
    """The frontier's draw is mixed first, and only then are the other values ruled out."""
    model = recnet.compile_source(
        """model M over trees
state x : categorical(2)
frontier x = learned
param start : simplex[x]
param emit : simplex[x, 3] = [[0.1, 0.1, 0.8], [0.6, 0.3, 0.1]]
x ~ Categorical(start)
output y : categorical(3) at supersource
y ~ Categorical(emit[x])
""",
        backend="reference",
    )
    model.params["x.frontier"] = [0.5, 0.5]
    data = recnet.Structures.from_records([{"children": [], "nodes": {}, "graph": {"y": [0, 1]}}])
    assert model.predict_proba(data, given=["y"])["y"][0] == pytest.approx([7 / 11, 4 / 11, 0])
