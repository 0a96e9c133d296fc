// The contraction of sum-product in logarithms, which also draws the index that it sums over.
#ifndef RECNET_LOG_SUM_H
#define RECNET_LOG_SUM_H

#include "draws.h"

// result[j] = the log of the sum of exp(vector[i] + matrix[i][j]), and result[gap + j] = an i that is drawn in
// proportion to those terms. A draw is used for only one j, so all share a random number. `gap` is as in `max_plus`.
OUTLINE void log_sum_plus(real *result, const real *matrix, const real *vector, integer rows, integer columns, integer gap,
                          integer key) {
    const real uniform = (real)next_uniform(&key);
    FOR(j, vectors(columns)) {
        vec top = splat(-HUGEST), total = splat(0), partial = splat(0), chosen = splat(0);
        FOR(i, rows) top = above(vector[i] + load_part(matrix + i * columns, j, columns), top);
        FOR(i, rows) total += vexp(vector[i] + load_part(matrix + i * columns, j, columns) - top);
        // The sums rise as they did above, so a term of zero is never the first to reach the mark.
        FOR(i, rows - 1) {
            partial += vexp(vector[i] + load_part(matrix + i * columns, j, columns) - top);
            chosen += pick(partial < uniform * total, splat(1), splat(0));
        }
        store(result, j, top + vlog(total)), store(result + gap, j, chosen);
    }
}

#endif
