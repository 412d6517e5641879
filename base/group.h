/* A child that leads a process group of its own, so that all that it starts can be ended with it. */
#ifndef LL_BASE_GROUP_H
#define LL_BASE_GROUP_H

#include "base/pipes.h"

#include <signal.h>
#include <sys/types.h>

enum {
    LL_GRACE_MS = 2000 /* between asking and killing: a container's client needs it to pass the signal on */
};

typedef struct {
    ll_strings command;    /* the first word is looked up in PATH */
    const ll_strings *env; /* NULL: ours */
    int input;             /* -1: ours */
    size_t streams;        /* that go to the sink; with 1 it writes to our standard error */
    ll_sink sink;
    void *context;
    int usual[2];         /* signals that get their default action back; 0 for none */
    const sigset_t *mask; /* NULL: ours */
} ll_group_request;

typedef struct {
    pid_t leader; /* unreaped until the end, so that this names its group and no other */
    ll_pipes pipes;
} ll_group;

/* A success is paired with ll_group_finish. LL_ENOTFOUND where there is no such program. */
ll_status ll_group_start(ll_group *out, ll_arena *arena, const ll_group_request *request);

/*
 * Collects output until the leader ends (true), the limit passes or `gives_up` says so. A limit of 0 is none.
 * `gives_up` gets the sink's context, and may be NULL.
 */
bool ll_group_await(ll_group *group, uint64_t limit_ms, bool (*gives_up)(void *context));

/* Sends a signal, and waits for the leader through the grace. */
void ll_group_dismiss(ll_group *group, int signal);

/* Kills what is left, and gives the leader's status as waitpid does. False, with errno, if it could not be had. */
bool ll_group_finish(int *how, ll_group *group);

#endif
