/* Sorts a layer's tensors into the matrices of its experts. */
#include "base/text.h"
#include "cli/mint/stored_layer.h"
#include "cli/mint/stored_matrix.h"

#include <inttypes.h>
#include <string.h>

/* What goes by the gate's name may hold up as well, or be the only widening matrix. Its shape tells. */
static const struct {
    const char *name;
    ll_projection projection;
} modules[] = {
    {".gate_up_proj", LL_GATE},
    {".gate_proj", LL_GATE},
    {".up_proj", LL_UP},
    {".down_proj", LL_DOWN},
    {".w1", LL_GATE},
    {".w3", LL_UP},
    {".w2", LL_DOWN},
    {".fc1", LL_GATE},
    {".fc2", LL_DOWN},
    {".c_fc", LL_GATE},
    {".c_proj", LL_DOWN},
    {".input_linear", LL_GATE},
    {".output_linear", LL_DOWN},
    {".dense_h_to_4h", LL_GATE},
    {".dense_4h_to_h", LL_DOWN},
};

/* What follows the module's name, after a dot or an underscore; NULL if the name has no such module. */
static const char *find_module(ll_projection *out, const char *name)
{
    for (size_t i = 0; i < LL_COUNT(modules); i++) {
        const char *at = strstr(name, modules[i].name), *end = at ? at + strlen(modules[i].name) : NULL;
        *out = modules[i].projection;
        if (end && (!*end || *end == '.' || *end == '_'))
            return end + (*end != '\0');
    }
    return NULL;
}

ll_part_place ll_place_of_set(const ll_layer *layer, const ll_tensor_set *set)
{
    bool undefined = false; /* it came from a sound header */
    ll_part_place place = {.bytes = ll_tensor_bytes(&undefined, set->dtype, &set->shape)};
    for (const ll_tensor_set *before = layer->sets.items; before < set; before++)
        place.tensor += before->count;
    return place;
}

static ll_status sort_tensors(ll_stored_matrix *matrices, const ll_layer *layer)
{
    for (const ll_tensor_set *set = layer->sets.items; set < layer->sets.items + layer->router; set++) {
        ll_projection projection = LL_GATE;
        ll_part part = LL_PART_CODES;
        const char *suffix = find_module(&projection, set->name);
        bool idle = false;
        if (!suffix || !ll_part_of_suffix(&part, &idle, suffix)) {
            if (idle)
                continue;
            return ll_fail(LL_ERROR, "%s belongs to no format that Loadline's kernels run", set->name);
        }
        const ll_tensor_set *other = matrices[projection].parts[part].set;
        if (other && ll_equal(other->name, set->name))
            return ll_fail(LL_ERROR, "the tensors %s differ in dtype or shape", set->name);
        if (other)
            return ll_fail(LL_ERROR, "%s and %s are the same part of one projection", other->name, set->name);
        matrices[projection].parts[part] = (ll_stored_part){set, suffix, set->shape};
    }
    return LL_OK;
}

/* An expert has tensors of its own, or a slice of one whose first dimension counts the experts, or shares a scalar. */
static ll_status place_part(ll_part_place *out, ll_stored_part *part, const ll_layer *layer, uint64_t experts)
{
    const bool numbered = strchr(part->set->name, '#') != NULL;
    ll_dimensions *shape = &part->shape;
    *out = ll_place_of_set(layer, part->set);
    out->tensor_step = numbered;
    if (numbered ? part->set->count == experts : !layer->routed || ll_element_count(shape) == 1)
        return LL_OK;
    if (numbered || !shape->rank || shape->sizes[0] != experts)
        return ll_fail(LL_EINVALID, "%s is not there for each of %" PRIu64 " experts", part->set->name, experts);
    out->byte_step = out->bytes /= experts;
    memmove(shape->sizes, shape->sizes + 1, --shape->rank * sizeof *shape->sizes);
    return LL_OK;
}

static ll_status count_experts(ll_mlp *mlp, const ll_layer *layer, const ll_tensor_set *down)
{
    uint64_t experts = !layer->routed ? 1 : strchr(down->name, '#') ? down->count : down->shape.sizes[0];
    if (!experts || experts > LL_MLP_MOST_EXPERTS)
        return ll_fail(LL_ERROR, "it has %" PRIu64 " experts, and Loadline's kernels take 1 to %d", experts,
                       LL_MLP_MOST_EXPERTS);
    mlp->experts = (uint32_t)experts;
    return LL_OK;
}

/* Nothing marks a matrix that is stored as inputs x outputs, but the hidden size is then on the wrong side of one. */
static bool is_transposed(const ll_stored_matrix *matrices, const ll_config *config)
{
    const ll_stored_part *gate = &matrices[LL_GATE].parts[LL_PART_CODES],
                         *down = &matrices[LL_DOWN].parts[LL_PART_CODES];
    uint64_t hidden = ll_or(ll_config_count(config, "moe_latent_size hidden_size n_embd d_model"), 0);
    return gate->shape.sizes[0] == hidden && down->shape.sizes[1] == hidden &&
           (gate->shape.sizes[1] != hidden || down->shape.sizes[0] != hidden);
}

static ll_status join_projections(ll_layer_plan *plan, bool has_up, bool interleaved)
{
    ll_mlp *mlp = &plan->mlp;
    ll_matrix_form *gate = &mlp->forms[LL_GATE], *up = &mlp->forms[LL_UP];
    mlp->hidden = mlp->forms[LL_DOWN].outputs;
    mlp->width = mlp->forms[LL_DOWN].inputs;
    const bool fused = !has_up && gate->outputs == 2 * mlp->width;
    mlp->gated = has_up || fused;
    if (!has_up) {
        gate->row_step = fused && interleaved ? 2 : 1;
        *up = *gate;
        up->first_row = !fused ? 0 : interleaved ? 1 : mlp->width;
        memcpy(plan->parts[LL_UP], plan->parts[LL_GATE], sizeof plan->parts[LL_UP]);
    }
    for (const ll_matrix_form *form = gate; form <= up; form++)
        if (form->inputs != mlp->hidden || (!fused && form->outputs != mlp->width))
            return ll_fail(LL_EINVALID, "its projections do not fit together: one takes %u to %u, and down %u to %u",
                           form->inputs, form->outputs, mlp->width, mlp->hidden);
    return LL_OK;
}

ll_status ll_plan_matrices(ll_stored_layer *stored, ll_arena *arena)
{
    const ll_contents *contents = &stored->contents;
    const ll_layer *layer = &stored->layer;
    ll_layer_plan *plan = &stored->plan;
    ll_stored_matrix matrices[LL_PROJECTIONS] = {0};
    ll_strings formats = {0};
    LL_TRY(sort_tensors(matrices, layer));
    if (!matrices[LL_GATE].parts[LL_PART_CODES].set) {
        matrices[LL_GATE] = matrices[LL_UP];
        matrices[LL_UP] = (ll_stored_matrix){0};
    }
    if (!matrices[LL_GATE].parts[LL_PART_CODES].set || !matrices[LL_DOWN].parts[LL_PART_CODES].set)
        return ll_fail(LL_EINVALID, "it lacks the weights of a projection");
    LL_TRY(count_experts(&plan->mlp, layer, matrices[LL_DOWN].parts[LL_PART_CODES].set));
    for (size_t i = 0; i < LL_PROJECTIONS; i++)
        for (size_t part = 0; part < LL_PARTS; part++)
            if (matrices[i].parts[part].set)
                LL_TRY(place_part(&plan->parts[i][part], &matrices[i].parts[part], layer, plan->mlp.experts));
    for (size_t i = 0; i < LL_PROJECTIONS; i++) {
        ll_stored_matrix *matrix = &matrices[i];
        const char *format = NULL;
        if (!matrix->parts[LL_PART_CODES].set)
            continue;
        matrix->transposed = is_transposed(matrices, &contents->config);
        matrix->config = &contents->config;
        matrix->method = contents->quant.method;
        matrix->scheme = layer->routed ? &contents->quant.experts : &contents->quant.scheme;
        LL_TRY(ll_stored_matrix_read(&plan->mlp.forms[i], &format, matrix));
        if (!ll_strings_have(&formats, format))
            LL_PUSH(arena, formats, format);
    }
    stored->format = ll_join(arena, &formats, " and ");
    return join_projections(plan, matrices[LL_UP].parts[LL_PART_CODES].set != NULL,
                            ll_equal(contents->config.model_type, "gpt_oss"));
}
