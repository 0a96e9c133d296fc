/* One structure of a graph with its tables, numbered from 0. */
#ifndef RECNET_STRUCTURE_H
#define RECNET_STRUCTURE_H

#include "buckets.h"
#include "graph.h"

typedef struct {
    int64_t vertices, factors;
    const int32_t *sizes, *vertex_nodes, *factor_nodes;
    const uint8_t *continues;
    int32_t *scopes;
    int64_t *scope_starts, *table_starts, *value_starts; /* each with one more at the end */
    const double *logs;
} Structure;

static inline Structure structure_of(const Graph *graph, int64_t number, const double *logs, Arena *arena) {
    const int64_t vertex = graph->vertex_offsets[number], vertices = graph->vertex_offsets[number + 1] - vertex;
    const int64_t factor = graph->factor_offsets[number], factors = graph->factor_offsets[number + 1] - factor;
    Structure it = {
        .vertices = vertices,
        .factors = factors,
        .sizes = graph->sizes + vertex,
        .vertex_nodes = graph->vertex_nodes + vertex,
        .factor_nodes = graph->factor_nodes + factor,
        .continues = graph->continues + factor,
        .logs = logs,
    };
    it.scope_starts = TAKE(arena, int64_t, factors + 1);
    it.table_starts = TAKE(arena, int64_t, factors + 1);
    for (int64_t at = 0; at <= factors; at++) {
        it.scope_starts[at] = graph->scope_offsets[factor + at] - graph->scope_offsets[factor];
        it.table_starts[at] = graph->table_offsets[factor + at] - graph->table_offsets[factor];
    }
    it.scopes = TAKE(arena, int32_t, it.scope_starts[factors]);
    for (int64_t at = 0; at < it.scope_starts[factors]; at++)
        it.scopes[at] = (int32_t)(graph->scopes[graph->scope_offsets[factor] + at] - vertex);
    it.value_starts = ZEROS(arena, int64_t, vertices + 1);
    for (int64_t at = 0; at < vertices; at++) it.value_starts[at + 1] = it.value_starts[at] + it.sizes[at];
    return it;
}

static inline int64_t table_size(const Structure *it, int64_t factor) {
    return it->table_starts[factor + 1] - it->table_starts[factor];
}

/* The factor just past the group that starts at `factor`. */
static inline int64_t group_end(const Structure *it, int64_t factor) {
    while (++factor < it->factors && it->continues[factor]) {}
    return factor;
}

/* Loop over a factor's reads. A read is an index into `scopes`. */
#define FOR_READS(read, it, factor) \
    for (int64_t read = (it)->scope_starts[factor]; read < (it)->scope_starts[(factor) + 1]; read++)

#endif
