#include "deploy/request.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/engine_flags.h"
#include "deploy/instance_types.h"
#include "deploy/model_changes.h"
#include "deploy/pasted.h"
#include "deploy/yaml.h"
#include "receipts/fields.h"
#include "rules/driver.h"
#include "rules/runtime.h"

#include <string.h>

static void replace(const char **field, const char *value)
{
    *field = value ? value : *field;
}

/* The path that the command begins with, if it is an engine's. */
static const char *program_of(const ll_strings *words)
{
    LL_EACH (word, *words)
        if (!ll_word_is_assignment(*word) && !ll_equal(ll_path_name(*word), "env"))
            return strchr(*word, '/') && ll_command_may_start(ll_path_name(*word)) ? *word : NULL;
    return NULL;
}

/* Without a runtime the newest release's defaults apply, which whoever pasted an older image would not expect. */
static void warn_of_unnamed_image(ll_request *request, ll_arena *arena)
{
    const char *image = request->front.contained ? request->front.place->image : NULL;
    const char *version = image ? ll_image_claimed_version(arena, image) : NULL;
    const ll_engine_kind *kind = ll_engines[version ? ll_release_of_image(arena, image).server : request->server];
    if (version && !request->runtime && !request->assume)
        ll_warn(&request->warnings, arena, LL_WARN_IMAGE_NOT_NAMED,
                "The image's tag says %s %s, but a tag does not name the runtime. To ask about that "
                "release, give --runtime %s@%s or --trust-tags.",
                kind->title, version, kind->name, version);
}

const struct ll_deployed *ll_request_container(const ll_request *request)
{
    return request->front.contained ? request->front.place : request->container.spec;
}

static const char *image_of(const ll_request *request)
{
    const ll_deployed *container = ll_request_container(request);
    return container && !request->container.unlike_image ? container->image : NULL;
}

const char *ll_request_trusted_release(ll_arena *arena, const ll_request *request, const ll_overrides *given)
{
    const char *image = image_of(request), *flag = request->as_written ? NULL : given->runtime;
    const char *named = flag ? flag : request->runtime;
    if (!image || !given->trust_tags || request->assume || given->assume)
        return NULL;
    /* A stock release on the command line is for the images whose tags claim none. */
    bool yields = !named || ll_equal(named, ll_deployed_image_name(arena, image)) ||
                  ((flag || request->as_written) && ll_deployed_is_stock(arena, named));
    return yields ? ll_deployed_tagged_runtime(arena, image) : NULL;
}

ll_status ll_request_amend(ll_request *request, ll_arena *arena, const ll_overrides *given)
{
    ll_strings words;
    replace(&request->model, given->model);
    LL_TRY(given->as ? ll_as_parse(&request->as, given->as) : LL_OK);
    LL_TRY(given->driver ? ll_driver_version_check(given->driver) : LL_OK);
    replace(&request->driver, given->driver);
    if (!request->as_written) {
        replace(&request->on, given->on);
        replace(&request->runtime, given->runtime);
        replace(&request->assume, given->assume);
    }
    const char *written = request->on;
    LL_TRY(ll_instance_topology(&request->on, arena, written));
    request->instance = request->on == written ? NULL : written;
    request->container.mounts = given->mounts;
    LL_TRY(ll_pasted_words(&words, arena, &given->command));
    if (given->command.count)
        LL_TRY(ll_pasted_read(request, arena, &given->command));
    replace(&request->program, program_of(&words));
    LL_TRY(!given->model || ll_exists(given->model) ? LL_OK : ll_word_require_typed(arena, given->model));
    LL_EACH (flag, given->flags)
        LL_PUSH(arena, request->flags, *flag);
    LL_EACH (assignment, given->env)
        LL_PUSH(arena, request->env, *assignment);
    const char *release = ll_request_trusted_release(arena, request, given);
    if (release) {
        request->runtime = release;
        request->trusted_image = ll_deployed_image_name(arena, image_of(request));
    }
    warn_of_unnamed_image(request, arena);
    return LL_OK;
}

void ll_request_detach(ll_request *request)
{
    request->flags.capacity = request->flags.count;
    request->env.capacity = request->env.count;
    request->left_out.capacity = request->left_out.count;
    request->warnings.capacity = request->warnings.count;
}

static void warn_of_valued_switch(ll_request *request, ll_arena *arena)
{
    const char *name = ll_settings_get(&request->flags, LL_VALUED_SWITCH);
    if (!name)
        return;
    const char *text = ll_format(arena,
                                 "vLLM took a value after --%s up to 0.8, and every release that Loadline knows exits "
                                 "on one; write --%s or --no-%s.",
                                 name, name, name);
    LL_EACH (warning, request->warnings)
        if (ll_equal(warning->text, text))
            return;
    LL_PUSH(arena, request->warnings, (ll_warning){LL_WARN_FLAG_ABSENT, text, .would_refuse = true});
}

ll_status ll_request_options(ll_options *out, ll_arena *arena, ll_request *request)
{
    if (request->obstacle.why)
        return ll_fail(LL_EINVALID, "%s", request->obstacle.why);
    LL_TRY(ll_pasted_require_settled(request, arena));
    warn_of_valued_switch(request, arena);
    LL_TRY(ll_server_options(out, arena, request->server, &request->flags, &request->env, request->folder));
    out->program = request->program;
    if (request->container.spec)
        LL_TRY(ll_deployed_place(request, arena, out));
    if (request->container.spec && !request->model && out->model)
        LL_TRY(ll_deployed_find_model(request, arena, out->model));
    if (request->front.place && !request->model && out->model)
        LL_TRY(ll_pasted_find_model(request, arena, out->model));
    /* A MODEL given to us outranks the engine's, which may be a path inside a container. */
    if (!request->model)
        request->model = out->model;
    if (!request->model)
        return ll_fail(LL_EUSAGE, "no model is named");
    if (request->front.contained)
        ll_pasted_warn_of_gpus(request, arena, out);
    return ll_model_check_unchanged(request, arena, out);
}

ll_status ll_request_prefer(ll_options *options, ll_arena *arena, ll_request *request, ll_server server,
                            uint64_t devices)
{
    const ll_engine_kind *from = ll_engines[options->server], *to = ll_engines[server];
    const ll_setting names[] = {{from->flags.tp, to->flags.tp},
                                {from->flags.pp, to->flags.pp},
                                {from->flags.dp, to->flags.dp},
                                {from->flags.revision, to->flags.revision}};
    ll_settings flags = {0};
    if (request->pasted || !from->is_default || from == to)
        return LL_OK;
    if (options->context.kind == LL_CONTEXT_GIVEN && to->flags.context)
        LL_PUSH(arena, flags,
                (ll_setting){to->flags.context, ll_format(arena, "%ju", (uintmax_t)options->context.tokens)});
    LL_EACH (flag, options->given)
        if (ll_settings_get(&LL_SETTINGS_OF(names), flag->name))
            LL_PUSH(arena, flags, (ll_setting){ll_settings_get(&LL_SETTINGS_OF(names), flag->name), flag->value});
    /* A revision needs no flag, since the checkpoint has been found already. */
    if (options->given.count > flags.count + (options->revision && !to->flags.revision))
        return LL_OK;
    if (to->flags.tp && devices > 1 && !options->tp.known && !options->pp.known && !options->dp.known)
        LL_PUSH(arena, flags, (ll_setting){to->flags.tp, ll_format(arena, "%ju", (uintmax_t)devices)});
    if (to->assess) {
        request->server = server;
        request->flags = flags;
    }
    return ll_server_options(options, arena, server, &flags, &request->env, request->folder);
}

/* A list of words, or one string to split as a shell would. */
static ll_status read_words(ll_strings *out, ll_arena *arena, const json_t *value)
{
    *out = (ll_strings){0};
    if (json_is_string(value))
        return ll_pasted_words(out, arena, &(ll_strings){(const char *[]){json_string_value(value)}, 1, 0});
    if (value && !json_is_array(value))
        return ll_fail(LL_EINVALID, "expected text or a list of words");
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *word = NULL;
        LL_TRY(ll_yaml_text(&word, arena, json_array_get(value, i)));
        LL_PUSH(arena, *out, word);
    }
    return LL_OK;
}

static ll_status read_env(ll_strings *env, ll_arena *arena, json_t *value)
{
    ll_strings words = {0};
    const char *name = NULL, *text = NULL;
    json_t *setting = NULL;
    if (!json_is_object(value))
        LL_TRY(read_words(&words, arena, value));
    LL_EACH (word, words)
        LL_PUSH(arena, *env, *word);
    json_object_foreach (value, name, setting) {
        LL_TRY(ll_yaml_text(&text, arena, setting));
        LL_PUSH(arena, *env, ll_format(arena, "%s=%s", name, text));
    }
    return LL_OK;
}

ll_status ll_request_read(ll_request *row, ll_arena *arena, const json_t *entry, const char *keys)
{
    ll_status status = LL_OK;
    ll_strings words;
    ll_fields fields = ll_fields_of(&status, entry);
    ll_fields_allow(fields, keys);
    replace(&row->name, ll_field_text(fields, "name", LL_OPTIONAL));
    replace(&row->model, ll_field_text(fields, "model", LL_OPTIONAL));
    row->own_runtime = ll_field_text(fields, "runtime", LL_OPTIONAL);
    replace(&row->runtime, row->own_runtime);
    replace(&row->assume, ll_field_text(fields, "assume", LL_OPTIONAL));
    const json_t *options = ll_field_object(fields, "options", LL_OPTIONAL).object, *on = json_object_get(entry, "on");
    LL_TRY(status);
    if (on && !json_is_null(on)) /* `on: 4090` is a number to YAML */
        LL_TRY(ll_yaml_text(&row->on, arena, on));

    const char *line = json_string_value(json_object_get(entry, "command"));
    LL_TRY_IN(read_words(&words, arena, json_object_get(entry, "command")), "command");
    if (words.count) {
        words = line ? (ll_strings){&line, 1, 0} : words;         /* which still has its line ends */
        row->model = ll_field_text(fields, "model", LL_OPTIONAL); /* the command's own outranks the default */
        LL_TRY_IN(ll_pasted_read(row, arena, &words), "command");
    }
    LL_TRY_IN(read_words(&words, arena, json_object_get(entry, "args")), "args");
    LL_TRY_IN(ll_engine_flags_from_words(&row->flags, arena, &words, LL_ANY_FLAGS), "args");
    LL_TRY_IN(ll_engine_flags_from_mapping(&row->flags, arena, LL_SERVER_VLLM, options, LL_KNOWN_FLAGS), "options");
    LL_TRY_IN(read_env(&row->env, arena, json_object_get(entry, "env")), "env");
    return LL_OK;
}
