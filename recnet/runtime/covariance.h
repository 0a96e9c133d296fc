// Covariance matrices: their Cholesky factor, and the multivariate normal density with its derivatives.
#ifndef RECNET_COVARIANCE_H
#define RECNET_COVARIANCE_H

#include "vectors.h"

// The lower factor of (matrix + its transpose) / 2. Gives 0 if there is none.
OUTLINE int cholesky(double *lower, const real *matrix, integer n) {
    FOR(i, n) FOR(j, n) {
        double rest = j > i ? 0 : ((double)matrix[i * n + j] + matrix[j * n + i]) / 2;
        if (j <= i) FOR(k, j) rest -= lower[i * n + k] * lower[j * n + k];
        if (i == j && rest <= 0) return 0;
        lower[i * n + j] = i == j ? sqrt(rest) : j > i ? 0 : rest / lower[j * n + j];
    }
    return 1;
}

// `root` = a lower factor of a covariance that may be singular, then 1 if it is not positive semidefinite.
OUTLINE void covariance_root(real *root, const real *covariance, integer n, double *lower) {
    const double noise = 4 * (double)n * BY_WIDTH(0x1p-23, 0x1p-52), slack = sqrt(noise);
    int unsound = 0;
    FOR(i, n) FOR(j, n) {
        double rest = j > i ? 0 : ((double)covariance[i * n + j] + covariance[j * n + i]) / 2;
        const double whole = covariance[i * n + i], pivot = j < i ? lower[j * n + j] : 0;
        if (j <= i) FOR(k, j) rest -= lower[i * n + k] * lower[j * n + k];
        if (j == i) unsound |= rest < -slack * whole;
        if (j < i && !pivot) unsound |= rest * rest > slack * whole * covariance[j * n + j];
        lower[i * n + j] = j != i ? (pivot ? rest / pivot : 0) : rest <= noise * whole ? 0 : sqrt(rest);
        root[i * n + j] = (real)lower[i * n + j];
    }
    root[n * n] = (real)unsound;
}

// `whitened` = the inverse of the covariance's lower factor, then its log determinant, then 1 if it has none.
// The density of x is then that of `whitened @ x` under the standard normal, times the determinant.
OUTLINE void whiten(real *whitened, const real *covariance, integer n, double *lower) {
    int sound = cholesky(lower, covariance, n);
    double *column = lower + n * n, log_determinant = 0;
    FOR(j, n) FOR(i, n) {
        column[i] = sound && i == j;
        if (sound && i >= j) {
            for (integer k = j; k < i; k++) column[i] -= lower[i * n + k] * column[k];
            column[i] /= lower[i * n + i];
        }
        whitened[i * n + j] = (real)column[i];
    }
    if (sound) FOR(i, n) log_determinant -= log(lower[i * n + i]);
    whitened[n * n] = (real)log_determinant, whitened[n * n + 1] = (real)!sound;
}

// With W as above, a change dC moves W by -P(W dC W^T) W, where P keeps the lower triangle and halves the diagonal.
OUTLINE void whiten_backward(real *d_covariance, const real *covariance, const real *whitened,
                             const real *d_whitened, integer n, double *scratch) {
    double *inner = scratch, *half = scratch + n * n;
    FOR(i, n) FOR(j, i + 1) {
        double sum = i == j ? d_whitened[n * n] : 0;
        FOR(k, n) sum += (double)d_whitened[i * n + k] * whitened[j * n + k];
        inner[i * n + j] = inner[j * n + i] = -sum / 2;
    }
    FOR(i, n) FOR(j, n) {
        half[i * n + j] = 0;
        FOR(k, n) half[i * n + j] += inner[i * n + k] * whitened[k * n + j];
    }
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        FOR(k, n) sum += whitened[k * n + i] * half[k * n + j];
        d_covariance[i * n + j] += (real)sum;
    }
}

// For the entries that are present, this leaves the lower factor of their covariance in `lower`, and their offsets
// from the mean, whitened, in `standard`. It gives their number. An entry that the earlier ones leave no more than
// the share `least` of its variance tells nothing new, and gets an infinite deviation.
OUTLINE integer whiten_present(double *lower, double *standard, const real *present, const real *offsets,
                               const real *covariance, integer n, double least) {
    integer rows = 0;
    FOR(i, n) if (present[i] != 0) {
        double *row = lower + rows * n, offset = offsets[i];
        integer column = 0;
        FOR(j, i + 1) if (present[j] != 0) {
            double rest = ((double)covariance[i * n + j] + covariance[j * n + i]) / 2;
            FOR(k, column) rest -= row[k] * lower[column * n + k];
            if (j < i) row[column] = rest / lower[column * n + column];
            else row[column] = rest <= least * covariance[i * n + i] ? INFINITY : sqrt(rest);
            column++;
        }
        FOR(k, rows) offset -= row[k] * standard[k];
        standard[rows] = offset / row[rows];
        rows++;
    }
    return rows;
}

// Multiplies `x` by the inverse of the transpose of `lower`.
static inline void solve_upper(double *x, const double *lower, integer rows, integer n) {
    for (integer i = rows - 1; i >= 0; i--) {
        x[i] /= lower[i * n + i];
        FOR(k, i) x[k] -= lower[i * n + k] * x[i];
    }
}

// The normal log density of the entries that are present, if there are `gaps`; else 0.
INLINE void marginal_normal(real *density, const real *gaps, const real *present, const real *offsets,
                            const real *covariance, integer n, double *lower) {
    double *standard = lower + n * n, sum = 0;
    integer rows = *gaps != 0 ? whiten_present(lower, standard, present, offsets, covariance, n, -INFINITY) : 0;
    FOR(i, rows) sum -= standard[i] * standard[i] / 2 + log(lower[i * n + i]) + 0.9189385332046728;
    *density = (real)sum;
}

// The expected offset from the mean of each absent entry, given those that are present; and 0 for these.
OUTLINE void absent_offsets(real *expected, const real *present, const real *offsets, const real *covariance,
                            integer n, double *lower) {
    double *score = lower + n * n;
    integer rows = 0;
    FOR(i, n) expected[i] = 0, rows += present[i] != 0;
    if (rows == n) return;
    const double least = n * BY_WIDTH(0x1p-22, 0x1p-51);
    solve_upper(score, lower, whiten_present(lower, score, present, offsets, covariance, n, least), n);
    FOR(i, n) if (present[i] == 0) {
        double sum = 0, *next = score;
        FOR(j, n) if (present[j] != 0) sum += ((double)covariance[i * n + j] + covariance[j * n + i]) / 2 * *next++;
        expected[i] = (real)sum;
    }
}

// With the precision P of the present entries and s = P offsets, the slope in the offsets is -s.
OUTLINE void marginal_normal_offsets(real *d_offsets, const real *gaps, const real *present, const real *offsets,
                                     const real *covariance, const real *density, const real *d_density,
                                     integer n, double *lower) {
    double *score = lower + n * n;
    solve_upper(score, lower, whiten_present(lower, score, present, offsets, covariance, n, -INFINITY), n);
    FOR(i, n) if (present[i] != 0) d_offsets[i] -= (real)(*d_density * *score++);
}

// The slope in their covariance is (s s^T - P) / 2.
OUTLINE void marginal_normal_covariance(real *d_covariance, const real *gaps, const real *present,
                                        const real *offsets, const real *covariance, const real *density,
                                        const real *d_density, integer n, double *lower) {
    double *score = lower + n * n, *precision = score + n;
    integer rows = whiten_present(lower, score, present, offsets, covariance, n, -INFINITY), row = 0;
    solve_upper(score, lower, rows, n);
    FOR(i, n) if (present[i] != 0) {
        FOR(k, rows) {
            precision[k] = k == row;
            for (integer m = row; m < k; m++) precision[k] -= lower[k * n + m] * precision[m];
            precision[k] /= lower[k * n + k];
        }
        solve_upper(precision, lower, rows, n);
        integer column = 0;
        FOR(j, n) if (present[j] != 0) {
            d_covariance[i * n + j] += (real)(*d_density * (score[row] * score[column] - precision[column]) / 2);
            column++;
        }
        row++;
    }
}

#endif
