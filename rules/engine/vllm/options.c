#include "base/budget.h"
#include "rules/engine/values.h"
#include "rules/engine/vllm/vllm.h"

#include <inttypes.h>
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
    bool own; /* the field is in ll_vllm_options */
} flag;

/* clang-format off */
#define FLAG(name, alias, type, field) {name, alias, type, offsetof(ll_options, field), false}
#define OWN(name, alias, type, field) {name, alias, type, offsetof(ll_vllm_options, field), true}
/* clang-format on */

static const flag flags[] = {
    FLAG("tensor-parallel-size", "tp", COUNT, tp),
    FLAG("pipeline-parallel-size", "pp", COUNT, pp),
    FLAG("data-parallel-size", "dp", COUNT, dp),
    FLAG("decode-context-parallel-size", "dcp", COUNT, dcp),
    FLAG("data-parallel-size-local", "dpl", COUNT, dp_local),
    FLAG("nnodes", "n", POSITIVE_COUNT, nodes),
    FLAG("enable-expert-parallel", "ep", SWITCH, expert_parallel),
    OWN("enable-eplb", NULL, SWITCH, eplb),
    FLAG("dtype", NULL, DTYPE, dtype),
    FLAG("quantization", "q", TEXT, quantization),
    FLAG("load-format", NULL, TEXT, load_format),
    FLAG("model-impl", NULL, TEXT, model_impl),
    OWN("mm-encoder-tp-mode", NULL, TEXT, mm_encoder_tp_mode),
    FLAG("model", NULL, TEXT, model),
    FLAG("revision", NULL, TEXT, revision),
    FLAG("cpu-offload-gb", NULL, GIBIBYTES, cpu_offload_bytes),
    OWN("language-model-only", NULL, SWITCH, language_model_only),
    FLAG("hf-overrides", NULL, OBJECT, hf_overrides),
    OWN("rope-scaling", NULL, OBJECT, rope_scaling),
    OWN("speculative-config", "sc", OBJECT, speculative_config),
    OWN("limit-mm-per-prompt", NULL, OBJECT, limit_mm_per_prompt),
    OWN("gpu-memory-utilization", LL_UTILIZATION_ALIAS, SHARE, utilization),
    FLAG("max-model-len", NULL, CONTEXT, context),
    FLAG("kv-cache-dtype", NULL, TEXT, kv_cache_dtype),
    OWN("mamba-cache-dtype", NULL, TEXT, mamba_cache_dtype),
    OWN("mamba-ssm-cache-dtype", NULL, TEXT, mamba_ssm_cache_dtype),
    OWN("mamba-cache-mode", NULL, TEXT, mamba_cache_mode),
    OWN("kv-cache-memory-bytes", "kv-cache-memory", SIZE, kv_cache_bytes),
    OWN("block-size", NULL, POSITIVE_COUNT, block_size),
    OWN("num-gpu-blocks-override", NULL, COUNT, blocks_override),
    OWN("max-num-seqs", NULL, POSITIVE_COUNT, max_num_seqs),
    OWN("max-num-batched-tokens", NULL, POSITIVE_SIZE, max_num_batched_tokens),
    OWN("enforce-eager", NULL, SWITCH, enforce_eager),
    OWN("enable-prefix-caching", NULL, SWITCH, prefix_caching),
    OWN("enable-chunked-prefill", NULL, SWITCH, chunked_prefill),
    OWN("disable-sliding-window", NULL, SWITCH, disable_sliding_window),
    OWN("disable-hybrid-kv-cache-manager", NULL, SWITCH, disable_hybrid_cache),
};

/* Text that no law checks, with every value that some profiled release takes. */
static const ll_setting closed[] = {
    {"mm-encoder-tp-mode", "weights data"},
    {"mamba-cache-dtype", "auto float32 float16 bfloat16"},
    {"mamba-ssm-cache-dtype", "auto float32 float16 bfloat16 int8 fp8"},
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

const char *ll_vllm_long_name(ll_arena *arena, const char *name)
{
    return spell(arena, name).name;
}

bool ll_vllm_has_field(ll_arena *arena, const char *name)
{
    return spell(arena, name).flag != NULL;
}

ll_flag_form ll_vllm_form(ll_arena *arena, const char *name)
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

const ll_vllm_options *ll_vllm_of(const ll_options *options)
{
    static const ll_vllm_options unset;
    return options->own ? options->own : &unset;
}

ll_status ll_vllm_set(ll_options *options, ll_arena *arena, const char *name, const char *value)
{
    if (ll_equal(name, LL_VALUED_SWITCH))
        return LL_OK;
    spelling spelled = spell(arena, name);
    const char *full = spelled.key ? ll_format(arena, "%s.%s", spelled.name, spelled.key) : spelled.name;
    ll_switch said = LL_SWITCH_UNSET;
    if (spelled.negated) {
        LL_TRY_IN(ll_value_switch(&said, value), "--no-%s", full);
        value = said == LL_SWITCH_ON ? "false" : "true";
    }
    void *holder = options;
    if (spelled.flag && spelled.flag->own) {
        if (!(holder = ll_arena_alloc(arena, 1, sizeof(ll_vllm_options))))
            return ll_fail_memory();
        options->own = memcpy(holder, ll_vllm_of(options), sizeof(ll_vllm_options));
        if (spelled.flag->type == SHARE)
            ((ll_vllm_options *)holder)->utilization_by_alias = ll_starts_with(name, "device");
    }
    if (spelled.flag)
        LL_TRY_IN(read_value((char *)holder + spelled.flag->offset, arena, &spelled, value), "--%s", full);
    ll_settings_put(&options->given, arena, full, value);
    LL_TRY(ll_require_at_most(options->given.count, LL_MOST_SETTINGS, "flags"));
    return ll_arena_status(arena);
}

/* Launch records hold these spellings, so they must not change. */
const char *ll_vllm_value(ll_arena *arena, const ll_options *options, const char *name)
{
    const flag *found = spell(arena, name).flag;
    if (!found)
        return NULL;
    const void *field = (found->own ? (const char *)ll_vllm_of(options) : (const char *)options) + found->offset;
    const ll_maybe *figure = field;
    switch (found->type) {
    case POSITIVE_COUNT:
    case SIZE:
    case POSITIVE_SIZE:
        return found->own ? ll_format(arena, "%" PRIu64, figure->value) : NULL;
    case GIBIBYTES:
        return ll_ratio_text(arena, (ll_ratio){figure->value, LL_GIB});
    case SHARE:
        return ll_ratio_text(arena, *(const ll_ratio *)field);
    case CONTEXT:
        return options->context.kind == LL_CONTEXT_GIVEN ? ll_format(arena, "%" PRIu64, options->context.tokens)
                                                         : "auto";
    case DTYPE:
        return ll_run_dtype_names[options->dtype];
    case OBJECT:
        return ll_setting_json_text(arena, *(json_t *const *)field);
    default:
        return NULL;
    }
}

const char *ll_vllm_given(ll_arena *arena, const ll_options *options, const char *name)
{
    size_t length = strcspn(name, ".");
    const char *value = ll_settings_get(&options->given, name);
    LL_EACH (other, options->given) /* FLAG.KEY alone gives FLAG too */
        if (!value && !name[length] && ll_starts_with(other->name, name) && other->name[length] == '.')
            value = "true";
    const char *whole = value || !name[length] ? NULL : ll_settings_get(&options->given, ll_copy(arena, name, length));
    json_t *object = NULL;
    if (whole && ll_value_object(&object, arena, NULL, whole) == LL_OK) {
        json_t *member = json_object_get(object, name + length + 1);
        value = json_is_string(member) ? json_string_value(member)
                : member               ? ll_setting_json_text(arena, member)
                                       : NULL;
    }
    return ll_equal(value, "None") || ll_equal(value, "null") ? NULL : value;
}
