#include "cli/deployed/compose.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/words.h"
#include "cli/common/yaml.h"
#include "cli/deployed/env_file.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define MERGED_BY_COMPOSE "; pipe in `docker compose config`, which merges them"

enum {
    MOST_EXTENDS = 16,
    MOST_FILES = 256 /* that services extend */
};

/* A service as one file gives it. */
typedef struct {
    const json_t *document, *service;
    const char *folder;
} layer;

typedef struct {
    ll_arena *arena;
    ll_expansion how;
    json_t *files;    /* those that were extended so far, by path */
    ll_status status; /* of an expansion: the first failure sticks */
    ll_strings entrypoint, command;
    ll_settings from_files, environment;
    bool nvidia_runtime;
    ll_deployed out;
} reading;

bool ll_is_compose(const json_t *document)
{
    return json_object_get(document, "services") || json_object_get(document, "include");
}

/* A scalar with its variables filled in, or NULL. */
static const char *text_of(reading *it, const json_t *value)
{
    const char *text = ll_yaml_word(it->arena, value);
    if (text && it->status == LL_OK)
        it->status = ll_budget_check(&it->how.unknowns->budget);
    if (text && it->status == LL_OK)
        it->status = ll_expand_all(&text, text, it->how);
    return text;
}

static const char *text_at(reading *it, const json_t *value, const char *key)
{
    return text_of(it, json_object_get(value, key));
}

/* No shell reads it, so a # begins no comment and a backslash continues no line: the program would get them. */
static ll_status split_command(ll_strings *words, reading *it, const char *text)
{
    ll_strings literal;
    char *plain = (char *)ll_format(it->arena, "%s", text);
    for (char *at = plain; (at = strchr(at, '#'));)
        *at = '_';
    LL_TRY(ll_shell_split(words, it->arena, text));
    if (ll_shell_split(&literal, it->arena, plain) != LL_OK || literal.count != words->count)
        it->out.fault = "its command has a #, which begins no comment there and would reach the engine";
    plain = (char *)ll_format(it->arena, "%s", text);
    for (char *at = plain; (at = strchr(at, '\\')); at++)
        if (at > plain && isspace((unsigned char)at[-1]) && isspace((unsigned char)at[1]))
            *at = '_';
    if (ll_shell_split(&literal, it->arena, plain) == LL_OK && literal.count != words->count)
        it->out.fault = "its command has a \\ that is left of a continued line, and Compose would hand the blank after "
                        "it to the engine; remove it";
    return LL_OK;
}

/* Replaces the words if the value is there. */
static ll_status read_words(ll_strings *words, reading *it, const json_t *value)
{
    if (json_is_string(value))
        return split_command(words, it, text_of(it, value));
    if (json_is_array(value))
        *words = (ll_strings){0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *word = text_of(it, json_array_get(value, i));
        if (!word)
            return ll_fail(LL_EINVALID, "item %zu is not text; it needs quotes", i + 1);
        LL_PUSH(it->arena, *words, word);
    }
    return json_is_object(value) ? ll_fail(LL_EINVALID, "expected text or a list of words") : LL_OK;
}

/* A mapping, or a list of NAME=VALUE. A name alone has a NULL value. */
static ll_settings pairs_of(reading *it, json_t *value)
{
    ll_settings pairs = {0};
    const char *key = NULL;
    json_t *item = NULL;
    size_t i = 0;
    json_object_foreach (value, key, item)
        LL_PUSH(it->arena, pairs, (ll_setting){key, text_of(it, item)});
    json_array_foreach (value, i, item)
        if ((key = text_of(it, item)))
            LL_PUSH(it->arena, pairs, ll_assignment_split(it->arena, key));
    return pairs;
}

/* NULL where it has a hole. */
static const char *path_here(const reading *it, const layer *from, const char *path)
{
    return ll_hole_in(path) ? NULL : ll_path_join(it->arena, from->folder, ll_path_expand(it->arena, path));
}

static void read_env_file(reading *it, const layer *from, const json_t *entry)
{
    const char *path = json_is_object(entry) ? text_at(it, entry, "path") : text_of(it, entry);
    if (!path || it->status != LL_OK)
        return;
    ll_status status = ll_require_known(it->how.unknowns, path);
    if (status == LL_OK)
        status = ll_env_file_read(&it->from_files, path_here(it, from, path), it->how);
    if (status != LL_OK && !(status == LL_ENOTFOUND && json_is_false(json_object_get(entry, "required"))))
        it->out.fault = ll_format(it->arena, "env_file: %s", ll_error());
}

static ll_status read_environment(reading *it, const layer *from)
{
    json_t *files = json_object_get(from->service, "env_file");
    for (size_t i = 0; i < (json_is_array(files) ? json_array_size(files) : 1); i++)
        read_env_file(it, from, json_is_array(files) ? json_array_get(files, i) : files);
    ll_settings pairs = pairs_of(it, json_object_get(from->service, "environment"));
    LL_TRY(ll_variables_check(it->how.unknowns, &pairs));
    LL_EACH (pair, pairs) {
        const char *value = pair->value ? pair->value : ll_settings_get(it->how.values, pair->name);
        ll_settings_put(&it->environment, it->arena, pair->name,
                        value ? value : ll_hole(it->how.unknowns, pair->name, it->how.unset));
    }
    return LL_OK;
}

static void read_mounts(reading *it, const layer *from)
{
    json_t *entry = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(from->service, "volumes"), i, entry) {
        const char *source = text_at(it, entry, "source"), *target = text_at(it, entry, "target");
        ll_strings parts = ll_split(it->arena, json_is_string(entry) ? text_of(it, entry) : "", ":");
        source = parts.count > 1 ? parts.items[0] : source;
        target = parts.count ? parts.items[parts.count > 1] : target;
        bool binds =
            source && (ll_matches_any(it->arena, source, "/* .* ~*") || ll_equal(text_at(it, entry, "type"), "bind"));
        if (target)
            LL_PUSH(it->arena, it->out.mounts,
                    (ll_mount){.path = target, .here = binds ? path_here(it, from, source) : NULL});
    }
    json_array_foreach (json_object_get(from->service, "configs"), i, entry) {
        const char *name = json_is_object(entry) ? text_at(it, entry, "source") : text_of(it, entry);
        const json_t *config = name ? json_object_get(json_object_get(from->document, "configs"), name) : NULL;
        const char *target = text_at(it, entry, "target"), *file = text_at(it, config, "file");
        const char *content = text_at(it, config, "content");
        if (content && ll_require_known(it->how.unknowns, content) != LL_OK)
            it->out.fault = ll_format(it->arena, "the config '%s': %s", name, ll_error());
        if (config)
            LL_PUSH(it->arena, it->out.mounts,
                    (ll_mount){.path = ll_path_join(it->arena, "/", target ? target : name),
                               .text = content,
                               .here = file ? path_here(it, from, file) : NULL});
    }
}

/* An entry may list several, as "0,1" does. Zero stands for all of them. */
static uint64_t count_ids(reading *it, const char *listed)
{
    ll_strings ids = ll_split(it->arena, listed, ", ");
    if (ll_require_known(it->how.unknowns, listed) != LL_OK)
        it->out.fault = ll_format(it->arena, "its GPUs: %s", ll_error());
    LL_EACH (id, ids) {
        if (ll_matches_any(it->arena, *id, "all *=all"))
            return 0;
        if (ll_matches_any(it->arena, *id, "MIG-* *=MIG-* *[0-9]:[0-9]*"))
            LL_PUSH(it->arena, it->out.devices, ll_format(it->arena, "mig-%s", *id));
    }
    return ids.count;
}

/* With neither a count nor ids, a request is for all of them. */
static void read_gpu_request(reading *it, const json_t *request)
{
    const char *count = text_at(it, request, "count");
    ll_strings listed = {0};
    if (read_words(&listed, it, json_object_get(request, "device_ids")) != LL_OK)
        it->out.fault = ll_format(it->arena, "device_ids: %s", ll_error());
    uint64_t ids = count_ids(it, ll_join(it->arena, &listed, ",")), number = ids;
    bool counted = count && !ll_equal(count, "all") && !ll_equal(count, "-1");
    if (counted && (ll_require_known(it->how.unknowns, count) != LL_OK || ll_parse_count(&number, count) != LL_OK))
        it->out.fault = ll_format(it->arena, "its count of GPUs: %s", ll_error());
    it->out.gpus =
        (ll_maybe){(counted || ids) && (it->out.gpus.known || !it->out.has_gpus), it->out.gpus.value + number};
    it->out.has_gpus = true;
}

static void read_gpus(reading *it, const json_t *service)
{
    json_t *gpus = ll_yaml_at(service, "gpus"), *request = NULL;
    ll_strings capabilities = {0};
    size_t i = 0;
    it->nvidia_runtime |= ll_equal(text_at(it, service, "runtime"), "nvidia");
    if (gpus && !json_is_array(gpus))
        read_gpu_request(it, NULL);
    json_array_foreach (gpus, i, request)
        read_gpu_request(it, request);
    json_array_foreach (ll_yaml_at(service, "deploy resources reservations devices"), i, request)
        if (ll_equal(text_at(it, request, "driver"), "nvidia") ||
            (read_words(&capabilities, it, json_object_get(request, "capabilities")) == LL_OK &&
             ll_strings_have(&capabilities, "gpu")))
            read_gpu_request(it, request);
}

/* Under the nvidia runtime, a variable picks the GPUs. */
static void read_visible_devices(reading *it)
{
    const char *visible = ll_settings_get(&it->out.env, "NVIDIA_VISIBLE_DEVICES");
    if (it->out.has_gpus || !it->nvidia_runtime || ll_equal(visible, "none") || ll_equal(visible, "void"))
        return;
    it->out.has_gpus = true;
    it->out.gpus.value = count_ids(it, visible ? visible : "all");
    it->out.gpus.known = it->out.gpus.value > 0;
}

static ll_status read_layer(reading *it, const layer *from, size_t depth);

static ll_status read_file(json_t **out, reading *it, const char *path)
{
    if ((*out = json_object_get(it->files, path)))
        return LL_OK;
    LL_TRY(ll_yaml_read(out, NULL, it->arena, path));
    if (json_object_set_nocheck(it->files, path, *out) != 0)
        return ll_fail_memory();
    LL_TRY(ll_require_at_most(json_object_size(it->files), MOST_FILES, "files that are extended"));
    return ll_yaml_charge(&it->how.unknowns->budget, *out);
}

static ll_status read_base(reading *it, layer base, const json_t *extends, size_t depth)
{
    const char *name = json_is_object(extends) ? text_at(it, extends, "service") : text_of(it, extends);
    const char *file = text_at(it, extends, "file");
    if (file) {
        json_t *document = NULL;
        LL_TRY(ll_require_known(it->how.unknowns, file));
        file = path_here(it, &base, file);
        LL_TRY(read_file(&document, it, file));
        base = (layer){document, NULL, ll_path_folder(it->arena, file)};
    }
    base.service = name ? json_object_get(json_object_get(base.document, "services"), name) : NULL;
    if (!base.service)
        return ll_fail(LL_EINVALID, "it extends '%s', which is no service", name ? name : "");
    return depth < MOST_EXTENDS ? read_layer(it, &base, depth + 1) : ll_fail(LL_EINVALID, "it extends itself");
}

static ll_status read_layer(reading *it, const layer *from, size_t depth)
{
    const json_t *service = from->service, *extends = ll_yaml_at(service, "extends");
    const char *image = text_at(it, service, "image"), *directory = text_at(it, service, "working_dir");
    if (extends)
        LL_TRY(read_base(it, *from, extends, depth));
    it->out.image = image ? image : it->out.image;
    it->out.directory = directory ? directory : it->out.directory;
    it->out.own_entrypoint |= ll_yaml_at(service, "entrypoint") != NULL;
    LL_TRY_IN(read_words(&it->entrypoint, it, json_object_get(service, "entrypoint")), "entrypoint");
    LL_TRY_IN(read_words(&it->command, it, json_object_get(service, "command")), "command");
    LL_TRY(read_environment(it, from));
    read_mounts(it, from);
    LL_TRY(ll_require_at_most(it->out.mounts.count, LL_MOST_SETTINGS, "mounted paths"));
    read_gpus(it, service);
    ll_settings labels = pairs_of(it, json_object_get(service, "labels"));
    LL_EACH (label, labels)
        if (label->value)
            LL_TRY(ll_deployed_note(&it->out, it->arena, it->out.name, *label));
    return it->status;
}

static ll_status add_service(ll_manifests *out, const char *name, const layer *from, ll_expansion how, json_t *files)
{
    reading it = {.arena = out->arena, .how = how, .files = files, .out = {.name = name}};
    const ll_settings *sources[] = {&it.from_files, &it.environment, &out->unknowns.given};
    LL_TRY(read_layer(&it, from, 0));
    for (size_t i = 0; i < LL_COUNT(sources); i++)
        LL_EACH (variable, *sources[i])
            ll_settings_put(&it.out.env, it.arena, variable->name, variable->value);
    read_visible_devices(&it);
    it.out.words = it.entrypoint;
    LL_EACH (word, it.command)
        LL_PUSH(it.arena, it.out.words, *word);
    return ll_manifests_add(out, &it.out);
}

/* Compose lays such a file over the one with a default name, without being asked. */
static ll_status refuse_override(const ll_manifests *out, const char *path)
{
    ll_strings names = {0};
    if (ll_matches_any(out->arena, ll_path_name(path), "compose.y*ml docker-compose.y*ml"))
        LL_TRY(ll_list_folder(&names, out->arena, out->folder));
    LL_EACH (name, names)
        if (ll_matches_any(out->arena, *name, "compose.override.y*ml docker-compose.override.y*ml"))
            return ll_fail(LL_EINVALID, "%s lies beside it" MERGED_BY_COMPOSE, *name);
    return LL_OK;
}

ll_status ll_compose_read(ll_manifests *out, const json_t *document, const char *path)
{
    ll_settings values = {0}, from_file = {0};
    ll_expansion how = {&out->unknowns, &values, .unset = "is set neither in the environment nor in .env"};
    const char *dot_env = ll_path_join(out->arena, out->folder, ".env"), *name = NULL;
    json_t *service = NULL, *files = NULL;
    if (json_object_get(document, "include"))
        return ll_fail(LL_EINVALID, "it includes other files" MERGED_BY_COMPOSE);
    LL_TRY(refuse_override(out, path));
    LL_TRY(ll_json_keep(&files, out->arena, json_object()));
    /* The first of a name counts. */
    LL_EACH (given, out->unknowns.given)
        LL_PUSH(out->arena, values, *given);
    for (char **variable = environ; *variable; variable++)
        LL_PUSH(out->arena, values, ll_assignment_split(out->arena, *variable));
    if (ll_exists(dot_env) && !ll_is_folder(dot_env))
        LL_TRY(ll_env_file_read(&from_file, dot_env, how));
    LL_EACH (variable, from_file)
        LL_PUSH(out->arena, values, *variable);
    json_object_foreach (json_object_get(document, "services"), name, service)
        LL_TRY_IN(add_service(out, name, &(layer){document, service, out->folder}, how, files), "%s", name);
    return ll_arena_status(out->arena);
}
