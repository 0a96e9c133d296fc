"""Sampling has a stage for each component that depends on a draw, and one for the results.

The states that depend on no draw are computed by the model's own stages.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recnet.compiler.ir.indices import NIL, calc, exists
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.statements import CFunction, Kernel, Stage
from recnet.compiler.ir.terms import ANY, STRUCTURES, Buffer, Entry, IndexExpr
from recnet.compiler.lowering.control import always, choose
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.factors import path_code
from recnet.compiler.lowering.observations import width_of
from recnet.compiler.lowering.reads import Reads, bounds_of
from recnet.compiler.lowering.routines import (
    EVERYWHERE,
    cases_of,
    data_row,
    report,
    routines,
    set_state,
)
from recnet.compiler.lowering.sampling.draws import Drawing
from recnet.compiler.lowering.sampling.evidence import hidden_or_drawn, observed_or_drawn
from recnet.compiler.methods import factor_kinds, has_gaussian_states, is_drawn
from recnet.compiler.tensors.context import Context, Value
from recnet.encoding.ancestry import Ancestry
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component
from recnet_dsl.network.shifts import NEUTRAL
from recnet_dsl.types import Real


def sampling_stages(lowering: Lowering, order: Ancestry) -> Iterator[Stage]:
    if not order.refusal:
        sampler = _Sampler(lowering, order)
        yield from map(sampler.component, order.components)
        yield Stage("result", ("SAMPLE",), routines(lowering.slots, "sample", EVERYWHERE, sampler.results))


class _Sampler:
    def __init__(self, lowering: Lowering, order: Ancestry) -> None:
        self._variables, self._history = lowering.network.variables, order.history
        self._equations, self._slots = lowering.network.equations, lowering.slots
        kinds = factor_kinds(lowering.network) if has_gaussian_states(lowering.network) else ()
        self._linear = {kind.variable.name for kind in kinds}
        self._numbers = {name: number for number, name in enumerate(self._variables)}
        self._reads = Reads(order.network, lowering.slots)
        self._reads.sightings = lowering.reads.sightings
        # Draws get their own buffers, so that nothing the passes learn of them changes the training code.
        drawn = {name: self._buffer(name) for component in order.components for name in component.states}
        self._reads.states, self._reads.needs = lowering.reads.states | drawn, ("SAMPLE",)
        self._lowering = lowering.reading(self._reads)
        self._lowering.network = order.network

    def _buffer(self, name: str) -> Buffer:
        state, variable = self._reads.states[name], self._variables[name]
        bounds = state.bounds and bounds_of(variable.type, nil=not variable.random)
        return replace(state, name=f"drawn_{name}", bounds=bounds)

    def component(self, component: Component) -> Stage:
        states = tuple(self._reads.states[name] for name in component.states)

        def fill(context: Context) -> None:
            for name, state in zip(component.states, states, strict=True):
                with context.builder.about(name, self._equations[self._history.get(name, name)].span.line):
                    set_state(context, state, self._value(self._variables[name], context))

        roots = [self._equations[name].value for name in component.states if name in self._equations]
        cases = cases_of(self._lowering.network, component, roots)
        name = "_".join(("sample", *component.states[:3]))
        return Stage("result", ("SAMPLE",), routines(self._slots, name, cases, fill), states=states)

    def results(self, context: Context) -> None:
        for name, variable in self._variables.items():
            belongs = variable.by_structure == (context.scope is STRUCTURES) and not variable.per_link
            if name in self._equations and belongs:
                with context.builder.about(name, self._equations[name].span.line):
                    known = name in self._reads.states
                    value = (
                        self._reads.read(name, NEUTRAL, context) if known else self._value(variable, context)
                    )
                    report(self._slots, variable, context, value)

    def _value(self, variable: Variable, context: Context) -> Value | IndexExpr:
        if variable.role != "input":
            return self._defined(variable, context)
        if variable.name in self._history:
            given = self._from_output(variable, context)
        else:
            given = self._reads.at_node(variable, context.node)
        if not variable.random:
            return given
        assert not isinstance(given, Value)
        within = bounds_of(variable.type, nil=False)
        return choose(context, exists(given), always(given), partial(self._defined, variable), 1, within)

    def _defined(self, variable: Variable, context: Context) -> Value | IndexExpr:
        if variable.hidden:
            return hidden_or_drawn(self._lowering, variable, context, partial(self._fresh, variable))
        if variable.random:
            return observed_or_drawn(self._lowering, variable, context, partial(self._fresh, variable))
        return self._fresh(variable, context)

    def _fresh(self, variable: Variable, context: Context) -> Value | IndexExpr:
        seed = Entry(self._slots.array("seed", 1, ANY, what="seed"), 0)
        key = calc("mix", calc("mix", seed, self._numbers[variable.name]), data_row(variable, context))
        # Each variable supposes for itself, so that even a shared `let` meets the frontier anew.
        context, expr = context.supposing(partial(self._hidden, key)), self._equations[variable.name].value
        if variable.random:
            return Drawing(self._lowering, variable, key, variable.name in self._linear).draw(expr, context)
        return self._lowering.lower(expr, context)

    def _hidden(self, reader: IndexExpr, read: e.Read, context: Context) -> Value | IndexExpr:
        """A hidden variable's draw. A learned frontier is drawn once for each path of the vertex `reader`."""
        variable = self._variables[read.variable]
        if is_drawn(variable):
            node, stop = self._reads.walk(read.shift, context, stops=variable.frontier.kind == "per position")
            key = calc("mix", calc("mix", reader, self._numbers[variable.name]), path_code(read, context))
            chances = self._reads.frontier(variable, width_of(self._lowering, variable), NIL, stop)
            there = always(Entry(self._reads.states[variable.name], node))
            beyond = partial(Drawing(self._lowering, variable, key).category, chances, read)
            return choose(context, exists(node), there, beyond, 1, bounds_of(variable.type, nil=False))
        return self._reads.read(variable.name, read.shift, context)

    def _from_output(self, variable: Variable, context: Context) -> Value | IndexExpr:
        """Read an autoregressive input from its output's draw. One may be a count and the other a real."""
        output = self._history[variable.name]
        value = self._reads.read(output, NEUTRAL, context)
        if not isinstance(value, Value):
            return Value(from_index(value), 1) if isinstance(variable.type, Real) else value
        if isinstance(variable.type, Real):
            return value
        source, ref = context.store(value), context.new(context.here, "count", 1, ANY)
        context.emit(
            Kernel(
                context.here,
                CFunction("as_counts", "draws.h"),
                ref,
                (source,),
                (1,),
                line=context.builder.line,
            )
        )
        count = Entry(ref.buffer, ref.row)
        reason = f"`{variable.name}` is a count, but its output gives a number that is none"
        context.require(exists(count), reason, self._equations[output].value.span.line)
        return count
