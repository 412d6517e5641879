#include "cli/common/command.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/engine_flags.h"
#include "cli/common/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    FLAG_COLUMN = 26,
    NEAR = 2
};

static const ll_flag universal[] = {{"json", NULL, "print the result as JSON"}, {"help", NULL, "print this help"}, {0}};

typedef struct {
    const ll_program *program;
    const ll_command *command;
    ll_strings words; /* those that are left once the command's name is taken out */
} invocation;

const char *ll_call_flag(const ll_call *call, const char *name)
{
    ll_strings values = ll_call_flags(call, name);
    return values.count ? values.items[values.count - 1] : NULL;
}

ll_strings ll_call_flags(const ll_call *call, const char *name)
{
    ll_strings values = {0};
    LL_EACH (flag, call->flags)
        if (ll_equal(flag->name, name))
            LL_PUSH(call->arena, values, flag->value);
    return values;
}

ll_status ll_call_timeout(uint64_t *seconds, const ll_call *call, uint32_t usual, uint32_t most)
{
    const char *given = ll_call_flag(call, "timeout");
    ll_time milliseconds = 0;
    *seconds = usual;
    if (!given)
        return LL_OK;
    if (ll_parse_count(seconds, given) != LL_OK)
        *seconds = ll_duration_parse(&milliseconds, given) == LL_OK ? (uint64_t)milliseconds / 1000 : 0;
    if (!*seconds)
        return ll_fail(LL_EUSAGE, "--timeout takes whole seconds or a length of time such as 90s, 30m or 2h, not '%s'",
                       given);
    if (*seconds > most)
        return ll_fail(LL_EUSAGE, "--timeout takes at most %s, not '%s'",
                       ll_duration_text(call->arena, (ll_time)most * 1000), given);
    return LL_OK;
}

static int append(const char *text, size_t size, void *buffer)
{
    ll_buffer_add(buffer, text, size);
    return 0;
}

ll_status ll_call_print_json(ll_call *call, json_t *value)
{
    LL_TRY(ll_json_keep(&value, call->arena, value));
    if (json_dump_callback(value, append, &call->out, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) != 0)
        return ll_fail_memory();
    ll_buffer_puts(&call->out, "\n");
    return LL_OK;
}

static void describe_flags(ll_buffer *out, const ll_flag *flag)
{
    for (; flag && flag->name; flag++)
        ll_print_item(out, ll_format(out->arena, "--%s %s", flag->name, flag->value ? flag->value : ""), FLAG_COLUMN,
                      flag->help);
}

static void describe_command(ll_buffer *out, const invocation *asked)
{
    const ll_command *command = asked->command;
    ll_strings forms = ll_split(out->arena, *command->usage ? command->usage : " ", "\n");
    LL_EACH (form, forms)
        ll_buffer_printf(out, "%s %s %s %s\n", form == forms.items ? "usage:" : "      ", asked->program->name,
                         command->name, *form);
    ll_buffer_printf(out, "\n%s\n\n", command->about ? command->about : command->summary);
    describe_flags(out, command->flags);
    describe_flags(out, asked->program->flags);
    describe_flags(out, universal);
}

/* `group` keeps to the commands that begin with it. */
static void describe_program(ll_buffer *out, const ll_program *program, const char *group)
{
    ll_buffer_printf(out, "usage: %s COMMAND ...\n\n%s\n\n", program->name, program->summary);
    for (const ll_command *const *command = program->commands; *command; command++)
        if (ll_starts_with((*command)->name, group))
            ll_print_item(out, (*command)->name, 16, (*command)->summary);
    ll_buffer_printf(out, "\nEvery command takes --json and --help. `%s --version` prints the version.\n",
                     program->name);
}

static const ll_flag *find_flag(const ll_flag *flag, const char *word, size_t edits)
{
    for (; flag && flag->name && ll_starts_with(word, "--"); flag++)
        if (ll_edit_distance(word + 2, flag->name) <= edits)
            return flag;
    return NULL;
}

static const ll_flag *flag_of(const invocation *asked, const char *word, size_t edits)
{
    const ll_flag *flag = asked->command ? find_flag(asked->command->flags, word, edits) : NULL;
    flag = flag ? flag : find_flag(asked->program->flags, word, edits);
    return flag ? flag : find_flag(universal, word, edits);
}

static ll_status take_flag(ll_call *call, const invocation *asked, size_t *at)
{
    const char *word = asked->words.items[*at], *equals = strchr(word, '=');
    const char *name = equals ? ll_copy(call->arena, word, (size_t)(equals - word)) : word;
    const ll_flag *flag = flag_of(asked, name, 0);
    if (!flag) {
        ll_status status = asked->command->takes_engine_flags ? ll_engine_flag_take(&call->engine_flags, call->arena,
                                                                                    &asked->words, at, LL_KNOWN_FLAGS)
                                                              : ll_fail(LL_ENOTFOUND, "unknown option %s", name);
        flag = status == LL_ENOTFOUND ? flag_of(asked, name, NEAR) : NULL;
        if (flag)
            return ll_fail(LL_EUSAGE, "unknown option %s; did you mean --%s?", name, flag->name);
        return status == LL_OK ? LL_OK : LL_EUSAGE;
    }
    const char *value = equals ? equals + 1 : NULL;
    if (!flag->value && value)
        return ll_fail(LL_EUSAGE, "%s takes no value", name);
    /* A placeholder in quotes stands for more arguments, which may begin with a flag. */
    if (flag->value && !value && *at + 1 < asked->words.count &&
        (flag->value[0] == '"' || !ll_starts_with(asked->words.items[*at + 1], "--")))
        value = asked->words.items[++*at];
    if (flag->value && (!value || !*value))
        return ll_fail(LL_EUSAGE, "%s needs a value: %s", name, flag->value);
    LL_PUSH(call->arena, call->flags, (ll_setting){flag->name, value ? value : "true"});
    return LL_OK;
}

/* In front of the engine's own name, a flag may be docker's. */
static bool is_misplaced(const ll_call *call, const ll_flag *flag)
{
    return ll_strings_have(&call->rest, "serve") && !ll_options_has_field(call->arena, flag->name);
}

static ll_status parse(ll_call *call, const invocation *asked)
{
    const ll_command *command = asked->command;
    bool dashes = false;
    for (size_t at = 0; at < asked->words.count; at++) {
        const char *word = asked->words.items[at];
        const ll_flag *ours = dashes ? flag_of(asked, ll_copy(call->arena, word, strcspn(word, "=")), 0) : NULL;
        if (ours && command->takes_rest && is_misplaced(call, ours))
            return ll_fail(LL_EUSAGE, "put --%s before the --, which begins the engine's command", ours->name);
        if (dashes && command->takes_rest)
            LL_PUSH(call->arena, call->rest, word);
        else if (!dashes && ll_equal(word, "--"))
            dashes = true;
        else if (!dashes && word[0] == '-' && word[1])
            LL_TRY(take_flag(call, asked, &at));
        else
            LL_PUSH(call->arena, call->operands, word);
    }
    call->json = ll_call_flag(call, "json") != NULL;
    if (call->operands.count > command->most_operands)
        return ll_fail(LL_EUSAGE, "unexpected argument '%s'", call->operands.items[command->most_operands]);
    if (call->operands.count < command->fewest_operands)
        return ll_fail(LL_EUSAGE, "%s needs %.*s", command->name, (int)strcspn(command->usage, "\n"), command->usage);
    return ll_arena_status(call->arena);
}

/* The program's own flags may stand before the command. Returns the words that were taken for its name. */
static const char *find_command(invocation *asked, ll_arena *arena, int count, char **words)
{
    int at = 1;
    for (; at < count && words[at][0] == '-'; at++) {
        const ll_flag *flag = flag_of(asked, words[at], 0);
        LL_PUSH(arena, asked->words, words[at]);
        if (flag && flag->value && at + 1 < count)
            LL_PUSH(arena, asked->words, words[++at]);
    }
    if (at < count && ll_equal(words[at], "help")) {
        LL_PUSH(arena, asked->words, "--help");
        at++;
    }
    const char *one = at < count ? words[at] : "",
               *two = at + 1 < count ? ll_format(arena, "%s %s", one, words[at + 1]) : NULL;
    for (const ll_command *const *command = asked->program->commands; *command; command++)
        if (ll_equal((*command)->name, two) || (!asked->command && ll_equal((*command)->name, one)))
            asked->command = *command;
    for (at += asked->command && ll_equal(asked->command->name, two) ? 2 : 1; at < count; at++)
        LL_PUSH(arena, asked->words, words[at]);
    return one;
}

static bool asks_for(const invocation *asked, const char *flag)
{
    for (size_t at = 0; at < asked->words.count && !ll_equal(asked->words.items[at], "--"); at++)
        if (ll_equal(asked->words.items[at], flag))
            return true;
    return false;
}

static ll_status explain_unknown(ll_arena *arena, const ll_program *program, const char *name)
{
    ll_strings near = {0};
    for (const ll_command *const *command = program->commands; *command; command++)
        if (!*name || ll_starts_with((*command)->name, name) || ll_edit_distance(name, (*command)->name) <= NEAR)
            LL_PUSH(arena, near, (*command)->name);
    if (!*name)
        return ll_fail(LL_EUSAGE, "no command given; the commands are: %s", ll_join(arena, &near, ", "));
    return ll_fail(LL_EUSAGE, "unknown command '%s'%s%s", name, near.count ? "; try: " : "",
                   ll_join(arena, &near, ", "));
}

static ll_status dispatch(ll_call *call, invocation *asked, int count, char **words)
{
    const char *name = find_command(asked, call->arena, count, words);
    bool help = asks_for(asked, "--help") || asks_for(asked, "-h");
    if (!*name && asks_for(asked, "--version")) {
        ll_buffer_printf(&call->out, "%s " LL_VERSION "\n", asked->program->name);
    } else if (help && asked->command) {
        describe_command(&call->out, asked);
    } else if (help) {
        describe_program(&call->out, asked->program, name);
    } else if (!asked->command) {
        return explain_unknown(call->arena, asked->program, name);
    } else {
        LL_TRY(parse(call, asked));
        LL_TRY(asked->command->run(call));
    }
    LL_TRY(ll_arena_status(call->arena));
    return ll_print_result(ll_buffer_span(&call->out), call->verbatim);
}

int ll_program_run(const ll_program *program, int count, char **words)
{
    ll_call call = {.program = program->name};
    invocation asked = {.program = program};
    ll_status status = ll_arena_new(&call.arena);
    call.out.arena = call.arena;
    if (status == LL_OK)
        status = dispatch(&call, &asked, count, words);
    if (status != LL_OK)
        ll_print_notice(ll_error());
    if (status == LL_EUSAGE)
        fprintf(stderr, "See `%s%s%s --help`.\n", program->name, asked.command ? " " : "",
                asked.command ? asked.command->name : "");
    ll_arena_free(call.arena);
    return status == LL_OK ? call.exit_code : status == LL_EUSAGE ? EXIT_USAGE : EXIT_ERROR;
}
