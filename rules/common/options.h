/* The options that all engines have. What was not given stays unset, for a release's default. */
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
    ll_server server;
    const char *program; /* the path that a pasted command began with, or NULL */
    ll_maybe tp, pp, dp, dcp, dp_local, nodes;
    ll_switch expert_parallel;

    const char *model, *revision, *load_format, *model_impl;
    json_t *hf_overrides; /* an object that the arena owns */
    ll_context_option context;
    ll_run_dtype dtype;
    const char *quantization, *kv_cache_dtype;
    ll_maybe cpu_offload_bytes;

    const void
        *own; /* the rest, in a type of the engine's; or NULL. Copies share it, so it is replaced, never changed */
    ll_settings given; /* every flag, once, with its last value */
    ll_settings env;

    /* The same without the `false` entries of a --config file, which some releases drop. NULL if it has none. */
    const struct ll_options *without_config_false;
} ll_options;

/* "NAME=VALUE" */
ll_status ll_options_set_env(ll_options *options, ll_arena *arena, const char *assignment);
/* "NAME=VALUE"; without "=", the value is NULL. */
ll_setting ll_assignment_split(ll_arena *arena, const char *text);
/* The value, or NULL. */
const char *ll_settings_get(const ll_settings *settings, const char *name);
/* Adds a setting, or replaces its value. */
void ll_settings_put(ll_settings *settings, ll_arena *arena, const char *name, const char *value);
/* The first of CUDA_, HIP_ and ROCR_VISIBLE_DEVICES that is set, or else the first. */
const char *ll_visible_variable(const ll_settings *env);

#endif
