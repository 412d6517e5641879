#include "rules/engine/vllm/effects.h"

#include "rules/engine/inert.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"
#include "rules/engine/vllm/startup.h"
#include "rules/engine/vllm/trial.h"

#include <stdio.h>
#include <string.h>

static const char *const SCOPE_NAMES[LL_SCOPE_COUNT] = {"topology", "tensors", "blocks", "kernels",
                                                        "length",   "weights", "cache"};

#define EVERY_SCOPE "topology,tensors,blocks,kernels,length,weights"

enum {
    LONGEST_NAME = 128
};

/* The entry for the name itself, else for its longest prefix that ends in a separator. */
static const char *listed_effect(const ll_profiles *profiles, ll_law_id list, const char *name)
{
    ll_law law = ll_profile_law(ll_profiles_newest(profiles), list);
    char key[LONGEST_NAME + 1];
    snprintf(key, LONGEST_NAME, "%s", name);
    const char *effect = ll_law_get(law, key);
    for (size_t end = strlen(key); end > 0 && !effect; end--) {
        if (key[end - 1] == '-' || key[end - 1] == '_') {
            memcpy(key + end, "*", sizeof "*");
            effect = ll_law_get(law, key);
        }
    }
    return effect;
}

static const char *flag_effect(ll_arena *arena, const ll_profiles *profiles, const char *name)
{
    const char *effect = listed_effect(profiles, LL_LAW_OPTIONS_FLAGS, name);
    if (!effect)
        effect = listed_effect(profiles, LL_LAW_OPTIONS_FLAGS, ll_copy(arena, name, strcspn(name, ".")));
    return effect ? effect : "unknown," EVERY_SCOPE;
}

static const char *variable_effect(const ll_profiles *profiles, const char *name)
{
    if (!ll_starts_with(name, "VLLM_"))
        return "harmless";
    const char *effect = listed_effect(profiles, LL_LAW_OPTIONS_VARIABLES, name);
    return effect ? effect : "unknown,tensors,blocks,kernels,weights";
}

const char *ll_flag_arity(const ll_profiles *profiles, const char *name)
{
    const char *arity = NULL;
    for (size_t i = ll_profiles_count(profiles); i > 0 && !arity; i--)
        arity = ll_law_get(ll_profile_law(ll_profiles_at(profiles, i - 1), LL_LAW_FLAGS), name);
    return arity;
}

ll_strings ll_flag_names(ll_arena *arena, const ll_profiles *profiles)
{
    ll_law newest = ll_profile_law(ll_profiles_newest(profiles), LL_LAW_FLAGS);
    ll_strings ever = ll_law_keys_ever(newest), names = {0}, gone = {0};
    LL_EACH (flag, ever) {
        if (ll_law_has(newest, *flag))
            LL_PUSH(arena, names, *flag);
        else
            LL_PUSH(arena, gone, *flag);
    }
    LL_EACH (flag, gone)
        LL_PUSH(arena, names, *flag);
    return names;
}

/* Values are left out of the text, because an unknown option's may be a secret. */
static void apply(ll_effects *effects, ll_arena *arena, const char *option, const char *effect)
{
    static const char *const subjects[LL_SCOPE_COUNT] = {"the parallel sizes", "how tensors split",
                                                         "block alignment",    "dtype and quantization support",
                                                         "the context limit",  "memory",
                                                         "the cache"};
    ll_strings scopes = ll_split(arena, effect, ","), voided = {0};
    for (size_t i = 0; i < LL_SCOPE_COUNT; i++) {
        if (ll_strings_have(&scopes, SCOPE_NAMES[i])) {
            effects->voided_by[i] = option;
            LL_PUSH(arena, voided, subjects[i]);
        }
    }
    if (!effects->voided_by[LL_SCOPE_CACHE])
        effects->voided_by[LL_SCOPE_CACHE] = effects->voided_by[LL_SCOPE_WEIGHTS];
    if (ll_strings_have(&scopes, "weights") && ll_strings_have(&scopes, "tensors") && ll_starts_with(option, "--"))
        effects->hides_memory = option;
    effects->chooses_kernels |= ll_strings_have(&scopes, "repacks") ||
                                (ll_strings_have(&scopes, "blocks") && !ll_strings_have(&scopes, "unknown"));
    if (ll_strings_have(&scopes, "adds"))
        ll_warn(&effects->warnings, arena, LL_WARN_OPTION_NOT_MODELLED,
                "%s takes more memory, which the figures count roughly or not at all.%s%s%s", option,
                voided.count ? " It may also affect these, so problems with them are only warnings: " : "",
                ll_join(arena, &voided, "; "), voided.count ? "." : "");
    else if (voided.count)
        ll_warn(&effects->warnings, arena, LL_WARN_OPTION_NOT_MODELLED,
                "Loadline does not know the effect of %s, so the figures leave it out. It may affect these, so "
                "problems with them are only warnings: %s.",
                option, ll_join(arena, &voided, "; "));
}

static const char *speculation_method(const ll_options *options)
{
    return json_string_value(json_object_get(ll_vllm_of(options)->speculative_config, "method"));
}

bool ll_speculates_with_mtp(const ll_options *options)
{
    const char *method = speculation_method(options);
    return method && ll_ends_with(method, "mtp") &&
           !json_is_string(json_object_get(ll_vllm_of(options)->speculative_config, "model")) &&
           !json_is_string(json_object_get(ll_vllm_of(options)->speculative_config, "quantization"));
}

uint64_t ll_draft_tokens(const ll_options *options)
{
    json_int_t tokens =
        json_integer_value(json_object_get(ll_vllm_of(options)->speculative_config, "num_speculative_tokens"));
    return tokens > 0 ? (uint64_t)tokens : ll_speculates_with_mtp(options);
}

bool ll_speculates_with_model(const ll_options *options)
{
    const char *method = speculation_method(options);
    const char *model = json_string_value(json_object_get(ll_vllm_of(options)->speculative_config, "model"));
    if (!method)
        return ll_vllm_of(options)->speculative_config && !LL_IS_AMONG(model, "ngram", "[ngram]");
    return !ll_speculates_with_mtp(options) && !ll_starts_with(method, "ngram") && !ll_equal(method, "suffix");
}

/* That connector keeps a request's cache on the host. All others only copy from the device's. */
static bool keeps_cache_on_host(const ll_options *options)
{
    LL_EACH (flag, options->given)
        if (ll_starts_with(flag->name, "kv-transfer-config") && strstr(flag->value, "HiSparse"))
            return true;
    return false;
}

/* Flags that the laws cover, with a value that they do not. */
static void apply_values(ll_effects *effects, ll_arena *arena, const ll_profiles *profiles, const ll_options *options)
{
    ll_law loaders = ll_profile_law(ll_profiles_newest(profiles), LL_LAW_OPTIONS_PLAIN_LOADERS);
    if (options->load_format && !ll_law_has(loaders, options->load_format))
        apply(effects, arena, ll_format(arena, "--load-format %s", options->load_format),
              "tensors,blocks,kernels,weights");
    /* Dummy weights take their sizes from the config, and not from the files. */
    if (ll_equal(options->load_format, "dummy") && options->hf_overrides)
        apply(effects, arena, "--load-format dummy with --hf-overrides", "tensors,blocks,weights");
    const char *format = ll_settings_get(&options->given, "config-format");
    if (format && !ll_law_has(ll_profile_law(ll_profiles_newest(profiles), LL_LAW_OPTIONS_CONFIG_FORMATS), format))
        apply(effects, arena, ll_format(arena, "--config-format %s", format), EVERY_SCOPE);
    LL_EACH (flag, options->given)
        if (!ll_runner_flag_meaning(profiles, flag))
            apply(effects, arena, ll_format(arena, "--%s %s", flag->name, flag->value),
                  "tensors,kernels,length,weights");
    if (keeps_cache_on_host(options))
        apply(effects, arena, "HiSparseConnector", "cache");
    if (options->model_impl && !ll_equal(options->model_impl, "auto") && !ll_equal(options->model_impl, "vllm"))
        apply(effects, arena, ll_format(arena, "--model-impl %s", options->model_impl), EVERY_SCOPE);
    if (ll_vllm_of(options)->blocks_override.known)
        apply(effects, arena, "--num-gpu-blocks-override", "weights");
}

/* A flag that is given as a JSON object has the effect of the first key that is not harmless. */
static const char *setting_effect(ll_arena *arena, const ll_profiles *profiles, const ll_setting *flag)
{
    json_t *object = flag->value[0] == '{' ? json_loads(flag->value, 0, NULL) : NULL;
    const char *effect = json_object_size(object) ? "harmless" : flag_effect(arena, profiles, flag->name);
    for (void *at = json_object_iter(object); at && ll_equal(effect, "harmless");
         at = json_object_iter_next(object, at))
        effect = flag_effect(arena, profiles, ll_format(arena, "%s.%s", flag->name, json_object_iter_key(at)));
    json_decref(object);
    return effect;
}

ll_effects ll_effects_of(ll_arena *arena, const ll_profiles *profiles, const ll_options *options)
{
    ll_effects effects = {0};
    LL_EACH (flag, options->given) {
        bool switched_off = ll_starts_with(flag->name, "enable-") && ll_equal(flag->value, "false");
        if (!switched_off && !ll_vllm_has_field(arena, flag->name))
            apply(&effects, arena, ll_format(arena, "--%s", flag->name), setting_effect(arena, profiles, flag));
    }
    LL_EACH (variable, options->env)
        apply(&effects, arena, variable->name, variable_effect(profiles, variable->name));
    apply_values(&effects, arena, profiles, options);
    return effects;
}

void ll_effects_add_method(ll_effects *effects, ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                           const ll_quant *quant)
{
    const char *asked = options->quantization;
    if (asked && quant->method != LL_METHOD_NONE && !ll_equal(asked, quant->name) &&
        !ll_law_has(ll_profile_law(ll_profiles_newest(profiles), LL_LAW_OPTIONS_PLAIN_METHODS), asked))
        apply(effects, arena, ll_format(arena, "--quantization %s on a quantized checkpoint", asked),
              "blocks,kernels,weights");
}

bool ll_release_takes_flag(ll_profile profile, const char *name)
{
    ll_law flags = ll_profile_law(profile, LL_LAW_FLAGS);
    /* -O3 was a compilation config before it had a flag of its own. */
    if (!flags.binds || ll_law_has(flags, name) || ll_equal(name, "optimization-level"))
        return true;
    ll_strings known = ll_law_keys_ever(flags);
    LL_EACH (flag, known)
        if (ll_starts_with(*flag, name) && ll_law_has(flags, *flag))
            return true;
    return false;
}

static bool may_take_flag(ll_profile profile, const char *name)
{
    size_t last = ll_min(profile.index + 1, ll_profiles_count(profile.all) - 1);
    for (size_t i = profile.index ? profile.index - 1 : 0; i <= last; i++)
        if (ll_release_takes_flag(ll_profiles_at(profile.all, i), name))
            return true;
    return !ll_flag_arity(profile.all, name);
}

void ll_warn_of_absent_flags(ll_warnings *warnings, ll_arena *arena, ll_profile profile, const ll_options *options,
                             ll_release_choice choice)
{
    LL_EACH (flag, options->given) {
        const char *name = ll_copy(arena, flag->name, strcspn(flag->name, "."));
        if (ll_vllm_of(options)->utilization_by_alias && ll_equal(name, "gpu-memory-utilization"))
            name = LL_UTILIZATION_ALIAS;
        if (ll_flag_lacks_number(arena, profile.all, options->server, flag))
            ll_warn_against(warnings, arena, LL_WARN_FLAG_VALUE_INVALID,
                            "vLLM exits on --%s %s: it takes a whole number.", name, flag->value);
        if (choice == LL_RELEASE_UNKNOWN ||
            (choice == LL_RELEASE_NEARBY ? may_take_flag(profile, name) : ll_release_takes_flag(profile, name)))
            continue;
        bool elsewhere = ll_flag_arity(profile.all, name) != NULL;
        const char *meant = ll_flag_meant(profile, options, flag);
        const char *text = ll_format(arena, "vLLM %s has no --%s%s, and exits on a flag that it does not know.%s",
                                     ll_profile_release(profile), name, elsewhere ? " (other releases do)" : "",
                                     elsewhere && choice == LL_RELEASE_GUESSED
                                         ? " If you run another release, name it with --runtime vllm@VERSION."
                                     : meant ? ll_format(arena, " Did you mean --%s?", meant)
                                             : "");
        /* A record has the flag under its other name, so it may be of a command that used that one. */
        LL_PUSH(arena, *warnings, (ll_warning){LL_WARN_FLAG_ABSENT, text, true, ll_equal(name, LL_UTILIZATION_ALIAS)});
    }
}
