"""The examples with which each `--help` ends."""

import click

EXAMPLES = {
    "recnet": (
        ("See what the data holds", "recnet data train.txt"),
        ("Start a model from the library, then edit it", "recnet new tree_lstm > model.rn"),
        ("Train it", "recnet fit model.rn train.txt -o fitted.safetensors"),
        ("Use it", "recnet predict fitted.safetensors test.txt"),
    ),
    "check": (
        ("List every mistake", "recnet check model.rn"),
        ("See the equations that its edges stand for", "recnet check model.rn --expand"),
    ),
    "compile": (
        ("For this machine: `from built.model import Model`", "recnet compile model.rn -o built"),
        ("To ship, with `pip wheel --no-deps ./shipped`", "recnet compile fitted.safetensors -o shipped"),
    ),
    "inspect": (
        ("The recursive network", "recnet inspect model.rn"),
        ("Its unfolding on a term", "recnet inspect model.rn --term 'f(a, g(b))'"),
        ("A picture of it on the third structure", "recnet inspect model.rn train.txt --index 2 -o net.svg"),
    ),
    "fit": (
        ("Train, and save", "recnet fit model.rn train.txt -o fitted.safetensors"),
        (
            "Change a constant, and stop when held-out data no longer gains",
            "recnet fit model.rn train.txt --set n=32 --validation dev.txt -o wide.safetensors",
        ),
        (
            "Train on from a fitted file",
            "recnet fit fitted.safetensors train.txt -o tuned.safetensors --epochs 5",
        ),
        (
            "Start a new task from a trained model's parameters",
            "recnet fit model.rn dev.txt --start-from fitted.safetensors -o new.safetensors",
        ),
    ),
    "predict": (
        ("Each output's best value, as JSON lines", "recnet predict fitted.safetensors test.txt"),
        ("Probabilities, as a table", "recnet predict fitted.safetensors test.txt --what proba -o proba.csv"),
        ("One vector for each structure", "recnet predict fitted.safetensors test.txt --what embeddings"),
    ),
    "score": (("Judge a fit on held-out data", "recnet score fitted.safetensors test.txt"),),
    "summary": (
        ("Estimates with standard errors", "recnet summary small.safetensors points.csv"),
        ("The same as a table for a paper", "recnet summary small.safetensors points.csv -o estimates.csv"),
    ),
    "sample": (
        ("Draw outputs on these skeletons", "recnet sample fitted.safetensors test.txt -o drawn.jsonl"),
    ),
    "generate": (
        ("The best tree for each source", "recnet generate parser.safetensors questions.txt --beam 5"),
        ("The trees alone, as terms", "recnet generate parser.safetensors questions.txt -o forms.terms"),
        ("Draws from a model without a source", "recnet generate grammar.safetensors --count 10 --seed 1"),
    ),
    "draw": (
        (
            "Each atom's share in the second molecule",
            "recnet draw mpnn.safetensors new.csv --index 1 -o atoms.svg",
        ),
    ),
    "tree": (
        ("The tree with its fitted branch lengths", "recnet tree gtr.safetensors in.nwk -o fitted.nwk"),
    ),
    "verify": (("Check the code on a sample of your data", "recnet verify model.rn train.txt"),),
    "new": (("List the library", "recnet new"), ("Start from one of its models", "recnet new gru > gru.rn")),
    "data": (
        ("Sizes, degrees and attributes", "recnet data train.txt"),
        ("The start of a model that reads it", "recnet data train.txt --format rn > start.rn"),
    ),
    "split": (
        ("Molecules, by scaffold", "recnet split all.csv --by scaffold -o train.csv -o dev.csv -o test.csv"),
        ("The nodes of one graph", "recnet split graph.jsonl --nodes label -o known.jsonl -o held.jsonl"),
    ),
    "explain": (("What the code in an error means", "recnet explain RN104"),),
}
"""The examples of each command, as pairs of a purpose and a command line."""


def add_examples(command: click.Command) -> None:
    """End the command's help with its examples."""
    # click wraps no paragraph that starts with \b.
    blocks = [f"\b\n  # {purpose}\n  {line}" for purpose, line in EXAMPLES.get(command.name or "", ())]
    command.epilog = "\n\n".join(["Examples:", *blocks]) if blocks else None
