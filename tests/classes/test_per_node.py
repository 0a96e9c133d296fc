"""Parameters per node: their skeleton, their starts, their files, and the fitted tree."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import recnet
from recnet import Structures
from recnet.cli import main
from tests.classes.phylogenies import FASTA, TREE, by_rate, gtr, prepared, sites_of

pytestmark = pytest.mark.filterwarnings("error")

OTHER = "((ant:0.1,bee:0.1,cod:0.1):0.05,doe:0.3);"
OFFSETS = """
model Offsets over sequences
output y : real[2]
param  b : real[2] per node from guess = [5, 7]
param  p : simplex[3] per node
y ~ Normal(b, 1 + p[0])
"""


def interpreted(text):
    return recnet.compile_source(text, backend="reference")


def test_the_likelihood_the_rates_and_the_slopes_equal_those_of_pruning():
    sites = sites_of()
    model = prepared(sites)
    assert model.params["t"] == pytest.approx([0.1, 0, 0.05, 0.15, 0.3, 0], abs=1e-11)
    joint = by_rate(sites, **model.params)
    assert model.log_likelihood(sites) == pytest.approx(np.log(joint.sum(axis=1)), abs=1e-11)
    assert model.posteriors(sites)["R"] == pytest.approx(joint / joint.sum(axis=1, keepdims=True), abs=1e-11)
    model.params["t"] = t = model.params["t"] + 0.01

    def total(lengths):
        return np.log(by_rate(sites, **dict(model.params) | {"t": lengths}).sum(axis=1)).sum()

    slopes = [(total(t + step) - total(t - step)) / 2e-6 for step in 1e-6 * np.eye(len(t))]
    assert model.gradient(sites)["t"] == pytest.approx(slopes, abs=1e-5)


def test_equal_sites_give_what_they_give_one_by_one():
    sites = sites_of()
    shared, apart = (prepared(sites, share=share) for share in (True, False))
    assert shared.log_likelihood(sites) == pytest.approx(apart.log_likelihood(sites), rel=1e-13)
    for name, slopes in apart.gradient(sites).items():
        assert shared.gradient(sites)[name] == pytest.approx(slopes, rel=1e-10)


def test_a_branch_is_exponentiated_once_for_the_sites_of_a_pass():
    manifest = gtr()._state.engine.backend.library.manifest
    assert [column.inputs for column in manifest.columns if column.what == "first alike"] == [("(number)",)]
    assert manifest.hidden.messages == "top-down"


def test_a_branch_of_length_zero_can_grow_and_the_root_has_none():
    sites = sites_of()
    model = prepared(sites)
    assert model.fit(sites, freeze=["r", "share", "alpha"]).stop_reason == "converged"
    assert model.params["t"][1] > 0.01
    assert model.params["t"][-1] == 1e-12


@pytest.mark.parametrize(
    ("tree", "difference"),
    [
        (OTHER, "node 2 has other children"),
        ("((ant:1,bee:1):1,(cod:1,doe:1):1);", "it has 7 nodes, not 6"),
    ],
)
def test_the_first_structure_with_another_skeleton_is_named(tree, difference, tmp_path):
    sites, others = sites_of(), sites_of(tree)
    mixed = Structures.from_records([*sites[:3].to_records(), *others.to_records(), *sites.to_records()])
    with pytest.raises(recnet.DataError, match=f"structure 3.*`t` is `per node`.*{difference}"):
        gtr(backend="reference").fit(mixed)
    prepared(sites, backend="reference").save(tmp_path / "gtr.safetensors")
    loaded = recnet.load(tmp_path / "gtr.safetensors", backend="reference")
    for model in loaded, pickle.loads(pickle.dumps(loaded)):
        assert model.params["t"][0] == 0.1
        for query in model.log_likelihood, model.posteriors, model.fit, model.fitted_tree:
            with pytest.raises(recnet.DataError, match=f"structure 0.*{difference}"):
                query(others)
    with pytest.raises(recnet.DataError, match=difference):
        gtr(backend="reference").fit([sites, others])


def test_children_in_another_order_are_another_skeleton():
    model = interpreted(OFFSETS.replace("sequences", "trees").replace("from guess", ""))
    data = Structures.from_records([{"children": [[], [], order]} for order in ([0, 1], [0, 1], [1, 0])])
    with pytest.raises(recnet.DataError, match=r"structure 2.*node 2 has other children"):
        model.prepare(data)


def test_until_the_skeleton_is_known_there_is_no_value():
    model = gtr(backend="reference")
    with pytest.raises(recnet.RecnetError, match="the size of `t` depends on the data's skeleton"):
        model.params["t"]
    with pytest.raises(recnet.RecnetError, match="the skeleton of the parameter `t` is not fixed yet"):
        model.log_likelihood(sites_of())
    with pytest.raises(recnet.DataError, match="the data has no structures"):
        model.prepare(Structures.from_records([]))


@pytest.mark.parametrize("in_parts", [False, True])
def test_each_node_starts_from_its_first_value_or_else_as_declared(in_parts):
    guesses = [[[1, 2], None, None], [[8, 8], [3, 4], None]]
    data = Structures.from_sequences({"guess": guesses, "y": [[[0, 0]] * 3] * 2})
    model = interpreted(OFFSETS)
    model.prepare([data[0], data[1]] if in_parts else data)
    assert model.params["b"].tolist() == [[1, 2], [3, 4], [5, 7]]
    assert model.params["p"].shape == (3, 3)
    assert len(np.unique(model.params["p"])) == 9, "the last node is no slot for unseen values"


def test_an_attribute_that_cannot_be_the_start_is_reported():
    with pytest.warns(recnet.DataWarning, match="no attribute `guess` for the parameter `b`"):
        interpreted(OFFSETS).prepare(Structures.from_sequences([[[0, 0]]], "y"))
    with pytest.raises(recnet.DataError, match="has 2 entries at each node, but the attribute `guess` has 1"):
        interpreted(OFFSETS).prepare(Structures.from_sequences([[1.0, 2.0]], "guess"))
    with pytest.raises(recnet.DataError, match=r"node 1.*'wide' is not a number"):
        interpreted(OFFSETS).prepare(Structures.from_sequences([["1", "wide"]], "guess"))
    shares = interpreted(
        "model M over sequences\noutput y : real\nparam p : probability per node from g\ny ~ Normal(p, 1)"
    )
    with pytest.raises(recnet.DataError, match=r"`g` is no start for its parameter.*p\[1\] is 2"):
        shares.prepare(Structures.from_sequences([[0.5, 2.0]], "g"))
    with pytest.warns(recnet.DataWarning, match="1 of the values of `length` are negative"):
        model = prepared(sites_of(TREE.replace("bee:0", "bee:-0.01")), backend="reference")
    assert model.params["t"][1] == 1e-12


def test_the_fitted_tree_reads_back_with_the_same_likelihood(tmp_path):
    sites = sites_of()
    model = prepared(sites)
    model.params["t"] = lengths = [0.011, 0.022, 1 / 3, 0.044, 1e-9, 7]
    recnet.write(model.fitted_tree(sites), path := tmp_path / "fitted.nwk")
    assert path.read_text() == "((ant:0.011,bee:0.022)90:0.3333333333333333,cod:0.044,doe:1e-09);\n"
    again = recnet.read(path, alignment=io.StringIO(FASTA))
    assert prepared(again).params["t"][:-1].tolist() == lengths[:-1]
    assert prepared(again).log_likelihood(again) == pytest.approx(model.log_likelihood(sites), rel=1e-14)


def test_other_parameters_per_node_become_attributes():
    model = interpreted(
        "model M over trees\noutput y : real\nparam u, v : positive per node\ny ~ Normal(u, v)"
    )
    model.prepare(tree := recnet.read(io.StringIO("(a:1,b:2);")))
    model.params.update({"u": [3, 4, 5], "v": [6, 7, 8]})
    assert model.fitted_tree(tree).nodes["length"][:2].tolist() == [1, 2]
    found = model.fitted_tree(tree, lengths="v")
    assert (found.nodes["length"][:2].tolist(), found.nodes["u"].tolist()) == ([6, 7], [3, 4, 5])
    with pytest.raises(recnet.RecnetError, match=r"must name a scalar parameter per node \(`u`, `v`\)"):
        model.fitted_tree(tree, lengths="w")
    with pytest.raises(recnet.RecnetError, match="no parameter `per node`"):
        interpreted("model M over trees\noutput y : real\nparam u : real\ny ~ Normal(u, 1)").fitted_tree(tree)


@pytest.mark.parametrize("options", [[], ["--data-option", "alignment=in.fasta"]])
def test_the_command_writes_the_fitted_tree(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.nwk").write_text(TREE)
    Path("in.fasta").write_text(FASTA)
    model = prepared(recnet.read("in.nwk", alignment="in.fasta"), backend="reference")
    model.params["t"] = [1, 2, 3, 4, 5, 6]
    model.save("gtr.safetensors")

    def tree(output):
        return CliRunner().invoke(main, ["tree", "gtr.safetensors", "in.nwk", "-o", output, *options])

    assert (tree("out.nwk").output, tree("in.nwk").exit_code) == ("", 2)
    assert Path("out.nwk").read_text() == "((ant:1.0,bee:2.0)90:3.0,cod:4.0,doe:5.0);\n"
    assert recnet.read("out.nwk").nodes["length"][:-1].tolist() == [1, 2, 3, 4, 5]


def test_a_fit_resumes_from_its_checkpoint_only_on_its_skeleton(tmp_path):
    sites, path = sites_of(), tmp_path / "fit.safetensors"
    whole, resumed = gtr(), gtr()
    whole.fit(sites, epochs=4)
    gtr().fit(sites, epochs=2, checkpoint=path)
    resumed.fit(sites, epochs=4, checkpoint=path, resume=True)
    assert all(np.array_equal(value, resumed.params[name]) for name, value in whole.params.items())
    with pytest.raises(recnet.DataError, match="has another"):
        gtr().fit(sites_of(OTHER), epochs=4, checkpoint=path, resume=True)


def test_data_in_parts_gives_the_same_fit():
    sites = sites_of()
    whole, divided = gtr(), gtr()
    whole.fit(sites, epochs=2)
    divided.fit([sites[:5], sites[5:]], epochs=2)
    assert divided.params["t"] == pytest.approx(whole.params["t"], rel=1e-6)
