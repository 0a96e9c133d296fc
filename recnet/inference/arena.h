/* Memory that is released all at once, and a dictionary that lives in it. */
#ifndef RECNET_ARENA_H
#define RECNET_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "red_zones.h"
#include "watch.h"

typedef struct Chunk {
    struct Chunk *previous;
    size_t size;
} Chunk;

/* An arena allocator, which is empty when all zeros. When memory runs out it jumps to `failure`, so callers
   check nothing. */
typedef struct {
    Chunk *chunk;
    size_t used;
    jmp_buf *failure;
    Watch *watch; /* the watch of the work that the arena serves */
} Arena;

enum { SMALLEST_CHUNK = 1 << 16, LARGEST_CHUNK = 1 << 22 };

/* Attach an arena to a watch. The work jumps to `failure` both when memory runs out and when the watch
   stops. */
static inline void arena_serve(Arena *arena, Watch *watch, jmp_buf *failure) {
    arena->watch = watch;
    arena->failure = watch->escape = failure;
}

static void arena_grow(Arena *arena, size_t bytes) {
    size_t size = arena->chunk ? 2 * arena->chunk->size : SMALLEST_CHUNK;
    if (size > LARGEST_CHUNK) size = LARGEST_CHUNK;
    if (size < bytes) size = bytes;
    Chunk *chunk = malloc(sizeof(Chunk) + size);
    if (!chunk) longjmp(*arena->failure, 1);
    *chunk = (Chunk){arena->chunk, size};
    arena->chunk = chunk;
    arena->used = 0;
}

static inline void *arena_take(Arena *arena, size_t bytes) {
    watch_spend(arena->watch, (int64_t)bytes);
    size_t room = (bytes + RED_ZONE + 7) & ~(size_t)7;
    if (!arena->chunk || room > arena->chunk->size - arena->used) arena_grow(arena, room);
    arena->used += room;
    return fence((char *)(arena->chunk + 1) + arena->used - room, bytes, room);
}

#define TAKE(arena, type, count) ((type *)arena_take(arena, sizeof(type) * (size_t)(count)))
#define ZEROS(arena, type, count) ((type *)memset(TAKE(arena, type, count), 0, sizeof(type) * (size_t)(count)))

static void free_chunks(Chunk *chunk) {
    while (chunk) {
        Chunk *previous = chunk->previous;
        free(chunk);
        chunk = previous;
    }
}

static void arena_free(Arena *arena) {
    free_chunks(arena->chunk);
    arena->chunk = NULL;
}

/* Forget the contents, and keep one small chunk for the next use. */
static inline void arena_clear(Arena *arena) {
    if (arena->chunk && arena->chunk->size > LARGEST_CHUNK) arena_free(arena);
    if (!arena->chunk) return;
    free_chunks(arena->chunk->previous);
    arena->chunk->previous = NULL;
    arena->used = 0;
}

static inline uint64_t scramble(uint64_t word) {
    word *= 0x9E3779B97F4A7C15u;
    return word ^ (word >> 32);
}

/* An entry of a dictionary, whose keys are strings of 32-bit words. All zeros is an empty dictionary. */
typedef struct {
    uint64_t hash;
    const void *key;
    size_t bytes;
    void *value;
} Slot;

typedef struct {
    Slot *slots;
    size_t capacity, count;
} Dictionary;

static void dictionary_grow(Dictionary *dictionary, Arena *arena) {
    size_t capacity = dictionary->capacity ? 2 * dictionary->capacity : 64;
    Slot *slots = ZEROS(arena, Slot, capacity);
    for (size_t old = 0; old < dictionary->capacity; old++) {
        if (!dictionary->slots[old].key) continue;
        size_t at = dictionary->slots[old].hash & (capacity - 1);
        while (slots[at].key) at = (at + 1) & (capacity - 1);
        slots[at] = dictionary->slots[old];
    }
    dictionary->slots = slots;
    dictionary->capacity = capacity;
}

/* The address of the key's value, which is NULL if the key is new. The address holds until the next
   look-up. */
static inline void **dictionary_place(Dictionary *dictionary, Arena *arena, const void *key, size_t bytes) {
    if (2 * dictionary->count >= dictionary->capacity) dictionary_grow(dictionary, arena);
    uint64_t hash = bytes;
    for (size_t at = 0; at < bytes; at += 4) {
        uint32_t word;
        memcpy(&word, (const char *)key + at, 4);
        hash = scramble(hash + word);
    }
    for (size_t at = hash;; at++) {
        Slot *slot = dictionary->slots + (at & (dictionary->capacity - 1));
        if (!slot->key) {
            *slot = (Slot){hash, memcpy(arena_take(arena, bytes), key, bytes), bytes, NULL};
            dictionary->count++;
            return &slot->value;
        }
        if (slot->hash == hash && slot->bytes == bytes && !memcmp(slot->key, key, bytes)) return &slot->value;
    }
}

#endif
