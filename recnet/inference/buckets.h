/* A stable counting sort. */
#ifndef RECNET_BUCKETS_H
#define RECNET_BUCKETS_H

#include "arena.h"

/* Bucket b has the items from starts[b] up to starts[b + 1]. */
typedef struct {
    int64_t *starts, *items;
} Buckets;

/* The positions in `keys`, by key. Keys lie from `origin` up to `origin + buckets`. */
static inline Buckets bucket_by(const int32_t *keys, int64_t count, int64_t origin, int64_t buckets, Arena *arena) {
    int64_t *starts = ZEROS(arena, int64_t, buckets + 2), *items = TAKE(arena, int64_t, count);
    for (int64_t at = 0; at < count; at++) starts[keys[at] - origin + 2]++;
    for (int64_t bucket = 2; bucket <= buckets; bucket++) starts[bucket] += starts[bucket - 1];
    for (int64_t at = 0; at < count; at++) items[starts[keys[at] - origin + 1]++] = at;
    return (Buckets){starts, items};
}

#define FOR_BUCKET(item, buckets, bucket)                                      \
    for (int64_t item, place_##item = (buckets).starts[bucket];                \
         place_##item < (buckets).starts[(bucket) + 1] && (item = (buckets).items[place_##item], true); place_##item++)

#endif
