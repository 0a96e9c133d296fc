"""Random real expressions, of modest size and away from the poles of their functions."""

from dataclasses import replace
from itertools import pairwise

from tests.random_models.arrays import Arrays, is_system
from tests.random_models.discrete import CONDITION, INTEGER, Discrete
from tests.random_models.distributions import Distributions
from tests.random_models.reads import random_read
from tests.random_models.terms import Term, fill, join

BOUNDED = (
    *("tanh($)", "tanh($)", "tanh($)", "sigmoid($)", "exp(-abs($))", "exp(tanh($))", "(tanh($) ** 3)"),
    *("sin($)", "cos($)", "erf($)"),
)
UNARY = (
    *("(-$)", "relu($)", "abs($)", "softplus($)", "(1 - $)", "($ / 3)", "(0.5 * $)", "($ ** 2 / 4)"),
    *("log(1 + $ ** 2)", "sqrt(abs($) + 0.5)", "((1 + abs($)) ** -0.5)", "dropout($, 0.25)"),
    *("(($ + 0.0137) // 0.7071)", "(($ + 0.0137) % 0.7071)"),
    *("log1p($ ** 2)", "expm1(tanh($))", "lgamma(0.3 + sqrt(0.1 + abs($)))", "lgamma(tanh($) / 3 - 1.5)"),
    *("gelu($)", "silu($)", "leaky_relu($)", "leaky_relu($, 0.2)", "stop_gradient($)", "($ * pi / 4)"),
)
BINARY = (
    *("($ + $)", "($ - $)", "($ * $)") * 3,
    *("min($, $)", "max($, $)", "($ / (1 + softplus($)))", "((0.5 + sigmoid($)) ** tanh($))"),
    *("atan2($ + 0.0137, $)", "($ * stop_gradient($))"),
)


class Expressions(Discrete, Arrays):
    """A shape is a tuple of axes, each a size or the name of a `*` alphabet."""

    def __init__(self, draft):
        super().__init__(draft)
        self.distributions = Distributions(self)

    def plain(self, shape):
        return self.draft.parameter(shape)

    def axis(self, scope):
        """An axis for a vector that is about to be contracted."""
        alphabets = [v.name for v in scope.settled if v.kind == "categorical" and not v.values]
        sizes = [v.shape[0] for v in (*scope.settled, *scope.component * 3) if v.shape]
        return self.draft.choice([*sizes * 2, *self.draft.sizes, *alphabets])

    def _real(self, shape, scope):
        draft, deep = self.draft, scope.depth > 0
        vector = len(shape) == 1 and isinstance(shape[0], int)
        # Rows of matrices are plentiful, so a matrix is mostly a parameter.
        if len(shape) > 2 or (len(shape) == 2 and draft.chance(0.65)):
            return self._indexed(shape, scope) if draft.chance(0.3) else fill(draft.parameter(shape))
        ways = {
            "leaf": 3 if deep else 12,
            "indexed": 1.5,
            "bounded": (2 if scope.squashed or not scope.component else 12) * deep,
            "unary": 2 * deep,
            "binary": 4 * deep,
            "affine": 4 * deep,
            "blocks": 3 * deep * (draft.theme == "long"),
            "distance": deep / 2,
            "branch": 3 * deep,
            "guarded": deep / 2,
            "reduction": 4 * self.may_reduce(scope),
            "softmax": deep * bool(shape) / 2,
            "row": deep * (len(shape) < 3) / 1.5,
            "slice": 1.5 * deep * vector,
            "concat": 1.5 * deep * (vector and shape[0] > 1),
            "listed": deep * (bool(shape) and all(isinstance(size, int) and size < 4 for size in shape)),
            "fold": 3 * deep * (not shape),
            "number": 1.5 * (not shape),
        }
        if deep:
            ways |= {way: 0.6 * weight for way, weight in self.array_ways(shape, scope).items()}
        if self.may_pool(scope):
            ways["pooled"] = 3 if scope.local else 15
        return getattr(self, f"_{draft.lean(**ways, **self.bag_way(scope))}")(shape, scope)

    def _bag(self, shape, scope):
        draft = self.draft
        if not (bag := self.bag(scope)):
            return self._leaf(shape, scope)
        read, members, body = bag
        table = draft.parameter((read.variable.name, *shape))
        if scope.depth < 0 or draft.chance(0.4):
            return fill(f"{table}[{read.text}]")
        value = fill(draft.form(BINARY), f"{table}[{body.members[-1].member}]", self.term(shape, body))
        if (op := draft.pick(sum=3, mean=1, max=1, prod=1, attend=1)) == "attend":
            return fill("attend($: $, $)", members, self.term(shape[: draft.choice((0, 1))], body), value)
        return fill(f"{op}($: tanh($))", members, value)

    def _pooled(self, shape, scope):
        """A reduction over `nodes` that is sure to read a real variable there, if there is one."""
        draft, (link, body) = self.draft, self.node_link(scope)
        value = self.term(shape, body)
        others = [v for v in scope.settled if v.kind == "real" and v.role != "param"]
        others = [v for v in others if v.in_source == draft.in_target]
        if others := [v for v in others if not (v.per_structure or v.per_link)]:
            other = draft.choice(others[-3:])
            product = f"{draft.parameter((*shape, *other.shape))} {'@' if other.shape else '*'} "
            read = Term((f"({product}{other.name}[{body.node_links[-1]}])",), shape, self.plain(shape))
            value = Term((fill(draft.form(BINARY[:9]), read, value),), shape, self.plain(shape))
        if (op := draft.pick(sum=2, mean=2, max=1.5, attend=2)) != "attend":
            return fill(f"{op}($: tanh($))", link, value)
        heads = shape[: draft.choice((0, 0, 1))]
        return fill("attend($: $, $)", link, self.term(heads, body), value)

    def _leaf(self, shape, scope):
        draft = self.draft
        if len(shape) == 1 and draft.chance(0.4):
            read = random_read(draft, scope, lambda v: v.kind == "categorical" and v.axis == shape[0])
            if read and (read.variable.role == "input" or not read.nil):
                return fill(f"onehot({read.text})")
        if len(shape) < 2 and draft.chance(0.85):
            if read := random_read(draft, scope, lambda v: v.kind == "real" and v.shape == shape):
                return fill(read.text)
            if read := random_read(draft, scope, lambda v: v.kind == "real" and v.shape):
                return fill(f"({draft.parameter((*shape, *read.variable.shape))} @ {read.text})")
        kind = draft.pick(real=10, positive=1, simplex=bool(shape), probability=0.7, ordered=bool(shape))
        return fill(draft.parameter(shape, kind))

    def _indexed(self, shape, scope, kind="real"):
        count = self.draft.choice((1, 1, 1, 2)) if len(shape) < 3 else 1
        indices, axes = zip(
            *(self.index(scope.deeper(), zeros=kind == "real") for _ in range(count)), strict=True
        )
        return fill(f"{self.draft.parameter((*axes, *shape), kind)}[$]", join(indices))

    def _bounded(self, shape, scope):
        return fill(
            self.draft.form(BOUNDED),
            self.term(shape, replace(scope, squashed=True, depth=scope.depth - scope.squashed)),
        )

    def _unary(self, shape, scope):
        return fill(self.draft.form(UNARY), self.term(shape, scope.deeper()))

    def _binary(self, shape, scope):
        shapes = [shape, () if self.draft.chance(0.25) else shape]
        self.draft.shuffle(shapes)
        return fill(self.draft.form(BINARY), *(self.term(each, scope.deeper()) for each in shapes))

    def _affine(self, shape, scope):
        draft, inner = self.draft, scope.deeper()
        terms = [self.term(shape, inner.deeper()) for _ in range(draft.choice((0, 1, 1)))]
        for _ in range(draft.choice((1, 1, 2, 3))):
            axis = self.axis(scope)
            terms.append(fill("$ @ $", self.term((*shape, axis), inner), self.term((axis,), inner)))
        draft.shuffle(terms)
        return fill("($)", join(terms, draft.choice((" + ", " + ", " + ", " - "))))

    def _blocks(self, shape, scope):
        """A parameter times a `concat`."""
        sizes = [self.axis(scope) for _ in range(self.draft.choice((2, 2, 3)))]
        sizes = [size if isinstance(size, int) else 1 for size in sizes]
        inner, axes = scope.deeper(), (*shape, sum(sizes))
        matrix = self._indexed(axes, inner) if self.draft.chance(0.2) else self.draft.parameter(axes)
        return fill("($ @ concat($))", matrix, join(self.term((size,), inner.deeper()) for size in sizes))

    def _distance(self, shape, scope):
        axis, inner = self.axis(scope), scope.deeper()
        return fill("(sqdist($, $) / 16)", self.term((*shape, axis), inner), self.term((axis,), inner))

    def _branch(self, shape, scope):
        return self.either(scope, lambda branch: self.term(shape, branch))

    def _guarded(self, shape, scope):
        """A branch that is NaN wherever it is not taken."""
        draft, inner = self.draft, scope.deeper()
        name, sign = draft.name("f"), self.term((), replace(inner, squashed=True))
        a, b, c = (draft.name("a") for _ in range(3))
        risky = draft.choice((f"{b} * tanh(log({a}))", f"sqrt(tanh({a})) * {b}", f"{b} / (1 + {a} ** 0.7)"))
        draft.add(name, f"fn {name}({a}, {b}, {c}) = if {a} > 0.0137 then {risky} else {c}")
        return fill(f"{name}($, $, $)", sign, self.term(shape, inner), self.term(shape, inner))

    def _reduction(self, shape, scope):
        link, body = self.link(scope)
        form = self.draft.pick(**{"sum($: $)": 8, "mean($: $)": 4, "max($: $)": 4, "prod($: tanh($))": 3})
        return fill(form, link, self.term(shape, body))

    def _softmax(self, shape, scope):
        return fill("softmax($)", self.term(shape, scope.deeper(squashed=True)))

    def _row(self, shape, scope):
        size = self.draft.choice((2, 3, self.draft.size()))
        return fill("($)[$]", self.array((size, *shape), scope.deeper()), self.within(size, scope.deeper()))

    def _slice(self, shape, scope):
        draft, (size,) = self.draft, shape
        if size < 20 and scope == scope.unbound(arguments=()) and draft.chance(0.5):
            return self._split(size, scope)
        whole = draft.choice([size + 1, size + 3, *(other for other in draft.sizes if other >= size)])
        start = draft.randrange(whole - size + 1)
        return fill(f"($)[{start}:{draft.constant(start + size)}]", self.term((whole,), scope.deeper()))

    def _split(self, size, scope):
        """The gates of a cell: one vector cut in pieces, not all of which need be read."""
        draft = self.draft
        names = [draft.name("g") for _ in range(draft.choice((2, 3)))]
        whole = self.term((size * len(names),), scope.deeper())
        draft.add(names[0], f"let {', '.join(names)} = split($, {len(names)})", whole)
        return fill(draft.form(BINARY), names[0], draft.choice(names))

    def _concat(self, shape, scope):
        draft, (size,) = self.draft, shape
        cuts = [0, *sorted(draft.sample(range(1, size), min(size - 1, draft.choice((1, 1, 2))))), size]
        if (fitting := [other for other in draft.sizes if other < size]) and draft.chance(0.6):
            cuts = [0, draft.choice(fitting), size]
        sizes = [stop - start for start, stop in pairwise(cuts)]
        shapes = [() if each == 1 and draft.chance(0.5) else (each,) for each in sizes]
        return fill("concat($)", join(self.term(each, scope.deeper()) for each in shapes))

    def _listed(self, shape, scope, literal=None):
        literal = self.draft.chance(0.4) if literal is None else literal
        if not shape:
            return self._literal() if literal else self.term((), scope.deeper().deeper())
        return fill("[$]", join(self._listed(shape[1:], scope, literal) for _ in range(shape[0])))

    def _literal(self):
        return fill(self.draft.choice(("0.0", "1.0", "0.5", "(-1.5)", "2.0", "1e-2")))

    def _fold(self, _, scope):
        shape = (*[self.draft.choice((2, 3))] * self.draft.chance(0.2), self.axis(scope))
        form = self.draft.choice(("(sum($) / 4)", "max($)", "min($)", "mean($)", "logsumexp($)"))
        return fill(form, self.array(shape, scope.deeper()))

    def _number(self, _, scope):
        way = self.draft.pick(literal=2, integer=2, truth=1)
        if way == "literal":
            return self._literal()
        if way == "truth":
            return fill("($ * 0.5)", self.term(CONDITION, scope.deeper()))
        return fill("tanh($ / 4)", self.term(INTEGER, scope.deeper()))

    def readout(self, shape, scope):
        """A value that is sure to reduce over `nodes`."""
        return Term(
            (self._pooled(shape, replace(scope, depth=max(scope.depth, 1))),), shape, self.plain(shape)
        )

    def cell(self, shape, scope):
        """A value that is sure to recur, as few do by chance alone."""
        draft, inner = self.draft, scope.deeper(squashed=True)
        over = (
            ["children", "positions"][: 1 + bool(draft.outdegree)] if scope.direction == "up" else ["parents"]
        )

        def recurring(scope):
            read = random_read(draft, replace(scope, settled=(), earlier=()), lambda v: v.kind == "real")
            if read is None:
                return self.term(shape, scope)
            source = read.variable.shape
            form = "$ @ $" if source else "$ * $"
            product = fill(form, self.term((*shape, *source), replace(scope, depth=0)), read.text)
            if source and draft.theme == "long":
                product = self._long_product(shape, read, scope)
            carried = read.text if source == shape and draft.chance(0.3) else product
            return fill(draft.form(BINARY), fill("($)", carried), self.term(shape, scope))

        if draft.in_target:
            term = recurring(inner)
        elif draft.pick(attend=1, other=7) == "attend":
            term = self._attend(shape, inner, draft.choice(over), recurring)
        elif draft.chance(0.5) or (scope.direction == "down" and not draft.has_parent):
            link, body = self.link(inner, draft.choice(over))
            term = fill(f"{draft.pick(sum=4, mean=1, max=1)}($: $)", link, recurring(body))
        else:
            term = recurring(inner)
        if draft.chance(0.3):
            term = fill("(if $ then $ else $)", self.term(CONDITION, inner), term, self.term(shape, inner))
        return Term((fill("tanh($)", Term((term,), shape, self.plain(shape))),), shape, self.plain(shape))

    def _long_product(self, shape, read, scope):
        """A state at another node, times a matrix that all nodes share."""
        draft, (size,) = self.draft, read.variable.shape
        way = draft.pick(plain=2, blocks=2, placed=2 * bool(scope.links and draft.outdegree))
        if way == "plain":
            return fill(f"{draft.parameter((*shape, size))} @ {read.text}")
        if way == "placed":
            return fill(f"{draft.parameter(('position', *shape, size))}[{scope.links[-1][0]}] @ {read.text}")
        other = draft.choice((1, size, draft.size()))
        parts = [read.text, self.term((other,), replace(scope, depth=draft.choice((0, 0, 1))))]
        draft.shuffle(parts)
        return fill(f"{draft.parameter((*shape, size + other))} @ concat($)", join(parts))

    def constrained(self, kind, shape, scope):
        """A "positive", "probability", "simplex" or "covariance" value."""
        chain = kind == "simplex" and len(shape) == 1 and is_system(shape[0]) and scope.depth > 0
        way = self.draft.pick(
            whole=1, indexed=1, branch=scope.depth > 0, computed=2, stationary=chain / 2, expm=chain / 2
        )
        if way == "stationary":
            return self._stationary(shape, scope)
        if way == "expm":
            return fill("$[$]", self.transitions(shape * 2, scope), self.within(shape[0], scope.deeper()))
        if way == "whole":
            return fill(self.draft.parameter(shape, kind))
        if way == "indexed":
            return self._indexed(shape, scope, kind)
        if way == "branch":
            return self.either(scope, lambda branch: self.constrained(kind, shape, branch))
        if kind == "simplex":
            return fill("softmax($)", self.term(shape, scope))
        if kind == "probability":
            return fill("sigmoid(tanh($))", self.term(shape, scope))
        if kind == "positive":
            return fill(self.draft.choice(("(softplus($) + 0.3)", "exp(tanh($))")), self.term(shape, scope))
        return fill(f"((0.5 + sigmoid($)) * {self.draft.parameter(shape, kind)})", self.term((), scope))
