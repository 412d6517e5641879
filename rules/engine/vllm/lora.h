/* LoRA: the slots that vLLM allocates whether or not an adapter is loaded, and the adapters that it accepts. */
#ifndef LL_RULES_ENGINE_VLLM_LORA_H
#define LL_RULES_ENGINE_VLLM_LORA_H

#include "rules/engine/vllm/trial.h"

/* The options, as one release applies them to one architecture. */
typedef struct ll_lora {
    uint64_t slots, rank, expert_rank;
    uint64_t extra_vocabulary; /* rows for each slot, in old releases */
    bool narrow;               /* --lora-dtype names a 16-bit type */
    bool sharded;
    ll_strings targets; /* empty for all modules */
    bool packed_targets, many_slices;
    bool embedding, head, head_is_embedding, towers;
    enum {
        LL_LORA_NO_EXPERTS,
        LL_LORA_EXPERTS_APART,   /* gate and up each have their own A */
        LL_LORA_EXPERTS_STACKED, /* they have one */
        LL_LORA_EXPERTS_SHARED,  /* all experts share the matrices on the hidden size's side */
    } experts;
    bool certain; /* the lists behind this were read from the release */
} ll_lora;

/* lora.c */
/* `slots` is 0 where LoRA is off. */
ll_lora ll_lora_read(ll_arena *arena, ll_profile profile, const ll_options *options, const ll_shape *shape);
/* Whether the model has a word of the law lora.traits. */
bool ll_lora_has_trait(ll_arena *arena, ll_profile profile, const ll_shape *shape, const char *trait);
/* For ll_model.slots. */
ll_rank_bytes ll_lora_slot_bytes(bool *undefined, const ll_model *model, const ll_module *module,
                                 const ll_deployment *deployment, uint64_t experts);

/* lora_checks.c */
/* `model` is NULL where the architecture has no law. */
void ll_startup_lora(ll_startup *start, const ll_model *model);
void ll_offer_lora_repairs(ll_remedies *out, ll_arena *arena, const ll_model *model, const ll_split_sizes *split);
void ll_offer_fewer_lora_slots(ll_remedies *out, ll_arena *arena, const ll_model *model);

#endif
