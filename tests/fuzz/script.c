/* A libFuzzer target: any text as a container's script, and as the scripts and env files that it names. */
#include "deploy/script.h"

#include "base/text.h"
#include "deploy/env_file.h"
#include "deploy/script_words.h"
#include "rules/engine/command.h"
#include "tests/fuzz/support/sandbox.h"

/* Whatever is quoted for a shell is read back as one word. */
static void hold_to_quoting(ll_expansion how, const char *text)
{
    const char *quoted = ll_shell_word(how.unknowns->arena, text);
    ll_script_reader reader = {how, &(ll_strings){0}, .at = quoted};
    ll_strings words;
    if (*quoted != '$' &&
        (ll_script_next(&words, &(ll_connective){0}, &reader) || words.count != 1 || !ll_equal(words.items[0], text)))
        abort();
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    const char *text = enter_sandbox(arena, input).data;
    ll_unknowns unknowns = {.arena = arena, .budget = ll_budget_start(arena)};
    ll_deployed container = {.directory = "/app"};
    ll_expansion how = {&unknowns, &container.env, .unset = "is unset"};
    ll_script script;
    ll_settings_put(&container.env, arena, "TP", "2");
    ll_settings_put(&container.env, arena, "EMPTY", "");
    LL_PUSH(arena, container.mounts, (ll_mount){.path = "/app", .here = "/mounted"});
    ll_environment from_file = {0};
    ll_env_file_read_raw(&(ll_environment){0}, "/mounted/.env", how);
    ll_env_file_read(&from_file, "/mounted/.env", how);
    LL_EACH (variable, from_file.list)
        ll_settings_put(&container.env, arena, variable->name, variable->value);
    ll_expand_references(&(const char *){0}, &unknowns, &container.env, text);
    hold_to_quoting(how, text);
    if (ll_script_follow(&script, &unknowns, &container,
                         &(ll_strings){(const char *[]){"sh", "-c", text, "sh", "one", "t w o"}, 6, 0}) != LL_OK)
        return;
    LL_EACH (start, script.starts) {
        if (!ll_command_starts_at(NULL, &start->words, 0))
            abort();
        LL_EACH (word, start->words)
            if (ll_require_known(&unknowns, *word) == LL_OK && !ll_equal(ll_holes_spelled(&unknowns, *word), *word))
                abort();
    }
}
