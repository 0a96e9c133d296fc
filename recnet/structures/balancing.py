"""This module moves groups between the parts of a split, until the parts have the requested sizes.

The best split is a hard problem. Here two parts at a time share out their groups in the best way, which is a
subset sum, and so is exact for a split in two. A group stays in its random part unless moving it helps.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_ROUNDS = 8
_PARTS_PAIRED = 12
"""With more parts than this, each round pairs only this many: the fullest and the emptiest."""


def balanced(sizes: Integers, parts: Integers, targets: NDArray[np.float64]) -> Integers:
    """The part of each group, improved from the random choice `parts`. The groups are in a random order."""
    found = [_improved(sizes, parts.copy(), targets)]
    if np.abs(_excess(sizes, found[0], targets)).max() >= 1:
        found.append(_improved(sizes, _largest_first(sizes, targets), targets))
    return min(found, key=lambda own: round(float(np.square(_excess(sizes, own, targets)).sum()), 6))


def _excess(sizes: Integers, parts: Integers, targets: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.bincount(parts, sizes, len(targets)) - targets


def _largest_first(sizes: Integers, targets: NDArray[np.float64]) -> Integers:
    """Put each group, largest first, in the part with the most room.

    This start serves where the random one gets stuck.
    """
    parts, room = np.empty(len(sizes), np.int64), np.where(targets > 0, targets, -np.inf)
    for group in np.argsort(-sizes, kind="stable").tolist():
        parts[group] = part = room.argmax()
        room[part] -= sizes[group]
    return parts


def _improved(sizes: Integers, parts: Integers, targets: NDArray[np.float64]) -> Integers:
    """Move groups between `parts`, in place, to lower the sum of the squared errors of the parts' sizes."""
    excess, wanted = _excess(sizes, parts, targets), np.flatnonzero(targets > 0)
    for _ in range(_ROUNDS + len(wanted) // 2):
        order = wanted[np.argsort(excess[wanted], kind="stable")].tolist()
        if len(order) > _PARTS_PAIRED:
            del order[_PARTS_PAIRED // 2 : -_PARTS_PAIRED // 2]
        moved = False
        for pair in combinations(order, 2):
            short, full = sorted(pair, key=excess.__getitem__)
            if (gap := excess[full] - excess[short]) <= 1 + 1e-9:
                continue
            members = np.flatnonzero((parts == full) | (parts == short))
            # Moving a group out of the full part passes its size on, and moving one in takes it back.
            flows = np.where(parts[members] == full, sizes[members], -sizes[members])
            chosen = _nearest_sum(flows, gap / 2)
            if abs((flow := flows[chosen].sum()) - gap / 2) < gap / 2 - 1e-9:
                parts[members[chosen]] = full + short - parts[members[chosen]]
                excess[[full, short]] += [-flow, flow]
                moved = True
        if not moved:
            break
    return parts


def _nearest_sum(values: Integers, goal: float) -> Integers:
    """The indices of the values whose sum is nearest to `goal`. Small values are preferred.

    Equal values are bundled in powers of two, and the sums that can be reached are the bits of one integer.
    """
    unit = int(np.gcd.reduce(values)) or 1
    values, goal = values // unit, goal / unit
    order = np.argsort(2 * np.abs(values) - (values > 0), kind="stable")
    bundles: list[Integers] = []
    for run in np.split(order, np.flatnonzero(np.diff(values[order])) + 1):
        bundles += np.split(run, 2 ** np.arange(1, len(run).bit_length()) - 1)
    sums = [int(values[bundle].sum()) for bundle in bundles]
    zero = -sum(each for each in sums if each < 0)
    aim, reached = zero + goal, [1 << zero]
    for each in sums:
        last = reached[-1]
        reached.append(last | (last << each if each > 0 else last >> -each))
        if reached[-1] >> round(aim) & 1:
            break
    place = _nearest_bit(reached[-1], aim)
    chosen = [order[:0]]
    for step in reversed(range(len(reached) - 1)):
        if not reached[step] >> place & 1:
            chosen.append(bundles[step])
            place -= sums[step]
    return np.concatenate(chosen)


def _nearest_bit(bits: int, aim: float) -> int:
    """The index of the set bit that is nearest to `aim`. Some bit at or below `aim` must be set."""
    edge = int(aim) + 1
    below, rest = (bits & ((1 << edge) - 1)).bit_length() - 1, bits >> edge
    above = edge + (rest & -rest).bit_length() - 1
    return above if rest and above - aim < aim - below else below
