#include "rules/common/options.h"

#include "base/budget.h"
#include "base/text.h"
#include "rules/engine/values.h"

#include <stddef.h>
#include <string.h>

typedef enum {
    COUNT,
    POSITIVE_COUNT,
    SIZE,
    POSITIVE_SIZE,
    GIBIBYTES,
    SHARE,
    CONTEXT,
    DTYPE,
    TEXT,
    OBJECT,
    SWITCH
} value_type;

typedef struct {
    const char *name, *alias;
    value_type type;
    size_t offset;
} flag;

#define FLAG(name, alias, type, field)                 \
    {                                                  \
        name, alias, type, offsetof(ll_options, field) \
    }

static const flag flags[] = {
    FLAG("tensor-parallel-size", "tp", COUNT, tp),
    FLAG("pipeline-parallel-size", "pp", COUNT, pp),
    FLAG("data-parallel-size", "dp", COUNT, dp),
    FLAG("decode-context-parallel-size", "dcp", COUNT, dcp),
    FLAG("data-parallel-size-local", "dpl", COUNT, dp_local),
    FLAG("nnodes", "n", POSITIVE_COUNT, nodes),
    FLAG("enable-expert-parallel", "ep", SWITCH, expert_parallel),
    FLAG("enable-eplb", NULL, SWITCH, eplb),
    FLAG("dtype", NULL, DTYPE, dtype),
    FLAG("quantization", "q", TEXT, quantization),
    FLAG("load-format", NULL, TEXT, load_format),
    FLAG("model-impl", NULL, TEXT, model_impl),
    FLAG("mm-encoder-tp-mode", NULL, TEXT, mm_encoder_tp_mode),
    FLAG("model", NULL, TEXT, model),
    FLAG("revision", NULL, TEXT, revision),
    FLAG("cpu-offload-gb", NULL, GIBIBYTES, cpu_offload_bytes),
    FLAG("language-model-only", NULL, SWITCH, language_model_only),
    FLAG("hf-overrides", NULL, OBJECT, hf_overrides),
    FLAG("rope-scaling", NULL, OBJECT, rope_scaling),
    FLAG("speculative-config", "sc", OBJECT, speculative_config),
    FLAG("limit-mm-per-prompt", NULL, OBJECT, limit_mm_per_prompt),
    FLAG("gpu-memory-utilization", NULL, SHARE, utilization),
    FLAG("max-model-len", NULL, CONTEXT, context),
    FLAG("kv-cache-dtype", NULL, TEXT, kv_cache_dtype),
    FLAG("mamba-cache-dtype", NULL, TEXT, mamba_cache_dtype),
    FLAG("mamba-ssm-cache-dtype", NULL, TEXT, mamba_ssm_cache_dtype),
    FLAG("mamba-cache-mode", NULL, TEXT, mamba_cache_mode),
    FLAG("kv-cache-memory-bytes", "kv-cache-memory", SIZE, kv_cache_bytes),
    FLAG("block-size", NULL, POSITIVE_COUNT, block_size),
    FLAG("num-gpu-blocks-override", NULL, COUNT, blocks_override),
    FLAG("max-num-seqs", NULL, POSITIVE_COUNT, max_num_seqs),
    FLAG("max-num-batched-tokens", NULL, POSITIVE_SIZE, max_num_batched_tokens),
    FLAG("enforce-eager", NULL, SWITCH, enforce_eager),
    FLAG("enable-prefix-caching", NULL, SWITCH, prefix_caching),
    FLAG("enable-chunked-prefill", NULL, SWITCH, chunked_prefill),
    FLAG("disable-sliding-window", NULL, SWITCH, disable_sliding_window),
    FLAG("disable-hybrid-kv-cache-manager", NULL, SWITCH, disable_hybrid_cache),
};

/* Text that no law checks, with every value that some profiled release takes. */
static const ll_setting closed[] = {
    {"mm-encoder-tp-mode", "weights data"},
    {"mamba-cache-dtype", "auto float32 float16 bfloat16"},
    {"mamba-ssm-cache-dtype", "auto float32 float16 bfloat16"},
    {"mamba-cache-mode", "all align none"},
};

/* The short forms of flags that have no field. */
static const ll_setting short_forms[] = {
    {"ac", "attention-config"},
    {"asc", "api-server-count"},
    {"cc", "compilation-config"},
    {"O", "compilation-config"},
    {"dc", "diffusion-config"},
    {"dpa", "data-parallel-address"},
    {"dpb", "data-parallel-backend"},
    {"dpe", "data-parallel-external-lb"},
    {"dph", "data-parallel-hybrid-lb"},
    {"dpm", "data-parallel-multi-port-external-lb"},
    {"dpn", "data-parallel-rank"},
    {"dpp", "data-parallel-rpc-port"},
    {"dpr", "data-parallel-start-rank"},
    {"pcp", "prefill-context-parallel-size"},
    {"r", "node-rank"},
};

typedef struct {
    const char *name; /* the long name */
    const char *key;  /* what follows the first dot, or NULL */
    bool negated;
    const flag *flag; /* or NULL */
} spelling;

static spelling spell(ll_arena *arena, const char *text)
{
    size_t length = strcspn(text, ".");
    char *name = (char *)ll_copy(arena, text, length);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    spelling found = {.key = text[length] ? text + length + 1 : NULL, .negated = ll_starts_with(name, "no-")};
    found.name = found.negated ? name + strlen("no-") : name;
    for (size_t i = 0; i < LL_COUNT(flags) && !found.flag; i++)
        if (ll_equal(flags[i].name, found.name) || ll_equal(flags[i].alias, found.name))
            found.flag = &flags[i];
    if (found.flag)
        found.name = found.flag->name;
    const char *longer = ll_settings_get(&LL_SETTINGS_OF(short_forms), found.name);
    found.name = longer ? longer : found.name;
    return found;
}

const char *ll_options_long_name(ll_arena *arena, const char *name)
{
    return spell(arena, name).name;
}

bool ll_options_has_field(ll_arena *arena, const char *name)
{
    return spell(arena, name).flag != NULL;
}

ll_flag_form ll_options_form(ll_arena *arena, const char *name)
{
    spelling found = spell(arena, name);
    if (found.negated || (found.flag && found.flag->type == SWITCH))
        return LL_FLAG_SWITCH;
    return found.flag || found.key ? LL_FLAG_VALUED : LL_FLAG_UNLISTED;
}

static ll_status read_figure(ll_maybe *out, ll_arena *arena, value_type type, const char *text)
{
    out->known = true;
    LL_TRY(type == GIBIBYTES                       ? ll_value_gibibytes(&out->value, arena, text)
           : type == SIZE || type == POSITIVE_SIZE ? ll_value_size(&out->value, arena, text)
                                                   : ll_value_count(&out->value, arena, text));
    bool positive = type == POSITIVE_COUNT || type == POSITIVE_SIZE;
    return positive && !out->value ? ll_fail(LL_EINVALID, "it must be at least 1") : LL_OK;
}

static ll_status read_text(const char **out, ll_arena *arena, const char *name, const char *text)
{
    const char *choices = ll_settings_get(&LL_SETTINGS_OF(closed), name);
    *out = ll_equal(text, "None") ? NULL : text;
    return choices ? ll_value_choice(&(size_t){0}, arena, text, choices, "value") : LL_OK;
}

static ll_status read_value(void *field, ll_arena *arena, const spelling *spelled, const char *text)
{
    value_type type = spelled->flag->type;
    if ((spelled->key && type != OBJECT) || (spelled->negated && type != SWITCH))
        return ll_fail(LL_EINVALID, "vLLM has no such form of this flag");
    switch (type) {
    case SHARE:
        return ll_value_share(field, arena, text);
    case CONTEXT:
        return ll_value_context(field, arena, text);
    case DTYPE:
        return ll_value_dtype(field, arena, text);
    case OBJECT:
        return ll_value_object(field, arena, spelled->key, text);
    case SWITCH:
        return ll_value_switch(field, text);
    case TEXT:
        return read_text(field, arena, spelled->name, text);
    default:
        return read_figure(field, arena, type, text);
    }
}

const char *const ll_run_dtype_names[LL_RUN_FLOAT32 + 1] = {"auto", "float16", "bfloat16", "float32"};

void ll_settings_put(ll_settings *settings, ll_arena *arena, const char *name, const char *value)
{
    LL_EACH (setting, *settings) {
        if (ll_equal(setting->name, name)) {
            setting->value = value;
            return;
        }
    }
    LL_PUSH(arena, *settings, (ll_setting){name, value});
}

ll_status ll_options_set(ll_options *options, ll_arena *arena, const char *name, const char *value)
{
    spelling spelled = spell(arena, name);
    const char *full = spelled.key ? ll_format(arena, "%s.%s", spelled.name, spelled.key) : spelled.name;
    ll_switch said = LL_SWITCH_UNSET;
    if (spelled.negated) {
        LL_TRY_IN(ll_value_switch(&said, value), "--no-%s", full);
        value = said == LL_SWITCH_ON ? "false" : "true";
    }
    if (spelled.flag)
        LL_TRY_IN(read_value((char *)options + spelled.flag->offset, arena, &spelled, value), "--%s", full);
    else
        ll_settings_put(&options->other, arena, full, value);
    ll_settings_put(&options->given, arena, full, value);
    LL_TRY(ll_require_at_most(options->given.count, LL_MOST_SETTINGS, "flags"));
    return ll_arena_status(arena);
}

ll_setting ll_assignment_split(ll_arena *arena, const char *text)
{
    size_t length = strcspn(text, "=");
    return (ll_setting){ll_copy(arena, text, length), text[length] ? text + length + 1 : NULL};
}

ll_status ll_options_set_env(ll_options *options, ll_arena *arena, const char *assignment)
{
    ll_setting variable = ll_assignment_split(arena, assignment);
    if (!variable.value || !*variable.name)
        return ll_fail(LL_EINVALID, "'%s' is not NAME=VALUE", assignment);
    ll_settings_put(&options->env, arena, variable.name, variable.value);
    LL_TRY(ll_require_at_most(options->env.count, LL_MOST_SETTINGS, "variables"));
    return ll_arena_status(arena);
}

const char *ll_settings_get(const ll_settings *settings, const char *name)
{
    LL_EACH (setting, *settings)
        if (ll_equal(setting->name, name))
            return setting->value;
    return NULL;
}
