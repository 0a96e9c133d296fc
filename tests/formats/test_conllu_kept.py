"""What a CoNLL-U file holds beside its attributes is written again, or is named."""

import io
import json
import pickle

import pytest

import recnet
from recnet import DataError, DataWarning, Structures

pytestmark = pytest.mark.filterwarnings("error::recnet.DataWarning")


def sentence(text):
    rows = (line if line.startswith("#") else "\t".join(line.split()) for line in text.strip().split("\n"))
    return "\n".join(rows) + "\n\n"


FULL = sentence("""
# newdoc id = d
# sent_id = 1
# a remark
# section = 1.5
# section = again
1   Gas    _ _ _ _ 0 root 0:root   _
2-3 dalla  _ _ _ _ _ _    _        SpaceAfter=No
2   da     _ _ _ _ 4 case 4:case   _
3   la     _ _ _ _ 4 det  4:det    Gloss=the
3.1 gone   _ _ _ _ _ _    1:conj   CopyOf=1
4   statua _ _ _ _ 1 nmod 1:nmod   _
""")
PLAIN = sentence("# sent_id = 2\n1 Hi _ _ _ _ 0 root _ _")


def read(text):
    return recnet.read(io.StringIO(text))


def written(data, format="conllu"):
    recnet.write(data, stream := io.StringIO(), format=format)
    return stream.getvalue()


@pytest.mark.parametrize("part", ["dev", "test"])
def test_the_english_web_treebank_comes_back_to_the_byte(shared, tmp_path, part):
    path = shared / "data" / "ud_english_ewt" / f"en_ewt-ud-{part}.conllu"
    recnet.write(recnet.read(path), tmp_path / "out.conllu")
    assert (tmp_path / "out.conllu").read_bytes() == path.read_bytes()


def test_it_lasts_through_subsets_concat_pickles_and_json_lines():
    data = Structures.concat([read(PLAIN), read(FULL + PLAIN)[::-1]])
    for again in (data, pickle.loads(pickle.dumps(data)), read(written(data, "jsonl"))):
        assert written(again) == PLAIN + PLAIN + FULL
    assert sorted(map(written, read(FULL + PLAIN).split(0.5, seed=0))) == sorted([FULL, PLAIN])
    assert b"dalla" not in pickle.dumps(data[:2])
    assert "dalla" not in written(Structures.from_records(data.to_records()))


def test_attributes_are_written_as_they_are_now():
    data = read(FULL).with_attributes(nodes={"lemma": list("abcd")}, graph={"sent_id": None, "y": [1]})
    text = written(data)
    assert "sent_id" not in text
    assert "# y = 1\n1\tGas\ta\t" in text
    assert "3\tla\tc\t_\t_\t_\t4\tdet\t4:det\tGloss=the\n3.1\tgone" in text


@pytest.mark.parametrize("format", ["dot", "graphml", "newick", "ptb", "terms"])
def test_another_format_names_what_it_leaves_out(format):
    data = read(FULL + PLAIN)
    own = {{"ptb": "label", "terms": "symbol"}.get(format, "name"): data.nodes["form"]}
    data = data.with_attributes(nodes=dict.fromkeys(data.nodes) | own, graph=dict.fromkeys(data.graph))
    lost = "1 multiword token, 1 empty node, 4 DEPS fields, 1 MISC field, 3 comments"
    with pytest.warns(DataWarning, match=f"`{format}` has no place for {lost}"):
        assert "statua" in written(data, format)
    assert "Hi" in written(data[1], format)


def test_new_heads_outdate_the_enhanced_graph_only():
    pair = "# a remark\n1-2 ab _ _ _ _ _ _ _ _\n1 a _ _ _ _ {} x {} Gloss=a\n2 b _ _ _ _ {} x {} _\n"
    data = read(sentence(pair.format(0, "0:root", 1, "1:x") + "2.1 c _ _ _ _ _ _ 1:conj _"))
    for turned in (data.rerooted(1), data.reversed()):
        with pytest.warns(DataWarning, match="reshaped sentences: 1 empty node, 2 DEPS fields$"):
            assert written(turned) == sentence(pair.format(2, "_", 0, "_"))


def test_a_comment_that_spells_a_number_keeps_its_spelling():
    assert written(read("# section = 1.10\n" + PLAIN)) == "# section = 1.10\n" + PLAIN


def test_tokens_and_misc_follow_their_words_past_new_nodes():
    wide = sentence("""
1   a  _ _ _ _ 4 x _ _
2   b  _ _ _ _ 4 x _ _
3   c  _ _ _ _ 4 x _ _
4-5 de _ _ _ _ _ _ _ _
4   d  _ _ _ _ 0 x _ _
5   e  _ _ _ _ 0 x _ Last=Yes
""")
    text = written(read(wide).with_supersource())
    assert "4-5\tde" in text
    assert "5\te\t_\t_\t_\t_\t6\tx\t_\tLast=Yes\n6\t_" in text
    text = written(read(wide).binarized("right"))
    assert "5-6\tde" in text
    assert text.endswith("6\te\t_\t_\t_\t_\t0\tx\t_\tLast=Yes\n\n")


def test_words_that_cannot_be_found_again_lose_theirs_aloud():
    with pytest.warns(DataWarning, match="1 multiword token, 1 empty node, 4 DEPS fields, 1 MISC field$"):
        assert "Gloss" not in written(
            Structures.join(read(FULL)[0], read(PLAIN).with_attributes(graph={"sent_id": None}))
        )


@pytest.mark.parametrize("kept", ["text", {"other": "x"}, {"conllu": 1}, {"conllu": "1\n\n2"}])
def test_kept_text_that_was_changed_is_refused(kept):
    with pytest.raises(DataError, match="`kept`"):
        written(read(json.dumps({"nodes": {"form": ["a"]}, "kept": kept})))
