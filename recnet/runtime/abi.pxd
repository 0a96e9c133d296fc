from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "abi.h" nogil:
    ctypedef int64_t whole

    ctypedef struct Links:
        const int64_t* child_offsets
        const int32_t* children
        const int64_t* parent_offsets
        const int32_t* parents
        const int64_t* parent_entries

    enum:
        CHUNK, STRETCH

    ctypedef struct Stretch:
        whole first, last, first_wave, waves, round, member

    ctypedef struct Schedule:
        whole nodes, distinct, popular, leaves, structures, waves, entries, widest, stretch_count
        Stretch* stretches
        whole* wave_start
        whole* id
        whole* structure
        whole* same
        whole** columns
        whole* structure_id
        whole* root
        whole* base
        whole* node_of
        Links links

    enum:
        REAL, POSITIVE, SIMPLEX, COVARIANCE

    ctypedef struct Parameter:
        void* value
        void* gradient
        void* mean
        void* square
        int kind, sparse, frozen
        whole rows, width, used
        whole* place_of
        whole* row_at

    enum:
        LIKELIHOOD, PENALTY, PRIOR, GRADIENT, STATES, OUTPUTS
        MESSAGES, POSTERIORS, FILTER, ARGUMENTS, FACTORS, MARGINAL_OUTPUTS, SAMPLE, WATCHED

    ctypedef struct Argument:
        pass

    ctypedef struct Factor:
        pass

    ctypedef struct Graph:
        const whole* node_factors
        const Factor* factors
        const Argument* arguments
        const whole* table_shifts
        whole assignments

    ctypedef struct Crew:
        int size
        char** arenas
        void (*meet)(Crew* crew) noexcept nogil
        void* team

    ctypedef struct Task:
        int wanted, member
        Crew* crew
        whole origin
        Schedule schedule
        Parameter* params
        void** arrays
        const whole* sizes
        char* arena
        double arena_bytes
        whole version
        uint64_t noise
        double prior_weight, floor
        Graph graph
        whole* records
        whole record_room, record_count
        double* log_likelihood
        double penalty, log_prior
        whole fault, fault_place
        whole rows_left, rows_per_look
        bint (*look)(Task* task) noexcept nogil

    ctypedef struct Rule:
        int optimizer
        double rate, weight_decay, clip, mean_decay, square_decay, epsilon, scale
        whole step
        double* scratch

    ctypedef struct Cell:
        double (*run)(Task* task) noexcept nogil
        void (*gather)(Parameter* into, Parameter* source, whole count) noexcept nogil
        int (*update)(Parameter* params, whole count, const Rule* rule) noexcept nogil

    whole touch(Parameter* param, whole row) noexcept
