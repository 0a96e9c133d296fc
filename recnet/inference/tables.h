/* Loops over whole tables. */
#ifndef RECNET_TABLES_H
#define RECNET_TABLES_H

#include <math.h>

#include "variables.h"

/* The extension is built for any CPU of its kind. Where the loader can choose, the hot passes have a second
 * version with wider vectors. Neither fuses nor reorders arithmetic, so both give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define HOT __attribute__((target_clones("avx2", "default"), flatten))
#else
#define HOT
#endif

/* Probabilities below this are zero, which keeps subnormal numbers out of the arithmetic. */
#define TINY 1e-300
#define LOG_TINY (-690.0)

static inline void fill(double *values, int64_t count, double value) {
    for (int64_t at = 0; at < count; at++) values[at] = value;
}

/* NaN wins. */
static inline double larger(double a, double b) { return ((b > a) | (b != b)) ? b : a; }

static inline double largest(const double *values, int64_t count) {
    double top = -INFINITY;
    bool has_nan = false;
    for (int64_t at = 0; at < count; at++) {
        top = values[at] > top ? values[at] : top;
        has_nan |= values[at] != values[at];
    }
    return has_nan ? NAN : top;
}

/* The least value above `zero`, or infinity. */
static inline double least_above(const double *values, int64_t count, double zero) {
    double least = INFINITY;
    for (int64_t at = 0; at < count; at++) {
        double value = values[at] > zero ? values[at] : INFINITY;
        least = value < least ? value : least;
    }
    return least;
}

/* Whether these are logs of weights: none is NaN or infinity. */
static inline bool are_logs(const double *values, int64_t count) { return largest(values, count) < INFINITY; }

/* exp(log - top) of each log, none of which is above `top`. */
static inline void exponentiate(double *out, const double *logs, int64_t count, double top) {
    for (int64_t at = 0; at < count; at++) out[at] = logs[at] - top > LOG_TINY ? exp(logs[at] - top) : 0;
}

/* Fill the slabs of a mixture's factor in which it is not the choice. */
static inline void fill_unchosen(double *table, Kind kind, int64_t entries, double one, double zero) {
    for (int slab = 0; slab < slab_count(kind); slab++)
        if (slab != chosen_slab(kind)) fill(table + slab * entries, entries, slab == FORBIDDEN_SLAB ? zero : one);
}

/* A factor's logs with its gates, made in `room` if it has any. */
static inline const double *gated_logs(const double *logs, Kind kind, int64_t entries, double *room) {
    if (kind == PLAIN) return logs;
    fill_unchosen(room, kind, entries, 0, -INFINITY);
    memcpy(room + chosen_slab(kind) * entries, logs, sizeof(double) * (size_t)entries);
    return room;
}

#endif
