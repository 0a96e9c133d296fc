"""The command `recnet explain`."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

import recnet_dsl
from recnet.cli import options, streams

if TYPE_CHECKING:
    from recnet_dsl import Diagnostic

_WIDTH = 88


def _codes(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from recnet_dsl.diagnostics.explanations import RULES

    return [code for code in RULES if code.startswith(typed.upper())]


@click.command()
@click.argument("code", required=False, shell_complete=_codes)
@options.limit
def explain(code: str | None) -> None:
    """Explain an error or a warning, such as RN104, with a wrong and a right model.

    Without CODE, list them all.
    """
    from recnet_dsl.diagnostics.explanations import RULES

    if code is None:
        lines = [
            textwrap.fill(rule.summary, _WIDTH, initial_indent=f"{code}  ", subsequent_indent=" " * 7) + "\n"
            for code, rule in RULES.items()
        ]
        streams.write_text(lines, "-")
        return
    known = f"RN{code.upper().removeprefix('RN').zfill(3)}"
    if known not in RULES:
        raise click.UsageError(f"there is no rule {code!r}; the codes are {', '.join(RULES)}")
    rule = RULES[known]
    try:
        found = recnet_dsl.parse(rule.wrong, file="wrong.rn").warnings
    except recnet_dsl.ModelError as error:
        found = error.diagnostics
    paragraphs = [f"{known} ({found[0].severity}): {rule.summary}", rule.reason]
    blocks = {"Wrong": rule.wrong, "recnet says": str(found[0]), "Right": rule.right}
    parts = [textwrap.fill(paragraph, _WIDTH) for paragraph in paragraphs]
    parts += [f"{title}:\n\n{textwrap.indent(text.rstrip(), '    ')}" for title, text in blocks.items()]
    streams.write_text(["\n\n".join(parts), "\n"], "-")


def pointer(diagnostics: Iterable["Diagnostic"]) -> str:
    """One line to follow all the diagnostics of a run."""
    first = next(iter(diagnostics)).code
    return f"`recnet explain {first}` shows the rule, with a wrong and a right model."
