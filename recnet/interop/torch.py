"""A model as a PyTorch layer. See docs/torch.md."""

from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NoReturn

from recnet._support.arguments import ArgumentError
from recnet._support.extras import require
from recnet.backend import Arrays
from recnet.errors import RecnetError
from recnet.interop.layer import Batch, Layer
from recnet.model import Model
from recnet.structures import Structures
from recnet_dsl.declarations import Parameter

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", extra="torch", purpose="`recnet.interop.torch`")

from recnet.interop.transforms import refusal, refuse_export, refuse_transforms

__all__ = ["RecnetModule"]

_PRECISIONS = {torch.float32: "float32", torch.float64: "float64"}
_SUFFIXES = {
    "real": "",
    "positive": "_log",
    "probability": "_logits",
    "simplex": "_logits",
    "ordered": "_steps",
    "generator": "_log",
    "covariance": "_cholesky",
}


class RecnetModule(torch.nn.Module):  # type: ignore[misc]
    """The real states of a prepared model, computed forwards and backwards by its own generated code.

    The module has a copy of each parameter that those states read. One that is constrained is held in free
    coordinates, so any step leaves it valid. `to_model` gives them back.
    """

    _precision: torch.Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        if not isinstance(model, Model):
            raise ArgumentError(
                f"a RecnetModule is made from a Model, not from {type(model).__name__}; see `recnet.compile`"
            )
        model._state.require_prepared()
        self._layer = layer = Layer(deepcopy(model))
        layer.backend(model.dtype.name)
        self._attributes: dict[str, str] = {}
        self._zeros: dict[str, str] = {}
        self._ones: dict[str, str] = {}
        # It follows `.double()`, even if there is no parameter to do so.
        self.register_buffer("_precision", torch.empty(0, dtype=getattr(torch, model.dtype.name)), False)
        for parameter in layer.network.parameters.values():
            self._hold(parameter, torch.tensor(layer.model.params[parameter.name]))

    def forward(self, data: Structures, /, **real_inputs: Any) -> dict[str, torch.Tensor]:
        """Each real state, with a row per node, or per structure if it is declared so.

        A keyword gives a real input in the place of its attribute: a row per node, or for a `per link` input
        a row per entry of `data.children`. In an `optional` input, a row of NaN is absent.
        """
        refuse_export()
        states: dict[str, torch.Tensor] = self._states(data, real_inputs)
        return states

    def __prepare_scriptable__(self) -> NoReturn:
        raise refusal("`torch.jit.script`")

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _states(self, data: Structures, real_inputs: dict[str, Any]) -> dict[str, torch.Tensor]:
        layer, params = self._layer, self._natural()
        refuse_transforms([data, *real_inputs.values(), *params.values()])
        dtype = _common_dtype(params or {"the module": self._precision})
        inputs = {name: self._input(name, value, dtype) for name, value in real_inputs.items()}
        noise = int(torch.randint(1, 2**62, ())) if self.training and layer.has_dropout else 0
        batch = layer.bind(data, _arrays(inputs, inputs.values()), _PRECISIONS[dtype], noise)
        tensors = [*params.values(), *(inputs[name] for name in batch.given)]
        states = _States.apply(layer, batch, _PRECISIONS[dtype], *tensors)
        return dict(zip(layer.states, states, strict=True))

    def to_model(self) -> Model:
        """A new model, like the one that this was made from but with the module's present parameters."""
        model, params = deepcopy(self._layer.model), self._natural()
        model.params.update({name: value.detach().cpu().double().numpy() for name, value in params.items()})
        return model

    def extra_repr(self) -> str:
        """The model's name and its real states."""
        return f"{self._layer.network.signature.name} -> {', '.join(self._layer.states)}"

    def _hold(self, parameter: Parameter, value: torch.Tensor) -> None:
        name, kind = parameter.name, "real" if parameter.fixed else parameter.kind
        self._attributes[name] = attribute = self._unused(name + _SUFFIXES[kind])
        if parameter.fixed:
            self.register_buffer(attribute, value)
            return
        self.register_parameter(attribute, torch.nn.Parameter(_free(kind, value.double()).to(value.dtype)))
        # An entry on a bound has an infinite coordinate, which would become NaN under weight decay.
        if kind in ("simplex", "probability", "generator"):
            self._zeros[name] = self._unused(f"{name}_zeros")
            self.register_buffer(self._zeros[name], value <= 0)
        if kind == "probability":
            self._ones[name] = self._unused(f"{name}_ones")
            self.register_buffer(self._ones[name], value == 1)

    def _unused(self, name: str) -> str:
        name = name.replace(".", "_")
        while hasattr(self, name):
            name += "_"
        return name

    def _natural(self) -> dict[str, torch.Tensor]:
        """The parameters as the model declares them."""
        values = {}
        for name, parameter in self._layer.network.parameters.items():
            value = getattr(self, self._attributes[name])
            if name in self._zeros:
                value = value.masked_fill(getattr(self, self._zeros[name]), -torch.inf)
            if parameter.kind == "probability" and not parameter.fixed:
                value = value.masked_fill(getattr(self, self._ones[name]), torch.inf)
            values[name] = value if parameter.fixed else _constrained(parameter.kind, value)
        return values

    def _input(self, name: str, value: Any, dtype: torch.dtype) -> torch.Tensor:
        self._layer.check_name(name)
        try:
            tensor = value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=dtype)
        except (TypeError, ValueError, RuntimeError):
            raise ArgumentError(f"`{name}` must be a tensor, not {type(value).__name__}") from None
        if tensor.is_complex() or tensor.layout != torch.strided:
            raise ArgumentError(f"`{name}` must be a dense tensor of real numbers")
        _require_cpu(name, tensor)
        return tensor.to(dtype)


class _States(torch.autograd.Function):  # type: ignore[misc]
    """Backwards it computes the states again, so a call leaves nothing in the workspace for a later one."""

    @staticmethod
    def forward(ctx: Any, layer: Layer, batch: Batch, dtype: str, *tensors: torch.Tensor) -> Any:
        ctx.call = layer, batch, dtype
        # The batch has a copy of the inputs. They are saved so that a change to them is noticed, as is usual.
        ctx.save_for_backward(*tensors)
        states = layer.forward(_arrays(layer.network.parameters, tensors), batch, dtype)
        return tuple(torch.from_numpy(states[name]) for name in layer.states)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        raise refusal("forward-mode differentiation", "use `backward` or `torch.autograd.grad`")

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor) -> Any:
        refuse_transforms(seeds)
        if torch.is_grad_enabled():
            raise RecnetError("a RecnetModule has first derivatives only; leave out `create_graph=True`")
        layer, batch, dtype = ctx.call
        params = _arrays(layer.network.parameters, ctx.saved_tensors)
        found = layer.backward(params, batch, dtype, _arrays(layer.states, seeds))
        gradients = (torch.from_numpy(found[x]) if x in found else None for x in (*params, *batch.given))
        return None, None, None, *gradients


def _arrays(names: Iterable[str], tensors: Iterable[torch.Tensor]) -> Arrays:
    """The first tensors, one for each name, as arrays on the same memory where that is contiguous."""
    return {name: tensor.contiguous().numpy(force=True) for name, tensor in zip(names, tensors, strict=False)}


def _common_dtype(tensors: dict[str, torch.Tensor]) -> torch.dtype:
    leader, dtype = next((name, tensor.dtype) for name, tensor in tensors.items())
    for name, tensor in tensors.items():
        _require_cpu(name, tensor)
        if tensor.dtype not in _PRECISIONS:
            raise ArgumentError(f"`{name}` is {tensor.dtype}, but recnet computes in float32 or float64")
        if tensor.dtype != dtype:
            raise ArgumentError(f"`{name}` is {tensor.dtype}, but `{leader}` is {dtype}")
    return dtype


def _require_cpu(name: str, tensor: torch.Tensor) -> None:
    if tensor.device.type != "cpu":
        raise ArgumentError(f"`{name}` is on the device {tensor.device}, but recnet computes on the CPU")


def _free(kind: str, value: torch.Tensor) -> torch.Tensor:
    """The coordinates in which `fit` takes its steps too."""
    if kind == "covariance":
        factor = torch.linalg.cholesky(value)
        return torch.diag_embed(factor.diagonal(0, -2, -1).log()) + factor.tril(-1)
    if kind == "probability":
        return value.masked_fill(value % 1 == 0, 0.5).logit()
    if kind == "ordered":
        return torch.cat([value[..., :1], value.diff().log()], -1)
    return value if kind == "real" else value.masked_fill(value <= 0, 1).log()


def _constrained(kind: str, free: torch.Tensor) -> torch.Tensor:
    if kind == "covariance":
        factor = torch.diag_embed(free.diagonal(0, -2, -1).exp()) + free.tril(-1)
        with torch.autocast("cpu", enabled=False):
            return factor @ factor.mT
    if kind == "probability":
        return free.sigmoid()
    if kind == "ordered":
        return torch.cat([free[..., :1], free[..., 1:].exp()], -1).cumsum(-1)
    if kind == "generator":
        return free.exp() - torch.diag_embed(free.exp().sum(-1))
    return free.exp() if kind == "positive" else free.softmax(-1) if kind == "simplex" else free
