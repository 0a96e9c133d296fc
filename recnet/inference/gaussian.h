/* Exact inference for Gaussian states: the square-root information filter and smoother, on any skeleton.
 *
 * Going up, each front takes the equations of its children and its factors, keeps those that start in its
 * pivot columns, and passes on the rest. Going down, it solves for those columns, and takes the equations back
 * out to find the derivatives of each factor's table. */
#ifndef RECNET_GAUSSIAN_H
#define RECNET_GAUSSIAN_H

#include "fronts.h"
#include "triangle.h"

typedef enum { LIKELIHOOD_ONLY, DERIVATIVES, SMOOTHED, FILTERED, ONE_STEP_AHEAD, DRAWN } Query;
typedef enum { SOLVED, NO_MEMORY, NO_DENSITY, NO_COVARIANCE } Verdict;

/* What a child passes up, or its parent passes down. */
typedef struct Message {
    struct Message *next_spare;
    int64_t size_class, rows;
    double log_density;
    double numbers[];
} Message;

typedef struct {
    /* The caller sets these. `means` and `spreads` are the results that `Gaussian` points into. */
    const Fronts *fronts;
    Query query;
    int64_t width, widest_front, widest_factor;
    bool has_common_states; /* whether there are states per structure, which all other factors then mention */
    double rounding;      /* the relative error of the tables */
    const double *tables; /* with the structure's shift */
    double *derivatives;  /* laid out like the tables */
    double *means, *spreads;
    double *log_evidence; /* by front: that of the evidence which a filtered or one-step query used */
    const double *noise;  /* by column: standard normals for a draw */

    double log_likelihood;
    int64_t failed; /* the factor that a verdict blames */

    Arena arena;
    Tape tape;
    Verdict verdict;
    int64_t first, last, first_column, *places, *order;
    Message **messages, *spare[64];
    double **pivot_rows, *rows, *covariance, *front_rows, *copied_rows, *mean, *joint;
    int64_t *passed; /* by front: how many rows it passed up */
    Smoothed smoothed;
} Solver;

static inline Message *new_message(Solver *solver, int64_t numbers) {
    int size_class = 64 - __builtin_clzll((uint64_t)numbers | 3);
    Message *message = solver->spare[size_class];
    if (message) solver->spare[size_class] = message->next_spare;
    else message = arena_take(&solver->arena, sizeof(Message) + (sizeof(double) << size_class));
    message->size_class = size_class;
    return message;
}

static inline void spare_message(Solver *solver, Message *message) {
    message->next_spare = solver->spare[message->size_class];
    solver->spare[message->size_class] = message;
}

static __attribute__((noreturn)) void fail(Solver *solver, Verdict verdict, const Gaussian *factor) {
    solver->verdict = verdict;
    solver->failed = factor - solver->fronts->factors;
    longjmp(*solver->arena.failure, 1);
}

static inline int64_t size_of(const Fronts *fronts, int64_t front) {
    return fronts->column_offsets[front + 1] - fronts->column_offsets[front];
}

static inline int64_t place_of(const Solver *solver, int64_t column) {
    return solver->places[column - solver->first_column];
}

static inline int64_t enter(Solver *solver, int64_t front) {
    const int64_t *columns = solver->fronts->columns + solver->fronts->column_offsets[front];
    const int64_t size = size_of(solver->fronts, front);
    for (int64_t j = 0; j < size; j++) solver->places[columns[j] - solver->first_column] = j;
    return size;
}

static inline const int64_t *separator_of(const Fronts *fronts, int64_t front) {
    return fronts->columns + fronts->column_offsets[front] + fronts->pivots[front];
}

static inline const double *observed_in(const Solver *solver, const Gaussian *factor) {
    return solver->tables + factor->table + (factor->slopes + 1) * factor->width;
}

/* The equation of one entry of a factor, in a front of n columns. An absent value counts as 0. */
static inline void equation(const Solver *solver, const Gaussian *factor, int64_t entry, int64_t n, double *row) {
    const int64_t width = factor->width;
    const double *number = solver->tables + factor->table + entry;
    for (int64_t j = 0; j < n; j++) row[j] = 0;
    for (const Span *span = solver->fronts->spans + factor->first_span;
         span < solver->fronts->spans + factor->last_span; span++)
        for (int64_t j = 0; j < span->size; j++, number += width) row[place_of(solver, span->first + j)] = *number;
    if (factor->own >= 0) row[place_of(solver, factor->own + entry)] -= 1;
    row[n] = (factor->own >= 0 || isnan(number[width]) ? 0 : number[width]) - *number;
    row[n + 1] = number[(2 + (factor->is_correlated ? entry : 0)) * width];
}

/* Put the equations of a correlated factor in `solver->rows`, those with values first, and give their number.
 * Each of those is taken out of all later ones until the noises are independent. That is an LDL factorisation,
 * whose L stays below the diagonal of `solver->covariance`; `solver->order` has each row's entry. */
static int64_t decorrelate(Solver *solver, const Gaussian *factor, int64_t n) {
    const int64_t width = factor->width;
    const double *observed = observed_in(solver, factor), *given = observed + width;
    int64_t present = 0, *order = solver->order;
    double *c = solver->covariance, *rows = solver->rows;
    for (int64_t entry = 0, absent = width; entry < width; entry++)
        order[factor->own >= 0 || !isnan(observed[entry]) ? present++ : --absent] = entry;
    for (int64_t i = 0; i < width; i++) {
        equation(solver, factor, order[i], n, rows + i * (n + 2));
        for (int64_t j = 0; j <= i; j++)
            c[i * width + j] = (given[order[i] * width + order[j]] + given[order[j] * width + order[i]]) / 2;
    }
    const double noise = 4 * (double)width * solver->rounding, slack = sqrt(noise);
    for (int64_t j = 0; j < width; j++) {
        const double whole = given[order[j] * (width + 1)], left = c[j * (width + 1)];
        if (left < -slack * whole) fail(solver, NO_COVARIANCE, factor);
        const double variance = rows[j * (n + 2) + n + 1] = left <= noise * whole ? 0 : left;
        if (j >= present) continue;
        for (int64_t i = width - 1; i > j; i--) {
            const double both = c[i * width + j], share = variance ? both / variance : 0;
            if (!variance && both * both > slack * whole * given[order[i] * (width + 1)])
                fail(solver, NO_COVARIANCE, factor);
            watch_spend(solver->arena.watch, width + n);
            for (int64_t k = j + 1; k <= i; k++) c[i * width + k] -= share * c[k * width + j];
            for (int64_t k = 0; k <= n; k++) rows[i * (n + 2) + k] -= share * rows[j * (n + 2) + k];
            c[i * width + j] = share;
        }
    }
    return present;
}

static inline void add_factor(Solver *solver, Triangle *triangle, const Gaussian *factor) {
    const int64_t n = triangle->size;
    if (factor->is_correlated) {
        for (int64_t i = 0, count = decorrelate(solver, factor, n); i < count; i++)
            add_row(triangle, solver->rows + i * (n + 2));
    } else {
        for (int64_t entry = 0; entry < factor->width; entry++) {
            if (factor->own < 0 && isnan(observed_in(solver, factor)[entry])) continue;
            equation(solver, factor, entry, n, solver->rows);
            add_row(triangle, solver->rows);
        }
    }
    if (triangle->is_degenerate) fail(solver, NO_DENSITY, factor);
}

/* Add an exact equation for each entry of a state that the data has. */
static inline void add_known_entries(Solver *solver, Triangle *triangle, const Gaussian *factor) {
    const double *observed = observed_in(solver, factor);
    for (int64_t entry = 0; entry < factor->width; entry++) {
        if (isnan(observed[entry])) continue;
        for (int64_t j = 0; j < triangle->size + 2; j++) solver->rows[j] = 0;
        solver->rows[place_of(solver, factor->own + entry)] = 1, solver->rows[triangle->size] = observed[entry];
        add_row(triangle, solver->rows);
    }
    if (triangle->is_degenerate) fail(solver, NO_DENSITY, factor);
}

/* A value that the data has stays as it is, free of rounding. */
static inline void keep_known_entries(Solver *solver, const Gaussian *factor) {
    const double *observed = observed_in(solver, factor);
    for (int64_t i = 0; i < factor->width; i++) {
        if (isnan(observed[i])) continue;
        solver->means[factor->mean + i] = observed[i];
        for (int64_t j = 0; j < factor->width && solver->query != DRAWN; j++)
            solver->spreads[factor->spread + i * factor->width + j] = 0,
                                               solver->spreads[factor->spread + j * factor->width + i] = 0;
    }
}

/* Report the moments of a factor's variable, given only the equations so far. */
static void report_so_far(Solver *solver, const Triangle *triangle, const Gaussian *factor) {
    const int64_t n = triangle->size, width = factor->width;
    for (int64_t i = 0; i < width; i++) {
        double *row = solver->rows + i * (n + 2);
        if (factor->own < 0) {
            equation(solver, factor, i, n, row);
            solver->means[factor->mean + i] = in_equations(triangle, row) + observed_in(solver, factor)[i - width];
            solver->spreads[factor->spread + i] = covariance_of(triangle, row, row) + row[n + 1];
            continue;
        }
        for (int64_t j = 0; j < n; j++) row[j] = j == place_of(solver, factor->own + i);
        solver->means[factor->mean + i] = in_equations(triangle, row);
        for (int64_t j = 0; j <= i; j++)
            solver->spreads[factor->spread + i * width + j] = solver->spreads[factor->spread + j * width + i] =
                covariance_of(triangle, row, solver->rows + j * (n + 2));
    }
    if (factor->own >= 0) keep_known_entries(solver, factor);
}

#define FOR_FACTORS(factor, fronts, front)                                                              \
    for (int64_t at_ = (fronts)->factor_offsets[front]; at_ < (fronts)->factor_offsets[(front) + 1]; at_++) \
        for (const Gaussian *factor = (fronts)->factors + (fronts)->members[at_]; factor; factor = NULL)

/* Report the states of a front, or its outputs. The states per structure have their factors in the last front,
 * so a copy of the triangle takes those in. */
static void report_front(Solver *solver, Triangle triangle, int64_t front, bool of_states) {
    const Fronts *fronts = solver->fronts;
    const int64_t n = triangle.size;
    if (solver->has_common_states && front != solver->last - 1 && n) {
        triangle.rows = memcpy(solver->copied_rows, triangle.rows, sizeof(double) * (size_t)(n * (n + 2)));
        FOR_FACTORS(factor, fronts, solver->last - 1) {
            if (factor->own < 0) continue;
            add_factor(solver, &triangle, factor);
            add_known_entries(solver, &triangle, factor);
        }
    }
    FOR_FACTORS(factor, fronts, front) if ((factor->own >= 0) == of_states) report_so_far(solver, &triangle, factor);
    solver->log_evidence[front] = triangle.log_density - log_determinant(&triangle, n);
}

static inline void go_up(Solver *solver, int64_t front) {
    const Fronts *fronts = solver->fronts;
    const int64_t n = enter(solver, front), pivots = fronts->pivots[front], left = n - pivots;
    Triangle triangle = {n, solver->front_rows, 0, false, solver->query == DERIVATIVES ? &solver->tape : NULL,
                         &solver->arena};
    for (int64_t j = 0; j < n; j++) triangle.rows[j * (n + 3)] = 0;
    for (int64_t at = fronts->child_offsets[front]; at < fronts->child_offsets[front + 1]; at++) {
        const int64_t child = fronts->children[at], size = size_of(fronts, child) - fronts->pivots[child];
        const int64_t *separator = separator_of(fronts, child);
        Message *message = solver->messages[child - solver->first];
        triangle.log_density += message->log_density;
        for (const double *row = message->numbers; row < message->numbers + message->rows * (size + 2); row += size + 2) {
            for (int64_t j = 0; j < n; j++) solver->rows[j] = 0;
            for (int64_t j = 0; j < size; j++) solver->rows[place_of(solver, separator[j])] = row[j];
            solver->rows[n] = row[size], solver->rows[n + 1] = row[size + 1];
            add_row(&triangle, solver->rows);
        }
        spare_message(solver, message);
        solver->messages[child - solver->first] = NULL;
        if (triangle.is_degenerate) {
            /* A front of a DAG may have no factor, but each has one below it or before it. */
            int64_t last = fronts->factor_offsets[child + 1] - 1;
            fail(solver, NO_DENSITY, fronts->factors + fronts->members[last]);
        }
    }
    FOR_FACTORS(factor, fronts, front) if (factor->own >= 0) add_factor(solver, &triangle, factor);
    if (solver->query == ONE_STEP_AHEAD) report_front(solver, triangle, front, false);
    FOR_FACTORS(factor, fronts, front) (factor->own < 0 ? add_factor : add_known_entries)(solver, &triangle, factor);
    if (solver->query == FILTERED) report_front(solver, triangle, front, true);

    Message *message = solver->messages[front - solver->first] = new_message(solver, left * (left + 2));
    message->log_density = triangle.log_density - log_determinant(&triangle, pivots);
    message->rows = 0;
    for (int64_t i = pivots; i < n; i++) {
        const double *slot = triangle.rows + i * (n + 2);
        if (slot[i] == 0) continue;
        double *row = message->numbers + message->rows++ * (left + 2);
        for (int64_t j = pivots; j < n + 2; j++) row[j - pivots] = j < i ? 0 : slot[j];
    }
    if (!solver->pivot_rows) return;
    /* After the pivot rows comes the slot of each row that was passed up. */
    double *kept = solver->pivot_rows[front - solver->first] = TAKE(&solver->arena, double, pivots * (n + 2) + message->rows);
    solver->passed[front - solver->first] = message->rows;
    for (int64_t i = 0; i < pivots; i++)
        for (int64_t j = 0; j < n + 2; j++) *kept++ = j < i ? 0 : triangle.rows[i * (n + 2) + j];
    for (int64_t i = pivots; i < n; i++)
        if (triangle.rows[i * (n + 3)] != 0) *kept++ = (double)i;
}

/* Report the moments of a factor's variable, from those of the front. An absent entry's take the present ones in. */
static void report_smoothed(Solver *solver, const Gaussian *factor, int64_t n) {
    const int64_t width = factor->width;
    if (factor->own >= 0) {
        for (int64_t i = 0; i < width; i++) {
            const int64_t place = place_of(solver, factor->own + i);
            solver->means[factor->mean + i] = solver->mean[place];
            for (int64_t j = 0; j < width && solver->query == SMOOTHED; j++) {
                const double both = solver->joint[place * n + place_of(solver, factor->own + j)];
                solver->spreads[factor->spread + i * width + j] = i == j && both < 0 ? 0 : both;
            }
        }
        keep_known_entries(solver, factor);
        return;
    }
    if (solver->query == DRAWN) return;
    const int64_t present = factor->is_correlated ? decorrelate(solver, factor, n) : width;
    for (int64_t i = 0; i < width; i++) {
        const int64_t entry = factor->is_correlated ? solver->order[i] : i;
        double *row = solver->rows + i * (n + 2), variance = 0;
        if (i < present) equation(solver, factor, entry, n, row);
        double mean = i < present ? observed_in(solver, factor)[entry - width] : -row[n];
        for (int64_t j = 0; j < n; j++) {
            if (row[j] == 0) continue;
            mean += row[j] * solver->mean[j];
            for (int64_t k = 0; k < n; k++) variance += row[j] * solver->joint[j * n + k] * row[k];
        }
        solver->means[factor->mean + entry] = mean;
        solver->spreads[factor->spread + entry] = (variance < 0 ? 0 : variance) + row[n + 1];
    }
}

/* Write the derivatives of one entry's mean, which is row `row` of the smoothed equations. */
static inline void differentiate_mean(Solver *solver, const Gaussian *factor, int64_t entry, int64_t row) {
    const Smoothed *rows = &solver->smoothed;
    double *number = solver->derivatives + factor->table + entry;
    for (const Span *span = solver->fronts->spans + factor->first_span;
         span < solver->fronts->spans + factor->last_span; span++)
        for (int64_t j = 0; j < span->size; j++, number += factor->width) {
            const int64_t place = place_of(solver, span->first + j);
            *number = rows->scores[row] * solver->mean[place] - rows->crossed[row * rows->columns + place];
        }
    *number = rows->scores[row];
}

static inline void differentiate_factor(Solver *solver, const Gaussian *factor, int64_t n) {
    Smoothed *rows = &solver->smoothed;
    const int64_t width = factor->width;
    const double *u = rows->scores + n, *information = rows->information + n * (rows->room + 1);
    double *spread = solver->derivatives + factor->table + (factor->slopes + 2) * width;
    if (!factor->is_correlated) {
        for (int64_t entry = width - 1; entry >= 0; entry--) {
            if (factor->own < 0 && isnan(observed_in(solver, factor)[entry])) continue;
            take_back(rows, &solver->tape, 1, solver->arena.watch);
            differentiate_mean(solver, factor, entry, n);
            spread[entry] = (*u * *u - *information) / 2;
        }
        return;
    }
    const int64_t count = decorrelate(solver, factor, n), *order = solver->order;
    take_back(rows, &solver->tape, count, solver->arena.watch);
    for (int64_t j = count - 1; j >= 0; j--)
        for (int64_t i = j + 1; i < count; i++) {
            watch_spend(solver->arena.watch, rows->count);
            undo_mixing(rows, n + j, n + i, (const double[]){1, 0, -solver->covariance[i * width + j], 1});
        }
    for (int64_t i = 0; i < count; i++) {
        differentiate_mean(solver, factor, order[i], n + i);
        for (int64_t j = 0; j < count; j++)
            spread[order[i] * width + order[j]] = (u[i] * u[j] - information[i * rows->room + j]) / 2;
    }
}

/* Begin the smoothed equations of a front, from what its parent found for the rows that it passed up. */
static inline void resume(Solver *solver, int64_t front, const double *from_parent) {
    Smoothed *rows = &solver->smoothed;
    const int64_t n = size_of(solver->fronts, front), pivots = solver->fronts->pivots[front];
    const int64_t passed = solver->passed[front - solver->first];
    const double *kept = solver->pivot_rows[front - solver->first], *slots = kept + pivots * (n + 2);
    rows->columns = n;
    for (int64_t i = 0; i < n; i++) {
        rows->scores[i] = 0;
        for (int64_t j = 0; j < n; j++) rows->information[i * rows->room + j] = rows->crossed[i * n + j] = 0;
    }
    for (int64_t i = 0; i < passed; i++) {
        const int64_t slot = (int64_t)slots[i];
        rows->scores[slot] = *from_parent++;
        for (int64_t j = 0; j < passed; j++) rows->information[slot * rows->room + (int64_t)slots[j]] = *from_parent++;
        for (int64_t j = pivots; j < n; j++) rows->crossed[slot * n + j] = *from_parent++;
    }
    for (int64_t i = 0; i < n; i++) {
        double *crossed = rows->crossed + i * n;
        for (int64_t j = (i < pivots ? i : pivots - 1); j >= 0; j--) {
            const double *row = kept + j * (n + 2);
            double total = i == j;
            watch_spend(solver->arena.watch, n);
            for (int64_t k = j + 1; k < (i < pivots ? i + 1 : n); k++) total -= row[k] * crossed[k];
            crossed[j] = total / row[j];
        }
    }
}

static inline void go_down(Solver *solver, int64_t front) {
    const Fronts *fronts = solver->fronts;
    const Query query = solver->query;
    const int64_t n = enter(solver, front), pivots = fronts->pivots[front], left = n - pivots;
    const double *kept = solver->pivot_rows[front - solver->first];
    double *mean = solver->mean, *joint = solver->joint;
    Message *message = solver->messages[front - solver->first];
    const double *given = message->numbers;
    for (int64_t i = pivots; i < n; i++) mean[i] = *given++;
    for (int64_t i = pivots; i < n && query == SMOOTHED; i++)
        for (int64_t j = pivots; j < n; j++) joint[i * n + j] = *given++;
    if (query == DERIVATIVES) resume(solver, front, given);
    spare_message(solver, message);
    watch_spend(solver->arena.watch, left * left);

    for (int64_t j = pivots - 1; j >= 0; j--) {
        const double *row = kept + j * (n + 2);
        double total = row[n];
        if (query == DRAWN) total += sqrt(row[n + 1]) * solver->noise[fronts->columns[fronts->column_offsets[front] + j]];
        for (int64_t k = j + 1; k < n; k++) total -= row[k] * mean[k];
        mean[j] = total / row[j];
        if (query != SMOOTHED) continue;
        double *own = joint + j * n, variance = row[n + 1] / row[j];
        for (int64_t i = j + 1; i < n; i++) own[i] = 0;
        for (int64_t k = j + 1; k < n; k++) {
            if (row[k] == 0) continue;
            watch_spend(solver->arena.watch, n);
            for (int64_t i = j + 1; i < n; i++) own[i] -= row[k] * joint[k * n + i];
        }
        for (int64_t i = j + 1; i < n; i++) joint[i * n + j] = own[i] /= row[j], variance -= row[i] * own[i];
        own[j] = variance / row[j];
    }

    const int64_t *members = fronts->members + fronts->factor_offsets[front];
    const int64_t count = fronts->factor_offsets[front + 1] - fronts->factor_offsets[front];
    for (int64_t at = count - 1; at >= 0; at--) {
        const Gaussian *factor = fronts->factors + members[at];
        if (query != DERIVATIVES) report_smoothed(solver, factor, n);
        else if (factor->own < 0) differentiate_factor(solver, factor, n);
        else
            for (int64_t entry = 0; entry < factor->width; entry++)
                if (!isnan(observed_in(solver, factor)[entry]))
                    take_back(&solver->smoothed, &solver->tape, 1, solver->arena.watch);
    }
    for (int64_t at = count - 1; at >= 0 && query == DERIVATIVES; at--)
        if (fronts->factors[members[at]].own >= 0) differentiate_factor(solver, fronts->factors + members[at], n);

    for (int64_t at = fronts->child_offsets[front + 1] - 1; at >= fronts->child_offsets[front]; at--) {
        const int64_t child = fronts->children[at], size = size_of(fronts, child) - fronts->pivots[child];
        const int64_t *separator = separator_of(fronts, child), passed = solver->passed[child - solver->first];
        double *number = (solver->messages[child - solver->first] = new_message(solver, 2 * size * (size + 1)))->numbers;
        for (int64_t i = 0; i < size; i++) *number++ = mean[place_of(solver, separator[i])];
        for (int64_t i = 0; i < size && query == SMOOTHED; i++)
            for (int64_t j = 0; j < size; j++)
                *number++ = joint[place_of(solver, separator[i]) * n + place_of(solver, separator[j])];
        if (query != DERIVATIVES) continue;
        Smoothed *rows = &solver->smoothed;
        take_back(rows, &solver->tape, passed, solver->arena.watch);
        for (int64_t i = n; i < n + passed; i++) {
            *number++ = rows->scores[i];
            for (int64_t j = n; j < n + passed; j++) *number++ = rows->information[i * rows->room + j];
            for (int64_t j = 0; j < size; j++) *number++ = rows->crossed[i * n + place_of(solver, separator[j])];
        }
    }
}

static void solve_fronts(Solver *solver, int64_t first, int64_t last) {
    Arena *arena = &solver->arena;
    const Query query = solver->query;
    const int64_t n = solver->widest_front, width = solver->widest_factor, room = n + (width > n ? width : n);
    const bool goes_down = query == DERIVATIVES || query == SMOOTHED || query == DRAWN;
    solver->first = first, solver->last = last, solver->first_column = first * solver->width, solver->tape.count = 0;
    memset(solver->spare, 0, sizeof solver->spare);
    solver->places = TAKE(arena, int64_t, (last - first) * solver->width);
    solver->messages = TAKE(arena, Message *, last - first);
    solver->pivot_rows = goes_down ? TAKE(arena, double *, last - first) : NULL;
    solver->passed = TAKE(arena, int64_t, goes_down * (last - first));
    solver->order = TAKE(arena, int64_t, width);
    solver->rows = TAKE(arena, double, width * (n + 2));
    solver->covariance = TAKE(arena, double, width * width);
    solver->joint = solver->front_rows = TAKE(arena, double, n * (n + 2));
    solver->copied_rows = TAKE(arena, double, solver->has_common_states * n * (n + 2));
    solver->mean = TAKE(arena, double, n);
    if (query == DERIVATIVES)
        solver->smoothed = (Smoothed){0, room, 0, TAKE(arena, double, room), TAKE(arena, double, room * room),
                                      TAKE(arena, double, room * n)};
    for (int64_t front = first; front < last; front++) go_up(solver, front);
    /* Only the roots still have their messages, which serve as empty ones on the way down. */
    solver->log_likelihood = 0;
    for (int64_t at = 0; at < last - first; at++)
        if (solver->messages[at]) solver->log_likelihood += solver->messages[at]->log_density;
    for (int64_t front = last - 1; front >= first && goes_down; front--) go_down(solver, front);
}

/* Answer the query on the structure that has the fronts from `first` to `last`. */
static Verdict solve_structure(Solver *solver, int64_t first, int64_t last, Watch *watch) {
    jmp_buf failure;
    solver->verdict = NO_MEMORY;
    if (setjmp(failure)) return solver->verdict;
    arena_clear(&solver->arena);
    arena_serve(&solver->arena, watch, &failure);
    solve_fronts(solver, first, last);
    return SOLVED;
}

static void solver_free(Solver *solver) {
    arena_free(&solver->arena);
    free(solver->tape.steps);
}

/* `find_columns`, which gives -2 if memory runs out or the watch stops. */
static int64_t plan_fronts(Fronts *fronts, int64_t count, int64_t columns, int64_t widest, Arena *arena, Watch *watch) {
    jmp_buf failure;
    if (setjmp(failure)) return -2;
    arena_serve(arena, watch, &failure);
    return find_columns(fronts, count, columns, widest, arena);
}

/* `order_nodes`, which gives -2 likewise. */
static int plan_order(const Gaussian *factors, int64_t factor_count, const Span *spans, int64_t first, int32_t count,
                      int64_t width, int64_t *ranks, int64_t *parents, Arena *arena, Watch *watch) {
    jmp_buf failure;
    if (setjmp(failure)) return -2;
    arena_clear(arena);
    arena_serve(arena, watch, &failure);
    return order_nodes(factors, factor_count, spans, first, count, width, ranks, parents, arena);
}

#endif
