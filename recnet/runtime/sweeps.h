// The order in which generated routines take the rows of a batch, on one thread or on a crew of them.
//
// A crew shares the states, and each member has its own copy of everything else, adjoints included. A row belongs
// to the same member in every sweep. So nothing is locked, and every sum is taken in a fixed order.
//
// A task that is told to stop skips every later routine, so that none reads what was never written. It still goes
// to its crew's meetings, and looks after each, since another member may have stopped before it.
#ifndef RECNET_SWEEPS_H
#define RECNET_SWEEPS_H

#include "batch.h"

typedef void (*Routine)(void *batch, whole first, whole last);

INLINE void meet(Task *task) {
    if (!task->crew) return;
    task->crew->meet(task->crew);
    if (task->wanted & WATCHED) task->rows_left = 0;
}

// The same place in another member's arena.
INLINE void *in_arena_of(const Task *task, int member, void *place) {
    return task->crew->arenas[member] + ((char *)place - task->arena);
}

INLINE void *shared(const Task *task, void *place) { return task->crew && place ? in_arena_of(task, 0, place) : place; }

OUTLINE void collect_from_crew(const Task *task, real *adjoint, whole size) {
    FOR(member, task->crew->size) if (member != task->member) move_into(adjoint, in_arena_of(task, member, adjoint), size);
}

// Completes the rows of an adjoint with what the other members have added to theirs.
INLINE void collect(const Task *task, real *adjoint, whole row_size, whole first, whole last) {
    if (task->crew) collect_from_crew(task, adjoint + first * row_size, (last - first) * row_size);
}

// A huge structure has gigabytes of adjoints, on pages that the system has yet to find.
OUTLINE void clear_adjoint(Task *task, real *adjoint, whole count) {
    const whole slab = 1 << 20;
    for (; count > slab; adjoint += slab, count -= slab) {
        if (stops(task, slab)) return;
        clear(adjoint, slab);
    }
    clear(adjoint, count);
}

INLINE void take_once(Task *task, void *batch, Routine routine) {
    if (!stops(task, 1)) routine(batch, 0, 1);
}

INLINE void chunks(Task *task, Routine routine, void *batch, whole first, whole last) {
    for (; first < last && !stops(task, least(CHUNK, last - first)); first += CHUNK)
        routine(batch, first, least(first + CHUNK, last));
}

// Takes the nodes from `first` to `last`, none of which waits for another.
OUTLINE void each_node(Task *task, void *batch, Routine routine, whole first, whole last) {
    if (!task->crew) return chunks(task, routine, batch, first, last);
    meet(task);
    FOR(i, task->schedule.stretch_count) {
        const Stretch *stretch = task->schedule.stretches + i;
        if (stretch->member == task->member)
            chunks(task, routine, batch, most(first, stretch->first), least(last, stretch->last));
    }
}

OUTLINE void each_structure(Task *task, void *batch, Routine routine) {
    meet(task);
    if (!task->member) chunks(task, routine, batch, 0, task->schedule.structures);
}

enum { UP = 1, DOWN = -1 };

// A light model, which may take a wave in nanoseconds, does not look `closely`: only between two stretches.
INLINE void take_stretch(Task *task, void *batch, const Stretch *stretch, int direction, Routine before, Routine routine,
                         Routine after, int closely) {
    const whole *wave_start = task->schedule.wave_start;
    task->origin = stretch->first;
    if (before) before(batch, stretch->first, stretch->last);
    if (routine) FOR(turn, stretch->waves) {
        const whole wave = stretch->first_wave + (direction == UP ? turn : stretch->waves - 1 - turn);
        const whole last = least(wave_start[wave + 1], stretch->last);
        for (whole first = most(wave_start[wave], stretch->first); first < last; first += CHUNK) {
            if (closely && stops(task, least(CHUNK, last - first))) return;
            routine(batch, first, least(first + CHUNK, last));
        }
    }
    if (after) after(batch, stretch->first, stretch->last);
}

// Takes the waves from `lowest` on, up or down. What was hoisted from `routine` takes each stretch as a whole,
// `before` or `after` it. Any of the three may be NULL.
OUTLINE void each_wave(Task *task, void *batch, int direction, whole lowest, Routine before, Routine routine, Routine after) {
    const Schedule *s = &task->schedule;
    const int closely = task->wanted & WATCHED && task->rows_per_look < STRETCH;
    whole round = -1;
    FOR(i, s->stretch_count) {
        const Stretch *stretch = s->stretches + (direction == UP ? i : s->stretch_count - 1 - i);
        if (stretch->first_wave < lowest || stretch->first >= s->distinct) continue;
        if (stretch->round != round) meet(task);
        round = stretch->round;
        if (stretch->member != task->member || stops(task, stretch->last - stretch->first)) continue;
        if (closely) take_stretch(task, batch, stretch, direction, before, routine, after, 1);
        else take_stretch(task, batch, stretch, direction, before, routine, after, 0);
    }
}

#endif
