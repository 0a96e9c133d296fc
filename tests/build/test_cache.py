import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock

from recnet.compiler.build import cache
from recnet.compiler.build.cache import Cache
from recnet.runtime.library import sha256, write_sealed

BUILDER = """
from recnet.compiler.build.cache import Cache, cache_folder
from recnet.compiler.build.library import build_source
from recnet.compiler.build.toolchain import find_toolchain
print(build_source("answer = 42", find_toolchain(), Cache(cache_folder())).load().answer)
"""


def filler(source):
    """Stands in for the compilers, as the cache never looks inside a binary."""

    def fill(folder):
        (folder / "model.so").write_bytes(b"binary")
        (folder / "model.pyx").write_text(source)
        sums = {"binary_sha256": sha256(b"binary"), "source_sha256": sha256(source.encode())}
        write_sealed(folder / "build.json", {"binary": "model.so", **sums})

    return fill


def never(folder):
    pytest.fail("it was built again")


def stock(store):
    store.remember("request", store.obtain("key", filler("first")), {"size": 64})


def test_a_hit_takes_no_lock_and_survives_a_move(store, tmp_path, monkeypatch):
    assert store.recall("request") is None
    stock(store)
    moved = Cache(store.root.rename(tmp_path / "moved"))
    monkeypatch.setattr(Cache, "_lock", None)
    build, description = moved.recall("request")
    assert (build.source, description) == ("first", {"size": 64})
    assert moved.obtain("key", never) == build


def test_the_cache_is_private(store):
    stock(store)
    assert [path for path in (store.root, *store.root.iterdir()) if path.stat().st_mode & 0o077] == []


def test_a_cache_that_others_can_write_is_not_trusted(store):
    stock(store)
    (store.root / "builds").chmod(0o777)
    assert store.recall("request") is None
    with pytest.raises(PermissionError, match="other users"):
        store.obtain("key", filler("second"))


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-3]),
    "not text": lambda path: path.write_bytes(b"\xff\x00\xfe"),
    "other JSON": lambda path: path.write_text("[]"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["model.so", "model.pyx", "build.json"])
def test_a_damaged_build_is_replaced(store, name, damage):
    stock(store)
    DAMAGE[damage](store.root / "builds" / "key" / name)
    assert store.recall("request") is None
    assert store.obtain("key", filler("second")).source == "second"
    assert store.recall("request")[0].source == "second"


def test_a_damaged_build_is_never_overwritten_in_place(store):
    stock(store)
    (store.root / "builds/key/model.pyx").unlink()
    with (store.root / "builds/key/model.so").open("rb") as mapped:
        replacement = store.obtain("key", filler("second"))
        assert not os.path.samestat(os.fstat(mapped.fileno()), replacement.binary.stat())


def test_one_changed_digit_in_the_index_is_a_miss(store):
    stock(store)
    entry = store.root / "index/request.json"
    entry.write_text(entry.read_text().replace('"size": 64', '"size": 65'))
    assert store.recall("request") is None


def test_the_cache_may_be_deleted(store):
    stock(store)
    shutil.rmtree(store.root)
    assert store.recall("request") is None
    assert store.obtain("key", filler("second")).source == "second"


def test_a_lock_that_stays_held_does_not_stop_the_build(store, monkeypatch):
    store.obtain("other", filler(""))
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0)
    with FileLock(store.root / "locks" / "key"):
        assert store.obtain("key", filler("first")).source == "first"


def test_the_loser_of_a_race_takes_the_winners_copy(store, monkeypatch):
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0)

    def overtaken(folder):
        store.obtain("key", filler("winner"))
        filler("loser")(folder)

    assert store.obtain("key", overtaken).source == "winner"
    assert not list(store.root.glob("work/*"))


def test_an_interrupted_build_leaves_nothing(store):
    def interrupted(folder):
        filler("half")(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.obtain("key", interrupted)
    assert not [*store.root.glob("work/*"), *store.root.glob("builds/*")]


def test_only_old_leftovers_are_swept(store):
    stock(store)
    for name in ("old", "recent"):
        (store.root / "work" / name).mkdir()
    os.utime(store.root / "work/old", (0, 0))
    store.obtain("other", filler(""))
    assert [path.name for path in store.root.glob("work/*")] == ["recent"]


def test_racing_builders_outlive_one_that_is_killed_halfway(store, tmp_path, wrapper):
    calls = tmp_path / "calls"
    compiler = wrapper('case "$*" in *model.c*) echo call >> "$CALLS"; sleep "$PAUSE";; esac')

    def start(pause):
        environment = os.environ | {"CC": compiler, "CALLS": str(calls), "PAUSE": str(pause)}
        command = [sys.executable, "-c", BUILDER]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, start_new_session=True)

    with start(pause=600) as doomed:
        try:
            while not calls.exists():
                assert doomed.poll() is None
                time.sleep(0.02)
            others = [start(pause=0) for _ in range(3)]
            assert not list(store.root.glob("builds/*"))
        finally:
            os.killpg(doomed.pid, signal.SIGKILL)
    assert [other.communicate()[0] for other in others] == [b"42\n"] * 3
    assert len(calls.read_text().split()) == 2, "the killed build, and one for all the others"
    assert len(list(store.root.glob("builds/*"))) == 1
