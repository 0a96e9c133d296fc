"""Generated code and the fixed extensions' C compile for ARM's NEON, which this machine need not run."""

import shutil
import subprocess
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

import recnet
import recnet_dsl
from recnet.compiler.build.compiling import build, write_recipe
from recnet.compiler.build.toolchain import find_toolchain
from recnet.compiler.pipeline import generate
from tests.compiler.agreement import CASES
from tests.support import MODELS

pytestmark = pytest.mark.full

GCC = "aarch64-linux-gnu-gcc"
AARCH64 = (183).to_bytes(2, "little")  # In an ELF header.


@pytest.fixture(params=[(GCC,), ("clang", "--target=aarch64-linux-gnu")], ids=["gcc", "clang"])
def compiler(request):
    # Clang uses GCC's C library and linker.
    if not (shutil.which(GCC) and shutil.which(request.param[0])):
        pytest.skip(f"needs {GCC} and {request.param[0]}")
    return request.param


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "model",
    [CASES / "elementwise.rn", CASES / "distributions.rn", MODELS / "tagger.rn", MODELS / "binary_hrm.rn"],
    ids=lambda path: path.stem,
)
def test_a_model(compiler, model, dtype, tmp_path):
    source = generate(recnet_dsl.parse(model.read_text(encoding="utf-8")), dtype).source
    here = find_toolchain()
    flags = tuple(flag for flag in here.compile_flags if not flag.startswith("-m"))
    there = replace(here, compiler=compiler, compile_flags=flags)
    build(replace(write_recipe(source, here), toolchain=there), tmp_path)
    (binary,) = tmp_path.glob("model-*")
    assert binary.read_bytes()[18:20] == AARCH64


def test_the_threads_and_pages(compiler):
    runtime = Path(recnet.__file__).parent / "runtime"
    source = "".join(f"#include <{name}>\n" for name in ("Python.h", "team.h", "pages.h"))
    source += "int f(void) { RELAX(); return float_mode(); }"
    command = [*compiler, f"-I{runtime}", f"-I{sysconfig.get_path('include')}", "-S", "-xc", "-", "-o", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert (done.returncode, "fpcr" in done.stdout.lower()) == (0, True), done.stderr
