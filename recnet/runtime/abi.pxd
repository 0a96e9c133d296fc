from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "abi.h" nogil:
    ctypedef int64_t integer

    ctypedef struct Links:
        const int64_t* child_offsets
        const int32_t* children
        const int64_t* parent_offsets
        const int32_t* parents
        const int64_t* parent_entries

    enum:
        CHUNK, NODE_BLOCK

    ctypedef struct NodeBlock:
        integer first, last, first_wave, waves, round, member

    ctypedef struct Schedule:
        integer nodes, distinct, frequent, leaves, structures, waves, entries, widest, block_count
        NodeBlock* blocks
        integer* wave_start
        integer* id
        integer* structure
        integer* same
        integer** columns
        integer* structure_id
        integer* root
        integer* base
        integer* node_of
        Links links

    enum:
        REAL, POSITIVE, SIMPLEX, COVARIANCE

    ctypedef struct Parameter:
        void* value
        void* gradient
        void* mean
        void* square
        int kind, sparse, frozen
        integer rows, width, used
        integer* place_of
        integer* row_at

    enum:
        LIKELIHOOD, PENALTY, PRIOR, GRADIENT, STATES, OUTPUTS, COMPONENTS, LOG_MESSAGES
        MESSAGES, POSTERIORS, FILTER, ARGUMENTS, FACTORS, MARGINAL_OUTPUTS, SAMPLE, DECODE, WATCHED
        CLASSES

    ctypedef struct Argument:
        pass

    ctypedef struct Factor:
        pass

    ctypedef struct Graph:
        const integer* node_factors
        const Factor* factors
        const Argument* arguments
        const integer* table_shifts
        integer assignments

    ctypedef struct ThreadTeam:
        int size
        char** arenas
        void (*barrier)(ThreadTeam* thread_team) noexcept nogil
        void* team

    ctypedef struct Task:
        int wanted, member
        ThreadTeam* thread_team
        integer origin
        Schedule schedule
        Parameter* params
        void** arrays
        const integer* sizes
        char* arena
        double arena_bytes
        integer version
        uint64_t noise
        double prior_weight, floor
        Graph graph
        integer* records
        integer record_room, record_count
        double* log_likelihood
        double penalty, log_prior
        integer fault, fault_place
        integer rows_left, rows_per_look
        bint (*look)(Task* task) noexcept nogil

    ctypedef struct Rule:
        int optimizer
        double rate, weight_decay, clip, mean_decay, square_decay, epsilon, scale
        integer step
        double* scratch

    ctypedef struct Cell:
        double (*run)(Task* task) noexcept nogil
        void (*gather)(Parameter* into, Parameter* source, integer count) noexcept nogil
        int (*update)(Parameter* params, integer count, const Rule* rule) noexcept nogil

    integer touch(Parameter* param, integer row) noexcept
