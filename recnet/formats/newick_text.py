"""The parser of Newick text, after Olsen's grammar, with NHX and BEAST annotations."""

import math
import re
from collections.abc import Callable, Mapping

from recnet.errors import DataError
from recnet.structures.scalars import as_number, quote

Note = str | list[str]
Notes = dict[str, dict[int, Note]]
"""By key, the value at each row that has one."""

_TOKEN = re.compile(
    r"(?P<word>[^ \t\n\f\v()\[\]',:;]++)|(?P<mark>[(),:;])|(?P<space>[ \t\f\v]++)|(?P<break>\n)"
    r"|'(?P<quoted>(?:[^']++|'')*+)'|(?P<comment>\[)|(?P<stray>.)"
)
_BRACKET = re.compile(r"[\[\]]")
_ITEM = re.compile(r"""(?:"[^"]*+"|\{(?:[^{}]++|\{[^{}]*+\})*+\}|[^,])++""")
_END_OF_TREE = re.compile(r";[ \t]*+\n")
_OWN_ATTRIBUTES = ("name", "length")


def end_of_comment(text: str, start: int) -> int | None:
    """Just past the bracket that closes the one at `start`. Comments nest."""
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return None


class Parser:
    """Gathers the trees of one text in flat lists, with the nodes numbered children first."""

    def __init__(self, text: str, file: str, reject: Callable[[DataError], None]) -> None:
        self.text, self.file, self._reject = text, file, reject
        self.offsets, self.child_offsets = [0], [0]
        self.children: list[int] = []
        self.lines: list[int] = []
        self.names: list[str | None] = []
        self.lengths: list[float] = []
        self.node_notes: Notes = {}
        self.tree_notes: Notes = {}
        self._counted, self._line = 0, 1
        self._start = self._fault = 0
        self._unclosed: set[int] = set()

    def add_tree(self, at: int, translation: Mapping[str, str]) -> int | None:
        """Read the tree that comes next, and give where it ends; `None` if only comments are left."""
        try:
            return self._add_tree(at, translation)
        except DataError as error:
            self._reject(error)
        self._drop_unfinished()
        text, fault = self.text, self._fault
        start = max(at, self._start)
        # A quote that is not closed hides the end of its tree, and a tree that is cut short has none.
        if end := _END_OF_TREE.search(text, start, fault):
            return end.end()
        if fault > start and text.startswith("\n(", fault - 1):
            return fault
        return text.find(";", fault) + 1 or None

    def _drop_unfinished(self) -> None:
        trees, nodes = len(self.offsets) - 1, self.offsets[-1]
        del self.lines[trees:], self.names[nodes:], self.lengths[nodes:], self.child_offsets[nodes + 1 :]
        del self.children[self.child_offsets[-1] :]
        for notes, rows in ((self.node_notes, nodes), (self.tree_notes, trees)):
            for key, values in list(notes.items()):
                while values and next(reversed(values)) >= rows:
                    values.popitem()
                if not values:
                    del notes[key]

    def _end_of_comment(self, start: int) -> int:
        if start not in self._unclosed:
            if (end := end_of_comment(self.text, start)) is not None:
                return end
            # All such comments are found at once, or skipping would search the rest of the text for each.
            opened: list[int] = []
            for bracket in _BRACKET.finditer(self.text, start):
                if bracket[0] == "[":
                    opened.append(bracket.start())
                else:
                    opened.pop()
            self._unclosed = set(opened)
        raise self._error("this comment is never closed", start)

    def _add_tree(self, at: int, translation: Mapping[str, str]) -> int | None:
        text = self.text
        above: list[tuple[list[int], list[tuple[str, int]]]] = []
        # What is known of the node being read. Its `length` is not None once its colon has been met.
        children: list[int] = []
        comments: list[tuple[str, int]] = []
        name: str | None = None
        length: str | None = None
        started = in_word = False
        while True:
            token = _TOKEN.match(text, at)
            kind, word = (str(token.lastgroup), token[str(token.lastgroup)]) if token else ("end", "")
            start, at = at, token.end() if token else at
            if kind == "comment":
                end = self._end_of_comment(start)
                if text.startswith("[&", start):
                    comments.append((text[start + 2 : end - 1].replace("\n", ""), start))
                at = end
                continue
            # Programs wrap their lines anywhere, so neither a break nor a comment ends a word.
            if kind == "break":
                continue
            goes_on, in_word = in_word, kind == "word"
            if kind == "space":
                continue
            if not started:
                if kind == "end":
                    return None
                self.lines.append(self._line_at(start))
                self._start = start
                started = True
                self._note(self.tree_notes, len(self.offsets) - 1, comments)
                comments = []
            if kind == "stray":
                raise self._error(
                    "this quote is never closed" if word == "'" else "`]` closes nothing", start
                )
            if kind in ("word", "quoted"):
                joins = goes_on and kind == "word"
                if length is not None and kind == "word" and (joins or not length):
                    length += word
                elif length is None and name is None:
                    name = word if kind == "word" else word.replace("\n", "").replace("''", "'")
                elif length is None and joins:
                    name = f"{name}{word}"
                else:
                    hint = "; a label with a space or a quote is written as in 'it''s so'" * (length is None)
                    raise self._error(f"expected `,`, `)` or `;`{hint}", start)
            elif word == "(":
                if children or name is not None or length is not None:
                    raise self._error(f"expected {'`,`' if above else '`;`'} before this `(`", start)
                above.append(([], comments))
                comments = []
            elif word == ":":
                if length is not None:
                    raise self._error("this node has a length already", start)
                length = ""
            else:
                self._check_end(word, len(above), bool(children) or (name, length) != (None, None), start)
                if name is not None and not children:
                    name = translation.get(name, name)
                node = self._add_node(children, name, length, comments, start)
                if not above:
                    self.offsets.append(len(self.names))
                    return at
                above[-1][0].append(node)
                children, comments = above.pop() if word == ")" else ([], [])
                name = length = None

    def _line_at(self, at: int) -> int:
        """Counted from the place asked for last, so that all the counting takes linear time."""
        self._line += self.text.count("\n", self._counted, at) - self.text.count("\n", at, self._counted)
        self._counted = at
        return self._line

    def _check_end(self, mark: str, depth: int, filled: bool, at: int) -> None:
        """Whether this mark, or the end of the text, can end a node under `depth` open brackets."""
        if depth and mark in ("", ";"):
            raise self._error(f"this tree is never closed: it lacks {depth} `)`", at)
        if not depth and mark in (",", ")"):
            raise self._error(
                "this `)` closes no bracket" if mark == ")" else "`,` is outside all brackets", at
            )
        if not depth and not filled:
            raise self._error("there is no tree before this `;`", at)

    def _add_node(
        self,
        children: list[int],
        name: str | None,
        length: str | None,
        comments: list[tuple[str, int]],
        at: int,
    ) -> int:
        number = math.nan if length is None else as_number(length)
        if number is None or math.isinf(number):
            raise self._error(f"the length {quote(length)} is not a finite number", at)
        node = len(self.names)
        self._note(self.node_notes, node, comments)
        self.names.append(name)
        self.lengths.append(number)
        self.children += children
        self.child_offsets.append(len(self.children))
        return node

    def _note(self, notes: Notes, row: int, comments: list[tuple[str, int]]) -> None:
        for comment, at in comments:
            for key, value in _pairs(comment, notes is self.tree_notes):
                column = f"annotated_{key}" if key in _OWN_ATTRIBUTES else key
                if notes.setdefault(column, {}).setdefault(row, value) != value:
                    raise self._error(f"the annotation `{key}` is given two values", at)

    def _error(self, reason: str, at: int) -> DataError:
        """The error is at the line where the tree starts, since a missing bracket shows only further on."""
        text, tree = self.text, len(self.offsets) - 1
        line, self._fault = self._line_at(at), at
        first_line = self.lines[tree] if tree < len(self.lines) else line
        if at < len(text):
            column, excerpt = at - text.rfind("\n", 0, at), text[at : at + 24].partition("\n")[0]
            reason += f", at {f'line {line}, ' * (line != first_line)}column {column}: {excerpt!r}"
        return DataError(reason, file=self.file, line=first_line, structure=tree)


def _pairs(comment: str, of_tree: bool) -> list[tuple[str, Note]]:
    """The keys and values in a comment, without its `[&` and `]`."""
    if of_tree and comment.strip().upper() in ("R", "U"):
        return [("rooted", "1" if comment.strip().upper() == "R" else "0")]
    is_nhx = comment.startswith("&NHX")
    pairs: list[tuple[str, Note]] = []
    for item in comment.split(":")[1:] if is_nhx else _ITEM.findall(comment):
        key, _, value = (part.strip() for part in item.partition("="))
        if key and value:
            pairs.append((key, value if is_nhx else _value(value)))
    return pairs


def _value(text: str) -> Note:
    if text[0] == "{" and text[-1] == "}" and "{" not in text[1:]:
        return [_unquoted(item.strip()) for item in _ITEM.findall(text[1:-1])]
    return _unquoted(text)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
