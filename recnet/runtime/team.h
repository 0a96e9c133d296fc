// Threads that live for one call of the engine. So none spins while idle, and a fork finds none.
#ifndef RECNET_TEAM_H
#define RECNET_TEAM_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "watch.h"

#if defined(__x86_64__)
#define RELAX() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define RELAX() __asm__ volatile("yield")
#else
#define RELAX()
#endif

typedef void (*Work)(void *job, int part);

// It starts as zeros, but for its watch.
typedef struct {
    Watch *watch;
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

// The caller's sleep, after which it sees to signals. It holds the lock before and after.
static void team_doze(Team *team) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += 20000000;
    until.tv_sec += until.tv_nsec / 1000000000, until.tv_nsec %= 1000000000;
    if (!pthread_cond_timedwait(&team->changed, &team->lock, &until)) return;
    pthread_mutex_unlock(&team->lock);
    watch_look(team->watch);
    pthread_mutex_lock(&team->lock);
}

// The wait between two steps is short, so spin and then yield for a while before going to sleep.
static void team_wait(Team *team, atomic_long *counter, long value) {
    for (int turn = 0; turn < 1000; turn++) {
        if (atomic_load(counter) >= value) return;
        if (turn < 200) RELAX();
        else watch_look(team->watch), sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    while (atomic_load(counter) < value) {
        if (watch_is_mine(team->watch)) team_doze(team);
        else pthread_cond_wait(&team->changed, &team->lock);
    }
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
static inline void team_barrier(Team *team) {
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

// How many threads there are, the caller's included, in a team of `size` at most.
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
