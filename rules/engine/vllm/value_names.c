/* Parsers, and other flags with a closed set of values. */
#include "rules/engine/values.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/names.h"

#include <string.h>

#define TOOL_PARSER "tool-call-parser"
#define REASONING_PARSER "reasoning-parser"
#define SPECULATION_METHOD "speculative-config.method"

enum {
    MOST_TYPOS = 2,
    LETTERS_PER_TYPO = 5,
    MOST_LISTED = 12,
};

static ll_strings keys_if_bound(ll_arena *arena, ll_law law)
{
    return law.binds ? ll_law_keys(arena, law) : (ll_strings){0};
}

/* Empty where any value may do. */
static ll_strings values_of(ll_arena *arena, ll_profile profile, const char *flag)
{
    if (ll_equal(flag, TOOL_PARSER))
        return keys_if_bound(arena, ll_profile_law(profile, LL_LAW_PARSERS_TOOL));
    if (ll_equal(flag, REASONING_PARSER))
        return keys_if_bound(arena, ll_profile_law(profile, LL_LAW_PARSERS_REASONING));
    if (ll_equal(flag, SPECULATION_METHOD))
        return keys_if_bound(arena, ll_profile_law(profile, LL_LAW_SPECULATION_METHODS));
    const char *listed = ll_law_get(ll_profile_law(profile, LL_LAW_FLAGS_CHOICES), flag);
    return listed ? ll_split(arena, listed, ",") : (ll_strings){0};
}

/* Only the Python API server checks a tool parser, and only if it is to choose tools. */
static bool is_checked(ll_arena *arena, const ll_options *options, const char *flag)
{
    bool tool = ll_equal(flag, TOOL_PARSER);
    if (!tool && !ll_equal(flag, REASONING_PARSER))
        return true;
    LL_EACH (variable, options->env)
        if (ll_matches_any(arena, variable->name, "VLLM_*RUST*FRONTEND*"))
            return false;
    LL_EACH (other, options->given)
        if (ll_matches_any(arena, other->name, "*-parser-plugin headless grpc skip-tokenizer-init tokens-only") &&
            !ll_equal(other->value, "false"))
            return false;
    if (ll_vllm_given(arena, options, "structured-outputs-config.reasoning_parser_plugin"))
        return false;
    return !tool || ll_equal(ll_settings_get(&options->given, "enable-auto-tool-choice"), "true");
}

bool ll_value_is_unknown(ll_arena *arena, ll_profile profile, const ll_options *options, const char *flag)
{
    const char *value = ll_vllm_given(arena, options, flag);
    ll_strings known = values_of(arena, profile, flag);
    return known.count && value && !ll_strings_have(&known, value) && is_checked(arena, options, flag) &&
           (*value || !ll_equal(flag, REASONING_PARSER));
}

const char *ll_unknown_key(ll_arena *arena, ll_profile profile, const ll_setting *flag)
{
    ll_law known = ll_profile_law(profile, LL_LAW_FLAGS_KEYS);
    ll_strings path = ll_split(arena, flag->name, "."), keys = {0};
    json_t *object = NULL;
    if (!known.binds || !path.count || !ll_law_has(known, path.items[0]))
        return NULL;
    if (path.count > 1)
        LL_PUSH(arena, keys, path.items[1]);
    else if (ll_value_object(&object, arena, NULL, flag->value) == LL_OK)
        for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
            LL_PUSH(arena, keys, json_object_iter_key(at));
    /* A final + appends to a list. */
    LL_EACH (key, keys)
        if (!ll_ends_with(*key, "+") &&
            !ll_law_has(known, ll_format(arena, "%s.%s", path.items[0], ll_swap(arena, *key, '-', '_'))))
            return *key;
    return NULL;
}

static const char *digits_of(ll_arena *arena, const char *text)
{
    ll_buffer digits = {.arena = arena};
    for (; *text; text++)
        if (*text >= '0' && *text <= '9')
            ll_buffer_add(&digits, text, 1);
    return ll_buffer_text(&digits);
}

const char *ll_value_meant(ll_arena *arena, ll_profile profile, const char *flag, const char *value)
{
    for (size_t i = 0; i < ll_profiles_count(profile.all); i++) {
        ll_strings other = values_of(arena, ll_profiles_at(profile.all, i), flag);
        if (ll_strings_have(&other, value))
            return NULL;
    }
    ll_strings known = values_of(arena, profile, flag);
    const char *typed = ll_swap(arena, ll_lower(arena, value), '-', '_'), *meant = NULL;
    size_t most = ll_min(MOST_TYPOS, strlen(value) / LETTERS_PER_TYPO), found = 0;
    LL_EACH (name, known) {
        size_t distance = ll_edit_distance(typed, ll_swap(arena, ll_lower(arena, *name), '-', '_'));
        /* Other digits name another generation of a model, or another size. */
        if (distance > most || !ll_equal(digits_of(arena, value), digits_of(arena, *name)))
            continue;
        found = distance < most ? 1 : found + 1;
        most = distance;
        meant = *name;
    }
    return found == 1 ? meant : NULL;
}

static const char *hint(ll_arena *arena, ll_profile profile, const char *flag, const char *value)
{
    for (size_t i = profile.index + 1; i < ll_profiles_count(profile.all); i++) {
        ll_strings later = values_of(arena, ll_profiles_at(profile.all, i), flag);
        if (ll_strings_have(&later, value))
            return ll_format(arena, " vLLM %s is the first release that has it.",
                             ll_profile_release(ll_profiles_at(profile.all, i)));
    }
    for (size_t i = profile.index; i-- > 0;) {
        ll_strings earlier = values_of(arena, ll_profiles_at(profile.all, i), flag);
        if (ll_strings_have(&earlier, value))
            return ll_format(arena, " vLLM %s is the last release that has it.",
                             ll_profile_release(ll_profiles_at(profile.all, i)));
    }
    ll_strings known = values_of(arena, profile, flag);
    if (known.count <= MOST_LISTED)
        return ll_format(arena, " It takes %s.", ll_join(arena, &known, ", "));
    const char *meant = ll_value_meant(arena, profile, flag, value);
    if (meant)
        return ll_format(arena, " Did you mean %s?", meant);
    ll_strings similar = {0};
    LL_EACH (name, known)
        if (strstr(*name, ll_lower(arena, value)) || ll_edit_distance(value, *name) <= MOST_TYPOS)
            LL_PUSH(arena, similar, *name);
    return ll_format(arena, "%s%s",
                     similar.count && similar.count <= MOST_LISTED
                         ? ll_format(arena, " Similar names: %s.", ll_join(arena, &similar, ", "))
                         : "",
                     ll_ends_with(flag, "-parser") ? " The model's card should name the parser that it needs." : "");
}

static void check_value(ll_vllm_laws *engine, const char *flag)
{
    ll_arena *arena = engine->arena;
    const ll_options *options = engine->subject.options;
    for (size_t i = engine->possible.first; i <= engine->possible.last; i++)
        if (!ll_value_is_unknown(arena, ll_profiles_at(engine->profiles, i), options, flag))
            return;
    const char *value = ll_vllm_given(arena, options, flag);
    bool parser = ll_ends_with(flag, "-parser");
    bool doubtful = (parser || ll_equal(flag, SPECULATION_METHOD)) && ll_vllm_may_have_plugins(engine);
    const char *text =
        ll_format(arena, "vLLM %s exits on --%s %s, which it does not know%s.%s", ll_profile_release(engine->nearest),
                  flag, value, doubtful ? " unless a plugin adds it" : "", hint(arena, engine->nearest, flag, value));
    LL_PUSH(
        arena, engine->common.warnings,
        (ll_warning){parser ? LL_WARN_PARSER_UNKNOWN : LL_WARN_FLAG_VALUE_INVALID, text, .would_refuse = !doubtful});
}

static void check_keys(ll_vllm_laws *engine, const ll_setting *flag)
{
    const char *key = NULL;
    for (size_t i = engine->possible.first; i <= engine->possible.last; i++) {
        key = ll_unknown_key(engine->arena, ll_profiles_at(engine->profiles, i), flag);
        if (!key)
            return;
    }
    const char *text = ll_format(engine->arena, "vLLM %s exits on the key \"%s\" in --%.*s, which it does not know.",
                                 ll_profile_release(engine->nearest), ll_visible(engine->arena, key),
                                 (int)strcspn(flag->name, "."), flag->name);
    LL_PUSH(engine->arena, engine->common.warnings, (ll_warning){LL_WARN_FLAG_VALUE_INVALID, text, true, false});
}

void ll_warn_of_unknown_values(ll_vllm_laws *engine)
{
    if (engine->possible.beyond)
        return;
    LL_EACH (flag, engine->subject.options->given) {
        if (!strchr(flag->name, '.'))
            check_value(engine, flag->name);
        check_keys(engine, flag);
    }
    check_value(engine, SPECULATION_METHOD);
}
