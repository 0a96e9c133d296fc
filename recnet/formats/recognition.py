"""These functions recognise each format by a file's start. They are apart so that one reader is imported."""

import re
from collections.abc import Iterable
from pathlib import Path

from recnet.formats.source import Source
from recnet.structures.scalars import QUOTED

_SAMPLED_BYTES = 1 << 16
_SAMPLED_LINES = 20
_TU_FILE = re.compile(
    r"(?i)(.+?)_(?:A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))(\.txt(?:\.gz)?)"
)
_TU_ENDS = (".txt", ".txt.gz")
_ATOM = rb"(?:Cl|Br|[BCNOPSFIbcnops*]|\[\d*+[A-Za-z*][\w@+:-]*+\])"
_SMILES = re.compile(rb"%b(?:%b|[\d%%()=#$:/\\.-])*+" % (_ATOM, _ATOM))
_NO_TERM = re.compile(rb"[=#\[]|\)[^)]|C[CNO][CNOl]|[Cc]\d[A-Za-z]{2}.*\d")
_SEXPR = re.compile(rb" *+(?:\(|[^\"']*?[^\s(),\"'] ++[^\s(),])")  # No term has two words in a row.
_ANSWERS = (b"n", b"no", b"f", b"on", b"off")  # These are molecules too.


def aiger(source: Source) -> bool:
    header = rb"(?:aig|aag)(?: ++\d++){5,9}[ \t\r]*+(?:\n|\Z)"
    return _starts(source, rb"\s*+" + header)


def graphml(source: Source) -> bool:
    return _starts(source, rb"(?s)(?:\s*+(?><\?.*?\?>|<!--.*?-->))*+\s*+<(?:!DOCTYPE\s++|\w++:)?graphml\b")


def dot(source: Source) -> bool:
    gap = rb"(?:\s++|(?://|#)[^\n]*+|(?>/\*.*?\*/))*+"
    name = rb'(?:[\w.\x80-\xff-]++|"(?:[^"\\]|\\.)*+"|<[^{]*>)?'
    return _starts(source, rb"(?is)%b(?:strict\b%b)?(?:di)?graph\b%b%b%b\{" % (gap, gap, gap, name, gap))


def tptp(source: Source) -> bool:
    gap = rb"(?:\s++|[%#][^\n]*+|(?>/\*.*?\*/))*+"
    formula = rb"(?:[C+-]\s*+)?(?:fof|cnf|tff|tcf|thf)\s*+\(\s*+(?:'(?:[^'\\]|\\.)*+'|\w++)\s*+,[\s\w-]++,"
    starts = _starts(source, rb"(?s)%b(?:%b|include\s*+\(\s*+')" % (gap, formula))
    return starts and re.search(rb"\)\s*+\.", source.legible) is not None  # A term has no full stop.


def sdf(source: Source) -> bool:
    return _starts(source, rb"(?:.*+\n){2,8}?[ \d]{6,}+[ \d]*+[Vv][23]000") or (
        _starts(source, rb"(?:.*+\n){3}[ \d]{6,}+\n") and b"\nM  END" in source.legible
    )


def ct(source: Source) -> bool:
    return _starts(source, rb"(?:\s*+.*+\n)?\s*+\d++[ \t]++\d++[ \t]*+\n(?:\s*+-?\d*+\.\d++){3}[ \t]++[A-Z]")


def tu(source: Source) -> bool:
    return source.path is not None and is_tu_file(source.path)


def is_tu_file(path: Path) -> bool:
    """Whether this is one of the files of a TU collection, with the two that it must have beside it."""
    found = _TU_FILE.fullmatch(path.name)
    return found is not None and all(
        any(path.with_name(f"{found[1]}_{part}{end}").is_file() for end in (found[2], *_TU_ENDS))
        for part in ("A", "graph_indicator")
    )


def python(source: Source) -> bool:
    preamble = rb"(?:\s++|#[^\n]*+|(?>[ru]?(\"{3}|'{3}).*?\1))*+"
    statement = (
        rb"(?:import +[\w.]++(?: *, *[\w.]++)*+ *(?:[;#\n]|as )|from +[\w.]++ +import\b|(?:@[^\n]++\s++)*+"
        rb"(?:(?:async +)?def +[^\s(]++ *\(|class +[^\s(:]++ *(?:\(.*?\) *+)?:))"
    )
    return _starts(source, rb"(?s)#![^\n]*python|" + preamble + statement) or (
        _starts(source, rb"(?s)" + preamble + rb"[\w.]++(?: *:[^\n=]++)? *= ")
        and re.search(rb"(?m)^(?:async +)?def \w++\(.*:$", source.legible) is not None
    )


def smiles(source: Source) -> bool:
    """Whether the file is a table with a column of SMILES, or has lines that start with one."""
    if smiles_table(source):
        return True
    lines = re.findall(rb"(?m)^[ \t]*+([^\s#]\S*+)", source.legible[:_SAMPLED_BYTES])[:_SAMPLED_LINES]
    if lines and lines[0].lower() == b"smiles":
        return any(map(_is_molecule, lines[1:]))
    found = [line for line in lines if _SMILES.fullmatch(line)]
    # `S(S(O))` is also a term, so something must be there that a term would not have.
    return 2 * len(found) > len(lines) and any(map(_NO_TERM.search, found))


def smiles_table(source: Source) -> bool:
    """Whether a column is named for SMILES, and has one in its first rows."""
    header, *rows = _head(source) or [[]]
    if not header:
        lines = source.legible[:_SAMPLED_BYTES].replace(b'"', b"").split()[:_SAMPLED_LINES]
        alone = _starts(source, rb'(?i)\s*+"?smiles"?[ \t]*+\n')
        return alone and any(map(_is_molecule, lines[1:]))
    places = [header.index(name) for name in smiles_columns(header)]
    return any(_is_molecule(row[at].encode()) for at in places for row in rows if at < len(row))


def _is_molecule(cell: bytes) -> bool:
    word = cell.strip().partition(b" ")[0]
    return _SMILES.fullmatch(word) is not None and word.lower() not in _ANSWERS


def smiles_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if "smiles" in name.lower()]


def jsonl(source: Source) -> bool:
    return _starts(source, rb"(?:\s*+(?:#|//).*+)*+\s*+(?:\[\s*+)?\{")


def inex(source: Source) -> bool:
    return _starts(source, rb"(?:\s*+#.*+)*+\s*+[\w.+-]++\s*+:\s*+(?:[^\s():$,]++\s*+\(\s*+)++\$\s*+\)")


def newick(source: Source) -> bool:
    text = source.legible
    if text[:1024].decode(errors="ignore").lstrip()[:6].upper() == "#NEXUS":
        return True
    if not _starts(source, rb"\s*+(?:\d++\s*+){0,2}(?:\[[^\]]*+\]\s*+)*+\("):
        return False
    if _starts(source, rb"\s*+\d[\d\s]*+\([^;,]*+,[^;]*+;"):  # PAML's, which may end with remarks
        return True
    if re.compile(rb"\)[^;#]*+;\s*+(?:\[[^\]]*+\]\s*+)*+\Z").match(text, max(text.rfind(b")"), 0)):
        return True
    # What Penn brackets would not have: a `;` that ends the first line, or a comma that joins subtrees.
    return _starts(
        source, rb"(?m)\s*+(?:\[&|\((?:.*;[ \t]*$|.*(?:\)[^\s(),]*+,|,\()|[(\s]*+[^\s(),:]*+:[\d.]++,))"
    )


def conllu(source: Source) -> bool:
    return _starts(source, rb"(?:\s*+#.*+\n)*+\s*+(?:1|1-\d++|0\.1)(?:\t[^\t\n]*+){5}\t(?:\d++|_)\t")


def bench(source: Source) -> bool:
    ports = _starts(source, rb"(?i)(?:\s*+#.*+\n)*+\s*+(?:INPUT|OUTPUT)\s*+\([^(),\n]++\)[ \t]*+(?:#|\n)")
    return ports and re.search(rb"(?m)^[ \t]*+[^\s(),=#]++[ \t]*+=", source.legible) is not None


def pairs(source: Source) -> bool:
    """Whether lines are a text, a tab and an s-expression. Before a term, any text may be its label."""
    lines = re.findall(rb"(?m)^(?!#[ #]|#$).*\S.*", source.legible[:_SAMPLED_BYTES])[: 5 * _SAMPLED_LINES]
    rows = [row for line in lines if len(row := line.strip().split(b"\t")) == 2]
    trees = [right for _, right in rows if right.endswith(b")") and right.count(b"(") == right.count(b")")]
    if 10 * len(rows) < 9 * len(lines) or 2 * len(trees) <= len(rows):
        return False
    if 2 * sum(_SEXPR.match(tree) is not None for tree in trees) <= len(trees):
        return False
    # Penn trees may have a number, and a table has a header.
    left, right = rows[0]
    return (b"(" in left or b" " in left.strip()) and b"(" in right


def ptb(source: Source) -> bool:
    tags = rb"<[/!?]?[A-Za-z][^<>\n]*+>(?:[ \t]*+[^\s(<][^<\n]*+(?=</))?"
    between = rb"(?:[#;]|\*x\*|//).*+|(?s:/\*.*?\*/|/~\*.*?\*~/|<!--.*?-->|<\+.*?\+>)|" + tags
    return _starts(source, rb"(?m)(?:\s*+(?>%b))*+\s*+\((?!.*;[ \t]*$)" % between)  # Newick ends with `;`


def terms(source: Source) -> bool:
    start = rf"(?m)(?:\s*+#(?:[ #].*+|$))*+\s*+(?:[^\t\n]*+\t[ \t]*+)?(?:{QUOTED}|[^\s(),]++)[ \t]*+(?:\(|$)"
    # A column of words or numbers is also a list of terms, so without brackets the name must not disagree.
    possible = source.suffix in ("", ".txt") or b"(" in source.legible
    if not possible or _starts(source, rb"sep=[^\w\n(]\n"):  # Excel's first line
        return False
    return _starts(source, start.encode()) and not _has_names_over_numbers(source)


def csv(source: Source) -> bool:
    return bool(_head(source))


def _has_names_over_numbers(source: Source) -> bool:
    from recnet.formats.tables.csv_rows import is_number

    header, *rows = _head(source) or [[]]
    if not rows or any(is_number(name) or re.search(r"\S\(|^[^(]*\)", name) for name in header):
        return False
    # Labelled terms have two cells too. Their labels recur, or some term has brackets.
    if len(header) == 2 and any(
        row[:1] == header[:1] or re.match(r"[^\s(]++\(", "".join(row[1:])) for row in rows
    ):
        return False
    return any(map(is_number, rows[0]))


def _head(source: Source) -> list[list[str]]:
    from recnet.formats.tables.csv_rows import head

    return head(source.legible[:_SAMPLED_BYTES].decode(errors="ignore"))


def _starts(source: Source, pattern: bytes) -> bool:
    return re.match(pattern, source.legible) is not None
