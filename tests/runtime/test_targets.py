"""The kernels at other vector widths, and under Clang."""

import platform
import shutil
from pathlib import Path

import pytest

from tests.compiler.agreement import assert_agree, assert_close
from tests.runtime.activations import assert_accurate
from tests.runtime.models import case, example

TARGETS = [
    (compiler, march)
    for compiler in ("gcc", "clang")
    for march in ("x86-64", "haswell", "native")
    if (compiler, march) != ("gcc", "native")
]
each_target = pytest.mark.parametrize("target", TARGETS, indirect=True, ids="-".join)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


@pytest.fixture
def target(request, monkeypatch):
    compiler, march = request.param
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    if march != "native" and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 processor")
    processor = Path("/proc/cpuinfo")
    if march == "haswell" and not (processor.exists() and " avx2" in processor.read_text()):
        pytest.skip("needs AVX2")
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("CFLAGS", "" if march == "native" else f"-march={march}")


@pytest.mark.parametrize("target", [("gcc", "haswell")], indirect=True, ids="-".join)
def test_the_commonest_target(target):
    assert_agree(*case("products", count=20, dtype="float32"))


@pytest.mark.full
@each_target
@each_dtype
@pytest.mark.parametrize("name", ["products", "elementwise", "distributions"])
def test_values_and_gradients(target, dtype, name):
    assert_agree(*case(name, count=20, dtype=dtype))


@pytest.mark.full
@each_target
@each_dtype
def test_functions(target, dtype):
    assert_accurate(dtype)


@pytest.mark.full
@each_target
def test_training_with_dropout_equals_that_of_the_default_build(target, monkeypatch):
    def fitted():
        model, _, data = example("tagger", 7, count=20)
        model.fit(data, epochs=2, batch_size=8, optimizer="adam", weight_decay=0.01, clip=1)
        return dict(model.params)

    found = fitted()
    monkeypatch.undo()
    assert_close(found, fitted(), 1e-9)
