/* The kernels that run quantized linears and experts: which one a release picks, and the widths that it takes. */
#ifndef LL_RULES_ENGINE_VLLM_KERNELS_H
#define LL_RULES_ENGINE_VLLM_KERNELS_H

#include "rules/engine/cuts.h"
#include "rules/engine/vllm/trial.h"

enum {
    /* Marlin's tiles are 64 by 128 weights, either way round. */
    LL_MARLIN_NARROW = 64,
    LL_MARLIN_WIDE = 128,
    LL_NATIVE_FP8 = 89,
    LL_NATIVE_FP4 = 100,
};

/* Words that the faults of linears and of experts share. */
extern const char ll_marlin_tile[], ll_newer_vllm_pads[];

/* tiles_linear.c: the model's `check_tiles`. */
void ll_check_tiles(ll_cut_review *found, const ll_module *module, uint64_t ways, bool loaded);
/* Whether this release has Marlin for this GPU and these integer groups, whatever the widths. */
bool ll_marlin_has_groups(const ll_model *model, unsigned capability, uint64_t group);

/* tiles_experts.c. Each takes the experts' down projection, which has both of their sizes. */
void ll_check_expert_tiles(ll_cut_review *found, const ll_module *down, uint64_t ways);
bool ll_marlin_takes_integer_experts(const ll_model *model, const ll_deployment *deployment, const ll_module *down,
                                     uint64_t ways);

/* backends.c */
/* What --moe-backend or --linear-backend asks for, also through --kernel-config. NULL leaves the choice to vLLM. */
const char *ll_backend_asked(ll_arena *arena, const ll_options *options, const char *flag);
/* "silu", "gelu" or "ungated", as the law kernels.experts has them; or NULL if it is another. */
const char *ll_expert_activation(const ll_model *model);
/* Whether FORMAT.BACKEND is known to take this activation. */
bool ll_expert_backend_takes(const ll_model *model, const char *entry, const char *activation);
/* Warns of a backend that was asked for and cannot run this model here, and of experts that none can. */
void ll_trial_check_backends(ll_trial *trial);

#endif
