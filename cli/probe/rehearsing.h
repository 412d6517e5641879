/* One run of `loadline-probe rehearse`. */
#ifndef LL_CLI_PROBE_REHEARSING_H
#define LL_CLI_PROBE_REHEARSING_H

#include "cli/mint/job.h"
#include "probes/mint/rehearsal_run.h"
#include "receipts/rehearsal.h"
#include "rules/common/device.h"
#include "rules/engine/kind.h"

typedef struct {
    ll_engine_job job; /* its command stays as it was given */
    const ll_engine_kind *engine;
    const char *on;     /* as typed */
    const char *image;  /* likewise, or NULL */
    ll_strings python;  /* the command that starts it, to list the runtime's files */
    ll_strings words;   /* the engine's arguments, with the paths of the copies in them */
    ll_strings unbound; /* files that the engine may look for, and that were not copied or are not in the record */
    const ll_device *device;
    ll_rehearsal_plan plan;
    ll_rehearsal rehearsal; /* filled in as it becomes known */
} ll_rehearsing;

/* Reads the model and what the flags name, and plans a copy of each that is on the Hub or that an image needs. */
ll_status ll_rehearsing_read_files(ll_rehearsing *it);
/* Afterwards: fails if a file on disk has changed meanwhile. */
ll_status ll_rehearsing_confirm_files(const ll_rehearsing *it);
/* Signs the record, and reports. */
ll_status ll_rehearsing_finish(ll_rehearsing *it);
/* Reports that there is no record, and why. */
ll_status ll_rehearsing_abandon(ll_rehearsing *it, const char *why);

#endif
