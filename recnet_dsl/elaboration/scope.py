"""The surroundings of an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from recnet_dsl.diagnostics.report import Mistake, Note
from recnet_dsl.network.expressions import Expr, LinkPosition, Member
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Scope:
    names: Mapping[str, Expr] = field(default_factory=dict)
    """The arguments of the `fn` and the links of the reductions about it."""
    constant: str | None = None
    """A phrase such as "an axis" for what the expression is part of, if that must be constant."""
    live: bool = True
    """Whether it can be evaluated, which it cannot in a branch that a constant condition rules out."""
    call: Note | None = None
    """The outermost call of a `fn` that leads here."""
    generated: bool = False
    """Whether it is in a default local function, where no name of the user's hides a built-in."""
    rehearsal: bool = False
    """Whether the type of the result is unknown, as in a `fn` that nothing calls, or after a mistake."""
    density_of: Expr | None = None
    """In the body of a `distribution`, its value, of which `log_density` gives a term for each entry."""
    bound: tuple[LinkPosition | Member, ...] = ()
    """The links of the reductions about it, and of its equation. A `fn` keeps those of its call."""

    def under(self, link: LinkPosition | Member) -> "Scope":
        """The scope inside a reduction, or an equation per link, that binds `link`."""
        return replace(self, names={**self.names, link.link.name: link}, bound=(*self.bound, link))

    def require_variable(self, span: Span, what: str) -> None:
        """Refuse `what`, which is not constant, if only constants may stand here."""
        if self.constant:
            raise Mistake(
                "RN004", span, f"{self.constant} must be constant, and {what} is not", "not constant"
            )
