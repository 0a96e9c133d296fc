"""The distributions of a vector whose entries depend on each other."""

from dataclasses import dataclass
from functools import cached_property

from recnet.compiler.distributions.law import LOG_ROOT_TWO_PI, Numeric, Outcome
from recnet.compiler.distributions.special import half_deviance, log_quotient, stirling_error
from recnet.compiler.distributions.stream import Stream
from recnet.compiler.ir.indices import calc, product
from recnet.compiler.ir.reals import ONE, from_index
from recnet.compiler.ir.statements import CFunction
from recnet.compiler.ir.terms import IndexExpr
from recnet.compiler.tensors.context import Value
from recnet.compiler.tensors.contraction import contract
from recnet.compiler.tensors.matrices import covariance_root, whiten
from recnet.compiler.tensors.shapes import broadcast
from recnet.compiler.tensors.tensor import Tensor, kernel, mapped

_MARGINAL = CFunction(
    "marginal_normal",
    "covariance.h",
    adjoints=(None, None, "marginal_normal_offsets", "marginal_normal_covariance"),
    singular=False,
)
_REGRESSION = CFunction("absent_offsets", "covariance.h")


@dataclass(frozen=True)
class MultivariateNormal(Numeric):
    loc: Tensor
    covariance: Tensor

    counted = (0, 1)

    @cached_property
    def _whitening(self) -> tuple[Tensor, Tensor]:
        return whiten(self.covariance)

    def check(self) -> None:
        if not self.singular:
            _ = self._whitening  # It reports a covariance that is not positive definite.

    def total(self, outcome: Outcome) -> Tensor:
        present = outcome.covered if outcome.output else outcome.value.constant(1)
        order = self.covariance.shape[-1]
        offsets = present.where(outcome.value - self.loc, 0).stored("offsets")
        if present.value.term == ONE:
            total = self._complete(offsets)
        else:
            # The kernel returns at once for a complete row, which takes the factor that all rows share.
            gaps = (1 - present).fold()
            sources = [gaps, present, offsets, self.covariance]
            marginal = kernel(_MARGINAL, sources, 1, sizes=(order,), scratch=self._scratch).reshaped()
            total = marginal if outcome.gaps else gaps.where(marginal, self._complete(offsets))
        # A row with gaps counts as a whole one, which makes the usual M-step that of EM with missing entries.
        zeros = (source.accumulator.fold() for source in self.sources if source.accumulator)
        return total + sum(zeros, total.constant(0))

    def _complete(self, offsets: Tensor) -> Tensor:
        (whitening, log_determinant), context = self._whitening, offsets.context
        standard = Tensor(
            context, contract(context, whitening.value, offsets.value, offsets.size), offsets.shape
        )
        constant = Tensor(context, Value(from_index(offsets.size), 1)) * LOG_ROOT_TWO_PI
        return (standard**2).fold() * -0.5 + (log_determinant - constant)

    def mean(self) -> Tensor:
        return self.loc

    def mean_given(self, outcome: Outcome) -> Tensor:
        present, order = outcome.covered, self.covariance.shape[-1]
        if present.value.term == ONE:
            return self.loc
        sources = [present, outcome.value - self.loc, self.covariance]
        return self.loc + kernel(_REGRESSION, sources, order, sizes=(order,), scratch=self._scratch)

    @property
    def _scratch(self) -> IndexExpr:
        """The room that the kernels need: a matrix and two vectors."""
        order = self.covariance.shape[-1]
        return product(order, calc("add", order, 2))

    def draw(self, stream: Stream) -> Tensor:
        if self.singular:
            root, normals = covariance_root(self.covariance), stream.reals("normals")
            moves = contract(stream.context, root.value, normals.value, normals.size)
            return self.loc + Tensor(stream.context, moves, normals.shape)
        return self.loc + stream.array("correlated", self._whitening[0])


@dataclass(frozen=True)
class Dirichlet(Numeric):
    """It is over the entries of each row that are not zero."""

    alpha: Tensor

    def total(self, outcome: Outcome) -> Tensor:
        table, alpha = outcome.value, self.alpha
        if len(alpha.shape) > 1:
            return mapped(self._of_row, 1, table, broadcast(alpha, shape=table.shape)).fold()
        return mapped(lambda row: self._of_row(row, alpha), 1, table).fold()

    @staticmethod
    def _of_row(row: Tensor, alpha: Tensor) -> Tensor:
        """The terms of the usual formula are far larger than their sum, so it gives only a gradient."""
        shares = row.map("stop_gradient")

        def total(terms: Tensor) -> Tensor:
            return (shares > 0).where(terms, 0).fold()

        def remainder(x: Tensor) -> Tensor:
            """log Gamma(x) - (x log x - x)."""
            return stirling_error(x) - 0.5 * x.map("log") + LOG_ROOT_TWO_PI

        logs, strength = row.map("log").stored(), total(alpha)
        expected = strength * shares
        deviance = half_deviance(alpha, alpha - expected, log_quotient(alpha, expected))
        terms = total(deviance + logs.map("stop_gradient") + remainder(alpha))
        # Adding 16 drops what rounding alone has put between a row's sum and 1.
        surplus = (shares.fold() + 16) - 17
        usual = total((alpha.map("stop_gradient") - 1) * logs)
        return remainder(strength) - terms + strength * surplus + (usual - usual.map("stop_gradient"))
