"""`attend` is a sum over links or nodes, weighted by the softmax of their scores."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Literal

from recnet.compiler.ir.indices import calc, part_of, product
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import Axis, LoopIndex, Number
from recnet.compiler.lowering.pooling import summing
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Shape, Tensor

Body = Callable[[Context], Tensor]


def attend(context: Context, links: Context | None, score: Body, body: Body, shape: Shape) -> Value:
    """Lower an `attend`. `links` is the context of its body, or None if there is never a link."""
    size = product(*shape)
    if links is None:
        return Value(ZERO, size)
    weights, values = _softmax_over(links, score(links).stored("score")), body(links)
    result = context.new(context.here, "attended", size)
    context.assign(context.here, result, Value(ZERO, size))
    with summing(links, result) as total:
        if weights.size == 1:
            links.assign(links.here, total, links.apply("scale", weights.value, values.value), "add")
        else:
            head = LoopIndex(Axis("head", weights.size))
            heads, width = links.under(head.axis), product(*shape[len(weights.shape) :])
            start = calc("mul", head, width)
            weight, value = weights.within(heads).part(head, ()), values.within(heads).part(start, (width,))
            heads.assign(heads.here, part_of(total, start, width), weight.map("scale", value).value, "add")
    return arrays.loaded(result)


def _softmax_over(links: Context, scores: Tensor) -> Tensor:
    """The softmax of scores over links. A score of -inf gives no weight, even if all scores are -inf."""
    maximum = _combined(links, scores.map("stop_gradient"), "max", -math.inf)
    powers = (scores - (maximum > -math.inf).where(maximum, 0)).map("exp").stored("weight")
    return (powers * _combined(links, powers, "add", 0.0).map("inverse")).stored("share")


def _combined(links: Context, terms: Tensor, mode: Literal["add", "max"], neutral: float) -> Tensor:
    nodes = links.outer
    assert nodes
    result = nodes.new(nodes.here, "total" if mode == "add" else mode, terms.size)
    nodes.assign(nodes.here, result, Value(Number(neutral), terms.size))
    with summing(links, result) if mode == "add" else nullcontext(result) as target:
        links.assign(links.here, target, terms.value, mode)
    return Tensor(nodes, arrays.loaded(result), terms.shape)
