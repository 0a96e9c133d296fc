# The C headers, as generated code sees them. `vec` is a vector of reals; it is declared as a number so that
# Cython lets it take + - * /.
from recnet.runtime.abi cimport Graph, Parameter, Rule, Schedule, Task, whole


cdef extern from "kernels.h" nogil:
    ctypedef double real
    ctypedef double vec
    ctypedef struct Sixteen:
        pass
    const double INFINITY
    const double NAN

    whole least(whole a, whole b) noexcept
    whole most(whole a, whole b) noexcept
    whole vectors(whole size) noexcept
    whole padded(whole size) noexcept
    whole spaced(whole size) noexcept
    vec splat(real x) noexcept
    vec trim(vec x, whole j, whole size, real other) noexcept
    vec load(const real* array, whole j) noexcept
    void store(real* array, whole j, vec x) noexcept
    void add_to(real* array, whole j, vec x) noexcept
    vec load_part(const real* array, whole j, whole size) noexcept
    void store_part(real* array, whole j, whole size, vec x) noexcept
    void add_to_part(real* array, whole j, whole size, vec x) noexcept
    vec above(vec a, vec b) noexcept
    real fold_sum(vec x, whole size) noexcept
    real fold_max(vec x, whole size) noexcept
    real fold_peak(vec x, whole size) noexcept
    void into_lanes(vec* entries, const real* rows, whole size, whole count) noexcept
    void out_of_lanes(const vec* entries, real* rows, whole size, whole count) noexcept
    real* either(bint condition, const real* yes, const real* no) noexcept
    bint any_nonzero(const real* array, whole size) noexcept
    real first_lane(vec x) noexcept

    vec vabs(vec x) noexcept
    vec vsquare(vec x) noexcept
    vec vinverse(vec x) noexcept
    vec vrelu(vec x) noexcept
    vec vexp(vec x) noexcept
    vec vlog(vec x) noexcept
    vec vtanh(vec x) noexcept
    vec vsigmoid(vec x) noexcept
    vec vsoftplus(vec x) noexcept
    vec vsqrt(vec x) noexcept
    vec vstirling(vec y) noexcept
    vec vdeviance(vec y, vec rate, vec excess) noexcept
    vec vcapped_exp(vec x) noexcept
    vec vcap_at_zero(vec x, vec adjoint) noexcept
    vec vchance(vec x) noexcept
    vec vdetach(vec x) noexcept
    vec vmax(vec a, vec b) noexcept
    vec vmin(vec a, vec b) noexcept
    vec vpow(vec a, vec b) noexcept
    vec vmod(vec a, vec b) noexcept
    vec vfloordiv(vec a, vec b) noexcept
    vec vscale(vec a, vec b) noexcept
    vec vlt(vec a, vec b) noexcept
    vec vle(vec a, vec b) noexcept
    vec vgt(vec a, vec b) noexcept
    vec vge(vec a, vec b) noexcept
    vec veq(vec a, vec b) noexcept
    vec vne(vec a, vec b) noexcept
    vec vwhere(vec condition, vec yes, vec no) noexcept
    vec entry_numbers(whole j) noexcept
    whole mix(whole key, whole more) noexcept
    vec dropout_mask(const Task* task, whole key, whole j, double rate) noexcept

    ctypedef struct Job:
        pass
    ctypedef struct Packed:
        pass
    enum:
        ADD, FRESH, VARIED, TRANSPOSED, PADDED
    whole queue_if(bint condition, Job* jobs, whole count, real* target, const real* left,
                   const real* right) noexcept
    whole queue(Job* jobs, whole count, real* target, const real* left, const real* right) noexcept
    void products(Task* task, Job* jobs, whole count, Packed* packed, const real* source, whole rows,
                  whole columns, whole stride, int how) noexcept
    const real* panels_of(const Task* task, Packed* packed, const real* source, const real* matrix,
                          whole rows,
                          whole columns, whole stride, int how) noexcept
    void small_product(real* target, const real* panels, const real* right, whole rows, whole columns,
                       whole stride, int how) noexcept
    void small_outer_product(real* sums, const real* left, const real* right, whole rows,
                             whole columns) noexcept
    void flush_sums(real* target, const real* sums, whole rows, whole columns, whole stride) noexcept
    void outer_products(Task* task, Job* jobs, whole count, whole rows, whole columns, whole stride,
                        int how) noexcept
    void product(real* target, const real* matrix, const real* right, whole rows, whole columns,
                 whole stride, int how) noexcept
    void outer_product(real* target, const real* left, const real* right, whole rows, whole columns,
                       whole stride, int how) noexcept

    void whiten(real* whitened, const real* covariance, whole n, double* scratch) noexcept
    void whiten_backward(real* d_covariance, const real* whitened, const real* d_whitened, whole n,
                         double* scratch) noexcept

    void draw_category(whole* code, const real* weights, whole size, whole key) noexcept
    void draw_bernoullis(real* draws, const real* chances, whole size, whole key) noexcept
    void draw_exponentials(real* draws, whole size, whole key) noexcept
    void draw_normals(real* draws, whole size, whole key) noexcept
    void draw_correlated(real* draws, const real* whitening, whole size, whole key) noexcept
    void draw_poissons(real* draws, const real* rates, whole size, whole key) noexcept
    void draw_counts(whole* counts, const real* rates, whole size, whole key) noexcept
    void as_counts(whole* counts, const real* values, whole size, double* scratch) noexcept

    void gather_gradients(Parameter* into, Parameter* source, whole count) noexcept
    int update_parameters(Parameter* params, whole count, const Rule* rule) noexcept

    whole popular_count(const Schedule* s) noexcept
    whole position_count(const Schedule* s, whole node) noexcept
    whole child_entry(const Schedule* s, whole node, whole position) noexcept
    whole child_at(const Schedule* s, whole node, whole position) noexcept
    whole parent_count(const Schedule* s, whole node) noexcept
    whole parent_entry(const Schedule* s, whole node, whole i) noexcept
    whole parent_at(const Schedule* s, whole node, whole i) noexcept
    whole parent_position(const Schedule* s, whole node, whole i) noexcept
    whole checked_add(whole a, whole b) noexcept
    whole checked_sub(whole a, whole b) noexcept
    whole checked_mul(whole a, whole b) noexcept
    bint overflowed(whole a) noexcept
    whole floordiv(whole a, whole b) noexcept
    whole modulo(whole a, whole b) noexcept
    void fail(Task* task, whole fault, whole place) noexcept

    void record(Task* task, whole kind, whole id, whole turn, whole variable, whole key, whole stop) noexcept
    whole factor_of(const Graph* graph, whole id, whole kind, whole turn) noexcept
    whole assignment_count(const Graph* graph, whole factor) noexcept
    whole table_row(const Graph* graph, whole factor, whole joint) noexcept
    whole argument(const Graph* graph, whole factor, whole joint, whole variable, whole key) noexcept
    whole draw_entry(const Graph* graph, whole factor, whole joint, whole variable, whole i,
                     whole by_position) noexcept

    ctypedef struct Rows:
        whole used
        whole* owner
        whole* first
        whole* last
    whole add_row(Rows* rows, whole owner) noexcept
    whole first_row(const Rows* rows, whole first, whole last) noexcept
    whole last_row(const Rows* rows, whole first, whole last) noexcept
    whole lowest_row(const Rows* rows, whole first, whole last) noexcept
    whole highest_row(const Rows* rows, whole first, whole last) noexcept

    ctypedef struct Arena:
        Task* task
        double used
    void* take(Arena* arena, double size) noexcept
    real* take_reals(Arena* arena, double count) noexcept
    whole* take_wholes(Arena* arena, double count) noexcept
    Rows take_rows(Arena* arena, double count, double outer) noexcept
    Packed take_packed(Arena* arena, double count, whole size, whole depth) noexcept
    void clear(real* array, whole count) noexcept
    void prefetch(const real* row, whole size) noexcept

    ctypedef void (*Routine)(void* batch, whole first, whole last) noexcept nogil
    enum:
        UP, DOWN, LANES
    void clear_adjoint(Task* task, real* adjoint, whole count) noexcept
    void take_once(Task* task, void* batch, Routine routine) noexcept
    void each_node(Task* task, void* batch, Routine routine, whole first, whole last) noexcept
    void each_structure(Task* task, void* batch, Routine routine) noexcept
    void each_wave(Task* task, void* batch, int direction, whole lowest, Routine before, Routine routine,
                   Routine after) noexcept
    void* shared(const Task* task, void* place) noexcept
    void collect(const Task* task, real* adjoint, whole row_size, whole first, whole last) noexcept

ctypedef real* reals
ctypedef const real* panels
