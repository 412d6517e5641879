/* What `add runtime` does: images, environments and known runtimes, from what was given to the ledger. */
#ifndef LL_CORE_RECORDS_RUNTIME_INTAKE_H
#define LL_CORE_RECORDS_RUNTIME_INTAKE_H

#include "core/session.h"
#include "receipts/identity.h"
#include "rules/runtime.h"

/* All but `given` may be absent. */
typedef struct {
    const char *given; /* a file, a folder, "-", or a runtime that the ledger knows */
    ll_strings names;
    const char *files, *provenance;
    const char *source, *commit;
} ll_runtime_offer;

/* One runtime as it was recorded. */
typedef struct {
    ll_identity identity;
    ll_strings names; /* bound to it */
    ll_strings stock_hooks, mounts, notes;
    ll_digest record;
    bool added;
    const char *builder; /* the trusted key that signed its provenance, or NULL */
    ll_runtime runtime;  /* as all the ledger's evidence describes it now */
} ll_identity_view;

typedef LL_LIST(ll_identity_view) ll_identity_views;

/* Stores every runtime of the offer with its names, or none. */
ll_status ll_runtimes_add(ll_identity_views *out, ll_session *session, const ll_runtime_offer *offer);

#endif
