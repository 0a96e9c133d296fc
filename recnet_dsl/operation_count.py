"""The limit on the operations of a model."""

from recnet_dsl import expressions as e
from recnet_dsl.limits import limits


class OperationCount:
    """Counts as if each use of a `let` or of a `fn` argument were written out.

    So no later stage meets more than the limit, even one that walks an expression as a tree.
    """

    def __init__(self) -> None:
        self._sizes: dict[e.Expr, int] = {}
        self._total = 0

    def add(self, root: e.Expr, what: str) -> None:
        for expr in e.walk(root):
            if expr not in self._sizes:
                operands = expr.operands()
                own = (
                    len(operands)
                    if isinstance(expr, e.Concat)
                    else bool(operands) and not isinstance(expr, e.Convert)
                )
                self._sizes[expr] = min(own + sum(self._sizes[part] for part in operands), 10**30)
        self._total += self._sizes[root]
        limits.check("operations", self._total, what)
