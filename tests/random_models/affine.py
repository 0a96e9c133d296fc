"""Random normal distributions whose means are affine in Gaussian states."""

from dataclasses import replace

from tests.random_models.discrete import CONDITION
from tests.random_models.reads import random_read
from tests.random_models.terms import Term, fill, join


class Affine:
    """`scope` says what a coefficient may read, and `hidden`, a scope too, which Gaussian states may be read.

    Coefficients are bounded, so that no variance grows out of reach of float32 on a small structure.
    """

    def __init__(self, expressions):
        self.draft, self.expressions = expressions.draft, expressions

    def normal(self, shape, scope, hidden, *, exact, plus=""):
        """A distribution. With `exact`, it often lacks variance in some directions. `plus` ends each mean."""
        draft, expressions = self.draft, self.expressions
        if scope.depth > 0 and draft.chance(0.25):
            term = expressions.either(
                scope, lambda branch: self.normal(shape, branch, hidden, exact=exact, plus=plus)
            )
            return Term((term,), ("normal", shape, exact))
        mean, singular = (
            fill(f"${plus}", self.mean(shape, scope, hidden)),
            exact and draft.pick(singular=1, regular=2) == "singular",
        )
        if shape and draft.pick(joint=1, apart=1) == "joint":
            spread = expressions.constrained("covariance", shape * 2, scope.deeper())
            if singular:
                spread = fill("outer({0}, {0})".format(draft.parameter(shape)))
            return Term((fill("MultivariateNormal($, $)", mean, spread),), ("normal", shape, exact))
        spread = expressions.constrained("positive", draft.choice(((), shape)), scope.deeper())
        if singular:
            spread = (
                fill("0") if draft.chance(0.5) else fill("$ * $", expressions.term(CONDITION, scope), spread)
            )
        return Term((fill("Normal($, $)", mean, spread),), ("normal", shape, exact))

    def mean(self, shape, scope, hidden):
        """An affine term that is sure to recur, if `hidden` has a component and a direction."""
        draft, terms = self.draft, [self.term(shape, scope, hidden)]
        if hidden.component and hidden.direction != "flat":
            own = replace(hidden, settled=(), earlier=())
            linked = draft.chance(0.4) or (hidden.direction == "down" and not draft.has_parent)
            way = self._reduced if linked else self._read
            terms.append(self._sorted(way(shape, replace(scope, depth=1), own), shape))
        if draft.chance(0.6):
            terms.append(self.expressions.term(shape, scope.deeper()))
        draft.shuffle(terms)
        return self._sorted(join(terms, " + "), shape)

    def term(self, shape, scope, hidden):
        draft, deep = self.draft, scope.depth > 0
        draft.spend()
        way = draft.lean(
            _read=3,
            _sum=2 * deep,
            _scaled=2 * deep,
            _branch=deep,
            _reduced=2 * self.expressions.may_reduce(scope),
            _mixed=3 * deep,
            _named=deep * (not scope.links),
        )
        return self._sorted(getattr(self, way)(shape, scope, hidden), shape)

    def _sorted(self, term, shape):
        return Term((fill("($)", term),), ("affine", shape), self.expressions.plain(shape))

    def _coefficient(self, shape, scope):
        if self.draft.chance(0.5):
            return fill(self.draft.parameter(shape))
        return fill("tanh($)", self.expressions.term(shape, scope.deeper()))

    def _read(self, shape, scope, hidden):
        draft = self.draft
        if not (read := random_read(draft, replace(hidden, links=scope.links), lambda v: True)):
            return self.expressions.term(shape, scope.deeper())
        source = read.variable.shape
        if source in (shape, ()) and draft.chance(0.6):
            return (
                fill(f"$ * {read.text}", self._coefficient(shape, scope))
                if source != shape
                else fill(read.text)
            )
        if source and shape and draft.chance(0.25):
            return fill(f"{read.text} @ $", self._coefficient((*source, *shape), scope))
        return fill(f"$ {'@' if source else '*'} {read.text}", self._coefficient((*shape, *source), scope))

    def _sum(self, shape, scope, hidden):
        terms = [self.term(each, scope.deeper(), hidden) for each in (shape, self.draft.choice(((), shape)))]
        return fill(self.draft.choice(("$ + $", "$ - $", "-$ + $")), *terms)

    def _scaled(self, shape, scope, hidden):
        form = self.draft.choice(("$ * $", "$ / (1 + $ ** 2)"))
        factor = self._coefficient(self.draft.choice(((), shape)), scope)
        return fill(form, self.term(shape, scope.deeper(), hidden), factor)

    def _branch(self, shape, scope, hidden):
        read = random_read(self.draft, replace(hidden, links=scope.links), lambda v: True)
        if read and read.nil and self.draft.chance(0.5):
            branches = [self.term(shape, scope.deeper(), hidden) for _ in range(2)]
            return fill(f"if {read.text} == nil then $ else $", *branches)
        return self.expressions.either(scope, lambda branch: self.term(shape, branch, hidden))

    def _reduced(self, shape, scope, hidden):
        draft = self.draft
        over = {"up": draft.choice(["children", *["positions"] * bool(draft.outdegree)]), "down": "parents"}
        link, body = self.expressions.link(scope, over.get(hidden.direction))
        value = self.term(shape, body, hidden)
        if (op := draft.pick(sum=3, mean=2, attend=1)) == "attend":
            return fill("attend($: $, $)", link, self.expressions.term((), body), value)
        return fill(f"{op}($: $) / 2", link, value)

    def _mixed(self, shape, scope, hidden):
        """A function that moves or mixes entries."""
        draft, expressions, inner = self.draft, self.expressions, scope.deeper()

        def of(*sizes):
            return self.term(sizes, inner, hidden)

        if not shape:
            if (form := draft.form(("sum($)", "mean($)", "$[$]"))) == "$[$]":
                return fill(form, of(3), expressions.within(3, inner))
            return fill(form, of(draft.choice((1, 2, 3))))
        (size,) = shape
        way = draft.pick(cumsum=1, slice=1, concat=size > 1, listed=1, solve=1, outer=1, diag=1, reshape=1)
        if way == "slice":
            return fill(f"$[1:{size + 1}]", of(size + 1))
        if way == "concat":
            return fill("concat($, $)", of(), of(size - 1))
        if way == "listed":
            return fill("[$]", join(of() for _ in range(size)))
        if way == "solve":
            return fill("solve($, $)", expressions._invertible(shape * 2, inner), of(size))
        if way == "outer":
            return fill("mean(transpose(outer($, $)), axis = 0)", of(size), self._coefficient((2,), scope))
        if way == "diag":
            return fill("diag($) @ $", of(size), self._coefficient(shape, scope))
        if way == "reshape":
            return fill(f"sum(reshape($, 2, {size}), axis = 0)", of(2 * size))
        return fill("cumsum($) / 2", of(size))

    def _named(self, shape, scope, hidden):
        """A `let` that is read twice."""
        name = self.draft.name("t")
        self.draft.add(name, f"let {name} = $", self.term(shape, scope.deeper(), hidden))
        return fill(f"{name} - $ * {name}", self._coefficient((), scope))
