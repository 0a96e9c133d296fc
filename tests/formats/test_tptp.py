import io
import random

import numpy as np
import pytest

import recnet


def read(text, **options):
    return recnet.read(io.StringIO(text), format="tptp", **options)


def prefix(data):
    """The first formula, with each symbol before its bracketed children."""
    record, texts = data[0].to_records()[0], []
    for symbol, children in zip(record["nodes"]["symbol"], record["children"], strict=True):
        texts.append(f"{symbol}({' '.join(texts[child] for child in children)})" if children else symbol)
    return texts[-1]


@pytest.mark.parametrize(
    ("statement", "tree"),
    [
        ("fof(a, axiom, p)", "p"),
        ("fof(a, axiom, p & q & r)", "&(&(p q) r)"),
        ("fof(a, axiom, p | (q | r))", "|(p |(q r))"),
        ("fof(a, axiom, ((p<=>q)<~>(p<=q))~|((p=>q)~&~~q))", "~|(<~>(<=>(p q) <=(p q)) ~&(=>(p q) ~(~(q))))"),
        ("fof(a, axiom, ! [X, Y] : ? [Z] : p(X) & q)", "&(!(?(p(X))) q)"),
        ("fof(a, axiom, ~ f(X) = Y | a != b)", "|(~(=(f(X) Y)) !=(a b))"),
        ("fof(a, axiom, ![X]:X!=a)", "!(!=(X a))"),
        (r"fof(a, axiom, 'p'('X', 'a. %b', 'it\'s'))", r"p('X' 'a. %b' 'it\'s')"),
        (r'fof(a, axiom, "a \"b\"." != "/*")', r'!=("a \"b\"." "/*")'),
        ("fof(1, axiom, p(-1, +2, 3/4, 1.5, -1.5E-3, 2e5))", "p(-1 +2 3/4 1.5 -1.5E-3 2e5)"),
        ("fof(a, axiom, $true | $less(X, $$mine))", "|($true $less(X $$mine))"),
        ("fof(a, axiom, [p & q, r] --> [])", "-->([](&(p q) r) [])"),
        ("fof(a, axiom, % it's.\n p /* ).\n */ & q)", "&(p q)"),
        ("fof(a, plain, p, inference(r, [status(thm)], [b:[bind(X, $fot(a))], 1.5]), [$fof(p | q)])", "p"),
        ("cnf(a, negated_conjecture, (~ p(X) | X = a | q))", "|(|(~(p(X)) =(X a)) q)"),
        ("tff(a, type, f: ($i * list(a) * $i) > $o)", ":(f >(*(*($i list(a)) $i) $o))"),
        ("tff(a, type, (nil: !>[A: $tType]: list(A)))", ":(nil !>(list(A)))"),
        ("tff(a, axiom, ! [X: $int] : $ite(X = 1 & p, X, 2) = X)", "!(=($ite(&(=(X 1) p) X 2) X))"),
        ("tcf(a, axiom, ! [X: t] : (p(X) | q))", "!(|(p(X) q))"),
    ],
)
def test_the_grammar(statement, tree):
    assert prefix(read(f"% A comment.\n{statement}.\n/* Another. */")) == tree


def test_random_formulas_come_back():
    choose = random.Random(0).choice

    def term(depth):
        if depth == 0 or choose([0, 1]):
            return (choose(["X", "a", "1.5", "'A b'", '"c"']),) * 2
        texts, trees = zip(*(term(depth - 1) for _ in range(choose([1, 2, 3]))), strict=True)
        return f"f({','.join(texts)})", f"f({' '.join(trees)})"

    def formula(depth):
        symbol = choose(["=", "!=", *(["~", "!", "?", "&", "|", "=>", "<=", "<=>", "~|"] if depth else [])])
        (a, left), (b, right) = ((term(2) if symbol in ("=", "!=") else formula(depth - 1)) for _ in "ab")
        if symbol in ("~", "!", "?"):
            return f"{symbol}{'[X]:' * (symbol != '~')}{a}", f"{symbol}({left})"
        gap = choose(["", " ", "\n", " % .\n", "/*'*/"])
        return f"({a}{gap}{symbol}{gap}{b})", f"{symbol}({left} {right})"

    texts, trees = zip(*(formula(4) for _ in range(100)), strict=True)
    assert [prefix(each) for each in read("".join(f"fof(a,axiom,{text})." for text in texts))] == list(trees)


def test_attributes(tmp_path):
    path = tmp_path / "problem"
    path.write_text(
        "C fof(goal, conjecture, ! [X, Y] : p).\n+ tff('an axiom', axiom, ? [Z: map(a, b)] : q).\n"
        "- cnf(7, lemma, r).\nfof(plain, assumption-discharged, s)."
    )
    data = recnet.read(path)
    assert {name: list(values) for name, values in data.graph.items()} == {
        "label": ["C", "+", "-", None],
        "name": ["goal", "an axiom", "7", "plain"],
        "role": ["conjecture", "axiom", "lemma", "assumption-discharged"],
        "file": ["problem"] * 4,
    }
    assert list(data.nodes["variables"]) == [None, "X,Y", None, "Z:map(a,b)", None, None]
    assert data._error("", 2).line == 3


BROKEN = [
    ("fof(b, axiom, p & q | r).", "`|` after `&` is ambiguous"),
    ("fof(b, axiom, p => q => r).", "`=>` after `=>` is ambiguous"),
    ("fof(b, axiom, a = b = c).", "expected `)`"),
    ("fof(b, axiom, p(a, )).", "expected a term"),
    ("fof(b, axiom, p(a & b)).", "expected `)`"),
    ("fof(b, axiom, (p).", "expected `)`"),
    ("fof(b, axiom, p)", "expected `.`, but the statement ends"),
    ("fof(b, axiom, X).", "is a term and no formula"),
    ("fof(b, axiom, P(a)).", "takes no arguments"),
    ("fof(b, axiom, ! [x] : p).", "expected a variable"),
    ("fof(b, axiom, 'p).", "quote is not closed"),
    ("fof(b, axiom, p, file(a]).", "expected `)`"),
    ("fof(b, p(a)).", "expected `,`"),
    ("cnf(b, axiom, p & q).", "no place in a `cnf` formula"),
    ("thf(b, axiom, f @ a).", "`thf` is not read"),
    ("tff(b, axiom, $let(a: $i, a := b, p)).", "`$let` is not read"),
    ("stray words", "expected `fof(`"),
    ("include('absent.ax').", "cannot find the included file"),
]


@pytest.mark.parametrize(("statement", "cause"), BROKEN)
def test_a_bad_statement_is_refused_or_skipped_alone(statement, cause):
    text = f"fof(a, axiom,\n p).\n{statement}\nfof(c, axiom, q).\n"
    with pytest.raises(recnet.DataError) as caught:
        read(text)
    assert cause in caught.value.reason
    assert caught.value.line == 3
    with pytest.warns(UserWarning, match="line 3") as reports:
        assert list(read(text, skip_bad=True).graph["name"]) == ["a", "c"]
    assert len(reports) == 1


def test_an_open_comment_hides_nothing():
    with pytest.raises(recnet.DataError, match="line 2: this comment is never closed"):
        read("fof(a, axiom, p).\n/* fof(b, axiom, q).\n")


def test_every_truncation_is_an_error():
    text = "+ tff('a', axiom-x, ![X: t(a), Y]: (~p(X, \"b\") <=> [1.5] = Y), f([a]))."
    assert len(read(text)) == 1
    for end in range(1, len(text)):
        with pytest.raises(recnet.DataError):
            read(text[:end])


def test_any_depth():
    deep = 20_000
    data = read(f"fof(a, axiom, {'~(' * deep}{'f(' * deep}a{')' * 2 * deep}).")
    assert data.heights.max() == 2 * deep


def test_includes(tmp_path, monkeypatch):
    monkeypatch.delenv("TPTP", raising=False)
    (tmp_path / "Axioms").mkdir()
    (tmp_path / "Problems" / "SET").mkdir(parents=True)
    (tmp_path / "Axioms" / "a.ax").write_text("fof(one, axiom, p).\ninclude('b.ax').\nfof(two, axiom, q).")
    (tmp_path / "Axioms" / "b.ax").write_text("\nfof(three, axiom, r).")
    problem = tmp_path / "Problems" / "SET" / "SET001+1.p"
    problem.write_text("include('Axioms/a.ax', [two, three]).\nfof(goal, conjecture, p).")
    data = recnet.read(problem)
    assert list(data.graph["name"]) == ["three", "two", "goal"]
    assert set(data.graph["file"]) == {"SET001+1.p"}
    assert "b.ax, line 2" in str(data._error("", 0))
    assert list(recnet.read(problem, includes=False).graph["name"]) == ["goal"]

    monkeypatch.setenv("TPTP", str(tmp_path))
    assert list(read("include('Axioms/a.ax').include('Axioms/b.ax').").graph["name"]) == [
        "one",
        "three",
        "two",
    ]
    with pytest.raises(recnet.DataError, match=r"line 1: .* has no formula .four"):
        read("include('Axioms/a.ax', [one, four]).")
    (tmp_path / "Axioms" / "b.ax").write_text("include('a.ax').")
    with pytest.raises(recnet.DataError, match=r"b\.ax, line 1: .* include itself"):
        recnet.read(problem)


def test_the_mizar_problems_have_their_published_counts(shared):
    data = recnet.read(shared / "data" / "mizar_premises" / "nndata")
    assert [np.sum(data.graph["label"] == sign) for sign in "C+-"] == [2003, 10_865, 10_865]
    assert len(set(data.graph["file"])) == 2003
    distinct = data[np.unique(data.graph["name"], return_index=True)[1]]
    assert (len(distinct), distinct.offsets[-1], distinct.shared().offsets[-1]) == (4137, 147_266, 93_491)
    assert (data.outdegrees.max(), data.heights.max()) == (9, 34)
