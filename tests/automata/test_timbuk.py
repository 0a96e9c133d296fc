import gzip
import io

import pytest

import recnet
from recnet import Structures
from recnet.automata import Automaton
from tests.automata import naive

HEAD = "Ops a:0 f:2\nAutomaton A\nStates p q\nFinal States q\nTransitions\n"


def read(text):
    return Automaton.read(io.StringIO(text))


def test_the_rules_decide():
    automaton = read(
        "Ops f:0 g:1\nAutomaton A States p:0 # note\nFinal States q Transitions a()->p f( p , r ) -> q"
    )
    assert (automaton.states, automaton.final) == (("p", "r", "q"), ("q",))
    assert automaton.rules == [("a", (), "p"), ("f", ("p", "r"), "q")]


@pytest.mark.parametrize(
    "text",
    [
        "Final States q\nTransitions\na -> p\nf(p,p) -> q",
        "Automaton\nFinal States q:0\nTransitions\na -> p\nf(p,p) -> q",
        (HEAD + "# a comment\na -> p # -> r\n#b -> p\nf(p,p) -> q\n").replace("\n", "\r"),
        "(* two\nlines *)" + HEAD + "a -> p (* b -> p *)\nf(p,p) -> q",
        HEAD.replace("Automaton", "Const a\nVars X\nTRS R\nf(f(X,a),a) -> X\nAutomaton")
        + "a -> p\nf(p,p) -> q\nPatterns\nf(_,a)\nEquations E\nRules\nf(X,X)=X",
    ],
)
def test_the_dialects_of_other_tools(text):
    automaton = read(text)
    assert (automaton.rules, automaton.final) == ([("a", (), "p"), ("f", ("p", "p"), "q")], ("q",))


def test_symbols_that_look_like_comments_or_headings():
    automaton = read(
        HEAD.replace("a:0", "#:0\nSet:1") + "# -> p\n #(p) -> p\nSet(p) -> q\nVars -> q\n# p -> q"
    )
    data = Structures.from_sequences([["#", "#", "Set"], ["Vars"], ["#"]])
    assert automaton.accepts(data).tolist() == [True, True, False]


def test_a_state_on_the_left_is_an_epsilon_transition():
    data = Structures.from_terms(["a", "f(a, a)", "p"])
    text = HEAD.replace("States p", "States r p") + "a -> p\np -> r\nr -> p\nr -> q\nf(q,r) -> p"
    assert read(text).accepts(data).tolist() == [True, True, False]
    # Where it is a symbol too, or no symbols are declared, it is a leaf.
    for ops in ("a:0 p:0", ""):
        assert read(text.replace("a:0 f:2", ops)).accepts(data)[[0, 2]].tolist() == [False, bool(ops)]


def test_a_gz_name_is_compressed(tmp_path):
    automaton = Automaton([("a", [], "p"), ("f", ["p", "p"], "q")], ["q"])
    for name in ("a", "a.gz", "b.GZ"):
        automaton.write(tmp_path / name)
    packed = (tmp_path / "a.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "a").read_bytes()
    assert packed == (tmp_path / "b.GZ").read_bytes()
    assert Automaton.read(tmp_path / "a.gz").rules == automaton.rules


def test_any_name_survives_a_file(tmp_path):
    names = ["_", "States", "a b", "x->y", "-", ">", "(", "#", "a#b", '"', "", "é\n", "q:0", "\ud800", "a-"]
    rules = [(name, [], name) for name in names] + [("f", [None, name], "_") for name in names]
    automaton = Automaton(rules, names[:4], symbols={"unused": 3})
    automaton.write(tmp_path / "a")
    copy = Automaton.read(tmp_path / "a")
    assert (copy.states, copy.final, copy.rules) == (automaton.states, automaton.final, automaton.rules)
    copy.write(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "`Automaton`.*the file ends"),
        ("f(a, b)\n", 1, "`Automaton`"),
        ("Ops a:x\n", 1, "a rank"),
        ("Ops\nAutomaton A\nStates q\nTransitions\n", 4, "`Final States`"),
        (HEAD.replace("Transitions\n", "a -> q"), 5, "`Transitions`"),
        (HEAD + "a -> q\nf(p,q -> q\n", 7, r"`,` or `\)`"),
        (HEAD + "f(p,) -> q\n", 6, "a state"),
        (HEAD + "f(p,q)\na -> q\n", 6, "`->`"),
        (HEAD + "a ->\nb -> q\n", 6, "the line ends"),
        (HEAD + "(* one\n*) a -> q (* two\n", 7, "no `\\*\\)` closes"),
        (HEAD + "a -> q\nAutomaton B\n", 7, "a second automaton"),
        (HEAD + "a -> q r\nb -> q\n", 6, "`->`"),
        (HEAD + "a ->", 6, "the file ends"),
        (HEAD + "a -> _", 6, "empty position"),
        (HEAD + '"\\x" -> q', 6, "escapes"),
        (HEAD + "a\0 -> q", 6, "not UTF-8"),
    ],
)
def test_a_malformed_file_names_its_line(tmp_path, text, line, message):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(recnet.DataError, match=message) as error:
        Automaton.read(tmp_path / "bad")
    assert (error.value.file, error.value.line) == (str(tmp_path / "bad"), line)


def rows(folder, table, prefix=""):
    for line in (folder / table).read_text().splitlines():
        *names, answer = line.split()
        if all((folder / (prefix + name)).exists() for name in names):
            yield *(Automaton.read(folder / (prefix + name)) for name in names), answer == "1"


def test_the_table_of_emptiness(shared):
    table = list(rows(shared / "data/timbuk", "emptiness_timbuk.txt"))
    assert len(table) == 3
    assert [automaton.is_empty() for automaton, _ in table] == [answer for _, answer in table]


@pytest.mark.parametrize(
    ("name", "prefix", "count"),
    [("inclusion_timbuk.txt", "", 9), ("aut_timbuk_smaller_incl.txt", "artmc/", 100)],
)
@pytest.mark.full
def test_the_tables_of_inclusion(shared, name, prefix, count):
    table = list(rows(shared / "data/timbuk", name, prefix))
    assert len(table) == count
    for smaller, larger, answer in table:
        assert larger.includes(smaller) == answer
        if not answer:
            tree = larger.counterexample(smaller)
            assert smaller.accepts(tree).tolist() == naive.accepts(smaller, tree) == [True]
            assert larger.accepts(tree).tolist() == naive.accepts(larger, tree) == [False]


@pytest.mark.full
def test_a_large_deterministic_automaton_runs_but_is_no_text(shared):
    automaton, other = (Automaton.read(shared / "data/timbuk/artmc" / name) for name in ("A0086", "A0080"))
    large = automaton.determinize()
    data = Structures.concat([automaton.sample(50, seed=0), other.sample(50, seed=0)])
    verdicts = large.accepts(data).tolist()
    assert len(large.rules) > 100_000
    assert verdicts == automaton.accepts(data).tolist() and all(verdicts[:50]) and not all(verdicts)
    with pytest.raises(recnet.LimitError, match="accepts"):
        large.to_rn()
