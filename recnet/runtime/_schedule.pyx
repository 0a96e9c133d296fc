# cython: cdivision=True
"""Algorithm 1 as index arrays: where shifts lead, once per data set, and each batch's waves."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from recnet._support._watch cimport watch_look, watch_stopped

import numpy as np


cdef extern from "pages.h" nogil:
    char* zero_pages(void** block, size_t size)
    void __builtin_prefetch(const void* address)


# A column's values are plain; or are nodes; or are keys, each of which stands for the first node with it.
# The other kinds have no values, and are worked out from the ends of the links.
cpdef enum:
    PLAIN, NODES, KEYS, FIRST_ENDS, OTHER_NODES, OTHER_ENDS, END_NUMBERS

# A pass of fewer than `FEWEST_SHARED` nodes repeats too little to pay for finding the repeats.
cdef enum:
    FEWEST_SHARED = 128
    NODES_PER_LOOK = 1 << 16


cdef void* address(object array) except? NULL:
    """Where a contiguous array starts. The caller keeps it alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef bint reserve(Room* room, double size) noexcept nogil:
    """Make sure of `size` bytes. New memory is zeros, and starts at a cache line."""
    if not (size <= room.size and room.block):
        free(room.block)
        room.size = size * 1.25 if room.block else size
        room.block = NULL
        room.start = zero_pages(&room.block, <size_t>room.size) if room.size < 1e15 else NULL
        if not room.block:
            room.size = 0
            return False
    fence(room.start, <size_t>size, <size_t>room.size)
    return True


cdef class Dataset:
    """The skeletons of a data set, and the columns that a model wants for each batch."""

    def __init__(self, structures, bint upward, bint ends=False, waves=None):
        """`waves` has a number for each node, which takes the place of its height."""
        cdef Source* data = &self.source
        heights = structures.heights if waves is None else waves
        self.held = [
            np.ascontiguousarray(structures.offsets, np.int64),
            np.ascontiguousarray(structures.child_offsets, np.int64),
            np.ascontiguousarray(structures.children, np.int32),
            np.ascontiguousarray(heights, np.int32),
            np.ascontiguousarray(structures.supersources, np.int32),
        ]
        data.structures = len(self.held[0]) - 1
        data.offsets, data.heights = <int64_t*>address(self.held[0]), <int32_t*>address(self.held[3])
        data.supersources = <int32_t*>address(self.held[4])
        data.links.child_offsets = <int64_t*>address(self.held[1])
        data.links.children = <int32_t*>address(self.held[2])
        if upward:
            _find_parents(self)
        if ends:
            _find_ends(self)
        _measure(self)
        data.redundancy = 1

    @property
    def redundancy(self):
        return self.source.redundancy

    def share(self, firsts, double redundancy, integer frequent_from):
        """Let the nodes of a batch that have the same entry in `firsts` share their states."""
        self.held.append(np.ascontiguousarray(firsts, np.int32))
        self.source.firsts, self.source.redundancy = <int32_t*>address(self.held[-1]), redundancy
        self.source.frequent_from = frequent_from

    def walk(self, steps, bint stopping):
        """Where the steps lead from each node, or -1. If `stopping`, the position of the step that failed."""
        cdef const Links* links = &self.source.links
        cdef integer nodes = self.source.offsets[self.source.structures], position, start, node, entry
        targets, stops = np.empty(nodes, np.int32), np.ones(nodes, np.int32) if stopping else None
        cdef int32_t* target = <int32_t*>address(targets)
        cdef int32_t* stop = <int32_t*>address(stops) if stopping else NULL
        cdef bint down
        for start in range(nodes):
            target[start] = start
        for to, number in steps:
            down, position = to == "child", min(number or 0, 2**31 - 1)
            for start in range(nodes):
                node = target[start]
                if node < 0:
                    continue
                target[start] = -1
                if stopping:
                    stop[start] = max(position, 1)
                if down:
                    entry = links.child_offsets[node] + position - 1
                    if entry < links.child_offsets[node + 1]:
                        target[start] = links.children[entry]
                elif links.parent_offsets[node] < links.parent_offsets[node + 1]:
                    if position == 0 or position == _position(links, node):
                        target[start] = links.parents[links.parent_offsets[node]]
        return stops if stopping else targets

    def positions(self):
        """Each node's position under its first parent; 1 for a source."""
        cdef const Links* links = &self.source.links
        cdef integer node, nodes = self.source.offsets[self.source.structures]
        positions = np.ones(nodes, np.int32)
        cdef int32_t* position = <int32_t*>address(positions)
        for node in range(nodes):
            if links.parent_offsets[node] < links.parent_offsets[node + 1]:
                position[node] = _position(links, node)
        return positions

    def end_ranks(self):
        """The place of each end among those of its node, by the end's number."""
        cdef const Ends* ends = &self.source.ends
        cdef integer end, nodes = self.source.offsets[self.source.structures]
        ranks = np.zeros(2 * self.source.links.child_offsets[nodes], np.int64)
        cdef int64_t* rank = <int64_t*>address(ranks)
        for end in range(ends.offsets[nodes]):
            rank[ends.numbers[end] ^ 1] = ends.twins[end]
        return ranks

    def set_columns(self, columns):
        """Set the columns, each as its values by node, its value at nil, and its kind."""
        cdef Column* column = <Column*>_hold(self, len(columns) * sizeof(Column), np.uint8)
        self.source.columns, self.source.column_count = column, len(columns)
        for values, nil, kind in columns:
            column[0] = Column(NULL, nil, kind)
            if kind < FIRST_ENDS:
                self.held.append(np.ascontiguousarray(values, np.int32))
                if len(values) != self.source.offsets[self.source.structures]:
                    raise ValueError("a column must have one value per node")
                column.values = <int32_t*>address(self.held[-1])
            column += 1


cdef inline integer _position(const Links* links, integer node) noexcept nogil:
    cdef integer link = links.parent_offsets[node]
    return links.parent_entries[link] - links.child_offsets[links.parents[link]] + 1


cdef void* _hold(Dataset dataset, integer count, object dtype) except? NULL:
    array = np.zeros(count, dtype)
    dataset.held.append(array)
    return address(array)


cdef _find_parents(Dataset dataset):
    cdef Links* links = &dataset.source.links
    cdef integer node, entry, link, nodes = dataset.source.offsets[dataset.source.structures]
    cdef integer entries = links.child_offsets[nodes]
    cdef int64_t* offsets = <int64_t*>_hold(dataset, nodes + 3, np.int64)
    cdef int32_t* parents = <int32_t*>_hold(dataset, entries, np.int32)
    cdef int64_t* parent_entries = <int64_t*>_hold(dataset, entries, np.int64)
    for entry in range(entries):
        if links.children[entry] >= 0:
            offsets[links.children[entry] + 2] += 1
    for node in range(nodes):
        offsets[node + 2] += offsets[node + 1]
    for node in range(nodes):
        for entry in range(links.child_offsets[node], links.child_offsets[node + 1]):
            if links.children[entry] >= 0:
                link = offsets[links.children[entry] + 1]
                offsets[links.children[entry] + 1] += 1
                parents[link], parent_entries[link] = node, entry
    links.parent_offsets, links.parents, links.parent_entries = offsets, parents, parent_entries


cdef _find_ends(Dataset dataset):
    cdef const Links* links = &dataset.source.links
    cdef integer node, entry, child, near, far, nodes = dataset.source.offsets[dataset.source.structures]
    cdef int64_t* offsets = <int64_t*>_hold(dataset, nodes + 1, np.int64)
    # For each node, first the number of its child links, and then the place of its next parent link.
    taken = np.zeros(nodes, np.uint32)
    cdef uint32_t* places = <uint32_t*>address(taken)
    for node in range(nodes):
        for entry in range(links.child_offsets[node], links.child_offsets[node + 1]):
            if links.children[entry] >= 0:
                places[node] += 1
                offsets[links.children[entry] + 1] += 1
    for node in range(nodes):
        offsets[node + 1] += offsets[node] + places[node]
    cdef uint32_t* numbers = <uint32_t*>_hold(dataset, offsets[nodes], np.uint32)
    cdef uint32_t* twins = <uint32_t*>_hold(dataset, offsets[nodes], np.uint32)
    cdef int32_t* others = <int32_t*>_hold(dataset, offsets[nodes], np.int32)
    for node in range(nodes):
        near = offsets[node]
        for entry in range(links.child_offsets[node], links.child_offsets[node + 1]):
            child = links.children[entry]
            if child >= 0:
                far = offsets[child] + places[child]
                numbers[near], others[near], twins[near] = 2 * entry, child, places[child]
                numbers[far], others[far], twins[far] = 2 * entry + 1, node, near - offsets[node]
                places[child] += 1
                near += 1
    dataset.source.ends = Ends(offsets, numbers, others, twins)


cdef _measure(Dataset dataset):
    cdef Source* data = &dataset.source
    cdef int32_t* tallest = <int32_t*>_hold(dataset, data.structures, np.int32)
    cdef int32_t* widest = <int32_t*>_hold(dataset, data.structures, np.int32)
    cdef char* ordered = <char*>_hold(dataset, data.structures, np.uint8)
    cdef const int64_t* down = data.links.child_offsets
    cdef const int64_t* up = data.links.parent_offsets if data.links.parent_offsets else down
    cdef const int64_t* both = data.ends.offsets if data.ends.offsets else down
    cdef integer i, node
    for i in range(data.structures):
        ordered[i] = True
        for node in range(data.offsets[i], data.offsets[i + 1]):
            ordered[i] &= tallest[i] <= data.heights[node] <= tallest[i] + 1
            tallest[i] = max(tallest[i], data.heights[node])
            widest[i] = max(widest[i], down[node + 1] - down[node], up[node + 1] - up[node])
            # The workspace allows a node twice as many ends as that.
            widest[i] = max(widest[i], (both[node + 1] - both[node] + 1) // 2)
    data.tallest, data.widest, data.ordered = tallest, widest, ordered


cdef inline integer* _carve(integer** unused, integer count) noexcept nogil:
    """An array with an entry at -1."""
    cdef integer* array = unused[0] + 1
    fence(unused[0], 8 * (count + 1), 8 * (count + 1) + RED_ZONE)
    unused[0] = array + count + RED_ZONE // 8
    array[-1] = 0
    return array


cdef inline integer _first_place(integer* table, integer slots, integer key, integer place) noexcept nogil:
    """The index at which `key` was first met. An entry holds a key in its high half, and that index."""
    cdef integer at = (<uint64_t>key * 0x9e3779b97f4a7c15ULL >> 32) & (slots - 1)
    while (table[at] >= 0) & (table[at] >> 32 != key):
        at = (at + 1) & (slots - 1)
    # As unsigned numbers, an empty entry is the greatest. Whether a key is new is too erratic for a branch.
    table[at] = min(<uint64_t>table[at], <uint64_t>(key << 32 | place))
    return table[at] & 0xffffffffLL


cdef inline void _prefetch(const Source* data, integer first, integer last) noexcept nogil:
    """Prefetch a structure's columns, which a shuffled batch finds in no cache.

    Only their starts are fetched, since the processor streams long ones itself.
    """
    cdef integer i, id = first
    while id < min(last + 15, first + 64):
        __builtin_prefetch(data.heights + id)
        for i in range(data.column_count):
            if data.columns[i].values:
                __builtin_prefetch(data.columns[i].values + id)
        id += 16


cdef inline bint _stops(Watch* watch, integer node) noexcept nogil:
    return watch != NULL and (node + 1) & (NODES_PER_LOOK - 1) == 0 and watch_look(watch)


cdef inline void _number(Schedule* batch, const Source* data, Watch* watch) noexcept nogil:
    cdef const int32_t* heights = data.heights
    cdef integer* start = batch.wave_start
    cdef integer* id_of = batch.id
    cdef integer* structure = batch.structure
    cdef integer* node_of
    cdef integer i, id, node
    for i in range(batch.structures):
        for id in range(data.offsets[batch.structure_id[i]], data.offsets[batch.structure_id[i] + 1]):
            start[heights[id] + 2] += 1
    for i in range(batch.waves):
        start[i + 2] += start[i + 1]
    for i in range(batch.structures):
        node_of = batch.node_of + batch.base[i]
        for id in range(data.offsets[batch.structure_id[i]], data.offsets[batch.structure_id[i] + 1]):
            if _stops(watch, id):
                return
            node = start[heights[id] + 1]
            start[heights[id] + 1] = node + 1
            node_of[id], id_of[node], structure[node] = node, id, i
        id = data.supersources[batch.structure_id[i]]
        batch.root[i] = node_of[id] if id >= 0 else -1
    batch.distinct, node_of = batch.nodes, batch.same
    for node in range(batch.nodes):
        node_of[node] = node


cdef inline void _number_in_order(Schedule* batch, const Source* data) noexcept nogil:
    """A lone structure whose nodes come by rising height needs no sorting."""
    cdef integer node, first = data.offsets[batch.structure_id[0]], nodes = batch.nodes
    cdef integer top = data.supersources[batch.structure_id[0]]
    cdef integer* start = batch.wave_start
    cdef integer* id_of = batch.id
    cdef integer* node_of = batch.node_of
    cdef const int32_t* heights = data.heights + first
    for node in range(nodes):
        id_of[node], node_of[node], start[heights[node] + 1] = first + node, node, node + 1
    memset(batch.structure, 0, nodes * sizeof(integer))
    start[batch.waves + 1], node_of[-1] = nodes, -1
    batch.distinct, batch.same, batch.root[0] = nodes, node_of, top - first if top >= 0 else -1


cdef inline void _number_sharing(Schedule* batch, const Source* data, integer* table, integer slots,
                                 integer* meetings, Watch* watch) noexcept nogil:
    cdef const int32_t* heights = data.heights
    cdef integer* start = batch.wave_start
    # Until an entry holds a node, it holds the index in the batch of the first equal substructure.
    cdef integer* node_of = batch.node_of
    cdef integer i, id, node, first, cursor, top, root, place = 0, frequent = 0, waves = batch.waves
    cdef integer often = data.frequent_from if data.frequent_from else batch.nodes + 1
    memset(table, -1, slots * sizeof(integer))
    for i in range(batch.structures):
        for id in range(data.offsets[batch.structure_id[i]], data.offsets[batch.structure_id[i] + 1]):
            if _stops(watch, place):
                return
            first = node_of[place] = _first_place(table, slots, data.firsts[id], place)
            start[heights[id] + 2] += first == place
            meetings[place] = 0
            meetings[first] += heights[id] == 0
            frequent += meetings[first] == often
            place += 1
    for i in range(waves):
        start[i + 2] += start[i + 1]
    # `start` now has a cursor for the frequent leaves, one for each wave, and one for the repeats.
    batch.distinct, batch.frequent, start[1], place = start[waves + 1], frequent, frequent, 0
    for i in range(batch.structures):
        top, root = data.supersources[batch.structure_id[i]], -1
        for id in range(data.offsets[batch.structure_id[i]], data.offsets[batch.structure_id[i] + 1]):
            if _stops(watch, place):
                return
            first = node_of[place]
            cursor = (meetings[place] < often) * (1 + waves + (first == place) * (heights[id] - waves))
            node = node_of[place] = start[cursor]
            start[cursor], node_of[place] = node + 1, node_of[first]
            batch.same[node], batch.id[node], batch.structure[node] = node_of[place], id, i
            # A root keeps its own row even if it repeats: outputs read inputs and facts that states do not.
            root = node if id == top else root
            place += 1
        batch.root[i] = root
    start[0] = 0


cdef void _number_ends(const Schedule* batch, const Ends* ends, integer* first_ends) noexcept nogil:
    cdef integer node, id
    first_ends[0] = 0
    for node in range(batch.nodes):
        id = batch.id[node]
        first_ends[node + 1] = first_ends[node] + ends.offsets[id + 1] - ends.offsets[id]


cdef void _gather_ends(const Schedule* batch, const Ends* ends, const integer* first_ends, int kind,
                       integer* column) noexcept nogil:
    cdef const integer* node_of
    cdef integer node, end, shift
    for node in range(batch.nodes):
        node_of = batch.node_of + batch.base[batch.structure[node]]
        shift = ends.offsets[batch.id[node]] - first_ends[node]
        for end in range(first_ends[node], first_ends[node + 1]):
            if kind == OTHER_NODES:
                column[end] = node_of[ends.others[end + shift]]
            elif kind == OTHER_ENDS:
                column[end] = first_ends[node_of[ends.others[end + shift]]] + ends.twins[end + shift]
            else:
                column[end] = ends.numbers[end + shift]


cdef bint schedule(Schedule* batch, Room* room, const Source* data, const int64_t* ids,
                   integer count, Watch* watch) noexcept nogil:
    """Number the nodes of the structures `ids` by height, with a counting sort.

    Return False if memory ran out or the watch stopped.
    """
    cdef integer i, node, id, first, last, nodes = 0, waves = 1
    batch.entries = batch.widest = batch.frequent = 0
    for i in range(count):
        first, last = data.offsets[ids[i]], data.offsets[ids[i] + 1]
        _prefetch(data, first, last)
        nodes += last - first
        waves = max(waves, data.tallest[ids[i]] + 1)
        batch.entries += data.links.child_offsets[last] - data.links.child_offsets[first]
        batch.widest = max(batch.widest, data.widest[ids[i]])
    cdef integer slots = 2
    cdef bint sharing = data.firsts != NULL and nodes >= FEWEST_SHARED
    cdef bint keyed = False
    cdef integer ends = 2 * batch.entries, of_ends = 0
    for i in range(data.column_count):
        keyed |= data.columns[i].kind == KEYS
        of_ends += data.columns[i].kind > FIRST_ENDS
    while (sharing or keyed) and slots < 3 * nodes:
        slots *= 2
    cdef integer blocks = 6 * (2 * nodes // FEWEST + 4)
    cdef double integers = (data.column_count + 5.0) * (nodes + 3) + 3 * (count + 1) + waves + slots + blocks
    if not reserve(room, 8 * (integers + <double>of_ends * ends + 5) + RED_ZONE * (data.column_count + 12)):
        return False
    cdef integer* unused = <integer*>room.start
    batch.nodes, batch.structures, batch.waves, batch.links = nodes, count, waves, data.links
    batch.columns = <integer**>_carve(&unused, data.column_count)
    batch.blocks = <NodeBlock*>_carve(&unused, blocks)
    cdef integer* start = _carve(&unused, waves + 2)
    cdef integer* id_of = _carve(&unused, nodes)
    cdef integer* structure = _carve(&unused, nodes)
    cdef integer* node_of = _carve(&unused, nodes)
    cdef integer* same = _carve(&unused, nodes)
    cdef integer* base = _carve(&unused, count)
    batch.structure_id, batch.root = _carve(&unused, count), _carve(&unused, count)
    batch.wave_start, batch.id, batch.structure = start, id_of, structure
    batch.node_of, batch.base, batch.same, same[-1] = node_of, base, same, -1
    last = 0
    for i in range(count):
        base[i], batch.structure_id[i] = last - data.offsets[ids[i]], ids[i]
        last = base[i] + data.offsets[ids[i] + 1]

    memset(start, 0, (waves + 2) * sizeof(integer))
    cdef integer* table = _carve(&unused, slots)
    # A pass of ordinary size gets copies of the loops that never look at the watch.
    if count == 1 and data.ordered[ids[0]] and not sharing:
        _number_in_order(batch, data)
    elif nodes <= NODES_PER_LOOK:
        if sharing:
            _number_sharing(batch, data, table, slots, _carve(&unused, nodes), NULL)
        else:
            _number(batch, data, NULL)
    else:
        if sharing:
            _number_sharing(batch, data, table, slots, _carve(&unused, nodes), watch)
        else:
            _number(batch, data, watch)
        if watch_stopped(watch):
            return False
    batch.leaves = start[1]

    cdef integer* column
    cdef integer* first_ends = NULL
    cdef const int32_t* values
    for i in range(data.column_count):
        if nodes > NODES_PER_LOOK and watch_look(watch):
            return False
        # The column of first ends comes before the others of ends.
        if data.columns[i].kind == FIRST_ENDS:
            batch.columns[i] = first_ends = _carve(&unused, nodes + 1)
            _number_ends(batch, &data.ends, first_ends)
            continue
        if data.columns[i].kind > FIRST_ENDS:
            batch.columns[i] = _carve(&unused, ends)
            _gather_ends(batch, &data.ends, first_ends, data.columns[i].kind, batch.columns[i])
            continue
        batch.columns[i] = column = _carve(&unused, nodes)
        column[-1], values = data.columns[i].nil, data.columns[i].values
        if data.columns[i].kind == KEYS:
            memset(table, -1, slots * sizeof(integer))
            for node in range(nodes):
                column[node] = _first_place(table, slots, values[id_of[node]], node)
        elif data.columns[i].kind == NODES:
            for node in range(nodes):
                id = values[id_of[node]]
                column[node] = node_of[base[structure[node]] + id] if id >= 0 else -1
        else:
            for node in range(nodes):
                column[node] = values[id_of[node]]
    return True


cdef inline void _add_block(Schedule* batch, NodeBlock block) noexcept nogil:
    batch.blocks[batch.block_count] = block
    batch.block_count += 1


cdef void cut_blocks(Schedule* batch, integer members, integer fewest) noexcept nogil:
    """Share out each wave among as many members as can have `fewest` nodes. Narrow ones go to the first."""
    cdef integer wave, first, size, sharers, pieces, piece, round = 0
    cdef NodeBlock* previous
    cdef bint was_shared = False
    batch.block_count = 0
    # The nodes that repeat others come last, as if they were a wave.
    for wave in range(batch.waves + 1):
        first = batch.wave_start[wave]
        size = (batch.nodes if wave == batch.waves else batch.wave_start[wave + 1]) - first
        if size == 0:
            continue
        sharers = 1 if members == 1 or size < 2 * fewest else min(members, size // fewest)
        round += was_shared or sharers > 1
        if 1 < wave < batch.waves and sharers == 1 and not was_shared:
            previous = batch.blocks + batch.block_count - 1
            if first + size - previous.first <= NODE_BLOCK:
                previous.last, previous.waves = first + size, wave + 1 - previous.first_wave
                continue
        pieces, was_shared = sharers * ((size - 1) // (sharers * NODE_BLOCK) + 1), sharers > 1
        for piece in range(pieces):
            _add_block(batch, NodeBlock(
                first + size * piece // pieces, first + size * (piece + 1) // pieces, wave, 1, round,
                piece * sharers // pieces
            ))
