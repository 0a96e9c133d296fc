// How work that has released the GIL notices Ctrl-C. `recnet/_support/_watch.pyx` is Python's side of it.
//
// The work looks at its watch often. A look costs a reading of the clock, and once in a period the thread that
// began the work runs Python's signal handlers. If one raises, the watch stops, and every thread sees that.
#ifndef RECNET_WATCH_H
#define RECNET_WATCH_H

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <time.h>

#include "float_mode.h"

typedef struct Watch {
    atomic_int stopped;
    pthread_t caller;
    uint64_t caller_mode;
    int (*attend)(struct Watch *watch);  // runs the handlers, and says whether one raised
    void *owner;
    double period, last;  // in seconds; `last` is 0 until the first look
    int64_t work_left;    // before `watch_spend` looks
    jmp_buf *escape;      // where it goes to stop
} Watch;

enum { WORK_PER_LOOK = 1 << 16, LEAST_WORK = 16, SHORT_LOOP = 256 };

static inline void watch_begin(Watch *watch, double period, int (*attend)(Watch *), void *owner) {
    *watch = (Watch){.caller = pthread_self(), .caller_mode = float_mode(), .attend = attend, .owner = owner,
                     .period = period, .work_left = WORK_PER_LOOK};
}

static inline int watch_stopped(const Watch *watch) { return atomic_load((atomic_int *)&watch->stopped); }
static inline int watch_is_mine(const Watch *watch) { return pthread_equal(pthread_self(), watch->caller); }

static inline double watch_time(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Whether to stop. Any thread may ask.
static __attribute__((noinline, unused)) int watch_look(Watch *watch) {
    if (watch_stopped(watch) || !watch_is_mine(watch)) return watch_stopped(watch);
    const double now = watch_time();
    if (!watch->last) watch->last = now;
    if (now - watch->last < watch->period) return 0;
    // A handler computes as its thread did before the call, and its underflows are not the work's.
    fenv_t of_work;
    fegetenv(&of_work);
    set_float_mode(watch->caller_mode);
    atomic_store(&watch->stopped, watch->attend(watch));
    fesetenv(&of_work);
    watch->last = watch_time();
    return watch_stopped(watch);
}

static __attribute__((noinline, cold, unused)) void watch_look_or_escape(Watch *watch) {
    if (watch_look(watch)) longjmp(*watch->escape, 1);
    watch->work_left = WORK_PER_LOOK;
}

// For work on one thread, which says about how many numbers it is going to touch, and checks nothing.
static inline void watch_spend(Watch *watch, int64_t work) {
    if (__builtin_expect((watch->work_left -= work + LEAST_WORK) < 0, 0)) watch_look_or_escape(watch);
}

static inline int64_t watch_piece(Watch *watch, int64_t left) {
    if (__builtin_expect(left <= SHORT_LOOP, 1)) return left;
    const int64_t size = left < WORK_PER_LOOK ? left : WORK_PER_LOOK;
    watch_spend(watch, size);
    return size;
}

// Loops over `count` numbers, by pieces or one by one. A short loop spends nothing: that is for its caller.
#define FOR_PIECES(from, size, count, watch) \
    for (int64_t from = 0, size = 0; from < (count) && (size = watch_piece(watch, (count) - from), 1); from += size)
#define FOR_ALL(at, count, watch) \
    FOR_PIECES(from_##at, size_##at, count, watch) for (int64_t at = from_##at; at < from_##at + size_##at; at++)

#endif
