"""Tags and comments between the trees of a treebank."""

import io

import pytest

import recnet

pytestmark = pytest.mark.filterwarnings("error")

TREE = "( (IP (NN <unk>)\n  (SYM /*) (URL http://a) (X\n</s>)))"


def read(text, **options):
    return recnet.read(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "<S ID=1>\n{}\n</S>\n",
        "<DOC>\n<DOCID> XIN(1) </DOCID>\n<HEADLINE><S ID=1>{}</S></HEADLINE>\n</DOC>",
        "/* a comment */\n{}",
        "/*\n( not a tree\n*/\n/~*\nIt works :)\n(ID 1)\n*~/\n{} // the last\n",
        "# a remark (\n<!-- (x) -->\n<+ a note +>\n{}",
    ],
)
@pytest.mark.parametrize("skip_bad", [False, True])
def test_markup_is_no_part_of_a_tree(text, skip_bad):
    data = read(text.format(TREE), skip_bad=skip_bad)
    assert data.to_records() == read(TREE).to_records()
    assert data._error("bad", 0).line == text[: text.index("{}")].count("\n") + 1


def test_a_bad_tree_between_tags_is_named_and_can_be_skipped():
    text = "<S>\n(A (B b)\n</S>\n<S>\n(C c)\n</S>\n"
    with pytest.raises(recnet.DataError, match=r"line 2.*never closed"):
        read(text)
    with pytest.warns(recnet.DataWarning, match="line 2"):
        assert read(text, skip_bad=True).nodes["word"].tolist() == ["c"]


def test_a_comment_that_never_ends_is_named():
    with pytest.raises(recnet.DataError, match=r"line 2.*no closing `\*/`"):
        read("(A a)\n/* note\n(B b)\n")
