"""Models that the compiler's tests build anyway, so that these tests add few builds of their own."""

from tests.compiler.agreement import CASES, structures_for, twins
from tests.support import MODELS


def case(name, data=None, *, count=10, **options):
    """A model of `tests/compiler/cases`: compiled, interpreted, and the data, which is random by default."""
    text = (CASES / f"{name}.rn").read_text(encoding="utf-8")
    data = structures_for(text, count, empty=True) if data is None else data
    return *twins(text, data, file=f"{name}.rn", **options), data


def example(name, size, data=None, *, count=10, **options):
    """The same for an example model."""
    text = (MODELS / f"{name}.rn").read_text(encoding="utf-8")
    data = structures_for(text, count) if data is None else data
    return *twins(text, data, constants={"n": size}, **options), data
