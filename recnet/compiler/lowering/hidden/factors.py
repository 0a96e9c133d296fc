"""The local factors of any model, for the runtime's junction tree or mean field.

The shape of a factor depends on the structure. So one stage records which vertices each factor reads, and the
runtime numbers their joint values; the next has a row for each of those *assignments*, and fills the tables.
Run backwards from the posterior weights of the tables' entries, the second stage gives the gradient.
"""

from collections.abc import Callable, Iterator
from hashlib import sha256

from recnet.compiler.ir.indices import NIL, calc, exists, own_ref
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.statements import Record, Stage
from recnet.compiler.ir.terms import Axis, Entry, EntryNumber, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.lowering.observations import (
    allowed,
    averaging,
    exists_here,
    observation,
    predictions,
    width_of,
)
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import EACH_NODE, result_of, routines, score
from recnet.compiler.lowering.slots import ID
from recnet.compiler.methods import FactorKind, factor_kinds, is_drawn, switches_in
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.forcing import IN_TARGET
from recnet_dsl.network.shifts import NEUTRAL, Link

# What to do with the leaf of a distribution's `if`s, at the assignments that reach it. A component of a
# `Switch` comes with its share of the mixture.
Visit = Callable[["_Assignments", Context, e.Expr, Value], None]


def factor_stages(lowering: Lowering) -> Iterator[Stage]:
    factors = _Factors(lowering)
    yield Stage("result", ("ARGUMENTS",), routines(lowering.slots, "arguments", EACH_NODE, factors.record))
    yield Stage("score", ("FACTORS",), routines(lowering.slots, "factors", EACH_NODE, factors.fill))
    yield Stage(
        "result",
        ("MARGINAL_OUTPUTS",),
        routines(lowering.slots, "marginal_outputs", EACH_NODE, factors.predict),
    )


class _Factors:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self._network = lowering, lowering.network
        self.hidden = [variable for variable in self._network.variables.values() if variable.hidden]
        self._kinds = factor_kinds(self._network)
        self._variables = list(dict.fromkeys(kind.variable for kind in self._kinds))

    def record(self, nodes: Context) -> None:
        """Record a row for each factor, and one for each vertex or draw that the factor reads."""
        for kind in self._kinds:
            with nodes.builder.about(kind.variable.name, self._line(kind.variable)):
                context = nodes.branch(exists_here(self.lowering, kind.variable, nodes), "supersource")
                if (instance := self._instances(kind, context)) is None:
                    continue
                head = kind.number, Entry(ID, nodes.node), _iteration(kind, instance)
                instance.emit(Record(instance.here, (*head, NIL, NIL, 1), line=nodes.builder.line))
                for read, links in kind.reads:
                    inner: Context | None = instance
                    for link in links:
                        inner = inner and self.lowering.reductions.each(link, inner)
                    if inner:
                        variable = self._network.variables[read.variable]
                        fields = *head, self.hidden.index(variable), *self.locate(read, inner)[1:]
                        inner.emit(Record(inner.here, fields, line=nodes.builder.line))

    def locate(self, read: e.Read, context: Context) -> tuple[IndexExpr, IndexExpr, IndexExpr]:
        """The node that a read reaches; a key; and the position of the step that found no node.

        The key is the node's number in the data set; or, below -1, names the draw from a learned frontier.
        """
        variable = self._network.variables[read.variable]
        node, stop = self.lowering.reads.walk(
            read.shift, context, stops=variable.frontier.kind == "per position"
        )
        if self.lowering.slots.paired and read.shift.steps:
            # The links of a source are not to join factors: they may be many, or loops.
            in_target = self.lowering.reads.read(IN_TARGET.name, NEUTRAL, context)
            assert not isinstance(in_target, Value)
            node = calc("select", calc("eq", in_target, 1), node, NIL)
        draw = calc("sub", -2, path_code(read, context)) if is_drawn(variable) else NIL
        return node, calc("select", exists(node), Entry(ID, node), draw), stop

    def fill(self, nodes: Context) -> None:
        for variable in self._variables:
            with nodes.builder.about(variable.name, self._line(variable)):
                if variable.role == "output":
                    self._fill_output(variable, nodes)
                elif variable.role == "input":
                    # The likelihood conditions on an input where it is observed.
                    present = observation(self.lowering, variable, nodes)[0]
                    self._visit(variable, nodes.branch(calc("not", present), "absent"), self._fill_transition)
                    width = width_of(self.lowering, variable)
                    self._fill_with_ones(variable, nodes.branch(present, "observed"), width)
                else:
                    self._visit(variable, nodes, self._fill_transition)

    def predict(self, nodes: Context) -> None:
        """Emit each output's posterior mean.

        Each of an output's factors reads all its hidden parents, so their weights sum to the posterior.
        """
        for kind in self._kinds:
            if (variable := kind.variable).role != "output":
                continue
            with nodes.builder.about(variable.name, self._line(variable)):
                for here, mean in predictions(self.lowering, variable, nodes):
                    if instance := self._instances(kind, here):
                        average = averaging(self.lowering, variable)
                        total = here.new(here.here, "moments", average.width)
                        here.assign(here.here, total, Value(number(0).term, average.width))
                        rows = _Assignments(self, kind, instance)
                        context = rows.context
                        context.assign(
                            context.here, total, context.apply("mul", mean(context), rows.seeds(1)), "add"
                        )
                        result = result_of(self.lowering.slots, variable, here, average.result_size)
                        here.assign(here.here, result, average.mean(here, arrays.loaded(total)), "add")

    def _fill_transition(self, rows: "_Assignments", context: Context, leaf: e.Expr, share: Value) -> None:
        share = context.apply("mul", share, rows.chance_of_draws())
        rows.add(context, context.apply("mul", self._mean(rows.kind.variable, context, leaf), share))

    def _fill_output(self, variable: Variable, nodes: Context) -> None:
        present, value = observation(self.lowering, variable, nodes)
        observed = nodes.branch(present, "observed")

        def add_density(rows: _Assignments, context: Context, leaf: e.Expr, _: Value) -> None:
            logs = context.stored(densities.log_density(self.lowering, leaf, value, context))
            for inner, zero, rest in densities.at_zeros(self.lowering, leaf, value, logs, context):
                slope = inner.apply("capped_exp", inner.apply("add", rows.log_slope(inner), rest))
                score(inner, None, inner.apply("mul", zero, slope))
            rows.add(context, logs)

        def add_chance(rows: _Assignments, context: Context, leaf: e.Expr, share: Value) -> None:
            chances = context.apply("mul", self._mean(variable, context, leaf), values)
            rows.add(context, context.apply("mul", context.fold("sum", chances), share))

        if self._kind(variable, None).logarithmic:
            self._visit(variable, observed, add_density)
        else:
            values = allowed(self.lowering, variable, observed)
            self._visit(variable, observed, add_chance)
            self._fill_with_ones(variable, nodes.branch(calc("not", present), "absent"), 1)

    def _fill_with_ones(self, variable: Variable, context: Context, width: IndexExpr) -> None:
        rows = _Assignments(self, self._kind(variable, None), context)
        rows.add(rows.context, Value(number(1).term, width))

    def _mean(self, variable: Variable, context: Context, leaf: e.Expr) -> Value:
        size = width_of(self.lowering, variable)
        if isinstance(leaf, e.Switch):
            return Mixture(self.lowering, leaf, context).probs(context)
        if variable.random:
            return densities.mean(self.lowering, leaf, size, context)
        code = Value(from_index(self.lowering.integer(leaf, context)), 1)
        return context.apply("eq", Value(EntryNumber(), size), code)

    def _visit(self, variable: Variable, context: Context, visit: Visit, expr: e.Expr | None = None) -> None:
        """Take the branches that the data decides, then those that each assignment does."""
        lowering = self.lowering
        expr = unnamed(expr or self._network.equations[variable.name].value)
        if isinstance(expr, e.If) and not lowering.analysis.hidden[expr.condition]:
            for inner, branch in self._branches(expr, context):
                self._visit(variable, inner, visit, branch)
            return
        if not isinstance(expr, e.Switch):
            rows = _Assignments(self, self._kind(variable, None), context)
            for inner, leaf in self._leaves(expr, rows.context):
                if isinstance(leaf, e.Switch):
                    Mixture(lowering, leaf, inner)  # It reports an empty range, where no component could.
                else:
                    visit(rows, inner, leaf, number(1))
        for switch in switches_in(expr):
            self._visit_components(variable, context, visit, expr, switch)

    def _visit_components(
        self, variable: Variable, context: Context, visit: Visit, expr: e.Expr, switch: e.Switch
    ) -> None:
        lowering, kind = self.lowering, self._kind(variable, switch)
        # The sum of the weights is taken once per node, unless it depends on the assignment.
        mixture = Mixture(lowering, switch, context) if expr is switch else None
        if (instance := self._instances(kind, context)) is None:
            return
        normaliser = None
        if not lowering.analysis.hidden[switch.weight]:
            assert instance.outer
            normaliser = (mixture or Mixture(lowering, switch, instance.outer)).normaliser
        rows = _Assignments(self, kind, instance)
        for inner, leaf in self._leaves(expr, rows.context):
            if leaf is switch:
                here = Mixture(lowering, switch, inner)
                visit(
                    rows, inner, leaf, inner.apply("mul", here.weight(inner), normaliser or here.normaliser)
                )

    def _branches(self, expr: e.If, context: Context) -> Iterator[tuple[Context, e.Expr]]:
        condition = self.lowering.condition(expr, context)
        for name, holds, branch in (
            ("then", condition, expr.then),
            ("otherwise", calc("not", condition), expr.otherwise),
        ):
            if holds != 0:
                yield context.branch(holds, name), branch

    def _leaves(self, expr: e.Expr, context: Context) -> Iterator[tuple[Context, e.Expr]]:
        if isinstance(expr := unnamed(expr), e.If) and switches_in(expr):
            for inner, branch in self._branches(expr, context):
                yield from self._leaves(branch, inner)
        else:
            yield context, expr

    def _instances(self, kind: FactorKind, context: Context) -> Context | None:
        return self.lowering.reductions.each(kind.switch.link, context) if kind.switch else context

    def _kind(self, variable: Variable, switch: e.Switch | None) -> FactorKind:
        return next(kind for kind in self._kinds if kind.variable is variable and kind.switch is switch)

    def _line(self, variable: Variable) -> int:
        return self._network.equations[variable.name].span.line


class _Assignments:
    """A scope with a row for each joint value of the variables that one kind of factor reads."""

    def __init__(self, factors: _Factors, kind: FactorKind, instances: Context) -> None:
        self._factors, self.kind = factors, kind
        found = calc("factor_of", Entry(ID, instances.node), kind.number, _iteration(kind, instances))
        self._factor = instances.store_index(found, "factor", instances.here)
        axis = Axis("joint", calc("assignment_count", self._factor))
        rows = instances.ragged("assignment", "assignments", axis, 1)
        self._joint = rows.store_index(LoopIndex(axis), "joint", rows.here)
        self._row = rows.store_index(calc("table_row", self._factor, self._joint), "row", rows.here)
        self.context = rows.supposing(self._value)

    def _value(self, read: e.Read, context: Context) -> IndexExpr:
        variable = self._factors.lowering.network.variables[read.variable]
        node, key, _ = self._factors.locate(read, context)
        value = calc("argument", self._factor, self._joint, self._factors.hidden.index(variable), key)
        if not is_drawn(variable):
            frontier = self._factors.lowering.reads.settled_frontier(variable)
            value = calc("select", exists(node), value, frontier)
        return context.store_index(value, variable.name)

    def chance_of_draws(self) -> Value:
        """The probability of the values drawn from learned frontiers. Adding to one row sums them out."""
        context, slots, chance = self.context, self._factors.lowering.slots, number(1)
        for index, variable in enumerate(self._factors.hidden):
            if is_drawn(variable) and any(read.variable == variable.name for read, _ in self.kind.reads):
                axis = Axis("draw", slots.extent("most draws"))
                inner, by_position = context.under(axis), int(variable.frontier.kind == "per position")
                at = inner.store_index(
                    calc("draw_entry", self._factor, self._joint, index, LoopIndex(axis), by_position)
                )
                frontier = arrays.loaded(own_ref(slots.params[f"{variable.name}.frontier"]))
                drawn = arrays.view(inner, frontier, at, 1, at)
                factor = inner.apply("add", drawn, Value(from_index(calc("lt", at, 0)), 1))
                product = context.new(context.here, "chance")
                context.assign(context.here, product, number(1))
                inner.assign(inner.here, product, factor, "mul")
                chance = context.apply("mul", chance, arrays.loaded(product))
        return chance

    def seeds(self, size: IndexExpr) -> Value:
        return arrays.loaded(self._in("seeds", size))

    def log_slope(self, context: Context) -> Value:
        """The log of the derivative with respect to a density of zero.

        The runtime leaves it in the density's entry of the table, where it stays until `add`.
        """
        return context.stored(
            context.apply("stop_gradient", arrays.loaded(self._in("tables", 1))), "log_slope"
        )

    def add(self, context: Context, value: Value) -> None:
        value = context.stored(value)
        # The runtime tells an entry that nothing has filled by its being -0.
        entries = value if self.kind.logarithmic else context.apply("abs", value)
        context.assign(context.here, self._in("tables", value.size), entries, "add")
        score(context, None, context.fold("sum", context.apply("mul", value, self.seeds(value.size))))

    def _in(self, what: str, size: IndexExpr) -> MemRef:
        return MemRef(self._factors.lowering.slots.array(what, 1, what=what), 0, self._row, size)


def _iteration(kind: FactorKind, context: Context) -> IndexExpr:
    """The code that tells apart the components of one node's `Switch`, or 0 for a plain factor."""
    return _link_code(kind.switch.link, context) if kind.switch else 0


def _link_code(link: Link, context: Context) -> IndexExpr:
    binding = context.bindings[link]
    return binding.entry if link.range == "parents" else binding.position


def path_code(read: e.Read, context: Context) -> IndexExpr:
    """A hash of a path, the same however it is spelled: `q1^-1`, or `q[k]^-1` at the first position."""
    constant = 0
    varying: IndexExpr = 0
    for index, step in enumerate(read.shift.steps):
        weight = 2**26 + int.from_bytes(sha256(str(index).encode()).digest()[:3])
        constant += weight * {"parent": 1, "elder": 2**33 + 1, "previous": 2**34 + 1}.get(step.to, 0)
        if isinstance(step.position, Link):
            varying = calc("add", varying, calc("mul", _link_code(step.position, context), 2 * weight))
        else:
            constant += 2 * weight * (step.position or 0)
    return calc("add", varying, constant % 2**61)
