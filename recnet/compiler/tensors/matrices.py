"""Functions of square matrices, and the two functions of Markov chains. Each is a kernel in doubles.

A kernel may run outside the branch that calls it. So it reports no fault itself, but leaves a flag in its
result.
"""

from recnet.compiler.ir.indices import calc, product
from recnet.compiler.ir.statements import CFunction
from recnet.compiler.ir.terms import IndexExpr
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.tensor import Shape, Tensor, innermost, kernel, mapped

_WHITEN = CFunction("whiten", "covariance.h", adjoints=("whiten_backward",), singular=False)
_ROOT = CFunction("covariance_root", "covariance.h")
_FACTOR = CFunction("lu_factor", "matrices.h", adjoints=(None,))
_SOLVE = CFunction("lu_solve", "matrices.h", adjoints=("lu_solve_to_matrix", None, "lu_solve_to_right"))
_LOGDET = CFunction("lu_logdet", "matrices.h", adjoints=("lu_logdet_backward", None))
_EXPM = CFunction("matrix_exp", "exponential.h", adjoints=("matrix_exp_backward",))
_STATIONARY = CFunction(
    "stationary_law", "stationary.h", adjoints=("stationary_law_backward",), singular=False
)
_GAMMA_RATES = CFunction("gamma_slices", "gamma_rates.h", adjoints=("gamma_slices_backward",), singular=False)


def _plus(size: IndexExpr, more: int) -> IndexExpr:
    return calc("add", size, more)


def whiten(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of a covariance's lower Cholesky factor, and that inverse's log determinant."""
    order, entries = covariance.shape[-1], covariance.size
    result = kernel(_WHITEN, [covariance], _plus(entries, 2), sizes=(order,), scratch=product(2, entries))
    result.part(_plus(entries, 1), ()).refuse("a covariance is not positive definite")
    return result.part(0, covariance.shape), result.part(entries, ())


def covariance_root(covariance: Tensor) -> Tensor:
    """A lower triangular L such that L L' is a covariance that may be singular. It has no derivative."""
    order, entries = covariance.shape[-1], covariance.size
    result = kernel(_ROOT, [covariance], _plus(entries, 1), sizes=(order,), scratch=entries)
    result.part(entries, ()).refuse("a covariance is not positive semidefinite")
    return result.part(0, covariance.shape)


def _factors(matrix: Tensor) -> Tensor:
    """A flag that says whether a matrix is singular, followed by its LU factors.

    The factors have their own kernel, so that a matrix that all nodes share is factored once. No gradient
    passes them: the kernels that read them give the adjoint to the matrix.
    """
    order = matrix.shape[-1]
    doubles = _plus(product(order, _plus(order, 3)), 1)
    return kernel(_FACTOR, [matrix], _plus(product(2, doubles), 2), sizes=(order,), scratch=matrix.size)


@function("solve", costly=True)
def solve(matrix: Tensor, right: Tensor) -> Tensor:
    factors = _factors(matrix.within(innermost([matrix, right])))
    factors.part(0, ()).refuse("the matrix of `solve` is singular")
    sizes, scratch = (right.shape[0], product(*right.shape[1:])), product(2, right.size)
    result = kernel(_SOLVE, [matrix, factors, right], right.size, sizes=sizes, scratch=scratch)
    return result.reshaped(*right.shape)


@function("logdet", costly=True)
def logdet(matrices: Tensor) -> Tensor:
    def each(matrix: Tensor) -> Tensor:
        sources = [matrix, _factors(matrix)]
        return kernel(_LOGDET, sources, 1, sizes=matrix.shape[:1], scratch=matrix.size).reshaped()

    return mapped(each, 2, matrices)


@function("expm", costly=True)
def expm(matrices: Tensor) -> Tensor:
    order = matrices.shape[-1]
    # Six matrices and their tangents are padded to whole tiles. Three vectors follow, all realigned.
    scratch = calc("add", product(12, _plus(order, 3), _plus(order, 7)), _plus(product(3, order), 8))

    def each(matrix: Tensor) -> Tensor:
        return kernel(_EXPM, [matrix], matrix.size, sizes=(order,), scratch=scratch).reshaped(order, order)

    return mapped(each, 2, matrices)


@function("stationary", costly=True)
def stationary(matrices: Tensor) -> Tensor:
    order = matrices.shape[-1]
    scratch = product(2, order, _plus(order, 2))

    def each(matrix: Tensor) -> Tensor:
        result = kernel(_STATIONARY, [matrix], _plus(order, 2), sizes=(order,), scratch=scratch)
        result.part(order, ()).refuse(
            "a row of the matrix of `stationary` is not probabilities that sum to 1"
        )
        result.part(_plus(order, 1), ()).refuse("the chain has no single stationary law")
        return result.part(0, (order,))

    return mapped(each, 2, matrices)


@function("gamma_rates", costly=True)
def gamma_rates(alpha: Tensor, *, shape: Shape) -> Tensor:
    # The result holds the rates, their derivatives and the flag.
    flag = product(2, *shape)
    result = kernel(_GAMMA_RATES, [alpha], _plus(flag, 1), sizes=shape)
    result.part(flag, ()).refuse("the shape of `gamma_rates` is not positive")
    return result.part(0, shape)
