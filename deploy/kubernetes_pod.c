#include "deploy/kubernetes_pod.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/environment.h"
#include "deploy/kubernetes_api.h"
#include "deploy/kubernetes_gpus.h"
#include "deploy/script.h"
#include "deploy/yaml.h"

#include <inttypes.h>
#include <string.h>

#define SERVICE_ADDRESS "tcp://service"

typedef struct {
    ll_arena *arena;
    ll_unknowns *unknowns;
    const ll_pod *pod;
    const json_t *spec, *container;
    ll_deployed out;
    ll_environment env;
} reading;

static const char *text_at(const reading *it, const json_t *value, const char *keys)
{
    return ll_yaml_word(it->arena, ll_yaml_at(value, keys));
}

const json_t *ll_pod_find(const ll_pod *pod, const char *kinds, const char *name)
{
    ll_arena *arena = pod->manifests->arena;
    const json_t *named = name ? json_object_get(pod->named, name) : NULL;
    for (size_t i = json_array_size(named); i-- > 0;) {
        const json_t *object = json_array_get(named, i);
        const char *space = ll_yaml_word(arena, ll_yaml_at(object, "metadata namespace"));
        if ((!space || !pod->space || ll_equal(space, pod->space)) &&
            ll_matches_any(arena, json_string_value(json_object_get(object, "kind")), kinds))
            return object;
    }
    return NULL;
}

/* Past them the loops here do nothing more, and the container fails at its end. */
static bool is_within_limits(const reading *it)
{
    return ll_variables_check(it->unknowns, &it->env.list) == LL_OK &&
           ll_require_at_most(it->out.mounts.count, LL_MOST_SETTINGS, "mounted paths") == LL_OK;
}

static void set(reading *it, const char *name, const char *value)
{
    if (value && is_within_limits(it) && !ll_settings_get(&it->unknowns->given, name))
        ll_environment_put(&it->env, it->arena, name, value);
}

static void reject(reading *it, const char *why)
{
    if (!it->out.resources.rejection)
        it->out.resources.rejection = why;
}

/* A Secret's values are never read, so that none can be printed or stored. */
static void set_secrets(reading *it, const char *prefix, json_t *data)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (is_within_limits(it) ? data : NULL, key, value) {
        const char *name = ll_format(it->arena, "%s%s", prefix, key);
        set(it, name, ll_hole(it->unknowns, name, "comes from a Secret"));
    }
}

static void read_env_from(reading *it, const json_t *source)
{
    const char *prefix = text_at(it, source, "prefix"), *key = NULL;
    const char *map = text_at(it, source, "configMapRef name"), *secret = text_at(it, source, "secretRef name");
    const json_t *object = ll_pod_find(it->pod, map ? "ConfigMap" : "Secret", map ? map : secret);
    json_t *value = NULL;
    prefix = prefix ? prefix : "";
    if (map && !object && !json_is_true(ll_yaml_at(source, "configMapRef optional"))) {
        it->out.fault = ll_format(
            it->arena, "its variables come from the ConfigMap '%s', which is not in this file; add it to the stream",
            map);
    } else if (map && object) {
        reject(it, ll_config_map_rejection(it->arena, object));
        json_object_foreach (json_object_get(object, "data"), key, value)
            set(it, ll_format(it->arena, "%s%s", prefix, key),
                json_is_null(value) ? "" : ll_yaml_word(it->arena, value));
    } else if ((map || secret) && !object) {
        const char *absent = ll_format(it->arena, "%s '%s'", map ? "optional ConfigMap" : "Secret", map ? map : secret);
        it->out.more_env = ll_format(it->arena, "may come from the %s, which is not in this file", absent);
        ll_warn(&it->out.warnings, it->arena, LL_WARN_SECRET_UNREAD,
                "The %s is not in this file, and is taken to set nothing that affects the engine.", absent);
    } else {
        set_secrets(it, prefix, json_object_get(object, "data"));
        set_secrets(it, prefix, json_object_get(object, "stringData"));
    }
}

/* NULL leaves it unset. */
static const char *value_from(reading *it, const char *name, const json_t *source)
{
    const char *map = text_at(it, source, "configMapKeyRef name"), *key = text_at(it, source, "configMapKeyRef key");
    const char *field = text_at(it, source, "fieldRef fieldPath");
    if (field && ll_matches_any(it->arena, field, "status.podIP* status.hostIP*"))
        return ll_hole(it->unknowns, name, LL_AN_ADDRESS);
    if (!map || !key)
        return ll_hole(it->unknowns, name,
                       json_object_get(source, "secretKeyRef") ? "comes from a Secret"
                                                               : "is known only once the pod is running");
    const json_t *object = ll_pod_find(it->pod, "ConfigMap", map);
    const char *value = ll_yaml_word(it->arena, json_object_get(json_object_get(object, "data"), key));
    if (value && !json_is_string(json_object_get(json_object_get(object, "data"), key)) && !it->out.resources.rejection)
        reject(it, ll_config_map_rejection(it->arena, object));
    if (value || (object && json_is_true(ll_yaml_at(source, "configMapKeyRef optional"))))
        return value;
    return ll_hole(it->unknowns, name,
                   object ? ll_format(it->arena, "is the key '%s', which the ConfigMap '%s' lacks", key, map)
                          : ll_format(it->arena, "comes from the ConfigMap '%s', which is not in this file", map));
}

/* The kubelet sets these before the container's own, for each Service of the namespace that has an address. */
static void link_services(reading *it)
{
    /* Those whose NAME_PORT an engine reads as a number. */
    static const char *const names[] = {"vllm", "vllm-dp-master", "vllm-nixl-side-channel", "vllm-mooncake-bootstrap",
                                        "sglang"};
    for (const char *const *name = names; name < names + LL_COUNT(names); name++) {
        const json_t *service = ll_pod_find(it->pod, "Service", *name);
        if (!ll_equal(text_at(it, service, "apiVersion"), "v1") ||
            json_is_false(json_object_get(it->spec, "enableServiceLinks")) ||
            ll_equal(text_at(it, service, "spec clusterIP"), "None") ||
            ll_equal(text_at(it, service, "spec type"), "ExternalName"))
            continue;
        const char *variable =
            ll_format(it->arena, "%s_PORT", ll_upper(it->arena, ll_swap(it->arena, *name, '-', '_')));
        set(it, variable, SERVICE_ADDRESS);
        LL_PUSH(it->arena, it->out.resources.links, (ll_setting){variable, *name});
    }
}

/* Keeps the links that neither the container's env nor its script replaces. */
static void confirm_links(reading *it)
{
    ll_settings kept = {0};
    ll_script script = {0};
    if (it->out.resources.links.count && it->out.own_entrypoint &&
        ll_script_follow(&script, it->unknowns, &it->out, &it->out.words) != LL_OK)
        script.starts.count = 0; /* the failure is reported when the rows are made */
    LL_EACH (link, it->out.resources.links) {
        bool reaches = !script.starts.count && ll_equal(ll_settings_get(&it->out.env, link->name), SERVICE_ADDRESS);
        LL_EACH (start, script.starts)
            reaches |= ll_equal(ll_settings_get(&start->env, link->name), SERVICE_ADDRESS);
        if (reaches)
            LL_PUSH(it->arena, kept, *link);
    }
    it->out.resources.links = kept;
}

static ll_status read_env(reading *it)
{
    json_t *entry = NULL;
    size_t i = 0;
    LL_EACH (given, it->unknowns->given)
        ll_environment_put(&it->env, it->arena, given->name, given->value);
    link_services(it);
    if (it->pod->hosts) { /* as the controller sets them for a group's leader */
        set(it, "LWS_GROUP_SIZE", ll_format(it->arena, "%" PRIu64, it->pod->hosts));
        set(it, "LWS_WORKER_INDEX", "0");
    }
    json_array_foreach (json_object_get(it->container, "envFrom"), i, entry)
        if (is_within_limits(it))
            read_env_from(it, entry);
    json_array_foreach (json_object_get(it->container, "env"), i, entry) {
        const char *name = text_at(it, entry, "name"), *value = text_at(it, entry, "value");
        const json_t *source = ll_yaml_at(entry, "valueFrom");
        LL_TRY(ll_expand_references(&value, it->unknowns, &it->env.list, value && !source ? value : ""));
        if (name)
            set(it, name, source ? value_from(it, name, source) : value);
        else
            it->out.fault = "an entry of its env has no name";
    }
    return LL_OK;
}

static ll_status read_words(reading *it, const char *key)
{
    const json_t *list = ll_yaml_at(it->container, key);
    if (list && !json_is_array(list))
        it->out.fault = ll_format(it->arena, "%s must be a list", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = ll_yaml_word(it->arena, json_array_get(list, i));
        if (!word)
            it->out.fault = ll_format(it->arena, "item %zu of %s is not text; it needs quotes", i + 1, key);
        LL_TRY(ll_expand_references(&word, it->unknowns, &it->env.list, word ? word : ""));
        LL_PUSH(it->arena, it->out.words, word);
    }
    return LL_OK;
}

static void mount_file(reading *it, const json_t *mount, const char *name, const json_t *content)
{
    const char *top = text_at(it, mount, "mountPath"), *only = text_at(it, mount, "subPath");
    if (name && (!only || ll_equal(only, name)))
        LL_PUSH(
            it->arena, it->out.mounts,
            (ll_mount){.path = only ? top : ll_path_join(it->arena, top, name), .text = json_string_value(content)});
}

static void mount_config_map(reading *it, const json_t *mount, const json_t *source)
{
    const json_t *map = ll_pod_find(it->pod, "ConfigMap", text_at(it, source, "name"));
    json_t *data = json_object_get(map, "data");
    json_t *items = json_object_get(source, "items"), *value = NULL;
    const char *key = NULL;
    size_t i = 0;
    if (!is_within_limits(it))
        return;
    reject(it, ll_config_map_rejection(it->arena, map));
    json_array_foreach (items, i, value)
        if ((key = text_at(it, value, "key")))
            mount_file(it, mount, text_at(it, value, "path"), json_object_get(data, key));
    json_object_foreach (json_array_size(items) ? NULL : data, key, value)
        mount_file(it, mount, key, value);
}

static bool lists_name(const reading *it, const json_t *list, const char *keys, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (ll_equal(text_at(it, json_array_get(list, i), keys), name))
            return true;
    return false;
}

/* The StatefulSet whose pod this is, or NULL. */
static const json_t *stateful_set(const reading *it)
{
    json_t *each = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(it->pod->manifests->by_kind, "StatefulSet"), i, each)
        if (json_object_get(json_object_get(json_object_get(each, "spec"), "template"), "spec") == it->spec)
            return each;
    return NULL;
}

static void check_volume_exists(reading *it, const char *volume)
{
    if (!volume || lists_name(it, json_object_get(it->spec, "volumes"), "name", volume))
        return;
    const char *kind = ll_copy(it->arena, it->pod->name, strcspn(it->pod->name, "/"));
    const json_t *set = ll_equal(kind, "StatefulSet") ? stateful_set(it) : NULL;
    if (lists_name(it, ll_yaml_at(set, "spec volumeClaimTemplates"), "metadata name", volume))
        return;
    const char *text = ll_format(it->arena, "Its volumeMount '%s' names no volume of the pod", volume);
    if (set || ll_matches_any(it->arena, kind, "Pod Deployment DaemonSet ReplicaSet Job CronJob"))
        reject(it, ll_format(it->arena, "%s, so Kubernetes rejects it. Add that volume, or correct the name.", text));
    else
        ll_warn(&it->out.warnings, it->arena, LL_WARN_FILES_UNVERIFIED, "%s. Its operator is assumed to add it.", text);
}

static void read_mounts(reading *it)
{
    json_t *mount = NULL, *volume = NULL, *part = NULL;
    size_t i = 0, j = 0, k = 0;
    json_array_foreach (json_object_get(it->container, "volumeMounts"), i, mount) {
        if (!text_at(it, mount, "mountPath") || !is_within_limits(it))
            continue;
        LL_PUSH(it->arena, it->out.mounts, (ll_mount){.path = text_at(it, mount, "mountPath")});
        check_volume_exists(it, text_at(it, mount, "name"));
        json_array_foreach (json_object_get(it->spec, "volumes"), j, volume) {
            if (!ll_equal(text_at(it, volume, "name"), text_at(it, mount, "name")))
                continue;
            mount_config_map(it, mount, json_object_get(volume, "configMap"));
            json_array_foreach (ll_yaml_at(volume, "projected sources"), k, part)
                mount_config_map(it, mount, json_object_get(part, "configMap"));
        }
    }
    const char *storage = it->pod->storage ? it->pod->storage : ll_settings_get(&it->env.list, "STORAGE_URI");
    if (storage && ll_starts_with(storage, "hf://")) { /* hf://ORG/NAME:REVISION */
        char *id = (char *)ll_format(it->arena, "%s", storage + strlen("hf://"));
        if (strchr(id, ':'))
            *strchr(id, ':') = '@';
        LL_PUSH(it->arena, it->out.mounts, (ll_mount){.path = "/mnt/models", .model = id});
    } else if (storage) {
        LL_PUSH(it->arena, it->out.mounts, (ll_mount){.path = "/mnt/models"});
    }
    it->out.writes_unseen = storage; /* KServe adds an init container */
}

static const char *gpus_text(ll_arena *arena, const ll_deployed *container)
{
    ll_gpu_portion least = LL_GPU_WHOLE;
    LL_EACH (node, container->resources.allotments)
        least = node->portion > least ? node->portion : least;
    return ll_format(arena, "%" PRIu64 " %d %s", container->gpus.value, (int)least,
                     ll_join(arena, &container->devices, " "));
}

/* The leader's row speaks for the group only if the workers run what it runs, on what it runs on. */
static bool workers_match(const reading *it)
{
    json_t *container = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(it->pod->workers, "containers"), i, container) {
        ll_deployed worker = {0};
        if (ll_equal(text_at(it, container, "image"), it->out.image) &&
            ll_pod_read_gpus(&worker, it->pod, it->pod->workers, container) == LL_OK &&
            ll_equal(gpus_text(it->arena, &worker), gpus_text(it->arena, &it->out)))
            return true;
    }
    return false;
}

/* Containers with claims share one list, since they may name the same claim. Any other has its GPUs to itself. */
static void find_tenants(reading *it)
{
    const ll_manifests *manifests = it->pod->manifests;
    ll_pod_resources *own = &it->out.resources;
    if (!own->gpu_ids.count && !it->out.own_entrypoint) /* only a script starts several engines */
        return;
    own->gpus_from_zero = !own->gpu_ids.count && it->out.has_gpus;
    for (size_t i = own->gpu_ids.count ? manifests->containers.count : 0; !own->tenants && i-- > 0;)
        if (manifests->containers.items[i].resources.gpu_ids.count)
            own->tenants = manifests->containers.items[i].resources.tenants;
    own->tenants = own->tenants ? own->tenants : ll_tenants_new(it->arena);
}

static ll_status read_container(reading *it)
{
    LL_EACH (annotations, it->pod->annotations) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach ((json_t *)*annotations, key, value)
            if (ll_yaml_word(it->arena, value))
                LL_TRY(ll_deployed_note(&it->out, it->arena, text_at(it, it->container, "name"),
                                        (ll_setting){key, ll_yaml_word(it->arena, value)}));
    }
    it->out.image = text_at(it, it->container, "image");
    it->out.directory = text_at(it, it->container, "workingDir");
    it->out.hosts = it->pod->hosts;
    it->out.privileged = json_is_true(ll_yaml_at(it->container, "securityContext privileged"));
    reject(it, ll_pod_rejection(it->pod, it->spec));
    reject(it, it->pod->workers ? ll_pod_rejection(it->pod, it->pod->workers) : NULL);
    LL_TRY(read_env(it));
    it->out.env = it->env.list;
    LL_TRY(ll_require_at_most(json_array_size(json_object_get(it->spec, "volumes")), LL_MOST_SETTINGS, "volumes"));
    read_mounts(it);
    if (!is_within_limits(it))
        return LL_EINVALID;
    LL_TRY(read_words(it, "command"));
    it->out.own_entrypoint = it->out.words.count > 0;
    LL_TRY(read_words(it, "args"));
    confirm_links(it);
    LL_TRY(ll_pod_read_gpus(&it->out, it->pod, it->spec, it->container));
    find_tenants(it);
    if (it->pod->workers && !workers_match(it))
        it->out.fault = "its workers differ from it in their image, their device or their count of GPUs";
    return LL_OK;
}

ll_status ll_pod_add_container(const ll_pod *pod, const json_t *spec, const json_t *container, bool alone)
{
    ll_manifests *manifests = pod->manifests;
    reading it = {manifests->arena,
                  &manifests->unknowns,
                  pod,
                  spec,
                  container,
                  .out = {.name = pod->name, .shares_notes = !alone}};
    if (!alone && text_at(&it, container, "name"))
        it.out.name = ll_format(it.arena, "%s/%s", pod->name, text_at(&it, container, "name"));
    LL_TRY_IN(read_container(&it), "%s", it.out.name);
    return ll_manifests_add(manifests, &it.out);
}
