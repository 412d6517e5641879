/* What the config and the router's tensors say of how a layer runs. */
#include "base/text.h"
#include "cli/mint/stored_layer.h"
#include "cli/mint/stored_matrix.h"

#include <inttypes.h>
#include <string.h>

static float real_or(const ll_config *config, const char *keys, float otherwise)
{
    const json_t *value = ll_config_value(config, keys);
    return json_is_number(value) ? (float)json_number_value(value) : otherwise;
}

static bool type_starts(const ll_config *config, const char *prefix)
{
    return config->model_type && ll_starts_with(config->model_type, prefix);
}

static ll_status plan_activation(ll_stored_layer *stored)
{
    static const char *const names[] = {"silu",     "swish",     "swiglu", "gelu",     "gelu_pytorch_tanh",
                                        "gelu_new", "gelu_fast", "relu2",  "swigluoai"};
    static const ll_activation meanings[LL_COUNT(names)] = {
        LL_SILU, LL_SILU, LL_SILU, LL_GELU, LL_GELU_TANH, LL_GELU_TANH, LL_GELU_TANH, LL_RELU2, LL_SWIGLU_OAI};
    const ll_config *config = &stored->contents.config;
    const char *name = ll_config_text(config, LL_ACTIVATION_KEYS);
    ll_mlp *mlp = &stored->plan.mlp;
    size_t index = 0;
    /* These families' own code overrules or stands in for the config. */
    name = type_starts(config, "gpt_oss") ? "swigluoai" : type_starts(config, "gemma") ? "gelu_pytorch_tanh" : name;
    stored->activation = name ? name : "silu";
    if (ll_name_index(&index, names, LL_COUNT(names), stored->activation, "activation") != LL_OK)
        return ll_wrap(LL_ERROR, "Loadline's kernels do not run it");
    mlp->activation = meanings[index];
    mlp->limit = real_or(config, "swiglu_limit", mlp->activation == LL_SWIGLU_OAI ? 7 : 0);
    return mlp->gated || mlp->activation != LL_SWIGLU_OAI ? LL_OK : ll_fail(LL_EINVALID, "it has a gate and no up");
}

/* NULL, or why our kernels cannot be this layer's router. */
static const char *place_router(ll_stored_layer *stored, ll_arena *arena)
{
    const ll_layer *layer = &stored->layer;
    ll_layer_plan *plan = &stored->plan;
    ll_router *router = &plan->mlp.router;
    const uint32_t experts = plan->mlp.experts, hidden = plan->mlp.hidden;
    router->form = (ll_matrix_form){.outputs = experts,
                                    .inputs = hidden,
                                    .scale_rows = experts,
                                    .scale_columns = hidden,
                                    .groups = 1,
                                    .row_step = 1};
    for (const ll_tensor_set *set = layer->sets.items + layer->router; set < layer->sets.items + layer->sets.count;
         set++) {
        const bool weight = ll_ends_with(set->name, ".weight"), bias = strstr(set->name, "bias") != NULL;
        /* Only under softmax does a plain `bias` belong to the logits. */
        const bool of_logits = ll_ends_with(set->name, ".bias") && router->scoring == LL_SOFTMAX;
        ll_part_place *place = weight      ? &plan->router[LL_PART_CODES]
                               : of_logits ? &plan->router[LL_PART_BIAS]
                                           : &plan->correction;
        ll_number *number = weight ? &router->form.codes : of_logits ? &router->form.bias : &router->correction_number;
        const bool fits = weight
                              ? set->shape.rank == 2 && set->shape.sizes[0] == experts && set->shape.sizes[1] == hidden
                              : bias && ll_element_count(&set->shape) == experts;
        if (!fits || place->bytes || !ll_float_number(number, set->dtype))
            return ll_format(arena, "Loadline's kernels do not route with %s", set->name);
        *place = ll_place_of_set(layer, set);
    }
    return plan->router[LL_PART_CODES].bytes ? NULL : "no router was found";
}

static bool has_correction(const ll_layer *layer)
{
    for (size_t i = layer->router; i < layer->sets.count; i++)
        if (strstr(layer->sets.items[i].name, "correction_bias") || strstr(layer->sets.items[i].name, "expert_bias"))
            return true;
    return false;
}

static const char *read_router(ll_stored_layer *stored, ll_arena *arena)
{
    static const char *const names[] = {
        [LL_SOFTMAX] = "softmax", [LL_SIGMOID] = "sigmoid", [LL_SQRT_SOFTPLUS] = "sqrtsoftplus"};
    const ll_config *config = &stored->contents.config;
    const char *name = ll_config_text(config, "scoring_func score_function");
    const uint64_t groups = ll_or(ll_config_count(config, "n_group"), 1),
                   kept = ll_or(ll_config_count(config, "topk_group"), 1);
    const uint32_t experts = stored->plan.mlp.experts;
    ll_router *router = &stored->plan.mlp.router;
    size_t scoring = has_correction(&stored->layer) || type_starts(config, "llama4") ? LL_SIGMOID : LL_SOFTMAX;
    if (name && ll_name_index(&scoring, names, LL_COUNT(names), name, "scoring") != LL_OK)
        return ll_format(arena, "Loadline's kernels do not score by %s", name);
    *router = (ll_router){.scoring = (ll_scoring)scoring,
                          .groups = 1,
                          .groups_kept = 1,
                          .renormalizes =
                              !json_is_false(ll_config_value(config, "norm_topk_prob")) && stored->plan.active > 1,
                          .factor = real_or(config, "routed_scaling_factor", 1)};
    if (kept && kept < groups) {
        if (experts % groups || experts / groups * kept < stored->plan.active)
            return "the config's groups do not fit the experts";
        router->groups = (uint32_t)groups;
        router->groups_kept = (uint32_t)kept;
    }
    stored->routing = ll_format(
        arena, "by %s%s", names[scoring],
        router->groups > 1 ? ll_format(arena, ", within %" PRIu64 " of %" PRIu64 " groups", kept, groups) : "");
    return place_router(stored, arena);
}

ll_status ll_plan_running(ll_stored_layer *stored, ll_arena *arena)
{
    ll_layer_plan *plan = &stored->plan;
    const uint64_t active = plan->routed ? stored->contents.experts.active : 1;
    LL_TRY(plan_activation(stored));
    if (!active)
        return ll_fail(LL_EINVALID,
                       "the config does not say how many experts there are, or how many are used per token");
    if (active > plan->mlp.experts)
        return ll_fail(LL_EINVALID, "the config uses %" PRIu64 " experts per token, out of %u", active,
                       plan->mlp.experts);
    plan->active = (uint32_t)active;
    const char *obstacle = plan->routed ? read_router(stored, arena) : NULL;
    if (obstacle) {
        plan->router[LL_PART_CODES] = (ll_part_place){0};
        stored->routing = ll_format(arena, "at random, since %s", obstacle);
    }
    return LL_OK;
}
