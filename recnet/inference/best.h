/* Max-product on a plan, in logs. Only the messages are kept: on the way back, one column of each clique is
 * worked out again, which is cheaper than finding every column's best row on the way in.
 *
 * Of equal rows the first wins. That alone would let a tie between a mixture's choices pick higher values, so a
 * plan with gates also carries ranks: the least sum of values among the best ways to each entry of a message. */
#ifndef RECNET_BEST_H
#define RECNET_BEST_H

#include "sum.h"

typedef struct {
    const double *logs;
    double *messages, *ranks, *spare, *table, *table_ranks;
    int64_t *columns; /* by clique: the column that the best assignment is in */
    Watch *watch;
} Best;

static inline const double *best_input(const Best *best, const Input *input) {
    if (input->kind == MESSAGE) return best->messages + input->start;
    return gated_logs(best->logs + input->start, input->kind, input->entries, best->spare);
}

static inline void rank_columns(const Best *best, const Clique *clique) {
    const int64_t columns = clique->columns;
    double *table = best->table_ranks, *ranks = best->ranks + clique->message;
    const double *message = best->messages + clique->message;
    for (int32_t row = 0; row < clique->rows; row++) table[row] = clique->vertex < 0 ? 0 : row;
    for (const Input *input = clique->inputs; input < clique->inputs + clique->unary; input++)
        if (input->kind == MESSAGE)
            for (int32_t row = 0; row < clique->rows; row++) table[row] += best->ranks[input->start + row];
    spread_rows(table, clique, best->watch);
    for (const Input *input = clique->inputs + clique->unary; input < clique->inputs + clique->input_count; input++)
        if (input->kind == MESSAGE) add_in(table, best->ranks + input->start, input->pattern, best->watch);
    fill_all(ranks, columns, INFINITY, best->watch);
    for (int64_t row = 0; row < clique->rows; row++)
        FOR_ALL(column, columns, best->watch) {
            const int64_t entry = row * columns + column;
            if (best->table[entry] == message[column] && table[entry] < ranks[column]) ranks[column] = table[entry];
        }
}

static inline void maximise(const Best *best, const Clique *clique) {
    const int64_t rows = clique->rows, columns = clique->columns;
    double *restrict table = best->table, *restrict message = best->messages + clique->message;
    fill(table, rows, 0);
    for (int32_t at = 0; at < clique->unary; at++) {
        const double *values = best_input(best, clique->inputs + at);
        for (int64_t row = 0; row < rows; row++) table[row] += values[row];
    }
    fill_all(message, columns, -INFINITY, best->watch);
    const Input *wide = clique->inputs + clique->unary;
    if (!best->ranks && clique->input_count == clique->unary + 1 && wide->pattern->is_identity) {
        /* One table is the whole clique, so it need not be copied. */
        const double *restrict values = best_input(best, wide);
        for (int64_t row = 0; row < rows; row++)
            raise_all(message, values + row * columns, columns, table[row], best->watch);
        return;
    }
    spread_rows(table, clique, best->watch);
    for (; wide < clique->inputs + clique->input_count; wide++)
        add_in(table, best_input(best, wide), wide->pattern, best->watch);
    for (int64_t row = 0; row < rows; row++) raise_all(message, table + row * columns, columns, 0, best->watch);
}

static inline int32_t best_row(const Best *best, const Clique *clique, int64_t column) {
    double *scores = best->table, *ranks = best->table_ranks;
    for (int32_t row = 0; row < clique->rows; row++) scores[row] = 0, ranks[row] = clique->vertex < 0 ? 0 : row;
    for (const Input *input = clique->inputs; input < clique->inputs + clique->input_count; input++) {
        int64_t first = input->pattern ? offset_of(input->pattern, column) : 0;
        int64_t step = input->pattern ? input->pattern->step : 1;
        const double *values = best_input(best, input);
        for (int32_t row = 0; row < clique->rows; row++) scores[row] += values[first + row * step];
        if (best->ranks && input->kind == MESSAGE)
            for (int32_t row = 0; row < clique->rows; row++)
                ranks[row] += best->ranks[input->start + first + row * step];
    }
    int32_t winner = 0;
    for (int32_t row = 1; row < clique->rows; row++)
        if (scores[row] > scores[winner] || (scores[row] == scores[winner] && ranks[row] < ranks[winner])) winner = row;
    return winner;
}

/* The log weight of the best assignment, whose values are all 0 unless it is finite. */
HOT static double best_structure(const Plan *plan, const double *logs, double *memory, int32_t *values, Watch *watch) {
    double *spare = memory + plan->message_entries + plan->count;
    Best best = {logs, memory, plan->has_gates ? spare + 3 * plan->widest : NULL,
                 spare, spare + plan->widest, spare + 2 * plan->widest, (int64_t *)(memory + plan->message_entries), watch};
    for (int32_t turn = 0; turn < plan->count; turn++) {
        spend_on(plan->cliques + turn, watch);
        maximise(&best, plan->cliques + turn);
        if (best.ranks) rank_columns(&best, plan->cliques + turn);
    }
    double total = best.messages[plan->message_entries - 1];
    if (!isfinite(total)) {
        memset(values, 0, sizeof(int32_t) * (size_t)plan->vertices);
        return total < 0 ? total : NAN;
    }
    best.columns[plan->count - 1] = 0;
    for (int32_t turn = plan->count; turn--;) {
        const Clique *clique = plan->cliques + turn;
        watch_spend(watch, clique->rows);
        int32_t row = best_row(&best, clique, best.columns[turn]);
        if (clique->vertex >= 0) values[clique->vertex] = row;
        int64_t entry = row * clique->columns + best.columns[turn];
        for (const Input *input = clique->inputs; input < clique->inputs + clique->input_count; input++)
            if (input->kind == MESSAGE)
                best.columns[input->sender] = input->pattern ? offset_of(input->pattern, entry) : row;
    }
    return total;
}

#endif
