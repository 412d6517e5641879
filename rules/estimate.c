#include "rules/estimate.h"

#include "base/embedded.h"
#include "base/text.h"
#include "rules/engine/tensor_formulas.h"
#include "rules/rulebook.h"

#include <stdlib.h>

LL_EMBEDDED(ll_data_formats_json);

enum {
    SMALLEST_GROUP = 32,
    /* Less than this share of the weights stays below 1% of a GPU's, even where each of 8 GPUs holds all of it. */
    NEGLIGIBLE_ONE_IN = 800,
};

/* Makes the config that of a conversion. transformers' own "mxfp4" method, which packs only experts, is kept. */
static ll_status convert(ll_config *config, ll_arena *arena, ll_as as)
{
    static const char *const dropped[] = {"quantization_config", "compression_config", "quantization", "expert_dtype"};
    json_t *formats = NULL, *places[] = {config->root, config->text};
    LL_TRY(ll_json_parse(&formats, arena, ll_data_formats_json));
    if (as == LL_AS_MXFP4 && ll_equal(config->model_type, "gpt_oss") &&
        json_object_set_new(formats, "mxfp4", json_pack("{ss}", "quant_method", "mxfp4")) != 0)
        return ll_fail_memory();
    for (size_t i = 0; i < LL_COUNT(places); i++) {
        for (size_t k = 0; k < LL_COUNT(dropped); k++)
            json_object_del(places[i], dropped[k]);
        if (as == LL_AS_BF16 || ll_equal(ll_config_text(config, "dtype torch_dtype"), "float32"))
            if (json_object_set_new(places[i], "dtype", json_string("bfloat16")) != 0)
                return ll_fail_memory();
    }
    config->quantization = json_object_get(formats, ll_as_name(as));
    config->exempt = NULL;
    if (config->quantization && json_object_set(config->root, "quantization_config", config->quantization) != 0)
        return ll_fail_memory();
    return config->quantization ? ll_exemptions_read(&config->exempt, arena, config->quantization) : LL_OK;
}

static ll_status predict(ll_predicted_tensors *out, ll_arena *arena, const ll_config *config)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    return ll_tensors_predict(out, arena, rulebook->profiles, config);
}

/* As whoever converts a model does, it takes smaller groups where the usual size does not divide every weight. */
static ll_status predict_conversion(ll_predicted_tensors *out, ll_arena *arena, ll_config *config, ll_as as)
{
    LL_TRY(convert(config, arena, as));
    json_t *group = json_object_get(config->quantization, "group_size");
    LL_TRY(predict(out, arena, config));
    while (out->ragged && json_integer_value(group) > SMALLEST_GROUP) {
        json_integer_set(group, json_integer_value(group) / 2);
        LL_TRY(predict(out, arena, config));
    }
    out->unsettled_bytes = 0; /* there is no real checkpoint for it to differ from */
    return LL_OK;
}

static ll_status write_config(ll_span *out, ll_arena *arena, const ll_config *config)
{
    char *text = json_dumps(config->root, JSON_COMPACT | JSON_SORT_KEYS);
    LL_TRY(text ? ll_arena_adopt(arena, text, free) : ll_fail_memory());
    *out = ll_span_of(text);
    return LL_OK;
}

/* The parts that some publishers leave out of a checkpoint without changing its config. */
static const char *optional_parts(ll_arena *arena, const ll_census *census)
{
    ll_strings parts = {0};
    if (census->bytes[LL_CLASS_HEAD])
        LL_PUSH(arena, parts,
                ll_format(arena, "an output head (%s)", ll_size_text(arena, census->bytes[LL_CLASS_HEAD])));
    if (census->bytes[LL_CLASS_VISION])
        LL_PUSH(arena, parts,
                ll_format(arena, "a vision tower (%s)", ll_size_text(arena, census->bytes[LL_CLASS_VISION])));
    return parts.count ? ll_format(arena,
                                   " The estimate counts all that the config promises, and cannot tell whether the "
                                   "files leave out %s.",
                                   ll_join(arena, &parts, " or "))
                       : "";
}

static ll_status explain(ll_checkpoint *checkpoint, ll_arena *arena, const ll_config *config,
                         const ll_predicted_tensors *predicted)
{
    ll_warnings *warnings = &checkpoint->estimate.warnings;
    ll_census census;
    LL_TRY(ll_census_take(&census, arena, &checkpoint->layout, config));
    const char *drafts = ll_config_draft_layers(config) && !census.bytes[LL_CLASS_DRAFT]
                             ? " Its draft (MTP) layers are not counted."
                             : "";
    const char *format =
        ll_upper(arena, checkpoint->estimate.as > LL_AS_CONFIG ? ll_as_name(checkpoint->estimate.as) : "");
    if (*format)
        ll_warn(warnings, arena, LL_WARN_ESTIMATED,
                "The weights are estimated from config.json, as if the model were saved as %s. To serve that, put the "
                "name of such a checkpoint in the command, and check it too%s.%s",
                format, config->quantization ? ": one that leaves more layers unquantized is larger" : "", drafts);
    else
        ll_warn(warnings, arena, LL_WARN_ESTIMATED, "The weights are estimated from config.json alone.%s%s",
                optional_parts(arena, &census), drafts);
    LL_EACH (doubt, predicted->doubts)
        ll_warn(warnings, arena, LL_WARN_ESTIMATE_UNCERTAIN, "%s", *doubt);
    if (predicted->unsettled_bytes > checkpoint->layout.payload_bytes / NEGLIGIBLE_ONE_IN)
        ll_warn(warnings, arena, LL_WARN_ESTIMATE_UNCERTAIN,
                "The quantization config does not say whether layers such as %s are quantized, so the weights may be "
                "off by up to %s in all. Only the checkpoint's own files can tell.",
                predicted->unsettled, ll_size_text(arena, predicted->unsettled_bytes));
    return ll_arena_status(arena);
}

static ll_status estimate(ll_checkpoint *out, ll_arena *arena)
{
    ll_config config;
    ll_predicted_tensors predicted;
    LL_TRY(ll_config_parse(&config, arena, out->config, out->quant_config, NULL));
    if (out->estimate.as > LL_AS_CONFIG) {
        LL_TRY(predict_conversion(&predicted, arena, &config, out->estimate.as));
        LL_TRY(write_config(&out->config, arena, &config));
        out->quant_config = (ll_span){0};
    } else if (!config.quantization && json_object_get(config.root, "quantization")) {
        return ll_fail(LL_EINVALID, "it is quantized by MLX or another tool that vLLM does not read");
    } else {
        LL_TRY(predict(&predicted, arena, &config));
    }
    /* With no header in it, this digest is never that of a real checkpoint. */
    out->layout = predicted.layout;
    LL_TRY(ll_digest_of(&out->layout.config, out->config));
    LL_TRY(ll_layout_finish(&out->layout, arena));
    return explain(out, arena, &config, &predicted);
}

ll_status ll_estimate_make(ll_checkpoint *checkpoint, ll_arena *arena, ll_as as)
{
    const ll_manifest *manifest = &checkpoint->manifest;
    ll_checkpoint made = {.kind = LL_CHECKPOINT_ESTIMATED,
                          .name = checkpoint->name,
                          .revision = checkpoint->revision,
                          .manifest = {.origin = manifest->origin,
                                       .location = manifest->location,
                                       .repository = manifest->repository,
                                       .commit = manifest->commit,
                                       .companions = manifest->companions,
                                       .notes = manifest->notes},
                          .config = checkpoint->config,
                          .quant_config = checkpoint->quant_config,
                          .estimate = {.as = as}};
    if (!made.config.size || checkpoint->layout.container == LL_GGUF)
        return ll_fail(LL_ERROR, "%s has no config.json to estimate its weights from", made.name);
    if (estimate(&made, arena) != LL_OK)
        return ll_fail(LL_ERROR,
                       "the weights of %s cannot be estimated from config.json: %s. Check a copy that has its "
                       "safetensors files%s",
                       made.name, ll_error(), as ? ", without --as" : "");
    *checkpoint = made;
    return LL_OK;
}
