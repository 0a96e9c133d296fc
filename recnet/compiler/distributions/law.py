"""What every distribution offers, and what the families with independent entries have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import ClassVar

from recnet.compiler.distributions.ranges import RANGES, outside
from recnet.compiler.distributions.stream import Draw, Stream
from recnet.compiler.tensors.tensor import Tensor
from recnet.encoding.supports import SUPPORTS, lies_within
from recnet_dsl.network.families import FAMILIES, Argument

LAWS: dict[str, type[Law]] = {}
"""The built-in distributions, by their names in the language."""
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_NOUNS = {"sd": "a standard deviation", "probs": "a probability", "p": "a probability", "rate": "a rate"}


@dataclass(frozen=True, slots=True)
class Source:
    """What lowering knows about where an argument comes from."""

    kind: str = "real"
    """The kind of parameter that it is a part of, or of which it has the range."""
    hidden: bool = False
    """Whether it reads a hidden variable."""
    accumulator: Tensor | None = None
    """Zeros in its shape, whose gradient is EM's expected count, if it is a part of a free parameter."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """The value at which a density is taken."""

    value: Tensor
    covered: Tensor
    """1 at each entry that counts. The others are absent, or are structural zeros, and may hold anything."""
    support: str = "any"
    """A set that is known to hold each entry that counts."""
    output: str | None = None
    """The output whose data this is. Any other value has density zero outside the support, and no fault."""
    gaps: bool = False
    """Whether some entry is known not to count."""
    excused: bool = False
    """Whether a hidden variable has chosen the distribution, so that the data too may have density zero."""


@dataclass(frozen=True, slots=True)
class Breach:
    """`wrong` is 1 at the entries of a value that a distribution cannot produce."""

    wrong: Tensor
    reason: str
    excused: bool = False
    """Whether another value of a hidden variable might produce them, so that the data is not at fault."""


@dataclass(frozen=True)
class Law:
    """One use of a distribution. The positional fields of a subclass are its arguments."""

    sources: tuple[Source, ...] = field(default=(), kw_only=True)
    logits: bool = field(default=False, kw_only=True)
    """Whether the argument at the place `linked` holds logits in place of probabilities."""
    singular: bool = field(default=False, kw_only=True)
    """Whether a normal distribution may lack variance, as one beside a Gaussian state may."""

    link: ClassVar[str] = ""
    """The function that takes logits to its probabilities, if it has such."""
    linked: ClassVar[int] = 0
    counted: ClassVar[tuple[int, ...]] = ()
    """The places of the arguments whose closed-form M-steps need an expected count."""
    vanishes: ClassVar[bool] = False
    """Whether valid probabilities or rates can make the density zero, with a derivative that is not."""

    def __init_subclass__(cls) -> None:
        if cls.__name__ in FAMILIES:
            LAWS[cls.__name__] = cls

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def signature(self) -> tuple[Argument, ...]:
        """The names and ranges of its real arguments."""
        return FAMILIES[self.name].arguments

    @property
    def arguments(self) -> list[Tensor]:
        return [getattr(self, each.name) for each in fields(self) if not each.kw_only]

    def check(self) -> None:
        """Report a fault wherever an argument is outside its range."""
        for place, (argument, value) in enumerate(zip(self.signature, self.arguments, strict=False)):
            if not (self.logits and place == self.linked):
                subject = f"in `{self.name}`, " + _NOUNS.get(argument.name, f"`{argument.name}`")
                RANGES[argument.range].check(value, self.sources[place].kind, subject)

    def mean(self) -> Tensor:
        """What `predict` gives: the mean, or the centre of a distribution that may have none."""
        raise NotImplementedError(f"`{self.name}` has no mean")

    def draw(self, stream: Stream) -> Draw:
        """A value in the shape of `stream`, inside the support."""
        raise NotImplementedError(f"`{self.name}` has no draw")


@dataclass(frozen=True)
class Numeric(Law, ABC):
    """A distribution of a real array or of a count."""

    @abstractmethod
    def total(self, outcome: Outcome) -> Tensor:
        """The scalar log density of the entries that count."""

    def total_at_zero(self, outcome: Outcome) -> tuple[Tensor, Tensor]:
        """Where the density is zero: a zero and a log, such that `zero * exp(log)` has its derivative."""
        return outcome.value.constant(0), outcome.value.constant(0)

    def mean_given(self, outcome: Outcome) -> Tensor:
        """`mean`, in which each absent entry of an array is conditioned on those that are present."""
        return self.mean()


@dataclass(frozen=True)
class Entrywise(Numeric):
    """A distribution with independent entries. Each argument is a scalar or has the shape of the value."""

    @abstractmethod
    def log_density(self, y: Tensor) -> Tensor:
        """A term for each entry of `y`, which lies in the support."""

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """`total_at_zero` for each entry on its own."""
        return y.constant(0), y.constant(0)

    def count(self, place: int) -> Tensor | float:
        """What one observed entry adds to the expected count of the argument at `place`."""
        return 1

    @property
    def has_atom(self) -> bool:
        """Whether the density at 0 is a probability."""
        return FAMILIES[self.name].discrete

    def breaches(self, y: Tensor, known: str) -> Iterator[Breach]:
        """The ways in which `y`, which lies in the set `known`, can be outside the support."""
        if not lies_within(known, support := FAMILIES[self.name].support):
            yield Breach(outside(y, support), f"is not {SUPPORTS[support].words}, as `{self.name}` needs")

    def counting(self, y: Tensor) -> Tensor:
        """`log_density`, with the zeros whose gradients are the expected counts."""
        zeros = y.constant(0)
        for place, source in enumerate(self.sources):
            if source.accumulator:
                count = self.count(place)
                zeros += source.accumulator.map(
                    "scale", count.map("stop_gradient") if isinstance(count, Tensor) else count
                )
        return self.log_density(y) + zeros

    def terms(self, outcome: Outcome) -> Tensor:
        """The log density of each entry: 0 where it does not count, and -inf outside the support."""
        y, impossible = self._admitted(outcome)
        return outcome.covered.where(impossible.where(-math.inf, self.counting(y)), 0)

    def total(self, outcome: Outcome) -> Tensor:
        return self.terms(outcome).fold()

    def factored(self, outcome: Outcome) -> tuple[Tensor, Tensor]:
        """Each entry's density as `factor * exp(log)`, whose derivative is right even where it is zero."""
        terms = self.terms(outcome).stored("terms")
        y, impossible = self._admitted(outcome, checked=True)
        is_zero, (zero, rest) = terms.map("eq", -math.inf), self.at_zero(y)
        factor = is_zero.where(impossible.where(0, zero), 1)
        return factor, is_zero.where(impossible.where(0, rest.map("stop_gradient")), terms)

    def total_at_zero(self, outcome: Outcome) -> tuple[Tensor, Tensor]:
        factors, logs = self.factored(outcome)
        factors = factors.stored()
        # A product with one zero has the derivative of that one, and a product with several has none.
        alone = factors.map("eq", 0).fold().map("eq", 1)
        return alone.where(factors.where(0, factors).fold(), 0), logs.map("stop_gradient").fold()

    def _admitted(self, outcome: Outcome, *, checked: bool = False) -> tuple[Tensor, Tensor]:
        """The value, made harmless where it does not count, and 1 at its entries that have density zero."""
        y = outcome.covered.where(outcome.value, 0 if self.has_atom else 0.5)
        impossible = y.constant(0)
        for breach in self.breaches(y, outcome.support):
            if breach.excused or outcome.excused or not outcome.output:
                impossible += breach.wrong
            elif not checked:
                outcome.covered.where(breach.wrong, 0).refuse(
                    f"the value of `{outcome.output}` {breach.reason}"
                )
        return y, impossible
