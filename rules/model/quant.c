#include "rules/model/quant.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

static uint64_t count_at(const json_t *object, const char *key, uint64_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    uint64_t quoted = 0;
    if (json_is_number(value))
        return ll_config_number(value).value; /* -1 is "all" */
    /* ModelOpt's reader takes its group size in quotes too. */
    return json_is_string(value) && ll_parse_count(&quoted, json_string_value(value)) == LL_OK ? quoted : otherwise;
}

static bool says(const json_t *object, const char *key, const char *word)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcasecmp(text, word) == 0;
}

static ll_quant_scheme block_or_plain_fp8(const json_t *block, uint64_t rows)
{
    ll_quant_scheme scheme = {.format = LL_FORMAT_FP8, .bits = 8, .scale_rows = rows, .activation_bits = 8};
    uint64_t block_rows = ll_config_number(json_array_get(block, 0)).value;
    uint64_t block_columns = ll_config_number(json_array_get(block, 1)).value;
    if (block_rows && block_columns) {
        scheme.format = LL_FORMAT_FP8_BLOCK;
        scheme.scale_rows = block_rows;
        scheme.scale_columns = block_columns;
    }
    return scheme;
}

static ll_quant_scheme grouped(ll_quant_format format, uint64_t bits, uint64_t group)
{
    return (ll_quant_scheme){.format = format, .bits = bits, .scale_rows = 1, .scale_columns = group};
}

ll_quant_scheme ll_quant_modelopt_scheme(const json_t *config)
{
    const json_t *weights =
        json_object_get(json_object_get(json_object_get(config, "config_groups"), "group_0"), "weights");
    uint64_t group = count_at(config, "group_size", count_at(weights, "group_size", 16));
    ll_quant_scheme scheme = {.format = LL_FORMAT_UNKNOWN};
    if (says(config, "quant_algo", "NVFP4") || says(config, "quant_algo", "W4A16_NVFP4")) {
        scheme = grouped(LL_FORMAT_NVFP4, 4, group);
        scheme.static_activations = says(config, "quant_algo", "NVFP4");
        scheme.activation_bits = scheme.static_activations ? 4 : 0;
    } else if (says(config, "quant_algo", "FP8") || says(config, "quant_algo", "FP8_PER_CHANNEL_PER_TOKEN")) {
        scheme = block_or_plain_fp8(NULL, !says(config, "quant_algo", "FP8"));
        scheme.static_activations = scheme.scale_rows == 0;
    } else if (says(config, "quant_algo", "FP8_PB_WO")) {
        scheme = (ll_quant_scheme){.format = LL_FORMAT_FP8_BLOCK, .bits = 8, .scale_rows = 128, .scale_columns = 128};
    } else if (says(config, "quant_algo", "MXFP8")) {
        scheme = grouped(LL_FORMAT_MXFP8, 8, 32);
    } else if (says(config, "quant_algo", "MIXED_PRECISION")) {
        scheme.format = LL_FORMAT_MIXED;
    }
    return scheme;
}

ll_quant_scheme ll_quant_compressed_scheme(const json_t *group)
{
    const json_t *weights = json_object_get(group, "weights"), *inputs = json_object_get(group, "input_activations");
    uint64_t bits = count_at(weights, "num_bits", 0), size = count_at(weights, "group_size", 0);
    ll_quant_scheme scheme = grouped(LL_FORMAT_UNKNOWN, bits, size);
    if (says(weights, "type", "int"))
        scheme.format = LL_FORMAT_INT;
    else if (bits == 4)
        scheme.format = size == 32 ? LL_FORMAT_MXFP4 : LL_FORMAT_NVFP4;
    else if (bits == 8 && size == 32)
        scheme.format = LL_FORMAT_MXFP8;
    else if (bits == 8)
        scheme = block_or_plain_fp8(json_object_get(weights, "block_structure"), 1);
    if (says(weights, "strategy", "tensor"))
        scheme.scale_rows = 0;
    scheme.activation_bits = count_at(inputs, "num_bits", 0);
    scheme.static_activations = json_is_object(inputs) && !json_is_true(json_object_get(inputs, "dynamic"));
    scheme.asymmetric = json_is_false(json_object_get(weights, "symmetric"));
    scheme.reordered = says(weights, "actorder", "group");
    return scheme;
}

/* Several parts with one format are that format; with two, they are mixed. */
static void merge_scheme(ll_quant_scheme *merged, ll_quant_scheme part)
{
    if (merged->format == LL_FORMAT_NONE)
        *merged = part;
    else if (merged->format != part.format || merged->bits != part.bits || merged->scale_columns != part.scale_columns)
        *merged = (ll_quant_scheme){.format = LL_FORMAT_MIXED};
}

static void read_compressed(ll_quant *quant, const json_t *config)
{
    const char *name = NULL;
    json_t *group = NULL;
    json_object_foreach (json_object_get(config, "config_groups"), name, group)
        merge_scheme(&quant->scheme, ll_quant_compressed_scheme(group));
}

/* A mixed ModelOpt config lists a scheme for each module. */
static ll_quant_scheme listed_expert_scheme(const json_t *config)
{
    ll_quant_scheme merged = {0};
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(config, "quantized_layers"), name, entry)
        if (strstr(name, ".experts"))
            merge_scheme(&merged, ll_quant_modelopt_scheme(entry));
    return merged;
}

static void read_scheme(ll_quant *quant, const json_t *config)
{
    switch (quant->method) {
    case LL_METHOD_MODELOPT:
        quant->scheme = ll_quant_modelopt_scheme(config);
        break;
    case LL_METHOD_COMPRESSED_TENSORS:
        read_compressed(quant, config);
        break;
    case LL_METHOD_FP8:
        quant->scheme = block_or_plain_fp8(json_object_get(config, "weight_block_size"), 0);
        quant->scheme.static_activations = says(config, "activation_scheme", "static");
        break;
    case LL_METHOD_GPTQ:
    case LL_METHOD_AWQ:
        quant->scheme = grouped(LL_FORMAT_INT, count_at(config, "bits", count_at(config, "w_bit", 4)),
                                count_at(config, "group_size", count_at(config, "q_group_size", 0)));
        quant->scheme.asymmetric =
            json_is_false(json_object_get(config, "sym")) || json_is_true(json_object_get(config, "zero_point"));
        quant->scheme.reordered = json_is_true(json_object_get(config, "desc_act"));
        break;
    case LL_METHOD_MXFP4:
        quant->scheme = grouped(LL_FORMAT_MXFP4, 4, 32);
        break;
    case LL_METHOD_OTHER:
        quant->scheme = ll_equal(quant->name, "fbgemm_fp8") ? block_or_plain_fp8(NULL, 1)
                                                            : (ll_quant_scheme){.format = LL_FORMAT_UNKNOWN};
        break;
    case LL_METHOD_NONE:
        break;
    }
}

/* Side files and older exports name no method, and are told apart by their keys. */
static const char *method_name(ll_arena *arena, const json_t *config)
{
    const char *written = json_string_value(json_object_get(config, "quant_method"));
    if (written)
        return ll_lower(arena, written);
    if (json_object_get(config, "quant_algo"))
        return "modelopt";
    if (json_object_get(config, "desc_act"))
        return "gptq";
    return json_object_get(config, "w_bit") || json_object_get(config, "zero_point") ? "awq" : "unnamed";
}

static ll_quant_method method_of(const char *name)
{
    static const char *const names[] = {NULL, "modelopt", "compressed-tensors", "fp8", "gptq", "awq", "mxfp4"};
    for (size_t i = 1; i < LL_COUNT(names); i++)
        if (ll_equal(name, names[i]) || (i == LL_METHOD_MODELOPT && ll_starts_with(name, names[i])))
            return (ll_quant_method)i;
    return LL_METHOD_OTHER;
}

ll_quant ll_quant_read(ll_arena *arena, const ll_config *config)
{
    ll_quant quant = {.exempt = config->exempt};
    const json_t *settings = ll_config_quant_settings(config);
    if (!settings)
        return quant;
    quant.name = method_name(arena, settings);
    quant.method = method_of(quant.name);
    read_scheme(&quant, settings);

    quant.experts = listed_expert_scheme(settings);
    if (quant.experts.format == LL_FORMAT_NONE)
        quant.experts =
            ll_equal(ll_config_text(config, "expert_dtype"), "fp4") ? grouped(LL_FORMAT_MXFP4, 4, 32) : quant.scheme;

    const json_t *cache = json_object_get(settings, "kv_cache_scheme");
    quant.fp8_cache = says(settings, "kv_cache_quant_algo", "FP8") || says(settings, "kv_cache_scheme", "FP8") ||
                      (says(cache, "type", "float") && count_at(cache, "num_bits", 0) == 8);
    const char *algorithm = json_string_value(json_object_get(settings, "kv_cache_quant_algo"));
    quant.other_cache =
        !quant.fp8_cache && (json_is_object(cache) || (algorithm && strcasecmp(algorithm, "none") != 0));
    return quant;
}

bool ll_quant_ignores(const ll_quant *quant, const char *module)
{
    return ll_exemptions_cover(quant->exempt, module);
}

const char *ll_quant_format_name(ll_arena *arena, const ll_quant_scheme *scheme)
{
    static const char *const names[] = {"unquantized", "fp8",   "fp8-block", "mxfp8",   "int",
                                        "nvfp4",       "mxfp4", "mixed",     "unknown", "ggml"};
    return scheme->format == LL_FORMAT_INT ? ll_format(arena, "int%" PRIu64, scheme->bits) : names[scheme->format];
}
