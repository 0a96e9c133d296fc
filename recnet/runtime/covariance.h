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

#endif
