import importlib.util
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.automata import Automaton, extract, inject
from tests.automata import naive

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
_spec = importlib.util.spec_from_file_location("languages", EXAMPLES / "grammars/languages.py")
languages = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(languages)

KINDS = ("neural", "hidden")
TERMS = tuple(languages.TERMS.items())
ENDS = languages.LANGUAGES["equal ends"][1]
HEAD = """model M over trees(outdegree = 2)
input symbol : categorical{a, b, g, f}
output label : categorical{no, yes} at supersource
"""


def interpreted(text):
    return recnet.compile_source(text, backend="reference")


def test_from_a_model_of_rules():
    model = recnet.compile(EXAMPLES / "models/boolean.rn")
    automaton = Automaton.from_model(model)
    labels = [(symbol, rank) for symbol in languages.LOGIC for rank in range(3)]
    data = Structures.concat(
        [naive.random_trees(500, 0, labels=labels, gaps=True), automaton.sample(99, seed=0)]
    )
    assert (automaton.accepts(data) == (model.predict(data)["label"] == "accepted")).all()
    assert sorted(automaton.states) == ["no", "yes"] and automaton.final == ("yes",)
    assert automaton.includes(languages.LANGUAGES["true formulas"][1])


def test_from_a_model_with_two_states_that_reads_inputs_anywhere():
    model = interpreted(
        HEAD
        + """state n : categorical(2)
state seen : categorical(2)
n = (1 + sum(k in children: q[k]^-1 n)) % 2
seen = if q2^-1 symbol == a then 1 else 0
label = if (n == 1 and symbol == f) or seen == 1 then yes else no"""
    )
    data = naive.random_trees(80, 0, gaps=True, most=6)
    assert (Automaton.from_model(model).accepts(data) == (model.predict(data)["label"] == "yes")).all()


@pytest.mark.parametrize(
    "read", ["q1^-2 symbol == a", "q1^-1 q2^-1 x == nil", "max(k in children: q2^-1 q[k]^-1 x == 1)"]
)
def test_from_a_model_with_shifts_of_several_steps(read):
    head = HEAD.replace("a, b, g, f", "a, f")
    model = interpreted(f"{head}state x : categorical(2)\nx = (leaf + ({read})) % 2\nlabel = x == 1")
    data = naive.random_trees(80, 0, labels=[("a", 0), ("f", 0), ("a", 1), ("f", 2)], gaps=True, most=8)
    verdicts = Automaton.from_model(model).accepts(data)
    assert (verdicts == (model.predict(data)["label"] == "yes")).all() and 0 < verdicts.mean() < 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "state x : real[2]\nedge symbol -> x\nedge x -> label", "`x` is not categorical"),
        (HEAD + "state x : categorical(2)\nedge symbol -> x\nedge x -> label", "`x` is hidden"),
        (HEAD + "state x : categorical(2)\nx = height % 2\nedge x -> label", "`height`"),
        (HEAD + "state x : categorical(2)\nx = depth % 2\nedge x -> label", "upwards"),
        (
            HEAD + "state x : categorical(2)\nx = leaf + sum(k in children: q[k]^-1 x)\nedge x -> label",
            r"^M has no verdict on `a\(a, a\)`: 2 is no value",
        ),
        (HEAD.replace("(outdegree = 2)", "") + "edge symbol -> label", "no bound"),
        (HEAD.replace(" at supersource", "") + "edge symbol -> label", "two-valued output"),
        (HEAD + "input u : real\nedge symbol, u -> label", "only input"),
    ],
)
def test_what_is_no_automaton_is_refused(text, message):
    model = interpreted(text)
    with pytest.raises(recnet.RecnetError, match=message):
        Automaton.from_model(model)


@pytest.mark.parametrize("seed", range(6))
def test_to_text_and_back(seed):
    automaton = naive.random_automaton(seed, states=2, density=0.4, gaps=seed % 2 == 1)
    model, data = interpreted(automaton.to_rn()), naive.random_trees(30, seed, gaps=True, most=5)
    assert model.predict(data)["label"].tolist() == naive.accepts(automaton, data)
    assert Automaton.from_model(model).counterexample(automaton) is None


@pytest.mark.parametrize("attribute", ["label", "a b", "S"])
def test_any_name_survives_the_text(attribute):
    names = ["nil", "_", "q1", "stuck", 'a"\n#', "1", "symbol", "S", "label"]
    rules = [(name, [before], name) for before, name in zip([None, *names], names, strict=False)]
    automaton = Automaton(rules, names[::2], attribute=attribute)
    assert Automaton.from_model(interpreted(automaton.to_rn())).counterexample(automaton) is None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.full
def test_an_injected_automaton_is_exact_at_any_depth(kind):
    model = inject(ENDS, kind=kind, spare=2)
    parts = [naive.random_trees(9_980, 0, labels=TERMS), naive.deep_trees(20, 0, 1_500, labels=TERMS)]
    data = Structures.concat(parts)
    assert (model.predict(data)["label"] == ENDS.accepts(data)).all()
    extracted = extract(model, data[:300])
    assert extracted.counterexample(ENDS) is None
    assert (len(extracted.states), extracted.agreement) == (4, 1.0)


@pytest.mark.parametrize("kind", KINDS)
def test_an_injected_model_remembers_a_leaf_under_a_long_chain_and_can_be_retrained(kind):
    # The same symbols and sizes as above, and so the same build.
    parity = languages.LANGUAGES["even leaves a"][1]
    model, data = inject(parity, kind=kind, spare=4), naive.deep_trees(20, 1, 3_000, labels=TERMS)
    assert (model.predict(data)["label"] == parity.accepts(data)).all()
    data = languages.examples("even leaves a", 200, 0)
    data = data.with_attributes(graph={"label": ~parity.accepts(data)})
    assert model.score(data)["label.accuracy"] == 0
    model.fit(data, epochs=100, **({"learning_rate": 0.05} if kind == "neural" else {}))
    assert model.score(data)["label.accuracy"] > 0.9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_injecting_nondeterministic_and_incomplete_automata(kind, seed):
    labels = naive.RANKS + (("h", 3),) * (seed == 0)
    automaton = naive.random_automaton(seed, states=2, density=0.4, labels=labels, gaps=True)
    data = naive.random_trees(25, seed, labels=labels, gaps=True, most=5)
    model = inject(automaton, kind=kind, backend="reference")
    assert model.predict(data)["label"].tolist() == naive.accepts(automaton, data)


@pytest.mark.parametrize("kind", KINDS)
def test_the_missing_rules_are_learned_and_the_known_ones_outlast_restarts(kind):
    part = Automaton([rule for at, rule in enumerate(ENDS.rules) if at % 3 != 2], ENDS.final)
    model, data = inject(part, kind=kind, partial=True, spare=3), languages.examples("equal ends", 500, 0)
    covered = Automaton(part.rules, part.states).accepts(data)
    right = model.predict(data)["label"] == data.graph["label"]
    assert right[covered].all() and not right.all()
    model.fit(data, epochs=60, restarts=2)
    assert extract(model, data).counterexample(ENDS) is None


@pytest.mark.parametrize("kind", [*KINDS, None])
def test_extraction_keeps_given_rules_that_the_data_does_not_show(kind, tmp_path):
    model = recnet.compile(EXAMPLES / "models/boolean.rn", backend="reference")
    automaton = Automaton.from_model(model)
    if kind:
        inject(automaton, kind=kind, backend="reference").save(tmp_path / "model")
        model = recnet.load(tmp_path / "model", backend="reference")
    extracted = extract(model, Structures.from_terms(["T", "and(T, F)"]))
    assert extracted.counterexample(automaton) is None and extracted.agreement == 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_injected_model_rejects_an_empty_structure(kind):
    data = Structures.from_sequences([[], ["a"]])
    for seed in range(5):
        model = inject(ENDS, kind=kind, dtype="float64", seed=seed, backend="reference")
        assert model.predict(data)["label"].tolist() == ENDS.accepts(data).tolist() == [0, 1]


def test_too_many_weights_are_refused():
    with pytest.raises(recnet.LimitError, match="weights"):
        inject(Automaton([("a", [], 0), ("f", [0] * 50, 0)], [0]))


def test_extraction_by_questions_is_exact_for_states_that_are_no_corners():
    model = interpreted(
        HEAD
        + "state n : count\nn = leaf + sum(k in children: q[k]^-1 n)\nlabel = if n % 3 == 0 then yes else no"
    )
    extracted = extract(model, naive.random_trees(40, 0, labels=TERMS, gaps=True))
    assert extracted.includes(languages.LANGUAGES["leaves by three"][1])
    data = naive.random_trees(60, 1, labels=TERMS, gaps=True)
    assert (extracted.accepts(data) == (model.predict(data)["label"] == "yes")).all()
    assert (len(extracted.states), extracted.agreement) == (3, 1.0)


def test_agreement_is_measured_where_the_model_follows_no_automaton():
    model = inject(ENDS, partial=True, spare=3)
    rng, data = np.random.default_rng(0), languages.examples("equal ends", 150, 0)
    model.params["w"] = rng.normal(0, 6, model.params["w"].shape)
    extracted = extract(model, data)
    assert extracted.agreement == np.mean(extracted.accepts(data) == model.predict(data)["label"]) < 1
    assert extracted.minimize().states == extracted.states
    with pytest.raises(recnet.DataError, match="at least one tree"):
        extract(model, data[:0])


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_injecting_and_extracting_a_real_automaton(shared, kind):
    automaton, other = (Automaton.read(shared / "data/timbuk/artmc" / name) for name in ("A0053", "A0054"))
    data = Structures.concat([automaton.sample(200, seed=0), other.sample(200, seed=0)])
    model = inject(automaton, kind=kind)
    assert (model.predict(data)["label"] == automaton.accepts(data)).all()
    assert extract(model, data).counterexample(automaton) is None
