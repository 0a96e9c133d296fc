"""How the places of a statement lie in memory, as its rows go by."""

from recnet.compiler.ir.primitives import COSTLY
from recnet.compiler.ir.statements import Loop, Product, Site
from recnet.compiler.ir.terms import ONCE, Load, Number, Op, Part, Place, Row, Setting, Term, Turn, subterms
from recnet.compiler.ir.wholes import row_of

_SMALL = 8


def varies(item: Part) -> bool:
    """Whether it can differ from one row, or one turn of an axis, to the next."""
    return any(isinstance(part, Row | Turn) for part in subterms(item))


def lies_side_by_side(place: Place, site: Site) -> bool:
    """Whether a scalar's neighbour in memory is the next row's, so that a vector's lanes can hold rows."""
    return place.buffer.size == 1 and place == Place(place.buffer, row_of(site.scope, site.axes), 0, 1)


def is_adjacent(term: Term, site: Site) -> bool:
    """Whether a scalar term reads only what is the same at all rows, or lies side by side for them."""
    if isinstance(term, Op):
        return all(is_adjacent(arg, site) for arg in term.args)
    if isinstance(term, Load):
        return not varies(term.place) or lies_side_by_side(term.place, site)
    return isinstance(term, Number | Setting)


def is_costly(term: Term) -> bool:
    """Whether it is worth gathering rows into lanes for."""
    return isinstance(term, Op) and (term.op in COSTLY or any(map(is_costly, term.args)))


def runs_across_rows(loop: Loop) -> bool:
    """Whether a scalar statement can put a different row in each lane."""
    site = loop.site
    return (
        loop.size == 1
        and bool(site.scope is not ONCE or site.axes)
        and all(is_adjacent(write.value, site) for write in loop.effects)
        and all(
            lies_side_by_side(w.place, site) or (w.mode == "add" and not varies(w.place))
            for w in loop.effects
        )
    )


def shares_matrices(product: Product) -> bool:
    """Whether many rows use the same matrices, so that it pays to pack them."""
    buffer = product.matrix.buffer
    shared = buffer.kind in ("param", "gradient") or (buffer.owned and buffer.scope is ONCE)
    return shared and product.site.scope.root is not ONCE


def is_tiled(product: Product) -> bool:
    """Whether rows take a product together, in tiles. With a small matrix, each takes it in passing."""
    return shares_matrices(product) and not all(isinstance(n, int) and n <= _SMALL for n in product.shape)
