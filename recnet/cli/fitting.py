"""The command that trains a model."""

import os
from functools import partial
from typing import Any

import click

import recnet
from recnet.cli import clusters, options, streams
from recnet.cli.failures import note
from recnet.learning.divergence import DivergenceError
from recnet.learning.history import History
from recnet.learning.settings import DEFAULT_OPTIMIZER, LEARNING_RATES, METHODS

_RATES = ", ".join(f"{rate} for {name}" for name, rate in LEARNING_RATES.items())
_COUNT = click.IntRange(min=1)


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
@click.option("--checkpoint", metavar="FILE", help="Keep the state of the fit here, after each epoch.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint, up to --epochs in all.")
@click.option(
    "--by-part", is_flag=True, help="Hold one DATA file in memory at a time, and read it again in each pass."
)
@options.scheduler
@options.inference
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
    by_part: bool,
    scheduler: str | None,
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
    _check_checkpoint(settings["checkpoint"], settings["resume"], output)
    for written in (output, settings["checkpoint"]):
        streams.check_files([model, *data, validation], written, data_format, data_options, binary=True)
    text, file = streams.read_model(model)
    fitted = recnet.compile_source(
        text, file=file, constants=constants, dtype=dtype, seed=seed, threads=threads, backend=backend
    )
    try:
        with clusters.connected(scheduler) as client:
            read = partial(clusters.open_parts, client=client) if by_part or scheduler else streams.read_data
            train = read(data, data_format, data_options)
            held_out = None if validation is None else read([validation], data_format, data_options)
            history = fitted.fit(train, validation=held_out, progress=not quiet, **settings)
    except DivergenceError as error:
        if error.good_epochs:
            streams.save_model(fitted, output)
            note(f"saved the parameters of epoch {error.good_epochs} to {output}")
        raise
    streams.save_model(fitted, output)
    if not quiet or history.stop_reason == "interrupted":
        note(f"{_summary(history)}; saved to {'standard output' if output == '-' else output}")


def _check_checkpoint(checkpoint: str | None, resume: bool, output: str) -> None:
    if checkpoint is None:
        if resume:
            raise click.UsageError("--resume needs --checkpoint FILE")
        return
    if checkpoint == streams.STANDARD:
        raise click.UsageError("--checkpoint needs a file, not standard output")
    if os.path.realpath(checkpoint) == os.path.realpath(output):
        raise click.UsageError("the output would overwrite the checkpoint; give them different names")


def _summary(history: History) -> str:
    verbs = {"epochs": "finished", "early_stopping": "stopped early", "decreased": "the objective fell"}
    count = len(history.objective)
    kept = "" if history.best_epoch is None else f", and kept epoch {history.best_epoch}"
    return (
        f"{verbs.get(history.stop_reason, history.stop_reason)} after {count} epoch{'s' * (count != 1)}{kept}"
    )
