#include "rules/engine/vllm/runner.h"

#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/startup.h"

#include <fnmatch.h>
#include <string.h>

static const char *companion(const ll_engine_subject *subject, const char *pattern)
{
    LL_EACH (file, subject->companions)
        if (fnmatch(pattern, file->name, 0) == 0)
            return file->name;
    return NULL;
}

const char *ll_runner_flag_meaning(const ll_profiles *profiles, const ll_setting *flag)
{
    static const struct {
        const char *flag;
        ll_law_id law;
    } lists[] = {
        {"runner", LL_LAW_OPTIONS_RUNNERS}, {"convert", LL_LAW_OPTIONS_CONVERSIONS}, {"task", LL_LAW_OPTIONS_TASKS}};
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        if (ll_equal(flag->name, lists[i].flag))
            return ll_law_get(ll_profile_law(ll_profiles_newest(profiles), lists[i].law), flag->value);
    return "";
}

/* The ending that makes a class one that pools, or NULL. */
static const char *pooling_suffix(const char *architecture)
{
    static const char *const suffixes[] = {"ForSequenceClassification",
                                           "ForTokenClassification",
                                           "ForTextEncoding",
                                           "ForRewardModeling",
                                           "ForRewardModel",
                                           "EmbeddingModel",
                                           "Model"};
    if (!architecture || ll_ends_with(architecture, "ChatModel") || ll_ends_with(architecture, "LMHeadModel"))
        return NULL;
    for (size_t i = 0; i < LL_COUNT(suffixes); i++)
        if (ll_ends_with(architecture, suffixes[i]))
            return suffixes[i];
    return NULL;
}

static bool is_registered(ll_profile profile, const char *architecture)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_ARCHITECTURES), architecture);
}

/* A registered name such as Qwen2Model only stands for the causal class, which generates unless told otherwise. */
static bool pools_by_name(ll_profile profile, const ll_engine_subject *subject)
{
    const char *stated = subject->config->architecture, *suffix = pooling_suffix(stated);
    return suffix && !subject->is_draft_head && (!ll_equal(suffix, "Model") || !is_registered(profile, stated));
}

const char *ll_runner_architecture(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject,
                                   const char *stated)
{
    static const char *const causal[] = {"ForCausalLM", "ForConditionalGeneration"};
    const char *suffix = pooling_suffix(stated);
    if (!suffix)
        return stated;
    /* Some of vLLM's own classes have such a name too, and other layers. */
    bool known = is_registered(profile, stated)
                     ? ll_law_has(ll_profile_law(profile, LL_LAW_POOLING_ALIASES), stated)
                     : ll_runner_of(&(ll_basis){0}, profile, subject) != LL_GENERATES &&
                           ll_law_has(ll_profile_law(profile, LL_LAW_POOLING_SUFFIXES), suffix);
    for (size_t i = 0; i < LL_COUNT(causal) && known; i++) {
        const char *twin = ll_format(arena, "%.*s%s", (int)(strlen(stated) - strlen(suffix)), stated, causal[i]);
        if (is_registered(profile, twin))
            return twin;
    }
    return stated;
}

ll_runner ll_runner_of(ll_basis *basis, ll_profile profile, const ll_engine_subject *subject)
{
    bool pools = false, generates = false;
    LL_EACH (flag, subject->options->given) {
        const char *meaning = ll_runner_flag_meaning(profile.all, flag);
        pools |= ll_equal(meaning, "pools");
        generates |= ll_equal(meaning, "generates");
    }
    pools |= !generates && pools_by_name(profile, subject);
    if (!pools && (generates || !companion(subject, "modules.json") ||
                   !ll_law_yes(ll_profile_consult(basis, profile, LL_LAW_POOLING_BY_MODULES))))
        return LL_GENERATES;
    ll_profile_consult(basis, profile, LL_LAW_POOLING_HEAD);
    return pools ? LL_POOLS : LL_POOLS_BY_FILE;
}

bool ll_runner_is_encoder(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape)
{
    return !ll_shape_flag(shape, "is_causal", true) && ll_runner_of(&(ll_basis){0}, profile, subject) != LL_GENERATES;
}

bool ll_runner_needs_whole_prompts(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject,
                                   const ll_shape *shape)
{
    LL_EACH (flag, subject->options->given)
        if (strstr(flag->name, "pooler-config") &&
            ll_matches_any(arena, ll_upper(arena, flag->value), "*MEAN* *CLS* *STEP*"))
            return ll_runner_of(&(ll_basis){0}, profile, subject) != LL_GENERATES;
    return ll_runner_is_encoder(profile, subject, shape);
}

const char *ll_runner_length_file(const ll_engine_subject *subject)
{
    return companion(subject, "sentence_*_config.json");
}

static bool needs_old_runner(ll_profile profile, const ll_engine_subject *subject)
{
    const ll_options *options = subject->options;
    const json_t *speculation = ll_vllm_of(options)->speculative_config;
    const char *method = json_string_value(json_object_get(speculation, "method"));
    LL_EACH (flag, options->given)
        if (LL_IS_AMONG(flag->name, "enable-dbo", "enable-prompt-embeds", "kv-sharing-fast-prefill",
                        "logits-processors") &&
            !ll_equal(flag->value, "false"))
            return true;
    return (method && !ll_speculates_with_mtp(options) &&
            !LL_IS_AMONG(method, "eagle", "eagle3", "dflash", "dspark")) ||
           ll_runner_of(&(ll_basis){0}, profile, subject) != LL_GENERATES;
}

bool ll_uses_new_runner(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape)
{
    const char *chosen = ll_settings_get(&subject->options->env, "VLLM_USE_V2_MODEL_RUNNER");
    ll_law models = ll_profile_law(profile, LL_LAW_BATCH_NEW_RUNNER);
    bool quantized = subject->quant->method != LL_METHOD_NONE || subject->options->quantization;
    if (chosen || ll_law_has(models, "all"))
        return !ll_equal(chosen, "0");
    return !needs_old_runner(profile, subject) &&
           ((ll_law_has(models, "dense") && !shape->experts && !shape->mamba.state && !shape->delta.kernel) ||
            (ll_law_has(models, shape->architecture) && (!quantized || ll_law_has(models, "quantized"))));
}

bool ll_runner_ignores_offload(ll_profile profile, const ll_engine_subject *subject, const ll_shape *shape)
{
    return ll_law_is(ll_profile_law(profile, LL_LAW_OFFLOAD_NEW_RUNNER), "no") &&
           ll_uses_new_runner(profile, subject, shape);
}
