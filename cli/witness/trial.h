/* Tries a suite: each witness on each of its rows, and then under each of its controls. */
#ifndef LL_CLI_WITNESS_TRIAL_H
#define LL_CLI_WITNESS_TRIAL_H

#include "cli/witness/suite.h"

/* Only the first is as it should be. The last is no failure of its own. */
typedef enum {
    LL_CONTROL_RED,
    LL_CONTROL_STAYED_GREEN,
    LL_CONTROL_CHANGED_NOTHING,
    LL_CONTROL_NOT_APPLIED,
    LL_CONTROL_RED_OTHERWISE, /* its `then` does not hold */
    LL_CONTROL_SKIPPED,       /* the witness is red without it */
} ll_control_outcome;

typedef struct {
    const ll_control *control;
    ll_control_outcome outcome;
    const char *text;
} ll_control_result;

/* One witness on one row. */
typedef struct {
    const ll_witness *witness;
    const char *name;
    const ll_row *row; /* NULL for a gate alone */
    ll_warnings notes; /* of what was not read, or was overridden, in its file */
    ll_gate_finding gate;
    ll_misses misses; /* the gate's among them */
    LL_LIST(ll_control_result) controls;
} ll_testimony;

/* It points into itself. */
typedef struct {
    const ll_suite *suite;
    ll_judging job;
    ll_gate_site site;
    LL_LIST(ll_testimony) testimonies;
    size_t failed, controls, controls_failed, controls_skipped;
} ll_suite_result;

/* `call` has no operands. A row that cannot be judged at all is an error. */
ll_status ll_suite_try(ll_suite_result *out, ll_call *call, const ll_suite *suite);
bool ll_control_failed(const ll_control_result *result);

#endif
