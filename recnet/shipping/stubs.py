"""A package's type stubs, in which results are keyed by the model's own variables."""

from collections.abc import Iterable

from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import Categorical

_STUB = """\
# Written by recnet. Edit the model and compile it again, not this file.
import typing
from collections.abc import Iterable

from numpy.typing import NDArray

from recnet import Structures
from recnet.package import {base}

__all__ = ["Model"]

class Model({base}):
{methods}"""
_METHOD = """\
    def {name}(  # type: ignore[override, unused-ignore]
        self, data: Structures{options}
    ) -> dict[{keys}, NDArray[typing.Any]]: ...
"""
_NO_EVIDENCE = ", *, given: Iterable[str] = ..., inference: str = ..."
_ALL_EVIDENCE = ", *, given: Iterable[str] | None = ..., inference: str = ..."


def stub(signature: Signature, base: str) -> str:
    """The text of `__init__.pyi`, for a `Model` whose base class has the name `base`."""
    variables = signature.variables
    outputs = [variable for variable in variables if variable.role == "output"]
    hidden = [variable for variable in variables if variable.hidden]
    queries = {
        "predict": (_NO_EVIDENCE, outputs),
        "predict_proba": (_NO_EVIDENCE, [v for v in outputs if isinstance(v.type, Categorical)]),
        "states": ("", [v for v in variables if v.role == "state" and not v.hidden]),
        **dict.fromkeys(("posteriors", "decode", "filter"), (_ALL_EVIDENCE, hidden)),
    }
    methods = (
        _METHOD.format(name=name, options=options, keys=_keys(keys))
        for name, (options, keys) in queries.items()
    )
    return _STUB.format(base=base, methods="".join(methods))


def _keys(variables: Iterable[Variable]) -> str:
    """Names appear only as escaped strings."""
    names = ", ".join(ascii(variable.name) for variable in variables)
    return f"typing.Literal[{names}]" if names else "typing.Never"
