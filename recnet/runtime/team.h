// Threads that live for one call of the engine. So none spins while idle, and a fork finds none.
#ifndef RECNET_TEAM_H
#define RECNET_TEAM_H

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

// Subnormal numbers cost a hundred times as much as others on many processors, so kernels treat them as zeros.
#if defined(__x86_64__)
static inline uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#define FLUSH_TO_ZERO 0x8040
#define RELAX() __builtin_ia32_pause()
#elif defined(__aarch64__)
static inline uint64_t float_mode(void) { uint64_t mode; __asm__ volatile("mrs %0, fpcr" : "=r"(mode)); return mode; }
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#define FLUSH_TO_ZERO (1 << 24)
#define RELAX() __asm__ volatile("yield")
#else
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
#define FLUSH_TO_ZERO 0
#define RELAX()
#endif

#if defined(__x86_64__)  // The C library would see to the x87 unit too, which takes as long as a small tree.
static inline void forget_underflow(void) { if (float_mode() & 0x10) set_float_mode(float_mode() & ~0x10); }
static inline int has_underflowed(void) { return (float_mode() & 0x10) != 0; }
#else
static inline void forget_underflow(void) { feclearexcept(FE_UNDERFLOW); }
static inline int has_underflowed(void) { return fetestexcept(FE_UNDERFLOW) != 0; }
#endif

typedef void (*Work)(void *job, int part);

typedef struct {
    int helpers;
    pthread_t *threads;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_long round, finished;  // rounds begun; helpers that have finished one, in all
    atomic_long arrived;          // at the meetings of this round, in all
    atomic_int next_part;
    Work work;                    // NULL sends the helpers home
    void *job;
    int parts;
} Team;

// The wait between two steps is short, so spin and then yield for a while before going to sleep.
static void team_wait(Team *team, atomic_long *counter, long value) {
    for (int turn = 0; turn < 1000; turn++) {
        if (atomic_load(counter) >= value) return;
        if (turn < 200) RELAX();
        else sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    while (atomic_load(counter) < value) pthread_cond_wait(&team->changed, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static long team_count(Team *team, atomic_long *counter) {
    pthread_mutex_lock(&team->lock);
    long before = atomic_fetch_add(counter, 1);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    return before;
}

// Returns when all the parts of the round have called it. Each must have a thread of its own.
static inline void team_meet(Team *team) {
    team_wait(team, &team->arrived, (team_count(team, &team->arrived) / team->parts + 1) * team->parts);
}

static void *team_member(void *shared) {
    Team *team = shared;
    int part = atomic_fetch_add(&team->next_part, 1);
    set_float_mode(float_mode() | FLUSH_TO_ZERO);
    for (long round = 1;; round++) {
        team_wait(team, &team->round, round);
        if (!team->work) return NULL;
        if (part < team->parts) team->work(team->job, part);
        team_count(team, &team->finished);
    }
}

static void team_hire(Team *team, int helpers) {
    if (!(team->threads = malloc(helpers * sizeof(pthread_t)))) return;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->changed, NULL);
    atomic_store(&team->next_part, 1);
    // Signals are for the caller's thread, and a new thread takes its maker's mask.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (team->helpers < helpers && !pthread_create(team->threads + team->helpers, NULL, team_member, team))
        team->helpers++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// How many threads there are, the caller's included, in a team of `size` at most that starts as zeros.
static inline int team_size(Team *team, int size) {
    if (!team->threads) team_hire(team, size - 1);
    return team->helpers + 1;
}

// Does every part. Those that found no thread fall to the caller.
static inline void team_run(Team *team, int size, Work work, void *job, int parts) {
    if (parts == 1) return work(job, 0);
    team_size(team, size);
    team->work = work, team->job = job, team->parts = parts;
    atomic_store(&team->arrived, 0);
    if (team->helpers) team_count(team, &team->round);
    work(job, 0);
    for (int part = team->helpers + 1; part < parts; part++) work(job, part);
    if (team->helpers) team_wait(team, &team->finished, atomic_load(&team->round) * team->helpers);
}

static inline void team_dismiss(Team *team) {
    if (!team->threads) return;
    team->work = NULL;
    team_count(team, &team->round);
    for (int i = 0; i < team->helpers; i++) pthread_join(team->threads[i], NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team->threads);
}

#endif
