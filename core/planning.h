/* From what `plan` is asked to plans: the devices, the checkpoint, what the ledger knows, and the search. */
#ifndef LL_CORE_PLANNING_H
#define LL_CORE_PLANNING_H

#include "cli/views/plan.h"
#include "core/dossier.h"
#include "deploy/request.h"

enum {
    LL_MOST_PLANNED_DEVICES = 1024
};

/* Its maker fills in the request, the open session, and the plans' options and goal. It points into itself. */
typedef struct {
    ll_request request;
    ll_session session;
    ll_dossier dossier;
    ll_recent_runs recent;
    ll_catalog devices; /* to search */
    ll_host local;
    ll_time at;
    ll_candidate candidate;
    ll_plans plans;
} ll_planning;

/* Takes --at from the call. */
ll_status ll_planning_run(ll_planning *job, const ll_call *call);

#endif
