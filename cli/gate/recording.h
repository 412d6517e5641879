/* A gate run on its way into the ledger: what is observed before the command and after it. */
#ifndef LL_CLI_GATE_RECORDING_H
#define LL_CLI_GATE_RECORDING_H

#include "cli/gate/child.h"
#include "cli/gate/model.h"
#include "probes/runtime/checkout.h"

/* Its maker fills in the session, the bundle, and the run's name, command and fail_first. */
typedef struct {
    ll_session session;
    ll_gate_run run;
    const char *bundle;    /* a file to write the run to as well, or NULL */
    ll_checkout *checkout; /* or NULL */
    ll_strings dirty;
    ll_gate_model model;
    ll_carriers carriers;
    uint64_t started_ms;
} ll_gate_recording;

/* All that can fail is tried here, before a test that may take hours. `model` may be NULL. */
ll_status ll_gate_begin(ll_gate_recording *job, const char *model);
ll_status ll_gate_end(ll_record *out, ll_gate_recording *job, const ll_gate_outcome *outcome);

#endif
