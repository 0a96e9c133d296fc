"""Whether a file starts as each format does. This is apart from the readers, so that only one is imported."""

import re

from recnet.formats.source import Source
from recnet.structures.scalars import QUOTED
from recnet_dsl.forks import importing

_SAMPLED_BYTES = 1 << 16


def aiger(source: Source) -> bool:
    header = rb"(?:aig|aag)(?: ++\d++){5,9}[ \t\r]*+(?:\n|\Z)"
    return re.match(header, source.content) is not None or _starts(source, rb"\s*+" + header)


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
    return starts and re.search(rb"\)\s*+\.", source.utf8) is not None  # A term has no full stop.


def sdf(source: Source) -> bool:
    return _starts(source, rb"(?:.*+\n){2,8}?[ \d]{6,}+[ \d]*+[Vv][23]000") or (
        _starts(source, rb"(?:.*+\n){3}[ \d]{6,}+\n") and b"\nM  END" in source.utf8
    )


def ct(source: Source) -> bool:
    return _starts(source, rb"\s*?.*+\n\s*+\d++[ \t]++\d++[ \t]*+\n(?:\s*+-?\d*+\.\d++){3}[ \t]++[A-Z]")


def tu(source: Source) -> bool:
    return False


def python(source: Source) -> bool:
    return False


def smiles(source: Source) -> bool:
    return False


def jsonl(source: Source) -> bool:
    return _starts(source, rb"\s*+(?:\[\s*+)?\{")


def inex(source: Source) -> bool:
    return _starts(source, rb"\s*+[\w.+-]++\s*+:\s*+(?:[^\s():$,]++\s*+\(\s*+)++\$\s*+\)")


def newick(source: Source) -> bool:
    text = source.utf8
    if text[:1024].decode(errors="ignore").lstrip()[:6].upper() == "#NEXUS":
        return True
    if not _starts(source, rb"\s*+(?:\d++\s*+){0,2}(?:\[[^\]]*+\]\s*+)*+\("):
        return False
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
    return ports and re.search(rb"(?m)^[ \t]*+[^\s(),=#]++[ \t]*+=", source.utf8) is not None


def ptb(source: Source) -> bool:
    return _starts(source, rb"(?m)(?:\s*+(?:[#;]|\*x\*).*+)*+\s*+\((?!.*;[ \t]*$)")  # Newick ends with `;`


def terms(source: Source) -> bool:
    start = rf"(?m)(?:\s*+#(?:[ #].*+|$))*+\s*+(?:[^\t\n]*+\t[ \t]*+)?(?:{QUOTED}|[^\s(),]++)[ \t]*+(?:\(|$)"
    # A column of words or numbers is also a list of terms, so without brackets the name must not disagree.
    return (source.suffix in ("", ".txt") or b"(" in source.utf8) and _starts(source, start.encode())


def csv(source: Source) -> bool:
    with importing:
        from recnet.formats.csv_rows import head

    return bool(head(source.utf8[:_SAMPLED_BYTES].decode(errors="ignore")))


def _starts(source: Source, pattern: bytes) -> bool:
    return re.match(pattern, source.utf8) is not None
