"""This module chooses the inference of a call from what its model hides."""

from typing import TYPE_CHECKING

from recnet.runtime.executor import Call
from recnet.runtime.hidden import Inference, Starts

if TYPE_CHECKING:
    from recnet.runtime.classes import Mixed


def inference_for(call: Call, starts: Starts | None = None) -> "Inference | Mixed":
    """The inference of a call. It is by mean field if there are `starts`."""
    return mixed(call) if call.executor.manifest.classes else Inference(call, starts)


def mixed(call: Call) -> "Mixed":
    """The inference of a call of a model with latent classes."""
    from recnet.runtime.classes import Mixed
    from recnet.runtime.given import GivenCall, GivenInference, NoInference

    def given(call: GivenCall, trusting: bool) -> object:
        return GivenInference(call, trusting=trusting) if call.executor.manifest.hidden else NoInference(call)

    return Mixed(call, given)
