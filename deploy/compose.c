#include "deploy/compose.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "deploy/compose_tags.h"
#include "deploy/env_file.h"
#include "deploy/yaml.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MERGED_BY_COMPOSE "; pipe in `docker compose config`, which merges them"

enum {
    MOST_EXTENDS = 100,
    MOST_GPUS = 1024,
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
    ll_environment from_files, environment;
    bool by_device_file; /* it is handed an accelerator's device file, which gives no count */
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
    const char *format = text_at(it, entry, "format");
    ll_status status = ll_require_known(it->how.unknowns, path);
    if (status == LL_OK && format && !ll_equal(format, "raw"))
        status = ll_fail(LL_EINVALID, "Compose has no format '%s'", format);
    if (status == LL_OK)
        status =
            (format ? ll_env_file_read_raw : ll_env_file_read)(&it->from_files, path_here(it, from, path), it->how);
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
        ll_environment_put(&it->environment, it->arena, pair->name,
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

/* An entry may list several, as "0,1" does. A GPU that is named twice is still one. */
static void add_gpus(reading *it, const char *listed)
{
    ll_pod_resources *given = &it->out.resources;
    ll_strings ids = ll_split(it->arena, listed, ", ");
    it->out.has_gpus = true;
    if (ll_require_known(it->how.unknowns, listed) != LL_OK ||
        ll_require_at_most(given->gpu_ids.count + ids.count, MOST_GPUS, "GPUs") != LL_OK) {
        it->out.fault = ll_format(it->arena, "its GPUs: %s", ll_error());
        return;
    }
    LL_EACH (entry, ids) {
        const char *id = strchr(*entry, '=') ? strchr(*entry, '=') + 1 : *entry; /* CDI's nvidia.com/gpu=0 */
        if (ll_starts_with(*entry, "amd.com/"))
            it->out.vendor = LL_VENDOR_AMD;
        if (ll_matches_any(it->arena, id, "MIG-* [0-9]*:[0-9]* mig[0-9]*"))
            ll_resources_divide(&given->allotments, it->arena, LL_GPU_SLICE, "",
                                ll_format(it->arena, "the GPU id %s", id));
        if (ll_equal(id, "all"))
            given->gpus_from_zero = true;
        else if (!ll_strings_have(&given->gpu_ids, id))
            LL_PUSH(it->arena, given->gpu_ids, id);
    }
}

/* With neither a count nor ids, a request is for all of them. For a count, Docker gives the first ones. */
static void read_gpu_request(reading *it, const json_t *request)
{
    const char *count = text_at(it, request, "count");
    ll_strings listed = {0};
    uint64_t number = 0;
    if (read_words(&listed, it, json_object_get(request, "device_ids")) != LL_OK)
        it->out.fault = ll_format(it->arena, "device_ids: %s", ll_error());
    if (count && listed.count)
        it->out.resources.rejection = "Compose rejects it: a request for GPUs has both count and device_ids. Keep one.";
    if (!listed.count && (!count || strcasecmp(count, "all") == 0 || ll_equal(count, "-1")))
        LL_PUSH(it->arena, listed, "all");
    if (!listed.count &&
        (ll_require_known(it->how.unknowns, count) != LL_OK || ll_parse_count(&number, count) != LL_OK ||
         ll_require_at_most(number, MOST_GPUS, "GPUs") != LL_OK))
        it->out.fault = ll_format(it->arena, "its count of GPUs: %s", ll_error());
    for (uint64_t i = 0; number <= MOST_GPUS && i < number; i++)
        LL_PUSH(it->arena, listed, ll_format(it->arena, "%" PRIu64, i));
    add_gpus(it, ll_join(it->arena, &listed, ","));
}

static void read_gpus(reading *it, const json_t *service)
{
    json_t *gpus = ll_yaml_at(service, "gpus"), *request = NULL;
    const char *runtime = text_at(it, service, "runtime");
    size_t i = 0;
    it->out.privileged |= ll_equal(text_at(it, service, "privileged"), "true");
    it->nvidia_runtime = runtime ? ll_equal(runtime, "nvidia") : it->nvidia_runtime;
    if (gpus && !json_is_array(gpus))
        read_gpu_request(it, NULL);
    json_array_foreach (gpus, i, request)
        read_gpu_request(it, request);
    json_array_foreach (ll_yaml_at(service, "deploy resources reservations devices"), i, request) {
        ll_strings capabilities = {0};
        bool nvidia = ll_equal(text_at(it, request, "driver"), "nvidia");
        it->out.vendor = nvidia ? LL_VENDOR_NVIDIA : it->out.vendor;
        if (nvidia || (read_words(&capabilities, it, json_object_get(request, "capabilities")) == LL_OK &&
                       ll_strings_have(&capabilities, "gpu")))
            read_gpu_request(it, request);
    }
    json_array_foreach (json_object_get(service, "devices"), i, request) {
        const char *device = json_is_object(request) ? text_at(it, request, "source") : text_of(it, request);
        if (device && ll_matches_any(it->arena, device, "*.com/gpu=*"))
            add_gpus(it, device);
        else if (device && ll_matches_any(it->arena, device, "/dev/kfd* /dev/nvidia[0-9]* /dev/accel* /dev/neuron*"))
            it->by_device_file = true;
        if (device && ll_starts_with(device, "/dev/kfd"))
            it->out.vendor = LL_VENDOR_AMD;
    }
}

static void count_gpus(reading *it)
{
    const ll_pod_resources *given = &it->out.resources;
    const char *visible = ll_settings_get(&it->out.env, "NVIDIA_VISIBLE_DEVICES");
    /* Under the nvidia runtime, a variable picks them. */
    if (!it->out.has_gpus && it->nvidia_runtime && !ll_equal(visible, "none") && !ll_equal(visible, "void"))
        add_gpus(it, visible ? visible : "all");
    if (it->out.has_gpus && !given->gpus_from_zero)
        it->out.gpus = ll_some(given->gpu_ids.count);
    LL_EACH (slice, given->allotments)
        LL_PUSH(it->arena, it->out.devices, slice->device);
}

/* As in "512m" or "1.5GB", where every unit is binary. Zero, like what cannot be read, sets no limit. */
static ll_maybe parse_bytes(ll_arena *arena, const char *text)
{
    static const char units[] = "kmgtp";
    size_t digits = strspn(text, "0123456789.");
    const char *suffix = ll_lower(arena, ll_trim(arena, text + digits)),
               *unit = *suffix ? strchr(units, *suffix) : NULL;
    ll_ratio number = {0};
    bool undefined = false;
    if (ll_parse_ratio(&number, ll_copy(arena, text, digits)) != LL_OK || (*suffix && !unit && *suffix != 'b'))
        return (ll_maybe){0};
    uint64_t bytes = ll_scale_down(&undefined, unit ? (uint64_t)1 << 10 * (unit - units + 1) : 1, number);
    return (ll_maybe){bytes && !undefined, bytes};
}

static ll_status read_resources(reading *it, const json_t *service)
{
    ll_pod_resources *given = &it->out.resources;
    const json_t *limit = ll_yaml_at(service, "deploy resources limits memory"), *scale = ll_yaml_at(service, "scale");
    const char *memory = text_of(it, limit ? limit : ll_yaml_at(service, "mem_limit"));
    const char *replicas = text_of(it, scale ? scale : ll_yaml_at(service, "deploy replicas"));
    ll_strings profiles = {0};
    if (memory)
        given->memory_limit = parse_bytes(it->arena, memory);
    if (replicas)
        given->replicas.known = ll_parse_count(&given->replicas.value, replicas) == LL_OK;
    LL_TRY_IN(read_words(&profiles, it, json_object_get(service, "profiles")), "profiles");
    LL_EACH (profile, profiles)
        LL_PUSH(it->arena, given->profiles, *profile);
    read_gpus(it, service);
    return ll_require_at_most(given->profiles.count, MOST_EXTENDS, "profiles");
}

static json_t *services_of(const json_t *document)
{
    return ll_compose_untagged(json_object_get(document, "services"));
}

static ll_status read_file(json_t **out, reading *it, const char *path)
{
    const char *real = path; /* so that a cycle comes back to the same document */
    LL_TRY(ll_exists(path) ? ll_path_resolve(&real, it->arena, path) : LL_OK);
    if ((*out = json_object_get(it->files, real)))
        return LL_OK;
    LL_TRY(ll_yaml_read(out, NULL, it->arena, path));
    if (json_object_set_nocheck(it->files, real, *out) != 0)
        return ll_fail_memory();
    LL_TRY(ll_require_at_most(json_object_size(it->files), MOST_FILES, "files that are extended"));
    return ll_yaml_charge(&it->how.unknowns->budget, *out);
}

/* The service that a layer extends. */
static ll_status find_base(layer *base, reading *it, const json_t *extends)
{
    const char *name = json_is_object(extends) ? text_at(it, extends, "service") : text_of(it, extends);
    const char *file = text_at(it, extends, "file");
    if (file) {
        json_t *document = NULL;
        LL_TRY(ll_require_known(it->how.unknowns, file));
        file = path_here(it, base, file);
        LL_TRY(read_file(&document, it, file));
        *base = (layer){document, NULL, ll_path_folder(it->arena, file)};
    }
    base->service = name ? ll_compose_untagged(json_object_get(services_of(base->document), name)) : NULL;
    return base->service ? LL_OK : ll_fail(LL_EINVALID, "it extends '%s', which is no service", name ? name : "");
}

/* What may change its files, or serves a model without a command of its own. */
static ll_status read_startup(reading *it, const json_t *service)
{
    json_t *hook = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(service, "post_start"), i, hook) {
        ll_strings words = {0};
        LL_TRY_IN(read_words(&words, it, json_object_get(hook, "command")), "post_start");
        LL_PUSH(it->arena, it->out.hooks, words);
    }
    if (ll_yaml_at(service, "volumes_from"))
        it->out.unseen = "the mounts of its volumes_from are not read";
    if (ll_yaml_at(service, "models") || ll_equal(text_of(it, ll_yaml_at(service, "provider type")), "model"))
        it->out.obstacle.why = "Docker Model Runner serves a model for it, which Loadline does not check. To leave it "
                               "out, label it with " LL_NOTE_PREFIX "skip: \"true\"";
    return LL_OK;
}

static ll_status read_layer(reading *it, const layer *from)
{
    const json_t *service = from->service;
    const char *image = text_at(it, service, "image"), *directory = text_at(it, service, "working_dir");
    it->out.image = image ? image : it->out.image;
    it->out.directory = directory ? directory : it->out.directory;
    it->out.own_entrypoint |= ll_yaml_at(service, "entrypoint") != NULL;
    LL_TRY_IN(read_words(&it->entrypoint, it, json_object_get(service, "entrypoint")), "entrypoint");
    LL_TRY_IN(read_words(&it->command, it, json_object_get(service, "command")), "command");
    LL_TRY(read_environment(it, from));
    read_mounts(it, from);
    LL_TRY(ll_require_at_most(it->out.mounts.count, LL_MOST_SETTINGS, "mounted paths"));
    LL_TRY(read_startup(it, service));
    LL_TRY(read_resources(it, service));
    ll_settings labels = pairs_of(it, json_object_get(service, "labels"));
    LL_EACH (label, labels)
        if (label->value)
            LL_TRY(ll_deployed_note(&it->out, it->arena, it->out.name, *label));
    return it->status;
}

/* Reads the service's bases, the deepest first, and then the service. */
static ll_status read_layers(reading *it, layer next)
{
    LL_LIST(layer) layers = {0};
    ll_compose_tagged tagged = {0};
    LL_LIST(const json_t *) written = {0};
    for (const json_t *extends = next.service; extends;) {
        layer plain = next;
        LL_EACH (seen, written)
            if (*seen == next.service)
                return ll_fail(LL_EINVALID, "it extends itself");
        LL_TRY(ll_require_at_most(written.count, MOST_EXTENDS, "levels of extends"));
        LL_PUSH(it->arena, written, next.service);
        LL_TRY(ll_compose_apply_tags(&plain.service, &tagged, it->how.unknowns, next.service));
        LL_PUSH(it->arena, layers, plain);
        extends = ll_yaml_at(next.service, "extends");
        if ((extends = ll_compose_untagged(extends)))
            LL_TRY(find_base(&next, it, extends));
    }
    for (size_t i = layers.count; i-- > 0;)
        LL_TRY(read_layer(it, &layers.items[i]));
    return LL_OK;
}

/* `it` has what the file's services have in common. */
static ll_status add_service(ll_manifests *out, reading it, const char *name, layer from)
{
    const ll_settings *over[] = {&it.environment.list, &out->unknowns.given};
    it.out.name = name;
    if (read_layers(&it, from) != LL_OK) { /* which must not hide the other services */
        ll_deployed failed = {name, .obstacle = {ll_format(it.arena, "%s", ll_error()), .is_error = true}};
        ll_settings labels = pairs_of(&it, json_object_get(from.service, "labels"));
        const char *skip = ll_settings_get(&labels, LL_NOTE_PREFIX "skip");
        LL_TRY(skip ? ll_deployed_note(&failed, it.arena, name, (ll_setting){LL_NOTE_PREFIX "skip", skip}) : LL_OK);
        return ll_manifests_add(out, &failed);
    }
    for (size_t i = 0; i < LL_COUNT(over); i++)
        LL_EACH (variable, *over[i])
            ll_environment_put(&it.from_files, it.arena, variable->name, variable->value);
    it.out.env = it.from_files.list;
    LL_TRY(ll_variables_check(&out->unknowns, &it.out.env));
    count_gpus(&it);
    it.out.has_gpus |= it.by_device_file;
    it.out.words = it.entrypoint;
    LL_EACH (word, it.command)
        LL_PUSH(it.arena, it.out.words, *word);
    return ll_manifests_add(out, &it.out);
}

/* Unless it is given files, Compose reads those in COMPOSE_FILE, or else one with a default name and its override. */
static ll_status refuse_other_files(const ll_manifests *out, const char *path, const ll_settings *values)
{
    const char *listed = ll_settings_get(values, "COMPOSE_FILE"), *own = ll_path_name(path);
    const char *separator = ll_settings_get(values, "COMPOSE_PATH_SEPARATOR");
    ll_strings files = ll_split(out->arena, listed ? listed : "", separator && *separator ? separator : ":;"),
               names = {0};
    bool by_default = ll_matches_any(out->arena, own, "compose.y*ml docker-compose.y*ml"), is_listed = false;
    LL_EACH (file, files)
        is_listed |= ll_equal(ll_path_name(*file), own);
    if (files.count > is_listed && (is_listed || by_default))
        return ll_fail(LL_EINVALID, "COMPOSE_FILE has Compose read %s" MERGED_BY_COMPOSE,
                       ll_holes_spelled(&out->unknowns, listed));
    if (by_default && !files.count)
        LL_TRY(ll_is_folder(out->folder) ? ll_list_folder(&names, out->arena, out->folder) : LL_OK);
    LL_EACH (name, names)
        if (ll_matches_any(out->arena, *name, "compose.override.y*ml docker-compose.override.y*ml"))
            return ll_fail(LL_EINVALID, "%s lies beside it" MERGED_BY_COMPOSE, *name);
    return LL_OK;
}

ll_status ll_compose_read(ll_manifests *out, const json_t *document, const char *path)
{
    ll_settings values = {0};
    ll_environment from_file = {0};
    ll_expansion how = {&out->unknowns, &values, .unset = "is set neither in the environment nor in .env"};
    const char *dot_env = ll_path_join(out->arena, out->folder, ".env"), *name = NULL;
    json_t *service = NULL, *files = NULL;
    if (json_object_get(document, "include"))
        return ll_fail(LL_EINVALID, "it includes other files" MERGED_BY_COMPOSE);
    LL_TRY(ll_json_keep(&files, out->arena, json_object()));
    /* The first of a name counts. */
    LL_EACH (given, out->unknowns.given)
        LL_PUSH(out->arena, values, *given);
    for (char *const *variable = ll_variables(); *variable; variable++)
        LL_PUSH(out->arena, values, ll_assignment_split(out->arena, *variable));
    if (ll_exists(dot_env) && !ll_is_folder(dot_env))
        LL_TRY(ll_env_file_read(&from_file, dot_env, how));
    LL_EACH (variable, from_file.list)
        LL_PUSH(out->arena, values, *variable);
    LL_TRY(refuse_other_files(out, path, &values));
    reading common = {.arena = out->arena, .how = how, .files = files};
    common.out.resources.tenants = ll_tenants_new(out->arena);
    json_object_foreach (services_of(document), name, service)
        if ((service = ll_compose_untagged(service)))
            LL_TRY_IN(add_service(out, common, name, (layer){document, service, out->folder}), "%s", name);
    return ll_arena_status(out->arena);
}
