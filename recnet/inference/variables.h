/* A skeleton as a plain product of tables.
 *
 * A mixture of m factors gains m - 1 binary variables, its gates. Gate i says whether the choice has fallen on
 * one of the first i factors, and each factor also reads the gates on its two sides. So the vertices of different
 * factors of a mixture need never meet in a clique. */
#ifndef RECNET_VARIABLES_H
#define RECNET_VARIABLES_H

#include "graph.h"

/* The kind of a factor or an input. Its two lowest bits say which gates a factor reads. */
typedef enum { PLAIN = 0, OPENS = 1, CLOSES = 2, BETWEEN = OPENS | CLOSES, MESSAGE = 4 } Kind;

typedef struct {
    Kind kind;
    int32_t arity;
    int32_t *scope;  /* gates first, and without the vertices that have one value */
    int64_t entries; /* the size of its table as given, without the gates */
} Factor;

typedef struct {
    int32_t count, vertices, kept_count, factor_count;
    int32_t *sizes;
    int32_t *anchors; /* the vertex that a variable is, or lies beside */
    const int32_t *kept;
    Factor *factors;
} Variables;

static inline Variables variables_of(const Skeleton *skeleton, Arena *arena) {
    int32_t vertices = skeleton->vertices, factors = skeleton->factors;
    Variables all = {vertices, vertices, skeleton->kept, factors, NULL, NULL, skeleton->words + vertices, NULL};
    all.sizes = TAKE(arena, int32_t, (int64_t)vertices + factors);
    all.anchors = TAKE(arena, int32_t, (int64_t)vertices + factors);
    all.factors = TAKE(arena, Factor, factors);
    for (int32_t vertex = 0; vertex < vertices; vertex++) {
        all.sizes[vertex] = skeleton->words[vertex];
        all.anchors[vertex] = vertex;
    }
    const int32_t *word = all.kept + skeleton->kept;
    for (int32_t number = 0; number < factors; number++) {
        bool continues = word[0];
        int32_t length = word[1];
        const int32_t *scope = word + 2;
        word = scope + length;
        bool is_continued = number + 1 < factors && word[0];
        Factor factor = {(continues ? CLOSES : PLAIN) | (is_continued ? OPENS : PLAIN), 0, NULL, 1};
        factor.scope = TAKE(arena, int32_t, length + 2);
        if (continues) factor.scope[factor.arity++] = all.count - 1;
        if (is_continued) {
            all.sizes[all.count] = 2;
            all.anchors[all.count] = length ? scope[0] : 0;
            factor.scope[factor.arity++] = all.count++;
        }
        for (int32_t at = 0; at < length; at++) {
            factor.entries *= all.sizes[scope[at]];
            if (all.sizes[scope[at]] > 1) factor.scope[factor.arity++] = scope[at];
        }
        all.factors[number] = factor;
    }
    return all;
}

/* With its gates, a factor's table is several slabs, of which one is the table as given. */
static inline int slab_count(Kind kind) { return kind == BETWEEN ? 4 : kind == PLAIN ? 1 : 2; }
static inline int chosen_slab(Kind kind) { return kind & OPENS ? 1 : 0; }
enum { FORBIDDEN_SLAB = 2 }; /* chosen before this factor, and not after it */

#endif
