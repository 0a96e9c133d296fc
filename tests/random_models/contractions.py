"""Random equations of a cycle `until stable`, which settle whatever the parameters and the structure."""

from dataclasses import replace

from tests.random_models.discrete import CONDITION
from tests.random_models.reads import along, random_read
from tests.random_models.terms import Term, fill

GENTLE = ("tanh($)", "sin($)", "relu($)", "abs($)", "softplus($)", "(0.75 * dropout($, 0.25))", "(-$)")
JOINS = (
    "(($ + $) / 2)",
    "(($ - $) / 2)",
    "max($, $)",
    "((tanh($) * cos($)) / 2)",
    "(($ + stop_gradient($)) / 2)",
)


class Contractions:
    """No entry of a term changes by more than the most that an entry of the `known` states does.

    An equation is sure to read `source`, and its own state in `direction`. Its coefficients and conditions
    come from a scope outside the cycle.
    """

    def __init__(self, expressions, known, source, direction):
        self.draft, self.expressions = expressions.draft, expressions
        self.known, self.source, self.direction = known, source, direction

    def value(self, state, scope):
        """The right side of an equation, which shrinks each change to less than two thirds."""
        draft, shape = self.draft, state.shape
        term = self._term(shape, scope, self.source)
        if draft.chance(0.4):
            term = fill(draft.choice(JOINS), term, self._term(shape, scope, draft.choice(self.known)))
        if self.direction != "flat":
            link, body = self.expressions.link(scope, "children" if self.direction == "up" else "parents")
            own = f"{draft.pick(mean=1, max=1)}({link}: {along(*body.links[-1])} {state.name})"
            term = fill(f"(($ + {own}) / 2)", term)
        return fill("tanh($ + 0.6 * $)", self.expressions.term(shape, scope.deeper()), term)

    def _term(self, shape, scope, source):
        draft, expressions, inner = self.draft, self.expressions, scope.deeper()
        draft.spend()
        if source.per_link and not scope.local:
            return expressions.term(shape, inner)
        needs_link = source.per_link and not scope.links
        needs_node = not (scope.local or scope.node_links or source.per_structure)
        deep, at_nodes = scope.depth > 0, not (source.per_link or source.per_structure)
        way = draft.pick(
            read=2 * (not (needs_link or needs_node)),
            unary=deep,
            branch=deep / 2,
            linked=6 * (needs_link or (scope.local and not source.per_structure)) / 20 ** len(scope.links),
            pooled=needs_node or (draft.pools and at_nodes and not scope.node_links) / 2,
        )
        if way == "read":
            term = self._read(shape, scope, source)
        elif way == "unary":
            term = fill(draft.form(GENTLE), self._term(shape, inner, source))
        elif way == "branch":
            branches = self._term(shape, inner, source), expressions.term(shape, inner)
            term = fill("(if $ then $ else $)", expressions.term(CONDITION, inner), *branches)
        else:
            link, body = expressions.link(scope) if way == "linked" else expressions.node_link(scope)
            op, value = draft.pick(mean=3, max=1, attend=1, sum=2), self._term(shape, body, source)
            forms = {"sum": f"(sum({link}: $) / (1 + sum({link}: 1)))", "attend": f"attend({link}: $, $)"}
            score = [expressions.term((), body)] if op == "attend" else []
            term = fill(forms.get(op, f"{op}({link}: $)"), *score, value)
        return Term((term,), ("contraction", shape))

    def _read(self, shape, scope, source):
        draft = self.draft
        read = random_read(draft, replace(scope, settled=(source,), members=()), lambda v: True).text
        if source.shape == shape and draft.chance(0.3):
            return fill(read)
        weights = self.expressions.term((*shape, *source.shape), scope.deeper())
        if not source.shape:
            return fill(f"(tanh($) * {read})", weights)
        return fill(f"(tanh($) @ {read} / {source.shape[0]})", weights)
