/* The passes on one structure, as they are called for each structure of a range. Each returns false if the
   watch stopped it. */
#ifndef RECNET_JUNCTION_H
#define RECNET_JUNCTION_H

#include "best.h"
#include "draw.h"
#include "slopes.h"

#define UNLESS_STOPPED(watch, statement) \
    jmp_buf escape;                      \
    (watch)->escape = &escape;           \
    if (setjmp(escape)) return false;    \
    statement;                           \
    return true

static bool try_sum(const Plan *plan, const double *logs, double *memory, double *weights, double *marginals,
                    double *total, Watch *watch) {
    UNLESS_STOPPED(watch, *total = sum_structure(plan, logs, memory, weights, marginals, watch));
}

static bool try_best(const Plan *plan, const double *logs, double *memory, int32_t *values, double *total, Watch *watch) {
    UNLESS_STOPPED(watch, *total = best_structure(plan, logs, memory, values, watch));
}

static bool try_draw(const Plan *plan, const double *logs, double *memory, uint64_t key, int32_t *values, double *total,
                     Watch *watch) {
    UNLESS_STOPPED(watch, *total = draw_structure(plan, logs, memory, key, values, watch));
}

static bool try_slopes(const Plan *plan, const double *logs, const unsigned char *wanted, double *memory, double *out,
                       Watch *watch) {
    UNLESS_STOPPED(watch, slopes_of_structure(plan, logs, wanted, memory, out, watch));
}

#endif
