# cython: cdivision=True
"""Hash-consing: which nodes of a data set are the roots of equal substructures."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from recnet.runtime._schedule cimport Dataset, address
from recnet.runtime.abi cimport Links, whole

import numpy as np


cdef struct Labels:
    const uint8_t* of_nodes
    const uint8_t* of_links
    whole node_bytes, link_bytes


cdef inline uint64_t _mixed(uint64_t code, uint64_t more) noexcept nogil:
    code = (code ^ more) * 0x9e3779b97f4a7c15ULL
    return code ^ (code >> 29)


cdef inline uint64_t _mixed_bytes(uint64_t code, const uint8_t* start, whole count) noexcept nogil:
    """`count` is a multiple of 4."""
    cdef whole i
    cdef int32_t word
    for i in range(0, count, 4):
        memcpy(&word, start + i, 4)
        code = _mixed(code, word)
    return code


cdef inline int32_t _below(const Links* links, const int32_t* first, whole entry) noexcept nogil:
    return -1 if links.children[entry] < 0 else first[links.children[entry]]


cdef inline bint _equal(const Links* links, const Labels* labels, const int32_t* first, whole a,
                        whole b) noexcept nogil:
    cdef whole i, mine = links.child_offsets[a], theirs = links.child_offsets[b]
    cdef whole count = links.child_offsets[a + 1] - mine, size = labels.node_bytes
    if count != links.child_offsets[b + 1] - theirs:
        return False
    for i in range(count):
        if _below(links, first, mine + i) != _below(links, first, theirs + i):
            return False
    if size and memcmp(labels.of_nodes + a * size, labels.of_nodes + b * size, size):
        return False
    size = labels.link_bytes
    return not (size and memcmp(labels.of_links + mine * size, labels.of_links + theirs * size, count * size))


def first_equals(Dataset dataset, order, node_labels, link_labels):
    """For each node, one node that stands for all with its substructure.

    `order` has children before parents. The labels are rows of int32, by node and by entry of `children`.
    """
    cdef const Links* links = &dataset.source.links
    cdef whole nodes = len(order), i, node, entry, start, stop
    cdef uint64_t code, mask = (1 << int(2 * nodes).bit_length()) - 1
    cdef Labels labels = Labels(
        <uint8_t*>address(node_labels), <uint8_t*>address(link_labels),
        4 * node_labels.shape[1], 4 * link_labels.shape[1]
    )
    firsts, slots = np.empty(nodes, np.int32), np.full(mask + 1, -1, np.int32)
    cdef int32_t* first = <int32_t*>address(firsts)
    cdef int32_t* table = <int32_t*>address(slots)
    cdef const int64_t* ordered = <int64_t*>address(order)
    with nogil:
        for i in range(nodes):
            node = ordered[i]
            start, stop = links.child_offsets[node], links.child_offsets[node + 1]
            code = _mixed_bytes(1, labels.of_nodes + node * labels.node_bytes, labels.node_bytes)
            code = _mixed_bytes(
                code, labels.of_links + start * labels.link_bytes, (stop - start) * labels.link_bytes
            )
            for entry in range(start, stop):
                code = _mixed(code, _below(links, first, entry))
            code = _mixed(code, 0) & mask
            while table[code] >= 0 and not _equal(links, &labels, first, node, table[code]):
                code = (code + 1) & mask
            if table[code] < 0:
                table[code] = node
            first[node] = table[code]
    return firsts
