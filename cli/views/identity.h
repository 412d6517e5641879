/* What `add runtime` recorded, in text and in JSON. */
#ifndef LL_CLI_VIEWS_IDENTITY_H
#define LL_CLI_VIEWS_IDENTITY_H

#include "receipts/identity.h"
#include "rules/runtime.h"

typedef struct {
    ll_identity identity;
    ll_strings names; /* bound to it */
    ll_strings stock_hooks, mounts, notes;
    ll_digest record;
    bool added;
    const char *builder; /* the trusted key that signed its provenance, or NULL */
    ll_runtime runtime;  /* as all the ledger's evidence describes it now */
} ll_identity_view;

/* Its digests, names and source. */
void ll_identity_print_head(ll_buffer *out, const ll_runtime_digests *digests, const ll_strings *names,
                            const ll_runtime *runtime);
void ll_identity_print(ll_buffer *out, const ll_identity_view *view);
/* A new value, or NULL. */
json_t *ll_identity_json(ll_arena *arena, const ll_identity_view *view);

#endif
