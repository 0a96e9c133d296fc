"""The Timbuk format: `Ops`, `Automaton`, `States`, `Final States` and `Transitions`."""

import json
import re
from collections.abc import Iterator

from recnet.automata.table import Label, Rule, Table
from recnet.errors import DataError
from recnet.structures.scalars import quote

_PLAIN = r'(?:[^\s(),:"#-]|-(?!>))(?:[^\s(),:"-]|-(?!>))*'
_TOKEN = re.compile(rf'#.*|->|[(),:]|"(?:[^"\\]|\\.)*"|{_PLAIN}|\S')
_HEADINGS = ("Ops", "Automaton", "States", "Final", "Transitions")
_NO_CHILD = "_"
_END = ""


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._file = file
        self._tokens = (
            (token, line)
            for line, row in enumerate(text.split("\n"), 1)
            for token in _TOKEN.findall(row)
            if not token.startswith("#")
        )
        self.token, self.line, self._last_line = _END, 1, 1
        self.advance()

    def advance(self) -> None:
        self._last_line = self.line
        self.token, self.line = next(self._tokens, (_END, self.line))

    def skip(self, token: str) -> bool:
        if found := self.token == token:
            self.advance()
        return found

    def expect(self, token: str, what: str | None = None) -> None:
        if not self.skip(token):
            raise self.unexpected(what or f"`{token}`", after=token not in _HEADINGS)

    def unexpected(self, what: str, *, after: bool = False) -> DataError:
        """With `after`, what is missing belongs to the line of the last token."""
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

    def declarations(self, what: str) -> Iterator[tuple[str, int | None]]:
        while self.token not in (*_HEADINGS, _END):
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
    """The rules decide: files in use declare too few symbols and states, or wrong ranks."""
    reader = _Reader(text, file)
    declared = list(reader.declarations("a symbol")) if reader.skip("Ops") else []
    reader.expect("Automaton", "the heading `Automaton` of a Timbuk file")
    if reader.token != "States":
        reader.name("the automaton's name")
    reader.expect("States", "the heading `States`")
    states = [name for name, _ in reader.declarations("a state or `Final States`")]
    reader.expect("Final", "the heading `Final States`")
    reader.expect("States", "the heading `Final States`")
    final = [name for name, _ in reader.declarations("a state or `Transitions`")]
    reader.expect("Transitions", "the heading `Transitions`")
    rules = []
    while reader.token != _END:
        rules.append(reader.rule())
    used = {symbol for symbol, _, _ in rules}
    labels: list[Label] = [(name, rank or 0) for name, rank in declared if name not in used]
    return Table.named(rules, final, states, labels)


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
