"""Special functions, which keep their relative accuracy over their whole range."""

from recnet.compiler.tensors.primitives import elementwise

# count * log(count / rate) - excess. Only the rate varies. The caller may know the excess, count - rate,
# better than that difference would give it.
elementwise(
    "deviance",
    adjoints=lambda g, count, rate, excess, y: (0, g.map("scale", count.where(-(excess / rate), 1)), 0),
    arity=3,
    singular=True,
    costly=True,
)
# log x! - (x log x - x), of data.
elementwise("stirling", costly=True)
