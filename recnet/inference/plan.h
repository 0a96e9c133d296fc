/* The junction tree of a skeleton: a clique for each eliminated variable, and a root over the kept ones. */
#ifndef RECNET_PLAN_H
#define RECNET_PLAN_H

#include "patterns.h"

/* A factor, or the message of an earlier clique. */
typedef struct {
    const Pattern *pattern; /* NULL if it reads only the clique's own variable */
    int64_t start;          /* among the tables, or among the messages */
    int64_t entries;        /* without a factor's gates */
    int32_t sender;
    Kind kind;
} Input;

/* A clique's table has a row for each value of its own variable, and a column for each value of its
   separator. */
typedef struct {
    int32_t vertex; /* -1 for a gate, and for the root, which has one row */
    int32_t rows;
    int64_t columns;
    int64_t message, marginal;
    Input *inputs; /* those without a pattern come first */
    int32_t unary, input_count;
} Clique;

typedef struct {
    int32_t count, vertices; /* a hopeless graph has no cliques */
    Clique *cliques;         /* children before parents */
    bool has_gates;
    int64_t table_entries, marginal_entries, message_entries;
    int64_t widest; /* the entries of the largest clique, or 1 */
    double entries, largest, bytes;
    int32_t largest_variables;
} Plan;

/* A cache of plans, which is empty when all zeros. Plans never move or change, so they can be read while
   others are made. */
typedef struct {
    Arena lasting, passing;
    Dictionary plans, patterns;
} Planner;

static void planner_free(Planner *planner) {
    arena_free(&planner->lasting);
    arena_free(&planner->passing);
}

/* A list of variables. Those of a clique are needed only while the plan is made. */
typedef struct {
    const int32_t *variables;
    int32_t count;
} Scope;

static const Pattern *match(Planner *planner, const int32_t *sizes, int32_t own, Scope separator, Scope table) {
    Axis axes[MOST_AXES];
    int count = 0;
    for (int32_t at = -1; at < separator.count; at++) {
        int32_t variable = at < 0 ? own : separator.variables[at], found = table.count;
        if (at >= 0 && sizes[variable] == 1) continue;
        int64_t stride = 1;
        while (found-- && table.variables[found] != variable) stride *= sizes[table.variables[found]];
        axes[count++] = (Axis){variable < 0 ? 1 : sizes[variable], found < 0 ? 0 : stride};
    }
    return pattern_of(&planner->patterns, &planner->lasting, axes, count);
}

static inline int32_t first_to_go(Scope scope, const int32_t *turns, int32_t root) {
    for (int32_t at = 0; at < scope.count; at++)
        if (turns[scope.variables[at]] < root) root = turns[scope.variables[at]];
    return root;
}

/* Sort a separator by elimination order, so that a message often has the layout of the clique that takes
   it. */
static Scope separator_of(const Site *site, const int32_t *turns) {
    int32_t *list = site->neighbours;
    for (int32_t done = 1; done < site->degree; done++) {
        int32_t variable = list[done], at = done;
        for (; at && turns[list[at - 1]] > turns[variable]; at--) list[at] = list[at - 1];
        list[at] = variable;
    }
    return (Scope){list, site->degree};
}

static void lay_out(Planner *planner, Plan *plan, const Variables *all, const Elimination *run) {
    Arena *passing = &planner->passing;
    const int32_t root = run->eliminated, factors = all->factor_count;
    int32_t *turns = TAKE(passing, int32_t, all->count);
    for (int32_t turn = 0; turn < root; turn++) turns[run->order[turn]] = turn;
    for (int32_t at = 0; at < all->kept_count; at++) turns[all->kept[at]] = root + at;
    int64_t *marginals = TAKE(passing, int64_t, all->vertices);
    for (int32_t vertex = 0; vertex < all->vertices; plan->marginal_entries += all->sizes[vertex++])
        marginals[vertex] = plan->marginal_entries;

    /* The factors' scopes, then the separators. */
    Scope *scopes = TAKE(passing, Scope, (int64_t)factors + root + 1), *separators = scopes + factors;
    for (int32_t at = 0; at < factors; at++) scopes[at] = (Scope){all->factors[at].scope, all->factors[at].arity};
    Clique *cliques = TAKE(&planner->lasting, Clique, root + 1);
    for (int32_t turn = 0; turn <= root; turn++) {
        Clique clique = {.vertex = -1, .rows = 1, .columns = 1, .message = plan->message_entries};
        watch_spend(passing->watch, 1);
        separators[turn] = (Scope){all->kept, all->kept_count};
        if (turn < root) {
            int32_t own = run->order[turn];
            separators[turn] = separator_of(run->sites + own, turns);
            clique.rows = all->sizes[own];
            if (own < all->vertices) clique.vertex = own, clique.marginal = marginals[own];
        }
        for (int32_t at = 0; at < separators[turn].count; at++)
            clique.columns *= all->sizes[separators[turn].variables[at]];
        plan->message_entries += clique.columns;
        cliques[turn] = clique;
    }

    const int64_t sources = (int64_t)factors + root;
    for (int64_t source = 0; source < sources; source++)
        cliques[first_to_go(scopes[source], turns, root)].input_count++;
    Input *inputs = TAKE(&planner->lasting, Input, sources);
    for (int32_t turn = 0; turn <= root; inputs += cliques[turn++].input_count) cliques[turn].inputs = inputs;
    int32_t *patterned = ZEROS(passing, int32_t, root + 1);
    for (int64_t source = 0; source < sources; source++) {
        Input input;
        watch_spend(passing->watch, scopes[source].count);
        if (source < factors) {
            input = (Input){NULL, plan->table_entries, all->factors[source].entries, -1, all->factors[source].kind};
            plan->table_entries += input.entries;
        } else {
            int32_t sender = (int32_t)(source - factors);
            input = (Input){NULL, cliques[sender].message, cliques[sender].columns, sender, MESSAGE};
        }
        int32_t turn = first_to_go(scopes[source], turns, root);
        Clique *clique = cliques + turn;
        if (scopes[source].count == (turn < root)) {
            clique->inputs[clique->unary++] = input;
            continue;
        }
        int32_t own = turn < root ? run->order[turn] : -1;
        input.pattern = match(planner, all->sizes, own, separators[turn], scopes[source]);
        clique->inputs[clique->input_count - ++patterned[turn]] = input;
    }
    plan->cliques = cliques;
    plan->count = root + 1;
}

static inline void planner_serve(Planner *planner, Watch *watch, jmp_buf *failure) {
    arena_serve(&planner->lasting, watch, failure);
    arena_serve(&planner->passing, watch, failure);
}

/* The plan of a skeleton, made at first use. Call `planner_serve` first. */
static const Plan *plan_of(Planner *planner, const Skeleton *skeleton, size_t bytes) {
    void **place = dictionary_place(&planner->plans, &planner->lasting, skeleton, bytes);
    if (*place) return *place;
    Variables all = variables_of(skeleton, &planner->passing);
    Elimination run = good_elimination(&all, &planner->passing);
    Plan *plan = ZEROS(&planner->lasting, Plan, 1);
    plan->vertices = all.vertices;
    plan->has_gates = all.count > all.vertices;
    plan->entries = run.entries - !all.kept_count; /* a root over nothing is no clique */
    plan->largest = run.largest;
    plan->largest_variables = run.largest_variables;
    if (run.is_complete) {
        lay_out(planner, plan, &all, &run);
        plan->widest = run.largest > 1 ? (int64_t)run.largest : 1;
    }
    /* The cliques, their messages, a number for each, and three tables to work in. */
    plan->bytes = sizeof(double) * (run.entries + (double)plan->message_entries + plan->count + 3.0 * plan->widest);
    return *place = plan;
}

/* The plan of a structure, or NULL if memory ran out or the watch stopped. */
static inline const Plan *plan_structure(Planner *planner, const Graph *graph, int64_t structure, Watch *watch) {
    jmp_buf failure;
    planner_serve(planner, watch, &failure);
    if (setjmp(failure)) {
        arena_free(&planner->passing);
        return NULL;
    }
    size_t bytes;
    const Skeleton *skeleton = skeleton_of(graph, structure, &planner->passing, &bytes);
    const Plan *plan = plan_of(planner, skeleton, bytes);
    arena_clear(&planner->passing);
    return plan;
}

#endif
