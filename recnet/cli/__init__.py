"""The `recnet` command: arguments in, one library call, output out."""

import click

from recnet.cli import (
    compiling,
    data,
    drawing,
    explaining,
    fitting,
    generating,
    inspecting,
    models,
    options,
    predicting,
    splitting,
    summarising,
    templates,
    trees,
)
from recnet.cli.completion import add_completion
from recnet.cli.examples import add_examples
from recnet.cli.failures import Commands
from recnet.version import __version__

__all__ = ["main"]


@click.group("recnet", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="recnet %(version)s")
@options.limit
def main() -> None:
    """Compile, train and run models of sequences, trees and graphs.

    MODEL is a model's text, a .rn file. FITTED is the file that `fit` saves. DATA is a file or a folder of
    structures, whose format is recognised. `recnet COMMAND --help` has the options, and examples.

    A file named - is standard input or output. The exit status is 0 when done, 1 for a bad model, bad data or
    a failed check, and 2 for bad usage.
    """


for _command in (
    models.check,
    compiling.compile_,
    inspecting.inspect,
    fitting.fit,
    predicting.predict,
    predicting.score,
    summarising.summary,
    predicting.sample,
    generating.generate,
    drawing.draw,
    trees.tree,
    models.verify,
    templates.new,
    data.data,
    splitting.split,
    explaining.explain,
):
    main.add_command(_command)
    _command.short_help = _command.get_short_help_str(limit=200)  # Wrapped, and never cut.
    add_completion(_command)
    add_examples(_command)
add_examples(main)
