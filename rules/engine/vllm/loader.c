#include "rules/engine/vllm/loader.h"

#include "rules/engine/tensor_formulas.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"

#include <string.h>

struct ll_loading {
    ll_arena *arena;
    const ll_engine_subject *subject;
    bool predicted;
    ll_loader_tensors expected;
    ll_loader *releases; /* one a profile, whose `model` is NULL until it is made */
};

ll_status ll_loading_open(ll_loading **out, ll_arena *arena, const ll_engine_subject *subject)
{
    ll_loader *releases = ll_arena_alloc(arena, ll_profiles_count(subject->profiles), sizeof *releases);
    *out = ll_arena_alloc(arena, 1, sizeof **out);
    if (!*out || !releases)
        return ll_fail_memory();
    **out = (ll_loading){.arena = arena, .subject = subject, .releases = releases};
    return LL_OK;
}

ll_loader_tensor ll_loader_tensor_of(ll_arena *arena, const ll_census_part *part)
{
    ll_stored stored = ll_stored_read(arena, part);
    const char *number = part->layered && part->class != LL_CLASS_DRAFT ? strstr(stored.stem, "#.") : NULL;
    return (ll_loader_tensor){part, stored.stem, number ? number + strlen("#.") : NULL, stored.kind};
}

const char *ll_loader_name(const ll_loader *loader, const ll_census_part *part)
{
    return ll_visible(loader->arena,
                      ll_pattern_name(loader->arena, part->group.pattern, part->group.runs.items[0].first));
}

void ll_loader_stops(ll_loader *loader, ll_cause_code code, ll_law_id law, const char *fix, const char *text)
{
    LL_EACH (known, loader->obstacles)
        if (known->cause.code == code)
            return;
    ll_obstacle obstacle = {{.code = code, .text = text, .fix = fix}, LL_SCOPE_TENSORS, loader->model->family.basis};
    ll_profile_consult(&obstacle.basis, loader->model->profile, law);
    LL_PUSH(loader->arena, loader->obstacles, obstacle);
}

void ll_loader_overlooks(ll_loader *loader, const char *fault, bool in_draft)
{
    if (!loader->warnings.count)
        ll_warn(&loader->warnings, loader->arena, LL_WARN_WEIGHTS_NOT_LOADED,
                "%s. vLLM %s may not notice, and would then start and %s.", fault, loader->release,
                in_draft ? "run a draft that only slows it down" : "serve garbage");
}

static ll_loader_traits read_traits(ll_arena *arena, const ll_model *model)
{
    const char *listed = ll_law_get(ll_profile_law(model->profile, LL_LAW_LOADER_TRAITS), model->shape->architecture);
    ll_strings words = ll_split(arena, listed ? listed : "", ",");
    return (ll_loader_traits){.tracked = ll_strings_have(&words, "tracked"),
                              .headless = ll_strings_have(&words, "headless"),
                              .biased = ll_strings_have(&words, "biased"),
                              .attention_bias = ll_strings_have(&words, "attention_bias"),
                              .strict = ll_strings_have(&words, "strict"),
                              .lenient = ll_strings_have(&words, "lenient"),
                              .strict_qkv = ll_strings_have(&words, "strict-qkv"),
                              .strict_experts = ll_strings_have(&words, "strict-experts"),
                              .counted_layers = ll_strings_have(&words, "counted-layers"),
                              .single_experts = ll_strings_have(&words, "single-experts")};
}

/* vLLM then takes the class from params.json, and not from the config that was read here. */
static bool is_in_mistral_format(const ll_engine_subject *subject)
{
    LL_EACH (name, subject->set_aside)
        if (ll_starts_with(*name, "consolidated"))
            return true;
    LL_EACH (part, subject->census->parts)
        if (ll_equal(part->group.pattern, "tok_embeddings.weight"))
            return true;
    return ll_equal(ll_settings_get(&subject->options->given, "config-format"), "mistral");
}

/* Whether vLLM hands these very tensors to the model's own class, unchanged. */
static bool loads_plainly(const ll_model *model)
{
    const ll_engine_subject *subject = &model->subject;
    const char *format = subject->options->load_format;
    return !is_in_mistral_format(subject) && !subject->estimated && !model->pools &&
           subject->quant->method != LL_METHOD_OTHER && !ll_equal(subject->options->model_impl, "transformers") &&
           !ll_equal(subject->options->quantization, "bitsandbytes") &&
           (!format ||
            LL_IS_AMONG(format, "auto", "hf", "safetensors", "fastsafetensors", "instanttensor", "runai_streamer"));
}

/*
 * Embedding models are saved as a bare decoder, which vLLM pools if a modules.json says so. A copy that has not even a
 * tokenizer may have lost that file too.
 */
static bool may_pool(ll_arena *arena, const ll_engine_subject *subject)
{
    LL_EACH (file, subject->companions)
        if (ll_starts_with(file->name, "tokenizer"))
            return false;
    LL_EACH (flag, subject->options->given)
        if (ll_equal(ll_runner_flag_meaning(subject->profiles, flag), "generates"))
            return false;
    LL_EACH (part, subject->census->parts)
        if (!ll_matches_any(arena, part->group.pattern, "embed_tokens.* layers.* norm.*"))
            return false;
    return true;
}

static ll_status predict(ll_loading *loading)
{
    ll_arena *arena = loading->arena;
    ll_config config = *loading->subject->config;
    ll_predicted_tensors predicted;
    ll_census census;
    config.quantization = NULL;
    config.exempt = NULL;
    loading->predicted = true;
    /* A config that the formulas cannot follow promises nothing. */
    if (ll_tensors_predict(&predicted, arena, loading->subject->profiles, &config) != LL_OK ||
        ll_census_take(&census, arena, &predicted.layout, &config) != LL_OK)
        return ll_arena_status(arena);
    LL_EACH (part, census.parts)
        LL_PUSH(arena, loading->expected, ll_loader_tensor_of(arena, part));
    return ll_arena_status(arena);
}

static ll_status examine(ll_loader *loader, ll_loading *loading, const ll_model *model)
{
    *loader = (ll_loader){.arena = loading->arena,
                          .model = model,
                          .release = ll_profile_release(model->profile),
                          .traits = read_traits(loading->arena, model),
                          .expected = &loading->expected};
    /* A config that belongs to other weights is objected to already, and would be wrong about each of them. */
    if (!loads_plainly(model) || ll_model_contradiction(loader->arena, model))
        return LL_OK;
    if (may_pool(loader->arena, &model->subject)) {
        ll_warn(&loader->warnings, loader->arena, LL_WARN_POOLING_NEEDED,
                "The tensors are named like an embedding model's, with no output head. vLLM serves them with "
                "--runner pooling or with the model's modules.json beside them, which this copy lacks.");
        return LL_OK;
    }
    ll_loader_check_names(loader);
    if (loader->obstacles.count)
        return LL_OK;
    LL_TRY(loading->predicted ? LL_OK : predict(loading));
    LL_TRY(ll_loader_check_packing(loader));
    ll_loader_check_shapes(loader);
    return ll_loader_check_missing(loader);
}

ll_status ll_loading_check(ll_startup *start, ll_loading *loading, const ll_model *model)
{
    ll_loader *loader = &loading->releases[model->profile.index];
    LL_TRY(loader->model ? LL_OK : examine(loader, loading, model));
    LL_EACH (obstacle, loader->obstacles)
        LL_PUSH(start->arena, start->obstacles, *obstacle);
    if (!loader->obstacles.count && loader->warnings.count)
        LL_PUSH(start->arena, start->warnings, loader->warnings.items[0]);
    return ll_arena_status(loading->arena);
}
