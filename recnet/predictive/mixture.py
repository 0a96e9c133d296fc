"""The predictive distribution of a real or count output is a finite mixture in each row and entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
_SLAB = 1 << 15


@dataclass(frozen=True, slots=True)
class Components:
    """K components of one family in each row. One whose weight is zero may have any arguments."""

    family: str
    """The name of a built-in family with independent entries. A normal vector is given by its marginals."""
    log_weights: Reals
    """The log of each component's weight, in shape (K, rows)."""
    arguments: tuple[Reals, ...]
    """The family's arguments, each in shape (K, rows, entries). A probability is given as its logit."""
    zero: Reals | None = None
    """The logit of an extra probability at 0, as `ZeroInflated` adds, in the shape of an argument."""

    def take(self, rows: NDArray[Any] | slice) -> "Components":
        """The components of some of the rows."""
        arguments = tuple(argument[:, rows] for argument in self.arguments)
        zero = None if self.zero is None else self.zero[:, rows]
        return Components(self.family, self.log_weights[:, rows], arguments, zero)


@dataclass(frozen=True, slots=True)
class Mixture:
    """An output's distribution in each of its rows that was asked for. The weights of a row sum to 1."""

    components: tuple[Components, ...]
    log_evidence: Reals | None = None
    """The log-probability of the evidence on which each row is conditioned, if that was asked for."""

    def take(self, rows: NDArray[Any] | slice) -> "Mixture":
        """The distributions of some of the rows."""
        evidence = None if self.log_evidence is None else self.log_evidence[rows]
        return Mixture(tuple(each.take(rows) for each in self.components), evidence)


def mixed(mixtures: Sequence[Mixture], log_priors: Sequence[Reals]) -> Mixture:
    """Sum out a class. Each of its values has a mixture with `log_evidence`, and a log prior in each row."""
    joint = []
    for mixture, prior in zip(mixtures, log_priors, strict=True):
        assert mixture.log_evidence is not None
        joint.append(np.where(prior == -np.inf, -np.inf, prior + mixture.log_evidence))
    shares, total = normalised(np.array(joint))
    components = (
        replace(each, log_weights=np.where(share == -np.inf, -np.inf, each.log_weights + share))
        for mixture, share in zip(mixtures, shares, strict=True)
        for each in mixture.components
    )
    return Mixture(tuple(components), total)


def log_sum(logs: Reals) -> Reals:
    """The log of the sum of the exponentials along the first axis."""
    if len(logs) == 1:
        return np.asarray(logs[0])
    top = logs.max(axis=0, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(logs - top).sum(axis=0)) + top)


def normalised(logs: Reals) -> tuple[Reals, Reals]:
    """Log weights that sum to 1 along the first axis, and the log of their old sum. Zeros stay zeros."""
    top = logs.max(axis=0, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    total = log_sum(lowered := logs - top)
    return lowered - np.where(total == -np.inf, 0, total), total + top


def normal_marginals(mean: Reals, covariance: Reals, known: Reals) -> tuple[Reals, Reals]:
    """The mean and deviation of each entry of normal vectors, given the other entries that are `known`.

    The shapes are (K, rows, n), (K, rows, n, n) and (rows, n). An entry that is not known is NaN. The results
    for a known entry, and for a row with no unknown entry, are those given nothing.
    """
    mean, variance = mean.astype(np.float64), np.diagonal(covariance, axis1=2, axis2=3).astype(np.float64)
    present = ~np.isnan(known)
    if len(rows := np.flatnonzero(present.any(axis=1) & ~present.all(axis=1))):
        seen, whole = present[rows], covariance[:, rows].astype(np.float64)
        # Correlations keep the pseudo-inverse from taking a small unit for a dependence.
        unit = np.sqrt(np.where(variance[:, rows] > 0, variance[:, rows], 1))
        whole = np.nan_to_num(whole / unit[..., :, None] / unit[..., None, :])
        across = whole * (~seen[:, :, None] & seen[:, None, :])
        slopes = across @ np.linalg.pinv(whole * (seen[:, :, None] & seen[:, None, :]), hermitian=True)
        offsets = np.where(seen, known[rows] - mean[:, rows], 0) / unit
        mean[:, rows] += unit * (slopes @ offsets[..., None])[..., 0]
        variance[:, rows] -= unit**2 * (slopes * across).sum(axis=-1)
    return mean, np.sqrt(np.maximum(variance, 0))


def in_slabs(mixture: Mixture, copies: int = 1) -> Iterator[tuple[slice, Mixture]]:
    """Ranges of rows that fit the cache in so many `copies`, each with its part of the mixture."""
    _, rows, entries = mixture.components[0].arguments[0].shape
    step = max(
        _SLAB // max(copies * entries * sum(len(each.log_weights) for each in mixture.components), 1), 1
    )
    for start in range(0, rows, step):
        yield slice(start, start + step), mixture.take(slice(start, start + step))
