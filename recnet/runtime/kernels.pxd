# The C headers, as generated code sees them. `vec` is a vector of reals; it is declared as a number so that
# Cython lets it take + - * /.
from recnet.runtime.abi cimport Graph, Parameter, Rule, Schedule, Task, integer


cdef extern from "kernels.h" nogil:
    ctypedef double real
    ctypedef double vec
    ctypedef struct Sixteen:
        pass
    const double INFINITY
    const double NAN

    integer least(integer a, integer b) noexcept
    integer most(integer a, integer b) noexcept
    integer vectors(integer size) noexcept
    integer padded(integer size) noexcept
    integer spaced(integer size) noexcept
    vec splat(real x) noexcept
    vec trim(vec x, integer j, integer size, real other) noexcept
    vec load(const real* array, integer j) noexcept
    void store(real* array, integer j, vec x) noexcept
    void add_to(real* array, integer j, vec x) noexcept
    vec load_part(const real* array, integer j, integer size) noexcept
    void store_part(real* array, integer j, integer size, vec x) noexcept
    void add_to_part(real* array, integer j, integer size, vec x) noexcept
    vec above(vec a, vec b) noexcept
    real fold_sum(vec x, integer size) noexcept
    real fold_max(vec x, integer size) noexcept
    real fold_detached_max(vec x, integer size) noexcept
    void into_lanes(vec* entries, const real* rows, integer size, integer count) noexcept
    void out_of_lanes(const vec* entries, real* rows, integer size, integer count) noexcept
    real* either(bint condition, const real* yes, const real* no) noexcept
    bint any_nonzero(const real* array, integer size) noexcept
    real first_lane(vec x) noexcept

    vec combine_max "vmax"(vec a, vec b) noexcept
    vec entry_numbers(integer j) noexcept
    integer mix(integer key, integer more) noexcept
    real dropout_factor(const Task* task, integer key, double rate) noexcept
    vec dropout_mask(const Task* task, integer key, integer j, double rate) noexcept

    ctypedef struct Job:
        pass
    ctypedef struct Packed:
        pass
    enum:
        ADD, FRESH, VARIED, TRANSPOSED, PADDED
    integer queue_if(bint condition, Job* jobs, integer count, real* target, const real* left,
                     const real* right) noexcept
    integer queue(Job* jobs, integer count, real* target, const real* left, const real* right) noexcept
    void products(Task* task, Job* jobs, integer count, Packed* packed, const real* source, integer rows,
                  integer columns, integer stride, int how) noexcept
    const real* panels_of(const Task* task, Packed* packed, const real* source, const real* matrix,
                          integer rows,
                          integer columns, integer stride, int how) noexcept
    void small_product(real* target, const real* panels, const real* right, integer rows, integer columns,
                       integer stride, int how) noexcept
    void small_outer_product(real* sums, const real* left, const real* right, integer rows,
                             integer columns) noexcept
    void flush_sums(real* target, const real* sums, integer rows, integer columns, integer stride) noexcept
    void outer_products(Task* task, Job* jobs, integer count, integer rows, integer columns, integer stride,
                        int how) noexcept
    void product(real* target, const real* matrix, const real* right, integer rows, integer columns,
                 integer stride, int how) noexcept
    void outer_product(real* target, const real* left, const real* right, integer rows, integer columns,
                       integer stride, int how) noexcept

    void gather_gradients(Parameter* into, Parameter* source, integer count) noexcept
    int update_parameters(Parameter* params, integer count, const Rule* rule) noexcept

    integer frequent_count(const Schedule* s) noexcept
    integer position_count(const Schedule* s, integer node) noexcept
    integer child_entry(const Schedule* s, integer node, integer position) noexcept
    integer child_at(const Schedule* s, integer node, integer position) noexcept
    integer parent_count(const Schedule* s, integer node) noexcept
    integer parent_entry(const Schedule* s, integer node, integer i) noexcept
    integer parent_at(const Schedule* s, integer node, integer i) noexcept
    integer parent_position(const Schedule* s, integer node, integer i) noexcept
    integer end_position(const Schedule* s, integer node, integer other, integer number) noexcept
    ctypedef struct Bags:
        integer longest
        integer members
    Bags measure_bags(const Schedule* s, const integer* offsets, bint per_link) noexcept
    integer largest_structure(const Schedule* s, const integer* offsets) noexcept
    integer checked_add(integer a, integer b) noexcept
    integer checked_sub(integer a, integer b) noexcept
    integer checked_mul(integer a, integer b) noexcept
    bint overflowed(integer a) noexcept
    integer floordiv(integer a, integer b) noexcept
    integer modulo(integer a, integer b) noexcept
    void fail(Task* task, integer fault, integer place) noexcept

    void record(Task* task, integer kind, integer id, integer turn, integer variable, integer key,
                integer stop) noexcept
    integer factor_of(const Graph* graph, integer id, integer kind, integer turn) noexcept
    integer assignment_count(const Graph* graph, integer factor) noexcept
    integer table_row(const Graph* graph, integer factor, integer joint) noexcept
    integer argument(const Graph* graph, integer factor, integer joint, integer variable,
                     integer key) noexcept
    integer entry_at(const Graph* graph, integer factor, integer column, integer variable,
                     integer key) noexcept
    integer draw_entry(const Graph* graph, integer factor, integer joint, integer variable, integer i,
                       integer by_position) noexcept

    ctypedef struct Rows:
        integer used
        integer* owner
        integer* first
        integer* last
    integer first_row(const Rows* rows, integer first, integer last) noexcept
    integer last_row(const Rows* rows, integer first, integer last) noexcept
    integer lowest_row(const Rows* rows, integer first, integer last) noexcept
    integer highest_row(const Rows* rows, integer first, integer last) noexcept

    ctypedef struct Arena:
        Task* task
        double used
    void* take(Arena* arena, double size) noexcept
    real* take_reals(Arena* arena, double count) noexcept
    integer* take_integers(Arena* arena, double count) noexcept
    Rows take_rows(Arena* arena, double count, double outer) noexcept
    Packed take_packed(Arena* arena, double count, integer size, integer depth) noexcept
    void clear(real* array, integer count) noexcept
    void prefetch(const real* row, integer size) noexcept

    ctypedef void (*Routine)(void* batch, integer first, integer last) noexcept nogil
    enum:
        UP, DOWN, SERIAL, LANES
    void clear_adjoint(Task* task, real* adjoint, integer count) noexcept
    integer source_nodes(const Task* task, int slot) noexcept
    void take_once(Task* task, void* batch, Routine routine) noexcept
    void each_node(Task* task, void* batch, Routine routine, integer first, integer last) noexcept
    void each_structure(Task* task, void* batch, Routine routine) noexcept
    void each_wave(Task* task, void* batch, int direction, integer lowest, Routine before, Routine routine,
                   Routine after) noexcept
    void barrier(Task* task) noexcept
    void* shared(const Task* task, void* place) noexcept
    void collect(const Task* task, real* adjoint, integer row_size, integer first, integer last) noexcept

    ctypedef struct Frames:
        pass
    Frames open_frames(const Arena* arena) noexcept
    void close_frames(Arena* arena, Frames* frames, double count) noexcept
    integer distance_to(const Frames* frames, integer round) noexcept
    integer move_to(Frames* frames, integer round) noexcept
    void* moved_by(const void* place, integer distance) noexcept
    void move_rows(Rows* rows, integer distance) noexcept

    ctypedef struct Settling:
        integer rounds
    enum:
        BY_STRUCTURE, BY_NODE, BY_END
    Settling take_settling(Arena* arena) noexcept
    void start_settling(const Task* task, Settling* settling, integer nodes) noexcept
    void compare_reals(const Task* task, Settling* settling, int rows, const integer* first_ends,
                       const real* before, const real* after, integer size, integer stride) noexcept
    void compare_integers(const Task* task, Settling* settling, int rows, const integer* first_ends,
                          const integer* before, const integer* after) noexcept
    void measure_adjoint(const Task* task, Settling* settling, int rows, const integer* first_ends,
                         const real* adjoint, integer size, integer stride) noexcept
    void add_term(real* series, const real* term, integer size) noexcept
    bint has_settled(Task* task, Settling* settling, integer most, integer fault) noexcept
    bint has_died_away(Task* task, Settling* settling, integer done, integer most, integer fault) noexcept

ctypedef real* reals
ctypedef const real* panels
