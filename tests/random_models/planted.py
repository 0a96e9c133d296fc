"""Faults to plant in the compiler on purpose, each with a model of the campaign that shows it."""

import inspect
import textwrap
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from recnet.compiler import sharing
from recnet.compiler.codegen import spelling
from recnet.compiler.distributions import inflated, multivariate, positive, real
from recnet.compiler.lowering import attention, expressions, levels, priors
from recnet.compiler.lowering.hidden import decoding, messages, summation
from recnet.compiler.passes import differentiate, hoist, initialise, share_products
from recnet.compiler.tensors import axes, contraction, elementwise, shapes


@dataclass(frozen=True)
class Fault:
    """`function` has the text `wrong` in place of `right`, and the model of `seed` then fails `check`."""

    function: object
    right: str
    wrong: str
    seed: int
    check: str

    @contextmanager
    def planted(self):
        """A context with the fault. The function's code is replaced, so all who imported it are misled."""
        source = textwrap.dedent(inspect.getsource(self.function))
        assert source.count(self.right) == 1, f"{self.function.__qualname__} has changed"
        module = compile(source.replace(self.right, self.wrong), "<planted>", "exec")
        (code,) = (constant for constant in module.co_consts if isinstance(constant, CodeType))
        sound, self.function.__code__ = self.function.__code__, code
        try:
            yield
        finally:
            self.function.__code__ = sound


FAULTS = {
    "lowering: a mean is over two links at least": Fault(
        expressions.Lowering._real, "count(link, context), 1)", "count(link, context), 2)", 267, "interpreter"
    ),
    "lowering: nil reads the first entry of a ? axis": Fault(
        expressions.Lowering._index, 'index, calc("sub", length, 1))', "index, 0)", 362, "interpreter"
    ),
    "lowering: each part of a concat meets the first block": Fault(
        contraction.contract_parts, "part_of(whole, start,", "part_of(whole, 0,", 214, "interpreter"
    ),
    "derivatives: the lesser operand of max has a slope": Fault(
        elementwise._share, "(mine > other)", "mine.map('ne', other)", 114, "interpreter"
    ),
    "derivatives: ties of max do not share": Fault(
        differentiate._Adjoints._mirror_loop, 'op("div", seed, ties)', "seed", 364, "interpreter"
    ),
    "passes: a product that the recursion waits for is hoisted": Fault(
        hoist._before, "_downstream(routine.statements, set(states))", "set()", 11, "interpreter"
    ),
    "passes: every addition to an adjoint is a store": Fault(
        initialise._cover, "return writes[:count] if", "return writes if", 11, "interpreter"
    ),
    "passes: a frequent leaf counts twice": Fault(
        share_products._share, 'calc("sub", child, FREQUENT_COUNT)', "child", 9, "crews"
    ),
    "passes: nodes are merged whatever their last input": Fault(
        sharing.deciding_inputs, '== "input"]', '== "input"][:-1]', 247, "sharing"
    ),
    "printing: a right operand loses its brackets": Fault(
        spelling._infix, "_bound(right, level + 1)", "right[0]", 117, "interpreter"
    ),
    "messages: a belief that no parent reads has no posterior": Fault(
        messages._Messages._posterior, "number(0) if read else", "number(0) if True else", 186, "interpreter"
    ),
    "messages: the maximum is left out of a top-down likelihood": Fault(
        messages._Messages._score,
        "if self._has_maximum",
        "if self._has_maximum and self._bottom_up",
        333,
        "interpreter",
    ),
    "messages: a missing child reads the first row": Fault(
        summation.Summation._sum_out,
        "product(size, rest), rest,",
        "0, rest,",
        209,
        "interpreter",
    ),
    "sampling: a normal draw ignores its deviation": Fault(
        real.Normal.draw, "self.sd * ", "", 375, "sampling"
    ),
    "sampling: an exponential draw takes its rate for its mean": Fault(
        positive.Exponential.draw, "/ self.rate", "* self.rate", 201, "sampling"
    ),
    "sampling: a Weibull draw inverts its shape": Fault(
        positive.Weibull.draw, "/ self.shape", "* self.shape", 186, "sampling"
    ),
    "tensors: a mean along an axis counts all entries": Fault(
        axes.mean, "x.shape[axis]", "x.size", 259, "interpreter"
    ),
    "tensors: a broadcast repeats its first row": Fault(
        shapes.broadcast, "0 if repeated else index", "0", 155, "interpreter"
    ),
    "attention: a node whose links are all masked gets NaN": Fault(
        attention._softmax_over, "(maximum > -math.inf).where(maximum, 0)", "maximum", 232, "interpreter"
    ),
    "levels: all nodes share a costly function of the first one's inputs": Fault(
        levels.OfInputs.value, 'calc("max", Entry(firsts, user.node), 0)', "0", 47, "interpreter"
    ),
    "distributions: the inner law of ZeroInflated has no zeros": Fault(
        inflated.ZeroInflated.log_density, "if self.inner.has_atom:", "if False:", 266, "interpreter"
    ),
    "distributions: an absent entry of a multivariate normal is at its mean": Fault(
        multivariate.MultivariateNormal.total, "present.value.term == ONE", "True", 235, "interpreter"
    ),
    "priors: the diagonal of a generator is covered": Fault(
        priors.score_priors, '("simplex", "generator")', '("simplex",)', 361, "interpreter"
    ),
    "decoding: the root ignores its own distribution": Fault(
        decoding.Decoding._top_down_step, "MAX_PRODUCT.weights(start) + best", "best", 333, "enumeration"
    ),
}
