"""A user's text in LaTeX: it appears as typed, and runs no command."""

import unicodedata

from recnet.views.unfolded import printable

_SPECIAL = {
    **{char: f"\\{char}" for char in "#$%&_{} "},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0308\u030a\u030c\u0327", "`'^~=u\"rvc", strict=True)
)
_LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O"}
# TeX has no command for the Greek letters that look like Latin ones.
_GREEK = {
    char: unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA").lower()
    for char in map(chr, range(0x3B1, 0x3CA))
    if char not in "\N{GREEK SMALL LETTER OMICRON}\N{GREEK SMALL LETTER FINAL SIGMA}"
}
_GREEK |= {char: _GREEK[char.lower()].title() for char in "ΓΔΘΛΞΠΣΦΨΩ"}

TYPEWRITER = r"""% The typewriter font has all of ASCII, so that a label can be copied from the page.
\DeclareRobustCommand{\_}{\text{\ttfamily\char95}}
\let\plaintexttt\texttt
\renewcommand{\texttt}[1]{\plaintexttt{\chardef\_=95 \chardef\$=36 \chardef\{=123 \chardef\}=125
  \chardef\textbackslash=92 \chardef\textasciicircum=94 \chardef\textasciitilde=126
  \chardef\textquotesingle=13 \chardef\textasciigrave=18 #1}}"""


def as_text(text: str) -> str:
    """The text, escaped for TeX's text mode. A character that its fonts lack is spelled `[U+4E2D]`."""
    return "".join(map(_character, printable(text)))


def as_name(name: str) -> str:
    """An identifier, for math mode."""
    if name in _GREEK:
        return f"\\{_GREEK[name]}"
    if not name.isascii():
        return rf"\textit{{{as_text(name)}}}"
    return name if len(name) == 1 and name != "_" else rf"\mathit{{{as_text(name)}}}"


def _character(char: str) -> str:
    if char.isascii():
        return _SPECIAL.get(char, char)
    if char in _GREEK:
        return f"$\\{_GREEK[char]}$"
    if char in _LETTERS:
        return f"\\{_LETTERS[char]}{{}}"
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"[U+{ord(char):04X}]"
