/* Chooses each attention layer's backend as vLLM does: the one that is named, or else the first that accepts it. */
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/law_table.h"

#include <string.h>

/* From here on each backend declares what it supports, and vLLM raises an error as it builds the layer. */
#define FIRST_DECLARING "0.11.1"

enum {
    HEAD_STEP = 8, /* the laws cover these head sizes */
    LARGEST_HEAD = 640,
    FEW_HEADS = 16,
    HOPPER_MAJOR = 9,
    LAST_FA4_MAJOR = 11,
};

typedef struct {
    ll_startup *start;
    ll_basis basis;
    ll_named_backend named;
    ll_attention_layer common; /* what all layers share */
    bool prefix_in_windows_only;
    bool stopped; /* something was found against the start */
} choice;

static bool has_mixed_heads(const ll_shape *shape)
{
    for (size_t i = 1; i < shape->layer_count; i++)
        if (shape->layers[i].head_size != shape->layers[0].head_size)
            return true;
    return false;
}

static bool has_sinks(const ll_model *model)
{
    LL_EACH (module, model->modules)
        if (!module->tower && !module->draft && ll_ends_with(module->name, ".sinks"))
            return true;
    return false;
}

static bool loads_tower(const ll_model *model)
{
    LL_EACH (module, model->modules)
        if (module->tower)
            return true;
    return false;
}

/* These models bring backends of their own, or have layers that the shape does not describe. */
static bool bypasses_choice(const ll_model *model)
{
    const ll_shape *shape = model->shape;
    for (size_t i = 0; i < shape->layer_count; i++)
        if (shape->layers[i].value_size && shape->layers[i].mixer != LL_MIXER_MLA)
            return true;
    return !shape->understood || shape->indexer.block || ll_shape_has(shape, LL_MIXER_COMPRESSED) ||
           !ll_shape_flag(shape, "is_causal", true) || ll_shape_flag(shape, "use_bidirectional_attention", false) ||
           json_object_get(model->subject.config->root, "is_mm_prefix_lm");
}

static bool any_is_set(ll_arena *arena, const ll_settings *settings, const char *patterns)
{
    LL_EACH (setting, *settings)
        if (ll_matches_any(arena, setting->name, patterns))
            return true;
    return false;
}

static bool is_covered(const choice *work, const ll_model *model)
{
    const ll_startup *start = work->start;
    const ll_options *options = start->subject->options;
    const char *gpus = ll_law_get(ll_profile_law(start->profile, LL_LAW_ATTENTION_SELECTORS), "gpus");
    const char *cache = work->common.cache;
    LL_EACH (obstacle, start->obstacles)
        if (obstacle->cause.code == LL_DTYPE_UNSUPPORTED || obstacle->cause.code == LL_DEVICE_CAPABILITY_TOO_LOW)
            return false;
    /* With the other caches, vLLM gives some layers another type or backend. */
    bool plain_cache = ll_equal(cache, "auto") || ll_starts_with(cache, "fp8") || ll_ends_with(cache, "float16") ||
                       ll_starts_with(cache, "int") || (ll_equal(cache, "nvfp4") && !has_mixed_heads(start->shape));
    return gpus && ll_conditions_match(ll_format(start->arena, "gpu:%s", gpus), &work->common).met && plain_cache &&
           !work->named.unclear && !start->subject->quant->other_cache && !bypasses_choice(model) &&
           !any_is_set(start->arena, &options->given, "kv-cache-dtype-skip-layers model-impl") &&
           !any_is_set(start->arena, &options->env, "VLLM_FLASH_ATTN_VERSION VLLM_USE_TRTLLM_ATTENTION") &&
           !ll_startup_variable(start, "VLLM_BATCH_INVARIANT", false) &&
           ll_startup_variable(start, "VLLM_USE_V1", true);
}

static const char *cache_type(choice *work)
{
    const ll_startup *start = work->start;
    const char *cache = ll_cache_dtype(&work->basis, start);
    if (!ll_startup_is_sparse(start))
        return cache;
    if (ll_starts_with(cache, "fp8") && ll_release_is_before(start->profile, "0.18.0"))
        return "fp8_ds_mla";
    return ll_equal(cache, "bfloat16") ? "auto" : cache;
}

static void describe_prefix(choice *work, const ll_model *model)
{
    const ll_shape *shape = model->shape;
    ll_law types = ll_profile_consult(&work->basis, model->profile, LL_LAW_ATTENTION_PREFIX_TYPES);
    bool by_config =
        ll_law_has(types, "@bidirectional") && ll_equal(ll_shape_text(shape, "use_bidirectional_attention"), "vision");
    work->common.prefix = (by_config || ll_law_has(types, shape->model_type)) &&
                          (loads_tower(model) || !ll_law_has(types, "@with-media"));
    work->prefix_in_windows_only = by_config && ll_law_has(types, "@windows-only");
}

/* vLLM keeps Gemma 4's two head sizes on one backend. */
static void apply_mixed_heads(choice *work)
{
    const ll_startup *start = work->start;
    if (!ll_starts_with(start->shape->model_type, "gemma4") || !has_mixed_heads(start->shape))
        return;
    ll_law rule = ll_profile_consult(&work->basis, start->profile, LL_LAW_ATTENTION_MIXED_HEADS);
    unsigned major = work->common.capability / 10;
    if (ll_law_is(rule, "triton") || major < HOPPER_MAJOR || major > LAST_FA4_MAJOR)
        work->named.name = work->named.name ? work->named.name : "TRITON_ATTN";
    else
        work->common.flash_attn4 = !(ll_law_is(rule, "fa4-but-hopper-fp8") && major == HOPPER_MAJOR &&
                                     ll_starts_with(work->common.cache, "fp8"));
}

static ll_condition_match refusal(choice *work, const char *backend, const ll_attention_layer *layer)
{
    ll_law refusals = ll_profile_consult(&work->basis, work->start->profile, LL_LAW_ATTENTION_REFUSALS);
    ll_attention_layer asked = *layer;
    if (!ll_law_has(ll_profile_law(work->start->profile, LL_LAW_ATTENTION_SELECTORS), "checks-block"))
        asked.block_size = 0;
    return ll_conditions_match(ll_law_get(refusals, backend), &asked);
}

/* An older release may fall back to its V0 engine, so there it is only a warning. */
static void object(choice *work, const char *fix, const char *text)
{
    work->stopped = true;
    if (ll_release_is_before(work->start->profile, FIRST_DECLARING))
        ll_startup_fails(work->start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT), "%s", text);
    else
        ll_startup_refuse(work->start, LL_ATTENTION_KERNEL_ABSENT, work->basis, fix, "%s", text);
}

static const char *try_named(choice *work, const ll_attention_layer *layer)
{
    ll_arena *arena = work->start->arena;
    const char *name = work->named.name, *option = work->named.option;
    /* Those releases pass over a name that is not for MLA. */
    if (layer->kind != LL_ATTENTION_PLAIN && ll_release_is_before(work->start->profile, FIRST_DECLARING))
        return NULL;
    ll_condition_match match = refusal(work, name, layer);
    if (match.met)
        object(work, option ? ll_format(arena, "leave out %s", option) : NULL,
               ll_format(arena, "In vLLM %s the attention backend %s, which %s, does not support %s.",
                         ll_profile_release(work->start->profile), name,
                         option ? ll_format(arena, "%s names", option) : "this model uses",
                         ll_condition_text(arena, match.met, layer)));
    return match.met || match.unknown ? NULL : name;
}

static ll_strings backends_to_try(choice *work, const ll_attention_layer *layer)
{
    ll_startup *start = work->start;
    bool declaring = !ll_release_is_before(start->profile, FIRST_DECLARING);
    ll_law lists = ll_profile_consult(&work->basis, start->profile,
                                      declaring ? LL_LAW_ATTENTION_PRIORITIES : LL_LAW_ATTENTION_EARLY_CHOICE);
    const char *list = ll_conditions_look_up(lists, layer);
    return list ? ll_split(start->arena, list, ",") : (ll_strings){0};
}

/* Such a backend's other reasons would only distract. */
static bool is_for_other_kind(const ll_startup *start, const char *backend, const ll_attention_layer *layer)
{
    const char *list = ll_law_get(ll_profile_law(start->profile, LL_LAW_ATTENTION_REFUSALS), backend);
    const char *condition = strstr(list, "kind");
    return condition && ll_conditions_match(condition, layer).met == condition;
}

static const char *try_in_order(choice *work, const ll_attention_layer *layer)
{
    ll_startup *start = work->start;
    ll_strings backends = backends_to_try(work, layer), reasons = {0};
    LL_EACH (backend, backends) {
        ll_condition_match match = refusal(work, *backend, layer);
        if (!match.met)
            return match.unknown ? NULL : *backend;
    }
    LL_EACH (backend, backends) {
        const char *met = refusal(work, *backend, layer).met;
        if (!is_for_other_kind(start, *backend, layer))
            LL_PUSH(start->arena, reasons,
                    ll_format(start->arena, "%s does not support %s", *backend,
                              ll_condition_text(start->arena, met, layer)));
    }
    if (backends.count)
        object(work, NULL,
               ll_format(start->arena, "vLLM %s has no attention backend for this model on %s%s%s.",
                         ll_profile_release(start->profile), start->device->name, reasons.count ? ": " : "",
                         ll_join(start->arena, &reasons, "; ")));
    return NULL;
}

static ll_attention_layer describe(const choice *work, const ll_layer_shape *own)
{
    const ll_startup *start = work->start;
    ll_attention_layer layer = work->common;
    layer.head_size = own->head_size;
    layer.window =
        own->mixer == LL_MIXER_SLIDING && ll_vllm_of(start->subject->options)->disable_sliding_window != LL_SWITCH_ON;
    layer.prefix &= own->mixer == LL_MIXER_SLIDING || !work->prefix_in_windows_only;
    if (own->mixer == LL_MIXER_MLA && start->latent_cache) {
        layer.kind = ll_startup_is_sparse(start) ? LL_ATTENTION_SPARSE : LL_ATTENTION_LATENT;
        layer.head_size = start->shape->mla.kv_rank + start->shape->mla.rope;
    }
    return layer;
}

static bool repeats_earlier(const ll_shape *shape, size_t index)
{
    const ll_layer_shape *own = &shape->layers[index];
    for (const ll_layer_shape *other = shape->layers; other < own; other++)
        if (other->mixer == own->mixer && other->head_size == own->head_size)
            return true;
    return false;
}

/* vLLM enlarges the block of a model with recurrent layers. */
static uint64_t block_size(const ll_startup *start)
{
    for (size_t i = 0; i < start->shape->layer_count; i++)
        if (ll_mixer_recurs(start->shape->layers[i].mixer))
            return 0;
    return ll_or(ll_vllm_of(start->subject->options)->block_size, 0);
}

ll_strings ll_backend_choose(ll_startup *start, const ll_model *model)
{
    const ll_shape *shape = start->shape;
    choice work = {start, .named = ll_backend_named(start)};
    work.common = (ll_attention_layer){.capability = ll_startup_capability(start),
                                       .dtype = ll_run_dtype_names[start->dtype],
                                       .cache = cache_type(&work),
                                       .block_size = block_size(start),
                                       .nope = shape->mla.nope,
                                       .sinks = has_sinks(model),
                                       .few_heads = shape->heads / start->split.tp <= FEW_HEADS};
    ll_strings chosen = {0};
    if (!is_covered(&work, model))
        return chosen;
    describe_prefix(&work, model);
    apply_mixed_heads(&work);
    /* These rule out more backends than the laws tell, so only a refusal is still certain. */
    bool narrowed = start->split.dcp > 1 || any_is_set(start->arena, &start->subject->options->given,
                                                       "kv-transfer-config* prefill-context-parallel-size");
    bool known = !narrowed;
    for (size_t i = 0; i < shape->layer_count && !work.stopped; i++) {
        if (!ll_mixer_attends(shape->layers[i].mixer) || repeats_earlier(shape, i))
            continue;
        ll_attention_layer layer = describe(&work, &shape->layers[i]);
        const char *backend = NULL;
        if (layer.head_size && layer.head_size % HEAD_STEP == 0 && layer.head_size <= LARGEST_HEAD)
            backend = work.named.name ? try_named(&work, &layer) : try_in_order(&work, &layer);
        known &= backend != NULL;
        if (backend && (work.named.name || !narrowed))
            work.stopped = ll_backend_check_limits(start, backend, &layer);
        if (backend && !ll_strings_have(&chosen, backend))
            LL_PUSH(start->arena, chosen, backend);
    }
    return known ? chosen : (ll_strings){0};
}
