#include "deploy/kubernetes_startup.h"

#include "base/text.h"
#include "deploy/script.h"
#include "deploy/yaml.h"

static const char *text_at(const json_t *value, const char *key)
{
    const char *text = json_string_value(json_object_get(value, key));
    return text ? text : "";
}

/* Its mount of a volume, if it can write there. */
static const json_t *writable_mount(const json_t *container, const char *volume)
{
    json_t *mount = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(container, "volumeMounts"), i, mount)
        if (ll_equal(text_at(mount, "name"), volume) && !json_is_true(json_object_get(mount, "readOnly")))
            return mount;
    return NULL;
}

static bool others_write_to(const json_t *spec, const json_t *container, const char *volume)
{
    static const char *const lists[] = {"initContainers", "containers"};
    json_t *each = NULL;
    size_t i = 0;
    for (size_t list = 0; list < LL_COUNT(lists); list++)
        json_array_foreach (json_object_get(spec, lists[list]), i, each)
            if (each != container && writable_mount(each, volume))
                return true;
    return false;
}

static bool is_empty_dir(const json_t *spec, const char *volume)
{
    json_t *each = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(spec, "volumes"), i, each)
        if (ll_equal(text_at(each, "name"), volume))
            return json_object_get(each, "emptyDir");
    return false;
}

/* The paths that an init container is seen to write to. One that cannot be followed gives none. */
static ll_writes written_by(const ll_pod *pod, const json_t *spec, const json_t *init)
{
    ll_manifests *manifests = pod->manifests;
    size_t count = manifests->containers.count;
    ll_script script = {0};
    ll_pod alone = *pod;
    alone.workers = NULL;
    if (ll_pod_add_container(&alone, spec, init, true) == LL_OK && manifests->containers.count > count) {
        const ll_deployed *read = &manifests->containers.items[count];
        if (ll_script_follow(&script, &manifests->unknowns, read, &read->words) != LL_OK)
            script.written.count = 0;
    }
    manifests->containers.count = count;
    return script.written;
}

/* Where a path under one mount of a volume lies under another; or NULL. */
static const char *seen_from(ll_arena *arena, const char *path, const json_t *from, const json_t *to)
{
    const char *rest = ll_path_below(path, ll_deployed_path(arena, NULL, text_at(from, "mountPath")));
    if (!rest)
        return NULL;
    rest = ll_path_below(ll_deployed_path(arena, NULL, ll_format(arena, "/v/%s%s", text_at(from, "subPath"), rest)),
                         ll_deployed_path(arena, NULL, ll_format(arena, "/v/%s", text_at(to, "subPath"))));
    return rest ? ll_deployed_path(arena, NULL, ll_format(arena, "%s%s", text_at(to, "mountPath"), rest)) : NULL;
}

static ll_status add_written(ll_writes *out, const ll_pod *pod, const json_t *spec, const json_t *mount)
{
    ll_arena *arena = pod->manifests->arena;
    json_t *init = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(spec, "initContainers"), i, init) {
        const json_t *theirs = writable_mount(init, text_at(mount, "name"));
        ll_writes writes = theirs && theirs != mount ? written_by(pod, spec, init) : (ll_writes){0};
        LL_EACH (write, writes) {
            write->path = seen_from(arena, write->path, theirs, mount);
            write->by_init = true;
            if (write->path)
                LL_PUSH(arena, *out, *write);
        }
        LL_TRY(ll_budget_check(&pod->manifests->unknowns.budget));
    }
    return LL_OK;
}

ll_status ll_pod_read_startup(const ll_pod *pod, const json_t *spec, const json_t *container)
{
    ll_manifests *manifests = pod->manifests;
    ll_arena *arena = manifests->arena;
    ll_strings hook = {0}, empty = {0}, shared = {0};
    ll_writes written = {0};
    json_t *each = NULL;
    size_t i = 0;
    json_array_foreach (ll_yaml_at(container, "lifecycle postStart exec command"), i, each)
        LL_PUSH(arena, hook, ll_yaml_word(arena, each) ? ll_yaml_word(arena, each) : "");
    json_array_foreach (json_object_get(container, "volumeMounts"), i, each) {
        ll_strings *list = others_write_to(spec, container, text_at(each, "name")) ? &shared : &empty;
        if (is_empty_dir(spec, text_at(each, "name")))
            LL_PUSH(arena, *list, text_at(each, "mountPath"));
        LL_TRY(add_written(&written, pod, spec, each));
    }
    ll_deployed *out = &manifests->containers.items[manifests->containers.count - 1];
    out->empty_mounts = empty;
    out->shared_scratch = shared;
    out->written = written;
    if (hook.count)
        LL_PUSH(arena, out->hooks, hook);
    return LL_OK;
}
