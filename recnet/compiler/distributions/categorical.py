"""The distributions of a categorical."""

import math
from dataclasses import dataclass, field

from recnet.compiler.distributions.counts import Bernoulli
from recnet.compiler.distributions.law import Law
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.terms import EntryNumber, IndexExpr
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.axes import softmax
from recnet.compiler.tensors.context import Value
from recnet.compiler.tensors.tensor import Tensor

_TOLERANCE = 1e-5
"""How far from 1 the sum of probabilities may be."""


@dataclass(frozen=True, slots=True)
class Category:
    """An observed categorical: its code, and where that stands for "one of these", 1 at each of them."""

    code: IndexExpr
    members: Value


def check_probabilities(probs: Tensor, kind: str) -> None:
    """Report a fault wherever `probs`, which is a part of a parameter of this `kind`, is no simplex."""
    if kind != "simplex":
        (probs < 0).refuse("a probability is negative")
        ((probs.fold() - 1).map("abs") > _TOLERANCE).refuse("the probabilities do not sum to 1")


def log_sum_over(members: Tensor, logs: Tensor) -> Tensor:
    """The log of the sum of the exponentials of `logs`, at the entries where `members` is 1."""
    kept = members.where(logs, -math.inf).map("max", -1e30)
    return Tensor(kept.context, arrays.log_sum_exp(kept.context, kept.value))


@dataclass(frozen=True)
class Categorical(Law):
    probs: Tensor
    lost: Tensor | None = field(default=None, kw_only=True)
    """What rounding has taken from the logarithm of the first probability."""

    link, vanishes = "softmax", True

    @classmethod
    def of(cls, law: Law) -> "Categorical":
        """`law`, as the distribution of a categorical. `Bernoulli` gives the second value's probability."""
        if isinstance(law, Categorical):
            return law
        assert isinstance(law, Bernoulli)
        p, is_second = law.probs, Tensor(law.probs.context, Value(EntryNumber(), 2), (2,))
        if law.logits:
            return cls(is_second.where(p, 0), logits=True)
        return cls(
            is_second.where(p, 1 - p) * (1 + (law.sources[0].accumulator or p.constant(0))), lost=law.lost()
        )

    def check(self) -> None:
        if not self.logits:
            check_probabilities(self.probs, self.sources[0].kind)

    def log_probability(self, value: Category) -> Tensor:
        context, picked = self.probs.context, self.picked(value)
        if self.logits:
            return -Tensor(context, arrays.log_sum_exp(context, self.probs.stored().value, picked.value))
        if self.lost is None:
            return picked.map("log")
        return (
            picked.map("log") + Tensor(context, Value(from_index(calc("eq", value.code, 0)), 1)) * self.lost
        )

    def picked(self, value: Category) -> Tensor:
        """The probability or the logit of what is observed."""
        context, scores = self.probs.context, self.probs.stored()
        # Where the code is that of a set, this is zero until the branch adds to it.
        picked = context.new(context.here, "picked")
        context.assign(context.here, picked, arrays.view(context, scores.value, value.code, 1, value.code))
        if (is_set := calc("lt", value.code, 0)) != 0:
            several = context.branch(is_set, "one_of")
            members = Tensor(several, value.members, scores.shape)
            total = log_sum_over(members, scores) if self.logits else (members * scores).fold()
            several.assign(several.here, picked, total.value, "add")
        return Tensor(context, arrays.loaded(picked))

    def mean(self) -> Tensor:
        """The probability of each value."""
        return softmax(self.probs) if self.logits else self.probs
