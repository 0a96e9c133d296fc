/* Sum-product on a plan.
 *
 * Inwards, every input is scaled to a maximum of 1, and its least positive entry is known. If the product of
 * those is a normal number, no entry of the clique can underflow, and it is a plain product. Otherwise that clique
 * is worked out in logs, and its message stays in logs for as long as its range needs them.
 *
 * Each clique is left as its variable's distribution given its separator. So the outward pass deals only in
 * posterior probabilities, where what underflows is negligible. */
#ifndef RECNET_SUM_H
#define RECNET_SUM_H

#include "plan.h"
#include "tables.h"

#define SAFE_PRODUCT 1e-280
#define LOG_SAFE_MESSAGE (-300.0)

typedef struct {
    const double *logs;
    double *messages; /* outwards, the separators' posteriors */
    double *floors;   /* by clique: its message's least positive entry, or 0 if the message is in logs */
    double *spare, *totals, *cliques;
    Watch *watch;
} Sum;

/* `memory` has `plan->bytes` bytes. */
static inline Sum sum_in(const Plan *plan, const double *logs, double *memory, Watch *watch) {
    double *floors = memory + plan->message_entries, *spare = floors + plan->count;
    return (Sum){logs, memory, floors, spare, spare + plan->widest, spare + 2 * plan->widest, watch};
}

/* Before a pass or two over a clique's table. */
static inline void spend_on(const Clique *clique, Watch *watch) { watch_spend(watch, clique->rows * clique->columns); }

/* Copy a value for each row along its row. The values are at the start of the table. */
static inline void spread_rows(double *table, const Clique *clique) {
    if (clique->columns == 1) return;
    for (int64_t row = clique->rows; row--;) fill(table + row * clique->columns, clique->columns, table[row]);
}

static inline void sum_columns(double *restrict totals, const double *restrict table, const Clique *clique) {
    const int64_t columns = clique->columns;
    for (int64_t column = 0; column < columns; column++) totals[column] = table[column];
    for (int64_t row = 1; row < clique->rows; row++)
        for (int64_t column = 0; column < columns; column++) totals[column] += table[row * columns + column];
}

static inline void scale_columns(double *restrict table, const double *restrict scales, const Clique *clique) {
    const int64_t columns = clique->columns;
    for (int64_t row = 0; row < clique->rows; row++)
        for (int64_t column = 0; column < columns; column++) table[row * columns + column] *= scales[column];
}

/* An input in plain numbers, with its floor and scale folded into `floor` and `scale`; NULL if that is unsafe. */
static inline const double *scaled_input(const Sum *sum, const Input *input, double *floor, double *scale) {
    if (input->kind == MESSAGE)
        return (*floor *= sum->floors[input->sender]) > SAFE_PRODUCT ? sum->messages + input->start : NULL;
    const double *logs = sum->logs + input->start;
    double top = largest(logs, input->entries), bottom = least_above(logs, input->entries, -INFINITY);
    if (input->kind != PLAIN) top = larger(top, 0), bottom = bottom < 0 ? bottom : 0;
    if (!isfinite(top) || bottom - top < LOG_TINY || (*floor *= exp(bottom - top)) <= SAFE_PRODUCT) return NULL;
    if (input->kind != PLAIN) fill_unchosen(sum->spare, input->kind, input->entries, exp(-top), 0);
    exponentiate(sum->spare + chosen_slab(input->kind) * input->entries, logs, input->entries, top);
    *scale += top;
    return sum->spare;
}

/* Both ways to collect fill the table, its columns' totals and the message, and give the log of its scale.
 * This one gives NaN if it is unsafe. */
static inline double collect_scaled(const Sum *sum, const Clique *clique, double *table, double *message_floor) {
    double floor = 1, scale = 0;
    fill(table, clique->rows, 1);
    for (int32_t at = 0; at < clique->unary; at++) {
        const double *values = scaled_input(sum, clique->inputs + at, &floor, &scale);
        if (!values) return NAN;
        for (int32_t row = 0; row < clique->rows; row++) table[row] *= values[row];
    }
    spread_rows(table, clique);
    for (int32_t at = clique->unary; at < clique->input_count; at++) {
        const double *values = scaled_input(sum, clique->inputs + at, &floor, &scale);
        if (!values) return NAN;
        spend_on(clique, sum->watch);
        multiply_in(table, values, clique->inputs[at].pattern);
    }
    spend_on(clique, sum->watch);
    sum_columns(sum->totals, table, clique);
    double top = largest(sum->totals, clique->columns), *message = sum->messages + clique->message;
    if (top == 0) return -INFINITY;
    for (int64_t column = 0; column < clique->columns; column++) message[column] = sum->totals[column] / top;
    *message_floor = least_above(message, clique->columns, 0);
    return scale + log(top);
}

static inline const double *log_input(const Sum *sum, const Input *input) {
    if (input->kind != MESSAGE) return gated_logs(sum->logs + input->start, input->kind, input->entries, sum->spare);
    const double *message = sum->messages + input->start;
    if (sum->floors[input->sender] == 0) return message;
    for (int64_t at = 0; at < input->entries; at++)
        watch_spend(sum->watch, 1), sum->spare[at] = message[at] > 0 ? log(message[at]) : -INFINITY;
    return sum->spare;
}

/* Bring the largest log to 0, and give what it was. */
static inline double lower(double *logs, int64_t count) {
    double top = largest(logs, count);
    if (isfinite(top))
        for (int64_t at = 0; at < count; at++) logs[at] -= top;
    return top;
}

static inline double collect_logs(const Sum *sum, const Clique *clique, double *table, double *message_floor) {
    const int64_t rows = clique->rows, columns = clique->columns;
    long double scale = 0;
    fill(table, rows, 0);
    for (int32_t at = 0; at < clique->unary; at++) {
        const double *values = log_input(sum, clique->inputs + at);
        for (int64_t row = 0; row < rows; row++) table[row] += values[row];
        scale += lower(table, rows); /* a long sum would lose the differences between its rows */
    }
    spread_rows(table, clique);
    for (int32_t at = clique->unary; at < clique->input_count; at++) {
        spend_on(clique, sum->watch);
        add_in(table, log_input(sum, clique->inputs + at), clique->inputs[at].pattern);
        if (at % 8 == 7) scale += lower(table, rows * columns);
    }
    double *message = sum->messages + clique->message;
    spend_on(clique, sum->watch);
    fill(message, columns, -INFINITY);
    for (int64_t row = 0; row < rows; row++) raise_to(message, table + row * columns, columns, 0);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            table[row * columns + column] -= message[column] > -INFINITY ? message[column] : 0;
    double top = lower(message, columns);
    if (!isfinite(top)) return top;
    spend_on(clique, sum->watch);
    exponentiate(table, table, rows * columns, 0);
    spend_on(clique, sum->watch);
    sum_columns(sum->totals, table, clique);
    for (int64_t column = 0; column < columns; column++)
        if (sum->totals[column] > 0) watch_spend(sum->watch, 1), message[column] += log(sum->totals[column]);
    scale += (long double)top + lower(message, columns);
    double bottom = least_above(message, columns, -INFINITY);
    *message_floor = bottom > LOG_SAFE_MESSAGE ? exp(bottom) : 0;
    if (*message_floor > 0) exponentiate(message, message, columns, 0);
    return (double)scale;
}

/* The log of the scale of the root's message, which is log Z if nothing is kept. */
HOT static double sum_inward(const Plan *plan, const Sum *sum, bool for_outward) {
    long double total = 0;
    double *table = sum->cliques;
    for (int32_t turn = 0; turn < plan->count; turn++) {
        const Clique *clique = plan->cliques + turn;
        double scale = collect_scaled(sum, clique, table, sum->floors + turn);
        if (isnan(scale)) scale = collect_logs(sum, clique, table, sum->floors + turn);
        if (!isfinite(scale)) return are_logs(sum->logs, plan->table_entries, sum->watch) ? scale : NAN;
        total += scale;
        if (!for_outward) continue;
        spend_on(clique, sum->watch);
        invert(sum->totals, clique->columns);
        scale_columns(table, sum->totals, clique);
        table += clique->rows * clique->columns;
    }
    return (double)total;
}

static inline void hand_out(const Sum *sum, const Input *input, const double *table, double *weights) {
    if (input->kind != MESSAGE && !weights) return;
    double *target = (input->kind == MESSAGE ? sum->messages : weights) + input->start;
    const bool has_gates = input->kind & BETWEEN;
    const double *posterior = sum->totals;
    if (input->pattern && input->pattern->is_identity) {
        posterior = table;
    } else if (input->pattern) {
        double *out = has_gates ? sum->spare : target;
        fill(out, has_gates ? slab_count(input->kind) * input->entries : input->entries, 0);
        add_out(table, out, input->pattern);
        posterior = out;
    }
    posterior += chosen_slab(input->kind) * input->entries;
    if (posterior != target) memcpy(target, posterior, sizeof(double) * (size_t)input->entries);
}

/* After a finite inward pass. It leaves the posterior of the kept vertices in the root's message, and does not
 * write their marginals. `weights` may be NULL. */
HOT static void sum_outward(const Plan *plan, const Sum *sum, double *weights, double *marginals) {
    const Clique *root = plan->cliques + plan->count - 1;
    double *joint = sum->messages + root->message, *table = sum->cliques;
    if (sum->floors[plan->count - 1] == 0) exponentiate(joint, joint, root->columns, 0);
    const double total = total_of(joint, root->columns);
    for (int64_t column = 0; column < root->columns; column++) joint[column] /= total;
    for (int32_t turn = 0; turn < plan->count; turn++)
        table += plan->cliques[turn].rows * plan->cliques[turn].columns;

    for (int32_t turn = plan->count; turn--;) {
        const Clique *clique = plan->cliques + turn;
        const int64_t columns = clique->columns;
        double *separator = sum->messages + clique->message;
        table -= clique->rows * columns;
        spend_on(clique, sum->watch);
        for (int64_t column = 0; column < columns; column++)
            separator[column] = separator[column] > TINY ? separator[column] : 0;
        scale_columns(table, separator, clique);
        for (int64_t row = 0; row < clique->rows; row++) sum->totals[row] = total_of(table + row * columns, columns);
        if (clique->vertex >= 0)
            memcpy(marginals + clique->marginal, sum->totals, sizeof(double) * (size_t)clique->rows);
        for (int32_t at = 0; at < clique->input_count; at++)
            spend_on(clique, sum->watch), hand_out(sum, clique->inputs + at, table, weights);
    }
}

/* log Z; and unless they are NULL, the weights and marginals. */
static inline double sum_structure(const Plan *plan, const double *logs, double *memory, double *weights, double *marginals,
                                   Watch *watch) {
    Sum sum = sum_in(plan, logs, memory, watch);
    double total = sum_inward(plan, &sum, marginals != NULL);
    if (!marginals) return total;
    if (isfinite(total)) {
        sum_outward(plan, &sum, weights, marginals);
    } else {
        fill_all(weights, plan->table_entries, total < 0 ? 0 : NAN, watch);
        fill_all(marginals, plan->marginal_entries, total < 0 ? 0 : NAN, watch);
    }
    return total;
}

#endif
