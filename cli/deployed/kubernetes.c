/* Finds pod templates by their shape, so that any kind that holds one is read. */
#include "cli/deployed/kubernetes.h"

#include "base/text.h"
#include "cli/deployed/kubernetes_pod.h"

#include <string.h>

/* They hold pod specs, or schemas of them, and start nothing by themselves. */
#define TEMPLATES "*ServingRuntime CustomResourceDefinition LLMInferenceServiceConfig *Policy"

/* An operator makes their pods, which may run an engine. */
#define OPERATED "*InferenceService VLLMRuntime DynamoGraphDeployment NIMService Model Workspace"
/* These may run anything. */
#define INDIRECT "RayService HelmRelease HelmChart Application"

/* The kinds that ll_pod_find can find by name. */
#define REFERRED_TO "ConfigMap Secret *ServingRuntime Service ResourceClaim ResourceClaimTemplate DeviceClass"

enum {
    MOST_NAMESAKES = 4096 /* every namespace has a kube-root-ca.crt */
};

bool ll_is_kubernetes(const json_t *document)
{
    return json_is_string(json_object_get(document, "kind")) && json_object_get(document, "apiVersion");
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
        LL_TRY(ll_pod_add_container(pod, spec, *each, running.count == 1));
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
    const char *format = ll_yaml_word(arena, ll_yaml_at(model, "modelFormat name"));
    const json_t *runtime = ll_pod_find(&pod, "*ServingRuntime", name);
    bool likely = (name && strcasestr(name, "vllm")) || (format && ll_matches_any(arena, format, "v[lL]* huggingface"));
    bool skipped = false;
    LL_EACH (annotations, pod.annotations)
        skipped |= ll_equal(ll_yaml_word(arena, json_object_get(*annotations, LL_NOTE_PREFIX "skip")), "true");
    if (!json_is_object(json_array_get(ll_yaml_at(runtime, "spec containers"), 0)))
        return likely && !skipped ? ll_fail(LL_EINVALID,
                                            "%s: its ServingRuntime%s%s is not in this file; name it and add it to the "
                                            "stream, or annotate the service with " LL_NOTE_PREFIX "skip",
                                            pod.name, name ? " " : "", name ? name : "")
                                  : LL_OK;
    LL_TRY(ll_yaml_charge(&pod.manifests->unknowns.budget, runtime));
    LL_TRY(ll_json_keep(&spec, arena, json_deep_copy(json_object_get(runtime, "spec"))));
    json_t *container = json_array_get(json_object_get(spec, "containers"), 0);
    if (!lay_over(container, model) || !lay_over(spec, predictor))
        return ll_fail_memory();
    pod.storage = ll_yaml_word(arena, json_object_get(model, "storageUri"));
    LL_TRY(ll_pod_add_container(&pod, spec, container, true));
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
    LL_TRY_IN(ll_parse_count(&pod.hosts, size ? size : "1"), "%s: size", pod.name);
    if (!leader)
        return walk(pod, worker);
    pod.workers = pod.hosts > 1 ? json_object_get(worker, "spec") : NULL;
    LL_TRY(walk(pod, leader));
    for (size_t i = before; i < out->containers.count; i++)
        if (out->containers.items[i].has_gpus)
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

static ll_status gather(ll_objects *objects, ll_arena *arena, const json_t *document)
{
    const json_t *items = json_object_get(document, "items");
    if (!ll_is_kubernetes(document))
        return ll_fail(LL_EINVALID, "it has no kind and apiVersion, unlike the first");
    if (!ll_ends_with(json_string_value(json_object_get(document, "kind")), "List") || !json_is_array(items))
        LL_PUSH(arena, *objects, document);
    else
        for (size_t i = 0; i < json_array_size(items); i++)
            LL_TRY_IN(gather(objects, arena, json_array_get(items, i)), "item %zu", i + 1);
    return LL_OK;
}

/* An object whose engine is in no pod template. It is named, and an error if it speaks of vLLM. */
static ll_status add_operated(const ll_pod *pod, const json_t *object, const char *kind, bool has_pods)
{
    ll_arena *arena = pod->manifests->arena;
    const json_t *spec = ll_yaml_at(object, has_pods ? "spec serveConfigV2" : "spec");
    const char *skip = ll_yaml_word(arena, ll_yaml_at(object, "metadata annotations " LL_NOTE_PREFIX "skip"));
    const char *text = "";
    ll_deployed it = {.name = pod->name, .has_gpus = true, .operated = true};
    LL_TRY(spec ? ll_yaml_text(&text, arena, spec) : LL_OK);
    LL_TRY(skip ? ll_deployed_note(&it, arena, "", (ll_setting){LL_NOTE_PREFIX "skip", skip}) : LL_OK);
    if (strcasestr(text, "vllm") || strstr(text, "ray.serve.llm"))
        it.fault = "an operator would start vLLM for it, in pods that are not in this file; check those, and annotate "
                   "it with " LL_NOTE_PREFIX "skip";
    if (it.fault || (!has_pods && ll_matches_any(arena, kind, OPERATED)))
        return ll_manifests_add(pod->manifests, &it);
    return LL_OK;
}

static ll_status file_under(json_t *index, const char *key, const json_t *object)
{
    if ((!json_object_get(index, key) && json_object_set_new(index, key, json_array()) != 0) ||
        json_array_append(json_object_get(index, key), (json_t *)object) != 0)
        return ll_fail_memory();
    return LL_OK;
}

static ll_status index_objects(json_t **named, ll_manifests *manifests, const ll_objects *objects)
{
    ll_arena *arena = manifests->arena;
    json_t *by_kind = NULL;
    LL_TRY(ll_json_keep(named, arena, json_object()));
    LL_TRY(ll_json_keep(&by_kind, arena, json_object()));
    manifests->by_kind = by_kind;
    LL_EACH (object, *objects) {
        const char *name = ll_yaml_word(arena, ll_yaml_at(*object, "metadata name"));
        const char *kind = json_string_value(json_object_get(*object, "kind"));
        LL_TRY(file_under(by_kind, kind, *object));
        if (!name || !ll_matches_any(arena, kind, REFERRED_TO))
            continue;
        LL_TRY(file_under(*named, name, *object));
        LL_TRY_IN(
            ll_require_at_most(json_array_size(json_object_get(*named, name)), MOST_NAMESAKES, "objects of one name"),
            "%s", name);
    }
    return LL_OK;
}

ll_status ll_kubernetes_read(ll_manifests *out, const ll_yaml_stream *stream)
{
    ll_arena *arena = out->arena;
    ll_objects objects = {0};
    json_t *named = NULL;
    for (size_t i = 0; i < stream->documents.count; i++)
        LL_TRY_IN(gather(&objects, arena, stream->documents.items[i]), "document %zu", i + 1);
    LL_TRY(index_objects(&named, out, &objects));
    LL_EACH (object, objects) {
        const char *kind = json_string_value(json_object_get(*object, "kind"));
        const char *name = ll_yaml_word(arena, ll_yaml_at(*object, "metadata name"));
        ll_pod pod = {.manifests = out,
                      .named = named,
                      .name = name ? ll_format(arena, "%s/%s", kind, name) : kind,
                      .space = ll_yaml_word(arena, ll_yaml_at(*object, "metadata namespace")),
                      .storage = ll_yaml_word(arena, ll_yaml_at(*object, "spec model uri"))};
        size_t before = out->containers.count;
        if (!ll_matches_any(arena, kind, TEMPLATES))
            LL_TRY(walk(pod, (json_t *)*object));
        if (ll_matches_any(arena, kind, OPERATED " " INDIRECT))
            LL_TRY(add_operated(&pod, *object, kind, out->containers.count > before));
    }
    return ll_arena_status(arena);
}
