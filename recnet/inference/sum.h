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
    double *messages; /* in the outward pass, the separators' posteriors */
    double *floors;   /* by clique: its message's least positive entry, or 0 if the message is in logs */
    double *spare, *totals, *cliques;
    Watch *watch;
} Sum;

/* Lay a `Sum` out in `memory`, which has `plan->bytes` bytes. */
static inline Sum sum_in(const Plan *plan, const double *logs, double *memory, Watch *watch) {
    double *floors = memory + plan->message_entries, *spare = floors + plan->count;
    return (Sum){logs, memory, floors, spare, spare + plan->widest, spare + 2 * plan->widest, watch};
}

/* Charge the watch for a clique's short loops, which charge nothing themselves. */
static inline void spend_on(const Clique *clique, Watch *watch) {
    watch_spend(watch, clique->rows * clique->columns * (clique->input_count + 1));
}

/* Copy a value for each row along its row. The values are at the start of the table. */
static inline void spread_rows(double *table, const Clique *clique, Watch *watch) {
    if (clique->columns == 1) return;
    for (int64_t row = clique->rows; row--;) fill_all(table + row * clique->columns, clique->columns, table[row], watch);
}

static inline void sum_columns(double *restrict totals, const double *restrict table, const Clique *clique, Watch *watch) {
    const int64_t columns = clique->columns;
    FOR_ALL(column, columns, watch) totals[column] = table[column];
    for (int64_t row = 1; row < clique->rows; row++)
        FOR_ALL(column, columns, watch) totals[column] += table[row * columns + column];
}

static inline void scale_columns(double *restrict table, const double *restrict scales, const Clique *clique, Watch *watch) {
    const int64_t columns = clique->columns;
    for (int64_t row = 0; row < clique->rows; row++)
        FOR_ALL(column, columns, watch) table[row * columns + column] *= scales[column];
}

/* An input as scaled probabilities, or NULL if their product could underflow. Its least positive entry is
 * multiplied into `floor`, and the log of its scale is added to `scale`. */
static inline const double *scaled_input(const Sum *sum, const Input *input, double *floor, double *scale) {
    if (input->kind == MESSAGE)
        return (*floor *= sum->floors[input->sender]) > SAFE_PRODUCT ? sum->messages + input->start : NULL;
    const double *logs = sum->logs + input->start;
    double top = largest_of_all(logs, input->entries, sum->watch);
    double bottom = least_of_all(logs, input->entries, -INFINITY, sum->watch);
    if (input->kind != PLAIN) top = larger(top, 0), bottom = bottom < 0 ? bottom : 0;
    if (!isfinite(top) || bottom - top < LOG_TINY || (*floor *= exp(bottom - top)) <= SAFE_PRODUCT) return NULL;
    if (input->kind != PLAIN) fill_unchosen(sum->spare, input->kind, input->entries, exp(-top), 0);
    exponentiate_all(sum->spare + chosen_slab(input->kind) * input->entries, logs, input->entries, top, sum->watch);
    *scale += top;
    return sum->spare;
}

/* Collect a clique's inputs as scaled probabilities: fill the table, its columns' totals and the message, and
 * return the log of the message's scale, or NaN if it could underflow. `collect_logs` does the same in
 * logs. */
static inline double collect_scaled(const Sum *sum, const Clique *clique, double *table, double *message_floor) {
    double floor = 1, scale = 0;
    fill(table, clique->rows, 1);
    for (int32_t at = 0; at < clique->unary; at++) {
        const double *values = scaled_input(sum, clique->inputs + at, &floor, &scale);
        if (!values) return NAN;
        for (int32_t row = 0; row < clique->rows; row++) table[row] *= values[row];
    }
    spread_rows(table, clique, sum->watch);
    for (int32_t at = clique->unary; at < clique->input_count; at++) {
        const double *values = scaled_input(sum, clique->inputs + at, &floor, &scale);
        if (!values) return NAN;
        multiply_in(table, values, clique->inputs[at].pattern, sum->watch);
    }
    sum_columns(sum->totals, table, clique, sum->watch);
    double top = largest_of_all(sum->totals, clique->columns, sum->watch), *message = sum->messages + clique->message;
    if (top == 0) return -INFINITY;
    FOR_ALL(column, clique->columns, sum->watch) message[column] = sum->totals[column] / top;
    *message_floor = least_of_all(message, clique->columns, 0, sum->watch);
    return scale + log(top);
}

static inline const double *log_input(const Sum *sum, const Input *input) {
    if (input->kind != MESSAGE) return gated_logs(sum->logs + input->start, input->kind, input->entries, sum->spare);
    const double *message = sum->messages + input->start;
    if (sum->floors[input->sender] == 0) return message;
    FOR_ALL(at, input->entries, sum->watch)
        sum->spare[at] = message[at] > 0 ? log(message[at]) : -INFINITY;
    return sum->spare;
}

/* Bring the largest log to 0, and give what it was. */
static inline double lower(double *logs, int64_t count, Watch *watch) {
    double top = largest_of_all(logs, count, watch);
    if (isfinite(top))
        FOR_ALL(at, count, watch) logs[at] -= top;
    return top;
}

static inline double collect_logs(const Sum *sum, const Clique *clique, double *table, double *message_floor) {
    const int64_t rows = clique->rows, columns = clique->columns;
    long double scale = 0;
    fill(table, rows, 0);
    for (int32_t at = 0; at < clique->unary; at++) {
        const double *values = log_input(sum, clique->inputs + at);
        for (int64_t row = 0; row < rows; row++) table[row] += values[row];
        scale += lower(table, rows, sum->watch); /* a long sum would lose the differences between its rows */
    }
    spread_rows(table, clique, sum->watch);
    for (int32_t at = clique->unary; at < clique->input_count; at++) {
        add_in(table, log_input(sum, clique->inputs + at), clique->inputs[at].pattern, sum->watch);
        if (at % 8 == 7) scale += lower(table, rows * columns, sum->watch);
    }
    double *message = sum->messages + clique->message;
    fill_all(message, columns, -INFINITY, sum->watch);
    for (int64_t row = 0; row < rows; row++) raise_all(message, table + row * columns, columns, 0, sum->watch);
    for (int64_t row = 0; row < rows; row++)
        FOR_ALL(column, columns, sum->watch)
            table[row * columns + column] -= message[column] > -INFINITY ? message[column] : 0;
    double top = lower(message, columns, sum->watch);
    if (!isfinite(top)) return top;
    exponentiate_all(table, table, rows * columns, 0, sum->watch);
    sum_columns(sum->totals, table, clique, sum->watch);
    FOR_ALL(column, columns, sum->watch)
        if (sum->totals[column] > 0) message[column] += log(sum->totals[column]);
    scale += (long double)top + lower(message, columns, sum->watch);
    double bottom = least_of_all(message, columns, -INFINITY, sum->watch);
    *message_floor = bottom > LOG_SAFE_MESSAGE ? exp(bottom) : 0;
    if (*message_floor > 0) exponentiate_all(message, message, columns, 0, sum->watch);
    return (double)scale;
}

/* Run the inward pass. Return the log of the scale of the root's message, which is log Z if nothing is
 * kept. */
HOT static double sum_inward(const Plan *plan, const Sum *sum, bool for_outward) {
    long double total = 0;
    double *table = sum->cliques;
    for (int32_t turn = 0; turn < plan->count; turn++) {
        const Clique *clique = plan->cliques + turn;
        spend_on(clique, sum->watch);
        double scale = collect_scaled(sum, clique, table, sum->floors + turn);
        if (isnan(scale)) scale = collect_logs(sum, clique, table, sum->floors + turn);
        if (!isfinite(scale)) return are_logs(sum->logs, plan->table_entries, sum->watch) ? scale : NAN;
        total += scale;
        if (!for_outward) continue;
        FOR_PIECES(from, size, clique->columns, sum->watch) invert(sum->totals + from, size);
        scale_columns(table, sum->totals, clique, sum->watch);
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
        fill_all(out, has_gates ? slab_count(input->kind) * input->entries : input->entries, 0, sum->watch);
        add_out(table, out, input->pattern, sum->watch);
        posterior = out;
    }
    posterior += chosen_slab(input->kind) * input->entries;
    if (posterior != target) copy_all(target, posterior, input->entries, sum->watch);
}

/* Run the outward pass, after an inward pass with a finite result. It leaves the posterior of the kept
 * vertices in the root's message, and does not write their marginals. `weights` may be NULL. */
HOT static void sum_outward(const Plan *plan, const Sum *sum, double *weights, double *marginals) {
    const Clique *root = plan->cliques + plan->count - 1;
    double *joint = sum->messages + root->message, *table = sum->cliques;
    if (sum->floors[plan->count - 1] == 0) exponentiate_all(joint, joint, root->columns, 0, sum->watch);
    const double total = total_of(joint, root->columns);
    FOR_ALL(column, root->columns, sum->watch) joint[column] /= total;
    for (int32_t turn = 0; turn < plan->count; turn++)
        table += plan->cliques[turn].rows * plan->cliques[turn].columns;

    for (int32_t turn = plan->count; turn--;) {
        const Clique *clique = plan->cliques + turn;
        const int64_t columns = clique->columns;
        double *separator = sum->messages + clique->message;
        table -= clique->rows * columns;
        spend_on(clique, sum->watch);
        FOR_ALL(column, columns, sum->watch)
            separator[column] = separator[column] > TINY ? separator[column] : 0;
        scale_columns(table, separator, clique, sum->watch);
        for (int64_t row = 0; row < clique->rows; row++) {
            watch_piece(sum->watch, columns);
            sum->totals[row] = total_of(table + row * columns, columns);
        }
        if (clique->vertex >= 0)
            memcpy(marginals + clique->marginal, sum->totals, sizeof(double) * (size_t)clique->rows);
        for (int32_t at = 0; at < clique->input_count; at++) hand_out(sum, clique->inputs + at, table, weights);
    }
}

/* Return log Z, and write the weights and marginals unless they are NULL. */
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
