// What a loop over rounds needs: memory for each round, and a rule for when a fixed point has been reached.
#ifndef RECNET_ROUNDS_H
#define RECNET_ROUNDS_H

#include <float.h>

#include "batch.h"

// ---- Frames: copies of some blocks of the arena, one after another. Round r has the copy r modulo `count`.

typedef struct {
    double start;
    integer bytes, count, present;
} Frames;

INLINE Frames open_frames(const Arena *arena) { return (Frames){arena->used, 0, 1, 0}; }

// The blocks that were taken since the frames were opened are the first copy.
OUTLINE void close_frames(Arena *arena, Frames *frames, double count) {
    const double bytes = arena->used - frames->start;
    if (take(arena, bytes * (count - 1))) frames->bytes = (integer)bytes, frames->count = (integer)count;
}

// The bytes from the present copy to that of a round.
INLINE integer distance_to(const Frames *frames, integer round) { return (round % frames->count - frames->present) * frames->bytes; }

INLINE integer move_to(Frames *frames, integer round) {
    const integer distance = distance_to(frames, round);
    frames->present = round % frames->count;
    return distance;
}

INLINE void *moved_by(const void *place, integer distance) { return (char *)place + distance; }

INLINE void move_rows(Rows *rows, integer distance) {
    rows->owner = moved_by(rows->owner, distance), rows->first = moved_by(rows->first, distance), rows->last = moved_by(rows->last, distance);
}

// ---- Fixed points. Each structure is judged alone, so that its result does not depend on its batch.

#define ROUNDING ((double)BY_WIDTH(FLT_EPSILON, DBL_EPSILON))

// A change of SETTLED roundings is none. One of up to NOISY is taken for the noise of rounding, if it has not reached a new
// low for STALLED rounds.
enum { SETTLED = 2, NOISY = 1024, STALLED = 8 };

typedef struct {
    double change, changed, largest;  // of one state in one round: the greatest change, changed entry and finite entry
    double ever;                      // the greatest of any round
    double roundings, lowest;         // the round's change, in roundings; and the least of any round
    integer stalled;
    int overflowed;  // an entry has become infinite, and would then look settled
} Progress;

typedef struct {
    Progress *structures;
    integer rounds;  // that the states took
    integer nodes;   // that have the states
} Settling;

enum { BY_STRUCTURE, BY_NODE, BY_END };

OUTLINE Settling take_settling(Arena *arena) { return (Settling){take(arena, (double)arena->task->schedule.structures * sizeof(Progress)), 0, 0}; }

OUTLINE void start_settling(const Task *task, Settling *settling, integer nodes) {
    settling->nodes = nodes;
    FOR(i, task->schedule.structures) settling->structures[i] = (Progress){.lowest = INFINITY};
}

// The rows of a state from `first` to `last`, which belong to one structure. The next span starts at its owner `next`.
typedef struct {
    integer structure, first, last, next;
} Span;

INLINE int next_span(const Schedule *s, integer nodes, int rows, const integer *first_ends, Span *span) {
    const integer start = span->next++;
    if (start >= (rows == BY_STRUCTURE ? s->structures : nodes)) return 0;
    span->structure = rows == BY_STRUCTURE ? start : s->structure[start];
    while (rows != BY_STRUCTURE && span->next < nodes && s->structure[span->next] == span->structure) span->next++;
    span->first = rows == BY_END ? first_ends[start] : start;
    span->last = rows == BY_END ? first_ends[span->next] : span->next;
    return 1;
}

INLINE vec magnitude(vec x) { return above(x, -x); }

INLINE double greatest_lane(vec x, double so_far) {
    UNROLLED(lane, LANES) so_far = x[lane] > so_far ? x[lane] : so_far;
    return so_far;
}

// A change is measured against the entries that changed, so that a huge constant, such as a distance that is still unknown,
// hides nothing. But entries that die away are measured against the others, or against what they once were.
OUTLINE void compare_reals(const Task *task, Settling *settling, int rows, const integer *first_ends, const real *before,
                           const real *after, integer size, integer stride) {
    const vec infinite = splat(INFINITY), zero = splat(0);
    for (Span span = {0}; next_span(&task->schedule, settling->nodes, rows, first_ends, &span);) {
        vec change = zero, changed = zero, largest = zero;
        // Scalars lie side by side, as one long row.
        const integer length = stride == 1 ? span.last - span.first : size, last = stride == 1 ? span.first + 1 : span.last;
        for (integer row = span.first; row < last; row++) FOR(j, vectors(length)) {
            const vec old = load_part(before + row * stride, j, length), new = load_part(after + row * stride, j, length);
            const vec step = magnitude(new - old), height = magnitude(new);
            change = above(change, pick(new == old, zero, pick(step == step, step, infinite)));
            changed = above(changed, pick((new != old) & (height == height), height, zero));
            largest = above(largest, pick(height < infinite, height, zero));
        }
        Progress *own = settling->structures + span.structure;
        own->change = greatest_lane(change, own->change), own->changed = greatest_lane(changed, own->changed);
        own->largest = greatest_lane(largest, own->largest);
    }
    FOR(i, task->schedule.structures) {
        Progress *own = settling->structures + i;
        own->ever = fmax(own->ever, own->largest);
        const double scale = fmax(fmax(own->changed, fmin(own->largest, 1)), ROUNDING * fmin(own->ever, 1));
        own->overflowed |= own->changed == INFINITY;
        if (own->change) own->roundings = fmax(own->roundings, own->change / scale / ROUNDING);
        own->change = own->changed = own->largest = 0;
    }
}

OUTLINE void compare_integers(const Task *task, Settling *settling, int rows, const integer *first_ends, const integer *before,
                              const integer *after) {
    for (Span span = {0}; next_span(&task->schedule, settling->nodes, rows, first_ends, &span);)
        if (memcmp(before + span.first, after + span.first, (span.last - span.first) * sizeof(integer)))
            settling->structures[span.structure].roundings = INFINITY;
}

// Whether the loop is over: because `unsettled` is no structure, or because it must give up after `done` rounds.
INLINE int ends_with(Task *task, integer unsettled, integer done, integer most, integer fault) {
    if (unsettled < 0 || task->fault || stops(task, 1)) return 1;
    if (done >= most) fail(task, fault, task->schedule.structure_id[unsettled]);
    return done >= most;
}

// Counts a round, all of whose states have been compared.
OUTLINE int has_settled(Task *task, Settling *settling, integer most, integer fault) {
    integer unsettled = -1;
    for (integer i = task->schedule.structures; i--;) {
        Progress *own = settling->structures + i;
        own->stalled = own->roundings < own->lowest ? 0 : own->stalled + 1;
        own->lowest = fmin(own->lowest, own->roundings);
        const int noise = own->roundings <= NOISY && (own->stalled >= STALLED || own->lowest <= SETTLED);
        if (own->overflowed) return ends_with(task, i, ++settling->rounds, 0, fault);
        if (own->roundings > SETTLED && !noise) unsettled = i;
        own->roundings = 0;
    }
    return ends_with(task, unsettled, ++settling->rounds, most, fault);
}

OUTLINE void measure_adjoint(const Task *task, Settling *settling, int rows, const integer *first_ends, const real *adjoint,
                             integer size, integer stride) {
    for (Span span = {0}; next_span(&task->schedule, settling->nodes, rows, first_ends, &span);) {
        vec largest = splat(0);
        const integer length = stride == 1 ? span.last - span.first : size, last = stride == 1 ? span.first + 1 : span.last;
        for (integer row = span.first; row < last; row++) FOR(j, vectors(length)) {
            const vec height = magnitude(load_part(adjoint + row * stride, j, length));
            largest = above(largest, pick(height == height, height, splat(INFINITY)));
        }
        Progress *own = settling->structures + span.structure;
        own->largest = greatest_lane(largest, own->largest);
    }
}

OUTLINE void add_term(real *series, const real *term, integer size) {
    FOR(j, vectors(size)) add_to_part(series, j, size, load_part(term, j, size));
}

// Whether the terms of the implicit gradient's series have become too small to count, after `done` rounds. Adjoints that are
// not finite on arrival end the series, and so reach the gradient, where the caller sees them.
OUTLINE int has_died_away(Task *task, Settling *settling, integer done, integer most, integer fault) {
    integer unsettled = -1;
    for (integer i = task->schedule.structures; i--;) {
        Progress *own = settling->structures + i;
        own->ever = own->largest < INFINITY || !done ? fmax(own->ever, own->largest) : own->ever;
        if (own->largest > ROUNDING * own->ever) unsettled = i;
        own->largest = 0;
    }
    return ends_with(task, unsettled, done, most, fault);
}

#endif
