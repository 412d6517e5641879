#include "cli/deployed/script.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/engine_flags.h"
#include "cli/deployed/script_programs.h"
#include "cli/deployed/script_words.h"

#include <string.h>

#define SHELLS "sh bash dash ash zsh"
/* These may have an engine's command among their words, and do not start it. */
#define ONLY_MENTION "echo printf grep pgrep pkill which type test [[] [[][[] loadline loadline-probe"

enum {
    MOST_SCRIPTS = 64,
    MOST_CALLS = 500,
    POSITIONS = 9,
    LARGEST_SCRIPT = 1 << 20
};

typedef struct {
    size_t scripts, calls;
} effort;

typedef struct {
    ll_script *found;
    ll_arena *arena;
    ll_unknowns *unknowns;
    const ll_deployed *container;
    effort *spent;
    ll_settings variables, env, functions;
    ll_strings locals; /* of the function that is running */
    ll_strings arguments;
    const char *directory;
    size_t blocks; /* open around the present command: it may run or not */
    bool guarded;  /* the same, by && or || */
    bool exports_all;
} shell;

static ll_status run_commands(shell *sh, const char *text);

static ll_status run_script(shell *sh, const char *text)
{
    if (++sh->spent->scripts > MOST_SCRIPTS)
        return ll_fail(LL_EINVALID, "its scripts start each other more than %d times", MOST_SCRIPTS);
    return run_commands(sh, text);
}

static bool is(const shell *sh, const char *word, const char *names)
{
    return ll_matches_any(sh->arena, ll_path_name(word), names);
}

static ll_strings from(const ll_strings *words, size_t at)
{
    return at < words->count ? (ll_strings){words->items + at, words->count - at, 0} : (ll_strings){0};
}

static ll_settings copy_of(ll_arena *arena, const ll_settings *settings)
{
    ll_settings copy = {0};
    LL_EACH (setting, *settings)
        if (setting->value)
            LL_PUSH(arena, copy, *setting);
    return copy;
}

/* A NULL value unsets it. */
static void set(shell *sh, const char *name, const char *value, bool exported)
{
    if (sh->blocks || sh->guarded)
        value = ll_hole(sh->unknowns, name, "is set under a condition or in a loop of the script");
    ll_settings_put(&sh->variables, sh->arena, name, value);
    if (exported || sh->exports_all || ll_settings_get(&sh->env, name))
        ll_settings_put(&sh->env, sh->arena, name, value);
}

static bool assigns(const char *word)
{
    size_t length = ll_variable_length(word);
    return length && (word[length] == '=' || ll_starts_with(word + length, "+="));
}

static void assign(shell *sh, const char *word, bool exported)
{
    size_t length = ll_variable_length(word);
    const char *name = ll_copy(sh->arena, word, length), *before = ll_settings_get(&sh->variables, name);
    if (assigns(word))
        set(sh, name, ll_format(sh->arena, "%s%s", word[length] == '+' && before ? before : "", strchr(word, '=') + 1),
            exported);
    else if (before && exported)
        set(sh, name, before, true);
}

static void set_arguments(shell *sh, ll_strings arguments)
{
    sh->arguments = arguments;
    ll_settings_put(&sh->variables, sh->arena, "@", ll_join(sh->arena, &arguments, " "));
    ll_settings_put(&sh->variables, sh->arena, "*", ll_join(sh->arena, &arguments, " "));
    for (size_t i = 0; i < POSITIONS; i++)
        ll_settings_put(&sh->variables, sh->arena, ll_format(sh->arena, "%zu", i + 1),
                        i < arguments.count ? arguments.items[i] : NULL);
}

static void change_arguments(shell *sh, ll_strings arguments)
{
    ll_strings unknown = {0};
    for (size_t i = 0; i < POSITIONS && (sh->blocks || sh->guarded); i++)
        LL_PUSH(sh->arena, unknown, ll_hole(sh->unknowns, "$@", "is changed under a condition or in a loop"));
    set_arguments(sh, unknown.count ? unknown : arguments);
}

static const char *full_path(const shell *sh, const char *path)
{
    return sh->directory ? ll_path_join(sh->arena, sh->directory, path) : path;
}

/* NULL where no mount gives it. */
static const char *script_at(const shell *sh, const char *path)
{
    ll_mount found = ll_deployed_lookup(sh->container, sh->arena, full_path(sh, path));
    ll_span text;
    if (found.here && ll_file_read_text(&text, sh->arena, found.here, LARGEST_SCRIPT) == LL_OK)
        return text.data;
    return found.text;
}

static ll_status run_child(const shell *parent, const char *text, ll_strings arguments)
{
    shell child = *parent;
    child.variables = copy_of(child.arena, &parent->env);
    child.functions = copy_of(child.arena, &parent->functions);
    child.locals = (ll_strings){0};
    child.blocks += child.guarded;
    child.exports_all = false;
    set_arguments(&child, arguments);
    return run_script(&child, text);
}

static ll_status run_file(const shell *sh, const ll_strings *words, bool by_shell)
{
    const char *text = script_at(sh, words->items[0]);
    if (text &&
        (by_shell || !ll_starts_with(text, "#!") || strstr(ll_copy(sh->arena, text, strcspn(text, "\n")), "sh")))
        return run_child(sh, text, from(words, 1));
    sh->found->unread = words->items[0];
    return LL_OK;
}

static ll_status run_shell(const shell *sh, const ll_strings *words)
{
    bool inline_script = false;
    size_t at = 1;
    for (; at < words->count && words->items[at][0] == '-'; at++) {
        const char *option = words->items[at];
        inline_script |= option[1] != '-' && strchr(option, 'c');
        at += option[1] != '-' && ll_ends_with(option, "o"); /* -o pipefail */
    }
    ll_strings rest = from(words, at);
    if (!rest.count) { /* its script is its input */
        sh->found->unread = words->items[0];
        return LL_OK;
    }
    /* The first word after the script is its $0. */
    if (inline_script && !ll_matches_any(sh->arena, rest.items[0], "*$[@*0-9]* *${[@*0-9]*"))
        LL_EACH (word, rest)
            if (word != rest.items && ll_word_is_flag(*word) && !ll_equal(*word, "--") && !sh->found->stray)
                sh->found->stray = *word;
    return inline_script ? run_child(sh, rest.items[0], from(&rest, 2)) : run_file(sh, &rest, true);
}

/* The options of env(1) that take variables away. */
static void clear_env(shell *sh, const ll_strings *words)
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

static void note_start(const shell *sh, const ll_strings *line, size_t at)
{
    ll_strings words = {0};
    for (size_t i = at; i < line->count; i++)
        LL_PUSH(sh->arena, words, line->items[i]);
    for (size_t i = 0; i < at; i++)
        if (is(sh, line->items[i], "xargs"))
            LL_PUSH(sh->arena, words,
                    ll_format(sh->arena, "--%s", ll_hole(sh->unknowns, "the input of xargs", "is not known here")));
    LL_PUSH(sh->arena, sh->found->starts, (ll_start){words, sh->env, sh->directory, sh->blocks || sh->guarded});
}

/* Looks past wrappers such as exec, env, numactl and tini. */
static ll_status run_program(const shell *parent, const ll_strings *words)
{
    shell sh = *parent;
    const char *program = NULL;
    sh.env = copy_of(sh.arena, &parent->env);
    for (size_t at = 0; at < words->count; at++) {
        ll_strings rest = from(words, at);
        const char *word = rest.items[0];
        bool leads = !at || assigns(words->items[at - 1]) ||
                     is(&sh, words->items[at - 1], "exec env nohup time -- dumb-init tini python python3* -u");
        program = program || assigns(word) || ll_equal(word, "exec") ? program : word;
        if (assigns(word)) {
            ll_setting variable = ll_assignment_split(sh.arena, word);
            ll_settings_put(&sh.env, sh.arena, variable.name, variable.value);
        } else if (ll_program_is_engine(sh.arena, &rest)) {
            note_start(&sh, words, at);
            return LL_OK;
        } else if (is(&sh, word, SHELLS)) {
            return run_shell(&sh, &rest);
        } else if (leads && is(&sh, word, ONLY_MENTION)) {
            return LL_OK;
        } else if (ll_program_installs(sh.arena, &rest) ||
                   (leads && ll_program_patches(sh.arena, &rest, sh.directory))) {
            sh.found->overlay = ll_join(sh.arena, &rest, " ");
            return LL_OK;
        } else if (ll_program_brings_code(sh.arena, &rest)) {
            sh.found->overlay = word;
        } else if (leads && is(&sh, word, "env")) {
            clear_env(&sh, &rest);
        } else if (leads && is(&sh, word, "*.sh") && (script_at(&sh, word) || !ll_strings_have(&rest, "serve"))) {
            return run_file(&sh, &rest, false);
        } else if (leads && (ll_hole_in(word) || is(&sh, word, "*.py *entrypoint* *start*"))) {
            sh.found->unread = word;
        }
    }
    const char *body = program ? ll_settings_get(&sh.functions, program) : NULL;
    LL_EACH (word, *words)
        if (program && (ll_word_suggests_engine(sh.arena, *word) || (body && strstr(body, "vllm"))))
            sh.found->suspect = program;
    return LL_OK;
}

/* The body ends with its own brace. */
static ll_status call(shell *sh, const char *body, ll_strings arguments)
{
    shell before = *sh;
    before.variables = copy_of(sh->arena, &sh->variables);
    if (++sh->spent->calls > MOST_CALLS)
        return ll_fail(LL_EINVALID, "its script calls functions more than %d times", MOST_CALLS);
    sh->blocks += sh->guarded;
    sh->locals = (ll_strings){0};
    set_arguments(sh, arguments);
    LL_TRY(run_commands(sh, body));
    LL_EACH (name, sh->locals) {
        const char *value = ll_settings_get(&before.variables, *name);
        ll_settings_put(&sh->variables, sh->arena, *name, value);
        if (ll_settings_get(&sh->env, *name))
            ll_settings_put(&sh->env, sh->arena, *name, value);
    }
    set_arguments(sh, before.arguments);
    sh->locals = before.locals;
    sh->blocks = before.blocks;
    sh->guarded = before.guarded;
    return LL_OK;
}

static ll_status source(shell *sh, const char *path)
{
    const char *text = script_at(sh, path);
    if (!text && !is(sh, path, "activate"))
        sh->found->sourced = path;
    return text ? run_script(sh, text) : LL_OK;
}

/* Arithmetic commands and `printf -v` assign to the first name in their text. */
static void forget(shell *sh, const char *text)
{
    text += strspn(text, "(+- \t");
    const char *name = ll_copy(sh->arena, text, ll_variable_length(text));
    const char *after = text + strlen(name) + strspn(text + strlen(name), " \t");
    if (*name && !ll_matches_any(sh->arena, after, "[<>]* [=!]=*"))
        set(sh, name, ll_hole(sh->unknowns, name, "is worked out while the script runs"), false);
}

/* `export $(cat FILE)` and `eval "$(...)"` may set any variable. Conda's hook is taken as `activate` is. */
static void note_unknown_names(const shell *sh, const ll_strings *words)
{
    LL_EACH (word, *words)
        if (ll_hole_in(*word) == *word &&
            !ll_matches_any(sh->arena, ll_holes_spelled(sh->unknowns, *word), "*conda* *mamba*"))
            sh->found->sourced = *word;
}

static ll_status run_command(shell *sh, const ll_strings *words)
{
    const char *program = words->items[0];
    ll_strings rest = from(words, 1);
    bool only_assigns = true;
    LL_EACH (word, *words)
        only_assigns &= assigns(*word);
    if (ll_settings_get(&sh->functions, program))
        return call(sh, ll_settings_get(&sh->functions, program), rest);
    if (is(sh, program, "export declare eval"))
        note_unknown_names(
            sh, &(ll_strings){rest.items, ll_equal(program, "eval") ? ll_min(rest.count, 1) : rest.count, 0});
    if (is(sh, program, "local declare"))
        LL_EACH (word, rest)
            LL_PUSH(sh->arena, sh->locals, ll_copy(sh->arena, *word, ll_variable_length(*word)));
    if (ll_word_is_flag(program)) { /* in a block, it may be a pattern of a case */
        sh->found->stray = sh->blocks || sh->found->stray ? sh->found->stray : program;
    } else if (ll_equal(program, "return")) {
        sh->blocks++; /* what follows may not run */
    } else if (only_assigns || is(sh, program, "export declare local readonly")) {
        LL_EACH (word, *(only_assigns ? words : &rest))
            assign(sh, *word, ll_equal(program, "export") || ll_strings_have(words, "-x"));
    } else if (ll_equal(program, "let")) {
        LL_EACH (word, rest)
            forget(sh, *word);
    } else if (ll_equal(program, "printf") && rest.count > 1 && ll_equal(rest.items[0], "-v")) {
        forget(sh, rest.items[1]);
    } else if (ll_equal(program, "unset")) {
        LL_EACH (name, rest)
            set(sh, *name, NULL, false);
    } else if (is(sh, program, "read for")) {
        LL_EACH (name, rest)
            if (ll_variable_length(*name) && (name == rest.items || ll_equal(program, "read")))
                set(sh, *name, ll_hole(sh->unknowns, *name, "is read while the script runs"), false);
    } else if (ll_equal(program, "set") && rest.count) {
        sh->exports_all = is(sh, rest.items[0], "-*a*") || (sh->exports_all && !is(sh, rest.items[0], "+*a*"));
        if (ll_equal(rest.items[0], "--"))
            change_arguments(sh, from(&rest, 1));
    } else if (ll_equal(program, "shift")) {
        uint64_t count = 1;
        LL_TRY(rest.count ? ll_parse_count(&count, rest.items[0]) : LL_OK);
        change_arguments(sh, from(&sh->arguments, count));
    } else if (ll_equal(program, "cd") && rest.count) {
        sh->directory = full_path(sh, rest.items[0]);
    } else if (ll_equal(program, ".") || ll_equal(program, "source")) {
        return source(sh, rest.count ? rest.items[0] : "a command's output");
    } else if (ll_equal(program, "eval")) {
        return run_script(sh, ll_join(sh->arena, &rest, " "));
    } else {
        return run_program(sh, words);
    }
    return LL_OK;
}

/* Counts the blocks that open and close, and returns the command that follows their keywords. */
static ll_strings past_keywords(shell *sh, ll_strings words)
{
    for (; words.count; words = from(&words, 1)) {
        const char *word = words.items[0];
        sh->blocks += is(sh, word, "if while until case for {");
        sh->blocks -= sh->blocks && is(sh, word, "fi done esac }");
        if (!is(sh, word, "if while until { fi done esac } then else elif do !"))
            break;
    }
    return words;
}

/* Takes a function's definition, if the reader is at one. Its commands count where it is called. */
static ll_status define(bool *defined, shell *sh, ll_script_reader *reader)
{
    const char *body = NULL, *name = ll_script_function(&body, sh->arena, reader->at);
    shell inside = {.arena = sh->arena, .blocks = 1};
    if (!(*defined = name))
        return LL_OK;
    reader->how.assigned = NULL;
    for (reader->at = body; inside.blocks;) {
        ll_strings words;
        if (!*reader->at)
            return ll_fail(LL_EINVALID, "the script's function %s is never closed", name);
        LL_TRY(ll_script_next(&words, &(ll_connective){0}, reader));
        past_keywords(&inside, words);
    }
    ll_settings_put(&sh->functions, sh->arena, name, ll_copy(sh->arena, body, (size_t)(reader->at - body)));
    return LL_OK;
}

typedef LL_LIST(shell) shells;

/* What is set in brackets ends with them. `end` is the character that ended the last command. */
static void follow_brackets(shell *sh, shells *outer, const char *end)
{
    if (ll_starts_with(end, "(("))
        forget(sh, end);
    if (*end == '(') {
        LL_PUSH(sh->arena, *outer, *sh);
        sh->variables = copy_of(sh->arena, &sh->variables);
        sh->env = copy_of(sh->arena, &sh->env);
    } else if (*end == ')' && outer->count) {
        const shell *before = &outer->items[--outer->count];
        sh->variables = before->variables;
        sh->env = before->env;
        sh->directory = before->directory;
    }
}

static ll_status run_commands(shell *sh, const char *text)
{
    shells outer = {0};
    ll_script_reader reader = {{sh->unknowns, &sh->variables,
                                "is set neither in the container's environment nor in its script", .shell = true},
                               &sh->arguments,
                               text,
                               NULL};
    reader.how.maybe_set = sh->container->more_env;
    for (sh->guarded = false; *reader.at;) {
        ll_strings words;
        ll_connective next;
        bool defined = false;
        if (reader.at > text)
            follow_brackets(sh, &outer, reader.at - 1);
        LL_TRY(define(&defined, sh, &reader));
        if (defined)
            continue;
        reader.how.assigned = sh->blocks || sh->guarded ? NULL : &sh->variables;
        LL_TRY(ll_script_next(&words, &next, &reader));
        if (!(words = past_keywords(sh, words)).count) {
            sh->guarded |= next == LL_OR_ELSE;
            continue;
        }
        LL_TRY(run_command(sh, &words));
        /* After && a step is taken to have worked, but a test may go either way. */
        sh->guarded = next == LL_OR_ELSE ||
                      (next == LL_AND_THEN && (sh->guarded || is(sh, words.items[0], "test [[] [[][[] grep command")));
    }
    return LL_OK;
}

ll_status ll_script_follow(ll_script *out, ll_unknowns *unknowns, const ll_deployed *container, const ll_strings *words)
{
    effort spent = {0};
    *out = (ll_script){0};
    return run_program(&(shell){out, unknowns->arena, unknowns, container, &spent, .env = container->env,
                                .directory = container->directory},
                       words);
}
