/* Stock releases: how they are named, and whether a recorded runtime is one, so that its laws bind. */
#ifndef LL_RULES_ENGINE_RELEASE_H
#define LL_RULES_ENGINE_RELEASE_H

#include "receipts/runtime.h"

/* What all the records about one runtime say of its source. Start from zeros; the order of the facts means nothing. */
typedef struct {
    ll_server server;
    const char *matching;    /* the release whose Python files it has, or NULL */
    const char *established; /* the version that a trusted builder attests, or NULL */
    ll_strings doubts;       /* what may make it behave unlike either; sorted */
} ll_lineage;

void ll_lineage_add(ll_lineage *lineage, ll_arena *arena, const ll_runtime_fact *fact);
/* The release whose laws bind, or NULL. */
const char *ll_lineage_release(const ll_lineage *lineage);
/* "its files are those of vllm 0.19.0, whose laws bind", or why they only advise. NULL where nothing is known. */
const char *ll_lineage_text(ll_arena *arena, const ll_lineage *lineage);

typedef struct {
    ll_server server;
    const char *version; /* NULL where the text names no release */
} ll_release;

/* From "vllm 0.19", "v0.19.0", "vLLM-0.19.0" and the like, of an engine that has laws. */
ll_release ll_release_spelled(ll_arena *arena, const char *text);
/* From ENGINE@VERSION, whatever the version looks like. */
ll_release ll_release_named(ll_arena *arena, const char *text);
/* From an official image such as vllm/vllm-openai:v0.19.0-cu130, or a mirror of it. Others number their own tags. */
ll_release ll_release_of_image(ll_arena *arena, const char *image);

#endif
