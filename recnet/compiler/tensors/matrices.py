"""Functions of square matrices."""

from recnet.compiler.ir.indices import calc, product
from recnet.compiler.ir.statements import CFunction
from recnet.compiler.tensors.tensor import Tensor, kernel

_WHITEN = CFunction("whiten", "covariance.h", adjoints=("whiten_backward",), singular=False)


def whiten(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of a covariance's lower Cholesky factor, and that inverse's log determinant."""
    order, entries = covariance.shape[-1], covariance.size
    size, scratch = calc("add", entries, 2), product(2, entries)
    result = kernel(_WHITEN, [covariance], size, sizes=(order,), scratch=scratch)
    result.part(calc("add", entries, 1), ()).refuse("a covariance is not positive definite")
    return result.part(0, covariance.shape), result.part(entries, ())
