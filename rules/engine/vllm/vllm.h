/* vLLM's own options and spellings, for its row and for what only vLLM has: the probes and the forecast. */
#ifndef LL_RULES_ENGINE_VLLM_VLLM_H
#define LL_RULES_ENGINE_VLLM_VLLM_H

#include "rules/engine/kind.h"

/* Beside a switch that was given a value, as vLLM up to 0.8 took one: the value is the switch's name. */
#define LL_VALUED_SWITCH "valued switch"

/* Another name of --gpu-memory-utilization, which only newer releases take. */
#define LL_UTILIZATION_ALIAS "device-memory-utilization"

typedef struct {
    ll_ratio utilization;
    bool utilization_by_alias;
    ll_maybe kv_cache_bytes, block_size, blocks_override, max_num_seqs, max_num_batched_tokens;
    const char *mm_encoder_tp_mode, *mamba_cache_dtype, *mamba_ssm_cache_dtype, *mamba_cache_mode;
    json_t *rope_scaling, *speculative_config, *limit_mm_per_prompt; /* objects that the arena owns */
    ll_switch eplb, language_model_only, enforce_eager, prefix_caching, chunked_prefill;
    ll_switch disable_sliding_window, disable_hybrid_cache;
} ll_vllm_options;

/* options.c. A name has no dashes in front, and may be a short form, use underscores, begin with "no-" or be
 * "FLAG.KEY". */
const ll_vllm_options *ll_vllm_of(const ll_options *options);
ll_status ll_vllm_set(ll_options *options, ll_arena *arena, const char *name, const char *value);
const char *ll_vllm_value(ll_arena *arena, const ll_options *options, const char *name);
/* The value of FLAG, or of FLAG.KEY however that key was given. NULL if it is absent, None or null. */
const char *ll_vllm_given(ll_arena *arena, const ll_options *options, const char *name);
/* By the spelling and the fields alone. */
ll_flag_form ll_vllm_form(ll_arena *arena, const char *name);
bool ll_vllm_has_field(ll_arena *arena, const char *name);
/* Without "no-" or ".KEY". */
const char *ll_vllm_long_name(ll_arena *arena, const char *name);

/* flags.c */
ll_status ll_vllm_identify(ll_flag_form *out, const char **name, ll_arena *arena, const ll_profiles *laws,
                           ll_flag_leniency leniency);
/* Takes the flag at words[*at] and its values, and leaves *at on the last word taken. */
ll_status ll_vllm_take_flag(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words,
                            size_t *at, ll_flag_leniency leniency);
/* *bare is the one word that belongs to no flag, or NULL. */
ll_status ll_vllm_read_words(ll_settings *flags, const char **bare, ll_arena *arena, const ll_profiles *laws,
                             const ll_strings *words, ll_flag_leniency leniency);

/* vllm.c */
/* " -tp 4 -pp 2 --enable-expert-parallel", or "" for one rank. */
const char *ll_split_flags(ll_arena *arena, const ll_split_sizes *split);
/* " --name VALUE", as a shell would take it. */
void ll_write_flag(ll_buffer *text, const ll_profiles *profiles, const ll_setting *flag);

#endif
