/* Filtering: each vertex given the factors of its node and of that node's descendants.
 *
 * Nodes are taken children first. What the factors so far say about the vertices that are still to be read is a
 * product of beliefs over disjoint sets of them. A node's factors and the beliefs that they touch fall into
 * connected parts; each is a small graph, whose junction tree gives marginals and one new belief. */
#ifndef RECNET_FILTER_H
#define RECNET_FILTER_H

#include "structure.h"
#include "sum.h"

/* The outcome of filtering. A watch that stops gives OUT_OF_MEMORY too. */
typedef enum { FILTERED, OUT_OF_MEMORY, PAST_LIMIT, NOT_CAUSAL } Outcome;

typedef struct {
    int32_t count, *vertices;
    int64_t entries;
    double logs[];
} Belief;

/* A connected part, as linked lists of its vertices and of its groups. -1 ends a list. */
typedef struct {
    int64_t vertex, group;
} Part;

typedef struct {
    Belief *belief;
    int64_t readers; /* the factors still to read it */
    /* The fields below are valid only while `node` is the node being filtered. */
    int64_t node, leader, next;
    int32_t number; /* the vertex's number within its part */
    Part part;      /* the part, if this vertex is its leader */
} Vertex;

/* The state of filtering. A new one is all zeros, but for `limit`, `weights` and `totals`. */
typedef struct {
    double limit, needed;
    Planner planner;
    Arena arena;
    double *memory;
    size_t memory_bytes;
    Structure it;
    Vertex *vertices;
    int64_t *touched, touched_count, *next_groups;
    double *marginals;
    /* Unless they are NULL, these start as zeros. The first gets the posterior of each entry of the structure's
     * tables, as its node is filtered. The second gets the log of what each node of the set adds to the weight. */
    double *weights, *totals;
    jmp_buf stop;
} Filter;

static void filter_free(Filter *filter) {
    planner_free(&filter->planner);
    arena_free(&filter->arena);
    free(filter->memory);
}

static void forget(Filter *filter, Belief *belief) {
    for (int32_t at = 0; at < belief->count; at++) filter->vertices[belief->vertices[at]].belief = NULL;
    free(belief);
}

static inline int64_t leader_of(Vertex *vertices, int64_t vertex) {
    while (vertices[vertex].leader != vertex)
        vertex = vertices[vertex].leader = vertices[vertices[vertex].leader].leader;
    return vertex;
}

static inline void touch(Filter *filter, int64_t vertex, int64_t node) {
    if (filter->vertices[vertex].node == node) return;
    const Belief *belief = filter->vertices[vertex].belief;
    for (int32_t at = 0; at < (belief ? belief->count : 1); at++) {
        int64_t member = belief ? belief->vertices[at] : vertex;
        Vertex *state = filter->vertices + member;
        state->node = node, state->leader = vertex, state->part = (Part){-1, -1};
        filter->touched[filter->touched_count++] = member;
    }
}

/* The belief whose first vertex this is, or NULL. So each belief is counted once. */
static inline Belief *belief_from(const Filter *filter, int64_t vertex) {
    Belief *belief = filter->vertices[vertex].belief;
    return belief && belief->vertices[0] == vertex ? belief : NULL;
}

#define FOR_VERTICES(vertex, filter, part) \
    for (int64_t vertex = (part).vertex; vertex >= 0; vertex = (filter)->vertices[vertex].next)
#define FOR_FACTORS(factor, filter, part)                                                     \
    for (int64_t group_ = (part).group; group_ >= 0; group_ = (filter)->next_groups[group_]) \
        for (int64_t factor = group_, end_ = group_end(&(filter)->it, group_); factor < end_; factor++)

/* The plan of a part, with its beliefs as factors, and their logs. The beliefs are used up. */
static const Plan *plan_part(Filter *filter, Part part, const double **part_logs) {
    const Structure *it = &filter->it;
    Skeleton head = {0, 0, 0};
    int64_t reads = 0, entries = 0;
    FOR_VERTICES(vertex, filter, part) {
        filter->vertices[vertex].number = head.vertices++;
        head.kept += filter->vertices[vertex].readers > 0;
        const Belief *belief = belief_from(filter, vertex);
        if (belief) head.factors++, reads += belief->count, entries += belief->entries;
    }
    FOR_FACTORS(factor, filter, part) {
        head.factors++, entries += table_size(it, factor);
        FOR_READS(read, it, factor) reads += it->sizes[it->scopes[read]] > 1;
    }
    size_t bytes = skeleton_bytes(head.vertices, head.kept, head.factors, reads);
    Skeleton *skeleton = arena_take(&filter->planner.passing, bytes);
    double *logs = TAKE(&filter->planner.passing, double, entries);
    *skeleton = head, *part_logs = logs;
    int32_t *word = skeleton->words;
    FOR_VERTICES(vertex, filter, part) *word++ = it->sizes[vertex];
    FOR_VERTICES(vertex, filter, part)
        if (filter->vertices[vertex].readers) *word++ = filter->vertices[vertex].number;
    FOR_FACTORS(factor, filter, part) {
        *word++ = it->continues[factor] != 0;
        int32_t *length = word++;
        FOR_READS(read, it, factor)
            if (it->sizes[it->scopes[read]] > 1) *word++ = filter->vertices[it->scopes[read]].number;
        *length = (int32_t)(word - length - 1);
        memcpy(logs, it->logs + it->table_starts[factor], sizeof(double) * (size_t)table_size(it, factor));
        logs += table_size(it, factor);
    }
    FOR_VERTICES(vertex, filter, part) {
        Belief *belief = belief_from(filter, vertex);
        if (!belief) continue;
        *word++ = false, *word++ = belief->count;
        for (int32_t at = 0; at < belief->count; at++) *word++ = filter->vertices[belief->vertices[at]].number;
        memcpy(logs, belief->logs, sizeof(double) * (size_t)belief->entries);
        logs += belief->entries;
        forget(filter, belief);
    }
    return plan_of(&filter->planner, skeleton, bytes);
}

static Belief *set_state(Filter *filter, Part part, const double *logs, int64_t entries) {
    Belief *belief = malloc(sizeof(Belief) + sizeof(double) * (size_t)entries + sizeof(int32_t) * MOST_AXES);
    if (!belief) longjmp(filter->stop, OUT_OF_MEMORY);
    *belief = (Belief){0, (int32_t *)(belief->logs + entries), entries};
    FOR_VERTICES(vertex, filter, part) {
        if (!filter->vertices[vertex].readers) continue;
        belief->vertices[belief->count++] = (int32_t)vertex;
        filter->vertices[vertex].belief = belief;
    }
    copy_all(belief->logs, logs, entries, filter->arena.watch);
    return belief;
}

/* Scale a belief, whose greatest log is 0, to a sum of 1. Return the log of what its sum was. */
static double normalise(Belief *belief, Watch *watch) {
    double total = 0;
    FOR_ALL(at, belief->entries, watch) total += exp(belief->logs[at]);
    total = log(total);
    FOR_ALL(at, belief->entries, watch) belief->logs[at] -= total;
    return total;
}

/* Filter one part. Return 0, or -inf if the part is impossible, or NaN if its logs are undefined. */
static double filter_part(Filter *filter, Part part, int64_t node) {
    const Structure *it = &filter->it;
    const double *logs;
    arena_clear(&filter->planner.passing);
    const Plan *plan = plan_part(filter, part, &logs);
    if ((filter->needed = plan->bytes) > filter->limit) longjmp(filter->stop, PAST_LIMIT);
    if (plan->count && plan->bytes > (double)filter->memory_bytes) {
        free(filter->memory);
        filter->memory = malloc(filter->memory_bytes = (size_t)plan->bytes);
    }
    if (!plan->count || !filter->memory) longjmp(filter->stop, OUT_OF_MEMORY);
    Sum sum = sum_in(plan, logs, filter->memory, filter->arena.watch);
    double total = sum_inward(plan, &sum, true);
    if (!isfinite(total)) return total;

    const Clique *root = plan->cliques + plan->count - 1;
    const Input kept = {NULL, root->message, root->columns, plan->count - 1, MESSAGE};
    Belief *belief = kept.entries > 1 ? set_state(filter, part, log_input(&sum, &kept), kept.entries) : NULL;
    if (filter->totals) filter->totals[node] += total + (belief ? normalise(belief, filter->arena.watch) : 0);
    double *marginal = ZEROS(&filter->planner.passing, double, plan->marginal_entries);
    double *weights = filter->weights ? ZEROS(&filter->planner.passing, double, plan->table_entries) : NULL;
    sum_outward(plan, &sum, weights, marginal);
    if (weights)
        FOR_FACTORS(factor, filter, part) {
            copy_all(filter->weights + it->table_starts[factor], weights, table_size(it, factor), filter->arena.watch);
            weights += table_size(it, factor);
        }
    int64_t stride = kept.entries;
    FOR_VERTICES(vertex, filter, part) {
        const int32_t size = it->sizes[vertex];
        if (filter->vertices[vertex].readers) {
            stride /= size;
            watch_spend(filter->arena.watch, kept.entries);
            for (const double *joint = sum.messages + kept.start, *end = joint + kept.entries; joint < end;)
                for (int32_t value = 0; value < size; value++)
                    FOR_ALL(at, stride, filter->arena.watch) marginal[value] += *joint++;
        }
        if (it->vertex_nodes[vertex] == node)
            memcpy(filter->marginals + it->value_starts[vertex], marginal, sizeof(double) * (size_t)size);
        marginal += size;
    }
    return 0;
}

/* Filter one node. Vertices with one value say nothing, and are left out so that they join no parts. */
static double filter_node(Filter *filter, Buckets own_vertices, Buckets own_factors, int64_t bucket, int64_t node) {
    const Structure *it = &filter->it;
    Vertex *vertices = filter->vertices;
    Part constants = {-1, -1};
    filter->touched_count = 0;
    FOR_BUCKET(vertex, own_vertices, bucket) {
        if (it->sizes[vertex] > 1) touch(filter, vertex, node);
        else filter->marginals[it->value_starts[vertex]] = 1;
    }
    FOR_BUCKET(group, own_factors, bucket) {
        if (it->continues[group]) continue;
        int64_t leader = -1;
        for (int64_t read = it->scope_starts[group], end = it->scope_starts[group_end(it, group)]; read < end; read++) {
            int32_t vertex = it->scopes[read];
            if (it->sizes[vertex] == 1) continue;
            vertices[vertex].readers--;
            touch(filter, vertex, node);
            int64_t other = leader_of(vertices, vertex);
            vertices[other].leader = leader = leader < 0 ? other : leader;
        }
        filter->next_groups[group] = leader; /* until the parts are known */
    }
    FOR_BUCKET(group, own_factors, bucket) {
        if (it->continues[group]) continue;
        int64_t member = filter->next_groups[group];
        Part *part = member < 0 ? &constants : &vertices[leader_of(vertices, member)].part;
        filter->next_groups[group] = part->group, part->group = group;
    }
    for (int64_t at = filter->touched_count; at--;) {
        Part *part = &vertices[leader_of(vertices, filter->touched[at])].part;
        vertices[filter->touched[at]].next = part->vertex, part->vertex = filter->touched[at];
    }
    double fate = constants.group < 0 ? 0 : filter_part(filter, constants, node);
    for (int64_t at = 0; at < filter->touched_count; at++)
        if (vertices[filter->touched[at]].leader == filter->touched[at])
            fate += filter_part(filter, vertices[filter->touched[at]].part, node);
    return fate;
}

/* The nodes, children first and counted from `origin`; NULL unless they are a forest that the factors respect. */
static const int64_t *causal_order(const Structure *it, const int32_t *parents, int64_t origin, int64_t nodes,
                                   Arena *arena) {
    int64_t *order = TAKE(arena, int64_t, nodes), *waiting = ZEROS(arena, int64_t, nodes), done = 0;
    int64_t *sizes = ZEROS(arena, int64_t, nodes), *starts = TAKE(arena, int64_t, nodes), *ends = waiting;
    for (int64_t node = 0; node < nodes; node++) {
        if (parents[node] == -1) continue;
        if (parents[node] < origin || parents[node] >= origin + nodes) return NULL;
        waiting[parents[node] - origin]++;
    }
    for (int64_t leaf = 0; leaf < nodes; leaf++)
        for (int64_t node = leaf; !waiting[node] && !sizes[node];) {
            order[done++] = node, sizes[node] = 1;
            if (parents[node] < 0) break;
            waiting[node = parents[node] - origin]--;
        }
    if (done < nodes) return NULL;

    /* In preorder, a node's descendants are those from its start up to its end. */
    for (int64_t at = 0; at < nodes; at++)
        if (parents[order[at]] >= 0) sizes[parents[order[at]] - origin] += sizes[order[at]];
    for (int64_t at = nodes, roots_end = 0; at--;) {
        int64_t node = order[at], *next = parents[node] < 0 ? &roots_end : ends + (parents[node] - origin);
        starts[node] = *next, ends[node] = *next + 1, *next += sizes[node];
    }
    for (int64_t vertex = 0; vertex < it->vertices; vertex++)
        if (it->vertex_nodes[vertex] < origin || it->vertex_nodes[vertex] >= origin + nodes) return NULL;
    for (int64_t factor = 0; factor < it->factors; factor++) {
        int64_t node = it->factor_nodes[factor] - origin;
        if (node < 0 || node >= nodes || (it->continues[factor] && it->factor_nodes[factor - 1] != origin + node))
            return NULL;
        FOR_READS(read, it, factor) {
            int64_t start = starts[it->vertex_nodes[it->scopes[read]] - origin];
            if (start < starts[node] || start >= ends[node]) return NULL;
        }
    }
    return order;
}

static void filter_nodes(Filter *filter, const int32_t *parents, int64_t origin, int64_t nodes) {
    const Structure *it = &filter->it;
    Arena *arena = &filter->arena;
    const int64_t *order = causal_order(it, parents, origin, nodes, arena);
    if (!order) longjmp(filter->stop, NOT_CAUSAL);
    Buckets own_vertices = bucket_by(it->vertex_nodes, it->vertices, origin, nodes, arena);
    Buckets own_factors = bucket_by(it->factor_nodes, it->factors, origin, nodes, arena);
    double *fates = ZEROS(arena, double, nodes);
    filter->touched = TAKE(arena, int64_t, it->vertices);
    filter->next_groups = TAKE(arena, int64_t, it->factors);
    filter->vertices = TAKE(arena, Vertex, it->vertices);
    for (int64_t vertex = 0; vertex < it->vertices; vertex++) filter->vertices[vertex] = (Vertex){.node = -1};
    for (int64_t read = 0; read < it->scope_starts[it->factors]; read++) filter->vertices[it->scopes[read]].readers++;
    for (int64_t at = 0; at < nodes; at++) {
        const int64_t node = order[at];
        watch_spend(arena->watch, 1);
        if (fates[node] == 0) fates[node] = filter_node(filter, own_vertices, own_factors, node, origin + node);
        if (fates[node] == 0) continue;
        if (filter->totals) filter->totals[origin + node] = fates[node];
        if (parents[node] >= 0) fates[parents[node] - origin] += fates[node];
        FOR_BUCKET(vertex, own_vertices, node)
            fill(filter->marginals + it->value_starts[vertex], it->sizes[vertex], fates[node] < 0 ? 0 : NAN);
    }
}

static Outcome end_structure(Filter *filter, Outcome outcome) {
    for (int64_t vertex = 0; filter->vertices && vertex < filter->it.vertices; vertex++)
        if (filter->vertices[vertex].belief) forget(filter, filter->vertices[vertex].belief);
    filter->vertices = NULL;
    arena_clear(&filter->arena);
    return outcome;
}

static Outcome filter_structure(Filter *filter, const Graph *graph, int64_t structure, const double *logs,
                                const int32_t *parents, const int64_t *node_offsets, double *marginals, Watch *watch) {
    arena_serve(&filter->arena, watch, &filter->stop);
    planner_serve(&filter->planner, watch, &filter->stop);
    switch (setjmp(filter->stop)) {
    case FILTERED: break;
    case PAST_LIMIT: return end_structure(filter, PAST_LIMIT);
    case NOT_CAUSAL: return end_structure(filter, NOT_CAUSAL);
    default: return end_structure(filter, OUT_OF_MEMORY);
    }
    const int64_t origin = node_offsets[structure];
    filter->it = structure_of(graph, structure, logs, &filter->arena);
    filter->marginals = marginals;
    filter_nodes(filter, parents + origin, origin, node_offsets[structure + 1] - origin);
    return end_structure(filter, FILTERED);
}

#endif
