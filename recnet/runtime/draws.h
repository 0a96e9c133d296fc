// Random draws. Each takes a key, which is a hash of the seed and of the vertex, and so needs no order.
#ifndef RECNET_DRAWS_H
#define RECNET_DRAWS_H

#include <float.h>

#include "functions.h"

#define TINIEST BY_WIDTH(FLT_MIN, DBL_MIN)
#define HUGEST BY_WIDTH(FLT_MAX, DBL_MAX)

INLINE vec vnearest_finite(vec x) { return clamp(x, HUGEST); }
INLINE vec vnearest_positive(vec x) { return below(splat(HUGEST), above(splat(TINIEST), x)); }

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

// The kernels named draw_whole_... give integers, and -1 where a count is undefined or might not fit.
OUTLINE void draw_whole_bernoullis(integer *counts, const real *chances, integer size, integer key) {
    FOR(i, size) counts[i] = isnan(chances[i]) ? -1 : next_uniform(&key) < chances[i];
}

OUTLINE void draw_exponentials(real *draws, integer size, integer key) {
    FOR(i, size) draws[i] = (real)-log(next_uniform(&key));
}

// Two standard normals, by Marsaglia's polar method.
static inline double next_normals(integer *key, double *second) {
    for (;;) {
        double x = 2 * next_uniform(key) - 1, y = 2 * next_uniform(key) - 1, square = x * x + y * y;
        if (square >= 1) continue;
        double scale = sqrt(-2 * log(square) / square);
        *second = y * scale;
        return x * scale;
    }
}

static inline double next_normal(integer *key) { double unused; return next_normals(key, &unused); }

OUTLINE void draw_normals(real *draws, integer size, integer key) {
    for (integer i = 0; i < size;) {
        double second;
        draws[i++] = (real)next_normals(&key, &second);
        if (i < size) draws[i++] = (real)second;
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

// log(x / shape) for an x from Gamma(shape, 1), by Marsaglia and Tsang's method, which accepts 95 % of its tries or
// more. The logarithm stays in range at small shapes, and the quotient keeps its digits at large ones.
OUTLINE double next_log_gamma(double shape, integer *key) {
    if (!(shape > 0 && shape < INFINITY)) return NAN;
    double d = shape < 1 ? shape + 2. / 3 : shape - 1. / 3, c = 1 / (3 * sqrt(d));
    double offset = shape < 1 ? log(d) - log(shape) + log(next_uniform(key)) / shape : log1p(-1 / (3 * shape));
    for (;;) {
        double w = c * next_normal(key);
        if (w <= -1) continue;
        // This is log(1 + w) less the first three terms of its series.
        double rest = fabs(w) < 1e-3 ? w * w * w * w * (w / 5 - 0.25) : log1p(w) - w * (1 - w * (0.5 - w / 3));
        if (log(next_uniform(key)) < 3 * (d * rest)) return offset + 3 * log1p(w);
    }
}

OUTLINE void draw_gammas(real *draws, const real *shapes, const real *rates, integer size, integer key) {
    FOR(i, size) {
        double shape = shapes[i], rate = rates[i], relative = next_log_gamma(shape, &key), mean = shape / rate;
        int in_range = fabs(relative) < 1 && mean < INFINITY;
        draws[i] = (real)(in_range ? mean * exp(relative) : exp(relative + log(shape) - log(rate)));
    }
}

static inline double next_beta(double a, double b, integer *key) {
    double first = next_log_gamma(a, key), second = next_log_gamma(b, key);
    return 1 / (1 + exp(second - first + log(b / a)));
}

OUTLINE void draw_betas(real *draws, const real *as, const real *bs, integer size, integer key) {
    const real top = 1 - BY_WIDTH(FLT_EPSILON, DBL_EPSILON) / 2;
    FOR(i, size) {
        real x = (real)next_beta(as[i], bs[i], &key);
        draws[i] = x < TINIEST ? TINIEST : x > top ? top : x;
    }
}

OUTLINE void draw_students(real *draws, const real *dfs, integer size, integer key) {
    FOR(i, size) {
        double z = next_normal(&key);
        draws[i] = (real)(z * exp(-next_log_gamma(dfs[i] / 2., &key) / 2));
    }
}

// An angle about 0, by rejection. The envelope is flat for a weak concentration, and else the normal curve that
// |sin(x / 2)| >= |x| / pi gives. Either accepts about half of its tries or more.
static inline double next_von_mises(double concentration, integer *key) {
    const double pi = 3.141592653589793;
    if (!(concentration >= 0 && concentration < INFINITY)) return NAN;
    int weak = concentration < 0.75;
    for (;;) {
        double turn = weak ? 2 * next_uniform(key) - 1 : next_normal(key) / (2 * sqrt(concentration));
        double sine = sin(turn * (pi / 2)), gap = sine * sine - (weak ? 0 : turn * turn);
        if (fabs(turn) <= 1 && log(next_uniform(key)) < -2 * (concentration * gap)) return pi * turn;
    }
}

OUTLINE void draw_von_mises(real *draws, const real *concentrations, integer size, integer key) {
    FOR(i, size) draws[i] = (real)next_von_mises(concentrations[i], &key);
}

// The successes among `trials` uniforms that are below `chance`. The middle one of them has a beta distribution,
// and settles half of the others, so the time grows with the logarithm of `trials`.
static inline integer next_binomial(integer trials, double chance, integer *key) {
    integer successes = 0;
    while (trials > 32) {
        integer rank = trials / 2;
        double middle = next_beta((double)rank, (double)(trials - rank + 1), key);
        if (middle < chance) successes += rank, trials -= rank, chance = (chance - middle) / (1 - middle);
        else trials = rank - 1, chance /= middle;
    }
    FOR(i, trials) successes += next_uniform(key) < chance;
    return successes;
}

// The trials are high + low. The rarer of the two results is counted, since its probability has all its digits.
OUTLINE integer binomial(double high, double low, double p, double q, integer *key) {
    if (!(high >= 0 && low >= 0 && high + low < 0x1p63 && p >= 0 && q >= 0)) return -1;
    integer trials = (integer)high + (integer)low;
    return p <= q ? next_binomial(trials, p, key) : trials - next_binomial(trials, q, key);
}

OUTLINE void draw_binomials(real *draws, const real *highs, const real *lows, const real *ps, const real *qs,
                            integer size, integer key) {
    FOR(i, size) {
        integer count = binomial(highs[i], lows[i], ps[i], qs[i], &key);
        draws[i] = count < 0 ? NAN : (real)count;
    }
}

OUTLINE void draw_whole_binomials(integer *counts, const real *highs, const real *lows, const real *ps,
                                  const real *qs, integer size, integer key) {
    FOR(i, size) counts[i] = binomial(highs[i], lows[i], ps[i], qs[i], &key);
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

OUTLINE void draw_whole_poissons(integer *counts, const real *rates, integer size, integer key) {
    FOR(i, size)
        counts[i] = rates[i] >= 0 && rates[i] < 0x1p62 ? (integer)rates[i] + (integer)poisson_offset(rates[i], &key) : -1;
}

// This serves an input that counts what a real output gave. It gives -1 where that is no count.
OUTLINE void as_counts(integer *counts, const real *values, integer size) {
    FOR(i, size)
        counts[i] = values[i] >= 0 && values[i] < 0x1p63 && values[i] == floor(values[i]) ? (integer)values[i] : -1;
}

#endif
