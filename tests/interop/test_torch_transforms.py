"""Each way in which PyTorch records or transforms a module gives the right result, or is refused by name."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import recnet
from recnet.interop.torch import RecnetModule

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

TEXT = """model Layer over trees(outdegree = 2)
input u : real[2]
state h : real[3]
edge u -> h
edge h -> h : q1^-1, q2^-1
"""
DATA = recnet.Structures.from_terms(["f(a, b)"]).with_attributes(nodes={"u": [[1.0, 2.0]] * 3})
U, V = torch.randn(2, 3, 2, generator=torch.Generator().manual_seed(0))


class Around(torch.nn.Module):
    def __init__(self, given):
        super().__init__()
        self.layer, self.given = RecnetModule(recnet.compile_source(TEXT, backend="reference")), given

    def forward(self, u):
        return (self.layer(DATA, u=2 * u) if self.given else self.layer(DATA))["h"] * u.sum()


def forward_mode(module):
    with forward_ad.dual_level():
        module(forward_ad.make_dual(U, V))


def value_and_gradient(function, u):
    value = function(u := u.clone().requires_grad_())
    return value, torch.autograd.grad(value.sum(), u)


@pytest.mark.parametrize("given", [True, False], ids=["tensor", "data"])
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("torch.jit.trace", lambda module: torch.jit.trace(module, U)),
        ("torch.jit.script", torch.jit.script),
        ("torch.export", lambda module: torch.export.export(module, (U,), strict=False)),
        ("make_fx", lambda module: make_fx(module)(U)),
        ("torch.fx.symbolic_trace", torch.fx.symbolic_trace),
        ("vmap", lambda module: torch.vmap(module)(torch.stack([U, V]))),
        ("torch.func", lambda module: torch.func.jacrev(module)(U)),
    ],
)
def test_it_is_refused_by_name_and_the_module_still_works(name, use, given):
    module = Around(given)
    before = module(V)
    with pytest.raises(recnet.RecnetError, match=f"RecnetModule does not work under .*`{name}`"):
        use(module)
    assert torch.equal(module(V), before)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("forward-mode", forward_mode),
        ("vectorize", lambda module: torch.autograd.functional.jacobian(module, U, vectorize=True)),
    ],
)
def test_other_ways_to_differentiate_are_refused_by_name(name, use):
    with pytest.raises(recnet.RecnetError, match=name):
        use(Around(given=True))


@pytest.mark.parametrize(
    ("words", "use"),
    [
        ("RecnetModule does not work under", lambda module: torch.export.export(module, (U,), strict=True)),
        ("RecnetModule", lambda module: torch.compile(module, backend="eager", fullgraph=True)(U)),
    ],
)
def test_one_whole_graph_is_refused_in_the_error_of_dynamo(words, use):
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported, match=words):
        use(Around(given=True))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda module: torch.compile(module, backend="aot_eager"),
        lambda module: lambda u: checkpoint(module, u, use_reentrant=False),
    ],
    ids=["compile", "checkpoint"],
)
def test_a_second_input_gets_its_own_states(wrap):
    torch.compiler.reset()
    wrapped = wrap(module := Around(given=True))
    for u in U, V:
        torch.testing.assert_close(value_and_gradient(wrapped, u), value_and_gradient(module, u))


def test_a_mode_that_only_looks_on_is_let_be():
    module = Around(given=True)
    with FlopCounterMode(display=False):
        counted = module(U)
    assert torch.equal(counted, module(U))
