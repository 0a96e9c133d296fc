// Special functions on vectors. They are good to a few ulp over the whole range, and pass NaN on.
//
// Each table named ..._FIT holds, lowest power first, the polynomial that interpolates a function at the Chebyshev
// points of an interval. Its degree is the least that is good to half an ulp.
#ifndef RECNET_SPECIAL_H
#define RECNET_SPECIAL_H

#include "functions.h"

#define HALF_TURN 3.141592653589793
#define POLYNOMIAL(table, x) polynomial(table, sizeof table / sizeof(real), x)

// The even and the odd powers are summed side by side, which halves the wait.
INLINE vec polynomial(const real *table, int count, vec x) {
    vec square = x * x, high = splat(table[count - 1]), low = splat(table[count - 2]);
    UNROLLED(i, (count - 3) / 2) {
        high = high * square + table[count - 3 - 2 * i];
        low = low * square + table[count - 4 - 2 * i];
    }
    return table[0] + x * (count % 2 ? low + x * high : table[1] + x * (low + x * high));
}

INLINE int any_lane(mask holds) { return fold_sum(truth(holds), LANES) != 0; }
INLINE mask sign_bit(vec x) { return (mask)x & (mask)splat(-0.0); }
INLINE vec flipped(vec x, mask sign) { return (vec)((mask)x ^ sign); }
INLINE vec nearest_whole(vec x) { return (x + ROUNDER) - ROUNDER; }

INLINE vec vlog1p(vec x) {
    // The last term makes up for the rounding of 1 + x.
    vec w = 1 + x;
    return vlog(w) + pick((w > 0) & (w < R(0x1p60)), (x - (w - 1)) / w, splat(0));
}

INLINE vec vexpm1(vec x) {
    vec k, p = reduced_expm1(below(splat(BY_WIDTH(89, 710)), above(splat(-40), x)), &k);
    // 2^k itself may overflow where the result does not.
    vec half = power_of_two(k - 1);
    return pick(k == 0, p, 2 * (half * p + (half - R(0.5))));
}

// pi / 2 in four parts. All but the last are so short that their products with a count of quarter turns are exact,
// for angles up to WIDEST_ANGLE.
static const real QUARTER_TURN[] = {
    BY_WIDTH(0x1.922p0f, 0x1.921fb544p0), BY_WIDTH(-0x1.2aep-18f, 0x1.0b4611a6p-34),
    BY_WIDTH(-0x1.deap-31f, 0x1.3198a2ep-69), BY_WIDTH(0x1.184698p-44f, 0x1.b839a252049c1p-104),
};
#define WIDEST_ANGLE BY_WIDTH(6400.f, 1.6e6)
static const real SINE_SERIES[] = {
    -1. / 6, 1. / 120, -1. / 5040, 1. / 362880,
#if RECNET_BITS == 64
    -1. / 39916800, 1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000,
#endif
};
static const real COSINE_SERIES[] = {
    -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800,
#if RECNET_BITS == 64
    1. / 479001600, -1. / 87178291200, 1. / 20922789888000,
#endif
};

// sin(x + quarters * pi / 2), where `quarters` is 0 or 1.
OUTLINE vec turned_sine(vec x, int quarters) {
    vec shifted = x * R(2 / HALF_TURN) + ROUNDER, k = shifted - ROUNDER, r = x;
    UNROLLED(i, 4) r -= k * QUARTER_TURN[i];
    vec z = r * r, sine = r + r * (z * POLYNOMIAL(SINE_SERIES, z)), cosine = 1 + z * POLYNOMIAL(COSINE_SERIES, z);
    unsigned_vec quadrant = (unsigned_vec)shifted + (lane_unsigned)quarters;
    vec y = flipped(pick((mask)-(quadrant & 1), cosine, sine), (mask)(quadrant >> 1 << (RECNET_BITS - 1)));
    mask wide = vabs(x) > WIDEST_ANGLE;
    if (any_lane(wide)) FOR(lane, LANES) if (wide[lane]) y[lane] = R(quarters ? cos(x[lane]) : sin(x[lane]));
    return y;
}

INLINE vec vsin(vec x) { return turned_sine(x, 0); }
INLINE vec vcos(vec x) { return turned_sine(x, 1); }

// (atan(t) / t - 1) / z in z = t^2, for |t| <= tan(pi / 8).
static const real ATAN_FIT[] = {
#if RECNET_BITS == 32
    -0.33333334f, 0.19999978f, -0.1428415f, 0.11071348f, -0.08624553f, 0.050478205f,
#else
    -0.33333333333333315, 0.19999999999999776, -0.14285714285659715, 0.11111111105147728, -0.09090908753118555,
    0.07692296363979911, -0.06666424687246458, 0.058789267157566834, -0.052304374642516444, 0.045515165635902695,
    -0.03456859066860656, 0.01628357235648242,
#endif
};

OUTLINE vec vatan2(vec y, vec x) {
    vec a = vabs(x), b = vabs(y);
    vec slope = pick(a == b, truth(a != 0), vmin(a, b) / vmax(a, b));
    mask steep = slope > R(0.41421356237309503);
    vec t = pick(steep, (slope - 1) / (slope + 1), slope), z = t * t;
    vec angle = t + t * (z * POLYNOMIAL(ATAN_FIT, z));
    angle = pick(steep, R(HALF_TURN / 4) + angle, angle);
    angle = pick(b > a, R(HALF_TURN / 2) - angle, angle);
    return flipped(pick((mask)x < 0, R(HALF_TURN) - angle, angle), sign_bit(y));
}

// Beyond this many deviations, the normal density underflows.
#define FARTHEST BY_WIDTH(15, 39)
// Phi(-a) exp(a^2 / 2) / u in u - 1/2, where u = 4 / (4 + a) and 0 <= a <= FARTHEST.
static const real TAIL_FIT[] = {
#if RECNET_BITS == 32
    0.18882129f, 0.30394828f, 0.3871367f, 0.3730466f, 0.24162474f, 0.06020322f, -0.056335565f, -0.050140213f,
    0.012095777f, 0.016071474f,
#else
    0.18882128260393788, 0.3039483209859459, 0.38713740074221886, 0.37304371591938834, 0.24158629956279787,
    0.060321511724744474, -0.05567507779588053, -0.05218619014049151, 0.008534032257219144, 0.029580136744880154,
    -0.0004884138321053076, -0.01799382075277362, 0.0007321657302237285, 0.012121892314651108, -0.0025605410981800673,
    -0.008354241346056333, 0.004320173846758625, 0.005054896713489146, -0.005005693454575502, -0.001910845387182763,
    0.003650099345752512, -3.811335460107922e-05, -0.0010122350213441526,
#endif
};

// Phi(-a) exp(a^2 / 2), where Phi is the standard normal distribution function.
INLINE vec scaled_tail(vec a) {
    vec u = 4 / (4 + a);
    return u * POLYNOMIAL(TAIL_FIT, u * (R(0.5) - R(0.125) * a));
}

// exp(-a^2 / 2). The rounding of the square would cost a^2 / 2 ulp, so what it loses is put back.
INLINE vec bell(vec a) {
    // The square of `high` is exact. The mask on `square` keeps it from being fused into what follows.
    vec high = (vec)((mask)a & -(1 << BY_WIDTH(12, 27))), square = (vec)((mask)(a * a) & -2);
    vec lost = (high * high - square) + (a - high) * (a + high);
    return vexp(R(-0.5) * square) * (1 - R(0.5) * lost);
}

// erf(x) / x in x^2, for |x| <= 1.
static const real ERF_FIT[] = {
#if RECNET_BITS == 32
    1.1283791f, -0.37612626f, 0.11283594f, -0.026854211f, 0.0051890872f, -0.00080168643f, 7.875875e-05f,
#else
    1.1283791670955126, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777, 0.0052239776071164225,
    -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
#endif
};

OUTLINE vec verf(vec x) {
    vec a = below(splat(6), vabs(x)), z = a * a;
    vec far = 1 - 2 * vexp(-z) * scaled_tail(a * R(1.4142135623730951));
    return flipped(pick(a < 1, a * POLYNOMIAL(ERF_FIT, z), far), sign_bit(x));
}

OUTLINE vec vgelu(vec x) {
    vec a = below(splat(FARTHEST), vabs(x));
    return vrelu(x) - a * scaled_tail(a) * bell(a);
}

OUTLINE vec vgelu_slope(vec x) {
    vec a = below(splat(FARTHEST), vabs(x)), left = (scaled_tail(a) - a * R(0.3989422804014327)) * bell(a);
    return pick(x > 0, 1 - left, left);
}

// From here on, the asymptotic series of lgamma and digamma are good to an ulp.
#define ASYMPTOTIC BY_WIDTH(5, 9)

// For 0 <= x < ASYMPTOTIC, Gamma(x) is Gamma(2 + t) with -3/4 <= t <= 1/4, times `factor`, or over it if `is_over`.
typedef struct { vec t, factor, factor_slope; mask is_over; } GammaShift;

INLINE GammaShift gamma_shift(vec x) {
    x = below(splat(ASYMPTOTIC), x);
    vec k = nearest_whole(x + R(0.25)), factor = splat(1), slope = splat(0);
    UNROLLED(i, ASYMPTOTIC - 2) {
        mask counts = k > (real)(i + 2);
        vec next = pick(counts, x - (real)(i + 1), splat(1));
        slope = slope * next + pick(counts, factor, splat(0));
        factor *= next;
    }
    factor = pick(k == 0, x + x * x, pick(k == 1, x, factor));
    return (GammaShift){x - k, factor, pick(k == 0, 1 + 2 * x, pick(k == 1, splat(1), slope)), k < 2};
}

// lgamma(2 + t) / t.
static const real LGAMMA_FIT[] = {
#if RECNET_BITS == 32
    0.42278433f, 0.32246703f, -0.06735226f, 0.020581452f, -0.007386512f, 0.0028736014f, -0.0012097347f,
    0.00063082407f, 0.000117517026f, 0.0003955615f,
#else
    0.42278433509846713, 0.32246703342411326, -0.06735230105319767, 0.020580808427773923, -0.007385551028762679,
    0.002890510331695684, -0.0011927539039353042, 0.0005096694948405424, -0.0002231550859715561,
    9.945759080836898e-05, -4.491964674241342e-05, 2.052053718879593e-05, -9.487744447608211e-06,
    4.142020064879751e-06, -2.22297080039024e-06, 1.8359777498788917e-06, 2.3831568905243507e-06,
    4.047446372901842e-06, 2.58764175184737e-06, 8.890417043351835e-07,
#endif
};
// B(2k) / (2k (2k - 1)), of the Bernoulli numbers.
static const real LGAMMA_SERIES[] = {
    1. / 12, -1. / 360, 1. / 1260,
#if RECNET_BITS == 64
    -1. / 1680, 1. / 1188, -691. / 360360, 1. / 156,
#endif
};

OUTLINE vec vlgamma(vec x) {
    GammaShift shift = gamma_shift(x);
    mask is_small = x < ASYMPTOTIC, is_negative = x < 0;
    vec logarithm = vlog(pick(is_small, shift.factor, x));
    vec u = 1 / below(splat(R(BY_WIDTH(0x1p24, 0x1p60))), x);
    vec far = (x - R(0.5)) * (logarithm - 1) + (R(0.4189385332046727) + u * POLYNOMIAL(LGAMMA_SERIES, u * u));
    vec near = shift.t * POLYNOMIAL(LGAMMA_FIT, shift.t) + pick(shift.is_over, -logarithm, logarithm);
    vec y = pick(is_small, near, far);
    if (any_lane(is_negative)) FOR(lane, LANES) if (is_negative[lane]) y[lane] = R(log_abs_gamma(x[lane]));
    return y;
}

// digamma(2 + t) / (t - its root).
static const real DIGAMMA_FIT[] = {
#if RECNET_BITS == 32
    0.7853075f, -0.2607389f, 0.10899953f, -0.0495566f, 0.023455853f, -0.011192095f, 0.0056943316f, -0.003794044f,
    -0.0015576951f, -0.0031535858f,
#else
    0.7853075386041053, -0.2607389546830019, 0.10899991701762135, -0.04955103291749483, 0.023447309599056446,
    -0.011338432569360228, 0.0055522540454472176, -0.0027395723792029594, 0.0013581476268558466,
    -0.0006753147521166333, 0.0003363220608445228, -0.00016803789560802077, 8.459228345210916e-05,
    -3.793822187401376e-05, 2.393544913504675e-05, -2.5319742756839184e-05, -4.220020964585811e-05,
    -6.644862984098049e-05, -4.310102555820831e-05, -1.4367270855914779e-05,
#endif
};
// B(2k) / 2k.
static const real DIGAMMA_SERIES[] = {
    1. / 12, -1. / 120, 1. / 252,
#if RECNET_BITS == 64
    -1. / 240, 1. / 132, -691. / 32760, 1. / 12,
#endif
};

// Below zero, the error is a few ulp of the two terms of the reflection formula, which cancel at each root.
OUTLINE vec vdigamma(vec x) {
    mask is_negative = x < 0;
    vec a = pick(is_negative, 1 - x, vabs(x));
    GammaShift shift = gamma_shift(a);
    mask is_small = a < ASYMPTOTIC;
    vec u = pick(is_small, shift.factor_slope, splat(1)) / pick(is_small, shift.factor, below(splat(R(0x1p60)), a));
    vec z = vsquare(above(splat(R(BY_WIDTH(0x1p-24, 0x1p-60))), u));
    vec far = vlog(a) - (R(0.5) * u + z * POLYNOMIAL(DIGAMMA_SERIES, z));
    vec from_root = (shift.t + BY_WIDTH(0x1.13a4f4p-1f, 0x1.13a4f39528381p-1)) +
                    BY_WIDTH(-0x1.ab5f2p-27f, 0x1.1e563779a1f5bp-56);
    vec y = pick(is_small, from_root * POLYNOMIAL(DIGAMMA_FIT, shift.t) + pick(shift.is_over, -u, u), far);
    if (any_lane(is_negative)) FOR(lane, LANES) if (is_negative[lane])
        y[lane] = R(y[lane] - HALF_TURN / tan(HALF_TURN * (x[lane] - rint(x[lane]))));
    return y;
}

#endif
