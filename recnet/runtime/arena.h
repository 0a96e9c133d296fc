// The units of a model take turns in one arena. Each keeps at its start what must last from one batch to the next, and
// has to make that anew when another unit has been there.
#ifndef RECNET_ARENA_H
#define RECNET_ARENA_H

#include "products.h"

// Writes this unit's mark at `owner`, and says whether another was there. It does nothing if the arena is too small.
INLINE int changes_hands(const Arena *arena, integer *owner) {
    static char mark;
    if (!owner || !(arena->used <= arena->task->arena_bytes) || *owner == (intptr_t)&mark) return 0;
    *owner = (intptr_t)&mark;
    return 1;
}

INLINE void forget_packed(Packed packed, integer count) { memset(packed.version, 0, count * sizeof(integer)); }

#endif
