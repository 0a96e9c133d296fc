/* The starting points of mean field. No start depends on the number of sweeps, so more sweeps never give a
 * lower bound. */
#ifndef RECNET_MEAN_FIELD_H
#define RECNET_MEAN_FIELD_H

#include "search.h"

enum { GUIDING_SWEEPS = 8 };
#define ZERO_PENALTY 4.0 /* how far below a table's least log its zeros lie while the search is guided */

typedef struct {
    int64_t sweeps;
    double tolerance;
    bool is_warm;
} Schedule;

/* Drop the shares below `least` and normalise. Return false if a vertex is left with none. */
static bool trim(const Field *field, double least) {
    for (int64_t vertex = 0; vertex < field->it.vertices; vertex++) {
        double *shares = posterior_of(field, vertex), total = 0;
        watch_spend(field->watch, field->it.sizes[vertex]);
        for (int32_t value = 0; value < field->it.sizes[vertex]; value++)
            total += shares[value] = shares[value] < least ? 0 : shares[value];
        if (!(total > 0 && total < INFINITY)) return false;
        for (int32_t value = 0; value < field->it.sizes[vertex]; value++) shares[value] /= total;
    }
    return true;
}

/* Resume from a given posterior, and return whether its bound is finite. A product of tiny shares can
 * underflow, be learnt as a zero, and so forbid the very posterior that it came from. Without those shares
 * the bound is the same to rounding. */
static bool resume(const Field *field) {
    const double leasts[] = {TINY, 1e-30, 1e-15, 1e-10};
    for (size_t at = 0; at < sizeof leasts / sizeof *leasts && trim(field, leasts[at]); at++)
        if (isfinite(bound_of(field))) return true;
    return false;
}

/* Make the posterior nearly uniform. It is not quite, since a symmetric posterior may be a saddle. */
static void spread_evenly(const Field *field) {
    for (int64_t at = 0; at < field->it.value_starts[field->it.vertices]; at++)
        field->posterior[at] = 1 + 1e-5 * (double)(scramble(scramble((uint64_t)at + 1)) % 1024);
    trim(field, 0);
}

static const double *softened(const Structure *it, Arena *arena) {
    bool has_zeros = false;
    for (int64_t factor = 0; factor < it->factors && !has_zeros; factor++) {
        watch_spend(arena->watch, table_size(it, factor));
        has_zeros = has_zero(it->logs + it->table_starts[factor], table_size(it, factor));
    }
    if (!has_zeros) return it->logs;
    double *logs = TAKE(arena, double, it->table_starts[it->factors]);
    for (int64_t factor = 0; factor < it->factors; factor++) {
        watch_spend(arena->watch, table_size(it, factor));
        double floor = least_above(it->logs + it->table_starts[factor], table_size(it, factor), -INFINITY);
        for (int64_t entry = it->table_starts[factor]; entry < it->table_starts[factor + 1]; entry++)
            logs[entry] = floor < INFINITY ? larger(it->logs[entry], floor - ZERO_PENALTY) : -INFINITY;
    }
    return logs;
}

/* The better of two ascents. One starts spread out. The other starts from a single assignment, which zeros need, and
 * so do factors like parity, around which the uniform posterior is a poor but stable optimum. */
static void start_afresh(const Field *field, Schedule schedule, Arena *arena) {
    const int64_t values = field->it.value_starts[field->it.vertices];
    const size_t bytes = sizeof(double) * (size_t)values;
    Field soft = *field, sharp = *field;
    soft.it.logs = softened(&field->it, arena);
    soft.posterior = sharp.posterior = TAKE(arena, double, values);
    spread_evenly(&soft);
    ascend(&soft, GUIDING_SWEEPS, 0);
    choose_all(&soft);
    memcpy(field->posterior, soft.posterior, bytes);
    const bool is_found = find_assignment(&soft, &field->it, arena);

    ascend(field, schedule.sweeps, schedule.tolerance);
    if (!is_found) return;
    ascend(&sharp, schedule.sweeps, schedule.tolerance);
    if (bound_of(&sharp) > bound_of(field)) memcpy(field->posterior, sharp.posterior, bytes);
}

static double fit_field(const Field *field, Schedule schedule, Arena *arena) {
    if (!are_logs(field->it.logs, field->it.table_starts[field->it.factors], field->watch)) return NAN;
    if (schedule.is_warm && resume(field)) ascend(field, schedule.sweeps, schedule.tolerance);
    else start_afresh(field, schedule, arena);
    return bound_of(field);
}

/* Fit one structure. `total` gets the bound; or, if `modes` are wanted, their log weight. `modes` and
 * `weights` may be NULL. Return false if memory ran out or the watch stopped. */
static bool approximate(Arena *arena, const Graph *graph, int64_t structure, const double *logs, Schedule schedule,
                        double *posterior, double *weights, int32_t *modes, double *total, Watch *watch) {
    jmp_buf failure;
    arena_serve(arena, watch, &failure);
    if (setjmp(failure)) return false;
    arena_clear(arena);
    const Field field = field_of(structure_of(graph, structure, logs, arena), posterior, arena);
    if (isfinite(*total = fit_field(&field, schedule, arena))) {
        if (weights) write_weights(&field, weights);
        if (modes) *total = write_modes(&field, modes);
        return true;
    }
    fill(posterior, field.it.value_starts[field.it.vertices], *total < 0 ? 0 : NAN);
    if (weights) fill_all(weights, field.it.table_starts[field.it.factors], *total < 0 ? 0 : NAN, watch);
    if (modes) memset(modes, 0, sizeof(int32_t) * (size_t)field.it.vertices);
    return true;
}

#endif
