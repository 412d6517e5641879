/*
 * The host that this thread is working for: a command line, or a program that embeds the library. It stands in for
 * everything that is global to a process, so that two hosts in one process share no environment, locale or terminal.
 */
#ifndef LL_BASE_CALLER_H
#define LL_BASE_CALLER_H

#include "base/clock.h"

/* What a request may cause. A manifest can ask for the first three, and it may come from a stranger. */
typedef struct {
    bool read_paths;    /* that the request names, as opposed to the host's own ledger, policy and keys */
    bool reach_hub;     /* over the network */
    bool write_records; /* such as the headers of a checkpoint that is new to the ledger */
    bool probe_host;    /* start loadline-probe, for the topology "local" */
} ll_permissions;

typedef enum {
    LL_READING_HEADERS, /* counts files */
    LL_HASHING_SHARDS,  /* counts MiB */
} ll_task;

typedef struct {
    char *const *variables; /* "NAME=VALUE", ending with NULL; or NULL for the process's own */
    ll_permissions may;
    ll_time deadline; /* after which nothing waits for the Hub or for a lock; 0 if there is none */
    /* Either may be NULL, and may be called from several threads at once. */
    void (*notice)(void *listener, const char *text);
    void (*progress)(void *listener, ll_task task, size_t done, size_t total);
    void *listener;
} ll_caller;

/* The process's own variables, every permission, and no listener. */
extern const ll_caller ll_this_process;

/* Runs `work` on this thread for that caller, in the C locale. */
ll_status ll_caller_run(const ll_caller *caller, ll_status (*work)(void *), void *argument);
/* Outside ll_caller_run it is ll_this_process. */
const ll_caller *ll_caller_current(void);

char *const *ll_variables(void);
/* NULL when it is unset. */
const char *ll_variable(const char *name);
/* The milliseconds until the caller's deadline, and at least 1; or `without_deadline`. */
ll_time ll_time_left(ll_time without_deadline);
/* Tells the user something that is no part of the result. */
void ll_notice(const char *text);
void ll_progress(ll_task task, size_t done, size_t total);

#endif
