// The special functions of log densities, on vectors. `compiler/distributions` has their derivatives.
#ifndef RECNET_DENSITIES_H
#define RECNET_DENSITIES_H

#include "special.h"

INLINE vec vis_fractional(vec x) {
    // From here on every number is whole. Below it, adding it rounds to one.
    const real all_whole = BY_WIDTH(0x1p23f, 0x1p52);
    vec size = vabs(x);
    return truth((size < all_whole) & ((size + all_whole) - all_whole != size));
}

// log(a / b), for any b and for an a within about 2^60 of 1. Scaling b keeps the quotient in range.
INLINE vec vlog_quotient(vec a, vec b) {
    vec twos = pick(b < R(0x1p-60), splat(64), pick(b > R(0x1p60), splat(-64), splat(0)));
    return vlog(a / (b * power_of_two(twos))) + twos * R(0.6931471805599453);
}

// x log(x / m) - excess, where `excess` is x - m. The two terms cancel where x is near m, so there it is a series
// in (x - m) / (x + m).
INLINE vec vhalf_deviance(vec x, vec excess, vec log_ratio) {
    vec v = excess / (2 * x - excess), z = v * v, tail = splat(0);
    UNROLLED(i, 8) tail = z * (tail + R(1. / (17 - 2 * i)));
    return pick(z < R(BY_WIDTH(1. / 9, 1. / 48)), v * (excess + 2 * x * tail), vscale(x, log_ratio) - excess);
}

// (a + b) - (c + d) p, in doubles, and with fused products where the machine has them.
INLINE vec vresidual(vec a, vec b, vec c, vec d, vec p) {
    FOR(lane, LANES) {
        double share = p[lane];
        a[lane] = R(((a[lane] - c[lane] * share) + b[lane]) - d[lane] * share);
    }
    return a;
}

// Stirling's series for log Gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2) has the terms STIRLING[i] / x^(2 i + 1).
// It is good to an ulp from STIRLING_FROM on. A smaller x is first moved up by so much.
static const double STIRLING[] = {1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360, 1. / 156};
#define STIRLING_TERMS BY_WIDTH(5, 7)
#define STIRLING_FROM BY_WIDTH(4, 10)

// 1 / x², but no less than what is lost to rounding anyway, so that its powers do not underflow.
INLINE vec inverse_square(vec u) { return vsquare(above(splat(R(0x1p-30)), u)); }

OUTLINE vec vstirling_error(vec x) {
    mask small = x < STIRLING_FROM;
    vec moved = pick(small, x + STIRLING_FROM, x), u = 1 / moved, z = inverse_square(u), series = splat(0);
    UNROLLED(i, STIRLING_TERMS) series = series * z + R(STIRLING[STIRLING_TERMS - 1 - i]);
    if (!any_lane(small)) return series * u;
    vec rising = splat(1);
    UNROLLED(i, STIRLING_FROM - 1) rising *= (x + (real)(i + 1)) * u;
    vec shift = (x + R(0.5)) * vlog_quotient(moved, x) - vlog(rising) - STIRLING_FROM;
    return series * u + pick(small, shift, splat(0));
}

OUTLINE vec vstirling_error_slope(vec x) {
    mask small = x < STIRLING_FROM;
    vec moved = pick(small, x + STIRLING_FROM, x), u = 1 / moved, z = inverse_square(u), series = splat(0);
    UNROLLED(i, STIRLING_TERMS)
        series = series * z - R((2 * (STIRLING_TERMS - i) - 1) * STIRLING[STIRLING_TERMS - 1 - i]);
    if (!any_lane(small)) return series * u * u;
    vec harmonic = R(0.5) * u;
    UNROLLED(i, STIRLING_FROM - 1) harmonic += 1 / (x + (real)(STIRLING_FROM - 1 - i));
    return series * u * u + pick(small, vlog_quotient(moved, x) - harmonic - R(0.5) / x, splat(0));
}

// log(scale) + (df + 1) / 2 * log(1 + z² / df), for z = offset / scale.
OUTLINE vec vstudent_tail(vec df, vec offset, vec scale) {
    vec t = vabs(offset) / (scale * vsqrt(df));
    mask far = t > R(0x1p60);
    vec log_scale = vlog(scale), half = R(0.5) * vlog1p(t * t);
    if (any_lane(far)) half = pick(far, vlog(vabs(offset)) - log_scale - R(0.5) * vlog(df), half);
    return log_scale + (df + 1) * half;
}

// Below BESSEL_FROM, I0(x) is its power series in t = x² / 4. From there on it is exp(x) / sqrt(2 pi x) times an
// asymptotic series in t = 1 / x. All terms of both are positive. This gives the series and its derivative in t.
#define BESSEL_FROM BY_WIDTH(10, 20)
INLINE vec bessel_series(vec x, mask small, vec *slope) {
    vec t = pick(small, R(0.25) * x * x, 1 / x), sum = splat(1);
    *slope = splat(0);
    for (int k = BY_WIDTH(20, 36); k > 0; k--) {
        vec ratio = pick(small, splat(1 / R(k * k)), splat(R((2 * k - 1) * (2 * k - 1)) / R(8 * k)));
        *slope = ratio * (sum + t * *slope);
        sum = 1 + ratio * t * sum;
    }
    return sum;
}

// log I0(x) - x, for x >= 0.
OUTLINE vec vlog_scaled_bessel(vec x) {
    mask small = x < BESSEL_FROM;
    vec slope, sum = bessel_series(x, small, &slope);
    return vlog(sum * pick(small, vexp(-below(splat(BESSEL_FROM), x)), R(0.3989422804014327) / vsqrt(x)));
}

// I1(x) / I0(x) - 1.
OUTLINE vec vlog_scaled_bessel_slope(vec x) {
    mask small = x < BESSEL_FROM;
    vec slope, sum = bessel_series(x, small, &slope), ratio = slope / sum;
    return pick(small, R(0.5) * x * ratio - 1, -(R(0.5) + ratio / x) / x);
}

// The same angle in (-pi, pi]. The float32 nearest to pi lies above it, so the one below stands for it.
OUTLINE vec vwrapped(vec x) {
    const real top = BY_WIDTH(0x1.921fb4p1f, HALF_TURN), seam = R(HALF_TURN);
    FOR(lane, LANES) {
        real angle = x[lane];
        if (fabs(angle) > seam) angle = R(atan2(sin(angle), cos(angle)));
        x[lane] = fabs(angle) >= seam ? top : angle;
    }
    return x;
}

// log(p + (1 - p) exp(log)).
OUTLINE vec vlog_mixture(vec p, vec log) {
    vec less_one = (1 - p) * vexpm1(log), first = vlog(p), second = vlog1p(-p) + log;
    // Further apart than this, the lesser is lost to rounding. Two infinities differ by NaN, which also gives this.
    vec apart = below(vabs(first - second), splat(60));
    return pick(vabs(less_one) < R(0.5), vlog1p(less_one), vmax(first, second) + vlog1p(vexp(-apart)));
}

#endif
