// How generated code finds its way in the factor graph that the runtime built from its records.
#ifndef RECNET_FACTORS_H
#define RECNET_FACTORS_H

#include "vectors.h"

OUTLINE void record(Task *task, integer kind, integer id, integer turn, integer variable, integer key, integer stop) {
    integer fields[RECORD_FIELDS] = {kind, id, turn, variable, key, stop};
    if (task->record_count < task->record_room)
        memcpy(task->records + RECORD_FIELDS * task->record_count, fields, sizeof fields);
    task->record_count++;
}

OUTLINE integer factor_of(const Graph *graph, integer id, integer kind, integer turn) {
    for (integer low = graph->node_factors[id], high = graph->node_factors[id + 1]; low < high;) {
        integer middle = (low + high) / 2;
        const Factor *factor = graph->factors + middle;
        if (factor->kind == kind && factor->turn == turn) return middle;
        if (factor->kind < kind || (factor->kind == kind && factor->turn < turn)) low = middle + 1;
        else high = middle;
    }
    return -1;
}

INLINE integer assignment_count(const Graph *graph, integer factor) {
    return factor < 0 ? 0 : graph->factors[factor].assignments;
}

INLINE integer table_row(const Graph *graph, integer factor, integer joint) {
    const Factor *f = graph->factors + factor;
    return f->table + graph->table_shifts[f->structure] + (f->draws == 1 ? joint : joint / f->draws) * f->width;
}

INLINE integer value_in(const Argument *argument, integer joint) { return joint / argument->stride % argument->size; }

// The value that an assignment gives the vertex or the draw `key` of a variable.
INLINE integer argument(const Graph *graph, integer factor, integer joint, integer variable, integer key) {
    for (integer i = graph->factors[factor].first_argument; i < graph->factors[factor].last_argument; i++)
        if (graph->arguments[i].key == key && graph->arguments[i].variable == variable)
            return value_in(graph->arguments + i, joint);
    return 0;
}

// If a Gaussian factor's `column` is an entry of a state at the node `key`: that entry. Else -1.
INLINE integer entry_at(const Graph *graph, integer factor, integer column, integer variable, integer key) {
    integer low = graph->factors[factor].first_argument, high = graph->factors[factor].last_argument;
    while (high - low > 1) {
        integer middle = (low + high) / 2;
        if (graph->arguments[middle].stride <= column) low = middle;
        else high = middle;
    }
    const Argument *read = graph->arguments + low;
    return read->key == key && read->variable == variable ? column - read->stride : -1;
}

// If a factor's i-th argument from the last is a draw from this variable's frontier: that value's entry. Else -1.
INLINE integer draw_entry(const Graph *graph, integer factor, integer joint, integer variable, integer i, integer by_position) {
    integer at = graph->factors[factor].last_argument - 1 - i;
    if (at < graph->factors[factor].first_argument) return -1;
    const Argument *drawn = graph->arguments + at;
    if (drawn->key >= 0 || drawn->variable != variable) return -1;
    return by_position * (drawn->stop - 1) * drawn->size + value_in(drawn, joint);
}

#endif
