"""Additions to a finished model that give the compiler work to share: like outputs, and `let`s read often."""

import re
from dataclasses import replace

import recnet_dsl
from tests.random_models.terms import Statement, Term, fill


def with_shared_work(program, rng):
    """The program with each of the additions that leaves it valid."""
    for addition in _like_outputs, _like_outputs, _shared_let:
        statements, roots = addition(program, rng)
        grown = replace(
            program, statements=(*program.statements, *statements), roots=(*program.roots, *roots)
        )
        try:
            recnet_dsl.parse(str(grown))
        except recnet_dsl.ModelError:
            continue
        program = grown
    return program


def _declared(program, word):
    return [s for s in program.statements if str(s.term).startswith(f"{word} ")]


def _renamed(term, names):
    def rename(part):
        if isinstance(part, Term):
            return _renamed(part, names)
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(part))

    return replace(term, parts=tuple(map(rename, term.parts)))


def _like_outputs(program, rng):
    """Two more outputs like one that is there, with some parameters of their own."""
    output = rng.choice(_declared(program, "output"))
    equations = [s for s in program.statements if s.name == output.name and s is not output]
    words = set(re.findall(r"\w+", " ".join(str(s.term) for s in equations)))
    own = [s for s in _declared(program, "param") if s.name in words and rng.random() < 0.7]
    declaration = Statement(output.name, fill(re.sub(r' from (\w+|".*")', "", str(output.term))))
    statements, roots = [], []
    for copy in 1, 2:
        names = {s.name: f"{s.name}_{len(program.roots)}_{copy}" for s in (output, *own)}
        statements += [
            Statement(names[s.name], _renamed(s.term, names)) for s in (declaration, *equations, *own)
        ]
        roots.append(names[output.name])
    return statements, roots


def _shared_let(program, rng):
    """A `let` that two components and two outputs read, one of them through a costly function."""
    sources = _declared(program, "input") + _declared(program, "let")
    source = rng.choice(sources or _declared(program, "state") or _declared(program, "output"))
    is_categorical = "categorical" in str(source.term)
    read = f"sum(cumsum(onehot({source.name})))" if is_categorical else f"sum({source.name})"
    before = "" if " over nodes" in program.header else " + (q1^-1 first_user)"
    costly = rng.choice(("expm(turning * often)[0, 1]", "logdet(3 * eye(2) + tanh(turning) * often)"))
    lines = {
        "turning": ["param turning : real[2, 2]"],
        "often": [f"let often = tanh(turning[0, 0] + {read})"],
        "first_user": ["state first_user : real", f"first_user = tanh(often{before})"],
        "second_user": ["state second_user : real", f"second_user = often * {costly}"],
        "third_user": [
            "output third_user : real",
            "third_user ~ Normal(first_user + second_user * often, 1)",
        ],
        "fourth_user": ["output fourth_user : real", f"fourth_user ~ Laplace({costly}, 2)"],
    }
    statements = [Statement(name, fill(line)) for name, own in lines.items() for line in own]
    return statements, ["third_user", "fourth_user"]
