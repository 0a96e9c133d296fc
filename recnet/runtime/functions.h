// Elementwise functions on vectors. They are good to a few ulp over the whole range, and pass NaN on.
#ifndef RECNET_FUNCTIONS_H
#define RECNET_FUNCTIONS_H

#include "vectors.h"

#define MANTISSA BY_WIDTH(23, 52)
#define BIAS BY_WIDTH(127, 1023)
// Adding this rounds to a whole number, which then stands in the low bits.
#define ROUNDER BY_WIDTH(0x1.8p23f, 0x1.8p52)
// log 2 in two parts, the first so short that its product with an exponent is exact.
#define LOG_2_HIGH BY_WIDTH(0x1.62e4p-1f, 0x1.62e42feep-1)
#define LOG_2_LOW BY_WIDTH(0x1.7f7d1cp-20f, 0x1.a39ef35793c76p-33)
#define R(x) ((real)(x))

INLINE vec truth(mask holds) { return (vec)(holds & (mask)splat(1)); }
INLINE vec vlt(vec a, vec b) { return truth(a < b); }
INLINE vec vle(vec a, vec b) { return truth(a <= b); }
INLINE vec vgt(vec a, vec b) { return truth(a > b); }
INLINE vec vge(vec a, vec b) { return truth(a >= b); }
INLINE vec veq(vec a, vec b) { return truth(a == b); }
INLINE vec vne(vec a, vec b) { return truth(a != b); }
INLINE vec vwhere(vec condition, vec yes, vec no) { return pick(condition != 0, yes, no); }

// a * b, but zero where a is, even against an infinity or NaN.
INLINE vec vscale(vec a, vec b) { return (vec)((a != 0) & (mask)(a * b)); }

INLINE vec vabs(vec x) { return (vec)((mask)x & ~(mask)splat(-0.0)); }
INLINE vec vsquare(vec x) { return x * x; }
// 1 / x, but 0 at 0, so that rescaling leaves zeros as they are.
INLINE vec vinverse(vec x) { return (vec)((x != 0) & (mask)(1 / x)); }
INLINE vec vrelu(vec x) { return above(splat(0), x); }

// The numbers of the entries in vector j.
INLINE vec entry_numbers(integer j) { return (vec){EACH_LANE(LANE_XOR, 0)} + (real)(j * LANES); }

// 2^k, for a whole k in the range of normal numbers.
INLINE vec power_of_two(vec k) { return (vec)((unsigned_vec)(k + (ROUNDER + BIAS)) << MANTISSA); }

// Splits x into k log 2 + r with |r| <= log 2 / 2, and gives e^r - 1 by its Taylor series.
INLINE vec reduced_expm1(vec x, vec *k) {
    *k = (x * R(1.4426950408889634) + ROUNDER) - ROUNDER;
    vec r = (x - *k * LOG_2_HIGH) - *k * LOG_2_LOW, r2 = r * r;
    vec tail = R(1. / 720) + r * R(1. / 5040);
#if RECNET_BITS == 64
    tail += r2 * ((1. / 40320 + r * (1. / 362880)) +
                  r2 * ((1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800))));
#endif
    return r + r2 * ((R(0.5) + r * R(1. / 6)) + r2 * ((R(1. / 24) + r * R(1. / 120)) + r2 * tail));
}

INLINE vec clamp(vec x, real bound) { return below(splat(bound), above(splat(-bound), x)); }

INLINE vec vexp(vec x) {
    vec k, y = 1 + reduced_expm1(clamp(x, BY_WIDTH(110, 760)), &k);
#if VECTOR_BYTES == 64
    __asm__(OF_REALS("vscalef") " %1, %0, %0" : "+v"(y) : "v"(k));
    return y;
#else
    // In two halves, so that overflow and underflow happen in the last product.
    vec half = (k * R(0.5) + ROUNDER) - ROUNDER;
    return y * power_of_two(half) * power_of_two(k - half);
#endif
}

INLINE vec vtanh(vec x) {
    vec k, p = reduced_expm1(clamp(x + x, BY_WIDTH(20, 40)), &k), scale = power_of_two(k);
    vec m = scale * p + (scale - 1);
    return m / (m + 2);
}

INLINE vec vsigmoid(vec x) { return 1 / (1 + vexp(-x)); }

INLINE vec vlog(vec x) {
    // x = 2^e (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)), and log(1 + f) = 2 atanh(f / (2 + f)).
    unsigned_vec root = (unsigned_vec)splat(R(0.7071067811865476));
    unsigned_vec bits = (unsigned_vec)x + ((unsigned_vec)splat(1) - root);
    vec e = (vec)((bits >> MANTISSA) + (unsigned_vec)splat(ROUNDER)) - (ROUNDER + BIAS);
    vec f = (vec)((bits & (((lane_unsigned)1 << MANTISSA) - 1)) + root) - 1;
    vec s = f / (2 + f), z = s * s, z2 = z * z, tail = R(2. / 7) + z * R(2. / 9);
#if RECNET_BITS == 64
    tail += z2 * ((2. / 11 + z * (2. / 13)) + z2 * ((2. / 15 + z * (2. / 17)) + z2 * (2. / 19 + z * (2. / 21))));
#endif
    vec series = z * ((R(2. / 3) + z * R(2. / 5)) + z2 * tail);
    vec y = e * LOG_2_HIGH + (f - (s * (f - series) - e * LOG_2_LOW));
    y = pick(x > 0, y, pick(x == 0, splat(-INFINITY), splat(NAN)));
    return pick(x == R(INFINITY), x, y);
}

INLINE vec vsoftplus(vec x) {
    // The last term makes up for the rounding of 1 + u.
    vec u = vexp(-vabs(x)), w = 1 + u;
    return vrelu(x) + (vlog(w) + (u - (w - 1)) / w);
}

// C's `lgamma` writes a global sign, so threads must not call it. Not every <math.h> declares this one unasked.
double lgamma_r(double x, int *sign);
INLINE double log_abs_gamma(double x) { int sign; return lgamma_r(x, &sign); }

static const double SMALL_STIRLINGS[16] = {
    0, 1.0, 1.3068528194400546, 1.4959226032237258, 1.6328763858683832, 1.7403021806115442, 1.828694396641771,
    1.9037903176782212, 1.9690705693065629, 2.0268062840554952, 2.0785616431350586, 2.12545984509181,
    2.168334698205882, 2.207822206123445, 2.244418568125061, 2.2785183673077407,
};

// log y! - (y log y - y), for y >= 0.
OUTLINE vec vstirling(vec y) {
    vec large = above(splat(16), y), u = 1 / large, z = u * u;
    vec rest = u * (R(1. / 12) - z * (R(1. / 360) - z * (R(1. / 1260) - z * (R(1. / 1680) - z * R(1. / 1188)))));
    vec small = pick((y >= 0) & (y < 16), y, splat(0));
    FOR(lane, LANES) {
        double x = small[lane];
        small[lane] = R(x == (int)x ? SMALL_STIRLINGS[(int)x] : log_abs_gamma(x + 1) - x * log(x) + x);
    }
    return pick(y < 16, small, R(0.5) * vlog(large) + (R(0.9189385332046728) + rest));
}

// The derivative in a probability of zero has no bound. It stops at this, since an infinity would meet that zero and
// make a NaN of other derivatives. `runtime/factor_runs.py` has the same number.
#define STEEPEST BY_WIDTH(0x1p96f, 0x1p960)
INLINE vec vcapped_exp(vec x) { return vexp(below(splat(R(BY_WIDTH(96, 960) * 0.6931471805599453)), x)); }
INLINE vec vcap_at_zero(vec x, vec adjoint) {
    vec bound = pick(x == 0, splat(STEEPEST), splat(INFINITY));
    // Something is lost, so this signals an underflow, which has the runtime ask whether that mattered.
    vec small = pick(adjoint > bound, splat(1 / STEEPEST), splat(0));
    volatile vec signal __attribute__((unused)) = small * small;
    return below(bound, above(-bound, adjoint));
}

// These two differ only in their derivatives.
INLINE vec vchance(vec x) { return x; }
INLINE vec vstop_gradient(vec x) { return x; }

INLINE vec vsqrt(vec x) {
#if VECTOR_BYTES > 16
    __asm__(OF_REALS("vsqrt") " %0, %0" : "+v"(x));
#else
    UNROLLED(lane, LANES) x[lane] = BY_WIDTH(sqrtf, sqrt)(x[lane]);
#endif
    return x;
}

// Python's a % b and a // b.
static inline double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline double real_floordiv(double a, double b) { return b == 0 ? a / b : rint((a - real_modulo(a, b)) / b); }

// The rare functions go lane by lane through the C library.
#define BY_LANE(call) FOR(lane, LANES) a[lane] = (real)(call); return a
OUTLINE vec vpow(vec a, vec b) { BY_LANE(BY_WIDTH(powf, pow)(a[lane], b[lane])); }
OUTLINE vec vmod(vec a, vec b) { BY_LANE(real_modulo(a[lane], b[lane])); }
OUTLINE vec vfloordiv(vec a, vec b) { BY_LANE(real_floordiv(a[lane], b[lane])); }

// A dropout mask is a hash of the step's seed and of the place, so it needs no memory and no order.
INLINE integer mix(integer key, integer more) {
    uint64_t x = ((uint64_t)key ^ (uint64_t)more) * 0x9e3779b97f4a7c15u + 0x2545f4914f6cdd1du;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93u;
    return (integer)(x ^ (x >> 32));
}

INLINE real dropout_factor(const Task *task, integer key, double rate) {
    const int is_kept = (uint32_t)mix(key, (integer)task->noise) >= (uint32_t)(rate * 4294967295.0);
    return task->noise ? is_kept * (real)(1 / (1 - rate)) : 1;
}

INLINE vec dropout_mask(const Task *task, integer key, integer j, double rate) {
    if (!task->noise) return splat(1);
    typedef uint32_t words __attribute__((vector_size(4 * LANES)));
    uint64_t seed = (uint64_t)mix(key, (integer)task->noise);
    words x = ((words){EACH_LANE(LANE_XOR, 0)} + (uint32_t)(j * LANES)) * 0x9e3779b9u + (uint32_t)seed;
    x = ((x ^ (x >> 16)) * 0x21f0aaadu) ^ (uint32_t)(seed >> 32);
    x = (x ^ (x >> 15)) * 0x735a2d97u;
    const words is_kept = (words)((x ^ (x >> 15)) >= (uint32_t)(rate * 4294967295.0));
#define SIGNED_LANE(lane, x) (int32_t)x[lane]
    mask kept = BY_WIDTH((mask)is_kept, ((mask){EACH_LANE(SIGNED_LANE, is_kept)}));
    return (vec)(kept & (mask)splat((real)(1 / (1 - rate))));
}

#endif
