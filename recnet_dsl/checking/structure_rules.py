"""The rules on variables per structure and on the range `nodes`: RN111."""

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.other_nodes import node_link, of_own_node, reads_own_node
from recnet_dsl.elaboration.values import Invalid
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation
from recnet_dsl.types import Categorical


def check_nodes(equation: Equation, context: Context) -> None:
    """Check that a node serves only in `x[v]`, and that a variable per structure reads no node of its own."""
    if isinstance(equation.value, Invalid):
        return
    target = context.variables.get(equation.target)
    pending, seen = [(equation.value, "")], set()
    while pending:
        expr, node = pending.pop()
        if expr in seen:
            continue
        seen.add(expr)
        if link := node_link(expr):
            message = f"`{link.name}` is a node, not a number"
            help = f"it serves only to read a variable at that node, as in `x[{link.name}]`"
            context.report.add(Mistake("RN004", expr.span, message, "used as a number", help=help))
        elif target and target.per_structure and (mistake := _needs_node(expr, equation, node, context)):
            context.report.add(mistake)
        else:
            inner = expr.link.name if isinstance(expr, e.Reduce) and expr.link.range == "nodes" else node
            pending += [(operand, inner) for operand in expr.operands()]


def _needs_node(expr: e.Expr, equation: Equation, node: str, context: Context) -> Mistake | None:
    """The mistake, if `expr` needs a node. `node` is the link of the reduction around it, if there is one."""
    target, text = equation.target, context.report.quote(expr.span)
    notes = [(context.symbols[target].span, "one for the whole structure")]
    if what := of_own_node(expr):
        message = f"`{target}` is per structure, so it has no node for {text}, which is {what}"
        read = f"`s[{node}]`" if node else "`mean(v in nodes: s[v])`"
        help = f"compute that at each node in a state `s`, and read {read}"
        return Mistake("RN111", expr.span, message, "at which node?", help=help, notes=notes)
    if not (isinstance(expr, e.Read) and reads_own_node(expr, context)):
        return None
    name, variable = expr.variable, context.variables[expr.variable]
    term = f"onehot({name}[v])" if isinstance(variable.type, Categorical) else f"{name}[v]"
    term = f"E[{name}[v]]" if variable.many else term
    help = f"write `{name}[{node}]`" if node else f"reduce over the nodes, as in `mean(v in nodes: {term})`"
    if not equation.span.line <= expr.span.line <= equation.span.end_line:
        help += "; a `let` named `a` is read at a node as `a[v]`"
    elif variable.role == "input" and not node:
        help += "; for an attribute of the whole structure, that is its value"
    message = f"`{target}` is per structure, but `{name}` has a value at each node"
    return Mistake("RN111", expr.span, message, "at which node?", help=help, notes=notes)
