// Random draws. Each takes a key, which is a hash of the seed and of the vertex, and so needs no order.
#ifndef RECNET_DRAWS_H
#define RECNET_DRAWS_H

#include "vectors.h"

// The next number of the SplitMix64 stream that began at a key, with 52 bits, strictly between 0 and 1.
INLINE double next_uniform(integer *key) {
    uint64_t x = (uint64_t)*key + 0x9e3779b97f4a7c15u;
    *key = (integer)x;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return ((double)(integer)((x ^ (x >> 31)) >> 12) + 0.5) * 0x1p-52;
}

// A value in proportion to its weight; or -1, unless the weights have a positive, finite sum.
OUTLINE void draw_category(integer *code, const real *weights, integer size, integer key) {
    double total = 0, below = 0;
    FOR(i, size) total += weights[i];
    *code = -1;
    if (!(total > 0 && total < INFINITY)) return;
    // The sums rise as they did above, so a value whose weight is zero is never the first to reach the mark.
    double mark = next_uniform(&key) * total;
    do below += weights[++*code];
    while ((below < mark || below == 0) && *code + 1 < size);
}

OUTLINE void draw_bernoullis(real *draws, const real *chances, integer size, integer key) {
    FOR(i, size) draws[i] = isnan(chances[i]) ? chances[i] : (real)(next_uniform(&key) < chances[i]);
}

OUTLINE void draw_exponentials(real *draws, integer size, integer key) {
    FOR(i, size) draws[i] = (real)-log(next_uniform(&key));
}

// Standard normals, two at a time, by Marsaglia's polar method.
OUTLINE void draw_normals(real *draws, integer size, integer key) {
    for (integer i = 0; i < size;) {
        double x = 2 * next_uniform(&key) - 1, y = 2 * next_uniform(&key) - 1, square = x * x + y * y;
        if (square >= 1) continue;
        double scale = sqrt(-2 * log(square) / square);
        draws[i++] = (real)(x * scale);
        if (i < size) draws[i++] = (real)(y * scale);
    }
}

// The vector that the lower triangular `whitening` (see covariance.h) takes to standard normals.
OUTLINE void draw_correlated(real *draws, const real *whitening, integer size, integer key) {
    draw_normals(draws, size, key);
    FOR(i, size) {
        double rest = draws[i];
        FOR(j, i) rest -= (double)whitening[i * size + j] * draws[j];
        draws[i] = (real)(rest / whitening[i * size + i]);
    }
}

// The log probability of the count k = rate + excess. Stirling's series lets the large terms cancel on paper.
static inline double poisson_log_probability(double k, double excess, double rate) {
    if (k < 20) {
        double factorial = 1;
        for (int i = 2; i <= k; i++) factorial *= i;
        return k * log(rate) - rate - log(factorial);
    }
    double s = 1 / (k * k), series = (1. / 12 - (1. / 360 - (1. / 1260 - (1. / 1680 - s / 1188) * s) * s) * s) / k;
    double t = excess / rate, deviance = k * log1p(t) - excess;
    if (fabs(t) < 1e-4) deviance = excess * t * (1. / 2 - t * (1. / 6 - t * (1. / 12 - t / 20)));
    return -deviance - log(6.283185307179586 * k) / 2 - series;
}

// A Poisson count less floor(rate), which a double holds exactly even where it cannot hold the count.
OUTLINE double poisson_offset(double rate, integer *key) {
    double base = floor(rate);
    if (!(rate >= 0 && rate < INFINITY)) return NAN;
    if (rate < 10) {  // by inversion
        double count = 0, chance = exp(-rate);
        for (double left = next_uniform(key); left > chance && chance > 0x1p-70; chance *= rate / ++count)
            left -= chance;
        return count - base;
    }
    // Hormann's transformed rejection with a squeeze, which takes 1.1 to 1.4 turns at any rate.
    double b = 0.931 + 2.53 * sqrt(rate), a = -0.059 + 0.02483 * b;
    for (;;) {
        double u = next_uniform(key) - 0.5, v = next_uniform(key), edge = 0.5 - fabs(u);
        double offset = floor((2 * a / edge + b) * u + (rate - base) + 0.43);
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return offset;
        if (offset < -base || (edge < 0.013 && v > edge)) continue;
        double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
        if (log(height) <= poisson_log_probability(base + offset, offset - (rate - base), rate)) return offset;
    }
}

OUTLINE void draw_poissons(real *draws, const real *rates, integer size, integer key) {
    FOR(i, size) draws[i] = (real)(floor(rates[i]) + poisson_offset(rates[i], &key));
}

// -1 where the count might not fit.
OUTLINE void draw_counts(integer *counts, const real *rates, integer size, integer key) {
    FOR(i, size)
        counts[i] = rates[i] >= 0 && rates[i] < 0x1p62 ? (integer)rates[i] + (integer)poisson_offset(rates[i], &key) : -1;
}

// For an input that counts what a real output gave: -1 where that is no count.
OUTLINE void as_counts(integer *counts, const real *values, integer size) {
    FOR(i, size)
        counts[i] = values[i] >= 0 && values[i] < 0x1p63 && values[i] == floor(values[i]) ? (integer)values[i] : -1;
}

#endif
