"""Elementwise functions over the whole range of each precision. Subnormal results may be zero."""

import pytest

from tests.runtime.activations import assert_accurate


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_are_within_four_ulp(dtype):
    assert_accurate(dtype)
