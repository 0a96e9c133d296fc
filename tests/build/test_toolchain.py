import os
import shutil
import sysconfig

import pytest

from recnet.compiler.build import cpu, toolchain
from recnet.compiler.build.compiling import write_recipe
from recnet.compiler.build.library import build_source
from recnet.compiler.build.toolchain import find_toolchain
from recnet.errors import BuildError

x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86-64 targets")


def refusal(store):
    with pytest.raises(BuildError) as caught:
        build_source("answer = 42\n", find_toolchain(), store)
    assert not list(store.root.glob("builds/*"))
    return str(caught.value)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PATH", "", "none of cc, gcc and clang is on PATH"),
        ("CC", "no-such-compiler -m64", "CC names `no-such-compiler`"),
        ("CC", "false", "does not work: it ended with status 1"),
        ("CC", "true", "is no C compiler"),
    ],
)
def test_without_a_compiler_the_error_says_what_to_do(store, monkeypatch, variable, value, cause):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(variable, value)
    message = refusal(store)
    assert cause in message
    assert "install GCC or Clang" in message
    assert 'backend="reference"' in message


def test_without_python_headers_the_error_says_what_to_do(store, monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    message = refusal(store)
    assert "Python.h" in message
    assert "-dev" in message
    assert 'backend="reference"' in message
    assert not list(store.root.glob("work/*"))


def test_a_bad_flag_is_reported_in_the_compilers_words(store, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-fno-such-thing")
    assert "-fno-such-thing" in refusal(store)


def test_flags_that_cannot_be_split(store, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-DNAME='open")
    assert "CFLAGS cannot be split" in refusal(store)


@pytest.mark.parametrize("variable", ["CC", "CPPFLAGS", "CFLAGS", "LDFLAGS"])
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"])
def test_fast_math_is_refused_by_name(store, monkeypatch, variable, flag):
    monkeypatch.setenv(variable, f"cc {flag}" if variable == "CC" else f"-g {flag}")
    assert f"{variable} holds `{flag}`" in refusal(store)


def test_fast_math_inside_a_wrapper_is_refused(store, monkeypatch, wrapper):
    monkeypatch.setenv("CC", wrapper('set -- "$@" -ffast-math'))
    assert "fast math switched on" in refusal(store)


def test_inherited_flags_come_last(monkeypatch):
    monkeypatch.setenv("CC", "cc -pthread")
    monkeypatch.setenv("CFLAGS", "-O1 '-DNOTE=two words'")
    monkeypatch.setenv("LDFLAGS", "-s")
    found = find_toolchain()
    assert found.compiler == (shutil.which("cc"), "-pthread")
    assert found.compile_flags[:2] == ("-O3", "-fno-math-errno")
    assert found.compile_flags[-2:] == ("-O1", "-DNOTE=two words")
    assert found.link_flags[-1] == "-s"


@pytest.mark.parametrize(
    ("platform", "machine", "inherited", "expected"),
    [
        ("linux", "x86_64", (), ("-march=native", "-mprefer-vector-width=512")),
        ("linux", "x86_64", ("-march=haswell",), ("-mprefer-vector-width=512",)),
        ("darwin", "x86_64", (), ("-march=native", "-mprefer-vector-width=512")),
        ("linux", "aarch64", (), ("-mcpu=native",)),
        ("linux", "aarch64", ("-march=armv8-a",), ()),
        ("darwin", "arm64", (), ()),
        ("linux", "riscv64", (), ()),
    ],
)
def test_target_flags(platform, machine, inherited, expected):
    assert toolchain._target_flags(platform, machine, inherited) == expected


@x86
@pytest.mark.parametrize(
    ("target", "features"),
    [("x86-64", []), ("nehalem", ["pni", "popcnt", "sse41", "sse42", "ssse3"])],
)
def test_a_chosen_target_needs_only_its_own_features(monkeypatch, target, features):
    monkeypatch.setenv("CFLAGS", f"-march={target}")
    assert write_recipe("", find_toolchain()).ingredients["features"] == features


@x86
def test_a_target_beyond_this_cpu_is_refused(store, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-mavx512f -mxop")  # No CPU has both.
    assert "this CPU lacks" in refusal(store)


def test_a_feature_is_missing_if_the_system_or_the_cpu_denies_it(monkeypatch):
    wanted = ["avx2", "avx512f", "sse41"]
    monkeypatch.setattr(cpu, "_cpuinfo", lambda: {"flags": "sse4_1 avx512f"})
    monkeypatch.setattr(cpu, "_probed", lambda: {"avx512f": False})
    assert cpu.missing(wanted) == ["avx2", "avx512f"]
    monkeypatch.setattr(cpu, "_cpuinfo", dict)
    assert cpu.missing(wanted) == ["avx512f"]


@x86
def test_numpy_still_tells_what_the_cpu_has():
    assert cpu._probed()["pni"]
