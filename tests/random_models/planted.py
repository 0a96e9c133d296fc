"""Faults to plant in the compiler on purpose, each with a model of the campaign that shows it."""

import inspect
import textwrap
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from recnet.compiler import sharing
from recnet.compiler.codegen import spelling as terms
from recnet.compiler.lowering import expressions
from recnet.compiler.lowering.hidden import messages, transitions
from recnet.compiler.lowering.sampling import draws
from recnet.compiler.passes import differentiate, hoist, initialise, share_products
from recnet.compiler.tensors import arrays, elementwise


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
        expressions.Lowering._real, "count(link, context), 1)", "count(link, context), 2)", 344, "interpreter"
    ),
    "lowering: nil reads the first entry of a ? axis": Fault(
        expressions.Lowering._index, 'index, calc("sub", length, 1))', "index, 0)", 796, "interpreter"
    ),
    "lowering: each part of a concat meets the first block": Fault(
        arrays.contract_parts, "part_of(whole, start,", "part_of(whole, 0,", 120, "interpreter"
    ),
    "derivatives: the lesser operand of max has a slope": Fault(
        elementwise._share, "(mine > other)", "mine.map('ne', other)", 28, "interpreter"
    ),
    "derivatives: ties of max do not share": Fault(
        differentiate._Adjoints._mirror_loop, 'op("div", seed, ties)', "seed", 22, "interpreter"
    ),
    "passes: a product that the recursion waits for is hoisted": Fault(
        hoist._before, "_downstream(routine.statements, set(states))", "set()", 44, "interpreter"
    ),
    "passes: every addition to an adjoint is a store": Fault(
        initialise._cover, "return writes[:count] if", "return writes if", 802, "interpreter"
    ),
    "passes: a popular leaf counts twice": Fault(
        share_products._share, 'calc("sub", child, FREQUENT_COUNT)', "child", 818, "crews"
    ),
    "passes: nodes are merged whatever their last input": Fault(
        sharing.deciding_inputs, '== "input"]', '== "input"][:-1]', 798, "sharing"
    ),
    "printing: a right operand loses its brackets": Fault(
        terms._infix, "_bound(right, level + 1)", "right[0]", 810, "interpreter"
    ),
    "messages: a belief that no parent reads has no posterior": Fault(
        messages._Messages._posterior, "number(0) if read else", "number(0) if True else", 544, "interpreter"
    ),
    "messages: the peak is left out of a top-down likelihood": Fault(
        messages._Messages._score,
        "if self._has_maximum",
        "if self._has_maximum and self._bottom_up",
        782,
        "interpreter",
    ),
    "messages: a missing child reads the first row": Fault(
        transitions.Transition._contract,
        "table, product(size, rest), rest,",
        "table, 0, rest,",
        282,
        "interpreter",
    ),
    "sampling: a normal draw ignores its deviation": Fault(
        draws.Drawing._reals, '"mul", family.args[1],', '"mul", 1,', 19, "sampling"
    ),
    "sampling: an exponential draw takes its rate for its mean": Fault(
        draws.Drawing._reals, 'context.apply("div",', 'context.apply("mul",', 29, "sampling"
    ),
}
