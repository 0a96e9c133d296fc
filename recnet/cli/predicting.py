"""The commands that use a trained model."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import click

import recnet
from recnet._support.arguments import listing
from recnet.backend import with_variances
from recnet.cli import kinds, options, streams
from recnet.cli.destinations import LAYOUTS, Destination
from recnet.cli.failures import note
from recnet.cli.fitted import model_and_data, model_and_parts
from recnet.cli.options import is_skipping
from recnet.cli.overwriting import keep_first_match, keep_other_kinds
from recnet.cli.parts import connected, open_parts
from recnet.cli.results import Result, drawn_results, placeholder
from recnet.engine.state import State
from recnet.formats import registry
from recnet.formats.source import suffix_of
from recnet.model.answers import ask
from recnet.model.attributions import BASELINE
from recnet.model.embeddings import POOLS
from recnet.structures.pairs import are_pairs
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Variable

if TYPE_CHECKING:
    from recnet.constructive.tree import NeuralTree

_QUERIES = {
    "outputs": ("predict", "output"),
    "proba": ("predict_proba", "categorical output"),
    "states": ("states", "deterministic state"),
    "embeddings": ("embed", "real state"),
    "attributions": ("attributions", "output of the whole structure"),
    "posteriors": ("posteriors", "hidden state"),
    "decode": ("decode", "hidden state"),
    "filter": ("filter", "hidden state"),
    "quantiles": ("predict_quantiles", "real or count output with a distribution"),
    "residuals": ("residuals", "real or count output with a distribution"),
}
"""The model's method for each choice of `--what`, and the kind of variable that it reports on."""
_OWN_OPTIONS = {
    "levels": ("quantiles",),
    "seed": ("residuals",),
    "deviation": ("outputs",),
    "state": ("states", "embeddings"),
    "pool": ("embeddings",),
    "steps": ("attributions",),
}
"""The options that go only with some choices of `--what`."""
_WITHOUT_EVIDENCE = ("states", "embeddings", "attributions")
_LEVELS = (0.025, 0.5, 0.975)
_given = click.option(
    "--given", multiple=True, metavar="NAME", help="An output or an observed state to read as evidence."
)
_layout = click.option(
    "--format",
    "layout",
    type=click.Choice(LAYOUTS),
    help="By default what the output's name says; the format of DATA if they end alike; or else jsonl.",
)


def _levels(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    with suppress(ValueError):
        levels = None if text is None else tuple(dict.fromkeys(map(float, text.split(","))))
        if all(0 < level < 1 for level in levels or ()):
            return levels
    raise click.BadParameter(f"expected numbers above 0 and below 1, such as 0.025,0.975, not {text!r}")


@click.command()
@click.argument("fitted")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--what",
    type=click.Choice(list(_QUERIES)),
    default="outputs",
    help="Each output's value (the default) or probabilities; the deterministic states; one vector for each "
    "structure; each node's share in the outputs; the hidden states' marginals, most probable values, or "
    "marginals given the past; or each output's quantiles or residuals.",
)
@click.option("--deviation", is_flag=True, help="Write each output's standard deviation beside its mean.")
@click.option(
    "--state",
    "states",
    multiple=True,
    callback=options.names,
    metavar="NAME",
    help="The state to write, for states or embeddings. Repeat it for more.",
)
@click.option(
    "--pool",
    type=click.Choice(POOLS),
    help="How a state at the nodes becomes an embedding. By default as in the model.",
)
@options.steps
@click.option(
    "--levels",
    metavar="P,P,...",
    callback=_levels,
    help="The levels of the quantiles. By default 0.025,0.5,0.975.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**64 - 1), help="Seeds the residuals of counts. By default 0."
)
@_given
@options.output
@_layout
@options.scheduler
@options.inference
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def predict(
    fitted: str,
    data: tuple[str, ...],
    what: str,
    deviation: bool,
    states: list[str],
    pool: str | None,
    steps: int | None,
    levels: tuple[float, ...] | None,
    seed: int | None,
    given: tuple[str, ...],
    output: str,
    layout: str | None,
    scheduler: str | None,
    inference: str,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Write a fitted model's outputs, probabilities, states, embeddings, attributions or other results.

    FITTED can also be a .rn file that has no free parameter. Several DATA files are read one at a time. The
    results of several files, or of a cluster, are JSON lines.
    """
    own = {"levels": levels, "seed": seed, "deviation": deviation or None, "state": states or None}
    settings = _settings(what, given, inference, own | {"pool": pool, "steps": steps})
    streams.check_files([fitted, *data], output, data_format, data_options)
    if len(data) > 1 or scheduler is not None:
        _require_json_lines(output, layout)
        keep_other_kinds(output, kinds.of_results("jsonl"))
        with connected(scheduler) as client:
            opening = partial(open_parts, data, data_format, client=client)
            divided, parts = model_and_parts(fitted, opening, data_options, threads, backend)
            _keep_first_match(divided, data[0], output, data_format, data_options)
            lines = partial(_json_text, fitted, what, settings, output, is_skipping(data_options))
            streams.write_text(ask(divided._state, parts, lines), output)
        return
    source = streams.DataFile(data[0], data_format, data_options)
    model, structures = model_and_data(fitted, source, threads, backend)
    _keep_first_match(model, data[0], output, data_format, data_options)
    if not isinstance(model, recnet.Model):
        if given or deviation or what not in ("outputs", "proba"):
            raise _not_for_a_tree(
                fitted, "--given" if given else "--deviation" if deviation else f"--what {what}"
            )
        settings = {}
    generates = isinstance(model, recnet.Model) and _check_generator(model, fitted, structures, what)
    variables = _variables(model)
    expected = [
        placeholder(name, variable, structures)
        for name, variable in variables.items()
        if (variable.role == "output" if what == "outputs" else variable.role == "state" and variable.hidden)
    ]
    destination = Destination(output, layout, source, structures, _labels(model, what))
    # A target with each node's label replaced would pass for a tree that was generated.
    as_attributes = what in ("outputs", "decode") and not (deviation or generates)
    destination.rehearse(
        expected if as_attributes else None, "--deviation" if deviation else f"--what {what}"
    )
    destination.write(_results(model, structures, fitted, what, settings))


def _check_generator(model: recnet.Model, fitted: str, data: recnet.Structures, what: str) -> bool:
    """Whether the model generates. If so, say how `predict` differs from `generate`."""
    if (generator := model._state.engine.signature.generator) is None:
        return False
    if generator.sources and len(data) and not are_pairs(store_of(data)):
        raise recnet.RecnetError(
            f"{fitted}: the model generates trees, and `predict` takes pairs whose targets are known\n"
            "help: `recnet generate` makes a tree for each source"
        )
    if what in ("outputs", "proba"):
        note("note: each node is predicted from the true ones before it; `recnet generate` makes whole trees")
    return True


def _settings(what: str, given: tuple[str, ...], inference: str, own: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the query, from the options that go with it. `own` has None for those not given."""
    if given and what in (*_WITHOUT_EVIDENCE, "residuals"):
        reason = "use all the evidence below each node" if what == "residuals" else "no output affects"
        raise click.UsageError(f"--given does not go with --what {what}, which {reason}")
    settings = {name: value for name, value in own.items() if value is not None}
    for name in (name for name in settings if what not in _OWN_OPTIONS[name]):
        raise click.UsageError(f"--{name} goes only with --what {' or '.join(_OWN_OPTIONS[name])}")
    if inference != "exact" and (what in ("quantiles", "residuals") or "deviation" in settings):
        asked = "--deviation" if "deviation" in settings else f"--what {what}"
        raise click.UsageError(f"{asked} is always exact; leave --inference out")
    if what == "quantiles":
        return {"levels": _LEVELS, "given": given} | settings
    if what in (*_WITHOUT_EVIDENCE, "residuals"):
        return settings
    return {"inference": inference, **({"given": given} if given else {})} | settings


def _keep_first_match(
    model: "recnet.Model | NeuralTree",
    data: str,
    output: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    variables = _variables(model).values()
    inputs = {each.attribute for each in variables if each.attribute is not None}
    inputs -= {each.attribute for each in variables if _is_drawn(each)}
    keep_first_match(output, data, {"format": data_format, **data_options}, inputs)


def _results(
    model: "recnet.Model | NeuralTree",
    data: recnet.Structures,
    fitted: str,
    what: str,
    settings: Mapping[str, object],
) -> list[Result]:
    (method, lacking), variables = _QUERIES[what], _variables(model)
    keywords = {name: value for name, value in settings.items() if name not in ("state", "deviation")}
    chosen = cast("list[str]", settings.get("state", []))
    if what == "embeddings":
        asked: list[str | None] = [*chosen] or [None]
        found = (getattr(model, method)(data, state=name, **keywords) for name in asked)
        return [Result(name, array, True) for arrays in found for name, array in arrays.items()]
    arrays = getattr(model, method)(data, **keywords)
    if not arrays:
        raise recnet.RecnetError(f"{fitted}: the model has no {lacking}; choose something else with --what")
    if unknown := [name for name in chosen if name not in arrays]:
        raise click.UsageError(f"there is no computed state `{unknown[0]}`; the model has {listing(arrays)}")
    arrays = {name: arrays[name] for name in chosen or arrays}
    if what == "attributions":
        return [
            Result(key, arrays[source], key.endswith(BASELINE), model.alphabets.get(name))
            for name in (name for name in arrays if name in variables)
            for key, source in ((f"{name}.share", name), (name + BASELINE, name + BASELINE))
        ]
    if what in ("quantiles", "residuals"):
        levels = cast("tuple[float, ...] | None", settings.get("levels"))
        return [Result.beside(variables[name], array, levels) for name, array in arrays.items()]
    variables = {variable.name: variable for variable in with_variances(variables.values())}
    classes = model.alphabets if what in ("proba", "posteriors", "filter") else {}
    results = [Result.of(name, variables[name], array, classes.get(name)) for name, array in arrays.items()]
    if settings.get("deviation"):
        given = cast("tuple[str, ...]", settings.get("given", ()))
        if not (spreads := cast("recnet.Model", model).predict_deviation(data, given=given)):
            raise recnet.RecnetError(
                f"{fitted}: the model has no {_QUERIES['quantiles'][1]}, and so no deviation"
            )
        results += [
            Result(f"{name}.deviation", x, variables[name].by_structure) for name, x in spreads.items()
        ]
    return results


def _labels(model: "recnet.Model | NeuralTree", what: str) -> list[str]:
    """The attributes by which a reader knows the nodes of a graph, or the atoms of a molecule."""
    on_graphs = isinstance(model, recnet.Model) and model._state.engine.signature.structures.kind == "graphs"
    return ["name", "element"] if on_graphs or what == "attributions" else []


def _require_json_lines(output: str, layout: str | None) -> None:
    named = registry.with_suffix(suffix_of(output))
    if (wanted := layout or (named.name if named else "jsonl")) != "jsonl":
        raise click.UsageError(f"the results of several DATA files or of a cluster are jsonl, not {wanted}")


def _json_text(
    fitted: str,
    what: str,
    settings: Mapping[str, object],
    output: str,
    skipping: bool,
    state: State,
    data: recnet.Structures,
) -> str:
    """One part's share of the output, made where the part lies."""
    results = _results(model := recnet.Model._holding(state), data, fitted, what, settings)
    part = streams.DataFile(streams.STANDARD, None, {"skip_bad": skipping})
    return "".join(Destination(output, "jsonl", part, data, _labels(model, what)).json(results))


def _variables(model: "recnet.Model | NeuralTree") -> dict[str, Variable]:
    """The model's variables, under the names that its results have."""
    if isinstance(model, recnet.Model):
        return {variable.name: variable for variable in model._state.engine.signature.variables}
    return {model._name: model._output}


@click.command()
@click.argument("fitted")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--format", "layout", type=click.Choice(["text", "json"]), default="text", help="By default text."
)
@_given
@options.scheduler
@options.inference
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def score(
    fitted: str,
    data: tuple[str, ...],
    layout: str,
    given: tuple[str, ...],
    scheduler: str | None,
    inference: str,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Print the log-likelihood, and how well each output is predicted.

    FITTED can also be a .rn file that has no free parameter. Several DATA files are read one at a time.
    """
    streams.check_files([fitted, *data], streams.STANDARD, data_format, data_options)
    if len(data) > 1 or scheduler is not None:
        with connected(scheduler) as client:
            opening = partial(open_parts, data, data_format, client=client)
            divided, parts = model_and_parts(fitted, opening, data_options, threads, backend)
            metrics = divided.score(cast("Any", parts), given=given, inference=inference)
    else:
        source = streams.DataFile(data[0], data_format, data_options)
        model, structures = model_and_data(fitted, source, threads, backend)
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
@_given
@options.output
@_layout
@options.seed
@options.threads
@options.backend
@options.data_format
@options.data_options
@options.limit
def sample(
    fitted: str,
    data: str,
    given: tuple[str, ...],
    output: str,
    layout: str | None,
    seed: int,
    threads: int | None,
    backend: str,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Draw a fitted model's states and outputs on the skeletons and inputs of DATA.

    With --given, those values are kept, and the rest is drawn from its posterior. A format that cannot hold
    the states gets the outputs alone.

    FITTED can also be a .rn file that has no free parameter.
    """
    streams.check_files([fitted, data], output, data_format, data_options)
    source = streams.DataFile(data, data_format, data_options)
    model, structures = model_and_data(fitted, source, threads, backend)
    if not isinstance(model, recnet.Model):
        raise _not_for_a_tree(fitted, "`sample`")
    if model._state.engine.signature.generator:
        raise recnet.RecnetError(f"{fitted}: the model makes its own trees; draw them with `recnet generate`")
    _keep_first_match(model, data, output, data_format, data_options)
    variables = list(_variables(model).values())
    observed = [each for each in variables if each.attribute is not None and _is_drawn(each)]
    read = {each.attribute for each in variables}
    states = [each for each in variables if each.attribute is None and each.name not in read]
    destination = Destination(output, layout, source, structures, _labels(model, "outputs"))
    destination.rehearse([placeholder(each.name, each, structures) for each in observed], "`sample`")
    drawn = model.sample(structures, seed=seed, given=given)
    destination.write_draws(drawn, drawn_results(observed, drawn), drawn_results(states, drawn))


def _is_drawn(variable: Variable) -> bool:
    return variable.role != "input" or variable.hidden or variable.history is not None


def _not_for_a_tree(fitted: str, what: str) -> recnet.RecnetError:
    return recnet.RecnetError(
        f"{fitted}: {what} does not go with a neural tree, which gives only classes and their probabilities"
    )
