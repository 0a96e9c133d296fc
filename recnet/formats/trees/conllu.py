"""CoNLL-U, the format of Universal Dependencies: a word a line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import text_column, typed
from recnet.formats.nested import check_trees, refuse, tokens
from recnet.formats.skipping import PARAGRAPHS, leniently
from recnet.formats.source import Source, report
from recnet.formats.trees import conllu_rest
from recnet.structures.arrays import first, offsets_of, owner, owners
from recnet.structures.columns import ABSENT, Column, Text
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton, spell_cycle
from recnet.structures.store import Level, Store

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_ATTRIBUTES = ("form", "lemma", "upos", "xpos", "feats", "deprel")
_ALWAYS_TEXT = ("sent_id", "text")

# Not after comments, which belong to the words below even across a blank line.
_AFTER_A_SENTENCE = rb"(?m)^[^#\n].*+" + PARAGRAPHS
_NO_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # A multiword token or an empty node.
_HEAD = re.compile(r"[0-9]{1,9}")
_USUAL_IDS = {str(number): number for number in range(1000)}
_COMMENT = re.compile(r"#\s*+(\w++)\s*+=(.*)")
_COLUMNS = re.compile(r"#\s*+global\.columns\s*+=(.*)")
_KEY = re.compile(r"\w+")
_CELL = re.compile("[^\t\n\r\0\ud800-\udfff]+")
_NOTE = re.compile("(?! )[^\t\n\r\0\ud800-\udfff]+(?<! )")


class _Sentences:
    """The words and comments that have been read, and where they stood."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.cells: list[str] = []
        self.word_lines: list[int] = []
        self.offsets = [0]
        self.lines: list[int] = []
        self.notes: list[dict[str, str]] = [{}]
        self.rests: list[str | None] = []
        self._rest: list[str] = []
        self._start = 0

    def add(self, line: str, number: int) -> None:
        if not line or line.isspace():
            self._end()
            return
        self._start = self._start or number
        if line[0] == "#":
            self._comment(line, number)
            return
        cells = line.rstrip(" \t").split("\t")
        if len(cells) != len(_FIELDS):
            hint = "; spaces do not separate them" if len(line.split()) >= len(_FIELDS) > len(cells) else ""
            raise self.error(f"a word has 10 fields between tabs, but this has {len(cells)}{hint}", number)
        expected = len(self.word_lines) - self.offsets[-1] + 1
        if _USUAL_IDS.get(cells[0]) != expected and cells[0] != str(expected):
            if _NO_WORD.fullmatch(cells[0]):
                self._rest.append("\t".join(cells))
                return
            hint = "; a blank line must end each sentence" if cells[0] == "1" else ""
            raise self.error(f"expected word {expected}, but the ID is {quote(cells[0])}{hint}", number)
        if not all(cells):
            field = _FIELDS[cells.index("")].upper()
            raise self.error(f"{field} is empty; `_` stands for no value", number, node=expected - 1)
        if cells[6] not in _USUAL_IDS and not _HEAD.fullmatch(cells[6]):
            reason = f"HEAD must be the number of a word, or 0 for the root, but is {quote(cells[6])}"
            hint = "; the sentence needs parsing first" if cells[6] == "_" else ""
            raise self.error(reason + hint, number, node=expected - 1)
        self.cells += cells
        self.word_lines.append(number)
        self._rest.append(f"{cells[6]}\t{cells[8]}\t{cells[9]}")

    def _comment(self, line: str, number: int) -> None:
        found = _COMMENT.match(line)
        if found and found[1] not in self.notes[-1] and (value := found[2].strip(" \t")):
            self.notes[-1][found[1]] = value
            self._rest.append("=" + found[1])
        elif (found := _COLUMNS.match(line)) and tuple(found[1].lower().split()) != _FIELDS:
            raise self.error("this is CoNLL-U Plus; only the ten standard columns can be read", number)
        else:
            self._rest.append(line.rstrip(" \t"))

    def _end(self) -> None:
        # Comments that a blank line parts from their words still belong to them.
        if len(self.word_lines) > self.offsets[-1]:
            self.offsets.append(len(self.word_lines))
            self.lines.append(self._start)
            self.notes.append({})
            self.rests.append(conllu_rest.rest_of(self._rest))
            self._rest = []
        self._start = 0

    def field(self, name: str) -> list[str]:
        return self.cells[_FIELDS.index(name) :: len(_FIELDS)]

    def error(
        self, reason: str, line: int, sentence: int | None = None, node: int | None = None
    ) -> DataError:
        sentence = len(self.lines) if sentence is None else sentence
        if name := self.notes[sentence].get("sent_id"):
            reason = f"in sentence {name[:200]!r}, {reason}"
        return DataError(reason, file=self.file, line=line, structure=sentence, node=node)

    def error_at(self, word: int, reason: str) -> DataError:
        sentence = owner(np.array(self.offsets), word)
        return self.error(reason, self.word_lines[word], sentence, word - self.offsets[sentence])


def read(source: Source) -> Store:
    def parsed(text: bytes, start: int) -> tuple[_Sentences, Skeleton]:
        sentences = _Sentences(source.name)
        add = sentences.add
        for number, line in enumerate([*text.decode().split("\n"), ""], start):
            add(line, number)
        return sentences, _skeleton(sentences)

    sentences, skeleton = leniently(source, parsed, _AFTER_A_SENTENCE)
    # Only in a form, and in the lemma of such a form, is `_` the character itself.
    nodes = {"form": (forms := text_column(sentences.field("form")))}
    literal = forms.codes == (forms.vocabulary.index("_") if "_" in forms.vocabulary else ABSENT)
    for name in _ATTRIBUTES[1:]:
        column = text_column(sentences.field(name))
        if "_" in column.vocabulary:
            absent = column.codes == column.vocabulary.index("_")
            absent &= ~literal | (name != "lemma")
            column = Text(*Text(np.where(absent, ABSENT, column.codes), column.vocabulary).used())
        nodes[name] = column
    notes = sentences.notes[:-1]
    graph: dict[str, Column] = {}
    keys = dict.fromkeys(key for note in notes for key in note)
    check_memory_to_fill(len(keys) * len(notes) - sum(map(len, notes)), source.name)
    for key in keys:
        values = pack([note.get(key) for note in notes])
        graph[key] = typed(values) if isinstance(values, Text) and key not in _ALWAYS_TEXT else values
    skeleton.origins.note_kept("conllu", sentences.rests)
    return Store(skeleton, nodes, graph)


def _skeleton(sentences: _Sentences) -> Skeleton:
    offsets = np.array(sentences.offsets, np.int64)
    heads = np.array([*map(int, sentences.field("head"))], np.int64)
    lengths, starts = np.diff(offsets)[owners(offsets)], offsets[owners(offsets)]
    if (word := first(heads > lengths)) is not None:
        raise sentences.error_at(word, f"HEAD is {heads[word]}, but the last word is {lengths[word]}")
    dependents = np.flatnonzero(heads)
    parents = (starts + heads - 1)[dependents]
    skeleton = Skeleton(
        offsets,
        offsets_of(np.bincount(parents, minlength=len(heads))),
        dependents[np.argsort(parents, kind="stable")],
        Origins.of(len(sentences.lines), sentences.file, sentences.lines),
    )
    if cycle := skeleton.cycle():
        steps = spell_cycle([str(word - starts[word] + 1) for word in cycle])
        raise sentences.error_at(cycle[0], f"the heads form a cycle, from head to dependent: {steps}")
    return skeleton


def write(store: Store) -> Iterator[str]:
    check_trees(store, "conllu", {"nodes": _ATTRIBUTES, "graph": list(store.graph)}, forests=True)
    skeleton = store.skeleton
    parents = owners(skeleton.child_offsets)
    if (entry := first((np.diff(parents) == 0) & (np.diff(skeleton.children) < 0))) is not None:
        raise refuse(store, "conllu", "children that are not in the order of the nodes", "links", entry + 1)
    heads = np.zeros(skeleton.node_count, np.int64)
    heads[skeleton.children] = parents - skeleton.offsets[owners(skeleton.offsets)[parents]] + 1

    fields = {name: _values(store, "nodes", name, _CELL) for name in _ATTRIBUTES}
    for name in _ATTRIBUTES[1:]:
        for row, (value, form) in enumerate(zip(fields[name], fields["form"], strict=True)):
            if value == "_" and (name != "lemma" or form not in ("_", "")):
                raise refuse(store, "conllu", f"'_' as the value of `{name}`", "nodes", row)
    notes = {key: _values(store, "graph", key, _NOTE) for key in store.graph}
    for key in notes:
        if not _KEY.fullmatch(key) and (sentence := first(store.graph[key].present)) is not None:
            raise refuse(store, "conllu", f"an attribute called {quote(key)}", "graph", sentence)
    fields["head"] = list(map(str, heads.tolist()))
    return _lines(skeleton, [fields[name] for name in _FIELDS[1:8]], notes, _rests(store, fields))


def describe_kept(texts: Sequence[str]) -> str:
    """Describe in words the kept texts that another format leaves out."""
    return conllu_rest.spell(conllu_rest.parts(line for text in texts for line in text.split("\n")))


def _rests(store: Store, fields: dict[str, list[str]]) -> list[list[str]]:
    """The lines that each sentence had beside its attributes.

    Those that reshaping made untrue are dropped, with a warning.
    """
    skeleton = store.skeleton
    texts = (skeleton.origins.kept.get("conllu") or Text.absent(len(skeleton))).tolist()
    rests: list[list[str]] = []
    lost: Counter[str] = Counter()
    for text, (start, end) in zip(texts, pairwise(skeleton.offsets.tolist()), strict=True):
        if text and not conllu_rest.is_rest(text):
            raise skeleton.error("its `kept` text is not as recnet wrote it; remove that key", len(rests))
        rest = conllu_rest.fitted(text, fields["head"][start:end], fields["form"][start:end]) if text else []
        if text and rest != (lines := text.split("\n")):
            lost += conllu_rest.parts(lines) - conllu_rest.parts(rest)
        rests.append(rest)
    if lost:
        what = f"left out what no longer fits the reshaped sentences: {conllu_rest.spell(lost)}"
        report(str(skeleton.error(what)))
    return rests


def _values(store: Store, level: Level, name: str, fitting: re.Pattern[str]) -> list[str]:
    """An attribute's values as text. Only an absent one is empty."""
    values = tokens(store, level, name, str)
    for row in np.flatnonzero(store.column_or_absent(level, name).present).tolist():
        if not fitting.fullmatch(values[row]):
            raise refuse(store, "conllu", f"{quote(values[row])} as the value of `{name}`", level, row)
    return values


def _lines(
    skeleton: Skeleton, fields: list[list[str]], notes: dict[str, list[str]], rests: list[list[str]]
) -> Iterator[str]:
    for sentence, (start, end) in enumerate(pairwise(skeleton.offsets.tolist())):
        own = {key: values[sentence] for key, values in notes.items() if values[sentence]}
        words = (
            "\t".join([str(word - start + 1), *(field[word] or "_" for field in fields)])
            for word in range(start, end)
        )
        yield from conllu_rest.merged(rests[sentence], own, words)
        yield ""
