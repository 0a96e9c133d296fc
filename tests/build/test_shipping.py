"""Packages of fitted models: their instruction sets, their wheels and their stubs."""

import importlib.util
import inspect
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from email import message_from_bytes
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

import recnet
import recnet_dsl
from recnet import library
from recnet.cli import main
from recnet.compiler.build import cpu
from recnet.compiler.build.toolchain import portable_toolchains
from recnet.packaging.stubs import stub
from recnet.packaging.writing import write_fitted
from recnet.storage import load_saved

ROOT = Path(__file__).resolve().parents[2]
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the instruction sets are x86's")

SSE = ["sse2", "pni", "ssse3", "sse41", "sse42", "popcnt"]
HASWELL = [*SSE, "avx", "avx2", "fma", "bmi1", "bmi2", "f16c", "abm", "movbe"]
SKYLAKE = [*HASWELL, "avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq"]
CPUS = {
    "opteron": (["sse2"], "baseline"),
    "sandy bridge": ([*SSE, "avx"], "baseline"),
    "haswell": (HASWELL, "avx2"),
    "knights landing": ([*HASWELL, "avx512f", "avx512cd"], "avx2"),
    "skylake": (SKYLAKE, "avx512"),
}
PREDICT = """
import json, sys
import recnet, shipped

print(json.dumps(shipped.Model().predict_proba(recnet.read(sys.argv[1]))["label"].tolist()))
"""
USER = """
import recnet
from shipped import Model

data = recnet.read("data.terms")
model: recnet.Model = Model(threads=1)
print(Model().predict(data, given=[])["label"].shape, Model.load("file").states(data)["h"].mean())
"""


def compile_(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, ["compile", *map(str, arguments)], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def model_class(folder):
    spec = importlib.util.spec_from_file_location("shipped", folder / "__init__.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Model


def run(*command, folder=None):
    return subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def fitted(text, terms, tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "shipped.safetensors"
    model = recnet.compile_source(text, file="parity.rn", seed=5, backend="reference")
    model.fit(recnet.read(terms), epochs=3)
    model.save(path)
    return path


@pytest.fixture(scope="module")
def expected(fitted, terms):
    return recnet.load(fitted, backend="reference").predict_proba(recnet.read(terms))["label"]


@pytest.fixture
def package(fitted, tmp_path):
    assert compile_(fitted, "-o", tmp_path / "out").stdout == f"{tmp_path / 'out' / 'shipped'}\n"
    return tmp_path / "out" / "shipped"


def test_each_model_starts_from_the_fit(package, fitted, terms, monkeypatch, tmp_path):
    cls, data, saved = model_class(package), recnet.read(terms), recnet.load(fitted, backend="reference")
    trained = cls(seed=1)
    trained.fit(data, epochs=1)
    trained.save(tmp_path / "trained")
    cls().save(tmp_path / "fresh")
    assert (tmp_path / "fresh").read_bytes() == fitted.read_bytes()
    assert cls().alphabets == saved.alphabets
    assert cls.load(tmp_path / "trained").objective(data) == trained.objective(data) != cls().objective(data)

    monkeypatch.syspath_prepend(package.parent)
    model = importlib.import_module("shipped").Model()
    try:
        assert pickle.loads(pickle.dumps(model)).objective(data) == model.objective(data)
    finally:
        del sys.modules["shipped"]


@on_x86
@pytest.mark.parametrize(("flags", "target"), CPUS.values(), ids=CPUS)
def test_a_cpu_gets_the_widest_binary_that_it_can_run(package, terms, expected, monkeypatch, flags, target):
    receipt = json.loads((package / f"build-{target}.json").read_text())
    if cpu.missing(receipt["ingredients"]["features"]):
        pytest.skip(f"this CPU cannot run {target}")
    monkeypatch.setattr(cpu, "_listed", lambda: flags)
    monkeypatch.setenv("CC", "false")
    cls = model_class(package)
    assert Path(cls._library.module.__file__).name == receipt["binary"]
    np.testing.assert_allclose(cls().predict_proba(recnet.read(terms))["label"], expected, atol=1e-6)


@on_x86
@pytest.mark.full
@pytest.mark.parametrize("name", ["tree_lstm", "bottom_up_tree"])
def test_every_binary_of_a_larger_model_agrees_with_the_interpreter(name, tmp_path, monkeypatch):
    (tmp_path / "trees.ptb").write_text("(4 (3 good) (2 film))\n(1 (2 not) (3 (3 good) (2 acting)))\n")
    data = recnet.read(tmp_path / "trees.ptb")
    text = library.text(name).replace("symbol", "label")
    model = recnet.compile_source(text, backend="reference")
    model.prepare(data)
    model.save(tmp_path / "large.safetensors")
    compile_(tmp_path / "large.safetensors", "-o", tmp_path)
    expected, binaries = model.gradient(data), set()
    runnable = [flags for flags in (["sse2"], HASWELL, SKYLAKE) if not cpu.missing(flags)]
    for flags in runnable:
        monkeypatch.setattr(cpu, "_listed", lambda flags=flags: flags)
        cls = model_class(tmp_path / "large")
        binaries.add(cls._library.module.__file__)
        for parameter, gradient in cls().gradient(data).items():
            np.testing.assert_allclose(gradient, expected[parameter], atol=1e-5, rtol=1e-4)
    assert len(binaries) == len(runnable)


@on_x86
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
def test_no_binary_has_wider_instructions_than_it_says(package):
    def code(target):
        binary = package / json.loads((package / f"build-{target}.json").read_text())["binary"]
        return subprocess.run(["objdump", "-d", binary], capture_output=True, text=True, check=True).stdout

    baseline, avx2 = code("baseline"), code("avx2")
    assert "\tvmov" not in baseline and "%ymm" not in baseline
    assert "vfmadd" in avx2 and "%zmm" not in avx2 and "{%k" not in avx2


@on_x86
def test_an_old_cpu_builds_for_newer_ones_without_running_them(fitted, store, tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(cpu, "_listed", lambda: SSE)
    monkeypatch.setattr(
        "recnet.compiler.build.library._translate", lambda *_: ("answer = 42", {"dtype": "float32"})
    )
    monkeypatch.setattr("recnet.runtime.library.Build.load", lambda build: loaded.append(build))
    builds, _ = recnet.compiler.build.library.obtain_builds(
        "", file="", constants={}, dtype=None, portable=True
    )
    assert list(builds) == ["avx512", "avx2", "baseline"]
    assert loaded == [builds["baseline"]]


@on_x86
def test_the_cpu_that_the_environment_names_is_left_out(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-march=native -DMINE")
    for toolchain in portable_toolchains().values():
        assert [flag for flag in toolchain.compile_flags if "march" in flag] == ["-march=x86-64"]
        assert "-DMINE" in toolchain.compile_flags


def test_a_wheel_predicts_with_no_compiler_and_no_cache(package, fitted, terms, expected, tmp_path, python):
    write_fitted(load_saved(str(fitted)), package.parent, file="modèle.st", portable=False)
    done = run("build", "--no-isolation", package.parent)  # The sdist, and the wheel from that.
    assert done.returncode == 0, done.stdout + done.stderr
    (wheel,) = package.parent.glob("dist/*.whl")
    (tag,) = parse_wheel_filename(wheel.name)[3]
    assert tag in set(sys_tags()) and tag.platform != "any" and tag.abi != "none"

    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    shutil.rmtree(package.parent)
    (metadata,) = site.glob("*.dist-info/METADATA")
    needs = Requirement(message_from_bytes(metadata.read_bytes())["Requires-Dist"])
    assert needs.name == "recnet" and recnet.__version__ in needs.specifier and "99" not in needs.specifier
    assert {"py.typed", "__init__.pyi"} <= {path.name for path in (site / "modèle").iterdir()}
    assert not list(site.rglob("setup.py"))
    printed = python(PREDICT, terms, PYTHONPATH=site, PATH="", CC="false", RECNET_CACHE=tmp_path / "unused")
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-6)
    assert not (tmp_path / "unused").exists()


def test_a_name_that_no_wheel_can_hold_is_refused_as_data(fitted, tmp_path):
    name = 'it\'s "[x]"\nraise'
    with pytest.warns(RuntimeWarning, match="cannot name the package"):
        folder = write_fitted(load_saved(str(fitted)), tmp_path, file=f"{name}.st", portable=False)
    assert not any("[x]" in path.read_text() for path in folder.iterdir() if path.suffix in (".py", ".toml"))
    assert f"no wheel can hold a package {name!r}" in run("setup", "--version", folder=tmp_path).stderr


@pytest.mark.full
def test_a_project_table_names_the_wheel(package, fitted):
    table = (ROOT / "docs" / "building.md").read_text().partition("```toml")[2].partition("```")[0]
    with (package.parent / "pyproject.toml").open("a") as file:
        file.write(table)
    compile_(fitted, "-o", package.parent)
    done = run("build", "--no-isolation", package.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    (wheel,) = package.parent.glob("dist/acme_reviews-2.1-cp*.whl")
    assert b"Requires-Dist: recnet" in zipfile.ZipFile(wheel).read("acme_reviews-2.1.dist-info/METADATA")
    assert "shipped/fitted.safetensors" in zipfile.ZipFile(wheel).namelist()


@pytest.mark.full
def test_a_new_fit_makes_a_new_version_and_keeps_earlier_wheels(package, fitted, tmp_path):
    shutil.copy(fitted, other := tmp_path / fitted.name)
    model = recnet.load(other, backend="reference")
    name = next(iter(model.params))
    model.params[name] = model.params[name] + 1
    model.save(other)
    for file, option in ((fitted, "--portable"), (other, "--native")):
        compile_(file, "-o", package.parent, option)
        done = run("build", "--no-isolation", "--wheel", "--skip-dependency-check", package)
        assert done.returncode == 0, done.stdout + done.stderr
    wheels = [zipfile.ZipFile(path).namelist() for path in package.glob("dist/shipped-*.whl")]
    counts = sorted(sum(name.endswith(".so") for name in names) for names in wheels)
    assert counts == [1, len(portable_toolchains())]


@pytest.mark.parametrize("name", ["pyproject.toml", "setup.py", "setup.cfg", "__init__.py"])
def test_another_project_is_left_alone(fitted, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = compile_(fitted, "-o", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([name, "shipped"])
    assert (tmp_path / name).read_text() == "mine"
    assert result.stderr == f"to make a wheel: pip wheel --no-deps {tmp_path / 'shipped'}\n"


def test_a_fitted_file_is_known_by_its_content(fitted, text, tmp_path):
    shutil.copy(fitted, tmp_path / "odd.rn")
    compile_(tmp_path / "odd.rn", "-o", tmp_path, "--dtype", "float32", "--set", "n=4")
    compile_("-", "-o", tmp_path, stdin=fitted.read_bytes())
    compile_("-", "-o", tmp_path / "plain", stdin=text)
    assert sorted(path.parent.name for path in tmp_path.rglob("fitted.safetensors")) == ["odd", "parity"]
    assert len(list(tmp_path.glob("plain/parity/*.so"))) == 1


def test_what_cannot_be_packaged_is_refused(fitted, tmp_path):
    out = tmp_path / "out"
    for option in (["--set", "n=5"], ["--dtype", "float64"]):
        assert "is fitted" in compile_(fitted, "-o", out, *option, status=2).stderr
    (tmp_path / "cut.safetensors").write_bytes(fitted.read_bytes()[:-4])
    assert "damaged" in compile_(tmp_path / "cut.safetensors", "-o", out, status=1).stderr
    saved = load_saved(str(fitted))
    for change, cause in (({"tree": []}, "neural tree"), ({"params": {}}, "damaged")):
        with pytest.raises(recnet.ModelError, match=cause):
            write_fitted(replace(saved, **change), out, file="x", portable=True)
    assert not out.exists()


def test_a_package_that_lost_its_fit_does_not_import(package):
    (package / "fitted.safetensors").unlink()
    with pytest.raises(recnet.ModelError, match=r"fitted\.safetensors: cannot be read"):
        model_class(package)


def test_the_stubs_follow_the_methods_and_quote_names(text):
    signature = recnet_dsl.parse(text).signature
    hostile = "']): ...\nimport é"
    variables = tuple(replace(v, name=hostile) if v.name == "h" else v for v in signature.variables)
    exec(stub(replace(signature, variables=variables), "PackagedModel"), namespace := {})
    methods = {name: f for name, f in vars(namespace["Model"]).items() if inspect.isfunction(f)}
    for name, method in methods.items():
        ours, real = (inspect.signature(f).parameters.values() for f in (method, getattr(recnet.Model, name)))
        assert [(p.name, p.kind) for p in ours] == [(p.name, p.kind) for p in real], name
    keys = {name: method.__annotations__["return"].__args__[0] for name, method in methods.items()}
    assert (keys["states"].__args__, keys["predict"].__args__) == ((hostile,), ("label",))


def test_the_stubs_know_the_variances_of_gaussian_states():
    exec(stub(recnet_dsl.parse(library.text("local_level")).signature, "PackagedModel"), namespace := {})
    methods = (getattr(namespace["Model"], name) for name in ("posteriors", "filter", "decode"))
    keys = [method.__annotations__["return"].__args__[0].__args__ for method in methods]
    assert keys == [("level", "level.variance"), ("level", "level.variance"), ("level",)]


@pytest.mark.full
def test_mypy_accepts_a_right_program_and_rejects_a_wrong_one(package, monkeypatch):
    pytest.importorskip("mypy")
    (package.parent / "right.py").write_text(USER)
    (package.parent / "wrong.py").write_text(USER.replace('"label"', '"lable"').replace("=1", '="all"'))
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    options = ["--strict", "--follow-imports=silent", "right.py", "wrong.py", "shipped"]
    lines = run("mypy", *options, folder=package.parent).stdout.splitlines()
    errors = [line.split(": ")[0] for line in lines if ": error:" in line]
    assert errors == ["wrong.py:6", "wrong.py:7"], lines
