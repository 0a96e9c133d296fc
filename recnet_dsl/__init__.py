"""The front end: the text of a model to a checked, immutable `Network`."""

from recnet_dsl.diagnostics import Diagnostic
from recnet_dsl.errors import LimitError, ModelError, RecnetError
from recnet_dsl.limits import limits
from recnet_dsl.network import Network

__all__ = ["Diagnostic", "LimitError", "ModelError", "Network", "RecnetError", "limits"]
