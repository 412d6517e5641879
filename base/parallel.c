#include "base/parallel.h"
#include "base/caller.h"

#include "base/bytes.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 16
};

typedef struct {
    ll_job job;
    void *context;
    const ll_caller *caller;
    size_t count;
    atomic_size_t next;
} queue;

typedef struct {
    queue *queue;
    ll_arena *arena;
    pthread_t thread;
    bool started;
    ll_status status;
    size_t failed_index;
    const char *message;
} worker;

static ll_status work(void *argument)
{
    worker *self = argument;
    queue *jobs = self->queue;
    for (size_t index; (index = atomic_fetch_add(&jobs->next, 1)) < jobs->count;) {
        self->status = jobs->job(self->arena, index, jobs->context);
        if (self->status == LL_OK)
            self->status = ll_arena_status(self->arena);
        if (self->status != LL_OK) {
            self->failed_index = index;
            self->message = ll_format(self->arena, "%s", ll_error());
            atomic_store(&jobs->next, jobs->count);
        }
    }
    return LL_OK;
}

/* A thread that cannot take on its caller leaves the work to the others. */
static void *start(void *argument)
{
    (void)ll_caller_run(((worker *)argument)->queue->caller, work, argument);
    return NULL;
}

static void release_arena(void *arena)
{
    ll_arena_free(arena);
}

ll_status ll_parallel(ll_arena *arena, size_t count, size_t threads, ll_job job, void *context)
{
    queue jobs = {.job = job, .context = context, .caller = ll_caller_current(), .count = count};
    worker workers[MOST_THREADS] = {{.queue = &jobs, .arena = arena}};
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MOST_THREADS;
    threads = ll_min(ll_min(threads ? threads : (size_t)processors, count), MOST_THREADS);
    for (size_t i = 1; i < threads; i++) {
        workers[i].queue = &jobs;
        LL_TRY(ll_arena_new(&workers[i].arena));
        LL_TRY(ll_arena_adopt(arena, workers[i].arena, release_arena));
    }
    /* A thread that cannot start only leaves more for the others. */
    for (size_t i = 1; i < threads; i++)
        workers[i].started = pthread_create(&workers[i].thread, NULL, start, &workers[i]) == 0;
    work(&workers[0]);

    const worker *failed = NULL;
    for (size_t i = 0; i < threads; i++) {
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
        if (workers[i].status != LL_OK && (!failed || workers[i].failed_index < failed->failed_index))
            failed = &workers[i];
    }
    return failed ? ll_fail(failed->status, "%s", failed->message) : LL_OK;
}
