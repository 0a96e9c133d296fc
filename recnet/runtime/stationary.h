// The stationary law of a Markov chain and its adjoint, by the state reduction of Grassmann, Taksar and Heyman.
//
// The reduction reads only the entries off the diagonal and never subtracts, so each probability is relatively
// accurate, however seldom the chain passes between its parts. A matrix with a NaN gives NaN, and no fault.
#ifndef RECNET_STATIONARY_H
#define RECNET_STATIONARY_H

#include "vectors.h"

// Place k holds state `state[k]`. Row and column k of `moves`, before the diagonal, are those of the chain when it
// is watched only at places 0 to k, and `leaving[k]` is the sum of that row.
typedef struct { double *state, *leaving, *law, *moves; } ReducedChain;

INLINE ReducedChain reduced_chain_in(double *scratch, integer n) {
    return (ReducedChain){scratch, scratch + n, scratch + 2 * n, scratch + 3 * n};
}

INLINE void exchange_places(ReducedChain c, integer a, integer b, integer n) {
    double held = c.state[a];
    c.state[a] = c.state[b], c.state[b] = held;
    FOR(j, n) held = c.moves[a * n + j], c.moves[a * n + j] = c.moves[b * n + j], c.moves[b * n + j] = held;
    FOR(i, n) held = c.moves[i * n + a], c.moves[i * n + a] = c.moves[i * n + b], c.moves[i * n + b] = held;
}

// Removes one state after another, each time the one that is left most readily, and then finds the law. It gives 0
// if two states remain that are never left: each then stands for a closed class.
OUTLINE int reduce_chain(const real *transitions, integer n, double *scratch) {
    ReducedChain c = reduced_chain_in(scratch, n);
    FOR(i, n * n) c.moves[i] = transitions[i];
    FOR(i, n) c.state[i] = i;
    for (integer k = n - 1; k > 0; k--) {
        integer best = k;
        c.leaving[k] = 0;
        FOR(i, k + 1) {
            double sum = c.moves[i * n + i] = 0;
            FOR(j, k + 1) sum += c.moves[i * n + j];
            if (sum > c.leaving[k]) c.leaving[k] = sum, best = i;
        }
        if (c.leaving[k] == 0) return 0;
        exchange_places(c, best, k, n);
        FOR(i, k) {
            double share = c.moves[i * n + k] / c.leaving[k];
            FOR(j, k) c.moves[i * n + j] += share * c.moves[k * n + j];
        }
    }
    c.law[0] = 1;
    for (integer k = 1; k < n; k++) {
        double arriving = 0;
        FOR(i, k) arriving += c.law[i] * c.moves[i * n + k];
        c.law[k] = arriving / c.leaving[k];
        double total = 1 + c.law[k];
        FOR(i, k + 1) c.law[i] /= total;
    }
    return 1;
}

// `result` is the law, then 1 if the matrix is no transition matrix, then 1 if it has several laws.
OUTLINE void stationary_law(real *result, const real *transitions, integer n, double *scratch) {
    int is_wrong = 0, has_nan = 0;
    FOR(i, n) {
        double sum = 0;
        FOR(j, n) sum += transitions[i * n + j], is_wrong |= transitions[i * n + j] < 0;
        // A `Categorical` allows its probabilities as much.
        is_wrong |= fabs(sum - 1) > 1e-5, has_nan |= isnan(sum);
    }
    int is_solved = !has_nan && !is_wrong && reduce_chain(transitions, n, scratch);
    ReducedChain c = reduced_chain_in(scratch, n);
    // The uniform law stands in at a fault, so that it causes no second one.
    FOR(k, n) result[is_solved ? (integer)c.state[k] : k] = (real)(is_solved ? c.law[k] : has_nan ? NAN : 1. / n);
    result[n] = is_wrong && !has_nan, result[n + 1] = !is_solved && !is_wrong && !has_nan;
}

// Take the adjoint as a reward at each state, and let h(i) be the total by which a start at i beats the mean reward.
// The derivative in the move from i to j, at the cost of staying, is then law(i) (h(j) - h(i)). The differences are
// found themselves, since h is large and nearly constant on a part of the chain that is seldom left.
OUTLINE void stationary_law_backward(real *d_transitions, const real *transitions, const real *result,
                                     const real *d_result, integer n, double *scratch) {
    if (isnan(result[0]) || !reduce_chain(transitions, n, scratch)) {
        FOR(i, n * n) d_transitions[i] = NAN;
        return;
    }
    ReducedChain c = reduced_chain_in(scratch, n);
    double *reward = c.moves + n * n, *lead = reward + n;
    FOR(k, n) {
        // The mean is not formed, as it would cancel the reward of a state that is nearly certain.
        reward[k] = 0;
        FOR(j, n) reward[k] += c.law[j] * ((double)d_result[(integer)c.state[k]] - d_result[(integer)c.state[j]]);
    }
    for (integer k = n - 1; k > 0; k--) FOR(i, k) reward[i] += c.moves[i * n + k] / c.leaving[k] * reward[k];
    FOR(k, n) {
        integer here = (integer)c.state[k];
        lead[k * n + k] = 0;
        FOR(j, k) {
            double sum = reward[k];
            FOR(i, k) sum -= c.moves[k * n + i] * lead[j * n + i];
            double gap = sum / c.leaving[k];
            lead[k * n + j] = gap, lead[j * n + k] = -gap;
            integer there = (integer)c.state[j];
            if (c.law[j] > 0) d_transitions[there * n + here] += (real)(c.law[j] * gap);
            if (c.law[k] > 0) d_transitions[here * n + there] -= (real)(c.law[k] * gap);
        }
    }
}

#endif
