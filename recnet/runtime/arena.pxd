from recnet.runtime.abi cimport integer
from recnet.runtime.kernels cimport Arena, Packed


cdef extern from "arena.h" nogil:
    bint changes_hands(const Arena* arena, integer* owner) noexcept
    void forget_packed(Packed packed, integer count) noexcept
