"""The Timbuk format: `Ops`, `Automaton`, `States`, `Final States` and `Transitions`."""

import json
import re
from collections.abc import Iterator

from recnet.automata.subsets import ENTRY_BYTES, Account
from recnet.automata.table import Label, Rule, Table
from recnet.errors import DataError
from recnet.structures.scalars import quote

_PLAIN = r'(?:[^\s(),:"#-]|-(?!>))(?:[^\s(),:"-]|-(?!>))*'
# A lone `#` is a common name for a leaf. It is one where it has a rank, or starts a line that is a rule.
_HASH = r"#(?=:[0-9])|(?<![^\r\n])[ \t]*#(?=(?:\([^\r\n()]*\))?[ \t]*->[ \t]*\S+[ \t]*(?:[\r\n]|\Z))"
_COMMENT = r"#[^\r\n]*|(?<!\S)\(\*(?s:.*?)(?:\*\)|\Z)"
_LINE_END = re.compile(r"\r\n?|\n")
_TOKEN = re.compile(
    rf'{_HASH}|(?P<blank>{_LINE_END.pattern}|{_COMMENT})|->|[(),:]|"(?:[^"\\\n]|\\.)*"|{_PLAIN}|\S'
)
_HEADINGS = ("Ops", "Automaton", "States", "Final", "Transitions")
_OTHER_HEADINGS = ("Const", "Vars", "TRS", "Set", "Patterns", "Equations", "Approximation")
"""The sections of a specification for the Timbuk prover that say nothing about its automaton."""
_NO_CHILD = "_"
_END = ""


def _tokens(text: str, file: str) -> Iterator[tuple[str, int]]:
    line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if not match.lastgroup:
            yield token.lstrip(), line
        elif token.startswith("(*") and not token[2:].endswith("*)"):
            raise DataError("this `(*` opens a comment that no `*)` closes", file=file, line=line)
        else:
            line += len(_LINE_END.findall(token))


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._file, self._tokens = file, _tokens(text, file)
        self.token, self.line, self._last_line = _END, 0, 0
        self._next = next(self._tokens, (_END, 1))
        self.advance()

    def advance(self) -> None:
        self._last_line = self.line
        self.token, self.line = self._next
        self._next = next(self._tokens, (_END, self.line))

    def at(self, headings: tuple[str, ...]) -> bool:
        """Whether one of `headings` starts a line here, and is not used as a symbol."""
        return (
            self.token in headings and self.line > self._last_line and self._next[0] not in ("(", "->", ":")
        )

    def skip_other_sections(self) -> None:
        if self.at(_OTHER_HEADINGS):
            while self.token != _END and not self.at(("Automaton", "Transitions")):
                self.advance()

    def skip(self, token: str) -> bool:
        if found := self.token == token:
            self.advance()
        return found

    def expect(self, token: str, what: str | None = None) -> None:
        if not self.skip(token):
            raise self.unexpected(what or f"`{token}`", after=token not in _HEADINGS)

    def unexpected(self, what: str, *, after: bool = False) -> DataError:
        """The error for a token other than `what`. With `after`, it names the line of the previous token."""
        found = "the file ends" if self.token == _END else f"found {quote(self.token)}"
        line = self._last_line if after else self.line
        return DataError(f"expected {what}, but {found}", file=self._file, line=line)

    def name(self, what: str, *, same_line: bool = False) -> str:
        name = self.token
        if same_line and self.line != self._last_line:
            raise DataError(f"expected {what}, but the line ends", file=self._file, line=self._last_line)
        if name in (_END, "->", "(", ")", ",", ":", '"'):
            raise self.unexpected(what)
        if name.startswith('"'):
            try:
                name = json.loads(name)
            except ValueError:
                raise self.unexpected("a quoted name with the escapes of JSON") from None
        self.advance()
        return name

    def declarations(self, what: str, until: tuple[str, ...] = ()) -> Iterator[tuple[str, int | None]]:
        while self.token not in (*_HEADINGS, _END) and not self.at(until):
            name, rank = self.name(what), None
            if self.skip(":"):
                if not re.fullmatch("[0-9]{1,6}", self.token):
                    raise self.unexpected(f"a rank after {quote(name + ':')}", after=True)
                rank = int(self.token)
                self.advance()
            yield name, rank

    def rule(self) -> Rule:
        symbol = self.name("a rule such as `f(p,q) -> r`")
        children: list[str | None] = []
        if self.skip("(") and not self.skip(")"):
            while not children or self.skip(","):
                children.append(None if self.skip(_NO_CHILD) else self.name("a state"))
            self.expect(")", "`,` or `)`")
        self.expect("->")
        if self.token == _NO_CHILD:
            raise self.unexpected("a state (`_` is an empty position)")
        return symbol, children, self.name("a state after `->`", same_line=True)


def parse(text: str, file: str) -> Table:
    """Parse a Timbuk file. The rules override the declarations, which real files have incomplete or wrong."""
    reader = _Reader(text, file)
    if reader.token not in _HEADINGS:
        raise reader.unexpected("the heading `Ops` or `Automaton` of a Timbuk file")
    declared = list(reader.declarations("a symbol", _OTHER_HEADINGS)) if reader.skip("Ops") else []
    reader.skip_other_sections()
    if reader.skip("Automaton") and reader.token not in _HEADINGS:
        reader.name("the automaton's name")
    listed = reader.declarations("a state or `Final States`") if reader.skip("States") else ()
    states = [name for name, _ in listed]
    reader.expect("Final", f"the heading {'' if states else '`States` or '}`Final States`")
    reader.expect("States", "the heading `Final States`")
    final = [name for name, _ in reader.declarations("a state or `Transitions`")]
    reader.expect("Transitions", "the heading `Transitions`")
    rules = []
    while reader.token != _END and not reader.at((*_OTHER_HEADINGS, "Automaton")):
        rules.append(reader.rule())
    reader.skip_other_sections()
    if reader.token != _END:
        raise DataError("a second automaton starts here, but a file holds one", file=file, line=reader.line)
    if declared:
        rules = _without_epsilons(rules, set(states) - {name for name, _ in declared})
    used = {symbol for symbol, _, _ in rules}
    labels: list[Label] = [(name, rank or 0) for name, rank in declared if name not in used]
    return Table.named(rules, final, states, labels)


def _without_epsilons(rules: list[Rule], states: set[str]) -> list[Rule]:
    """Remove the epsilon rules `p -> q` for `p` in `states`: every rule that gives `p` then gives `q` too."""
    moves: dict[str, list[str]] = {}
    proper = []
    for symbol, children, target in rules:
        if symbol in states and symbol != target and not children:
            moves.setdefault(symbol, []).append(target)
        else:
            proper.append((symbol, children, target))
    if not moves:
        return rules
    account, closed = Account("removing the transitions between states takes at least"), []
    for symbol, children, target in proper:
        targets, seen = [target], {target}
        for state in targets:
            targets += [after for after in dict.fromkeys(moves.get(state, ())) if after not in seen]
            seen.update(moves.get(state, ()))
        account.take(len(targets) * 2 * ENTRY_BYTES)
        closed += [(symbol, children, state) for state in targets]
    return list(closed)


def lines(table: Table) -> Iterator[str]:
    names = [_NO_CHILD, *map(_spelled, table.names)]
    symbols = {symbol: _spelled(symbol) for symbol in table.symbols}
    yield " ".join(["Ops", *(f"{symbols[symbol]}:{rank}" for symbol, rank in table.rules)])
    yield "\nAutomaton A"
    yield " ".join(["States", *names[1:]])
    yield " ".join(["Final States", *(name for name, final in zip(names, table.final, strict=True) if final)])
    yield "Transitions"
    for (symbol, _), children, target in table.listed():
        arguments = f"({','.join(names[child] for child in children)})" if children else ""
        yield f"{symbols[symbol]}{arguments} -> {names[target]}"


def _spelled(name: str) -> str:
    plain = re.fullmatch(_PLAIN, name) and name.isprintable() and name not in (*_HEADINGS, _NO_CHILD)
    return name if plain else json.dumps(name)
