"""A package's type stubs, in which results are keyed by the model's own variables."""

import inspect
from collections.abc import Iterable

from recnet.backend import with_variances
from recnet.model import Model
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.types import Categorical

_STUB = """\
# Written by recnet. Edit the model and compile it again, not this file.
import typing

from numpy.typing import NDArray

from recnet import Structures
from recnet.package import {base}

__all__ = ["Model"]

class Model({base}):
{methods}"""
_METHOD = """\
    def {name}(  # type: ignore[override, unused-ignore]
        {parameters}
    ) -> dict[{keys}, NDArray[typing.Any]]: ...
"""
_OPTIONS = {"given": "typing.Iterable[str]", "inference": "str"}


def stub(signature: Signature, base: str) -> str:
    """The text of `__init__.pyi`, for a `Model` whose base class has the name `base`."""
    variables = signature.variables
    outputs = [variable for variable in variables if variable.role == "output"]
    hidden = [variable for variable in variables if variable.hidden]
    queries = {
        "predict": outputs,
        "predict_proba": [v for v in outputs if isinstance(v.type, Categorical)],
        "states": [v for v in variables if v.role == "state" and not v.hidden],
        "posteriors": with_variances(hidden),
        "decode": hidden,
        "filter": with_variances(hidden),
    }
    methods = (
        _METHOD.format(name=name, parameters=_parameters(name), keys=_keys(keys))
        for name, keys in queries.items()
    )
    return _STUB.format(base=base, methods="".join(methods))


def _parameters(method: str) -> str:
    """The parameters of a method of `Model`, which takes data and then only keywords."""
    parameters = inspect.signature(getattr(Model, method)).parameters
    data = "Structures | typing.Sequence[typing.Any]" if "client" in parameters else "Structures"
    options = [
        f"{p.name}: {_OPTIONS.get(p.name, 'typing.Any')}{' | None' if p.default is None else ''} = ..."
        for p in parameters.values()
        if p.kind is p.KEYWORD_ONLY
    ]
    return ", ".join(["self", f"data: {data}", *(["*", *options] if options else [])])


def _keys(variables: Iterable[Variable]) -> str:
    """The type of a result's keys, in which the model's names appear only as escaped strings."""
    names = ", ".join(ascii(variable.name) for variable in variables)
    return f"typing.Literal[{names}]" if names else "typing.Never"
