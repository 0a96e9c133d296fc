"""The figure of a tree puts each node in its place, with its posterior."""

import io

import numpy as np
import pytest
from scipy.linalg import expm

import recnet
from recnet import DataError, Structures, plot
from recnet.plot.trees import Layout
from tests.plot.drawn import artist, legend, model_of

pytestmark = pytest.mark.filterwarnings("error")

MK = """model Mk over trees
input length : real optional
state diet   : categorical{fish, insects} from diet
diet ~ Categorical(if supersource then [0.5, 0.5] else expm([[-0.3, 0.3], [0.1, -0.1]] * length)[q diet])
"""
BROWNIAN = """model Brownian over trees
input length : real optional
state size   : real from size
size ~ if supersource then Normal(0, 0) else Normal(q size, sqrt(length))
"""
NAMES = ["bass", r"$\pike{$", "_carp"]
TRAITS = {"name": NAMES, "diet": ["fish", "fish", "insects"], "size": [3.0, 6.0, -1.0]}
PLACES = [[2, 0], [3, 1], [1, 0.5], [4, 2], [0, 1.25]]


def tree(text=r"((bass:1,'$\pike{$':2):1,_carp:4);"):
    return recnet.read(io.StringIO(text)).with_table(TRAITS, key="name", level="nodes")


def share_of_circle(path):
    # Curves are cut into lines to the nearest pixel or so, and so the slice is magnified first.
    x, y = np.concatenate(type(path)(1000 * path.vertices, path.codes).to_polygons()).T / 1000
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 / np.pi


def test_each_node_has_a_pie_of_its_probabilities():
    ax = plot.ancestors(model_of(MK), tree())
    move = [expm(np.array([[-0.3, 0.3], [0.1, -0.1]]) * length) for length in range(5)]
    joint = move[4][:, 1:] * move[1] * move[1][:, 0] * move[2][:, 0]  # By the root and its inner child.
    joint /= joint.sum()
    wanted = np.array([[1, 0], [1, 0], joint.sum(axis=0), [0, 1], joint.sum(axis=1)])
    for shares, label in zip(wanted.T, legend(ax), strict=True):
        slices = artist(ax, label)
        assert slices.get_offsets().tolist() == np.array(PLACES)[shares > 0].tolist()
        assert list(map(share_of_circle, slices.get_paths())) == pytest.approx(shares[shares > 0], abs=2e-3)
    ax.figure.canvas.draw()  # This would raise an error if a name were read as mathematics.
    assert [(label.get_position()[1], label.get_text()) for label in ax.get_yticklabels()] == list(
        enumerate(NAMES)
    )
    assert ax.get_xlabel() == "distance from the root"


def test_a_gaussian_mean_is_a_colour(pyplot):
    ax = pyplot.subplots()[1]
    assert plot.ancestors(model_of(BROWNIAN), tree(), ax=ax) is ax
    nodes = artist(ax, "size (posterior mean)")
    assert nodes.get_offsets().tolist() == PLACES
    # The ancestor's mean weighs the root and the two tips by the inverse lengths of their branches.
    assert nodes.get_array().tolist() == pytest.approx([3, 6, (3 + 6 / 2) / 2.5, -1, 0])
    assert nodes.colorbar.ax.get_xlabel() == "size (posterior mean)"
    assert (nodes.norm.vmin, nodes.norm.vmax) == pytest.approx((-1, 6))


def test_branches_without_lengths():
    ax = plot.ancestors(model_of(BROWNIAN), tree(), lengths=None, names=None)
    assert artist(ax, "size (posterior mean)").get_offsets()[:, 0].tolist() == [2, 2, 1, 1, 0]
    assert (ax.get_xlabel(), ax.get_yticklabels()) == ("branches from the root", [])
    with pytest.raises(DataError, match="node 2: `length` gives this branch no length"):
        plot.ancestors(model_of(MK), tree(r"((bass:1,'$\pike{$':2),_carp:4);"))


def test_a_deep_tree_is_laid_out_and_a_network_is_refused():
    assert Layout(Structures.from_arrays([0, 5000]), "length").x.max() == 4999
    with pytest.raises(DataError, match="takes a tree"):
        Layout(Structures.from_terms(["f(a, a)"]).shared(), None)


def test_lengths_that_the_model_fits_are_drawn_as_fitted():
    model = model_of(
        BROWNIAN.replace("input length : real optional", "param length : positive per node from length")
    )
    model.prepare(tree())
    model.params["length"] = [5, 6, 2, 3, 1]
    places = artist(plot.ancestors(model, tree()), "size (posterior mean)").get_offsets()
    assert places[:, 0].tolist() == [7, 8, 2, 3, 0]
