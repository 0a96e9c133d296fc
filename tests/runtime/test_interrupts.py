"""Ctrl-C stops compiled work within a bounded number of rows, and leaves the model as good as it was."""

import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet._support import _watch, slabs
from recnet.inference.filtering import filtered
from recnet.inference.junction import JunctionTrees
from recnet.inference.mean_field import MeanField
from recnet.runtime import factor_graphs
from recnet.runtime.executor import Call
from tests.compiler.agreement import CASES, assert_close, structures_for
from tests.hidden import corpus
from tests.inference.graphs import regular
from tests.runtime.models import case
from tests.support import random_structures, randomise

LIBRARY = Path(recnet.__file__).parent / "library"
WORK_PER_LOOK = 1 << 16


class Looks:
    """Stands for the signal handlers, which here run at every look of the calling thread."""

    count, last = 0, None

    def __call__(self):
        self.count += 1
        if self.count == self.last:
            raise KeyboardInterrupt

    def during(self, call, last=None):
        self.count, self.last = 0, last
        return call()

    def assert_stops_anywhere(self, call, least, tries=8):
        """`call` looks `least` times or more. It ends at the look that raises, and then answers as before."""
        call()  # Some work is done only once.
        expected = self.during(call)
        assert self.count >= least
        for last in np.unique(np.linspace(1, least, tries, dtype=int)):
            with pytest.raises(KeyboardInterrupt):
                self.during(call, last)
            assert self.count == last
            np.testing.assert_equal(self.during(call), expected)


@pytest.fixture
def looks(monkeypatch):
    monkeypatch.setattr(_watch, "PERIOD", 0)
    monkeypatch.setattr(_watch, "run_handlers", handlers := Looks())
    return handlers


@pytest.fixture
def calls(monkeypatch):
    """Each call of a library, whose results show how far it came."""
    seen, point = [], Call.point
    monkeypatch.setattr(Call, "point", lambda call, wanted: (seen.append(call), point(call, wanted)))
    return seen


def chains(*lengths):
    rng = np.random.default_rng(0)
    data = Structures.from_sequences([rng.integers(5, size=length) for length in lengths])
    return data.with_attributes(nodes={name: rng.normal(size=sum(lengths)) for name in "uy"})


def hmm(threads=1):
    model = recnet.compile(LIBRARY / "hmm.rn", threads=threads)
    model.prepare(chains(100))
    return randomise(model, 0)


def heavy(threads=1):
    return recnet.compile(LIBRARY / "elman.rn", constants={"n": 512}, threads=threads)


def rows_done(call):
    return int(np.count_nonzero(call.results["h"][:, 0]))


QUERIES = {
    "log_likelihood": lambda model, data: model.log_likelihood(data),
    "gradient": lambda model, data: model.gradient(data),
    "posteriors": lambda model, data: model.posteriors(data),
    "filter": lambda model, data: model.filter(data),
    "decode": lambda model, data: model.decode(data),
    "predict": lambda model, data: model.predict(data),
    "sample": lambda model, data: model.sample(data, seed=0).nodes["symbol"],
    "mean field": lambda model, data: model.gradient(data, inference="mean-field"),
}


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("lengths", [[3000], [100] * 30], ids=["one", "many"])
@pytest.mark.parametrize("query", QUERIES)
def test_every_query_stops(looks, query, lengths, threads):
    model, data = hmm(threads), chains(*lengths)
    looks.assert_stops_anywhere(lambda: QUERIES[query](model, data), least=6, tries=3)


def test_a_light_model_looks_every_few_hundred_rows(looks):
    model, data = hmm(), chains(50_000)
    looks.assert_stops_anywhere(lambda: model.gradient(data), least=2 * 50_000 // 512)


@pytest.mark.parametrize("last", [1, 40, 80])
def test_a_heavy_model_stops_within_a_chunk(looks, calls, last):
    model, data, done = heavy(), chains(2000), []
    for stop in last, last + 1:
        with pytest.raises(KeyboardInterrupt):
            looks.during(lambda: model.states(data), stop)
        done.append(rows_done(calls[-1]))
    assert done[1] - done[0] <= 192
    assert done[1] < 2000


def test_the_products_of_one_wide_node_stop(looks):
    text = """model Star over dags
input u : real
state h : real[256]
param A : real[256, 256]
h = tanh(u + sum(k in children: tanh(A @ q[k]^-1 h)) / 1000)
penalty sum(h * h)
"""
    model = recnet.compile_source(text, threads=1)
    wide = Structures.from_terms([f"f({', '.join('a' * 2000)})"])
    wide = wide.with_attributes(nodes={"u": np.linspace(0, 1, 2001)})
    looks.during(lambda: model.states(wide))
    # The leaves come 96 at a time, and the links 192.
    assert looks.count >= 2000 // 96 + 2 * 2000 // 192
    looks.assert_stops_anywhere(lambda: model.states(wide), least=looks.count)
    looks.during(lambda: model.gradient(wide, objective=True))
    looks.assert_stops_anywhere(lambda: model.gradient(wide, objective=True), least=looks.count)


def test_the_schedule_of_a_huge_structure_stops(looks, calls):
    with pytest.raises(KeyboardInterrupt):
        looks.during(lambda: hmm().log_likelihood(chains(3 << 16)), last=2)
    assert calls[-1].runner.refused == 1  # It got no schedule.


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("name", ["automata", "links"])
def test_a_crew_stops_together(looks, name):
    data = structures_for((CASES / f"{name}.rn").read_text(encoding="utf-8"), 2, max_nodes=900)
    model = case(name, data, threads=3)[0]
    looks.assert_stops_anywhere(lambda: model.gradient(data), least=12, tries=12)
    assert model._state.engine.backend._executor.runner.parts == 3


def test_a_caller_that_only_waits_stops_its_helper(looks, calls):
    model, data = heavy(threads=2), chains(1, 60_000)
    with pytest.raises(KeyboardInterrupt):
        # The first few looks come from its own share, and the rest while it waits.
        looks.during(lambda: model.states(data), last=20)
    assert rows_done(calls[-1]) < 60_000


def test_a_real_signal_is_handled_inside_a_pass(monkeypatch):
    model, data, seen, point = heavy(), chains(60_000), [], Call.point

    def point_and_set_timer(call, wanted):
        seen.append(call)
        point(call, wanted)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    monkeypatch.setattr(Call, "point", point_and_set_timer)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.states(data)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert rows_done(seen[-1]) < 60_000


@pytest.mark.parametrize("method", ["em", "lbfgs", "gradient"])
def test_a_fit_ends_and_can_go_on(looks, method):
    model, data = hmm(), chains(5000)
    options = {"method": method, "epochs": 20, "restarts": 1, "tolerance": 0}
    looks.during(lambda: hmm().fit(data, **options))
    history = looks.during(lambda: model.fit(data, **options), last=looks.count // 2)
    assert (history.stop_reason, looks.count) == ("interrupted", looks.last)
    twin = hmm()
    twin.params.update(model.params)
    assert_close(model.gradient(data), twin.gradient(data), 0)
    assert model.fit(data, **options).objective[-1] > hmm().objective(data)


@pytest.mark.parametrize("query", ["gradient", "decode", "mean field"])
def test_a_handler_may_compute_and_call_the_model(monkeypatch, query):
    model, data, answers, tiny = hmm(), chains(600), [], sys.float_info.min
    expected = QUERIES[query](model, data)

    def handler():
        monkeypatch.setattr(_watch, "PERIOD", np.inf)
        answers.append(((tiny / 4).hex(), QUERIES[query](model, data)))
        monkeypatch.setattr(_watch, "PERIOD", 0)

    monkeypatch.setattr(_watch, "run_handlers", handler)
    monkeypatch.setattr(_watch, "PERIOD", 0)
    np.testing.assert_equal(QUERIES[query](model, data), expected)
    assert answers
    np.testing.assert_equal(answers, [((tiny / 4).hex(), expected)] * len(answers))


def test_another_thread_takes_the_gil_only_once(looks):
    model, data = hmm(), chains(5000)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.log_likelihood, data).result()
    assert looks.count == 1


def chain_graph(length):
    steps = np.arange(length)
    scopes = [steps[:, None], np.column_stack([steps[:-1], steps[1:]])]
    return regular(length, 8, scopes, factor_nodes=np.append(steps, steps[1:]))


SOLVERS = {
    "sum": lambda graph, trees, logs: vars(trees.sum(0, 1, logs, marginals=True)),
    "sum in logs": lambda graph, trees, logs: vars(trees.sum(0, 1, 500 * logs, marginals=True)),
    "best": lambda graph, trees, logs: trees.best(0, 1, logs),
    "slopes": lambda graph, trees, logs: trees.log_slopes(0, 1, logs, logs > 2),
}


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_junction_tree_stops_inside_one_clique(looks, solver):
    graph = regular(3, 100, [np.array([[0, 1], [1, 2], [0, 2]])])
    trees, logs = JunctionTrees(graph), np.random.default_rng(0).normal(size=graph.table_offsets[-1])
    # Each pass over its million entries takes 15 looks or so.
    least = 100**3 // WORK_PER_LOOK
    looks.assert_stops_anywhere(lambda: SOLVERS[solver](graph, trees, logs), least=least, tries=3)


@pytest.mark.parametrize(
    "solve",
    [
        *SOLVERS.values(),
        lambda graph, _, logs: vars(MeanField(graph).sum(0, 1, logs, marginals=True, sweeps=1)),
        lambda graph, _, logs: filtered(graph, 0, 1, logs, np.append(np.arange(1, 6000), -1), [0, 6000]),
    ],
    ids=[*SOLVERS, "mean field", "filter"],
)
def test_inference_stops_inside_one_structure(looks, solve):
    graph = chain_graph(6000)
    trees, logs = JunctionTrees(graph), np.random.default_rng(0).normal(size=graph.table_offsets[-1])
    looks.assert_stops_anywhere(lambda: solve(graph, trees, logs), least=len(logs) // WORK_PER_LOOK, tries=3)


@pytest.mark.parametrize("last", [1, 10, 20, 30])
def test_planning_that_was_stopped_can_be_done_again(looks, last):
    graph = chain_graph(6000)
    trees, logs = JunctionTrees(graph), np.random.default_rng(0).normal(size=graph.table_offsets[-1])
    with pytest.raises(KeyboardInterrupt):
        looks.during(lambda: trees.check(0, 1), last)
    np.testing.assert_equal(trees.best(0, 1, logs), JunctionTrees(graph).best(0, 1, logs))


@pytest.mark.parametrize("name", ["switch_children", "bottom_up"])
def test_tables_in_slabs_equal_whole_ones(monkeypatch, name):
    def answers():
        model = recnet.compile(next(path for path in corpus.CASES if path.stem == name), threads=1)
        data = random_structures(model.network.signature, 20, 0, 8)
        model.prepare(data)
        data = corpus.possible(randomise(model, 0), data)
        return [
            getattr(model, query)(data, inference=inference)
            for query, inference in itertools.product(
                ["gradient", "posteriors", "decode", "predict_proba"], ["exact", "mean-field"]
            )
        ]

    expected = answers()
    monkeypatch.setattr(slabs, "SLAB", 7)
    monkeypatch.setattr(factor_graphs, "_SORTED_AT_ONCE", 5)
    np.testing.assert_equal(answers(), expected)
