"""`split(by=...)` keeps to the sizes asked as nearly as the groups allow."""

from itertools import product

import numpy as np
import pytest

from recnet import Structures


def grouped(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return Structures.from_arrays(np.arange(len(groups) + 1), graph={"group": groups})


def members(parts):
    found = [set(part.graph["group"].tolist()) for part in parts]
    assert sum(map(len, found)) == len(set().union(*found))
    return found


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [
        ([230] + [1] * 770, [0.8, 0.1, 0.1]),
        ([900, 700, 650, 250] + [5] * 200 + [2] * 250, [0.15, 0.6, 0, 0.25]),
        ([40] * 20 + [7] * 100 + [1] * 500, [0.05] * 20),
    ],
)
def test_large_groups_leave_the_sizes_right(sizes, shares):
    data, seen = grouped(sizes), set()
    for seed in range(20):
        parts = data.split(shares, seed=seed, by="group")
        assert [len(part) for part in parts] == [round(share * len(data)) for share in shares]
        seen.add(frozenset(members(parts)[-1]))
    assert len(seen) == 20
    assert members(data.split(shares, seed=19, by="group")) == members(parts)


@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.6, 0.2, 0.2]])
def test_few_groups_are_split_as_well_as_by_enumeration(shares):
    random = np.random.default_rng(0)
    for seed in range(60):
        sizes = random.integers(1, 40, random.integers(2, 8))
        targets = np.array(shares) * sizes.sum()
        ways = np.array(list(product(range(len(shares)), repeat=len(sizes))))
        errors = np.stack([(ways == part) @ sizes for part in range(len(shares))], axis=1) - targets
        parts = grouped(sizes).split(shares, seed=seed, by="group")
        found = np.square([len(part) for part in parts] - targets).sum()
        assert found == pytest.approx(np.square(errors).sum(axis=1).min())


def test_a_group_that_fits_can_land_in_any_part():
    data = grouped([60] + [3] * 80 + [1] * 100)
    held = [0 in members(data.split(0.75, seed=seed, by="group"))[1] for seed in range(200)]
    assert 0.12 < np.mean(held) < 0.35
