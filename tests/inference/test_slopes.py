"""The derivatives of a sum in its entries, zeros among them, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recnet.inference.junction import JunctionTrees
from recnet.reference.elimination import log_slopes
from recnet.reference.tables import Product, Table
from tests.inference.graphs import STYLES, flat, groups_of, join, log_weights, random_structure


def enumerated(structure):
    """The sum is linear in an entry, so its derivative is the sum of the other groups at that entry."""
    total, slopes = np.logaddexp.reduce(np.ravel(log_weights(structure))), []
    for group in groups_of(structure.factors):
        others = [factor for factor in structure.factors if not any(factor is member for member in group)]
        rest = log_weights(replace(structure, factors=others))
        for factor in group:
            table = np.moveaxis(rest, factor.scope, range(len(factor.scope)))
            sums = np.logaddexp.reduce(table.reshape(np.size(factor.logs), -1), axis=1)
            slopes.append(sums - total if total > -np.inf else np.full(len(sums), -np.inf))
    return flat(slopes).astype(float)


@pytest.mark.parametrize("style", STYLES)
def test_the_junction_tree(style):
    rng = np.random.default_rng(STYLES.index(style))
    structures = [random_structure(rng, style) for _ in range(100)]
    graph, logs = join(structures)
    wanted = (logs == -np.inf) | (rng.random(len(logs)) < 0.1)
    found = JunctionTrees(graph).log_slopes(0, len(structures), logs, wanted)
    assert_allclose(found, np.where(wanted, flat(map(enumerated, structures)), -np.inf), rtol=0, atol=1e-8)
    assert style == "mild" or np.isfinite(found[logs == -np.inf]).sum() > 50


@pytest.mark.parametrize("style", STYLES)
def test_the_interpreter(style):
    rng = np.random.default_rng(STYLES.index(style))
    structures = [random_structure(rng, style) for _ in range(40)]
    possible = [structure for structure in structures if log_weights(structure).max() > -np.inf]
    assert len(possible) > 20
    for structure in possible:
        mixtures = [[Table(f.scope, np.asarray(f.logs)) for f in g] for g in groups_of(structure.factors)]
        with np.errstate(all="ignore"):
            found = log_slopes(Product(dict(enumerate(structure.sizes)), mixtures))
        assert_allclose(flat(map(flat, found)), enumerated(structure), rtol=0, atol=1e-8)


def test_marks_must_match_the_entries():
    graph, logs = join([random_structure(np.random.default_rng(0), "zeros")])
    with pytest.raises(ValueError, match="marks"):
        JunctionTrees(graph).log_slopes(0, 1, logs, np.ones(len(logs) + 1, bool))
