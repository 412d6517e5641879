#include "rules/options.h"

#include "base/text.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

typedef enum {
    COUNT,
    SIZE,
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
    FLAG("nnodes", "n", COUNT, nodes),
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
    FLAG("block-size", NULL, COUNT, block_size),
    FLAG("num-gpu-blocks-override", NULL, COUNT, blocks_override),
    FLAG("max-num-seqs", NULL, COUNT, max_num_seqs),
    FLAG("max-num-batched-tokens", NULL, SIZE, max_num_batched_tokens),
    FLAG("enforce-eager", NULL, SWITCH, enforce_eager),
    FLAG("enable-prefix-caching", NULL, SWITCH, prefix_caching),
    FLAG("enable-chunked-prefill", NULL, SWITCH, chunked_prefill),
    FLAG("disable-sliding-window", NULL, SWITCH, disable_sliding_window),
    FLAG("disable-hybrid-kv-cache-manager", NULL, SWITCH, disable_hybrid_cache),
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
    for (size_t i = 0; i < LL_COUNT(short_forms); i++)
        if (ll_equal(short_forms[i].name, found.name))
            found.name = short_forms[i].value;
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

ll_status ll_parse_engine_size(uint64_t *out, ll_arena *arena, const char *text)
{
    static const char suffixes[] = "kmgtKMGT";
    size_t length = strlen(text);
    const char *suffix = length > 1 ? strchr(suffixes, text[length - 1]) : NULL;
    if (!suffix) {
        ll_strings groups = ll_split(arena, text, "_"); /* as Python reads 200_000 */
        return ll_parse_count(out, ll_join(arena, &groups, ""));
    }
    size_t position = (size_t)(suffix - suffixes);
    bool binary = position >= 4, undefined = false;
    ll_ratio number;
    if (ll_parse_ratio(&number, ll_copy(arena, text, length - 1)) != LL_OK)
        return ll_fail(LL_EINVALID, "'%s' is not a size such as 32768, 32K or 32k", text);
    if (binary && number.denominator != 1)
        return ll_fail(LL_EINVALID, "'%s': vLLM takes decimals only with the lower-case suffixes k, m and g", text);
    uint64_t unit = 1;
    for (size_t i = 0; i <= position % 4; i++)
        unit *= binary ? 1024 : 1000;
    *out = ll_scale_down(&undefined, unit, number);
    return ll_bytes_status(undefined, text);
}

static ll_status read_context(ll_context_option *out, ll_arena *arena, const char *text)
{
    *out = (ll_context_option){LL_CONTEXT_FITTED, 0};
    if (ll_equal(text, "-1") || strcasecmp(text, "auto") == 0)
        return LL_OK;
    out->kind = LL_CONTEXT_GIVEN;
    LL_TRY(ll_parse_engine_size(&out->tokens, arena, text));
    return out->tokens ? LL_OK : ll_fail(LL_EINVALID, "the context must be at least one token");
}

static ll_status read_dtype(ll_run_dtype *out, const char *text)
{
    static const char *const names[] = {"auto", "float16", "bfloat16", "float32", "half", "float"};
    static const ll_run_dtype meanings[] = {LL_RUN_AUTO,    LL_RUN_FLOAT16, LL_RUN_BFLOAT16,
                                            LL_RUN_FLOAT32, LL_RUN_FLOAT16, LL_RUN_FLOAT32};
    size_t index = 0;
    LL_TRY(ll_name_index(&index, names, LL_COUNT(names), text, "dtype"));
    *out = meanings[index];
    return LL_OK;
}

static ll_status read_share(ll_ratio *out, const char *text)
{
    LL_TRY(ll_parse_ratio(out, text));
    if (out->numerator == 0 || out->numerator > out->denominator)
        return ll_fail(LL_EINVALID, "%s is not a share above 0 and at most 1, such as 0.9", text);
    return LL_OK;
}

static ll_status read_gibibytes(ll_maybe *out, const char *text)
{
    ll_ratio number;
    bool undefined = false;
    LL_TRY(ll_parse_ratio(&number, text));
    *out = ll_some(ll_scale_down(&undefined, LL_GIB, number));
    return ll_bytes_status(undefined, text);
}

/* "--flag.a.b VALUE" sets one nested key, to JSON if the value is JSON and else to text. */
static ll_status read_object(json_t **out, ll_arena *arena, const char *key, const char *text)
{
    json_t *value = NULL;
    if (!key) {
        LL_TRY(ll_json_parse_python(out, arena, ll_span_of(text)));
        return json_is_object(*out) ? LL_OK : ll_fail(LL_EINVALID, "expected a JSON object");
    }
    if (!*out)
        LL_TRY(ll_json_keep(out, arena, json_object()));
    value = json_loads(text, JSON_DECODE_ANY, NULL);
    value = value ? value : ll_json_text(text);
    ll_strings path = ll_split(arena, key, ".");
    for (size_t i = path.count; i > 0; i--)
        value = ll_json_put(json_object(), path.items[i - 1], value);
    LL_TRY(ll_json_keep(&value, arena, value));
    return json_object_update_recursive(*out, value) == 0 ? LL_OK
                                                          : ll_fail(LL_EINVALID, "expected a key after the dot");
}

static ll_status read_switch(ll_switch *out, const char *text)
{
    bool on = strcasecmp(text, "true") == 0;
    *out = on ? LL_SWITCH_ON : LL_SWITCH_OFF;
    return on || strcasecmp(text, "false") == 0 ? LL_OK
                                                : ll_fail(LL_EINVALID, "a switch takes no value, but got '%s'", text);
}

static ll_status read_value(void *field, ll_arena *arena, const spelling *spelled, const char *text)
{
    ll_maybe *figure = field;
    if ((spelled->key && spelled->flag->type != OBJECT) || (spelled->negated && spelled->flag->type != SWITCH))
        return ll_fail(LL_EINVALID, "vLLM has no such form of this flag");
    switch (spelled->flag->type) {
    case COUNT:
        figure->known = true;
        return ll_parse_count(&figure->value, text);
    case SIZE:
        figure->known = true;
        return ll_parse_engine_size(&figure->value, arena, text);
    case GIBIBYTES:
        return read_gibibytes(field, text);
    case SHARE:
        return read_share(field, text);
    case CONTEXT:
        return read_context(field, arena, text);
    case DTYPE:
        return read_dtype(field, text);
    case OBJECT:
        return read_object(field, arena, spelled->key, text);
    case SWITCH:
        return read_switch(field, text);
    case TEXT:
        *(const char **)field = ll_equal(text, "None") ? NULL : text;
        break;
    }
    return LL_OK;
}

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
    if (spelled.negated)
        value = strcasecmp(value, "false") == 0 ? "true" : "false";
    if (spelled.flag)
        LL_TRY_IN(read_value((char *)options + spelled.flag->offset, arena, &spelled, value), "--%s", full);
    else
        ll_settings_put(&options->other, arena, full, value);
    ll_settings_put(&options->given, arena, full, value);
    return ll_arena_status(arena);
}

ll_status ll_options_set_env(ll_options *options, ll_arena *arena, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return ll_fail(LL_EINVALID, "'%s' is not NAME=VALUE", assignment);
    ll_settings_put(&options->env, arena, ll_copy(arena, assignment, (size_t)(equals - assignment)), equals + 1);
    return ll_arena_status(arena);
}

const char *ll_settings_get(const ll_settings *settings, const char *name)
{
    LL_EACH (setting, *settings)
        if (ll_equal(setting->name, name))
            return setting->value;
    return NULL;
}
