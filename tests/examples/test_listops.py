import runpy

import pytest

import recnet


@pytest.fixture
def script(examples):
    return examples / "listops" / "evaluate.py"


def test_the_rules_in_the_interpreter(script):
    lines = ["4\t( ( [MED 9 0 2 7 ) ] )", "2\t[MED 2 2 9 ]", "1\t[SM 9 [MAX 2 9 [MIN 4 7 ] 0 ] [MIN 3 5 ] ]"]
    data = recnet.Structures.from_terms(map(runpy.run_path(str(script))["as_term"], lines))
    model = recnet.compile(script.with_name("listops.rn"), backend="reference")
    assert model.predict(data)["label"].tolist() == [4, 2, 1]


@pytest.mark.full
def test_all_labels_of_the_test_part(python, script, shared):
    done = python(script, shared / "data" / "listops" / "test_d20s.tsv")
    assert done.stdout == "10,000 of 10,000 labels are right\n"


@pytest.mark.full
def test_wide_lists_and_a_wrong_label(python, script, tmp_path):
    lines = ["7\t7", "4\t[MED 9 0 2 7 7 1 8 0 ]", "5\t[SM 9 9 9 9 9 [MIN 3 [MAX 0 ] ] ]", "1\t[MAX 1 2 ]"]
    (tmp_path / "few.tsv").write_text("\n".join(lines))
    assert python(script, "few.tsv", status=1).stdout == "3 of 4 labels are right\n"
