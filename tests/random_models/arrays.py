"""Random calls of the functions along an axis and on matrices, and random attention."""

from tests.random_models.discrete import CONDITION
from tests.random_models.terms import Term, fill

LARGEST_SYSTEM = 17
"""The most rows of a matrix that is solved, exponentiated or the like, which takes the interpreter long."""
BROADCAST = ("($ + $)", "($ * $)", "($ - $)", "max($, $)", "($ / (1 + $ ** 2))", "atan2($ + 0.0137, $)")


def is_system(size):
    return isinstance(size, int) and size <= LARGEST_SYSTEM


class Arrays:
    """The part of `Expressions` that mixes and moves the entries of arrays."""

    def array_ways(self, shape, scope):
        """The weight of each way to make a value of `shape`."""
        rank, fixed = len(shape), all(isinstance(size, int) for size in shape)
        square = rank > 1 and shape[-1] == shape[-2] and is_system(shape[-1])
        return {
            "along": 1.5 * (0 < rank < 3),
            "last": 1.5 * bool(rank),
            "broadcast": min(rank, 2) * (1 + (rank > 1)),
            "matmul": 1.5 * bool(rank),
            "reshape": rank * fixed,
            "transpose": 2 * (rank > 1),
            "outer": 3 * (rank == 2),
            "diag": 2 * (square and rank == 2) + (rank == 1 and fixed) / 2,
            "solve": 0 < rank < 3 and is_system(shape[0]),
            "logdet": 1.5 * (rank == 0) + (rank == 1 and is_system(shape[0])) / 2,
            "expm": 4 * square + (rank == 1 and is_system(shape[0])),
            "stationary": 0.7 * (0 < rank < 3 and all(map(is_system, shape))),
            "gamma_rates": 0.7 * (rank == 1 and is_system(shape[0])),
            "attend": 3 * (self.may_reduce(scope) and rank < 3),
            "log_density": 1.5 * (rank < 2),
        }

    def array(self, shape, scope):
        """A term of `shape`. Unlike other matrices, which are mostly parameters, this one mostly varies."""
        if len(shape) < 2 or self.draft.chance(0.3):
            return self.term(shape, scope)
        ways = self.array_ways(shape, scope)
        if scope.depth <= 0:
            ways = {"outer": ways["outer"], "spread": 3}
        return Term((getattr(self, f"_{self.draft.pick(**ways)}")(shape, scope),), shape, self.plain(shape))

    def _small(self):
        return self.draft.choice((1, 2, 2, 3, 3, 4, 5, min(self.draft.size(), 9)))

    def _spread(self, shape, scope):
        return fill(f"({self.draft.parameter(shape)} * $)", self.term(shape[-1:], scope))

    def _along(self, shape, scope):
        draft = self.draft
        axis, size = draft.randrange(len(shape) + 1), draft.choice((self._small(), self.axis(scope)))
        function = draft.form(("sum(", "mean(", "min(", "max(", "logsumexp("))
        size = self._small() if len(shape) > 1 or function == "sum(" else size
        written = axis - (len(shape) + 1) * draft.chance(0.2)
        operand = self.array((*shape[:axis], size, *shape[axis:]), scope.deeper())
        return fill(f"{function}$, axis = {written})", operand)

    def _last(self, shape, scope):
        forms = ["log_softmax($)", "(cumsum($) / 4)", "layer_norm($)"]
        forms += ["softmax($, axis = -2)", "log_softmax($, axis = -2)"] * (len(shape) > 1)
        return fill(self.draft.form(forms), self.array(shape, scope.deeper()))

    def _broadcast(self, shape, scope):
        draft = self.draft
        if "column" in draft.favoured and len(shape) == 2 and 1 not in shape:
            column = fill("reshape($, -1, 1)", self.term(shape[:1], scope.deeper()))
            other = self.array(draft.choice((shape, shape[1:])), scope.deeper())
            return fill(draft.choice(BROADCAST), *draft.sample((column, other), 2))
        stretched = draft.randrange(len(shape))
        one = (*shape[:stretched], 1, *shape[stretched + 1 :])
        shapes = [one, shape[stretched:]] if draft.chance(0.7) else [shape, shape[1:] or (1,)]
        draft.shuffle(shapes)
        return fill(draft.choice(BROADCAST), *(self.array(each, scope.deeper()) for each in shapes))

    def _matmul(self, shape, scope):
        draft, (*leading, columns) = self.draft, shape
        inner = self.axis(scope) if len(shape) < 3 and draft.chance(0.6) else self._small()
        shapes = [(*leading, inner), (inner, columns)]
        if len(shape) == 2 and draft.chance(0.2):
            shapes = [(inner,), (*leading, inner, columns)]
        elif len(shape) > 2 and draft.chance(0.7):
            shapes = [(*leading[-draft.choice((1, 2)) :], inner), (*leading[:-1], inner, columns)]
        return fill("($ @ $)", *(self.array(each, scope.deeper()) for each in shapes))

    def _reshape(self, shape, scope):
        if len(shape) > 1:
            source = (*shape[:-2], shape[-2] * shape[-1])
        else:
            rows = self.draft.choice([rows for rows in range(1, 9) if shape[0] % rows == 0][-2:])
            source = (rows, shape[0] // rows)
        sizes = [*shape[:-1], -1] if self.draft.chance(0.2) else shape
        return fill(f"reshape($, {', '.join(map(str, sizes))})", self.array(source, scope.deeper()))

    def _transpose(self, shape, scope):
        return fill("transpose($)", self.array((*shape[:-2], shape[-1], shape[-2]), scope.deeper()))

    def _outer(self, shape, scope):
        return fill("outer($, $)", *(self.term((size,), scope.deeper()) for size in shape))

    def _diag(self, shape, scope):
        return fill("diag($)", self.array(shape * 2 if len(shape) == 1 else shape[:1], scope.deeper()))

    def _invertible(self, shape, scope):
        """Square matrices, far from singular but for a rare one that both back ends must refuse."""
        draft, size = self.draft, shape[-1]
        matrix = self.array(shape, scope.deeper(squashed=True))
        if draft.chance(0.5):
            return fill(f"(tanh($) / {size} {draft.choice('+-')} 1.5 * eye({size}))", matrix)
        # A large skew part makes elimination exchange rows.
        name, a = draft.name("f"), draft.name("a")
        draft.add(name, f"fn {name}({a}) = 3 * ({a} - transpose({a})) + eye({size})")
        return fill(f"{name}(tanh($))", matrix)

    def _solve(self, shape, scope):
        matrix = self._invertible((shape[0], shape[0]), scope)
        if self.draft.chance(0.03) and scope.local:
            matrix = fill(f"($ * min({self.draft.height}, 1))", matrix)
        return fill("solve($, $)", matrix, self.array(shape, scope.deeper()))

    def _logdet(self, shape, scope):
        return fill("(logdet($) / 4)", self._invertible((*shape, *[self._small()] * 2), scope))

    def _expm(self, shape, scope):
        if len(shape) == 1:
            return fill("$[$]", self._expm(shape * 2, scope), self.within(shape[0], scope.deeper()))
        if self.draft.chance(0.4):
            return self.transitions(shape, scope)
        return fill(f"expm(tanh($) / {1 + shape[-1] // 3})", self.array(shape, scope.deeper(squashed=True)))

    def transitions(self, shape, scope):
        """The transition matrices of a chain in continuous time."""
        time = self.constrained("positive", (), scope.deeper())
        return fill(f"expm({self.draft.parameter(shape, 'generator')} * $)", time)

    def _stationary(self, shape, scope):
        return fill("stationary($)", self.constrained("simplex", (*shape, shape[-1]), scope.deeper()))

    def _gamma_rates(self, shape, scope):
        return fill(f"gamma_rates($, {shape[0]})", self.constrained("positive", (), scope.deeper()))

    def _attend(self, shape, scope, over=None, value=None):
        draft, heads = self.draft, shape[: self.draft.choice((0, 0, 1, len(shape)))]
        link, body = self.link(scope, over)
        score = self.term(heads, body)
        if draft.chance(0.25):
            score = fill(f"($ + log($ * (1 + {draft.height})))", score, self._mask(body))
        return fill("attend($: $, $)", link, score, value(body) if value else self.array(shape, body))

    def _mask(self, scope):
        """A condition that is no constant."""
        form = f"({scope.links[-1][0]} % 2 == 1 or {self.draft.height} > 1 and $)"
        return fill(form, self.term(CONDITION, scope.deeper()))

    def _log_density(self, shape, scope):
        return fill("tanh($ / 4)", self.distributions.log_density(shape, scope.deeper(squashed=True)))
