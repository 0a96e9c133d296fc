// How generated code finds its way in the factor graph that the runtime built from its records.
#ifndef RECNET_FACTORS_H
#define RECNET_FACTORS_H

#include "vectors.h"

OUTLINE void record(Task *task, whole kind, whole id, whole turn, whole variable, whole key, whole stop) {
    whole fields[RECORD_FIELDS] = {kind, id, turn, variable, key, stop};
    if (task->record_count < task->record_room)
        memcpy(task->records + RECORD_FIELDS * task->record_count, fields, sizeof fields);
    task->record_count++;
}

OUTLINE whole factor_of(const Graph *graph, whole id, whole kind, whole turn) {
    for (whole low = graph->node_factors[id], high = graph->node_factors[id + 1]; low < high;) {
        whole middle = (low + high) / 2;
        const Factor *factor = graph->factors + middle;
        if (factor->kind == kind && factor->turn == turn) return middle;
        if (factor->kind < kind || (factor->kind == kind && factor->turn < turn)) low = middle + 1;
        else high = middle;
    }
    return -1;
}

INLINE whole assignment_count(const Graph *graph, whole factor) {
    return factor < 0 ? 0 : graph->factors[factor].assignments;
}

INLINE whole table_row(const Graph *graph, whole factor, whole joint) {
    const Factor *f = graph->factors + factor;
    return f->table + graph->table_shifts[f->structure] + (f->draws == 1 ? joint : joint / f->draws) * f->width;
}

INLINE whole value_in(const Argument *argument, whole joint) { return joint / argument->stride % argument->size; }

// The value that an assignment gives the vertex or the draw `key` of a variable.
INLINE whole argument(const Graph *graph, whole factor, whole joint, whole variable, whole key) {
    for (whole i = graph->factors[factor].first_argument; i < graph->factors[factor].last_argument; i++)
        if (graph->arguments[i].key == key && graph->arguments[i].variable == variable)
            return value_in(graph->arguments + i, joint);
    return 0;
}

// If a factor's i-th argument from the last is a draw from this variable's frontier: that value's entry. Else -1.
INLINE whole draw_entry(const Graph *graph, whole factor, whole joint, whole variable, whole i, whole by_position) {
    whole at = graph->factors[factor].last_argument - 1 - i;
    if (at < graph->factors[factor].first_argument) return -1;
    const Argument *drawn = graph->arguments + at;
    if (drawn->key >= 0 || drawn->variable != variable) return -1;
    return by_position * (drawn->stop - 1) * drawn->size + value_in(drawn, joint);
}

#endif
