// The contraction of the max-product semiring, in logarithms, and the back-pointers that it leaves.
#ifndef RECNET_MAX_PRODUCT_H
#define RECNET_MAX_PRODUCT_H

#include "vectors.h"

INLINE void max_plus_panel(int wide, real *best, real *chosen, const real *matrix, const real *vector, integer rows,
                           integer columns, integer first) {
    vec value[4], row[4];
    UNROLLED(c, wide) value[c] = vector[0] + load_part(matrix, first + c, columns), row[c] = splat(0);
    vec number = splat(0);
    for (integer i = 1; i < rows; i++) {
        number += 1;
        UNROLLED(c, wide) {
            vec candidate = vector[i] + load_part(matrix + i * columns, first + c, columns);
            row[c] = pick(candidate > value[c], number, row[c]);
            value[c] = above(candidate, value[c]);
        }
    }
    UNROLLED(c, wide) store(best, first + c, value[c]), store(chosen, first + c, row[c]);
}

// result[j] = the greatest vector[i] + matrix[i][j], and result[gap + j] = the first i that gives it.
// `gap` is a multiple of LANES, and `result` has room for twice as many entries.
INLINE void max_plus(real *result, const real *matrix, const real *vector, integer rows, integer columns, integer gap) {
    integer first = 0;
    for (; first + 4 <= vectors(columns); first += 4)
        max_plus_panel(4, result, result + gap, matrix, vector, rows, columns, first);
    for (; first < vectors(columns); first++) max_plus_panel(1, result, result + gap, matrix, vector, rows, columns, first);
}

// A node's back-pointers give its value for each value of its parent. Each takes `bytes`: 1, 2 or 4.
typedef uint16_t __attribute__((may_alias)) pointer_2;
typedef uint32_t __attribute__((may_alias)) pointer_4;

INLINE void set_pointer(integer *pointers, integer i, uint32_t value, integer bytes) {
    if (bytes == 1) ((uint8_t *)pointers)[i] = (uint8_t)value;
    else if (bytes == 2) ((pointer_2 *)pointers)[i] = (uint16_t)value;
    else ((pointer_4 *)pointers)[i] = value;
}

INLINE void fill_pointers(integer *pointers, integer size, integer bytes, integer value) {
    FOR(i, size) set_pointer(pointers, i, (uint32_t)value, bytes);
}

INLINE void store_pointers(integer *pointers, const real *chosen, integer size, integer bytes) {
    FOR(i, size) set_pointer(pointers, i, (uint32_t)(int32_t)chosen[i], bytes);
}

// The same where a choice numbers the joint values of several nodes, and a negative one changes nothing.
INLINE void store_digits(integer *pointers, const real *chosen, integer size, integer bytes, integer stride, integer base) {
    FOR(i, size) if (chosen[i] >= 0) {
        // An impossible structure may choose the row of a missing child, which is no value.
        uint32_t digit = (uint32_t)(int32_t)chosen[i] / (uint32_t)stride % (uint32_t)base;
        set_pointer(pointers, i, digit < size ? digit : 0, bytes);
    }
}

// This replaces the value of a node's parent by the node's own.
INLINE void follow_pointer(integer *value, const integer *pointers, integer bytes) {
    *value = bytes == 1 ? ((const uint8_t *)pointers)[*value]
           : bytes == 2 ? ((const pointer_2 *)pointers)[*value] : ((const pointer_4 *)pointers)[*value];
}

#endif
