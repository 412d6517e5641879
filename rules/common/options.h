/* The engine's options, read from vLLM's own spellings. What was not given stays unset, for a release's default. */
#ifndef LL_RULES_COMMON_OPTIONS_H
#define LL_RULES_COMMON_OPTIONS_H

#include "receipts/json.h"
#include "receipts/server.h"

typedef struct {
    const char *name;  /* a flag's long name without dashes, or a variable's name */
    const char *value; /* "true" or "false" for a switch; several values are joined by spaces */
} ll_setting;

typedef LL_LIST(ll_setting) ll_settings;

/* A constant array of them, for ll_settings_get. */
#define LL_SETTINGS_OF(table) ((const ll_settings){(ll_setting *)(table), LL_COUNT(table), 0})

/* In one list. A look-up goes through them all. */
enum {
    LL_MOST_SETTINGS = 4096
};

typedef enum {
    LL_SWITCH_UNSET,
    LL_SWITCH_ON,
    LL_SWITCH_OFF,
} ll_switch;

typedef enum {
    LL_RUN_AUTO,
    LL_RUN_FLOAT16,
    LL_RUN_BFLOAT16,
    LL_RUN_FLOAT32,
} ll_run_dtype;

extern const char *const ll_run_dtype_names[LL_RUN_FLOAT32 + 1];

typedef struct {
    enum {
        LL_CONTEXT_DEFAULT,
        LL_CONTEXT_GIVEN,
        LL_CONTEXT_FITTED, /* -1 or "auto": the engine takes the longest that fits */
    } kind;
    uint64_t tokens;
} ll_context_option;

typedef struct ll_options {
    ll_server server;    /* of another engine, only the sizes, the model and the context have fields */
    const char *program; /* the path that a pasted command began with, or NULL */
    ll_maybe tp, pp, dp, dcp, dp_local, nodes;
    ll_switch expert_parallel, eplb;

    ll_run_dtype dtype;
    const char *quantization, *load_format, *model_impl, *mm_encoder_tp_mode;
    const char *model, *revision;
    ll_maybe cpu_offload_bytes;
    ll_switch language_model_only;
    json_t *hf_overrides, *rope_scaling, *speculative_config, *limit_mm_per_prompt; /* objects that the arena owns */

    ll_ratio utilization;
    ll_context_option context;
    const char *kv_cache_dtype, *mamba_cache_dtype, *mamba_ssm_cache_dtype, *mamba_cache_mode;
    ll_maybe kv_cache_bytes, block_size, blocks_override, max_num_seqs, max_num_batched_tokens;
    ll_switch enforce_eager, prefix_caching, chunked_prefill, disable_sliding_window, disable_hybrid_cache;

    ll_settings given; /* every flag, once, with its last value */
    ll_settings other; /* those of them that have no field above */
    ll_settings env;

    /* The same without the `false` entries of a --config file, which some releases drop. NULL if it has none. */
    const struct ll_options *without_config_false;
} ll_options;

/* `name` has no dashes in front, and may be a short form, use underscores, begin with "no-" or be "FLAG.KEY". */
ll_status ll_options_set(ll_options *options, ll_arena *arena, const char *name, const char *value);
/* "NAME=VALUE" */
ll_status ll_options_set_env(ll_options *options, ll_arena *arena, const char *assignment);

typedef enum {
    LL_FLAG_UNLISTED, /* it has no field, so this module cannot tell */
    LL_FLAG_SWITCH,
    LL_FLAG_VALUED,
} ll_flag_form;

ll_flag_form ll_options_form(ll_arena *arena, const char *name);
bool ll_options_has_field(ll_arena *arena, const char *name);
/* The long name that a spelling stands for, without "no-" or ".KEY". */
const char *ll_options_long_name(ll_arena *arena, const char *name);
/* "NAME=VALUE"; without "=", the value is NULL. */
ll_setting ll_assignment_split(ll_arena *arena, const char *text);
/* The value, or NULL. */
const char *ll_settings_get(const ll_settings *settings, const char *name);
/* Adds a setting, or replaces its value. */
void ll_settings_put(ll_settings *settings, ll_arena *arena, const char *name, const char *value);

#endif
