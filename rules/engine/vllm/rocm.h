/* vLLM's ROCm build: what takes the place of the choice of CUDA's kernels on an AMD GPU. */
#ifndef LL_RULES_ENGINE_VLLM_ROCM_H
#define LL_RULES_ENGINE_VLLM_ROCM_H

#include "rules/engine/vllm/trial.h"

#define LL_AITER_VARIABLE "VLLM_ROCM_USE_AITER"

/* A word of the law rocm.features. */
bool ll_rocm_has(ll_profile profile, const char *feature);
/* Whether the law rocm.targets gives the target this ability. */
bool ll_rocm_runs(ll_profile profile, ll_gfx gfx, const char *ability);
/* Whether AITER is asked for, the target has it, and the variable of this part, such as "MOE", leaves it on. */
bool ll_rocm_uses_aiter(const ll_startup *start, const char *part);

ll_rocm_padding ll_rocm_padding_of(const ll_startup *start, const ll_model *model);
/* The tokens of a block of the KV cache, where no option gives them. */
uint64_t ll_rocm_block_tokens(const ll_startup *start);

/* Adds what would stop the start, and what could not be told. */
void ll_rocm_check(ll_trial *trial);
void ll_rocm_add_assumptions(ll_strings *out, const ll_startup *start);

#endif
