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

/* The larger of two numbers, or NaN if either is NaN. */
static inline double larger(double a, double b) { return ((b > a) | (b != b)) ? b : a; }

/* Compilers leave comparisons of floats unvectorised unless they may ignore NaN, so these loops use lanes. */
enum { LANES = 4 };
typedef double Lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t Mask __attribute__((vector_size(8 * LANES)));
#define AT(values) (*(Lanes *)(values))
#define ALL(value) ((Lanes){value, value, value, value})
#define WHERE(mask, a, b) ((Lanes)(((Mask)(mask) & (Mask)(a)) | (~(Mask)(mask) & (Mask)(b))))
#define LARGER(a, b) WHERE(((b) > (a)) | ((b) != (b)), b, a)

static inline double largest(const double *values, int64_t count) {
    double top = -INFINITY;
    int64_t at = 0;
    if (count >= LANES) {
        Lanes tops = AT(values);
        for (at = LANES; at + LANES <= count; at += LANES) tops = LARGER(tops, AT(values + at));
        top = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    }
    for (; at < count; at++) top = larger(top, values[at]);
    return top;
}

static inline double smaller(double a, double b) { return b < a ? b : a; }

/* The least value above `zero`, or infinity. */
static inline double least_above(const double *values, int64_t count, double zero) {
    Lanes leasts = ALL(INFINITY);
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        leasts = WHERE((AT(values + at) > zero) & (AT(values + at) < leasts), AT(values + at), leasts);
    double least = smaller(smaller(leasts[0], leasts[1]), smaller(leasts[2], leasts[3]));
    for (; at < count; at++) least = smaller(least, values[at] > zero ? values[at] : INFINITY);
    return least;
}

/* Raise each of `tops` to its entry of `row` plus `shift`, if that is larger. */
static inline void raise_to(double *restrict tops, const double *restrict row, int64_t count, double shift) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) AT(tops + at) = LARGER(AT(tops + at), AT(row + at) + shift);
    for (; at < count; at++) tops[at] = larger(tops[at], row[at] + shift);
}

static inline double total_of(const double *values, int64_t count) {
    Lanes totals = ALL(0);
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) totals += AT(values + at);
    double total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    for (; at < count; at++) total += values[at];
    return total;
}

/* Replace each value by its reciprocal, and a zero by 1. */
static inline void invert(double *values, int64_t count) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) AT(values + at) = 1 / WHERE(AT(values + at) > 0, AT(values + at), ALL(1));
    for (; at < count; at++) values[at] = values[at] > 0 ? 1 / values[at] : 1;
}

static inline bool has_zero(const double *logs, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        if (logs[at] == -INFINITY) return true;
    return false;
}

/* exp(log - top) of each log, none of which is above `top`, to about a unit in the last place. */
static inline void exponentiate(double *out, const double *logs, int64_t count, double top) {
    /* Adding this rounds to a whole number, which is then in the low bits. The log of 2 is in two parts. */
    const double rounder = 0x1.8p52, ln2_high = 0x1.62e42fee00000p-1, ln2_low = 0x1.a39ef35793c76p-33;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        const Lanes given = AT(logs + at) - top, x = WHERE(given > LOG_TINY, given, ALL(0));
        const Lanes rounded = x * 0x1.71547652b82fep0 + rounder, twos = rounded - rounder;
        const Lanes r = x - twos * ln2_high - twos * ln2_low, r2 = r * r, r4 = r2 * r2;
        /* Taylor's series to the 13th power, grouped so that the products do not wait for each other. */
        const Lanes low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
        const Lanes middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
        const Lanes high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
        const Lanes series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
        AT(out + at) = WHERE(given > LOG_TINY, series * (Lanes)((((Mask)rounded + 1023) & 2047) << 52), ALL(0));
    }
    for (; at < count; at++) out[at] = logs[at] - top > LOG_TINY ? exp(logs[at] - top) : 0;
}

/* ---- These versions work piece by piece under a watch, for tables that may be huge. */

static inline void fill_all(double *values, int64_t count, double value, Watch *watch) {
    FOR_PIECES(from, size, count, watch) fill(values + from, size, value);
}

static inline void copy_all(double *target, const double *values, int64_t count, Watch *watch) {
    FOR_PIECES(from, size, count, watch) memcpy(target + from, values + from, sizeof(double) * (size_t)size);
}

static inline double largest_of_all(const double *values, int64_t count, Watch *watch) {
    double top = -INFINITY;
    FOR_PIECES(from, size, count, watch) top = larger(top, largest(values + from, size));
    return top;
}

static inline double least_of_all(const double *values, int64_t count, double zero, Watch *watch) {
    double least = INFINITY;
    FOR_PIECES(from, size, count, watch) least = smaller(least, least_above(values + from, size, zero));
    return least;
}

static inline void raise_all(double *restrict tops, const double *restrict row, int64_t count, double shift, Watch *watch) {
    FOR_PIECES(from, size, count, watch) raise_to(tops + from, row + from, size, shift);
}

static inline void exponentiate_all(double *out, const double *logs, int64_t count, double top, Watch *watch) {
    FOR_PIECES(from, size, count, watch) exponentiate(out + from, logs + from, size, top);
}

/* Whether these are logs of weights: none is NaN or infinity. */
static inline bool are_logs(const double *values, int64_t count, Watch *watch) {
    return largest_of_all(values, count, watch) < INFINITY;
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
