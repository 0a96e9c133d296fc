"""binary_hrm.rn on DAGs, against pyAgrum on the same network unrolled by hand."""

import math

import numpy as np
import pytest

import recnet


def unrolled(gum, params, children, inputs):
    """The Bayesian network of binary_hrm.rn on one DAG, entry by entry."""
    network, (states, classes) = gum.BayesNet(), params["emit"].shape
    for node, pair in enumerate(children):
        own, output = f"X{node}", f"Y{node}"
        network.add(own, states), network.add(output, classes), network.addArc(own, output)
        parents = sorted({child for child in pair if child is not None})
        for child in parents:
            network.addArc(f"X{child}", own)
        for values in np.ndindex(*[states] * len(parents)):
            at = dict(zip(parents, values, strict=True))
            row = params["move"][inputs[node], *(at.get(child, states) for child in pair)]
            network.cpt(own)[{f"X{child}": value for child, value in at.items()}] = row.tolist()
        for state in range(states):
            network.cpt(output)[{own: state}] = params["emit"][state].tolist()
    return network


@pytest.mark.parametrize("seed", range(5))
def test_a_dag_agrees_with_pyagrum(examples, seed):
    gum = pytest.importorskip("pyagrum")
    model, rng = recnet.compile(examples / "models/binary_hrm.rn"), np.random.default_rng(seed)
    model.params["move"] = rng.dirichlet(np.ones(4), (3, 5, 5))
    model.params["emit"] = rng.dirichlet(np.ones(5), 4)
    # A diamond and a child listed twice, under random links with empty positions.
    children = [[None, None], [0, None], [0, 0], [1, 2]]
    children += [[[*range(node), None][at] for at in rng.integers(node + 1, size=2)] for node in range(4, 14)]
    inputs = rng.integers(3, size=14).tolist()
    outputs = [None if rng.random() < 0.2 else int(rng.integers(5)) for _ in children]
    data = recnet.Structures.from_records([{"children": children, "nodes": {"U": inputs, "Y": outputs}}])

    network = unrolled(gum, model.params, children, inputs)
    peer = gum.LazyPropagation(network)
    peer.setEvidence({f"Y{node}": value for node, value in enumerate(outputs) if value is not None})
    peer.makeInference()
    marginals = [peer.posterior(f"X{node}").tolist() for node in range(14)]
    np.testing.assert_allclose(model.posteriors(data)["X"], marginals, atol=1e-10)
    assert model.log_likelihood(data)[0] == pytest.approx(math.log(peer.evidenceProbability()), rel=1e-10)
