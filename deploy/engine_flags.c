#include "deploy/engine_flags.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/punctuation.h"
#include "base/text.h"
#include "deploy/yaml.h"
#include "rules/engine/inert.h"
#include "rules/engine/law_table.h"
#include "rules/engine/values.h"
#include "rules/engine/vllm/effects.h"
#include "rules/rulebook.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_SHORT_FORM = 3
};

typedef enum {
    UNKNOWN,
    SWITCH,
    ONE_VALUE,
    VALUES
} arity;

static arity arity_in(const ll_profiles *profiles, ll_arena *arena, const char *name)
{
    ll_flag_form form = ll_options_form(arena, name);
    const char *listed = ll_flag_arity(profiles, ll_options_long_name(arena, name));
    if (!listed && !ll_options_has_field(arena, name))
        return UNKNOWN;
    /* As `--no-host` would read as a host of "false". */
    if (ll_starts_with(name, "no-") && !ll_equal(listed, "switch") &&
        ll_setting_may_be_inert(arena, profiles, LL_SERVER_VLLM, name + strlen("no-"), false))
        return ONE_VALUE;
    if (form != LL_FLAG_UNLISTED)
        return form == LL_FLAG_SWITCH ? SWITCH : ONE_VALUE;
    return ll_equal(listed, "switch") ? SWITCH : ll_equal(listed, "list") ? VALUES : ONE_VALUE;
}

/* vLLM's parser takes any unambiguous beginning of a long name, so *name may be completed. */
static ll_status identify(arity *out, const char **name, ll_arena *arena, ll_flag_leniency leniency)
{
    const ll_rulebook *rulebook = NULL;
    ll_strings longer = {0};
    if (ll_options_has_field(arena, *name) || ll_equal(*name, "config")) {
        *out = ll_options_form(arena, *name) == LL_FLAG_SWITCH ? SWITCH : ONE_VALUE;
        return LL_OK;
    }
    LL_TRY(ll_rulebook_get(&rulebook));
    *out = arity_in(rulebook->profiles, arena, *name);
    if (*out != UNKNOWN)
        return LL_OK;
    const char *spelled = ll_options_long_name(arena, *name);
    ll_strings known = ll_law_keys_ever(ll_profile_law(ll_profiles_newest(rulebook->profiles), LL_LAW_FLAGS));
    LL_EACH (flag, known)
        if (longer.count < 2 && ll_starts_with(*flag, spelled))
            LL_PUSH(arena, longer, *flag);
    if (longer.count == 1 && strlen(spelled) == strlen(*name) && strlen(spelled) > 3) {
        *name = longer.items[0];
        *out = arity_in(rulebook->profiles, arena, *name);
    }
    if (*out != UNKNOWN || leniency != LL_KNOWN_FLAGS)
        return LL_OK;
    known = ll_flag_names(arena, rulebook->profiles);
    LL_EACH (flag, known)
        if (ll_starts_with(*flag, spelled) || ll_edit_distance(spelled, *flag) <= 2)
            return ll_fail(LL_ENOTFOUND, "unknown option --%s; did you mean --%s?", *name, *flag);
    return ll_fail(LL_ENOTFOUND, "unknown option --%s: neither Loadline nor any profiled vLLM release has it", *name);
}

/* vLLM's parser exits on these, though what they mean is plain. `value` is one that follows "=", or NULL. */
static ll_status check_spelling(ll_arena *arena, const char *word, const char *name, arity takes, const char *value)
{
    const char *base = ll_copy(arena, name, strcspn(name, ".")), *full = ll_options_long_name(arena, name);
    size_t dashes = strspn(word, "-");
    bool is_short = strlen(base) <= LONGEST_SHORT_FORM && !ll_equal(base, full);
    if (takes != UNKNOWN && dashes != (is_short ? 1 : 2) && !(dashes == 2 && ll_equal(base, "q")))
        return ll_fail(LL_EUSAGE, "vLLM does not take %.*s; write %s%s", (int)strcspn(word, "="), word,
                       is_short ? "-" : "--", name);
    /* It looks for this very word before it parses anything. */
    if (ll_starts_with(word, "--config="))
        return ll_fail(LL_EUSAGE, "vLLM does not read the file of --config=FILE; write --config %s", value);
    if (takes != SWITCH || !value)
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

ll_status ll_engine_flag_take(ll_settings *flags, ll_arena *arena, const ll_strings *words, size_t *at,
                              ll_flag_leniency leniency)
{
    const char *word = words->items[*at] + strspn(words->items[*at], "-"), *equals = strchr(word, '=');
    const char *name = equals ? ll_copy(arena, word, (size_t)(equals - word)) : word,
               *value = equals ? equals + 1 : NULL;
    ll_strings values = {0};
    arity takes = UNKNOWN;
    if (words->items[*at][1] == 'O' && isdigit((unsigned char)word[1])) { /* -O3 */
        name = "optimization-level";
        value = word + 1;
    }
    LL_TRY(identify(&takes, &name, arena, leniency));
    const char *next = next_value(words, *at);
    const char *said = value ? value : next;
    if (leniency == LL_REAL_FLAGS && said && ll_value_switch(&(ll_switch){0}, said) == LL_OK &&
        ll_matches_any(arena, name, "enable[-_]chunked[-_]prefill multi[-_]step[-_]stream[-_]outputs")) {
        *at += !value;
        LL_PUSH(arena, *flags, (ll_setting){name, strcasecmp(said, "true") ? "false" : "true"});
        LL_PUSH(arena, *flags, (ll_setting){LL_VALUED_SWITCH, ll_options_long_name(arena, name)});
        return LL_OK;
    }
    if (leniency == LL_REAL_FLAGS && words->items[*at][1] != 'O')
        LL_TRY(check_spelling(arena, words->items[*at], name, takes,
                              !value && next && ll_matches_any(arena, next, "[Tt]rue [Ff]alse") ? next : value));
    if (value)
        LL_PUSH(arena, values, value);
    while (!value && takes != SWITCH && (takes == VALUES || !values.count) && (next = next_value(words, *at)) &&
           !ll_word_ends_command(next))
        LL_PUSH(arena, values, words->items[++*at]);
    /* With its unit, the figure fails with the right spelling. Without, the unit would pass for the model. */
    while (values.count && isdigit((unsigned char)*values.items[0]) && ll_options_has_field(arena, name) &&
           (next = next_value(words, *at)) && ll_value_is_unit(arena, next))
        LL_PUSH(arena, values, words->items[++*at]);
    if (!values.count && (takes == ONE_VALUE || takes == VALUES) && !ll_equal(name, "hf-token"))
        return ll_fail(LL_EUSAGE, "--%s needs a value", name);
    if (leniency == LL_REAL_FLAGS && ll_equal(name, "config") && values.count &&
        !ll_matches_any(arena, values.items[0], "*.yaml *.yml"))
        return ll_fail(LL_EUSAGE, "--config %s: vLLM takes only a file whose name ends in .yaml or .yml",
                       values.items[0]);
    LL_PUSH(arena, *flags, (ll_setting){name, values.count ? ll_join(arena, &values, " ") : "true"});
    return LL_OK;
}

/* *bare is the one word that belongs to no flag, or NULL. */
static ll_status read_words(ll_settings *flags, const char **bare, ll_arena *arena, const ll_strings *words,
                            ll_flag_leniency leniency)
{
    LL_TRY(ll_words_require_few(words));
    for (size_t at = 0; at < words->count && !ll_word_ends_command(words->items[at]); at++)
        LL_TRY(ll_word_require_typed(arena, words->items[at]));
    for (size_t at = 0; at < words->count && !ll_word_ends_command(words->items[at]); at++) {
        const char *word = words->items[at];
        if (ll_word_is_flag(word)) {
            LL_TRY(ll_engine_flag_take(flags, arena, words, &at, leniency));
        } else if (*bare) {
            return ll_fail(LL_EUSAGE, "unexpected word '%s' among vLLM's flags", word);
        } else {
            *bare = word;
        }
    }
    return LL_OK;
}

ll_status ll_engine_flags_from_words(ll_settings *flags, ll_arena *arena, const ll_strings *words,
                                     ll_flag_leniency leniency)
{
    const char *model = NULL;
    LL_TRY(read_words(flags, &model, arena, words, leniency));
    if (model)
        LL_PUSH(arena, *flags, (ll_setting){"model", model});
    return LL_OK;
}

/* Only `vllm serve` takes a bare word for the model. The api_server module accepts one, and ignores it. */
static ll_status read_command(ll_settings *flags, ll_arena *arena, const ll_strings *words, bool serve)
{
    const char *bare = NULL, *flagged = NULL;
    size_t first = flags->count;
    LL_TRY(read_words(flags, &bare, arena, words, LL_REAL_FLAGS));
    for (size_t i = first; i < flags->count; i++)
        flagged = ll_equal(flags->items[i].name, "model") ? flags->items[i].value : flagged;
    if (bare && serve && flagged && !ll_equal(bare, flagged))
        return ll_fail(LL_EUSAGE, "the command names two models, %s and --model %s; leave one out", bare, flagged);
    if (bare && !serve && !flagged)
        return ll_fail(LL_EUSAGE,
                       "vLLM's api_server module, which the images up to v0.11.0 run too, ignores a bare model and "
                       "serves its default one; write --model %s",
                       bare);
    if (bare && serve)
        LL_PUSH(arena, *flags, (ll_setting){"model", bare});
    return LL_OK;
}

ll_status ll_engine_flags_from_command(ll_settings *flags, ll_arena *arena, const ll_strings *command)
{
    ll_strings words = *command;
    if (words.count == 1)
        LL_TRY(ll_shell_split(&words, arena, command->items[0]));
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at];
        bool serve = at && ll_equal(word, "serve") && ll_equal(ll_path_name(words.items[at - 1]), "vllm");
        if (serve || ll_equal(word, "vllm.entrypoints.openai.api_server")) {
            words = ll_words_from(&words, at + 1);
            return read_command(flags, arena, &words, serve);
        }
    }
    LL_EACH (word, words)
        if (strstr(ll_text_as_typed(arena, *word), "vllm serve") && !strstr(*word, "vllm serve"))
            return ll_fail(LL_EUSAGE, "%s has a web page's no-break space, which no shell takes; type %s", *word,
                           ll_text_as_typed(arena, *word));
    return ll_fail(LL_EUSAGE,
                   "expected a command with `vllm serve MODEL` in it, or one that starts llama-server or SGLang");
}

static ll_status mapping_value(const char **out, ll_arena *arena, const json_t *value, arity takes)
{
    ll_strings values = {0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        LL_TRY(ll_yaml_text(out, arena, json_array_get(value, i)));
        LL_PUSH(arena, values, *out);
    }
    *out = ll_join(arena, &values, " ");
    if (!json_is_array(value))
        LL_TRY(ll_yaml_text(out, arena, value));
    /* vLLM reads YAML 1.1, where these are booleans. */
    if (takes == SWITCH && (!strcasecmp(*out, "yes") || !strcasecmp(*out, "on")))
        *out = "true";
    if (takes == SWITCH && (!strcasecmp(*out, "no") || !strcasecmp(*out, "off")))
        *out = "false";
    return LL_OK;
}

ll_status ll_engine_flags_from_mapping(ll_settings *flags, ll_arena *arena, const json_t *mapping,
                                       ll_flag_leniency leniency)
{
    const char *key = NULL;
    json_t *value = NULL;
    LL_TRY(ll_require_at_most(json_object_size(mapping), LL_MOST_SETTINGS, "flags"));
    json_object_foreach ((json_t *)mapping, key, value) {
        ll_setting flag = {key + strspn(key, "-"), NULL};
        arity takes = UNKNOWN;
        if (identify(&takes, &flag.name, arena, leniency) != LL_OK)
            return LL_EINVALID;
        LL_TRY_IN(mapping_value(&flag.value, arena, value, takes), "%s", key);
        if (!json_is_null(value))
            LL_PUSH(arena, *flags, flag);
    }
    return LL_OK;
}

static bool is_config(const ll_setting *flag)
{
    return ll_equal(flag->name, "config") || ll_equal(flag->name, LL_CONFIG_TEXT);
}

static ll_status apply_config(ll_options *options, size_t *dropped, ll_arena *arena, const ll_setting *config,
                              const char *folder)
{
    bool in_file = ll_equal(config->name, "config");
    const char *path = !in_file                ? "--config"
                       : ll_equal(folder, ".") ? config->value
                                               : ll_path_join(arena, folder, config->value);
    json_t *mapping = NULL;
    ll_settings flags = {0};
    if (in_file)
        LL_TRY(ll_yaml_read(&mapping, NULL, arena, path));
    else
        LL_TRY_IN(ll_yaml_parse(&mapping, arena, ll_span_of(config->value)), "%s", path);
    if (!json_is_object(mapping))
        return ll_fail(LL_EINVALID, "%s: expected a mapping of vLLM's flags to their values", path);
    LL_TRY_IN(ll_engine_flags_from_mapping(&flags, arena, mapping, LL_ANY_FLAGS), "%s", path);
    LL_EACH (flag, flags) {
        if (dropped && ll_equal(flag->value, "false"))
            ++*dropped;
        else
            LL_TRY_IN(ll_options_set(options, arena, flag->name, flag->value), "%s", path);
    }
    return LL_OK;
}

/* vLLM exits on the first value that it cannot read, so a later one does not replace it. */
static bool has_bad_value(const ll_options *options, const char *name)
{
    const ll_rulebook *rulebook = NULL;
    ll_setting earlier = {name, ll_settings_get(&options->given, name)};
    return earlier.value && ll_rulebook_get(&rulebook) == LL_OK && ll_flag_lacks_number(rulebook->profiles, &earlier);
}

/* With `dropped`, the `false` entries of a --config file are counted there and not applied. */
static ll_status read_options(ll_options *out, size_t *dropped, ll_arena *arena, const ll_settings *flags,
                              const ll_strings *env, const char *folder)
{
    *out = (ll_options){0};
    size_t configs = 0;
    LL_EACH (flag, *flags)
        if (is_config(flag))
            LL_TRY(++configs > 1 ? ll_fail(LL_EUSAGE, "--config is given twice, and vLLM takes one; merge the files")
                                 : apply_config(out, dropped, arena, flag, folder));
    LL_EACH (flag, *flags)
        if (!is_config(flag) && !ll_equal(flag->name, LL_VALUED_SWITCH) && !has_bad_value(out, flag->name) &&
            ll_options_set(out, arena, flag->name, flag->value) != LL_OK)
            return LL_EUSAGE;
    LL_EACH (assignment, *env)
        if (ll_options_set_env(out, arena, *assignment) != LL_OK)
            return ll_wrap(LL_EUSAGE, "the environment");
    return LL_OK;
}

ll_status ll_engine_options(ll_options *out, ll_arena *arena, const ll_settings *flags, const ll_strings *env,
                            const char *folder)
{
    LL_TRY(read_options(out, NULL, arena, flags, env, folder));
    if (!ll_settings_get(flags, "config") && !ll_settings_get(flags, LL_CONFIG_TEXT))
        return LL_OK;
    size_t dropped = 0;
    ll_options *without = ll_arena_alloc(arena, 1, sizeof *without);
    if (!without)
        return ll_fail_memory();
    LL_TRY(read_options(without, &dropped, arena, flags, env, folder));
    out->without_config_false = dropped ? without : NULL;
    return LL_OK;
}
