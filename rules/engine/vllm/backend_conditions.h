/*
 * Conditions on an attention layer, as the laws about attention backends write them.
 *
 *     gpu:75,80&cache:fp8    on one of these GPUs, and with that KV cache
 *     head!8-256             with any head size outside this range
 *     always, never
 *
 * A list has slashes between its conditions. One that begins with ? marks layers of which nothing is known.
 */
#ifndef LL_RULES_ENGINE_VLLM_BACKEND_CONDITIONS_H
#define LL_RULES_ENGINE_VLLM_BACKEND_CONDITIONS_H

#include "rules/engine/profile.h"

typedef enum {
    LL_ATTENTION_PLAIN,
    LL_ATTENTION_LATENT,
    LL_ATTENTION_SPARSE,
} ll_attention_kind;

/* What vLLM tells a backend about one layer. */
typedef struct {
    unsigned capability;
    ll_attention_kind kind;
    const char *dtype, *cache;
    uint64_t head_size;
    uint64_t block_size; /* 0 where vLLM chooses it */
    uint64_t nope;       /* MLA's qk_nope_head_dim */
    bool sinks, window;
    bool prefix;      /* the tokens of an image attend to each other both ways */
    bool few_heads;   /* at most 16 on one GPU */
    bool flash_attn4; /* the model asks for that version */
} ll_attention_layer;

typedef struct {
    const char *met; /* the first condition that holds, up to a slash or the end; or NULL. Borrowed from the list */
    bool unknown;    /* none holds, but one after a ? does */
} ll_condition_match;

/* `list` may be NULL, which is unknown. */
ll_condition_match ll_conditions_match(const char *list, const ll_attention_layer *layer);
/* Of a map whose keys are conditions: the value of the first that holds, or NULL. */
const char *ll_conditions_look_up(ll_law map, const ll_attention_layer *layer);
/* What the condition names, as "a KV cache of type fp8 with compute capability 8.6". */
const char *ll_condition_text(ll_arena *arena, const char *condition, const ll_attention_layer *layer);

#endif
