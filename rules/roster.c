#include "rules/roster.h"

#include "base/text.h"

#include <string.h>

static bool has_prefix(const ll_roster *roster, const char *prefix)
{
    LL_EACH (name, roster->names)
        if (ll_starts_with(*name, prefix))
            return true;
    return false;
}

/* vLLM takes the first of a config's architectures that it has. */
static bool has_architecture(const ll_roster *roster, const char *first, const ll_config *config)
{
    const json_t *listed = json_object_get(config->root, "architectures");
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (ll_strings_have(&roster->names, json_string_value(json_array_get(listed, i))))
            return true;
    return ll_strings_have(&roster->names, first);
}

/* vLLM serves XForSequenceClassification with XForCausalLM's code, and so on for the other tasks. */
static bool has_relative(ll_arena *arena, const ll_roster *roster, const char *architecture)
{
    static const char *const tasks[] = {"For", "Model", "LMHeadModel", "ChatModel", "EmbeddingModel", "RewardModel"};
    for (size_t i = 0; i < LL_COUNT(tasks); i++) {
        for (const char *at = architecture; (at = strstr(at, tasks[i])); at++) {
            const char *stem = ll_copy(arena, architecture, (size_t)(at - architecture));
            for (size_t other = 0; other < LL_COUNT(tasks); other++)
                if (has_prefix(roster, ll_format(arena, "%s%s", stem, tasks[other])))
                    return true;
        }
    }
    return false;
}

static const char *fallback_for(ll_arena *arena, const ll_roster *roster, const char *architecture,
                                const ll_options *options)
{
    const char *chosen = options->model_impl;
    if (chosen && strcasecmp(chosen, "auto") != 0 && strcasecmp(chosen, "vllm") != 0)
        return ll_format(arena, "--model-impl %s does not need it", chosen);
    if ((!chosen || strcasecmp(chosen, "auto") == 0) && has_prefix(roster, "Transformers"))
        return "its Transformers backend may still run it";
    if (ll_settings_get(&options->given, "config-format") || ll_settings_get(&options->given, "hf-config-path") ||
        ll_settings_get(&options->env, "VLLM_PLUGINS"))
        return "the options may bring another config or another plug-in";
    return has_relative(arena, roster, architecture) ? "the same model is registered for another task" : NULL;
}

/* compressed-tensors lives in compressed_tensors/, and gptq in auto_gptq.py. */
static bool has_module(ll_arena *arena, const ll_roster *roster, const char *method)
{
    ll_strings words = ll_split(arena, method, "-");
    const char *module = ll_join(arena, &words, "_");
    return ll_strings_have(&roster->names, module) ||
           ll_strings_have(&roster->names, ll_format(arena, "auto_%s", module));
}

ll_reading ll_roster_read(ll_arena *arena, const ll_roster *roster, const char *of, const ll_config *config,
                          const ll_options *options)
{
    bool architecture = roster->question == LL_Q_ARCHITECTURE_REGISTERED;
    bool listed = architecture                                   ? has_architecture(roster, of, config)
                  : roster->question == LL_Q_MODULE_FILE_PRESENT ? has_module(arena, roster, of)
                                                                 : ll_strings_have(&roster->names, of);
    const char *fallback = architecture && !listed ? fallback_for(arena, roster, of, options) : NULL;
    return (ll_reading){
        .question = roster->question,
        .outcome = listed ? LL_YES : LL_NO,
        .runtime = roster->runtime,
        .of = of,
        .fallback = fallback != NULL,
        .detail = ll_format(arena, "%samong the %zu that it lists%s%s", listed ? "" : "not ", roster->names.count,
                            fallback ? "; " : "", fallback ? fallback : ""),
        .strength = LL_MEASURED,
        .record = roster->record,
    };
}
