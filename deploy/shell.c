#include "deploy/shell.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

#include <string.h>

enum {
    POSITIONS = 9
};

ll_settings ll_shell_copy(ll_arena *arena, const ll_settings *settings)
{
    ll_settings copy = {0};
    LL_EACH (setting, *settings)
        if (setting->value)
            LL_PUSH(arena, copy, *setting);
    return copy;
}

/* A NULL value unsets it. */
static void set(ll_shell *sh, const char *name, const char *value, bool exported)
{
    if (sh->blocks || sh->guarded)
        value = ll_hole(sh->unknowns, name, "is set under a condition or in a loop of the script");
    ll_settings_put(&sh->variables, sh->arena, name, value);
    if (exported || sh->exports_all || ll_settings_get(&sh->env, name))
        ll_settings_put(&sh->env, sh->arena, name, value);
}

bool ll_shell_assigns(const char *word)
{
    size_t length = ll_variable_length(word);
    return length && (word[length] == '=' || ll_starts_with(word + length, "+="));
}

static void assign(ll_shell *sh, const char *word, bool exported)
{
    size_t length = ll_variable_length(word);
    const char *name = ll_copy(sh->arena, word, length), *before = ll_settings_get(&sh->variables, name);
    if (ll_shell_assigns(word))
        set(sh, name, ll_format(sh->arena, "%s%s", word[length] == '+' && before ? before : "", strchr(word, '=') + 1),
            exported);
    else if (before && exported)
        set(sh, name, before, true);
}

void ll_shell_set_arguments(ll_shell *sh, ll_strings arguments)
{
    sh->arguments = arguments;
    ll_settings_put(&sh->variables, sh->arena, "@", ll_join(sh->arena, &arguments, " "));
    ll_settings_put(&sh->variables, sh->arena, "*", ll_join(sh->arena, &arguments, " "));
    for (size_t i = 0; i < POSITIONS; i++)
        ll_settings_put(&sh->variables, sh->arena, ll_format(sh->arena, "%zu", i + 1),
                        i < arguments.count ? arguments.items[i] : NULL);
}

static void change_arguments(ll_shell *sh, ll_strings arguments)
{
    ll_strings unknown = {0};
    for (size_t i = 0; i < POSITIONS && (sh->blocks || sh->guarded); i++)
        LL_PUSH(sh->arena, unknown, ll_hole(sh->unknowns, "$@", "is changed under a condition or in a loop"));
    ll_shell_set_arguments(sh, unknown.count ? unknown : arguments);
}

/* Arithmetic commands and `printf -v` assign to the first name in their text. */
static void forget(ll_shell *sh, const char *text)
{
    text += strspn(text, "(+- \t");
    const char *name = ll_copy(sh->arena, text, ll_variable_length(text));
    const char *after = text + strlen(name) + strspn(text + strlen(name), " \t");
    if (*name && !ll_matches_any(sh->arena, after, "[<>]* [=!]=*"))
        set(sh, name, ll_hole(sh->unknowns, name, "is worked out while the script runs"), false);
}

/* `export $(cat FILE)` and `eval "$(...)"` may set any variable. Conda's hook is taken as `activate` is. */
static void note_unknown_names(const ll_shell *sh, const ll_strings *words)
{
    LL_EACH (word, *words)
        if (ll_hole_in(*word) == *word &&
            !ll_matches_any(sh->arena, ll_holes_spelled(sh->unknowns, *word), "*conda* *mamba*"))
            sh->found->sourced = *word;
}

const char *ll_shell_path(const ll_shell *sh, const char *path)
{
    return sh->directory ? ll_path_join(sh->arena, sh->directory, path) : path;
}

/* These give their operands a value that only the running script knows. */
static bool computes(ll_shell *sh, const char *program, const ll_strings *operands)
{
    if (ll_equal(program, "let")) {
        LL_EACH (word, *operands)
            forget(sh, *word);
    } else if (ll_equal(program, "printf") && operands->count > 1 && ll_equal(operands->items[0], "-v")) {
        forget(sh, operands->items[1]);
    } else if (ll_matches_any(sh->arena, program, "read for")) {
        LL_EACH (name, *operands)
            if (ll_variable_length(*name) && (name == operands->items || ll_equal(program, "read")))
                set(sh, *name, ll_hole(sh->unknowns, *name, "is read while the script runs"), false);
    } else {
        return false;
    }
    return true;
}

static bool declares(ll_shell *sh, const char *program, const ll_strings *words)
{
    ll_strings operands = ll_words_from(words, 1);
    bool only_assigns = true, exported = ll_equal(program, "export") || ll_strings_have(words, "-x");
    LL_EACH (word, *words)
        only_assigns &= ll_shell_assigns(*word);
    if (!only_assigns && !ll_matches_any(sh->arena, program, "export declare local readonly"))
        return false;
    if (ll_matches_any(sh->arena, program, "export declare"))
        note_unknown_names(sh, &operands);
    if (ll_matches_any(sh->arena, program, "local declare"))
        LL_EACH (word, operands)
            LL_PUSH(sh->arena, sh->locals, ll_copy(sh->arena, *word, ll_variable_length(*word)));
    LL_EACH (word, *(only_assigns ? words : &operands))
        if (ll_budget_check(&sh->unknowns->budget) == LL_OK) /* or the next command fails */
            assign(sh, *word, exported);
    return true;
}

ll_status ll_shell_run_builtin(bool *done, ll_shell *sh, const ll_strings *words)
{
    const char *program = words->items[0];
    ll_strings operands = ll_words_from(words, 1);
    const char *first = operands.count ? operands.items[0] : NULL;
    *done = true;
    if (ll_equal(program, "return")) {
        sh->blocks++; /* what follows may not run */
    } else if (ll_equal(program, "unset")) {
        LL_EACH (name, operands)
            set(sh, *name, NULL, false);
    } else if (ll_equal(program, "set") && first) {
        sh->exports_all =
            ll_matches_any(sh->arena, first, "-*a*") || (sh->exports_all && !ll_matches_any(sh->arena, first, "+*a*"));
        if (ll_equal(first, "--"))
            change_arguments(sh, ll_words_from(&operands, 1));
    } else if (ll_equal(program, "shift")) {
        uint64_t count = 1;
        LL_TRY(first ? ll_parse_count(&count, first) : LL_OK);
        change_arguments(sh, ll_words_from(&sh->arguments, count));
    } else if (ll_equal(program, "cd") && first) {
        sh->directory = ll_shell_path(sh, first);
    } else {
        if (ll_equal(program, "eval") && first)
            note_unknown_names(sh, &(ll_strings){&first, 1, 0});
        *done = declares(sh, program, words) || computes(sh, program, &operands);
    }
    return ll_variables_check(sh->unknowns, &sh->variables);
}

void ll_shell_clear_env(ll_shell *sh, const ll_strings *words)
{
    for (size_t at = 1; at < words->count && words->items[at][0] == '-'; at++) {
        const char *option = words->items[at];
        if (ll_matches_any(sh->arena, option, "- -i --ignore-environment"))
            sh->env = (ll_settings){0};
        else if (ll_matches_any(sh->arena, option, "-u --unset") && at + 1 < words->count)
            ll_settings_put(&sh->env, sh->arena, words->items[++at], NULL);
        else if (ll_starts_with(option, "--unset="))
            ll_settings_put(&sh->env, sh->arena, option + strlen("--unset="), NULL);
    }
}

void ll_shell_follow_brackets(ll_shell *sh, ll_shells *outer, const char *end)
{
    if (ll_starts_with(end, "(("))
        forget(sh, end);
    if (*end == '(') {
        LL_PUSH(sh->arena, *outer, *sh);
        sh->variables = ll_shell_copy(sh->arena, &sh->variables);
        sh->env = ll_shell_copy(sh->arena, &sh->env);
    } else if (*end == ')' && outer->count) {
        const ll_shell *before = &outer->items[--outer->count];
        sh->variables = before->variables;
        sh->env = before->env;
        sh->directory = before->directory;
    }
}
