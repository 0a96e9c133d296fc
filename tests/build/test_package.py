import importlib
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import package as packages
from recnet.compiler.build import cpu
from recnet.package import write_package
from recnet.runtime.library import Build

TRAIN = """
import sys
import recnet
from parity import Model

model, data = Model(seed=3, threads=1), recnet.read(sys.argv[1])
model.fit(data, epochs=2)
print(model.objective(data).hex(), [name for name in ("lark", "sympy", "Cython") if name in sys.modules])
"""


@pytest.fixture
def write(text, tmp_path):
    def write(file="models/parity.rn", constants=None):
        return write_package(text, tmp_path / "out", file=file, constants=constants, dtype=None)

    return write


@pytest.fixture
def fresh_import(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "out")

    def load():
        sys.modules.pop("parity", None)
        return importlib.import_module("parity").Model

    yield load
    sys.modules.pop("parity", None)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_moved_package_trains_with_no_compiler_and_no_cache(text, terms, write, tmp_path, python):
    folder = write()
    assert folder == tmp_path / "out" / "parity"
    (binary,) = folder.glob("*.so")
    assert sorted(path.name for path in folder.iterdir() if path != binary) == [
        *("__init__.py", "__init__.pyi", "build.json", "model.json", "model.pyx", "py.typed"),
        *("pyproject.toml", "setup.py", "wheel.json"),
    ]
    moved = shutil.move(tmp_path / "out", tmp_path / "moved")
    printed = python(TRAIN, terms, PYTHONPATH=moved, PATH="", CC="false", RECNET_CACHE=tmp_path / "unused")

    model, data = recnet.compile_source(text, file="parity.rn", seed=3, threads=1), recnet.read(terms)
    model.fit(data, epochs=2)
    assert printed == f"{model.objective(data).hex()} []"
    assert not (tmp_path / "unused").exists()


def test_compiling_a_package_leaves_every_unit_in_the_cache(text, terms, write, monkeypatch):
    write()
    monkeypatch.setattr(
        "recnet.compiler.build.library._load_unit", lambda *_: pytest.fail("a unit is lacking")
    )
    model, data = recnet.compile_source(text, file="parity.rn"), recnet.read(terms)
    model.fit(data, epochs=1)
    assert len(model.sample(data, seed=0)) == len(data)


def test_its_model_is_saved_loaded_and_pickled(text, terms, write, fresh_import, tmp_path):
    write()
    model, data = fresh_import()(seed=1), recnet.read(terms)
    assert isinstance(model, recnet.Model)
    model.prepare(data)
    model.save(tmp_path / "own")
    for twin in (type(model).load(tmp_path / "own"), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model)
        np.testing.assert_array_equal(twin.log_likelihood(data), model.log_likelihood(data))

    other = recnet.compile_source(text, constants={"n": 5}, backend="reference")
    other.prepare(data)
    other.save(tmp_path / "other")
    with pytest.raises(recnet.ModelError, match="another model"):
        type(model).load(tmp_path / "other")


def test_a_package_is_replaced_while_its_predecessor_is_in_use(terms, write, fresh_import, tmp_path):
    data = recnet.read(terms)
    write()
    old = fresh_import()()
    folder = write(constants={"n": np.int64(5)})
    new = fresh_import()()
    for model, n in ((old, 4), (new, 5)):
        model.prepare(data)
        assert model.states(data)["h"].shape[1] == n
    assert sorted(path.name for path in folder.parent.iterdir()) == ["parity", "pyproject.toml", "setup.py"]
    assert len(list(folder.glob("*.so"))) == 1


@pytest.mark.parametrize("foreign", ["parity", "parity/notes.txt", "parity/__init__.py"])
def test_what_is_foreign_is_never_replaced(write, tmp_path, foreign):
    path = tmp_path / "out" / foreign
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(recnet.RecnetError, match=r"cannot write .*parity"):
        write()
    assert contents(tmp_path) == {path: b"mine"}


@pytest.mark.parametrize("name", ["weights.safetensors", "fitted.safetensors", "pyproject.toml"])
def test_a_file_that_was_added_to_a_package_or_edited_is_not_lost(write, tmp_path, name):
    (write() / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(recnet.RecnetError, match=name):
        write()
    assert contents(tmp_path) == before


def test_a_failure_at_the_last_step_leaves_the_earlier_package(write, tmp_path, monkeypatch):
    write()
    before, rename, failures = contents(tmp_path), Path.rename, [OSError(28, "No space left on device")]

    def failing(path, target):
        if target.name == "parity" and failures:
            raise failures.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(recnet.RecnetError, match="disk is full"):
        write()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stem", ["tree-lstm", "lambda"])
def test_a_stem_that_is_no_identifier_is_built_with_advice(write, tmp_path, monkeypatch, stem):
    with pytest.warns(RuntimeWarning, match=rf"import_module\('{stem}'\)"):
        assert write(f"{stem}.rn") == tmp_path / "out" / stem
    monkeypatch.syspath_prepend(tmp_path / "out")
    assert isinstance(importlib.import_module(stem).Model(), recnet.Model)
    del sys.modules[stem]


def test_a_stem_with_a_dot_must_be_renamed(write):
    with pytest.warns(RuntimeWarning, match="help: rename its folder, as to `a_b`"):
        assert write("a.b.rn").name == "a.b"


def test_a_stem_of_dots_names_no_package(write, tmp_path):
    with pytest.raises(recnet.RecnetError, match="dots"):
        write("...rn")
    assert not list(tmp_path.iterdir())


def test_a_text_from_no_file_is_named_after_its_model(write):
    assert write("<stdin>").name == "parity"


def other_cpu(folder, monkeypatch):
    # Only the package's own check sees it: the real compiler builds for the real CPU.
    answers, missing = [["avx2"]] * 2, cpu.missing
    monkeypatch.setattr(cpu, "missing", lambda features: answers.pop() if answers else missing(features))
    return "this CPU lacks"


def other_python(folder, monkeypatch):
    monkeypatch.setattr(packages, "SUFFIX", ".cpython-399-riscv64-linux-gnu.so")
    return "another Python"


def other_recnet(folder, monkeypatch):
    monkeypatch.setattr(recnet.runtime, "ABI", recnet.runtime.ABI + 1)
    return "another recnet"


def cut_binary(folder, monkeypatch):
    (binary,) = folder.glob("*.so")
    binary.write_bytes(binary.read_bytes()[:9000])
    return "is damaged"


@pytest.mark.parametrize("change", [other_cpu, other_python, other_recnet, cut_binary])
def test_a_binary_that_cannot_run_here_is_never_loaded(write, fresh_import, monkeypatch, change):
    folder = write()
    cause, loaded, load = change(folder, monkeypatch), [], Build.load
    monkeypatch.setattr(Build, "load", lambda build: loaded.append(build.folder) or load(build))

    with monkeypatch.context() as without:
        without.setenv("CC", "no-such-compiler")
        with pytest.raises(recnet.BuildError, match=f"(?s){cause}.*recnet compile.*no C compiler"):
            fresh_import()
    with pytest.warns(RuntimeWarning, match=f"{cause}.*rebuilt"):
        assert fresh_import()().network.signature.name == "Parity"
    assert loaded
    assert folder not in loaded


def test_a_package_without_its_text_says_so(write, fresh_import):
    (write() / "model.json").write_text("{")
    with pytest.raises(recnet.BuildError, match=r"model\.json is damaged"):
        fresh_import()


def test_a_package_of_the_first_release_is_rebuilt_from_its_text(
    text, terms, fresh_import, tmp_path, monkeypatch
):
    """The sample is what recnet 0.1.0 wrote with `--set n=3`, less the files of its binary."""
    folder = shutil.copytree(Path(__file__).parent / "first_release", tmp_path / "out" / "parity")
    with monkeypatch.context() as without:
        without.setenv("CC", "false")
        with pytest.raises(recnet.BuildError, match=r"(?s)another recnet.*recnet compile.*install GCC"):
            fresh_import()
    with pytest.warns(RuntimeWarning, match="another recnet.*rebuilt.*recnet compile"):
        model, data = fresh_import()(seed=2), recnet.read(terms)
    expected = recnet.compile_source(text, constants={"n": 3}, seed=2, backend="reference")
    for each in (model, expected):
        each.prepare(data)
    np.testing.assert_allclose(model.states(data)["h"], expected.states(data)["h"], atol=1e-6)
    assert write_package(text, folder.parent, file="parity.rn", constants=None, dtype=None) == folder
