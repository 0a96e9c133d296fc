// What the engine and a generated library pass each other. A change here raises `recnet.runtime.ABI`,
// unless it adds fields to the end of `Task`, with a bit of `wanted` that says that they are there.
#ifndef RECNET_ABI_H
#define RECNET_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef int64_t integer;

// The links of a whole data set. An entry is a place in `children`.
typedef struct {
    const int64_t *child_offsets;
    const int32_t *children;
    const int64_t *parent_offsets;  // these three are NULL unless the model reduces over `parents`
    const int32_t *parents;
    const int64_t *parent_entries;
} Links;

// A routine takes a wave in chunks, so that what one statement writes is still in cache for the next. What is
// hoisted out of the waves takes a stretch at a time.
enum { CHUNK = 96, NODE_BLOCK = 192 };

// Consecutive nodes: part of one wide wave, or several narrow ones. Those of one round do not wait for each other,
// unless they belong to the same member of the crew.
typedef struct {
    integer first, last, first_wave, waves, round, member;
} NodeBlock;

// Algorithm 1 for one batch. Its nodes are numbered by rising height, so that a wave is a range, and wave 0
// holds the leaves. Nil is node -1: every array by node has an entry there. Under sharing only the first
// `distinct` nodes are in waves and have states. Each of the rest repeats one of those, to which links lead.
typedef struct {
    integer nodes, distinct, leaves, structures, waves;
    integer frequent;          // the first leaves, each of which stands for many
    integer entries, widest;  // the batch's links and empty positions; the most that one node has, up or down
    integer *wave_start;
    NodeBlock *blocks;     // they cover all nodes, in order
    integer block_count;
    integer *id;              // by node: its number in the data set
    integer *structure;       // by node: its structure's place in the batch
    integer *same;            // by node: the one that holds its states
    integer **columns;        // by node: what the manifest's `columns` ask for
    integer *structure_id;    // by structure: its number in the data set
    integer *root;            // by structure: its supersource
    integer *base;            // by structure: `node_of[base + id]` is the node that holds the states of that id
    integer *node_of;
    Links links;
} Schedule;

enum { REAL, POSITIVE, SIMPLEX, COVARIANCE, PROBABILITY, ORDERED, GENERATOR };

// A sparse parameter's gradient has a row only for each row that the batch has read, in order of first use.
typedef struct {
    void *value, *gradient;  // `gradient` is NULL for a fixed parameter
    void *mean, *square;     // the optimiser's moments
    int kind, sparse;
    int frozen;              // its gradient is taken, but a step only clears it
    integer rows, width;       // a sparse parameter's first axis, else the last axis, against the rest
    integer used;
    integer *place_of;         // by row: 1 + its row in `gradient`, or 0
    integer *row_at;
} Parameter;

// The factors of hidden variables, in order of node, kind and turn. See `factor_graphs.py`.
typedef struct {
    integer variable, key, size, stride, stop;
} Argument;

typedef struct {
    integer kind, turn;
    integer first_argument, last_argument;
    integer assignments;  // the joint values of its arguments
    integer draws;        // those of the arguments that are draws from a frontier, which vary fastest
    integer width;        // the entries in a row of its table
    integer structure, table;  // its table starts at `table + table_shifts[structure]`
} Factor;

typedef struct {
    const integer *node_factors;  // by node of the data set, and one more
    const Factor *factors;
    const Argument *arguments;
    const integer *table_shifts;
    integer assignments;  // of all the factors in the batch, at most
} Graph;

enum { RECORD_FIELDS = 6 };

enum {
    LIKELIHOOD = 1, PENALTY = 2, PRIOR = 4, GRADIENT = 8, STATES = 16, OUTPUTS = 32,
    MESSAGES = 64, POSTERIORS = 128, FILTER = 256,           // hidden states, by inward and outward passes
    ARGUMENTS = 512, FACTORS = 1024, MARGINAL_OUTPUTS = 2048,  // and by way of a `Graph`
    SAMPLE = 4096,
    WATCHED = 8192,  // the task may be told to stop
    DECODE = 16384,
    COMPONENTS = 32768, LOG_MESSAGES = 65536,  // predictive distributions, and posterior draws
    CLASSES = 1 << 20,  // the log-probability of the present values of the latent classes
};

// Threads that share the waves of one batch. See `sweeps.h`.
typedef struct ThreadTeam {
    int size;
    char **arenas;
    void (*barrier)(struct ThreadTeam *thread_team);  // returns when all have called it
    void *team;
} ThreadTeam;

// One thread's work on one batch.
typedef struct Task {
    int wanted;
    Schedule schedule;
    ThreadTeam *thread_team;              // NULL if the thread has the batch to itself
    int member;
    integer origin;            // the first node of the present stretch
    Parameter *params;
    void **arrays;           // the manifest's `arrays`: data, tables and results
    const integer *sizes;      // of the open alphabets
    char *arena;             // zeros when first handed over
    double arena_bytes;
    integer version;           // changes whenever a parameter may have; never 0
    uint64_t noise;          // the seed of the dropout masks; 0 turns dropout off
    double prior_weight;     // the share of the log prior that belongs to the batch
    double floor;            // added to messages wherever they may have underflowed, for an upper bound
    Graph graph;
    integer *records, record_room, record_count;  // rows past the room are counted and not kept
    double *log_likelihood;  // by structure
    double penalty, log_prior;
    integer fault, fault_place;  // 1 + the first of the manifest's `faults` met, or 0; and its node or structure
    // Under WATCHED, `look` is called once `rows_left` is below 0. Until it says to stop, it refills that.
    integer rows_left, rows_per_look;
    int (*look)(struct Task *task);
} Task;

enum { SGD, ADAGRAD, ADAM };

typedef struct {
    int optimizer;
    double rate, weight_decay, clip;  // `clip` is 0 for none
    double mean_decay, square_decay, epsilon;
    double scale;                     // turns the summed gradient of the objective into that of the step's loss
    integer step;
    double *scratch;                  // room for three matrices of the largest covariance
} Rule;

// A generated library.
typedef struct {
    // Gives 0, or does nothing and gives the size that the arena must have.
    double (*run)(Task *task);
    // Moves the gradients of `from` into those of `into`.
    void (*gather)(Parameter *into, Parameter *from, integer count);
    // Takes a step and clears the gradients; or gives 0, and changes no value, if they are not finite.
    int (*update)(Parameter *params, integer count, const Rule *rule);
} Cell;

// The row of a sparse parameter's gradient that belongs to `row`.
static inline integer touch(Parameter *param, integer row) {
    if (!param->place_of[row]) {
        param->row_at[param->used++] = row;
        param->place_of[row] = param->used;
    }
    return param->place_of[row] - 1;
}

#endif
