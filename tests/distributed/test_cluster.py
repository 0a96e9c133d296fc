"""Parts on a Dask cluster of two processes. The judge is the same call in one process."""

import itertools
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import recnet
from recnet import Structures
from recnet.cli import main
from recnet.distributed.parts import divide
from recnet.engine.datasets import InMemoryData
from recnet.engine.weighting import Weighting
from recnet.learning.m_steps import ClosedSteps
from tests.compiler.agreement import assert_close
from tests.distributed.cases import HIDDEN, NETWORK, assert_same_fit, graph_pieces, made, pieces, written
from tests.generation.models import COUNTED
from tests.learning.mixtures import GAUSSIAN
from tests.learning.test_weights import answers, problem_of
from tests.model.graphs import DMPNN, FIXED_POINT

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("workers"),
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected
        # A worker that a test killed is started again, and a cluster cannot close in the middle of that.
        connected.wait_for_workers(2, timeout=120)


@pytest.fixture
def files(tmp_path):
    return written(pieces(), tmp_path)


@pytest.fixture
def whole():
    return Structures.concat(pieces())


def at_step(monkeypatch, number, action):
    """Act before one M-step. `assert_same_fit` first takes those of one process."""
    step, count = ClosedSteps.__call__, itertools.count()
    monkeypatch.setattr(ClosedSteps, "__call__", lambda *a: (next(count) == number and action(), step(*a))[1])


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:the fit had not converged")
def test_a_generator_on_files_of_pairs(client, tmp_path):
    files = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for file, text in zip(files, ("x y\ta(b)\nz\tb\n", "y y\tb(a, a)\nx\ta\n"), strict=True):
        file.write_text(text)
    whole = Structures.concat([recnet.read(file, format="pairs") for file in files])
    here, there = (recnet.compile_source(COUNTED, backend="reference", dtype="float64") for _ in range(2))
    options = {"epochs": 2, "method": "lbfgs", "watch": "exact_match", "progress": False}
    here.fit(whole, validation=whole, **options)
    there.fit(files, validation=files, client=client, **options)
    assert there.score(files, client=client) == pytest.approx(here.score(whole))


def test_em_on_files(client, files, whole, tmp_path):
    held_out = pieces([(6, 5), (7,)], seed=9)
    where = {"client": client, "validation": written(held_out, tmp_path, "dev")}
    assert_same_fit(
        HIDDEN, files, whole, where=where, validation=Structures.concat(held_out), epochs=2, restarts=2
    )


def test_futures_stay_where_they_are_and_give_the_bits_of_local_parts(client, files, monkeypatch):
    local, remote = made(HIDDEN), made(HIDDEN)
    local.fit(files, epochs=2)
    # All on one worker, so that the idle one would gladly take some.
    home, seen = min(client.nthreads()), []
    futures = [client.submit(recnet.read, path, workers=[home]) for path in files]
    at_step(monkeypatch, 1, lambda: seen.extend(client.who_has(futures).values()))
    remote.fit(futures, epochs=2, client=client)
    assert list(map(list, seen)) == [[home]] * len(files)
    assert all(np.array_equal(remote.params[name], value) for name, value in local.params.items())


def test_small_batches_are_those_of_one_process(client, files, whole):
    assert_same_fit(
        NETWORK, files, whole, where={"client": client}, epochs=3, batch_size=2, validation=whole[:2]
    )


def test_weights_are_those_of_one_process(client, whole):
    model, weighting = made(HIDDEN), Weighting("weight")
    data = whole.with_attributes(graph={"weight": [0.5, 0, 3, 1, 2, 0]})
    model.prepare(data)
    sources = divide([data[:3], data[3:4], data[4:]], client, None), InMemoryData(data)
    assert_close(*(answers(model, problem_of(model, source, weighting)) for source in sources), 1e-9)


def test_queries(client, files, whole):
    model = made(HIDDEN)
    model.fit(whole, epochs=2)
    assert model.score(files, client=client) == pytest.approx(model.score(whole), abs=1e-9)
    for data in (files, pieces(), whole):
        assert model.predict(data, client=client)["w"].tolist() == model.predict(whole)["w"].tolist()


def test_select(client, files, whole, tmp_path):
    (path := tmp_path / "model.rn").write_text(GAUSSIAN)
    options = {"constants": {"K": [1, 2]}, "epochs": 2, "restarts": 1, "backend": "reference"}
    _, expected = recnet.select(path, whole, validation=pieces()[1], **options)
    _, found = recnet.select(path, files, validation=files[1:2], client=client, **options)
    assert found == [pytest.approx(row, abs=1e-9) for row in expected]


@pytest.mark.parametrize(
    "line", ['{"nodes": ', '{"nodes": {"u": [1], "y": ["high"]}}'], ids=["reading", "binding"]
)
def test_a_data_error_arrives_whole(line, client, files):
    files[1].write_text(f"{files[1].read_text()}{line}\n")
    with pytest.raises(recnet.DataError) as here:
        made(HIDDEN).fit(recnet.read(files[1]))
    with pytest.raises(recnet.DataError) as there:
        made(HIDDEN).fit(files, client=client)
    assert (there.value.file, there.value.line) == (str(files[1]), 2)
    assert (str(there.value), vars(there.value)) == (str(here.value), vars(here.value))


def test_reader_options_and_warnings(client, files):
    files[1].write_text(f"{files[1].read_text()}not json\n")
    with pytest.warns(UserWarning, match=r"part1\.jsonl, line 2"):
        made(HIDDEN).fit(files, epochs=1, client=client, read_options={"skip_bad": True})


def test_futures_that_are_no_parts(client, tmp_path):
    model, number = made(HIDDEN), client.submit(abs, 3)
    with pytest.raises(ValueError, match="part 0 is a future, so the call needs `client`"):
        model.fit([number])
    with pytest.raises(recnet.RecnetError, match="part 0 must be `Structures`, not int"):
        model.fit([number], client=client)
    with pytest.raises(recnet.DataError, match=r"absent\.jsonl"):
        model.fit([client.submit(recnet.read, tmp_path / "absent.jsonl")], client=client)


def test_a_part_that_no_worker_takes_up(client, files, monkeypatch):
    monkeypatch.setattr("recnet.distributed.cluster.PATIENCE", 0.2)
    with pytest.raises(recnet.RecnetError, match="part 0: no worker has taken up this part"):
        made(HIDDEN).fit([client.submit(recnet.read, files[0], resources={"absent": 1})], client=client)


def test_the_command(cluster, files, whole, tmp_path, monkeypatch):
    def run(*arguments):
        done = CliRunner().invoke(main, [str(argument) for argument in arguments])
        assert done.exit_code == 0, done.output
        return done.stdout

    monkeypatch.chdir(tmp_path)  # The workers are elsewhere.
    Path("model.rn").write_text(HIDDEN)
    recnet.write(whole, "all.jsonl")
    names, remote = [path.name for path in files], ("--scheduler", cluster.scheduler_address)
    fit = ("fit", "model.rn", *names, "--validation", names[0], "--epochs", 1, "--dtype", "float64", "-o")
    run(*fit, "one")
    scores, lines = (
        json.loads(run("score", "one", "all.jsonl", "--format", "json")),
        run("predict", "one", "all.jsonl", "--what", "decode"),
    )
    for way, options in [(["--by-part"], ()), (remote, remote)]:
        run(*fit, "many", *way)
        assert json.loads(run("score", "many", *names, "--format", "json", *options)) == pytest.approx(
            scores, abs=1e-9
        )
        assert run("predict", "many", *names, "--what", "decode", *options) == lines
    refused = CliRunner().invoke(main, ["predict", "one", *names, "-o", "out.csv"])
    assert (refused.exit_code, "are jsonl, not csv" in refused.output) == (2, True)


def test_em_survives_a_killed_worker(client, files, whole, monkeypatch):
    killed = []

    def kill():
        held = client.has_what()
        victim = max(held, key=lambda worker: len(held[worker]))
        killed.append(victim)
        os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)

    at_step(monkeypatch, 4 + 2, kill)
    assert_same_fit(HIDDEN, files, whole, where={"client": client}, epochs=4)
    assert killed[0] not in client.nthreads()


def test_a_scattered_part_that_is_lost_is_an_error(client, monkeypatch):
    futures = client.scatter(pieces(), hash=False)
    (victim,) = client.who_has(futures[:1])[futures[0].key]
    pid = client.run(os.getpid, workers=[victim])[victim]
    at_step(monkeypatch, 1, lambda: os.kill(pid, signal.SIGKILL))
    with pytest.raises(recnet.RecnetError, match=r"part \d: this part is lost"):
        made(HIDDEN).fit(futures, epochs=5, client=client)


@pytest.mark.full
@pytest.mark.parametrize("text", [DMPNN, FIXED_POINT], ids=["links", "stable"])
def test_graphs_with_cycles(text, client, tmp_path):
    parts = graph_pieces()
    files, whole = written(parts, tmp_path), Structures.concat(parts)
    settings = {"method": "gradient", "epochs": 3, "batch_size": 2}
    model = assert_same_fit(text, files, whole, where={"client": client}, **settings)
    assert model.score(files, client=client) == pytest.approx(model.score(whole))
