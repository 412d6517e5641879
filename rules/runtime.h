/* Which runtime a row asks about, and whose laws follow from that. */
#ifndef LL_RULES_RUNTIME_H
#define LL_RULES_RUNTIME_H

#include "receipts/evidence.h"
#include "rules/engine/kind.h"
#include "rules/engine/release.h"

typedef struct {
    enum {
        LL_RUNTIME_NOT_GIVEN,
        LL_RUNTIME_STOCK, /* ENGINE@VERSION: a question about a release, not about any one installation */
        LL_RUNTIME_RECORDED,
        LL_RUNTIME_UNRECORDED,
    } kind;
    ll_server server;           /* whose version this is; or the command's, where that overruled the runtime's name */
    const char *given;          /* as typed, or NULL */
    const char *version;        /* NULL where it is unknown or disputed */
    const char *assumed;        /* the release that --assume names, or NULL */
    const char *tagged;         /* the release that an unrecorded image's tag claims, or NULL */
    ll_runtime_digests digests; /* these and the rest are a recorded runtime's */
    ll_source_standing source;
    const char *commit; /* the best attested, or NULL */
    ll_lineage lineage;
    ll_digests evidence;
} ll_runtime;

/* `given` and `assume` may be NULL. A name means what it was bound to at `at`. */
ll_status ll_runtime_resolve(ll_runtime *out, ll_arena *arena, const ll_evidence *evidence, const char *given,
                             const char *assume, ll_time at);
/* The recorded runtime that has these digests. */
ll_status ll_runtime_describe(ll_runtime *out, ll_arena *arena, const ll_evidence *evidence,
                              const ll_runtime_digests *digests);
/* "claimed; it calls itself vllm 0.19.0", and what is known of its files. */
const char *ll_runtime_source_text(ll_arena *arena, const ll_runtime *runtime);
/* The version of ll_release_of_image, where that engine has laws; else NULL. */
const char *ll_image_claimed_version(ll_arena *arena, const char *image);
/* False where no release's laws apply at all. */
bool ll_runtime_laws(ll_law_source *out, const ll_runtime *runtime);
/* "vllm 0.19.0", "sglang", "NAME (c7d63d153f99)", or NULL where none was given. */
const char *ll_runtime_label(ll_arena *arena, const ll_runtime *runtime);

#endif
