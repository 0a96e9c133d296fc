/* Exact inference for Gaussian states: the square-root information filter and two-filter smoother, on any skeleton.
 *
 * Going up, each front takes the equations of its children and its factors, eliminates its pivot columns, and
 * passes on the rest. Going down, it passes each child the equations of everything outside that child's
 * subtree. A front that has both knows its posterior. Solving each front from its parent's solution would be
 * quicker, but along exact equations that amplifies rounding without bound, as in a moving average. */
#ifndef RECNET_GAUSSIAN_H
#define RECNET_GAUSSIAN_H

#include "fronts.h"
#include "triangle.h"

typedef enum { LIKELIHOOD_ONLY, DERIVATIVES, SMOOTHED, FILTERED, ONE_STEP_AHEAD, DRAWN } Query;
typedef enum { SOLVED, NO_MEMORY, NO_DENSITY, NO_COVARIANCE } Verdict;

/* The equations over `size` columns that a child passes up, or its parent passes down. */
typedef struct Message {
    struct Message *next_spare;
    int64_t size_class, size;
    double log_density;
    int64_t columns[]; /* the rows follow, each from its slot's column on */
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
    const double *noise;  /* laid out like the means: standard normals for a draw */

    double log_likelihood;
    int64_t failed; /* the factor that a verdict blames */

    Arena arena;
    Tape tape;
    Verdict verdict;
    int64_t first, last, first_column, *places, *order;
    Message **up, **down, *spare[64];
    double *rows, *covariance, *front_rows, *copied_rows, *sizes, *mean;
    int64_t *ordered;
    Smoothed smoothed;
} Solver;

static inline Message *new_message(Solver *solver, int64_t size) {
    const int64_t numbers = size * (size + 7) / 2;
    int size_class = 64 - __builtin_clzll((uint64_t)numbers | 3);
    Message *message = solver->spare[size_class];
    if (message) solver->spare[size_class] = message->next_spare;
    else message = arena_take(&solver->arena, sizeof(Message) + (sizeof(double) << size_class));
    message->size_class = size_class, message->size = size;
    return message;
}

static inline void spare_message(Solver *solver, Message *message) {
    if (!message) return;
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

static inline const int64_t *columns_of(const Fronts *fronts, int64_t front) {
    return fronts->columns + fronts->column_offsets[front];
}

/* An empty triangle over these columns. There is one at a time. */
static inline Triangle begin(Solver *solver, const int64_t *columns, int64_t n) {
    for (int64_t j = 0; j < n; j++) {
        solver->places[columns[j] - solver->first_column] = j;
        solver->front_rows[j * (n + 3)] = 0;
    }
    return (Triangle){n, solver->front_rows, solver->sizes, 0, false, NULL, &solver->arena};
}

/* The equations that are left of a triangle over `columns` once the first `pivots` are integrated out. */
static inline Message *marginal(Solver *solver, const Triangle *triangle, const int64_t *columns, int64_t pivots) {
    const int64_t n = triangle->size;
    Message *message = new_message(solver, n - pivots);
    double *number = (double *)(message->columns + message->size);
    for (int64_t i = pivots; i < n; i++) {
        const double *slot = triangle->rows + i * (n + 2);
        message->columns[i - pivots] = columns[i];
        watch_spend(solver->arena.watch, n);
        for (int64_t j = i; j < n + 2; j++) *number++ = slot[i] == 0 ? 0 : slot[j];
    }
    return message;
}

/* The last rows go first. Those that gain a column before their own then fill in nothing else. */
static inline void add_message(Solver *solver, Triangle *triangle, const Message *message) {
    const int64_t n = triangle->size, size = message ? message->size : 0;
    for (int64_t i = size - 1; i >= 0; i--) {
        const double *row = (const double *)(message->columns + size) + i * (size + 2) - i * (i + 1) / 2;
        if (row[i] == 0) continue;
        for (int64_t j = 0; j < n; j++) solver->rows[j] = 0;
        for (int64_t j = i; j < size; j++) solver->rows[place_of(solver, message->columns[j])] = row[j];
        solver->rows[n] = row[size], solver->rows[n + 1] = row[size + 1];
        add_row(triangle, solver->rows);
    }
}

/* The message that the child at this place in `children` passes up. */
static inline Message **from_child(const Solver *solver, int64_t at) {
    return solver->up + solver->fronts->children[at] - solver->first;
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
            for (int64_t k = 0; k <= n; k++) {
                double *entry = rows + i * (n + 2) + k;
                const double rest = *entry - share * rows[j * (n + 2) + k];
                *entry = k < n ? cancelled(rest, *entry) : rest;
            }
            c[i * width + j] = share;
        }
    }
    return present;
}

/* Add the equation of a factor's entry. With its noise drawn, the posterior mean is a draw from the posterior
 * (Durbin and Koopman, 2002). */
static inline void add_entry(Solver *solver, Triangle *triangle, const Gaussian *factor, int64_t entry, double *row) {
    if (solver->query == DRAWN) row[triangle->size] += sqrt(row[triangle->size + 1]) * solver->noise[factor->mean + entry];
    add_row(triangle, row);
}

static inline void add_factor(Solver *solver, Triangle *triangle, const Gaussian *factor) {
    const int64_t n = triangle->size;
    if (factor->is_correlated) {
        for (int64_t i = 0, count = decorrelate(solver, factor, n); i < count; i++)
            add_entry(solver, triangle, factor, i, solver->rows + i * (n + 2));
    } else {
        for (int64_t entry = 0; entry < factor->width; entry++) {
            if (factor->own < 0 && isnan(observed_in(solver, factor)[entry])) continue;
            equation(solver, factor, entry, n, solver->rows);
            add_entry(solver, triangle, factor, entry, solver->rows);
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
        for (int64_t j = 0; j < factor->width; j++)
            solver->spreads[factor->spread + i * factor->width + j] = 0,
                                               solver->spreads[factor->spread + j * factor->width + i] = 0;
    }
}

/* Report the moments of a state, given the equations of a triangle. */
static void report_state(Solver *solver, const Triangle *triangle, const Gaussian *factor) {
    const int64_t n = triangle->size, width = factor->width;
    for (int64_t i = 0; i < width; i++) {
        double *row = solver->rows + i * (n + 2);
        for (int64_t j = 0; j < n; j++) row[j] = j == place_of(solver, factor->own + i);
        solver->means[factor->mean + i] = in_equations(triangle, row);
        for (int64_t j = 0; j <= i; j++)
            solver->spreads[factor->spread + i * width + j] = solver->spreads[factor->spread + j * width + i] =
                covariance_of(triangle, row, solver->rows + j * (n + 2));
    }
    keep_known_entries(solver, factor);
}

/* The same for an output. When smoothing, an absent entry also gets what the others tell of its noise. */
static void report_output(Solver *solver, const Triangle *triangle, const Gaussian *factor) {
    const int64_t n = triangle->size, width = factor->width;
    const bool is_regressed = factor->is_correlated && solver->query == SMOOTHED;
    const int64_t plain = is_regressed ? decorrelate(solver, factor, n) : width;
    for (int64_t i = 0; i < width; i++) {
        const int64_t entry = is_regressed ? solver->order[i] : i;
        double *row = solver->rows + i * (n + 2);
        if (i < plain) equation(solver, factor, entry, n, row);
        const double offset = i < plain ? observed_in(solver, factor)[entry - width] : -row[n];
        solver->means[factor->mean + entry] = in_equations(triangle, row) + offset;
        solver->spreads[factor->spread + entry] = covariance_of(triangle, row, row) + row[n + 1];
    }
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
    FOR_FACTORS(factor, fronts, front) 
        if ((factor->own >= 0) == of_states) (of_states ? report_state : report_output)(solver, &triangle, factor);
    solver->log_evidence[front] = triangle.log_density - log_determinant(&triangle, n);
}

static inline void add_states(Solver *solver, Triangle *triangle, int64_t front) {
    FOR_FACTORS(factor, solver->fronts, front) if (factor->own >= 0) add_factor(solver, triangle, factor);
}

static inline void add_evidence(Solver *solver, Triangle *triangle, int64_t front) {
    FOR_FACTORS(factor, solver->fronts, front) (factor->own < 0 ? add_factor : add_known_entries)(solver, triangle, factor);
}

static inline void go_up(Solver *solver, int64_t front) {
    const Fronts *fronts = solver->fronts;
    Triangle triangle = begin(solver, columns_of(fronts, front), size_of(fronts, front));
    for (int64_t at = fronts->child_offsets[front]; at < fronts->child_offsets[front + 1]; at++) {
        Message *message = *from_child(solver, at);
        add_message(solver, &triangle, message);
        triangle.log_density += message->log_density;
        message->log_density = 0;
        if (!solver->down) spare_message(solver, message), *from_child(solver, at) = NULL;
        /* The child's front may have no factor, but one before it has. */
        if (triangle.is_degenerate)
            fail(solver, NO_DENSITY, fronts->factors + fronts->members[fronts->factor_offsets[fronts->children[at] + 1] - 1]);
    }
    add_states(solver, &triangle, front);
    if (solver->query == ONE_STEP_AHEAD) report_front(solver, triangle, front, false);
    add_evidence(solver, &triangle, front);
    if (solver->query == FILTERED) report_front(solver, triangle, front, true);
    Message *message = marginal(solver, &triangle, columns_of(fronts, front), fronts->pivots[front]);
    message->log_density = triangle.log_density - log_determinant(&triangle, fronts->pivots[front]);
    solver->up[front - solver->first] = message;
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

/* Solve a triangle that has all the equations, and take the front's factors back out of it. */
static inline void differentiate_front(Solver *solver, const Triangle *triangle, int64_t front) {
    const Fronts *fronts = solver->fronts;
    const int64_t n = triangle->size, *members = fronts->members + fronts->factor_offsets[front];
    const int64_t count = fronts->factor_offsets[front + 1] - fronts->factor_offsets[front];
    Smoothed *rows = &solver->smoothed;
    rows->columns = n;
    for (int64_t j = n - 1; j >= 0; j--) {
        const double *slot = triangle->rows + j * (n + 2);
        double total = slot[n];
        for (int64_t k = j + 1; k < n; k++) total -= slot[k] * solver->mean[k];
        solver->mean[j] = total / slot[j];
        rows->scores[j] = 0;
        for (int64_t i = 0; i < n; i++) {
            double *crossed = rows->crossed + i * n, share = i == j;
            watch_spend(solver->arena.watch, n);
            for (int64_t k = j + 1; k <= i; k++) share -= slot[k] * crossed[k];
            crossed[j] = share / slot[j], rows->information[i * rows->room + j] = 0;
        }
    }
    for (int64_t at = count - 1; at >= 0; at--) {
        const Gaussian *factor = fronts->factors + members[at];
        if (factor->own < 0) differentiate_factor(solver, factor, n);
        for (int64_t entry = 0; entry < factor->width && factor->own >= 0; entry++)
            if (!isnan(observed_in(solver, factor)[entry])) take_back(rows, &solver->tape, 1, solver->arena.watch);
    }
    for (int64_t at = count - 1; at >= 0; at--)
        if (fronts->factors[members[at]].own >= 0) differentiate_factor(solver, fronts->factors + members[at], n);
}

/* Begin a triangle over `columns`, with those last that the children from `first` to `last` pass up. Their order
 * is left in `solver->ordered`, and `others` becomes the number of the rest. */
static inline Triangle begin_for(Solver *solver, const int64_t *columns, int64_t n, int64_t first, int64_t last,
                                 int64_t *others) {
    int64_t *marks = solver->places, base = solver->first_column, count = 0;
    for (int64_t j = 0; j < n; j++) marks[columns[j] - base] = 0;
    for (int64_t at = first; at < last; at++) {
        const Message *message = *from_child(solver, at);
        for (int64_t j = 0; j < message->size; j++) marks[message->columns[j] - base] = 1;
    }
    for (int64_t j = 0; j < n; j++) if (!marks[columns[j] - base]) solver->ordered[count++] = columns[j];
    *others = count;
    for (int64_t j = 0; j < n; j++) if (marks[columns[j] - base]) solver->ordered[count++] = columns[j];
    return begin(solver, solver->ordered, n);
}

/* Give each of the children from `first` to `last` what is `outside` them all, and what its siblings pass up.
 * By halves, that takes k log k steps for k children. */
static void hand_down(Solver *solver, Message *outside, int64_t first, int64_t last) {
    if (last - first == 1) {
        solver->down[solver->fronts->children[first] - solver->first] = outside;
        return;
    }
    const int64_t ends[] = {first, (first + last) / 2, last};
    for (int half = 0; half < 2; half++) {
        int64_t others;
        Triangle triangle = begin_for(solver, outside->columns, outside->size, ends[half], ends[half + 1], &others);
        add_message(solver, &triangle, outside);
        for (int64_t at = ends[!half]; at < ends[!half + 1]; at++) add_message(solver, &triangle, *from_child(solver, at));
        hand_down(solver, marginal(solver, &triangle, solver->ordered, others), ends[half], ends[half + 1]);
    }
    spare_message(solver, outside);
}

static inline void go_down(Solver *solver, int64_t front) {
    const Fronts *fronts = solver->fronts;
    const int64_t n = size_of(fronts, front), first = fronts->child_offsets[front], last = fronts->child_offsets[front + 1];
    Message *outside = solver->down[front - solver->first];
    if (fronts->factor_offsets[front] < fronts->factor_offsets[front + 1]) {
        Triangle triangle = begin(solver, columns_of(fronts, front), n);
        for (int64_t at = first; at < last; at++) add_message(solver, &triangle, *from_child(solver, at));
        add_message(solver, &triangle, outside);
        if (solver->query == DERIVATIVES) triangle.tape = &solver->tape;
        add_states(solver, &triangle, front);
        add_evidence(solver, &triangle, front);
        if (solver->query == DERIVATIVES) differentiate_front(solver, &triangle, front);
        else FOR_FACTORS(factor, fronts, front) (factor->own < 0 ? report_output : report_state)(solver, &triangle, factor);
    }
    if (first < last) {
        int64_t others;
        Triangle triangle = begin_for(solver, columns_of(fronts, front), n, first, last, &others);
        add_message(solver, &triangle, outside);
        add_evidence(solver, &triangle, front);
        add_states(solver, &triangle, front);
        hand_down(solver, marginal(solver, &triangle, solver->ordered, others), first, last);
    }
    spare_message(solver, outside);
}

static void solve_fronts(Solver *solver, int64_t first, int64_t last) {
    Arena *arena = &solver->arena;
    const Query query = solver->query;
    const int64_t n = solver->widest_front, width = solver->widest_factor, room = n + width;
    const bool goes_down = query == DERIVATIVES || query == SMOOTHED || query == DRAWN;
    solver->first = first, solver->last = last, solver->first_column = first * solver->width, solver->tape.count = 0;
    memset(solver->spare, 0, sizeof solver->spare);
    solver->places = TAKE(arena, int64_t, (last - first) * solver->width);
    solver->up = TAKE(arena, Message *, last - first);
    solver->down = goes_down ? ZEROS(arena, Message *, last - first) : NULL;
    solver->order = TAKE(arena, int64_t, width), solver->ordered = TAKE(arena, int64_t, n);
    solver->rows = TAKE(arena, double, width * (n + 2));
    solver->covariance = TAKE(arena, double, width * width);
    solver->front_rows = TAKE(arena, double, n * (n + 2));
    solver->copied_rows = TAKE(arena, double, solver->has_common_states * n * (n + 2));
    solver->sizes = TAKE(arena, double, n), solver->mean = TAKE(arena, double, n);
    if (query == DERIVATIVES)
        solver->smoothed = (Smoothed){0, room, 0, TAKE(arena, double, room), TAKE(arena, double, room * room),
                                      TAKE(arena, double, room * n)};
    for (int64_t front = first; front < last; front++) go_up(solver, front);
    /* Each parent has taken over its children's share. */
    solver->log_likelihood = 0;
    for (int64_t at = 0; at < last - first; at++)
        if (solver->up[at]) solver->log_likelihood += solver->up[at]->log_density;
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
