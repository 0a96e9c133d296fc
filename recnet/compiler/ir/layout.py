"""How the places of a statement lie in memory, as its rows go by."""

from recnet.compiler.ir.statements import Site
from recnet.compiler.ir.terms import Load, Number, Op, Part, Place, Row, Setting, Term, Turn, subterms
from recnet.compiler.ir.wholes import row_of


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
