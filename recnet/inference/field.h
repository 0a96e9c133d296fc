/* Coordinate ascent on the mean-field bound of one structure.
 *
 * A term of probability 0 is always skipped. So a log of -inf counts only where it is in the support, and an update
 * of a posterior whose bound is finite gives no probability to a value that would make it infinite. */
#ifndef RECNET_FIELD_H
#define RECNET_FIELD_H

#include "structure.h"
#include "tables.h"

typedef struct {
    Structure it;
    Buckets reads;    /* by vertex */
    int64_t *readers; /* by read: its factor */
    double *posterior;
    double *choices; /* by factor */
    double *scores, *spare;
    Watch *watch;
} Field;

static inline Field field_of(Structure it, double *posterior, Arena *arena) {
    Field field = {.it = it, .posterior = posterior, .watch = arena->watch};
    int64_t most_values = 0, most_entries = 0;
    field.reads = bucket_by(it.scopes, it.scope_starts[it.factors], 0, it.vertices, arena);
    field.readers = TAKE(arena, int64_t, it.scope_starts[it.factors]);
    field.choices = TAKE(arena, double, it.factors);
    fill(field.choices, it.factors, 1);
    for (int64_t factor = 0; factor < it.factors; factor++) {
        FOR_READS(read, &it, factor) field.readers[read] = factor;
        if (table_size(&it, factor) > most_entries) most_entries = table_size(&it, factor);
    }
    for (int64_t vertex = 0; vertex < it.vertices; vertex++)
        if (it.sizes[vertex] > most_values) most_values = it.sizes[vertex];
    field.scores = TAKE(arena, double, most_values);
    field.spare = TAKE(arena, double, 2 * most_entries);
    return field;
}

static inline double *posterior_of(const Field *field, int64_t vertex) {
    return field->posterior + field->it.value_starts[vertex];
}

/* A factor's expected log for each value of the vertex of the read `given`; one number if that is -1. */
static inline const double *expected_logs(const Field *field, int64_t factor, int64_t given) {
    const Structure *it = &field->it;
    const double *table = it->logs + it->table_starts[factor];
    int64_t entries = table_size(it, factor), read = it->scope_starts[factor], end = it->scope_starts[factor + 1];
    double *const halves[] = {field->spare, field->spare + entries};
    int half = 0;
    watch_spend(field->watch, entries);
    for (; read < end && read != given; read++, table = halves[half], half = !half) {
        const int32_t size = it->sizes[it->scopes[read]];
        const double *shares = posterior_of(field, it->scopes[read]);
        double *restrict out = halves[half];
        fill(out, entries /= size, 0);
        for (int32_t value = 0; value < size; value++)
            if (shares[value] > 0)
                for (int64_t at = 0; at < entries; at++) out[at] += shares[value] * table[value * entries + at];
    }
    for (; --end > read; table = halves[half], half = !half) {
        const int32_t size = it->sizes[it->scopes[end]];
        const double *shares = posterior_of(field, it->scopes[end]);
        double *restrict out = halves[half];
        fill(out, entries /= size, 0);
        for (int32_t value = 0; value < size; value++)
            if (shares[value] > 0)
                for (int64_t at = 0; at < entries; at++) out[at] += shares[value] * table[at * size + value];
    }
    return table;
}

static inline double *scores_of(const Field *field, int64_t vertex) {
    const int32_t size = field->it.sizes[vertex];
    fill(field->scores, size, 0);
    FOR_BUCKET(read, field->reads, vertex) {
        const double share = field->choices[field->readers[read]];
        if (share == 0) continue;
        const double *logs = expected_logs(field, field->readers[read], read);
        for (int32_t value = 0; value < size; value++) field->scores[value] += share * logs[value];
    }
    return field->scores;
}

/* Turn logs into a distribution, and give the log of their total. If that is -inf it is uniform. */
static inline double normalise_logs(double *logs, int64_t count) {
    double top = largest(logs, count), total = 0;
    if (top > -INFINITY) exponentiate(logs, logs, count, top);
    else fill(logs, count, 1);
    for (int64_t at = 0; at < count; at++) total += logs[at];
    for (int64_t at = 0; at < count; at++) logs[at] /= total;
    return top + log(total);
}

/* Give a group its best choices, and return its term of the bound with their entropy. */
static inline double choose(const Field *field, int64_t first, int64_t end) {
    if (end == first + 1) return *expected_logs(field, first, -1);
    for (int64_t factor = first; factor < end; factor++) field->choices[factor] = *expected_logs(field, factor, -1);
    return normalise_logs(field->choices + first, end - first);
}

static inline void choose_all(const Field *field) {
    for (int64_t first = 0, end; first < field->it.factors; first = end)
        if ((end = group_end(&field->it, first)) > first + 1) choose(field, first, end);
}

/* The bound under the best choices, which it leaves in place. */
static double bound_of(const Field *field) {
    long double bound = 0;
    for (int64_t first = 0, end; first < field->it.factors; first = end)
        bound += choose(field, first, end = group_end(&field->it, first));
    FOR_ALL(at, field->it.value_starts[field->it.vertices], field->watch)
        if (field->posterior[at] > 0) bound -= field->posterior[at] * log(field->posterior[at]);
    return (double)bound;
}

/* Sweep until the posterior stops moving. The bound is no test, since it is flat at a saddle that the
 * posterior is leaving. */
HOT static void ascend(const Field *field, int64_t sweeps, double tolerance) {
    for (double change = INFINITY; sweeps-- > 0 && change > tolerance;) {
        change = 0;
        choose_all(field);
        for (int64_t vertex = 0; vertex < field->it.vertices; vertex++) {
            double *scores = scores_of(field, vertex), *shares = posterior_of(field, vertex);
            if (!isfinite(normalise_logs(scores, field->it.sizes[vertex]))) continue;
            for (int32_t value = 0; value < field->it.sizes[vertex]; value++) {
                change = larger(change, fabs(scores[value] - shares[value]));
                shares[value] = scores[value];
            }
        }
    }
}

static void write_weights(const Field *field, double *weights) {
    const Structure *it = &field->it;
    for (int64_t factor = 0; factor < it->factors; factor++) {
        double *table = weights + it->table_starts[factor];
        int64_t done = 1;
        watch_spend(field->watch, table_size(it, factor));
        table[0] = field->choices[factor];
        for (int64_t read = it->scope_starts[factor + 1]; read-- > it->scope_starts[factor];) {
            const double *shares = posterior_of(field, it->scopes[read]);
            for (int32_t value = it->sizes[it->scopes[read]]; value--;)
                for (int64_t at = 0; at < done; at++) table[value * done + at] = shares[value] * table[at];
            done *= it->sizes[it->scopes[read]];
        }
    }
}

/* Each vertex's mode, and the log weight of them all under each mixture's heaviest factor. */
static double write_modes(const Field *field, int32_t *values) {
    const Structure *it = &field->it;
    for (int64_t vertex = 0; vertex < it->vertices; vertex++) {
        const double *shares = posterior_of(field, vertex);
        values[vertex] = 0;
        for (int32_t value = 1; value < it->sizes[vertex]; value++)
            if (shares[value] > shares[values[vertex]]) values[vertex] = value;
    }
    long double total = 0;
    for (int64_t factor = 0; factor < it->factors;) {
        double top = -INFINITY;
        for (int64_t end = group_end(it, factor); factor < end; factor++) {
            int64_t entry = 0;
            FOR_READS(read, it, factor) entry = entry * it->sizes[it->scopes[read]] + values[it->scopes[read]];
            top = larger(top, it->logs[it->table_starts[factor] + entry]);
        }
        total += top;
    }
    return (double)total;
}

#endif
