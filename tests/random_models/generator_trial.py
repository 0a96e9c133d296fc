"""The checks of `trial.py` on the data of a generator, and those of the trees that it makes."""

from unittest import mock

import numpy as np

from recnet.generation import search
from recnet.structures import Structures
from recnet.verify.generated import WAYS, can_generate, generated
from tests.random_models.results import REFUSALS, called, differences
from tests.random_models.trial import SINGLE_TOLERANCE, TOLERANCE, Trial, eager_runtime

MOST_NODES = 7


class GeneratorTrial(Trial):
    def _add_data(self):
        """Where the shape is certain, few trees are possible but those that the model draws."""
        if can_generate(self.reference):
            (made,) = called({"made": lambda: self._generated(self.reference, "drawn")}).values()
            if not isinstance(made, REFUSALS):
                self.data = self._drawn = Structures.concat([self.data, made[0][:3]])
                self.records = self.data.to_records()

    # A count that runs away would take the interpreter long.
    @mock.patch.object(search, "COUNTS_TRIED", (4, 16))
    def _generated(self, model, way):
        return generated(model, self._drawn, way, self.seed, MOST_NODES)

    def generation(self):
        """A tree's log-probability is the interpreter's likelihood of it."""
        if not can_generate(self.compiled):
            return None
        with eager_runtime():
            return self._generation(self.model(threads=2), TOLERANCE)

    def _generation(self, model, tolerance):
        """It is None if no tree is whole. A search that is refused must be refused in the interpreter too."""
        found, expected = {}, {}
        for way in WAYS:
            (made,) = called({way: lambda way=way: self._generated(model, way)}).values()
            if isinstance(made, REFUSALS):
                if way != "drawn":  # The two back ends draw other numbers.
                    found[way] = made
                    expected |= called({way: lambda way=way: self._generated(self.reference, way)[1]})
            elif len(made[0]):
                found[way] = made[1]
                expected |= called({way: lambda made=made: self.reference.log_likelihood(made[0])})
        return differences(found, expected, tolerance) if found else None

    def float32(self):
        single = self.model(dtype="float32", threads=1)
        made = self._generation(single, SINGLE_TOLERANCE) if can_generate(single) else None
        return super().float32() | (made or {})

    def link_order(self):
        """A target's order is part of what is generated."""

    def _wide(self):
        """A wide target, from a source that is wide too if its class allows."""
        generator = self.network.signature.generator
        if self.discrete and not self._manifest.hidden.messages:
            return None
        targets = self.data.targets if generator.sources else self.data
        if (target := self._wide_like(targets.to_records(), generator.targets)) is None:
            target = targets[0]
        (record,) = target.to_records()
        record["children"] = [[c for c in below if c is not None] for below in record["children"]]
        target = Structures.from_records([record])
        if not generator.sources:
            return target
        source = self._wide_like(self.data.sources.to_records(), generator.sources)
        if source is None:
            source = self.data.sources[int(np.diff(self.data.sources.offsets).argmax())]
        return Structures.pairs(source, target)
