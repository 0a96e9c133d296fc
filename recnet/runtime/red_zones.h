// AddressSanitizer knows only the ends of what malloc gave. So where arrays are carved from one block, these tell it
// of a forbidden gap after each. In any other build they come to nothing.
#ifndef RECNET_RED_ZONES_H
#define RECNET_RED_ZONES_H

#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

enum { RED_ZONE = SANITIZED ? 512 : 0 };

#if SANITIZED
#include <sanitizer/asan_interface.h>

// Allows the first `used` bytes of `room`, and forbids the rest. Gives `start`.
static __attribute__((noinline, unused)) void *fence(void *start, size_t used, size_t room) {
    ASAN_UNPOISON_MEMORY_REGION(start, used);
    ASAN_POISON_MEMORY_REGION((char *)start + used, room - used);
    return start;
}

// The sanitizer does not look into inline assembly, so this reads the same bytes where it does.
static __attribute__((noinline, unused)) void show_access(const void *start, ptrdiff_t bytes) {
    for (ptrdiff_t i = 0; i < bytes; i += 4) (void)((const volatile char *)start)[i];
}
#else
#define fence(start, used, room) ((void *)(start))
#define show_access(start, bytes) ((void)0)
#endif

#endif
