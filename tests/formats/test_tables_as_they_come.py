"""Tables as spreadsheets, NumPy and corpora have them. Any warning that a test does not expect fails it."""

import csv
import io
import pickle
from math import inf
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import DataError, DataWarning, Structures
from tests.model.cases import interpreted

pytestmark = pytest.mark.filterwarnings("error::recnet.DataWarning")

CASES = Path(__file__).with_name("table_cases")
REAL = "model M over sequences\ninput x : real optional\nstate h : real\nh = x"
CODES = "model M over sequences\ninput x : categorical(*)\nstate h : real\nparam E : real[x]\nh = E[x]"


def parse(text, **options):
    return recnet.read(io.StringIO(text), format="csv", **options)


def columns(text, **options):
    (record,) = parse(text, **options).to_records()
    return record["nodes"]


def test_codes_are_the_same_in_both_files():
    model = recnet.compile(CASES / "codes.rn", backend="reference")
    train, test = (recnet.read(CASES / f"codes_{part}.csv") for part in ("train", "test"))
    model.prepare(train)
    assert model.alphabets["code"] == ["250.00", "401.10", "V70.0"]
    assert model.states(test)["h"].tolist() == model.states(train)["h"][[0, 2]].tolist()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "dot", "graphml"])
def test_codes_of_one_value_stay_two_when_read_and_written(suffix, tmp_path):
    data = recnet.read(CASES / "csv_codes_merge.csv", by="section")
    assert data.graph["section"].tolist() == ["1.1", "1.10"]
    data = recnet.read(CASES / "csv_codes_merge.csv")
    if suffix != "csv":
        recnet.write(data, tmp_path / f"out.{suffix}")
        data = recnet.read(tmp_path / f"out.{suffix}")
    model = interpreted(CODES.replace("(*)", "(*) from section"))
    model.prepare(data)
    assert model.alphabets["x"] == ["1.1", "1.10"]
    assert interpreted(REAL.replace("optional", "from section")).states(data)["h"].tolist() == [1.1, 1.1]
    assert data.nodes["x"].tolist() == [0.5, 0.6]


@pytest.mark.parametrize(("name", "value"), [("csv_inf", inf), ("csv_accounting_negative", -1.5)])
def test_infinity_and_brackets(name, value):
    assert recnet.read(CASES / f"{name}.csv").nodes["x"].tolist() == [0.5, value, 2.5]
    assert recnet.read_table(CASES / f"{name}.csv")["x"].tolist() == [0.5, value, 2.5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1 -Inf inf +INF Infinity \N{MINUS SIGN}\N{INFINITY}", [1, -inf, inf, inf, inf, -inf]),
        ("0,5 (1,5) Inf None", [0.5, -1.5, inf, None]),
        ("1,234.5 (2,000) Inf", [1234.5, -2000, inf]),
        ("(1.5) (.5)", [-1.5, -0.5]),
        ("3 (5)", [3, -5]),
        ("Inf None", ["Inf", "None"]),
        ("(1) (2)", ["(1)", "(2)"]),
        ("(1,2) (3,4)", ["(1,2)", "(3,4)"]),
    ],
)
def test_other_spellings(cells, expected):
    assert columns("t;x\n" + "".join(f"0;{cell}\n" for cell in cells.split()))["x"] == expected


def test_infinity_outside_tables():
    graphs = recnet.read(io.StringIO('digraph { a [w=1, label="(1.5)"]; b [w=Inf, label=2] }'))
    assert (graphs.nodes["w"].tolist(), graphs.nodes["label"].tolist()) == ([1, inf], ["(1.5)", "2"])


def test_the_declaration_and_not_the_neighbours_tell_what_such_a_cell_is():
    with pytest.warns(DataWarning, match="'oops' on line 6"):
        mixed = parse("s,x\n1,(1.5)\n1,None\n1,\N{MINUS SIGN}2\n1,3\n2,oops\n", by="s")
    assert interpreted(REAL).states(mixed[0])["h"].tolist() == [-1.5, 0, -2, 3]
    model = interpreted(CODES)
    model.prepare(parse("x\n(1)\nInf\nFin\n2\nGer\nPart\n"))
    model.params["E"] = np.arange(7)
    assert model.states(parse("x\n2\nInf\n(1)\n"))["h"].tolist() == [1, 4, 0]


@pytest.mark.parametrize("cell", ["n.d.", "?", "<0.1", "12%", "#DIV/0!", "1.2.3", "O.5", "5 kg", '"1,234"'])
def test_an_odd_cell_is_named_with_its_line(cell):
    text = f"t,x\n1,0.5\n\n2,{cell}\n3,2.5\n"
    for read in (recnet.read_table, parse):
        with pytest.warns(DataWarning, match="line 4: `x` is read as text") as caught:
            data = read(text if read is parse else io.StringIO(text))
        assert [cell.strip('"') in str(each.message) for each in caught] == [True]
    with pytest.raises(DataError, match="is not a number") as error:
        interpreted(REAL).states(data)
    assert (error.value.line, error.value.node) == (4, 1)


def test_a_decimal_comma_is_not_blamed_for_an_odd_cell():
    with pytest.warns(DataWarning, match="has 'x' on line 4\n"):
        data = parse("t;x\n1;0,5\n2;1,5\n3;x\n")
    with pytest.raises(DataError, match=r"line 4.*'x' is not a number"):
        interpreted(REAL).states(data)


def test_a_step_keeps_its_line():
    data = parse("s,x\na,1\nb,2\na,3\nb,Inf\n", by="s")
    moved = pickle.loads(pickle.dumps(Structures.concat([Structures.from_sequences([[1]], "x"), data[::-1]])))
    with pytest.raises(DataError, match=r"line 5, structure 1, node 1: .*inf is not a finite number"):
        interpreted(REAL).states(moved[1:])
    assert Structures.join(data[:1], data[1:])._error("bad", node=4).line == 2


def test_the_totals_row():
    with pytest.warns(DataWarning, match="line 5: left out a summary of the others, called 'Total'"):
        data = recnet.read(CASES / "csv_totals_row.csv")
    assert data.to_records()[0]["nodes"] == {"t": [1, 2, 3], "x": [0.5, 1.5, 2.5]}


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("t,x\ns,m/s\n1,0.5\n2,1.5\n3,2.5\n", [2]),
        ("t,x\n-,-\n1,0.5\n2,1.5\n3,2.5\n", [2]),
        ("t,x\n,[mm]\n1,0.5\n2,1.5\n3,2.5\n", [2]),
        ("t,x\nweeks,furlongs\n1,0.5\n2,1.5\n3,2.5\nTOTAL:,4.5\n", [2, 6]),
        ("t,x\n,kg\na,0.5\nb,1.5\nc,2.5\n", [2]),
        ("t;x\na;0,5\nb;1,5\nc;2,5\nSumme;4,5\n", [5]),
        ("t,x\na,0.5\nb,1.5\nc,2.5\n\nGrand Total,4.5\nAverage,1.5\nMax,2.5\n", [6, 7, 8]),
        ("t,x\n2020-01-01,0.5\n2020-01-02,1.5\n2020-01-03,2.5\nMean,1.5\n", [5]),
        ("t,x\n1,0.5\n2,1.5\n3,2.5\nTotal,=SUM(B2:B4)\n", [5]),
        ("t,x\n1,0.5\n2,1.5\n3,2.5\n,4.5\n", [5]),
        ("t,x\n1,0.5\n2,1.5\n3,2.5\n\u5408\u8a08,4.5\n", [5]),
        ("t,x\nTotal,4.5\na,0.5\nb,1.5\nc,2.5\n", [2]),
        ("t,x\na,0.5\na,1.5\na Total,2\nb,2.5\nb Total,2.5\nGrand Total,4.5\n", [4, 6, 7]),
        ("g,t,x\na,1,0.5\na,2,1.5\na,Subtotal,2\nb,1,2.5\n", [4]),
    ],
)
def test_rows_that_are_no_data_are_left_out_aloud(text, lines):
    with pytest.warns(DataWarning, match=".*".join(f"line {line}: left out" for line in lines)) as caught:
        assert columns(text)["x"] == [0.5, 1.5, 2.5]
    assert len(caught) == 1
    with pytest.warns(DataWarning, match=f"line {lines[0]}: left out"):
        assert recnet.read_table(io.StringIO(text))["x"].tolist() == [0.5, 1.5, 2.5]


def test_empty_rows_below_the_data_are_no_steps():
    with pytest.warns(DataWarning, match="line 5: left out an empty row.*line 6: left out a summary.*line 7"):
        assert columns("t,x\n1,2\n,\n3,5\n,\nTotal,7\n,\n")["x"] == [2, None, 5]
    assert columns("t,x\n1,2\nNA,NA\n")["x"] == [2, None]


def test_a_total_may_be_data():
    assert columns("t,x\na,2\nb,5\nTotal,7\n", summaries=True)["x"] == [2, 5, 7]
    with pytest.warns(DataWarning, match="line 4: read this row as data"):
        assert columns("t,x\na,2\nb,5\nTotal,9\n")["x"] == [2, 5, 9]
    with pytest.warns(DataWarning, match="line 4: read this row as data"):
        assert len(columns("sex,x\nf,2\nm,5\nTotal,7\nf,3\nm,\nTotal,9\n")["x"]) == 6


@pytest.mark.parametrize(
    "text",
    [
        "id,word\n1,the\n2,grand\n3,total\n4,rose\n",
        "id,word,tag\n1,the,DET\n2,grand,ADJ\n3,total,NOUN\n",
        "op,x\nmax,1\nmin,2\nmax,3\n",
        "name,x\nAnn,1\nBo,2\nMax,3\n",
        "name,age\nAnn,20\nBo,40\nMax,30\n",
        "code,x\nV70.0,a\n250.00,b\n401.10,c\n",
        "a,b\n1,1\n2,2\n,3\n",
        "firm,x\nShell,2\nBP,7\nTotal Energies,4\n",
    ],
)
def test_rows_that_only_look_so_stay(text):
    assert parse(text).offsets[-1] == text.count("\n") - 1


def test_quotes_among_tabs_are_tokens():
    data = recnet.read(CASES / "tsv_quote_tokens.tsv", by="sent")
    assert data.nodes["word"].tolist() == ["He", "said", '"', "hello", '"', "Bye"]
    assert len(recnet.read_table(CASES / "tsv_quote_tokens.tsv")["word"]) == 6


@pytest.mark.parametrize(
    "words",
    [
        ['"', "a"],
        ['"', '"', "a", '"'],
        ['"a', 'b"'],
        ["a", '"b"', "c"],
        ['"Hi," he said', '"Not now"', 'a 5" disk'],
        ["a", '"', ",", '"'],
    ],
)
@pytest.mark.parametrize("row", ["{}", "{}\tX", "X\t{}", "X\t{}\tY"])
def test_wherever_they_stand(words, row, tmp_path):
    header = row.replace("X", "left").replace("Y", "right").format("word")
    (tmp_path / "a.tsv").write_text("\n".join([header, *map(row.format, words)]))
    assert recnet.read(tmp_path / "a.tsv").nodes["word"].tolist() == words


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("word", ['"', "a\tb", "a\nb", 'say "a"', "b"])
def test_tabs_with_plain_quoting(word, quoting):
    csv.writer(file := io.StringIO(), delimiter="\t", quoting=quoting).writerows(
        [["n", "word"], [1, "a"], [2, word], [3, "c"]]
    )
    assert columns(file.getvalue()) == {"n": [1, 2, 3], "word": ["a", word, "c"]}


def test_quoting_can_be_named():
    assert columns('"C"\t"a\tb"\n' * 2, columns=["s", "w"], delimiter="\t")["w"] == ["a\tb"] * 2
    assert columns('n\tw\n1\t"a"\n2\t"b"\n')["w"] == ["a", "b"]
    assert columns('n\tw\n1\t"a"\n2\tb\n', quoting=True)["w"] == ["a", "b"]
    assert columns('n,w\n1,"a\n2,b"\n', quoting="false")["w"] == ['"a', 'b"']


@pytest.mark.parametrize("delimiter", [",", "\t", ";", " "])
@pytest.mark.parametrize("mark", ["# ", "#", "## "])
def test_a_header_that_is_a_comment(delimiter, mark):
    np.savetxt(
        file := io.StringIO(), [[1, 0.5], [2, 1.5]], "%.1f", delimiter, header=f"t{delimiter}x", comments=mark
    )
    assert {name: x.tolist() for name, x in recnet.read_table(io.StringIO(file.getvalue())).items()} == {
        "t": [1, 2],
        "x": [0.5, 1.5],
    }
    assert list(columns(file.getvalue(), delimiter=delimiter)) == ["t", "x"]


@pytest.mark.parametrize("header", ["#,x", "# of rooms,x", "#rooms,#beds", "#x,x"])
def test_a_mark_that_means_number_stays(header):
    assert list(columns(f"{header}\n1,2\n")) == header.split(",")


def test_a_saved_model_may_name_the_column_with_its_mark():
    data = recnet.read(CASES / "csv_numpy_header.csv")
    assert list(data.nodes) == ["t", "x"]
    assert interpreted(REAL.replace("optional", 'from "# t"')).states(data)["h"].tolist() == [1, 2, 3]
    assert len(recnet.read(CASES / "csv_numpy_header.csv", by="# t")) == 3


@pytest.mark.parametrize("name", ["vectors_bom_word.vec", "vectors_cut_utf8_word.txt"])
def test_an_odd_word_does_not_block_the_vectors_that_were_asked_for(name):
    words, vectors = recnet.read_vectors(CASES / name, words=["the", "film", "unknown"])
    assert words == ["the", "film"]
    assert vectors.ravel().tolist() == pytest.approx([0.1, 0.2, 0.5, 0.6])


def test_odd_words_among_all_the_vectors():
    assert recnet.read_vectors(CASES / "vectors_bom_word.vec")[0] == ["the", "\ufeff", "film"]
    assert recnet.read_vectors(io.StringIO("2 1\n\ufeffa 1\na 2\n"), words=["a"])[1].tolist() == [[2]]
    assert recnet.read_vectors(io.BytesIO("a 1\n".encode("utf-8-sig") + "b 2\n".encode("utf-8-sig")))[0] == [
        "a",
        "b",
    ]
    with pytest.warns(DataWarning, match="line 3: left out this word, cut short"):
        assert recnet.read_vectors(CASES / "vectors_cut_utf8_word.txt")[0] == ["the", "film"]
    with pytest.raises(DataError, match="line 2: this is not UTF-8"):
        recnet.read_vectors(io.BytesIO("a 1\nna\u00efve 2\n".encode("cp1252")), words=["na\u00efve"])


def test_a_measurement_that_is_a_sum_is_kept():
    panel = "{0},Albumin,4.0\n{0},Globulin,3.0\n{0},Total protein,7.0\n"
    with pytest.warns(DataWarning, match="line 4: read this row as data"):
        data = parse("patient,test,value\n" + panel.format("ann") + panel.format("bo"), by="patient")
    assert data.nodes["value"].tolist() == [4, 3, 7] * 2


def test_the_third_word_of_the_last_sentence_is_no_sum():
    assert columns("i\tword\n1\tWe\n2\tlike\n3\tall\n")["word"] == ["We", "like", "all"]


@pytest.mark.parametrize(
    "text",
    [
        'month,sales\nJan,"$1,200.00"\nFeb,($300.00)\nTotal,$900.00\n',
        "month,share\nJan,40%\nFeb,60%\nTotal,100%\n",
        "month,sales,note\nJan,12,new\nFeb,3,old\nTotal,15,checked\n",
    ],
)
def test_a_total_that_cannot_be_checked_is_named(text):
    with pytest.warns(DataWarning, match="line 4: read this row as data, but it may be a summary"):
        assert columns(text)["month"] == ["Jan", "Feb", "Total"]


def test_a_subtotal_that_continues_a_count_is_left_out():
    with pytest.warns(DataWarning, match="line 4: left out"):
        assert columns("g,v\na,1\na,2\na Total,3\nb,4\nb,5\nb Total,9\n")["v"] == [1, 2, 4, 5]


def test_numpy_may_write_a_remark_above_the_header_and_a_footer():
    file = io.StringIO()
    np.savetxt(file, [[0, 1], [2, 3]], delimiter=",", header="run 1, second try\nt,x", footer="end")
    assert columns(file.getvalue()) == {"t": [0, 2], "x": [1, 3]}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_write_table_leaves_the_row_names_out_of_the_header(end):
    text = '"x"\t"w"\n"1"\t1.5\t"a"\n"2"\tNA\t"b"\n'.replace("\n", end)
    assert columns(text) == {"row": [1, 2], "x": [1.5, None], "w": ["a", "b"]}
    with pytest.raises(DataError, match="has 3 cells"):
        parse(text.replace('"', ""))


def test_a_value_that_was_learned_without_its_quotes_still_matches(tmp_path):
    (tmp_path / "t.tsv").write_text('c\ty\n"a"\t1\nb\t2\nc\t4\n')
    text = "model M over sequences\ninput c : categorical(*)\nstate h : real\nparam E : real[c]\nh = E[c]\n"
    model = recnet.compile_source(text + "output y : real\ny ~ Normal(h, 1)", backend="reference")
    model.prepare(quoted := recnet.read(tmp_path / "t.tsv", quoting=True))
    assert recnet.read(tmp_path / "t.tsv").nodes["c"][0] == '"a"'
    assert model.states(recnet.read(tmp_path / "t.tsv"))["h"].tolist() == model.states(quoted)["h"].tolist()
