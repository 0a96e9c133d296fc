# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""This extension runs any automaton from the leaves up, with its rules as data."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

import numpy as np


cdef extern from *:
    int lowest_bit "__builtin_ctzll"(unsigned long long) noexcept nogil


cdef struct Node:
    const int32_t* children
    int64_t rank
    int64_t label
    int64_t base  # A child's row of `values` is its number less this. Row 0 is that of an empty position.


cdef inline uint64_t mixed(uint64_t key, uint64_t value) noexcept nogil:
    key = (key ^ value) * 0x9E3779B97F4A7C15ULL
    return key ^ (key >> 29)


cdef inline int64_t row_of(const Node* node, int64_t position) noexcept nogil:
    return node.children[position] - node.base if node.children[position] >= 0 else 0


@cython.final
cdef class Runner:
    """An automaton's rules in flat arrays, ready to run.

    Symbol `s` has the labels from `symbol_labels[s]` up to `symbol_labels[s + 1]`.

    Label `l` has the `cells` from `starts[l]` up to `starts[l + 1]`: sorted rows of children and target.
    State 0 is that of an empty position.
    """

    cdef const int64_t[::1] symbol_labels, ranks, starts
    cdef const int32_t[::1] cells
    cdef const uint8_t[::1] final
    cdef int64_t[::1] slots
    cdef bint deterministic
    cdef readonly int64_t words

    def __init__(self, symbol_labels, ranks, starts, cells, final, bint deterministic):
        self.symbol_labels, self.ranks, self.starts = symbol_labels, ranks, starts
        self.cells, self.final, self.deterministic = cells, final, deterministic
        self.words = 1 if deterministic else (len(final) + 63) // 64
        if deterministic:
            self.slots = np.full(2 << int((np.diff(starts) // (ranks + 1)).sum()).bit_length(), -1, np.int64)
            self.fill_slots()

    cdef void fill_slots(self) noexcept nogil:
        cdef int64_t label, cell, position
        cdef uint64_t key, mask = self.slots.shape[0] - 1
        for label in range(self.ranks.shape[0]):
            cell = self.starts[label]
            while cell < self.starts[label + 1]:
                key = mixed(1, label)
                for position in range(self.ranks[label]):
                    key = mixed(key, self.cells[cell + position])
                while self.slots[key & mask] >= 0:
                    key += 1
                self.slots[key & mask] = cell
                cell += self.ranks[label] + 1

    cdef uint64_t only_target(self, const Node* node, const uint64_t* values) noexcept nogil:
        """The state of a node, or `len(final)` if no rule fits."""
        cdef uint64_t key = mixed(1, node.label), mask = self.slots.shape[0] - 1
        cdef int64_t position, cell
        for position in range(node.rank):
            key = mixed(key, values[row_of(node, position)])
        while self.slots[key & mask] >= 0:
            cell = self.slots[key & mask]
            if self.starts[node.label] <= cell < self.starts[node.label + 1]:
                for position in range(node.rank):
                    if <uint64_t>self.cells[cell + position] != values[row_of(node, position)]:
                        break
                else:
                    return self.cells[cell + node.rank]
            key += 1
        return self.final.shape[0]

    cdef bint all_targets(self, const Node* node, const uint64_t* values, uint64_t* out) noexcept nogil:
        """Write the set of a node's states to `out`, and return whether it has any."""
        cdef int64_t width = node.rank + 1, word, state, low = 0, high, middle, position
        cdef int64_t count = (self.starts[node.label + 1] - self.starts[node.label]) // width
        cdef const int32_t* rules = &self.cells[self.starts[node.label]]
        cdef const int32_t* rule
        cdef uint64_t waiting
        cdef bint fired = False
        memset(out, 0, self.words * sizeof(uint64_t))
        if node.rank == 0:
            for low in range(count):
                out[rules[low] >> 6] |= 1ULL << (rules[low] & 63)
            return count > 0
        for word in range(self.words):
            waiting = values[row_of(node, 0) * self.words + word]
            while waiting:
                state = word * 64 + lowest_bit(waiting)
                waiting &= waiting - 1
                high = count
                while low < high:
                    middle = (low + high) // 2
                    if rules[middle * width] < state:
                        low = middle + 1
                    else:
                        high = middle
                while low < count and rules[low * width] == state:
                    rule = rules + low * width
                    low += 1
                    for position in range(1, node.rank):
                        if not has(values + row_of(node, position) * self.words, rule[position]):
                            break
                    else:
                        out[rule[node.rank] >> 6] |= 1ULL << (rule[node.rank] & 63)
                        fired = True
        return fired

    cdef bint step(self, Node* node, int32_t symbol, uint64_t* values, int64_t row) noexcept nogil:
        """Find the states of a node whose children are done, and return whether it has any."""
        cdef int64_t label
        while node.rank and node.children[node.rank - 1] < 0:
            node.rank -= 1
        if symbol < 0:
            return False
        for label in range(self.symbol_labels[symbol], self.symbol_labels[symbol + 1]):
            if self.ranks[label] == node.rank:
                node.label = label
                if not self.deterministic:
                    return self.all_targets(node, values, values + row * self.words)
                values[row] = self.only_target(node, values)
                return values[row] < <uint64_t>self.final.shape[0]
        return False

    cdef bint is_final(self, const uint64_t* value) noexcept nogil:
        cdef int64_t word
        cdef uint64_t waiting
        if self.deterministic:
            return self.final[value[0]]
        for word in range(self.words):
            waiting = value[word]
            while waiting:
                if self.final[word * 64 + lowest_bit(waiting)]:
                    return True
                waiting &= waiting - 1
        return False

    def accepts(
        self,
        const int64_t[::1] offsets,
        const int32_t[::1] roots,
        const int64_t[::1] child_offsets,
        const int32_t[::1] children,
        const int32_t[::1] symbols,
        int64_t largest,
    ):
        """Whether each structure is accepted. The structures must be valid and have at most `largest` nodes.

        A symbol of -1 has no rule.
        """
        verdicts = np.zeros(roots.shape[0], np.uint8)
        cdef uint8_t[::1] accepted = verdicts
        cdef uint64_t[::1] values = np.zeros((largest + 1) * self.words, np.uint64)
        cdef int32_t[::1] stack = np.empty(largest + 1, np.int32)
        cdef int64_t[::1] cursors = np.empty(largest + 1, np.int64)
        cdef uint8_t[::1] done = np.zeros(symbols.shape[0], np.uint8)
        cdef int64_t structure, top, at, child
        cdef Node node
        values[0] = 0 if self.deterministic else 1
        with nogil:
            for structure in range(roots.shape[0]):
                if roots[structure] < 0:
                    continue
                node.base = offsets[structure] - 1
                top = 0
                stack[0], cursors[0] = roots[structure], child_offsets[roots[structure]]
                while top >= 0:
                    at = stack[top]
                    if cursors[top] < child_offsets[at + 1]:
                        child = children[cursors[top]]
                        cursors[top] += 1
                        if child >= 0 and not done[child]:
                            top += 1
                            stack[top], cursors[top] = child, child_offsets[child]
                        continue
                    node.children = &children[child_offsets[at]]
                    node.rank = child_offsets[at + 1] - child_offsets[at]
                    if not self.step(&node, symbols[at], &values[0], at - node.base):
                        break  # No node above one without a state has a state.
                    done[at] = True
                    top -= 1
                if top < 0:
                    accepted[structure] = self.is_final(&values[(roots[structure] - node.base) * self.words])
        return verdicts.view(bool)


cdef inline bint has(const uint64_t* states, int32_t state) noexcept nogil:
    return states[state >> 6] >> (state & 63) & 1
