#include "rules/model/packing.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    WORD_BITS = 32,
    MOST_RULES = 256,
};

/* The modules that a config gives a scheme of their own. */
typedef struct {
    const ll_exemptions *modules;
    ll_quant_scheme scheme;
} rule;

struct ll_packer {
    ll_quant quant;
    const json_t *settings;
    LL_LIST(rule) rules;       /* the first that names a module decides */
    ll_quant_scheme otherwise; /* for the linear layers that none names */
    const ll_exemptions *only; /* GPTQ's list of the modules that it packed, or NULL */
    const char *doubt;
};

/* A config has the names that transformers gave the modules, and those differ from a checkpoint's by release. */
static const struct {
    const char *stored, *loaded;
} renamings[] = {
    {"language_model.model.", "model.language_model."},
    {"language_model.lm_head", "lm_head"},
    {"model.language_model.", "language_model.model."},
    {"model.language_model.", "model."},
    {"model.layers.", "model.language_model.layers."},
    {"model.visual.", "visual."},
    {"visual.", "model.visual."},
    {"vision_tower.", "model.vision_tower."},
    {"vision_tower.vision_model.", "model.vision_tower."},
    {"multi_modal_projector.", "model.multi_modal_projector."},
    {"backbone.", "model."},
    {".block_sparse_moe.", ".mlp."},
};

static ll_status require_known(ll_arena *arena, const ll_quant *quant, const ll_quant_scheme *scheme)
{
    bool sound = scheme->format != LL_FORMAT_INT || (scheme->bits && scheme->bits <= 8);
    if (sound && scheme->format != LL_FORMAT_UNKNOWN && scheme->format != LL_FORMAT_MIXED)
        return LL_OK;
    return ll_fail(LL_EINVALID, "Loadline does not know how this kind of %s quantization stores its weights",
                   ll_visible(arena, quant->name));
}

static ll_status add_rule(ll_packer *packing, ll_arena *arena, const json_t *modules, ll_quant_scheme scheme)
{
    rule made = {.scheme = scheme};
    if (packing->rules.count == MOST_RULES)
        return ll_fail(LL_EINVALID, "the quantization config has more than the limit of %d groups", MOST_RULES);
    LL_TRY(require_known(arena, &packing->quant, &scheme));
    LL_TRY(ll_exemptions_of_list(&made.modules, arena, modules));
    LL_PUSH(arena, packing->rules, made);
    return LL_OK;
}

static ll_status read_compressed(ll_packer *packing, ll_arena *arena)
{
    const char *name = NULL, *format = json_string_value(json_object_get(packing->settings, "format"));
    json_t *group = NULL;
    packing->otherwise = (ll_quant_scheme){0};
    json_object_foreach (json_object_get(packing->settings, "config_groups"), name, group) {
        const json_t *targets = json_object_get(group, "targets");
        if (!json_is_object(json_object_get(group, "weights")))
            continue;
        LL_TRY(add_rule(packing, arena, targets, ll_quant_compressed_scheme(group)));
        for (size_t i = 0; i < json_array_size(targets); i++) {
            const char *target = json_string_value(json_array_get(targets, i));
            if (ll_equal(target, "Linear"))
                packing->otherwise = ll_quant_compressed_scheme(group);
            else if (target && (isupper((unsigned char)*target) || strstr(target, "embed")))
                packing->doubt = ll_format(arena, "Its quantization config also packs %s, which the estimate does not.",
                                           ll_visible(arena, target));
        }
    }
    if (json_object_size(json_object_get(packing->settings, "sparsity_config")) ||
        (format && !ll_ends_with(format, "-quantized") && !ll_equal(format, "mixed-precision")))
        packing->doubt = "Its quantization config asks for sparse or unusual storage, whose size is not known.";
    return LL_OK;
}

/* Under `dynamic`, "-:EXPRESSION" leaves modules alone, and any other key changes their settings. */
static ll_status read_gptq(ll_packer *packing, ll_arena *arena)
{
    const char *key = NULL;
    json_t *changes = NULL, *list = NULL;
    json_object_foreach (json_object_get(packing->settings, "dynamic"), key, changes) {
        ll_quant_scheme scheme = packing->otherwise;
        const json_t *group = json_object_get(changes, "group_size");
        bool skips = ll_starts_with(key, "-:");
        scheme.bits = ll_or(ll_config_number(json_object_get(changes, "bits")), scheme.bits);
        scheme.scale_columns = group ? ll_config_number(group).value : scheme.scale_columns;
        const char *expression = skips || ll_starts_with(key, "+:") ? key + 2 : key;
        LL_TRY(ll_json_keep(&list, arena, json_pack("[s+]", "re:", expression)));
        LL_TRY(add_rule(packing, arena, list, skips ? (ll_quant_scheme){0} : scheme));
    }
    const json_t *listed = json_object_get(packing->settings, "modules_in_block_to_quantize");
    if (!json_array_size(listed))
        return LL_OK;
    LL_TRY(ll_json_keep(&list, arena, json_array()));
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_t *entry = json_array_get(listed, i);
        if (json_is_array(entry) ? json_array_extend(list, entry) : json_array_append(list, entry))
            return ll_fail_memory();
    }
    return ll_exemptions_of_list(&packing->only, arena, list);
}

static const json_t *listed_layers(const ll_packer *packing)
{
    const json_t *listed = json_object_get(packing->settings, "quantized_layers");
    return packing->quant.method == LL_METHOD_MODELOPT && json_object_size(listed) ? listed : NULL;
}

ll_status ll_packing_open(const ll_packer **out, ll_arena *arena, const ll_config *config)
{
    ll_packer *packing = ll_arena_alloc(arena, 1, sizeof *packing);
    const char *name = NULL;
    json_t *entry = NULL;
    if (!packing)
        return ll_fail_memory();
    *out = packing;
    packing->quant = ll_quant_read(arena, config);
    packing->settings = ll_config_quant_settings(config);
    packing->otherwise = listed_layers(packing) ? (ll_quant_scheme){0} : packing->quant.scheme;
    json_object_foreach ((json_t *)listed_layers(packing), name, entry) {
        ll_quant_scheme scheme = ll_quant_modelopt_scheme(entry);
        LL_TRY(require_known(arena, &packing->quant, &scheme));
    }
    if (packing->quant.method == LL_METHOD_COMPRESSED_TENSORS)
        LL_TRY(read_compressed(packing, arena));
    if (packing->quant.method == LL_METHOD_GPTQ)
        LL_TRY(read_gptq(packing, arena));
    return require_known(arena, &packing->quant, &packing->otherwise);
}

const char *ll_packing_doubt(const ll_packer *packing)
{
    return packing->doubt;
}

/* Every name that a config may have for the module. */
static ll_strings names_of(ll_arena *arena, const ll_linear *linear)
{
    const char *module = linear->module, *experts = linear->routed ? strstr(module, ".experts.") : NULL;
    ll_strings names = {0};
    LL_PUSH(arena, names, module);
    for (size_t i = 0; i < LL_COUNT(renamings); i++) {
        const char *at = strstr(module, renamings[i].stored);
        if (at && (at == module || *at == '.'))
            LL_PUSH(arena, names,
                    ll_format(arena, "%.*s%s%s", (int)(at - module), module, renamings[i].loaded,
                              at + strlen(renamings[i].stored)));
    }
    if (experts)
        LL_PUSH(arena, names,
                ll_format(arena, "%.*s.experts.%s", (int)(experts - module), module,
                          ll_matches_any(arena, module, "*.down_proj *.w2") ? "down_proj" : "gate_up_proj"));
    return names;
}

static bool any_name(bool (*matches)(const ll_exemptions *, const char *), const ll_exemptions *list,
                     const ll_strings *names)
{
    LL_EACH (name, *names)
        if (matches(list, *name))
            return true;
    return false;
}

/* AWQ and MXFP4 also take "model.layers.0." and "model.layers.*.self_attn" for all that lies under those. */
static bool is_exempt(const ll_packer *packing, ll_arena *arena, const ll_strings *names)
{
    const ll_quant *quant = &packing->quant;
    const char *module = names->items[0];
    if (quant->method == LL_METHOD_COMPRESSED_TENSORS)
        return any_name(ll_exemptions_name, quant->exempt, names);
    bool by_parent = quant->method == LL_METHOD_AWQ || quant->method == LL_METHOD_MXFP4;
    for (const char *dot = strchr(module, '.'); by_parent && dot; dot = strchr(dot + 1, '.'))
        if (ll_quant_ignores(quant, ll_copy(arena, module, (size_t)(dot - module))) ||
            ll_quant_ignores(quant, ll_copy(arena, module, (size_t)(dot - module) + 1)))
            return true;
    return any_name(ll_exemptions_cover, quant->exempt, names);
}

/* False unless the config gives this very module a scheme. */
static bool own_scheme(ll_quant_scheme *out, const ll_packer *packing, const ll_strings *names)
{
    LL_EACH (own, packing->rules) {
        *out = own->scheme;
        if (any_name(ll_exemptions_name, own->modules, names))
            return true;
    }
    LL_EACH (name, *names) {
        const char *experts = strstr(*name, ".experts.");
        const json_t *entry = json_object_get(listed_layers(packing), *name);
        if (!entry && experts)
            entry = json_object_getn(listed_layers(packing), *name, (size_t)(experts - *name) + strlen(".experts"));
        *out = ll_quant_modelopt_scheme(entry);
        if (entry)
            return true;
    }
    return false;
}

ll_packing_choice ll_packing_choose(const ll_packer *packing, ll_arena *arena, const ll_linear *linear)
{
    const ll_quant *quant = &packing->quant;
    const ll_quant_scheme none = {0};
    ll_quant_scheme scheme;
    if (quant->method == LL_METHOD_NONE)
        return (ll_packing_choice){none, none};
    ll_strings names = names_of(arena, linear);
    if (is_exempt(packing, arena, &names) || (quant->method == LL_METHOD_MXFP4 && !linear->routed))
        return (ll_packing_choice){none, none};
    if (own_scheme(&scheme, packing, &names))
        return (ll_packing_choice){scheme, linear->kind == LL_LINEAR_TOWER ? none : scheme};
    scheme = linear->routed && quant->method == LL_METHOD_FP8 ? quant->experts : packing->otherwise;
    if (linear->kind == LL_LINEAR_HEAD) {
        ll_quant_scheme head = json_is_true(json_object_get(packing->settings, "lm_head")) ? scheme : none;
        return (ll_packing_choice){head, quant->method == LL_METHOD_COMPRESSED_TENSORS ? scheme : head};
    }
    if (packing->only && !any_name(ll_exemptions_cover, packing->only, &names))
        return (ll_packing_choice){none, none};
    if (linear->kind == LL_LINEAR_TOWER)
        return (ll_packing_choice){none, scheme};
    bool open = (linear->kind == LL_LINEAR_STACKED && quant->method != LL_METHOD_MXFP4) ||
                (linear->kind == LL_LINEAR_UNUSUAL && quant->method == LL_METHOD_GPTQ && !packing->only) ||
                ll_quant_ignores(quant, linear->module); /* compressed-tensors lists something that holds it */
    return (ll_packing_choice){scheme, open ? none : scheme};
}

static void add(ll_packed_tensors *out, const char *ending, ll_dtype dtype, ll_dimensions shape)
{
    out->items[out->count++] = (ll_packed_tensor){ending, dtype, shape};
}

static ll_dimensions matrix(uint64_t rows, uint64_t columns)
{
    return (ll_dimensions){2, {rows, columns}};
}

/* How many groups of that size cover a count; 0 is one group for all. */
static uint64_t groups_in(uint64_t count, uint64_t size)
{
    return size ? count / size + (count % size != 0) : 1;
}

static void add_integers(ll_packed_tensors *out, ll_quant_method method, const ll_quant_scheme *scheme, ll_dtype wide,
                         uint64_t outputs, uint64_t inputs)
{
    uint64_t groups = groups_in(inputs, scheme->scale_columns);
    uint64_t output_words = groups_in(outputs * scheme->bits, WORD_BITS);
    uint64_t input_words = groups_in(inputs * scheme->bits, WORD_BITS);
    if (method == LL_METHOD_AWQ || method == LL_METHOD_GPTQ) {
        add(out, "qweight", LL_I32,
            method == LL_METHOD_AWQ ? matrix(inputs, output_words) : matrix(input_words, outputs));
        add(out, "qzeros", LL_I32, matrix(groups, output_words));
        add(out, "scales", LL_F16, matrix(groups, outputs));
    } else if (scheme->bits == 8 && scheme->activation_bits) {
        add(out, "weight", LL_I8, matrix(outputs, inputs));
        add(out, "weight_scale", wide, matrix(scheme->scale_rows ? outputs : 1, groups));
    } else {
        add(out, "weight_packed", LL_I32, matrix(outputs, input_words));
        add(out, "weight_scale", wide, matrix(outputs, groups));
        if (scheme->asymmetric)
            add(out, "weight_zero_point", LL_I32, matrix(output_words, groups));
    }
    if (method == LL_METHOD_GPTQ || scheme->reordered)
        add(out, "g_idx", LL_I32, (ll_dimensions){1, {inputs}});
}

ll_packed_tensors ll_packing_tensors(const ll_packer *packing, const ll_quant_scheme *scheme, ll_dtype wide,
                                     uint64_t outputs, uint64_t inputs)
{
    ll_packed_tensors out = {0};
    ll_dimensions scales = matrix(groups_in(outputs, scheme->scale_rows), groups_in(inputs, scheme->scale_columns));
    switch (scheme->format) {
    case LL_FORMAT_INT:
        add_integers(&out, packing->quant.method, scheme, wide, outputs, inputs);
        break;
    case LL_FORMAT_FP8:
    case LL_FORMAT_FP8_BLOCK:
    case LL_FORMAT_MXFP8:
        add(&out, "weight", LL_F8_E4M3, matrix(outputs, inputs));
        add(&out, "weight_scale", scheme->format == LL_FORMAT_MXFP8 ? LL_U8 : LL_F32, scales);
        break;
    case LL_FORMAT_NVFP4:
    case LL_FORMAT_MXFP4:
        add(&out, "weight", LL_U8, matrix(outputs, groups_in(inputs, 2)));
        add(&out, "weight_scale", scheme->format == LL_FORMAT_NVFP4 ? LL_F8_E4M3 : LL_U8, scales);
        break;
    default:
        add(&out, "weight", wide, matrix(outputs, inputs));
    }
    return out;
}
