/* Whether a release can read a model's config and tokenizer, and find a class for it. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/names.h"

#include <string.h>

#define TRUST "trust-remote-code"

static bool is_on(const ll_vllm_laws *engine, const char *flag)
{
    return ll_equal(ll_settings_get(&engine->subject.options->given, flag), "true");
}

/* Whether the config's auto_map names a class of the checkpoint's own code. */
static bool brings_class(const ll_vllm_laws *engine, const char *prefix)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(engine->subject.config->root, "auto_map"), key, value)
        if (ll_starts_with(key, prefix))
            return true;
    return false;
}

static bool reads_other_config(const ll_vllm_laws *engine)
{
    const ll_settings *given = &engine->subject.options->given;
    const char *format = ll_settings_get(given, "config-format");
    if (ll_settings_get(given, "hf-config-path") || json_object_get(engine->subject.config->root, "speculators_config"))
        return true;
    return format && !ll_equal(format, "auto") ? !ll_equal(format, "hf") : ll_has_native_copy(&engine->subject);
}

/* An installed runtime may have any later transformers. */
static ll_law library_of(const ll_vllm_laws *engine, ll_profile profile)
{
    ll_law own = ll_profile_law(profile, LL_LAW_CONFIG_LIBRARY_TYPES);
    return engine->subject.installed && !ll_law_has(own, engine->shape.model_type)
               ? ll_profile_law(ll_profiles_newest(engine->profiles), LL_LAW_CONFIG_LIBRARY_TYPES)
               : own;
}

static bool reads_type(const ll_vllm_laws *engine, ll_profile profile)
{
    ll_law own = ll_profile_law(profile, LL_LAW_CONFIG_OWN_TYPES), library = library_of(engine, profile);
    const char *type = engine->shape.model_type;
    return !own.binds || !library.binds || ll_law_has(own, type) || ll_law_has(library, type);
}

/* The nearest release for which it holds, later ones first, as a sentence that ends in `what`; or "". */
static const char *other_release(const ll_vllm_laws *engine, ll_profile profile,
                                 bool (*holds)(const ll_vllm_laws *, ll_profile), const char *what)
{
    for (ll_profile later = profile; ++later.index < ll_profiles_count(profile.all);)
        if (holds(engine, later))
            return ll_format(engine->arena, " vLLM %s is the first release that %s.", ll_profile_release(later), what);
    for (ll_profile earlier = profile; earlier.index-- > 0;)
        if (holds(engine, earlier))
            return ll_format(engine->arena, " vLLM %s is the last release that %s.", ll_profile_release(earlier), what);
    return "";
}

/* vLLM tries each of the config's architectures, and each under the endings of other tasks. */
static bool registers_relative(const ll_vllm_laws *engine, ll_profile profile)
{
    ll_arena *arena = engine->arena;
    ll_law registry = ll_profile_law(profile, LL_LAW_ARCHITECTURES);
    ll_strings endings = ll_law_keys_ever(ll_profile_law(profile, LL_LAW_ARCHITECTURES_ENDINGS));
    json_t *listed = json_object_get(engine->subject.config->root, "architectures");
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const char *name = json_string_value(json_array_get(listed, i));
        if (!name || ll_law_has(registry, name))
            return true;
        LL_EACH (ending, endings) {
            if (!ll_ends_with(name, *ending))
                continue;
            const char *stem = ll_copy(arena, name, strlen(name) - strlen(*ending));
            LL_EACH (other, endings)
                if (ll_law_has(registry, ll_format(arena, "%s%s", stem, *other)))
                    return true;
        }
    }
    return false;
}

/* Why the Transformers fallback should not serve it either, or NULL. */
static const char *without_fallback(const ll_vllm_laws *engine, ll_profile profile, bool registered_elsewhere)
{
    const char *type = engine->shape.model_type, *implementation = engine->subject.options->model_impl;
    if (ll_vllm_may_have_plugins(engine) || reads_other_config(engine) || registers_relative(engine, profile) ||
        !*type || ll_law_has(ll_profile_law(profile, LL_LAW_CONFIG_OWN_TYPES), type))
        return NULL;
    if (implementation && !LL_IS_AMONG(implementation, "auto", "transformers"))
        return ll_equal(implementation, "vllm") ? "--model-impl vllm rules out its Transformers fallback" : NULL;
    const char *in_library = ll_law_get(library_of(engine, profile), type);
    ll_law demand = ll_profile_law(profile, LL_LAW_ARCHITECTURES_FALLBACK);
    if (in_library && !(*in_library && demand.binds && ll_law_is(demand, "declared")))
        return NULL;
    if (!brings_class(engine, "AutoModel"))
        return in_library ? "the class in Transformers does not take vLLM's attention"
                          : "the Transformers that it came with has none either";
    /* That code is not read. A model that needed a class of vLLM's own was seldom written for the fallback. */
    return registered_elsewhere ? "the checkpoint's own code is unlikely to suit its Transformers fallback" : NULL;
}

void ll_warn_of_unregistered(ll_vllm_laws *engine, ll_profile profile)
{
    const char *elsewhere = other_release(engine, profile, ll_vllm_registers, "has one");
    const char *why = without_fallback(engine, profile, *elsewhere);
    const char *text = ll_format(engine->arena, "vLLM %s has no model class for '%s', %s%s.%s",
                                 ll_profile_release(profile), engine->shape.architecture, why ? "and " : "",
                                 why ? why : "so only its Transformers fallback or a plugin could serve it", elsewhere);
    LL_PUSH(engine->arena, engine->common.warnings,
            (ll_warning){LL_WARN_ARCHITECTURE_UNREGISTERED, text, .would_refuse = why != NULL});
}

/* Whether the checkpoint has a tokenizer's code, and no vocabulary that Transformers could read without it. */
static bool only_own_code_tokenizes(const ll_vllm_laws *engine)
{
    const ll_settings *given = &engine->subject.options->given;
    const char *mode = ll_settings_get(given, "tokenizer-mode");
    bool has_code = false;
    if (ll_settings_get(given, "tokenizer") || (mode && !LL_IS_AMONG(mode, "auto", "hf", "slow")) ||
        is_on(engine, "skip-tokenizer-init") || is_on(engine, "tokens-only"))
        return false;
    LL_EACH (file, engine->subject.companions) {
        if (ll_matches_any(engine->arena, file->name, "tokenizer.json tokenizer.model* s*piece*.model vocab* tekken*"))
            return false;
        has_code |= ll_matches_any(engine->arena, file->name, "tokenization_*.py");
    }
    return has_code;
}

typedef enum {
    ALL_READ,
    CONFIG_UNREAD,
    TOKENIZER_UNREAD,
} unread_file;

/* Without the checkpoint's own code, in every release that the runtime may be. */
static unread_file find_unread(const ll_vllm_laws *engine)
{
    bool config = true, library = false;
    if (engine->possible.beyond || !*engine->shape.model_type || reads_other_config(engine))
        return ALL_READ;
    for (size_t i = engine->possible.first; i <= engine->possible.last; i++) {
        ll_profile profile = ll_profiles_at(engine->profiles, i);
        config &= !reads_type(engine, profile);
        library |= ll_law_has(library_of(engine, profile), engine->shape.model_type);
    }
    return config ? CONFIG_UNREAD : !library && only_own_code_tokenizes(engine) ? TOKENIZER_UNREAD : ALL_READ;
}

static bool lacks_trust(const ll_vllm_laws *engine, unread_file unread)
{
    return !is_on(engine, TRUST) &&
           (unread == TOKENIZER_UNREAD || (unread == CONFIG_UNREAD && brings_class(engine, "AutoConfig")));
}

const char *ll_vllm_needed_switch(const ll_engine *opened)
{
    return lacks_trust(opened->own, find_unread(opened->own)) ? TRUST : NULL;
}

void ll_warn_of_unread_files(ll_vllm_laws *engine)
{
    ll_arena *arena = engine->arena;
    const char *release = ll_profile_release(engine->nearest), *type = engine->shape.model_type;
    unread_file unread = find_unread(engine);
    bool sure = !ll_vllm_may_have_plugins(engine);
    if (unread == ALL_READ)
        return;
    const char *elsewhere =
        unread == CONFIG_UNREAD ? other_release(engine, engine->nearest, reads_type, "knows it") : "";
    if (lacks_trust(engine, unread)) {
        const char *what = unread == CONFIG_UNREAD ? ll_format(arena, "the model type '%s'", type) : "this tokenizer";
        const char *text = ll_format(arena, "vLLM %s reads %s only with the checkpoint's own code, so it needs --%s.%s",
                                     release, what, TRUST, elsewhere);
        LL_PUSH(arena, engine->common.warnings, (ll_warning){LL_WARN_REMOTE_CODE_NEEDED, text, .would_refuse = sure});
    } else if (unread == CONFIG_UNREAD && !brings_class(engine, "AutoConfig") && engine->possible.is_stock) {
        const char *text =
            ll_format(arena,
                      "Neither vLLM %s nor the Transformers that it came with knows the model type '%s', "
                      "so the config cannot be read unless a newer Transformers is installed.%s",
                      release, type, elsewhere);
        LL_PUSH(arena, engine->common.warnings, (ll_warning){LL_WARN_CONFIG_TYPE_UNKNOWN, text, .would_refuse = sure});
    }
}
