"""What a CoNLL-U sentence holds beside its attributes, kept as text so that writing gives it back.

The text has a line for each of the sentence's own: `=KEY` for a comment that is an attribute, HEAD, DEPS and
MISC for a word, and any other comment, a multiword token or an empty node as it stood.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

_FIELD = "[^\t\n\r\0\ud800-\udfff]"
_LINE = re.compile(
    rf"=\w+|#(?:\t|{_FIELD})*+|[0-9]{{1,9}}(?:\t{_FIELD}++){{2}}|[0-9]+[-.][0-9]+(?:\t{_FIELD}*+){{9}}"
)
_NOTHING = re.compile(r"(?:(?:=\w+|[0-9]+\t_\t_)(?:\n|\Z))*+")
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})(?=\t)")
_TOKEN, _EMPTY, _DEPS, _MISC, _COMMENT = _PARTS = (
    "multiword token",
    "empty node",
    "DEPS field",
    "MISC field",
    "comment",
)


def rest_of(lines: list[str]) -> str | None:
    """The text of these lines; `None` if the attributes say it all."""
    text = "\n".join(lines)
    return None if _NOTHING.fullmatch(text) else text


def is_rest(text: str) -> bool:
    return all(map(_LINE.fullmatch, text.split("\n")))


def parts(lines: Iterable[str]) -> Counter[str]:
    """The number of comments, multiword tokens, empty nodes, and DEPS and MISC fields in these lines."""
    found: Counter[str] = Counter()
    for line in lines:
        if line.startswith("#"):
            found[_COMMENT] += 1
        elif len(cells := line.split("\t")) == 3:
            found[_DEPS] += cells[1] != "_"
            found[_MISC] += cells[2] != "_"
        elif cells[1:]:
            found[_TOKEN if "-" in cells[0] else _EMPTY] += 1
    return found


def spell(counts: Counter[str]) -> str:
    return ", ".join(f"{n:,} {part}{'s' * (n > 1)}" for part in _PARTS if (n := counts[part]))


def fitted(text: str, heads: Sequence[str], forms: Sequence[str]) -> list[str]:
    """The lines that still hold for a sentence which may have been reshaped, with one for each of its words.

    DEPS and empty nodes describe the tree that was read. MISC and multiword tokens follow their words.
    """
    lines = text.split("\n")
    words = [line.split("\t") for line in lines if _is_word(line)]
    if [head for head, _, _ in words] == list(heads):
        return lines
    # Reshaping keeps the order of the words, and a node that it adds has no form.
    places = [at for at, form in enumerate(forms) if form or len(forms) == len(words)]
    misc: dict[int, str] = {}
    tokens: dict[int, str] = {}
    if len(places) == len(words):
        misc = {at: word[2] for at, word in zip(places, words, strict=True)}
        for found in filter(None, map(_RANGE.match, lines)):
            inside = places[int(found[1]) - 1 : int(found[2])]
            if inside and inside[-1] - inside[0] == int(found[2]) - int(found[1]):
                tokens[inside[0]] = f"{inside[0] + 1}-{inside[-1] + 1}{found.string[found.end() :]}"
    held = [line for line in lines if line[0] in "#="]
    for at, head in enumerate(heads):
        held += [tokens[at]] if at in tokens else []
        held.append(f"{head}\t_\t{misc.get(at, '_')}")
    return held


def merged(rest: Sequence[str], notes: Mapping[str, str], words: Iterable[str]) -> Iterator[str]:
    """A sentence's lines, from its attributes, the first eight fields of each word, and the rest."""
    notes, words = dict(notes), iter(words)
    for line in rest:
        if line[0] == "#":
            yield line
        elif line[0] == "=" and line[1:] in notes:
            yield f"# {line[1:]} = {notes.pop(line[1:])}"
    yield from (f"# {key} = {value}" for key, value in notes.items())
    for line in rest:
        if line[0] not in "#=":
            yield next(words) + line[line.index("\t") :] if _is_word(line) else line
    yield from (word + "\t_\t_" for word in words)


def _is_word(line: str) -> bool:
    return line.count("\t") == 2 and line[0] != "#"
