"""Max-product messages against Viterbi's algorithm in NumPy, where probabilities would underflow or tie."""

import numpy as np
import pytest

import recnet
from recnet import Structures, library
from recnet.runtime.hidden import Inference

SYMBOLS = 3


def viterbi(move, emit, symbols):
    """The log weight of the best path. The last row of `move` is the start."""
    with np.errstate(divide="ignore"):
        move, emit = np.log(move), np.log(emit)
    best = move[-1] + emit[:, symbols[0]]
    for symbol in symbols[1:]:
        best = (best[:, None] + move[:-1]).max(axis=0) + emit[:, symbol]
    return best.max()


def weight(move, emit, symbols, path):
    return np.log(move[np.r_[-1, path[:-1]], path]).sum() + np.log(emit[path, symbols]).sum()


@pytest.fixture(autouse=True)
def _no_junction_tree(monkeypatch):
    monkeypatch.setattr(Inference, "_unfold", lambda *_: pytest.fail("decode took the junction tree"))


def decoded(move, emit, sequences, **options):
    model = recnet.compile_source(library.text("hmm"), file="hmm.rn", constants={"K": len(emit)}, **options)
    data = Structures.from_sequences([[f"s{symbol}" for symbol in symbols] for symbols in sequences])
    model.prepare(data, alphabets={"symbol": [f"s{symbol}" for symbol in range(SYMBOLS)]})
    model.params["move"], model.params["emit"] = move, np.pad(emit, ((0, 0), (0, 1)))
    return np.split(model.decode(data)["X"], data.offsets[1:-1])


@pytest.mark.parametrize(
    ("states", "dtype"),
    [
        (4, "float64"),
        *(pytest.param(*case, marks=pytest.mark.full) for case in [(37, "float32"), (300, "float64")]),
    ],
)
def test_the_path_is_as_probable_as_viterbis(states, dtype):
    rng = np.random.default_rng(states)
    move, emit = rng.dirichlet(np.ones(states) / 2, states + 1), rng.dirichlet(np.ones(SYMBOLS), states)
    sequences = [rng.integers(SYMBOLS, size=length) for length in (1, 700, 2, 95, 400)]
    for symbols, path in zip(sequences, decoded(move, emit, sequences, dtype=dtype, threads=2), strict=True):
        tolerance = 1e-12 if dtype == "float64" else 1e-6
        assert weight(move, emit, symbols, path) == pytest.approx(viterbi(move, emit, symbols), rel=tolerance)


def test_a_path_that_falls_far_behind_can_still_win():
    """The state never changes, and only the one that explains the start worst can show the last symbol."""
    emit = np.array([[0.99, 0.01, 0], [0.99, 0.01, 0], [0.001, 0.9, 0.099], [0.5, 0.5, 0]])
    (path,) = decoded(np.vstack([np.eye(4), np.full(4, 0.25)]), emit, [[0] * 2000 + [2]])
    assert (path == 2).all()


def test_paths_that_tie_are_not_mixed():
    """Two cycles are equally probable, and a path that takes a step of each is impossible."""
    move = np.vstack([np.eye(4)[[1, 0, 3, 2]], np.full(4, 0.25)])
    emit, symbols = np.full((4, SYMBOLS), 1 / SYMBOLS), np.zeros(50, int)
    (path,) = decoded(move, emit, [symbols])
    assert weight(move, emit, symbols, path) == pytest.approx(viterbi(move, emit, symbols))
