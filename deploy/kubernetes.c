/* Finds pod templates by their shape, so that any kind that holds one is read. */
#include "deploy/kubernetes.h"

#include "base/text.h"
#include "deploy/kubernetes_startup.h"
#include "deploy/workloads.h"

#include <string.h>

/* The kinds that ll_pod_find can find by name. */
#define REFERRED_TO "ConfigMap Secret *ServingRuntime Service ResourceClaim ResourceClaimTemplate DeviceClass"

enum {
    MOST_NAMESAKES = 4096 /* every namespace has a kube-root-ca.crt */
};

bool ll_is_kubernetes(const json_t *document)
{
    return json_is_string(json_object_get(document, "kind")) && json_object_get(document, "apiVersion");
}

/* An entry for what cannot be judged, which only the annotation to skip it removes. `own` is a container's name. */
static ll_status add_obstacle(const ll_pod *pod, const char *own, ll_obstacle obstacle, size_t covered_by)
{
    ll_arena *arena = pod->manifests->arena;
    ll_deployed it = {.name = pod->name, .obstacle = obstacle, .covered_by = covered_by};
    const char *keys[] = {LL_NOTE_PREFIX "skip", own ? ll_format(arena, LL_NOTE_PREFIX "skip.%s", own) : ""};
    LL_EACH (annotations, pod->annotations)
        for (size_t i = 0; i < LL_COUNT(keys); i++) {
            const char *value = ll_yaml_word(arena, json_object_get(*annotations, keys[i]));
            LL_TRY(value ? ll_deployed_note(&it, arena, own, (ll_setting){keys[i], value}) : LL_OK);
        }
    return ll_manifests_add(pod->manifests, &it);
}

/* For the error that has just been set, which may begin with the pod's name. */
static ll_status add_error(const ll_pod *pod, const char *own)
{
    const char *why = ll_error(), *prefix = ll_format(pod->manifests->arena, "%s: ", pod->name);
    why = ll_format(pod->manifests->arena, "%s", ll_starts_with(why, prefix) ? why + strlen(prefix) : why);
    return add_obstacle(pod, own, (ll_obstacle){why, .is_error = true}, 0);
}

static ll_status add_container(const ll_pod *pod, const json_t *spec, const json_t *container, bool alone)
{
    ll_manifests *out = pod->manifests;
    const char *own = ll_yaml_word(out->arena, json_object_get(container, "name"));
    if (ll_pod_add_container(pod, spec, container, alone) != LL_OK) {
        ll_pod named = *pod;
        named.name = alone || !own ? pod->name : ll_format(out->arena, "%s/%s", pod->name, own);
        return add_error(&named, own);
    }
    ll_deployed *added = &out->containers.items[out->containers.count - 1];
    const char *other = added->has_gpus ? NULL : ll_accelerator_asked(out->arena, ll_yaml_at(container, "resources"));
    if (other && !added->fault)
        added->fault =
            ll_format(out->arena, "it asks for %s, a kind of accelerator that Loadline does not support", other);
    added->has_gpus |= other != NULL;
    return ll_pod_read_startup(pod, spec, container);
}

static ll_status add_containers(const ll_pod *pod, const json_t *spec)
{
    ll_objects running = {0};
    json_t *container = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(spec, "containers"), i, container)
        LL_PUSH(pod->manifests->arena, running, container);
    json_array_foreach (json_object_get(spec, "initContainers"), i, container)
        if (ll_equal(json_string_value(json_object_get(container, "restartPolicy")), "Always"))
            LL_PUSH(pod->manifests->arena, running, container);
    LL_EACH (each, running)
        LL_TRY(add_container(pod, spec, *each, running.count == 1));
    return LL_OK;
}

/* KServe lays a service over its runtime. Arguments, variables and volumes add up, and mappings merge. */
static bool lay_over(json_t *base, json_t *over)
{
    const char *key = NULL;
    json_t *value = NULL;
    bool done = true;
    json_object_foreach (over, key, value) {
        json_t *before = json_object_get(base, key);
        if (json_is_object(before) && json_is_object(value))
            done &= lay_over(before, value);
        else if (json_is_array(before) && json_is_array(value) && !ll_equal(key, "command"))
            done &= json_array_extend(before, value) == 0;
        else
            done &= json_object_set(base, key, value) == 0;
    }
    return done;
}

static ll_status add_predictor(ll_pod pod, json_t *predictor)
{
    ll_arena *arena = pod.manifests->arena;
    json_t *model = json_object_get(predictor, "model"), *spec = NULL;
    const char *name = ll_yaml_word(arena, json_object_get(model, "runtime"));
    const json_t *runtime = ll_pod_find(&pod, "*ServingRuntime", name);
    if (!json_is_object(json_array_get(ll_yaml_at(runtime, "spec containers"), 0)))
        return add_obstacle(
            &pod, NULL,
            (ll_obstacle){.why = ll_format(arena,
                                           "its ServingRuntime%s%s is not in this file; name it and add it to the "
                                           "stream, or annotate the service with " LL_NOTE_PREFIX "skip: \"true\"",
                                           name ? " " : "", name ? name : "")},
            0);
    LL_TRY(ll_yaml_charge(&pod.manifests->unknowns.budget, runtime));
    LL_TRY(ll_json_keep(&spec, arena, json_deep_copy(json_object_get(runtime, "spec"))));
    json_t *container = json_array_get(json_object_get(spec, "containers"), 0);
    if (!lay_over(container, model) || !lay_over(spec, predictor))
        return ll_fail_memory();
    pod.storage = ll_yaml_word(arena, json_object_get(model, "storageUri"));
    if (!pod.storage && (ll_yaml_at(model, "storage") || ll_yaml_at(predictor, "storageUris")))
        pod.storage = "";
    LL_TRY(add_container(&pod, spec, container, true));
    if (ll_yaml_at(predictor, "workerSpec"))
        pod.manifests->containers.items[pod.manifests->containers.count - 1].fault =
            "KServe works out the parallel sizes of a workerSpec itself; check the Deployment that it makes";
    return LL_OK;
}

static ll_pod within(ll_pod pod, const json_t *annotations)
{
    ll_objects outer = pod.annotations;
    if (!annotations)
        return pod;
    pod.annotations = (ll_objects){0};
    LL_EACH (each, outer)
        LL_PUSH(pod.manifests->arena, pod.annotations, *each);
    LL_PUSH(pod.manifests->arena, pod.annotations, annotations);
    return pod;
}

static ll_status walk(ll_pod pod, json_t *node);

/* A LeaderWorkerSet. The leader's command speaks for the group, unless the leader is a front end without GPUs. */
static ll_status add_group(ll_pod pod, const json_t *group)
{
    ll_manifests *out = pod.manifests;
    const char *size = ll_yaml_word(out->arena, json_object_get(group, "size"));
    json_t *leader = ll_yaml_at(group, "leaderTemplate"), *worker = json_object_get(group, "workerTemplate");
    size_t before = out->containers.count;
    LL_TRY_IN(ll_parse_count(&pod.hosts, size ? size : "1"), "size");
    if (!leader)
        return walk(pod, worker);
    pod.workers = pod.hosts > 1 ? json_object_get(worker, "spec") : NULL;
    LL_TRY(walk(pod, leader));
    for (size_t i = before; i < out->containers.count; i++)
        if (out->containers.items[i].has_gpus || out->containers.items[i].obstacle.why)
            return LL_OK;
    pod.workers = NULL;
    return pod.hosts-- > 1 ? walk(pod, worker) : LL_OK;
}

static ll_status walk(ll_pod pod, json_t *node)
{
    json_t *child = NULL, *group = json_object_get(node, "leaderWorkerTemplate");
    const char *key = NULL;
    size_t i = 0;
    pod = within(pod, json_object_get(json_object_get(node, "metadata"), "annotations"));
    if (json_is_array(json_object_get(node, "containers")))
        return add_containers(&pod, node);
    if (group)
        return add_group(pod, group);
    json_array_foreach (node, i, child)
        LL_TRY(walk(pod, child));
    json_object_foreach (node, key, child) {
        if (ll_equal(key, "predictor") && json_object_get(child, "model"))
            LL_TRY(add_predictor(pod, child));
        else if (!ll_equal(key, "status") && !ll_equal(key, "metadata"))
            LL_TRY(walk(pod, child));
    }
    return LL_OK;
}

/* `place` is how a message names it. */
static void gather(ll_kubernetes_file *out, ll_arena *arena, const json_t *document, const char *place)
{
    const json_t *items = json_object_get(document, "items");
    if (!ll_is_kubernetes(document))
        LL_PUSH(arena, out->strays, place);
    else if (!ll_ends_with(json_string_value(json_object_get(document, "kind")), "List") || !json_is_array(items))
        LL_PUSH(arena, out->objects, document);
    else
        for (size_t i = 0; i < json_array_size(items); i++)
            gather(out, arena, json_array_get(items, i), ll_format(arena, "%s: item %zu", place, i + 1));
}

static ll_status file_under(json_t *index, const char *key, const json_t *object)
{
    if ((!json_object_get(index, key) && json_object_set_new(index, key, json_array()) != 0) ||
        json_array_append(json_object_get(index, key), (json_t *)object) != 0)
        return ll_fail_memory();
    return LL_OK;
}

ll_status ll_kubernetes_gather(ll_kubernetes_file *out, ll_kubernetes_stream *all, ll_arena *arena,
                               const ll_yaml_stream *documents, const char *folder)
{
    *out = (ll_kubernetes_file){.folder = folder};
    LL_TRY(all->named ? LL_OK : ll_json_keep(&all->named, arena, json_object()));
    LL_TRY(all->by_kind ? LL_OK : ll_json_keep(&all->by_kind, arena, json_object()));
    for (size_t i = 0; i < documents->documents.count; i++)
        gather(out, arena, documents->documents.items[i], ll_format(arena, "document %zu", i + 1));
    LL_EACH (object, out->objects) {
        const char *name = ll_yaml_word(arena, ll_yaml_at(*object, "metadata name"));
        const char *kind = json_string_value(json_object_get(*object, "kind"));
        LL_TRY(file_under(all->by_kind, kind, *object));
        if (!name || !ll_matches_any(arena, kind, REFERRED_TO))
            continue;
        LL_TRY(file_under(all->named, name, *object));
        LL_PUSH(arena, out->referred_to, (ll_named_object){name, *object});
        LL_TRY_IN(ll_require_at_most(json_array_size(json_object_get(all->named, name)), MOST_NAMESAKES,
                                     "objects of one name"),
                  "%s", name);
    }
    if (out->referred_to.count)
        LL_PUSH(arena, all->files, *out);
    return ll_arena_status(arena);
}

static ll_status read_object(ll_manifests *out, const json_t *named, const json_t *object)
{
    ll_arena *arena = out->arena;
    const char *kind = json_string_value(json_object_get(object, "kind"));
    const char *name = ll_yaml_word(arena, ll_yaml_at(object, "metadata name"));
    ll_pod pod = {.manifests = out,
                  .named = named,
                  .name = name ? ll_format(arena, "%s/%s", kind, name) : kind,
                  .space = ll_yaml_word(arena, ll_yaml_at(object, "metadata namespace")),
                  .storage = ll_yaml_word(arena, ll_yaml_at(object, "spec model uri"))};
    ll_pod annotated = within(pod, ll_yaml_at(object, "metadata annotations"));
    size_t before = out->containers.count;
    if (walk(pod, (json_t *)object) != LL_OK)
        LL_TRY_IN(add_error(&annotated, NULL), "%s", pod.name);
    ll_workload_sign sign = ll_object_sign(arena, object);
    bool has_row = false; /* for certain; whether another container has one is known only once its command is read */
    for (size_t i = before; i < out->containers.count; i++)
        has_row |= out->containers.items[i].has_gpus;
    if (sign.why && (sign.outside_pods || !has_row))
        LL_TRY(add_obstacle(&annotated, NULL, (ll_obstacle){.why = sign.why},
                            sign.outside_pods ? 0 : out->containers.count - before));
    const char *operated = ll_object_operated(arena, object);
    for (size_t i = before; i < out->containers.count; i++) {
        out->containers.items[i].space = pod.space;
        out->containers.items[i].operated = operated;
    }
    return ll_budget_check(&out->unknowns.budget);
}

static ll_status read_objects(ll_manifests *out, const json_t *named, const ll_kubernetes_file *file)
{
    /* Room for one container an object, since a list that grows leaves its smaller copies in the arena. */
    size_t expected = ll_min(file->objects.count, LL_MOST_ROWS) + 1;
    out->containers.items = ll_arena_alloc(out->arena, expected, sizeof *out->containers.items);
    out->containers.capacity = out->containers.items ? expected : 0;
    LL_EACH (place, file->strays)
        LL_TRY(ll_manifests_add(
            out,
            &(ll_deployed){.name = *place, .obstacle = {"it has no kind and apiVersion, unlike the others", true}}));
    LL_EACH (object, file->objects)
        if (!ll_object_is_template(out->arena, *object))
            LL_TRY(read_object(out, named, *object));
    return ll_arena_status(out->arena);
}

/* The last of a name counts, so filing objects again puts them first. `filed` gets their names. */
static ll_status prefer(ll_strings *filed, ll_arena *arena, json_t *named, const ll_kubernetes_file *file)
{
    LL_EACH (each, file->referred_to) {
        LL_TRY(file_under(named, each->name, each->object));
        LL_PUSH(arena, *filed, each->name);
    }
    return LL_OK;
}

ll_status ll_kubernetes_read(ll_manifests *out, const ll_kubernetes_stream *all, const ll_kubernetes_file *file)
{
    ll_arena *scratch = NULL;
    ll_strings filed = {0};
    ll_status status = LL_OK;
    out->by_kind = all->by_kind;
    LL_STEP(ll_arena_new(&scratch));
    /* Folders for staging and production may each have a ConfigMap of one name. */
    LL_EACH (other, all->files)
        if (all->files.count > 1 && ll_equal(other->folder, file->folder))
            LL_STEP(prefer(&filed, scratch, all->named, other));
    LL_STEP(all->files.count > 1 ? prefer(&filed, scratch, all->named, file) : LL_OK);
    LL_STEP(ll_arena_status(scratch));
    status = read_objects(out, all->named, file);
done:
    LL_EACH (name, filed) {
        json_t *namesakes = json_object_get(all->named, *name);
        json_array_remove(namesakes, json_array_size(namesakes) - 1);
    }
    ll_arena_free(scratch);
    return status;
}
