// The matrix exponential and its adjoint, by scaling, a Taylor polynomial and squaring, in doubles.
//
// Nothing is solved for. So where no entry off the diagonal is negative, the terms of an entry hardly cancel, and
// the squarings only add and multiply numbers that are not negative: each entry of the result is relatively accurate,
// and is zero exactly where no path leads. A matrix with an entry that is not finite gives NaN.
#ifndef RECNET_EXPONENTIAL_H
#define RECNET_EXPONENTIAL_H

#include <float.h>

#include "vectors.h"

// Working matrices are padded with zeros to whole tiles: four rows, by a vector of doubles.
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), may_alias));
#define DOUBLE_LANES (VECTOR_BYTES / 8)
INLINE integer tiled_width(integer n) { return (n + DOUBLE_LANES - 1) & -DOUBLE_LANES; }
INLINE integer tiled_size(integer n) { return ((n + 3) & -4) * tiled_width(n); }

INLINE void multiply_tile(double *c, const double *a, const double *b, integer n, int across, int adds) {
    integer width = tiled_width(n);
    doubles sums[4][2];
    UNROLLED(i, 4) UNROLLED(j, across) sums[i][j] = adds ? ((doubles *)(c + i * width))[j] : (doubles){0};
    FOR(k, n) UNROLLED(i, 4) UNROLLED(j, across) sums[i][j] += a[i * width + k] * ((doubles *)(b + k * width))[j];
    UNROLLED(i, 4) UNROLLED(j, across) ((doubles *)(c + i * width))[j] = sums[i][j];
}

// c = a b, or c += a b.
OUTLINE void multiply_tiled(double *c, const double *a, const double *b, integer n, int adds) {
    integer width = tiled_width(n);
    for (integer i = 0; i < n; i += 4) {
        integer j = 0;
        for (; j + DOUBLE_LANES < n; j += 2 * DOUBLE_LANES)
            multiply_tile(c + i * width + j, a + i * width, b + j, n, 2, adds);
        if (j < n) multiply_tile(c + i * width + j, a + i * width, b + j, n, 1, adds);
    }
}

// The same, where each matrix is followed by its tangent if `is_dual`.
INLINE void multiply_dual(double *c, const double *a, const double *b, integer n, int adds, int is_dual) {
    integer size = tiled_size(n);
    multiply_tiled(c, a, b, n, adds);
    if (is_dual) multiply_tiled(c + size, a + size, b, n, adds), multiply_tiled(c + size, a, b + size, n, 1);
}

// A matrix `is_chain` if it has the rates of a Markov chain, which `leaks` if some rows sum to less than zero.
typedef struct { double norm; int is_chain, leaks; } RateSummary;

// Copies a matrix or its transpose, and sets `leak` to minus the sums of its rows. A row of rates that sums to zero
// but for rounding is made to do so in doubles, since a long time would blow up what is left.
INLINE RateSummary load_rates(double *x, double *leak, const real *matrix, integer n, int transposed) {
    integer width = tiled_width(n), down = transposed ? 1 : n, across = transposed ? n : 1;
    double rounding = (6 + n / 4) * BY_WIDTH(FLT_EPSILON, DBL_EPSILON);
    RateSummary found = {0, 1, 0};
    FOR(i, n) {
        double own = matrix[i * n + i], others = 0;
        int is_signed = 0;
        FOR(j, n) if (j != i) {
            double entry = x[i * width + j] = matrix[i * down + j * across];
            others += fabs(entry), is_signed |= entry < 0;
        }
        double size = fabs(own) + others;
        if (!(size < INFINITY)) return (RateSummary){NAN, 1, 0};
        if (!is_signed && fabs(own + others) <= rounding * others) own = -others;
        x[i * width + i] = own, leak[i] = -own - others;
        found.is_chain &= !is_signed && leak[i] >= 0, found.leaks |= leak[i] != 0;
        if (size > found.norm) found.norm = size;
    }
    return found;
}

// Whether no column sums to much above zero, as in the rate matrices of physics and pharmacology.
INLINE int may_be_transposed_chain(const real *matrix, integer n) {
    FOR(j, n) {
        double sum = 0;
        FOR(i, n) sum += matrix[i * n + j];
        if (sum > -1e-4 * matrix[j * n + j]) return 0;
    }
    return 1;
}

static const double INVERSE_FACTORIALS[16] = {
    1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800,
    1. / 479001600, 1. / 6227020800, 1. / 87178291200, 1. / 1307674368000, 1. / 20922789888000,
};

// exp(x) - 1 to degree 16, in six products (Paterson and Stockmeyer). `x` is the first of six matrices, `step` apart.
// The result is in the last.
INLINE void taylor_polynomial(double *x, integer n, integer step, int is_dual) {
    double *fourth = x + 3 * step;
    for (int power = 1; power < 4; power++)
        multiply_dual(x + power * step, x + (power - 1) / 2 * step, x + power / 2 * step, n, 0, is_dual);
    for (int block = 3; block >= 0; block--) {
        double *sum = x + (5 - block % 2) * step, *higher = x + (4 + block % 2) * step;
        for (integer at = 0; at < step; at += DOUBLE_LANES) {
            doubles part = {0};
            UNROLLED(i, 4) part += INVERSE_FACTORIALS[4 * block + 3 - i] * *(doubles *)(x + (3 - i) * step + at);
            *(doubles *)(sum + at) = part;
        }
        if (block < 3) multiply_dual(sum, fourth, higher, n, 1, is_dual);
    }
}

// y = base + times * (a v). `y` and `v` must differ.
OUTLINE void add_tiled_image(double *y, const double *base, double times, const double *a, const double *v, integer n) {
    FOR(i, n) {
        double sum = 0;
        FOR(j, n) sum += a[i * tiled_width(n) + j] * v[j];
        y[i] = base[i] + times * sum;
    }
}

// Each squaring doubles the errors that are there. In a chain, the error that lasts is in the sum of a row and of the
// probability that has been `lost` from it.
INLINE void normalise_rows(double *e, double *lost, integer n) {
    FOR(i, n) {
        double *row = e + i * tiled_width(n), sum = lost[i];
        FOR(j, n) sum += row[j];
        for (integer j = 0; j < n; j += DOUBLE_LANES) *(doubles *)(row + j) /= sum;
        lost[i] /= sum;
    }
}

// In another matrix, a diagonal entry near 1 would lose a slow rate beside a fast one. So its `excess` over 1 goes
// through the squarings beside it.
INLINE void refine_diagonal(double *square, const double *e, double *excess, integer n) {
    integer width = tiled_width(n);
    FOR(i, n) {
        if (fabs(excess[i]) < 0.25) {
            excess[i] *= 2 + excess[i];
            FOR(k, n) if (k != i) excess[i] += e[i * width + k] * e[k * width + i];
            square[i * width + i] = 1 + excess[i];
        } else excess[i] = square[i * width + i] - 1;
    }
}

// Without a `seed`, sets `result` to the exponential. With one, adds to `result` the adjoint, which is the transpose
// of the derivative in the direction of the seed's transpose.
OUTLINE void exponentiate(real *result, const real *matrix, const real *seed, integer n, double *scratch) {
    int is_dual = seed != NULL;
    integer width = tiled_width(n), size = tiled_size(n), step = size << is_dual;
    double *x = (double *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63);
    double *excess = x + 6 * step, *lost = excess + n, *spare_lost = lost + n;
    memset(x, 0, step * sizeof(double));
    int transposed = 0;
    RateSummary rates = load_rates(x, lost, matrix, n, 0);
    if (!rates.is_chain && may_be_transposed_chain(matrix, n)) rates = load_rates(x, lost, matrix, n, transposed = 1);
    if (isnan(rates.norm)) {
        FOR(i, n * n) result[i] = NAN;
        return;
    }
    integer down = transposed ? 1 : n, across = transposed ? n : 1;
    if (is_dual) FOR(i, n) FOR(j, n) x[size + i * width + j] = seed[j * down + i * across];

    // The polynomial is good to an ulp up to a norm of 0.7. An entry that only a path of n - 1 steps reaches spends as
    // many of its degrees on that path, unless the squarings cut the path up; so the length counts towards the norm.
    double reach = rates.norm + (n - 1) * (n < 25 ? (n - 1) / 24. : 1), scale = 1;
    int squarings = 0;
    while (reach * scale > 0.7 && scale > DBL_MIN) scale /= 2, squarings++;
    for (integer at = 0; at < step; at += DOUBLE_LANES) *(doubles *)(x + at) *= scale;

    taylor_polynomial(x, n, step, is_dual);
    // After few squarings the errors are small anyway, and following a leak is not worth its cost.
    int normalises = rates.is_chain && (!rates.leaks || squarings > 6), loses = normalises && rates.leaks;
    if (loses) {
        // Horner's rule for (exp(x) - 1) / x, times the leak.
        double *leak = excess;
        FOR(i, n) leak[i] = lost[i] *= scale;
        for (int k = 17; k > 1; k -= 2) {
            add_tiled_image(spare_lost, leak, 1. / k, x, lost, n);
            add_tiled_image(lost, leak, 1. / (k - 1), x, spare_lost, n);
        }
    }
    double *e = x + 5 * step, *spare = x;
    FOR(i, n) excess[i] = e[i * width + i], e[i * width + i] += 1;
    while (squarings--) {
        double *square = spare;
        multiply_dual(square, e, e, n, 0, is_dual);
        if (loses) {
            add_tiled_image(spare_lost, lost, 1, e, lost, n);
            memcpy(lost, spare_lost, n * sizeof(double));
        }
        if (!normalises) refine_diagonal(square, e, excess, n);
        else if (squarings % 4 == 0) normalise_rows(square, lost, n);
        spare = e, e = square;
    }
    if (is_dual) FOR(i, n) FOR(j, n) result[j * down + i * across] += (real)e[size + i * width + j];
    else FOR(i, n) FOR(j, n) result[i * down + j * across] = (real)e[i * width + j];
}

INLINE void matrix_exp(real *result, const real *matrix, integer n, double *scratch) {
    exponentiate(result, matrix, NULL, n, scratch);
}

INLINE void matrix_exp_backward(real *d_matrix, const real *matrix, const real *result, const real *d_result,
                                integer n, double *scratch) {
    exponentiate(d_matrix, matrix, d_result, n, scratch);
}

#endif
