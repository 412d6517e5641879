#include "cli/candidate.h"

#include "probes/seal.h"

ll_status ll_candidate_gather(ll_candidate *candidate, ll_dossier *dossier, ll_session *session,
                              const ll_runtime *runtime)
{
    /* A folder that cannot be stamped, as one that is known only by its name may be, has no known content. */
    if (dossier->evidence.seals.count && candidate->checkpoint.kind == LL_CHECKPOINT_READ &&
        candidate->checkpoint.manifest.origin == LL_ORIGIN_DISK &&
        ll_stamps_take(&candidate->stamps, session->arena, &candidate->checkpoint.manifest) != LL_OK)
        candidate->stamps = (ll_stamps){0};
    return ll_session_readings(dossier, session, &runtime->digests);
}

ll_status ll_reports_select(ll_records *out, ll_session *session)
{
    return ll_session_select(out, session, (ll_query){.type = ll_kind_about(LL_KIND_RUN_REPORT)->type});
}
