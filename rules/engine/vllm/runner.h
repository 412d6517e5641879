/* Whether vLLM has a causal model generate, or turns it into one that pools, which has no head. */
#ifndef LL_RULES_ENGINE_VLLM_RUNNER_H
#define LL_RULES_ENGINE_VLLM_RUNNER_H

#include "rules/engine/engine.h"
#include "rules/engine/shape.h"

typedef enum {
    LL_GENERATES,
    LL_POOLS,
    LL_POOLS_BY_FILE, /* it has a modules.json, which is taken to list a pooling module */
} ll_runner;

/* "pools" or "generates"; "" for a flag or a value that leaves it open; NULL for a value that no law covers. */
const char *ll_runner_flag_meaning(const ll_profiles *profiles, const ll_setting *flag);
ll_runner ll_runner_of(ll_basis *basis, ll_profile profile, const ll_engine_subject *subject);
/* The architecture whose layers vLLM builds: Qwen3ForCausalLM for Qwen3Model or Qwen3ForSequenceClassification. */
const char *ll_runner_architecture(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject,
                                   const char *stated);
/* Whether it pools with attention that looks both ways, and so keeps no cache. */
bool ll_runner_is_encoder(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape);
/* Whether it pools over all tokens, so that vLLM reads each prompt in one batch. */
bool ll_runner_needs_whole_prompts(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject,
                                   const ll_shape *shape);
/* The sentence-transformers file whose length replaces the config's, or NULL. */
const char *ll_runner_length_file(const ll_engine_subject *subject);
/* Whether the V2 model runner serves it. */
bool ll_uses_new_runner(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape);
/* Whether the runner that serves it takes no notice of --cpu-offload-gb. */
bool ll_runner_ignores_offload(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape);

#endif
