"""The limit on the operations of a model."""

from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e

_REPEATS = (
    "a `let` or a `fn` argument counts in full at each use, but a state counts once: "
    "in a chain that uses each value twice, make every few values a `state`"
)


class OperationCount:
    """A count of operations, made as if each use of a `let` or of a `fn` argument were written out.

    So no later stage meets more than the limit, even one that walks an expression as a tree.
    """

    def __init__(self) -> None:
        self._sizes: dict[e.Expr, int] = {}
        self._total = 0
        self._distinct = 0

    def add(self, root: e.Expr, what: str) -> None:
        for expr in e.walk(root):
            if expr not in self._sizes:
                operands = expr.operands()
                own = (
                    len(operands)
                    if isinstance(expr, e.Concat)
                    else bool(operands) and not isinstance(expr, e.Convert)
                )
                self._distinct += own
                self._sizes[expr] = min(own + sum(self._sizes[part] for part in operands), 10**30)
        self._total += self._sizes[root]
        repeats_alone = self._distinct <= limits.operations
        limits.check("operations", self._total, what, hint=_REPEATS if repeats_alone else None)
