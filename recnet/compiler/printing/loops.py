"""Elementwise statements, as loops over vectors."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from recnet.compiler.ir.layout import runs_across_rows, varies
from recnet.compiler.ir.statements import Loop, Statement, Write
from recnet.compiler.ir.terms import ONCE, Load, Number, Op, Place, Term, buffers
from recnet.compiler.ir.wholes import product
from recnet.compiler.printing.function import Function, Origin
from recnet.compiler.printing.terms import is_padded_row

_LONGEST_SUM, _MOST_SUMS = 64, 4
# A longer sum moves into a double after each `_BLOCK` vectors, before its own size rounds its terms away.
_LONGEST_FOLD, _BLOCK = 1024, 64
_COMBINED = {"max": "vmax({}, {})", "mul": "{} * ({})"}
FOLDS = {
    "sum": ("0", "{} + {}"),
    "norm": ("0", "{} + {}"),
    "max": ("-INFINITY", "vmax({}, {})"),
    "peak": ("-INFINITY", "above({}, {})"),
}


def print_loop(loop: Loop, code: Function) -> None:
    spell, site = code.spell, loop.site
    if runs_across_rows(loop) and not code.in_row:
        first, last = code.range_of(site.scope)
        turns = product(*(axis.count for axis in site.axes))
        times = "" if turns == 1 else f" * {spell.factor(turns)}"
        size = f"({last} - {first}){times}" if times else f"{last} - {first}"
        code.line(f"{code.local('whole', 'size')} = {size}")

        def start(place: Place, otherwise: str) -> str:
            return (
                f"b.{spell.buffer(place.buffer)} + {first}{times}"
                if varies(place)
                else spell.pointer(place, otherwise)
            )

        _Body(loop, code, "size", varies, start).print()
    else:
        with code.each(loop):
            _Body(loop, code, spell.whole(loop.size), lambda place: place.size != 1, spell.pointer).print()


@contextmanager
def summing(group: Sequence[Statement], code: Function) -> Iterator[None]:
    """What all rows add to one short array, such as a bias's gradient, adds up in registers first."""
    loops = [s for s in group if isinstance(s, Loop) and s.size != 1 and s.site.scope is not ONCE]
    for write in (write for loop in loops for write in loop.effects if write.mode == "add"):
        place, size = write.place, write.place.size
        is_short = isinstance(size, int) and 1 < size <= _LONGEST_SUM and len(code.sums) < _MOST_SUMS
        if is_short and not (varies(place) or place.guards or place in code.sums):
            name = code.array((len(code.sums), size), "sums", cast(int, size))
            code.sums[place] = name
            code.line(f"clear({name}, padded({size}))")
    yield
    for place, name in code.sums.items():
        code.line(f"flush_sums({code.spell.address(place)}, {name}, 1, {place.size}, 0)")
    code.sums = {}


def name_shared_terms(loop: Loop, code: Function, j: str, load: Callable[[Place], str]) -> dict[Term, str]:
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
    """One pass over arrays of `size`. A place that is not `long` is a scalar: broadcast, or folded into."""

    def __init__(
        self,
        loop: Loop,
        code: Function,
        size: str,
        long: Callable[[Place], bool],
        start: Callable[[Place, str], str],
    ) -> None:
        self._loop, self._code, self._size, self._long, self._start = loop, code, size, long, start
        self._j = "0" if size == "1" else code.local("whole", "j")
        self._pointers: dict[Place, str] = {}

    def print(self) -> None:
        code, size, j, writes = self._code, self._size, self._j, self._loop.effects
        terms = _terms(self._loop)
        self._point([term.place for term in terms if isinstance(term, Load)], "zeros")
        self._point([write.place for write in writes], "sink")
        folded = [write for write in writes if size != "1" and not self._long(write.place)]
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
                code.spells(self._loop, write.place, *operands(write.value, named))
            with code.block(f"if (j + 1) & {_BLOCK - 1} == 0" if carries else ""):
                for write, carry in carries.items():
                    code.line(f"{carry} += fold_sum({totals[write]}, {size})")
                    code.line(f"{totals[write]} = splat(0)")
        for write, total in totals.items():
            sign, fold = "+=" if write.mode == "add" else "=", write.fold.replace("norm", "sum")
            carried = f"{carries[write]} + " if write in carries else ""
            code.line(f"{self._pointers[write.place]}[0] {sign} {carried}fold_{fold}({total}, {size})")

    def _point(self, places: list[Place], otherwise: str) -> None:
        code = self._code
        for place in places:
            if place in self._pointers:
                continue
            start = code.sums.get(place) or self._start(place, otherwise)
            if " " in start:
                nth = sum(other.buffer is place.buffer for other in self._pointers)
                name = code.fresh("reals", (place.buffer, nth), code.spell.buffer(place.buffer))
                address = buffers(place.row, place.offset, *place.guards)
                lasting = not (self._loop.site.axes or any(buffer.owned for buffer in address))
                code.point(name, start, Origin(self._loop, (place,)), lasting=lasting)
                start = name
            self._pointers[place] = start

    def _where(self, place: Place) -> tuple[str, str]:
        """The suffix and the arguments of the functions that reach the present vector of a place."""
        where = f"{self._pointers[place]}, {self._j}"
        return (
            ("", where)
            if is_padded_row(place) or place in self._code.sums
            else ("_part", f"{where}, {self._size}")
        )

    def _load(self, place: Place) -> str:
        return (
            "load{}({})".format(*self._where(place))
            if self._long(place)
            else f"splat({self._pointers[place]}[0])"
        )

    def _write(self, write: Write, value: str) -> None:
        place, adds = write.place, write.mode == "add"
        if write.mode in _COMBINED:
            value = _COMBINED[write.mode].format(self._load(place), value)
        if self._long(place):
            suffix, where = self._where(place)
            self._code.line(f"{'add_to' if adds else 'store'}{suffix}({where}, {value})")
        else:
            plain = isinstance(write.value, Number | Load) and write.mode not in _COMBINED
            scalar = value[6:-1] if plain and value.startswith("splat(") else f"first_lane({value})"
            self._code.line(f"{self._pointers[place]}[0] {'+=' if adds else '='} {scalar}")
