"""The scanner of terms such as `f(a, g(b))`. Tokens are kept as written, quotes included."""

cimport cython
from libc.stdint cimport int64_t

from recnet.structures._nesting cimport Forest, Ints, Tokens, is_space

from recnet.structures._nesting import ScanError


cdef inline bint ends_symbol(unsigned char byte) noexcept:
    return is_space(byte) or byte == c"(" or byte == c")" or byte == c","


@cython.final
cdef class Scanner:
    """A scanner that adds the terms of each text to `forest`, `symbols` and `labels`."""

    cdef readonly Forest forest
    cdef readonly Tokens symbols, labels
    cdef readonly Py_ssize_t lone_label
    """The first line of one word and a tab, which may be a label that lost its term. It is 0 if none is."""

    cdef Ints open_terms  # for each: its symbol, then the mark of its arguments
    cdef const unsigned char* text  # ends with a zero byte, as all `bytes` do
    cdef Py_ssize_t at, size, line, first_line

    def __cinit__(self):
        self.forest, self.symbols, self.labels, self.open_terms = Forest(), Tokens(), Tokens(), Ints()

    def scan(self, bytes text not None, bint comments):
        self.text, self.size, self.at, self.line = text, len(text), 0, 1
        self.open_terms.size = 0
        cdef Py_ssize_t end
        while self.at < self.size:
            self.first_line = self.line
            end = self.at
            while end < self.size and self.text[end] != c"\n":
                end += 1
            self.skip_space(False)
            if comments and self.at_comment():
                self.at = end
            elif self.at < end:
                self.scan_label(end)
                self.scan_term()
            self.at += 1
            self.line += 1

    cdef bint at_comment(self) noexcept:
        if self.text[self.at] != c"#":
            return False
        cdef unsigned char after = self.text[self.at + 1]
        return after == c" " or after == c"#" or after == c"\n" or after == 0

    cdef void skip_space(self, bint over_lines) noexcept:
        while is_space(self.text[self.at]) and (over_lines or self.text[self.at] != c"\n"):
            self.line += self.text[self.at] == c"\n"
            self.at += 1

    cdef int fail(self, str reason) except -1:
        raise ScanError(reason, self.at, self.first_line)

    cdef int scan_label(self, Py_ssize_t end) except -1:
        cdef Py_ssize_t start = self.at, tab = self.at
        while tab < end and self.text[tab] != c"\t":
            tab += 1
        self.at = tab
        self.skip_space(False)
        if self.at == end:
            if tab < end and self.text[tab - 1] != c")" and not self.lone_label:
                self.lone_label = self.line
            self.at = start
            return self.labels.codes.push(-1)
        while is_space(self.text[tab - 1]):
            tab -= 1
        return self.labels.codes.push(self.labels.code(self.text + start, tab - start))

    cdef int scan_term(self) except -1:
        cdef int64_t symbol
        while True:
            symbol = self.scan_symbol()
            self.skip_space(self.open_terms.size > 0)
            if self.text[self.at] == c"(":
                self.at += 1
                self.open_terms.push(symbol)
                self.open_terms.push(self.forest.orphans.size)
                self.skip_space(True)
                if self.text[self.at] != c")":
                    continue
            else:
                self.forest.add_node(self.forest.orphans.size)
                self.symbols.codes.push(symbol)
            while self.open_terms.size and self.text[self.at] == c")":
                self.at += 1
                self.forest.add_node(self.open_terms.pop())
                self.symbols.codes.push(self.open_terms.pop())
                self.skip_space(self.open_terms.size > 0)
            if not self.open_terms.size:
                break
            if self.text[self.at] != c",":
                self.fail("a bracket is never closed" if self.at == self.size else "expected `,` or `)`")
            self.at += 1
            self.skip_space(True)
        if self.text[self.at] == c")":
            self.fail("this `)` closes no bracket")
        if self.at < self.size and self.text[self.at] != c"\n":
            self.fail("expected the end of the line after a whole term")
        return self.forest.end_tree(self.first_line)

    cdef int64_t scan_symbol(self) except -1:
        cdef Py_ssize_t start = self.at, end = self.at
        cdef unsigned char quote = self.text[start]
        if quote == c'"' or quote == c"'":
            end += 1
            while self.text[end] != quote:
                if self.text[end] == c"\\":
                    end += 1
                if end >= self.size or self.text[end] == c"\n":
                    self.fail("a quote is never closed")
                end += 1
            end += 1
        else:
            while end < self.size and not ends_symbol(self.text[end]):
                end += 1
            if end == start:
                self.fail("a bracket is never closed" if end == self.size else "expected a symbol")
        self.at = end
        return self.symbols.code(self.text + start, end - start)
