import csv
import io
import random
import re

import numpy as np
import pytest

from recnet.errors import DataError
from recnet.formats import read, write

EXPECTED = {"n": [1, None, 3], "x": [0.5, 2.25, None], "word": ["a", 'b, "c"; d', None]}


def parse(text, **options):
    return read(io.StringIO(text), **{"format": "csv", **options})


def columns(text, **options):
    (record,) = parse(text, **options).to_records()
    return record["nodes"]


@pytest.mark.parametrize(
    "text",
    [
        'n,x,word\n1,0.5,a\n,2.25,"b, ""c""; d"\n3,,\n',
        'n;x;word\r\n1;0,5;a\r\nNA;2,25;"b, ""c""; d"\r\n3;NA;NA',
        'n\tx\tword\n1\t.5\ta\nnull\t225e-2\tb, "c"; d\n3\tNaN\t#N/A\n',
        '\n n , x , word \n\n1 , 0.5 , a \n , 2.25 , "b, ""c""; d" \n3 , , \n\n',
        '"n","x","word"\n"1","0.5","a"\n"","2.25","b, ""c""; d"\n"3","NA",""\n',
        '\ufeffsep=|\nn|x|word\n1|0.5|a\n|2.25|"b, ""c""; d"\n3||\n',
        'n,x,word,\n1,0.5,a,\n,2.25,"b, ""c""; d",\n3,,,\n',
        'n,x,word\n1,0.5,a,\n,2.25,"b, ""c""; d",\n3,,,\n',
    ],
)
def test_one_table_in_many_spellings(text):
    assert columns(text) == EXPECTED


@pytest.mark.parametrize("format", ["csv", None])
@pytest.mark.parametrize(
    "text",
    [
        "Visits\na;b;c\n1;x;y\n",
        "Visits,,\n,,\na,b,c\n1,x,y\n",
        "Visits, by day\nMade on 3 May\na,b,c\n1,x,y\n",
        "Visits, by day\n\na\tb\tc\n1\tx\ty\n",
    ],
)
def test_a_title_is_passed_over_aloud(text, format):
    with pytest.warns(UserWarning, match="line 1: took 'Visits.*' for a title"):
        data = parse(text, format=format)
    assert data.to_records()[0]["nodes"] == {"a": [1], "b": ["x"], "c": ["y"]}
    assert data._error("bad", 0).line == text.count("\n")


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        ("a\tb\n\u22120,5\t\u22122\n1\t-2\n", {"a": [-0.5, 1], "b": [-2, -2]}, "commas in `a` for decimal"),
        ('a,b\n"0,5",2\n', {"a": [0.5], "b": [2]}, "commas in `a` for decimal"),
        ("0,label\n1,cat\n", {"0": [1], "label": ["cat"]}, "line 1: took this row for the header"),
    ],
)
def test_a_guess_is_made_aloud(text, expected, words):
    with pytest.warns(UserWarning, match=words):
        assert columns(text) == expected


def test_the_content_tells_the_format():
    assert columns("a,b\n1,2\n", format=None) == {"a": [1], "b": [2]}


def test_by_gathers_rows_in_the_order_of_the_file():
    data = parse("who,day,y\nb,1,10\na,1,20\n,,\nb,2,30\nb,1,40\n", by="who")
    assert data.graph["who"].tolist() == ["b", "a"]
    assert (data.offsets.tolist(), data.nodes["y"].tolist()) == ([0, 3, 4], [10, 30, 40, 20])
    assert data.children.tolist() == [0, 1]
    assert data._error("bad", 1).line == 3
    pairs = parse("who,day,y\nb,1,10\na,1,20\nb,2,30\nb,1,40\n", by=["who", "day"])
    assert [each.nodes["y"].tolist() for each in pairs] == [[10, 40], [20], [30]]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"","y"\n"1",5\n"2",6\n', {}, {"row": [1, 2], "y": [5, 6]}),
        (",row\n0,5\n", {}, {"row_": [0], "row": [5]}),
        ("# made by hand\na,b\nx,y\n# more\nz,w\n", {}, {"a": ["x", "z"], "b": ["y", "w"]}),
        ("# rain, by day\na,b\n1,2\n", {}, {"a": [1], "b": [2]}),
        ("# a,b\n1,2\n", {}, {"a": [1], "b": [2]}),
        ("# a,b\nx,NA\ny,2\n", {}, {"a": ["x", "y"], "b": [None, 2]}),
        ("2020,name,y\n1,a,2\n", {}, {"2020": [1], "name": ["a"], "y": [2]}),
        ("2020,full name\n1,a\n", {}, {"2020": [1], "full name": ["a"]}),
        ("0,label\n0.5,a\n", {}, {"0": [0.5], "label": ["a"]}),
        ("day\n2020-01-01\nNone\n", {}, {"day": ["2020-01-01", "None"]}),
        ('a,b\n"1,2",2.500\n', {}, {"a": ["1,2"], "b": [2.5]}),
        ("a\tb\n1.288,5\t0.5\n", {}, {"a": ["1.288,5"], "b": [0.5]}),
        ("a\tb\n1,2\t0.5\n", {}, {"a": ["1,2"], "b": [0.5]}),
        ('a,b\n"1,288.5",1\n"2,000",2\nnull,3\n', {}, {"a": [1288.5, 2000, None], "b": [1, 2, 3]}),
        ("a;b\n1.288,5;1\u00a0000\n2.000;\uff12\n", {}, {"a": [1288.5, 2000], "b": [1000, 2]}),
        ("a;b\n1 234;1.234.567\n", {}, {"a": ["1 234"], "b": ["1.234.567"]}),
        ("id\n007\n7\n", {}, {"id": ["007", "7"]}),
        ("id\n12345678901234567890\n1.5\n", {}, {"id": ["12345678901234567890", "1.5"]}),
        ("w\nnull\nand\nNA\n", {}, {"w": ["null", "and", None]}),
        ("land,y\nNA,-9\n", {"missing": "-9"}, {"land": ["NA"], "y": [None]}),
        ("a,b\n1,2\n,\n3,4\n", {}, {"a": [1, None, 3], "b": [2, None, 4]}),
        ('y\n1\n""\n3\n', {}, {"y": [1, None, 3]}),
        ("a;b\n1,234;2\n", {}, {"a": ["1,234"], "b": [2]}),
        ("a;b\n1,234;2\n", {"decimal": ","}, {"a": [1.234], "b": [2]}),
        ("1 2\n3 4\n", {"delimiter": " ", "columns": ["a", "b"]}, {"a": [1, 3], "b": [2, 4]}),
        ('a,b\n" x\ny ",5"\n', {}, {"a": [" x\ny "], "b": ['5"']}),
    ],
)
def test_what_a_cell_means(text, options, expected):
    assert columns(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "line", "words"),
    [
        ('a,b\n"1\n",2\n3\n', {}, 4, "this row has 1 cell, but the header on line 1 has 2"),
        ("y\n1,5\n", {}, 2, "this row has 2 cells"),
        ("word,tag,n\nthe,DT,1\n#,SYM\n", {}, 3, "this row has 2 cells"),
        ("word,tag,n\nthe,DT,1\n##ing,X\n", {}, 3, "this row has 2 cells"),
        ("name\nLee, Ann\nRoy, Bo\n", {}, 2, "a title needs a blank line below it"),
        ("a,,\nx,y,z\nu,v,w\n", {}, 2, "column 2 has a value here, but no name"),
        ('a,b\n1,"x\n2,y\n', {}, 2, "the quote that opens cell 2 is not closed"),
        ('a,b\n1,"x"y\n', {}, 2, "the quote that opens cell 2 is not closed"),
        ("a,b\n1,2\na,b\n", {}, 3, "repeats the header"),
        ("1,2\n3,4\n", {}, 1, "must name the columns"),
        ("9\tmax 2 9\n2\tmin 2 9\n", {}, 1, "holds the number 9"),
        ("cor,6.45\ninc,5.6\n", {}, 1, "holds the number 6.45"),
        ("a,b,a\n1,2,3\n", {}, None, "columns 1 and 3 are both called `a`"),
        ("y\n1\n\n3\n", {}, 3, "a blank line may be a missing step"),
        ("a,b;c\n1,2;3\n", {}, 1, "both ',' and ';' could separate"),
        ("a;b\n0,5;2\n1,5;1.234\n", {}, 3, "1.234 may count thousands"),
        ("a,b\n1,2\n,3\n", {"by": "a"}, 3, "this row has no `a`"),
        ("a,b\n1,2\n", {"by": "c"}, None, "but no `c`"),
        ("a,b\n1,2\n", {"by": 0}, None, "`by` must be text"),
        ("a,b\n1,2\n", {"delimiter": "::"}, None, "one character"),
    ],
)
def test_what_is_unclear_is_refused(text, options, line, words):
    with pytest.raises(DataError, match=re.escape(words)) as caught:
        parse(text, **options)
    assert caught.value.line == line


def test_a_table_without_rows_has_no_sequence():
    assert [len(parse(text)) for text in ("", "\n", "a,b\n")] == [0, 0, 0]
    assert len(parse("a,b\n", by="a")) == 0


@pytest.mark.parametrize("delimiter", ",;\t")
def test_what_python_writes_is_read_back(delimiter):
    rng = random.Random(0)
    rows = [["x" + "".join(rng.choices('a ,;\t"\n\u00e9', k=3)) + "x" for _ in "abc"] for _ in range(200)]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([list("abc"), *rows])
    assert list(columns(file.getvalue()).values()) == [list(column) for column in zip(*rows, strict=True)]


def test_a_table_is_not_written(tmp_path):
    with pytest.raises(DataError, match="`csv` is only read"):
        write(parse("a\n1\n"), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_the_response_times(shared):
    path = shared / "data/speed/speed.csv"
    data = read(path)
    assert (data.offsets.tolist(), list(data.nodes)) == ([0, 439], ["row", "rt", "corr", "Pacc", "prev"])
    assert data.nodes["rt"].tolist() == np.loadtxt(path, delimiter=",", skiprows=1, usecols=1).tolist()
