"""The commands that work on a model's text."""

import json

import click

import recnet
import recnet_dsl
from recnet.cli import options, streams
from recnet.cli.explaining import pointer
from recnet.cli.failures import note
from recnet.cli.saved import is_saved


@click.command()
@click.argument("model")
@click.option("--expand", is_flag=True, help="Print the model with its default equations written out.")
@click.option(
    "--format", "layout", type=click.Choice(["text", "json"]), default="text", help="By default text."
)
@options.constants
@options.limit
def check(model: str, expand: bool, layout: str, constants: dict[str, float]) -> None:
    """Check a model against the language's rules, and say what it is."""
    streams.check_files([model])
    try:
        text, file = _read_text(model)
        network = recnet_dsl.parse(text, constants=constants, file=file)
    except (recnet.ModelError, recnet.LimitError) as error:
        if layout == "text":
            raise
        found = [diagnostic.to_dict() for diagnostic in getattr(error, "diagnostics", ())]
        _write_json({"ok": False, "diagnostics": found} | ({} if found else {"error": str(error)}))
        raise click.exceptions.Exit(1) from None

    if layout == "json":
        report = {
            "ok": True,
            "model": network.signature.name,
            "classification": network.classification.to_dict(),
            "diagnostics": [warning.to_dict() for warning in network.warnings],
        }
        _write_json(report | ({"expanded": recnet_dsl.expand(network)} if expand else {}))
        return
    for warning in network.warnings:
        note(f"{warning}\n")
    if network.warnings:
        note(pointer(network.warnings))
    summary = f"{file}: ok\n{network.signature.name}: {network.classification}\n"
    streams.write_text([recnet_dsl.expand(network) if expand else summary], "-")


def _read_text(path: str) -> tuple[str, str]:
    if path != streams.STANDARD and is_saved(path):
        raise recnet.ModelError(
            f"{path}: a fitted model, where a model's text is needed\n"
            "help: give the .rn file that it was fitted from; `recnet inspect` shows a fitted model"
        )
    return streams.read_model(path)


def _write_json(report: object) -> None:
    streams.write_text([json.dumps(report, indent=2, ensure_ascii=False), "\n"], "-")


@click.command()
@click.argument("model")
@click.argument("data", required=False)
@options.constants
@options.seed
@options.data_format
@options.data_options
@options.limit
def verify(
    model: str,
    data: str | None,
    constants: dict[str, float],
    seed: int,
    data_format: str | None,
    data_options: options.DataOptions,
) -> None:
    """Test the compiled code against the interpreter, and its gradients.

    Without DATA, it draws small structures of the model's class.
    """
    from recnet.verify.comparison import verify as run_checks

    streams.check_files([model, data], streams.STANDARD, data_format, data_options)
    text, file = _read_text(model)
    signature = recnet_dsl.parse(text, constants=constants, file=file).signature
    structures = None if data is None else streams.read_data([data], data_format, data_options, signature)
    report = run_checks(text, structures, file=file, constants=constants, seed=seed)
    streams.write_text([f"{report}\n"], "-")
    if not report.ok:
        raise click.exceptions.Exit(1)
