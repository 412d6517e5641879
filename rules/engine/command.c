#include "rules/engine/command.h"

#include "base/secrets.h"
#include "rules/engine/kind.h"

#include <string.h>

static bool is_named(const ll_strings *words, size_t at, const char *name)
{
    const char *word = at < words->count ? words->items[at] : NULL, *slash = word ? strrchr(word, '/') : NULL;
    return name && ll_equal(slash ? slash + 1 : word, name);
}

size_t ll_command_starts_at(ll_server *out, const ll_strings *words, size_t at)
{
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        bool program = is_named(words, at, kind->program) || is_named(words, at, kind->program_module);
        bool alone = is_named(words, at, kind->module) || (program && !kind->subcommand);
        if (!alone && !(program && is_named(words, at + 1, kind->subcommand)))
            continue;
        if (out)
            *out = server;
        return alone ? 1 : 2;
    }
    return 0;
}

bool ll_command_may_start(const char *program)
{
    LL_EACH_ENGINE (server)
        if (ll_equal(program, ll_engines[server]->program))
            return true;
    return ll_starts_with(program, "python");
}

/* A short form that is not listed keeps its dash, so that it can be written back. */
const char *ll_command_flag_name(ll_arena *arena, ll_server server, const ll_profiles *laws, const char *word)
{
    const ll_engine_kind *kind = ll_engines[server];
    ll_strings aliases = ll_split(arena, kind->flags.aliases ? kind->flags.aliases : "", " ");
    char *name = (char *)ll_copy(arena, word, strcspn(word, "="));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    LL_EACH (alias, aliases)
        if (ll_starts_with(*alias, name) && (*alias)[strlen(name)] == '=')
            return *alias + strlen(name) + 1;
    if (!ll_starts_with(name, "--"))
        return name;
    return kind->flags.main_name ? kind->flags.main_name(arena, laws, name + 2) : name + 2;
}

/* Every word that is no flag belongs to the flag before it. */
static ll_status read_flags(ll_settings *flags, ll_arena *arena, ll_server server, const ll_profiles *laws,
                            const ll_strings *words, size_t at)
{
    const ll_engine_kind *kind = ll_engines[server];
    while (at < words->count && !ll_word_ends_command(words->items[at])) {
        const char *word = words->items[at++], *equals = strchr(word, '=');
        const char *name = ll_command_flag_name(arena, server, laws, word);
        ll_strings values = {0};
        LL_TRY(ll_word_require_typed(arena, word));
        if (!ll_word_is_flag(word)) {
            LL_EACH (flag, *flags)
                if (ll_names_a_secret(flag->name))
                    return ll_fail(LL_EUSAGE, "unexpected word, not shown since it may be a part of --%s", flag->name);
            return ll_fail(LL_EUSAGE, "unexpected word '%s' among the flags of %s", word, kind->name);
        }
        if (equals && kind->flags.no_equals)
            return ll_fail(LL_EUSAGE, "%s takes the value of %.*s as the next word, not after '='", kind->program,
                           (int)(equals - word), word);
        if (equals)
            LL_PUSH(arena, values, equals + 1);
        for (; at < words->count && !ll_word_is_flag(words->items[at]) && !ll_word_ends_command(words->items[at]);
             at++) {
            LL_TRY(ll_word_require_typed(arena, words->items[at]));
            LL_PUSH(arena, values, words->items[at]);
        }
        /* Once read, it would look the same as the switch alone. */
        if (kind->flags.switches && values.count && ll_matches_any(arena, values.items[0], "[Tt]rue") &&
            ll_matches_any(arena, name, kind->flags.switches))
            return ll_fail(LL_EUSAGE, "--%s is a switch, and %s takes no value after it", name, kind->title);
        LL_TRY(kind->flags.check_words ? kind->flags.check_words(arena, laws, word, name, &values) : LL_OK);
        LL_PUSH(arena, *flags, (ll_setting){name, values.count ? ll_join(arena, &values, " ") : "true"});
    }
    return ll_arena_status(arena);
}

ll_status ll_command_read(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words)
{
    ll_server server = 0;
    size_t length = ll_command_starts_at(&server, words, 0);
    const ll_engine_kind *kind = ll_engines[server];
    ll_strings rest = ll_words_from(words, length);
    if (kind->flags.read)
        return kind->flags.read(flags, arena, laws, &rest, length == 1);
    /* Only a subcommand takes the model as a bare word, and only as its first. */
    bool bare = length == 2 && rest.count && !ll_word_is_flag(*rest.items) && !ll_word_ends_command(*rest.items);
    if (bare) {
        LL_TRY(ll_word_require_typed(arena, *rest.items));
        LL_PUSH(arena, *flags, (ll_setting){"model", *rest.items});
    }
    return read_flags(flags, arena, server, laws, &rest, bare);
}

ll_status ll_options_set(ll_options *options, ll_arena *arena, const char *name, const char *value)
{
    if (ll_engines[options->server]->flags.set)
        return ll_engines[options->server]->flags.set(options, arena, name, value);
    /* These add to what came before. Of any other flag the last value counts. */
    bool adds = ll_matches_any(arena, name, "override-* lora* control-vector*");
    const char *before = adds ? ll_settings_get(&options->given, name) : NULL;
    ll_settings_put(&options->given, arena, name, before ? ll_format(arena, "%s,%s", before, value) : value);
    options->model = ll_settings_get(&options->given, "model");
    return ll_arena_status(arena);
}

ll_status ll_settings_count(ll_maybe *out, const ll_settings *settings, const char *name)
{
    const char *text = ll_settings_get(settings, name);
    *out = (ll_maybe){.known = text && !ll_equal(text, "-1")};
    return !out->known || ll_parse_count(&out->value, text) == LL_OK
               ? LL_OK
               : ll_wrap(LL_EUSAGE, "%s%s", strchr(name, '_') ? "" : "--", name);
}

uint64_t ll_settings_count_or(const ll_settings *settings, const char *name, uint64_t otherwise)
{
    ll_maybe count;
    return ll_settings_count(&count, settings, name) == LL_OK ? ll_or(count, otherwise) : otherwise;
}

void ll_command_write_program(ll_buffer *text, const ll_options *options, const char *name)
{
    const char *path = options->program, *slash = path ? strrchr(path, '/') : NULL;
    name = slash ? ll_format(text->arena, "%.*s/%s", (int)(slash - path), path, name) : name;
    ll_buffer_puts(text, ll_shell_word(text->arena, name));
}

void ll_command_write_given(ll_buffer *text, const ll_options *options)
{
    LL_EACH (flag, options->given) {
        const char *value = ll_setting_shown(text->arena, flag);
        if (ll_matches_any(text->arena, flag->name, "model revision hf-repo hf-file") || ll_equal(value, LL_REDACTED))
            continue;
        ll_buffer_printf(text, " %s%s", flag->name[0] == '-' ? "" : "--", flag->name);
        if (!ll_equal(value, "true"))
            ll_buffer_printf(text, " %s", ll_shell_word(text->arena, value));
    }
}
