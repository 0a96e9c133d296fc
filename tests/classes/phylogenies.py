"""A small alignment, and Felsenstein's pruning in NumPy and SciPy to judge GTR with gamma rates by."""

import io

import numpy as np
from scipy import linalg, special, stats

import recnet
from recnet import library

TREE = "((ant:0.1,bee:0)90:0.05,cod:0.15,doe:0.3);"
FASTA = ">ant\nAAAACGTACGTAAC\n>bee\nAAAACGTACGTAGR\n>cod\nAAAACGTACCTAAC\n>doe\nAAAATGTAC-TCAT\n"
PARAMS = {"r": [2, 8, 1.5, 0.5, 12, 1], "share": [0.3, 0.27, 0.13, 0.3], "alpha": 0.5}


def sites_of(tree=TREE, fasta=FASTA):
    return recnet.read(io.StringIO(tree), format="newick", alignment=io.StringIO(fasta))


def gtr(**options):
    return recnet.compile_source(library.text("gtr"), file="gtr.rn", **{"threads": 1} | options)


def prepared(sites, **options):
    model = gtr(**options)
    model.prepare(sites)
    model.params.update(PARAMS)
    return model


def by_rate(sites, t, r, share, alpha):
    """The probability of each site jointly with each of the four rates."""
    rates = np.zeros((4, 4))
    rates[np.triu_indices(4, 1)] = r
    rates = (rates + rates.T) * share
    rates -= np.diag(rates.sum(axis=1))
    rates /= -(share @ np.diagonal(rates))
    cuts = stats.gamma.ppf(np.linspace(0, 1, 5), alpha)
    speeds, bases = 4 * np.diff(special.gammainc(alpha + 1, cuts)), sites.nodes["base"]

    def below(node, first, speed):
        chances = np.array([bases[node] is None or base in bases[node] for base in "ACGT"], float)
        for child in sites.children[sites.child_offsets[node] : sites.child_offsets[node + 1]]:
            chances *= linalg.expm(rates * t[child - first] * speed) @ below(child, first, speed)
        return chances

    roots = zip(sites.supersources, sites.offsets, strict=False)
    return np.array([[share @ below(root, first, speed) / 4 for speed in speeds] for root, first in roots])
