/* The records that bear on a question, as typed facts. They are looked up by topic, so a ledger's size does not matter.
 */
#ifndef LL_CORE_DOSSIER_H
#define LL_CORE_DOSSIER_H

#include "core/session.h"
#include "rules/forecast/forecast.h"
#include "rules/verdict.h"

/* Start one as {.session = session}. */
typedef struct {
    ll_session *session;
    ll_evidence evidence;
    ll_digests records; /* that the evidence is from, in no order */
    ll_passed_list passed;
    ll_inputs hashed; /* by its launches, or for its rows: a file with the same stamp needs no second reading */
    ll_inputs listed; /* of Hub repositories, by "REPOSITORY@REVISION", so that each is asked for once */
    LL_LIST(struct ll_attached) attached; /* the adapters and drafts that were read */
    json_t *seen;                         /* the topics and ids that need no second look */
} ll_dossier;

/* Adds what the ledger has of a runtime's name or digest, then resolves it. `given` and `assume` may be NULL. */
ll_status ll_dossier_runtime(ll_runtime *out, ll_dossier *dossier, const char *given, const char *assume, ll_time at);
/* The same for digests that are known. */
ll_status ll_dossier_describe(ll_runtime *out, ll_dossier *dossier, const ll_runtime_digests *digests);
/* Adds the probed host that a topology names, or the reported capacities of its catalog device. */
ll_status ll_dossier_topology(ll_dossier *dossier, const ll_topology *topology, const ll_catalog *catalog);
/* Where a probed host has the name of the instance type that a topology came from, it stands in for the catalog. */
ll_status ll_dossier_prefer_probed(ll_topology *topology, ll_dossier *dossier, const char *instance,
                                   const ll_catalog *catalog);
/* Adds the transcriptions of a model as it was typed. */
ll_status ll_dossier_reports(ll_dossier *dossier, const char *model);
/* Adds a checkpoint's launches, rehearsals, seals and waivers, and the products and layer loads that name no runtime.
 */
ll_status ll_dossier_checkpoint(ll_dossier *dossier, const ll_checkpoint *checkpoint);
/* Stamps a folder, for its seals and waivers. */
void ll_dossier_stamp(const ll_dossier *dossier, ll_candidate *candidate);

/* The latest launches and run reports, for the forecast. No standing depends on them, so they are kept apart. */
typedef struct {
    ll_dossier dossier;
    ll_records reports;
} ll_recent_runs;

ll_status ll_recent_runs_load(ll_recent_runs *out, ll_session *session, const ll_catalog *catalog);

#endif
