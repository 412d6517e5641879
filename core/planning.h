/* From what `plan` is asked to plans: the devices, the checkpoint, what the ledger knows, and the search. */
#ifndef LL_CORE_PLANNING_H
#define LL_CORE_PLANNING_H

#include "core/dossier.h"
#include "core/plans.h"
#include "deploy/request.h"

enum {
    LL_MOST_PLANNED_DEVICES = 1024
};

typedef struct {
    ll_overrides given;
    uint64_t concurrency, per_host, most_devices; /* each is 0 for its default */
    const char *at;                               /* as in ll_check_request */
    ll_session_options session;
    const char *prices_path; /* or NULL */
    const json_t *prices;    /* in its place, an object of names and prices; or NULL */
} ll_plan_request;

/* One request while it is planned for. It must not be moved, since its members hold each other's addresses. */
typedef struct {
    ll_request request;
    ll_session session;
    ll_dossier dossier;
    ll_recent_runs recent;
    ll_catalog devices; /* to search */
    ll_host local;
    ll_time at;
    ll_candidate candidate;
    ll_groundwork groundwork;
    ll_plans plans;
} ll_planning;

/* The arena owns all of *out. `exit_code` is what `plan` exits with. */
ll_status ll_planning_run(ll_planning *out, int *exit_code, ll_arena *arena, const ll_plan_request *request);

#endif
