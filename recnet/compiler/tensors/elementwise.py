"""Arithmetic, comparisons and the elementary functions. A rule's last argument, `y`, is the result."""

from recnet.compiler.tensors.primitives import Formula, elementwise


def _share(mine: Formula, other: Formula, adjoint: Formula) -> Formula:
    """The greater of two operands takes the adjoint, and two that tie take half each."""
    return ((mine > other) + mine.map("eq", other) * 0.5).map("scale", adjoint)


elementwise("neg", lambda x, y: -1)
elementwise("add", lambda a, b, y: (1, 1), arity=2)
elementwise("sub", lambda a, b, y: (1, -1), arity=2)
elementwise("mul", lambda a, b, y: (b, a), arity=2)
# A product that is zero where its first factor is, whatever the second.
elementwise("scale", lambda a, b, y: (b, a), arity=2)
# The square of a small divisor would underflow.
elementwise("div", lambda a, b, y: (1 / b, -y * (1 / b)), arity=2, singular=True)
elementwise("inverse", lambda x, y: -(y**2))
elementwise("square", lambda x, y: 2 * x)
elementwise(
    "pow",
    lambda a, b, y: (b.map("scale", a ** (b - 1)), y.map("scale", a.map("log"))),
    arity=2,
    singular=True,
    costly=True,
)
elementwise("floordiv", arity=2, singular=True)
elementwise("mod", lambda a, b, y: (1, -a.map("floordiv", b)), arity=2, singular=True)
elementwise("sqrt", lambda x, y: 0.5 / y, singular=True, costly=True)
elementwise("exp", lambda x, y: y, singular=True, costly=True)
elementwise("capped_exp", lambda x, y: y, singular=True, costly=True)
elementwise("log", lambda x, y: 1 / x, singular=True, costly=True)

elementwise("tanh", lambda x, y: 1 - y**2, costly=True)
elementwise("sigmoid", lambda x, y: y * (1 - y), costly=True)
elementwise("softplus", lambda x, y: x.map("sigmoid"), costly=True)
elementwise(
    "silu",
    lambda x, y: x.map("sigmoid") + y * (-x).map("sigmoid"),
    costly=True,
    c="INLINE vec vsilu(vec x) { return vscale(vsigmoid(x), x); }",
)

# These choose an operand. Multiplying the other's adjoint by zero would let a NaN through.
elementwise("relu", adjoints=lambda g, x, y: (x > 0).map("scale", g))
elementwise(
    "leaky_relu",
    adjoints=lambda g, x, slope, y: ((x > 0).where(g, g * slope), (x > 0).where(0, g.map("scale", x))),
    arity=2,
    c="INLINE vec vleaky_relu(vec x, vec slope) { return pick(x > 0, x, slope * x); }",
)
elementwise("abs", adjoints=lambda g, x, y: ((x > 0) - (x < 0)).map("scale", g))
elementwise("max", adjoints=lambda g, a, b, y: (_share(a, b, g), _share(b, a, g)), arity=2)
elementwise("min", adjoints=lambda g, a, b, y: (_share(b, a, g), _share(a, b, g)), arity=2)
elementwise("where", adjoints=lambda g, test, a, b, y: (0, test.where(g, 0), test.where(0, g)), arity=3)

for _comparison in "lt", "le", "gt", "ge", "eq", "ne":
    elementwise(_comparison, arity=2)
elementwise("stop_gradient")

# A probability, whose adjoint is kept finite where it is zero.
elementwise("chance", adjoints=lambda g, x, y: y.map("cap_at_zero", g))
elementwise("cap_at_zero", arity=2)
