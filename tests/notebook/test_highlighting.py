import json
import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from pygments import token

from recnet_dsl.elaboration import declare, elaborate, parameters
from recnet_dsl.highlighting import RecnetLexer, textmate_grammar
from recnet_dsl.parsing import parser
from recnet_dsl.parsing.layout import SHIFT_WORDS

ROOT = Path(__file__).resolve().parents[2]
MODELS = sorted([*ROOT.glob("recnet/library/*.rn"), *ROOT.glob("examples/**/*.rn")])
GRAMMAR = json.loads((ROOT / "editors/recnet.tmLanguage.json").read_text())
EVERY_KEYWORD = """model M over dags
const a = 1
input u : real from "x" optional per link
output y : real at supersource
output z : real given first 2
state s : real
param p : real = 1 fixed
frontier s = learned per position
let b = if a and not a or a then sum(c in children: 1) else match u { nil -> 1 }
fn f(x) = x
edge u -> s
penalty p
"""


def by_pygments(text):
    return [(word, str(kind).lower()) for kind, word in RecnetLexer().get_tokens(text) if word.strip()]


def by_textmate(text):
    """As an editor does: line by line, the earliest match, and of those the first rule."""
    found = []
    for line in text.splitlines():
        at = 0
        while line[at:].strip():
            matches = [(m, r) for r in GRAMMAR["patterns"] if (m := re.compile(r["match"]).search(line, at))]
            match, rule = min(matches, key=lambda pair: pair[0].start())
            found += [(match[int(n)], s["name"]) for n, s in rule.get("captures", {0: rule}).items()]
            at = match.end()
    return found


both = pytest.mark.parametrize("lex", [by_pygments, by_textmate])


@both
def test_the_keywords_are_those_of_the_grammar(lex):
    literals = {t.pattern.value for t in parser._lark().terminals if t.pattern.type == "str"}
    marked = [text for text, kind in lex(EVERY_KEYWORD) if re.search("keyword|constant.language", kind)]
    words = {word for text in marked for word in text.split() if word.isalpha()}
    assert words - {"real", "dags", "learned", "link"} == {word for word in literals if word.isalpha()}


@both
def test_the_built_in_names_are_known(lex):
    tables = (declare.TYPE_NAMES, parameters._DRAWS, elaborate.RANGES, elaborate._FORMS)
    plain = lex("unknown(")[0][1]
    assert [name for table in tables for name in table if lex(f"{name}(")[0][1] == plain] == []
    assert {kind for name, kind in lex("link + from + fixed * q1x - at") if name.isalnum()} == {plain}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_models_are_cut_as_the_parser_cuts_them(path):
    text = path.read_text()
    assert not any(kind is token.Error for kind, _ in RecnetLexer().get_tokens(text))
    pieces = by_pygments(text)
    assert [word for word, _ in pieces] == [word for word, _ in by_textmate(text)]
    real = parser._tokens(text)
    assert "".join(w for w, kind in pieces if "comment" not in kind).replace(" ", "") == "".join(
        t.text for t in real
    ).replace(" ", "")
    shifts = [word.partition("^")[0] for word, kind in pieces if "decorator" in kind]
    assert shifts == [t.text for t in real if t.type == "SHIFT" or t.text in SHIFT_WORDS]


@both
def test_the_words_of_a_generator(lex):
    def marked(text, kinds):
        return [word for word, kind in lex(text) if re.search(kinds, kind)]

    for header in "model M generates trees", "model M over trees(outdegree = 2) generates trees":
        assert "generates" in marked(header, "keyword")
        assert marked(header, "class|entity") == ["M"]
    facts = "state h : real in source\nlast ~ f(mean(v in source: source[v]))"
    assert marked(facts, "pseudo|language") == ["source", "last", "source"]
    shifts = "edge h -> h : previous, q elder # .\nh = previous^2 h + E[elder q symbol]"
    assert marked(shifts, "decorator|shift") == ["previous", "q", "elder", "previous^2", "elder", "q"]
    names = "state a, elder, previous : real\nh = if elder then f(a, previous, a) else generates + elder"
    assert marked(names, "decorator|shift") == []


def test_the_stored_grammar_is_current():
    assert textmate_grammar() == GRAMMAR, "run `python -m recnet_dsl.highlighting` into the file"


def test_the_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (value,) = project["entry-points"]["pygments.lexers"].values()
    assert EntryPoint("recnet", value, "pygments.lexers").load() is RecnetLexer
