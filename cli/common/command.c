#include "cli/common/command.h"

#include "base/secrets.h"
#include "base/text.h"
#include "cli/common/completion.h"
#include "cli/common/help.h"
#include "cli/common/invocation.h"
#include "cli/common/manual.h"
#include "cli/common/phrases.h"
#include "cli/common/print.h"
#include "deploy/engine_flags.h"

#include <stdio.h>
#include <string.h>

enum {
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    NEAR = 2
};

bool ll_flag_repeats(const ll_flag *flag)
{
    return strstr(flag->help, "may be repeated");
}

ll_status ll_flag_add(ll_settings *flags, ll_arena *arena, const ll_flag *flag, const char *value)
{
    bool repeats = ll_flag_repeats(flag), keyed = repeats && flag->value && strchr(flag->value, '=');
    size_t key = strcspn(value, "=");
    LL_EACH (given, *flags) {
        if (!ll_equal(given->name, flag->name))
            continue;
        if (ll_equal(given->value, value))
            return LL_OK;
        if (!repeats)
            return ll_fail(LL_EUSAGE, "--%s is given twice, with different values; give it once%s", flag->name,
                           ll_equal(flag->name, "on") ? ". A --file takes several topologies" : "");
        if (keyed && strncmp(given->value, value, key + 1) == 0)
            return ll_fail(LL_EUSAGE, "--%s gives %.*s twice, with different values; give it once", flag->name,
                           (int)key, value);
    }
    LL_PUSH(arena, *flags, (ll_setting){flag->name, value});
    return LL_OK;
}

static ll_status take_flag(ll_call *call, const ll_invocation *asked, size_t *at)
{
    const char *word = asked->words.items[*at], *equals = strchr(word, '=');
    const char *name = equals ? ll_copy(call->arena, word, (size_t)(equals - word)) : word;
    const ll_flag *flag = ll_invocation_flag(call->arena, asked, name, 0);
    if (!flag) {
        ll_status status = asked->command->takes_engine_flags ? ll_engine_flag_take(&call->engine_flags, call->arena,
                                                                                    &asked->words, at, LL_KNOWN_FLAGS)
                                                              : ll_fail(LL_ENOTFOUND, "unknown option %s", name);
        flag = status == LL_ENOTFOUND ? ll_invocation_flag(call->arena, asked, name, NEAR) : NULL;
        if (flag)
            return ll_fail(LL_EUSAGE, "unknown option %s; did you mean --%s?", name, flag->name);
        for (const ll_command *const *other = asked->program->commands; *other && status == LL_ENOTFOUND; other++)
            if (ll_invocation_flag(call->arena, &(ll_invocation){.program = asked->program, .command = *other}, name,
                                   0))
                return ll_fail(LL_EUSAGE, "unknown option %s; `%s %s` has it", name, asked->program->name,
                               (*other)->name);
        return status == LL_OK ? LL_OK : LL_EUSAGE;
    }
    const char *value = equals ? equals + 1 : NULL;
    if (!flag->value && value)
        return ll_fail(LL_EUSAGE, "%s takes no value", name);
    /* A placeholder in quotes stands for more arguments, which may begin with a flag. */
    if (flag->value && !value && *at + 1 < asked->words.count &&
        (flag->value[0] == '"' || !ll_starts_with(asked->words.items[*at + 1], "--"))) {
        ++*at;
        value = ll_phrase_take(call->arena, flag->name, &asked->words, at);
    }
    if (flag->value && (!value || !*value))
        return ll_fail(LL_EUSAGE, "%s needs a value: %s", name, flag->value);
    return ll_flag_add(&call->flags, call->arena, flag, value ? value : "true");
}

/* In front of the engine's own name, a flag may be docker's. */
static bool is_misplaced(const ll_call *call, const ll_flag *flag)
{
    return ll_strings_have(&call->rest, "serve") && !ll_vllm_has_field(call->arena, flag->name);
}

static ll_status parse(ll_call *call, const ll_invocation *asked)
{
    const ll_command *command = asked->command;
    bool dashes = false;
    for (size_t at = 0; at < asked->words.count; at++) {
        const char *word = asked->words.items[at];
        const ll_flag *ours = dashes ? ll_invocation_flag(call->arena, asked, word, 0) : NULL;
        if (ours && command->takes_rest && is_misplaced(call, ours))
            return ll_fail(LL_EUSAGE, "put --%s before the --, which begins the engine's command", ours->name);
        if (!dashes && command->takes_rest && ll_matches_any(call->arena, word, "vllm */vllm") &&
            at + 1 < asked->words.count && ll_equal(asked->words.items[at + 1], "serve"))
            return ll_fail(LL_EUSAGE, "the engine's command goes after --, as in: %s ... -- vllm serve MODEL",
                           command->name);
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
    LL_EACH (flag, call->engine_flags)
        if (call->operands.count > command->most_operands && ll_names_a_secret(flag->name))
            return ll_fail(LL_EUSAGE, "unexpected argument, not shown since it may be a part of --%s", flag->name);
    if (call->operands.count > command->most_operands)
        return ll_fail(LL_EUSAGE, "unexpected argument '%s'", call->operands.items[command->most_operands]);
    if (call->operands.count < command->fewest_operands)
        return ll_fail(LL_EUSAGE, "%s needs %.*s", command->name, (int)strcspn(command->usage, "\n"), command->usage);
    return ll_arena_status(call->arena);
}

static bool asks_for(const ll_invocation *asked, const char *flag)
{
    for (size_t at = 0; at < asked->words.count && !ll_equal(asked->words.items[at], "--"); at++)
        if (ll_equal(asked->words.items[at], flag))
            return true;
    return false;
}

static ll_status explain_unknown(ll_arena *arena, const ll_program *program, const char *name)
{
    ll_strings near = {0};
    if (ll_equal(name, "rehearse"))
        LL_PUSH(arena, near, "loadline-probe rehearse");
    for (const ll_command *const *command = program->commands; *command; command++)
        if (!*name || ll_starts_with((*command)->name, name) || ll_edit_distance(name, (*command)->name) <= NEAR ||
            ((*command)->guesses && ll_matches_any(arena, name, (*command)->guesses)))
            LL_PUSH(arena, near, (*command)->name);
    if (!*name)
        return ll_fail(LL_EUSAGE, "no command given; the commands are: %s", ll_join(arena, &near, ", "));
    return ll_fail(LL_EUSAGE, "unknown command '%s'%s%s", name, near.count ? "; try: " : "",
                   ll_join(arena, &near, ", "));
}

static ll_status obey(ll_call *call, const ll_invocation *asked)
{
    bool help = asks_for(asked, "--help") || asks_for(asked, "-h");
    if (!*asked->name && asks_for(asked, "--version")) {
        ll_buffer_printf(&call->out, "%s " LL_VERSION "\n", asked->program->name);
    } else if (help && asked->command) {
        ll_help_command(&call->out, asked->program, asked->command);
    } else if (help) {
        ll_help_program(&call->out, asked->program, asked->name);
    } else if (!asked->command) {
        return explain_unknown(call->arena, asked->program, asked->name);
    } else {
        LL_TRY(parse(call, asked));
        return asked->command->run(call);
    }
    return LL_OK;
}

typedef struct {
    ll_strings words;
    ll_call call;
    ll_invocation asked;
} program_run;

static ll_status dispatch(void *run)
{
    const ll_strings *words = &((program_run *)run)->words;
    ll_call *call = &((program_run *)run)->call;
    ll_invocation *asked = &((program_run *)run)->asked;
    const char *first = words->count ? words->items[0] : "";
    if (ll_equal(first, "--complete")) {
        LL_TRY(ll_complete(&call->out, asked->program, &(ll_strings){words->items + 1, words->count - 1, 0}));
    } else if (ll_equal(first, "--manual")) {
        if (words->count != 2)
            return ll_fail(LL_EUSAGE, "--manual needs the folder to write the pages in");
        LL_TRY(ll_manual_write(call->arena, asked->program, words->items[1]));
    } else {
        *asked = ll_invocation_of(call->arena, asked->program, words);
        LL_TRY(obey(call, asked));
    }
    LL_TRY(ll_arena_status(call->arena));
    return ll_print_result(ll_buffer_span(&call->out), call->verbatim);
}

int ll_program_run(const ll_program *program, int count, char **words)
{
    program_run run = {{(const char **)words + 1, count > 1 ? (size_t)count - 1 : 0, 0},
                       {.program = program->name},
                       {.program = program}};
    ll_caller terminal = ll_terminal();
    ll_status status = ll_arena_new(&run.call.arena);
    run.call.out.arena = run.call.arena;
    if (status == LL_OK)
        status = ll_caller_run(&terminal, dispatch, &run);
    if (status != LL_OK)
        ll_print_notice(ll_error());
    if (status == LL_EUSAGE)
        fprintf(stderr, "See `%s%s%s --help`.\n", program->name, run.asked.command ? " " : "",
                run.asked.command ? run.asked.command->name : "");
    ll_arena_free(run.call.arena);
    return status == LL_OK ? run.call.exit_code : status == LL_EUSAGE ? EXIT_USAGE : EXIT_ERROR;
}
