"""Word vectors in GloVe's text format."""

import gzip
import io

import pytest

from recnet import DataError, read_vectors

TEXT = "1990 1 2\nthe 0.5 -1e-1\n. . . 3 4\nroute 66 5 6\ncaf\u00e9\u00a0noir 7 8\n"
WORDS = ["1990", "the", ". . .", "route 66", "caf\u00e9\u00a0noir"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        ("5 2\n" + TEXT.replace("\n", " \n")).encode(),
        TEXT.replace("\n", "\r\n\r\n").strip().encode("utf-8-sig"),
        TEXT.encode("utf-16"),
    ],
)
def test_every_spelling_gives_the_same(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    stream = io.BytesIO(content)
    for file in (tmp_path / "v", stream):
        words, vectors = read_vectors(file)
        assert words == WORDS
        assert vectors.ravel().tolist() == pytest.approx([1, 2, 0.5, -0.1, 3, 4, 5, 6, 7, 8])
    assert not stream.closed


def test_only_the_wanted_words_are_kept():
    wanted = ["The", 1990, None, "unknown"]
    assert read_vectors(io.StringIO(TEXT), words=wanted)[0] == ["1990"]
    words, vectors = read_vectors(io.StringIO(TEXT), words=wanted, lowercase=True)
    assert (words, vectors[:, 0].tolist()) == (["1990", "The"], [1, 0.5])
    assert read_vectors(io.StringIO(TEXT), words=[])[1].shape == (0, 2)


def test_a_repeated_word_keeps_its_first_vector():
    with pytest.warns(UserWarning, match="line 6: 'the'"):
        assert read_vectors(io.StringIO(TEXT + "the 9 9"), words=["the"])[1][0, 0] == 0.5


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a 1 2\nb 1 2\nc 1\n", "line 3: 'c' is followed by 1"),
        (b"a 1 2\nb 1 2\nc 0.5 1 2\n", "line 3: 'c' is followed by 3"),
        (b"a 1 2\nb 1 2\nc 1 x\n", "line 3: 'x' is not a finite"),
        (b"a 1 2\nb 1 2\nc nan 1\n", "line 3: 'nan' is not a finite"),
        (b"a 1 2\n\xe9 1 2\n", "line 2: this is not UTF-8"),
        (b"3 2\na 1 2\n", "promises 3 words, but 1"),
        (b"just some words\n", "line 1: expected"),
        (b"", "expected"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], "cut short"),
    ],
)
def test_a_broken_file_is_named(content, words):
    with pytest.raises(DataError, match=words):
        read_vectors(io.BytesIO(content))
