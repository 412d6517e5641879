#include "deploy/engine_flags.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/punctuation.h"
#include "deploy/yaml.h"
#include "rules/engine/inert.h"
#include "rules/rulebook.h"

#include <string.h>
#include <strings.h>

ll_status ll_engine_flag_take(ll_settings *flags, ll_arena *arena, const ll_strings *words, size_t *at,
                              ll_flag_leniency leniency)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    return ll_vllm_take_flag(flags, arena, rulebook->profiles, words, at, leniency);
}

ll_status ll_engine_flags_from_words(ll_settings *flags, ll_arena *arena, const ll_strings *words,
                                     ll_flag_leniency leniency)
{
    const char *model = NULL;
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_TRY(ll_vllm_read_words(flags, &model, arena, rulebook->profiles, words, leniency));
    if (model)
        LL_PUSH(arena, *flags, (ll_setting){"model", model});
    return LL_OK;
}

ll_status ll_server_command_read(ll_server *out, ll_settings *flags, ll_arena *arena, const ll_strings *command)
{
    const ll_rulebook *rulebook = NULL;
    ll_strings words = *command;
    LL_TRY(ll_rulebook_get(&rulebook));
    if (words.count == 1)
        LL_TRY(ll_shell_split(&words, arena, command->items[0]));
    for (ll_strings rest = words; rest.count; rest = ll_words_from(&rest, 1))
        if (ll_command_starts_at(out, &rest, 0))
            return ll_command_read(flags, arena, rulebook->laws[*out], &rest);
    LL_EACH (word, words)
        if (strstr(ll_text_as_typed(arena, *word), " serve") && !strstr(*word, " serve"))
            return ll_fail(LL_EUSAGE, "%s has a web page's no-break space, which no shell takes; type %s", *word,
                           ll_text_as_typed(arena, *word));
    return ll_fail(LL_EUSAGE,
                   "expected a command with `vllm serve MODEL` in it, or one that starts llama-server or SGLang");
}

static ll_status mapping_value(const char **out, ll_arena *arena, const json_t *value, ll_flag_form takes)
{
    ll_strings values = {0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        LL_TRY(ll_yaml_text(out, arena, json_array_get(value, i)));
        LL_PUSH(arena, values, *out);
    }
    *out = ll_join(arena, &values, " ");
    if (!json_is_array(value))
        LL_TRY(ll_yaml_text(out, arena, value));
    /* PyYAML reads YAML 1.1, where these are booleans. */
    if (takes == LL_FLAG_SWITCH && (!strcasecmp(*out, "yes") || !strcasecmp(*out, "on")))
        *out = "true";
    if (takes == LL_FLAG_SWITCH && (!strcasecmp(*out, "no") || !strcasecmp(*out, "off")))
        *out = "false";
    return LL_OK;
}

ll_status ll_engine_flags_from_mapping(ll_settings *flags, ll_arena *arena, ll_server server, const json_t *mapping,
                                       ll_flag_leniency leniency)
{
    const char *key = NULL;
    json_t *value = NULL;
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_TRY(ll_require_at_most(json_object_size(mapping), LL_MOST_SETTINGS, "flags"));
    json_object_foreach ((json_t *)mapping, key, value) {
        ll_setting flag = {key + strspn(key, "-"), NULL};
        ll_flag_form takes = LL_FLAG_UNLISTED;
        if (ll_engines[server]->flags.identify(&takes, &flag.name, arena, rulebook->laws[server], leniency) != LL_OK)
            return LL_EINVALID;
        LL_TRY_IN(mapping_value(&flag.value, arena, value, takes), "%s", key);
        if (!json_is_null(value))
            LL_PUSH(arena, *flags, flag);
    }
    return LL_OK;
}

bool ll_flag_is_config(ll_server server, const ll_setting *flag)
{
    return ll_engines[server]->flags.identify &&
           (ll_equal(flag->name, "config") || ll_equal(flag->name, LL_CONFIG_TEXT));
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
        return ll_fail(LL_EINVALID, "%s: expected a mapping of %s's flags to their values", path,
                       ll_engines[options->server]->title);
    LL_TRY_IN(ll_engine_flags_from_mapping(&flags, arena, options->server, mapping, LL_ANY_FLAGS), "%s", path);
    LL_EACH (flag, flags) {
        if (dropped && ll_equal(flag->value, "false"))
            ++*dropped;
        else
            LL_TRY_IN(ll_options_set(options, arena, flag->name, flag->value), "%s", path);
    }
    return LL_OK;
}

/* An engine exits on the first value that it cannot read, so a later one does not replace it. */
static bool has_bad_value(const ll_options *options, ll_arena *arena, const char *name)
{
    const ll_rulebook *rulebook = NULL;
    ll_setting earlier = {name, ll_settings_get(&options->given, name)};
    return earlier.value && ll_engines[options->server]->assess && ll_rulebook_get(&rulebook) == LL_OK &&
           ll_flag_lacks_number(arena, rulebook->profiles, options->server, &earlier);
}

/* With `dropped`, the `false` entries of a --config file are counted there and not applied. */
static ll_status read_options(ll_options *out, size_t *dropped, ll_arena *arena, const ll_settings *flags,
                              const ll_strings *env, const char *folder)
{
    const ll_engine_kind *kind = ll_engines[out->server];
    size_t configs = 0;
    LL_EACH (flag, *flags)
        if (ll_flag_is_config(out->server, flag))
            LL_TRY(++configs > 1
                       ? ll_fail(LL_EUSAGE, "--config is given twice, and %s takes one; merge the files", kind->title)
                       : apply_config(out, dropped, arena, flag, folder));
    LL_EACH (flag, *flags)
        if (!ll_flag_is_config(out->server, flag) && !has_bad_value(out, arena, flag->name) &&
            ll_options_set(out, arena, flag->name, flag->value) != LL_OK)
            return LL_EUSAGE;
    LL_EACH (assignment, *env)
        if (ll_options_set_env(out, arena, *assignment) != LL_OK)
            return ll_wrap(LL_EUSAGE, "the environment");
    return kind->flags.finish ? kind->flags.finish(out, arena) : LL_OK;
}

ll_status ll_server_options(ll_options *out, ll_arena *arena, ll_server server, const ll_settings *flags,
                            const ll_strings *env, const char *folder)
{
    *out = (ll_options){.server = server};
    LL_TRY(read_options(out, NULL, arena, flags, env, folder));
    if (!ll_settings_get(flags, "config") && !ll_settings_get(flags, LL_CONFIG_TEXT))
        return LL_OK;
    size_t dropped = 0;
    ll_options *without = ll_arena_alloc(arena, 1, sizeof *without);
    if (!without)
        return ll_fail_memory();
    without->server = server;
    LL_TRY(read_options(without, &dropped, arena, flags, env, folder));
    out->without_config_false = dropped ? without : NULL;
    return LL_OK;
}
