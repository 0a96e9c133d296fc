/* `FactorGraph` as C sees it, and the skeletons that plans are made from. */
#ifndef RECNET_GRAPH_H
#define RECNET_GRAPH_H

#include "arena.h"

typedef struct {
    const int64_t *vertex_offsets, *factor_offsets, *scope_offsets, *table_offsets;
    const int32_t *sizes, *vertex_nodes, *factor_nodes, *scopes;
    const uint8_t *continues;
} Graph;

/* Whether the factors of a structure are as `FactorGraph` says. `seen` has a zero for each vertex of the set. */
static inline bool is_well_formed(const Graph *graph, int64_t structure, int64_t *seen) {
    int64_t first = graph->factor_offsets[structure], last = graph->factor_offsets[structure + 1];
    if (first < last && graph->continues[first]) return false;
    for (int64_t factor = first; factor < last; factor++) {
        double entries = 1;
        for (int64_t at = graph->scope_offsets[factor]; at < graph->scope_offsets[factor + 1]; at++) {
            int32_t vertex = graph->scopes[at];
            if (vertex < graph->vertex_offsets[structure] || vertex >= graph->vertex_offsets[structure + 1] ||
                seen[vertex] == factor + 1)
                return false;
            seen[vertex] = factor + 1;
            entries *= graph->sizes[vertex];
        }
        if (entries != (double)(graph->table_offsets[factor + 1] - graph->table_offsets[factor])) return false;
    }
    return true;
}

/* A small graph with its own numbering, as one string of words, so that equal skeletons are equal keys.
 * The words are each vertex's size; the vertices that are kept, not summed out; and for each factor,
 * whether it continues a group, the length of its scope, and the scope. */
typedef struct {
    int32_t vertices, kept, factors;
    int32_t words[];
} Skeleton;

static inline size_t skeleton_bytes(int64_t vertices, int64_t kept, int64_t factors, int64_t reads) {
    return sizeof(Skeleton) + sizeof(int32_t) * (size_t)(vertices + kept + 2 * factors + reads);
}

static inline const Skeleton *skeleton_of(const Graph *graph, int64_t structure, Arena *arena, size_t *bytes) {
    int64_t origin = graph->vertex_offsets[structure], vertices = graph->vertex_offsets[structure + 1] - origin;
    int64_t first = graph->factor_offsets[structure], last = graph->factor_offsets[structure + 1];
    *bytes = skeleton_bytes(vertices, 0, last - first, graph->scope_offsets[last] - graph->scope_offsets[first]);
    Skeleton *skeleton = arena_take(arena, *bytes);
    *skeleton = (Skeleton){(int32_t)vertices, 0, (int32_t)(last - first)};
    int32_t *word = skeleton->words;
    for (int64_t vertex = 0; vertex < vertices; vertex++) *word++ = graph->sizes[origin + vertex];
    for (int64_t factor = first; factor < last; factor++) {
        *word++ = graph->continues[factor] != 0;
        *word++ = (int32_t)(graph->scope_offsets[factor + 1] - graph->scope_offsets[factor]);
        for (int64_t at = graph->scope_offsets[factor]; at < graph->scope_offsets[factor + 1]; at++)
            *word++ = (int32_t)(graph->scopes[at] - origin);
    }
    return skeleton;
}

#endif
