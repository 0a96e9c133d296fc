"""The scanner of INEX trees: `1:110(37($) 69($))`."""

from recnet.structures._nesting cimport Forest, Ints, Tokens, is_space

from recnet.structures._nesting import ScanError


def scan(bytes source not None, Forest forest not None, Tokens symbols not None, Tokens labels not None):
    """Add the trees of `source` to `forest`, each node's symbol to `symbols` and each class to `labels`."""
    cdef const unsigned char* text = source  # It ends with a zero byte, and has no other.
    cdef Py_ssize_t line = 1, first_line, end
    cdef Py_ssize_t at = skip_spaces(text, 0, &line)
    cdef Ints brackets = Ints()  # for each that is open: its symbol, then the mark of its children
    while text[at]:
        first_line, end = line, end_of_token(text, at)
        if end == at:
            raise ScanError("expected a class", at, line)
        labels.codes.push(labels.code(text + at, end - at))
        at = skip_spaces(text, end, &line)
        if text[at] != c":":
            raise ScanError("expected `:` after the class, as in `1:110($)`", at, first_line)
        at = skip_spaces(text, at + 1, &line)
        while True:
            end = end_of_token(text, at)
            if not text[at] and brackets.size:
                missing = brackets.size // 2
                raise ScanError(f"this tree is never closed: it lacks {missing} `)`", at, first_line)
            if end == at:
                raise ScanError("expected a symbol", at, first_line)
            brackets.push(symbols.code(text + at, end - at))
            brackets.push(forest.orphans.size)
            at = skip_spaces(text, end, &line)
            if text[at] == c":":
                missing = brackets.size // 2 - 1
                reason = f"this tree lacks {missing} `)` before the next" if missing else "a second class"
                raise ScanError(reason, at, first_line)
            if text[at] != c"(":
                raise ScanError("expected `(` after a symbol; a leaf is written as `37($)`", at, first_line)
            at = skip_spaces(text, at + 1, &line)
            if text[at] != c"$":
                continue
            at = skip_spaces(text, at + 1, &line)
            if text[at] != c")":
                raise ScanError("expected `)` after the `$` that marks a leaf", at, first_line)
            while brackets.size and text[at] == c")":
                forest.add_node(brackets.pop())
                symbols.codes.push(brackets.pop())
                at = skip_spaces(text, at + 1, &line)
            if not brackets.size:
                break
        if text[at] == c")":
            raise ScanError("this `)` closes no bracket", at, first_line)
        forest.end_tree(first_line)


cdef inline Py_ssize_t skip_spaces(const unsigned char* text, Py_ssize_t at, Py_ssize_t* line) noexcept:
    while is_space(text[at]):
        line[0] += text[at] == c"\n"
        at += 1
    return at


cdef inline Py_ssize_t end_of_token(const unsigned char* text, Py_ssize_t at) noexcept:
    while text[at] and not is_space(text[at]) and text[at] not in b"():$,":
        at += 1
    return at
