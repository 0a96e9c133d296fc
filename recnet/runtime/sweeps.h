// The order in which generated routines take the rows of a batch, on one thread or on a team of them.
//
// A team shares the states, and each member has its own copy of everything else, adjoints included. A row belongs
// to the same member in every sweep. So nothing is locked, and every sum is taken in a fixed order.
//
// A task that is told to stop skips every later routine, so that none reads what was never written. It still goes
// to its team's barriers, and looks after each, since another member may have stopped before it.
#ifndef RECNET_SWEEPS_H
#define RECNET_SWEEPS_H

#include "batch.h"

typedef void (*Routine)(void *batch, integer first, integer last);

INLINE void barrier(Task *task) {
    if (!task->thread_team) return;
    task->thread_team->barrier(task->thread_team);
    if (task->wanted & WATCHED) task->rows_left = 0;
}

// The same place in another member's arena.
INLINE void *in_arena_of(const Task *task, int member, void *place) {
    return task->thread_team->arenas[member] + ((char *)place - task->arena);
}

INLINE void *shared(const Task *task, void *place) { return task->thread_team && place ? in_arena_of(task, 0, place) : place; }

OUTLINE void collect_from_team(const Task *task, real *adjoint, integer size) {
    FOR(member, task->thread_team->size) if (member != task->member) move_into(adjoint, in_arena_of(task, member, adjoint), size);
}

// Completes the rows of an adjoint with what the other members have added to theirs.
INLINE void collect(const Task *task, real *adjoint, integer row_size, integer first, integer last) {
    if (task->thread_team) collect_from_team(task, adjoint + first * row_size, (last - first) * row_size);
}

// A huge structure has gigabytes of adjoints, on pages that the system has yet to find.
OUTLINE void clear_adjoint(Task *task, real *adjoint, integer count) {
    const integer slab = 1 << 20;
    for (; count > slab; adjoint += slab, count -= slab) {
        if (stops(task, slab)) return;
        clear(adjoint, slab);
    }
    clear(adjoint, count);
}

// The nodes of the sources in a batch of pairs. They fill the first waves, and the array in `slot` says how many.
INLINE integer source_nodes(const Task *task, int slot) {
    return task->schedule.wave_start[least(*(const integer *)task->arrays[slot], task->schedule.waves)];
}

INLINE void take_once(Task *task, void *batch, Routine routine) {
    if (!stops(task, 1)) routine(batch, 0, 1);
}

INLINE void chunks(Task *task, Routine routine, void *batch, integer first, integer last) {
    for (; first < last && !stops(task, least(CHUNK, last - first)); first += CHUNK)
        routine(batch, first, least(first + CHUNK, last));
}

// Takes the nodes from `first` to `last`, none of which waits for another.
OUTLINE void each_node(Task *task, void *batch, Routine routine, integer first, integer last) {
    if (!task->thread_team) return chunks(task, routine, batch, first, last);
    barrier(task);
    FOR(i, task->schedule.block_count) {
        const NodeBlock *block = task->schedule.blocks + i;
        if (block->member == task->member)
            chunks(task, routine, batch, most(first, block->first), least(last, block->last));
    }
}

OUTLINE void each_structure(Task *task, void *batch, Routine routine) {
    barrier(task);
    if (!task->member) chunks(task, routine, batch, 0, task->schedule.structures);
}

// A SERIAL routine finishes each node before the next, so it takes the nodes of several waves in one call.
enum { UP = 0, DOWN = 1, SERIAL = 2 };

// A light model, which may take a wave in nanoseconds, does not look `closely`: only between two blocks.
INLINE void take_block(Task *task, void *batch, const NodeBlock *block, int direction, Routine before, Routine routine,
                         Routine after, int closely) {
    const integer *wave_start = task->schedule.wave_start;
    task->origin = block->first;
    if (before) before(batch, block->first, block->last);
    if (routine && direction & SERIAL) for (integer done = 0; done < block->last - block->first; done += CHUNK) {
        const integer count = least(CHUNK, block->last - block->first - done);
        const integer first = direction & DOWN ? block->last - done - count : block->first + done;
        if (closely && stops(task, count)) return;
        routine(batch, first, first + count);
    }
    else if (routine) FOR(i, block->waves) {
        const integer wave = block->first_wave + (direction & DOWN ? block->waves - 1 - i : i);
        const integer last = least(wave_start[wave + 1], block->last);
        for (integer first = most(wave_start[wave], block->first); first < last; first += CHUNK) {
            if (closely && stops(task, least(CHUNK, last - first))) return;
            routine(batch, first, least(first + CHUNK, last));
        }
    }
    if (after) after(batch, block->first, block->last);
}

// Takes the waves from `lowest` on, up or down. What was hoisted from `routine` takes each block as a whole,
// `before` or `after` it. Any of the three may be NULL.
OUTLINE void each_wave(Task *task, void *batch, int direction, integer lowest, Routine before, Routine routine, Routine after) {
    const Schedule *s = &task->schedule;
    const int closely = task->wanted & WATCHED && task->rows_per_look < NODE_BLOCK;
    integer round = -1;
    FOR(i, s->block_count) {
        const NodeBlock *block = s->blocks + (direction & DOWN ? s->block_count - 1 - i : i);
        if (block->first_wave < lowest || block->first >= s->distinct) continue;
        if (block->round != round) barrier(task);
        round = block->round;
        if (block->member != task->member || stops(task, block->last - block->first)) continue;
        if (closely) take_block(task, batch, block, direction, before, routine, after, 1);
        else take_block(task, batch, block, direction, before, routine, after, 0);
    }
}

#endif
