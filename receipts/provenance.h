/* SLSA provenance: a builder's statement of the source that an artifact was built from. */
#ifndef LL_RECEIPTS_PROVENANCE_H
#define LL_RECEIPTS_PROVENANCE_H

#include "receipts/envelope.h"
#include "receipts/runtime.h"

typedef struct {
    ll_envelope envelope; /* without signatures, for a bare statement */
    ll_digests subjects;
    const char *repository, *commit;
    const char *ref; /* or NULL */
    bool fetched;    /* the builder fetched that commit itself; otherwise its client only said so */
} ll_provenance;

/* Verifies nothing. */
ll_status ll_provenance_open(ll_provenance *out, ll_arena *arena, const ll_envelope *envelope);
/*
 * The provenance statement about this runtime among DSSE envelopes, Sigstore bundles or bare statements: one JSON
 * value, an array of them, or one a line.
 */
ll_status ll_provenance_find(ll_provenance *out, ll_arena *arena, ll_span text, const ll_runtime_digests *runtime);
/* Call it only when a key with the builder role has signed the statement. */
void ll_provenance_establish(ll_runtime_fact *fact, ll_arena *arena, const ll_provenance *provenance);

#endif
