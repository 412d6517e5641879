/* Follows each tensor's name as a release's loader would, as far as the decoder's layers. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/loader.h"

#include <string.h>

#define EXPORT_AGAIN "export the model again, with only the tensors and names of its class"

/* What training wrappers leave in a name. */
#define WRAPPERS "*.lora_[AB].* *._orig_mod.* *._checkpoint_wrapped_module.* *._fsdp_wrapped_module.*"

typedef struct {
    ll_strings roots, renames, decoder, unmapped;
} name_lists;

static ll_strings listed(const ll_loader *loader, ll_law_id law, const char *key)
{
    const char *value = ll_law_get(ll_profile_law(loader->model->profile, law), key);
    return ll_split(loader->arena, value ? value : "", ",");
}

bool ll_loader_spares(const ll_loader *loader, const char *name)
{
    /* Scales are listed by their ending, so weight_scale does not cover weight_scale_inv. */
    LL_EACH (piece, loader->spared)
        if (ll_ends_with(*piece, "_scale") ? ll_ends_with(name, *piece) : strstr(name, *piece) != NULL)
            return true;
    return strstr(name, "rotary") || ll_ends_with(name, ".bias");
}

/* NULL if the tensor is dropped. */
static const char *renamed(ll_arena *arena, const ll_strings *renames, const char *name)
{
    LL_EACH (rule, *renames) {
        size_t length = strcspn(*rule, ">");
        if (strncmp(name, *rule, length) != 0)
            continue;
        if (ll_equal(*rule + length, ">-"))
            return NULL;
        name = ll_format(arena, "%s%s", *rule + length + 1, name + length);
    }
    return name;
}

static bool begins_with_any(ll_arena *arena, const char *name, const ll_strings *pieces)
{
    return ll_strings_have(pieces, ll_copy(arena, name, strcspn(name, ".")));
}

/* The rest of a name that reaches the decoder, or NULL. */
static const char *within_decoder(const char *name)
{
    name += ll_starts_with(name, "language_model.") ? strlen("language_model.") : 0;
    return ll_starts_with(name, "model.") ? name + strlen("model.") : NULL;
}

static void reject(ll_loader *loader, const ll_census_part *part, ll_law_id law, const char *reason, const char *fix)
{
    ll_loader_stops(loader, LL_TENSOR_UNKNOWN, law, fix,
                    ll_format(loader->arena, "vLLM %s has no parameter for the tensor %s in %s%s.", loader->release,
                              ll_loader_name(loader, part), loader->model->shape->architecture, reason));
}

/* Whether the tensor belongs to a quantization that the model is not built with. */
static bool is_packed_otherwise(const ll_loader *loader, const char *name)
{
    ll_quant_method method = loader->model->subject.quant->method;
    if (method == LL_METHOD_NONE)
        return !loader->model->subject.options->quantization &&
               ll_matches_any(loader->arena, name,
                              "*.qweight *.weight_packed *.weight_scale *.weight_scale_inv *.scales *.absmax *.SCB");
    if (ll_ends_with(name, ".qweight"))
        return method != LL_METHOD_AWQ && method != LL_METHOD_GPTQ;
    return ll_ends_with(name, ".weight_packed") && method != LL_METHOD_COMPRESSED_TENSORS && method != LL_METHOD_MXFP4;
}

static void check_quantized_name(ll_loader *loader, const ll_census_part *part, bool stops)
{
    const char *method = loader->model->subject.quant->name;
    const char *reason = method ? ll_format(loader->arena, "the quantization config says %s, which has no such tensor",
                                            ll_visible(loader->arena, method))
                                : "the weights are quantized, but the config has no quantization_config";
    if (stops)
        reject(loader, part, LL_LAW_LOADER_DECODER, ll_format(loader->arena, ": %s", reason),
               "use the config.json that the quantizer wrote");
    else
        ll_loader_overlooks(
            loader, ll_format(loader->arena, "The checkpoint has %s: %s", ll_loader_name(loader, part), reason), false);
}

/* False if the decoder passes over the tensor. */
static bool check_in_decoder(ll_loader *loader, const name_lists *lists, const ll_census_part *part, const char *name)
{
    const ll_loader_traits *traits = &loader->traits;
    const ll_runs *runs = &part->group.runs;
    bool spared = ll_loader_spares(loader, name);
    bool strict = traits->strict ||
                  (traits->strict_qkv && ll_matches_any(loader->arena, name, "*.self_attn.[qkv]_proj.*")) ||
                  (traits->strict_experts && ll_matches_any(loader->arena, name, "*.experts.#.down_proj.*"));
    const char *reason = NULL, *fix = EXPORT_AGAIN;
    if (is_packed_otherwise(loader, name) && (!spared || !loader->model->subject.quant->name))
        check_quantized_name(loader, part, strict && !spared);
    if (spared || !lists->decoder.count)
        return true;
    if (!begins_with_any(loader->arena, within_decoder(name), &lists->decoder) ||
        ll_matches_any(loader->arena, name, WRAPPERS)) {
        reason = "";
    } else if (traits->single_experts &&
               ll_matches_any(loader->arena, name, "*.experts.down_proj* *.experts.gate_up_proj*")) {
        reason = ", which takes experts only one by one";
        fix = "export the model with a tensor for each expert, or use a later release";
    } else if (traits->counted_layers && part->layered &&
               runs->items[runs->count - 1].last >= loader->model->shape->layer_count) {
        if (strict)
            ll_loader_stops(loader, LL_TENSOR_UNKNOWN, LL_LAW_LOADER_DECODER, "correct num_hidden_layers",
                            ll_format(loader->arena,
                                      "The config has %s, and vLLM %s has no parameter for the tensors of layer %ju.",
                                      ll_plural(loader->arena, loader->model->shape->layer_count, "layer"),
                                      loader->release, (uintmax_t)runs->items[runs->count - 1].last));
        return true;
    }
    if (reason && strict)
        reject(loader, part, LL_LAW_LOADER_DECODER, reason, fix);
    return !reason || !traits->lenient;
}

/* False if the loader passes over the tensor. */
static bool check_name(ll_loader *loader, const name_lists *lists, const ll_census_part *part)
{
    const char *name = renamed(loader->arena, &lists->renames, part->group.pattern);
    /* Drafts have loaders of their own. */
    if (!name || (part->class == LL_CLASS_DRAFT && part->layered))
        return true;
    LL_EACH (pattern, lists->unmapped)
        if (ll_matches_any(loader->arena, name, *pattern))
            reject(loader, part, LL_LAW_LOADER_UNMAPPED, ", whose loader does not map experts that are stored so",
                   "use a later release");
    if (lists->roots.count && !begins_with_any(loader->arena, name, &lists->roots) && !ll_loader_spares(loader, name))
        reject(loader, part, LL_LAW_LOADER_ROOTS, "", EXPORT_AGAIN);
    return !lists->roots.count || !within_decoder(name) || check_in_decoder(loader, lists, part, name);
}

void ll_loader_check_names(ll_loader *loader)
{
    const ll_shape *shape = loader->model->shape;
    name_lists lists = {listed(loader, LL_LAW_LOADER_ROOTS, shape->architecture),
                        listed(loader, LL_LAW_LOADER_RENAMES, shape->architecture),
                        listed(loader, LL_LAW_LOADER_DECODER, shape->architecture),
                        listed(loader, LL_LAW_LOADER_UNMAPPED, shape->text_model_type)};
    loader->spared = listed(loader, LL_LAW_LOADER_SPARED, shape->architecture);
    LL_EACH (part, loader->model->subject.census->parts)
        if (part->group.tensors && check_name(loader, &lists, part))
            LL_PUSH(loader->arena, loader->loaded, ll_loader_tensor_of(loader->arena, part));
}
