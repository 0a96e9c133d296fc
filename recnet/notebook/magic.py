"""The cell magic `%%recnet`."""

# mypy: allow-untyped-decorators
import keyword
import shlex
import sys
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments

import recnet_dsl
from recnet.engine.engine import BACKENDS, DTYPES
from recnet.errors import RecnetError
from recnet.model.compiling import compile_source
from recnet.structures.scalars import as_number, is_plain_integer

_FILE = "<cell>"


class CellError(RecnetError):
    """An error that stops "Run all" at a bad model, and shows its diagnostics in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


@magics_class
class RecnetMagics(Magics):  # type: ignore[misc]
    @magic_arguments()
    @argument("name", nargs="?", help="The variable to set. By default, the model's own name.")
    @argument("--set", action="append", default=[], metavar="NAME=VALUE", help="Override a constant.")
    @argument("--check", action="store_true", help="Compile nothing: the variable gets the network.")
    @argument("--dtype", choices=DTYPES)
    @argument("--backend", choices=BACKENDS, default="compiled")
    @argument("--seed", type=int, default=0)
    @argument("--threads", type=int)
    @cell_magic
    def recnet(self, line: str, cell: str) -> Any:
        """Compile the cell as a model, keep it in a variable, and show it."""
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise UsageError(str(error)) from None
        options = vars(self.recnet.parser.parse_args(words))
        name, check = options.pop("name"), options.pop("check")
        if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            raise UsageError(f"{name!r} cannot be the name of a variable")
        constants = dict(map(_constant, options.pop("set")))
        # The magic has the cell's first line, and diagnostics should count as the editor does.
        text = f"\n{cell}"
        try:
            network = recnet_dsl.parse(text, constants=constants, file=_FILE)
            for warning in network.warnings:
                print(warning, end="\n\n", file=sys.stderr)
            result = network if check else compile_source(text, constants=constants, file=_FILE, **options)
        except RecnetError as error:
            raise CellError(str(error)) from None
        self.shell.user_ns[name or network.signature.name] = result
        return result


def _constant(setting: str) -> tuple[str, float]:
    name, _, text = setting.partition("=")
    if (number := as_number(text)) is None:
        raise UsageError(f"--set takes NAME=NUMBER, not {setting!r}")
    return name, int(text) if is_plain_integer(text) else number
