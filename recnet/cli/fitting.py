"""The commands that train a model or use a trained one."""

import json
import math
from typing import Any

import click

import recnet
from recnet.cli import options, streams
from recnet.cli.failures import note
from recnet.cli.tables import Result, csv_lines, json_lines
from recnet.engine import INFERENCES
from recnet.learning.divergence import DivergenceError
from recnet.learning.history import History
from recnet.learning.settings import DEFAULT_OPTIMIZER, LEARNING_RATES, METHODS

_RATES = ", ".join(f"{rate} for {name}" for name, rate in LEARNING_RATES.items())
_COUNT = click.IntRange(min=1)
_inference = click.option(
    "--inference",
    type=click.Choice(INFERENCES),
    default="exact",
    help="mean-field gives a lower bound, where exact inference takes too much memory.",
)
_QUERIES = {
    "outputs": ("predict", "output"),
    "proba": ("predict_proba", "categorical output"),
    "states": ("states", "deterministic state"),
    "posteriors": ("posteriors", "hidden state"),
    "decode": ("decode", "hidden state"),
    "filter": ("filter", "hidden state"),
}
"""For each choice of `--what`: the model's method, and what it is about."""
_given = click.option(
    "--given", multiple=True, metavar="NAME", help="An output or an observed state to read as evidence."
)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FITTED", help="The safetensors file to write.")
@click.option("--validation", metavar="DATA", help="Held-out data: stop early, and keep the best epoch.")
@click.option("--epochs", type=click.IntRange(min=0), metavar="N", help="By default, more for less data.")
@click.option(
    "--batch-size", type=_COUNT, metavar="N", help="Structures in a step; by default, more for more data."
)
@click.option("--optimizer", type=click.Choice(list(LEARNING_RATES)), help=f"By default {DEFAULT_OPTIMIZER}.")
@click.option("--learning-rate", type=click.FloatRange(min=0), metavar="X", help=f"By default {_RATES}.")
@click.option("--weight-decay", type=click.FloatRange(min=0), default=0.0, metavar="X", help="By default 0.")
@click.option(
    "--clip", type=click.FloatRange(min=0, min_open=True), metavar="X", help="The gradient's largest norm."
)
@click.option("--patience", type=_COUNT, metavar="N", help="Epochs without gain before stopping early.")
@click.option("--watch", metavar="METRIC", help="What early stopping watches; by default log_likelihood.")
@click.option("--restarts", type=_COUNT, default=1, metavar="N", help="Keep the best of so many starts.")
@click.option(
    "--exact-objective/--running-objective",
    default=True,
    help="Evaluate the objective after each epoch (the default), or save that pass.",
)
@click.option("--method", type=click.Choice(METHODS), help="By default em where a variable is hidden.")
@click.option(
    "--tolerance", type=click.FloatRange(min=0), metavar="X", help="The relative gain that counts as none."
)
@click.option("--checkpoint", metavar="FILE", hidden=True)
@click.option("--resume", is_flag=True, hidden=True)
@_inference
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@options.constants
@options.dtype
@options.seed
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def fit(
    model: str,
    data: tuple[str, ...],
    output: str,
    validation: str | None,
    quiet: bool,
    constants: dict[str, float],
    dtype: str | None,
    seed: int,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
    **settings: Any,
) -> None:
    """Train a model on one or more files, and save it.

    Ctrl-C ends the training, and saves the parameters as they are.
    """
    streams.check_files([model, *data, validation], output, binary=True)
    text, file = streams.read_model(model)
    fitted = recnet.compile_source(
        text, file=file, constants=constants, dtype=dtype, seed=seed, threads=threads, backend=backend
    )
    train = streams.read_data(data, data_format, data_options)
    held_out = None if validation is None else streams.read_data([validation], data_format, data_options)
    try:
        history = fitted.fit(train, validation=held_out, progress=not quiet, **settings)
    except DivergenceError as error:
        if error.good_epochs:
            streams.save_model(fitted, output)
            note(f"saved the parameters of epoch {error.good_epochs} to {output}")
        raise
    streams.save_model(fitted, output)
    if not quiet or history.stop_reason == "interrupted":
        note(f"{_summary(history)}; saved to {'standard output' if output == '-' else output}")


def _summary(history: History) -> str:
    verbs = {"epochs": "finished", "early_stopping": "stopped early", "decreased": "the objective fell"}
    count = len(history.objective)
    kept = "" if history.best_epoch is None else f", and kept epoch {history.best_epoch}"
    return (
        f"{verbs.get(history.stop_reason, history.stop_reason)} after {count} epoch{'s' * (count != 1)}{kept}"
    )


@click.command()
@click.argument("fitted")
@click.argument("data")
@click.option(
    "--what",
    type=click.Choice(list(_QUERIES)),
    default="outputs",
    help="Each output's value (the default) or probabilities; the deterministic states; or the hidden "
    "states' marginals, most probable values, or marginals given the past.",
)
@_given
@options.output
@click.option(
    "--format",
    "layout",
    type=click.Choice(["jsonl", "csv"]),
    help="By default jsonl, or csv for a .csv file.",
)
@_inference
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def predict(
    fitted: str,
    data: str,
    what: str,
    given: tuple[str, ...],
    output: str,
    layout: str | None,
    inference: str,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Write a fitted model's outputs, probabilities or states.

    FITTED can also be a .rn file that has no free parameter.
    """
    if given and what == "states":
        raise click.UsageError("--given does not go with --what states, which no output affects")
    streams.check_files([fitted, data], output)
    model, structures = streams.model_and_data(fitted, data, threads, backend, data_format, data_options)
    method, lacking = _QUERIES[what]
    evidence = {"given": given} if given else {}
    settings = {} if what == "states" else {"inference": inference, **evidence}
    if isinstance(model, recnet.Model):
        arrays = getattr(model, method)(structures, **settings)
        whole = {v.name: v.at_supersource for v in model._state.engine.signature.variables}
    elif given or what not in ("outputs", "proba"):
        raise _not_for_a_tree(fitted, "--given" if given else f"--what {what}")
    else:
        arrays = getattr(model, method)(structures)
        whole = dict.fromkeys(arrays, True)
    if not arrays:
        raise recnet.RecnetError(f"{fitted}: the model has no {lacking}; choose something else with --what")

    classes = model.alphabets if what in ("proba", "posteriors", "filter") else {}
    results = [Result(name, array, whole[name], classes.get(name)) for name, array in arrays.items()]
    as_csv = layout == "csv" if layout else output.lower().endswith(".csv")
    streams.write_text((csv_lines if as_csv else json_lines)(structures, results), output)


@click.command()
@click.argument("fitted")
@click.argument("data")
@click.option(
    "--format", "layout", type=click.Choice(["text", "json"]), default="text", help="By default text."
)
@_given
@_inference
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def score(
    fitted: str,
    data: str,
    layout: str,
    given: tuple[str, ...],
    inference: str,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Print the log-likelihood, and each output's accuracy or RMSE.

    FITTED can also be a .rn file that has no free parameter.
    """
    streams.check_files([fitted, data])
    model, structures = streams.model_and_data(fitted, data, threads, backend, data_format, data_options)
    if isinstance(model, recnet.Model):
        metrics = model.score(structures, given=given, inference=inference)
    elif given:
        raise _not_for_a_tree(fitted, "--given")
    else:
        metrics = model.score(structures)
    if layout == "json":
        lines = [
            json.dumps({name: value if math.isfinite(value) else None for name, value in metrics.items()})
        ]
    else:
        width = max(map(len, metrics))
        lines = [f"{name:<{width}}  {value:.10g}" for name, value in metrics.items()]
    streams.write_text((line + "\n" for line in lines), "-")


@click.command()
@click.argument("fitted")
@click.argument("data")
@options.output
@options.seed
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def sample(
    fitted: str,
    data: str,
    output: str,
    seed: int,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Draw a fitted model's states and outputs on the skeletons and inputs of DATA.

    FITTED can also be a .rn file that has no free parameter.
    """
    streams.check_files([fitted, data], output)
    model, structures = streams.model_and_data(fitted, data, threads, backend, data_format, data_options)
    if not isinstance(model, recnet.Model):
        raise _not_for_a_tree(fitted, "`sample`")
    recnet.write(model.sample(structures, seed=seed), output)


def _not_for_a_tree(fitted: str, what: str) -> recnet.RecnetError:
    return recnet.RecnetError(
        f"{fitted}: {what} does not go with a neural tree, which gives only classes and their probabilities"
    )
