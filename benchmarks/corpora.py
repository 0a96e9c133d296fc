"""The data sets, as the neural models take them."""

from functools import cache
from pathlib import Path

import numpy as np

import recnet
from recnet import Structures

FILES = {
    "treebank": "sst/train.txt",
    "dependencies": "ud_english_ewt/en_ewt-ud-dev.conllu",
    "sentences": "ud_english_ewt/en_ewt-ud-dev.conllu",
    "pieces": "ud_english_ewt/en_ewt-ud-dev.conllu",
    "formulas": "logical_entailment/test_hard.txt",
    "shared formulas": "logical_entailment/test_hard.txt",
    "documents": "inex2005/inex05.train.elastic.tree",
    "citations": "cora/edges.csv",
    "solubility": "esol/delaney-processed.csv",
}
PIECE = 24
"""The words in each of the `pieces`: equal lengths spare torch.nn.LSTM its padding."""
_SOLUBILITY = "measured log solubility in mols per litre"
_CONNECTIVES = {"&": "and", "|": "or", ">": "implies"}


@cache
def corpus(folder: Path, name: str) -> Structures:
    path = folder / FILES[name]
    if name == "formulas":
        return _formulas(path)
    if name == "shared formulas":
        return corpus(folder, "formulas").shared()
    if name == "citations":
        graph = recnet.read(path, format="edges", nodes=path.with_name("nodes.csv"))
        return graph.split_nodes("label", ["train", "test"], by="split")[0]
    if name == "solubility":
        molecules = recnet.read(path)
        order = np.random.default_rng(0).permutation(len(molecules))
        return molecules.with_attributes(graph={"y": molecules.graph[_SOLUBILITY]})[order]
    if name in ("sentences", "pieces"):
        trees = corpus(folder, "dependencies")
        offsets = trees.offsets if name == "sentences" else np.arange(0, trees.offsets[-1] + 1, PIECE)
        words = {column: trees.nodes[column][: offsets[-1]] for column in ("form", "upos")}
        return Structures.from_arrays(offsets, nodes=words)
    return recnet.read(path)


def balanced_tree(leaves: int) -> Structures:
    """One binary tree whose every level is half as wide as the one below."""
    nodes = 2 * leaves - 1
    child_offsets = 2 * np.maximum(np.arange(nodes + 1) - leaves, 0)
    return Structures.from_arrays([0, nodes], child_offsets, np.arange(nodes - 1))


def with_random_words(trees: Structures, vocabulary: int) -> Structures:
    """Words at the leaves and a class at every node, drawn so that hardly a subtree repeats."""
    rng, nodes = np.random.default_rng(0), trees.offsets[-1]
    words = np.array([*(f"w{number}" for number in range(vocabulary)), None])
    codes = np.where(trees.heights, vocabulary, rng.integers(vocabulary, size=nodes))
    return trees.with_attributes(nodes={"word": words[codes], "label": rng.integers(5, size=nodes)})


def _formulas(path: Path) -> Structures:
    """Each line's two formulas under one root, labelled with whether the first entails the second."""
    terms = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        try:
            first, second, label, *_ = line.split(",")
            terms.append(f"{label}\tentails({_term(first)}, {_term(second)})")
        except (ValueError, IndexError):
            raise ValueError(f"{path}, line {number}: not two formulas and a label") from None
    return Structures.from_terms(terms)


def _term(formula: str) -> str:
    """`(p>~(q))` as `implies(p, not(q))`."""
    brackets: list[list[str]] = [[]]
    for character in formula:
        if character == "(":
            brackets.append([])
        elif character != ")":
            brackets[-1].append(character)
        else:
            term = _joined(brackets.pop())
            if brackets[-1][-1:] == ["~"]:
                brackets[-1][-1] = f"not({term})"
            else:
                brackets[-1].append(term)
    (outermost,) = brackets
    return _joined(outermost)


def _joined(parts: list[str]) -> str:
    match parts:
        case [term]:
            return term
        case [left, "&" | "|" | ">" as connective, right]:
            return f"{_CONNECTIVES[connective]}({left}, {right})"
    raise ValueError
