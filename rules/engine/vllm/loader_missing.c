/*
 * The tensors that a config promises and the checkpoint lacks.
 *
 * A family's checkpoints do not all use the names of rules/data/tensors.txt. So the large parts are looked for by their
 * class, and a single module only in a layer whose other matrices all have the expected names.
 */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/loader.h"

#include <string.h>

#define EXPORT_AGAIN "export the whole model again"

/* Which releases notice the gap. */
typedef enum {
    WITH_NORMS,   /* all */
    ONLY_WEIGHTS, /* those that check every parameter */
    PART_OF_ONE,  /* none: other tensors fill the rest of its parameter, which then counts as loaded */
} gap;

static bool is_noticed(const ll_loader *loader, gap kind)
{
    const ll_engine_subject *subject = &loader->model->subject;
    const ll_options *options = subject->options;
    LL_EACH (flag, options->given)
        if (strstr(flag->name, "enable_weights_track") || strstr(flag->value, "enable_weights_track"))
            return false;
    if (!loader->traits.tracked || subject->quant->method != LL_METHOD_NONE || options->quantization ||
        ll_equal(options->load_format, "runai_streamer"))
        return false;
    return kind == WITH_NORMS ||
           (kind == ONLY_WEIGHTS && ll_law_is(ll_profile_law(loader->model->profile, LL_LAW_LOADER_MISSING), "any"));
}

static void lacks(ll_loader *loader, gap kind, const char *what, const char *fix)
{
    bool renamed = loader->loaded.count < loader->model->subject.census->parts.count;
    const char *fault = ll_format(loader->arena, "The checkpoint has no %s%s", what,
                                  renamed ? ", or only under names that the loader passes over" : "");
    if (is_noticed(loader, kind))
        ll_loader_stops(loader, LL_TENSOR_MISSING, LL_LAW_LOADER_MISSING, fix,
                        ll_format(loader->arena, "%s, and vLLM %s stops on that.", fault, loader->release));
    else
        ll_loader_overlooks(loader, fault, false);
}

static bool has_class(const ll_loader_tensors *tensors, ll_class class)
{
    LL_EACH (tensor, *tensors)
        if (tensor->part->class == class && !tensor->module)
            return true;
    return false;
}

static bool has_name(const ll_loader *loader, const ll_loader_tensors *tensors, const char *patterns)
{
    LL_EACH (tensor, *tensors)
        if (tensor->kind == LL_PIECE_WEIGHT && ll_matches_any(loader->arena, tensor->part->group.pattern, patterns))
            return true;
    return false;
}

static bool is_layer_norm(const ll_loader_tensor *tensor)
{
    return tensor->module && tensor->part->class == LL_CLASS_NORM;
}

static bool layers_have_norms(const ll_loader_tensors *tensors)
{
    LL_EACH (tensor, *tensors)
        if (is_layer_norm(tensor))
            return true;
    return false;
}

/* A wrapper's config class may tie the head by default, and releases differ on whether its text config then follows. */
static bool is_surely_untied(const ll_model *model)
{
    const ll_config *config = model->subject.config;
    bool stated = json_is_false(json_object_get(config->root, "tie_word_embeddings"));
    return !model->shape->tied && !ll_shape_flag(model->shape, "tie_word_embeddings", !stated) &&
           (stated || config->text == config->root);
}

static void check_ends(ll_loader *loader)
{
    if (!has_class(&loader->loaded, LL_CLASS_EMBEDDING))
        lacks(loader, ONLY_WEIGHTS, "input embedding", EXPORT_AGAIN);
    if (!has_class(&loader->loaded, LL_CLASS_HEAD) && !loader->traits.headless && is_surely_untied(loader->model))
        lacks(loader, ONLY_WEIGHTS, "output head (lm_head), which tie_word_embeddings: false requires",
              "export the model with its head, or set tie_word_embeddings if it was trained so");
    if (!has_class(&loader->loaded, LL_CLASS_NORM) && layers_have_norms(&loader->loaded))
        lacks(loader, WITH_NORMS, "final norm", EXPORT_AGAIN);
}

static void check_towers(ll_loader *loader)
{
    const ll_model *model = loader->model;
    /* Mistral's own names stand in for the expected ones. */
    if (has_name(loader, &loader->loaded, "vision_encoder.*"))
        return;
    LL_EACH (tower, model->family.towers) {
        const char *under = ll_law_get(*tower, "@under");
        ll_strings roots = ll_split(loader->arena, under ? under : "", ",");
        LL_EACH (root, roots) {
            const char *patterns = ll_format(loader->arena, "%s.* *.%s.*", *root, *root);
            if (!has_name(loader, loader->expected, patterns) || has_name(loader, &loader->loaded, patterns) ||
                ll_tower_is_dropped(loader->arena, model, tower))
                continue;
            bool whole = root == roots.items; /* the others project its output */
            lacks(loader, whole ? WITH_NORMS : ONLY_WEIGHTS,
                  ll_format(loader->arena, "%s (%s), which its config describes",
                            !whole                   ? "projector"
                            : strstr(*root, "audio") ? "audio tower"
                                                     : "vision tower",
                            *root),
                  ll_family_get(&model->family, "optional-tower") ? "serve text only" : EXPORT_AGAIN);
        }
    }
}

static void check_draft(ll_loader *loader)
{
    const ll_model *model = loader->model;
    const char *fault = "Speculative decoding asks for the MTP layers, but the checkpoint has none";
    if (!model->loads_draft || !has_class(loader->expected, LL_CLASS_DRAFT) ||
        model->subject.census->tensors[LL_CLASS_DRAFT])
        return;
    bool required = ll_law_yes(ll_profile_law(model->profile, LL_LAW_LOADER_DRAFT_REQUIRED)) &&
                    LL_IS_AMONG(model->shape->model_type, "deepseek_v3", "deepseek_v32", "glm_moe_dsa");
    if (required || is_noticed(loader, WITH_NORMS))
        ll_loader_stops(loader, LL_TENSOR_MISSING, required ? LL_LAW_LOADER_DRAFT_REQUIRED : LL_LAW_LOADER_MISSING,
                        "drop --speculative-config",
                        ll_format(loader->arena, "%s, and vLLM %s stops on that.", fault, loader->release));
    else
        ll_loader_overlooks(loader, fault, true);
}

static void check_biases(ll_loader *loader)
{
    const ll_model *model = loader->model;
    bool promised = loader->traits.attention_bias &&
                    json_is_true(json_object_get(model->subject.config->text, "attention_bias")) &&
                    !json_object_get(model->subject.config->text, "qkv_bias");
    bool projects = false;
    LL_EACH (tensor, loader->loaded) {
        if (!tensor->module ||
            !ll_matches_any(loader->arena, tensor->module, "self_attn.[qkv]_proj self_attn.qkv_proj"))
            continue;
        if (tensor->kind == LL_PIECE_BIAS)
            return;
        projects = true;
    }
    if (projects && (promised || loader->traits.biased))
        lacks(loader, ONLY_WEIGHTS,
              ll_format(loader->arena, "biases for its query, key and value projections, which %s requires",
                        promised ? "attention_bias: true" : model->shape->architecture),
              "correct the config");
}

static uint64_t count_in(const ll_loader_tensor *tensor, uint64_t layer)
{
    bool counts = tensor->module && tensor->kind == LL_PIECE_WEIGHT;
    return counts ? ll_tensor_group_count(&tensor->part->group, layer, layer + 1) : 0;
}

static uint64_t copies_in(const ll_loader_tensors *tensors, const char *module, uint64_t first, uint64_t end)
{
    uint64_t count = 0;
    LL_EACH (tensor, *tensors)
        if (tensor->module && tensor->kind == LL_PIECE_WEIGHT && strcmp(tensor->module, module) == 0)
            count += ll_tensor_group_count(&tensor->part->group, first, end);
    return count;
}

static bool has_expected_names(const ll_loader *loader, uint64_t layer)
{
    LL_EACH (tensor, loader->loaded)
        if (tensor->part->group.shape.rank > 1 && count_in(tensor, layer) &&
            !copies_in(loader->expected, tensor->module, layer, layer + 1))
            return false;
    return true;
}

/* Layers that read another's cache or index may be stored without what they do not use. */
static bool is_optional(const ll_loader *loader, const char *module, uint64_t layer)
{
    return strstr(module, "index") ||
           (loader->model->shape->layers[layer].shares_cache && ll_matches_any(loader->arena, module, "*.[kv]_proj"));
}

static ll_status check_module(ll_loader *loader, const ll_loader_tensor *wanted, uint64_t layer)
{
    uint64_t expected = count_in(wanted, layer);
    uint64_t stored = expected ? copies_in(&loader->loaded, wanted->module, layer, layer + 1) : 0;
    if (stored >= expected || is_optional(loader, wanted->module, layer))
        return LL_OK;
    /* The formulas give every family the usual norms, so only the checkpoint's other layers can vouch for one. */
    bool norm = wanted->part->group.shape.rank == 1;
    if (norm ? !copies_in(&loader->loaded, wanted->module, 0, UINT64_MAX) : !has_expected_names(loader, layer))
        return LL_OK;
    ll_rule rule;
    LL_TRY(ll_family_rule(&rule, loader->arena, &loader->model->family, NULL, wanted->stem));
    const char *what = stored ? ll_format(loader->arena, "%s for %s in layer %ju", strrchr(wanted->stem, '.') + 1,
                                          ll_plural(loader->arena, expected - stored, "expert"), (uintmax_t)layer)
                              : ll_format(loader->arena, "%s in layer %ju", wanted->module, (uintmax_t)layer);
    lacks(loader, norm ? WITH_NORMS : stored || rule.joins ? PART_OF_ONE : ONLY_WEIGHTS, what, EXPORT_AGAIN);
    return LL_OK;
}

/* The formulas leave these out, and a model that has them builds them in every layer that attends. */
static void check_head_norms(ll_loader *loader, uint64_t layer)
{
    static const char *const norms[] = {"self_attn.q_norm", "self_attn.k_norm"};
    const ll_layer_shape *shape = &loader->model->shape->layers[layer];
    if (!ll_mixer_attends(shape->mixer) ||
        (shape->shares_cache && ll_family_get(&loader->model->family, "shared-cache-drops-kv")))
        return;
    for (size_t i = 0; i < LL_COUNT(norms); i++)
        if (!copies_in(&loader->loaded, norms[i], layer, layer + 1) &&
            copies_in(&loader->loaded, norms[i], 0, UINT64_MAX))
            lacks(loader, WITH_NORMS, ll_format(loader->arena, "%s in layer %ju", norms[i], (uintmax_t)layer),
                  shape->shares_cache ? "use a later release, which does not build what such a layer never uses"
                                      : EXPORT_AGAIN);
}

static bool has_layer(const ll_loader_tensors *tensors, uint64_t layer)
{
    LL_EACH (tensor, *tensors)
        if (count_in(tensor, layer))
            return true;
    return false;
}

static ll_status check_layer(ll_loader *loader, uint64_t layer)
{
    if (has_layer(&loader->loaded, layer)) {
        LL_EACH (wanted, *loader->expected)
            LL_TRY(check_module(loader, wanted, layer));
        check_head_norms(loader, layer);
    } else if (has_layer(loader->expected, layer)) {
        /* OLMo 1 alone has norms without weights. */
        lacks(loader, ll_equal(loader->model->shape->model_type, "olmo") ? ONLY_WEIGHTS : WITH_NORMS,
              ll_format(loader->arena, "tensors for layer %ju", (uintmax_t)layer), EXPORT_AGAIN);
    }
    return LL_OK;
}

static bool changes_at(const ll_loader_tensors *tensors, uint64_t layer)
{
    LL_EACH (tensor, *tensors)
        LL_EACH (run, tensor->part->group.runs)
            if (tensor->module && (run->first == layer || run->last + 1 == layer))
                return true;
    return false;
}

/* A layer that holds and needs the same as the one before it has the same faults. */
static bool is_new(const ll_loader *loader, uint64_t layer)
{
    const ll_layer_shape *layers = loader->model->shape->layers;
    return !layer || layers[layer].mixer != layers[layer - 1].mixer ||
           layers[layer].shares_cache != layers[layer - 1].shares_cache || changes_at(&loader->loaded, layer) ||
           changes_at(loader->expected, layer);
}

ll_status ll_loader_check_missing(ll_loader *loader)
{
    for (uint64_t layer = 0; layer < loader->model->shape->layer_count && !loader->obstacles.count; layer++)
        LL_TRY(is_new(loader, layer) ? check_layer(loader, layer) : LL_OK);
    check_ends(loader);
    check_towers(loader);
    check_biases(loader);
    check_draft(loader);
    return ll_arena_status(loader->arena);
}
