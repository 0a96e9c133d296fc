"""`recnet verify`: a compiled model against the interpreter, and its gradient against finite differences."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.sides import check_data
from recnet.engine.evidence import observable
from recnet.errors import DataError, DataWarning, LimitError
from recnet.model import Model, queries
from recnet.model.compiling import compile_source
from recnet.model.unmodelled import modelled_only
from recnet.reference import ReferenceBackend, pieces
from recnet.runtime.hidden import is_forest
from recnet.structures import Structures
from recnet.verify import differences, draws
from recnet.verify.differences import direction, slope_error, stopped_parameters
from recnet.verify.generated import WAYS, can_generate, generated
from recnet.verify.random_data import random_structures
from recnet_dsl import Network, limits
from recnet_dsl.declarations import Signature
from recnet_dsl.types import Categorical

MOST_STRUCTURES = 24
MOST_NODES = 600
FEWEST_NODES = 60
"""Each round takes the interpreter a pass, so a model with rounds gets fewer nodes, down to these."""
DRAWN_STRUCTURES = 8
MOST_PIECES = 8
FEWEST_HIDDEN_NODES = 3
"""A piece has a parent with two children even where their states have too many values to enumerate."""
MOST_HELD_NODES = 60
"""Differences that hold a `stop_gradient` take many runs of the interpreter, and so get fewer nodes."""
MOST_GENERATED_NODES = 12
LEAST_LOG = 0.01
LEVELS = (0.05, 0.6)
TOLERANCES = {"float64": 1e-9, "float32": 1e-3}
TIES = {"float64": 1e-13, "float32": 1e-5}
"""Rounding may decide an `argmin` or an `argmax` whose winner leads by less than this, relatively."""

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
    data: Structures | None = None,
    *,
    file: str = "<string>",
    constants: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Report:
    """Check the compiled code of a model, in both precisions, on a sample of `data` or on random data."""

    def build(dtype: str, backend: str) -> Model:
        return compile_source(
            model_text, file=file, constants=constants, dtype=dtype, seed=seed, backend=backend
        )

    reference = build("float64", "reference")
    rng = np.random.default_rng(seed)
    network = reference.network
    sample, described = _drawn(network, seed) if data is None else _sample(network, data, rng)
    reference.prepare(sample)
    one_skeleton = any(parameter.per_node for parameter in reference.network.parameters.values())
    if one_skeleton and _is_hidden(reference):
        # Preparing fixes the skeleton, so the models that are compared see only the pieces.
        sample, cut = _like_pieces(reference, partial(build, "float64", "reference"), sample, rng)
        described, reference = described + cut, build("float64", "reference")
        reference.prepare(sample)
    start = {name: value.copy() for name, value in reference.params.items()}
    double, single = build("float64", "compiled"), build("float32", "compiled")
    double.prepare(sample)
    single.prepare(sample)
    if _is_hidden(reference) and not one_skeleton:
        sample, cut = (_smallest if network.signature.generator else _pieces)(reference, sample, rng)
        described += cut

    _move(start, sample, rng, reference, double, single)
    if can_generate(reference) and (data is None or not len(_possible(reference, sample))):
        # Where the shape is certain, few other trees are possible.
        drawn, _ = generated(reference, sample, "drawn", seed, MOST_GENERATED_NODES)
        sample = Structures.concat([sample, drawn])
        described += f", and on {len(drawn)} that the model drew"
    expected = _results(reference, sample, reference)
    checks = _against_interpreter(double, sample, reference, expected)
    checks += _against_differences(double, _possible(double, sample), reference, rng)
    checks += _against_moments(double, _possible(reference, sample), reference, seed)
    checks += _against_likelihoods(double, sample, reference, seed)
    rough = _compare("float32", _results(single, sample, reference), expected)
    if not all(check.ok for check in rough):
        # Rounding can put a value on the other side of a kink or a comparison. A fault shows elsewhere too.
        _move(start, sample, rng, reference, single)
        rough = _against_interpreter(single, sample, reference, _results(reference, sample, reference))
    rough += _against_likelihoods(single, sample, reference, seed)
    if impossible := int(np.isneginf(expected["log-likelihood"]).sum()):
        described += f"; gradients leave out the {impossible} with probability zero"
    return Report(reference.network.signature.name, described, (*checks, *rough))


def _against_interpreter(model: Model, sample: Structures, reference: Model, expected: Point) -> list[Check]:
    """Compare all results. If they differ, compare again without the structures that rounding may decide."""
    dtype = str(model.dtype)
    checks = _compare(dtype, _results(model, sample, reference), expected)
    if all(check.ok for check in checks):
        return checks
    judge = cast(ReferenceBackend, reference._state.engine.backend)
    tied = judge.narrowest_leads(reference._state.arrays, reference._state.bind(sample)) < TIES[dtype]
    if not tied.any():
        return checks
    if tied.all():
        different = next(check.quantity for check in checks if not check.ok)
        raise DataError(
            f"{dtype} cannot be verified on this data: {different} differs, but in every structure an "
            "`argmin` or an `argmax` meets a tie that rounding may decide"
        )
    clear = sample[np.flatnonzero(~tied)]
    checks = _compare(dtype, _results(model, clear, reference), _results(reference, clear, reference))
    without = f", without the {tied.sum()} of {len(tied)} structures in which an `argmin` or an `argmax` ties"
    return [replace(check, against=check.against + without) for check in checks]


def _drawn(network: Network, seed: int) -> tuple[Structures, str]:
    """Draw structures of the model's class, and give the words that say so."""
    signature = network.on_data.signature
    # An empty structure gives an output at the supersource the frontier, which may be nil.
    empty = not signature.needs_supersource
    data = random_structures(signature, DRAWN_STRUCTURES, seed, empty=empty)
    return data, f"{len(data)} random structures ({data.offsets[-1]:,} nodes)"


def _most_nodes(network: Network) -> int:
    rounds = [each.rounds for each in network.components if each.rounds]
    passes = sum(count if isinstance(count, int) else limits.rounds for count in rounds)
    return max(MOST_NODES // passes, FEWEST_NODES) if passes else MOST_NODES


def _sample(network: Network, data: Structures, rng: np.random.Generator) -> tuple[Structures, str]:
    """Choose few enough nodes for the interpreter, and give the words that say which."""
    if not len(data):
        raise DataError("there is no structure to verify the model on")
    sizes, most = np.diff(data.offsets), _most_nodes(network)
    chosen: list[int] = []
    nodes = 0
    for index in rng.permutation(np.flatnonzero(sizes <= most))[: 100 * MOST_STRUCTURES].tolist():
        if len(chosen) < MOST_STRUCTURES and nodes + sizes[index] <= most:
            chosen.append(index)
            nodes += int(sizes[index])
    if nodes or not sizes.any():
        return data[sorted(chosen)], f"{len(chosen):,} of {len(data):,} structures ({nodes:,} nodes)"
    index = int(rng.choice(np.flatnonzero(sizes)))
    part = f"{most} of the {sizes[index]:,} nodes of structure {index}"
    if network.signature.generator:
        piece = _generator_piece(network.signature, data[index], most)
        return piece, f"{piece.offsets[-1]} of the {sizes[index]:,} nodes of structure {index}"
    if network.signature.structures.kind == "graphs" and not network.signature.needs_supersource:
        centre = int(rng.integers(sizes[index]))
        return pieces.nearest(data[index], centre, most), f"{part}, around node {centre}"
    return pieces.top(data[index], most), f"the top {part}"


def _generator_piece(signature: Signature, structure: Structures, most: int) -> Structures:
    """The start of a target, with a part of its source if it has one."""
    check_data(signature, structure)
    if not signature.paired:
        return pieces.first_made(structure, most)
    source, half = structure.sources, most // 2
    part = pieces.top(source, half) if signature.needs_supersource else pieces.nearest(source, 0, half)
    return Structures.pairs(part, pieces.first_made(structure.targets, half))


def _smallest(reference: Model, sample: Structures, _: np.random.Generator) -> tuple[Structures, str]:
    """A few whole structures. A piece of a generator's target may have a shape that it never makes."""
    few = sample[np.argsort(np.diff(sample.offsets), kind="stable")[:MOST_PIECES]]
    return few, f": the {len(few)} smallest"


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
        return sample, f", by {_method(reference, enumerated=False)}"
    cut = f"{whole} whole and {len(chosen) - whole} pieces of up to {limit} nodes"
    return Structures.concat(chosen), f": {cut}, by {_method(reference, enumerated=limit == most)}"


def _like_pieces(
    reference: Model, build: Callable[[], Model], sample: Structures, rng: np.random.Generator
) -> tuple[Structures, str]:
    """The same piece of several structures that have one skeleton, as a parameter per node needs."""
    most = pieces.most_enumerable(reference.network.signature, reference._state.binder.sizes)
    limit, size, few = max(most, FEWEST_HIDDEN_NODES), int(sample.offsets[1]), sample[:MOST_PIECES]
    method = _method(reference, enumerated=min(size, limit) <= most)
    if size <= limit:
        return few, f": {len(few)} whole, by {method}"
    for node in rng.permutation(size)[:MOST_PIECES].tolist():
        cut = Structures.concat([pieces.around(few[index], node, limit) for index in range(len(few))])
        # The cut may leave the model undefined, and then another is tried.
        with suppress(DataError):
            (model := build()).prepare(cut)
            model.log_likelihood(cut)
            return cut, f": the same piece of {cut.offsets[1]} nodes from {len(cut)} of them, by {method}"
    return few, f": {len(few)} whole, by {_method(reference, enumerated=False)}"


def _method(reference: Model, *, enumerated: bool) -> str:
    if is_gaussian(reference):
        return "one dense normal for each"
    return "enumeration" if enumerated else "variable elimination"


def _move(
    start: Point, sample: Structures, rng: np.random.Generator, reference: Model, *others: Model
) -> None:
    """Give all the models one point near `start`, where zeros and equal entries could hide a fault.

    A model may be defined only close to its start, as where a `real` serves as a deviation, or has a
    prior that is zero below 0.
    """
    for size in (0.2, 0.01, 0.0):
        for name, parameter in reference.network.parameters.items():
            change = 0 if parameter.fixed else size * direction(parameter, start[name], rng)
            # Both precisions hold the same numbers, unless rounding would spoil the sum of a row.
            exact = parameter.kind in ("simplex", "generator")
            for model in (reference, *others):
                model.params[name] = np.asarray(start[name] + change, np.float64 if exact else np.float32)
        try:
            if math.isfinite(reference.objective(_possible(reference, sample))):
                return
        except DataError:
            if size == 0:
                raise


def _possible(model: Model, sample: Structures) -> Structures:
    """The structures whose probability is not zero. The others have no gradient."""
    return sample[np.flatnonzero(~np.isneginf(model.log_likelihood(sample)))]


def _is_hidden(model: Model) -> bool:
    return any(variable.hidden for variable in model.network.variables.values())


def is_gaussian(model: Model) -> bool:
    """Whether the model has a Gaussian state."""
    return any(variable.gaussian for variable in model.network.variables.values())


def _inferred(model: Model, sample: Structures, reference: Model) -> Point:
    """The results of inference. They come from the back end itself, which answers for impossible data too."""
    backend, params = model._state.engine.backend, model._state.arrays
    data = model._state.bind(sample)
    groups = {
        "posterior {}": backend.posteriors(params, data),
        "output {} (given all)": modelled_only(_with_means(model, backend.outputs(params, data)), data),
    }
    if not is_gaussian(model):
        groups["expected count {}"] = closed_counts(model, backend.statistics(params, data).exposure)
    if model.network.classification.causality != "non-causal":
        trees = [index for index in range(len(sample)) if is_forest(sample[index])]
        if len(unshared := _possible(reference, sample[trees])):
            groups["filtered {}"] = backend.filter(params, model._state.bind(unshared))
    results = {label.format(name): x for label, arrays in groups.items() for name, x in arrays.items()}
    return results | {f"decoded {name}": x for name, x in decoded(model, sample, reference).items()}


def decoded(model: Model, sample: Structures, reference: Model) -> Point:
    """What all right results of `decode` have in common, however they break ties.

    That is the probability of the `assignment`, and the means of the Gaussian states once they are moved from
    the latent classes that `model` chose to those that the interpreter chooses.
    """
    judge = cast(ReferenceBackend, reference._state.engine.backend)
    at = reference._state.arrays, reference._state.bind(sample)
    found = model._state.engine.backend.decode(model._state.arrays, model._state.bind(sample))
    results = {"assignment": judge.log_weights(*at, {} if model is reference else found)}
    if is_gaussian(model):
        best, given = judge.decode(*at), judge.gaussian_means(*at, found)
        results |= {f"mean {name}": found[name] + (best[name] - means) for name, means in given.items()}
    return results


def _with_means(model: Model, outputs: Point) -> Point:
    return {name: x for name, x in outputs.items() if not model.network.variables[name].declared}


def predictions(model: Model, sample: Structures, given: Sequence[str] = ()) -> Point:
    """Each output that has a mean. Two classes may tie, so a random categorical gives its probabilities."""
    outputs = [v for v in model.network.variables.values() if v.role == "output"]
    if any(v.declared for v in outputs):
        # The model's own methods would warn of those outputs, or refuse.
        state, wanted = model._state, [v for v in outputs if not v.declared]
        shown = state.bind(sample, tuple(given), "outputs")
        return queries.outputs(state, state.engine.backend, shown, tuple(given), wanted)
    classes = [v.name for v in outputs if v.random and isinstance(v.type, Categorical)]
    found = model.predict(sample, given=given) if len(classes) < len(outputs) else {}
    return found | (model.predict_proba(sample, given=given) if classes else {})


def forecasts(model: Model, sample: Structures) -> dict[str, Callable[[], Point]]:
    """The calls that give residuals and quantiles, if some output has them. `sample` must be possible."""
    signature = model.network.signature
    numeric = [v for v in signature.variables if v.random and not isinstance(v.type, Categorical)]
    if not any(v.role == "output" and not v.declared for v in numeric):
        return {}
    calls = {
        "residuals": partial(model.residuals, sample),
        "quantiles": partial(model.predict_quantiles, sample, LEVELS),
    }
    if _is_hidden(model):
        evidence = [variable.name for variable in observable(signature)]
        calls["imputed quantiles"] = partial(model.predict_quantiles, sample, LEVELS, given=evidence)
    return {name: partial(_quietly, call) for name, call in calls.items()}


def _quietly(call: Callable[[], Point]) -> Point:
    """The results without the warnings about rows and outputs that have none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return call()


def closed_counts(model: Model, exposure: Point) -> Point:
    """The expected counts that EM reads. The others depend on which conditions the compiler folds."""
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
    possible, mixed = _possible(model, sample), model.network.signature.conditional
    results = {
        "log-likelihood": model.log_likelihood(sample),
        "objective": np.array(model.objective(possible)),
    }
    answerable = possible if mixed else sample
    for kind, found, data in (
        ("state", model.states(answerable), answerable),
        ("output", predictions(model, sample), sample),
    ):
        if any(variable.given or variable.side for variable in model.network.variables.values()):
            # The steps that are conditioned on, and the other side of a pair, have NaN by design.
            found = modelled_only(found, model._state.bind(data))
        results |= {f"{kind} {name}": values for name, values in found.items()}
    if _is_hidden(model):
        results |= _inferred(model, sample, reference)
    for kind, call in forecasts(model, possible).items():
        # A gap in a history leaves no quantiles. If only one back end refuses, the comparison fails.
        with suppress(DataError):
            results |= {f"{kind} {name}": np.where(np.isnan(x), 0, x) for name, x in call().items()}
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
        # The logarithm of a probability that rounds next to 1 is not quite 0.
        least = LEAST_LOG if name in ("log-likelihood", "objective") else 0
        error = _error(found.get(name), wanted, floor if name.startswith("gradient ") else least)
        if name.endswith(".variance") and math.isfinite(error):
            # The variance of a vague prior at one node must not hide an error at another.
            rows = zip(found[name], wanted, strict=True)
            error = max((_error(np.ravel(a), np.ravel(b), min(_size(wanted), 1)) for a, b in rows), default=0)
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


def _against_moments(model: Model, sample: Structures, reference: Model, seed: int) -> Iterator[Check]:
    """Check the posterior draws on the largest structure."""
    if _is_hidden(model) and len(sample):
        largest = sample[int(np.diff(sample.offsets).argmax())]
        against = f"{draws.DRAWS:,} compiled draws against the interpreter's posterior"
        for name, error in draws.draw_errors(model, largest, reference, seed).items():
            yield Check(against, f"draws {name}", error, draws.TOLERANCE)


def _against_likelihoods(model: Model, sample: Structures, reference: Model, seed: int) -> Iterator[Check]:
    """Check the log-probabilities that come with the trees of a generator."""
    against = f"`generate` in compiled {model.dtype} against the interpreter's likelihood"
    for way in WAYS if can_generate(model) else ():
        data, logs = generated(model, sample, way, seed, MOST_GENERATED_NODES)
        error = _error(logs, reference.log_likelihood(data), 1) if len(data) else 0
        note = "" if len(data) else f"no tree was whole within {MOST_GENERATED_NODES} nodes"
        yield Check(against, f"log-probability, {way}", error, TOLERANCES[str(model.dtype)], note)


def _against_differences(
    model: Model, sample: Structures, reference: Model, rng: np.random.Generator
) -> Iterator[Check]:
    """Check the gradient along each entry of a small parameter, or random directions of a large one.

    The gradient of a parameter under a `stop_gradient` is not that of the compiled objective, so there the
    differences are the interpreter's, which can hold what is stopped.
    """
    stopped, whole = stopped_parameters(model.network), model.gradient(sample, objective=True)
    few = sample[: max(int(np.searchsorted(sample.offsets, MOST_HELD_NODES, "right")) - 1, 1)]
    part = model.gradient(few, objective=True) if stopped else {}
    for name in whole:
        parameter, value, hold = model.network.parameters[name], model.params[name].copy(), name in stopped
        moved, data, gradient = (reference, few, part[name]) if hold else (model, sample, whole[name])
        entries = range(value.size) if value.size <= 8 else [None] * 3
        directions = [direction(parameter, value, rng, entry) for entry in entries]
        errors = [slope_error(moved, data, name, along, gradient, hold=hold) for along in directions]
        measured = [error for error in errors if error is not None]
        notes = ["interpreted, with `stop_gradient` held"] * hold
        if skipped := len(errors) - len(measured):
            notes.append(f"not differentiable along {skipped} of {len(errors)} directions")
        worst, against = float(np.max(measured, initial=0)), "compiled float64 against central differences"
        yield Check(against, f"gradient {name}", worst, differences.TOLERANCE, "; ".join(notes))
