/* The plan of a multifrontal elimination of Gaussian states.
 *
 * A *column* is one entry of one state at one node. Each node has a *front*: a dense triangle over the columns
 * of its own factors and those that its child fronts pass up. A column is eliminated in the first front that
 * has seen all the factors that mention it (Irons, 1970), which is right for any forest of fronts. */
#ifndef RECNET_FRONTS_H
#define RECNET_FRONTS_H

#include "ordering.h"

/* Consecutive columns that a factor's mean reads. */
typedef struct {
    int64_t first, size;
} Span;

/* The table of a factor has rows of `width` reals: a row of slopes for each column that it reads; the mean
 * where those are all 0; the observed values, or NaN; and the variances, or the rows of a covariance. */
typedef struct {
    int64_t node, width, is_correlated;
    int64_t own; /* the first column of its state, or -1 for an output */
    int64_t first_span, last_span, slopes;
    int64_t table; /* where its table starts, before the structure's shift */
    int64_t mean, spread; /* where its moments go among the results */
} Gaussian;

typedef struct {
    const Gaussian *factors;
    const Span *spans;
    /* By front. Fronts are numbered like nodes, structure by structure, but each comes after its children. */
    const int64_t *child_offsets, *children, *factor_offsets, *members;
    int64_t *column_offsets, *pivots;
    int64_t *columns; /* each front's, in the order of their elimination */
} Fronts;

typedef struct {
    int64_t front, column;
} Turn;

static int by_turn(const void *one, const void *other) {
    const Turn *a = one, *b = other;
    return a->front != b->front ? (a->front < b->front ? -1 : 1) : (a->column > b->column) - (a->column < b->column);
}

#define FOR_COLUMNS(column, fronts, factor)                                                                     \
    for (int64_t span_ = (factor)->first_span - ((factor)->own >= 0); span_ < (factor)->last_span; span_++)     \
        for (int64_t column = span_ < (factor)->first_span ? (factor)->own : (fronts)->spans[span_].first,      \
                     end_ = column + (span_ < (factor)->first_span ? (factor)->width : (fronts)->spans[span_].size); \
             column < end_; column++)

typedef struct {
    int64_t column, mentions;
} Mention;

static inline void mention(Mention *open, int64_t *size, int64_t *places, Mention more) {
    if (places[more.column]) open[places[more.column] - 1].mentions += more.mentions;
    else open[*size] = more, places[more.column] = ++*size;
}

/* Fill in the columns and pivots of all `count` fronts; `fronts->columns` is from malloc. Give -1, or the
 * first front with more than `widest` columns. */
static int64_t find_columns(Fronts *fronts, int64_t count, int64_t columns, int64_t widest, Arena *arena) {
    int64_t *totals = ZEROS(arena, int64_t, columns), *places = ZEROS(arena, int64_t, columns);
    int64_t *ends = TAKE(arena, int64_t, columns), *offsets = fronts->column_offsets;
    for (int64_t at = 0; at < fronts->factor_offsets[count]; at++) {
        watch_spend(arena->watch, fronts->factors[at].slopes);
        FOR_COLUMNS(column, fronts, fronts->factors + at) totals[column]++;
    }
    Mention **lists = TAKE(arena, Mention *, count), *open = TAKE(arena, Mention, widest + 1);
    offsets[0] = 0;
    for (int64_t front = 0; front < count; front++) {
        int64_t size = 0;
        for (int64_t at = fronts->child_offsets[front]; at < fronts->child_offsets[front + 1]; at++) {
            int64_t child = fronts->children[at];
            for (int64_t i = 0; i < offsets[child + 1] - offsets[child] && size <= widest; i++)
                if (lists[child][i].mentions < totals[lists[child][i].column])
                    mention(open, &size, places, lists[child][i]);
        }
        for (int64_t at = fronts->factor_offsets[front]; at < fronts->factor_offsets[front + 1]; at++)
            FOR_COLUMNS(column, fronts, fronts->factors + fronts->members[at])
                if (size <= widest) mention(open, &size, places, (Mention){column, 1});
        if (size > widest) return front;
        lists[front] = memcpy(TAKE(arena, Mention, size), open, sizeof(Mention) * (size_t)size);
        offsets[front + 1] = offsets[front] + size;
        fronts->pivots[front] = 0;
        for (int64_t i = 0; i < size; i++) {
            places[open[i].column] = 0;
            if (open[i].mentions == totals[open[i].column]) ends[open[i].column] = front, fronts->pivots[front]++;
        }
    }
    if (!(fronts->columns = malloc(sizeof(int64_t) * (size_t)(offsets[count] + 1)))) longjmp(*arena->failure, 1);
    /* With one order in all fronts, a child's triangle is still one in its parent. */
    Turn *turns = TAKE(arena, Turn, widest);
    for (int64_t front = 0; front < count; front++) {
        int64_t size = offsets[front + 1] - offsets[front];
        watch_spend(arena->watch, size);
        for (int64_t i = 0; i < size; i++) turns[i] = (Turn){ends[lists[front][i].column], lists[front][i].column};
        qsort(turns, (size_t)size, sizeof(Turn), by_turn);
        for (int64_t i = 0; i < size; i++) fronts->columns[offsets[front] + i] = turns[i].column;
    }
    return -1;
}

/* A separator of about so many nodes ends the search for an order. */
enum { MOST_SEPARATED = 700 };

/* Order the `count` nodes from `first` by least fill. Give each its rank, and its parent in the elimination
 * tree or -1. Say whether that succeeded. Each node has `width` columns. */
static bool order_nodes(const Gaussian *factors, int64_t factor_count, const Span *spans, int64_t first, int32_t count,
                        int64_t width, int64_t *ranks, int64_t *parents, Arena *arena) {
    Variables nodes = {.count = count, .vertices = count, .factor_count = (int32_t)factor_count};
    nodes.sizes = TAKE(arena, int32_t, count);
    nodes.factors = TAKE(arena, Factor, factor_count);
    int64_t *listed_by = ZEROS(arena, int64_t, count);
    for (int32_t node = 0; node < count; node++) nodes.sizes[node] = 2;
    for (int64_t at = 0; at < factor_count; at++) {
        const Gaussian *factor = factors + at;
        int32_t *scope = TAKE(arena, int32_t, 1 + factor->last_span - factor->first_span), arity = 0;
        for (int64_t span = factor->first_span - 1; span < factor->last_span; span++) {
            int64_t node = (span < factor->first_span ? factor->node : spans[span].first / width) - first;
            if (listed_by[node] != at + 1) listed_by[node] = at + 1, scope[arity++] = (int32_t)node;
        }
        nodes.factors[at] = (Factor){PLAIN, arity, scope, 0};
    }
    Elimination run = eliminate(&nodes, LEAST_FILL, ldexp(1, MOST_SEPARATED), arena);
    if (!run.is_complete) return false;
    for (int32_t rank = 0; rank < count; rank++) ranks[run.order[rank]] = rank;
    for (int32_t node = 0; node < count; node++) {
        int32_t parent = -1;
        for (int32_t at = 0; at < run.sites[node].degree; at++) {
            int32_t other = run.sites[node].neighbours[at];
            if (parent < 0 || ranks[other] < ranks[parent]) parent = other;
        }
        parents[node] = parent < 0 ? -1 : first + parent;
    }
    return true;
}

#endif
