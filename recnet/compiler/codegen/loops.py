"""This module prints elementwise statements as loops over vectors."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from recnet.compiler.codegen.function import Function, Origin
from recnet.compiler.codegen.spelling import is_padded_row
from recnet.compiler.ir.indices import product
from recnet.compiler.ir.statements import Loop, Statement, Write
from recnet.compiler.ir.terms import ONCE, Load, MemRef, Number, Op, Term, buffers
from recnet.compiler.tensors.layout import runs_across_rows, varies

_LONGEST_SUM, _MOST_SUMS = 64, 4
# A longer sum moves into a double after each `_BLOCK` vectors, before its own size rounds its terms away.
_LONGEST_FOLD, _BLOCK = 1024, 64
_COMBINED = {"max": "combine_max({}, {})", "mul": "{} * ({})"}
FOLDS = {
    "sum": ("0", "{} + {}"),
    "norm": ("0", "{} + {}"),
    "max": ("-INFINITY", "combine_max({}, {})"),
    "detached_max": ("-INFINITY", "above({}, {})"),
}


def print_loop(loop: Loop, code: Function) -> None:
    spell, domain = code.spell, loop.domain
    if runs_across_rows(loop) and not code.in_row:
        first, last = code.range_of(domain.scope)
        iterations = product(*(axis.count for axis in domain.axes))
        times = "" if iterations == 1 else f" * {spell.factor(iterations)}"
        size = f"({last} - {first}){times}" if times else f"{last} - {first}"
        code.line(f"{code.local('integer', 'size')} = {size}")

        def start(ref: MemRef, otherwise: str) -> str:
            return (
                f"b.{spell.buffer(ref.buffer)} + {first}{times}"
                if varies(ref)
                else spell.pointer(ref, otherwise)
            )

        _Body(loop, code, "size", varies, start).print()
    else:
        with code.each(loop):
            _Body(loop, code, spell.integer(loop.size), lambda ref: ref.size != 1, spell.pointer).print()


@contextmanager
def summing(group: Sequence[Statement], code: Function) -> Iterator[None]:
    """Sum in registers what all rows add to one short array, such as a bias's gradient, and store it once."""
    loops = [s for s in group if isinstance(s, Loop) and s.size != 1 and s.domain.scope is not ONCE]
    for write in (write for loop in loops for write in loop.effects if write.mode == "add"):
        ref, size = write.ref, write.ref.size
        is_short = isinstance(size, int) and 1 < size <= _LONGEST_SUM and len(code.sums) < _MOST_SUMS
        if is_short and not (varies(ref) or ref.guards or ref in code.sums):
            name = code.array((len(code.sums), size), "sums", cast(int, size))
            code.sums[ref] = name
            code.line(f"clear({name}, padded({size}))")
    yield
    for ref, name in code.sums.items():
        code.line(f"flush_sums({code.spell.address(ref)}, {name}, 1, {ref.size}, 0)")
    code.sums = {}


def name_shared_terms(loop: Loop, code: Function, j: str, load: Callable[[MemRef], str]) -> dict[Term, str]:
    """Compute once, into a variable, each term that the loop uses twice."""
    terms = _terms(loop)
    uses = Counter([*loop.inputs(), *(arg for term in terms if isinstance(term, Op) for arg in term.args)])
    named: dict[Term, str] = {}
    for term in terms:
        if uses[term] > 1 and not isinstance(term, Number):
            name = code.fresh("vec", len(named), f"t{len(named)}")
            code.line(f"{name} = {code.spell.vector(term, j, load, named)}")
            code.spells(loop, *operands(term, named))
            named[term] = name
    return named


def operands(term: Term, named: dict[Term, str]) -> Iterator[Term]:
    """The leaves of a term, but for those that lie in a term with a name."""
    if isinstance(term, Op) and term not in named:
        for arg in term.args:
            yield from operands(arg, named)
    elif not isinstance(term, Op):
        yield term


def _terms(loop: Loop) -> list[Term]:
    """The elementwise terms, operands first. Those inside an address are not among them."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for arg in term.args if isinstance(term, Op) else ():
                visit(arg)
            found[term] = None

    for write in loop.effects:
        visit(write.value)
    return list(found)


class _Body:
    """One pass over arrays of `size`. A reference that is not `long` is a scalar, to broadcast or fold."""

    def __init__(
        self,
        loop: Loop,
        code: Function,
        size: str,
        long: Callable[[MemRef], bool],
        start: Callable[[MemRef, str], str],
    ) -> None:
        self._loop, self._code, self._size, self._long, self._start = loop, code, size, long, start
        self._j = "0" if size == "1" else code.local("integer", "j")
        self._pointers: dict[MemRef, str] = {}

    def print(self) -> None:
        code, size, j, writes = self._code, self._size, self._j, self._loop.effects
        terms = _terms(self._loop)
        self._point([term.ref for term in terms if isinstance(term, Load)], "zeros")
        self._point([write.ref for write in writes], "sink")
        folded = [write for write in writes if size != "1" and not self._long(write.ref)]
        totals = {write: code.fresh("vec", ("total", number), "total") for number, write in enumerate(folded)}
        is_long = not isinstance(self._loop.size, int) or self._loop.size > _LONGEST_FOLD
        carries = {
            write: code.fresh("double", ("carry", number), "carry")
            for number, write in enumerate(folded)
            if is_long and write.fold in ("sum", "norm")
        }
        for write, total in totals.items():
            code.line(f"{total} = splat({FOLDS[write.fold][0]})")
        for carry in carries.values():
            code.line(f"{carry} = 0")
        with code.block("" if size == "1" else f"for j in range(vectors({size}))"):
            named = name_shared_terms(self._loop, code, j, self._load)
            for write in writes:
                value = code.spell.vector(write.value, j, self._load, named)
                if write in totals:
                    neutral, combined = FOLDS[write.fold]
                    trimmed = f"trim({value}, j, {size}, {neutral})"
                    code.line(f"{totals[write]} = {combined.format(totals[write], trimmed)}")
                else:
                    self._write(write, value)
                code.spells(self._loop, write.ref, *operands(write.value, named))
            with code.block(f"if (j + 1) & {_BLOCK - 1} == 0" if carries else ""):
                for write, carry in carries.items():
                    code.line(f"{carry} += fold_sum({totals[write]}, {size})")
                    code.line(f"{totals[write]} = splat(0)")
        for write, total in totals.items():
            sign, fold = "+=" if write.mode == "add" else "=", write.fold.replace("norm", "sum")
            carried = f"{carries[write]} + " if write in carries else ""
            code.line(f"{self._pointers[write.ref]}[0] {sign} {carried}fold_{fold}({total}, {size})")

    def _point(self, refs: list[MemRef], otherwise: str) -> None:
        code = self._code
        for ref in refs:
            if ref in self._pointers:
                continue
            start = code.sums.get(ref) or self._start(ref, otherwise)
            if " " in start or not isinstance(ref.buffer.slot, int):
                nth = sum(other.buffer is ref.buffer for other in self._pointers)
                name = code.fresh("reals", (ref.buffer, nth), code.spell.buffer(ref.buffer))
                address = buffers(ref.row, ref.offset, *ref.guards)
                lasting = not (self._loop.domain.axes or any(buffer.owned for buffer in address))
                code.point(name, start, Origin(self._loop, (ref,)), lasting=lasting)
                start = name
            self._pointers[ref] = start

    def _where(self, ref: MemRef) -> tuple[str, str]:
        """The suffix and the arguments of the functions that reach the present vector of `ref`."""
        where = f"{self._pointers[ref]}, {self._j}"
        return (
            ("", where)
            if is_padded_row(ref) or ref in self._code.sums
            else ("_part", f"{where}, {self._size}")
        )

    def _load(self, ref: MemRef) -> str:
        return (
            "load{}({})".format(*self._where(ref)) if self._long(ref) else f"splat({self._pointers[ref]}[0])"
        )

    def _write(self, write: Write, value: str) -> None:
        ref, adds = write.ref, write.mode == "add"
        if write.mode in _COMBINED:
            value = _COMBINED[write.mode].format(self._load(ref), value)
        if self._long(ref):
            suffix, where = self._where(ref)
            self._code.line(f"{'add_to' if adds else 'store'}{suffix}({where}, {value})")
        else:
            plain = isinstance(write.value, Number | Load) and write.mode not in _COMBINED
            scalar = value[6:-1] if plain and value.startswith("splat(") else f"first_lane({value})"
            self._code.line(f"{self._pointers[ref]}[0] {'+=' if adds else '='} {scalar}")
