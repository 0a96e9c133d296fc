"""This module chooses the inference of a call from what its model hides."""

from typing import TYPE_CHECKING

from recnet.runtime.executor import Call
from recnet.runtime.hidden import Inference, Starts

if TYPE_CHECKING:
    from recnet.runtime.classes import Mixed
    from recnet.runtime.gaussian import GaussianInference


def inference_for(call: Call, starts: Starts | None = None) -> "Inference | GaussianInference | Mixed":
    """The inference of a call. That of categorical states is by mean field if there are `starts`."""
    manifest = call.executor.manifest
    if manifest.classes:
        return mixed(call)
    return _gaussian(call) if manifest.hidden and manifest.hidden.gaussian else Inference(call, starts)


def _gaussian(call: Call) -> "GaussianInference":
    from recnet.runtime.gaussian import GaussianInference

    return GaussianInference(call)


def mixed(call: Call) -> "Mixed":
    """The inference of a call of a model with latent classes."""
    from recnet.runtime.classes import Mixed
    from recnet.runtime.given import GivenCall, GivenInference, NoInference

    def given(call: GivenCall, trusting: bool) -> object:
        if not (hidden := call.executor.manifest.hidden):
            return NoInference(call)
        return _gaussian(call) if hidden.gaussian else GivenInference(call, trusting=trusting)

    return Mixed(call, given)
