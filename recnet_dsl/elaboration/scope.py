"""The surroundings of an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recnet_dsl.diagnostics.report import Mistake, Note
from recnet_dsl.network.expressions import Expr
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Scope:
    names: Mapping[str, Expr] = field(default_factory=dict)
    """The arguments of the `fn` and the links of the reductions about it."""
    constant: str | None = None
    """What it is part of, if that has to be constant: "an axis", say."""
    live: bool = True
    """False in a branch that a constant condition rules out."""
    call: Note | None = None
    """The outermost call of a `fn` that leads here."""
    generated: bool = False
    """In a default local function, whose built-ins no name of the user's hides."""
    rehearsal: bool = False
    """Where the type of the result is not known: in a `fn` that nothing calls, or after a mistake."""
    in_density: bool = False
    """In the body of a `distribution`, where `log_density` gives a term for each entry."""

    def require_variable(self, span: Span, what: str) -> None:
        """Refuse `what`, which is not constant, if only constants may stand here."""
        if self.constant:
            raise Mistake(
                "RN004", span, f"{self.constant} must be constant, and {what} is not", "not constant"
            )
