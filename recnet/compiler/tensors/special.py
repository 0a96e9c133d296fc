"""Special functions, which keep their relative accuracy over their whole range.

The last argument of a rule for slopes, `y`, is the function's result.
"""

import math
from functools import partial

from recnet.compiler.tensors.primitives import Formula, elementwise

_special = partial(elementwise, header="special.h", costly=True)


def _over_squares(a: Formula, b: Formula) -> Formula:
    """The ratio a / (a² + b²), or 0 at the origin. No square is formed, since one could leave the range."""
    return a.where(1 / (a + b * (b / a)), 0)


_special("log1p", lambda x, y: 1 / (1 + x), singular=True)
# The slope y + 1 would lose its digits on the left.
_special("expm1", lambda x, y: x.map("exp"), singular=True)

_special("sin", lambda x, y: x.map("cos"))
_special("cos", lambda x, y: -x.map("sin"))
_special("atan2", lambda rise, run, y: (_over_squares(run, rise), -_over_squares(rise, run)), arity=2)

_special("erf", lambda x, y: 2 / math.sqrt(math.pi) * (-(x**2)).map("exp"))
_special("gelu", lambda x, y: x.map("gelu_slope"))
_special("lgamma", lambda x, y: x.map("digamma"), singular=True)
# These two serve only as slopes, so no gradient passes them.
_special("gelu_slope")
_special("digamma", singular=True)

# This is log x! - (x log x - x). It is for data, so no gradient passes it.
elementwise("stirling", costly=True)
