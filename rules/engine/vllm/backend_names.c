/* Reads the options that name an attention backend. */
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/law_table.h"

#include <string.h>

#define VARIABLE "VLLM_ATTENTION_BACKEND"
#define OLD_SUFFIX "_VLLM_V1"

static bool selector_has(const ll_startup *start, const char *word)
{
    return ll_law_has(ll_profile_law(start->profile, LL_LAW_ATTENTION_SELECTORS), word);
}

/* NULL also where the release lacks the flag, which has a warning of its own. */
static const char *flag_value(const ll_startup *start, const char *flag)
{
    const char *value = ll_settings_get(&start->subject->options->given, flag);
    if (!value || !*value || ll_equal(value, "None"))
        return NULL;
    const char *name = ll_copy(start->arena, flag, strcspn(flag, "."));
    return ll_law_has(ll_profile_law(start->profile, LL_LAW_FLAGS), name) ? value : NULL;
}

static ll_named_backend look_up(const ll_startup *start, const char *typed, const char *option)
{
    if (!typed || !*typed)
        return (ll_named_backend){0};
    ll_law names = ll_profile_law(start->profile, LL_LAW_ATTENTION_NAMES);
    const char *name = ll_upper(start->arena, typed);
    if (!ll_law_has(names, name) && ll_equal(option, VARIABLE) && ll_ends_with(name, OLD_SUFFIX))
        name = ll_copy(start->arena, name, strlen(name) - strlen(OLD_SUFFIX));
    return (ll_named_backend){ll_law_has(names, name) ? name : typed, option, .unclear = !ll_law_has(names, name)};
}

static ll_named_backend by_variable(const ll_startup *start)
{
    const char *value = ll_settings_get(&start->subject->options->env, VARIABLE);
    return look_up(start, value && selector_has(start, "variable") ? value : NULL, VARIABLE);
}

/* The backend in --attention-config, or NULL. Its other keys can change what each backend supports. */
static const char *configured(bool *has_other_keys, const ll_startup *start)
{
    const char *text = flag_value(start, "attention-config"), *name = flag_value(start, "attention-config.backend");
    LL_EACH (flag, start->subject->options->given)
        *has_other_keys |= ll_starts_with(flag->name, "attention-config.") && !ll_ends_with(flag->name, "g.backend");
    if (!text)
        return name;
    json_t *object = json_loads(text, 0, NULL);
    const char *inside = json_string_value(json_object_get(object, "backend"));
    *has_other_keys |= !json_is_object(object) || json_object_size(object) > (inside != NULL);
    name = name || !inside ? name : ll_copy(start->arena, inside, strlen(inside));
    json_decref(object);
    return name;
}

ll_named_backend ll_backend_named(const ll_startup *start)
{
    bool unclear = false;
    const char *flagged = flag_value(start, "attention-backend"), *inside = configured(&unclear, start);
    const char *typed = flagged ? flagged : inside;
    if (typed && selector_has(start, "auto") && ll_equal(ll_lower(start->arena, typed), "auto"))
        typed = NULL;
    ll_named_backend variable = by_variable(start);
    ll_named_backend named = look_up(start, typed, flagged ? "--attention-backend" : "--attention-config");
    unclear |= named.name && variable.name && !ll_equal(named.name, variable.name);
    named = named.name ? named : variable;
    named.unclear |= unclear;
    return named;
}

ll_named_backend ll_tower_backend_named(const ll_startup *start)
{
    const char *typed = flag_value(start, LL_TOWER_BACKEND_FLAG);
    if (!typed && selector_has(start, "towers-follow"))
        return by_variable(start);
    return look_up(start, typed, "--" LL_TOWER_BACKEND_FLAG);
}

static void check_name(ll_startup *start, ll_named_backend named)
{
    ll_basis basis = {0};
    ll_law names = ll_profile_consult(&basis, start->profile, LL_LAW_ATTENTION_NAMES);
    if (!named.name || ll_law_has(names, named.name) || !selector_has(start, "checks-name"))
        return;
    const char *typed = ll_upper(start->arena, named.name), *nearest = NULL;
    ll_strings known = ll_law_keys(start->arena, names);
    /* Most names shorten this word, and people write it out. */
    const char *word = strstr(typed, "ATTENTION");
    const char *shortened = word ? ll_format(start->arena, "%.*sATTN", (int)(word - typed), typed) : typed;
    typed = ll_law_has(names, shortened) ? shortened : typed;
    LL_EACH (name, known)
        if (!nearest || ll_edit_distance(typed, *name) < ll_edit_distance(typed, nearest))
            nearest = *name;
    const char *text = ll_format(start->arena,
                                 "%s names the attention backend '%s', which vLLM %s does not have. Its nearest name "
                                 "is %s.",
                                 named.option, named.name, ll_profile_release(start->profile), nearest);
    /* A plugin beside a recorded runtime can add names. */
    if (start->subject->installed)
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT), "%s", text);
    else
        ll_startup_refuse(start, LL_ATTENTION_KERNEL_ABSENT, basis,
                          ll_format(start->arena, "leave out %s", named.option), "%s", text);
}

void ll_backend_check_names(ll_startup *start)
{
    check_name(start, ll_backend_named(start));
    check_name(start, look_up(start, flag_value(start, LL_TOWER_BACKEND_FLAG), "--" LL_TOWER_BACKEND_FLAG));
}
