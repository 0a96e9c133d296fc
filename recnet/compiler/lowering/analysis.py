"""Lowering needs these facts about an expression before it starts on it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum

from recnet.compiler.conditioning import is_class_value
from recnet.compiler.methods import asks_for_a_node
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Categorical, Real


class Level(IntEnum):
    """What a value depends on. Links and hidden values, which `Analysis` lists apart, count as the node."""

    PARAMETERS = 0
    INPUTS = 1
    """The value depends on the parameters, and on the inputs and the number of the node itself."""
    NODE = 2


class Analysis:
    """Facts about every expression under some roots."""

    def __init__(
        self, roots: Iterable[e.Expr], variables: Mapping[str, Variable], conditional: Collection[str] = ()
    ) -> None:
        """The variables `conditional` depend on a latent class."""
        self._variables, self._conditional = variables, conditional
        self._varying: Mapping[e.Expr, Link] = {}
        self._uses: Counter[e.Expr] = Counter()
        self.number: dict[e.Expr, int] = {}
        """Each expression's index in an order that has operands first."""
        self.level: dict[e.Expr, Level] = {}
        self.links: dict[e.Expr, frozenset[Link]] = {}
        """The links that an expression mentions and does not bind."""
        self.hidden: dict[e.Expr, bool] = {}
        """Whether an expression reads a hidden variable."""
        self.supposed: dict[e.Expr, bool] = {}
        """Whether an expression reads a hidden variable, or depends on a latent class."""
        self.at_node: dict[e.Expr, bool] = {}
        """Whether an expression reads the node itself, and not only its structure and the range `nodes`."""
        self.total: dict[e.Expr, bool] = {}
        """Whether an expression is plain work on integers that cannot fail, and so may run unneeded."""
        self.of_round: dict[e.Expr, bool] = {}
        """Whether an expression reads `round`, which its level leaves out."""
        self.bags: dict[Link, e.Expr] = {}
        """The bag that each link over members runs through."""
        self.add(*roots)

    def add(self, *roots: e.Expr, varying: Mapping[e.Expr, Link] = {}) -> None:
        """Analyse more roots. The leaves in `varying` mention a link that their text does not show."""
        self._varying = varying
        self._uses.update(roots)
        for expr in (expr for expr in e.walk(*roots) if expr not in self.number):
            operands = expr.operands()
            self.number[expr] = len(self.number)
            self._uses.update(operands)
            links = frozenset(self._own_links(expr)).union(*(self.links[operand] for operand in operands))
            self.links[expr] = links - {expr.link} if isinstance(expr, e.Reduce | e.Switch) else links
            own = isinstance(expr, e.Read) and self._variables[expr.variable].hidden
            self.hidden[expr] = own or (any(map(self.hidden.get, operands)) and not asks_for_a_node(expr))
            own = (
                own
                or is_class_value(expr)
                or (isinstance(expr, e.Read) and expr.variable in self._conditional)
            )
            self.supposed[expr] = own or any(self.supposed[operand] for operand in operands)
            self.at_node[expr] = self.reads_node(expr) or any(self.at_node[operand] for operand in operands)
            self.total[expr] = _is_total(expr) and all(self.total[operand] for operand in operands)
            self.level[expr] = max([self._own_level(expr), *(self.level[operand] for operand in operands)])
            self.of_round[expr] = _is_round(expr) or any(self.of_round[operand] for operand in operands)
            if isinstance(expr, e.Reduce) and expr.bag:
                self.bags[expr.link] = expr.bag

    def _own_links(self, expr: e.Expr) -> list[Link]:
        if isinstance(expr, e.Read):
            return [step.position for step in expr.shift.steps if isinstance(step.position, Link)]
        if expr in self._varying:
            return [self._varying[expr]]
        return [expr.link] if isinstance(expr, e.LinkRead | e.LinkPosition | e.Member) else []

    def reads_node(self, expr: e.Expr) -> bool:
        """Whether `expr` itself, whatever its operands do, reads the node or its links."""
        if isinstance(expr, e.Read):
            return not (expr.shift.over_nodes or self._variables[expr.variable].per_structure)
        if isinstance(expr, e.Reduce | e.Switch | e.LinkPosition):
            return expr.link.range not in ("nodes", "bag")
        return isinstance(expr, e.LinkRead | e.Fact | e.Observed) and not _is_round(expr)

    def _own_level(self, expr: e.Expr) -> Level:
        if isinstance(expr, e.Read) and not expr.shift.steps:
            variable = self._variables[expr.variable]
            # While a sample is drawn, an autoregressive input does not have the data's values.
            given = variable.role == "input" and not variable.hidden and variable.history is None
            return Level.INPUTS if given and not (variable.many or variable.per_structure) else Level.NODE
        if _is_round(expr):
            return Level.PARAMETERS
        if isinstance(expr, e.Fact) and expr.name == "node":
            return Level.INPUTS
        at_node = e.Read | e.LinkRead | e.LinkPosition | e.Fact | e.Observed | e.Dropout | e.Reduce | e.Switch
        return Level.NODE if isinstance(expr, at_node) or self._own_links(expr) else Level.PARAMETERS

    def is_node_work(self, expr: e.Expr) -> bool:
        """Whether `expr` is a real array with one value at each node, which takes more than a load to get."""
        if not isinstance(expr.type, Real) or self.hidden[expr] or self.links[expr]:
            return False
        array = expr
        while isinstance(array, e.Named | e.Index | e.Slice | e.Convert):
            array = array.operands()[0]
        return self.level[array] is not Level.PARAMETERS and bool(array.operands())

    def is_fixed(self, expr: e.Expr, level: Level) -> bool:
        """Whether `expr` is of this level, and the same in every round."""
        return self.level[expr] is level and not self.of_round[expr]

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


def _is_round(expr: e.Expr) -> bool:
    return isinstance(expr, e.Fact) and expr.name == "round"


def _is_total(expr: e.Expr) -> bool:
    match expr:
        case e.Constant() | e.Label() | e.Named():
            return True
        case e.Read() | e.LinkRead() | e.Fact() | e.LinkPosition() | e.Member() | e.IsNil():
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
        case e.Reduce() | e.Switch() | e.IsNil(e.Read() | e.LinkRead()):
            return ()
        case e.Distribution("ZeroInflated", (chance, _)):
            return (chance,)
    return expr.operands()
