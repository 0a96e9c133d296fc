// The LU factors of a square matrix, and from them linear systems and the log determinant, with their adjoints.
//
// The work is in doubles at either precision. A matrix with an entry that is not finite gives NaN, and no fault.
#ifndef RECNET_MATRICES_H
#define RECNET_MATRICES_H

#include <float.h>

#include "vectors.h"

// A double that lies in an array of reals.
typedef double kept_double __attribute__((may_alias, aligned(sizeof(real))));

// Row i of L U is row `origin[i]` of the matrix, times `row_scale[i]`, with each column j times `column_scale[j]`.
// L has ones on its diagonal, and shares `lu` with U. The factors mean nothing unless `log_determinant` is finite.
typedef struct { kept_double *log_determinant, *row_scale, *column_scale, *origin, *lu; } LuFactors;

// The first of the reals is 1 if the matrix is singular to working precision. The doubles start at the third.
INLINE LuFactors lu_factors_in(const real *reals, integer n) {
    kept_double *first = (kept_double *)(reals + 2);
    return (LuFactors){first, first + 1, first + 1 + n, first + 1 + 2 * n, first + 1 + 3 * n};
}

// The power of two that takes a positive `size` into [2, 4). Scaling by it rounds nothing.
INLINE double equalising_scale(double size) {
    union { double number; uint64_t bits; } x = {size > DBL_MIN ? size : DBL_MIN};
    x.bits = (2047 - (x.bits >> 52)) << 52;
    return x.number;
}

INLINE void swap_doubles(kept_double *a, kept_double *b) { double held = *a; *a = *b, *b = held; }

// The next two loops are written on vectors, since what a compiler makes of plain ones is long and slow to build.
typedef double four_doubles __attribute__((vector_size(32), may_alias, aligned(sizeof(real))));

// y -= times * x.
INLINE void subtract_multiple(kept_double *y, double times, const kept_double *x, integer count) {
    integer whole = count & ~3;
    for (integer i = 0; i < whole; i += 4) *(four_doubles *)(y + i) -= times * *(const four_doubles *)(x + i);
    UNROLLED(i, 3) if (whole + i < count) y[whole + i] -= times * x[whole + i];
}

INLINE double inner_product(const kept_double *x, const kept_double *y, integer count) {
    integer whole = count & ~3;
    four_doubles sums = {0};
    for (integer i = 0; i < whole; i += 4) sums += *(const four_doubles *)(x + i) * *(const four_doubles *)(y + i);
    double sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    UNROLLED(i, 3) if (whole + i < count) sum += x[whole + i] * y[whole + i];
    return sum;
}

// Multiplies the n rows of m in `x` by the inverse of L U, or of its transpose.
OUTLINE void lu_substitute(double *x, const kept_double *lu, integer n, integer m, int transposed) {
    FOR(backwards, 2) FOR(step, n) {
        integer k = backwards ? n - 1 - step : step;
        // Row k of L holds entries 0 to k - 1, and that of U the rest.
        int is_upper = backwards != transposed;
        integer first = is_upper ? k + 1 : 0, count = is_upper ? n - first : k;
        const kept_double *row = lu + k * n + first;
        if (!transposed && m == 1) x[k] -= inner_product(row, x + first, count);
        else if (!transposed) FOR(i, count) subtract_multiple(x + k * m, row[i], x + (first + i) * m, m);
        if (is_upper) FOR(j, m) x[k * m + j] /= lu[k * n + k];
        if (transposed && m == 1) subtract_multiple(x + first, x[k], row, count);
        else if (transposed) FOR(i, count) subtract_multiple(x + (first + i) * m, row[i], x + k * m, m);
    }
}

// The inverse of the transpose of L U.
OUTLINE void lu_invert(double *inverse, const kept_double *lu, integer n) {
    memset(inverse, 0, n * n * sizeof(double));
    FOR(i, n) inverse[i * n + i] = 1;
    lu_substitute(inverse, lu, n, n, 1);
}

// Sets the scales, so that each row and then each column has its greatest entry in [2, 4), and copies the matrix.
INLINE int equilibrate(LuFactors f, const real *matrix, integer n) {
    int is_finite = 1;
    FOR(i, n) {
        double size = 0;
        FOR(j, n) {
            double entry = fabs(matrix[i * n + j]);
            size = entry > size ? entry : size, is_finite &= entry < INFINITY;
        }
        f.row_scale[i] = equalising_scale(size), f.origin[i] = i;
    }
    FOR(j, n) {
        double size = 0;
        FOR(i, n) {
            double entry = fabs(matrix[i * n + j] * f.row_scale[i]);
            size = entry > size ? entry : size;
        }
        f.column_scale[j] = equalising_scale(size);
        FOR(i, n) f.lu[i * n + j] = matrix[i * n + j] * f.row_scale[i] * f.column_scale[j];
    }
    return is_finite;
}

// Gaussian elimination with partial pivoting. It gives the size of the least pivot, and stops at one of zero.
INLINE double lu_eliminate(LuFactors f, integer n) {
    double least_pivot = INFINITY;
    FOR(k, n) {
        integer best = k;
        for (integer i = k + 1; i < n; i++) if (fabs(f.lu[i * n + k]) > fabs(f.lu[best * n + k])) best = i;
        if (best != k) {
            FOR(j, n) swap_doubles(f.lu + k * n + j, f.lu + best * n + j);
            swap_doubles(f.row_scale + k, f.row_scale + best), swap_doubles(f.origin + k, f.origin + best);
        }
        const kept_double *pivot = f.lu + k * n + k;
        if (fabs(*pivot) < least_pivot) least_pivot = fabs(*pivot);
        if (*pivot == 0) break;
        for (integer i = k + 1; i < n; i++) {
            kept_double *row = f.lu + i * n + k;
            *row /= *pivot;
            subtract_multiple(row + 1, *row, pivot + 1, n - k - 1);
        }
    }
    return least_pivot;
}

// A matrix is singular to a precision if errors of that relative size could move its determinant by all of its value.
// The scales of the rows and columns do not enter this measure. The errors are those of the matrix's own entries,
// and those of the elimination, which |L| |U| bounds.
typedef struct { double to_entries, to_elimination; } Sensitivity;

OUTLINE Sensitivity determinant_sensitivity(LuFactors f, const real *matrix, integer n, double *inverse) {
    Sensitivity found = {0, 0};
    lu_invert(inverse, f.lu, n);
    FOR(i, n) FOR(j, n) {
        double entry = matrix[(integer)f.origin[i] * n + j] * f.row_scale[i] * f.column_scale[j];
        double bound = i <= j ? fabs(f.lu[i * n + j]) : 0;
        FOR(k, least(i, j + 1)) bound += fabs(f.lu[i * n + k] * f.lu[k * n + j]);
        found.to_entries += fabs(entry * inverse[i * n + j]), found.to_elimination += bound * fabs(inverse[i * n + j]);
    }
    return found;
}

OUTLINE void lu_factor(real *factors, const real *matrix, integer n, double *scratch) {
    LuFactors f = lu_factors_in(factors, n);
    factors[0] = factors[1] = 0, *f.log_determinant = NAN;
    if (!equilibrate(f, matrix, n)) return;
    double least_pivot = lu_eliminate(f, n);
    // The measure costs more than the elimination, so only a small pivot calls for it.
    Sensitivity sensitivity = {0, 0};
    if (least_pivot > 0 && least_pivot < BY_WIDTH(0x1p-6, 0x1p-16))
        sensitivity = determinant_sensitivity(f, matrix, n, scratch);
    if (least_pivot == 0 || !(sensitivity.to_elimination < 1 / DBL_EPSILON)) {
        factors[0] = 1, *f.log_determinant = -INFINITY;
        return;
    }
    factors[0] = sensitivity.to_entries >= 1 / BY_WIDTH(FLT_EPSILON, DBL_EPSILON);
    double mantissa = 1, twos = 0;
    FOR(i, n) {
        int exponent;
        mantissa = frexp(mantissa * fabs(f.lu[i * n + i]), &exponent);
        twos += exponent - ilogb(f.row_scale[i]) - ilogb(f.column_scale[i]);
    }
    // With the mantissa on both sides of 1, a determinant near 1 cancels nothing.
    if (mantissa < 0.75) mantissa *= 2, twos -= 1;
    *f.log_determinant = log(mantissa) + twos * 0.6931471805599453;
}

OUTLINE void lu_logdet(real *result, const real *matrix, const real *factors, integer n, double *scratch) {
    *result = (real)*lu_factors_in(factors, n).log_determinant;
}

OUTLINE void lu_logdet_backward(real *d_matrix, const real *matrix, const real *factors, const real *result,
                                const real *d_result, integer n, double *inverse) {
    LuFactors f = lu_factors_in(factors, n);
    if (!isfinite(*f.log_determinant)) {
        FOR(i, n * n) d_matrix[i] = NAN;
        return;
    }
    lu_invert(inverse, f.lu, n);
    FOR(i, n) FOR(j, n)
        d_matrix[(integer)f.origin[i] * n + j] +=
            (real)(inverse[i * n + j] * f.row_scale[i] * f.column_scale[j] * *d_result);
}

// Solves for the n rows of m in `right`, with the matrix or its transpose. It gives the solution, within `scratch`.
OUTLINE double *lu_divide(const real *factors, const real *right, integer n, integer m, int transposed,
                          double *scratch) {
    LuFactors f = lu_factors_in(factors, n);
    double *solution = scratch + n * m;
    if (!isfinite(*f.log_determinant)) {
        // Zeros stand in at a fault, so that they cause no second one.
        FOR(i, n * m) solution[i] = factors[0] ? 0 : NAN;
        return solution;
    }
    const kept_double *before = transposed ? f.column_scale : f.row_scale;
    const kept_double *after = transposed ? f.row_scale : f.column_scale;
    FOR(i, n) FOR(j, m) scratch[i * m + j] = before[i] * right[(transposed ? i : (integer)f.origin[i]) * m + j];
    lu_substitute(scratch, f.lu, n, m, transposed);
    FOR(i, n) FOR(j, m) solution[(transposed ? (integer)f.origin[i] : i) * m + j] = after[i] * scratch[i * m + j];
    return solution;
}

OUTLINE void lu_solve(real *x, const real *matrix, const real *factors, const real *right, integer n, integer m,
                      double *scratch) {
    const double *solution = lu_divide(factors, right, n, m, 0, scratch);
    FOR(i, n * m) x[i] = (real)solution[i];
}

OUTLINE void lu_solve_to_right(real *d_right, const real *matrix, const real *factors, const real *right,
                               const real *x, const real *d_x, integer n, integer m, double *scratch) {
    const double *pulled = lu_divide(factors, d_x, n, m, 1, scratch);
    FOR(i, n * m) d_right[i] += (real)pulled[i];
}

OUTLINE void lu_solve_to_matrix(real *d_matrix, const real *matrix, const real *factors, const real *right,
                                const real *x, const real *d_x, integer n, integer m, double *scratch) {
    const double *pulled = lu_divide(factors, d_x, n, m, 1, scratch);
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        // A column that nothing read may hold NaN.
        FOR(k, m) if (pulled[i * m + k] != 0) sum += pulled[i * m + k] * x[j * m + k];
        d_matrix[i * n + j] -= (real)sum;
    }
}

#endif
