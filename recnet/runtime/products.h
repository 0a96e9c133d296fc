// Matrix products over a wave of nodes, in register tiles.
//
// Generated code lists a job per node, so children are read in place and nothing is gathered first.
// A matrix is row-major, with `stride` entries from one row to the next. No vector needs padding.
#ifndef RECNET_PRODUCTS_H
#define RECNET_PRODUCTS_H

#include "batch.h"

typedef struct {
    real *target;
    const real *left, *right;
} Job;

// Copies of a stack of matrices, laid out for the tiles. Each is made when a step first needs it.
typedef struct {
    real *panels;
    integer *version;
} Packed;

// ADD: target += the product. FRESH: target = the product. VARIED: the jobs do not all have one matrix.
// PADDED: a target may be written to the end of its last vector.
enum { ADD = 0, FRESH = 1, VARIED = 2, TRANSPOSED = 4, PADDED = 8 };

enum { PANEL = REGISTERS / 8, TILE = 6, NARROW_TILE = 8, BLOCK = 96, GROUP = 256 };

// ---- Packing. A panel is up to PANEL vectors of a result's entries, for each entry of the input in turn.

OUTLINE void pack(real *panels, const real *matrix, integer rows, integer columns, integer stride) {
    FOR(v, vectors(rows)) {
        integer start = v / PANEL * PANEL, wide = least(PANEL, vectors(rows) - start);
        real *panel = panels + start * LANES * columns;
        FOR(j, vectors(columns)) {
            vec square[LANES];
            UNROLLED(i, LANES) square[i] = load_part(matrix + least(v * LANES + i, rows - 1) * stride, j, columns);
            transpose(square);
            UNROLLED(i, LANES) if (j * LANES + i < columns) store(panel, (j * LANES + i) * wide + v - start, square[i]);
        }
    }
}

OUTLINE void pack_transposed(real *panels, const real *matrix, integer rows, integer columns, integer stride) {
    for (integer start = 0; start < vectors(columns); start += PANEL) {
        integer wide = least(PANEL, vectors(columns) - start);
        real *panel = panels + start * LANES * rows;
        FOR(k, rows) FOR(c, wide) store(panel, k * wide + c, load_part(matrix + k * stride, start + c, columns));
    }
}

// A result that fills half a vector at most takes two entries of the input at a time, in neighbouring lanes.
INLINE int in_pairs(integer size, integer depth) { return RECNET_BITS == 32 && 2 * size <= LANES && depth % 2 == 0 && depth > 8; }

OUTLINE void pack_pairs(real *panel, const real *matrix, integer size, integer depth, integer across, integer down) {
    FOR(k, depth / 2) store(panel, k, splat(0));
    FOR(i, size) FOR(k, depth / 2) UNROLLED(s, 2) panel[k * LANES + 2 * i + s] = matrix[i * across + (2 * k + s) * down];
}

// ---- Tiles.

// Adds or stores one row of a tile, of which only the last vector can be short.
INLINE void finish(int wide, real *target, const vec *sum, integer size, int fresh) {
    UNROLLED(c, wide - 1) store(target, c, fresh ? sum[c] : load(target, c) + sum[c]);
    store_part(target, wide - 1, size, fresh ? sum[wide - 1] : load_part(target, wide - 1, size) + sum[wide - 1]);
}

INLINE void product_tile(int tall, int wide, const Job *jobs, const real *panel, integer depth, integer start,
                         integer size, int fresh) {
    // A small tile keeps two sets of sums, or it would wait on the latency of each addition.
    int sets = tall * wide <= 4 ? 2 : 1;
    vec sum[2][NARROW_TILE][PANEL];
    const real *input[NARROW_TILE];
    UNROLLED(r, tall) {
        input[r] = jobs[r].right;
        if (wide > 1) UNROLLED(c, wide) if (c * VECTOR_BYTES % 64 == 0) __builtin_prefetch(jobs[r].target + start + c * LANES, 1);
        UNROLLED(s, sets) UNROLLED(c, wide) sum[s][r][c] = splat(0);
    }
    integer k = 0;
    for (; k + sets <= depth; k += sets)
        UNROLLED(s, sets) UNROLLED(r, tall) UNROLLED(c, wide)
            sum[s][r][c] += input[r][k + s] * load(panel, (k + s) * wide + c);
    if (sets == 2) UNROLLED(r, tall) UNROLLED(c, wide)
        sum[0][r][c] += k < depth ? sum[1][r][c] + input[r][k] * load(panel, k * wide + c) : sum[1][r][c];
    UNROLLED(r, tall) finish(wide, jobs[r].target + start, sum[0][r], size, fresh);
}

INLINE void outer_tile(int tall, int wide, const Job *jobs, integer count, const real *panel, integer row, real *target,
                       integer stride, integer size) {
    vec sum[NARROW_TILE][PANEL];
    UNROLLED(r, tall) UNROLLED(c, wide) {
        sum[r][c] = splat(0);
        if (wide > 1 && c * VECTOR_BYTES % 64 == 0) __builtin_prefetch(target + (row + r) * stride + c * LANES, 1);
    }
    FOR(s, count) UNROLLED(r, tall) UNROLLED(c, wide) sum[r][c] += jobs[s].left[row + r] * load(panel, s * wide + c);
    UNROLLED(r, tall) finish(wide, target + (row + r) * stride, sum[r], size, 0);
}

// Covers `count` rows with tiles: `tile(tall, done)` must do `tall` rows after the first `done`.
#define TILES(count, wide, tile)                                          \
    do {                                                                  \
        enum { FULL = wide * 4 <= PANEL * 2 ? NARROW_TILE : TILE };       \
        integer done = 0;                                                   \
        for (; (count) - done >= FULL; done += FULL) tile(FULL, wide);    \
        if ((count) - done >= 4) { tile(4, wide); done += 4; }            \
        if ((count) - done == 3) tile(3, wide);                           \
        if ((count) - done == 2) tile(2, wide);                           \
        if ((count) - done == 1) tile(1, wide);                           \
    } while (0)

#define PRODUCT_TILE(tall, wide) product_tile(tall, wide, jobs + done, panel, depth, start, size, fresh)
#define OUTER_TILE(tall, wide) outer_tile(tall, wide, jobs, count, (real *)panel, done, jobs->target + start, stride, size)

// A model's library holds only the widths of panel that its sizes call for.
#define DEFINE_PANEL(wide)                                                                                      \
    OUTLINE void product_panel_##wide(const Job *jobs, integer count, const real *panel, integer depth, integer start, \
                                      integer size, int fresh) {                                                  \
        TILES(count, wide, PRODUCT_TILE);                                                                       \
    }                                                                                                           \
    OUTLINE void outer_panel_##wide(const Job *jobs, integer count, integer rows, integer columns, integer stride,     \
                                    integer start) {                                                              \
        vec panel[BLOCK * wide];                                                                                \
        integer size = columns - start;                                                                           \
        if (!start && rows <= 128) FOR(s, count) prefetch(jobs[s].left, rows);                                  \
        FOR(s, count) UNROLLED(c, wide) panel[s * wide + c] = load_part(jobs[s].right + start, c, size);        \
        TILES(rows, wide, OUTER_TILE);                                                                          \
    }

DEFINE_PANEL(1)
DEFINE_PANEL(2)
#if REGISTERS == 32
DEFINE_PANEL(3)
DEFINE_PANEL(4)
#define WIDE_PANELS(call, wide, ...)          \
    if (wide == 3) call##_3(__VA_ARGS__);     \
    if (wide == 4) call##_4(__VA_ARGS__)
#else
#define WIDE_PANELS(call, wide, ...)
#endif
#define PANEL_OF(call, wide, ...)             \
    do {                                      \
        if (wide == 1) call##_1(__VA_ARGS__); \
        if (wide == 2) call##_2(__VA_ARGS__); \
        WIDE_PANELS(call, wide, __VA_ARGS__); \
    } while (0)

// One node may have a million links, and one matrix a billion entries. So long products look at the watch. If they
// give up, the routine goes on with wrong reals, which are as harmless as any, and is the last to run.
INLINE int gives_up(Task *task, integer count, integer rows, integer columns) {
    return count * rows * columns > 1 << 26 && stops(task, 1 << 20);
}

// Covers a result of `size` entries with panels, each from `start`; or returns, if the products give up.
#define PANELS(call, size, ...)                                                                       \
    do {                                                                                              \
        integer start = 0;                                                                              \
        for (; start + PANEL * LANES <= padded(size); start += PANEL * LANES) {                       \
            if (gives_up(task, count, rows, columns)) return;                                         \
            PANEL_OF(call, PANEL, __VA_ARGS__);                                                       \
        }                                                                                             \
        PANEL_OF(call, vectors(size) % PANEL, __VA_ARGS__);                                           \
    } while (0)

#define PAIR_LANE(lane, s) ((2 * (lane) + (s)) % LANES)

INLINE void pairs_tile(int tall, const Job *jobs, const real *panel, integer depth, integer size, int fresh) {
    typedef uint64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint64_t __attribute__((may_alias, aligned(4))) pair;
    vec sum[NARROW_TILE];
    UNROLLED(r, tall) sum[r] = splat(0);
    FOR(k, depth / 2) UNROLLED(r, tall) sum[r] += (vec)(((const pair *)jobs[r].right)[k] + (pairs){0}) * load(panel, k);
    UNROLLED(r, tall) {
        vec x = SHUFFLE(sum[r], sum[r], PAIR_LANE, 0) + SHUFFLE(sum[r], sum[r], PAIR_LANE, 1);
        finish(1, jobs[r].target, &x, size, fresh);
    }
}

#define PAIRS_TILE(tall, wide) pairs_tile(tall, jobs + done, panel, depth, size, fresh)
OUTLINE void product_pairs(const Job *jobs, integer count, const real *panel, integer depth, integer size, int fresh) {
    TILES(count, 1, PAIRS_TILE);
}

// ---- Jobs with different matrices.

#define MATRIX_OF(job, in_target) ((in_target) ? (job).target : (job).left)

// Reorders up to GROUP jobs so that those with one matrix are adjacent, matrices in order of first use.
OUTLINE void group_jobs(Job *jobs, integer count, int in_target) {
    Job copy[GROUP];
    int16_t table[2 * GROUP], group_of[GROUP], start[GROUP + 1] = {0}, groups = 0;
    const real *matrices[GROUP];
    int bits = count > 16 ? 9 : 5;
    memset(table, -1, sizeof *table << bits);
    FOR(i, count) {
        const real *matrix = MATRIX_OF(copy[i] = jobs[i], in_target);
        uint64_t at = (uint64_t)(uintptr_t)matrix * 0x9e3779b97f4a7c15u >> (64 - bits);
        while (table[at] >= 0 && matrices[table[at]] != matrix) at = (at + 1) & ((1 << bits) - 1);
        if (table[at] < 0) matrices[table[at] = groups++] = matrix;
        start[(group_of[i] = table[at]) + 1]++;
    }
    FOR(g, groups) start[g + 1] += start[g];
    FOR(i, count) jobs[start[group_of[i]]++] = copy[i];
}

// How many jobs from `done` on to run together, `limit` at most.
INLINE integer next_run(Job *jobs, integer done, integer count, integer limit, int how, int in_target) {
    integer end = least(count, done + limit);
    if (!(how & VARIED)) return end - done;
    if (done % GROUP == 0 && count - done > 2) group_jobs(jobs + done, least(count - done, GROUP), in_target);
    integer last = done + 1;
    while (last < end && last % GROUP && MATRIX_OF(jobs[last], in_target) == MATRIX_OF(jobs[done], in_target)) last++;
    return last - done;
}

// ---- What generated code calls.

// Room to pack `count` matrices, each of which turns `depth` entries into `size`.
OUTLINE Packed take_packed(Arena *arena, double count, integer size, integer depth) {
    Packed packed = {take_reals(arena, count * depth * padded(size)), NULL};
    packed.version = take_integers(arena, count);
    return packed;
}

INLINE integer queue(Job *jobs, integer count, real *target, const real *left, const real *right) {
    jobs[count] = (Job){target, left, right};
    return count + 1;
}

INLINE integer queue_if(int condition, Job *jobs, integer count, real *target, const real *left, const real *right) {
    return queue(jobs, count, target, left, right) - !condition;
}

// The panels of one of the matrices in `source`, or of its transpose.
INLINE const real *panels_of(const Task *task, Packed *packed, const real *source, const real *matrix, integer rows,
                             integer columns, integer stride, int how) {
    integer depth = how & TRANSPOSED ? rows : columns, size = how & TRANSPOSED ? columns : rows;
    // A matrix that is one panel wide is its own packed transpose.
    if (how & TRANSPOSED && size % LANES == 0 && size <= PANEL * LANES && stride == columns) return matrix;
    integer number = (matrix - source) / (rows * stride);
    real *copy = packed->panels + number * depth * padded(size);
    if (__builtin_expect(packed->version[number] != task->version, 0)) {
        if (in_pairs(size, depth)) pack_pairs(copy, matrix, size, depth, how & TRANSPOSED ? 1 : stride, how & TRANSPOSED ? stride : 1);
        else (how & TRANSPOSED ? pack_transposed : pack)(copy, matrix, rows, columns, stride);
        packed->version[number] = task->version;
    }
    return copy;
}

// target += left @ right for each job, where `left` is one of the matrices in `source`, or its transpose.
INLINE void products(Task *task, Job *jobs, integer count, Packed *packed, const real *source, integer rows,
                     integer columns, integer stride, int how) {
    integer depth = how & TRANSPOSED ? rows : columns, size = how & TRANSPOSED ? columns : rows;
    integer written = how & PADDED ? padded(size) : size;
    for (integer done = 0, run; done < count; done += run) {
        run = next_run(jobs, done, count, 2 * BLOCK, how, 0);
        const real *panels = panels_of(task, packed, source, jobs[done].left, rows, columns, stride, how);
        if (in_pairs(size, depth)) product_pairs(jobs + done, run, panels, depth, written, how & FRESH);
        else PANELS(product_panel, size, jobs + done, run, panels + start * depth, depth, start, written - start, how & FRESH);
    }
}

// The same for one row at once, with a matrix so small that listing a job would cost more than doing it.
INLINE void small_product(real *target, const real *panels, const real *right, integer rows, integer columns, integer stride, int how) {
    integer depth = how & TRANSPOSED ? rows : columns, size = how & TRANSPOSED ? columns : rows;
    integer written = how & PADDED ? padded(size) : size;
    (void)stride;
    UNROLLED(v, vectors(size)) {
        integer start = v / PANEL * PANEL, wide = least(PANEL, vectors(size) - start);
        const real *panel = panels + start * LANES * depth;
        vec sum = right[0] * load(panel, v - start);
        UNROLLED(k, depth - 1) sum += right[k + 1] * load(panel, (k + 1) * wide + v - start);
        store_part(target, v, written, how & FRESH ? sum : load_part(target, v, written) + sum);
    }
}

// The outer products of a small matrix add up in `sums`, whose rows are padded, until they are flushed into it.
INLINE void small_outer_product(real *sums, const real *left, const real *right, integer rows, integer columns) {
    UNROLLED(j, vectors(columns)) {
        vec x = load_part(right, j, columns);
        UNROLLED(i, rows) add_to(sums + i * padded(columns), j, left[i] * x);
    }
}

INLINE void flush_sums(real *target, const real *sums, integer rows, integer columns, integer stride) {
    UNROLLED(i, rows) UNROLLED(j, vectors(columns))
        add_to_part(target + i * stride, j, columns, load(sums + i * padded(columns), j));
}

// target += the outer product of left and right, for each job.
INLINE void outer_products(Task *task, Job *jobs, integer count, integer rows, integer columns, integer stride, int how) {
    for (integer done = 0, run; done < count; done += run) {
        run = next_run(jobs, done, count, BLOCK, how, 1);
        PANELS(outer_panel, columns, jobs + done, run, rows, columns, stride, start);
    }
}

// The same for a matrix that belongs to one node, which is not worth packing.
INLINE void product(real *target, const real *matrix, const real *right, integer rows, integer columns, integer stride, int how) {
    if (how & TRANSPOSED) FOR(j, vectors(columns)) {
        vec sum = how & FRESH ? splat(0) : load_part(target, j, columns);
        FOR(i, rows) sum += right[i] * load_part(matrix + i * stride, j, columns);
        store_part(target, j, columns, sum);
    }
    else FOR(i, rows) {
        vec sum = splat(0);
        FOR(j, vectors(columns)) sum += load_part(matrix + i * stride, j, columns) * load_part(right, j, columns);
        target[i] = (how & FRESH ? 0 : target[i]) + fold_sum(sum, columns);
    }
}

INLINE void outer_product(real *target, const real *left, const real *right, integer rows, integer columns, integer stride, int how) {
    FOR(i, rows) FOR(j, vectors(columns)) {
        vec x = left[i] * load_part(right, j, columns);
        if (how & FRESH) store_part(target + i * stride, j, columns, x);
        else add_to_part(target + i * stride, j, columns, x);
    }
}

#endif
