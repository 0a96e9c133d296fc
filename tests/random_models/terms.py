"""Model text as a tree whose parts know their sort, so that one can stand in for another."""

import re
from dataclasses import dataclass, replace

STAND_IN = "a_built_in"
"""A name that gives way to that of a built-in which the model does not use."""
BUILT_INS = ("height", "softplus", "Normal", "sqdist", "leaf", "exp", "concat", "children", "dropout", "mean")


@dataclass(frozen=True)
class Term:
    """Text, of which some `parts` are terms. `plain` is the simplest text of the same `sort`, if any."""

    parts: tuple
    sort: object = None
    plain: str | None = None

    def __str__(self):
        return "".join(map(str, self.parts))

    def walk(self, path=()):
        """Each term in this one, outermost first, with the path that leads to it."""
        yield path, self
        for place, part in enumerate(self.parts):
            if isinstance(part, Term):
                yield from part.walk((*path, place))

    def put(self, path, term):
        """A copy that has `term` at `path`."""
        if not path:
            return term
        parts = list(self.parts)
        parts[path[0]] = parts[path[0]].put(path[1:], term)
        return replace(self, parts=tuple(parts))


def fill(template, *parts):
    """`template`, with a part in place of each `$`."""
    pieces = template.split("$")
    filled = [item for pair in zip(pieces, (*parts, ""), strict=True) for item in pair if item != ""]
    return Term(tuple(filled))


def join(parts, separator=", "):
    parts = list(parts)
    return fill(separator.join("$" * len(parts)), *parts)


@dataclass(frozen=True)
class Statement:
    """A statement belongs to the `name` that it declares or defines, and leaves the model with it."""

    name: str
    term: Term


@dataclass(frozen=True)
class Program:
    """A whole model. `roots` are the names that stay although nothing reads them."""

    header: str
    statements: tuple
    roots: tuple
    spare: tuple = ()
    """The declarations of parameters and constants that nothing reads, which a shrunk term may need."""

    def __str__(self):
        text = "".join(f"{line}\n" for line in (self.header, *(s.term for s in self.statements)))
        unused = (name for name in BUILT_INS if name not in text)
        return text.replace(STAND_IN, next(unused, STAND_IN))

    def pruned(self):
        """The program with just the statements that its roots need."""
        words, every = {}, (*self.statements, *self.spare)
        for statement in every:
            words.setdefault(statement.name, set()).update(re.findall(r"\w+", str(statement.term)))
        live, waiting = set(), [*self.roots, *re.findall(r"\w+", self.header)]
        while waiting:
            if (name := waiting.pop()) in words and name not in live:
                live.add(name)
                waiting += words[name]
        spare = (s for s in every if s.name not in live and str(s.term).startswith(("param ", "const ")))
        return replace(self, statements=tuple(s for s in every if s.name in live), spare=tuple(spare))
