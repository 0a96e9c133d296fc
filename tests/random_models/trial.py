"""One model on one set of data, and the checks that it must pass there."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import recnet
import recnet_dsl
from recnet.engine.survey import Survey
from recnet.reference.interpreter import Interpreter
from recnet.runtime import executor, sharing
from recnet.runtime.tuning import tuning
from recnet.structures import Structures
from recnet.verify import draws as posterior
from recnet.verify.comparison import comparable, forecasts, is_gaussian
from recnet.verify.differences import direction, slope_error, stopped_parameters
from tests.random_models import draws
from tests.random_models.data import (
    link_entries,
    of_one_size,
    relinked,
    renumbered,
    wide_record,
    with_link_numbers,
)
from tests.random_models.results import REFUSALS, SUMS, called, differences, inferred, results, trained
from tests.random_models.symmetries import reads_directions, reads_positions
from tests.support import random_records, randomise

TOLERANCE, SINGLE_TOLERANCE = 1e-8, 2e-3
COPIES = 23
"""Enough for two threads to have a pass each of 128 nodes, below which none are merged."""
OF_LINKS_AND_MASKS = ("link_order", "masks")
"""The checks that apply to few models: those that read no position, and those with dropout."""
OF_CLASSES = ("equal_sizes",)
"""The check that applies only to models with latent classes."""
REPORTING = ("predictive", "posterior_draws")
"""The checks that need units of their own, unless all the units are built as one module."""
JOINED = ("states", "outputs", "log_likelihood", "gradient", "posteriors")
"""The results that follow from those of each structure."""


@contextmanager
def eager_runtime():
    """Small data gets what only large data would: threads, crews, sharing and several passes."""

    def eager(*arguments, **options):
        return tuning(*arguments, **options) | {"thread_nodes": 1, "fewest_nodes": 250, "width": 1}

    with (
        mock.patch.object(executor, "tuning", eager),
        mock.patch.multiple(sharing, _FEWEST_NODES=1, _AMPLE_REDUNDANCY=0),
    ):
        yield


class Trial:
    """Each check gives the differences that it finds, or None if it does not apply."""

    def __init__(self, text, seed):
        self.text, self.seed, self.rng = text, seed, np.random.default_rng(seed)
        self.network = recnet_dsl.parse(text)
        signature = self.network.on_data.signature
        self.hidden = any(variable.hidden for variable in signature.variables)
        self.per_node = any(parameter.per_node for parameter in signature.parameters)
        self.discrete = bool(Interpreter(self.network.on_data).discrete)
        """Whether a categorical is hidden even where the latent classes are given."""
        options = {"max_nodes": 5, "enumerable": True} if self.hidden else {"max_nodes": 9}
        # Of the attempts at one model, one has no absent entries, which a scalar declared density refuses.
        options |= {"absent_entries": 0.25 * (seed % 3 > 0), "zeros": 0.15, "gaps": seed % 3 == 1}
        self.records = random_records(signature, 5, seed, empty=seed % 2, **options)
        self.data = self._drawn = Structures.from_records(self.records)
        self.reference = recnet.compile_source(text, dtype="float64", backend="reference")
        self.reference.prepare(self._drawn)
        randomise(self.reference, seed)
        self._add_data()
        self.compiled = self.model(threads=1, share=False)
        self._leave_out_the_impossible()
        self.expected, self.found = results(self.reference, self.data), results(self.compiled, self.data)

    def model(self, text=None, *, dtype="float64", nudge=0.0, **options):
        """A model at this trial's parameters, or with the real ones off by a relative `nudge`."""
        made = recnet.compile_source(text or self.text, dtype=dtype, **options)
        with mock.patch.object(Survey, "start", return_value={}):  # All the starts are about to be replaced.
            made.prepare(self._drawn)
        for name, value in self.reference.params.items():
            real = self.network.parameters[name].kind == "real"
            made.params[name] = value * (1 + real * nudge * self.rng.normal(size=value.shape))
        return made

    def _add_data(self):
        """A place for data that depends on the parameters."""

    def _leave_out_the_impossible(self):
        """They have no gradient and no posterior. `interpreter` checks that they are impossible."""
        (values,) = results(self.compiled, self.data, ["log_likelihood"]).values()
        if not isinstance(values, REFUSALS) and np.isneginf(values).any():
            possible = np.flatnonzero(values != -np.inf)
            self.records, self.data = [self.records[index] for index in possible], self.data[possible]

    @property
    def refused(self):
        """Whether the interpreter has no numbers for this data."""
        objective = self.expected["objective"]
        return isinstance(objective, REFUSALS) or not self.data.offsets[-1]

    def interpreter(self):
        different = differences(self.found, self.expected, TOLERANCE)
        if self.data is not self._drawn:
            both = (
                results(model, self._drawn, ["log_likelihood"]) for model in (self.compiled, self.reference)
            )
            different |= differences(*both, TOLERANCE)
        return different

    def enumeration(self):
        if not self.hidden:
            return None
        found, expected = (inferred(m, self.data, self.reference) for m in (self.compiled, self.reference))
        return differences(found, expected, TOLERANCE)

    def training(self):
        if "dropout(" in self.text or not self._learns:  # The two back ends draw different masks.
            return None
        return differences(trained(self.compiled, self.data), trained(self.reference, self.data), TOLERANCE)

    def weights(self):
        """The same, where the structures have weights."""
        if "dropout(" in self.text or not self._learns:
            return None
        each = self.rng.choice([0.5, 1, 3], len(self.records)).tolist()
        graphs = [r.get("graph", {}) | {"a weight": w} for r, w in zip(self.records, each, strict=True)]
        data = Structures.from_records([r | {"graph": g} for r, g in zip(self.records, graphs, strict=True)])
        found, expected = (trained(m, data, weights="a weight") for m in (self.compiled, self.reference))
        return differences(found, expected, TOLERANCE)

    def em(self):
        """An epoch never lowers the objective, if it follows the objective's own gradient."""
        if (
            not (self.hidden and self._learns)
            or stopped_parameters(self.network)
            or is_gaussian(self.compiled)
        ):
            return None
        model = self.model(threads=1)

        def after():
            model.fit(self.data, method="em", epochs=1)
            return model.objective(self.data)

        (found,), before = called({"em": after}).values(), self.found["objective"]
        if isinstance(found, REFUSALS):
            return None
        return {} if found >= before - TOLERANCE * abs(before) else {"em": f"from {before} to {found}"}

    def mean_field(self):
        """Its likelihood is a lower bound."""
        exact = self.found["log_likelihood"]
        if not self.hidden or isinstance(exact, REFUSALS) or is_gaussian(self.compiled):
            return None
        if self.discrete and any(v.latent_class for v in self.network.variables.values()):
            return None
        excess = self.compiled.log_likelihood(self.data, inference="mean-field") - exact
        below = excess <= TOLERANCE * np.maximum(1, np.abs(exact))
        return {} if below.all() else {"bound": f"above the likelihood by {excess[~below]}"}

    def sampling(self):
        if self._manifest.unsampled or not draws.likelihood_describes_draws(self.compiled):
            return None
        found = called({"sample": lambda: draws.bias(self.model(threads=1), self.data, self.seed)})
        return None if isinstance(found.get("sample"), REFUSALS) else found

    def predictive(self):
        """Residuals and quantiles."""
        found, expected = (called(forecasts(model, self.data)) for model in (self.compiled, self.reference))
        return differences(found, expected, TOLERANCE) if expected else None

    def posterior_draws(self):
        if not self.hidden or self._has_refusals():
            return None
        errors = posterior.draw_errors(self.compiled, self.data[0], self.reference, self.seed)
        return {
            f"draws {name}": f"error {x:.2f}" for name, x in errors.items() if not x <= posterior.TOLERANCE
        }

    def finite_differences(self):
        model, different = self.compiled, {}
        if not (gradients := model.gradient(self.data, objective=True)):
            return None
        stopped = stopped_parameters(self.network)
        for name, gradient in gradients.items():
            along, hold = (
                direction(self.network.parameters[name], model.params[name], self.rng),
                name in stopped,
            )
            error = slope_error(
                self.reference if hold else model, self.data, name, along, gradient, hold=hold
            )
            if error is not None and not error <= 1e-5:
                different[f"gradient {name}"] = f"error {error:.1e}"
        return different

    def node_order(self):
        if self.per_node:
            return None
        before = with_link_numbers(self.records)
        records, rows = renumbered(before, self.rng)
        return self._rearranged(before, records, rows, turned=False)

    def link_order(self):
        """The links under each node are shuffled and, if the model reads no direction, some are reversed."""
        if self.per_node or reads_positions(self.network) or not (self.data.children >= 0).any():
            return None
        before, turn = with_link_numbers(self.records), not reads_directions(self.network)
        return self._rearranged(before, relinked(before, self.rng, turn=turn), slice(None), turned=turn)

    def masks(self):
        """With dropout on and one seed, the gradient is that of the value, so both sweeps have one mask."""
        if "dropout(" not in self.text or stopped_parameters(self.network) or self._has_refusals():
            return None
        state, batch = self.compiled._state, np.arange(len(self.data))

        def step():
            return state.engine.backend.batch_gradient(state.arrays, state.bind(self.data), batch, self.seed)

        (first,), different = called({"step": step}).values(), {}
        if isinstance(first, REFUSALS) or not np.isfinite(first[0]):
            return None
        masked = SimpleNamespace(params=self.compiled.params, objective=lambda _: step()[0])
        for name, gradient in first[1].items():
            along = direction(self.network.parameters[name], masked.params[name], self.rng)
            error = slope_error(masked, self.data, name, along, gradient)
            if error is not None and not error <= 1e-5:
                different[f"gradient {name}"] = f"error {error:.1e}"
        return different

    def batches(self):
        """Each structure alone."""
        if self._has_refusals():
            return None
        parts = [results(self.compiled, self.data[index], JOINED) for index in range(len(self.data))]
        whole = results(self.compiled, self.data, JOINED)
        joined = {name: self._joined(name, [part[name] for part in parts]) for name in whole}
        return differences(self._centred(joined), whole, TOLERANCE)

    def threads(self):
        """Many copies, in several passes on two threads."""
        return self._copies(share=False)

    def sharing(self):
        return None if self._manifest.sharing is None else self._copies(share=True)

    def equal_sizes(self):
        """Under latent classes, structures of one size are compared, and equal ones computed once."""
        if self.per_node or not any(v.latent_class for v in self.network.variables.values()):
            return None
        largest = max(self.records, key=lambda record: len(record["children"]))
        data = Structures.from_records(of_one_size(largest, self.rng))
        found, expected = (results(m, data, JOINED) for m in (self.model(threads=1), self.compiled))
        return differences(found, expected, TOLERANCE)

    def frequent_leaves(self):
        """Enough copies that every leaf is frequent."""
        often = self._manifest.frequent_from
        return self._copies(share=True, copies=max(2 * often, COPIES), threads=1) if often else None

    def crews(self):
        """Two threads on one structure, against one thread."""
        if (data := self._wide()) is None:
            return None
        expected, different = results(self.compiled, data), {}
        if isinstance(expected["objective"], REFUSALS) or not np.isfinite(expected["objective"]):
            return None
        with eager_runtime():
            for share in (False, True)[: 1 + (self._manifest.sharing is not None)]:
                different |= differences(
                    results(self.model(threads=2, share=share), data), expected, TOLERANCE
                )
        return different

    def _wide(self):
        if self.per_node or (self.discrete and not self._manifest.hidden.messages):
            return None
        return self._wide_like(self.records, self.network.signature.structures)

    def _wide_like(self, records, structures):
        if structures.kind in ("nodes", "sequences") or structures.outdegree == 1:
            return None
        shared = structures.kind != "trees" and structures.indegree != 1 and not self.hidden
        record = wide_record(records, structures, self.rng, shared=shared)
        return record and Structures.from_records([record])

    def generation(self):
        """Only a `GeneratorTrial` has this check."""

    def expansion(self):
        """What `check --expand` prints is the same model."""
        text = recnet_dsl.expand(self.network)
        if text.strip() == self.text.strip():
            return {}
        names = ("states", "objective", "gradient")
        expected = {name: value for name, value in self.expected.items() if name.split()[0] in names}
        found = results(self.model(text, backend="reference"), self.data, names)
        return differences(found, expected, TOLERANCE)

    def saving(self):
        with tempfile.TemporaryDirectory() as folder:
            self.compiled.save(path := Path(folder, "model.safetensors"))
            # A loaded model shares equal structures, which may change the order of a sum.
            found, expected = (
                results(m, self.data) for m in (recnet.load(path, threads=1), self.model(threads=1))
            )
            return differences(found, expected, 0)

    def float32(self):
        single = self.model(dtype="float32", threads=1)
        different = differences(results(single, self.data), self.expected, SINGLE_TOLERANCE)
        return different | (self._copies(share=True, dtype="float32") or {})

    def is_shaky(self, names, nudge):
        """Whether a change of the parameters by rounding moves these results in the interpreter alone."""
        for _ in range(3):
            nudged = results(self.model(backend="reference", nudge=nudge), self.data)
            if set(names) <= set(differences(nudged, self.expected, 1e3 * nudge)):
                return True
        return False

    @property
    def _manifest(self):
        return self.compiled._state.engine.backend._executor.manifest

    @property
    def _learns(self):
        free = not all(parameter.fixed for parameter in self.network.parameters.values())
        return free and any(variable.random for variable in self.network.variables.values())

    def _has_refusals(self):
        return any(isinstance(value, REFUSALS) for value in self.found.values())

    def _rearranged(self, before, after, rows, *, turned):
        """How the results on the records `after` differ from this trial's. `rows` are the nodes' new ones."""
        data = Structures.from_records(after)
        found, expected = results(self.compiled, data), dict(self.found)
        for name in found.keys() & expected.keys():
            call, _, variable = name.partition(" ")
            if not variable or call in SUMS:
                continue
            if (variable := self.network.variables[variable.removesuffix(".variance")]).per_link:
                ends = found[name][link_entries(after, data)], expected[name][link_entries(before, self.data)]
                # Only data with an empty position gives a categorical state as objects.
                ends = [np.array(each.tolist()) for each in ends]
                found[name], expected[name] = (np.sort(each, axis=1) if turned else each for each in ends)
            elif not variable.by_structure:
                found[name] = found[name][rows]
        return differences(found, expected, TOLERANCE)

    def _joined(self, name, parts):
        return sum(parts) if name.startswith("gradient") else np.concatenate(parts)

    def _copies(self, *, share, copies=COPIES, threads=2, dtype="float64"):
        if self._has_refusals():
            return None
        with eager_runtime():
            model = self.model(threads=threads, share=share, dtype=dtype)
            found = results(model, Structures.concat([self.data] * copies), JOINED)
        expected = {
            name: self._joined(name, [value] * copies)
            for name, value in self.found.items()
            if name.split()[0] in JOINED
        }
        found, expected = (self._centred(each) for each in (found, expected))
        return differences(found, expected, TOLERANCE if dtype == "float64" else SINGLE_TOLERANCE)

    def _centred(self, found):
        """`comparable` sets the mean of a drawn frontier's gradient, which a sum of them undoes."""
        gradients = {name.split()[1]: value for name, value in found.items() if name.startswith("gradient ")}
        return found | {f"gradient {n}": g for n, g in comparable(self.compiled, gradients).items()}
