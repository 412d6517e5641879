#include "rules/model/experts.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* What writers choose freely, so that a config cannot tell it. The headers can. */
typedef struct {
    uint64_t plain_bits, scale_bytes, bias_bytes, index_bytes;
    bool quantized;
} storage;

static uint64_t projection_bytes(bool *undefined, const ll_expert_form *form, uint64_t outputs, uint64_t inputs)
{
    uint64_t rows = form->scale_rows ? ll_div_up(undefined, outputs, form->scale_rows) : 1;
    uint64_t scales =
        ll_mul(undefined, rows, form->scale_columns ? ll_div_up(undefined, inputs, form->scale_columns) : 1);
    uint64_t terms[] = {
        ll_mul(undefined, ll_mul(undefined, outputs, inputs), form->bits) / 8,
        ll_mul(undefined, scales, form->scale_bytes * 8 + form->zero_bits) / 8,
        ll_mul(undefined, inputs, form->index_bytes),
        ll_mul(undefined, outputs, form->bias_bytes),
        form->scalars * 4,
    };
    uint64_t sum = 0;
    for (size_t i = 0; i < LL_COUNT(terms); i++)
        sum = ll_add(undefined, sum, terms[i]);
    return sum;
}

uint64_t ll_expert_bytes(bool *undefined, const ll_expert_form *form)
{
    uint64_t widening =
        ll_mul(undefined, form->projections - 1, projection_bytes(undefined, form, form->width, form->hidden));
    return ll_add(undefined, widening, projection_bytes(undefined, form, form->hidden, form->width));
}

/* `numbers` is as "3,4,5". */
static bool has_number(const char *numbers, uint64_t number)
{
    for (size_t read = 0; *numbers && read < LL_MOST_LAYERS; read++) {
        if (strtoull(numbers, NULL, 10) == number)
            return true;
        numbers += strcspn(numbers, ",");
        numbers += *numbers == ',';
    }
    return false;
}

bool ll_layer_has_experts(const ll_config *config, uint64_t layer)
{
    const json_t *flags = ll_config_value(config, "moe_layer_freq"), *listed = ll_config_value(config, "moe_layers");
    const char *pattern = ll_config_text(config, "hybrid_override_pattern");
    /* Only Nemotron-H's blocks are either a mixer or an MLP. Other hybrids list their mixers under the same key. */
    const char *key = ll_equal(config->model_type, "nemotron_h") ? "layers_block_type" : "mlp_layer_types";
    const char *kind = json_string_value(json_array_get(ll_config_value(config, key), layer));
    const char *numbers = ll_config_text(config, "moe_layers_enum");
    uint64_t frequency = ll_max(ll_or(ll_config_count(config, "moe_layer_freq"), 1), 1);
    uint64_t step = ll_max(ll_or(ll_config_count(config, "decoder_sparse_step interleave_moe_layer_step"), 1), 1);
    if (pattern)
        return layer < strlen(pattern) && pattern[layer] == 'E';
    if (kind)
        return ll_equal(kind, "moe") || ll_equal(kind, "sparse") || ll_equal(kind, "hash_moe");
    if (numbers)
        return has_number(numbers, layer);
    if (json_is_array(flags))
        return ll_config_is_on(json_array_get(flags, layer));
    if (json_is_array(listed))
        return ll_config_lists(listed, layer);
    return layer >= ll_or(ll_config_count(config, "first_k_dense_replace"), 0) && layer % frequency == 0 &&
           (layer + 1) % step == 0 && !ll_config_lists(ll_config_value(config, "mlp_only_layers"), layer);
}

static ll_experts shape_of(const ll_config *config)
{
    ll_experts experts = {
        .count = ll_config_experts(config),
        .active =
            ll_or(ll_config_count(
                      config, "num_experts_per_tok num_experts_per_token experts_per_token top_k_experts moe_top_k"),
                  0),
        .hidden = ll_or(ll_config_count(config, "moe_latent_size routed_expert_hidden_size hidden_size"), 0),
        .width = ll_or(ll_config_count(config, "moe_intermediate_size expert_intermediate_size intermediate_size"), 0),
    };
    uint64_t layers = ll_config_layers(config).value;
    for (uint64_t layer = 0; experts.count && layer < layers; layer++)
        experts.layers += ll_layer_has_experts(config, layer);
    return experts;
}

/* False where the format has no known layout. */
static bool fill_form(ll_expert_form *form, const ll_quant *quant, const storage *stored)
{
    const ll_quant_scheme *scheme = &quant->experts;
    form->bias_bytes = stored->bias_bytes;
    form->bits = stored->plain_bits;
    if (!stored->quantized)
        return true;
    form->bits = scheme->bits;
    form->scale_rows = scheme->scale_rows;
    form->scale_columns = scheme->scale_columns;
    form->scalars = scheme->static_activations;
    switch (scheme->format) {
    case LL_FORMAT_NVFP4:
        form->scalars++;
        form->scale_bytes = 1;
        return true;
    case LL_FORMAT_MXFP4:
    case LL_FORMAT_MXFP8:
        form->scale_bytes = 1;
        return true;
    case LL_FORMAT_FP8:
    case LL_FORMAT_FP8_BLOCK:
        form->scale_bytes = stored->scale_bytes ? stored->scale_bytes : 4;
        return true;
    case LL_FORMAT_INT:
        form->scale_bytes = stored->scale_bytes ? stored->scale_bytes : 2;
        form->zero_bits = scheme->asymmetric || quant->method != LL_METHOD_COMPRESSED_TENSORS ? scheme->bits : 0;
        form->index_bytes = stored->index_bytes;
        return quant->method != LL_METHOD_COMPRESSED_TENSORS || !scheme->static_activations;
    default:
        return false;
    }
}

static ll_status finish(ll_experts *experts, const ll_config *config, const ll_quant *quant, const storage *stored)
{
    bool undefined = false, gated = !ll_equal(ll_config_text(config, "mlp_hidden_act"), "relu2");
    ll_expert_form form = {.hidden = experts->hidden, .width = experts->width, .projections = gated ? 3 : 2};
    if (experts->count && form.hidden && form.width && fill_form(&form, quant, stored))
        experts->derived_bytes = ll_some(ll_expert_bytes(&undefined, &form));
    ll_maybe one = ll_expert_size(experts);
    if (!experts->total_bytes.known && one.known && experts->layers)
        experts->total_bytes =
            ll_some(ll_mul(&undefined, one.value, ll_mul(&undefined, experts->layers, experts->count)));
    return ll_bytes_status(undefined, "the size of the routed experts");
}

ll_status ll_experts_of_config(ll_experts *out, const ll_config *config, const ll_quant *quant, ll_maybe header_bytes)
{
    storage stored = {.plain_bits = ll_equal(ll_config_text(config, "dtype torch_dtype"), "float32") ? 32 : 16,
                      .index_bytes = quant->method == LL_METHOD_GPTQ ? 4 : 0,
                      .quantized = quant->experts.format != LL_FORMAT_NONE &&
                                   !ll_quant_ignores(quant, "model.layers.N.mlp.experts.0.up_proj")};
    *out = shape_of(config);
    out->header_bytes = header_bytes;
    return finish(out, config, quant, &stored);
}

static void note_storage(storage *stored, const ll_tensor_group *group)
{
    uint64_t bits = ll_dtype_bits(group->dtype);
    const char *last = strrchr(group->pattern, '.');
    last = last ? last : group->pattern;
    if (ll_ends_with(last, "bias"))
        stored->bias_bytes = bits / 8;
    else if (ll_ends_with(last, "g_idx"))
        stored->index_bytes = bits / 8;
    else if (strstr(last, "scale") && !strstr(last, "input") && !strstr(last, "global") && !ll_ends_with(last, "_2"))
        stored->scale_bytes = bits / 8;
    else if (group->shape.rank >= 2 && ll_dtype_is_wide_float(group->dtype))
        stored->plain_bits = bits;
    else if (group->shape.rank >= 2)
        stored->quantized = true;
}

ll_status ll_experts_of_headers(ll_experts *out, const ll_config *config, const ll_quant *quant,
                                const ll_census *census)
{
    storage stored = {0};
    uint64_t layer_bytes[LL_MOST_LAYERS] = {0}, largest = 0;
    bool uniform = true;
    *out = shape_of(config);
    LL_EACH (part, census->parts) {
        if (part->class != LL_CLASS_ROUTED_EXPERTS || ll_ends_with(part->group.pattern, ".weight_shape"))
            continue;
        note_storage(&stored, &part->group);
        LL_EACH (run, part->group.runs)
            for (uint64_t layer = run->first; layer <= ll_min(run->last, LL_MOST_LAYERS - 1); layer++)
                layer_bytes[layer] += run->each * part->group.tensor_bytes;
    }
    out->layers = 0;
    for (size_t layer = 0; layer < LL_MOST_LAYERS; layer++) {
        out->layers += layer_bytes[layer] > 0;
        uniform &= !layer_bytes[layer] || !largest || layer_bytes[layer] == largest;
        largest = ll_max(largest, layer_bytes[layer]);
    }
    if (!out->layers || !out->count) {
        *out = (ll_experts){0};
        return LL_OK;
    }
    out->total_bytes = ll_some(census->bytes[LL_CLASS_ROUTED_EXPERTS]);
    if (!uniform) /* no one figure stands for an expert */
        return LL_OK;
    out->header_bytes = ll_some(largest / out->count);
    /* GGUF has only the headers to go by. */
    return config->gguf ? LL_OK : finish(out, config, quant, &stored);
}

ll_maybe ll_expert_size(const ll_experts *experts)
{
    return experts->header_bytes.known ? experts->header_bytes : experts->derived_bytes;
}
