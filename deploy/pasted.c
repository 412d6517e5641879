#include "deploy/pasted.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/changes.h"
#include "deploy/docker_run.h"
#include "deploy/engine_flags.h"
#include "rules/rulebook.h"

#include <string.h>

#define INSTEAD "leave it out, give the engine's variables with --env, and MODEL beside the command"
#define CLIENTS "docker podman nerdctl docker-compose podman-compose kubectl oc"
/* Options by which a wrapper sets the variables or the folder of what it starts. */
#define UNFOLLOWED "--env-file* --env=* --export=*=* --chdir* --directory* --cwd* --pwd* --workdir*"
#define BLANK "[[:space:]]"

enum {
    DEEPEST = 8
};

typedef struct {
    ll_arena *arena;
    ll_unknowns unknowns;
    ll_deployed *place; /* this machine or a container, as the words so far leave it */
    bool contained;
    ll_strings words;   /* those that are left */
    const char *change; /* how the container may differ from its image, or this machine from its probe; or NULL */
    ll_strings outputs; /* the targets of redirections, which the words have lost */
    bool activated;     /* an environment was entered, which adds to the PATH */
} reading;

static bool is(const reading *it, const char *word, const char *names)
{
    return ll_matches_any(it->arena, ll_path_name(word), names);
}

static bool separates(const char *word)
{
    return ll_equal(word, "\n") || ll_word_ends_command(word);
}

static ll_strings on_one_line(ll_arena *arena, const ll_strings *words, size_t from)
{
    ll_strings kept = {0};
    for (size_t at = from; at < words->count; at++)
        if (!ll_equal(words->items[at], "\n"))
            LL_PUSH(arena, kept, words->items[at]);
    return kept;
}

/* A command's first word, as one that the reader of scripts knows and that does the same to the engine; or NULL. */
static const char *stand_in(const reading *it, const char *word, const char *next)
{
    if (ll_matches_any(it->arena, word, "source ."))
        return is(it, next, "conda.sh* mamba.sh*") ? "true" : NULL;
    if (ll_equal(word, "set") && ll_word_is_assignment(next)) /* cmd's */
        return "export";
    if (ll_equal(word, "popd") || (ll_equal(word, "cd") && (separates(next) || *next == '-')))
        return "cd \"$OLDPWD\"";
    if (ll_equal(word, "pushd"))
        return "cd";
    bool keeps = is(it, word, "sudo") && ll_matches_any(it->arena, next, "-E* --preserve-env*");
    return !keeps && is(it, word, "sudo ssh " CLIENTS) ? "env -i" : NULL;
}

static void add_quoted(ll_buffer *script, const char *word)
{
    ll_buffer_puts(script, "\"");
    for (; *word; word++)
        ll_buffer_printf(script, "%s%c", strchr("\"\\", *word) ? "\\" : "", *word);
    ll_buffer_puts(script, "\"");
}

/* The first words as a script again. */
static ll_status write_script(ll_buffer *script, const reading *it, size_t count)
{
    bool leads = true;
    for (size_t at = 0; at < count; at++) {
        const char *word = it->words.items[at], *next = at + 1 < it->words.count ? it->words.items[at + 1] : "";
        size_t brackets = strspn(word, "("), ends = ll_ends_with(word, ";") && !separates(word);
        ll_buffer_printf(script, " %.*s", (int)brackets, word);
        word = ll_copy(it->arena, word + brackets, strlen(word) - brackets - ends);
        const char *other = leads ? stand_in(it, word, ends ? ";" : next) : NULL;
        if (ll_matches_any(it->arena, word, UNFOLLOWED) || is(it, word, leads ? "dotenv direnv" : "") ||
            (ll_equal(word, "env") && ll_starts_with(next, "-C")))
            return ll_fail(LL_EUSAGE, "what %.*s does to the engine is not followed; " INSTEAD, (int)strcspn(word, "="),
                           word);
        if (ll_starts_with(word, "$env:")) { /* PowerShell's */
            ll_buffer_puts(script, "export ");
            word += strlen("$env:");
            ends = true;
        }
        if (other || separates(word))
            ll_buffer_puts(script, other ? other : word);
        else if (*word && !ll_equal(word, "$"))
            add_quoted(script, ll_path_expand(it->arena, word));
        ll_buffer_puts(script, ends ? ";" : "");
        leads = ends || separates(word) ||
                (leads && (ll_word_is_assignment(word) || !*word || is(it, word, "$ { exec nohup time sudo")));
    }
    return LL_OK;
}

static void note_change(reading *it, const ll_script *script, const ll_start *start)
{
    ll_change change = {0};
    it->activated |= script->activated != NULL;
    if (it->contained) {
        change = ll_image_change(&it->unknowns, it->place, script, start);
    } else {
        const char *program = script->overlay;
        LL_EACH (write, script->written) {
            LL_PUSH(it->arena, it->place->written, *write);
            if (!program && write->kind != LL_WRITES_PERHAPS && ll_matches_any(it->arena, write->path, LL_PACKAGES))
                program = write->program;
        }
        if (program)
            change.certain = ll_format(it->arena, "`%.*s ...` changes the code that the engine runs",
                                       (int)strcspn(program, " "), ll_holes_spelled(&it->unknowns, program));
    }
    it->change = it->change ? it->change : change.certain ? change.certain : change.possible;
}

/* Takes the words of a command, given as words or as one string. */
static ll_status read_lines(reading *it, const ll_strings *command)
{
    ll_strings typed = *command;
    LL_TRY(ll_pasted_lines(&it->words, it->arena, command));
    if (typed.count == 1 && ll_shell_split(&typed, it->arena, typed.items[0]) != LL_OK)
        return LL_OK; /* it is no POSIX shell's */
    for (size_t at = 0; at < typed.count; at++) {
        const char *word = typed.items[at], *path = word + strspn(word, ">");
        path = *path || at + 1 == typed.count ? path : typed.items[at + 1];
        if (*word == '>' && !ll_word_is_flag(path))
            LL_PUSH(it->arena, it->outputs, ll_copy(it->arena, path, strcspn(path, ";&")));
    }
    return LL_OK;
}

static void note_outputs(reading *it)
{
    LL_EACH (path, it->outputs)
        if (**path)
            note_change(it,
                        &(ll_script){.written = {&(ll_write){ll_deployed_path(it->arena, it->place->directory, *path),
                                                             LL_WRITES_FILE, .program = "a redirection"},
                                                 1, 0}},
                        &(ll_start){it->words, it->place->env, .directory = it->place->directory});
    it->outputs.count = 0;
}

/* Gives the place the variables and the folder that the first words hand to the program after them. */
static ll_status follow_shell(reading *it, size_t count)
{
    ll_buffer text = {.arena = it->arena};
    ll_script script;
    if (!count)
        return LL_OK;
    LL_TRY(write_script(&text, it, count));
    ll_buffer_puts(&text, " vllm serve");
    ll_strings shell = {(const char *[]){"sh", "-c", ll_buffer_text(&text)}, 3, 0};
    if (ll_script_follow(&script, &it->unknowns, it->place, &shell) != LL_OK)
        return ll_fail(LL_EUSAGE, "what stands in front of the engine cannot be followed: %s; " INSTEAD, ll_error());
    if (script.sourced)
        return ll_fail(LL_EUSAGE, "the command takes variables from %s, which cannot be read here; " INSTEAD,
                       ll_holes_spelled(&it->unknowns, script.sourced));
    const ll_start *start = script.starts.count ? &script.starts.items[script.starts.count - 1] : NULL;
    if (!start || start->words.count != 2)
        return ll_fail(LL_EUSAGE, "what stands in front of the engine is not seen to start it; " INSTEAD);
    note_change(it, &script, start);
    it->place->env = start->env;
    it->place->directory = start->directory;
    return LL_OK;
}

/* The word at `at` is a script, as that of `bash -c` is. */
static ll_status enter_script(reading *it, size_t at)
{
    size_t shell = at;
    for (size_t i = 0; i < at; i++)
        shell = is(it, it->words.items[i], "sh bash dash ash zsh") ? i : separates(it->words.items[i]) ? at : shell;
    LL_TRY(follow_shell(it, shell));
    return read_lines(it, &(ll_strings){&it->words.items[at], 1, 0});
}

/* Whether one word holds a whole command that starts an engine. */
static bool is_script(const reading *it, const char *word)
{
    ll_buffer patterns = {.arena = it->arena};
    if (!strpbrk(word, " \t\r\n\v\f"))
        return false;
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        ll_buffer_printf(&patterns, " *%s" BLANK "%s%s*", kind->program, kind->subcommand ? kind->subcommand : "",
                         kind->subcommand ? BLANK : "");
        if (kind->module)
            ll_buffer_printf(&patterns, " *%s" BLANK "*", kind->module + strcspn(kind->module, "."));
        if (kind->image.serving)
            ll_buffer_printf(&patterns, " *" BLANK "run" BLANK "*/%s", kind->image.serving);
    }
    return ll_matches_any(it->arena, word, ll_buffer_text(&patterns));
}

static bool starts_engine(const reading *it, size_t at)
{
    return !ll_word_is_assignment(it->words.items[at]) && ll_command_starts_at(NULL, &it->words, at);
}

/* The words after an image. An official one runs its server, unless they name a command themselves. */
static void enter_image(reading *it, const char *image, const char *entrypoint, ll_strings rest)
{
    bool own = false;
    it->words = (ll_strings){0};
    if (entrypoint && *entrypoint)
        LL_PUSH(it->arena, it->words, entrypoint);
    LL_EACH (word, rest)
        LL_PUSH(it->arena, it->words, *word);
    for (size_t at = 0; at < it->words.count && !own; at++)
        own = starts_engine(it, at) || is_script(it, it->words.items[at]);
    const char *program = ll_deployed_entrypoint(it->arena, image);
    if (own || !program)
        return;
    it->words = ll_split(it->arena, program, " ");
    LL_EACH (word, rest)
        LL_PUSH(it->arena, it->words, *word);
}

/* `client` is where `docker run` or its like begins. */
static ll_status enter_container(reading *it, size_t client)
{
    ll_docker_run run;
    ll_strings words = on_one_line(it->arena, &it->words, client);
    LL_TRY(follow_shell(it, client));
    LL_TRY(ll_docker_run_read(&run, &it->unknowns, it->place, &words));
    note_outputs(it);
    LL_EACH (write, it->place->written) /* the host's, as the container sees them */
        LL_EACH (mount, run.container.mounts) {
            const char *rest =
                mount->here ? ll_path_below(write->path, ll_deployed_path(it->arena, NULL, mount->here)) : NULL;
            ll_write seen = *write;
            seen.path =
                rest ? ll_deployed_path(it->arena, NULL, ll_format(it->arena, "%s%s", mount->path, rest)) : NULL;
            if (seen.path)
                LL_PUSH(it->arena, run.container.written, seen);
            LL_TRY(ll_budget_check(&it->unknowns.budget));
        }
    *it->place = run.container;
    it->activated = false;
    it->contained = true;
    it->change = NULL;
    enter_image(it, run.container.image ? run.container.image : "", run.entrypoint, run.container.words);
    return LL_OK;
}

static bool is_official_image(const reading *it, const char *word)
{
    return !ll_word_is_assignment(word) && ll_deployed_entrypoint(it->arena, word) && strchr(word, '/');
}

/* Only one engine is judged, so no command after the one at `first` may start another. */
static ll_status require_one_engine(const reading *it, size_t first)
{
    const char *program = NULL;
    bool runs = false;
    for (size_t at = first + 1; at < it->words.count; at++) {
        const char *word = it->words.items[at], *before = it->words.items[at - 1];
        if (separates(before) || ll_ends_with(before, ";") || ll_ends_with(before, "&")) {
            program = word;
            runs = false;
        }
        runs |= ll_equal(word, "run");
        if (!program || is(it, program, "echo printf grep pgrep pkill tee"))
            continue;
        ll_strings rest = ll_words_from(&it->words, at + 1);
        const char *bare = word + strspn(word, "(");
        bool serves = rest.count &&
                      (starts_engine(it, at) ||
                       ll_command_starts_at(NULL, &(ll_strings){(const char *[]){bare, rest.items[0]}, 2, 0}, 0) == 2);
        if ((serves && (ll_equal(rest.items[0], "serve") || ll_word_is_flag(rest.items[0]))) || is_script(it, word) ||
            (runs && is_official_image(it, word)))
            return ll_fail(LL_EUSAGE, "the command starts more than one engine; check each of them by itself, with the "
                                      "GPUs and the share of their memory that it gets");
    }
    return LL_OK;
}

/* Goes one program further in. *done says that the words left are the engine's, or that they have none. */
static ll_status step(bool *done, reading *it)
{
    size_t client = SIZE_MAX;
    bool runs = false;
    for (size_t at = 0; at < it->words.count; at++) {
        const char *word = it->words.items[at];
        if (is(it, word, CLIENTS) || ll_word_ends_command(word) || ll_ends_with(word, ";")) {
            client = is(it, word, CLIENTS) ? at : SIZE_MAX;
            runs = false;
        }
        runs |= ll_equal(word, "run") || (client != SIZE_MAX && ll_equal(word, "exec"));
        bool image = runs && is_official_image(it, word);
        /* The image stands between `--entrypoint vllm` and its `serve`. */
        bool entered = runs && client != SIZE_MAX && ll_matches_any(it->arena, word, "--entrypoint --entrypoint=*") &&
                       ll_strings_have(&it->words, "serve");
        if (!image && !entered && !starts_engine(it, at) && !is_script(it, word))
            continue;
        LL_TRY(require_one_engine(it, at));
        if (runs && client != SIZE_MAX)
            return enter_container(it, client);
        if (is_script(it, word))
            return enter_script(it, at);
        LL_TRY(follow_shell(it, at));
        if (image)
            enter_image(it, word, NULL, ll_words_from(&it->words, at + 1));
        else
            it->words = ll_words_from(&it->words, at);
        *done = !image;
        return LL_OK;
    }
    *done = true;
    return LL_OK;
}

/* Of a file's variables only those that can steer the engine are kept: the rest may be secrets. */
static ll_status keep_variables(ll_request *request, const reading *it, const char *typed)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    request->front.open.capacity = request->front.open.count; /* they may be another row's too */
    LL_EACH (variable, it->place->env) {
        bool picks_gpus = ll_equal(variable->name, LL_CONTAINER_GPUS);
        if (!variable->value || (picks_gpus && (!it->contained || ll_equal(variable->value, "all"))))
            continue;
        bool steers = picks_gpus || ll_deployed_counts(it->arena, rulebook->profiles, request->server, *variable, true);
        if (steers && ll_hole_in(variable->value))
            LL_PUSH(it->arena, request->front.open, variable->name);
        else if (steers || strstr(typed, ll_format(it->arena, "%s=", variable->name)))
            LL_PUSH(it->arena, request->env,
                    ll_format(it->arena, "%s=%s", variable->name, ll_holes_spelled(&it->unknowns, variable->value)));
        else
            ll_deployed_leave_out(request, it->arena, variable->name);
    }
    return LL_OK;
}

/* After a flag's first value, a variable may as well hold more flags. */
static ll_status require_known_values(const reading *it, const ll_setting *flag)
{
    for (const char *blank = flag->value; (blank = strchr(blank, ' ')); blank++)
        LL_EACH (word, it->words)
            if (blank[1] && strchr("$`", blank[1]) && **word == blank[1] && ll_starts_with(blank + 1, *word))
                return ll_fail(LL_EUSAGE,
                               "a variable follows the first value of --%s, and it may hold any flags; write out what "
                               "it holds",
                               flag->name);
    return LL_OK;
}

/* Where the engine looks for a path. It may have a hole. */
static const char *engine_path(const ll_request *request, ll_arena *arena, const char *path)
{
    const char *directory = request->front.place->directory;
    return directory ? ll_path_join(arena, directory, request->front.contained ? path : ll_path_expand(arena, path))
                     : path;
}

static ll_status locate_config(ll_setting *flag, const ll_request *request, ll_arena *arena)
{
    const char *path = engine_path(request, arena, flag->value);
    ll_mount found = ll_deployed_lookup(request->front.place, arena, path);
    if (ll_hole_in(path) || ((found.path || request->front.contained) && !found.here))
        return ll_fail(LL_EUSAGE, "where --config %s lies is not known here; %s", flag->value,
                       request->front.contained ? "mount it with -v" : "give its path on this machine");
    flag->value = found.here && (request->front.contained || request->front.moved) ? found.here : flag->value;
    return LL_OK;
}

ll_status ll_pasted_read(ll_request *request, ll_arena *arena, const ll_strings *command)
{
    reading it = {arena, {.arena = arena, .budget = ll_budget_start(arena)}, .place = NULL};
    const char *folder = NULL;
    size_t first = request->flags.count;
    bool done = false;
    if (!(it.place = ll_arena_alloc(arena, 1, sizeof *it.place)))
        return ll_fail_memory();
    /* A manifest that was given as text may be named after a folder that is not here. */
    bool is_here = request->folder && ll_is_folder(request->folder);
    LL_TRY(ll_path_resolve(&folder, arena, is_here ? request->folder : "."));
    if (request->folder && !is_here && !ll_equal(request->folder, "."))
        folder = ll_path_join(arena, folder, request->folder);
    *it.place = (ll_deployed){.directory = folder};
    LL_PUSH(arena, it.place->mounts, (ll_mount){.path = "", .here = ""});
    if (ll_env("HOME"))
        ll_settings_put(&it.unknowns.given, arena, "HOME", ll_env("HOME"));
    LL_TRY(read_lines(&it, command));
    for (size_t depth = 0; !done; depth++) {
        LL_TRY(ll_require_at_most(depth, DEEPEST, "shells and containers within each other"));
        LL_TRY(step(&done, &it));
    }
    it.words = on_one_line(arena, &it.words, 0);
    LL_TRY(ll_server_command_read(&request->server, &request->flags, arena, &it.words));
    for (size_t i = first; i < request->flags.count; i++)
        LL_TRY(require_known_values(&it, &request->flags.items[i]));
    const ll_start start = {it.words, it.place->env, .directory = it.place->directory};
    note_outputs(&it);
    note_change(&it, &(ll_script){0}, &start);
    if (it.change)
        request->altered = ll_format(arena,
                                     "No launch of the runtime counts for this %s, since %s. If the runtime that you "
                                     "name is what really runs%s, paste only the engine's own command.",
                                     it.contained ? "container" : "command", it.change, it.contained ? " in it" : "");
    else if (it.contained && !it.activated)
        request->altered = ll_program_off_path(&it.unknowns, it.place, &start);
    request->pasted = true;
    request->front.place = it.place;
    request->front.contained = it.contained;
    request->front.moved = !ll_equal(it.place->directory, folder);
    for (size_t i = first; i < request->flags.count; i++)
        if (ll_flag_is_config(request->server, &request->flags.items[i]))
            LL_TRY(locate_config(&request->flags.items[i], request, arena));
    return keep_variables(request, &it, ll_join(arena, command, " "));
}

ll_status ll_pasted_require_settled(const ll_request *request, ll_arena *arena)
{
    LL_EACH (name, request->front.open) {
        const char *start = ll_format(arena, "%s=", *name);
        bool given = false;
        LL_EACH (assignment, request->env)
            given |= ll_starts_with(*assignment, start);
        if (!given)
            return ll_fail(LL_EUSAGE, "the command leaves the value of %s to your shell; give it with --env %sVALUE",
                           *name, start);
    }
    return LL_OK;
}

void ll_pasted_warn_of_gpus(ll_request *request, ll_arena *arena, const ll_options *options)
{
    const ll_deployed *container = request->front.place;
    if (container->image && !container->has_gpus && !(request->on && ll_matches_any(arena, request->on, "cpu *xcpu")))
        ll_warn(&request->warnings, arena, LL_WARN_GPUS_NOT_REQUESTED,
                "The command gives its container no GPU. Add --gpus all, unless the host's default runtime is nvidia.");
    ll_resources_warn_of_indexes(request, arena, container, options);
}

ll_status ll_pasted_find_model(ll_request *request, ll_arena *arena, const char *named)
{
    const ll_deployed *place = request->front.place, nothing = {0};
    const char *path = engine_path(request, arena, named);
    bool contained = request->front.contained, remote = strstr(named, "://");
    bool is_here = ll_exists(ll_path_join(arena, request->folder, ll_path_expand(arena, named)));
    ll_mount mount = ll_deployed_lookup(place, arena, path);
    ll_request view = {.folder = contained ? request->folder : NULL,
                       .container = {contained ? place : &nothing, .directory = place->directory,
                                     .mounts = request->container.mounts}};
    ll_status status =
        contained || view.container.mounts.count ? ll_deployed_find_model(&view, arena, named) : LL_ERROR;
    if (status == LL_EUSAGE) /* a --mount is malformed */
        return status;
    request->model = status == LL_OK ? view.model : named;
    request->altered = view.altered ? view.altered : request->altered;
    bool mapped = status == LL_OK && (*named == '/' || (contained && *named == '.') || !ll_equal(view.model, named));
    if (mapped || remote || (!contained && !request->front.moved))
        return LL_OK;
    if (!contained && !ll_hole_in(path) && ll_exists(path))
        return ll_path_resolve(&request->model, arena, path);
    /* A Hub id or a name. */
    if (!strchr("/.~", *named) && (!is_here || (contained && !mount.path)))
        return LL_OK;
    return ll_fail(LL_EUSAGE, "the model is at %s%s; give MODEL beside the command%s", named,
                   ll_hole_in(path) ? ", in a folder that only your shell knows"
                   : mount.here     ? ll_format(arena, ", which is %s, and that is not here", mount.here)
                                    : ", inside the container",
                   contained ? ll_format(arena, ", or --mount %s=MODEL", ll_shell_word(arena, named)) : "");
}
