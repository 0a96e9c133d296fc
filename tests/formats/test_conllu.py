import io

import numpy as np
import pytest

import recnet
from recnet import DataError, Structures


def word(id, form, head, lemma="_", upos="X", deprel="dep"):
    return f"{id}\t{form}\t{lemma}\t{upos}\t_\t_\t{head}\t{deprel}\t_\t_\n"


def read(text, **options):
    return recnet.read(io.BytesIO(text.encode()), **options)


def written(data):
    recnet.write(data, stream := io.StringIO(), format="conllu")
    return stream.getvalue()


GOOD = word(1, "Hi", 0) + "\n"
SAMPLE = (
    "# sent_id = 7\n# text = a = b\n# score = 1.5\n# newdoc id = d\n# a remark\n"
    + word(1, "#", 3)
    + word(2, "100 000", 3, lemma="100 000")
    + word("3-4", "dalla", "_")
    + word(3, "da", 0, deprel="root")
    + word(4, "_", 3)
    + word("4.1", "elided", "_")
    + word(5, "a\u2028b", 4, upos="_")
    + "\n"
    + GOOD
)


def test_ranges_and_empty_nodes_are_no_nodes_and_words_keep_their_order():
    data = read(SAMPLE)
    assert [record["children"] for record in data.to_records()] == [[[], [], [0, 1, 3], [4], []], [[]]]
    assert list(data.nodes) == ["form", "lemma", "upos", "xpos", "feats", "deprel"]
    assert data.nodes["form"].tolist() == ["#", "100 000", "da", "_", "a\u2028b", "Hi"]
    assert data.nodes["lemma"].tolist() == [None, "100 000", None, "_", None, None]
    assert data.nodes["upos"].tolist() == ["X", "X", "X", "X", None, "X"]
    assert data.to_records()[0]["graph"] == {"sent_id": "7", "text": "a = b", "score": 1.5}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SAMPLE.replace("\n", "\r\n"),
        SAMPLE.rstrip(),
        "\n\n" + SAMPLE.replace("\n\n", "\n\t\t\n \n\n") + "# the end\n",
        SAMPLE.replace("\n", " \n"),
        SAMPLE.replace("remark\n", "remark\n\n"),
    ],
)
def test_layout_does_not_matter(text):
    assert read(text).to_records() == read(SAMPLE).to_records()


@pytest.mark.parametrize(
    ("words", "line", "reason"),
    [
        (word(1, "a", 2) + word(2, "b", 1), 4, "cycle, from head to dependent: 1 -> 2 -> 1"),
        (word(1, "a", 0) + word(2, "b", 2), 5, "2 -> 2"),
        (word(1, "a", 2) + word(2, "b", 3) + word(3, "c", 4) + word(4, "d", 2), 5, "2 -> 4 -> 3 -> 2"),
        (word(1, "a", 0) + word(2, "b", 3), 5, "HEAD is 3, but the last word is 2"),
        (word(1, "a", -1), 4, "HEAD must be"),
        (word(1, "a", "9" * 30), 4, "HEAD must be"),
        (word(1, "a", "_"), 4, "needs parsing"),
        (word(1, "a", 0) + word(3, "b", 1), 5, "expected word 2"),
        (word(1, "a", 0) + word(1, "b", 0), 5, "a blank line must end"),
        (word(1, "", 0), 4, "FORM is empty"),
        (word(1, "a", 0).replace("\t", " "), 4, "spaces do not separate"),
        (word(1, "a\tb", 0), 4, "this has 11"),
        ("# global.columns = ID FORM HEAD\n", 4, "CoNLL-U Plus"),
    ],
)
def test_an_error_names_the_sentence(words, line, reason):
    with pytest.raises(DataError, match=reason) as caught:
        read(f"{GOOD}# sent_id = second\n{words}\n{GOOD}")
    assert (caught.value.line, caught.value.structure) == (line, 1)
    assert "'second'" in str(caught.value)


def test_a_ladder_is_read_and_written_and_a_long_cycle_is_cut_short():
    count = 100_000
    ladder = "".join(word(at, "w", at - 1) for at in range(2, count + 1))
    data = read(word(1, "w", 0) + ladder)
    assert data.heights[0] == count - 1
    assert written(data) == word(1, "w", 0) + ladder + "\n"
    with pytest.raises(DataError, match="99,992 more"):
        read(word(1, "w", count) + ladder)


@pytest.mark.parametrize("text", [SAMPLE, word(1, "a", 0) + word(2, "b", 0), ""])
def test_what_is_written_is_read_back(text, tmp_path):
    data = read(text, format="conllu")
    recnet.write(data, tmp_path / "out.conllu")
    assert recnet.read(tmp_path / "out.conllu").to_records() == data.to_records()


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"children": [[], [], [1, 0]]}, "not in the order"),
        ({"children": [[], [0, 0]]}, "a shared node"),
        ({"children": [[], [None, 0]]}, "an empty position"),
        ({"children": []}, "an empty structure"),
        ({"nodes": {"word": ["a"]}}, "the attribute `word`"),
        ({"nodes": {"form": ["a\tb"]}}, "value of `form`"),
        ({"nodes": {"form": [""]}}, "value of `form`"),
        ({"nodes": {"form": ["a"], "lemma": ["_"]}}, "value of `lemma`"),
        ({"nodes": {"upos": [["a", "b"]]}}, "a list"),
        ({"children": [[]], "graph": {"text": "a\nb"}}, "value of `text`"),
        ({"children": [[]], "graph": {"a = b": 1}}, "an attribute called"),
    ],
)
def test_what_would_not_come_back_is_refused(record, reason, tmp_path):
    with pytest.raises(DataError, match=reason):
        recnet.write(Structures.from_records([record]), tmp_path / "out.conllu")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("part", "trees", "words"), [("dev", 2001, 25147), ("test", 2077, 25094)])
def test_the_english_web_treebank(shared, part, trees, words):
    path = shared / "data" / "ud_english_ewt" / f"en_ewt-ud-{part}.conllu"
    data = recnet.read(path)
    assert (len(data), data.offsets[-1]) == (trees, words)
    assert np.array_equal(data.supersources, np.flatnonzero(data.nodes["deprel"] == "root"))

    def basic(text):
        return [row[:8] for line in text.split("\n") if (row := line.split("\t"))[0].isdigit()]

    assert basic(written(data)) == basic(path.read_text(encoding="utf-8"))


def test_the_validators_samples(shared):
    data = Structures.concat(map(recnet.read, sorted((shared / "data/formats/conllu").iterdir())))
    assert (len(data), data.offsets[-1], data.outdegrees.max(), data.heights.max()) == (6, 22, 3, 2)
