/* What a model's recurrent states and its largest input ask of the scheduler's batch. */
#ifndef LL_RULES_ENGINE_VLLM_BATCH_H
#define LL_RULES_ENGINE_VLLM_BATCH_H

#include "rules/engine/vllm/startup.h"

/* Which recurrent states prefix caching keeps. */
typedef enum {
    LL_STATES_NOT_CACHED,
    LL_STATES_ALIGNED, /* those at the end of a batch, which must then end on a block */
    LL_STATES_OF_EVERY_BLOCK,
} ll_state_caching;

ll_state_caching ll_state_caching_of(const ll_startup *start);

/*
 * The batch that vLLM checks, since it caps its default at a context for each sequence. Estimates of memory keep the
 * uncapped one, so that the longest context that they promise still fits once it is asked for.
 */
uint64_t ll_checked_batch(const ll_startup *start);

typedef struct {
    uint64_t tokens;  /* 0 if nothing asks for any */
    const char *what; /* "one video" */
} ll_least_batch;

/* The --max-num-batched-tokens below which the release exits. */
ll_least_batch ll_least_batch_of(const ll_startup *start, const ll_cache *cache);
/* The tokens of the largest input that cannot be split over batches; 0 if there is none, or they are not known. */
uint64_t ll_whole_item_tokens(const ll_startup *start);

#endif
