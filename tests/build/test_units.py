"""A unit of a model is built when a call first needs it."""

import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recnet
from recnet.compiler import pipeline
from recnet.compiler.build import compiling, library
from recnet.compiler.build.cache import Cache
from recnet.compiler.lowering.stages import lower
from recnet.runtime import units
from recnet.runtime.executor import Wanted
from recnet_dsl import parse
from tests.build.test_manifest import CHAIN
from tests.compiler.agreement import assert_close

# The units keep different packed matrices and rows of zeros at the start of the arena that they share.
MIXED = """model Mixed over dags(outdegree = 2)
input  u : real[3]
state  h : real[3]
state  x : categorical(20)
output y : real
param  W : real[3, 3]
param  V : real[3, 3]
param  A : simplex[20, 20]
param  m : real[20]
frontier x = learned
h = tanh(W @ (q1^-1 h) + V @ (q2^-1 h) + u)
x ~ Categorical(A[q1^-1 x])
y ~ Normal(m[x] + sum(h), 1)
"""
WARM_START = """
import sys
import recnet

model, data = recnet.load(sys.argv[1]), recnet.Structures.from_sequences([[0, 1, 2]], "y")
model.predict(data), model.decode(data), model.sample(data, seed=0)
print([name for name in ("lark", "sympy", "networkx", "Cython") if name in sys.modules])
"""
CHAINS = recnet.Structures.from_sequences([[0, 1, 2, 1], [2, 2]], "y")


@pytest.fixture
def asked(monkeypatch):
    """The names of the units that models ask for after they are compiled."""
    names, load = [], library._load_unit
    monkeypatch.setattr(library, "_load_unit", lambda *args: names.append(args[-1].name) or load(*args))
    return names


def chain(**options):
    model = recnet.compile_source(CHAIN, seed=1, threads=1, **options)
    model.prepare(CHAINS)
    return model


def dags():
    rng = np.random.default_rng(0)
    tree, diamond = [[1, 2], [], [3], []], [[1, 2], [3], [3], []]
    records = [
        {"children": links, "nodes": {"u": rng.normal(size=(4, 3)), "y": rng.normal(size=4)}}
        for links in (tree, diamond, tree)
    ]
    return recnet.Structures.from_records(records).with_attributes(graph={"weight": [1.0, 2.0, 0.5]})


def test_each_unit_is_asked_for_once_by_the_first_call_that_needs_it(asked):
    model = chain()
    model.fit(CHAINS, epochs=2)
    for query in model.log_likelihood, model.gradient, model.predict, model.predict_proba:
        query(CHAINS)
    assert asked == []
    for _ in range(2):
        model.sample(CHAINS, seed=0)
        model.fit(CHAINS, epochs=1, method="gradient")
    assert asked == ["sampling", "optimizer"]


def test_units_take_turns_in_one_workspace(asked):
    data = dags()
    compiled, reference = (
        recnet.compile_source(MIXED, seed=1, threads=1, dtype="float64", backend=backend)
        for backend in ("compiled", "reference")
    )
    for model in compiled, reference:
        model.prepare(data)
    for _ in range(2):
        assert_close(compiled.gradient(data), reference.gradient(data), 1e-10)
        assert_close({"h": compiled.sample(data, seed=0).nodes["h"]}, reference.states(data), 1e-10)
        assert_close(compiled.predict(data), reference.predict(data), 1e-10)
    assert asked == ["factors", "sampling"]


@pytest.mark.parametrize(
    "text", [CHAIN, MIXED.replace("A[q1^-1 x]", "A[q1^-2 x]")], ids=["messages", "factors"]
)
def test_units_cover_the_stages_and_number_their_slots_alike(text):
    network = parse(text)
    whole = lower(network)
    named = [units.MAIN, units.FACTORS, units.SAMPLING, units.WEIGHTED, units.WEIGHTED_FACTORS]
    programs = {unit: next(pipeline.steps(network, unit=unit))[1] for unit in named}
    assert all(program.manifest.numbers_slots_like(whole.manifest) for program in programs.values())
    for stage in whole.stages:
        holder = units.unit_for(set(stage.needs), whole.manifest.hidden)
        assert stage.needs in [own.needs for own in programs.get(holder, whole).stages]
    main = {need for stage in programs[units.MAIN].stages for need in stage.needs}
    assert "SAMPLE" not in main
    assert ("FACTORS" in main) != bool(whole.manifest.hidden.messages)
    assert {name for name in vars(Wanted) if name.isupper()} == units.WHOLE.flags | {"OBJECTIVE"}


def test_a_check_sees_the_program_after_every_step():
    seen = []
    made = list(pipeline.steps(parse(CHAIN), check=lambda program, after: seen.append((after, program))))
    assert seen == made
    assert [name for name, _ in seen] == ["lower", *(each.__name__ for each in pipeline.PASSES)]


def test_a_late_build_survives_a_deleted_cache_and_ctrl_c(tmp_path, monkeypatch):
    model, expected = chain(), chain().sample(CHAINS, seed=3).nodes["y"]
    monkeypatch.setenv("RECNET_CACHE", str(cache := tmp_path / "cache"))
    before = model.log_likelihood(CHAINS)

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(compiling, "_run_cython", interrupted)
        model.sample(CHAINS, seed=3)
    assert not list(cache.glob("work/*"))
    shutil.rmtree(cache)
    with monkeypatch.context() as patch, pytest.raises(recnet.BuildError, match="no C compiler"):
        patch.setenv("CC", "no-such-compiler")
        model.sample(CHAINS, seed=3)
    np.testing.assert_array_equal(model.sample(CHAINS, seed=3).nodes["y"], expected)
    np.testing.assert_array_equal(model.log_likelihood(CHAINS), before)
    assert len(list(cache.glob("builds/*"))) == 1


def test_a_warm_process_finds_every_unit_without_parsing(tmp_path, python):
    chain().save(tmp_path / "chain.safetensors")
    python(WARM_START, tmp_path / "chain.safetensors")
    assert python(WARM_START, tmp_path / "chain.safetensors") == "[]"


def test_a_late_build_passes_by_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    model, expected = chain(), chain().sample(CHAINS, seed=3).nodes["y"]
    usable = Cache(library.cache_folder())
    (tmp_path / "file").touch()
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(library, "_temporary_cache", lambda: usable)
    with pytest.warns(RuntimeWarning, match="cannot be used"):
        np.testing.assert_array_equal(model.sample(CHAINS, seed=3).nodes["y"], expected)


def test_a_build_that_interrupts_another_is_refused(monkeypatch, tmp_path):
    model = chain()
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path))
    monkeypatch.setattr(compiling, "_run_cython", lambda *_: model.sample(CHAINS, seed=0))
    with pytest.raises(recnet.BuildError, match="interrupted a build"):
        model.sample(CHAINS, seed=0)


def test_a_unit_from_a_changed_recnet_is_refused(monkeypatch):
    model, obtain = chain(), library._obtain

    def renumbered(*args):
        found = obtain(*args)
        found.description["manifest"]["arrays"].reverse()
        return found

    monkeypatch.setattr(library, "_obtain", renumbered)
    with pytest.raises(recnet.BuildError, match="files have changed"):
        model.sample(CHAINS, seed=0)


def test_pickles_threads_and_forks_find_their_units():
    expected = chain().sample(CHAINS, seed=3).nodes["y"]

    def agrees(model):
        return np.array_equal(model.sample(CHAINS, seed=3).nodes["y"], expected)

    assert agrees(pickle.loads(pickle.dumps(chain())))
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(agrees, [chain()] * 2))
    model = chain()
    model.log_likelihood(CHAINS)
    if not (child := os.fork()):
        status = 1
        try:
            status = int(not agrees(model))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.full
def test_weights_go_with_messages_and_with_factors(asked):
    data, fitted = dags(), []
    for backend in "compiled", "reference":
        model = recnet.compile_source(MIXED, seed=1, threads=1, dtype="float64", backend=backend)
        model.fit(data, epochs=2, method="gradient", batch_size=3, weights="weight", restarts=1)
        fitted.append(dict(model.params))
    assert_close(*fitted, 1e-8)
    assert {"weighted", "weighted factors"} <= set(asked)
