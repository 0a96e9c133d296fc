"""The command that trains a model."""

import json
import os
from functools import partial
from typing import Any

import click

import recnet
from recnet.cli import options, streams
from recnet.cli.failures import note
from recnet.cli.fitted import as_trained, load_model
from recnet.cli.kinds import FITTED
from recnet.cli.parts import connected, open_parts
from recnet.cli.saved import read_text_or_saved
from recnet.formats.pairing import require_own_targets
from recnet.formats.shaping import LIKE
from recnet.learning.divergence import DivergenceError
from recnet.learning.history import History
from recnet.learning.schedules import NAMED
from recnet.learning.settings import LEARNING_RATES, METHODS
from recnet.loading import open_saved
from recnet.model.transfer import shaping_readings
from recnet.structures.scalars import as_number

_RATES = ", ".join(f"{rate} for {name}" for name, rate in LEARNING_RATES.items())
_COUNT = click.IntRange(min=1)


def _class_weights(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    if not texts or texts == ("balanced",):
        return texts[0] if texts else None
    if len(texts) == 1 and texts[0].lstrip().startswith("{"):
        try:
            return json.loads(texts[0])
        except (ValueError, RecursionError) as error:
            raise click.BadParameter(f"this is not JSON: {error}") from None
    weights: dict[str, dict[str, float]] = {}
    for text in texts:
        output, colon, rest = text.partition(":")
        value, equals, weight = rest.rpartition("=")
        if not (output and colon and equals) or (number := as_number(weight)) is None:
            raise click.BadParameter(f"expected `balanced` alone, or OUTPUT:VALUE=WEIGHT, not {text!r}")
        if value in weights.setdefault(output, {}):
            raise click.BadParameter(f"`{output}:{value}` is given twice")
        weights[output][value] = number
    return weights


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FITTED", help="The safetensors file to write.")
@click.option("--validation", metavar="DATA", help="Held-out data: stop early, and keep the best epoch.")
@click.option("--epochs", type=click.IntRange(min=0), metavar="N", help="By default, more for less data.")
@click.option(
    "--batch-size", type=_COUNT, metavar="N", help="Structures in a step; by default, more for more data."
)
@click.option("--optimizer", type=click.Choice(list(LEARNING_RATES)), help="By default adam.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(min=0),
    metavar="X",
    help=f"By default {_RATES}; less for wide networks.",
)
@click.option(
    "--schedule", type=click.Choice(list(NAMED)), help="What multiplies the learning rate as training goes."
)
@click.option("--weight-decay", type=click.FloatRange(min=0), default=0.0, metavar="X", help="By default 0.")
@click.option(
    "--clip", type=click.FloatRange(min=0, min_open=True), metavar="X", help="The gradient's largest norm."
)
@click.option("--patience", type=_COUNT, metavar="N", help="Epochs without gain before stopping early.")
@click.option("--watch", metavar="METRIC", help="What early stopping watches; by default log_likelihood.")
@click.option(
    "--restarts",
    type=_COUNT,
    metavar="N",
    help="Keep the best of so many starts; by default several where there may be local maxima.",
)
@click.option(
    "--weights", metavar="ATTRIBUTE", help="Multiply each structure's log-likelihood by this attribute."
)
@click.option(
    "--class-weights",
    multiple=True,
    callback=_class_weights,
    metavar="WEIGHTS",
    help="balanced, or OUTPUT:VALUE=WEIGHT for one class. Repeat it for more.",
)
@click.option(
    "--freeze",
    multiple=True,
    callback=options.names,
    metavar="NAME",
    help="Hold this parameter. Repeat it for more.",
)
@click.option(
    "--start-from", metavar="FITTED", help="Take this trained model's parameters wherever they fit."
)
@click.option(
    "--fresh",
    multiple=True,
    callback=options.names,
    metavar="NAME",
    help="Do not take this parameter from --start-from. Repeat it for more.",
)
@click.option("--freeze-taken", is_flag=True, help="Hold all the parameters that --start-from gave.")
@click.option(
    "--exact-objective/--running-objective",
    default=True,
    help="Evaluate the objective after each epoch (the default), or save that pass.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="By default gradient for a network, em where a variable is hidden, and else lbfgs.",
)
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
    start_from: str | None,
    fresh: list[str],
    freeze_taken: bool,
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

    MODEL is a .rn file, or a fitted file to train on from. For a new task, give its .rn file and
    --start-from.

    Ctrl-C ends the training, and saves the parameters as they are.
    """
    _check_checkpoint(settings["checkpoint"], settings["resume"], output)
    if start_from is None and (fresh or freeze_taken):
        raise click.UsageError(f"{'--fresh' if fresh else '--freeze-taken'} needs --start-from FITTED")
    require_own_targets(data_options.get("targets"), len(data) + (validation is not None))
    inputs = [model, *data, validation, start_from]
    for written in (output, settings["checkpoint"]):
        if written is not None:
            streams.check_files(inputs, written, data_format, data_options, kind=FITTED)
    fitted = _to_train(model, constants, dtype, seed, threads, backend)
    if click.get_current_context().get_parameter_source("seed") is not click.core.ParameterSource.DEFAULT:
        settings["seed"] = seed  # Otherwise a fitted file goes on with its own.
    trained = None if start_from is None else _to_start_from(start_from)
    if trained is not None and not fitted._state.readings:
        data_options = {LIKE: shaping_readings(trained._state.readings), **data_options}
    data_options, signature = as_trained(fitted, data_options), fitted._state.engine.signature
    try:
        with connected(scheduler) as client:
            read = partial(open_parts, client=client) if by_part or scheduler else streams.read_data
            train = read(data, data_format, data_options, signature)
            held_out = (
                None if validation is None else read([validation], data_format, data_options, signature)
            )
            if trained is not None:
                transfer = fitted.start_from(trained, train, fresh=fresh)
                note("\n".join(f"{start_from}: {line}" for line in str(transfer).splitlines()))
                settings["freeze"] += transfer.taken * freeze_taken
            history = fitted.fit(train, validation=held_out, progress=not quiet, **settings)
    except DivergenceError as error:
        if error.good_epochs:
            streams.save_model(fitted, output)
            note(f"saved the parameters of epoch {error.good_epochs} to {output}")
        raise
    streams.save_model(fitted, output)
    if not quiet or history.stop_reason == "interrupted":
        note(f"{_summary(history)}; saved to {'standard output' if output == '-' else output}")


def _to_train(
    path: str,
    constants: dict[str, float],
    dtype: str | None,
    seed: int,
    threads: int | None,
    backend: str,
) -> recnet.Model:
    """A new model from its text, or a fitted one."""
    piped = path == streams.STANDARD
    file = streams.STDIN if piped else path
    held = read_text_or_saved(None if piped else path, file)
    if isinstance(held, str):
        return recnet.compile_source(
            held,
            file=file,
            constants=constants,
            dtype=dtype,
            seed=seed,
            threads=threads,
            backend=backend,
        )
    if any(held.constants.get(name) != value for name, value in constants.items()):
        raise click.UsageError(f"--set cannot change {file}, whose constants were fixed when it was fitted")
    if dtype not in (None, held.dtype):
        raise click.UsageError(f"--dtype cannot change {file}, which was fitted in {held.dtype}")
    if not isinstance(model := open_saved(held, file, threads, backend), recnet.Model):
        raise recnet.ModelError(f"{file}: a neural tree is grown once, and cannot be trained further")
    return model


def _to_start_from(path: str) -> recnet.Model:
    """A trained model, of which only the parameters are wanted, so that nothing is built."""
    if not isinstance(model := load_model(path, 1, "reference"), recnet.Model):
        raise recnet.ModelError(f"{path}: a neural tree is many models, and has no one set of parameters")
    return model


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
    verbs = {
        "epochs": "finished",
        "early_stopping": "stopped early",
        "decreased": "the objective fell",
        "degenerate": "ended degenerate",
    }
    count = len(history.objective)
    best = history.best_epoch
    kept = "" if best is None else f", and kept epoch {best}" if best else ", and kept the start"
    if len(history.restarts) > 1:
        kept += f", in the best of {len(history.restarts)} starts"
    return (
        f"{verbs.get(history.stop_reason, history.stop_reason)} after {count} epoch{'s' * (count != 1)}{kept}"
    )
