/* The derivatives of log Z in the entries that are zero, of which the posterior weights say nothing.
 *
 * Both passes are in logs, since such a derivative has no bound. An entry of a clique is kept as the product of its
 * inputs that are not zero, and the count of those that are. So any one input can be left out of it. */
#ifndef RECNET_SLOPES_H
#define RECNET_SLOPES_H

#include "sum.h"

typedef struct {
    const double *logs;
    double *messages; /* in the outward pass, the logs of the derivatives in the messages */
    double *scales;   /* by clique: what was taken off its message's logs */
    double *products, *zeros, *terms, *spare, *totals;
    Watch *watch;
} Slopes;

static inline int64_t slope_room(const Plan *plan) { return plan->message_entries + plan->count + 5 * plan->widest; }

static inline Slopes slopes_in(const Plan *plan, const double *logs, double *memory, Watch *watch) {
    double *scales = memory + plan->message_entries, *work = scales + plan->count;
    const int64_t n = plan->widest;
    return (Slopes){logs, memory, scales, work, work + n, work + 2 * n, work + 3 * n, work + 4 * n, watch};
}

/* Like `FOR_MATCHES`, but it also takes an input that reads only the clique's own variable. It needs `slopes`
 * in scope. */
#define FOR_ENTRIES(clique, input, statement)                                                 \
    do {                                                                                      \
        if ((input)->pattern) FOR_MATCHES((input)->pattern, false, slopes->watch, statement); \
        else                                                                                  \
            for (int64_t offset = 0, entry = 0; offset < (clique)->rows; offset++)            \
                FOR_ALL(column_, (clique)->columns, slopes->watch) (statement), entry++;      \
    } while (0)

static inline const double *logs_of(const Slopes *slopes, const Input *input) {
    if (input->kind == MESSAGE) return slopes->messages + input->start;
    return gated_logs(slopes->logs + input->start, input->kind, input->entries, slopes->spare);
}

static inline void multiply_inputs(const Slopes *slopes, const Clique *clique) {
    double *restrict products = slopes->products, *restrict zeros = slopes->zeros;
    spend_on(clique, slopes->watch);
    fill_all(products, clique->rows * clique->columns, 0, slopes->watch);
    fill_all(zeros, clique->rows * clique->columns, 0, slopes->watch);
    for (const Input *input = clique->inputs; input < clique->inputs + clique->input_count; input++) {
        const double *logs = logs_of(slopes, input);
        FOR_ENTRIES(clique, input,
                    logs[offset] == -INFINITY ? (zeros[entry] += 1) : (products[entry] += logs[offset]));
    }
}

/* Finish a log-sum-exp: add to each of `tops` the log of its total, which is relative to that top. */
static inline void add_logs(double *tops, const double *totals, int64_t count, Watch *watch) {
    FOR_ALL(at, count, watch)
        if (totals[at] > 1) tops[at] += log(totals[at]);
}

static inline double below_top(double term, double top) { return term > -INFINITY ? term - top : -INFINITY; }

/* Compute a clique's message, and return the log of its scale. */
static inline double send_inward(const Slopes *slopes, const Clique *clique) {
    const int64_t rows = clique->rows, columns = clique->columns;
    double *message = slopes->messages + clique->message, *terms = slopes->terms;
    multiply_inputs(slopes, clique);
    FOR_ALL(at, rows * columns, slopes->watch) terms[at] = slopes->zeros[at] ? -INFINITY : slopes->products[at];
    fill_all(message, columns, -INFINITY, slopes->watch);
    for (int64_t row = 0; row < rows; row++) raise_all(message, terms + row * columns, columns, 0, slopes->watch);
    for (int64_t row = 0; row < rows; row++)
        FOR_ALL(column, columns, slopes->watch)
            terms[row * columns + column] = below_top(terms[row * columns + column], message[column]);
    exponentiate_all(terms, terms, rows * columns, 0, slopes->watch);
    sum_columns(slopes->totals, terms, clique, slopes->watch);
    add_logs(message, slopes->totals, columns, slopes->watch);
    return lower(message, columns, slopes->watch);
}

/* Sum the clique without one input into that input's shape. The result lasts until the next call. */
static inline const double *leave_out(const Slopes *slopes, const Clique *clique, const Input *input) {
    const double *logs = logs_of(slopes, input), *products = slopes->products, *zeros = slopes->zeros;
    const int64_t count = input->entries * (input->kind == MESSAGE ? 1 : slab_count(input->kind));
    double *terms = slopes->terms, *tops = slopes->spare, *totals = slopes->totals;
    FOR_ENTRIES(clique, input,
                terms[entry] = logs[offset] == -INFINITY ? (zeros[entry] == 1 ? products[entry] : -INFINITY)
                                                         : (zeros[entry] ? -INFINITY : products[entry] - logs[offset]));
    if (input->pattern ? input->pattern->is_identity : clique->columns == 1) return terms;
    fill_all(tops, count, -INFINITY, slopes->watch);
    FOR_ENTRIES(clique, input, tops[offset] = terms[entry] > tops[offset] ? terms[entry] : tops[offset]);
    FOR_ENTRIES(clique, input, terms[entry] = below_top(terms[entry], tops[offset]));
    exponentiate_all(terms, terms, clique->rows * clique->columns, 0, slopes->watch);
    fill_all(totals, count, 0, slopes->watch);
    FOR_ENTRIES(clique, input, totals[offset] += terms[entry]);
    add_logs(tops, totals, count, slopes->watch);
    return tops;
}

static inline bool any_wanted(const unsigned char *wanted, int64_t count) { return memchr(wanted, 1, (size_t)count); }

/* Write the log of the derivative at each entry that is `wanted`. The rest of `out`, and all of it for an impossible
 * structure, is left as it is. `memory` has `slope_room` numbers, and the plan keeps no vertex. */
HOT static void slopes_of_structure(const Plan *plan, const double *logs, const unsigned char *wanted, double *memory,
                                    double *out, Watch *watch) {
    if (!any_wanted(wanted, plan->table_entries) || !are_logs(logs, plan->table_entries, watch)) return;
    const Slopes slopes = slopes_in(plan, logs, memory, watch);
    for (int32_t turn = 0; turn < plan->count; turn++)
        if (!isfinite(slopes.scales[turn] = send_inward(&slopes, plan->cliques + turn))) return;

    /* The root's message is now 1, and so is the derivative in it. */
    for (int32_t turn = plan->count; turn--;) {
        const Clique *clique = plan->cliques + turn;
        const double *derivatives = slopes.messages + clique->message;
        multiply_inputs(&slopes, clique);
        for (int64_t row = 0; row < clique->rows; row++)
            FOR_ALL(column, clique->columns, watch)
                slopes.products[row * clique->columns + column] += derivatives[column] - slopes.scales[turn];
        for (const Input *input = clique->inputs; input < clique->inputs + clique->input_count; input++) {
            if (input->kind == MESSAGE) {
                copy_all(slopes.messages + input->start, leave_out(&slopes, clique, input), input->entries, watch);
            } else if (any_wanted(wanted + input->start, input->entries)) {
                const double *found = leave_out(&slopes, clique, input) + chosen_slab(input->kind) * input->entries;
                FOR_ALL(at, input->entries, watch)
                    if (wanted[input->start + at]) out[input->start + at] = found[at];
            }
        }
    }
}

#endif
