"""`ZeroInflated`: a distribution with an extra probability at 0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recnet.compiler.distributions.counts import chances, log_chances
from recnet.compiler.distributions.law import LAWS, Breach, Entrywise
from recnet.compiler.distributions.special import primitive
from recnet.compiler.distributions.stream import Draw, Stream
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.terms import Truth
from recnet.compiler.tensors.primitives import Formula
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.network.families import Argument


def _mixture_slopes(p: Formula, log: Formula, y: Formula) -> tuple[Formula, Formula]:
    # At p = 0 the slope in p has no bound.
    over = p.where((-y).map("exp"), (-y).map("capped_exp"))
    in_p = (log > 1).where(over - (log - y).map("exp"), -log.map("expm1") * over)
    return in_p, (1 - p).map("scale", (log - y).map("exp"))


# This is log(p + (1 - p) exp(log)).
primitive("log_mixture", _mixture_slopes, arity=2, singular=True)


@dataclass(frozen=True)
class ZeroInflated(Entrywise):
    """It is 0 with probability `p`, and else drawn from `inner`."""

    p: Tensor
    inner: Entrywise

    link, vanishes = "sigmoid", True

    @property
    def has_atom(self) -> bool:
        return True

    @property
    def signature(self) -> tuple[Argument, ...]:
        return (Argument("p", "probability", "probability"),)

    def breaches(self, y: Tensor, known: str) -> Iterator[Breach]:
        # What is left of a set without its zero is all that the inner distribution must produce.
        for breach in self.inner.breaches(y, "positive" if known == "nonnegative" else known):
            yield replace(breach, wrong=y.where(breach.wrong, 0))

    def log_density(self, y: Tensor) -> Tensor:
        inner = self._inner_logs(y)
        of_zero, of_rest = log_chances(self.p, logits=self.logits)
        if self.inner.has_atom:
            of_zero = self._certain_zero(y, inner).map("log_mixture", y.where(0, inner))
        return y.where(of_rest + inner, of_zero)

    def at_zero(self, y: Tensor) -> tuple[Tensor, Tensor]:
        inner = self._inner_logs(y)
        is_zero, (zero, rest) = inner.map("eq", -math.inf), self.inner.at_zero(y)
        elsewhere = self._chances()[1] * is_zero.where(zero, 1)
        return y.where(elsewhere, self._certain_zero(y, inner)), y.where(is_zero.where(rest, inner), 0)

    def mean(self) -> Tensor:
        return self._chances()[1].map("scale", self.inner.mean())

    def draw(self, stream: Stream) -> Draw:
        is_zero, drawn = stream.reals("bernoullis", self._chances()[0]), self.inner.draw(stream.other())
        if isinstance(drawn, Tensor):
            # A probability that is not a number leaves the draw one that is not.
            return is_zero.where(1 - is_zero, drawn)
        return calc("select", Truth(stream.context.store(is_zero.value)), 0, drawn)

    def _chances(self) -> tuple[Tensor, Tensor]:
        return chances(self.p, logits=self.logits)

    def _inner_logs(self, y: Tensor) -> Tensor:
        """The inner log density. One that may be undefined at 0 is taken elsewhere there, and not used."""
        return self.inner.counting(y if self.inner.has_atom else y.where(y, 0.5)).stored("inner")

    def _certain_zero(self, y: Tensor, inner: Tensor) -> Tensor:
        """`p`, with the derivative of an inner probability of 0 that has vanished, which its log has lost."""
        p, q = self._chances()
        if not self.inner.has_atom:
            return p
        zero, rest = self.inner.at_zero(y)
        vanished = zero * rest.map("stop_gradient").map("exp")
        return p + q * inner.map("eq", -math.inf).where(vanished, 0)


LAWS["ZeroInflated"] = ZeroInflated
