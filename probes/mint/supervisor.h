/* Runs an engine under a time limit, keeps its log, and leaves none of its processes behind. One at a time. */
#ifndef LL_PROBES_MINT_SUPERVISOR_H
#define LL_PROBES_MINT_SUPERVISOR_H

#include "base/process.h"

typedef struct {
    ll_strings command;          /* the first word is a path. The environment is this process's own */
    ll_strings secrets;          /* values to remove from the log, besides those that show what they are */
    uint64_t limit_ms;           /* for all that follows its start */
    void (*echo)(ll_span lines); /* gets the log as it grows, without secrets */
    bool has_sibling; /* we wait for another child meanwhile, so orphans are reaped only when it is stopped */
} ll_supervised;

typedef enum {
    LL_WATCH_RUNNING,
    LL_WATCH_ENDED, /* by itself */
    LL_WATCH_TIMED_OUT,
    LL_WATCH_INTERRUPTED, /* by Ctrl-C, SIGTERM or SIGHUP */
} ll_watch;

typedef struct ll_supervisor ll_supervisor;

/* The engine gets no input and no descriptor of ours. Freeing the arena stops it too. */
ll_status ll_supervisor_start(ll_supervisor **out, ll_arena *arena, const ll_supervised *what);
/*
 * Takes in the log for `wait_ms`, or until `descriptor`, which may be -1, is ready for the poll events. A state other
 * than running is final.
 */
ll_watch ll_supervisor_wait(ll_supervisor *it, uint64_t wait_ms, int descriptor, short events);
/* Kills its process group at once, and leaves our other children alone. It must still be stopped. */
void ll_supervisor_kill(const ll_supervisor *it);
/* Asks every descendant to end, and then kills those that have not. */
void ll_supervisor_stop(ll_supervisor *it);

/* The log so far, cleaned. Only its beginning is kept, because the first error is the one that counts. */
ll_status ll_supervisor_log(ll_span *out, const ll_supervisor *it);
/* Removes the same secrets from a reply, which has a NUL after it. */
ll_status ll_supervisor_clean(ll_span *out, ll_arena *arena, const ll_supervisor *it, ll_span reply);
/* Whether a signal to stop has come, even after the engine ended. */
bool ll_supervisor_was_interrupted(void);
/* Whether it exited with status 0. */
bool ll_supervisor_succeeded(const ll_supervisor *it);
/* "exited with status 1", "was stopped, and exited with status 0"; NULL where no ending was observed. */
const char *ll_supervisor_ending(const ll_supervisor *it);

#endif
