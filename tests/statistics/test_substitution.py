"""The library's GTR with gamma rates, on three public alignments.

The likelihoods at fixed values agree with phangorn's and IQ-TREE's. The best values are PAML's.
"""

import pytest

import recnet
from tests.classes.phylogenies import gtr, prepared

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("error")]

# The tree, the alignment, the log-likelihoods at fixed values and at the best, and the tree's length there.
ALIGNMENTS = {
    "brown": ("brown.trees", "brown.nuc", -2923.715215, -2616.073763, 1.26864),
    "woodmouse": ("RAxML_bipartitions.woodmouse", "woodmouse.fasta", -1757.369561, -1742.394664, 0.07655),
    "pythonidae": ("pythonidae.mle.newick", "pythonidae.chars.fasta", -22225.069988, -21946.207864, 3.04124),
}


def read(shared, name):
    tree, alignment = (shared / "data/phylo" / name / file for file in ALIGNMENTS[name][:2])
    return recnet.read(tree, alignment=alignment)


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_the_log_likelihood_at_the_lengths_of_the_file(shared, name):
    sites = read(shared, name)
    assert prepared(sites).log_likelihood(sites).sum() == pytest.approx(ALIGNMENTS[name][2], abs=1e-6)


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_a_fit_with_no_options_reaches_the_best_value(shared, name):
    sites, model, (*_, best, length) = read(shared, name), gtr(), ALIGNMENTS[name]
    assert model.fit(sites).stop_reason == "converged"
    assert model.log_likelihood(sites).sum() > best - 0.05
    assert model.params["t"].sum() == pytest.approx(length, rel=2e-3)


@pytest.mark.parametrize("zeros", [range(8), [0, 1], [2, 4]], ids=str)
def test_one_start_is_enough_where_the_file_has_lengths_of_zero(shared, zeros):
    sites, model = read(shared, "brown"), gtr()
    lengths = sites.nodes["length"].reshape(-1, 8).copy()
    lengths[:, zeros] = 0
    sites = sites.with_attributes(nodes={"length": lengths.ravel()})
    model.fit(sites, restarts=1)
    assert model.log_likelihood(sites).sum() > ALIGNMENTS["brown"][3] - 0.05
