"""A program as text, for people. docs/costs.md explains the notation."""

from collections import Counter
from collections.abc import Iterable, Iterator

from recnet.compiler.ir import statements as s
from recnet.compiler.ir import terms as t
from recnet.compiler.ir.indices import row_of

_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "pow": "**"},
    **{"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "and": "and", "or": "or"},
}
_MODES = {"set": "=", "add": "+=", "max": "max=", "mul": "*="}
_PRODUCTS = {"plain": "{} @ {}", "transposed": "transposed({}) @ {}", "outer": "outer({}, {})"}


def program_text(steps: Iterable[tuple[str, s.Program]]) -> Iterator[tuple[str, list[str]]]:
    """The text of each stage after each step. A buffer keeps its name from one step to the next."""
    printer = _Printer()
    for name, program in steps:
        yield name, ["".join(f"{line}\n" for line in printer.stage(stage)) for stage in program.stages]


class _Printer:
    def __init__(self) -> None:
        self._names: dict[object, str] = {}
        self._uses: Counter[tuple[type, str]] = Counter()

    def _name(self, thing: t.Buffer | t.Scope | t.Axis) -> str:
        """The printed name of a thing. The second of its kind with a given name gets the suffix `#2`."""
        if isinstance(thing, t.Buffer) and thing.primal:
            return f"d_{self._name(thing.primal)}"
        if isinstance(thing, t.Scope) and not thing.opened:
            return thing.name
        if thing not in self._names:
            self._uses[type(thing), thing.name] += 1
            count = self._uses[type(thing), thing.name]
            name = "".join(char if char.isprintable() else "?" for char in thing.name)
            self._names[thing] = name + f"#{count}" * (count > 1)
        return self._names[thing]

    def stage(self, stage: s.Stage) -> Iterator[str]:
        needs = [*stage.needs, *(f"not {flag}" for flag in stage.unless)]
        yield stage.purpose + f" when {' and '.join(needs)}" * bool(needs)
        if rounds := stage.rounds:
            steps = (f"{self._name(each.state)} = {self._name(each.following)}" for each in rounds.carried)
            times = "until stable" if rounds.unsettled else f"{self._term(rounds.count)} times"
            yield f"  rounds: {times}, each ending in {', '.join(steps)}"
        for title, buffers in ("states", stage.states), ("cleared", stage.adjoints):
            if buffers:
                yield f"  {title}: {', '.join(map(self._name, buffers))}"
        for direction, routines in ("forward", stage.forward), ("backward", stage.backward):
            for routine in routines:
                order = routine.order + ", serial" * routine.serial + ", in the series" * routine.in_series
                yield f"  {direction} {routine.name}: over {routine.root.kind}, {order}"
                for statement in routine.statements:
                    lead = "  & " if statement in routine.joined else "    "
                    notes = [f"line {statement.line}"] * bool(statement.line)
                    notes += ["rows in lanes"] * (statement in routine.in_lanes)
                    text = f"{lead}{self._site(statement.domain)}{self._statement(statement)}"
                    yield text + f"  # {', '.join(notes)}" * bool(notes)

    def _site(self, domain: s.Domain) -> str:
        loops = [f"in {self._name(domain.scope)}"] * domain.scope.opened
        loops += [f"for {self._name(axis)} < {self._term(axis.count)}" for axis in domain.axes]
        return f"{' '.join(loops)}: " * bool(loops)

    def _statement(self, statement: s.Statement) -> str:
        term = self._term
        match statement:
            case s.Loop(_, size, effects):
                return "; ".join(self._write(write, size) for write in effects) + f"  <{term(size)}>"
            case s.Product(_, form, target, left, right, mode):
                value = _PRODUCTS[form].format(term(left), term(right))
                return f"{term(target)} {_MODES[mode]} {value}  <{' x '.join(map(term, statement.shape))}>"
            case s.Kernel(_, function, target, sources, sizes, _, mode):
                value = self._call(function.name, sources)
                return f"{term(target)} {_MODES[mode]} {value}  <{', '.join(map(term, sizes))}>"
            case s.SetIndex(_, target, value, mode):
                return f"{term(target)} {_MODES[mode]} {term(value)}"
            case s.Open(_, inner, condition):
                return f"open {inner.kind} {self._name(inner)} where {term(condition)}"
            case s.Require(_, condition, fault):
                return f"require {term(condition)} else fault {term(fault)}"
            case s.Score(_, total, value, structure):
                return f"score {total or 'for the gradient'}[{term(structure)}] += {term(value)}"
        return self._call(type(statement).__name__.lower(), statement.inputs())

    def _write(self, write: s.Write, size: t.IndexExpr) -> str:
        value = self._term(write.value)
        folded = write.ref.size == 1 and size != 1
        return f"{self._term(write.ref)} {_MODES[write.mode]} {f'{write.fold}({value})' if folded else value}"

    def _call(self, name: str, arguments: Iterable[t.Part]) -> str:
        return f"{name}({', '.join([self._term(argument) for argument in arguments])})"

    def _at(self, buffer: t.Buffer, row: t.IndexExpr) -> str:
        own = row == row_of(buffer.scope, buffer.axes) and buffer.scope is t.ONCE and not buffer.sparse
        return self._name(buffer) + ("" if own else f"[{self._term(row)}]")

    def _term(self, item: t.Part, nested: bool = False) -> str:
        match item:
            case int():
                return str(item)
            case t.Number(value):
                return repr(float(value))
            case t.Extent(name):
                return f"size({name if name.isidentifier() else repr(name)})"
            case t.Round():
                return "round"
            case t.Setting(name):
                return name
            case t.Row(thing) | t.LoopIndex(thing):
                return self._name(thing)
            case t.Entry(buffer, row):
                return self._at(buffer, row)
            case t.Load(inner) | t.FromIndex(inner):
                return self._term(inner, nested)
            case t.MemRef(buffer, row, offset, size, guards):
                whole = offset == 0 and size == buffer.size
                part = "" if whole else f"[{self._term(offset)} :+ {self._term(size)}]"
                return self._at(buffer, row) + part + "?" * bool(guards)
            case t.Calc(op, args) | t.Op(op, args):
                if op not in _INFIX or len(args) != 2:
                    return self._call(op, args)
                text = f"{self._term(args[0], True)} {_INFIX[op]} {self._term(args[1], True)}"
                return f"({text})" if nested else text
            case t.Mask(key, rate):
                return self._call("mask", (key, t.Number(rate)))
        return self._call(type(item).__name__.lower(), t.parts(item))
