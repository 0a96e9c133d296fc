/* A search for one assignment of positive weight, from which mean field has a finite bound.
 *
 * It backtracks, keeps every factor arc-consistent, and after a conflict retries the same vertex first, which
 * soon undoes the decision at fault. It never backtracks on a tree without mixtures. In general the problem is
 * satisfiability, so it has a budget. */
#ifndef RECNET_SEARCH_H
#define RECNET_SEARCH_H

#include "field.h"

/* An item is a value of a vertex, or (after all those) a factor as its group's choice. */
typedef struct {
    int64_t item, owner; /* a vertex, or the first factor of a group */
} Exclusion;

typedef struct {
    int64_t vertex, value, trail_size, cursor;
} Decision;

typedef struct {
    const Field *field;
    const Structure *it; /* with the true tables; the field's may be softened */
    int64_t values, budget;
    bool *is_excluded, *is_supported, *is_queued, *has_zeros;
    int64_t *groups;            /* by factor */
    int64_t *left, *choices_left, *choice_sums; /* with one choice left, the sum of their numbers names it */
    Exclusion *trail;
    int64_t trail_size, *queue, queue_size;
    int32_t *digits; /* by read */
} Search;

static inline void enqueue(Search *search, int64_t factor) {
    if (search->is_queued[factor] || !search->has_zeros[factor]) return;
    search->is_queued[factor] = true;
    search->queue[search->queue_size++] = factor;
}

static inline void set_excluded(Search *search, Exclusion what, bool is_excluded) {
    const int64_t change = is_excluded ? -1 : 1;
    search->is_excluded[what.item] = is_excluded;
    if (what.item < search->values) {
        search->left[what.owner] += change;
    } else {
        search->choices_left[what.owner] += change;
        search->choice_sums[what.owner] += change * (what.item - search->values);
    }
}

static inline void exclude(Search *search, int64_t item, int64_t owner) {
    set_excluded(search, search->trail[search->trail_size++] = (Exclusion){item, owner}, true);
}

static inline void wake_readers(Search *search, int64_t vertex) {
    FOR_BUCKET(read, search->field->reads, vertex) enqueue(search, search->field->readers[read]), search->budget--;
}

/* Mark the values that some entry of the factor still supports, and say whether there is such an entry. */
static bool find_support(Search *search, int64_t factor) {
    const Structure *it = search->it;
    bool is_possible = false;
    watch_spend(search->field->watch, table_size(it, factor));
    FOR_READS(read, it, factor)
        memset(search->is_supported + it->value_starts[it->scopes[read]], false, (size_t)it->sizes[it->scopes[read]]);
    for (int64_t entry = it->table_starts[factor]; entry < it->table_starts[factor + 1]; entry++) {
        bool is_open = it->logs[entry] > -INFINITY;
        FOR_READS(read, it, factor)
            is_open = is_open && !search->is_excluded[it->value_starts[it->scopes[read]] + search->digits[read]];
        if (is_open)
            FOR_READS(read, it, factor)
                search->is_supported[it->value_starts[it->scopes[read]] + search->digits[read]] = true;
        is_possible |= is_open;
        /* After the last entry, the digits are all 0 again. */
        for (int64_t read = it->scope_starts[factor + 1]; read-- > it->scope_starts[factor]; search->digits[read] = 0)
            if (++search->digits[read] < it->sizes[it->scopes[read]]) break;
    }
    search->budget -= table_size(it, factor);
    return is_possible;
}

static bool revise(Search *search, int64_t factor) {
    const Structure *it = search->it;
    const int64_t group = search->groups[factor];
    if (search->is_excluded[search->values + factor]) return true;
    if (!find_support(search, factor)) {
        exclude(search, search->values + factor, group);
        if (search->choices_left[group] == 1) enqueue(search, search->choice_sums[group]);
        return search->choices_left[group] > 0;
    }
    if (search->choices_left[group] > 1) return true;
    FOR_READS(read, it, factor) {
        const int64_t vertex = it->scopes[read], before = search->left[vertex];
        for (int64_t item = it->value_starts[vertex]; item < it->value_starts[vertex + 1]; item++)
            if (!search->is_excluded[item] && !search->is_supported[item]) exclude(search, item, vertex);
        if (search->left[vertex] < before) wake_readers(search, vertex);
    }
    return true;
}

static bool propagate(Search *search) {
    bool is_consistent = true;
    while (search->queue_size) {
        int64_t factor = search->queue[--search->queue_size];
        is_consistent = is_consistent && revise(search, factor);
        search->is_queued[factor] = false;
    }
    return is_consistent;
}

static Search search_of(const Field *field, const Structure *it, Arena *arena) {
    const int64_t values = it->value_starts[it->vertices], factors = it->factors;
    Search search = {.field = field, .it = it, .values = values};
    search.budget = 20000000 + 200 * it->table_starts[factors];
    search.is_excluded = ZEROS(arena, bool, values + factors);
    search.is_supported = TAKE(arena, bool, values);
    search.is_queued = ZEROS(arena, bool, factors);
    search.has_zeros = ZEROS(arena, bool, factors);
    search.groups = TAKE(arena, int64_t, factors);
    search.left = TAKE(arena, int64_t, it->vertices);
    search.choices_left = ZEROS(arena, int64_t, factors);
    search.choice_sums = ZEROS(arena, int64_t, factors);
    search.trail = TAKE(arena, Exclusion, values + factors);
    search.queue = TAKE(arena, int64_t, factors);
    search.digits = ZEROS(arena, int32_t, it->scope_starts[factors]);
    for (int64_t vertex = 0; vertex < it->vertices; vertex++) search.left[vertex] = it->sizes[vertex];
    for (int64_t factor = 0, group = 0; factor < factors; factor++) {
        watch_spend(field->watch, table_size(it, factor));
        search.groups[factor] = group = it->continues[factor] ? group : factor;
        set_excluded(&search, (Exclusion){values + factor, group}, false);
        search.has_zeros[factor] = has_zero(it->logs + it->table_starts[factor], table_size(it, factor));
        enqueue(&search, factor);
    }
    return search;
}

/* Put all of a vertex's posterior on the best value that it has left. */
static int64_t settle(Search *search, int64_t vertex) {
    const Field *field = search->field;
    const double *scores = search->left[vertex] > 1 ? scores_of(field, vertex) : NULL;
    int64_t best = -1;
    watch_spend(field->watch, field->it.sizes[vertex]);
    for (int32_t value = 0; value < field->it.sizes[vertex]; value++)
        if (!search->is_excluded[field->it.value_starts[vertex] + value] && (best < 0 || scores[value] > scores[best]))
            best = value;
    fill(posterior_of(field, vertex), field->it.sizes[vertex], 0);
    posterior_of(field, vertex)[best] = 1;
    return best;
}

/* Collapse the field's posterior, which guides the search, onto an assignment. Return false if none was
 * found. */
static bool find_assignment(const Field *field, const Structure *it, Arena *arena) {
    Search search = search_of(field, it, arena);
    Decision *decisions = TAKE(arena, Decision, it->vertices);
    int64_t depth = 0, cursor = 0, culprit = -1;
    while (true) {
        if (!propagate(&search)) {
            if (!depth || search.budget < 0) return false;
            Decision last = decisions[--depth];
            while (search.trail_size > last.trail_size) set_excluded(&search, search.trail[--search.trail_size], false);
            exclude(&search, it->value_starts[last.vertex] + last.value, last.vertex);
            wake_readers(&search, last.vertex);
            cursor = last.cursor;
            if (culprit < 0) culprit = last.vertex;
            continue;
        }
        if (culprit >= 0 && search.left[culprit] == 1) culprit = -1;
        for (; cursor < it->vertices && search.left[cursor] == 1; cursor++) settle(&search, cursor), search.budget--;
        if (cursor == it->vertices) return true;
        const int64_t vertex = culprit < 0 ? cursor : culprit, value = settle(&search, vertex);
        decisions[depth++] = (Decision){vertex, value, search.trail_size, cursor};
        for (int64_t item = it->value_starts[vertex]; item < it->value_starts[vertex + 1]; item++)
            if (item != it->value_starts[vertex] + value && !search.is_excluded[item]) exclude(&search, item, vertex);
        wake_readers(&search, vertex);
    }
}

#endif
