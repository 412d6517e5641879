/* Child processes: given their input, with their output kept, under a time limit. */
#ifndef LL_BASE_PROCESS_H
#define LL_BASE_PROCESS_H

#include "base/buffer.h"
#include "base/steady.h"

#include <stdbool.h>
#include <stdint.h>

/* Something to attend to every few milliseconds while waiting for a child. All zeros is nothing. */
typedef struct {
    void (*attend)(void *context);
    void *context;
} ll_meanwhile;

typedef struct {
    ll_strings command; /* the first word is looked up in PATH; no shell reads them */
    ll_strings env;     /* empty: ours */
    ll_span input;
    uint64_t limit_ms; /* 0: none */
    size_t most_bytes; /* kept of each stream; 0: 64 MiB */
    ll_meanwhile meanwhile;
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

/* Our variables, less those whose names match a shell's pattern in `dropped`, plus `added`. Spaces separate both. */
ll_strings ll_environment_without(ll_arena *arena, const char *dropped, const char *added);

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

#endif
