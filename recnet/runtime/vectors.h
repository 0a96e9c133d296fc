// The machine's widest vector of reals, in the vector extensions of GCC and Clang. Define RECNET_BITS first.
//
// Lanes past the end of an array may hold anything, NaN included. Whatever mixes lanes masks them first.
#ifndef RECNET_VECTORS_H
#define RECNET_VECTORS_H

#include <math.h>
#include <string.h>

#include "abi.h"
#include "red_zones.h"

#if RECNET_BITS == 32
typedef float real;
typedef int32_t lane_bits;
typedef uint32_t lane_unsigned;
#define BY_WIDTH(single, twice) single
#else
typedef double real;
typedef int64_t lane_bits;
typedef uint64_t lane_unsigned;
#define BY_WIDTH(single, twice) twice
#endif

// A model whose arrays fill half of such a vector at most defines RECNET_NARROW: its rows then take half the room.
#if defined(__AVX512F__) && !defined(RECNET_NARROW)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define LANES (8 * VECTOR_BYTES / RECNET_BITS)

#if VECTOR_BYTES == 64 || defined(__AVX512VL__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef lane_bits mask __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_unsigned unsigned_vec __attribute__((vector_size(VECTOR_BYTES)));
// Room on the stack, in whole vectors whatever their width.
typedef struct { vec parts[16 / LANES]; } Sixteen;

#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define FOR(i, count) for (integer i = 0; i < (count); i++)
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

// The few instructions that the extensions cannot spell are written inline, since parsing <immintrin.h> takes
// longer than compiling a small model.
#define OF_REALS(instruction) instruction BY_WIDTH("ps", "pd")

INLINE integer least(integer a, integer b) { return a < b ? a : b; }
INLINE integer most(integer a, integer b) { return a > b ? a : b; }
INLINE integer vectors(integer size) { return (integer)((uint64_t)(size + LANES - 1) / LANES); }
INLINE integer padded(integer size) { return vectors(size) * LANES; }
// From one long row to the next. Rows a power of two apart would compete for a few sets of the cache.
INLINE integer spaced(integer size) { return padded(size) + (padded(size) * sizeof(real) % 1024 ? 0 : 64 / sizeof(real)); }

INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec pick(mask choice, vec yes, vec no) { return (vec)((choice & (mask)yes) | (~choice & (mask)no)); }

#if LANES == 2
#define EACH_LANE(f, x) f(0, x), f(1, x)
#elif LANES == 4
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x)
#elif LANES == 8
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)
#else
#define EACH_LANE(f, x)                                                                      \
    f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x), f(8, x), f(9, x), \
        f(10, x), f(11, x), f(12, x), f(13, x), f(14, x), f(15, x)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, f, x) __builtin_shufflevector(a, b, EACH_LANE(f, x))
#else
#define SHUFFLE(a, b, f, x) __builtin_shuffle(a, b, (mask){EACH_LANE(f, x)})
#endif
#define LANE_XOR(lane, x) (((lane) ^ (x)) % LANES)
#define LANE_NUMBERS ((mask){EACH_LANE(LANE_XOR, 0)})

// Which lanes of vector j lie inside an array of `size`.
INLINE mask inside(integer j, integer size) { return LANE_NUMBERS < (lane_bits)least(size - j * LANES, LANES); }
INLINE vec trim(vec x, integer j, integer size, real other) {
    return (j + 1) * LANES <= size ? x : pick(inside(j, size), x, splat(other));
}

// Vector j of an array that is padded to whole vectors.
INLINE vec load(const real *array, integer j) { return *(const loose_vec *)(array + j * LANES); }
INLINE void store(real *array, integer j, vec x) { *(loose_vec *)(array + j * LANES) = x; }
INLINE void add_to(real *array, integer j, vec x) { store(array, j, load(array, j) + x); }

// The same for an array of exactly `size`. Lanes outside it read as zeros and are not written.
INLINE vec load_part(const real *array, integer j, integer size) {
    integer left = size - j * LANES;
    if (left >= LANES || (__builtin_constant_p(size) && size % LANES == 0)) return load(array, j);
    vec x = {0};
    show_access(array + j * LANES, left * (integer)sizeof(real));
#if VECTOR_BYTES == 64 || defined(__AVX512VL__)
    __asm__(OF_REALS("vmovu") " %1, %0%{%2%}%{z%}"
            : "=v"(x) : "m"(*(const loose_vec *)(array + j * LANES)), "Yk"((uint16_t)((1u << left) - 1)));
#elif VECTOR_BYTES == 32
    __asm__(OF_REALS("vmaskmov") " %1, %2, %0"
            : "=x"(x) : "m"(*(const loose_vec *)(array + j * LANES)), "x"(inside(j, size)));
#else
    UNROLLED(lane, LANES - 1) if (lane < left) x[lane] = array[j * LANES + lane];
#endif
    return x;
}

INLINE void store_part(real *array, integer j, integer size, vec x) {
    integer left = size - j * LANES;
    if (left >= LANES || (__builtin_constant_p(size) && size % LANES == 0)) return store(array, j, x);
    show_access(array + j * LANES, left * (integer)sizeof(real));
#if VECTOR_BYTES == 64 || defined(__AVX512VL__)
    __asm__(OF_REALS("vmovu") " %1, %0%{%2%}"
            : "+m"(*(loose_vec *)(array + j * LANES)) : "v"(x), "Yk"((uint16_t)((1u << left) - 1)));
#else
    // AVX2 has a masked store, but it is slower than this on AMD's processors.
    UNROLLED(lane, LANES - 1) if (lane < left) array[j * LANES + lane] = x[lane];
#endif
}

INLINE void add_to_part(real *array, integer j, integer size, vec x) {
    store_part(array, j, size, load_part(array, j, size) + x);
}

// The greater or the lesser, and b where either is NaN.
#if VECTOR_BYTES > 16
INLINE vec above(vec a, vec b) { vec x; __asm__(OF_REALS("vmax") " %2, %1, %0" : "=v"(x) : "v"(a), "v"(b)); return x; }
INLINE vec below(vec a, vec b) { vec x; __asm__(OF_REALS("vmin") " %2, %1, %0" : "=v"(x) : "v"(a), "v"(b)); return x; }
#else
INLINE vec above(vec a, vec b) { return pick(a > b, a, b); }
INLINE vec below(vec a, vec b) { return pick(a < b, a, b); }
#endif

INLINE vec vadd(vec a, vec b) { return a + b; }
INLINE vec vmax(vec a, vec b) { return pick(a != a, a, above(a, b)); }
INLINE vec vmin(vec a, vec b) { return pick(a != a, a, below(a, b)); }

// Combines the first `size` lanes; the others must hold the operation's neutral element.
#define FOLD(name, combine)                                                       \
    INLINE real name(vec x, integer size) {                                         \
        if (LANES > 8 && size > 8) x = combine(x, SHUFFLE(x, x, LANE_XOR, 8));    \
        if (LANES > 4 && size > 4) x = combine(x, SHUFFLE(x, x, LANE_XOR, 4));    \
        if (LANES > 2 && size > 2) x = combine(x, SHUFFLE(x, x, LANE_XOR, 2));    \
        return combine(x, SHUFFLE(x, x, LANE_XOR, 1))[0];                         \
    }
FOLD(fold_sum, vadd)
FOLD(fold_max, vmax)
FOLD(fold_detached_max, above)

#define ZIP_LOW(lane, half) ((lane) / 2 + (half) + (lane) % 2 * LANES)

INLINE void transpose(vec *square) {
    for (int round = 1; round < LANES; round *= 2) {
        vec next[LANES];
        UNROLLED(i, LANES / 2) {
            next[2 * i] = SHUFFLE(square[i], square[i + LANES / 2], ZIP_LOW, 0);
            next[2 * i + 1] = SHUFFLE(square[i], square[i + LANES / 2], ZIP_LOW, LANES / 2);
        }
        UNROLLED(i, LANES) square[i] = next[i];
    }
}

// Turns up to LANES rows of `size`, of the `count` that are left, into a vector for each entry; and back.
INLINE void into_lanes(vec *entries, const real *rows, integer size, integer count) {
    if (size == 1) entries[0] = load_part(rows, 0, count);
    else UNROLLED(j, vectors(size)) {
        vec square[LANES];
        UNROLLED(r, LANES) square[r] = load(rows + least(r, count - 1) * padded(size), j);
        transpose(square);
        UNROLLED(i, least(LANES, size - j * LANES)) entries[j * LANES + i] = square[i];
    }
}

INLINE void out_of_lanes(const vec *entries, real *rows, integer size, integer count) {
    if (size == 1) store_part(rows, 0, count, entries[0]);
    else UNROLLED(j, vectors(size)) {
        vec square[LANES];
        UNROLLED(i, LANES) square[i] = entries[least(j * LANES + i, size - 1)];
        transpose(square);
        UNROLLED(r, LANES) if (r < count) store(rows + r * padded(size), j, square[r]);
    }
}

// `yes` or `no`, without a branch that the processor would have to guess.
INLINE real *either(int condition, const real *yes, const real *no) {
    return (real *)((uintptr_t)no ^ (((uintptr_t)yes ^ (uintptr_t)no) & -(uintptr_t)(condition != 0)));
}

INLINE int any_nonzero(const real *array, integer size) {
    if (__builtin_expect(array[0] != 0, 1)) return 1;
    FOR(i, size) if (array[i] != 0) return 1;
    return 0;
}

INLINE real first_lane(vec x) { return x[0]; }

#endif
