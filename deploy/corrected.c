#include "deploy/corrected.h"

#include "base/secrets.h"
#include "deploy/docker_run.h"
#include "deploy/engine_flags.h"
#include "deploy/pasted.h"
#include "rules/rulebook.h"

#include <ctype.h>
#include <string.h>

enum {
    DEEPEST = 4 /* of scripts within scripts */
};

/* One word of a command, and where it stands in the text. */
typedef struct {
    const char *gap, *start, *end; /* the blanks and continuation marks before it begin at `gap` */
    const char *value;             /* without its quotes */
    const char *replacement;       /* for a shell; "" removes the word, and NULL keeps it */
    const char *suffix;            /* to put after it; or NULL */
    bool ends_command;
} word;

typedef struct {
    ll_arena *arena;
    ll_server server;
    const ll_changes *changes;
    bool hides_secrets;
} editor;

typedef LL_LIST(word) word_list;

const char *ll_flag_text_for_shell(ll_arena *arena, const ll_setting *flag)
{
    const ll_rulebook *rulebook = NULL;
    ll_buffer text = {.arena = arena};
    if (ll_rulebook_get(&rulebook) == LL_OK)
        ll_write_flag(&text, rulebook->profiles, flag);
    return ll_trim(arena, ll_buffer_text(&text));
}

static const ll_setting *change_of(ll_arena *arena, ll_server server, const ll_changes *changes, const char *name)
{
    const char *full = ll_engines[server]->flags.long_name ? ll_engines[server]->flags.long_name(arena, name) : name;
    LL_EACH (change, changes->flags)
        if (ll_equal(change->name, full))
            return change;
    return NULL;
}

ll_status ll_corrected_options(ll_options *out, ll_arena *arena, const ll_request *request, const ll_changes *changes)
{
    ll_settings flags = {0};
    LL_EACH (flag, request->flags)
        if (!change_of(arena, request->server, changes, flag->name))
            LL_PUSH(arena, flags, *flag);
    LL_EACH (change, changes->flags)
        if (change->value)
            LL_PUSH(arena, flags, *change);
    LL_TRY(ll_server_options(out, arena, request->server, &flags, &request->env, request->folder));
    LL_EACH (variable, changes->variables)
        ll_settings_put(&out->env, arena, variable->name, variable->value);
    out->program = request->program;
    return ll_arena_status(arena);
}

/* Of a mark that continues a line, in a shell, PowerShell or cmd, with that line's end; or 0. */
static size_t continuation_length(const char *at)
{
    size_t length = *at && strchr("\\`^", *at) ? 1 + strspn(at + 1, " \t\r") : 0;
    return length && at[length] == '\n' ? length + 1 : 0;
}

static word_list split(ll_arena *arena, const char *text)
{
    word_list words = {0};
    for (const char *at = text;;) {
        word next = {.gap = at};
        ll_buffer value = {.arena = arena};
        while (continuation_length(at) || (*at != '\n' && isspace((unsigned char)*at)))
            at += ll_max(continuation_length(at), 1);
        if (!*at)
            return words;
        next.start = at;
        if (strchr("#\n;", *at))
            at += *at == '#' ? strcspn(at, "\n") : 1;
        else
            for (char quote = '\0'; *at && (quote || !(isspace((unsigned char)*at) || *at == ';'));)
                at = ll_word_take(&value, &quote, at);
        next.end = at;
        next.value = ll_buffer_text(&value);
        next.ends_command =
            strchr("#\n;", *next.start) || ll_word_ends_command(next.start[0] == '\'' ? "" : next.value);
        LL_PUSH(arena, words, next);
    }
}

/* Where the engine's own flags begin: after its program, or else after its official image. 0 if it has neither. */
static size_t find_flags(const editor *it, const word_list *words)
{
    ll_strings values = {0};
    size_t after_image = 0;
    LL_EACH (one, *words)
        LL_PUSH(it->arena, values, one->value);
    for (size_t at = 0, length; at < values.count; at++) {
        if (ll_word_is_assignment(values.items[at]) || strchr(values.items[at], ' '))
            continue;
        if ((length = ll_command_starts_at(NULL, &values, at)))
            return at + length;
        if (strchr(values.items[at], '/') && ll_deployed_entrypoint(it->arena, values.items[at]))
            after_image = at + 1;
    }
    return after_image;
}

/* Gives a flag its new value in the user's own spelling. `count` words belong to it. */
static void replace_flag(const editor *it, word *flag, size_t count, const ll_setting *change, bool first)
{
    size_t name = strcspn(flag->value, "=");
    bool plain = change->value && !ll_equal(change->value, "true") && !ll_equal(change->value, "false") &&
                 !memchr(flag->value, '.', name);
    for (size_t i = 0; i < count; i++)
        flag[i].replacement = "";
    if (!first || !change->value)
        return;
    flag->replacement = plain ? ll_format(it->arena, "%.*s%s%s", (int)name, flag->value, flag->value[name] ? "=" : " ",
                                          ll_shell_word(it->arena, change->value))
                              : ll_flag_text_for_shell(it->arena, change);
}

/* Leaves *at on the flag's last word. */
static ll_status take_flag(ll_settings *read, const editor *it, const ll_strings *words, size_t *at)
{
    const ll_rulebook *rulebook = NULL;
    if (!ll_engines[it->server]->flags.main_name)
        return ll_engine_flag_take(read, it->arena, words, at, LL_REAL_FLAGS);
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_PUSH(
        it->arena, *read,
        (ll_setting){ll_command_flag_name(it->arena, it->server, rulebook->laws[it->server], words->items[*at]), NULL});
    while (*at + 1 < words->count && !ll_word_is_flag(words->items[*at + 1]))
        ++*at;
    return LL_OK;
}

static void edit_flags(const editor *it, word_list *words, size_t first)
{
    ll_strings values = {0}, done = {0};
    ll_buffer added = {.arena = it->arena};
    for (size_t at = first; at < words->count && !words->items[at].ends_command; at++)
        LL_PUSH(it->arena, values, words->items[at].value);
    for (size_t at = 0; at < values.count; at++) {
        ll_settings read = {0};
        size_t begin = at;
        if (!ll_word_is_flag(values.items[at]) || take_flag(&read, it, &values, &at) != LL_OK || !read.count)
            continue;
        const ll_setting *change = change_of(it->arena, it->server, it->changes, read.items[0].name);
        if (!change)
            continue;
        replace_flag(it, &words->items[first + begin], at + 1 - begin, change, !ll_strings_have(&done, change->name));
        LL_PUSH(it->arena, done, change->name);
    }
    LL_EACH (change, it->changes->flags)
        if (change->value && !ll_strings_have(&done, change->name))
            ll_buffer_printf(&added, " %s", ll_flag_text_for_shell(it->arena, change));
    words->items[first + values.count - 1].suffix = ll_buffer_text(&added);
}

/* What goes in place of a flag's or a variable's value, for a shell; NULL if it stays. */
static const char *new_value(const editor *it, const char *name, const char *value)
{
    bool picks_gpus = ll_equal(name, "gpus");
    const char *changed = ll_settings_get(&it->changes->variables, picks_gpus ? LL_CONTAINER_GPUS : name);
    if (changed)
        return ll_shell_word(it->arena, changed);
    if (!it->hides_secrets || *value == '$' || !ll_setting_is_secret(it->arena, &(ll_setting){name, value}))
        return NULL;
    char *variable = (char *)ll_upper(it->arena, name);
    for (char *at = variable; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return ll_format(it->arena, "\"${%s:?}\"", variable); /* with which a shell stops if it is not set */
}

/* `flag` is the name of the flag that it may be a value of, or NULL. */
static void edit_value(const editor *it, word *one, const char *flag)
{
    const char *text = one->value, *value = NULL;
    size_t dashes = ll_word_is_flag(text) ? strspn(text, "-") : 0, name = strcspn(text, "=");
    /* In --env=NAME=VALUE, the assignment is the second part. */
    size_t skipped = dashes && text[name] && ll_word_is_assignment(text + name + 1) ? name + 1 : dashes;
    skipped = ll_starts_with(text, "$env:") ? strlen("$env:") : skipped;
    name = skipped + strcspn(text + skipped, "=");
    if (text[name] && (dashes || ll_word_is_assignment(text + skipped)))
        value = new_value(it, ll_copy(it->arena, text + skipped, name - skipped), text + name + 1);
    if (value)
        one->replacement = ll_format(it->arena, "%.*s=%s", (int)name, text, value);
    else if (!dashes && flag)
        one->replacement = new_value(it, flag, text);
    else if (it->hides_secrets && ll_redact_shapes(&text, it->arena) == LL_OK && !ll_equal(text, one->value))
        one->replacement = ll_shell_word(it->arena, text);
}

static void edit_values(const editor *it, word_list *words)
{
    const char *flag = NULL;
    LL_EACH (one, *words) {
        if (!one->replacement && !one->ends_command)
            edit_value(it, one, flag);
        else if (*one->start == '#' && it->hides_secrets) /* a comment may hold anything */
            one->replacement = "";
        if (ll_word_is_flag(one->value) && !strchr(one->value, '='))
            flag = one->value + strspn(one->value, "-");
        else if (one->ends_command || ll_word_is_flag(one->value) || !flag ||
                 !ll_matches_any(it->arena, flag, "api?key"))
            flag = NULL; /* --api-key takes several */
    }
}

/* Double quotes are kept where they can be, so that the same shell expands its variables. */
static const char *quote_script(ll_arena *arena, const char *script, char old_quote)
{
    ll_buffer quoted = {.arena = arena};
    if (old_quote == '"' && !strpbrk(script, "\"\\"))
        return ll_format(arena, "\"%s\"", script);
    for (; *script; script++) {
        if (*script == '\'')
            ll_buffer_puts(&quoted, "'\\''");
        else
            ll_buffer_add(&quoted, script, 1);
    }
    return ll_format(arena, "'%s'", ll_buffer_text(&quoted));
}

/* NULL if no engine starts in the text. */
static const char *edit(const editor *it, const char *text, size_t depth)
{
    word_list words = split(it->arena, text);
    ll_buffer out = {.arena = it->arena};
    bool found = false;
    LL_EACH (one, words) {
        const char *script =
            !found && depth < DEEPEST && strchr(one->value, ' ') ? edit(it, one->value, depth + 1) : NULL;
        found |= script != NULL;
        if (script)
            one->replacement = quote_script(it->arena, script, *one->start);
    }
    size_t first = found ? 0 : find_flags(it, &words);
    if (first)
        edit_flags(it, &words, first);
    else if (!found)
        return NULL;
    edit_values(it, &words);
    LL_EACH (one, words) {
        if (!one->replacement || *one->replacement)
            ll_buffer_add(&out, one->gap, (size_t)((one->replacement ? one->start : one->end) - one->gap));
        ll_buffer_printf(&out, "%s%s", one->replacement ? one->replacement : "", one->suffix ? one->suffix : "");
    }
    const char *edited = ll_trim(it->arena, ll_buffer_text(&out));
    return edited + (ll_starts_with(edited, "$ ") ? strlen("$ ") : 0);
}

static const char *as_one_text(ll_arena *arena, const ll_strings *command)
{
    ll_strings quoted = {0};
    if (command->count == 1)
        return command->items[0];
    LL_EACH (one, *command) {
        size_t name = ll_word_is_assignment(*one) ? strcspn(*one, "=") + 1 : 0;
        if (ll_matches_any(arena, *one, "& && ; | || > >> 2> 2>&1 &> $"))
            LL_PUSH(arena, quoted, *one);
        else if (!ll_word_continues_line(*one))
            LL_PUSH(arena, quoted, ll_format(arena, "%.*s%s", (int)name, *one, ll_shell_word(arena, *one + name)));
    }
    return ll_join(arena, &quoted, " ");
}

/* Whether `check` would take the text for these options, but for the name of the model. */
static bool reads_as(ll_arena *arena, const char *text, const ll_request *request, const ll_options *wanted,
                     const ll_changes *changes)
{
    ll_request again = {.folder = request->folder};
    ll_options read;
    if (ll_pasted_read(&again, arena, &(ll_strings){&text, 1, 0}) != LL_OK ||
        ll_settings_get(&again.flags, LL_VALUED_SWITCH) ||
        ll_server_options(&read, arena, again.server, &again.flags, &again.env, again.folder) != LL_OK)
        return false;
    LL_EACH (flag, wanted->given)
        if (!ll_equal(ll_settings_get(&read.given, flag->name), flag->value))
            return false;
    LL_EACH (variable, read.env) {
        const char *value = ll_settings_get(&wanted->env, variable->name);
        if (!ll_equal(value, variable->value))
            return false;
    }
    /* Editing changes the variables that the text has, and adds none. */
    LL_EACH (variable, changes->variables)
        if (!ll_equal(variable->name, LL_CONTAINER_GPUS) && !ll_settings_get(&read.env, variable->name))
            return false;
    return read.given.count == wanted->given.count;
}

ll_status ll_corrected_command(const char **out, ll_arena *arena, const ll_request *request, const ll_overrides *given,
                               const ll_changes *changes)
{
    ll_options wanted, beside;
    *out = NULL;
    if (!given->command.count)
        return LL_OK;
    /* The flags that were given beside the command go into it too. */
    LL_TRY(ll_server_options(&beside, arena, request->server, &given->flags, &(ll_strings){0}, request->folder));
    ll_changes all = {beside.given, changes->variables};
    LL_EACH (change, changes->flags)
        ll_settings_put(&all.flags, arena, change->name, change->value);
    LL_TRY(ll_corrected_options(&wanted, arena, request, changes));
    editor it = {arena, request->server, &all, .hides_secrets = false};
    const char *typed = as_one_text(arena, &given->command), *text = edit(&it, typed, 0);
    it.hides_secrets = true;
    if (text && reads_as(arena, text, request, &wanted, changes))
        *out = edit(&it, typed, 0);
    return ll_arena_status(arena);
}
