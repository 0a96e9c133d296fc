// What generated code does with whole numbers: following links, listing rows, and laying out its workspace.
#ifndef RECNET_BATCH_H
#define RECNET_BATCH_H

#include "vectors.h"

// ---- Links. Positions count from 1 and a node's parents from 0. Nil has no links.

INLINE whole node_beside(const Schedule *s, whole node, whole id) {
    return s->node_of[s->base[s->structure[node]] + id];
}

INLINE whole popular_count(const Schedule *s) { return s->popular; }

INLINE whole position_count(const Schedule *s, whole node) {
    return node < 0 ? 0 : s->links.child_offsets[s->id[node] + 1] - s->links.child_offsets[s->id[node]];
}

INLINE whole child_entry(const Schedule *s, whole node, whole position) {
    if (position > position_count(s, node)) return -1;
    whole entry = s->links.child_offsets[s->id[node]] + position - 1;
    return s->links.children[entry] < 0 ? -1 : entry;
}

INLINE whole child_at(const Schedule *s, whole node, whole position) {
    whole entry = child_entry(s, node, position);
    return entry < 0 ? -1 : node_beside(s, node, s->links.children[entry]);
}

INLINE whole parent_count(const Schedule *s, whole node) {
    return node < 0 ? 0 : s->links.parent_offsets[s->id[node] + 1] - s->links.parent_offsets[s->id[node]];
}

INLINE whole parent_entry(const Schedule *s, whole node, whole i) {
    return s->links.parent_entries[s->links.parent_offsets[s->id[node]] + i];
}

INLINE whole parent_at(const Schedule *s, whole node, whole i) {
    return node_beside(s, node, s->links.parents[s->links.parent_offsets[s->id[node]] + i]);
}

INLINE whole parent_position(const Schedule *s, whole node, whole i) {
    return parent_entry(s, node, i) - s->links.child_offsets[s->id[parent_at(s, node, i)]] + 1;
}

// ---- The modeller's integer arithmetic. No operation traps; an overflow gives OVERFLOWED, which sticks.

#define OVERFLOWED INT64_MIN
#define CHECKED(name)                                                                                          \
    INLINE whole checked_##name(whole a, whole b) {                                                            \
        whole result;                                                                                          \
        return __builtin_##name##_overflow(a, b, &result) || a == OVERFLOWED || b == OVERFLOWED ? OVERFLOWED : result; \
    }
CHECKED(add)
CHECKED(sub)
CHECKED(mul)

INLINE int overflowed(whole a) { return a == OVERFLOWED; }

INLINE whole floordiv(whole a, whole b) {
    return !b || a == OVERFLOWED ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE whole modulo(whole a, whole b) {
    return !b || a == OVERFLOWED ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

INLINE void fail(Task *task, whole fault, whole place) {
    if (!task->fault) task->fault = fault + 1, task->fault_place = place;
}

// Whether to skip these rows, of which there is at least one.
INLINE int stops(Task *task, whole rows) {
    return task->wanted & WATCHED && __builtin_expect((task->rows_left -= rows) < 0, 0) && task->look(task);
}

// ---- Scopes: the links of some rows, or those of them that take a branch.

typedef struct {
    whole used;
    whole *owner;         // by row: the outer row that it belongs to
    whole *first, *last;  // by outer row: the range of its rows
} Rows;

INLINE whole add_row(Rows *rows, whole owner) {
    rows->owner[rows->used] = owner;
    return rows->used++;
}

INLINE whole first_row(const Rows *rows, whole first, whole last) { return first < last ? rows->first[first] : 0; }
INLINE whole last_row(const Rows *rows, whole first, whole last) { return first < last ? rows->last[last - 1] : 0; }

// The same for a whole stretch, whose waves may have been opened in falling order.
OUTLINE whole lowest_row(const Rows *rows, whole first, whole last) {
    whole row = first_row(rows, first, last);
    for (; first < last; first++) row = least(row, rows->first[first]);
    return row;
}

OUTLINE whole highest_row(const Rows *rows, whole first, whole last) {
    whole row = 0;
    for (; first < last; first++) row = most(row, rows->last[first]);
    return row;
}

// ---- The workspace. Sizes are doubles, so that one too large for memory is refused and cannot wrap around.

typedef struct {
    Task *task;
    double used;
} Arena;

static inline void *take(Arena *arena, double bytes) {
    double start = arena->used;
    arena->used += bytes < 0x1p52 ? (double)(((whole)bytes + GAP + 63) & ~(whole)63) : bytes;
    if (!(arena->used <= arena->task->arena_bytes && arena->task->arena)) return NULL;
    return fence(arena->task->arena + (whole)start, bytes, arena->used - start);
}

OUTLINE real *take_reals(Arena *arena, double count) { return take(arena, count * sizeof(real)); }
OUTLINE whole *take_wholes(Arena *arena, double count) { return take(arena, count * sizeof(whole)); }

OUTLINE Rows take_rows(Arena *arena, double count, double outer) {
    Rows rows = {0, take_wholes(arena, count), NULL, NULL};
    rows.first = take_wholes(arena, outer);
    rows.last = take_wholes(arena, outer);
    return rows;
}

INLINE void clear(real *array, whole count) { memset(array, 0, count * sizeof(real)); }

OUTLINE void move_into(real *target, real *source, whole size) {
    FOR(j, vectors(size)) {
        add_to_part(target, j, size, load_part(source, j, size));
        store_part(source, j, size, splat(0));
    }
}

// Asks for the start of a row that will be read soon. The processor streams the rest.
INLINE void prefetch(const real *row, whole size) {
    FOR(line, least((size * sizeof(real) + 63) / 64, 8)) __builtin_prefetch((const char *)row + 64 * line);
}

#endif
