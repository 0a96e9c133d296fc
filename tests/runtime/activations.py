"""The error of the vector functions, in units in the last place, against NumPy's long double."""

import numpy as np

import recnet

FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "relu": lambda x: np.maximum(x, 0),
    "abs": np.abs,
}
WIDTH = 37
# Data cannot hold infinities and NaN, so a division by zero makes them.
TEXT = f"model Functions over nodes\ninput u, divisor : real[{WIDTH}]\n" + "".join(
    f"output of_{name} : real[{WIDTH}]\nof_{name} = {name}(u / divisor)\n" for name in FUNCTIONS
)


def _arguments(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    steps = 1 + info.eps * np.arange(-8, 9)
    turning_points = [
        1,
        0.5**0.5,
        *np.log(2) * np.arange(0.25, 30, 0.25),
        np.log(info.max),
        -np.log(info.tiny),
    ]
    sizes = np.concatenate(
        [
            [0, info.tiny, info.max],
            np.outer(turning_points, steps).ravel(),
            1 + np.outer([-1, 1], 2.0 ** -np.arange(1, 60)).ravel(),
            2 ** rng.uniform(info.minexp, info.maxexp - 0.01, 10_000),
            *(rng.uniform(0, top, 10_000) for top in (1, 4, 45, 120, 800)),
        ]
    )
    values = np.concatenate([[0, 1, -1], sizes, -sizes]).astype(dtype)
    u, divisor = np.ones((2, -(-len(values) // WIDTH), WIDTH), dtype)
    u.flat[: len(values)], divisor.flat[:3] = values, 0
    return u, divisor


def worst_errors(dtype):
    """For each function, its greatest error and the argument of that."""
    u, divisor = _arguments(dtype)
    data = recnet.Structures.from_records([{"children": [[]]}] * len(u))
    model = recnet.compile_source(TEXT, dtype=dtype)
    outputs = model.predict(data.with_attributes(nodes={"u": u, "divisor": divisor}))
    info, worst = np.finfo(dtype), {}
    with np.errstate(all="ignore"):
        x = (u / divisor).ravel().astype(np.longdouble)
        for name, function in FUNCTIONS.items():
            found, exact = outputs[f"of_{name}"].ravel(), function(x)
            rounded = exact.astype(dtype)
            unit = np.spacing(np.minimum(np.abs(rounded), np.nextafter(info.max, 0, dtype=dtype)))
            errors = np.nan_to_num(np.abs(found - exact) / unit, nan=np.inf)
            flushed = (found == 0) & (np.abs(exact) <= info.tiny * (1 + 4 * info.eps))
            errors[(found == rounded) | (np.isnan(found) & np.isnan(exact)) | flushed] = 0
            worst[name] = float(errors.max()), float(x[errors.argmax()])
    return worst


def assert_accurate(dtype):
    allowed = {"sqrt": 0.501, "relu": 0, "abs": 0}
    wrong = {name: worst for name, worst in worst_errors(dtype).items() if worst[0] > allowed.get(name, 4)}
    assert not wrong, f"the errors in ulp, and their arguments: {wrong}"
