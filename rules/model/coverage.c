#include "rules/model/coverage.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    bool quantized[LL_CLASS_COUNT], plain[LL_CLASS_COUNT];
} sightings;

static void see(sightings *seen, ll_class class, bool quantized)
{
    *(quantized ? &seen->quantized[class] : &seen->plain[class]) = true;
}

static void conclude(ll_coverage *out, const sightings *seen)
{
    for (size_t class = 0; class < LL_CLASS_COUNT; class ++)
        out[class] = !seen->quantized[class] ? LL_QUANTIZED_NONE
                     : seen->plain[class]    ? LL_QUANTIZED_SOME
                                             : LL_QUANTIZED_ALL;
}

void ll_coverage_of_headers(ll_coverage out[LL_CLASS_COUNT], const ll_census *census)
{
    static const char *const matrices[] = {"weight", "weight_packed", "_blocks", "_proj"};
    sightings seen = {0};
    LL_EACH (part, census->parts)
        for (size_t i = 0; i < LL_COUNT(matrices); i++)
            if (part->group.shape.rank >= 2 && ll_ends_with(part->group.pattern, matrices[i]) &&
                !strstr(part->group.pattern, "conv1d") && !strstr(part->group.pattern, ".shortconv.conv."))
                see(&seen, part->class, !ll_dtype_is_wide_float(part->group.dtype));
    conclude(out, &seen);
}

void ll_coverage_of_config(ll_coverage out[LL_CLASS_COUNT], ll_arena *arena, const ll_config *config,
                           const ll_quant *quant, const ll_experts *experts)
{
    static const struct {
        ll_class class;
        const char *module;
    } modules[] = {{LL_CLASS_ATTENTION, "self_attn.o_proj"},
                   {LL_CLASS_DENSE_MLP, "mlp.up_proj"},
                   {LL_CLASS_ROUTER, "mlp.gate"},
                   {LL_CLASS_SHARED_EXPERTS, "mlp.shared_experts.up_proj"},
                   {LL_CLASS_ROUTED_EXPERTS, "mlp.experts.0.up_proj"}};
    /* The other methods leave the head and the routers alone without saying so. */
    bool listed = quant->method == LL_METHOD_MODELOPT || quant->method == LL_METHOD_COMPRESSED_TENSORS;
    bool shared = ll_or(ll_config_count(config, "n_shared_experts shared_expert_intermediate_size"), 0) > 0;
    uint64_t layers = quant->method == LL_METHOD_NONE ? 0 : ll_config_layers(config).value;
    sightings seen = {0};
    for (uint64_t layer = 0; layers && layer < layers + ll_config_draft_layers(config); layer++) {
        bool sparse = experts->count && ll_layer_has_experts(config, layer);
        for (size_t i = 0; i < LL_COUNT(modules); i++) {
            ll_class class = modules[i].class;
            if ((class != LL_CLASS_ATTENTION && sparse == (class == LL_CLASS_DENSE_MLP)) ||
                (class == LL_CLASS_SHARED_EXPERTS && !shared))
                continue;
            const char *module = ll_format(arena, "model.layers.%" PRIu64 ".%s", layer, modules[i].module);
            see(&seen, layer < layers ? class : LL_CLASS_DRAFT,
                (listed || class != LL_CLASS_ROUTER) && !ll_quant_ignores(quant, module));
        }
    }
    see(&seen, LL_CLASS_HEAD, listed && !ll_quant_ignores(quant, "lm_head"));
    conclude(out, &seen);
}
