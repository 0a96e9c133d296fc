"""`recnet verify`: a compiled model against the interpreter, and its gradient against finite differences."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError, LimitError
from recnet.model import Model
from recnet.model.compiling import compile_source
from recnet.reference import ReferenceBackend, pieces
from recnet.structures import Structures
from recnet_dsl.network.declarations import Parameter
from recnet_dsl.network.types import Categorical

MOST_STRUCTURES = 24
MOST_NODES = 600
MOST_PIECES = 8
FEWEST_HIDDEN_NODES = 3
"""A piece has a parent with two children even where their states have too many values to enumerate."""
TOLERANCES = {"float64": 1e-9, "float32": 1e-3, "differences": 1e-6}
_STEPS = (1e-4, 1e-5, 1e-6, 1e-7)
_ROUNDING = 16 * float(np.finfo(np.float64).eps)

Array = NDArray[Any]
Point = dict[str, Array]


@dataclass(frozen=True)
class Check:
    """One comparison. Its `error` is relative to the size of the array, and NaN if a value is."""

    against: str
    quantity: str
    error: float
    tolerance: float
    note: str = ""

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance


@dataclass(frozen=True)
class Report:
    """What was compared, and on which data."""

    model: str
    sample: str
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """Whether every comparison is within its tolerance."""
        return all(check.ok for check in self.checks)

    def __str__(self) -> str:
        lines = [f"{self.model}, at perturbed parameters, on {self.sample}"]
        width = max(len(check.quantity) for check in self.checks)
        for index, check in enumerate(self.checks):
            if index == 0 or check.against != self.checks[index - 1].against:
                lines += ["", f"{check.against} (relative error, at most {check.tolerance:.0e})"]
            verdict = "ok" if check.ok else "FAILED"
            lines.append(
                f"  {verdict:6}  {check.quantity:{width}}  {check.error:7.1e}  {check.note}".rstrip()
            )
        failed, count = sum(not check.ok for check in self.checks), len(self.checks)
        return "\n".join(
            [*lines, "", f"{failed} of {count} checks FAILED" if failed else f"all {count} checks passed"]
        )


def verify(
    model_text: str,
    data: Structures,
    *,
    file: str = "<string>",
    constants: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Report:
    """Check the compiled code of a model, in both precisions, on a sample of `data`."""

    def build(dtype: str, backend: str) -> Model:
        return compile_source(
            model_text, file=file, constants=constants, dtype=dtype, seed=seed, backend=backend
        )

    reference = build("float64", "reference")
    rng = np.random.default_rng(seed)
    sample, described = _sample(data, rng)
    reference.prepare(sample)
    start = {name: value.copy() for name, value in reference.params.items()}
    double, single = build("float64", "compiled"), build("float32", "compiled")
    double.prepare(sample)
    single.prepare(sample)
    if _is_hidden(reference):
        sample, cut = _pieces(reference, sample, rng)
        described += cut

    _move(start, sample, rng, reference, double, single)
    expected = _results(reference, sample, reference)
    checks = _compare("float64", _results(double, sample, reference), expected)
    checks += _differences(double, _possible(double, sample), rng)
    rough = _compare("float32", _results(single, sample, reference), expected)
    if not all(check.ok for check in rough):
        # Rounding can put a value on the other side of a kink or a comparison. A fault shows elsewhere too.
        _move(start, sample, rng, reference, single)
        rough = _compare(
            "float32", _results(single, sample, reference), _results(reference, sample, reference)
        )
    if impossible := int(np.isneginf(expected["log-likelihood"]).sum()):
        described += f"; gradients leave out the {impossible} with probability zero"
    return Report(reference.network.signature.name, described, (*checks, *rough))


def _sample(data: Structures, rng: np.random.Generator) -> tuple[Structures, str]:
    """Few enough nodes for the interpreter, and the words that say which."""
    if not len(data):
        raise DataError("there is no structure to verify the model on")
    sizes = np.diff(data.offsets)
    chosen: list[int] = []
    nodes = 0
    for index in rng.permutation(np.flatnonzero(sizes <= MOST_NODES))[: 100 * MOST_STRUCTURES].tolist():
        if len(chosen) < MOST_STRUCTURES and nodes + sizes[index] <= MOST_NODES:
            chosen.append(index)
            nodes += int(sizes[index])
    if nodes or not sizes.any():
        return data[sorted(chosen)], f"{len(chosen):,} of {len(data):,} structures ({nodes:,} nodes)"
    index = int(rng.choice(np.flatnonzero(sizes)))
    return pieces.top(
        data[index], MOST_NODES
    ), f"the top {MOST_NODES} of the {sizes[index]:,} nodes of structure {index}"


def _pieces(reference: Model, sample: Structures, rng: np.random.Generator) -> tuple[Structures, str]:
    """Structures on which hidden variables can be enumerated, cut out of the larger ones."""
    most = pieces.most_enumerable(reference.network.signature, reference._state.binder.sizes)
    limit, sizes = max(most, FEWEST_HIDDEN_NODES), np.diff(sample.offsets)
    chosen = [sample[index] for index in np.flatnonzero(sizes <= limit)[:MOST_PIECES].tolist()]
    whole, large = len(chosen), np.flatnonzero(sizes > limit)
    for turn in range(max(MOST_PIECES - whole, MOST_PIECES // 2) if len(large) else 0):
        index = int(large[turn % len(large)])
        piece = pieces.around(sample[index], int(rng.integers(sizes[index])), limit)
        try:
            reference.log_likelihood(piece)
            chosen.append(piece)
        except DataError:
            # The cut may be the cause, and then the piece is dropped. A fault of the whole is reported.
            with suppress(LimitError):
                reference.log_likelihood(sample[index])
    if not chosen:
        return sample, ", by variable elimination"
    cut = f"{whole} whole and {len(chosen) - whole} pieces of up to {limit} nodes"
    method = "enumeration" if limit == most else "variable elimination"
    return Structures.concat(chosen), f": {cut}, by {method}"


def _move(
    start: Point, sample: Structures, rng: np.random.Generator, reference: Model, *others: Model
) -> None:
    """Give all the models one point near `start`, where zeros and equal entries could hide a fault.

    A model may be defined only close to its start, as where a `real` serves as a deviation.
    """
    for size in (0.2, 0.01, 0.0):
        for name, parameter in reference.network.parameters.items():
            change = 0 if parameter.fixed else size * _direction(parameter, start[name], rng)
            # Rounded, so that both precisions hold the same numbers.
            for model in (reference, *others):
                model.params[name] = np.asarray(start[name] + change, dtype=np.float32)
        try:
            if not math.isnan(reference.objective(sample)):
                return
        except DataError:
            if size == 0:
                raise


def _direction(
    parameter: Parameter, value: Array, rng: np.random.Generator, entry: int | None = None
) -> Array:
    """A change of which any part up to a third keeps `value` of its kind: random, or led by one `entry`."""
    if entry is None:
        noise = np.asarray(rng.uniform(-1, 1, value.shape))
    else:
        noise = (np.arange(value.size) == entry).reshape(value.shape).astype(np.float64)
    if parameter.kind == "positive":
        return np.asarray(value * noise)
    if parameter.kind == "simplex":
        return np.asarray(value * (noise - (value * noise).sum(-1, keepdims=True)))
    if parameter.kind == "covariance":
        factor = np.linalg.cholesky(value)
        return np.asarray(
            factor @ (noise + noise.swapaxes(-1, -2)) @ factor.swapaxes(-1, -2) / value.shape[-1]
        )
    if parameter.use == "matrix" and entry is None:
        return noise / math.sqrt(math.prod(value.shape[-max(parameter.contracted, 1) :]))
    return noise


def _possible(model: Model, sample: Structures) -> Structures:
    """Data of probability zero has no gradient."""
    return sample[np.flatnonzero(~np.isneginf(model.log_likelihood(sample)))]


def _is_hidden(model: Model) -> bool:
    return any(variable.hidden for variable in model.network.variables.values())


def _inferred(model: Model, sample: Structures, reference: Model) -> Point:
    """From the back end itself, which answers for impossible structures too."""
    backend, params = model._state.engine.backend, model._state.arrays
    data, judge = model._state.bind(sample), cast(ReferenceBackend, reference._state.engine.backend)
    groups = {
        "posterior {}": backend.posteriors(params, data),
        "output {} (given all)": backend.outputs(params, data),
        "exposure {}": closed_counts(model, backend.statistics(params, data).exposure),
    }
    if model.network.classification.causality != "non-causal":
        trees = [index for index in range(len(sample)) if sample[index].indegrees.max(initial=0) <= 1]
        if len(unshared := _possible(reference, sample[trees])):
            groups["filtered {}"] = backend.filter(params, model._state.bind(unshared))
    results = {label.format(name): x for label, arrays in groups.items() for name, x in arrays.items()}
    # Several assignments may tie, so it is their probabilities that must agree.
    codes = backend.decode(params, data)
    results["decoded assignment"] = judge.log_weights(
        reference._state.arrays, reference._state.bind(sample), {} if model is reference else codes
    )
    return results


def closed_counts(model: Model, exposure: Point) -> Point:
    """The exposures that EM reads. What any other counts depends on which conditions the compiler folds."""
    parameters = model.network.parameters
    return {
        name: x for name, x in exposure.items() if (step := parameters[name].step) and step.role != "table"
    }


def comparable(model: Model, gradient: Point) -> Point:
    """`gradient`, without what differs between right methods of inference and moves no distribution.

    A draw from a learned frontier that nothing reads may or may not be counted, which adds one number to a
    whole row.
    """
    gradient = dict(gradient)
    for name in gradient if _is_hidden(model) else ():
        if model.network.parameters[name].kind == "simplex":
            value, g = model.params[name], gradient[name]
            if name.endswith(".frontier"):
                # The mean, a count of draws, is set to 1: at 0 a row could cancel to its own rounding.
                g = g + 1 - np.where(value == 0, 0.0, value * g).sum(-1, keepdims=True)
            gradient[name] = g
    return gradient


def _results(model: Model, sample: Structures, reference: Model) -> Point:
    possible = _possible(model, sample)
    results = {
        "log-likelihood": model.log_likelihood(sample),
        "objective": np.array(model.objective(possible)),
    }
    results |= {f"state {name}": values for name, values in model.states(sample).items()}
    outputs = [variable for variable in model.network.variables.values() if variable.role == "output"]
    for output in outputs:
        # Two classes may tie, so it is their probabilities that must agree.
        classes = output.random and isinstance(output.type, Categorical)
        results[f"output {output.name}"] = (model.predict_proba if classes else model.predict)(sample)[
            output.name
        ]
    if _is_hidden(model):
        results |= _inferred(model, sample, reference)
    results |= {f"gradient {name}": g for name, g in comparable(model, model.gradient(possible)).items()}
    if model.network.priors or model.network.penalties:
        results |= {
            f"gradient {name} (objective)": g
            for name, g in comparable(model, model.gradient(possible, objective=True)).items()
        }
    return results


def _compare(dtype: str, found: Point, expected: Point) -> list[Check]:
    # A gradient that cancels to nothing keeps the rounding of its terms, whose size the other gradients show.
    floor = max((_size(expected[name]) for name in expected if name.startswith("gradient ")), default=0) / 100
    checks = []
    for name, wanted in expected.items():
        error = _error(found.get(name), wanted, floor if name.startswith("gradient ") else 0)
        note = "the model itself gives NaN" if wanted.dtype.kind == "f" and np.isnan(wanted).any() else ""
        checks.append(
            Check(f"compiled {dtype} against the interpreter", name, error, TOLERANCES[dtype], note)
        )
    return checks


def _size(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _error(found: Array | None, expected: Array, floor: float) -> float:
    if found is None or found.shape != expected.shape:
        return math.inf
    differs = found != expected
    if not differs.any():
        return 0.0
    if expected.dtype.kind != "f":
        return math.inf
    return float(np.abs(found[differs] - expected[differs]).max()) / max(_size(expected), floor, 1e-6)


def _differences(model: Model, sample: Structures, rng: np.random.Generator) -> Iterator[Check]:
    """The objective's gradient along each entry of a small parameter, or random directions of a large one."""
    for name, gradient in model.gradient(sample, objective=True).items():
        parameter, value = model.network.parameters[name], model.params[name].copy()
        entries = range(value.size) if value.size <= 8 else [None] * 3
        directions = [_direction(parameter, value, rng, entry) for entry in entries]
        errors = [_slope_error(model, sample, name, direction, gradient) for direction in directions]
        measured = [error for error in errors if error is not None]
        skipped = len(errors) - len(measured)
        note = f"not differentiable along {skipped} of {len(errors)} directions" if skipped else ""
        against = "compiled float64 against central differences"
        yield Check(
            against, f"gradient {name}", float(np.max(measured, initial=0)), TOLERANCES["differences"], note
        )


def _slope_error(
    model: Model, sample: Structures, name: str, direction: Array, gradient: Array
) -> float | None:
    """The least error over ever smaller steps. None at a kink, or where the model stops being defined."""
    terms = gradient[direction != 0] * direction[direction != 0]
    value, here = model.params[name].copy(), model.objective(sample)
    errors, bends = [], []
    for step in _STEPS:
        try:
            model.params[name] = value + step * direction
            above = model.objective(sample)
            model.params[name] = value - step * direction
            below = model.objective(sample)
        except DataError:
            continue
        finally:
            model.params[name] = value
        if math.isfinite(here) and not math.isfinite(above - below):
            continue
        # A slope so small that rounding swamps it is judged against that rounding.
        noise = _ROUNDING * max(abs(here), 1) / step
        scale = max(float(np.linalg.norm(terms)), abs(terms.sum()), noise / TOLERANCES["differences"])
        errors.append(abs((above - below) / (2 * step) - terms.sum()) / scale)
        bends.append((above - 2 * here + below) / step)
        if not errors[-1] > TOLERANCES["differences"]:
            return float(errors[-1])
    if len(errors) < 2:
        return None
    # Where the objective is smooth, the slopes on its two sides draw together in step with the step.
    kink = abs(bends[-1] - bends[-2] / 10) > 2 * scale * TOLERANCES["differences"]
    return None if kink else min(errors)
