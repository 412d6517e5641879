#include "cli/common/invocation.h"

#include "base/text.h"

#include <string.h>

ll_flags ll_flags_of(ll_arena *arena, const ll_program *program, const ll_command *command)
{
    static const ll_flag universal[] = {
        {"json", NULL, "print the result as JSON"}, {"help", NULL, "print this help"}, {0}};
    const ll_flag *tables[] = {command ? command->flags : NULL, program->flags, universal};
    ll_flags all = {0};
    for (size_t i = 0; i < LL_COUNT(tables); i++)
        for (const ll_flag *flag = tables[i]; flag && flag->name; flag++)
            LL_PUSH(arena, all, *flag);
    return all;
}

const ll_flag *ll_invocation_flag(ll_arena *arena, const ll_invocation *asked, const char *word, size_t edits)
{
    if (!ll_starts_with(word, "--"))
        return NULL;
    const char *name = ll_copy(arena, word + 2, strcspn(word + 2, "="));
    ll_flags flags = ll_flags_of(arena, asked->program, asked->command);
    LL_EACH (flag, flags)
        if (ll_edit_distance(name, flag->name) <= edits)
            return flag;
    return NULL;
}

ll_invocation ll_invocation_of(ll_arena *arena, const ll_program *program, const ll_strings *words)
{
    ll_invocation asked = {.program = program};
    size_t at = 0;
    for (; at < words->count && words->items[at][0] == '-'; at++) {
        const ll_flag *flag = ll_invocation_flag(arena, &asked, words->items[at], 0);
        LL_PUSH(arena, asked.words, words->items[at]);
        if (flag && flag->value && !strchr(words->items[at], '=') && at + 1 < words->count) {
            at++;
            LL_PUSH(arena, asked.words, words->items[at]);
        }
    }
    if (at < words->count && ll_equal(words->items[at], "help")) {
        LL_PUSH(arena, asked.words, "--help");
        at++;
    }
    asked.name = at < words->count ? words->items[at] : "";
    const char *two = at + 1 < words->count ? ll_format(arena, "%s %s", asked.name, words->items[at + 1]) : NULL;
    for (const ll_command *const *command = program->commands; *command; command++)
        if (ll_equal((*command)->name, two) || (!asked.command && ll_equal((*command)->name, asked.name)))
            asked.command = *command;
    for (at += asked.command && ll_equal(asked.command->name, two) ? 2 : 1; at < words->count; at++)
        LL_PUSH(arena, asked.words, words->items[at]);
    return asked;
}
