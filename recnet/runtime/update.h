// The optimiser's step, as `recnet.backend.StepRule` defines it. `_steps.pyx` adds bases, gains and decoupled decay.
#ifndef RECNET_UPDATE_H
#define RECNET_UPDATE_H

#include "batch.h"
#include "covariance.h"
#include "functions.h"

INLINE integer gradient_size(const Parameter *p) { return (p->sparse ? p->used : p->rows) * p->width; }

INLINE void forget_rows(Parameter *p) {
    FOR(i, p->used) p->place_of[p->row_at[i]] = 0;
    p->used = 0;
}

OUTLINE void gather_gradients(Parameter *into, Parameter *from, integer count) {
    for (; count--; into++, from++) {
        real *target = into->gradient, *source = from->gradient;
        if (!target) continue;
        if (!into->sparse) move_into(target, source, gradient_size(from));
        FOR(i, from->used)
            move_into(target + touch(into, from->row_at[i]) * into->width, source + i * into->width, into->width);
        forget_rows(from);
    }
}

// Turns the gradient in the entries of a constrained parameter into that in its free coordinates.
OUTLINE __attribute__((cold)) void to_free_coordinates(Parameter *p, double *lower) {
    integer n = p->width;
    real *value = p->value, *g = p->gradient;
    if (p->kind == PROBABILITY) FOR(i, p->rows * n)
        g[i] = value[i] > 0 && value[i] < 1 ? g[i] * value[i] * (1 - value[i]) : 0;
    else if (p->kind == ORDERED) FOR(row, p->rows) {
        double tail = 0;
        for (integer i = n; i--;) {
            tail += g[i];
            g[i] = (real)(i ? tail * (value[i] - value[i - 1]) : tail);
        }
        value += n, g += n;
    }
    else if (p->kind == GENERATOR) FOR(row, p->rows) {
        real diagonal = g[row % n];
        FOR(i, n) g[i] = value[i] > 0 ? (g[i] - diagonal) * value[i] : 0;
        value += n, g += n;
    }
    else if (p->kind != COVARIANCE) FOR(row, p->rows) {
        double mean = 0;
        FOR(i, n) mean += g[i] = value[i] > 0 ? g[i] * value[i] : 0;
        if (p->kind == SIMPLEX) FOR(i, n) g[i] -= (real)(mean * value[i]);
        value += n, g += n;
    }
    else FOR(matrix, p->rows / n) {
        double *result = lower + n * n;
        int sound = cholesky(lower, value, n);
        FOR(i, n) FOR(j, n) {
            double sum = sound ? 0 : NAN;
            if (sound && j <= i) FOR(k, n) sum += ((double)g[i * n + k] + g[k * n + i]) * lower[k * n + j];
            result[i * n + j] = i == j ? sum * lower[i * n + i] : sum;
        }
        FOR(i, n * n) g[i] = (real)result[i];
        value += n * n, g += n * n;
    }
}

// Moves a constrained parameter by the step that stands in its gradient. No entry is rounded onto a bound.
OUTLINE __attribute__((cold)) void move_constrained(Parameter *p, double *lower) {
    const double tiny = BY_WIDTH(1e-30, 1e-300), rounding = BY_WIDTH(0x1p-23, 0x1p-52);
    integer n = p->width;
    real *value = p->value, *step = p->gradient;
    if (p->kind == PROBABILITY) FOR(i, p->rows * n) {
        if (!(value[i] > 0 && value[i] < 1)) continue;
        double odds_against = (1.0 - value[i]) / value[i] * exp(-(double)step[i]);
        value[i] = (real)fmin(fmax(1 / (1 + odds_against), tiny), 1 - rounding);
    }
    else if (p->kind == ORDERED) FOR(row, p->rows) {
        double before = 0, reached = 0;
        FOR(i, n) {
            double old = value[i], least = fmax(8 * rounding * fabs(reached), sqrt(tiny));
            reached = i ? reached + fmax((old - before) * exp(step[i]), least) : old + step[i];
            value[i] = (real)reached, before = old;
        }
        value += n, step += n;
    }
    else if (p->kind == GENERATOR) FOR(row, p->rows) {
        double total = 0;
        FOR(i, n) if (value[i] > 0) total += value[i] = (real)fmax(value[i] * exp(step[i]), tiny);
        value[row % n] = (real)(0 - total);
        value += n, step += n;
    }
    else if (p->kind != COVARIANCE) FOR(row, p->rows) {
        double top = p->kind == SIMPLEX ? -INFINITY : 0, total = 0;
        if (p->kind == SIMPLEX) FOR(i, n) if (value[i] > 0 && step[i] > top) top = step[i];
        FOR(i, n) if (value[i] > 0) total += value[i] = (real)fmax(value[i] * exp(step[i] - top), tiny);
        if (p->kind == SIMPLEX) FOR(i, n) value[i] = (real)(value[i] / total);
        value += n, step += n;
    }
    else FOR(matrix, p->rows / n) {
        cholesky(lower, value, n);
        FOR(i, n) {
            FOR(j, i) lower[i * n + j] += step[i * n + j];
            lower[i * n + i] *= exp(step[i * n + i]);
        }
        FOR(i, n) FOR(j, n) {
            double sum = 0;
            FOR(k, n) sum += lower[i * n + k] * lower[j * n + k];
            value[i * n + j] = (real)sum;
        }
        value += n * n, step += n * n;
    }
    memset(p->gradient, 0, gradient_size(p) * sizeof(real));
}

OUTLINE double squared_norm(const real *x, integer size) {
    vec sum[4] = {{0}};
    integer j = 0;
    for (; (j + 4) * LANES <= size; j += 4) UNROLLED(s, 4) sum[s] += load(x, j + s) * load(x, j + s);
    for (; j < vectors(size); j++) sum[0] += load_part(x, j, size) * load_part(x, j, size);
    double total = fold_sum((sum[0] + sum[1]) + (sum[2] + sum[3]), LANES);
    if (isfinite(total)) return total;
    // The squares may have overflowed in single precision while the entries, which clipping can tame, have not.
    total = 0;
    FOR(i, size) total += (double)x[i] * x[i];
    return total;
}

typedef struct {
    real scale, decay, rate, mean_decay, mean_share, square_decay, square_share, epsilon;
} Step;

// Steps the vector at `at`, of which `size` entries exist. A constrained parameter's step replaces its gradient.
INLINE void step_vector(int optimizer, const Parameter *p, integer at, real *gradient, integer size, Step step) {
    real *value = (real *)p->value + at;
    vec x = load_part(value, 0, size), g = load_part(gradient, 0, size) * step.scale + x * step.decay;
    if (optimizer != SGD) {
        real *squares = (real *)p->square + at;
        vec square = load_part(squares, 0, size) * step.square_decay + g * g * step.square_share;
        store_part(squares, 0, size, square);
        if (optimizer == ADAM) {
            real *means = (real *)p->mean + at;
            store_part(means, 0, size, g = load_part(means, 0, size) * step.mean_decay + g * step.mean_share);
        }
        g /= vsqrt(square) + step.epsilon;
    }
    if (p->kind == REAL) store_part(value, 0, size, x - g * step.rate);
    store_part(gradient, 0, size, p->kind == REAL ? splat(0) : -g * step.rate);
}

enum { ROWS_AHEAD = 6 };

INLINE void step_parameter(int optimizer, Parameter p, Step step) {
    integer size = p.sparse ? p.width : gradient_size(&p);
    FOR(i, p.sparse ? p.used : 1) {
        integer at = p.sparse ? p.row_at[i] * size : 0, k = 0;
        real *gradient = (real *)p.gradient + i * size;
        if (p.sparse && i + ROWS_AHEAD < p.used) {
            integer ahead = p.row_at[i + ROWS_AHEAD] * size;
            prefetch((real *)p.value + ahead, size);
            if (optimizer != SGD) prefetch((real *)p.square + ahead, size);
            if (optimizer == ADAM) prefetch((real *)p.mean + ahead, size);
        }
        if (p.sparse && !any_nonzero(gradient, size)) continue;
        for (; k + LANES <= size; k += LANES) step_vector(optimizer, &p, at + k, gradient + k, LANES, step);
        if (k < size) step_vector(optimizer, &p, at + k, gradient + k, size - k, step);
    }
}

// A step that is refused leaves the gradients in free coordinates, which `_steps.pyx` relies on.
OUTLINE int update_parameters(Parameter *params, integer count, const Rule *rule) {
    double norm = 0, scale = rule->scale, rate = rule->rate;
    for (Parameter *p = params; p < params + count; p++) {
        if (!p->gradient) continue;
        if (p->frozen) {
            clear(p->gradient, gradient_size(p));
            forget_rows(p);
            continue;
        }
        if (p->kind != REAL) to_free_coordinates(p, rule->scratch);
        norm += squared_norm(p->gradient, gradient_size(p));
    }
    norm = sqrt(norm) * fabs(scale);
    if (!isfinite(norm)) return 0;
    if (rule->clip && norm > rule->clip) scale *= rule->clip / norm;
    int adam = rule->optimizer == ADAM;
    if (adam) rate *= sqrt(1 - pow(rule->square_decay, rule->step)) / (1 - pow(rule->mean_decay, rule->step));
    for (Parameter *p = params; p < params + count; p++) {
        if (!p->gradient || p->frozen) continue;
        Step step = {scale, p->kind == REAL ? rule->weight_decay : 0, rate, rule->mean_decay, 1 - rule->mean_decay,
                     adam ? rule->square_decay : 1, adam ? 1 - rule->square_decay : 1, rule->epsilon};
        if (rule->optimizer == SGD) step_parameter(SGD, *p, step);
        else if (adam) step_parameter(ADAM, *p, step);
        else step_parameter(ADAGRAD, *p, step);
        if (p->kind != REAL) move_constrained(p, rule->scratch);
        forget_rows(p);
    }
    return 1;
}

#endif
