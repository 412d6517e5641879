/* Reads vLLM's flags as its own parser does. */
#include "base/secrets.h"
#include "rules/engine/inert.h"
#include "rules/engine/values.h"
#include "rules/engine/vllm/effects.h"
#include "rules/engine/vllm/law_table.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_SHORT_FORM = 3
};

static ll_flag_form arity_in(const ll_profiles *profiles, ll_arena *arena, const char *name)
{
    ll_flag_form form = ll_vllm_form(arena, name);
    const char *listed = ll_flag_arity(profiles, ll_vllm_long_name(arena, name));
    if (!listed && !ll_vllm_has_field(arena, name))
        return LL_FLAG_UNLISTED;
    /* As `--no-host` would read as a host of "false". */
    if (ll_starts_with(name, "no-") && !ll_equal(listed, "switch") &&
        ll_setting_may_be_inert(arena, profiles, LL_SERVER_VLLM, name + strlen("no-"), false))
        return LL_FLAG_VALUED;
    if (form != LL_FLAG_UNLISTED)
        return form;
    return ll_equal(listed, "switch") ? LL_FLAG_SWITCH : ll_equal(listed, "list") ? LL_FLAG_LIST : LL_FLAG_VALUED;
}

/* vLLM's parser takes any unambiguous beginning of a long name, so *name may be completed. */
ll_status ll_vllm_identify(ll_flag_form *out, const char **name, ll_arena *arena, const ll_profiles *laws,
                           ll_flag_leniency leniency)
{
    ll_strings longer = {0};
    if (ll_vllm_has_field(arena, *name) || ll_equal(*name, "config")) {
        *out = ll_vllm_form(arena, *name) == LL_FLAG_SWITCH ? LL_FLAG_SWITCH : LL_FLAG_VALUED;
        return LL_OK;
    }
    *out = arity_in(laws, arena, *name);
    if (*out != LL_FLAG_UNLISTED)
        return LL_OK;
    const char *spelled = ll_vllm_long_name(arena, *name);
    ll_strings known = ll_law_keys_ever(ll_profile_law(ll_profiles_newest(laws), LL_LAW_FLAGS));
    LL_EACH (flag, known)
        if (longer.count < 2 && ll_starts_with(*flag, spelled))
            LL_PUSH(arena, longer, *flag);
    if (longer.count == 1 && strlen(spelled) == strlen(*name) && strlen(spelled) > 3) {
        *name = longer.items[0];
        *out = arity_in(laws, arena, *name);
    }
    if (*out != LL_FLAG_UNLISTED || leniency != LL_KNOWN_FLAGS)
        return LL_OK;
    known = ll_flag_names(arena, laws);
    LL_EACH (flag, known)
        if (ll_starts_with(*flag, spelled) || ll_edit_distance(spelled, *flag) <= 2)
            return ll_fail(LL_ENOTFOUND, "unknown option --%s; did you mean --%s?", *name, *flag);
    return ll_fail(LL_ENOTFOUND, "unknown option --%s: neither Loadline nor any vLLM release that it knows has it",
                   *name);
}

/* vLLM's parser exits on these, though what they mean is plain. `value` is one that follows "=", or NULL. */
static ll_status check_spelling(ll_arena *arena, const char *word, const char *name, ll_flag_form takes,
                                const char *value)
{
    const char *base = ll_copy(arena, name, strcspn(name, ".")), *full = ll_vllm_long_name(arena, name);
    size_t dashes = strspn(word, "-");
    bool is_short = strlen(base) <= LONGEST_SHORT_FORM && !ll_equal(base, full);
    if (takes != LL_FLAG_UNLISTED && dashes != (is_short ? 1 : 2) && !(dashes == 2 && ll_equal(base, "q")))
        return ll_fail(LL_EUSAGE, "vLLM does not take %.*s; write %s%s", (int)strcspn(word, "="), word,
                       is_short ? "-" : "--", name);
    /* It looks for this very word before it parses anything. */
    if (ll_starts_with(word, "--config="))
        return ll_fail(LL_EUSAGE, "vLLM does not read the file of --config=FILE; write --config %s", value);
    if (takes != LL_FLAG_SWITCH || !value)
        return LL_OK;
    bool off = ll_matches_any(arena, value, "[Ff]* [Nn]* 0") != ll_starts_with(name, "no-");
    return ll_fail(LL_EUSAGE, "--%s is a switch, and vLLM takes no value after it; write --%s%s", name,
                   off ? "no-" : "", full);
}

/* The word after words[at], if it is no flag. */
static const char *next_value(const ll_strings *words, size_t at)
{
    return at + 1 < words->count && !ll_word_is_flag(words->items[at + 1]) ? words->items[at + 1] : NULL;
}

ll_status ll_vllm_take_flag(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words,
                            size_t *at, ll_flag_leniency leniency)
{
    const char *word = words->items[*at] + strspn(words->items[*at], "-"), *equals = strchr(word, '=');
    const char *name = equals ? ll_copy(arena, word, (size_t)(equals - word)) : word,
               *value = equals ? equals + 1 : NULL;
    ll_strings values = {0};
    ll_flag_form takes = LL_FLAG_UNLISTED;
    if (words->items[*at][1] == 'O' && isdigit((unsigned char)word[1])) { /* -O3 */
        name = "optimization-level";
        value = word + 1;
    }
    LL_TRY(ll_vllm_identify(&takes, &name, arena, laws, leniency));
    const char *next = next_value(words, *at);
    const char *said = value ? value : next;
    if (leniency == LL_REAL_FLAGS && said && ll_value_switch(&(ll_switch){0}, said) == LL_OK &&
        ll_matches_any(arena, name, "enable[-_]chunked[-_]prefill multi[-_]step[-_]stream[-_]outputs")) {
        *at += !value;
        LL_PUSH(arena, *flags, (ll_setting){name, strcasecmp(said, "true") ? "false" : "true"});
        LL_PUSH(arena, *flags, (ll_setting){LL_VALUED_SWITCH, ll_vllm_long_name(arena, name)});
        return LL_OK;
    }
    if (leniency == LL_REAL_FLAGS && words->items[*at][1] != 'O')
        LL_TRY(check_spelling(arena, words->items[*at], name, takes,
                              !value && next && ll_matches_any(arena, next, "[Tt]rue [Ff]alse") ? next : value));
    if (value)
        LL_PUSH(arena, values, value);
    while (!value && takes != LL_FLAG_SWITCH && (takes == LL_FLAG_LIST || !values.count) &&
           (next = next_value(words, *at)) && !ll_word_ends_command(next))
        LL_PUSH(arena, values, words->items[++*at]);
    /* With its unit, the figure fails with the right spelling. Without, the unit would pass for the model. */
    while (values.count && isdigit((unsigned char)*values.items[0]) && ll_vllm_has_field(arena, name) &&
           (next = next_value(words, *at)) && ll_value_is_unit(arena, next))
        LL_PUSH(arena, values, words->items[++*at]);
    if (!values.count && (takes == LL_FLAG_VALUED || takes == LL_FLAG_LIST) && !ll_equal(name, "hf-token"))
        return ll_fail(LL_EUSAGE, "--%s needs a value", name);
    if (leniency == LL_REAL_FLAGS && ll_equal(name, "config") && values.count &&
        !ll_matches_any(arena, values.items[0], "*.yaml *.yml"))
        return ll_fail(LL_EUSAGE, "--config %s: vLLM takes only a file whose name ends in .yaml or .yml",
                       values.items[0]);
    LL_PUSH(arena, *flags, (ll_setting){name, values.count ? ll_join(arena, &values, " ") : "true"});
    return LL_OK;
}

ll_status ll_vllm_read_words(ll_settings *flags, const char **bare, ll_arena *arena, const ll_profiles *laws,
                             const ll_strings *words, ll_flag_leniency leniency)
{
    LL_TRY(ll_words_require_few(words));
    for (size_t at = 0; at < words->count && !ll_word_ends_command(words->items[at]); at++)
        LL_TRY(ll_word_require_typed(arena, words->items[at]));
    for (size_t at = 0; at < words->count && !ll_word_ends_command(words->items[at]); at++) {
        const char *word = words->items[at];
        if (ll_word_is_flag(word)) {
            LL_TRY(ll_vllm_take_flag(flags, arena, laws, words, &at, leniency));
        } else if (*bare) {
            LL_EACH (flag, *flags)
                if (ll_names_a_secret(flag->name))
                    return ll_fail(LL_EUSAGE, "unexpected word, not shown since it may be a part of --%s", flag->name);
            return ll_fail(LL_EUSAGE, "unexpected word '%s' among vLLM's flags", word);
        } else {
            *bare = word;
        }
    }
    return LL_OK;
}
