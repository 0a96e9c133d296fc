"""Re-rooting leaves the data of a branch on that branch."""

import io

import pytest

import recnet

SUPPORTS = "((ant:1,bee:2)71:3,(cod:4,(doe:5,eel:6)93:7)82:8,fox:9);"


def read(text, format="newick"):
    return recnet.read(io.StringIO(text), format=format)


def marked(data, attribute="name"):
    """For each value at an inner node, the taxa on the side of its branch that lacks `ant`."""
    (record,) = data.to_records()
    names, children = record["nodes"]["name"], record["children"]
    taxa = {name for name in names if name and len(name) == 3 and name.isalpha()}

    def below(node):
        return ({names[node]} & taxa).union(*map(below, children[node]))

    return {
        value: "+".join(sorted(taxa - below(node) if "ant" in below(node) else below(node)))
        for node, value in enumerate(record["nodes"][attribute])
        if value is not None and value not in taxa
    }


@pytest.mark.parametrize("root", range(10))
def test_support_values_mark_the_same_splits_from_any_root(root):
    data = read(SUPPORTS).rerooted(root)
    expected = {"71": "cod+doe+eel+fox", "93": "doe+eel", "82": "cod+doe+eel"}
    assert marked(data) == marked(data.rerooted({"name": "ant"})) == expected
    assert data.nodes["name"][[0, 1, 3, 4, 5, 8]].tolist() == ["ant", "bee", "cod", "doe", "eel", "fox"]


def test_annotations_of_branches_move_and_those_of_nodes_stay():
    data = read("(ant,bee,(cod,(doe,eel)80.5/93[&posterior=0.9,rate_median=2,height=5])x[&&NHX:B=82]);")
    hung = data.rerooted({"name": "eel"})
    for name in ("posterior", "rate_median", "B"):
        assert marked(hung, name) == marked(data, name)
    assert hung.to_records()[0]["nodes"]["height"] == data.to_records()[0]["nodes"]["height"]
    assert (hung.nodes["name"][6], marked(hung, "support")) == ("x", {"80.5/93": "doe+eel"})


@pytest.mark.parametrize("text", ["((a,b)5,(c,d)6)4;", "((1,2)70,(3,4)9)5;"])
def test_the_numbers_of_nodes_are_no_support_values(text):
    assert read(text).rerooted(0).nodes["name"].tolist() == read(text).nodes["name"].tolist()


def test_other_labels_move_when_asked():
    data = read("(ant,bee,(cod,(doe,eel)high)poor);")
    assert marked(data.rerooted({"name": "eel"}, branch="name")) == marked(data)
    assert read(SUPPORTS).rerooted(5, branch="length").nodes["name"][6] == "93"


def test_names_in_other_data_stay():
    data = read("digraph { r -> 7 -> 9 -> x; r [rate=1] }", "dot")
    assert data.rerooted(3).to_records()[0]["nodes"] == data.to_records()[0]["nodes"]


def test_a_dependency_relation_stays_with_its_arc():
    data = read("1\tIt\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\tworks\t_\t_\t_\t_\t0\troot\t_\t_\n", "conllu")
    assert data.rerooted(0).nodes["deprel"].tolist() == ["root", "nsubj"]


@pytest.mark.parametrize("label", ["/93", "-/93", "93/", "'[q1=0.9;q2=0.1;pp1=1.0]'"])
def test_the_labels_of_iq_tree_and_astral_move(label):
    data = read(f"(ant,bee,(cod,(doe,eel){label})82);")
    assert marked(data.rerooted({"name": "eel"})) == {label.strip("'"): "doe+eel", "82": "cod+doe+eel"}
