"""Random distributions, for outputs and for hidden states."""

from dataclasses import replace

from tests.random_models.arrays import is_system
from tests.random_models.discrete import INTEGER
from tests.random_models.draft import Shared
from tests.random_models.reads import random_read
from tests.random_models.terms import Term, fill, join

# A `Switch` needs a link, so most ranges stand under a condition.
EMPTY = {"children": ("leaf", "outdegree == 0"), "parents": ("indegree == 0", "supersource")}
SUPPORTS = {
    "any": {"Normal": 5, "StudentT": 1, "Cauchy": 1, "Laplace": 1, "VonMises": 1},
    "positive": {"Exponential": 1, "Gamma": 1, "LogNormal": 1, "Weibull": 1},
    "share": {"Beta": 1},
    "binary": {"Bernoulli": 1},
    "count": {"Poisson": 1.5, "Binomial": 1, "NegativeBinomial": 1},
}
"""The families that hold the same values, each with its weight."""
ARGUMENTS = {
    "StudentT": ("positive", "location", "positive"),
    "Cauchy": ("location", "positive"),
    "Laplace": ("location", "positive"),
    "VonMises": ("location", "positive"),
    "Exponential": ("positive",),
    "Gamma": ("positive", "positive"),
    "LogNormal": ("bounded", "positive"),
    "Weibull": ("positive", "positive"),
    "Beta": ("positive", "positive"),
    "Poisson": ("positive",),
    "NegativeBinomial": ("positive", "positive"),
}
"""The kind of each argument, for the families that have just one form."""


class Distributions:
    def __init__(self, expressions):
        self.draft, self.expressions = expressions.draft, expressions

    def distribution(self, variable, support, scope):
        """A distribution for a variable. For a real one, `support` is a key of `SUPPORTS`, or "mixed"."""
        draft, expressions = self.draft, self.expressions
        if scope.depth > 0 and draft.chance(0.7 if support == "mixed" else 0.2):
            term = expressions.either(scope, lambda branch: self.distribution(variable, support, branch))
        elif variable.role == "output" and draft.pick(declared=1, built_in=9) == "declared":
            term = self._declared(variable, scope)
        elif variable.kind == "categorical":
            term = self._classes(variable, scope)
        else:
            term = self._inflated(variable, "count" if variable.kind == "count" else support, scope)
        return Term((term,), variable)

    def log_density(self, shape, scope):
        """A call of `log_density`. It has a `shape` only through the arguments of its distribution."""
        draft, expressions = self.draft, self.expressions
        own = () if shape else draft.choice(((), (), (draft.size(),)))
        support = draft.pick(any=4, positive=2, share=1, count=2 * (not own), category=not shape)
        if support == "category":
            size = draft.choice((2, 3))
            logits, code = expressions.term((size,), scope), expressions.within(size, scope)
            return fill("log_density(Categorical(logits = $), $)", logits, code)
        if support == "count":
            value = expressions.within(5, scope)
        elif support == "any":
            value = expressions.term(own, scope)
        else:
            value = expressions.constrained(
                "positive" if support == "positive" else "probability", own, scope
            )
        family = draft.pick(**SUPPORTS[support])
        law = self._density(shape or own, family, scope, entrywise=bool(shape), spread=shape or None)
        return fill("log_density($, $)", law, value)

    def _inflated(self, variable, support, scope):
        """A built-in distribution of reals or counts, now and then inside `ZeroInflated`."""
        draft, shape = self.draft, variable.shape
        family = draft.pick(**SUPPORTS[draft.choice(list(SUPPORTS)) if support == "mixed" else support])
        weight = {"count": 3, "positive": 2, "mixed": 2}.get(support, 0.3)
        if draft.pick(inflated=weight, bare=7) == "bare":
            return self._density(shape, family, scope)
        share = self._argument("probability", shape if draft.chance(0.4) else (), scope)
        if variable.role == "output" and draft.chance(0.15):
            return fill("ZeroInflated($, $)", share, self._declared(variable, scope, entrywise=True))
        return fill("ZeroInflated($, $)", share, self._density(shape, family, scope, entrywise=True))

    def _declared(self, variable, scope, *, entrywise=False):
        """A call of a new `distribution`, whose density ends with a random term in its arguments."""
        draft, categorical = self.draft, variable.kind == "categorical"
        name, y, m = draft.name("D"), draft.name("a"), draft.name("a")
        shape = (variable.axis,) if categorical else variable.shape
        forms = {
            "categorical": (
                f"{m}[{y}]",
                f"onehot({y}) @ tanh({m})",
                f"log_density(Categorical(logits = {m}), {y})",
            ),
            "count": (f"{y} * tanh({m}) - lgamma({y} + 1)", f"log_density(Poisson(softplus({m})), {y})"),
            "real": (f"-softplus({y} - {m}) - abs({y})", f"log_density(Cauchy({m}, 2), {y})"),
        }[variable.kind]
        form, terms = draft.choice(forms), () if categorical else shape
        if terms and not entrywise and draft.chance(0.25):
            form, terms = f"sum({form})", ()
        sorts = {m: shape} | ({} if categorical else {y: shape if variable.kind == "real" else INTEGER})
        formal = tuple(
            Shared(a, sort, scope.shifted, scope.squashed, scope.hidden, scope.local)
            for a, sort in sorts.items()
        )
        rest = self.expressions.term(terms, replace(scope, depth=min(scope.depth, 1), arguments=formal))
        draft.add(name, f"distribution {name}({y} | {m}) = {form} + tanh($)", rest)
        return fill(f"{name}($)", self._informed(shape, scope))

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
        if draft.kind == "nodes" or draft.in_target or not (scope.local and draft.oriented):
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
        if not (reads := [read for each in scopes if (read := random_read(draft, each, _is_hidden_index))]):
            return None
        if (row := self._computed_row(kind, shape, reads[0], scope)) is not None:
            return row
        indices = [self.expressions.index_by(read) for read in reads]
        if draft.chance(0.3):
            seen = self.expressions.index(replace(scope, depth=0), zeros=kind == "real")
            indices.insert(draft.randrange(len(indices) + 1), seen)
        texts, axes = zip(*indices, strict=True)
        return fill(f"{draft.parameter((*axes, *shape), kind)}[$]", join(texts))

    def _computed_row(self, kind, shape, read, scope):
        """Now and then, the row that a hidden variable picks of a table that is no parameter."""
        draft, expressions, size = self.draft, self.expressions, read.variable.axis
        if read.nil or not is_system(size):
            return None
        vector = len(shape) == 1 and is_system(shape[0])
        chain, square = kind == "simplex" and vector, (size, *shape, *shape)
        way = draft.pick(
            parameter=4,
            expm=chain * (1 + 2 * (shape == (size,))) / 2,
            stationary=chain / 2,
            solve=(kind == "real" and vector) / 2,
            matmul=(kind == "real" and vector) / 4,
            gamma_rates=kind == "positive" and not shape,
            table=(kind == "real") / 2,
        )
        if way == "expm" and shape == (size,) and draft.chance(0.7):
            return fill(f"$[{read.text}]", expressions.transitions((size, size), scope))
        # The hidden variable picks a matrix before the function, or a result after it.
        before, after = draft.sample((f"[{read.text}]", ""), 2)
        if way == "expm":
            row = expressions.within(shape[0], scope.deeper())
            return fill(f"expm({draft.parameter(square, 'generator')}{before}){after}[$]", row)
        if way == "stationary":
            return fill(f"stationary({draft.parameter(square, 'simplex')}{before}){after}")
        if way == "solve":
            matrix = f"tanh({draft.parameter(square)}[{read.text}]) / {shape[0]} + 1.5 * eye({shape[0]})"
            return fill(f"solve({matrix}, $)", expressions.term(shape, scope.deeper()))
        if way == "matmul":
            return fill(
                f"($ @ {draft.parameter(square)}{before}){after}", expressions.term(shape, scope.deeper())
            )
        if way == "gamma_rates":
            alpha = expressions.constrained("positive", (), scope.deeper())
            return fill(f"(0.3 + gamma_rates($, {size})[{read.text}])", alpha)
        if way == "table":
            return fill(f"($)[{read.text}]", expressions.array((size, *shape), scope.deeper()))
        return None

    def _density(self, shape, family, scope, *, entrywise=False, spread=None):
        """A built-in `family` over `shape`. Arguments other than locations have the shape `spread`."""
        draft = self.draft
        spread = spread or (shape if draft.chance(0.6) else ())
        if family in ARGUMENTS:
            arguments = [self._of_kind(kind, shape, spread, scope) for kind in ARGUMENTS[family]]
            return fill(f"{family}($)", join(arguments))
        if family != "Normal":
            chance = fill("logits = $", self._informed(shape, scope))
            if draft.chance(0.5):
                chance = self._argument("probability", spread, scope)
            return fill("Bernoulli($)", chance) if family == "Bernoulli" else self._binomial(chance, scope)
        mean = self._informed(shape, scope)
        if shape and not entrywise and draft.pick(joint=3, apart=7) == "joint":
            covariance = self._argument("covariance", shape * 2, scope)
            return fill("MultivariateNormal($, $)", mean, covariance)
        deviation = "1" if draft.chance(0.3) else self._argument("positive", spread, scope)
        return fill("Normal($, $)", mean, deviation)

    def _of_kind(self, kind, shape, spread, scope):
        if kind != "positive":
            return fill("tanh($)" if kind == "bounded" else "$", self._informed(shape, scope))
        if self.draft.chance(0.3):
            return fill("exp(tanh($))", self._informed(spread, scope))
        return self._argument(kind, spread, scope)

    def _binomial(self, chance, scope):
        """The data's counts go up to 4. Too few trials are an error or, if hidden, a probability of 0."""
        form = self.draft.pick(**{"4": 4, "(4 + $ % 3)": 4, "(3 + $ % 3)": 1})
        trials = fill(form, *[self.expressions.term(INTEGER, scope.deeper())] * ("$" in form))
        return fill("Binomial($, $)", trials, chance)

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
                read = state.name
                if state.per_link:
                    if not scope.local or state.in_source:
                        continue
                    read = "mean({0} in neighbors: {1}[{0}])".format(self.draft.name("k"), read)
                elif (state.in_source or not scope.local) and not state.per_structure:
                    link, body = self.expressions.node_link(scope)
                    read = f"mean({link}: {read}[{body.node_links[-1]}])"
                summand = fill(f"{weights} {'@' if state.shape else '*'} {read}")
                parts = [term, Term((summand,), shape, term.plain)]
                term = Term((fill("($ + $)", *parts),), shape, term.plain)
        return term


def _is_hidden_index(variable):
    return variable.hidden and variable.kind == "categorical"


def _seen(scope):
    """Without the hidden variables."""
    return replace(scope, settled=tuple(v for v in scope.settled if not v.hidden), component=(), earlier=())
