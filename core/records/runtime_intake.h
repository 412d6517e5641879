/* What `add runtime` does: images, environments and known runtimes, from what was given to the ledger. */
#ifndef LL_CORE_RECORDS_RUNTIME_INTAKE_H
#define LL_CORE_RECORDS_RUNTIME_INTAKE_H

#include "cli/views/identity.h"
#include "core/session.h"

/* All but `given` may be absent. */
typedef struct {
    const char *given; /* a file, a folder, "-", or a runtime that the ledger knows */
    ll_strings names;
    const char *files, *provenance;
    const char *source, *commit;
} ll_runtime_offer;

typedef LL_LIST(ll_identity_view) ll_identity_views;

/* Stores every runtime of the offer with its names, or none. */
ll_status ll_runtimes_add(ll_identity_views *out, ll_session *session, const ll_runtime_offer *offer);

#endif
