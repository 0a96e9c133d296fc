/* Elimination orders.
 *
 * Weighted min-fill, which takes simplicial variables first. Each variable's fill is kept exact as edges come and
 * go, at the cost of the common neighbours of each new edge, so a hub is never scanned. */
#ifndef RECNET_ORDERING_H
#define RECNET_ORDERING_H

#include <math.h>

#include "variables.h"

/* No machine holds this many entries, so the search stops here. It also bounds the variables of a clique. */
enum { MOST_BITS = 50, BIT = 16 /* weights are logs of sizes, in these fractions of a bit */ };
#define MOST_ENTRIES ((double)((int64_t)1 << MOST_BITS))

typedef enum { LEAST_FILL, LEAST_WEIGHT, SWEEP } Rule;

typedef struct {
    int32_t *neighbours; /* may list eliminated variables; after elimination, the separator */
    int32_t listed, room, degree;
    int32_t place; /* the index in the heap, or -1 */
    int32_t weight;
    bool is_gone;
    /* Over its neighbours: the sums of the weights, of their squares, and of their products along edges. */
    uint64_t sum, squares, joined;
} Site;

typedef struct {
    uint64_t cost;
    uint32_t weight;
    int32_t variable;
} Candidate;

typedef struct {
    const Variables *variables;
    Arena *arena;
    Rule rule;
    Site *sites;
    uint64_t *edges; /* a hash set */
    size_t edge_room, edge_count;
    Candidate *heap;
    int32_t waiting;
    int64_t patience; /* the steps left for keeping fills exact */

    int32_t *order, eliminated;
    bool is_complete, has_fill;
    /* If the elimination is not complete, these sizes count only the cliques that were made. */
    double entries, largest;
    int32_t largest_variables;
} Elimination;

static inline uint64_t edge_key(int32_t a, int32_t b) {
    return a < b ? (uint64_t)a << 32 | (uint32_t)b : (uint64_t)b << 32 | (uint32_t)a;
}

static inline uint64_t *edge_slot(const Elimination *run, uint64_t key) {
    size_t mask = run->edge_room - 1, at = scramble(scramble(key)) & mask;
    while (run->edges[at] && run->edges[at] != key) at = (at + 1) & mask;
    return run->edges + at;
}

static void reserve_edges(Elimination *run, size_t count) {
    const uint64_t *old = run->edges;
    size_t old_room = run->edge_room;
    for (run->edge_room = 16; run->edge_room < 2 * count;) run->edge_room *= 2;
    run->edges = ZEROS(run->arena, uint64_t, run->edge_room);
    for (size_t at = 0; at < old_room; at++)
        if (old[at]) watch_spend(run->arena->watch, 1), *edge_slot(run, old[at]) = old[at];
}

static inline void drop_eliminated(const Elimination *run, Site *site) {
    if (site->listed == site->degree) return;
    int32_t kept = 0;
    for (int32_t at = 0; at < site->listed; at++)
        if (!run->sites[site->neighbours[at]].is_gone) site->neighbours[kept++] = site->neighbours[at];
    site->listed = kept;
}

static inline void add_neighbour(Elimination *run, Site *site, int32_t other) {
    if (site->listed == site->room) {
        site->room = site->room ? 2 * site->room : 4;
        int32_t *neighbours = TAKE(run->arena, int32_t, site->room);
        for (int32_t at = 0; at < site->listed; at++) neighbours[at] = site->neighbours[at];
        site->neighbours = neighbours;
    }
    uint64_t weight = (uint64_t)run->sites[other].weight;
    site->neighbours[site->listed++] = other;
    site->degree++;
    site->sum += weight;
    site->squares += weight * weight;
}

static inline Candidate candidate(const Elimination *run, int32_t variable) {
    const Site *site = run->sites + variable;
    if (run->rule == SWEEP) return (Candidate){(uint64_t)run->variables->anchors[variable], 0, variable};
    if (site->sum > MOST_BITS * BIT) return (Candidate){UINT64_MAX, (uint32_t)site->degree, variable};
    uint64_t fill = run->rule == LEAST_FILL ? (site->sum * site->sum - site->squares) / 2 - site->joined : 1;
    return (Candidate){fill, (uint32_t)site->sum + (uint32_t)site->weight, variable};
}

static inline bool precedes(Candidate a, Candidate b) {
    return a.cost != b.cost ? a.cost < b.cost : a.weight != b.weight ? a.weight < b.weight : a.variable < b.variable;
}

static inline void seat(Elimination *run, int64_t place, Candidate item) {
    run->heap[place] = item;
    run->sites[item.variable].place = (int32_t)place;
}

static void sift(Elimination *run, int64_t place, Candidate item) {
    watch_spend(run->arena->watch, 1);
    for (; place && precedes(item, run->heap[(place - 1) / 2]); place = (place - 1) / 2)
        seat(run, place, run->heap[(place - 1) / 2]);
    for (int64_t child; (child = 2 * place + 1) < run->waiting; place = child) {
        if (child + 1 < run->waiting && precedes(run->heap[child + 1], run->heap[child])) child++;
        if (!precedes(run->heap[child], item)) break;
        seat(run, place, run->heap[child]);
    }
    seat(run, place, item);
}

static inline void reconsider(Elimination *run, int32_t variable) {
    if (run->sites[variable].place >= 0) sift(run, run->sites[variable].place, candidate(run, variable));
}

static void count_triangles(Elimination *run, int32_t a, int32_t b) {
    int32_t fewer = run->sites[a].degree <= run->sites[b].degree ? a : b, more = fewer == a ? b : a;
    Site *near = run->sites + fewer, *far = run->sites + more;
    drop_eliminated(run, near);
    watch_spend(run->arena->watch, near->listed);
    for (int32_t at = 0; at < near->listed; at++) {
        int32_t third = near->neighbours[at];
        if (!*edge_slot(run, edge_key(third, more))) continue;
        Site *common = run->sites + third;
        common->joined += (uint64_t)near->weight * (uint64_t)far->weight;
        near->joined += (uint64_t)far->weight * (uint64_t)common->weight;
        far->joined += (uint64_t)near->weight * (uint64_t)common->weight;
        reconsider(run, third);
    }
    if ((run->patience -= near->listed) >= 0) return;
    run->rule = LEAST_WEIGHT;
    for (int32_t variable = 0; variable < run->variables->count; variable++) reconsider(run, variable);
}

/* Make these variables a clique, and say whether that took a new edge. */
static bool join_all(Elimination *run, const int32_t *members, int32_t count) {
    size_t before = run->edge_count;
    for (int32_t i = 1; i < count; i++)
        for (int32_t j = 0; j < i; j++) {
            uint64_t key = edge_key(members[i], members[j]), *slot = edge_slot(run, key);
            watch_spend(run->arena->watch, 1);
            if (*slot) continue;
            if (run->rule == LEAST_FILL) count_triangles(run, members[i], members[j]);
            *slot = key;
            add_neighbour(run, run->sites + members[i], members[j]);
            add_neighbour(run, run->sites + members[j], members[i]);
            if (2 * ++run->edge_count > run->edge_room) reserve_edges(run, run->edge_count);
        }
    return run->edge_count > before;
}

static void count_clique(Elimination *run, int32_t size, const int32_t *separator, int32_t count) {
    double entries = size ? size : 1;
    for (int32_t at = 0; at < count; at++) entries = fmin(entries * run->variables->sizes[separator[at]], 1e300);
    run->entries += entries;
    if (entries <= run->largest || !(size || count)) return;
    run->largest = entries;
    run->largest_variables = count + (size > 0);
}

/* Eliminate all but the kept variables, unless the cliques come to more than `ceiling` entries. */
static Elimination eliminate(const Variables *variables, Rule rule, double ceiling, Arena *arena) {
    Elimination run = {.variables = variables, .arena = arena, .rule = rule};
    run.patience = 10000000 + 100 * (int64_t)variables->count;
    run.sites = TAKE(arena, Site, variables->count);
    run.heap = TAKE(arena, Candidate, variables->count);
    run.order = TAKE(arena, int32_t, variables->count);
    for (int32_t variable = 0; variable < variables->count; variable++)
        run.sites[variable] = (Site){.place = -1, .weight = (int32_t)(BIT * log2(variables->sizes[variable]))};
    reserve_edges(&run, (size_t)variables->count);
    for (int32_t at = 0; at < variables->factor_count; at++)
        join_all(&run, variables->factors[at].scope, variables->factors[at].arity);

    bool *is_kept = ZEROS(arena, bool, variables->count);
    for (int32_t at = 0; at < variables->kept_count; at++) is_kept[variables->kept[at]] = true;
    count_clique(&run, 0, variables->kept, variables->kept_count);
    for (int32_t variable = 0; variable < variables->count; variable++)
        if (!is_kept[variable]) sift(&run, run.waiting++, candidate(&run, variable));

    while (run.waiting && run.entries <= ceiling) {
        Candidate next = run.heap[0];
        Site *site = run.sites + next.variable;
        if (--run.waiting) sift(&run, 0, run.heap[run.waiting]);
        site->place = -1;
        drop_eliminated(&run, site);
        count_clique(&run, variables->sizes[next.variable], site->neighbours, site->degree);
        if (run.entries > ceiling) break;
        if (run.rule != LEAST_FILL || next.cost) run.has_fill |= join_all(&run, site->neighbours, site->degree);
        site->is_gone = true;
        uint64_t weight = (uint64_t)site->weight;
        for (int32_t at = 0; at < site->degree; at++) {
            Site *other = run.sites + site->neighbours[at];
            other->degree--;
            other->sum -= weight;
            other->squares -= weight * weight;
            other->joined -= weight * (site->sum - (uint64_t)other->weight);
            reconsider(&run, site->neighbours[at]);
        }
        run.order[run.eliminated++] = next.variable;
    }
    run.is_complete = run.entries <= ceiling;
    return run;
}

static Elimination good_elimination(const Variables *variables, Arena *arena) {
    Elimination greedy = eliminate(variables, LEAST_FILL, MOST_ENTRIES, arena);
    if (!greedy.has_fill || greedy.entries < 256.0 * variables->count) return greedy;
    /* On a long band, such as a lattice or coupled chains, greed opens fronts that must later meet. One front
     * that moves in the order of the vertices is often far narrower. */
    Elimination sweep = eliminate(variables, SWEEP, fmin(greedy.entries, MOST_ENTRIES), arena);
    return sweep.is_complete ? sweep : greedy;
}

#endif
