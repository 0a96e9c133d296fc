"""The parser of Newick text, after Olsen's grammar, with NHX and BEAST annotations."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from recnet.errors import DataError
from recnet.formats.phylogeny.newick_networks import TAG, Hybrid, Mention, hybrids
from recnet.formats.phylogeny.newick_notes import Note, end_of_comment, pairs, unclosed_comments
from recnet.structures.numerals import ABSENT_WORDS
from recnet.structures.origins import Origins
from recnet.structures.scalars import as_number, quote
from recnet.structures.skeleton import Skeleton

Notes = dict[str, dict[int, Note]]
"""The annotations by key, each with its value at every row that has one."""

_WORD = r"[^ \t\n\f\v\xa0()\[\]',:;]++"
_TOKEN = re.compile(
    rf"(?P<word>{_WORD}(?:\xa0++{_WORD})*+)|(?P<mark>[(),:;])|(?P<space>[ \t\f\v\xa0]++)|(?P<break>\n)"
    r"|'(?P<quoted>(?:[^']++|'')*+)'|(?P<comment>\[)|(?P<stray>.)"
)
_END_OF_TREE = re.compile(r";[ \t]*+\n")
_OWN_ATTRIBUTES = ("name", "length")
_MARK = re.compile(r"[#$][0-9]++")  # PAML's, of a branch or a clade
_MARK_AT_END = re.compile(_MARK.pattern + r"\Z")
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
_RICH_FIELDS = ("support", "probability")


class Heading(NamedTuple):
    """What a NEXUS file says before a tree."""

    translation: Mapping[str, str] = {}
    """The taxon name of each token. Each token is a key both as spelled and case-folded."""
    comments: Sequence[str] = ()
    name: str | None = None


class Parser:
    """A parser that gathers the trees of one text in flat lists, with the nodes numbered children first."""

    def __init__(self, text: str, file: str, reject: Callable[[DataError], None]) -> None:
        self.text, self.file, self._reject = text, file, reject
        self.offsets, self.child_offsets = [0], [0]
        self.children: list[int] = []
        self.lines: list[int] = []
        self.names: list[str | None] = []
        self.lengths: list[float] = []
        self.node_notes: Notes = {}
        self.tree_notes: Notes = {}
        self.hybrids: list[Hybrid] = []
        self.doubts: dict[str, DataError] = {}
        """The first warning of each kind."""
        self._counted, self._line = 0, 1
        self._start = self._fault = 0
        self._unclosed: set[int] = set()

    def add_tree(self, at: int, heading: Heading) -> int | None:
        """Read the tree that comes next, and give where it ends; `None` if only comments are left."""
        try:
            return self._add_tree(at, heading)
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
            self._unclosed = unclosed_comments(self.text, start)
        raise self._error("this comment is never closed", start)

    def _add_tree(self, at: int, heading: Heading) -> int | None:
        text, translation = self.text, heading.translation
        above: list[tuple[list[int], list[str]]] = []
        tagged: list[int] = []
        # What is known of the node being read. Its `length` is not None once its colon has been met.
        children: list[int] = []
        comments = list(heading.comments)
        name: str | None = None
        length: str | None = None
        started = in_word = is_quoted = False
        while True:
            if token := _TOKEN.match(text, at):
                kind = token.lastgroup or ""
                start, at, word = at, token.end(), token[kind]
            else:
                start, kind, word = at, "end", ""
            if kind == "comment":
                at = self._end_of_comment(start)
                if text.startswith("[&", start):
                    comments.append(text[start + 2 : at - 1].replace("\n", ""))
                elif length and as_number(text[start + 1 : at - 1]) is not None:  # as RAxML writes it
                    comments.append(f"support={text[start + 1 : at - 1]}")
                continue
            # Programs wrap their lines anywhere, so neither a break nor a comment ends a word.
            if kind == "break":
                continue
            goes_on, in_word = in_word, kind == "word"
            if kind == "space":
                continue
            if not started:
                if kind == "end":
                    if comments:
                        self._doubt("stray", "an annotation after the last tree is left out", at - 1)
                    return None
                self.lines.append(self._line_at(start))
                self._start = start
                started = True
                self._note(self.tree_notes, len(self.offsets) - 1, comments, start)
                comments = []
            if kind == "stray":
                raise self._error(
                    "this quote is never closed" if word == "'" else "`]` closes nothing", start
                )
            if kind in ("word", "quoted"):
                joins = goes_on and kind == "word"
                if length is not None and kind == "word" and (joins or not length or length[-1] == ":"):
                    length += word
                elif length is None and name is None:
                    is_quoted = kind == "quoted"
                    name = word.replace("\n", "").replace("''", "'") if is_quoted else word
                elif length is None and joins:
                    name = f"{name}{word}"
                elif _MARK.fullmatch(word):
                    comments.append(f"mark={word}")
                    in_word = False
                elif length is None and kind == "word" and word[0] == "#" and TAG.fullmatch(word):
                    name, is_quoted = f"{name}{word}", False
                else:
                    hint = "; a label with a space or a quote is written as in 'it''s so'" * (length is None)
                    raise self._error(f"expected `,`, `)` or `;`{hint}", start)
            elif word == "(":
                if children or name is not None or length is not None:
                    raise self._error(f"expected {'`,`' if above else '`;`'} before this `(`", start)
                above.append(([], comments))
                comments = []
            elif word == ":":
                if length is not None and length.count(":") == len(_RICH_FIELDS):
                    raise self._error("this node has a length already", start)
                length = "" if length is None else f"{length}:"
            else:
                self._check_end(word, len(above), bool(children) or (name, length) != (None, None), start)
                if not word and not children and len(self.offsets) > 1:
                    raise self._error("the text after the last `;` is no tree", start)
                if name and not is_quoted and ("#" in name or name[0] == "$"):
                    tagged.append(len(self.names))
                if translation and name is not None and not children:
                    name = translation.get(name) or translation.get(name.casefold(), name)
                node = self._add_node(children, name, length, comments, start)
                if not above:
                    self._finish(heading, tagged, start)
                    return at
                above[-1][0].append(node)
                children, comments = above.pop() if word == ")" else ([], [])
                name = length = None

    def _finish(self, heading: Heading, tagged: list[int], at: int) -> None:
        if tagged:
            self._join(tagged, heading.translation, at)
        if heading.translation:
            self._translate_inner_nodes(heading.translation)
        if heading.name is not None:
            self.tree_notes.setdefault("tree_name", {}).setdefault(len(self.offsets) - 1, heading.name)
        self.offsets.append(len(self.names))

    def _is_leaf(self, node: int) -> bool:
        return self.child_offsets[node] == self.child_offsets[node + 1]

    def _translate_inner_nodes(self, translation: Mapping[str, str]) -> None:
        """Translate the labels of inner nodes.

        One that would repeat a taxon is a support value, and stays.
        """
        names, ends = self.names, self.child_offsets
        found = {
            node: taxon
            for node in range(self.offsets[-1], len(names))
            if ends[node] < ends[node + 1]
            and (name := names[node])
            and (taxon := translation.get(name) or translation.get(name.casefold()))
        }
        if found:
            uses = Counter(found.get(node, names[node]) for node in range(self.offsets[-1], len(names)))
            for node, taxon in found.items():
                if uses[taxon] == 1:
                    names[node] = taxon

    def _join(self, tagged: list[int], translation: Mapping[str, str], at: int) -> None:
        """Find the hybrids among the nodes whose names may hold a tag."""
        mentions: dict[str, list[Mention]] = {}
        for node in tagged:
            if parts := TAG.fullmatch(self.names[node] or ""):
                mentions.setdefault(parts[2], []).append(Mention(node, parts[1], self._is_leaf(node)))
        try:
            found = hybrids(mentions)
        except DataError as error:
            raise self._error(error.reason, at, shown=False) from None
        shared = {node: hybrid for hybrid in found for node in hybrid.nodes}
        if found and (tag := self._own_ancestor(shared)):
            raise self._error(f"`#{tag}` lies below itself, so this network has a cycle", at, shown=False)
        self.hybrids += found
        for node in tagged:
            if hybrid := shared.get(node):
                self.names[node] = translation.get(hybrid.label, hybrid.label) or f"#{hybrid.tag}"
            elif not self._is_leaf(node) and _MARK.fullmatch(mark := self.names[node] or ""):
                self.node_notes.setdefault("mark", {})[node], self.names[node] = mark, None

    def _own_ancestor(self, shared: Mapping[int, Hybrid]) -> str | None:
        start, ends = self.offsets[-1], self.child_offsets
        children = [
            shared[node].nodes[0] if node in shared else node for node in self.children[ends[start] :]
        ]
        network = Skeleton(
            [0, len(self.names) - start],
            [end - ends[start] for end in ends[start:]],
            [node - start for node in children],
            Origins.of(1),
        )
        return next((shared[start + node].tag for node in network.cycle() if start + node in shared), None)

    def _line_at(self, at: int) -> int:
        """The line of an offset.

        Lines are counted from the last offset asked for, which keeps the time linear.
        """
        self._line += self.text.count("\n", self._counted, at) - self.text.count("\n", at, self._counted)
        self._counted = at
        return self._line

    def _check_end(self, mark: str, depth: int, filled: bool, at: int) -> None:
        """Raise an error unless this mark, or the end of the text, can end a node under `depth` open
        brackets.
        """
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
        comments: list[str],
        at: int,
    ) -> int:
        number = math.nan if length is None else as_number(length)
        if number is None or math.isinf(number):
            number = self._branch(length or "", comments, at)
        node = len(self.names)
        if comments:
            self._note(self.node_notes, node, comments, at)
        self.names.append(name)
        self.lengths.append(number)
        self.children += children
        self.child_offsets.append(len(self.children))
        return node

    def _branch(self, text: str, comments: list[str], at: int) -> float:
        """The length in `length:support:probability`, where any may be empty. The others become comments."""
        if mark := _MARK_AT_END.search(text):
            comments.append(f"mark={mark[0]}")
            text = text[: mark.start()]
        if text.count(":") == 1:
            raise self._error(
                "this node has a length already; a support value is written as in `:0.1:95:`", at
            )
        fields = ["" if field.lower() in ABSENT_WORDS else field for field in text.split(":")]
        for key, field in zip(("length", *_RICH_FIELDS), fields, strict=False):
            number = as_number(field)
            if (
                (field or not text)
                and (number is None or math.isinf(number))
                and not _INFINITY.fullmatch(field)
            ):
                raise self._error(f"the {key} {quote(field)} is not a finite number", at)
        comments += (f"{key}={field}" for key, field in zip(_RICH_FIELDS, fields[1:], strict=False))
        return float(fields[0] or "nan")

    def _note(self, notes: Notes, row: int, comments: list[str], at: int) -> None:
        repeats: dict[str, int] = {}
        for comment in comments:
            for key, value in pairs(comment, notes is self.tree_notes):
                column = first = f"annotated_{key}" if key in _OWN_ATTRIBUTES else key
                while notes.setdefault(column, {}).setdefault(row, value) != value:
                    repeats[first] = repeats.get(first, 1) + 1
                    column = f"{first}_{repeats[first]}"
                    self._doubt(
                        "repeat", f"`{key}` is given two values; the second is kept as `{column}`", at
                    )

    def _doubt(self, kind: str, reason: str, at: int) -> None:
        if kind not in self.doubts:
            self.doubts[kind] = DataError(reason, file=self.file, line=self._line_at(at))

    def _error(self, reason: str, at: int, *, shown: bool = True) -> DataError:
        """An error at the line where the tree starts, since a missing bracket shows only further on."""
        text, tree = self.text, len(self.offsets) - 1
        line, self._fault = self._line_at(at), at
        first_line = self.lines[tree] if tree < len(self.lines) else line
        if shown and at < len(text):
            column, excerpt = at - text.rfind("\n", 0, at), text[at : at + 24].partition("\n")[0]
            reason += f", at {f'line {line}, ' * (line != first_line)}column {column}: {excerpt!r}"
        return DataError(reason, file=self.file, line=first_line, structure=tree)
