import io
import pickle

import numpy as np
import pytest

from recnet.errors import DataError
from recnet.formats import read
from recnet.structures import Structures


def record(children, symbols, y, bonds):
    return {"children": children, "nodes": {"s": list(symbols)}, "graph": {"y": y}, "links": {"e": bonds}}


RECORDS = [
    record([[1, None, 1], []], "ab", 0, [[1, None, 2], []]),
    record([], "", 1, []),
    record([[], [2], []], "cde", 2, [[], [3], []]),
    record([[]], "f", 3, [[]]),
]
DATA = Structures.from_records(RECORDS)


@pytest.mark.parametrize(
    ("index", "chosen"),
    [
        (2, [2]),
        (-1, [3]),
        (np.int8(1), [1]),
        (slice(1, 99), [1, 2, 3]),
        (slice(3, 1), []),
        (slice(None, None, -2), [3, 1]),
        ([2, 0, 2, -3], [2, 0, 2, 1]),
        (np.array([3, 0], np.uint8), [3, 0]),
        (range(2), [0, 1]),
        ([], []),
        ([True, False, True, False], [0, 2]),
    ],
)
def test_indexing(index, chosen):
    assert DATA[index].to_records() == [RECORDS[at] for at in chosen]


@pytest.mark.parametrize("index", [4, -5, [0, 4], [True], "s", 1.0, [[0]], None, 10**30, [0, [1]]])
def test_a_bad_index(index):
    with pytest.raises(IndexError) as caught:
        DATA[index]
    assert isinstance(caught.value, DataError)


def test_iteration_and_concat_undo_each_other():
    assert [len(one) for one in DATA] == [1] * 4
    assert Structures.concat(list(DATA)).to_records() == RECORDS
    assert len(Structures.concat([])) == 0


def test_concat_gives_no_two_structures_one_number():
    first, second = Structures.from_terms(["a", "b"]), Structures.from_terms(["c"])
    both = Structures.concat([first, second])
    assert [both._error("bad", at).structure for at in range(3)] == [0, 1, 2]
    assert both[::-1]._error("bad", 0).structure == 2
    assert Structures.concat([first[1], first[0]])._error("bad", 0).structure == 1


def test_concat_leaves_absent_what_a_part_lacks():
    both = Structures.concat([DATA[3], Structures.from_terms(["7\tg"])])
    assert both.nodes["s"].tolist() == ["f", None]
    assert both.graph["label"].tolist() == [None, 7]


def test_origins_survive(tmp_path):
    (tmp_path / "a.terms").write_text("a\n\nf(b, c)\n")
    data = Structures.concat([DATA, read(tmp_path / "a.terms"), read(io.StringIO("\n\n\ng(d)"))])
    data = pickle.loads(
        pickle.dumps(data[[6, 5, 2]].with_supersource().with_attributes(graph={"z": [1, 2, 3]}))
    )
    assert str(data._error("bad", node=3)) == f"{tmp_path / 'a.terms'}, line 3, structure 1, node 1: bad"
    assert str(data._error("bad", structure=0)) == "<stream>, line 4, structure 0: bad"
    assert str(data._error("bad", structure=2)) == "structure 2: bad"
    assert str(data.links.error("bad", 2)).endswith("structure 1, node 2: at position 2, bad")
    assert (data._error("bad").file, data[0]._error("bad").file) == (None, "<stream>")


def test_a_supersource_goes_above_exactly_the_sources():
    data = DATA.with_supersource(s="root")
    expected = record([[], [2], [], [0, 1]], [*"cde", "root"], 2, [[], [3], [], [None, None]])
    assert data.to_records() == [*RECORDS[:2], expected, RECORDS[3]]
    assert data.supersources.tolist() == [0, -1, 5, 6]
    assert data.with_supersource(s="again").to_records() == data.to_records()


def test_a_new_node_takes_one_value_or_one_per_structure():
    forests = Structures.from_records([{"children": [[], []], "nodes": {"u": [[1, 2], [3, 4]]}}] * 2)
    data = forests.with_supersource(u=np.array([8, 9]), tag=["p", "q"], w=[[0.5], [1.5]])
    assert data.nodes["u"][[2, 5]].tolist() == [[8, 9], [8, 9]]
    assert data.nodes["tag"].tolist() == [None, None, "p", None, None, "q"]
    assert data.nodes["w"][[2, 5]].tolist() == [[0.5], [1.5]]
    with pytest.raises(DataError, match="3 values for 2 structures"):
        forests.with_supersource(tag=[1, 2, 3])


def test_join():
    left, right = Structures.from_terms(["1\tf(a)", "b"]), Structures.from_terms(["1\tc", "0\tg(d, e)"])
    expected = Structures.from_terms(["1\t>(f(a), c)", "0\t>(b, g(d, e))"])
    assert Structures.join(left, right, symbol=">").to_records() == expected.to_records()


def test_join_keeps_both_values_where_the_sides_disagree():
    (joined,) = Structures.join(DATA[1], DATA[0], s="r").to_records()
    assert joined["children"] == [[1, None, 1], [], [None, 0]]
    assert joined["graph"] == {"y_1": 1, "y_2": 0}


def test_join_needs_pairs_with_roots():
    with pytest.raises(DataError, match="got 1 and 2"):
        Structures.join(DATA[0], DATA[:2])
    with pytest.raises(DataError, match=r"structure 2: .*with_supersource"):
        Structures.join(DATA[0], DATA[2])


def test_with_attributes_makes_new_data():
    data = DATA.with_attributes(nodes={"s": None, "x": np.eye(6)}, graph={"y": list("pqrs")})
    assert (list(data.nodes), data.graph["y"].tolist()) == (["x"], list("pqrs"))
    assert DATA.to_records() == RECORDS
    with pytest.raises(DataError, match="`x` has 4 values for 6 nodes"):
        DATA.with_attributes(nodes={"x": range(4)})


def numbered(count, groups=None):
    return Structures.from_arrays(np.arange(count + 1), graph={"id": np.arange(count), "group": groups})


def ids(data):
    return data.graph["id"].tolist()


def test_split_is_seeded_and_exact():
    data = numbered(100)
    parts = [ids(part) for part in data.split([0.7, 0.2, 0.1], seed=1)]
    assert [len(part) for part in parts] == [70, 20, 10]
    assert sorted(number for part in parts for number in part) == list(range(100))
    assert parts[0] == ids(data.split(0.7, seed=1)[0]) != ids(data.split(0.7, seed=2)[0])
    assert [len(part) for part in data.split([0, 1, 0], seed=0)] == [0, 100, 0]


@pytest.mark.parametrize("level", ["graph", "nodes"])
def test_groups_stay_together(level):
    groups = [number % 7 if number % 2 else str(number % 7) for number in range(70)]
    data = numbered(70).with_attributes(**{level: {"group": groups}})
    folds = data.folds(3, seed=0, by="group")
    for a, b in [data.split([0.6, 0.4], seed=0, by="group"), *folds]:
        assert sorted(ids(a) + ids(b)) == list(range(70))
        assert len(b) in (20, 30)
        assert not {number % 7 for number in ids(a)} & {number % 7 for number in ids(b)}
    assert sorted(number for _, test in folds for number in ids(test)) == list(range(70))


def test_structures_without_the_attribute_are_no_group():
    assert [len(test) for _, test in numbered(5, [None] * 5).folds(2, seed=0, by="group")] == [3, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda data: data.split([80, 20], seed=0), "sum to 1"),
        (lambda data: data.split([1.5, -0.5], seed=0), "sum to 1"),
        (lambda data: data.split(0.5, seed=None), "seed"),
        (lambda data: data.split(0.5, seed=0, by="family"), "no attribute `family`.*`id`, `group`"),
        (lambda data: data.folds(1, seed=0), "cannot make 1 folds"),
        (lambda data: data.folds(3, seed=0, by="group"), "2 groups"),
    ],
)
def test_bad_splits(call, words):
    with pytest.raises(DataError, match=words):
        call(numbered(4, [0, 0, 1, 1]))


def test_repr():
    assert repr(DATA) == (
        "<Structures: 4 structures, 6 nodes, outdegree 2, depth 1; "
        "nodes {s: text}; graph {y: integer}; links {e: integer}>"
    )
    assert repr(Structures.from_records([])) == "<Structures: 0 structures, 0 nodes>"
