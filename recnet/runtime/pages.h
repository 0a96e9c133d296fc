// Memory for a workspace.
#ifndef RECNET_PAGES_H
#define RECNET_PAGES_H

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "red_zones.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

// Gives the start of `size` zero bytes, or NULL; `block` is what to free. A pass walks through a dozen arrays at
// once, so a large workspace asks for huge pages, which spare it most look-ups of addresses.
static inline char *zero_pages(void **block, size_t size) {
    uintptr_t unit = size >= HUGE_PAGE / 2 ? HUGE_PAGE : CACHE_LINE;
    size_t room = (size + unit - 1) & ~(unit - 1);
    if (!(*block = calloc(room + unit, 1))) return NULL;
    char *start = (char *)(((uintptr_t)*block + unit - 1) & ~(unit - 1));
#ifdef MADV_HUGEPAGE
    if (unit == HUGE_PAGE) madvise(start, room, MADV_HUGEPAGE);
#endif
    (void)fence(*block, 0, room + unit);
    return fence(start, size, size);
}

#endif
