import pytest
from scipy.optimize import minimize_scalar

import recnet


@pytest.fixture
def score(python, examples):
    def run(*arguments):
        lines = python(examples / "phylogeny/score.py", *arguments).stdout.splitlines()
        return [float(line.partition(": ")[2]) for line in lines]

    return run


def test_hky_agrees_with_beast(score, examples, shared):
    files = examples / "phylogeny/hominoid6.nwk", shared / "data/phylo/hominoid6/testJukesCantor.xml"
    assert score(*files, "--kappa", 29.739445, "--hky") == pytest.approx([-1825.2131708], abs=1e-5)


@pytest.mark.full
def test_the_best_lengths_are_found_again_from_three_times_their_size(score, examples, shared, tmp_path):
    best, alignment = examples / "phylogeny/brown_best.nwk", shared / "data/phylo/brown/brown.nuc"
    assert score(best, alignment) == pytest.approx([-2914.115120], abs=1e-5)
    tree = recnet.read(best)
    recnet.write(tree.with_attributes(nodes={"length": tree.nodes["length"] * 3}), tmp_path / "long.nwk")
    before, rate, after, unrelated = score(tmp_path / "long.nwk", alignment, "--fit")
    assert (rate, after) == pytest.approx((1 / 3, -2914.115120), abs=1e-4)
    assert unrelated < before < after


@pytest.mark.full
def test_the_fit_finds_the_rate_that_a_search_does(score, examples, shared):
    tree, alignment = (shared / "data/phylo/brown" / name for name in ("brown.trees", "brown.nuc"))
    model, sites = recnet.compile(examples / "models/jukes_cantor.rn"), recnet.read(tree, alignment=alignment)

    def loss(rate):
        model.params["rate"] = rate
        return -model.log_likelihood(sites).sum()

    best = minimize_scalar(loss, bounds=(0.01, 3), options={"xatol": 1e-8})
    assert score(tree, alignment, "--fit")[1:3] == pytest.approx([best.x, -best.fun], abs=1e-5)
