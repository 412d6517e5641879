/* Whether vLLM has a causal model generate, or turns it into one that pools, which has no head. */
#ifndef LL_RULES_ENGINE_VLLM_RUNNER_H
#define LL_RULES_ENGINE_VLLM_RUNNER_H

#include "rules/engine/engine.h"

typedef enum {
    LL_GENERATES,
    LL_POOLS,
    LL_POOLS_BY_FILE, /* it has a modules.json, which is taken to list a pooling module */
} ll_runner;

/* "pools" or "generates"; "" for a flag or a value that leaves it open; NULL for a value that no law covers. */
const char *ll_runner_flag_meaning(const ll_profiles *profiles, const ll_setting *flag);
ll_runner ll_runner_of(ll_basis *basis, ll_profile profile, const ll_engine_subject *subject);
/* The sentence-transformers file whose length replaces the config's, or NULL. */
const char *ll_runner_length_file(const ll_engine_subject *subject);

#endif
