"""The declarations of the C functions that a program calls, with the headers and texts that they need."""

from collections.abc import Iterator

from recnet.compiler.codegen.spelling import OPERATORS, Spelling
from recnet.compiler.ir.statements import Kernel, Program
from recnet.compiler.ir.terms import MemRef, Op, subterms
from recnet.compiler.tensors.primitives import ELEMENTWISE


def extern_lines(program: Program, spell: Spelling) -> Iterator[str]:
    statements = list(program.statements())
    terms = subterms(*(part for statement in statements for part in statement.inputs()))
    names = dict.fromkeys(term.op for term in terms if isinstance(term, Op) and term.op not in OPERATORS)
    primitives = [ELEMENTWISE[name] for name in names]
    kernels = {s.function.name: s for s in statements if isinstance(s, Kernel)}.values()

    headers = [*(each.header for each in primitives), *(each.function.header for each in kernels)]
    texts = [f'#include "{header}"' for header in dict.fromkeys(headers) if header]
    texts += [line for primitive in primitives for line in primitive.c.strip().splitlines()]
    declarations = [f"vec v{each.name}({', '.join(['vec'] * each.arity)})" for each in primitives]
    for each in kernels:
        types = [*map(_pointer, (each.target, *each.sources)), *["integer"] * len(each.sizes)]
        types += ["double*"] * (each.scratch != 0)
        declarations.append(f'void {spell.kernel(each)} "{each.function.name}"({", ".join(types)})')
    if declarations:
        yield "cdef extern from * nogil:"
        yield from (f"    {line}" for line in (['"""', *texts, '"""'] if texts else []))
        yield from (f"    {declaration} noexcept" for declaration in declarations)
        yield from ("", "")


def _pointer(ref: MemRef) -> str:
    return "integer*" if ref.buffer.bounds else "real*"
