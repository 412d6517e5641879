/*
 * The runtime identity record: what `loadline add runtime` was shown. A provenance statement is kept in it unjudged,
 * because whose keys count is decided when folding.
 */
#ifndef LL_RECEIPTS_IDENTITY_H
#define LL_RECEIPTS_IDENTITY_H

#include "receipts/provenance.h"
#include "receipts/record.h"

/* vLLM's installed Python files against a commit's. It only explains: the fact's python_source is what is folded. */
typedef struct {
    const char *commit; /* NULL where nothing was compared */
    uint64_t same;
    ll_strings patched, added, removed;
} ll_tree_comparison;

typedef struct {
    ll_runtime_fact fact;
    ll_digests manifests; /* any further digests that it was pulled by */
    ll_strings tags;
    ll_digest inspected, listing; /* carriers, or unset */
    ll_strings
        env; /* the image's own, as "NAME=VALUE". It is not in the record: its reader takes it from `inspected` */
    ll_tree_comparison compared;
    const ll_provenance *provenance; /* or NULL */
} ll_identity;

ll_draft ll_identity_draft(ll_arena *arena, const ll_identity *identity);
/* The fact's source is at most claimed. */
ll_status ll_identity_decode(ll_identity *out, ll_arena *arena, const ll_record *record);

/* The fields that this record and a probe's share. Adds them to an object under construction, as ll_json_put does. */
json_t *ll_runtime_fact_put(json_t *object, const ll_runtime_fact *fact);
ll_runtime_fact ll_field_runtime_fact(ll_fields fields, ll_arena *arena, const ll_record *record);
/* "8d09804c8" from "0.1.dev1+g8d09804c8.d20260101"; NULL where a version names no commit, or is NULL. */
const char *ll_version_commit(ll_arena *arena, const char *version);

#endif
