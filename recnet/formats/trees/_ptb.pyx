"""The scanner of Penn brackets. Tokens are kept as written."""

from libc.stdint cimport int64_t
from libc.string cimport strncmp

from recnet.structures._nesting cimport Forest, Ints, Tokens, is_space

from recnet.structures._nesting import ScanError

cdef enum:
    NONE = -1


def scan(bytes source not None, Forest forest not None, Tokens labels not None, Tokens words not None):
    """Add the trees of `source` to `forest`, and each node's label and word to the two columns."""
    cdef const unsigned char* text = source
    cdef Py_ssize_t size = len(source), at = 0, start, mark, line = 1, first_line = 1
    cdef Ints brackets = Ints()  # for each that is open: its label, then the mark of its children
    cdef bint wants_label = False, line_is_blank = True
    # A first word is held back: it is the bracket's own if nothing follows, and else a child.
    cdef int64_t held = NONE, word
    cdef unsigned char byte
    while at < size:
        byte = text[at]
        if is_space(byte):
            if byte == c"\n":
                line += 1
                line_is_blank = True
            at += 1
            continue
        if not brackets.size:
            if line_is_blank and starts_comment(text + at):
                while at < size and text[at] != c"\n":
                    at += 1
                continue
            if byte != c"(":
                raise ScanError("this `)` closes no bracket" if byte == c")" else "expected `(`", at, line)
            first_line = line
        line_is_blank = False
        if byte == c")":
            at += 1
            forest.add_node(brackets.pop())
            labels.codes.push(brackets.pop())
            words.codes.push(held)
            held, wants_label = NONE, False
            if not brackets.size:
                forest.end_tree(first_line)
            continue
        if held != NONE:
            add_bare_word(forest, labels, words, held)
            held = NONE
        if byte == c"(":
            at += 1
            brackets.push(NONE)
            brackets.push(forest.orphans.size)
            wants_label = True
            continue
        start = at
        while at < size and not (is_space(text[at]) or text[at] == c"(" or text[at] == c")"):
            at += 1
        if wants_label:
            brackets.items[brackets.size - 2] = labels.code(text + start, at - start)
            wants_label = False
            continue
        word, mark = words.code(text + start, at - start), brackets.items[brackets.size - 1]
        if forest.orphans.size == mark:
            held = word
        else:
            add_bare_word(forest, labels, words, word)
    if brackets.size:
        missing = brackets.size // 2
        raise ScanError(f"this tree is never closed: it lacks {missing} `)`", size, first_line)


cdef inline bint starts_comment(const unsigned char* text) noexcept:
    # Files of the Penn Treebank open with a notice between `*x*` marks.
    return text[0] == c"#" or text[0] == c";" or strncmp(<const char*>text, b"*x*", 3) == 0


cdef int add_bare_word(Forest forest, Tokens labels, Tokens words, int64_t word) except -1:
    forest.add_node(forest.orphans.size)
    labels.codes.push(NONE)
    return words.codes.push(word)
