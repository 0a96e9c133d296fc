/* The variables of each clique of a plan, which the plan itself does not keep. */
#ifndef RECNET_CLIQUES_H
#define RECNET_CLIQUES_H

#include "plan.h"

/* For each variable as it is eliminated: itself, the length of its separator, and that separator. The words lie
 * in `arena`, and there are none if the graph is hopeless. NULL if memory ran out or the watch stopped. */
static inline const int32_t *list_cliques(const Graph *graph, int64_t structure, Arena *arena, int64_t *length,
                                          Watch *watch) {
    jmp_buf failure;
    arena_serve(arena, watch, &failure);
    if (setjmp(failure)) return NULL;
    size_t bytes;
    Variables all = variables_of(skeleton_of(graph, structure, arena, &bytes), arena);
    Elimination run = good_elimination(&all, arena);
    const int32_t turns = run.is_complete ? run.eliminated : 0;
    *length = 0;
    for (int32_t turn = 0; turn < turns; turn++) *length += 2 + run.sites[run.order[turn]].degree;
    int32_t *words = TAKE(arena, int32_t, *length + 1), *word = words;
    for (int32_t turn = 0; turn < turns; turn++) {
        const Site *site = run.sites + run.order[turn];
        *word++ = run.order[turn];
        *word++ = site->degree;
        for (int32_t at = 0; at < site->degree; at++) *word++ = site->neighbours[at];
    }
    return words;
}

#endif
