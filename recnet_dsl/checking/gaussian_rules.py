"""The rules that keep inference on Gaussian states exact: RN109 and RN110."""

from collections.abc import Iterable, Mapping

from recnet_dsl.diagnostics.report import Mistake, Note, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.distributions import NORMALS, name_of
from recnet_dsl.elaboration.values import Invalid
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import laws
from recnet_dsl.network.folding import entries
from recnet_dsl.network.network import Equation
from recnet_dsl.types import Categorical

_LINEAR = ("add", "sub", "neg", "sum", "mean", "cumsum", "reshape", "transpose", "diag", "broadcast")
_PRODUCTS = ("mul", "outer", "matmul")
_SIGNS = {"pow": "**", "floordiv": "//", "mod": "%"}
_AFFINE = "a mean may add Gaussian states up, and multiply them by anything that reads none"


def check_mixing(context: Context) -> None:
    """Refuse a model with both Gaussian states and hidden categorical variables at nodes."""
    variables = context.variables.values()
    gaussian = [v.name for v in variables if v.gaussian and v.hidden]
    discrete = [v.name for v in variables if v.hidden and not (v.gaussian or v.per_structure)]
    if gaussian and discrete:
        message = (
            f"the model mixes the Gaussian {_named('state', gaussian)} "
            f"with the hidden categorical {_named('variable', discrete)}"
        )
        help = (
            "with both kinds at nodes, inference cannot be exact: "
            f"declare `{discrete[0]}` as a state `per structure`, or as an input with no distribution"
        )
        notes = [(context.symbols[gaussian[0]].span, "a Gaussian state")]
        place = context.symbols[discrete[0]].span
        context.report.add(Mistake("RN110", place, message, "hidden at each node", help=help, notes=notes))


def _named(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' * (len(names) > 1)} {listed(names, 'and')}"


def check_gaussian_reads(
    equations: Mapping[str, Equation], others: Iterable[Equation], context: Context
) -> None:
    """Check where `equations` read Gaussian states, and the deviations of 0 in those and in the `others`."""
    if not any(variable.gaussian for variable in context.variables.values()):
        return
    sound = {
        name: equation for name, equation in equations.items() if not isinstance(equation.value, Invalid)
    }
    normal = {name for name in sound if all(name_of(law) in NORMALS for law in laws(sound[name].value))}
    checker = _Reads({name for name in normal if context.variables[name].gaussian}, context)
    for name, equation in sound.items():
        checker.check(name, equation.value)
    for equation in others:
        checker.check_deviations(equation.value, exact=[])


class _Reads:
    """This records, for each expression whose value depends on a Gaussian state, one read of such a state."""

    def __init__(self, states: set[str], context: Context) -> None:
        self._states, self._context = states, context
        self._reads: dict[e.Expr, e.Read] = {}

    def check(self, name: str, value: e.Expr) -> None:
        variable, reads = self._context.variables[name], self._reads
        parts = list(e.walk(value))
        # A read through `nodes` has its own rule.
        own = [
            p
            for p in parts
            if isinstance(p, e.Read) and p.variable in self._states and not p.shift.over_nodes
        ]
        reads.update({read: read for read in own})
        for part in parts:
            # Whether a shift finds a node is a fact of the structure.
            is_structural = isinstance(part, e.IsNil) and isinstance(part.value, e.Read)
            if not is_structural and (read := self._first(part.operands())):
                reads[part] = read
        normals = [law for law in laws(value) if isinstance(law, e.Distribution) and law.family in NORMALS]
        self.check_deviations(value, exact=[law for law in normals if variable.gaussian or law in reads])
        # Any other hidden variable at nodes has its own mistake: its distribution, or that it is mixed in.
        is_class = variable.per_structure and isinstance(variable.type, Categorical)
        if not own or (variable.hidden and name not in self._states and not is_class):
            return
        if variable.random:
            self._check_law(name, value, own[0])
        elif variable.role == "state" and isinstance(variable.type, Categorical):
            message = (
                f"the categorical state `{name}` cannot depend on the Gaussian state `{own[0].variable}`"
            )
            help = "only the mean of a `Normal` or a `MultivariateNormal` can read a Gaussian state"
            self._refuse(own[0], own[0], message, help)

    def check_deviations(self, value: e.Expr, exact: list[e.Distribution]) -> None:
        """Refuse a deviation of 0, except in the distributions that may be `exact`."""
        for law in e.walk(value):
            if isinstance(law, e.Distribution) and law.family == "Normal" and law not in exact:
                deviation = law.args[1]
                if 0 in (entries(deviation) or ()):
                    message = "the `sd` of `Normal` must be positive, not 0"
                    help = (
                        "only a Gaussian state, or an output whose mean reads one, can have a deviation of 0"
                    )
                    self._context.report.add(Mistake("RN004", deviation.span, message, help=help))

    def _first(self, exprs: Iterable[e.Expr]) -> e.Read | None:
        return next((self._reads[expr] for expr in exprs if expr in self._reads), None)

    def _check_law(self, name: str, value: e.Expr, any_read: e.Read) -> None:
        pending, seen = [value], set()
        while pending:
            if (law := pending.pop()) in seen:
                continue
            seen.add(law)
            if isinstance(law, e.If):
                if read := self._reads.get(law.condition):
                    message = f"the condition that chooses the distribution of `{name}` reads {_state(read)}"
                    self._refuse(
                        law.condition, read, message, "a condition may read anything but a Gaussian state"
                    )
                pending += [law.otherwise, law.then]
            elif isinstance(law, e.Distribution) and law.family in NORMALS:
                self._check_normal(name, law)
            else:
                read = self._reads.get(law, any_read)
                message = f"`{name}` reads {_state(read)}, so its distribution cannot be `{name_of(law)}`"
                help = "only the mean of a `Normal` or a `MultivariateNormal` can read a Gaussian state"
                self._refuse(law, read, message, help)

    def _check_normal(self, name: str, law: e.Distribution) -> None:
        mean, spread = law.args
        if read := self._reads.get(spread):
            noun = "deviation" if law.family == "Normal" else "covariance"
            message = f"the {noun} of `{name}` reads {_state(read)}"
            help = f"a {noun} may read inputs, parameters and computed states, but no Gaussian state"
            self._refuse(read, read, message, help)
        bent: set[e.Expr] = set()
        for part in e.walk(mean):
            if bent.intersection(part.operands()):
                bent.add(part)
            elif part in self._reads and (problem := self._problem(part)):
                bent.add(part)
                label, read = problem
                message = f"the mean of `{name}` is not affine in {_state(read)}"
                self._refuse(part, read, message, _AFFINE, label)

    def _problem(self, expr: e.Expr) -> tuple[str, e.Read] | None:
        """Why `expr` is not affine although its operands are, and the read to blame."""
        reads, operands = self._reads, expr.operands()
        op = expr.function if isinstance(expr, e.Call) else getattr(expr, "op", "")
        if isinstance(expr, e.Contract) or op in _PRODUCTS:
            both = all(operand in reads for operand in operands)
            return ("both factors read a Gaussian state", reads[expr]) if both else None
        free: e.Expr | None = None
        if op in ("div", "solve"):
            free, role = (operands[1], "divisor") if op == "div" else (operands[0], "matrix")
        elif isinstance(expr, e.If):
            free, role = expr.condition, "condition"
        elif isinstance(expr, e.Index):
            free, role = expr.index, "index"
        elif isinstance(expr, e.Reduce) and op == "attend":
            free, role = expr.score, "score"
        if free:
            return (f"the {role} reads a Gaussian state", reads[free]) if free in reads else None
        if op in _LINEAR or isinstance(expr, e.Read | e.Named | e.Convert | e.Slice | e.Concat):
            return None
        if op in ("lt", "le", "gt", "ge", "eq", "ne"):
            return "a comparison is not affine", reads[expr]
        word = "dropout" if isinstance(expr, e.Dropout) else _SIGNS.get(op, op or "log_density")
        return f"`{word}` is not affine", reads[expr]

    def _refuse(self, expr: e.Expr, read: e.Read, message: str, help: str, label: str = "") -> None:
        notes: list[Note] = [(self._context.symbols[read.variable].span, "a Gaussian state")]
        self._context.report.add(Mistake("RN109", expr.span, message, label, help=help, notes=notes))


def _state(read: e.Read) -> str:
    return f"the Gaussian state `{read.variable}`"
