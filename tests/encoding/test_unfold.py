from collections import Counter

import networkx as nx
import pytest

from recnet.encoding.skeleton import End, Skeleton
from recnet.encoding.unfold import InRound, unfold, unfold_skeleton
from recnet.errors import DataError, LimitError, RecnetError
from recnet.structures import Structures
from recnet_dsl import parse
from tests.support import MODELS, random_structures

NIL = "frontier"
# f(a, g(c), g(c, f(a, b))), children first: the root is 8, and f(a, b) is 6.
TERM = [[], [], [1], [], [], [], [4, 5], [3, 6], [0, 2, 7]]


def structure(children):
    return Structures.from_records([{"children": children}])


def example(name):
    return parse((MODELS / f"{name}.rn").read_text(encoding="utf-8"))


def reads(header, expression, children):
    """For each node, the (node, shift) of each edge into `y`, in a model where `y` is `expression` of `u`."""
    network = parse(f"model M over {header}\ninput u : real\nstate y : real\ny = {expression}")
    graph = unfold(network, structure(children)).to_networkx()
    return [
        [(source[1], shift) for source, _, shift in graph.in_edges(("y", node), data="shift")]
        for node in range(len(children))
    ]


@pytest.mark.parametrize(
    ("shift", "reached"),
    [("q2^-1 q3^-1", 6), ("q3^-1 q2^-1", NIL), ("q1^-1 q2^-1", 1), ("q2^-1 q1^-1", NIL), ("q2^-2 q3^-1", 5)],
)
def test_a_run_of_shifts_is_walked_from_the_right(shift, reached):
    assert reads("trees(outdegree = 3)", f"{shift} u", TERM)[8] == [(reached, shift)]


def test_once_nil_always_nil():
    assert reads("trees(outdegree = 3)", "q q1^-1 u", TERM)[0] == [(NIL, "q q1^-1")]


def test_a_delay_on_a_sequence():
    found = reads("sequences", "q^-2 u", [[], [0], [1], [2]])
    assert found == [[(node, "q^-2")] for node in (NIL, NIL, 0, 1)]


def test_parent_shifts():
    children = [[1, 2], [], []]
    assert reads("trees", "q u", children) == [[(NIL, "q")], [(0, "q")], [(0, "q")]]
    assert reads("trees", "q1 u", children) == [[(NIL, "q1")], [(0, "q1")], [(NIL, "q1")]]
    assert [found[0][0] for found in reads("trees", "q2^-1 q u", children)] == [NIL, 2, 2]


def test_children_skip_empty_positions_and_positions_meet_the_frontier():
    children, header = [[None, 1], []], "trees(outdegree = 3)"
    assert reads(header, "sum(k in children: q[k]^-1 u)", children) == [[(1, "q2^-1")], []]
    found = reads(header, "sum(k in positions: q[k]^-1 u)", children)[0]
    assert Counter(found) == Counter([(NIL, "q1^-1"), (1, "q2^-1"), (NIL, "q3^-1")])


def test_a_child_listed_twice_keeps_both_edges():
    children = [[2, 2], [None, 2], []]
    assert reads("dags", "sum(k in children: q[k]^-1 u)", children)[0] == [(2, "q1^-1"), (2, "q2^-1")]
    assert reads("dags", "sum(k in parents: q[k] u)", children) == [[], [], [(0, "q1"), (0, "q2"), (1, "q2")]]


def test_nested_reductions_give_an_edge_per_pair_of_links():
    expression = "sum(i in children: sum(j in positions: q[j]^-1 q[i]^-1 u))"
    found = reads("trees(outdegree = 2)", expression, [[None, 1], [2], []])[0]
    assert found == [(2, "q1^-1 q2^-1"), (NIL, "q2^-2")]


def test_composed_on_the_term():
    graph = unfold(example("composed"), structure(TERM)).to_networkx()
    assert isinstance(graph, nx.MultiDiGraph)
    everywhere = {(name, node) for name in ("symbol", "X1", "X2") for node in range(9)}
    assert set(graph) == everywhere | {("label", 8), ("X1", NIL), ("X2", NIL)}
    assert graph.number_of_edges() == 9 * 7 + 1
    assert set(graph.in_edges(("X2", 8), data="shift")) == {
        (("X1", 8), ("X2", 8), "1"),
        (("X1", 6), ("X2", 8), "q2^-1 q3^-1"),
        (("X2", 0), ("X2", 8), "q1^-1"),
    }


def test_the_empty_structure_has_no_vertices():
    assert len(unfold(example("composed"), structure([])).to_networkx()) == 0


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.rn")))
def test_the_order_puts_each_vertex_after_those_it_reads(name):
    network = example(name)
    data = random_structures(network.signature, 6, seed=1)
    for index in range(len(data)):
        graph = unfold(network, data[index])
        place = {vertex: i for i, vertex in enumerate(graph.order())}
        assert len(place) == len(graph.vertices)
        assert all(place[arc.source] < place[arc.target] for arc in graph.arcs)


def test_heights_and_depths_are_longest_paths():
    skeleton = Skeleton(structure([[1, 3], [2], [3], []]), 0, None)
    assert (skeleton.heights, skeleton.depths) == ([3, 2, 1, 0], [0, 1, 2, 3])


def test_a_deep_ladder_needs_no_recursion():
    graph = unfold(example("hmm"), structure([[]] + [[node] for node in range(4999)]))
    assert graph.order()[-1][1] == 4999
    assert graph.independent(("Y", 0), ("Y", 4999), given=("X", 2500))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: structure([[1, 1, 1, 1], []]), "node 0"),
        (lambda: structure([[], []]), "with_supersource"),
        (lambda: Structures.from_records([{"children": [[]]}] * 2), r"data\[i\]"),
        (lambda: "f(a)", "Structures"),
    ],
)
def test_data_outside_the_class_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        unfold(example("composed"), data())


def test_independence_in_a_hidden_markov_model():
    graph = unfold(example("hmm"), structure([[], [0], [1]]))
    assert not graph.independent([("Y", 0)], [("Y", 2)])
    assert not graph.independent([("Y", 0)], [("Y", 2)], given=[("Y", 1)])
    assert graph.independent({("Y", 0), ("X", 0)}, {("Y", 2)}, given={("X", 1)})
    assert graph.independent(("X", 1), ("Y", 2), given=("X", 1))
    assert not graph.independent(("X", 1), ("X", 1))


def test_leaves_are_not_joined_through_the_frontier_but_by_evidence_above():
    graph = unfold(example("binary_hrm"), structure([[], [], [0, 1]]))
    assert graph.independent(("X", 0), ("X", 1))
    assert not graph.independent(("X", 0), ("X", 1), given=("Y", 2))


@pytest.mark.parametrize(
    ("vertex", "message"), [(("X", NIL), "no random variable"), (("X", 7), "no vertex"), ("X", "no vertex")]
)
def test_independence_is_asked_of_random_variables(vertex, message):
    with pytest.raises(RecnetError, match=message):
        unfold(example("hmm"), structure([[], [0]])).independent(vertex, ("Y", 1))


def sources(graph, target):
    return Counter((arc.source, str(arc.shift)) for arc in graph.arcs if arc.target == target)


def test_neighbors_give_an_edge_for_each_end_of_a_link():
    found = reads("graphs", "sum(k in neighbors: q[k] u)", [[1, None, 1], [1, 0], []])
    assert Counter(found[0]) == Counter([(1, "q1^-1"), (1, "q3^-1"), (1, "q2")])
    assert Counter(found[1]) == Counter([(1, "q1^-1"), (0, "q2^-1"), (0, "q1"), (0, "q3"), (1, "q1")])
    assert found[2] == []


def ring(rounds):
    return parse(
        f"""model M over graphs
input u, v : real
state h : real {rounds}
state p : real
output y : real
start h = u
p = q1^-1 h
h = p + v
y = h + p"""
    )


def test_each_round_has_its_vertices_and_the_last_values_keep_their_places():
    graph = unfold(ring("for 2 rounds"), structure([[1], [0]]))
    assert len(graph.vertices) == 2 * (3 + 2 * 3)
    assert sources(graph, ("h", InRound(0, 0))) == {(("u", 0), "1"): 1}
    assert sources(graph, ("p", InRound(0, 1))) == {(("h", InRound(1, 1)), "q1^-1"): 1}
    assert sources(graph, ("h", 0)) == {(("p", InRound(0, 1)), "1"): 1, (("v", 0), "1"): 1}
    assert sources(graph, ("p", 0)) == {(("h", 1), "q1^-1"): 1}
    assert sources(graph, ("y", 0)) == {(("h", 0), "1"): 1, (("p", 0), "1"): 1}
    assert nx.is_directed_acyclic_graph(graph.to_networkx())
    assert graph.independent(("h", 0), ("u", 1))
    assert not graph.independent(("h", 0), ("u", 0))


def test_a_fixed_point_is_a_cycle_of_the_encoding_network_as_folded_rounds_are():
    data = structure([[1], [0]])
    stable = unfold(ring("until stable"), data)
    folded = unfold_skeleton(ring("for 9 rounds"), Skeleton(data, 0, None), folded=True)
    assert (stable.vertices, stable.arcs) == (folded.vertices, folded.arcs)
    assert {(arc.source[0], arc.target[0]) for arc in stable.arcs if arc.feedback} == {("h", "p")}
    assert {(arc.source[0], arc.target[0]) for arc in stable.arcs if arc.start} == {("u", "h")}
    assert len(stable.order()) == len(stable.vertices) == 10
    with pytest.raises(RecnetError, match="has a cycle"):
        stable.independent(("u", 0), ("u", 1))


def test_too_many_rounds_are_refused_at_once():
    with pytest.raises(LimitError, match="every round"):
        unfold(ring("for 1000000000 rounds"), structure([[1], [0]]))


def test_a_state_per_link_has_a_vertex_at_each_end():
    network = parse(
        """model M over graphs(outdegree = 2)
input u : real
state m, n : real per link
state far : real
m[k] = q[k] u
n[k] = q[k] m[k] + sum(j in neighbors: m[j])
far = sum(k in positions: q[k]^-1 m[k])"""
    )
    graph = unfold(network, structure([[None, 1], [1]]))
    ends = [End(0, 1, 0), End(1, 2, 0), End(1, 1, 1), End(1, 2, 1)]
    assert [place for name, place in graph.vertices if name == "n"] == ends
    assert sources(graph, ("m", ends[2])) == {(("u", 0), "q2"): 1}
    near = {(("m", end), "1"): 1 for end in ends[1:]}
    assert sources(graph, ("n", ends[1])) == near | {(("m", ends[3]), "q1^-1"): 1}
    assert sources(graph, ("far", 0)) == {(("m", NIL), "q1^-1"): 1, (("m", ends[2]), "q2^-1"): 1}


def test_a_drawing_of_a_cycle_leaves_out_the_link_that_closes_it():
    skeleton = Skeleton(structure([[1], [2], [0, 2], [0]]), 0, None)
    assert (skeleton.heights, skeleton.depths) == ([2, 1, 0, 3], [1, 2, 3, 0])
