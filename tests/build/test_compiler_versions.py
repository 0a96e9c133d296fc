"""The oldest compilers build the kernels, and older ones are refused by name."""

import re
from pathlib import Path

import pytest

from recnet.compiler.build.compiling import write_recipe
from recnet.compiler.build.toolchain import OLDEST, find_toolchain
from recnet.errors import BuildError
from tests.runtime.models import example


def posing_as(family, version):
    """Commands for `wrapper`. An old compiler does not know all of our flags either."""
    macros = f"-U__clang__ -D__GNUC__={version}"
    if family == "Clang":
        macros = f"-D__clang__ -D__clang_major__={version} -D__GNUC__=4"
    refusal = 'case "$*" in *-fvisibility*) echo "error: unknown option"; exit 1;; esac\n'
    return refusal * (version < OLDEST[family]) + f'set -- -w {macros} "$@"'


@pytest.mark.parametrize(("family", "version"), [("GCC", 4), ("GCC", 7), ("Clang", 7)])
def test_an_older_compiler_is_refused(monkeypatch, wrapper, family, version):
    monkeypatch.setenv("CC", wrapper(posing_as(family, version)))
    with pytest.raises(BuildError, match=f"is {family} {version}, but models need GCC 8 or Clang 8"):
        write_recipe("", find_toolchain())


@pytest.mark.parametrize("family", OLDEST)
def test_the_oldest_is_taken_and_named_in_the_manual(monkeypatch, wrapper, family):
    monkeypatch.setenv("CC", wrapper(posing_as(family, OLDEST[family])))
    assert write_recipe("", find_toolchain()).key
    manual = (Path(__file__).parents[2] / "docs/building.md").read_text(encoding="utf-8")
    assert re.search(rf"{family}\s{OLDEST[family]}\b", manual)


def test_dropout_builds_without_the_builtin_that_gcc_8_lacks(monkeypatch):
    monkeypatch.setenv("CPPFLAGS", "-D__builtin_convertvector=no_such_builtin")
    model, _, data = example("tagger", 7)
    assert model.fit(data, epochs=1).objective[0] < 0
