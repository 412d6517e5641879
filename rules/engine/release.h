/* Whether a recorded runtime is a stock release, so that the release's laws bind it. */
#ifndef LL_RULES_ENGINE_RELEASE_H
#define LL_RULES_ENGINE_RELEASE_H

#include "receipts/runtime.h"

/* What all the records about one runtime say of its source. Start from zeros; the order of the facts means nothing. */
typedef struct {
    const char *matching;    /* the release whose Python files it has, or NULL */
    const char *established; /* the version that a trusted builder attests, or NULL */
    ll_strings doubts;       /* what may make it behave unlike either; sorted */
} ll_lineage;

void ll_lineage_add(ll_lineage *lineage, ll_arena *arena, const ll_runtime_fact *fact);
/* The release whose laws bind, or NULL. */
const char *ll_lineage_release(const ll_lineage *lineage);
/* "its files are those of vllm 0.19.0, whose laws bind", or why they only advise. NULL where nothing is known. */
const char *ll_lineage_text(ll_arena *arena, const ll_lineage *lineage);
/* "0.19.0" for "vllm 0.19", "v0.19.0", "vLLM-0.19.0" and the like; NULL for what is no release's spelling. */
const char *ll_release_spelled(ll_arena *arena, const char *text);

#endif
