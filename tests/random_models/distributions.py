"""Random distributions, for outputs and for hidden states."""

from dataclasses import replace

from tests.random_models.reads import random_read
from tests.random_models.terms import Term, fill, join

# A `Switch` needs a link, so most ranges stand under a condition.
EMPTY = {"children": ("leaf", "outdegree == 0"), "parents": ("indegree == 0", "supersource")}


class Distributions:
    def __init__(self, expressions):
        self.draft, self.expressions = expressions.draft, expressions

    def distribution(self, variable, family, scope):
        """A distribution for a variable. `family` fixes the values of a real one."""
        draft, expressions = self.draft, self.expressions
        if scope.depth > 0 and draft.chance(0.2):
            term = expressions.either(scope, lambda branch: self.distribution(variable, family, branch))
        elif variable.kind == "categorical":
            term = self._classes(variable, scope)
        elif variable.kind == "count":
            term = fill("Poisson($)", self._argument("positive", (), scope))
        else:
            term = self._density(variable.shape, family, scope)
        return Term((term,), variable)

    def _classes(self, variable, scope):
        draft, expressions, shape = self.draft, self.expressions, (variable.axis,)
        over = self._range(scope)
        way = draft.pick(
            logits=3,
            probs=2,
            coin=3 * (variable.values == ("0", "1")),
            switch=(1 + 2 * variable.hidden) * bool(over),
        )
        if way == "coin":
            return self._density((), "Bernoulli", scope)
        if way == "logits":
            return fill("Categorical(logits = $)", self._informed(shape, scope))
        if way == "probs":
            return fill("Categorical($)", self._argument("simplex", shape, scope))
        link, body = expressions.link(scope, over)
        probs = self._argument("simplex", shape, body)
        weight = expressions.constrained("positive", (), body if draft.chance(0.3) else _seen(body))
        switch = fill("Switch($: $, $)", link, weight, probs)
        if over == "positions":
            return switch
        start = self._argument("simplex", shape, _seen(scope))
        return fill(f"(if {draft.choice(EMPTY[over])} then Categorical($) else $)", start, switch)

    def _range(self, scope):
        """What a `Switch` may run over here, if anything."""
        draft = self.draft
        if draft.kind == "nodes":
            return None
        if scope.direction == "down":
            return "parents"
        return draft.choice(["children"] + ["positions"] * bool(draft.outdegree))

    def _argument(self, kind, shape, scope):
        """A value of a `kind`, which is mostly a table's row where there are hidden variables to pick it."""
        if self.draft.chance(0.75) and (row := self._row(kind, shape, scope)):
            return row
        return self.expressions.constrained(kind, shape, scope)

    def _row(self, kind, shape, scope):
        draft = self.draft
        own = replace(scope, settled=()) if scope.component and draft.chance(0.85) else scope
        scopes = [own, *[scope] * draft.choice((0, 0, 1, 1, 2))]
        if not (reads := [read for each in scopes if (read := random_read(draft, each, lambda v: v.hidden))]):
            return None
        indices = [self.expressions.index_by(read) for read in reads]
        if draft.chance(0.3):
            indices.insert(draft.randrange(len(indices) + 1), self.expressions.index(replace(scope, depth=0)))
        texts, axes = zip(*indices, strict=True)
        return fill(f"{draft.parameter((*axes, *shape), kind)}[$]", join(texts))

    def _density(self, shape, family, scope):
        draft = self.draft
        spread = shape if draft.chance(0.6) else ()
        if family == "Bernoulli":
            form = draft.choice(("Bernoulli(logits = $)", "Bernoulli(sigmoid(tanh($)))"))
            return fill(form, self._informed(shape, scope))
        if family != "Normal":
            return fill(f"{family}($)", self._argument("positive", spread, scope))
        mean = self._informed(shape, scope)
        if shape and draft.chance(0.3):
            covariance = self._argument("covariance", shape * 2, scope)
            return fill("MultivariateNormal($, $)", mean, covariance)
        deviation = "1" if draft.chance(0.3) else self._argument("positive", spread, scope)
        return fill("Normal($, $)", mean, deviation)

    def _informed(self, shape, scope):
        """An expression that reads most real states, so that gradients flow through their equations."""
        term = self.expressions.term(shape, scope.deeper())
        if row := self._row("real", shape, scope):
            if self.draft.chance(0.25):
                return Term((row,), shape, term.plain)
            term = Term((fill("($ + $)", term, row),), shape, term.plain)
        for state in scope.settled:
            if state.role == "state" and state.kind == "real" and self.draft.chance(0.8):
                weights = self.draft.parameter((*shape, *state.shape))
                summand = fill(f"{weights} {'@' if state.shape else '*'} {state.name}")
                parts = [term, Term((summand,), shape, term.plain)]
                term = Term((fill("($ + $)", *parts),), shape, term.plain)
        return term


def _seen(scope):
    """Without the hidden variables."""
    return replace(scope, settled=tuple(v for v in scope.settled if not v.hidden), component=(), earlier=())
