"""Tensors that change between the forward and the backward call of the PyTorch layer."""

import pytest
import torch

import recnet
from recnet._support.arguments import ArgumentError
from recnet.interop.torch import RecnetModule
from tests.compiler.agreement import structures_for
from tests.interop.test_torch import TREE, model_of, nodes_of, noise


@pytest.fixture
def layer():
    data = structures_for(TREE, 10)
    return RecnetModule(model_of(TREE, data)), data, noise(nodes_of(data), 3)


@pytest.mark.parametrize(
    "change",
    [
        torch.Tensor.share_memory_,
        lambda u: setattr(u, "data", u.data.clone()),
        lambda u: u.data.fill_(torch.nan),
    ],
    ids=["moved", "replaced", "overwritten unnoticed"],
)
def test_an_input_is_read_as_it_was(layer, change):
    module, data, u = layer
    expected = torch.autograd.grad(module(data, u=u)["h"].sum(), [u, module.W])
    total = module(data, u=u)["h"].sum()
    change(u)
    for found, wanted in zip(torch.autograd.grad(total, [u, module.W]), expected, strict=True):
        assert torch.equal(found, wanted)


def test_a_gradient_that_a_hook_has_cut_is_refused(layer):
    module, data, u = layer
    states = module(data, u=u)["h"]
    states.register_hook(lambda gradient: setattr(gradient, "data", torch.ones(1, 12, dtype=torch.float64)))
    with pytest.raises(ArgumentError, match="the gradient of `h` must have shape"):
        (2 * states).sum().backward()


@pytest.mark.parametrize("other", [torch.zeros(1, 3, dtype=torch.float64), torch.zeros(12, 3)])
def test_a_parameter_that_has_changed_its_shape_or_type_is_refused(layer, other):
    module, data, u = layer
    total = module(data, u=u)["h"].sum()
    module.W.data = other
    with pytest.raises(recnet.RecnetError, match="`W` is no longer float64"):
        total.backward()
