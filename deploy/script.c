#include "deploy/script.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "deploy/script_programs.h"
#include "deploy/script_words.h"
#include "deploy/shell.h"
#include "rules/engine/kind.h"

#include <string.h>

#define SHELLS "sh bash dash ash zsh"
/* These may have an engine's command among their words, and do not start it. */
#define ONLY_MENTION "echo printf grep pgrep pkill which type test [[] [[][[] loadline loadline-probe"

enum {
    DEEPEST = 8,
    MOST_SCRIPTS = 64,
    MOST_CALLS = 500,
    LARGEST_SCRIPT = 1 << 20
};

static ll_status run_commands(ll_shell *sh, const char *text);

static ll_status run_script(ll_shell *sh, const char *text)
{
    if (++sh->spent->scripts > MOST_SCRIPTS)
        return ll_fail(LL_EINVALID, "its scripts start each other more than %d times", MOST_SCRIPTS);
    LL_TRY(ll_require_at_most(strnlen(text, LARGEST_SCRIPT + 1), LARGEST_SCRIPT, "bytes in a script"));
    return run_commands(sh, text);
}

static bool is(const ll_shell *sh, const char *word, const char *names)
{
    return ll_matches_any(sh->arena, ll_path_name(word), names);
}

static void note_write(const ll_shell *sh, ll_write write)
{
    write.path = ll_deployed_path(sh->arena, sh->directory, write.path);
    write.engines_before = sh->found->starts.count;
    if (*write.path)
        LL_PUSH(sh->arena, sh->found->written, write);
}

/* False if there are none. */
static bool note_writes(const ll_shell *sh, ll_writes writes)
{
    LL_EACH (write, writes)
        note_write(sh, *write);
    return writes.count;
}

static void note_other_program(const ll_shell *sh, const ll_strings *words)
{
    if (!words->count || ll_program_only_reads(sh->arena, words))
        return;
    sh->found->runs_others = true;
    note_writes(sh, ll_program_paths(sh->arena, words));
    if (words->count <= 2 && is(sh, words->items[0], "python python3*") &&
        (words->count == 1 || ll_equal(words->items[1], "-"))) /* its script is its input */
        sh->found->unread = words->items[0];
}

/* *out is NULL where no mount gives it. */
static ll_status script_at(const char **out, const ll_shell *sh, const char *path)
{
    ll_mount found = ll_deployed_lookup(sh->container, sh->arena, ll_shell_path(sh, path));
    ll_span text = ll_span_of(found.text ? found.text : "");
    bool here = found.here && ll_exists(found.here) && !ll_is_folder(found.here);
    LL_TRY(here ? ll_file_read_text(&text, sh->arena, found.here, LARGEST_SCRIPT) : LL_OK);
    *out = here || found.text ? text.data : NULL;
    if (strstr(text.data, "\r\n"))
        return ll_fail(LL_EINVALID,
                       "the lines of %s end in CRLF, and a shell takes each CR as part of a word; save it with LF",
                       here ? found.here : path);
    return LL_OK;
}

static ll_status run_child(const ll_shell *parent, const char *text, ll_strings arguments)
{
    ll_shell child = *parent;
    LL_TRY(ll_require_at_most(++child.depth, DEEPEST, "shells within each other"));
    child.variables = ll_shell_copy(child.arena, &parent->env);
    child.functions = ll_shell_copy(child.arena, &parent->functions);
    child.locals = (ll_strings){0};
    child.blocks += child.guarded;
    child.exports_all = false;
    ll_shell_set_arguments(&child, arguments);
    return run_script(&child, text);
}

static ll_status run_file(const ll_shell *sh, const ll_strings *words, bool by_shell)
{
    const char *text = NULL;
    LL_TRY(script_at(&text, sh, words->items[0]));
    if (text &&
        (by_shell || !ll_starts_with(text, "#!") || strstr(ll_copy(sh->arena, text, strcspn(text, "\n")), "sh")))
        return run_child(sh, text, ll_words_from(words, 1));
    sh->found->unread = words->items[0];
    note_other_program(sh, words);
    return LL_OK;
}

static ll_status run_shell(const ll_shell *sh, const ll_strings *words)
{
    bool inline_script = false;
    size_t at = 1;
    for (; at < words->count && words->items[at][0] == '-'; at++) {
        const char *option = words->items[at];
        inline_script |= option[1] != '-' && strchr(option, 'c');
        at += option[1] != '-' && ll_ends_with(option, "o"); /* -o pipefail */
    }
    ll_strings rest = ll_words_from(words, at);
    if (!rest.count) { /* its script is its input */
        sh->found->unread = words->items[0];
        return LL_OK;
    }
    /* The first word after the script is its $0. */
    if (inline_script && !ll_matches_any(sh->arena, rest.items[0], "*$[@*0-9]* *${[@*0-9]*"))
        LL_EACH (word, rest)
            if (word != rest.items && ll_word_is_flag(*word) && !ll_equal(*word, "--") && !sh->found->stray)
                sh->found->stray = *word;
    return inline_script ? run_child(sh, rest.items[0], ll_words_from(&rest, 2)) : run_file(sh, &rest, true);
}

static void note_start(const ll_shell *sh, const ll_strings *line, size_t at)
{
    ll_strings words = {0}, front = {0};
    for (size_t i = 0; i < at; i++)
        if (!ll_shell_assigns(line->items[i]))
            LL_PUSH(sh->arena, front, line->items[i]);
    for (size_t i = at; i < line->count; i++)
        LL_PUSH(sh->arena, words, line->items[i]);
    for (size_t i = 0; i < at; i++)
        if (is(sh, line->items[i], "xargs"))
            LL_PUSH(sh->arena, words,
                    ll_format(sh->arena, "--%s", ll_hole(sh->unknowns, "the input of xargs", "is not known here")));
    LL_PUSH(sh->arena, sh->found->starts, (ll_start){words, sh->env, sh->directory, sh->blocks || sh->guarded, front});
}

/* Looks past wrappers such as exec, env, numactl and tini. */
static ll_status run_program(const ll_shell *parent, const ll_strings *words)
{
    ll_shell sh = *parent;
    const char *program = NULL;
    ll_strings command = {0}; /* from the program on */
    bool understood = false;
    sh.env = ll_shell_copy(sh.arena, &parent->env);
    for (size_t at = 0; at < words->count; at++) {
        ll_strings rest = ll_words_from(words, at);
        const char *word = rest.items[0], *script = NULL;
        LL_TRY(ll_variables_check(sh.unknowns, &sh.env));
        bool leads = !at || ll_shell_assigns(words->items[at - 1]) ||
                     is(&sh, words->items[at - 1], "exec env sudo nohup time -- dumb-init tini python python3* -u");
        program = program || ll_shell_assigns(word) || ll_equal(word, "exec") ? program : word;
        command = command.count || !program || ll_equal(word, "env") || ll_shell_assigns(word) ? command : rest;
        understood |= leads && note_writes(&sh, ll_program_writes(sh.arena, &rest));
        if (ll_program_installs_system_packages(sh.arena, &rest))
            sh.found->system_packages = word;
        if (ll_shell_assigns(word)) {
            ll_setting variable = ll_assignment_split(sh.arena, word);
            ll_settings_put(&sh.env, sh.arena, variable.name, variable.value);
        } else if (ll_command_starts_at(NULL, &rest, 0)) {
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
            ll_shell_clear_env(&sh, &rest);
        } else if (leads && is(&sh, word, "*.sh") &&
                   (script_at(&script, &sh, word) != LL_OK || script || !ll_strings_have(&rest, "serve"))) {
            return run_file(&sh, &rest, false);
        } else if (leads && (ll_hole_in(word) || is(&sh, word, "*.py *entrypoint* *start*"))) {
            sh.found->unread = word;
        }
    }
    if (!understood)
        note_other_program(&sh, &command);
    const char *body = program ? ll_settings_get(&sh.functions, program) : NULL;
    bool suspect = false;
    LL_EACH_ENGINE (server)
        suspect |= body && ll_engines[server]->assess && strstr(body, ll_engines[server]->program);
    LL_EACH (word, *words)
        suspect |= ll_word_suggests_engine(sh.arena, *word);
    sh.found->suspect = program && suspect ? program : sh.found->suspect;
    return LL_OK;
}

/* The body ends with its own brace. */
static ll_status call(ll_shell *sh, const char *body, ll_strings arguments)
{
    ll_shell before = *sh;
    before.variables = ll_shell_copy(sh->arena, &sh->variables);
    if (++sh->spent->calls > MOST_CALLS)
        return ll_fail(LL_EINVALID, "its script calls functions more than %d times", MOST_CALLS);
    sh->blocks += sh->guarded;
    sh->locals = (ll_strings){0};
    ll_shell_set_arguments(sh, arguments);
    LL_TRY(run_commands(sh, body));
    LL_EACH (name, sh->locals) {
        const char *value = ll_settings_get(&before.variables, *name);
        ll_settings_put(&sh->variables, sh->arena, *name, value);
        if (ll_settings_get(&sh->env, *name))
            ll_settings_put(&sh->env, sh->arena, *name, value);
    }
    ll_shell_set_arguments(sh, before.arguments);
    sh->locals = before.locals;
    sh->blocks = before.blocks;
    sh->guarded = before.guarded;
    return LL_OK;
}

static ll_status source(ll_shell *sh, const char *path)
{
    const char *text = NULL;
    LL_TRY(script_at(&text, sh, path));
    if (is(sh, path, "activate")) { /* it only puts its own folder on the PATH */
        sh->found->activated = ll_deployed_path(sh->arena, sh->directory, path);
        return LL_OK;
    }
    if (!text)
        sh->found->sourced = path;
    return text ? run_script(sh, text) : LL_OK;
}

static ll_status run_command(ll_shell *sh, const ll_strings *words)
{
    const char *program = words->items[0], *body = ll_settings_get(&sh->functions, program);
    ll_strings rest = ll_words_from(words, 1);
    bool done = false;
    if (body)
        return call(sh, body, rest);
    LL_TRY(ll_shell_run_builtin(&done, sh, words));
    if (done)
        return LL_OK;
    if (ll_word_is_flag(program)) { /* in a block, it may be a pattern of a case */
        sh->found->stray = sh->blocks || sh->found->stray ? sh->found->stray : program;
        return LL_OK;
    }
    if (is(sh, program, "conda mamba micromamba") && rest.count == 2 && ll_equal(rest.items[0], "activate"))
        sh->found->activated = rest.items[1];
    if (ll_equal(program, ".") || ll_equal(program, "source"))
        return source(sh, rest.count ? rest.items[0] : "a command's output");
    return ll_equal(program, "eval") ? run_script(sh, ll_join(sh->arena, &rest, " ")) : run_program(sh, words);
}

/* Counts the blocks that open and close, and returns the command that follows their keywords. */
static ll_strings past_keywords(ll_shell *sh, ll_strings words)
{
    for (; words.count; words = ll_words_from(&words, 1)) {
        const char *word = words.items[0];
        sh->blocks += is(sh, word, "if while until case for {");
        sh->blocks -= sh->blocks && is(sh, word, "fi done esac }");
        if (!is(sh, word, "if while until { fi done esac } then else elif do !"))
            break;
    }
    return words;
}

/* Takes a function's definition, if the reader is at one. Its commands count where it is called. */
static ll_status define(bool *defined, ll_shell *sh, ll_script_reader *reader)
{
    const char *body = NULL, *name = ll_script_function(&body, sh->arena, reader->at);
    ll_shell inside = {.arena = sh->arena, .blocks = 1};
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
    return ll_require_at_most(sh->functions.count, LL_MOST_SETTINGS, "functions");
}

/* `end` is the character that ends the command. In the background or in a pipe, it holds nothing up. */
static bool stops_script(const ll_shell *sh, const ll_strings *words, ll_connective next, char end)
{
    const char *line = ll_join(sh->arena, words, " ");
    if (next == LL_AND_THEN && ll_equal(line, "false"))
        return true;
    return (next == LL_AND_THEN || end == ';' || end == '\n') &&
           ll_matches_any(sh->arena, line, "exit exit?[0-9]* sleep?inf* tail?-f?/dev/null");
}

static ll_status run_commands(ll_shell *sh, const char *text)
{
    ll_shells outer = {0};
    ll_connective before = LL_THEN;
    const char *stop = NULL;
    ll_script_reader reader = {{sh->unknowns, &sh->variables,
                                "is set neither in the container's environment nor in its script", .shell = true},
                               &sh->arguments,
                               text,
                               .here_end = NULL};
    reader.how.maybe_set = sh->container->more_env;
    for (sh->guarded = false; *reader.at;) {
        ll_strings words;
        ll_connective next;
        bool defined = false;
        if (reader.at > text)
            ll_shell_follow_brackets(sh, &outer, reader.at - 1);
        LL_TRY(define(&defined, sh, &reader));
        if (defined)
            continue;
        reader.how.assigned = sh->blocks || sh->guarded ? NULL : &sh->variables;
        LL_TRY(ll_script_next(&words, &next, &reader));
        LL_EACH (path, reader.outputs)
            note_write(sh, (ll_write){*path, .kind = LL_WRITES_FILE});
        if (!(words = past_keywords(sh, words)).count) {
            sh->guarded |= next == LL_OR_ELSE;
            before = next == LL_THEN ? before : next;
            continue;
        }
        size_t engines = sh->found->starts.count;
        LL_TRY(run_command(sh, &words));
        if (stop && !engines && sh->found->starts.count)
            return ll_fail(LL_EINVALID, "its script never gets past `%s`, which comes before the engine", stop);
        if (stop && ll_equal(stop, "false") && next != LL_AND_THEN)
            stop = NULL;
        if (before == LL_THEN && !sh->blocks && !outer.count && stops_script(sh, &words, next, reader.at[-1]))
            stop = ll_join(sh->arena, &words, " ");
        before = next;
        /* After && a step is taken to have worked, but a test may go either way. */
        sh->guarded = next == LL_OR_ELSE ||
                      (next == LL_AND_THEN && (sh->guarded || is(sh, words.items[0], "test [[] [[][[] grep command")));
    }
    return LL_OK;
}

ll_status ll_script_follow(ll_script *out, ll_unknowns *unknowns, const ll_deployed *container, const ll_strings *words)
{
    ll_shell_effort spent = {0};
    *out = (ll_script){0};
    LL_TRY(ll_words_require_few(words));
    return run_program(&(ll_shell){out, unknowns->arena, unknowns, container, &spent, .env = container->env,
                                   .directory = container->directory},
                       words);
}
