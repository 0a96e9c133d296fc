"""Dask knows what parts weigh, and a worker that it pauses holds up no fit."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.distributed.worker import Reply, Result
from tests.distributed.cases import HIDDEN, made, pieces, written
from tests.distributed.test_cluster import at_step

distributed = pytest.importorskip("distributed")
sizeof = pytest.importorskip("dask.sizeof").sizeof


@pytest.fixture
def client(tmp_path, monkeypatch):
    """Two workers in this process. Without a memory limit, nothing resumes one that a test has paused."""
    monkeypatch.setattr("recnet.distributed.availability.GRACE", 0.1)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            memory_limit=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path / "workers",
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def pause(client, workers):
    """What Dask's memory monitor does."""
    client.run(lambda dask_worker: setattr(dask_worker, "status", distributed.Status.paused), workers=workers)


def fitted(parts, **options):
    model = made(HIDDEN)
    model.fit(parts, epochs=2, restarts=1, **options)
    return dict(model.params)


@pytest.mark.parametrize(
    ("kind", "early"),
    [
        ("files", False),
        ("futures", True),
        pytest.param("files", True, marks=pytest.mark.full),
        pytest.param("scattered", False, marks=pytest.mark.full),
    ],
)
def test_the_others_take_over_from_a_paused_worker(client, tmp_path, monkeypatch, kind, early):
    files, victim = written(pieces(), tmp_path), [min(client.nthreads())]
    expected, parts = fitted(files), files
    if kind == "futures":
        client.gather(parts := client.map(recnet.read, files, workers=victim))
    elif kind == "scattered":
        parts = client.scatter(pieces(), workers=victim, hash=False)
    if early:
        pause(client, victim)
    else:
        at_step(monkeypatch, 1, lambda: pause(client, victim))
    np.testing.assert_equal(fitted(parts, client=client), expected)


def test_files_that_wait_on_a_paused_worker_are_dealt_again(client, tmp_path, monkeypatch):
    files, victim, read = written(pieces(), tmp_path), min(client.nthreads()), recnet.formats.reading.read
    expected = fitted(files)
    client.sync(client.cluster.scheduler.extensions["stealing"].stop)

    def read_and_run_short(path, **options):
        if distributed.get_worker().address == victim:
            pause(client, [victim])
        return read(path, **options)

    monkeypatch.setattr(recnet.formats.reading, "read", read_and_run_short)
    np.testing.assert_equal(fitted(files, client=client), expected)


@pytest.mark.parametrize("early", [True, False], ids=["before", "during"])
def test_with_every_worker_paused_the_error_says_so(client, tmp_path, monkeypatch, early):
    monkeypatch.setattr("recnet.distributed.cluster.PATIENCE", 0.3)
    if early:
        pause(client, None)
    else:
        at_step(monkeypatch, 1, lambda: pause(client, None))
    with pytest.raises(recnet.RecnetError, match=r"paused `tcp://127\.0\.0\.1:.* for lack of memory"):
        fitted(written(pieces(), tmp_path), client=client)


def large():
    words = [f"word{number}" for number in range(20_000)]
    data = Structures.from_sequences([words] * 5)
    return data.with_attributes(nodes={"u": np.zeros((100_000, 4)), "again": data.nodes.column("symbol")})


@pytest.mark.parametrize("wrap", [lambda data: data, Reply, lambda data: [(0, Result(Reply(data)))]])
def test_sizeof_is_near_the_bytes_that_are_held(wrap):
    data = large()
    assert 1 <= sizeof(wrap(data)) / len(pickle.dumps(data)) < 1.5
    assert sizeof(wrap(Structures.from_terms(["a"]))) < 10_000


def test_the_scheduler_learns_what_a_part_weighs(client, tmp_path, monkeypatch):
    part, weights = pieces([[3] * 4])[0].with_attributes(nodes={"unread": np.ones((12, 10_000))}), []
    at_step(monkeypatch, 0, lambda: weights.append(sum(client.nbytes().values())))
    fitted([part], client=client)
    assert 960_000 < weights[0] < 1_200_000


SITES = """model Sites over trees(outdegree = 2)
output base : categorical(*)
param p : simplex[base]
base ~ Categorical(p)
"""


@pytest.mark.parametrize("spell", [str, Path])
def test_a_path_among_the_options_is_that_of_the_client(client, tmp_path, monkeypatch, spell):
    monkeypatch.chdir(tmp_path)
    Path("tree.nwk").write_text("(a:1,b:1);")
    Path("sites.fasta").write_text(">a\nACG\n>b\nACT\n")
    options, read, asked = {"alignment": spell("sites.fasta")}, recnet.formats.reading.read, []
    model = made(SITES, backend="reference")
    model.prepare(data := recnet.read("tree.nwk", **options))
    monkeypatch.setattr(recnet.formats.reading, "read", lambda path, **o: asked.append(o) or read(path, **o))
    found = model.log_likelihood(["tree.nwk"], client=client, read_options=options | {"format": "newick"})
    np.testing.assert_equal(found, model.log_likelihood(data))
    assert (asked[0]["alignment"], asked[0]["format"]) == (str(tmp_path / "sites.fasta"), "newick")
    for stream in "-", io.StringIO():
        with pytest.raises(ValueError, match="`alignment` must be the path of a file"):
            model.log_likelihood(["tree.nwk"], client=client, read_options={"alignment": stream})
