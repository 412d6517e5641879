#include "rules/products.h"

#include "base/text.h"

#include <inttypes.h>

bool ll_weight_shapes_have(const ll_weight_shapes *shapes, ll_weight_shape shape)
{
    LL_EACH (known, *shapes)
        if (known->outputs == shape.outputs && known->inputs == shape.inputs)
            return true;
    return false;
}

/* 0 where it is absent, or too large for products of sizes to be safe. */
static uint64_t size_of(const ll_config *config, const char *keys)
{
    uint64_t size = ll_or(ll_config_count(config, keys), 0);
    return size <= LL_MIB ? size : 0;
}

ll_weight_shapes ll_product_shapes(ll_arena *arena, const ll_config *config)
{
    uint64_t hidden = size_of(config, "hidden_size n_embd d_model"),
             heads = size_of(config, "num_attention_heads n_head n_heads"),
             kv_heads = size_of(config, "num_key_value_heads"), head = size_of(config, "head_dim"),
             latent_value = size_of(config, "kv_lora_rank") ? size_of(config, "v_head_dim") : 0,
             mlp = size_of(config, "intermediate_size ffn_dim n_inner"),
             expert = size_of(config, "moe_intermediate_size");
    head = head || !heads ? head : hidden / heads;
    const ll_weight_shape candidates[] = {
        {latent_value ? 0 : (heads + 2 * (kv_heads ? kv_heads : heads)) * head, hidden},
        {hidden, heads * (latent_value ? latent_value : head)},
        {2 * mlp, hidden},
        {hidden, mlp},
        {2 * expert, hidden},
        {hidden, expert},
    };
    ll_weight_shapes shapes = {0};
    for (size_t i = 0; i < LL_COUNT(candidates); i++)
        if (candidates[i].outputs && candidates[i].inputs && !ll_weight_shapes_have(&shapes, candidates[i]))
            LL_PUSH(arena, shapes, candidates[i]);
    return shapes;
}

bool ll_product_format_of(ll_product_format *out, const ll_quant_scheme *scheme)
{
    switch (scheme->format) {
    case LL_FORMAT_NONE:
        *out = LL_PRODUCT_BF16;
        return true;
    case LL_FORMAT_FP8:
        *out = LL_PRODUCT_FP8;
        return true;
    case LL_FORMAT_FP8_BLOCK:
        *out = LL_PRODUCT_FP8_BLOCK;
        return true;
    case LL_FORMAT_NVFP4:
        *out = LL_PRODUCT_NVFP4;
        return true;
    case LL_FORMAT_INT:
        *out = LL_PRODUCT_INT8;
        return scheme->bits == 8 && scheme->activation_bits == 8;
    default:
        return false;
    }
}

bool ll_dense_reading(ll_reading *out, ll_arena *arena, const ll_kernel_probe *probe, const ll_weight_shapes *shapes)
{
    const ll_product_run *worst = NULL;
    ll_weight_shapes passed = {0};
    LL_EACH (run, probe->products.runs) {
        if (!ll_weight_shapes_have(shapes, run->shape) || ll_weight_shapes_have(&passed, run->shape))
            continue;
        if (run->outcome == LL_YES)
            LL_PUSH(arena, passed, run->shape);
        else if (!worst || (run->outcome == LL_NO && worst->outcome != LL_NO))
            worst = run;
    }
    *out = (ll_reading){
        .question = LL_Q_DENSE_KERNEL,
        .outcome = worst ? worst->outcome : LL_YES,
        .runtime = probe->runtime,
        .of = ll_format(arena, "%s products through %s", ll_product_format_names[probe->products.format],
                        probe->products.through),
        .vendor = probe->vendor,
        .capability = probe->capability,
        .detail =
            worst ? ll_format(arena, "at %" PRIu64 "x%" PRIu64 ", %s", worst->shape.outputs, worst->shape.inputs,
                              worst->detail ? worst->detail : ll_outcome_name(worst->outcome))
                  : ll_format(arena, "checked at %zu of %s", passed.count, ll_plural(arena, shapes->count, "shape")),
        .strength = LL_MEASURED,
        .record = probe->record,
    };
    return worst || (passed.count && passed.count == shapes->count);
}
