"""The checks of a model, in order. Each goes on past a mistake, so that one run reports them all."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TypeVar

from recnet_dsl.analysis.histories import with_histories
from recnet_dsl.analysis.initialisers import find_initialisers
from recnet_dsl.analysis.layers import has_layers
from recnet_dsl.analysis.m_steps import closed_steps
from recnet_dsl.analysis.usage import with_uses
from recnet_dsl.checking import gaussian_rules, hiding, histories, lints, round_rules, rules, structure_rules
from recnet_dsl.checking.components import find_components
from recnet_dsl.checking.first_values import check_first_values
from recnet_dsl.checking.generation_rules import check_generator, generator_of
from recnet_dsl.checking.nil_rules import check_nil
from recnet_dsl.checking.operation_count import OperationCount
from recnet_dsl.declarations import Frontier, Signature, StructureClass, Variable
from recnet_dsl.diagnostics.report import Mistake, Report
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.declare import declare_header, declare_variables
from recnet_dsl.elaboration.default_statements import DefaultStatements
from recnet_dsl.elaboration.distributions import declared_name, support
from recnet_dsl.elaboration.edges import Written, declared_edges, equation_edges, start_edges
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.equations import always_computed, check_equation, check_penalty
from recnet_dsl.elaboration.labels import open_labels_in
from recnet_dsl.elaboration.overrides import check_overrides, written_in
from recnet_dsl.elaboration.parameters import declare_frontier, declare_parameters
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.sides import shape_declarations
from recnet_dsl.elaboration.starts import check_starts
from recnet_dsl.elaboration.values import Invalid
from recnet_dsl.network import expressions as e
from recnet_dsl.network.forcing import teacher_forced
from recnet_dsl.network.network import Equation, Network
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_statements
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Real

Statement = TypeVar("Statement", bound=syntax.Node)


class Checker:
    """The checker holds the state of one run of all the checks over one model."""

    def __init__(self, text: str, file: str, constants: Mapping[str, object]) -> None:
        self.text, self.report = text, Report(text, file)
        self.context = Context(self.report)
        self.statements = parse_statements(text, self.report)
        for statement in self.statements:
            self.context.declare(statement)
        self.header = self._find_header()
        self.context.generates = bool(self.header and self.header.generates)
        self.context.has_source = bool(self.context.generates and self.header and self.header.over)
        self.overrides = check_overrides(constants, self.context)
        self.elaborator = Elaborator(self.context, self.overrides)
        self.frontiers: dict[str, Span] = {}
        self.definitions: dict[str, tuple[syntax.Equation, syntax.Target]] = {}
        self.declared: dict[str, list[Written]] = {}
        self.faulty: set[str] = set()
        """The variables that have an edge with a mistake."""
        self.defaults = DefaultStatements(self.elaborator)
        self.operations = OperationCount()
        self.equations: dict[str, Equation] = {}
        self.starts: dict[str, Equation] = {}
        self.priors: dict[str, Equation] = {}
        self.penalties: list[Equation] = []

    def run(self) -> Network:
        self._declare()
        self._collect_definitions()
        self._require_definitions()
        edges_only = {name: edges for name, edges in self.declared.items() if name not in self.definitions}
        self.defaults.declare(edges_only)
        edges = self._define("input", "state")
        self.starts, default_starts = check_starts(self.elaborator, self._all(syntax.Start))
        for start in self.starts.values():
            edges += start_edges(self._counted(start), self.context)
        self._mark_hidden(edges)
        # Once it is known what is hidden, some outputs get a learned deviation.
        self.defaults.declare(edges_only)
        edges += self._define("output")
        edges.sort(key=lambda written: written.statement)
        penalty_edges = self._check_the_rest()

        rules.check_roles(edges + penalty_edges, self.context)
        if self.context.generates:
            check_generator(
                edges + penalty_edges, self.equations, self.penalties, self.frontiers, self.context
            )
        histories.check_histories(edges, self.context)
        conditional = hiding.conditional_states(edges, self.context)
        hiding.check_hidden(edges + penalty_edges, conditional, self.context)
        gaussian_rules.check_mixing(self.context)
        others = (*self.starts.values(), *self.priors.values(), *self.penalties)
        gaussian_rules.check_gaussian_reads(self.equations, others, self.context)
        components = find_components(edges, self.context)
        round_rules.check_round(components, self.equations, self.starts, self.penalties, self.context)
        for equation in (*self.equations.values(), *self.starts.values(), *self.penalties):
            structure_rules.check_nodes(equation, self.context)
            check_nil(equation, self.context)
        self.report.raise_errors()
        check_first_values((*self.equations.values(), *self.penalties), self.starts, self.context)
        self.report.raise_errors()

        all_edges = tuple(written.edge for written in edges + penalty_edges)
        lints.warn_unused(all_edges, self.context)
        lints.warn_dead_rules(self.elaborator.rule_spans, self.context)
        lints.warn_large(self._parameter_places(), self.context)
        lints.warn_idle(all_edges, self.frontiers, self.context)
        lints.warn_idle_rounds(all_edges, components, self.context)
        signature = replace(self._signature(edges), conditional=conditional)
        constants = written_in(self.overrides, dict(signature.constants), self.context)
        network = Network(
            self.text,
            self.report.file,
            signature,
            MappingProxyType({variable.name: variable for variable in signature.variables}),
            MappingProxyType({parameter.name: parameter for parameter in signature.parameters}),
            all_edges[: len(edges)],
            MappingProxyType(
                {name: self.equations[name] for name in self.context.variables if name in self.equations}
            ),
            MappingProxyType(self.priors),
            tuple(self.penalties),
            components,
            self.report.diagnostics,
            tuple(self.overrides.items()),
            (*constants, *default_starts, *self.defaults.rewrites()),
            MappingProxyType(self.starts),
        )
        if signature.generator:
            return _with_forcing(network)
        return _analysed(network, with_histories(network, self.context.never_nil))

    def _all(self, kind: type[Statement]) -> list[Statement]:
        return [statement for statement in self.statements if isinstance(statement, kind)]

    def _find_header(self) -> syntax.Header | None:
        headers, first = self._all(syntax.Header), next(iter(self.statements), None)
        self.context.header["name"] = headers[0].name.span if headers else Span(1, 1, 1, 2)
        for extra in headers[1:]:
            notes = [(headers[0].name.span, "the first is here")]
            self.report.add(
                Mistake("RN001", extra.name.span, "a file holds one model", "a second header", notes=notes)
            )
        if headers and first is not headers[0] and not isinstance(first, syntax.Broken):
            self.report.add(
                Mistake("RN001", headers[0].span, "the header must come first", help="move it to the top")
            )
        elif not headers and not any(b is first or b.word == "model" for b in self._all(syntax.Broken)):
            span = first.span if first else Span(1, 1, 1, 2)
            help = "open with a line such as `model Name over trees`"
            self.report.add(
                Mistake(
                    "RN001", span, "the model has no header" if first else "the model is empty", help=help
                )
            )
        return headers[0] if headers else None

    def _declare(self) -> None:
        context, elaborator = self.context, self.elaborator
        for symbol in context.symbols.values():
            if symbol.kind == "const":
                elaborator.definitions.get(symbol, symbol.span)
        if self.header:
            with self.report.attempt():
                declare_header(elaborator, self.header)
        for statement in shape_declarations(self.statements, context) if context.generates else ():
            self.statements.append(statement)
            context.declare(statement)
        declare_variables(elaborator, self._all(syntax.Variable))
        for parameter in self._all(syntax.Param):
            with self.report.attempt():
                declare_parameters(elaborator, parameter)
        for frontier in self._all(syntax.Frontier):
            for name in frontier.names:
                with self.report.attempt():
                    if name.text in self.frontiers:
                        raise _twice(name, f"the frontier of `{name.text}`", self.frontiers[name.text])
                    self.frontiers[name.text] = name.span
                    declare_frontier(elaborator, frontier, name)
        for broken in self._all(syntax.Broken):
            for text in broken.names if broken.word == "frontier" else ():
                if text in context.variables:
                    context.variables[text] = replace(context.variables[text], frontier=Frontier("constant"))

    def _collect_definitions(self) -> None:
        context = self.context
        for statement in self._all(syntax.Equation):
            for target in statement.targets:
                name = target.name
                if first := self.definitions.get(name.text):
                    self.report.add(_twice(name, f"`{name.text}`", first[1].name.span))
                    check_equation(self.elaborator, statement, target, Scope())
                else:
                    self.definitions[name.text] = statement, target
                    variable = context.variables.get(name.text)
                    random = statement.random or (variable is not None and variable.of_shape)
                    if variable and random and not (variable.many or always_computed(variable)):
                        # Where it is absent, a random input is summed out and never reads as zeros.
                        context.variables[name.text] = replace(variable, random=True, optional=False)
        self.declared, self.faulty = declared_edges(self.elaborator, self._all(syntax.Edge), self.definitions)

    def _require_definitions(self) -> None:
        context = self.context
        # The equation of a misspelt name is one mistake, not two.
        stray = [name for name in self.definitions if name not in context.symbols]
        for name, variable in context.variables.items():
            if variable.role == "input" or name in self.definitions:
                continue
            if name in self.declared:
                random = variable.role == "output" or isinstance(variable.type, Categorical)
                context.variables[name] = replace(variable, random=random and not always_computed(variable))
            elif (
                name not in self.faulty
                and name not in context.doubtful
                and not self.report.suggest(name, stray)
            ):
                forms = f"`{name}{'[k]' * variable.per_link} = ...`"
                forms += "" if always_computed(variable) else f" or `{name} ~ ...`"
                help = f"write {forms}, or give it edges: `edge ... -> {name}`"
                message = f"nothing defines the {variable.role} `{name}`"
                self.report.add(
                    Mistake(
                        "RN005", context.symbols[name].span, message, "no equation and no edge", help=help
                    )
                )

    def _define(self, *roles: str) -> list[Written]:
        """Check the equations of the variables with these roles, and give their edges."""
        context, edges = self.context, []
        for name, variable in context.variables.items():
            if variable.role not in roles:
                continue
            declared = self.declared.get(name, [])
            if name in self.definitions:
                equation = self._counted(check_equation(self.elaborator, *self.definitions[name], Scope()))
                self.equations[name] = equation
                complete = name not in self.faulty and name not in context.doubtful
                if variable.role != "input" or variable.random:
                    declared = equation_edges(equation, declared, complete, context)
            elif statement := self.defaults.equation(name):
                scope = Scope(generated=True)
                self.equations[name] = self._counted(
                    check_equation(self.elaborator, statement, statement.targets[0], scope)
                )
            edges += declared
        return edges

    def _counted(self, equation: Equation) -> Equation:
        self.operations.add(
            equation.value, f"the model {self.report.file}, with each `fn` and `let` expanded"
        )
        return equation

    def _mark_hidden(self, edges: list[Written]) -> None:
        context = self.context
        hidden = hiding.hidden_variables(edges, context)
        for name, variable in context.variables.items():
            learned = variable.frontier.kind in ("learned", "per position")
            if name in hidden and isinstance(variable.type, Real) and not variable.random:
                context.variables[name] = replace(variable, hidden=True, random=True)
                if self._is_sound(name):
                    self.equations[name] = hiding.as_exact_normal(self.equations[name])
            elif name in hidden:
                context.variables[name] = replace(variable, hidden=True)
            elif learned and isinstance(variable.type, Categorical) and self._is_sound(name):
                message = f"`{name}` is not hidden, so its frontier is one value and cannot be learned"
                help = f"name the value, or make `{name}` random with `~`"
                self.report.add(Mistake("RN004", self.frontiers[name], message, help=help))

    def _is_sound(self, name: str) -> bool:
        return name in self.equations and not isinstance(self.equations[name].value, Invalid)

    def _check_the_rest(self) -> list[Written]:
        """Check priors, penalties, and whatever nothing reads. Gives the edges into the penalties."""
        context, elaborator, edges = self.context, self.elaborator, []
        for name, (statement, written) in self.definitions.items():
            if name not in context.variables:
                self.priors[name] = self._counted(check_equation(elaborator, statement, written, Scope()))
        for penalty in self._all(syntax.Penalty):
            self.penalties.append(self._counted(check_penalty(elaborator, penalty)))
            edges += equation_edges(self.penalties[-1], [], True, context)
        for symbol in context.symbols.values():
            if symbol.kind == "let":
                elaborator.definitions.get(symbol, symbol.span)
        for symbol in context.symbols.values():
            if isinstance(symbol.statement, syntax.Fn) and symbol.name not in elaborator.definitions.expanded:
                with self.report.attempt():
                    elaborator.check_unused(symbol.statement)
        return edges

    def _parameter_places(self) -> dict[str, Span]:
        """The place of each parameter's declaration, in an order that the expanded model shares."""
        symbols, generated = self.context.symbols, self.defaults.places()
        places = {name: symbols[name].span for name in self.context.parameters if name in symbols}
        places |= {f"{name}.frontier": span for name, span in self.frontiers.items()}
        pairs = [(name, span) for name, span in places.items() if name not in generated] + list(
            generated.items()
        )
        return dict(
            sorted((pair for pair in pairs if pair[0] in self.context.parameters), key=lambda pair: pair[1])
        )

    def _signature(self, edges: list[Written]) -> Signature:
        context, definitions = self.context, self.elaborator.definitions
        assert self.header and context.structures
        constants = [
            (s.name, definitions.get(s, s.span)) for s in context.symbols.values() if s.kind == "const"
        ]
        variables = [_described(v, self.equations.get(name)) for name, v in context.variables.items()]
        equations = (*self.equations.values(), *self.starts.values(), *self.priors.values(), *self.penalties)
        roots = [equation.value for equation in equations]
        parameters = with_uses(context.parameters, context.variables, roots, self.priors)
        structures, generator = context.structures, generator_of(edges, context)
        if generator and not generator.by_height:
            structures = StructureClass("graphs", structures.outdegree if generator.sources else None)
        sides = {variable.name: variable.side for variable in variables}
        given = [eq.value for eq in equations if not generator or sides.get(eq.target) == "source"]
        facts = {expr.name for expr in e.walk(*given) if isinstance(expr, e.Fact)}
        return Signature(
            self.header.name.text,
            structures,
            tuple((name, value.value) for name, value in constants if isinstance(value, e.Constant)),
            tuple(variables),
            tuple(parameters[name] for name in self._parameter_places()),
            needs_supersource=bool(facts & {"supersource", "depth"})
            or any(v.at_supersource for v in variables),
            labels=open_labels_in(roots, context),
            generator=generator,
        )


def _described(variable: Variable, equation: Equation | None) -> Variable:
    """The variable, with what binding data and wording messages need to know of its equation."""
    if equation is None:
        return variable
    variable = replace(variable, line=equation.span.line)
    if variable.random:
        variable = replace(variable, declared=declared_name(equation.value))
    if variable.random and not isinstance(variable.type, Categorical):
        variable = replace(variable, support=support(equation.value))
    return variable


def _with_forcing(network: Network) -> Network:
    """A generator, with the network that fits it. Parameters are analysed as that one uses them."""
    forced = teacher_forced(network)
    roots = [equation.value for equation in (*forced.computations, *forced.priors.values())]
    parameters = with_uses(forced.parameters, forced.variables, roots, forced.priors)
    forced = _analysed(replace(forced, parameters=parameters), forced.variables)
    signature = replace(forced.signature, variables=network.signature.variables)
    return replace(network, signature=signature, parameters=forced.parameters, forced=forced)


def _analysed(network: Network, variables: Mapping[str, Variable]) -> Network:
    """The network, with what fitting needs in its signature, since a cached model has nothing else."""
    steps, anchors = closed_steps(network), find_initialisers(network)
    parameters = {
        name: replace(parameter, step=steps.get(name), anchor=anchors.get(name))
        for name, parameter in network.parameters.items()
    }
    causal = network.classification.causality != "non-causal"
    signature = replace(
        network.signature,
        variables=tuple(variables.values()),
        parameters=tuple(parameters.values()),
        causal=causal,
        layered=has_layers(network),
    )
    return replace(
        network,
        signature=signature,
        variables=MappingProxyType(dict(variables)),
        parameters=MappingProxyType(parameters),
    )


def _twice(name: syntax.Name, what: str, first: Span) -> Mistake:
    return Mistake(
        "RN003", name.span, f"{what} is defined twice", "again here", notes=[(first, "first here")]
    )
