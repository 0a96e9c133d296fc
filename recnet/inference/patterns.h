/* How the entries of a clique map to those of a table over some of its variables. */
#ifndef RECNET_PATTERNS_H
#define RECNET_PATTERNS_H

#include "ordering.h"

enum { MOST_AXES = MOST_BITS + 2, LONGEST_RUN = 256 };

typedef struct {
    int64_t size, stride; /* the stride is in the table, and 0 if the table lacks the variable */
} Axis;

/* The clique is cut into runs. The last axes move within a run, and their offsets are listed. */
typedef struct {
    int64_t entries, run;
    int64_t step; /* the stride of the clique's first variable */
    bool is_identity;
    int outer;
    Axis *axes;
    int64_t *offsets;
    int32_t *staggered; /* a run's entries, with those of one offset far apart so that sums need not wait */
} Pattern;

static void stagger(Pattern *pattern, const Axis *axes, int count) {
    int64_t done = 1;
    pattern->staggered[0] = 0;
    for (int is_summed = 0; is_summed < 2; is_summed++) {
        int64_t stride = 1;
        for (int axis = count - 1; axis >= pattern->outer; stride *= axes[axis--].size) {
            if ((axes[axis].stride == 0) != is_summed) continue;
            for (int64_t at = done; at < done * axes[axis].size; at++)
                pattern->staggered[at] = pattern->staggered[at - done] + (int32_t)stride;
            done *= axes[axis].size;
        }
    }
}

static const Pattern *pattern_of(Dictionary *known, Arena *arena, const Axis *axes, int count) {
    void **place = dictionary_place(known, arena, axes, sizeof(Axis) * (size_t)count);
    if (*place) return *place;
    Pattern pattern = {.entries = 1, .run = 1, .step = axes[0].stride, .is_identity = true, .outer = count};
    for (int axis = count; axis--; pattern.entries *= axes[axis].size)
        pattern.is_identity &= axes[axis].size == 1 || axes[axis].stride == pattern.entries;
    while (pattern.outer && (pattern.run == 1 || pattern.run * axes[pattern.outer - 1].size <= LONGEST_RUN))
        pattern.run *= axes[--pattern.outer].size;
    size_t bytes = sizeof(Axis) * (size_t)pattern.outer;
    pattern.axes = memcpy(arena_take(arena, bytes), axes, bytes);
    pattern.offsets = TAKE(arena, int64_t, pattern.run);
    pattern.offsets[0] = 0;
    int64_t done = 1;
    for (int axis = count - 1; axis >= pattern.outer; done *= axes[axis--].size)
        for (int64_t at = done; at < done * axes[axis].size; at++)
            pattern.offsets[at] = pattern.offsets[at - done] + axes[axis].stride;
    pattern.staggered = TAKE(arena, int32_t, pattern.run);
    stagger(&pattern, axes, count);
    return *place = memcpy(TAKE(arena, Pattern, 1), &pattern, sizeof pattern);
}

static inline int64_t offset_of(const Pattern *pattern, int64_t entry) {
    if (pattern->is_identity) return entry;
    if (!pattern->outer) return pattern->offsets[entry];
    int64_t offset = pattern->offsets[entry % pattern->run];
    entry /= pattern->run;
    for (int axis = pattern->outer; axis--; entry /= pattern->axes[axis].size)
        offset += entry % pattern->axes[axis].size * pattern->axes[axis].stride;
    return offset;
}

/* The table offset of the next run, given that of the current one. */
static inline int64_t next_run(const Pattern *pattern, int64_t *digits, int64_t offset) {
    for (int axis = pattern->outer; axis--;) {
        Axis along = pattern->axes[axis];
        if (++digits[axis] < along.size) return offset + along.stride;
        digits[axis] = 0;
        offset -= (along.size - 1) * along.stride;
    }
    return offset;
}

/* Run `statement` with `entry` at each entry of the clique, and `offset` at its match in the table. */
#define FOR_MATCHES(pattern, is_staggered, watch, statement)                                                 \
    do {                                                                                                     \
        const int64_t entries_ = (pattern)->entries, run_ = (pattern)->run, *offsets_ = (pattern)->offsets;  \
        if ((pattern)->is_identity) {                                                                        \
            FOR_ALL(entry, entries_, watch) {                                                                \
                const int64_t offset = entry;                                                                \
                statement;                                                                                   \
            }                                                                                                \
            break;                                                                                           \
        }                                                                                                    \
        int64_t digits_[MOST_AXES], base_ = 0;                                                               \
        for (int axis_ = 0; axis_ < (pattern)->outer; axis_++) digits_[axis_] = 0;                           \
        for (int64_t start_ = 0; start_ < entries_; start_ += run_) {                                        \
            if (start_) watch_spend(watch, run_);                                                            \
            for (int64_t at_ = 0; at_ < run_; at_++) {                                                       \
                const int64_t within_ = is_staggered ? (pattern)->staggered[at_] : at_;                      \
                const int64_t entry = start_ + within_, offset = base_ + offsets_[within_];                  \
                statement;                                                                                   \
            }                                                                                                \
            base_ = next_run(pattern, digits_, base_);                                                       \
        }                                                                                                    \
    } while (0)

static inline void multiply_in(double *restrict clique, const double *restrict table, const Pattern *pattern, Watch *watch) {
    FOR_MATCHES(pattern, false, watch, clique[entry] *= table[offset]);
}

static inline void add_in(double *restrict clique, const double *restrict table, const Pattern *pattern, Watch *watch) {
    FOR_MATCHES(pattern, false, watch, clique[entry] += table[offset]);
}

static inline void add_out(const double *restrict clique, double *restrict table, const Pattern *pattern, Watch *watch) {
    FOR_MATCHES(pattern, true, watch, table[offset] += clique[entry]);
}

#endif
