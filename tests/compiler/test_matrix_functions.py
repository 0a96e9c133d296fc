"""The compiled matrix functions against SciPy and mpmath, with their gradients and their faults."""

import re

import mpmath
import numpy as np
import pytest
from scipy import linalg, special, stats

import recnet
from tests.compiler.agreement import assert_slopes

N, LONG = 5, 19
# Each argument is an input plus a parameter, so the parameter's gradient is the function's adjoint. `gate`
# can make all arguments NaN.
TEXT = f"""model Matrices over sequences
const n = {N}
input A, S, Q, P, W : real[n, n]
input b : real[n]
input B : real[n, 6]
input L : real[{LONG}, {LONG}]
input alpha, gate : real
param dA, dS, dQ, dP : real[n, n] = 0
param db : real[n] = 0
param dB : real[n, 6] = 0
param dL : real[{LONG}, {LONG}] = 0
param dalpha : real = 0
param shared : real[2, 2] = [[2, 1], [0, 3]]
param stack : real[3, 2, 2]
state x, law : real[n]
state X : real[n, 6]
state E : real[n, n]
state far : real[{LONG}, {LONG}]
state volume : real
state rates : real[4]
state z : real[2]
state each : real[3, 2, 2]
state laws : real[3, 2]
state volumes : real[3]
let one = sqrt(gate)
x = solve(A * one + dA, b + db)
X = solve(A * one + dA, B + dB)
volume = logdet(S * one + dS)
E = expm(Q * one + dQ)
far = expm(L + dL)
law = stationary(P * one + dP - stop_gradient(diag(sum(dP, axis = 1))))
rates = gamma_rates(alpha * one + dalpha, 4)
z = if alpha > 2 then solve(shared, [1, alpha] + q^-1 z) else [0, 1]
each = expm(stack * gate)
laws = stationary(softmax(stack * gate))
volumes = logdet(stack * gate)
penalty -(W[0] @ (x + law) + sum(W @ X) + volume + sum(W * E) + W[0][0:4] @ rates + far[0, {LONG - 1}])
penalty -(z @ z + sum(each * each) + sum(laws * laws) + volumes @ [1, 2, 3])
"""
RANDOM = np.random.default_rng(0)
ORDINARY = {
    **{name: RANDOM.normal(size=(N, N)) for name in "ASQW"},
    "P": RANDOM.dirichlet(np.ones(N), N),
    "b": RANDOM.normal(size=N),
    "B": RANDOM.normal(size=(N, 6)),
    "L": RANDOM.normal(size=(LONG, LONG)) / 4,
    "alpha": 0.5,
    "gate": 1.0,
}
STACK = RANDOM.normal(size=(3, 2, 2))


def steps(*changes, structures=1):
    """A sequence with a step for each dictionary of changes, as the last of `structures`."""
    runs = [[{}] * len(changes)] * (structures - 1) + [changes]
    return recnet.Structures.from_sequences(
        [
            {name: [np.asarray(step.get(name, x), float) for step in run] for name, x in ORDINARY.items()}
            for run in runs
        ]
    )


@pytest.fixture(scope="module", params=[pytest.param("float32", marks=pytest.mark.full), "float64"])
def model(request):
    model = recnet.compile_source(TEXT, dtype=request.param, file="matrices.rn", threads=1)
    model.prepare(steps({}))
    model.params["stack"] = STACK
    return model


def at(model, **changes):
    """The states at one node."""
    return {name: values[0] for name, values in model.states(steps(changes)).items()}


def adjoint(model, name, **changes):
    return model.gradient(steps(changes), objective=True)[f"d{name}"]


def rounded(model, array):
    return np.asarray(array, model.dtype).astype(float)


def assert_entries(found, expected, tolerance=2e-12):
    """Each entry is relatively accurate, to `tolerance` or to the rounding of float32. Zeros are exact."""
    info = np.finfo(found.dtype)
    np.testing.assert_allclose(found, expected, max(tolerance, 4 * info.eps), 1e4 * info.tiny)
    assert not found[np.asarray(expected) == 0].any()


def assert_near(found, expected):
    assert abs(found - expected).max() <= 300 * np.finfo(found.dtype).eps * abs(expected).max()


def generator(rates):
    rates = rates - np.diag(np.diag(rates))
    return rates - np.diag(rates.sum(1))


def precise(matrix, *, balanced=False):
    """The matrix in mpmath. If `balanced`, its diagonal makes each row sum to zero exactly."""
    found = mpmath.matrix(matrix.tolist())
    for i in range(len(matrix) * balanced):
        found[i, i] = -sum(found[i, j] for j in range(len(matrix)) if j != i)
    return found


def floats(matrix):
    return np.array(matrix.tolist(), float)


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(80):
        yield


def test_ordinary_values_and_adjoints(model):
    a, s, q, w, b, wide, long = (rounded(model, ORDINARY[name]) for name in "ASQWbBL")
    found, gradient = at(model), model.gradient(steps({}), objective=True)
    assert_near(found["x"], linalg.solve(a, b))
    assert_near(found["X"], linalg.solve(a, wide))
    assert_near(found["volume"], np.log(abs(linalg.det(s))))
    assert_near(found["E"], linalg.expm(q))
    assert_near(found["far"], linalg.expm(long))
    assert_near(found["law"], found["law"] @ ORDINARY["P"])
    assert found["rates"] == pytest.approx([0.033388, 0.251916, 0.820268, 2.894428], abs=1e-6)
    pulled, summed = linalg.solve(a.T, w[0]), linalg.solve(a.T, w.sum(0))
    assert_near(gradient["db"], pulled)
    assert_near(gradient["dB"], np.outer(summed, np.ones(6)))
    assert_near(gradient["dA"], -np.outer(pulled, found["x"]) - np.outer(summed, found["X"].sum(1)))
    assert_near(gradient["dS"], linalg.inv(s).T)
    assert_near(gradient["dQ"], linalg.expm_frechet(q.T, w)[1])


def test_leading_axes(model):
    found, stack = at(model), rounded(model, STACK)
    assert_near(found["each"], linalg.expm(stack))
    assert_near(found["volumes"], np.linalg.slogdet(stack)[1])
    arriving = special.softmax(stack, 2)[:, [1, 0], [0, 1]]
    assert_near(found["laws"], arriving / arriving.sum(1, keepdims=True))


@pytest.mark.parametrize("model", ["float64"], indirect=True)
def test_the_gradient_matches_finite_differences(model):
    assert_slopes(model, steps({}, {"alpha": 3, "A": ORDINARY["S"]}, {"alpha": 7}))


def test_a_badly_scaled_system_is_solved(model):
    rows, columns = 2.0 ** np.array([[-50, 40, 0, 50, -20], [30, -50, 50, 0, -10]])
    sound = rounded(model, ORDINARY["A"] * (np.eye(N, k=1) + np.eye(N, k=-2) == 0))
    scaled, right = rows[:, None] * sound * columns, rounded(model, ORDINARY["b"])
    found = at(model, A=scaled, b=rows * right, S=scaled)
    assert_entries(found["x"], linalg.solve(sound, right) / columns)
    assert_entries(found["volume"], np.log(abs(linalg.det(sound)) * rows.prod() * columns.prod()))


def test_a_triangular_matrix_is_not_singular_whatever_its_condition_number(model):
    lower = np.eye(N) - 2.0**14 * np.eye(N, k=-1)
    for matrix, start in (lower, 0), (lower.T, N - 1):
        found = at(model, A=matrix, b=np.eye(N)[start], S=matrix)
        assert_entries(found["x"], 2.0 ** (14 * abs(np.arange(N) - start)))
        assert found["volume"] == 0


@pytest.mark.parametrize("matrix", [np.zeros((N, N)), np.ones((N, N)), np.arange(N * N).reshape(N, N)])
def test_the_logdet_of_a_singular_matrix_is_minus_infinity(model, matrix):
    assert at(model, S=matrix)["volume"] == -np.inf


@pytest.mark.parametrize("time", [1e-9, 1e-3, 1, 1e4, 1e9])
def test_expm_of_a_stiff_generator(model, time):
    # Two fast pairs exchange slowly, and then all is absorbed.
    rates = np.zeros((N, N))
    rates[[0, 1, 1, 2, 2, 3, 3], [1, 0, 2, 1, 3, 2, 4]] = 1e6, 3e5, 1e-8, 2e-7, 40, 0.3, 1e-8
    q = generator(rounded(model, rates * time))
    expected = floats(mpmath.expm(precise(q, balanced=True)))
    found = at(model, Q=q)["E"]
    assert_entries(found, expected)
    assert abs(found.sum(1, dtype=float) - 1).max() <= 2 * np.finfo(model.dtype).eps
    assert_entries(at(model, Q=q.T)["E"], expected.T)


def test_expm_of_a_stiff_chain_that_leaks(model):
    rates = np.zeros((N + 1, N + 1))
    rates[[0, 1, 1, 2, 3, 4, 4], [1, 0, 2, 3, 4, 0, 5]] = 1e14, 3e13, 1, 2, 1e9, 0.5, 4
    q = generator(rounded(model, rates))
    expected = floats(mpmath.expm(precise(q, balanced=True)))[:N, :N]
    assert_entries(at(model, Q=q[:N, :N])["E"], expected)
    assert_entries(at(model, Q=q[:N, :N].T)["E"], expected.T)


@pytest.mark.parametrize(
    "matrix",
    [
        np.zeros((N, N)),
        -3 * np.eye(N) + 1e4 * np.eye(N, k=1),
        np.diag([-1e-8, -1e6, 2, -30, 0]) + 1e7 * np.eye(N, k=1),
        linalg.block_diag([[0, 50], [-50, 0]], [[1, -1e12], [0, -1]], 60),
    ],
)
def test_expm_of_defective_and_lopsided_matrices(model, matrix):
    assert_entries(at(model, Q=matrix)["E"], floats(mpmath.expm(precise(rounded(model, matrix)))))


@pytest.mark.parametrize("time", [2.0**-10, 0.25, 2, 30])
def test_expm_reaches_the_end_of_a_long_chain(model, time):
    # The number of steps is Poisson, and the last state absorbs.
    line = generator(time * np.eye(LONG, k=1))
    expected = np.r_[stats.poisson.pmf(np.arange(LONG - 1), time), stats.poisson.sf(LONG - 2, time)]
    assert_entries(at(model, L=line)["far"][0], expected)
    # The probability of the end is linear in each rate of moving on, while the diagonal stays.
    slopes = np.diag(adjoint(model, "L", L=line), 1)
    assert_entries(slopes, np.full(LONG - 1, expected[-1] / time))


def chain(**moves):
    """The transition matrix in which `ab=p` moves from state a to state b."""
    matrix = np.zeros((N, N))
    for (start, end), chance in moves.items():
        matrix["abcde".index(start), "abcde".index(end)] = chance
    return generator(matrix) + np.eye(N)


def exact_law(rates):
    system = rates.T
    system[N - 1, :] = mpmath.ones(1, N)
    return mpmath.lu_solve(system, mpmath.matrix([0] * (N - 1) + [1]))


@pytest.mark.parametrize(
    "matrix",
    [
        ORDINARY["P"],
        chain(ab=0.3, ba=0.6, bc=1e-14, cd=0.5, de=0.2, ec=0.7, ea=3e-13),
        chain(ab=1e-7, bc=1e-7, cd=1e-7, de=1e-7, ba=0.5, cb=0.5, dc=0.5, ed=0.5),
        chain(ab=1, bc=1, cd=1, de=1, ea=1),
        chain(ab=0.5, bc=0.25, cd=0.5, dc=0.125, ea=0.5),
        chain(ac=0.5, bc=0.25, dc=0.125, ea=0.5),
    ],
    ids=["dense", "nearly decomposable", "rare states", "periodic", "transient states", "absorbing"],
)
def test_stationary_and_its_gradient_are_relatively_accurate(model, matrix):
    rates, weights = (
        precise(rounded(model, matrix), balanced=True),
        precise(rounded(model, ORDINARY["W"][:1])),
    )
    law, step, slopes = exact_law(rates), mpmath.mpf(10) ** -35, np.zeros((N, N))
    for i, j in np.argwhere(np.eye(N) == 0).tolist():
        moved = rates.copy()
        moved[i, j] += step
        moved[i, i] -= step
        slopes[i, j] = mpmath.chop((weights * (exact_law(moved) - law))[0] / step, 1e-40)
    assert_entries(at(model, P=matrix)["law"], [float(mpmath.chop(p, 1e-60)) for p in law])
    assert_entries(adjoint(model, "P", P=matrix), slopes)


def exact_rates(alpha):
    """Newton's method takes each quantile's logarithm from SciPy's to full precision."""
    masses = [0]
    for p in 0.25, 0.5, 0.75:
        start = stats.gamma.ppf(p, float(alpha))
        y = mpmath.log(start) if start > 1e-200 else (mpmath.log(p) + mpmath.loggamma(alpha + 1)) / alpha
        for _ in range(3):
            x = mpmath.exp(y)
            first = mpmath.exp(alpha * y - x - mpmath.loggamma(alpha + 1))
            below = first * mpmath.hyp1f1(1, alpha + 1, x, maxterms=10**6)
            y -= (below - p) / (alpha * first)
        masses.append(first * x / (alpha + 1) * mpmath.hyp1f1(1, alpha + 2, x, maxterms=10**6))
    return 4 * np.diff(np.array([*masses, 1], object))


@pytest.mark.parametrize("alpha", [1e-3, 0.02, 0.5, 1, 7, 999, 1000, 1e5, 1e6])
def test_gamma_rates_and_their_derivative(model, alpha):
    shape = mpmath.mpf(float(rounded(model, alpha)))
    step = shape * 1e-15
    above, below = exact_rates(shape + step), exact_rates(shape - step)
    assert_entries(at(model, alpha=alpha)["rates"], ((above + below) / 2).astype(float))
    slopes = ((above - below) / (2 * step)).astype(float)
    found = np.array([adjoint(model, "alpha", alpha=alpha, W=np.eye(N, k=k)) for k in range(3)])
    assert_entries(found, slopes[:3], 2e-11)


def test_gamma_rates_at_the_ends_of_the_range(model):
    assert at(model, alpha=1e-30)["rates"].tolist() == [0, 0, 0, 4]
    assert_entries(at(model, alpha=1e36)["rates"], np.ones(4))


DEFICIENT = ORDINARY["A"][:, 1:] @ ORDINARY["S"][1:]
FAULTS = [
    ("A", np.ones((N, N)), "x =", "singular"),
    ("A", DEFICIENT, "x =", "singular"),
    ("A", DEFICIENT * np.logspace(-12, 12, N), "x =", "singular"),
    ("P", ORDINARY["P"] * 1.001, "law =", "sum to 1"),
    ("P", ORDINARY["P"] + np.eye(N)[0] - np.eye(N)[1], "law =", "sum to 1"),
    ("P", np.eye(N), "law =", "no single stationary law"),
    ("P", chain(ab=0.5, ba=0.5, ca=0.2, cd=0.2, de=1, ed=1), "law =", "no single stationary law"),
    ("alpha", 0, "rates =", "not positive"),
    ("alpha", -2, "rates =", "not positive"),
]


@pytest.mark.parametrize(("name", "value", "start", "reason"), FAULTS)
def test_a_fault_names_its_structure_node_and_line(model, name, value, start, reason):
    (line,) = (number for number, text in enumerate(TEXT.splitlines(), 1) if text.startswith(start))
    for call in model.states, model.objective:
        with pytest.raises(
            recnet.DataError, match=reason + ".*" + re.escape(f"(matrices.rn, line {line})")
        ) as caught:
            call(steps({}, {name: value}, {}, structures=3))
        assert (caught.value.structure, caught.value.node) == (2, 1)


def test_a_shared_matrix_is_refused_only_where_its_branch_is_taken(model):
    before, model.params["shared"] = model.params["shared"].copy(), np.ones((2, 2))
    try:
        assert not model.gradient(steps({}, {}), objective=True)["shared"].any()
        with pytest.raises(recnet.DataError, match="singular") as caught:
            model.states(steps({}, {}, {"alpha": 3}))
        assert caught.value.node == 2
    finally:
        model.params["shared"] = before


def test_nan_gives_nan_and_no_fault(model):
    found = at(model, gate=-1)
    for name in "x", "X", "volume", "E", "law", "rates":
        assert np.isnan(found[name]).all(), name
