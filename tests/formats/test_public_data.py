"""Each public data set is read by detection, with the counts that its keepers give."""

import pytest

from recnet import Structures, read

CHEMISTRY = ("esol", "alkanes")
SLOW = pytest.mark.full


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize(
    ("pattern", "structures", "nodes", "outdegree", "depth"),
    [
        ("sst/train.txt", 8544, 318_582, 2, None),
        ("sst", 8544 + 1101 + 2210, 318_582 + 41_447 + 82_600, 2, 29),
        ("inex2005", 4820 + 4811, 124_359 + 122_780, 32, 3),
        ("inex2006/*", 6053 + 6054, 108_523 + 110_014, 66, 7),
        ("esol/*", 1128, 14_991, None, None),
        ("alkanes", 150, 1331, None, None),
        ("mutag", 188, 3371, None, None),
        ("mutag/MUTAG_node_labels.txt", 188, 3371, None, None),
        ("ud_english_ewt", 2001 + 2077, 25_147 + 25_094, 12, 12),
        pytest.param("mizar_premises", 2003 + 2 * 10_865, None, 9, 34, marks=SLOW),
        ("phylo/hominid3/*.nex", 1, 5, 2, 2),
        ("phylo/brown/brown.trees", 1, 8, 3, 3),
        ("phylo/woodmouse/RAxML*", 1, 28, 3, 7),
        ("phylo/pythonidae", 1, 64, 3, 11),
        ("iscas85", 6, 11 + 196 + 443 + 913 + 2448 + 3719, 9, 124),
        ("epfl_aiger", 5, 181 + 271 + 1276 + 24_746 + 27_190, 2, 5058),
        ("speed/*", 1, 168 + 134 + 137, 1, 438),
        ("geo880/*", 600 + 280, 10_050 + 4871, 5, 21),
        ("formats/newick", 12, 22_887, 151, 44),
        ("formats/conllu", 6, 22, 3, 2),
        ("formats/ptb", 121 + 130, 4769 + 3913, 12, 18),
        ("formats/dot", 6, 200, 7, 10),
        ("formats/graphml", 5, 50, 7, 7),
    ],
)
def test_the_counts(shared, pattern, structures, nodes, outdegree, depth):
    if pattern.startswith(CHEMISTRY):
        pytest.importorskip("rdkit")
    data = Structures.concat([read(path) for path in sorted((shared / "data").glob(pattern))])
    found = len(data), data.offsets[-1], data.outdegrees.max(), data.heights.max()
    for count, expected in zip(found, (structures, nodes, outdegree, depth), strict=True):
        assert expected is None or count == expected
