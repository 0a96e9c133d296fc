"""Work without end is refused within a cap on memory and CPU time. `runaways.py` has the inputs."""

import gc
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import recnet
from recnet.formats import source
from recnet.formats.trees import terms
from tests.limits.runaways import HARMLESS, MEMORY, PAST_A_LIMIT, WRONG

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the caps")


@pytest.fixture(scope="module")
def results():
    done = subprocess.run(
        [sys.executable, "-m", "tests.limits.runaways"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread's buffers would count against the cap.
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def test_every_limit_is_tried():
    assert {"rounds", "generated_nodes", *(limit for limit, _ in PAST_A_LIMIT.values())} == set(
        recnet.limits.names()
    )


def test_a_tree_that_never_ends_is_cut_at_the_limit_on_its_nodes(monkeypatch):
    text = "model M generates trees(outdegree = 2)\noutdegree = 2\n"
    monkeypatch.setattr(recnet.limits, "generated_nodes", 30)
    with pytest.warns(recnet.DataWarning, match="reached the limit of 30 nodes"):
        tree = recnet.compile_source(text, backend="reference").generate()
    assert (tree.offsets[-1], tree.graph["cut"][0]) == (30, True)


def test_a_state_that_never_settles_stops_at_the_limit_on_rounds():
    model = recnet.compile_source(
        "model M over graphs\nstate h : real until stable\nh = 1 - h\n", backend="reference"
    )
    with pytest.raises(recnet.DataError, match=r"(?s)`h` does not settle in 1,?000 rounds"):
        model.states(recnet.Structures.from_edges([(0, 0)]))


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_a_limit_of_no_rounds_does_not_pass_the_start_off_as_a_fixed_point(backend, monkeypatch):
    model = recnet.compile_source(
        "model M over graphs\nstate h : real until stable\nh = 1 + h / 2\n", backend=backend
    )
    monkeypatch.setattr(recnet.limits, "rounds", 0)
    with pytest.raises(recnet.DataError, match="`h` does not settle"):
        model.states(recnet.Structures.from_edges([(0, 0)]))


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_the_error_names_the_limit_and_how_to_raise_it(results, name):
    limit, result = PAST_A_LIMIT[name][0], results[name]
    assert result["status"] == 1, result
    assert f"but the limit `{limit}` is" in result["output"]
    assert f"`recnet.limits.{limit} = ...` or `--limit {limit}=VALUE`" in result["output"]
    assert result["peak"] < MEMORY // 2


@pytest.mark.parametrize("name", WRONG)
def test_what_no_limit_would_allow_is_an_error(results, name):
    assert results[name]["status"] in (1, 2), results[name]
    assert WRONG[name][0] in results[name]["output"]


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_like_a_runaway_is_read(results, name):
    assert results[name]["status"] == 0, results[name]


def test_gzip_that_is_dense_but_within_the_limit_is_read(monkeypatch):
    monkeypatch.setattr(source, "_LONG_START", 1000)
    monkeypatch.setattr(recnet.limits, "memory", 2_000_000)
    assert len(recnet.read(io.BytesIO(gzip.compress(b"f(a)" + b"\n" * 1_000_000)), format="terms")) == 1


def test_only_the_vectors_that_are_kept_count(monkeypatch):
    monkeypatch.setattr(recnet.limits, "memory", 4000)
    text = "".join(f"w{number} 0.5 0.5\n" for number in range(501))
    assert recnet.read_vectors(io.StringIO(text), words=["w7"])[0] == ["w7"]
    with pytest.raises(recnet.LimitError, match="keep only some `words`"):
        recnet.read_vectors(io.StringIO(text))


def test_a_reader_that_runs_out_of_memory(monkeypatch):
    monkeypatch.setattr(terms, "read", lambda _: bytearray(1 << 60))
    with pytest.raises(recnet.LimitError, match="<stream>: out of memory"):
        recnet.read(io.StringIO("f(a)"), format="terms")


def test_all_roots_count_each_connected_part_alone(monkeypatch):
    """Two paths of three nodes: each node brings 3 nodes and 4 ends of edges, at 160 bytes."""
    text = "graph { a -- b -- c; d -- e -- f }"
    monkeypatch.setattr(recnet.limits, "memory", 6 * 7 * 160)
    assert recnet.read(io.StringIO(text), roots="all").offsets.tolist() == [0, 19]
    monkeypatch.setattr(recnet.limits, "memory", 6 * 7 * 160 - 1)
    with pytest.raises(recnet.LimitError, match="copies"):
        recnet.read(io.StringIO(text), roots="all")


@pytest.mark.parametrize("enabled", [True, False])
def test_reading_leaves_the_collector_as_it_was(enabled):
    try:
        (gc.enable if enabled else gc.disable)()
        with pytest.raises(recnet.DataError):
            recnet.read(io.StringIO("f("), format="terms")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
