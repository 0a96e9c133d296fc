// Kernels that move or scan the entries of an array, each beside its adjoint.
#ifndef RECNET_ARRAYS_H
#define RECNET_ARRAYS_H

#include "vectors.h"

OUTLINE void transposed(real *result, const real *matrix, integer rows, integer columns) {
    FOR(j, columns) FOR(i, rows) result[j * rows + i] = matrix[i * columns + j];
}
OUTLINE void transposed_adjoint(real *d_matrix, const real *matrix, const real *result, const real *d_result,
                                integer rows, integer columns) {
    FOR(i, rows) FOR(j, columns) d_matrix[i * columns + j] += d_result[j * rows + i];
}

OUTLINE void running_sums(real *sums, const real *x, integer size) {
    double sum = 0;
    FOR(i, size) sums[i] = (real)(sum += x[i]);
}
OUTLINE void running_sums_adjoint(real *d_x, const real *x, const real *sums, const real *d_sums, integer size) {
    double sum = 0;
    for (integer i = size - 1; i >= 0; i--) d_x[i] += (real)(sum += d_sums[i]);
}

// The first of the greatest entries, found without a branch. As in NumPy, a NaN counts as the greatest.
INLINE void first_greatest(integer *index, const real *x, integer size) {
    vec most = splat(-INFINITY);
    FOR(j, vectors(size)) most = vmax(most, trim(load_part(x, j, size), j, size, -INFINITY));
    const real greatest = fold_max(most, size);
    integer found = 0;
    for (integer j = vectors(size) - 1; j >= 0; j--) {
        const vec entries = load_part(x, j, size), lanes = (vec){EACH_LANE(LANE_XOR, 0)};
        const mask wins = ((entries == greatest) | (entries != entries)) & inside(j, size);
        const integer lane = (integer)-fold_detached_max(pick(wins, -lanes, splat(-LANES)), size);
        found = lane < LANES ? j * LANES + lane : found;
    }
    *index = found;
}

#endif
