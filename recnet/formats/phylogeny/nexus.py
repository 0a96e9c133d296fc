"""NEXUS files (Maddison, Swofford and Maddison, 1997): their commands, and where their trees are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.formats.phylogeny.newick_notes import end_of_comment
from recnet.formats.phylogeny.newick_text import Heading

QUOTED = r"'(?:[^']++|'')*+'"
WORD = re.compile(rf"{QUOTED}|[^\s,]++")

_START = re.compile(r"\s*+#NEXUS", re.IGNORECASE)
_PIECE = re.compile(rf"(?<![\w']){QUOTED}|[\[;]")
_KEYWORD = re.compile(r"\s*+(\w*+)")
_TREE_NAME = re.compile(rf"\s*+\*?+((?:{QUOTED}|[^='])*+)=")
_LINK = re.compile(rf"\btaxa\s*+=\s*+({WORD.pattern})", re.IGNORECASE)
_TREES = {("trees", "tree"), ("trees", "utree"), ("networks", "network")}


@dataclass(frozen=True)
class Command:
    block: str
    keyword: str
    body: str
    """The text after the keyword, with blanks in place of the comments."""
    start: int
    line: int


def is_nexus(text: str) -> bool:
    return _START.match(text) is not None


def trees(text: str, file: str) -> list[tuple[int, Heading]]:
    """The offset of each tree's Newick text, and its heading. Trees have names only if there are several."""
    found = []
    taxa: dict[str, str] = {}
    titled: dict[str, dict[str, str]] = {}
    title, translation = "", taxa
    for command in commands(text, file):
        if command.keyword == "begin":
            title, translation = "", taxa
        elif command.keyword == "title":
            title = unquoted(command.body.strip()).casefold()
        elif command.keyword == "taxlabels":
            names = words(command.body)
            # A leaf may be given by its taxon's number, unless a taxon has that for its name.
            numbers = {str(at): name for at, name in enumerate(names, 1)}
            translation = taxa = titled[title] = numbers | _in_any_case({name: name for name in names})
        elif command.keyword == "link" and (link := _LINK.search(command.body)):
            translation = titled.get(unquoted(link[1]).casefold(), translation)
        elif command.block in ("trees", "networks") and command.keyword == "translate":
            listed = words(command.body)
            if len(listed) % 2:
                raise DataError(
                    "`translate` must list pairs: a token, then a name", file=file, line=command.line
                )
            translation = translation | _in_any_case(dict(zip(listed[::2], listed[1::2], strict=True)))
        elif (command.block, command.keyword) in _TREES:
            if not (name := _TREE_NAME.match(command.body)):
                raise DataError("expected `tree NAME = ...;`", file=file, line=command.line)
            start = command.start + name.end()
            comments = ["U"] * (command.keyword == "utree") + _annotations(text[command.start : start])
            found.append((start, Heading(translation, comments, unquoted(name[1].strip()) or None)))
    if not found:
        raise DataError("this NEXUS file has no tree; read a tree, and give this as `alignment`", file=file)
    return found if len(found) > 1 else [(start, heading._replace(name=None)) for start, heading in found]


def _in_any_case(names: Mapping[str, str]) -> dict[str, str]:
    return {token.casefold(): name for token, name in names.items()} | dict(names)


def _annotations(text: str) -> list[str]:
    found, at = [], 0
    while piece := _PIECE.search(text, at):
        at = (piece[0] == "[" and end_of_comment(text, piece.start())) or piece.end()
        if text.startswith("[&", piece.start()):
            found.append(text[piece.start() + 2 : at - 1].replace("\n", ""))
    return found


def commands(text: str, file: str) -> Iterator[Command]:
    opening = _START.match(text)
    start = at = opening.end() if opening else 0
    block, line = "", text.count("\n", 0, start) + 1
    pieces = []
    while piece := _PIECE.search(text, at):
        pieces.append(text[at : piece.start()])
        at = piece.end()
        if piece[0] == "[":
            if (end := end_of_comment(text, piece.start())) is None:
                line += text.count("\n", start, at)
                raise DataError("this comment is never closed", file=file, line=line)
            pieces.append(re.sub(r".", " ", text[piece.start() : end]))
            at = end
        elif piece[0] != ";":
            pieces.append(piece[0])
        else:
            whole = "".join(pieces)
            head = _KEYWORD.match(whole)
            assert head is not None
            keyword, body = head[1].lower(), whole[head.end() :]
            block = body.strip().lower() if keyword == "begin" else "" if keyword.startswith("end") else block
            yield Command(block, keyword, body, start + head.end(), line + head[0].count("\n"))
            start, line, pieces = at, line + whole.count("\n"), []
    if block and (rest := "".join(pieces) + text[at:]).strip().lower() not in ("", "end"):
        line += rest.count("\n", 0, len(rest) - len(rest.lstrip()))
        raise DataError("the file ends before this command's `;`", file=file, line=line)


def words(text: str) -> list[str]:
    return [unquoted(word) for word in WORD.findall(text)]


def unquoted(word: str) -> str:
    return word[1:-1].replace("''", "'") if len(word) > 1 and word[0] == word[-1] == "'" else word
