"""PyTorch's ways to record or transform a function, none of which can see into generated code."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from recnet.errors import RecnetError

_FUNC = "`vmap`, `grad` and the other transforms of `torch.func`"
_AUTOGRAD = "call it once for each input, and take derivatives with `backward` or `torch.autograd.grad`"
_SHIPPING = "save the module with `torch.save`, or ship `to_model()` with `recnet compile`"


def refusal(what: str, advice: str = _SHIPPING) -> RecnetError:
    return RecnetError(
        f"a RecnetModule does not work under {what}: its code runs outside PyTorch\nhelp: {advice}"
    )


def refuse_export() -> None:
    """TorchDynamo can follow this, so a strict export meets it too."""
    if getattr(torch.compiler, "is_exporting", bool)():
        raise refusal("`torch.export`")


def refuse_transforms(values: Iterable[Any]) -> None:
    """Whatever records a call with these `values` would keep its states as constants, for every input."""
    if torch.jit.is_tracing():
        raise refusal("`torch.jit.trace`")
    if torch._C._are_functorch_transforms_active():
        raise refusal(_FUNC, _AUTOGRAD)
    # Other modes, such as a counter of operations, only look on.
    modes = {type(mode).__name__ for mode in _get_current_dispatch_mode_stack()}
    if modes & {"ProxyTorchDispatchMode", "FakeTensorMode"}:
        raise refusal("`torch.export`, `make_fx` or fake tensors")
    for value in values:
        if isinstance(value, torch.fx.Proxy):
            raise refusal("`torch.fx.symbolic_trace`", "make it a leaf, by the tracer's `is_leaf_module`")
        if isinstance(value, torch.Tensor) and torch._C._functorch.is_legacy_batchedtensor(value):
            raise refusal("`vectorize=True` or `is_grads_batched=True`", _AUTOGRAD)
