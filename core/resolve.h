/* From MODEL, as a user types it, to a recorded checkpoint: reading it where that is needed and possible. */
#ifndef LL_CORE_RESOLVE_H
#define LL_CORE_RESOLVE_H

#include "core/session.h"
#include "rules/model/checkpoint.h"

typedef struct {
    const char *model;
    const char *revision; /* from --revision, or NULL */
    const char *folder;   /* that a relative path starts from */
    ll_time at;
    /* Transcriptions to fall back on. If NULL the headers are needed, and a name with no record is an error. */
    const ll_evidence *reports;
    /* Transcriptions that the user chose for this run, so that a commit they describe needs no Hub. Or NULL. */
    const ll_records *chosen;
    ll_as as;
    /* Whether a config without weights is estimated even with no `as`. A real deployment needs its weights. */
    bool may_estimate;
} ll_model_request;

/* Stores what it reads, but no estimate. `warnings` learns when an earlier observation had to stand in for the Hub. */
ll_status ll_resolve_model(ll_checkpoint *out, ll_warnings *warnings, ll_session *session,
                           const ll_model_request *request);
/* Reads a folder's headers again, and fails unless they are those that the ledger's unsigned index said they were. */
ll_status ll_resolve_confirm(ll_session *session, const ll_checkpoint *checkpoint);

#endif
