"""What lowering needs to know about an expression before it starts on it."""

from collections import Counter
from collections.abc import Container, Iterable

from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.network.types import Categorical, Real


class Analysis:
    """Facts about every expression under `roots`."""

    def __init__(self, roots: Iterable[e.Expr], hidden: Container[str]) -> None:
        roots = list(roots)
        ordered = list(e.walk(*roots))
        self.number = {expr: number for number, expr in enumerate(ordered)}
        self._uses = Counter([*roots, *(operand for expr in ordered for operand in expr.operands())])
        self.links: dict[e.Expr, frozenset[Link]] = {}
        """The links that an expression mentions and does not bind."""
        self.hidden: dict[e.Expr, bool] = {}
        """Whether it reads a hidden variable."""
        self.total: dict[e.Expr, bool] = {}
        """Whether it is plain work on whole numbers that cannot fail, and so may run unneeded."""
        for expr in ordered:
            operands = expr.operands()
            links = frozenset(_own_links(expr)).union(*(self.links[operand] for operand in operands))
            self.links[expr] = links - {expr.link} if isinstance(expr, e.Reduce | e.Switch) else links
            own = isinstance(expr, e.Read) and expr.variable in hidden
            self.hidden[expr] = own or any(self.hidden[operand] for operand in operands)
            self.total[expr] = _is_total(expr) and all(self.total[operand] for operand in operands)

    def is_shared(self, expr: e.Expr) -> bool:
        return self._uses[expr] > 1

    def certain(self, expr: e.Expr) -> list[e.Expr]:
        """The shared expressions that are evaluated whenever `expr` is, whichever branches it takes."""
        found: dict[e.Expr, dict[e.Expr, None]] = {}

        def visit(root: e.Expr) -> dict[e.Expr, None]:
            if root not in found:
                seen: dict[e.Expr, None] = {}
                stack = [root]
                while stack:
                    if (part := stack.pop()) not in seen:
                        seen[part] = None
                        stack += _strict_operands(part)
                        if isinstance(part, e.If):
                            other = visit(part.otherwise)
                            seen |= {both: None for both in visit(part.then) if both in other}
                found[root] = {part: None for part in seen if self.is_shared(part)}
            return found[root]

        return sorted(visit(expr), key=self.number.__getitem__)


def _own_links(expr: e.Expr) -> list[Link]:
    if isinstance(expr, e.Read):
        return [step.position for step in expr.shift.steps if isinstance(step.position, Link)]
    return [expr.link] if isinstance(expr, e.LinkRead | e.LinkPosition) else []


def _is_total(expr: e.Expr) -> bool:
    match expr:
        case e.Constant() | e.Label() | e.Named():
            return True
        case e.Read() | e.LinkRead() | e.Fact() | e.LinkPosition() | e.IsNil():
            return True
        case e.Apply(op, args):
            return op not in ("add", "sub", "mul", "floordiv", "mod") and not isinstance(args[0].type, Real)
        case e.Convert():
            return not isinstance(expr.type, Real | Categorical)
        case e.If() | e.Match():
            return not isinstance(expr.type, Real)
    return False


def _strict_operands(expr: e.Expr) -> tuple[e.Expr, ...]:
    match expr:
        case e.If(condition, _, _) | e.Apply("and" | "or", (condition, _)):
            return (condition,)
        case e.Match(subjects, _, _):
            return subjects
        case e.Reduce() | e.Switch():
            return ()
    return expr.operands()
