// What generated code does with whole numbers: following links, listing rows, and laying out its workspace.
#ifndef RECNET_BATCH_H
#define RECNET_BATCH_H

#include "vectors.h"

// ---- Links. Positions count from 1 and a node's parents from 0. Nil has no links.

INLINE integer node_beside(const Schedule *s, integer node, integer id) {
    return s->node_of[s->base[s->structure[node]] + id];
}

INLINE integer frequent_count(const Schedule *s) { return s->frequent; }

INLINE integer position_count(const Schedule *s, integer node) {
    return node < 0 ? 0 : s->links.child_offsets[s->id[node] + 1] - s->links.child_offsets[s->id[node]];
}

INLINE integer child_entry(const Schedule *s, integer node, integer position) {
    if (position > position_count(s, node)) return -1;
    integer entry = s->links.child_offsets[s->id[node]] + position - 1;
    return s->links.children[entry] < 0 ? -1 : entry;
}

INLINE integer child_at(const Schedule *s, integer node, integer position) {
    integer entry = child_entry(s, node, position);
    return entry < 0 ? -1 : node_beside(s, node, s->links.children[entry]);
}

INLINE integer parent_count(const Schedule *s, integer node) {
    return node < 0 ? 0 : s->links.parent_offsets[s->id[node] + 1] - s->links.parent_offsets[s->id[node]];
}

INLINE integer parent_entry(const Schedule *s, integer node, integer i) {
    return s->links.parent_entries[s->links.parent_offsets[s->id[node]] + i];
}

INLINE integer parent_at(const Schedule *s, integer node, integer i) {
    return node_beside(s, node, s->links.parents[s->links.parent_offsets[s->id[node]] + i]);
}

INLINE integer parent_position(const Schedule *s, integer node, integer i) {
    return parent_entry(s, node, i) - s->links.child_offsets[s->id[parent_at(s, node, i)]] + 1;
}

// The position of the link that has the end `number` at `node`, and its other end at `other`.
INLINE integer end_position(const Schedule *s, integer node, integer other, integer number) {
    return number / 2 - s->links.child_offsets[s->id[number % 2 ? other : node]] + 1;
}

// The members of the batch's longest bag, and of all its bags. `offsets` has the first member of each node or link.
typedef struct {
    integer longest, members;
} Bags;

OUTLINE Bags measure_bags(const Schedule *s, const integer *offsets, int per_link) {
    Bags bags = {0, 0};
    FOR(node, s->nodes) {
        const integer id = s->id[node], last = per_link ? s->links.child_offsets[id + 1] : id + 1;
        for (integer row = per_link ? s->links.child_offsets[id] : id; row < last; row++) {
            bags.longest = most(bags.longest, offsets[row + 1] - offsets[row]);
            bags.members += offsets[row + 1] - offsets[row];
        }
    }
    return bags;
}

// The nodes of the batch's largest structure. `offsets` has the first node of each structure of the data set.
INLINE integer largest_structure(const Schedule *s, const integer *offsets) {
    integer largest = 0;
    FOR(i, s->structures) largest = most(largest, offsets[s->structure_id[i] + 1] - offsets[s->structure_id[i]]);
    return largest;
}

// ---- The modeller's integer arithmetic. No operation traps; an overflow gives OVERFLOWED, which sticks.

#define OVERFLOWED INT64_MIN
#define CHECKED(name)                                                                                          \
    INLINE integer checked_##name(integer a, integer b) {                                                            \
        integer result;                                                                                          \
        return __builtin_##name##_overflow(a, b, &result) || a == OVERFLOWED || b == OVERFLOWED ? OVERFLOWED : result; \
    }
CHECKED(add)
CHECKED(sub)
CHECKED(mul)

INLINE int overflowed(integer a) { return a == OVERFLOWED; }

INLINE integer floordiv(integer a, integer b) {
    return !b || a == OVERFLOWED ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE integer modulo(integer a, integer b) {
    return !b || a == OVERFLOWED ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

INLINE void fail(Task *task, integer fault, integer place) {
    if (!task->fault) task->fault = fault + 1, task->fault_place = place;
}

// Whether to skip these rows, of which there is at least one.
INLINE int stops(Task *task, integer rows) {
    return task->wanted & WATCHED && __builtin_expect((task->rows_left -= rows) < 0, 0) && task->look(task);
}

// ---- Scopes: the links of some rows, or those of them that take a branch.

typedef struct {
    integer used;
    integer *owner;         // by row: the outer row that it belongs to
    integer *first, *last;  // by outer row: the range of its rows
} Rows;

INLINE integer first_row(const Rows *rows, integer first, integer last) { return first < last ? rows->first[first] : 0; }
INLINE integer last_row(const Rows *rows, integer first, integer last) { return first < last ? rows->last[last - 1] : 0; }

// The same for a whole stretch, whose waves may have been opened in falling order.
OUTLINE integer lowest_row(const Rows *rows, integer first, integer last) {
    integer row = first_row(rows, first, last);
    for (; first < last; first++) row = least(row, rows->first[first]);
    return row;
}

OUTLINE integer highest_row(const Rows *rows, integer first, integer last) {
    integer row = 0;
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
    arena->used += bytes < 0x1p52 ? (double)(((integer)bytes + RED_ZONE + 63) & ~(integer)63) : bytes;
    if (!(arena->used <= arena->task->arena_bytes && arena->task->arena)) return NULL;
    return fence(arena->task->arena + (integer)start, bytes, arena->used - start);
}

OUTLINE real *take_reals(Arena *arena, double count) { return take(arena, count * sizeof(real)); }
OUTLINE integer *take_integers(Arena *arena, double count) { return take(arena, count * sizeof(integer)); }

OUTLINE Rows take_rows(Arena *arena, double count, double outer) {
    Rows rows = {0, take_integers(arena, count), NULL, NULL};
    rows.first = take_integers(arena, outer);
    rows.last = take_integers(arena, outer);
    return rows;
}

INLINE void clear(real *array, integer count) { memset(array, 0, count * sizeof(real)); }

OUTLINE void move_into(real *target, real *source, integer size) {
    FOR(j, vectors(size)) {
        add_to_part(target, j, size, load_part(source, j, size));
        store_part(source, j, size, splat(0));
    }
}

// Asks for the start of a row that will be read soon. The processor streams the rest.
INLINE void prefetch(const real *row, integer size) {
    FOR(line, least((size * sizeof(real) + 63) / 64, 8)) __builtin_prefetch((const char *)row + 64 * line);
}

#endif
