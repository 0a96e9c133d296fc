from libc.stdint cimport int32_t, int64_t, uint32_t

from recnet._support._watch cimport Watch
from recnet.runtime.abi cimport NODE_BLOCK, Links, Schedule, NodeBlock, integer


# No member of a team is given fewer nodes of a wave. So blocks have half as many at least, on average.
cdef enum:
    FEWEST = 16

cdef struct Column:
    const int32_t* values
    integer nil
    int kind

# The ends of a data set's links, node by node: those of a node's child links, and then of its parent links.
cdef struct Ends:
    const int64_t* offsets
    const uint32_t* numbers  # twice the link's entry, and 1 more at the child
    const int32_t* others    # the node at the other end
    const uint32_t* twins    # the place of the other end among that node's

# A data set, as the scheduler reads it.
cdef struct Source:
    integer structures, column_count
    const int64_t* offsets
    const int32_t* heights
    const int32_t* supersources
    const int32_t* tallest
    const int32_t* widest
    const char* ordered    # by structure, whether its nodes come by rising height, as a sequence's do
    const int32_t* firsts  # by node, the one that stands for its substructure; or NULL
    double redundancy      # the nodes, over those that stand for them
    integer frequent_from  # how often a batch must meet a leaf for it to be frequent; 0 for never
    Column* columns
    Links links
    Ends ends

# Memory that only grows, so that a steady run allocates none.
cdef struct Room:
    void* block
    char* start
    double size


cdef extern from "red_zones.h" nogil:
    enum: RED_ZONE
    void* fence(void* start, size_t used, size_t room)


cdef class Dataset:
    cdef Source source
    cdef list held


cdef void* address(object array) except? NULL
cdef bint reserve(Room* room, double size) noexcept nogil
cdef bint schedule(Schedule* batch, Room* room, const Source* data, const int64_t* ids,
                   integer count, Watch* watch) noexcept nogil
cdef void cut_blocks(Schedule* batch, integer members, integer fewest) noexcept nogil
