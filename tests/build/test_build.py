import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from recnet.compiler.build import compiling as build
from recnet.compiler.build.cache import Cache
from recnet.compiler.build.library import build_source
from recnet.compiler.build.toolchain import find_toolchain
from recnet.errors import BuildError

SOURCE = '''
from recnet.runtime.pairs cimport Pair

cdef extern from "scale.h":
    double scaled(double x) nogil

def scale(double x):
    """Left out of the binary."""
    cdef Pair pair = Pair(x, scaled(x))
    return pair.first, pair.second
'''


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    folder = tmp_path / "runtime"
    folder.mkdir()
    (folder / "scale.h").write_text("static inline double scaled(double x) { return x * 0.5; }\n")
    (folder / "pairs.pxd").write_text("cdef struct Pair:\n    double first\n    double second\n")
    monkeypatch.setattr(build, "RUNTIME", folder)
    return folder


def key(source=SOURCE):
    return build.write_recipe(source, find_toolchain()).key


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_build_runs_and_keeps_its_evidence(store, runtime, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CC", compiler)
    built = build_source(SOURCE, find_toolchain(), store)
    module = built.load()
    assert module.scale(3.0) == (3.0, 1.5)
    assert module.scale(sys.float_info.min)[1] > 0, "subnormal numbers are still on"
    assert module.scale.__doc__ is None
    assert module.__name__ not in sys.modules

    assert built.folder == store.root / "builds" / key()
    assert {path.name for path in built.folder.iterdir()} == {
        "model.pyx",
        "build.json",
        "build.log",
        built.binary.name,
    }
    assert (built.folder / "model.pyx").read_text() == SOURCE
    assert "-O3" in json.loads((built.folder / "build.json").read_text())["ingredients"]["compile_flags"]
    commands = (built.folder / "build.log").read_text().splitlines()
    assert [line[:2] for line in commands] == ["$ ", "$ "], "neither tool warns"


def test_a_changed_header_gives_a_library_that_lives_beside_the_old(store, runtime):
    old = build_source(SOURCE, find_toolchain(), store).load()
    (runtime / "scale.h").write_text("static inline double scaled(double x) { return x * 2; }\n")
    new = build_source(SOURCE, find_toolchain(), store).load()
    assert (old.scale(3.0), new.scale(3.0)) == ((3.0, 1.5), (3.0, 6.0))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:\n", r"Cython could not build the model: model\.pyx:1:"),
        ('cdef extern from "absent.h":\n    pass\n', r"the C compiler could not .*absent\.h"),
        ("cdef extern int nowhere()\nnowhere()\n", r"cannot be loaded: .*nowhere"),
    ],
    ids=["Cython", "C", "loader"],
)
def test_a_failed_build_names_its_log_and_publishes_nothing(store, source, cause):
    with pytest.raises(BuildError, match=cause) as caught:
        build_source(source, find_toolchain(), store)
    log = Path(re.search(r"the log is (.*)", str(caught.value))[1])
    assert "model.pyx" in log.read_text()
    assert (log.parent / "model.pyx").read_text() == source
    assert not list(store.root.glob("builds/*"))


def test_threads_build_side_by_side_in_a_cache_with_an_awkward_name(tmp_path, capfd):
    store = Cache(tmp_path / "my 'caché' */ $HOME")
    with ThreadPoolExecutor(3) as pool:
        builds = pool.map(lambda n: build_source(f"answer = {n}", find_toolchain(), store), [1, 2, 1])
    assert [built.load().answer for built in builds] == [1, 2, 1]
    assert capfd.readouterr() == ("", "")


def test_the_key_follows_the_source_and_its_includes(runtime):
    keys = [key(), key(SOURCE + "\n")]
    for name in ("scale.h", "pairs.pxd", "new.h"):
        (runtime / name).write_text("\n")
        keys.append(key())
    assert len(set(keys)) == len(keys)
    (runtime / "driver.py").write_text("\n")
    assert key() == keys[-1]


@pytest.mark.parametrize(
    "name",
    [
        "recnet.compiler.build.compiling.__version__",
        "Cython.__version__",
        "numpy.__version__",
        "recnet.compiler.build.toolchain.SUFFIX",
    ],
)
def test_the_key_follows_versions(monkeypatch, name):
    before = key()
    monkeypatch.setattr(name, "another")
    assert key() != before


@pytest.mark.parametrize(
    ("variable", "value"),
    [("CC", "cc -g"), ("CPPFLAGS", "-Iother"), ("CFLAGS", "-g"), ("LDFLAGS", "-s"), ("CPATH", "other")],
)
def test_the_key_follows_the_environment(monkeypatch, variable, value):
    before = key()
    monkeypatch.setenv(variable, value)
    assert key() != before


@pytest.mark.parametrize(
    "commands",
    ['[ "$1" = --version ] && echo "cc 99.1" && exit', 'set -- "$@" -D__FEATURE_OF_ANOTHER_CPU__'],
    ids=["its version", "what native means"],
)
def test_the_key_follows_the_compiler(monkeypatch, wrapper, commands):
    monkeypatch.setenv("CC", wrapper(""))
    before = key()
    wrapper(commands)
    assert key() != before


def test_the_key_ignores_the_hash_seed(python):
    program = """
from recnet.compiler.build.compiling import write_recipe
from recnet.compiler.build.toolchain import find_toolchain
print(write_recipe("x = 1", find_toolchain()).key)
"""
    assert python(program, PYTHONHASHSEED=1) == python(program, PYTHONHASHSEED=2) == key("x = 1")
