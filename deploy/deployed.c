/* From containers to rows. deploy/paths.c has what lies at their paths, and deploy/place.c their GPUs. */
#include "deploy/deployed.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "deploy/changes.h"
#include "deploy/engine_flags.h"
#include "deploy/script_programs.h"
#include "deploy/workloads.h"
#include "rules/engine/settings.h"
#include "rules/rulebook.h"
#include "rules/runtime.h"

#include <string.h>

#define WAYS_OUT "annotate it with " LL_NOTE_PREFIX "entrypoint, as in \"vllm serve\", or with " LL_NOTE_PREFIX "skip"

enum {
    MOST_CONTAINERS = 100000,
    MOST_LEFT_OUT = 32 /* names that a row keeps */
};

typedef struct {
    ll_arena *arena;
    ll_manifests *manifests;
    const ll_profiles *profiles;
    ll_deployed *container;
} reading;

ll_status ll_manifests_add(ll_manifests *manifests, const ll_deployed *container)
{
    LL_PUSH(manifests->arena, manifests->containers, *container);
    LL_TRY(ll_require_at_most(manifests->containers.count, MOST_CONTAINERS, "containers"));
    return ll_budget_check(&manifests->unknowns.budget);
}

ll_status ll_deployed_note(ll_deployed *container, ll_arena *arena, const char *own_name, ll_setting note)
{
    static const char *const keys[] = {"model", "on", "runtime", "assume", "entrypoint", "skip", "base"};
    size_t index = 0;
    if (!ll_starts_with(note.name, LL_NOTE_PREFIX))
        return LL_OK;
    const char *key = note.name + strlen(LL_NOTE_PREFIX), *dot = strchr(key, '.');
    LL_TRY_IN(ll_name_index(&index, keys, LL_COUNT(keys), ll_copy(arena, key, strcspn(key, ".")), "key"), "%s",
              note.name);
    if (!dot || ll_equal(dot + 1, own_name))
        ll_settings_put(&container->notes, arena, dot ? ll_format(arena, "%s.", keys[index]) : key, note.value);
    return LL_OK;
}

const char *ll_deployed_noted(const ll_deployed *container, ll_arena *arena, const char *key)
{
    const char *own = ll_settings_get(&container->notes, ll_format(arena, "%s.", key));
    return own ? own : ll_settings_get(&container->notes, key);
}

static const char *note(const reading *it, const char *key)
{
    return ll_deployed_noted(it->container, it->arena, key);
}

static bool image_is(const reading *it, const char *patterns)
{
    return it->container->image && ll_matches_any(it->arena, ll_path_name(it->container->image), patterns);
}

const char *ll_deployed_image_name(ll_arena *arena, const char *image)
{
    static const char *const implied[] = {"index.docker.io/", "docker.io/", "library/"};
    for (size_t i = 0; i < LL_COUNT(implied); i++)
        image += ll_starts_with(image, implied[i]) ? strlen(implied[i]) : 0;
    return strchr(ll_path_name(image), ':') ? image : ll_format(arena, "%s:latest", image);
}

const char *ll_deployed_entrypoint(ll_arena *arena, const char *image)
{
    const char *release = ll_release_of_image(arena, image).version;
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        if (!kind->image.serving || !ll_matches_any(arena, ll_path_name(image), kind->image.serving))
            continue;
        if (release && kind->image.by_module && ll_matches_any(arena, release, kind->image.by_module))
            return ll_format(arena, "python3 -m %s", kind->module);
        return kind->subcommand ? ll_format(arena, "%s %s", kind->program, kind->subcommand) : kind->program;
    }
    return NULL;
}

static ll_status follow(ll_script *out, const reading *it)
{
    ll_deployed *container = it->container;
    const char *entrypoint = note(it, "entrypoint");
    ll_strings words = {0};
    if (!entrypoint && !container->own_entrypoint && container->image)
        entrypoint = ll_deployed_entrypoint(it->arena, container->image);
    if (entrypoint)
        LL_TRY(ll_shell_split(&words, it->arena, entrypoint));
    /* The annotation stands for the container's own program, where it has one. */
    for (size_t i = entrypoint && container->own_entrypoint; i < container->words.count; i++)
        LL_PUSH(it->arena, words, container->words.items[i]);
    if (container->own_entrypoint && words.count &&
        ll_matches_any(it->arena, words.items[0],
                       "*vllm[[:blank:]]serve* *sglang[[:blank:]]serve* *python*sglang.launch_server*"))
        return ll_fail(LL_EINVALID, "its whole command is one word, and no program has that name");
    return ll_script_follow(out, &it->manifests->unknowns, container, &words);
}

/* The title of the engine that the image's name, or else one of the words, has in it; or NULL. */
static const char *engine_named(const reading *it, bool in_words)
{
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        bool named = image_is(it, ll_format(it->arena, "*%s*", kind->name));
        LL_EACH (word, it->container->words)
            named |= in_words && strstr(*word, kind->name);
        if (named && kind->assess)
            return kind->title;
    }
    return NULL;
}

/* As in `vllm bench`, which is only a client. */
static bool is_engine_program(const char *program)
{
    return ll_command_may_start(program) && !ll_starts_with(program, "python");
}

/* Passing over an engine in silence would let a gate go green on it. */
static ll_status confirm_no_engine(const reading *it, const ll_script *script)
{
    const ll_deployed *container = it->container;
    const char *unread = script->unread ? script->unread : script->sourced;
    bool likely = script->suspect || (container->has_gpus && (note(it, "model") || engine_named(it, false)));
    const char *title = engine_named(it, true) ? engine_named(it, true) : "vLLM";
    LL_EACH (word, container->words) /* as the arguments of a script that cannot be read */
        likely |=
            ll_word_suggests_engine(it->arena, *word) && unread && (container->has_gpus || !strpbrk(*word, " \n"));
    if (container->has_gpus && container->image)
        LL_TRY_IN(ll_require_known(&it->manifests->unknowns, container->image), "its image");
    if (unread && likely)
        return ll_fail(LL_EINVALID, "it may start %s through %s, which is not in this file; " WAYS_OUT, title,
                       ll_holes_spelled(&it->manifests->unknowns, unread));
    if (container->has_gpus && likely && (!container->own_entrypoint || script->suspect))
        return ll_fail(LL_EINVALID, "it looks like %s, but how it starts is not known; " WAYS_OUT, title);
    return LL_OK;
}

/* Whether the flag's value is read here, and not only compared. */
static bool is_read(ll_arena *arena, ll_server server, const char *name)
{
    const ll_engine_kind *kind = ll_engines[server];
    return ll_flag_is_compared_apart(arena, server, name) ||
           (kind->flags.has_field && kind->flags.has_field(arena, name));
}

bool ll_deployed_counts(ll_arena *arena, const ll_profiles *profiles, ll_server server, ll_setting setting,
                        bool variable)
{
    if (variable ? ll_matches_any(arena, setting.name, "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES")
                 : is_read(arena, server, setting.name))
        return true;
    if ((ll_names_a_secret(setting.name) && ll_hole_in(setting.value)) ||
        (variable && !ll_variable_steers(arena, server, setting.name)))
        return false;
    if (!variable && ll_engines[server]->flags.long_name)
        setting.name = ll_engines[server]->flags.long_name(arena, setting.name);
    if (!ll_setting_may_be_inert(arena, profiles, server, setting.name, variable))
        return true;
    return variable && !ll_hole_in(setting.value) &&
           !ll_variable_is_inert(arena, profiles, &setting, &(ll_settings){0});
}

/* The file is inside the container, so it has to come from a mount. */
static ll_status locate_config(ll_setting *flag, const reading *it, const ll_start *start)
{
    const char *path = start->directory ? ll_path_join(it->arena, start->directory, flag->value) : flag->value;
    ll_mount found = ll_deployed_lookup(it->container, it->arena, path);
    if (found.text)
        *flag = (ll_setting){LL_CONFIG_TEXT, found.text};
    else if (!found.here)
        return ll_fail(LL_EINVALID, "--config %s comes from no ConfigMap or bind mount of this file", path);
    return found.text ? LL_OK : ll_path_resolve(&flag->value, it->arena, found.here);
}

/* Later, "$PORT" stands for a value that is not known here. In a container's own text it is those five characters. */
static ll_status reject_unexpanded(const reading *it, ll_server server, const ll_setting *setting, bool variable)
{
    const ll_unknowns *unknowns = &it->manifests->unknowns;
    const char *value = setting->value ? setting->value : "";
    bool as_it_is =
        ll_hole_in(value) ? ll_hole_is_undefined(unknowns, value) && !it->container->more_env : ll_value_is_open(value);
    if (!as_it_is || !ll_setting_rejects_text(it->arena, it->profiles, server, setting, variable))
        return LL_OK;
    LL_TRY(ll_require_known(unknowns, value));
    return ll_fail(LL_EINVALID, "nothing expands the %s in the value of %s%s, and the engine does not take it as it is",
                   strchr(value, '$') ? "$" : "backquotes", variable ? "" : "--", setting->name);
}

static ll_status read_flags(ll_request *row, const reading *it, const ll_start *start)
{
    const ll_unknowns *unknowns = &it->manifests->unknowns;
    ll_strings words = start->words;
    size_t length = ll_command_starts_at(&row->server, &words, 0);
    const ll_engine_kind *kind = ll_engines[row->server];
    const char *first = words.count > 2 && length == 2 ? words.items[2] : "";
    if (ll_equal(first, kind->program) || ll_matches_any(it->arena, first, "serve python python3"))
        return ll_fail(LL_EINVALID, "the image already runs `%s %s`, so its arguments cannot begin with '%s'",
                       kind->program, kind->subcommand, first);
    LL_EACH (word, words) {
        const char *name = ll_copy(it->arena, *word, strcspn(*word, "="));
        if (ll_word_is_flag(*word) && strpbrk(name, " \n"))
            return ll_fail(LL_EINVALID,
                           "'%s ...' is one argument, which the engine does not take as a flag and a value",
                           ll_copy(it->arena, name, strcspn(name, " \n")));
        if (ll_word_continues_line(*word))
            return ll_fail(LL_EINVALID,
                           "'%s' is left of a continued line, and would reach the engine as an argument; remove it",
                           ll_visible(it->arena, *word));
        if (ll_word_ends_command(*word))
            return ll_fail(LL_EINVALID, "'%s' would reach the engine as an argument, since no shell reads it", *word);
    }
    if (words.count == 1 && kind->module) /* a native program may take it from a variable */
        return ll_fail(LL_EINVALID, "no model is named");
    if (ll_server_command_read(&row->server, &row->flags, it->arena, &words) != LL_OK) {
        const char *why = ll_format(it->arena, "%s", ll_error());
        LL_TRY(ll_require_known(unknowns, why));
        return ll_fail(LL_EINVALID, "%s", why);
    }
    LL_EACH (flag, row->flags) {
        LL_TRY(reject_unexpanded(it, row->server, flag, false));
        if (!is_read(it->arena, row->server, flag->name))
            flag->value = ll_addresses_spelled(unknowns, flag->value);
        /* After a first value, a hole may as well be more flags. */
        bool matters = ll_deployed_counts(it->arena, it->profiles, row->server, *flag, false);
        LL_TRY(ll_require_known(unknowns, flag->name));
        LL_TRY_IN(ll_require_known(unknowns, flag->value + (matters ? 0 : strcspn(flag->value, " "))), "--%s",
                  flag->name);
        flag->value = ll_holes_spelled(unknowns, flag->value);
        if (ll_flag_is_config(row->server, flag))
            LL_TRY(locate_config(flag, it, start));
    }
    return LL_OK;
}

void ll_deployed_leave_out(ll_request *row, ll_arena *arena, const char *name)
{
    if (row->left_out.count <= MOST_LEFT_OUT && ll_variable_is_unknown(arena, row->server, name) &&
        !ll_equal(name, "PATH"))
        LL_PUSH(arena, row->left_out, row->left_out.count < MOST_LEFT_OUT ? name : "any of its other variables");
}

/* Only those that can steer the engine: the rest may be secrets, and would be printed. */
static ll_status read_env(ll_request *row, const reading *it, const ll_start *start)
{
    LL_EACH (variable, start->env) {
        LL_TRY(ll_variable_steers(it->arena, row->server, variable->name)
                   ? reject_unexpanded(it, row->server, variable, true)
                   : LL_OK);
        if (variable->value)
            ll_deployed_leave_out(row, it->arena, variable->name);
        if (variable->value && ll_is_library_variable(it->arena, variable->name))
            LL_PUSH(it->arena, row->env,
                    ll_format(it->arena, "%s=%s", variable->name,
                              ll_holes_spelled(&it->manifests->unknowns, variable->value)));
        if (!variable->value || !ll_deployed_counts(it->arena, it->profiles, row->server, *variable, true))
            continue;
        const char *value = ll_addresses_spelled(&it->manifests->unknowns, variable->value);
        LL_TRY(ll_require_known(&it->manifests->unknowns, value));
        LL_PUSH(it->arena, row->env, ll_format(it->arena, "%s=%s", variable->name, value));
    }
    return LL_OK;
}

/* Says where the image's evidence would not be about what runs. An annotation may name a runtime whose evidence is. */
static void compare_with_image(ll_request *row, const reading *it, const ll_script *script, const ll_start *start)
{
    ll_unknowns *unknowns = &it->manifests->unknowns;
    ll_change change = ll_image_change(unknowns, it->container, script, start);
    it->container->writes_unseen |= note(it, "entrypoint") != NULL;
    row->altered = script->activated ? NULL : ll_program_off_path(unknowns, it->container, start);
    if (!it->container->image)
        row->container.unlike_image = "it names no image";
    else if (ll_require_known(unknowns, it->container->image) != LL_OK)
        row->container.unlike_image = ll_format(it->arena, "in its image, %s", ll_error());
    else
        row->container.unlike_image = change.certain;
    if ((change.certain || change.possible) && !note(it, "runtime") && !note(it, "base"))
        row->altered = ll_format(it->arena,
                                 "No launch of the image counts for this container, since %s. Name the runtime that it "
                                 "really runs with the annotation " LL_NOTE_PREFIX "runtime.",
                                 change.certain ? change.certain : change.possible);
}

static void warn_of_script(const reading *it, const ll_script *script, size_t engines)
{
    ll_warnings *warnings = &it->container->warnings;
    const ll_unknowns *unknowns = &it->manifests->unknowns;
    const char *unread = script->unread ? script->unread : script->suspect;
    if (unread && !is_engine_program(unread))
        ll_warn(warnings, it->arena, LL_WARN_SCRIPT_UNREAD,
                "It also runs %s, which is taken to start no engine and to change none of the image's code.",
                ll_holes_spelled(unknowns, unread));
    if (script->stray)
        ll_warn(warnings, it->arena, LL_WARN_FLAGS_LOST,
                "%s never reaches the engine: a backslash is missing before it, or it follows the script of `sh -c`.",
                ll_holes_spelled(unknowns, ll_copy(it->arena, script->stray, strcspn(script->stray, "= "))));
    if (engines > 1)
        ll_warn(warnings, it->arena, LL_WARN_GPUS_SHARED,
                "The container starts %zu engines, and each is checked as if it had the GPUs to itself.", engines);
}

static ll_status add_rows(ll_deployments *out, const reading *it, const ll_script *script, const ll_start *start,
                          size_t heads)
{
    ll_deployed *container = it->container;
    ll_request row = {.name = container->name,
                      .space = container->space,
                      .runtime = note(it, "runtime"),
                      .own_runtime = container->shares_notes ? ll_settings_get(&container->notes, "runtime.")
                                                             : note(it, "runtime"),
                      .assume = note(it, "assume"),
                      .folder = it->manifests->folder,
                      .pasted = true,
                      .container = {container, note(it, "model"), .directory = start->directory}};
    compare_with_image(&row, it, script, start);
    LL_TRY(read_flags(&row, it, start));
    if (heads && ll_strings_have(&start->words, "--headless"))
        return LL_OK;
    if (heads != 1 && script->starts.count > 1)
        row.name = ll_format(it->arena, "%s/%td", row.name, start - script->starts.items + 1);
    LL_TRY(read_env(&row, it, start));
    if (!row.runtime && !row.container.unlike_image)
        row.runtime = ll_deployed_image_name(it->arena, container->image);
    ll_strings devices = container->devices;
    const char *on = note(it, "on");
    if (on || !devices.count)
        devices = (ll_strings){&on, 1, 0};
    LL_EACH (device, devices) {
        ll_request one = row;
        one.on = *device;
        one.warnings = container->warnings;
        ll_request_detach(&one);
        LL_TRY(ll_deployments_add(out, it->arena, &one));
        LL_TRY(ll_budget_check(&it->manifests->unknowns.budget));
    }
    return LL_OK;
}

/* Why a container that starts no engine needs a row all the same, or NULL. */
static const char *why_unread(const reading *it, const ll_script *script)
{
    const ll_deployed *container = it->container;
    const char *server = ll_server_run_by(it->arena, container);
    /* A node may give its GPUs to a container that asks for none. */
    bool suspect =
        (script->suspect && !is_engine_program(script->suspect)) || (script->unread && engine_named(it, false));
    if (container->operated && (container->has_gpus || server || suspect || !container->image))
        return container->operated;
    bool judged = false;
    LL_EACH_ENGINE (engine)
        judged |= ll_equal(server, ll_engines[engine]->title);
    if (server && !judged)
        return ll_format(it->arena,
                         "it runs %s, and only vLLM, SGLang and llama.cpp can be checked. To leave it out, annotate it "
                         "with " LL_NOTE_PREFIX "skip: \"true\"",
                         server);
    if (container->has_gpus)
        return "it asks for a GPU, and is not seen to start vLLM, SGLang or llama.cpp. " LL_IF_NO_ENGINE;
    return server || suspect ? "it may serve a model, but how it starts is not known. " LL_IF_NO_ENGINE : NULL;
}

/* *unread is set where it gives no row and needs one. */
static ll_status read_container(ll_deployments *out, const char **unread, const reading *it)
{
    ll_script script;
    size_t heads = 0, conditional = 0;
    if (note(it, "skip") && !ll_equal(note(it, "skip"), "false"))
        return ll_fail(LL_EINVALID, LL_NOTE_PREFIX "skip is \"true\" or \"false\"");
    LL_EACH (each, it->container->notes)
        LL_TRY_IN(ll_require_known(&it->manifests->unknowns, each->value), LL_NOTE_PREFIX "%s", each->name);
    ll_status status = follow(&script, it);
    const char *line = ll_join(it->arena, &it->container->words, " ");
    bool mentions = image_is(it, "*vllm*");
    LL_EACH_ENGINE (server)
        mentions |= strstr(line, ll_engines[server]->program) != NULL;
    if (status != LL_OK && (it->container->has_gpus || mentions))
        return status;
    if (status != LL_OK) /* another program's script need not be one that can be followed */
        script = (ll_script){0};
    if (!script.starts.count) {
        *unread = why_unread(it, &script);
        return it->container->operated && *unread ? LL_OK : confirm_no_engine(it, &script);
    }
    if (it->container->fault)
        return ll_fail(LL_EINVALID, "%s", it->container->fault);
    if (script.sourced)
        return ll_fail(LL_EINVALID, "its script reads variables from %s, which is not in this file",
                       ll_holes_spelled(&it->manifests->unknowns, script.sourced));
    LL_EACH (start, script.starts) {
        heads += !ll_strings_have(&start->words, "--headless");
        conditional += start->conditional;
    }
    if (heads > 1 && conditional)
        return ll_fail(LL_EINVALID, "its script has %zu engine commands, and which of them runs depends on a condition",
                       heads);
    warn_of_script(it, &script, heads);
    LL_EACH (start, script.starts)
        LL_TRY(add_rows(out, it, &script, start, heads));
    return LL_OK;
}

static ll_status add_obstacle(ll_deployments *out, const reading *it, ll_obstacle obstacle)
{
    const ll_request *last = out->rows.count ? &out->rows.items[out->rows.count - 1] : NULL;
    ll_request row = {.name = it->container->name, .space = it->container->space, .obstacle = obstacle};
    row.obstacle.why = ll_holes_spelled(&it->manifests->unknowns, obstacle.why);
    /* The pod templates of one object share its name. */
    if (last && ll_equal(last->name, row.name) && ll_equal(last->space, row.space) &&
        ll_equal(last->obstacle.why, row.obstacle.why))
        return LL_OK;
    return ll_deployments_add(out, it->arena, &row);
}

/* *accounted says whether it gave a row or was skipped. */
static ll_status account_for(bool *accounted, ll_deployments *out, const reading *it)
{
    const ll_deployed *container = it->container;
    ll_obstacle obstacle = container->obstacle;
    size_t before = out->rows.count;
    if ((*accounted = ll_equal(note(it, "skip"), "true"))) {
        const ll_unjudged *last = out->skipped.count ? &out->skipped.items[out->skipped.count - 1] : NULL;
        if (!last || !ll_equal(last->name, container->name) || !ll_equal(last->space, container->space))
            LL_PUSH(it->arena, out->skipped,
                    (ll_unjudged){container->name, container->space, .why = "it has " LL_NOTE_PREFIX "skip"});
        return LL_OK;
    }
    if (!obstacle.why && read_container(out, &obstacle.why, it) != LL_OK) {
        obstacle = (ll_obstacle){ll_format(it->arena, "%s", ll_error()), .is_error = true};
        LL_TRY(ll_require_at_most(out->rows.count, LL_MOST_ROWS, "deployments"));
    }
    LL_TRY(ll_budget_check(&it->manifests->unknowns.budget));
    *accounted = obstacle.why || out->rows.count > before;
    return obstacle.why ? add_obstacle(out, it, obstacle) : LL_OK;
}

ll_status ll_deployed_rows(ll_deployments *out, ll_manifests *manifests)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    reading it = {.arena = manifests->arena, .manifests = manifests, .profiles = rulebook->profiles};
    size_t unaccounted = SIZE_MAX / 2; /* entries since the last that gave a row */
    LL_EACH (container, manifests->containers) {
        bool accounted = false;
        it.container = container;
        if (container->covered_by <= unaccounted)
            LL_TRY_IN(account_for(&accounted, out, &it), "%s", container->name);
        unaccounted = accounted ? 0 : unaccounted + 1;
    }
    return ll_arena_status(it.arena);
}
