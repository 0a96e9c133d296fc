"""The library's `tree_to_tree` on Geo880, with no options. `-s` prints the figures of the manual."""

import numpy as np
import pytest

import recnet
from recnet import library


def sorted_forms(trees):
    """Each whole tree, with the arguments of `and` and `or` in one order."""

    def form(record, node):
        symbol = record["nodes"]["symbol"][node]
        below = [form(record, child) for child in record["children"][node]]
        return symbol, sorted(below) if symbol in ("and", "or") else below

    return [None if record.get("graph", {}).get("cut") else form(record, -1) for record in trees.to_records()]


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:.*reached the limit")
def test_questions_become_logical_forms(shared):
    train, test = (
        recnet.read(shared / f"data/geo880/{part}.txt", format="pairs") for part in ("train", "test")
    )
    truth, scores = sorted_forms(test.targets), []
    for seed in range(3):
        model = recnet.compile_source(library.text("tree_to_tree"), seed=seed, threads=1)
        model.fit(train)
        found = [sorted_forms(model.generate(test.sources, beam=beam)) for beam in (1, 5)]
        right = [np.mean([a == b for a, b in zip(forms, truth, strict=True)]) for forms in found]
        scores.append([*right, model.score(test)["exact_match"]])
    print("\ngreedy, beam of 5, unsorted:", np.mean(scores, axis=0), "±", np.std(scores, axis=0, ddof=1))
    assert np.mean(scores, axis=0)[0] >= 0.84
