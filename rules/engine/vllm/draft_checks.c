/* What vLLM requires of a separate draft model. */
#include "rules/engine/inert.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/law_table.h"

#include <inttypes.h>

enum {
    USUAL_TOKENS = 3
};

static bool has_feature(const ll_startup *start, const char *word)
{
    return ll_law_has(ll_profile_law(start->profile, LL_LAW_DRAFT_FEATURES), word);
}

static const json_t *setting(const ll_startup *start, const char *key)
{
    return json_object_get(ll_vllm_of(start->subject->options)->speculative_config, key);
}

static bool takes_eagle3(const ll_startup *start)
{
    const json_t *own = json_object_get(start->subject->drafter->contents.config.root, "eagle_config");
    if (!json_is_false(json_object_get(own, "use_aux_hidden_state")) &&
        !ll_equal(start->subject->options->model_impl, "transformers") &&
        ll_law_has(ll_profile_law(start->profile, LL_LAW_ARCHITECTURES_WITHOUT_EAGLE3), start->shape->architecture))
        return false;
    ll_strings words = ll_law_keys(start->arena, ll_profile_law(start->profile, LL_LAW_DRAFT_EAGLE3_TARGETS));
    LL_EACH (word, words)
        if (ll_matches_any(start->arena, start->shape->text_model_type, ll_format(start->arena, "*%s*", *word)))
            return true;
    return !words.count;
}

static void check_release(ll_startup *start, const ll_drafter *draft)
{
    const char *release = ll_profile_release(start->profile), *architecture = draft->shape.architecture;
    if (draft->method == LL_DRAFT_WHOLE_MODEL && has_feature(start, "no-whole-models"))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE,
                         "vLLM %s cannot use a whole model as a draft. Later releases can.", release);
    /* A plugin or the draft's own code may bring a class. */
    else if (draft->subject.is_draft_head && *architecture && !start->subject->installed &&
             !ll_law_has(ll_profile_law(start->profile, LL_LAW_ARCHITECTURES), architecture) &&
             !(json_object_get(draft->contents.config.root, "auto_map") &&
               ll_settings_get(&start->subject->options->given, "trust-remote-code")))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE, "vLLM %s has no class %s for the draft model %s.", release,
                         architecture, draft->name);
    else if (draft->method == LL_DRAFT_EAGLE3 && !takes_eagle3(start))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE, "vLLM %s has no EAGLE3 for the model type '%s'.", release,
                         start->shape->text_model_type);
}

/* Layers that keep a window and layers that keep everything fall into different groups. */
static void check_cache(ll_startup *start, const ll_drafter *draft)
{
    const ll_vllm_options *own = ll_vllm_of(start->subject->options);
    if (draft->method == LL_DRAFT_WHOLE_MODEL && has_feature(start, "one-cache-group") && draft->shape.understood &&
        ll_shape_has(&draft->shape, LL_MIXER_FULL) && ll_shape_has(&draft->shape, LL_MIXER_SLIDING) &&
        own->disable_hybrid_cache != LL_SWITCH_ON && own->disable_sliding_window != LL_SWITCH_ON &&
        !has_feature(start, "no-whole-models") &&
        !ll_settings_get(&start->subject->options->given, "kv-transfer-config"))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE,
                         "The draft model %s mixes sliding-window and full attention, and vLLM %s needs its layers to "
                         "cache alike. --disable-hybrid-kv-cache-manager makes them so.",
                         draft->name, ll_profile_release(start->profile));
}

static void check_sizes(ll_startup *start, const ll_drafter *draft)
{
    const ll_shape *own = &draft->shape, *target = start->shape;
    uint64_t reads = ll_shape_count(own, "target_hidden_size", own->hidden);
    if (draft->method == LL_DRAFT_WHOLE_MODEL && own->vocabulary && target->vocabulary &&
        own->vocabulary != target->vocabulary && has_feature(start, "same-vocabulary") &&
        !ll_config_is_on(setting(start, "use_heterogeneous_vocab")))
        ll_startup_fails(
            start, LL_WARN_DRAFT_UNUSABLE,
            "The draft model %s has a vocabulary of %s tokens and the model has %s. vLLM needs them equal.",
            draft->name, ll_count_text(start->arena, own->vocabulary), ll_count_text(start->arena, target->vocabulary));
    /* Hyper-connections make a model's states several times as wide. */
    if (draft->method != LL_DRAFT_WHOLE_MODEL && reads && target->hidden && reads != target->hidden &&
        !ll_shape_count(target, "hc_mult", 0))
        ll_startup_fails_on_gpu(
            start, LL_WARN_DRAFT_UNUSABLE,
            ll_format(start->arena,
                      "The draft model %s reads hidden states of size %s, and the model's are %s. It was made for "
                      "another model, and vLLM fails at the start or on the first request.",
                      draft->name, ll_count_text(start->arena, reads), ll_count_text(start->arena, target->hidden)));
}

/* Other kinds of draft, and the speculators format, may state a number themselves. */
static bool lacks_tokens(const ll_options *options, const ll_drafter *draft)
{
    return !json_object_get(ll_vllm_of(options)->speculative_config, "num_speculative_tokens") &&
           !json_object_get(ll_vllm_of(options)->speculative_config, "num-speculative-tokens") &&
           (draft->method == LL_DRAFT_WHOLE_MODEL || draft->method == LL_DRAFT_EAGLE ||
            draft->method == LL_DRAFT_EAGLE3) &&
           !ll_config_value(&draft->contents.config, "n_predict speculators_model_type");
}

static void check_settings(ll_startup *start, const ll_drafter *draft)
{
    if (lacks_tokens(start->subject->options, draft))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE,
                         "--speculative-config must give num_speculative_tokens for the draft model %s.", draft->name);
    uint64_t tp = start->split.tp, asked = ll_or(ll_config_number(setting(start, "draft_tensor_parallel_size")), tp);
    bool same = draft->method == LL_DRAFT_WHOLE_MODEL && has_feature(start, "same-tp");
    if (asked != tp && (asked != 1 || same))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE,
                         "draft_tensor_parallel_size is %" PRIu64 ", and must be %sthe model's tp, %" PRIu64 ".", asked,
                         same ? "" : "1 or ", tp);
    ll_maybe length = ll_config_number(setting(start, "max_model_len"));
    if (!length.known)
        return;
    ll_startup own = ll_drafter_startup(start);
    ll_startup_length(&own);
    bool by_draft = own.limit.known && own.limit.value < start->context && draft->method != LL_DRAFT_MEDUSA &&
                    !ll_startup_variable(start, "VLLM_ALLOW_LONG_MAX_MODEL_LEN", false);
    uint64_t most = by_draft ? own.limit.value : start->context;
    if (length.value > most)
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE, "max_model_len in --speculative-config, %s, is above %s, %s.",
                         ll_count_text(start->arena, length.value),
                         by_draft ? "the draft model's limit" : "the context", ll_count_text(start->arena, most));
}

/* The draft's layers are built in the target's tp group, whatever draft_tensor_parallel_size says. */
static ll_status check_layers(ll_trial *trial, const ll_drafter *draft)
{
    ll_startup *start = &trial->start, own = ll_drafter_startup(start);
    ll_deployment deployment = trial->deployment;
    ll_placement cuts = {0};
    ll_startup_heads(&own);
    if (draft->method == LL_DRAFT_WHOLE_MODEL)
        ll_startup__method(&own, (ll_basis){0});
    deployment.split = own.split;
    deployment.method = own.method;
    /* Which method loads a quantized head depends on the release and on the target. */
    if (draft->method == LL_DRAFT_WHOLE_MODEL ||
        (draft->subject.is_draft_head && draft->contents.quant.method == LL_METHOD_NONE))
        LL_TRY(ll_check_cuts(&cuts, start->arena, trial->model->draft, &deployment));
    LL_EACH (cause, cuts.causes)
        ll_startup_refuse(&own, cause->code, trial->model->draft->basis, NULL, "%s", cause->text);
    LL_EACH (obstacle, own.obstacles)
        ll_startup_refuse(start, obstacle->cause.code, obstacle->basis, NULL, "In the draft model: %s",
                          obstacle->cause.text);
    return LL_OK;
}

static void check_pipeline(ll_startup *start, const ll_drafter *draft)
{
    ll_basis basis = {0};
    if (start->split.pp > 1 && ll_law_yes(ll_profile_consult(&basis, start->profile, LL_LAW_SPLIT_DRAFT_PIPELINE)) &&
        ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_ARCHITECTURES_WITHOUT_PP),
                   draft->shape.architecture))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "drop --speculative-config",
                          "The draft model cannot run with pipeline stages in vLLM %s.",
                          ll_profile_release(start->profile));
    else if (start->split.pp > 1 && ll_drafter_is_staged(draft, start->profile) &&
             !has_feature(start, "no-whole-models"))
        ll_startup_fails(start, LL_WARN_DRAFT_UNUSABLE,
                         "With pipeline stages, vLLM %s builds only the last layers of the draft model %s, and fails "
                         "when it first runs them. Use tensor parallelism, or a newer release.",
                         ll_profile_release(start->profile), draft->name);
}

ll_status ll_trial_check_draft(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    const ll_drafter *draft = start->subject->drafter;
    if (!draft)
        return LL_OK;
    check_release(start, draft);
    check_cache(start, draft);
    check_sizes(start, draft);
    check_settings(start, draft);
    if (!trial->model->draft || draft->method == LL_DRAFT_MEDUSA)
        return LL_OK;
    check_pipeline(start, draft);
    return check_layers(trial, draft);
}

void ll_offer_draft_repairs(ll_remedies *out, ll_arena *arena, const ll_model *model)
{
    static const char *const keys[] = {"draft_tensor_parallel_size", "max_model_len"};
    json_t *config = json_copy(ll_vllm_of(model->subject.options)->speculative_config);
    bool changed = lacks_tokens(model->subject.options, model->subject.drafter);
    if (changed)
        json_object_set_new(config, "num_speculative_tokens", json_integer(USUAL_TOKENS));
    for (size_t i = 0; i < LL_COUNT(keys); i++)
        changed |= json_object_del(config, keys[i]) == 0;
    ll_remedy remedy = {.kind = LL_REMEDY_REPAIR};
    if (changed) {
        LL_PUSH(arena, remedy.flags, (ll_setting){"speculative-config", ll_setting_json_text(arena, config)});
        LL_PUSH(arena, *out, remedy);
    }
    json_decref(config);
    if (model->draft && ll_shape_has(model->draft->shape, LL_MIXER_SLIDING)) {
        ll_remedy alike = {LL_REMEDY_REPAIR,
                           .gives_up = "Sliding-window layers keep the whole context, which takes more KV cache."};
        LL_PUSH(arena, alike.flags, (ll_setting){"disable-hybrid-kv-cache-manager", "true"});
        LL_PUSH(arena, *out, alike);
    }
}
