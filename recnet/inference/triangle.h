/* Noisy linear equations, brought into triangular form by square-root-free Givens rotations.
 *
 * A row holds the coefficients a, then z, then v, of the equation a x = z + noise of variance v. The noises of
 * all rows are independent, and each rotation keeps them so (Gentleman, 1973). Rows carry variances and not
 * weights, so an exact equation is no special case. No variance is ever found by subtraction. */
#ifndef RECNET_TRIANGLE_H
#define RECNET_TRIANGLE_H

#include <math.h>

#include "arena.h"

/* One step on the incoming row. A `slot` from 0 means: that slot's row and the incoming one were replaced by
 * `t` times the two. The last step of each row is marked. */
typedef struct {
    int32_t slot, is_last;
    double t[4];
} Step;
enum { SCALED = -1 /* by t[3] */, SPENT = -2 /* it had no coefficient left, but z = t[0] and v = t[1] */ };

typedef struct {
    Step *steps;
    int64_t count, room;
} Tape;

typedef struct {
    int64_t size;
    double *rows; /* slot j has its first coefficient in column j, and is empty if that is 0 */
    double *sizes; /* scratch: the largest term that has gone into each coefficient of the incoming row */
    double log_density;
    bool is_degenerate; /* some equation followed exactly from others, or contradicted them */
    Tape *tape;         /* or NULL */
    Arena *arena;
} Triangle;

#define LOG_TWO_PI 1.8378770664093454835606594728112

static inline void note(Triangle *triangle, Step step) {
    Tape *tape = triangle->tape;
    if (!tape) return;
    if (tape->count == tape->room) {
        Step *steps = realloc(tape->steps, sizeof(Step) * (size_t)(2 * tape->room + 1024));
        if (!steps) longjmp(*triangle->arena->failure, 1);
        tape->steps = steps, tape->room = 2 * tape->room + 1024;
    }
    tape->steps[tape->count++] = step;
}

/* The scale of a row that is handed on along a chain may drift geometrically. */
static inline void rescale(Triangle *triangle, double *row) {
    double largest = row[triangle->size + 1];
    for (int64_t j = 0; j < triangle->size; j++) largest = row[j] * row[j] > largest ? row[j] * row[j] : largest;
    if (!(largest > 0 && largest < INFINITY) || (largest > 1e-60 && largest < 1e60)) return;
    double scale = ldexp(1, -ilogb(largest) / 2);
    for (int64_t j = 0; j < triangle->size + 2; j++) row[j] *= scale;
    row[triangle->size + 1] *= scale;
    triangle->log_density += log(scale);
    note(triangle, (Step){SCALED, false, {0, 0, 0, scale}});
}

/* A coefficient that cancels to this share of its terms is 0. If rounding were left of it, an exact equation
 * would be solved for that column. */
static inline double cancelled(double sum, double terms) { return fabs(sum) <= 1e-12 * fabs(terms) ? 0 : sum; }

/* Add an equation. `row` is used up. */
static inline void add_row(Triangle *triangle, double *row) {
    const int64_t n = triangle->size;
    rescale(triangle, row);
    watch_spend(triangle->arena->watch, n);
    double *sizes = triangle->sizes;
    for (int64_t j = 0; j < n; j++) sizes[j] = fabs(row[j]);
    for (int64_t j = 0; j < n; j++) {
        if (row[j] == 0) continue;
        double *slot = triangle->rows + j * (n + 2);
        if (slot[j] == 0) {
            for (int64_t i = j; i < n + 2; i++) slot[i] = row[i];
            note(triangle, (Step){(int32_t)j, true, {0, 1, 0, 0}});
            return;
        }
        watch_spend(triangle->arena->watch, n);
        /* The row that knows more of this column stays, so the other's variance at most doubles. */
        const double held = slot[j] * slot[j] * row[n + 1], brought = row[j] * row[j] * slot[n + 1];
        const bool stays = held != brought ? held > brought : fabs(slot[j]) >= fabs(row[j]);
        const double *base = stays ? slot : row, *other = stays ? row : slot;
        const double m = other[j] / base[j], variance = other[n + 1] + m * m * base[n + 1];
        const double gain = variance ? m * base[n + 1] / variance : 0, kept = variance ? other[n + 1] / variance : 1;
        slot[j] = base[j];
        for (int64_t i = j + 1; i < n; i++) {
            sizes[i] = stays ? sizes[i] + fabs(m * slot[i]) : fabs(m) * sizes[i] + fabs(slot[i]);
            const double before = base[i], rest = cancelled(other[i] - m * before, sizes[i]);
            slot[i] = cancelled(kept * before + gain * other[i], kept * before), row[i] = rest;
        }
        const double before = base[n], rest = other[n] - m * before;
        slot[n] = before + gain * rest, row[n] = rest;
        slot[n + 1] = base[n + 1] * kept, row[n + 1] = variance;
        note(triangle, stays ? (Step){(int32_t)j, false, {kept, gain, -m, 1}}
                             : (Step){(int32_t)j, false, {gain, kept, 1, -m}});
    }
    if (row[n + 1] == 0) triangle->is_degenerate = true;
    triangle->log_density -= (LOG_TWO_PI + log(row[n + 1]) + row[n] / row[n + 1] * row[n]) / 2;
    note(triangle, (Step){SPENT, true, {row[n], row[n + 1], 0, 0}});
}

/* The log of the determinant of the first `count` slots. */
static inline double log_determinant(const Triangle *triangle, int64_t count) {
    double total = 0;
    for (int64_t j = 0; j < count; j++) total += log(fabs(triangle->rows[j * (triangle->size + 3)]));
    return total;
}

/* Rewrite the coefficients of a linear function of the columns as those of the slots' equations, and give its
 * mean. No slot may be empty. */
static inline double in_equations(const Triangle *triangle, double *coefficients) {
    const int64_t n = triangle->size;
    double mean = 0;
    for (int64_t j = 0; j < n; j++) {
        if (coefficients[j] == 0) continue;
        const double *slot = triangle->rows + j * (n + 2), share = coefficients[j] /= slot[j];
        watch_spend(triangle->arena->watch, n);
        for (int64_t i = j + 1; i < n; i++) coefficients[i] -= share * slot[i];
        mean += share * slot[n];
    }
    return mean;
}

/* The covariance of two functions that `in_equations` has rewritten. */
static inline double covariance_of(const Triangle *triangle, const double *one, const double *other) {
    double total = 0;
    for (int64_t j = 0; j < triangle->size; j++)
        total += one[j] * triangle->rows[(j + 1) * (triangle->size + 2) - 1] * other[j];
    return total;
}

/* What the log-likelihood's derivatives need of `count` rows A x = z + noise of covariance V, where x has the
 * posterior mean m and covariance S. These are the quantities of de Jong's disturbance smoother (1989). They
 * stay finite and accurate as V goes to 0, and change with the transpose of any step on the rows. */
typedef struct {
    int64_t count, room, columns;
    double *scores;      /* u = inv(V) (z - A m) */
    double *information; /* N = inv(V) - inv(V) A S A' inv(V), with `room` entries in a row */
    double *crossed;     /* C = inv(V) A S */
} Smoothed;

static inline void mix(double *one, double *other, int64_t count, int64_t stride, const double *t) {
    for (int64_t at = 0; at < count * stride; at += stride) {
        const double a = one[at], b = other[at];
        one[at] = t[0] * a + t[2] * b, other[at] = t[1] * a + t[3] * b;
    }
}

/* Go back through a step that replaced the rows i and j by `t` times them. The two may be one row. */
static inline void undo_mixing(Smoothed *rows, int64_t i, int64_t j, const double *t) {
    mix(rows->scores + i, rows->scores + j, 1, 1, t);
    mix(rows->information + i * rows->room, rows->information + j * rows->room, rows->count, 1, t);
    mix(rows->information + i, rows->information + j, rows->count, rows->room, t);
    mix(rows->crossed + i * rows->columns, rows->crossed + j * rows->columns, rows->columns, 1, t);
}

/* Take the last `count` equations back out of the triangle. They become the rows after its slots. */
static inline void take_back(Smoothed *rows, Tape *tape, int64_t count, Watch *watch) {
    const int64_t n = rows->columns;
    rows->count = n + count;
    for (int64_t i = n; i < rows->count; i++) {
        rows->scores[i] = 0;
        for (int64_t j = 0; j < rows->count; j++)
            rows->information[i * rows->room + j] = rows->information[j * rows->room + i] = 0;
        for (int64_t j = 0; j < n; j++) rows->crossed[i * n + j] = 0;
    }
    for (int64_t row = rows->count - 1; row >= n; row--) do {
        const Step *step = tape->steps + --tape->count;
        watch_spend(watch, rows->count);
        if (step->slot == SPENT) {
            rows->scores[row] = step->t[0] / step->t[1];
            rows->information[row * (rows->room + 1)] = 1 / step->t[1];
        } else {
            undo_mixing(rows, step->slot == SCALED ? row : step->slot, row, step->t);
        }
    } while (tape->count && !tape->steps[tape->count - 1].is_last);
}

#endif
