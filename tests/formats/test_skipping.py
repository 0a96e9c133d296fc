import io
import random
import re
import warnings

import pytest

from recnet import DataError, read

WORD = "{}\t{}\t_\t_\t_\t_\t{}\t_\t_\t_\n"
GOOD = {
    "ptb": "(S (A w{}) (B b))\n",
    "terms": "1\tf(w{}, b)\n",
    "inex": "1:2({}($) 4($))\n",
    "newick": "(w{}:1[&x=1],b);\n",
    "jsonl": '{{"children": [[], [0]], "nodes": {{"x": [{}, 2]}}}}\n',
    "conllu": "# text = t\n" + WORD.format(1, "w{}", 0) + "\n",
}
BAD = {
    "ptb": ["(S (A z) (B z)", "(S (A z)) (B z))", "stray", "(((", "(S (A z)\n  (B z"],
    "terms": ["0\tf(z", "0\tf(z))", "0\tf(z,", '0\tf("z)', "0\t", "0\tf(z z)"],
    "inex": ["9:9(9($)", "9:9(9($)))", "9(9($))", "stray", "9:"],
    "newick": ["(z[&y=1],(z,z);", "(z,z));", "('z,z);", "(z[,z);", "(z:x,z);", "((z,z),(z", "[&U](z z);"],
    "jsonl": [
        '{"children": [[]]',
        '{"children": [[1], [true]]}',
        '{"children": [[7]]}',
        '{"nodes": {"z": [1], "y": [1, 2]}}',
        '{"nodes": {"x": [{}]}}',
        "stray",
    ],
    "conllu": ["1\tz\n", WORD.format(1, "z", 5), WORD.format(1, "z", 2) + WORD.format(2, "z", 1)],
}


def skipping(text, format, **options):
    """The data, and the line of each record that was reported."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = read(io.StringIO(text), format=format, skip_bad=True, **options)
    return data, [int(re.match(r"skipped <stream>, line (\d+): \S", str(each.message))[1]) for each in caught]


@pytest.mark.parametrize("format", GOOD)
def test_bad_records_are_reported_and_the_others_keep_their_lines(format):
    rng = random.Random(0)
    for size in [8] * 30 + [150]:
        text, clean, good_lines, bad_lines = "", "", [], []
        for number in range(size):
            if number >= 2 and rng.random() < 0.3:
                bad_lines.append(text.count("\n") + 1)
                text += rng.choice(BAD[format]) + "\n"
            good_lines.append(text.count("\n") + 1)
            text += GOOD[format].format(number)
            clean += GOOD[format].format(number)
        data, reported = skipping(text, format)
        assert data.to_records() == read(io.StringIO(clean), format=format).to_records(), text
        assert reported == bad_lines, text
        errors = [data._error("bad", at) for at in range(size)]
        assert [(error.structure, error.line) for error in errors] == list(enumerate(good_lines))


@pytest.mark.parametrize(("format", "bad"), [(format, bad) for format in BAD for bad in BAD[format]])
def test_a_bad_record_at_either_end_is_skipped_only_if_asked(format, bad):
    good = GOOD[format].format(1)
    for text in (f"{bad}\n{good}", good + bad):
        data, reported = skipping(text, format)
        assert (len(data), len(reported)) == (1, 1)
    with pytest.raises(DataError):
        read(io.StringIO(good + bad), format=format)


def test_two_wrong_brackets_that_balance_do_not_pass_in_silence():
    text = "(1 a)\n(2 (2 b)\n(3 c)\n(4 d))\n(5 e)\n"
    with pytest.warns(UserWarning, match="line 2: .* several trees were read as one"):
        read(io.StringIO(text))
    data, reported = skipping(text, "ptb")
    assert (data.nodes["word"].tolist(), reported) == (["a", "c", "e"], [2, 4])


def test_trees_without_indents_are_told_apart_by_blank_lines_or_not_at_all():
    trees = ["(S\n(A a)\n(B b))\n"] * 2 + ["(S\n(A z)\n(B z)\n", "(S\n(A a)\n(B b))\n"]
    data, reported = skipping("\n".join(trees), "ptb")
    assert (data.offsets.tolist(), reported) == ([0, 3, 6, 9], [9])
    with pytest.raises(DataError, match=r"line 7.*cannot be skipped"):
        skipping("".join(trees), "ptb")


def test_rows_of_a_table():
    data, reported = skipping('k,x\na,1\na\nb,"2\n,3\nk,x\nb,4\n', "csv", by="k")
    assert (data.nodes["x"].tolist(), sorted(reported)) == ([1, 4], [3, 4, 5, 6])
    assert data._error("bad", 1).line == 7


def test_a_tree_in_a_nexus_file():
    text = "#NEXUS\nbegin trees;\ntree a = (x,y);\ntree b = (x,(y);\ntree c = (u,v);\nend;\n"
    data, reported = skipping(text, "newick")
    assert (data.nodes["name"].tolist(), reported) == (["x", "y", None, "u", "v", None], [4])


def test_a_file_that_is_read_again_is_reported_again():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            read(io.StringIO("f(a)\ng(\n"), skip_bad="true")
    assert [each.filename for each in caught] == [__file__] * 2


@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.full)])
@pytest.mark.parametrize("format", GOOD)
def test_damage_to_one_record_leaves_those_far_from_it(format, count):
    rng = random.Random(0)
    good = "".join(GOOD[format].format(number) for number in range(3))
    expected = read(io.StringIO(good), format=format).offsets.tolist()
    for _ in range(count):
        damaged = list(GOOD[format].format(9))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.choice([0, 1, 3])] = rng.choice("()[]{},:;$'\"\t\n 1")
        data, _ = skipping(good + "".join(damaged) + "\n" + good * 2, format)
        assert data[:2].offsets.tolist() == expected[:3], damaged
        assert data[-3:].offsets.tolist() == expected, damaged
