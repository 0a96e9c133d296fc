"""Random conditions, integers and categoricals."""

from dataclasses import replace

from tests.random_models.draft import Shared
from tests.random_models.reads import random_read, ranges
from tests.random_models.terms import Term, fill, join

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
CONDITION, INTEGER = "condition", "integer"
OPEN_LABELS = ("a", '"c"', "never_seen")
MOST_ROUNDS = 4
PLAIN = {CONDITION: "(1 < 2)", INTEGER: "1"}


def _is_open(variable):
    return variable.kind == "categorical" and not variable.values


class Discrete:
    """The part of `Expressions` that makes everything but reals."""

    def __init__(self, draft):
        self.draft = draft

    def term(self, sort, scope):
        """An expression of a sort: `CONDITION`, `INTEGER`, or the shape of a real."""
        draft = self.draft
        draft.spend()
        shared = [s for s in (*draft.lets, *scope.arguments * 6) if s.sort == sort and scope.allows(s)]
        way = draft.lean(made=8, reused=2 * bool(shared), named=scope.depth > 0, called=(scope.depth > 1) / 3)
        if way == "reused":
            term = fill(draft.choice(shared[-12:]).name)
        elif way == "named":
            term = self._let(sort, scope)
        elif way == "called":
            term = self._call(sort, scope)
        elif sort in PLAIN:
            term = self._condition(scope) if sort == CONDITION else self._integer(scope)
        else:
            term = self._real(sort, scope)
        return Term((term,), sort, PLAIN.get(sort) or self.plain(sort))

    def _let(self, sort, scope):
        draft = self.draft
        inner = scope.unbound(arguments=(), shifted=scope.shifted and draft.chance(0.8))
        value, name = self.term(sort, inner), draft.name("t")
        draft.add(name, f"let {name} = $", value)
        draft.lets.append(Shared(name, sort, inner.shifted, inner.squashed, inner.hidden, inner.local))
        return fill(name)

    def _call(self, sort, scope):
        """A new function. Its arguments are the only shared values that can depend on a link."""
        draft, name = self.draft, self.draft.name("f")
        sorts = [sort, *draft.sample((CONDITION, INTEGER, (), (draft.size(),)), draft.choice((0, 1, 2)))]
        formal = tuple(
            Shared(draft.name("a"), each, scope.shifted, scope.squashed, scope.hidden, scope.local)
            for each in sorts
        )
        body = self.term(sort, scope.deeper().unbound(arguments=formal))
        draft.add(name, f"fn {name}({', '.join(argument.name for argument in formal)}) = $", body)
        return fill(f"{name}($)", join(self.term(each, scope.deeper()) for each in sorts))

    def either(self, scope, make):
        """An `if` whose branches come from `make`."""
        inner = scope.deeper()
        return fill("(if $ then $ else $)", self.term(CONDITION, inner), make(inner), make(inner))

    def link(self, scope, over=None):
        """The text `k in RANGE`, and the scope under it."""
        options = ranges(self.draft)
        options = [each for each in options if each in self.draft.favoured] or options
        link = (self.draft.name("k"), over or self.draft.choice(options))
        return " in ".join(link), scope.deeper(links=(*scope.links, link))

    def may_reduce(self, scope):
        return scope.local and scope.depth > 0 and bool(ranges(self.draft)) and len(scope.links) < 3

    def may_pool(self, scope):
        """Whether it may reduce over `nodes`, at a cost that is at most quadratic in them."""
        return self.draft.pools and scope.depth > 0 and len(scope.node_links) + scope.local < 2

    def node_link(self, scope):
        """The text `v in nodes`, and the scope under it."""
        name = self.draft.name("v")
        return f"{name} in {'source' if self.draft.in_target else 'nodes'}", scope.deeper(
            node_links=(*scope.node_links, name)
        )

    def bag_way(self, scope):
        """The weight of a reduction over a bag, among the ways to make a number, if there is a bag."""
        return {"bag": 5} if any(v.many for v in scope.settled) and len(scope.members) < 2 else {}

    def bag(self, scope):
        """The read of a bag, the text `w in BAG`, and the scope under that; or None."""
        if read := random_read(self.draft, scope, lambda v: True, bag=True):
            name = self.draft.name("w")
            member = replace(read.variable, many=False, optional=False, per_link=False, member=name)
            return read, f"{name} in {read.text.strip('()')}", scope.deeper(members=(*scope.members, member))
        return None

    def _condition(self, scope):
        draft, inner, deep = self.draft, scope.deeper(), scope.depth > 0
        way = draft.lean(
            fact=2 * scope.local,
            integers=2,
            reals=3,
            label=2,
            absent=2,
            logic=2 * deep,
            negated=deep,
            branch=deep / 4,
        )
        if way == "reals":
            # The odd margin keeps apart two sides that only rounding would order.
            sides = [self.term((), replace(inner, squashed=True)) for _ in range(2)]
            return fill(f"($ {draft.choice(COMPARISONS[:4])} $ + 0.0137)", *sides)
        if way == "logic":
            sides = [self.term(CONDITION, inner) for _ in range(2)]
            return fill(f"($ {draft.choice(('and', 'or'))} $)", *sides)
        if way == "negated":
            return fill("(not $)", self.term(CONDITION, inner))
        if way == "branch":
            return self.either(scope, lambda branch: self.term(CONDITION, branch))
        equality = draft.choice(("==", "!="))
        if way == "label" and "open" in draft.favoured and (read := random_read(draft, scope, _is_open)):
            return fill(f"({read.text} {equality} {draft.choice(OPEN_LABELS)})")
        if way == "label" and (read := random_read(draft, scope, lambda v: v.values)):
            other = random_read(draft, scope, lambda v: v.values == read.variable.values)
            value = other.text if other and draft.chance(0.3) else draft.choice(read.variable.values)
            return fill(f"({read.text} {equality} {value})")
        if way == "absent" and (read := random_read(draft, scope, lambda v: True)) and read.nil:
            return fill(f"({read.text} {equality} nil)")
        if way == "absent" and self.bag_way(scope) and (bag := self.bag(scope)) and bag[0].nil:
            return fill(f"({bag[0].text} {equality} nil)")
        if way == "fact" and draft.in_target:
            return fill(draft.choice(("supersource", "(position > 1)")))
        if way == "fact" and not draft.oriented:
            return fill("(degree < 2)")
        if way == "fact":
            return fill(
                draft.pick(leaf=2, supersource=(not draft.causal) / (1 + 9 * (draft.kind == "graphs")))
            )
        return fill(f"($ {draft.choice(COMPARISONS)} {draft.randrange(3)})", self.term(INTEGER, inner))

    def _integer(self, scope):
        draft, inner, deep = self.draft, scope.deeper(), scope.depth > 0
        way = draft.lean(
            literal=1,
            fact=3 * scope.local,
            read=4,
            arithmetic=3 * deep,
            division=deep,
            truth=deep,
            branch=deep,
            reduction=1.5 * self.may_reduce(scope),
            winner=deep,
            **({"pooled": 2} if self.may_pool(scope) else {}),
            **({"round": 5} if scope.in_round else {}),
            **self.bag_way(scope),
        )
        if way == "round":
            return fill("round")
        if way == "bag" and (bag := self.bag(scope)):
            read, members, body = bag
            if (form := draft.pick(len=3, sum=1, max=1)) == "len":
                return fill(f"len({read.text})")
            return fill(f"{form}($: $)", members, self.term(INTEGER, body))
        if way == "pooled":
            link, body = self.node_link(scope)
            return fill(f"{draft.pick(sum=3, max=2)}($: $)", link, self.term(INTEGER, body))
        if way == "winner":
            # The parameter keeps apart entries that only rounding would order.
            shape = (self.axis(scope),)
            form = f"{draft.choice(('argmin', 'argmax'))}(tanh($) + {draft.parameter(shape)})"
            return fill(form, self.term(shape, replace(inner, squashed=True)))
        if way == "arithmetic":
            form = draft.choice(("($ + $)", "($ - $)", "($ * $)", "min($, $)", "max($, $)", "(-$)", "abs($)"))
            return fill(form, *(self.term(INTEGER, inner) for _ in range(form.count("$"))))
        if way == "division":
            # Where the divisor is left free, both back ends must refuse a zero.
            divisor = draft.pick(**{"2": 20, "-3": 10, "(abs($) + 1)": 20, "$": 1})
            form = f"($ {draft.choice(('//', '%'))} {divisor})"
            return fill(form, *(self.term(INTEGER, inner) for _ in range(form.count("$"))))
        if way == "truth":
            return fill("($ * 1)", self.term(CONDITION, inner))
        if way == "branch":
            return self.either(scope, lambda branch: self.term(INTEGER, branch))
        if way == "reduction":
            link, body = self.link(scope)
            form = draft.pick(**{"sum($: $)": 3, "max($: $)": 2, "prod($: $ % 3)": 1})
            return fill(form, link, self.term(INTEGER, body))
        if way == "read" and (read := random_read(draft, scope, lambda v: v.kind == "count" or v.numbered)):
            variable = read.variable
            if variable.kind == "count" or variable.role == "input" or not read.nil:
                return fill(f"({read.text} + 0)" if variable.numbered else read.text)
        if way == "literal" or not scope.local:
            return fill(draft.constant(draft.randrange(4)))
        if draft.in_target:
            return fill(draft.choice(("depth", "depth", "position", "position", "indegree")))
        if not draft.oriented or (draft.neighbors and draft.chance(0.3)):
            return fill("degree")
        upward = ["indegree", *["depth"] * (draft.kind != "graphs"), *["position"] * (draft.kind == "trees")]
        return fill(draft.choice(["outdegree", draft.height] * 2 + upward * (not draft.causal)))

    def within(self, size, scope):
        """An integer from 0 up to `size`, but for a rare one that both back ends must refuse or accept."""
        forms = {
            f"($ % {size})": 40,
            f"min(abs($), {size - 1})": 40,
        }
        forms[f"($ + {self.draft.height})"] = 0.5 * scope.local
        form = self.draft.pick(**forms)
        return fill(form, self.term(INTEGER, scope.deeper()))

    def index(self, scope, *, zeros=True):
        """An index, and an axis that takes it. With `zeros`, an absent input may select those."""
        draft = self.draft
        places = [link for link, _ in scope.links] * 3 + ["position"] * (
            draft.kind == "trees" and not draft.causal and scope.local
        )
        if scope.in_round and draft.chance(0.3):
            return "round", MOST_ROUNDS
        way = draft.lean(category=4, computed=2, place=3 * bool(draft.outdegree and places))
        if way == "place":
            return draft.choice(places), "position"
        if way == "category" and (read := random_read(draft, scope, lambda v: v.kind == "categorical")):
            return self.index_by(read, zeros=zeros)
        size = draft.choice((1, 2, 3, 4))
        return self.within(size, scope), size

    def index_by(self, read, *, zeros=True):
        """As `index`, for the read of a categorical."""
        variable = read.variable
        if (read.nil and (variable.role != "input" or variable.hidden or not zeros)) or self.draft.chance(
            0.3
        ):
            return read.text, f"{variable.name}?"
        return read.text, self.draft.choice((variable.name, variable.axis))

    def category(self, variable, scope):
        """A value for a categorical variable, never nil."""
        draft, deep = self.draft, scope.depth > 0
        way = draft.lean(label=0.5, read=1, computed=3 * variable.numbered, branch=2 * deep, rules=3 * deep)
        term = fill(draft.choice(variable.values))
        if way == "computed":
            term = self.within(len(variable.values), scope)
        elif way == "branch":
            term = self.either(scope, lambda branch: self.category(variable, branch))
        elif way == "rules":
            term = self._match(variable, scope) or term
        elif way == "read":
            read = random_read(draft, scope, lambda v: v.values == variable.values)
            term = fill(read.text) if read and not read.nil else term
        return Term((term,), variable.values, variable.values[0])

    def _match(self, variable, scope):
        draft = self.draft
        wanted = _is_open if "open" in draft.favoured else lambda v: v.values
        reads = [random_read(draft, scope, wanted) for _ in range(draft.choice((1, 2, 2, 3)))]
        if None in reads:
            return None
        rows = [
            [
                draft.choice([*(read.variable.values or OPEN_LABELS), "_", "_", *["nil"] * read.nil])
                for read in reads
            ]
            for _ in range(draft.randrange(1, 6))
        ]
        rules = [
            fill(f"    {', '.join(row)} -> $\n", self.category(variable, scope.deeper().deeper()))
            for row in (*rows, ["_"] * len(reads))
        ]
        return fill(f"(match {', '.join(read.text for read in reads)} {{\n$}})", join(rules, ""))
