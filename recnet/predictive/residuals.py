"""Normal pseudo-residuals. At an atom they are randomised, as Dunn and Smyth (1996) propose."""

import zlib

import numpy as np
from scipy.special import log_ndtr

from recnet.predictive.distribution_functions import has_atoms, is_circular, normal_score, tails, wrapped
from recnet.predictive.mixture import Mixture, Reals, in_slabs

_ON_THE_CUT = 1e-6
"""An angle this close to pi is taken for pi, as a file or a float32 has rounded it."""


def score_ranges(mixture: Mixture, y: Reals) -> Reals:
    """The normal scores of P(Y < y) and P(Y <= y), on a new last axis. `y` has the shape (rows, entries)."""
    ranges = np.empty((*y.shape, 2))
    for slab, part in in_slabs(mixture):
        value = wrapped(y[slab]) if is_circular(mixture) else y[slab]
        ranges[slab] = normal_score(*tails(part, value))[..., None]
        if is_circular(mixture):  # Where the circle is cut, the distribution function is both 0 and 1.
            ranges[slab][np.abs(value) > np.pi - _ON_THE_CUT] = np.nan
        if has_atoms(mixture):
            # Only whole numbers are atoms.
            before = normal_score(*tails(part, np.nextafter(value, -np.inf)))
            ranges[slab, :, 0] = np.where(value == np.floor(value), before, ranges[slab, :, 0])
    return ranges


def drawn_within(ranges: Reals, y: Reals, name: str, seed: int) -> Reals:
    """Draw each residual from a standard normal that is cut to its range."""
    residuals, wide = ranges[..., 1].copy(), ranges[..., 0] < ranges[..., 1]
    if wide.any():
        (low, high), share = ranges[wide].T, _uniforms(y, name, seed)[wide]
        first, second = np.log1p(-share), np.log(share)
        lower = np.logaddexp(first + log_ndtr(low), second + log_ndtr(high))
        upper = np.logaddexp(first + log_ndtr(-low), second + log_ndtr(-high))
        residuals[wide] = normal_score(lower, upper).clip(low, high)
    return residuals


def _uniforms(y: Reals, name: str, seed: int) -> Reals:
    """Random numbers that follow from the values too, so that those of two data sets are independent."""
    values = np.nan_to_num(y + 0.0, nan=-1.0).tobytes()
    random = np.random.default_rng([seed, zlib.crc32(name.encode()), zlib.crc32(values)])
    return np.maximum(random.random(y.shape), 2.0**-54)
