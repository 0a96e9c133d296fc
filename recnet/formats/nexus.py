"""NEXUS files (Maddison, Swofford and Maddison, 1997): where their trees are, and their character matrix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from recnet.errors import DataError
from recnet.formats.alignment import Alignment, Sequence, key
from recnet.formats.newick_text import end_of_comment
from recnet.structures.scalars import quote

_START = re.compile(r"\s*+#NEXUS", re.IGNORECASE)
_QUOTED = r"'(?:[^']++|'')*+'"
_PIECE = re.compile(rf"(?<![\w']){_QUOTED}|[\[;]")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]++")
_KEYWORD = re.compile(r"\s*+(\w*+)")
_TREE_NAME = re.compile(rf"(?:{_QUOTED}|[^='])*+=")
_SETTING = re.compile(rf"""(\w++)(?:\s*+=\s*+("[^"]*+"|{_QUOTED}|\S++))?""")
_SET = re.compile(r"\{[^{}\n]*+\}|\([^()\n]*+\)")
_KINDS = {"dna": "nucleotide", "rna": "nucleotide", "nucleotide": "nucleotide", "protein": "amino acid"}
_KINDS |= {"standard": "symbol", "restriction": "symbol"}
_NOT_READ = ("transpose", "nolabels", "equate", "tokens", "items")
_PRIVATE_USE = 0xF0000


@dataclass(frozen=True)
class _Command:
    block: str
    keyword: str
    body: str
    """What follows the keyword, with blanks for the comments."""
    start: int
    line: int


def is_nexus(text: str) -> bool:
    return _START.match(text) is not None


def trees(text: str, file: str) -> list[tuple[int, dict[str, str]]]:
    """Where each tree's Newick text starts, and the table that translates its leaves."""
    found = []
    taxa: dict[str, str] = {}
    translation: dict[str, str] = {}
    for command in _commands(text, file):
        if command.keyword == "taxlabels":
            names = _words(command.body)
            # A leaf may be given by its taxon's number, unless a taxon has that for its name.
            taxa = {str(at): name for at, name in enumerate(names, 1)} | {name: name for name in names}
        elif command.keyword == "begin":
            translation = taxa
        elif (command.block, command.keyword) == ("trees", "translate"):
            words = _words(command.body)
            if len(words) % 2:
                raise DataError(
                    "`translate` must list pairs: a token, then a name", file=file, line=command.line
                )
            translation = dict(zip(words[::2], words[1::2], strict=True))
        elif command.block == "trees" and command.keyword in ("tree", "utree"):
            if not (name := _TREE_NAME.match(command.body)):
                raise DataError("expected `tree NAME = ...;`", file=file, line=command.line)
            found.append((command.start + name.end(), translation))
    if not found:
        raise DataError("this NEXUS file has no tree; read a tree, and give this as `alignment`", file=file)
    return found


def alignment(text: str, file: str) -> Alignment:
    settings: dict[str, str] = {}
    found: list[Alignment] = []
    for command in _commands(text, file):
        if command.block not in ("taxa", "data", "characters"):
            continue
        if command.keyword in ("dimensions", "format"):
            settings |= {name.lower(): value.strip("\"'") for name, value in _SETTING.findall(command.body)}
        elif command.keyword == "matrix":
            if found:
                raise DataError("this is a second `matrix`; keep one to a file", file=file, line=command.line)
            found.append(_matrix(command, settings, file))
    if not found:
        raise DataError("this NEXUS file has no `matrix` in a DATA or CHARACTERS block", file=file)
    return found[0]


def _matrix(command: _Command, settings: dict[str, str], file: str) -> Alignment:
    def error(reason: str, line: int = command.line) -> DataError:
        return DataError(reason, file=file, line=line)

    datatype = settings.get("datatype", "").lower()
    if datatype and datatype not in _KINDS:
        raise error(f"the datatype {quote(datatype)} is not read; DNA, RNA, protein and standard are")
    for name in _NOT_READ:
        if settings.get(name, "no").lower() != "no":
            raise error(f"a matrix in the format `{name}` is not read; export it without, or as FASTA")
    if not re.fullmatch(r"[0-9]{1,12}", settings.get("nchar", "")):
        raise error("the matrix needs `dimensions nchar=NUMBER;` before it")
    sites, interleaved = int(settings["nchar"]), settings.get("interleave", "no").lower() != "no"

    sets: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        members = re.sub(r"[\s,]", "", found[0][1:-1]) or "?"
        return sets.setdefault(members, chr(_PRIVATE_USE + len(sets) % 0x10000))

    rows: dict[str, tuple[str, int, list[str]]] = {}
    parts: list[str] = []
    size = sites
    for line, row in enumerate(command.body.split("\n"), command.line):
        if (interleaved or size >= sites) and (word := _WORD.search(row)):
            name, row, size = _unquoted(word[0]), row[word.end() :], 0
            if key(name) in rows and not interleaved:
                raise error(f"{quote(name)} has a second row, but the format does not say `interleave`", line)
            parts = rows.setdefault(key(name), (name, line, []))[2]
        parts.append("".join(_SET.sub(stand_in, row).split()))
        size += len(parts[-1])
    sequences = [Sequence(name, line, "".join(held)) for name, line, held in rows.values()]
    for sequence in sequences:
        if len(sequence.letters) != sites:
            reason = f"{quote(sequence.name)} has {len(sequence.letters):,} sites, but `nchar` is {sites:,}"
            raise error(reason, sequence.line)
    if settings.get("ntax", str(len(sequences))) != str(len(sequences)):
        raise error(f"the matrix has {len(sequences):,} sequences, but `ntax` is {settings['ntax']}")
    absent = settings.get("missing", "") + settings.get("gap", "")
    return Alignment(
        file,
        sequences,
        _KINDS.get(datatype),
        f"-?{absent.lower()}{absent.upper()}",
        settings.get("matchchar", "")[:1],
        {letter: members for members, letter in sets.items()},
    )


def _commands(text: str, file: str) -> Iterator[_Command]:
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
            yield _Command(block, keyword, body, start + head.end(), line + head[0].count("\n"))
            start, line, pieces = at, line + whole.count("\n"), []
    if block and (rest := "".join(pieces) + text[at:]).strip().lower() not in ("", "end"):
        line += rest.count("\n", 0, len(rest) - len(rest.lstrip()))
        raise DataError("the file ends before this command's `;`", file=file, line=line)


def _words(text: str) -> list[str]:
    return [_unquoted(word) for word in _WORD.findall(text)]


def _unquoted(word: str) -> str:
    return word[1:-1].replace("''", "'") if len(word) > 1 and word[0] == word[-1] == "'" else word
