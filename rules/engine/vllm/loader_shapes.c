/* Tensors whose size or packing is not what the config makes vLLM expect. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/loader.h"
#include "rules/model/packing.h"

#include <string.h>

/* Every family builds these from the same keys of the config, and hands them the quantization config. */
#define USUAL_LINEARS \
    "*.self_attn.[qkvo]_proj *.self_attn.qkv_proj *.mlp.gate_proj *.mlp.up_proj *.mlp.gate_up_proj *.mlp.down_proj"
/* One of each block is enough to tell how it is stored, and these are joined with no other. */
#define BLOCK_OUTPUTS "*.self_attn.o_proj *.mlp.down_proj *.experts.#.down_proj *.experts.#.w2"

static const ll_dimensions *expected_shape(const ll_loader *loader, const char *name, uint64_t layer)
{
    const char *number = strstr(name, "#.");
    LL_EACH (wanted, *loader->expected)
        if (number && ll_equal(wanted->module, number + strlen("#.")) && wanted->part->group.shape.rank == 2 &&
            ll_tensor_group_count(&wanted->part->group, layer, layer + 1))
            return &wanted->part->group.shape;
    return NULL;
}

static void misfits(ll_loader *loader, const char *name, ll_matrix stored, ll_matrix wanted, bool stops)
{
    const char *fault = ll_format(loader->arena, "%s holds %ju x %ju weights, and the config makes it %ju x %ju",
                                  ll_visible(loader->arena, name), (uintmax_t)stored.outputs, (uintmax_t)stored.inputs,
                                  (uintmax_t)wanted.outputs, (uintmax_t)wanted.inputs);
    if (stops)
        ll_loader_stops(loader, LL_TENSOR_SHAPE_MISMATCH, LL_LAW_LOADER_SHAPES,
                        "use the config.json that belongs to these weights", ll_format(loader->arena, "%s.", fault));
    else
        ll_loader_overlooks(loader, fault, false);
}

static void check_vocabulary(ll_loader *loader, const ll_module *module)
{
    const ll_model *model = loader->model;
    ll_matrix wanted = {ll_config_number(json_object_get(model->subject.config->text, "vocab_size")).value,
                        module->size.inputs};
    if (wanted.outputs && module->size.outputs != wanted.outputs && module->format == LL_FORMAT_NONE &&
        !(module->rule.role == LL_ROLE_HEAD && loader->traits.headless))
        misfits(loader, module->name, module->size, wanted, true);
}

/* The size of packed integers is read with the config's bits, so that must be the same for every module. */
static bool has_known_size(const ll_model *model, const ll_module *module)
{
    const json_t *settings = ll_config_quant_settings(model->subject.config);
    const ll_quant *quant = model->subject.quant;
    return module->format != LL_FORMAT_INT || (quant->scheme.format == LL_FORMAT_INT && quant->scheme.bits % 4 == 0 &&
                                               LL_IS_AMONG(quant->name, "awq", "gptq", "compressed-tensors") &&
                                               !json_object_size(json_object_get(settings, "dynamic")) &&
                                               json_object_size(json_object_get(settings, "config_groups")) < 2);
}

static void check_linear(ll_loader *loader, const ll_module *module, uint64_t layer)
{
    const ll_shape *shape = loader->model->shape;
    const ll_dimensions *expected = expected_shape(loader, module->name, layer);
    ll_matrix stored = module->size, wanted = {expected ? expected->sizes[0] : 0, expected ? expected->sizes[1] : 0};
    if (!expected || (stored.outputs == wanted.outputs && stored.inputs == wanted.inputs))
        return;
    /* Some classes pay no heed to head_dim. */
    if (strstr(module->name, ".self_attn.") && stored.outputs == shape->hidden && stored.inputs == shape->hidden)
        return;
    /* Each GPU slices its share from the side that is split, so a surplus there goes unseen. */
    bool surplus =
        module->rule.role == LL_ROLE_ROW
            ? stored.outputs == wanted.outputs && stored.inputs > wanted.inputs
            : module->rule.role != LL_ROLE_WHOLE && stored.inputs == wanted.inputs && stored.outputs > wanted.outputs;
    misfits(loader, ll_pattern_name(loader->arena, module->name, layer), stored, wanted, !surplus);
}

void ll_loader_check_shapes(ll_loader *loader)
{
    const ll_model *model = loader->model;
    LL_EACH (module, model->modules) {
        if (module->tower || module->draft)
            continue;
        if (module->rule.role == LL_ROLE_EMBEDDING || module->rule.role == LL_ROLE_HEAD)
            check_vocabulary(loader, module);
        else if (model->shape->understood && has_known_size(model, module) &&
                 ll_matches_any(loader->arena, module->name, USUAL_LINEARS " *.mlp.gate *.block_sparse_moe.gate"))
            LL_EACH (run, module->layers)
                check_linear(loader, module, run->first);
    }
}

static const json_t *ignore_list(const ll_config *config)
{
    const json_t *settings = ll_config_quant_settings(config), *list = json_object_get(settings, "ignore");
    return list ? list : json_object_get(settings, "exclude_modules");
}

/* Whether the ignore list could mean this module, under any name that vLLM gives it and any release's way to match. */
static bool may_be_ignored(const ll_loader *loader, const char *name, bool draft)
{
    static const char *const parents[] = {"model.", "model.language_model.", "language_model.model.", "mtp."};
    const ll_engine_subject *subject = &loader->model->subject;
    const char *layer = strstr(name, "layers.");
    const json_t *list = ignore_list(subject->config);
    for (size_t i = 0; layer && i < LL_COUNT(parents); i++)
        if (ll_quant_ignores(subject->quant, ll_format(loader->arena, "%s%s", parents[i], layer)))
            return true;
    const char *experts = strstr(name, ".experts.");
    if (experts &&
        ll_quant_ignores(subject->quant, ll_copy(loader->arena, name, (size_t)(experts - name) + strlen(".experts"))))
        return true;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        if (entry && (strstr(name, entry) || (draft && strstr(entry, "mtp"))))
            return true;
    }
    return false;
}

static void check_unpacked(ll_loader *loader, const ll_packer *packing, const ll_loader_tensor *tensor, uint64_t layer)
{
    const ll_model *model = loader->model;
    bool draft = tensor->part->class == LL_CLASS_DRAFT;
    ll_linear linear = {ll_pattern_name(loader->arena, tensor->stem, layer), LL_LINEAR_USUAL,
                        strstr(tensor->stem, ".experts.") != NULL};
    ll_packing_choice choice = ll_packing_choose(packing, loader->arena, &linear);
    if (choice.scheme.format == LL_FORMAT_NONE || choice.other.format == LL_FORMAT_NONE ||
        may_be_ignored(loader, linear.module, draft))
        return;
    const char *fault =
        ll_format(loader->arena, "%s%s is stored unquantized, but the quantization config does not exclude it from %s",
                  draft ? "The MTP layer's " : "", ll_visible(loader->arena, linear.module),
                  ll_quant_format_name(loader->arena, &choice.scheme));
    const char *fix = draft ? "drop --speculative-config, or add the MTP layer to the quantization config's ignore list"
                            : "add it to the quantization config's ignore list";
    /* In 8 bits the weight keeps its shape and name, and only its scales stay unfilled. */
    bool renamed = model->subject.quant->method == LL_METHOD_COMPRESSED_TENSORS;
    bool strict = draft ? tensor->part->layered : loader->traits.strict && !ll_loader_spares(loader, linear.module);
    if (choice.scheme.bits < 8 && (strict || !renamed))
        ll_loader_stops(loader, renamed ? LL_TENSOR_UNKNOWN : LL_TENSOR_SHAPE_MISMATCH, LL_LAW_LOADER_SHAPES, fix,
                        ll_format(loader->arena, "%s.", fault));
    else
        ll_loader_overlooks(loader, fault, draft);
}

/* compressed-tensors reads an entry with a star as a plain name, unless it begins with "re:". */
static bool has_idle_entries(const ll_engine_subject *subject)
{
    const json_t *list = ignore_list(subject->config);
    for (size_t i = 0; subject->quant->method == LL_METHOD_COMPRESSED_TENSORS && i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        if (entry && strchr(entry, '*') && !ll_starts_with(entry, "re:"))
            return true;
    }
    return !list;
}

/* Only where the config's names are surely vLLM's own, and for modules that every release looks up by name. */
static void check_packed(ll_loader *loader, const ll_loader_tensor *scale, uint64_t layer)
{
    const ll_engine_subject *subject = &loader->model->subject;
    const char *name = ll_pattern_name(loader->arena, scale->stem, layer);
    if (!scale->module || !ll_starts_with(name, "model.layers.") || subject->config->text != subject->config->root ||
        strstr(name, ".experts.") || !ll_exemptions_name(subject->quant->exempt, name) || has_idle_entries(subject))
        return;
    const char *fault = ll_format(loader->arena, "%s is stored quantized, but the quantization config excludes it",
                                  ll_visible(loader->arena, name));
    if (loader->traits.strict && !ll_loader_spares(loader, scale->part->group.pattern))
        ll_loader_stops(loader, LL_TENSOR_UNKNOWN, LL_LAW_LOADER_DECODER,
                        "take it off the quantization config's ignore list", ll_format(loader->arena, "%s.", fault));
    else
        ll_loader_overlooks(loader, fault, false);
}

/* The other methods' lists are read differently by each release, and some look into the files instead. */
ll_status ll_loader_check_packing(ll_loader *loader)
{
    const ll_model *model = loader->model;
    ll_quant_method method = model->subject.quant->method;
    const ll_packer *packing = NULL;
    if ((method != LL_METHOD_COMPRESSED_TENSORS && method != LL_METHOD_MODELOPT) ||
        ll_packing_open(&packing, loader->arena, model->subject.config) != LL_OK || ll_packing_doubt(packing))
        return ll_arena_status(loader->arena);
    LL_EACH (tensor, loader->loaded) {
        const ll_tensor_group *group = &tensor->part->group;
        bool built = tensor->part->class == LL_CLASS_DRAFT ? model->loads_draft : tensor->module != NULL;
        bool unpacked = tensor->kind == LL_PIECE_WEIGHT && ll_dtype_is_wide_float(group->dtype);
        if (!built || (!unpacked && tensor->kind != LL_PIECE_SCALE) ||
            !ll_matches_any(loader->arena, tensor->stem, BLOCK_OUTPUTS))
            continue;
        uint64_t end = tensor->module ? model->shape->layer_count : model->shape->layer_count + 1;
        LL_EACH (run, group->runs) {
            for (uint64_t layer = run->first; layer <= run->last && layer < end && !loader->obstacles.count; layer++) {
                if (unpacked)
                    check_unpacked(loader, packing, tensor, layer);
                else
                    check_packed(loader, tensor, layer);
            }
        }
    }
    return ll_arena_status(loader->arena);
}
