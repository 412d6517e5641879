/* Child processes: given their input, with their output kept, under a time limit. */
#ifndef LL_BASE_PROCESS_H
#define LL_BASE_PROCESS_H

#include "base/buffer.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    ll_strings command; /* the first word is looked up in PATH; no shell reads them */
    ll_span input;
    uint64_t limit_ms;  /* 0: none */
    size_t most_bytes;  /* kept of each stream; 0: 64 MiB */
    bool shares_errors; /* it writes to our standard error, which is then not kept */
} ll_process;

typedef enum {
    LL_PROCESS_EXITED,
    LL_PROCESS_SIGNALLED,
    LL_PROCESS_TIMED_OUT,
} ll_process_ending;

typedef struct {
    ll_process_ending ending;
    int code;               /* the exit status or the signal; nothing after a time-out */
    ll_span output, errors; /* each with a NUL after it */
    bool cut;               /* it wrote more than was kept */
} ll_process_result;

/*
 * Fails only if the program could not be run: LL_ENOTFOUND where there is none. How it ended is a result.
 *
 * The child leads a process group of its own, and nothing in that group outlives this call, even when we are
 * interrupted. It cannot use the terminal, and trying to is a failure.
 */
ll_status ll_process_run(ll_process_result *out, ll_arena *arena, const ll_process *process);
bool ll_process_succeeded(const ll_process_result *result);
/* "exited with status 3", "was killed by signal 9 (Killed)", "ran past its time limit" */
const char *ll_process_ending_text(ll_arena *arena, const ll_process_result *result);
/* Milliseconds on the clock that time limits go by, which is never set back. */
uint64_t ll_steady_ms(void);

/* For a caller that supervises the child itself. */
typedef struct {
    ll_strings command;
    const ll_strings *env; /* NULL: ours */
    int streams[3];        /* its input, output and errors; -1: ours */
    int usual[2];          /* signals that get their default action back; 0 for none */
    const sigset_t *mask;  /* NULL: ours */
} ll_group;

/* Starts the leader of a new process group. */
ll_status ll_group_start(pid_t *out, ll_arena *arena, const ll_group *group);
/* It is left unreaped, so that its id still names its group and no other. */
bool ll_group_has_ended(pid_t leader);

#endif
