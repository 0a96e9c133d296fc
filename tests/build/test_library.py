import os
import shutil
from pathlib import Path

import pytest

import recnet_dsl
from recnet.compiler.build import compiling as build
from recnet.compiler.build import cpu, library
from recnet.compiler.build.cache import Cache, cache_folder
from recnet.compiler.build.library import load_library, obtain_build
from recnet.compiler.build.toolchain import find_toolchain
from recnet.errors import BuildError, ModelError, RecnetError
from recnet.runtime.units import WHOLE

OPTIONS = {"file": "parity.rn", "constants": None, "dtype": None}

WARM_START = """
import sys

def watch(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "fcntl.flock", "os.mkdir"):
        print(event)

sys.dont_write_bytecode = True
sys.addaudithook(watch)
import numpy

numpys_own = set(sys.modules)  # NumPy 1 imports numpy.random unasked.
import recnet

model = recnet.load(sys.argv[1])
print(len(model.predict(recnet.read(sys.argv[2]))["label"]))
heavy = "lark sympy networkx Cython setuptools importlib.metadata filelock rich recnet.compiler.pipeline"
heavy += " recnet_dsl.network.expressions recnet.model.fitting"
heavy += " recnet.inference recnet.formats.phylogeny.newick numpy.random"
print([name for name in heavy.split() if name in sys.modules.keys() - numpys_own])
"""


@pytest.fixture
def warm(text, tmp_path, monkeypatch):
    """A cache of its own that holds the model's build, but no index."""
    built, _ = obtain_build(text, **OPTIONS)
    store = Cache(tmp_path / "cache")
    store.obtain(built.folder.name, lambda folder: shutil.copytree(built.folder, folder, dirs_exist_ok=True))
    monkeypatch.setenv("RECNET_CACHE", str(store.root))
    return store


@pytest.fixture
def copied_builds(text, monkeypatch):
    """Spares the compilers where only the place of a build matters."""
    built, _ = obtain_build(text, **OPTIONS)
    monkeypatch.setattr(
        build, "build", lambda _, folder: shutil.copytree(built.folder, folder, dirs_exist_ok=True)
    )


def test_a_hit_gives_what_the_miss_gave(text, warm, monkeypatch):
    cold = load_library(text, **OPTIONS | {"file": "here/parity.rn"})
    monkeypatch.setattr(library, "_translate", None)
    hit = load_library(text, **OPTIONS | {"file": "there/parity.rn"})
    assert (hit.manifest, hit.source) == (cold.manifest, cold.source)
    assert hit.signature == cold.signature == recnet_dsl.parse(text).signature
    assert (hit.text, hit.file, hit.constants, hit.dtype) == (text, "there/parity.rn", {}, "float32")
    shutil.rmtree(warm.root)
    assert "parity.rn" in hit.source


def test_nothing_generated_depends_on_the_files_folder(text):
    here, there = (
        library._translate(library._Model(text, f"/{place}/parity.rn", {}, None), WHOLE)
        for place in ("here", "there")
    )
    assert here == there


def test_a_warm_process_parses_nothing_and_starts_nothing(text, terms, tmp_path, python):
    import recnet

    model = recnet.compile_source(text, file="models/parity.rn")
    model.prepare(recnet.read(terms))
    model.save(tmp_path / "parity.safetensors")
    python(WARM_START, tmp_path / "parity.safetensors", terms)
    assert python(WARM_START, tmp_path / "parity.safetensors", terms).splitlines() == ["6", "[]"]


def test_the_request_follows_all_that_the_result_depends_on(text, tmp_path, monkeypatch, wrapper):
    requests = []

    def note(text=text, file="parity.rn", constants=(), dtype=None):
        library._sources_digest.cache_clear()
        requests.append(library._request(text, file, dict(constants), dtype, find_toolchain()))

    note()
    note(text=text + "\n")
    note(file="other.rn")
    note(constants={"n": 5})
    note(dtype="float64")
    monkeypatch.setattr(recnet_dsl.limits, "operations", 10)
    note()
    monkeypatch.setenv("CFLAGS", "-g")
    note()
    for script in ("", "# upgraded"):
        monkeypatch.setenv("CC", wrapper(script))
        note()
    monkeypatch.setattr(cpu, "_cpuinfo", lambda: {"flags": "sse2"})
    note()
    monkeypatch.setattr(library, "_PACKAGES", (tmp_path,))
    for name, content in [("a.py", "1"), ("a.py", "2"), ("a.h", ""), ("a.pxd", ""), ("a.lark", "")]:
        (tmp_path / name).write_text(content)
        note()
    assert len(set(requests)) == len(requests)


def test_an_edit_to_recnet_generates_again_but_builds_only_what_changed(text, warm, monkeypatch):
    monkeypatch.setattr(build, "build", lambda *_: pytest.fail("the C compiler ran"))
    load_library(text, **OPTIONS)
    entries = len(list(warm.root.glob("index/*")))
    monkeypatch.setattr(library, "_sources_digest", lambda packages: "edited")
    load_library(text, **OPTIONS)
    assert len(list(warm.root.glob("index/*"))) == 2 * entries > 0
    assert len(list(warm.root.glob("builds/*"))) == 1


def test_the_default_dtype_is_found_by_its_name_too(text, warm, monkeypatch):
    load_library(text, **OPTIONS)
    monkeypatch.setattr(library, "_translate", lambda *_: pytest.fail("the model was translated again"))
    assert load_library(text, **OPTIONS | {"dtype": "float32"}).dtype == "float32"


def test_a_binary_that_was_cut_short_is_built_again(text, copied_builds, warm):
    (binary,) = warm.root.glob("builds/*/*.so")
    whole = binary.read_bytes()
    binary.write_bytes(whole[: len(whole) // 3])
    assert load_library(text, **OPTIONS).signature.name == "Parity"
    assert binary.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_reported_and_passed_by(text, copied_builds, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(RuntimeWarning, match="file/cache cannot be used.*RECNET_CACHE"):
        assert load_library(text, **OPTIONS).signature.name == "Parity"

    monkeypatch.setattr(library, "_temporary_cache", lambda: Cache(tmp_path / "file" / "temporary"))
    with pytest.raises(BuildError, match="nor can a temporary folder"):
        load_library(text, **OPTIONS)


def test_a_mistake_in_the_model_is_reported_before_a_missing_compiler(text, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(ModelError):
        load_library(text + "edge h -> nowhere\n", **OPTIONS)
    with pytest.raises(BuildError, match="no C compiler"):
        load_library(text, **OPTIONS)


def test_an_unknown_dtype(text):
    with pytest.raises(RecnetError, match="float16"):
        load_library(text, **OPTIONS | {"dtype": "float16"})


def test_a_users_text_reaches_no_command_and_stays_a_comment(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = "-o odd $(touch made) '\"\nraise SystemExit\r\udcff.rn"
    built, _ = obtain_build(text + "# cython: no_such_directive=1\n", **OPTIONS | {"file": file})
    assert "odd" not in (built.folder / "build.log").read_text()
    assert not [line for line in built.source.splitlines() if line.startswith("raise SystemExit")]
    assert not list(tmp_path.iterdir())


def test_the_place_of_the_cache(tmp_path, monkeypatch):
    assert cache_folder() == Path(__file__).resolve().parents[2] / ".recnet_cache", "the tests have their own"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RECNET_CACHE", "~/mine")
    assert cache_folder() == tmp_path / "mine"
    monkeypatch.setitem(os.environ, "RECNET_CACHE", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert cache_folder().is_relative_to(tmp_path)
    assert cache_folder().name == "recnet"
