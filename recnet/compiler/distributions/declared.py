"""A distribution that a model declares by its log density. It has no mean and no draw."""

from collections.abc import Iterator
from dataclasses import dataclass

from recnet.compiler.distributions.law import Breach, Entrywise, Outcome
from recnet.compiler.tensors.tensor import Tensor


@dataclass(frozen=True)
class Declared(Entrywise):
    density: Tensor
    """The log density at the value: a term for each entry, or one for them all."""
    title: str
    """Its name in the model."""
    discrete: bool

    @property
    def has_atom(self) -> bool:
        return self.discrete

    def breaches(self, y: Tensor, known: str) -> Iterator[Breach]:
        return iter(())

    def log_density(self, y: Tensor) -> Tensor:
        return self.density

    def total(self, outcome: Outcome) -> Tensor:
        if self.density.size == outcome.value.size:
            return super().total(outcome)
        if outcome.output:
            (1 - outcome.covered).refuse(
                f"an entry of `{outcome.output}` is absent, but `{self.title}` gives one number for the "
                "whole vector, and not a term for each entry"
            )
        return self.density
