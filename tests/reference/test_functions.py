"""The interpreter's functions against SciPy, mpmath and finite differences."""

from functools import partial

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special, stats

from recnet.reference import matrices
from recnet.reference import operations as ops
from recnet.reference.functions import FUNCTIONS, Options, attend
from recnet.reference.operations import apply
from recnet.reference.undefined import Undefined
from tests.reference.differences import assert_equal_to_differences, assert_gradients_at, computed, gradients

POINTS = np.array([-30.3, -2.5, -1e-9, 1e-3, 0.7, 9.99, 10.5, 300.0])


def call(name, axis=None, shape=()):
    return partial(FUNCTIONS[name], Options(axis, shape))


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("sin", np.sin),
        ("cos", np.cos),
        ("expm1", special.expm1),
        ("lgamma", special.gammaln),
        ("erf", special.erf),
        ("gelu", lambda x: x * stats.norm.cdf(x)),
        ("silu", lambda x: x * special.expit(x)),
    ],
)
def test_elementwise_values(op, expected):
    assert_allclose(computed(partial(apply, op), POINTS), expected(POINTS), rtol=1e-12)


def test_digamma_and_the_poles_of_lgamma():
    points = np.array([*POINTS, 1e-300, 1e5, 1e15, 1e300])
    assert_allclose(gradients(partial(apply, "lgamma"), points)[0], special.digamma(points), rtol=1e-13)
    assert_array_equal(computed(partial(apply, "lgamma"), [0, -3, 1e308]), np.inf)


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


ALONG = {"sum": np.sum, "min": np.min, "max": np.max, "mean": np.mean, "logsumexp": special.logsumexp}
CALLS = [
    *[(name, axis, partial(f, axis=axis), [(2, 3, 2)]) for name, f in ALONG.items() for axis in (None, 0, 1)],
    ("softmax", None, partial(special.softmax, axis=-1), [(2, 3)]),
    ("log_softmax", None, partial(special.log_softmax, axis=-1), [(2, 3)]),
    ("cumsum", None, partial(np.cumsum, axis=-1), [(2, 3)]),
    ("layer_norm", None, normalised, [(2, 3)]),
    ("layer_norm", None, normalised, [(3,)]),
    ("sqdist", None, lambda rows, x: ((rows - x) ** 2).sum(-1), [(2, 3), (3,)]),
    ("broadcast", None, lambda x: np.broadcast_to(x, (2, 3, 4)), [(3, 1)]),
    ("reshape", None, lambda x: x.reshape(3, 2), [(2, 3)]),
    ("eye", None, lambda: np.eye(3), []),
    *[("matmul", None, np.matmul, [a, b]) for a in [(3,), (4, 3), (2, 4, 3)] for b in [(3, 2), (2, 3, 2)]],
    ("transpose", None, lambda x: x.transpose(0, 2, 1), [(2, 2, 3)]),
    ("diag", None, np.diag, [(3,)]),
    ("diag", None, np.diag, [(3, 3)]),
    ("outer", None, np.outer, [(2,), (3,)]),
    ("solve", None, linalg.solve, [(3, 3), (3,)]),
    ("solve", None, linalg.solve, [(3, 3), (3, 2)]),
    ("logdet", None, lambda x: np.log(abs(linalg.det(x))), [(2, 3, 3)]),
    ("expm", None, linalg.expm, [(2, 3, 3)]),
]


@pytest.mark.parametrize(("name", "axis", "expected", "shapes"), CALLS)
def test_values_and_gradients(name, axis, expected, shapes):
    arrays = [np.random.default_rng(seed).normal(size=shape) for seed, shape in enumerate(shapes)]
    function = call(name, axis, np.shape(expected(*arrays)))
    assert_allclose(computed(function, *arrays), expected(*arrays), rtol=1e-12, strict=True)
    assert_equal_to_differences(function, *shapes)


def test_the_first_of_tied_entries_is_the_argmin_and_the_argmax():
    assert [computed(call(name), [2, 1, 3, 1, 3]) for name in ("argmin", "argmax")] == [1, 2]


def test_logsumexp_of_nothing_is_minus_infinity_and_passes_no_gradient():
    x = np.array([[-np.inf, -np.inf], [-np.inf, 1e9], [1e9, 1e9]])
    assert_allclose(computed(call("logsumexp", 1), x), [-np.inf, 1e9, 1e9 + np.log(2)], rtol=1e-15)
    assert_allclose(gradients(call("logsumexp", 1), x)[0], [[0, 0], [0, 1], [0.5, 0.5]], rtol=1e-15)


def attention(scores, values):
    links = range(len(scores.array))
    return attend([ops.part(scores, k) for k in links], [ops.part(values, k) for k in links])


@pytest.mark.parametrize(("heads", "rest"), [((), ()), ((), (2,)), ((2,), (4,)), ((2,), ())])
def test_attention(heads, rest):
    rng = np.random.default_rng(0)
    scores, values = rng.normal(size=(3, *heads)), rng.normal(size=(3, *heads, *rest))
    expected = (special.softmax(scores, 0).T * values.T).T.sum(0)
    assert_allclose(computed(attention, scores, values), expected, rtol=1e-13)
    assert_gradients_at(attention, scores, values)


def test_a_score_of_minus_infinity_masks_a_link():
    scores, values = np.array([[-np.inf, -np.inf], [0.3, -np.inf]]), np.array([[np.nan, 2], [5, 7]])
    assert_array_equal(computed(attention, scores, values), [5, 0])
    assert_array_equal(gradients(attention, scores, values), [[[0, 0], [0, 0]], [[0, 0], [1, 0]]])


def generator(rates):
    return np.array(rates) - np.diag(np.sum(rates, 1))


@pytest.mark.parametrize(
    "matrix",
    [
        generator([[0, 1e6, 0], [1e-3, 0, 1e-6], [0, 2.0, 0]]),
        generator([[0, 1e5, 1], [1e5, 0, 0], [0, 0, 0]]),
        generator(30 * np.eye(4, k=1)),
        generator(1e-8 * np.eye(6, k=1)),
        np.array([[-49.0, 24], [-64, 31]]),
        np.array([[0, 20.0], [-20, 0]]),
    ],
    ids=["stiff", "stiff and absorbing", "defective", "brief", "cancelling", "turning"],
)
def test_each_entry_of_a_hard_exponential_is_accurate(matrix):
    # Where the widest float is a double, each squaring costs one bit.
    tolerance = max(1e-13, 50 * np.abs(matrix).max() * float(np.finfo(np.longdouble).eps))
    with mpmath.workdps(120):
        exact, step = mpmath.matrix(matrix.tolist()), mpmath.mpf(10) ** -50
        here = mpmath.expm(exact)
        exact[1, 0] += step
        slope = float((mpmath.expm(exact)[0, 1] - here[0, 1]) / step)
    assert_allclose(computed(matrices.expm, matrix), np.array(here.tolist(), float), rtol=tolerance)
    (found,) = gradients(lambda a: ops.part(matrices.expm(a), (0, 1)), matrix)
    assert_allclose(found[1, 0], slope, rtol=10 * tolerance)


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 4]], [[0, 0], [1, 1]], np.arange(1, 10).reshape(3, 3) / 10])
def test_a_singular_system_is_refused(matrix):
    with pytest.raises(Undefined, match="singular"):
        computed(matrices.solve, matrix, np.ones(len(matrix)))


def test_units_do_not_make_a_system_singular():
    matrix = np.array([[2, 1], [1, 3]]) * [[1e-20], [1e20]] * [1e-15, 1]
    assert_allclose(computed(matrices.solve, matrix, matrix @ [1e15, 2]), [1e15, 2], rtol=1e-13)


def test_a_singular_matrix_has_a_log_determinant_of_minus_infinity():
    assert computed(matrices.logdet, [[1, 2], [2, 4]]) == -np.inf


@pytest.mark.parametrize(
    ("chain", "law"),
    [
        ([[1]], [1]),
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[1, 1e-30], [3e-30, 1]], [0.75, 0.25]),
        ([[0.5, 0.5, 0], [0, 0.9, 0.1], [0, 0.3, 0.7]], [0, 0.75, 0.25]),
        ([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], [0, 0, 1]),
    ],
)
def test_stationary_laws(chain, law):
    assert_allclose(computed(call("stationary"), chain), law, rtol=1e-15)


def test_the_stationary_law_is_a_function_of_the_entries_off_the_diagonal():
    chains = np.random.default_rng(0).dirichlet(np.ones(4), (2, 4))
    for chain, law in zip(chains, computed(call("stationary"), chains), strict=True):
        (null,) = linalg.null_space(chain.T - np.eye(4), 1e-12).T
        assert_allclose(law, null / null.sum(), rtol=1e-12)
    assert_gradients_at(call("stationary"), chains)
    assert not gradients(lambda p: ops.part(matrices.stationary(p), 0), chains[0])[0].diagonal().any()


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], "no single stationary law"),
        ([[0.5, 0.4], [0.5, 0.5]], "must be 1, but is 0.9"),
        ([[1.5, -0.5], [0.5, 0.5]], "negative"),
    ],
)
def test_a_chain_without_one_law_is_refused(chain, message):
    with pytest.raises(Undefined, match=message):
        computed(matrices.stationary, chain)


def exact_rates(alpha, count):
    def below(shape, log_x):
        x = mpmath.exp(log_x)
        front = mpmath.exp(shape * log_x - x - mpmath.loggamma(shape + 1))
        return front * mpmath.hyp1f1(1, shape + 1, x, maxterms=10**6)

    def mean_below(level):
        start = special.gammaincinv(float(alpha), level)
        start = mpmath.log(start) if start > 1e-99 else mpmath.log(level) / alpha
        cut = mpmath.findroot(lambda t: mpmath.log(below(alpha, t) / level), (start, start + 1e-9))
        return below(alpha + 1, cut)

    return count * np.diff([0, *[mean_below(k / count) for k in range(1, count)], 1])


@pytest.mark.parametrize("alpha", [1e-3, 0.02, 0.5, 1, 12, 1e3, 1e5, 1.1e7])
def test_gamma_rates_and_their_derivative(alpha):
    with mpmath.workdps(50):
        step = mpmath.mpf(alpha) / 10**18
        rates = exact_rates(mpmath.mpf(alpha), 4)
        slopes = (exact_rates(alpha + step, 4) - rates) / step
    function = call("gamma_rates", shape=(4,))
    assert_allclose(computed(function, alpha), rates.astype(float), rtol=1e-11)
    found = [gradients(lambda a, k=k: ops.part(function(a), k), alpha)[0] for k in range(4)]
    # The last rate is 4 less the others, in which even 50 digits may show no change.
    assert_allclose(found, np.array([*slopes[:3], -slopes[:3].sum()], float), rtol=1e-9)


@pytest.mark.parametrize("alpha", [1e-300, 1e-8, 0.3, 9e6, 1e300, np.inf])
@pytest.mark.parametrize("count", [1, 50])
def test_gamma_rates_rise_and_have_a_mean_of_one(alpha, count):
    rates = computed(call("gamma_rates", shape=(count,)), alpha)
    assert rates.mean() == pytest.approx(1, rel=1e-14)
    assert np.diff(rates, prepend=0).min() > -1e-13
