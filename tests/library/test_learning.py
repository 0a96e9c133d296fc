"""Each model of the library, as it is printed, on a task that suits it. Scores are on held-out data."""

import itertools

import numpy as np
import pytest

import recnet
from recnet import Structures, library
from recnet.verify.comparison import verify
from tests.library import tasks

GRADIENT = {"epochs": 60}
EM = {"epochs": 100, "restarts": 4}
PER_NODE = "log-likelihood per node"

# The task, the options of `fit`, a metric, and its bound: an upper one for an error, else a lower one.
LESSONS = {
    "elman": (tasks.echo, GRADIENT, "y.rmse", 0.15),
    "narx": (tasks.feedback, GRADIENT, "y.rmse", 0.3),
    "gamma": (tasks.echo, {"epochs": 200}, "y.rmse", 0.3),
    "lstm": (tasks.first_symbol, GRADIENT, "label.accuracy", 0.95),
    "gru": (tasks.first_symbol, GRADIENT, "label.accuracy", 0.95),
    "first_order": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "radial_basis": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "high_order": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "multilayer": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "local_feedback": (tasks.leftmost_leaf, GRADIENT, "label.accuracy", 0.95),
    "compressed_pointers": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "non_stationary": (tasks.formulas, GRADIENT, "label.accuracy", 0.9),
    "neural_tensor": (tasks.parity, GRADIENT, "label.root_accuracy", 0.95),
    "tree_lstm": (tasks.parity, GRADIENT, "label.root_accuracy", 0.95),
    "child_sum_tree_lstm": (tasks.formulas, GRADIENT, "label.accuracy", 0.95),
    "tree_attention": (tasks.formulas, {}, "label.accuracy", 0.95),
    "dag": (tasks.signed_sums, GRADIENT, "y.rmse", 0.4),
    "tagger": (tasks.parents_form, GRADIENT, "upos.accuracy", 0.95),
    "pairs": (tasks.like_leaves, {}, "label.accuracy", 0.95),
    "tree_to_tree": (tasks.mirrored, {"epochs": 60}, "exact_match", 0.8),
    "gcn": (tasks.communities, {}, "label.accuracy", 0.85),
    "gat": (tasks.communities, {}, "label.accuracy", 0.85),
    "gin": (tasks.adjacent_atoms, GRADIENT, "y.rmse", 0.1),
    "dmpnn": (tasks.adjacent_atoms, GRADIENT, "y.rmse", 0.1),
    "gated_graph": (tasks.adjacent_symbols, GRADIENT, "label.accuracy", 0.95),
    "fixed_point": (tasks.adjacent_symbols, GRADIENT, "label.accuracy", 0.95),
    "hmm": (tasks.sticky_bits, EM, PER_NODE, -0.3),
    "input_output_hmm": (tasks.running_parity, EM, "label.accuracy", 0.95),
    "second_order_hmm": (tasks.interleaved_bits, EM, PER_NODE, -0.3),
    "factorial_hmm": (tasks.two_switches, EM, PER_NODE, -0.4),
    "bottom_up_tree": (tasks.copied_upward, EM, PER_NODE, -0.45),
    "switching_tree": (tasks.copied_upward, EM, PER_NODE, -0.45),
    "top_down_tree": (tasks.copied_downward, EM, PER_NODE, -0.35),
    "hidden_classifier": (tasks.formulas, EM, "label.accuracy", 0.95),
    "switching_autoregression": (tasks.two_regimes, {}, PER_NODE, -1.7),
    "multi_state": (tasks.visits, {}, PER_NODE, -0.6),
    "movement": (tasks.tracks, {}, PER_NODE, -3.0),
    "neural_emission": (tasks.switched_echo, {"epochs": 50, "restarts": 2}, PER_NODE, -0.4),
    "local_level": (tasks.noisy_walks, {}, PER_NODE, -2.15),
    "local_trend": (tasks.noisy_walks, {}, PER_NODE, -2.3),
    "brownian": (tasks.inherited_traits, {}, PER_NODE, -1.35),
    "ornstein_uhlenbeck": (tasks.inherited_traits, {}, PER_NODE, -1.35),
    "hmm_mixture": (tasks.two_paces, {}, PER_NODE, -0.3),
    "mk": (tasks.slow_traits, {}, PER_NODE, -0.3),
    "gtr": (tasks.aligned_sites, {}, PER_NODE, -0.45),
}
BY_DEFAULT = ("gru", "hmm")


def model_of(name, **options):
    return recnet.compile_source(library.text(name), file=f"{name}.rn", threads=1, **options)


def test_no_model_goes_without_a_test():
    assert sorted([*LESSONS, "lraam", "som_sd", "acceptor", "translator", "tree_grammar"]) == library.names()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in BY_DEFAULT else pytest.mark.full) for name in LESSONS]
)
def test_it_learns(name):
    task, options, metric, bound = LESSONS[name]
    train, test = task(np.random.default_rng(0)), task(np.random.default_rng(1))
    model = model_of(name)

    def merit():
        score = model.score(test)
        value = score["log_likelihood"] / test.offsets[-1] if metric == PER_NODE else score[metric]
        print(name, metric, value)
        return bound - value if metric.endswith("rmse") else value - bound

    model.prepare(train)
    assert merit() < 0
    model.fit(train, **options)
    assert merit() > 0


@pytest.mark.full
def test_an_lraam_code_gives_back_the_symbols_of_the_children():
    train, test = (tasks.formulas(np.random.default_rng(seed)) for seed in range(2))
    model = model_of("lraam")
    model.fit(train, epochs=30)
    codes, symbols = model.states(test)["code"][test.supersources], np.array(model.alphabets["symbol"])
    for position, decoder in enumerate(model.params["D"]):
        decoded = symbols[(codes @ decoder.T @ model.params["S"].T).argmax(axis=1)]
        children = test.children[test.child_offsets[test.supersources] + position]
        assert np.mean(decoded == test.nodes["symbol"][children]) > 0.95


@pytest.mark.full
def test_a_self_organising_map_separates_symbols_and_keeps_like_prototypes_together():
    train, test = (tasks.formulas(np.random.default_rng(seed)) for seed in range(2))
    model = model_of("som_sd")
    model.fit(train)
    units, symbols = model.predict(test)["unit"], np.asarray(test.nodes["symbol"])
    assert len(set(units)) > 25
    assert all(len(set(symbols[units == unit])) == 1 for unit in set(units))
    prototypes = np.hstack([model.params["S"], *model.params["A"]])
    between_neighbours = np.linalg.norm(np.diff(prototypes.reshape(8, 8, -1), axis=0), axis=-1).mean()
    assert between_neighbours < np.linalg.norm(prototypes[:, None] - prototypes, axis=-1).mean() / 2


def all_terms(leaves, unary, binary):
    terms = list(leaves)
    for _ in range(2):
        pairs = itertools.product(binary, terms, terms)
        terms = [
            *leaves,
            *(f"{f}({a})" for f in unary for a in terms),
            *(f"{f}({a}, {b})" for f, a, b in pairs),
        ]
    return terms


def test_the_acceptor_finds_its_pattern():
    terms = all_terms("ab", "g", "f")
    terms += [f"f(b, g({term}))" for term in terms]
    labels = model_of("acceptor", backend="reference").predict(Structures.from_terms(terms))["label"]
    assert labels.tolist() == ["accepted" if "f(a, b)" in term else "rejected" for term in terms]


def test_the_translator_types_every_node():
    data = Structures.from_terms(["not(less(zero, plus(next(zero), zero)))", "next(not(zero))"])
    labels = model_of("translator", backend="reference").predict(data)["label"]
    assert labels.tolist() == 5 * ["number"] + 2 * ["truth"] + ["number", "wrong", "wrong"]


@pytest.mark.full
@pytest.mark.parametrize("name", library.names())
def test_it_passes_verify(name):
    rng = np.random.default_rng(0)
    if name == "acceptor":
        data = Structures.from_terms(all_terms("ab", "g", "f"))
    elif name == "translator":
        data = Structures.from_terms(all_terms(["zero"], ["not", "next"], ["less", "plus"]))
    else:
        data = tasks.formulas(rng) if name in ("lraam", "som_sd", "tree_grammar") else LESSONS[name][0](rng)
    report = verify(library.text(name), data, file=f"{name}.rn")
    assert report.ok, report
