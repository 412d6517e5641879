/* Ways in which a start fails although the loaded weights and one request fit. */
#ifndef LL_RULES_ENGINE_VLLM_RISKS_H
#define LL_RULES_ENGINE_VLLM_RISKS_H

#include "rules/engine/cache.h"
#include "rules/engine/model.h"

/* How many blocks the cache must have for the recurrent states of --max-num-seqs sequences; 0 if none. */
uint64_t ll_vllm_state_blocks(ll_arena *arena, const ll_model *model, const ll_deployment *deployment,
                              const ll_cache *cache);
/* A sentence on why no estimate of the memory can make this start likely; or NULL. */
const char *ll_vllm_memory_doubt(ll_arena *arena, const ll_model *model, const ll_device *device);
/* The part of that which needs no model: --gpu-memory-utilization leaves too little. */
const char *ll_vllm_share_doubt(ll_profile profile, const ll_options *options, const ll_device *device);

#endif
