"""What computing equal substructures once gains, on one thread, in training and in inference."""

import argparse
import time
from pathlib import Path

import numpy as np

import recnet

SENTIMENT = (Path(__file__).parents[1] / "examples" / "models" / "sentiment.rn").read_text(encoding="utf-8")
DOCUMENTS = """
model Documents over trees(outdegree = 32)
input  symbol : categorical(*)
state  h      : real[64]
output label  : categorical(*) at supersource
param  A : real[position, 64, 64]
param  E : real[symbol, 64]
h = tanh(E[symbol] + sum(k in children: A[k] @ q[k]^-1 h))
edge h -> label
"""
ROUNDS = 5


def seconds(text: str, data: recnet.Structures, *, share: bool) -> tuple[float, float, float]:
    """For inference and for three epochs, each on data that is new to the model; and the likelihood."""
    model = recnet.compile_source(text, threads=1, share=share)
    model.prepare(data)
    began = time.perf_counter()
    log_likelihood = model.log_likelihood(data[:]).sum()
    between = time.perf_counter()
    model.fit(data[:], epochs=3, batch_size=32, optimizer="sgd", learning_rate=1e-3, exact_objective=False)
    return between - began, time.perf_counter() - between, float(log_likelihood)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds sst/ and inex2005/")
    folder = parser.parse_args().folder
    print("| Data | Gain in inference | Gain in training, batch 32 |\n|---|--:|--:|")
    for name, text, file in (
        ("treebank", SENTIMENT, "sst/train.txt"),
        ("INEX 2005", DOCUMENTS, "inex2005/inex05.train.elastic.tree"),
    ):
        data = recnet.read(folder / file)
        rounds = np.array([[seconds(text, data, share=s) for s in (False, True)] for _ in range(ROUNDS)])
        np.testing.assert_allclose(rounds[:, 0, 2], rounds[:, 1, 2], rtol=1e-5)
        gains = (rounds[:, 0, :2] / rounds[:, 1, :2]).T
        print(f"| {name} |", *(f"{np.median(g):.2f} ({g.min():.2f} to {g.max():.2f}) |" for g in gains))


if __name__ == "__main__":
    main()
