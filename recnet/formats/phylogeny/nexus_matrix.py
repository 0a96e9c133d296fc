"""The character matrix of a NEXUS file, with the commands that say what it means."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.formats.phylogeny.alignment import Alignment, Sequence, key
from recnet.formats.phylogeny.nexus import QUOTED, WORD, Command, commands, unquoted
from recnet.formats.source import report
from recnet.structures.scalars import quote

_SETTING = re.compile(rf"""(\w++)(?:\s*+=\s*+("[^"]*+"|{QUOTED}|\S++))?""")
_SET = re.compile(r"\{[^{}\n]*+\}|\([^()\n]*+\)")
_EQUATION = re.compile(rf"(\S)\s*+=\s*+({_SET.pattern}|\S)")
_SYMBOL_RANGE = re.compile(r"([0-9A-Za-z])~([0-9A-Za-z])")
_DEFINITION = re.compile(rf"\s*+(\*?+)\s*+({QUOTED}|[^\s=(]++)\s*+(\([^()]*+\))?\s*+=(.*)", re.DOTALL)
_SITES = re.compile(
    rf"(\d{{1,12}}|\.)(?:\s*+-\s*+(\d{{1,12}}|\.))?(?:\s*+\\\s*+([1-9]\d{{0,11}}))?(?![^\s,])|{WORD.pattern}"
)
_KINDS = {"dna": "nucleotide", "rna": "nucleotide", "nucleotide": "nucleotide", "protein": "amino acid"}
_KINDS |= {"standard": "symbol", "restriction": "symbol", "binary": "symbol"}
_NOT_READ = ("transpose", "nolabels", "tokens", "items")
_MATRIX_BLOCKS = ("data", "characters")
_PRIVATE_USE = 0xF0000


def read(text: str, file: str, dataset: int | None) -> Alignment:
    every = list(commands(text, file))
    matrices = [
        at for at, each in enumerate(every) if each.block in _MATRIX_BLOCKS and each.keyword == "matrix"
    ]
    if not matrices:
        raise DataError("this NEXUS file has no `matrix` in a DATA or CHARACTERS block", file=file)
    if dataset is None and len(matrices) > 1:
        reason = "this is a second `matrix`; choose one, as in `dataset=1`"
        raise DataError(reason, file=file, line=every[matrices[1]].line)
    if (number := dataset or 1) > len(matrices):
        raise DataError(f"there is no data set {number}: the file has {len(matrices)}", file=file)
    at = matrices[number - 1]
    begin = max(place for place in range(at) if every[place].keyword == "begin")
    settings: dict[str, str] = {}
    for command in [*(each for each in every[:begin] if each.block == "taxa"), *every[begin:at]]:
        if command.keyword in ("dimensions", "format"):
            settings |= _settings(command)
    alignment = _matrix(every[at], settings, file)
    selection = _Selection(int(settings["nchar"]), file)
    for place, command in enumerate(every[begin:], begin):
        if place > at and command.keyword == "begin" and command.block in _MATRIX_BLOCKS:
            break
        selection.follow(command)
    return replace(alignment, kept=selection.kept())


def _settings(command: Command) -> dict[str, str]:
    return {name.lower(): value.strip("\"'") for name, value in _SETTING.findall(command.body)}


def _matrix(command: Command, settings: dict[str, str], file: str) -> Alignment:
    def error(reason: str, line: int = command.line) -> DataError:
        return DataError(reason, file=file, line=line)

    def is_on(name: str) -> bool:
        return settings.get(name, "no").lower() != "no"

    datatype = settings.get("datatype", "").lower()
    if datatype and datatype not in _KINDS:
        raise error(f"the datatype {quote(datatype)} is not read; DNA, RNA, protein and standard are")
    refused = [name for name in _NOT_READ if is_on(name)]
    refused += ["nolabels"] * ("labels" in settings and not is_on("labels"))
    refused += ["statesformat"] * (settings.get("statesformat", "").lower() not in ("", "statespresent"))
    if refused:
        raise error(f"a matrix in the format `{refused[0]}` is not read; export it without, or as FASTA")
    if not re.fullmatch(r"[0-9]{1,12}", settings.get("nchar", "")):
        raise error("the matrix needs `dimensions nchar=NUMBER;` before it")
    sites, interleaved = int(settings["nchar"]), is_on("interleave")

    def cases(letters: str) -> str:
        return letters if is_on("respectcase") else letters + letters.swapcase()

    sets: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        return sets.setdefault(_members(found[0][1:-1]) or "?", chr(_PRIVATE_USE + len(sets) % 0x10000))

    equated = {
        ord(letter): _SET.sub(stand_in, meaning)
        for symbol, meaning in _EQUATION.findall(settings.get("equate", ""))
        for letter in cases(symbol)
    }
    same = cases(settings.get("matchchar", "")[:1])
    equated |= {ord(letter): same[0] for letter in same[1:] if letter != same[0]}

    rows: dict[str, tuple[str, int, list[str]]] = {}
    folded: dict[str, str] = {}
    parts: list[str] = []
    size = sites
    for line, row in enumerate(command.body.split("\n"), command.line):
        if (interleaved or size >= sites) and (word := WORD.search(row)):
            name, row, size = unquoted(word[0]), row[word.end() :], 0
            taxon = key(name)
            earlier = folded.setdefault(taxon.casefold(), taxon)
            # While `ntax` leaves room, names that differ only in case are two taxa, as some programs have it.
            if interleaved and taxon not in rows and settings.get("ntax") in (None, str(len(rows))):
                taxon = earlier
            if taxon in rows and not interleaved:
                raise error(f"{quote(name)} has a second row, but the format does not say `interleave`", line)
            parts = rows.setdefault(taxon, (name, line, []))[2]
        parts.append("".join(_SET.sub(stand_in, row).split()))
        size += len(parts[-1])
    sequences = [Sequence(name, line, "".join(held)) for name, line, held in rows.values()]
    for sequence in sequences:
        if len(sequence.letters) != sites:
            reason = f"{quote(sequence.name)} has {len(sequence.letters):,} sites, but `nchar` is {sites:,}"
            raise error(reason, sequence.line)
    if settings.get("ntax", str(len(sequences))) != str(len(sequences)):
        raise error(f"the matrix has {len(sequences):,} sequences, but `ntax` is {settings['ntax']}")
    if equated:
        sequences = [replace(each, letters=each.letters.translate(equated)) for each in sequences]
    symbols = _members(settings.get("symbols", ""))
    return Alignment(
        file,
        sequences,
        _KINDS.get(
            datatype, "symbol" if is_on("respectcase") or set(symbols.upper()) - set("ACGTU") else None
        ),
        "-?" + cases(settings.get("missing", "") + settings.get("gap", "")),
        same[:1],
        {letter: members for members, letter in sets.items()},
        symbols,
        is_on("respectcase"),
        numbered=True,
    )


def _members(text: str) -> str:
    """The symbols of a list such as `0~3 A`."""

    def spelled_out(ends: re.Match[str]) -> str:
        return "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))) or ends[0]

    return _SYMBOL_RANGE.sub(spelled_out, re.sub(r"[\s,]", "", text))


class _Selection:
    """The sites that `eliminate` and the default `exset` leave."""

    def __init__(self, sites: int, file: str) -> None:
        self._sites, self._file = sites, file
        self._eliminated = self._excluded = np.zeros(sites, bool)
        self._sets: dict[str, tuple[Command, str, str]] = {}
        self._said: set[str] = set()

    def kept(self) -> NDArray[np.bool_] | None:
        dropped = self._eliminated | self._excluded
        return ~dropped if dropped.any() else None

    def follow(self, command: Command) -> None:
        keyword = command.keyword
        defined = _DEFINITION.fullmatch(command.body) if keyword in ("charset", "exset", "wtset") else None
        if keyword == "eliminate" and command.block in _MATRIX_BLOCKS:
            self._eliminated = self._eliminated | self._listed(command, "", command.body)
        elif defined and keyword == "charset":
            self._sets[key(unquoted(defined[2])).casefold()] = command, defined[3] or "", defined[4]
        elif defined and defined[1] and keyword == "exset":
            self._excluded = self._listed(command, defined[3] or "", defined[4])
        elif defined and defined[1]:
            if set(re.findall(r"(?<![\d.])[\d.]++(?=\s*+:)", defined[4]) or defined[4].split()) - {"1"}:
                self._ignore(command, "the weights of `wtset` are not applied; each site counts once")
        elif command.block in ("paup", "mrbayes") and keyword in ("exclude", "delete", "weights"):
            self._ignore(command, f"`{keyword}` is a command for another program, and is not applied")
        elif keyword == "options" and _settings(command).get("gapmode", "").lower() == "newstate":
            self._ignore(command, "`gapmode=newstate` is not applied; a gap is absent")

    def _ignore(self, command: Command, reason: str) -> None:
        if reason not in self._said:
            self._said.add(reason)
            report(f"{self._file}, line {command.line}: {reason}")

    def _listed(self, command: Command, form: str, text: str) -> NDArray[np.bool_]:
        r"""The sites of a list such as `1-4 7 10-.\3 loops`, or of a vector such as `0110`."""
        chosen, ahead, seen = np.zeros(self._sites, bool), [(command, form, text)], set()
        while ahead:
            command, form, text = ahead.pop()
            if "vector" in form.lower():
                if len(marks := "".join(text.split())) != self._sites or set(marks) - {"0", "1"}:
                    reason = f"this vector must have a 0 or a 1 for each of the {self._sites:,} sites"
                    raise DataError(reason, file=self._file, line=command.line)
                chosen |= np.array(list(marks)) == "1"
                continue
            for item in _SITES.finditer(text):
                if (name := key(unquoted(item[0])).casefold()) not in seen:
                    seen.add(name)
                    if not item[1] and name in self._sets:
                        ahead.append(self._sets[name])
                    else:
                        chosen[self._range(command, item)] = True
        return chosen

    def _range(self, command: Command, item: re.Match[str]) -> slice:
        if item[0].lower() == "all":
            return slice(None)
        if item[1]:
            first, last = (self._sites if end == "." else int(end) for end in (item[1], item[2] or item[1]))
            if 1 <= first <= last <= self._sites:
                return slice(first - 1, last, int(item[3] or 1))
        reason = f"`{command.keyword}` lists {quote(item[0])}, which is no `charset` nor in 1-{self._sites}"
        raise DataError(reason, file=self._file, line=command.line)
