"""Questions about how a statement's operands lie in memory, from one row to the next."""

from recnet.compiler.ir.indices import row_of
from recnet.compiler.ir.statements import Domain, Loop, Product
from recnet.compiler.ir.terms import (
    ONCE,
    Load,
    LoopIndex,
    MemRef,
    Number,
    Op,
    Part,
    Row,
    Setting,
    Term,
    subterms,
)
from recnet.compiler.tensors.primitives import ELEMENTWISE

_SMALL = 8


def varies(item: Part) -> bool:
    """Whether `item` can differ from one row, or one iteration of an axis, to the next."""
    return any(isinstance(part, Row | LoopIndex) for part in subterms(item))


def lies_side_by_side(ref: MemRef, domain: Domain) -> bool:
    """Whether a scalar's neighbour in memory is the next row's, so that a vector's lanes can hold rows."""
    return ref.buffer.size == 1 and ref == MemRef(ref.buffer, row_of(domain.scope, domain.axes), 0, 1)


def is_adjacent(term: Term, domain: Domain) -> bool:
    """Whether a scalar term reads only what is the same at all rows, or lies side by side for them."""
    if isinstance(term, Op):
        return all(is_adjacent(arg, domain) for arg in term.args)
    if isinstance(term, Load):
        return not varies(term.ref) or lies_side_by_side(term.ref, domain)
    return isinstance(term, Number | Setting)


def is_costly(term: Term) -> bool:
    """Whether a term has a primitive that is costly enough to be worth gathering rows into lanes."""
    return isinstance(term, Op) and (ELEMENTWISE[term.op].costly or any(map(is_costly, term.args)))


def runs_across_rows(loop: Loop) -> bool:
    """Whether a scalar statement can put a different row in each lane."""
    domain = loop.domain
    return (
        loop.size == 1
        and bool(domain.scope is not ONCE or domain.axes)
        and all(is_adjacent(write.value, domain) for write in loop.effects)
        and all(
            lies_side_by_side(w.ref, domain) or (w.mode == "add" and not varies(w.ref)) for w in loop.effects
        )
    )


def shares_matrices(product: Product) -> bool:
    """Whether many rows use the same matrices, so that it pays to pack them."""
    buffer = product.matrix.buffer
    shared = buffer.kind in ("param", "gradient") or (buffer.owned and buffer.scope is ONCE)
    return shared and product.domain.scope.root is not ONCE


def is_tiled(product: Product) -> bool:
    """Whether a product runs on many rows at once, in tiles. A small matrix is applied row by row."""
    return shares_matrices(product) and not all(isinstance(n, int) and n <= _SMALL for n in product.shape)
