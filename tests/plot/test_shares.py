"""The picture of each node's share in a prediction."""

import numpy as np
import pytest

import recnet
from recnet import plot
from recnet.plot import molecules

TEXT = """model M over graphs
input  charge : real
output y      : real per structure
output kind   : categorical{base, acid} per structure
let total = sum(v in nodes: charge[v])
y = 10 + total
kind ~ Categorical(logits = [0, total])
"""


@pytest.fixture(scope="module")
def model():
    return recnet.compile_source(TEXT, backend="reference")


def test_a_graph_has_its_shares_in_words_and_colours(model):
    nodes = {"charge": [2, -1, 0], "name": ["$a", "b", "c"]}
    data = recnet.Structures.from_edges([(0, 1), (1, 2), (2, 0), (2, 2)], nodes=nodes)
    ax = plot.attributions(model, data, "y", steps=4)
    assert ax.get_title() == "y = 11: baseline 10, shares +1"
    assert [text.get_text() for text in ax.texts] == ["$a: +2.0", "b: -1.0", "c: +0.0"]
    red, _, blue, _ = ax.collections[1].get_facecolors().T
    assert np.sign(np.round(red - blue, 1)).tolist() == [1, -1, 0]
    assert plot.attributions(model, data, "kind", steps=4).get_title().startswith("P(kind = acid) = 0.731")
    with pytest.raises(recnet.RecnetError, match="which of `y`, `kind`"):
        plot.attributions(model, data)


@pytest.mark.parametrize("hydrogens", ["count", "add"])
def test_the_molecule_that_is_drawn_is_the_one_that_was_read(model, tmp_path, hydrogens):
    chem, smiles = pytest.importorskip("rdkit.Chem"), "O=C([O-])c1cc[nH]c1.[Na+]"
    (tmp_path / "one.smi").write_text(smiles)
    data = recnet.read(tmp_path / "one.smi", hydrogens=hydrogens)
    assert chem.MolToSmiles(chem.RemoveHs(molecules._molecule(chem, data.with_supersource())[0])) == smiles
    (image,) = plot.attributions(model, data, "y", steps=4).images
    red, _, blue = np.moveaxis(image.get_array()[..., :3], -1, 0)
    assert (red - blue).max() > 0.3 < (blue - red).max()
