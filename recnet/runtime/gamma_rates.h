// The means of equally likely slices of Gamma(alpha, alpha), with their derivatives in alpha, in doubles.
//
// All comes from the `mass` below the quantile p: the integral of x times the density up to there.
#ifndef RECNET_GAMMA_RATES_H
#define RECNET_GAMMA_RATES_H

#include "functions.h"

typedef struct { double mass, slope; } PartialMean;

// The standard normal quantile, by Halley's method on the logarithm of the nearer tail.
INLINE double slice_deviate(double p) {
    double tail = p < 0.5 ? p : 1 - p, z = sqrt(-1.6 * log(4 * tail * (1 - tail)));
    FOR(turn, 20) {
        double beyond = erfc(z * 0.7071067811865476) / 2, hazard = 0.3989422804014327 * exp(-z * z / 2) / beyond;
        double newton = log(beyond / tail) / hazard, step = newton / (1 + newton * (hazard - z) / 2);
        z += step;
        if (fabs(step) < 1e-6) break;
    }
    return p < 0.5 ? -z : z;
}

// With e = 1 / sqrt(alpha), the mass is p - e phi(z) c(z), where c solves c (z c - c')' = 1 + e (z c - c'). Row j is
// the term of c in e^j, by powers of z^2, and times z if j is odd. From LARGE_ALPHA on, the rest is below an ulp.
#define LARGE_ALPHA 1000
static const double MASS_EXPANSION[8][4] = {
    {1},
    {1. / 3},
    {-5. / 36, 1. / 36},
    {-8. / 405, -1. / 270},
    {151. / 38880, 73. / 9720, 1. / 4320},
    {-184. / 25515, -61. / 68040, 1. / 17010},
    {653783. / 146966400, 182033. / 146966400, -8957. / 48988800, -139. / 5443200},
    {-2248. / 3444525, 7669. / 18370800, 271. / 2296350, 1. / 204120},
};

INLINE PartialMean expanded_mean(double alpha, double p, double z) {
    double e = 1 / sqrt(alpha), square = z * z, sum = 0, weighted = 0;
    for (int j = 7; j >= 0; j--) {
        const double *row = MASS_EXPANSION[j];
        double term = (j % 2 ? z : 1) * (row[0] + square * (row[1] + square * (row[2] + square * row[3])));
        sum = sum * e + term, weighted = weighted * e + (j + 1) * term;
    }
    double height = e * 0.3989422804014327 * exp(-square / 2);
    return (PartialMean){p - height * sum, height * weighted / (2 * alpha)};
}

// digamma(1 + alpha). The one in special.h has the model's precision, which is too little here.
INLINE double digamma_after(double alpha) {
    double x = 1 + alpha, sum = 0;
    for (; x < 16; x++) sum -= 1 / x;
    double z = 1 / (x * x);
    return sum + log(x) - 0.5 / x - z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z / 132))));
}

// Gamma(alpha, 1) has the distribution function x^alpha exp(-x) (1 + t) / Gamma(1 + alpha), where t is the sum over
// n >= 1 of x^n / ((alpha + 1) ... (alpha + n)). At the quantile, the mass is p t / (1 + t). Halley's method finds the
// quantile's logarithm y, which is in range where x is not.
INLINE PartialMean summed_mean(double alpha, double p, double z, double log_gamma, double digamma) {
    // The start is that of Wilson and Hilferty, or the bound that holds as x nears zero.
    double target = log(p) + log_gamma, y = target / alpha, root = 1 - 1 / (9 * alpha) + z / (3 * sqrt(alpha));
    if (root > 0) y = fmax(y, log(alpha * root * root * root));
    if (y < -700) return (PartialMean){0, 0};
    for (int turn = 0, is_settled = 0;; turn++) {
        double x = exp(y), term = 1, harmonic = 0, t = 0, t_by_y = 0, t_by_alpha = 0;
        for (int n = 1; term > 0x1p-56 * t; n++) {
            double inverse = 1 / (alpha + n);
            term *= x * inverse, harmonic += inverse;
            t += term, t_by_y += n * term, t_by_alpha -= harmonic * term;
        }
        double whole = 1 + t, rise = alpha / whole;
        if (is_settled || turn == 50) {
            double y_by_alpha = (digamma - y - t_by_alpha / whole) / rise;
            return (PartialMean){p * t / whole, p * (t_by_alpha + t_by_y * y_by_alpha) / (whole * whole)};
        }
        double newton = (target + x - alpha * y - log1p(t)) / rise;
        double step = newton / fmax(0.5, 1 + newton * (alpha - x - rise) / 2);
        y += step, is_settled = step * step * (1 + alpha + x) < 1e-11;
    }
}

// `result` is the `count` means, then their derivatives, then 1 if alpha <= 0. A NaN gives NaN, and no fault.
OUTLINE void gamma_slices(real *result, const real *shape, integer count) {
    // Any sound shape stands in at a fault, so that it causes no second one.
    double alpha = *shape <= 0 ? 1 : *shape, log_gamma = 0, digamma = 0;
    result[2 * count] = *shape <= 0;
    if (alpha < LARGE_ALPHA) log_gamma = log_abs_gamma(1 + alpha), digamma = digamma_after(alpha);
    PartialMean lower = {0, 0};
    FOR(k, count) {
        PartialMean upper = {isnan(alpha) ? alpha : 1, 0};
        if (k + 1 < count) {
            double p = (k + 1.) / count, z = slice_deviate(p);
            upper = alpha < LARGE_ALPHA ? summed_mean(alpha, p, z, log_gamma, digamma) : expanded_mean(alpha, p, z);
        }
        result[k] = (real)(count * (upper.mass - lower.mass));
        result[count + k] = (real)(count * (upper.slope - lower.slope));
        lower = upper;
    }
}

OUTLINE void gamma_slices_backward(real *d_shape, const real *shape, const real *result, const real *d_result,
                                   integer count) {
    double sum = 0;
    FOR(k, count) sum += (double)d_result[k] * result[count + k];
    *d_shape += (real)sum;
}

#endif
