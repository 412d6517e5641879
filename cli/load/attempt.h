/* One attempt to have an engine serve a request, and whose fault it is if it did not. */
#ifndef LL_CLI_LOAD_ATTEMPT_H
#define LL_CLI_LOAD_ATTEMPT_H

#include "cli/mint/job.h"
#include "probes/mint/interview.h"

typedef struct {
    ll_interview interview;
    ll_engine_run run;
    ll_time over_at; /* when it had served, or was given up */
} ll_attempt;

/* Refuses a command that could not be reached, before anything slow is done. */
ll_status ll_attempt_check(const ll_engine_job *job);
/*
 * Starts the engine, questions it and stops it. The launch gets its sizes, its devices and a form: served, failed or
 * inconclusive. Its checkpoint and its memory are the caller's to fill in.
 */
ll_status ll_attempt_make(ll_attempt *out, ll_engine_job *job);
/* For a served launch whose context is filled in: makes it inconclusive if others' use of the memory cut that short. */
ll_status ll_launch_excuse_short_context(ll_engine_job *job);
/* Makes a launch inconclusive. */
void ll_launch_give_up(ll_launch *launch, const char *kind, const char *detail);
/* The same, with the kind and the detail that the supervisor's state and the log give. */
void ll_launch_explain(ll_engine_job *job, ll_watch state, const ll_engine_run *run);

#endif
