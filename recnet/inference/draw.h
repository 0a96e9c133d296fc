/* A draw from the posterior. The inward pass leaves each clique as its variable's distribution given its
 * separator, so on the way back each variable is drawn from one column. */
#ifndef RECNET_DRAW_H
#define RECNET_DRAW_H

#include "sum.h"

/* The next number of the SplitMix64 stream that began at a key, strictly between 0 and 1. */
static inline double next_uniform(uint64_t *key) {
    uint64_t x = *key += 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return ((double)((x ^ (x >> 31)) >> 12) + 0.5) * 0x1p-52;
}

static inline int32_t drawn_row(const double *column, const Clique *clique, uint64_t *key) {
    double total = 0, below = column[0];
    for (int32_t row = 0; row < clique->rows; row++) total += column[row * clique->columns];
    /* The sums rise as they did above, so a row whose weight is zero is never the first to reach the mark. */
    const double mark = next_uniform(key) * total;
    int32_t row = 0;
    while (below < mark && row + 1 < clique->rows) below += column[++row * clique->columns];
    return row;
}

/* Return log Z. The values are all 0 unless it is finite. */
static double draw_structure(const Plan *plan, const double *logs, double *memory, uint64_t key, int32_t *values,
                             Watch *watch) {
    Sum sum = sum_in(plan, logs, memory, watch);
    const double total = sum_inward(plan, &sum, true);
    if (!isfinite(total)) {
        memset(values, 0, sizeof(int32_t) * (size_t)plan->vertices);
        return total;
    }
    /* The floors have served, and now hold the column that each clique's separator has drawn. */
    double *columns = sum.floors;
    const double *table = sum.cliques;
    for (int32_t turn = 0; turn < plan->count; turn++) table += plan->cliques[turn].rows * plan->cliques[turn].columns;
    columns[plan->count - 1] = 0;
    for (int32_t turn = plan->count; turn--;) {
        const Clique *clique = plan->cliques + turn;
        const int64_t column = (int64_t)columns[turn];
        table -= clique->rows * clique->columns;
        watch_spend(watch, clique->rows);
        const int32_t row = drawn_row(table + column, clique, &key);
        if (clique->vertex >= 0) values[clique->vertex] = row;
        for (const Input *input = clique->inputs; input < clique->inputs + clique->input_count; input++)
            if (input->kind == MESSAGE)
                columns[input->sender] = (double)(input->pattern ? offset_of(input->pattern, row * clique->columns + column) : row);
    }
    return total;
}

#endif
