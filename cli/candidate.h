/* What the fold needs of a candidate beyond its checkpoint, and of the ledger beyond its dossier. */
#ifndef LL_CLI_CANDIDATE_H
#define LL_CLI_CANDIDATE_H

#include "cli/session.h"
#include "rules/verdict.h"

/* Stamps the candidate's folder, and adds its runtime's readings to the dossier. */
ll_status ll_candidate_gather(ll_candidate *candidate, ll_dossier *dossier, ll_session *session,
                              const ll_runtime *runtime);
/* The trusted run reports. They are no part of a dossier, because no standing depends on them. */
ll_status ll_reports_select(ll_records *out, ll_session *session);

#endif
