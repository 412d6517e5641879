#include "deploy/workloads.h"

#include "base/text.h"
#include "deploy/yaml.h"

#include <ctype.h>
#include <string.h>

#define CHECK_ITS_PODS                                                                                          \
    "Check the pods that it makes (`kubectl get pod NAME -o yaml | loadline check --file -`), and annotate it " \
    "with " LL_NOTE_PREFIX "skip: \"true\""
#define RENDER_IT "Render it, check the result, and annotate it with " LL_NOTE_PREFIX "skip: \"true\""

/* All patterns but those of kinds and groups are matched against lower case. */
#define ACCELERATORS                                                                                         \
    "*gpu* nvidia.com/* habana.ai/* */tpu* */neuron* */ascend* */npu* */mlu* */dcu* */gcu* */xpu* */spyre* " \
    "rebellions.ai/* furiosa.ai/* tenstorrent.com/* qualcomm.com/qaic* graphcore.ai/*"
#define NETWORK_CARDS "*rdma* *roce* *sriov* *hostdev* *mlnx* */ib */ib[-_0-9]* *infiniband*"
#define GPU_KEYS                                                                                               \
    "gpu gpus gpu[-_]count gpucount num[-_]gpus numgpus requestgpu gpu[-_]type gputype gpus[-_]per* gpusper* " \
    "accelerator accelerators accelerator[-_]type acceleratortype acceleratorclass resourceprofile *.com/gpu " \
    "gpu-fraction gpu-memory resourceclaims *dra-device-class"
#define MODEL_KEYS                                                                                                  \
    "model models model[-_]name modelname model[-_]id modelid modelur[il] model[-_]ur[il] modelpath model[-_]path " \
    "modelref modelspec modelsource model[-_]source modelartifacts basemodel base[-_]model storageuri"
/* What lies under these describes or selects other things. */
#define DESCRIPTIVE "status *labels *selector tolerations affinity managedfields ownerreferences"

/* They hold pod specs, or schemas of them, and start nothing by themselves. */
#define TEMPLATES "*ServingRuntime CustomResourceDefinition LLMInferenceServiceConfig *Policy"
/* Outside a pod template, these name GPUs and models only to limit, route or watch them. */
#define INERT_CORE_KINDS "ConfigMap Secret Service Namespace Node ResourceQuota LimitRange PersistentVolume* Event"
#define INERT_KINDS \
    "*Secret ClusterStorageContainer *Autoscaler ResourceClaim* ResourceSlice *Class *Queue PodGroup *Route"
#define INERT_GROUPS                                                                                       \
    "*.k8s.io/* kueue.x-k8s.io/* *networking.x-k8s.io/* *cluster.x-k8s.io/* monitoring.*/* karpenter.*/* " \
    "*.istio.io/* *.gatekeeper.sh/* kyverno.io/* *.envoyproxy.io/*"
/* These install a chart or a folder of manifests, which may hold anything. */
#define INSTALLERS "HelmRelease HelmChart Release Application ApplicationSet Kustomization"

enum {
    LONGEST_KEY = 317 /* of a resource: a domain, a slash and a name */
};

typedef struct {
    const char *patterns, *name;
} known;

static const known operators[] = {
    {"*InferenceService InferenceGraph TrainedModel", "KServe"},
    {"Workspace InferenceSet RAGEngine", "KAITO"},
    {"RayService", "KubeRay"},
    {"Dynamo*Deployment*", "Dynamo"},
    {"NIMService NIMPipeline", "The NIM Operator"},
    {"VLLMRuntime", "production-stack's operator"},
    {"SeldonDeployment", "Seldon"},
    {"Model Playground OpenModel BentoDeployment ModelService ModelServing ModelBooster ArksApplication",
     "An operator"},
};

/* By image, and by the program in a command. */
static const struct {
    const char *images, *programs, *name;
} servers[] = {
    {"*text-generation-inference* *tgi-* */tgi:*", "text-generation-launcher", "Text Generation Inference"},
    {"*text-embeddings-inference*", "text-embeddings-router", "Text Embeddings Inference"},
    {"*tritonserver*", "tritonserver *launch_triton_server.py", "Triton"},
    {"*tensorrt-llm* *trtllm*", "trtllm-serve", "TensorRT-LLM"},
    {"ollama:* ollama */ollama:* */ollama */ollama@*", "ollama?serve", "Ollama"},
    {"nvcr.io/nim/*", "start_server.sh", "NVIDIA NIM"},
    {"*/sglang:* */sglang */sglang@*", "sglang.launch_server", "SGLang"},
    {"*lmdeploy*", "lmdeploy?serve", "LMDeploy"},
    {"*huggingfaceserver*", "huggingfaceserver", "KServe's Hugging Face server"},
    {"*localai* *local-ai*", "local-ai", "LocalAI"},
    {"*torchserve*", "torchserve", "TorchServe"},
    {"*tensorflow/serving*", "tensorflow_model_server", "TensorFlow Serving"},
    {"*openvino/model_server*", "ovms?--", "OpenVINO Model Server"},
    {"*djl-serving* *djl-inference*", "djl-serving", "DJL Serving"},
    {"*xinference*", "xinference-local", "Xinference"},
    {"*predibase/lorax*", "lorax-launcher", "LoRAX"},
    {"*aphrodite*", "aphrodite?run", "Aphrodite"},
    {"*llama-cpp-python*", "llama_cpp.server", "llama-cpp-python"},
    {"*/vllm:* */vllm */vllm@* */vllm-[cgtx]pu* */vllm-cuda* */vllm-rocm* */vllm-runtime*", "dynamo.vllm", "vLLM"},
};

typedef struct {
    ll_arena *arena;
    bool in_pods; /* also look inside pod templates */
    bool models;  /* look for a model, and not for an accelerator */
} search;

static bool is_set(const json_t *value)
{
    const char *text = json_string_value(value);
    if (text)
        return *text && !ll_equal(text, "0") && !ll_equal(text, "false") && !ll_equal(text, "none") &&
               !ll_equal(text, "void");
    if (json_is_object(value))
        return json_object_size(value) && !json_is_false(json_object_get(value, "enabled"));
    return json_array_size(value) || json_is_true(value) || json_number_value(value) > 0;
}

static const char *server_of_image(ll_arena *arena, const char *image)
{
    const char *lower = ll_lower(arena, image);
    for (size_t i = 0; i < LL_COUNT(servers); i++)
        if (ll_matches_any(arena, lower, servers[i].images))
            return servers[i].name;
    return NULL;
}

/* `parent` is the key of the mapping that has this one. Both are in lower case. */
static bool names_accelerator(ll_arena *arena, const char *parent, const char *key, const json_t *value)
{
    if (ll_equal(parent, "limits") || ll_equal(parent, "requests"))
        return ll_matches_any(arena, key, ACCELERATORS) && !ll_matches_any(arena, key, NETWORK_CARDS);
    if (ll_equal(key, "runtimeclassname"))
        return json_is_string(value) && ll_starts_with(json_string_value(value), "nvidia");
    return ll_matches_any(arena, key, GPU_KEYS);
}

static bool names_model(ll_arena *arena, const char *key, const json_t *value)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (ll_matches_any(arena, key, "image repository engine backend runtime"))
        return strcasestr(text, "vllm") || strcasestr(text, "sglang") || server_of_image(arena, text);
    return ll_matches_any(arena, key, MODEL_KEYS) || ll_starts_with(text, "hf://") || ll_starts_with(text, "ollama://");
}

/* The first key under a value that the search is for. */
static const char *find(search how, const char *parent, const json_t *node)
{
    const char *key = NULL, *found = NULL;
    json_t *value = NULL;
    size_t i = 0;
    if (!how.in_pods && json_is_array(json_object_get(node, "containers")))
        return NULL;
    if (!how.models && ll_equal(json_string_value(json_object_get(node, "name")), "NVIDIA_VISIBLE_DEVICES"))
        return is_set(json_object_get(node, "value")) ? "NVIDIA_VISIBLE_DEVICES" : NULL;
    json_array_foreach (node, i, value)
        if ((found = find(how, parent, value)))
            return found;
    json_object_foreach ((json_t *)node, key, value) {
        char lower[LONGEST_KEY + 1] = {0}; /* not in the arena, which would grow with every key of a stream */
        for (size_t at = 0; at < LONGEST_KEY && key[at]; at++)
            lower[at] = (char)tolower((unsigned char)key[at]);
        if (ll_matches_any(how.arena, lower, DESCRIPTIVE) ||
            (ll_equal(key, "metadata") && (how.models || !how.in_pods)))
            continue;
        if (is_set(value) &&
            (how.models ? names_model(how.arena, lower, value) : names_accelerator(how.arena, parent, lower, value)))
            return key;
        if ((found = find(how, lower, value)))
            return found;
    }
    return NULL;
}

const char *ll_accelerator_asked(ll_arena *arena, const json_t *value)
{
    return find((search){arena, .in_pods = true}, "", value);
}

const char *ll_server_run_by(ll_arena *arena, const ll_deployed *container)
{
    const char *line = ll_swap(arena, ll_join(arena, &container->words, " "), '\n', ' ');
    for (size_t i = 0; i < LL_COUNT(servers); i++) {
        ll_strings programs = ll_split(arena, servers[i].programs, " ");
        bool image = container->image && ll_matches_any(arena, ll_lower(arena, container->image), servers[i].images);
        if (image && !container->own_entrypoint)
            return servers[i].name;
        /* Without the image, only the command's own program counts: any word may be the name of a host. */
        LL_EACH (program, programs)
            if (ll_matches_any(arena, line, ll_format(arena, image ? "*%s*" : "%s[[:space:]]*", *program)))
                return servers[i].name;
    }
    return NULL;
}

static bool kind_is(ll_arena *arena, const json_t *object, const char *patterns)
{
    return ll_matches_any(arena, json_string_value(json_object_get(object, "kind")), patterns);
}

bool ll_object_is_template(ll_arena *arena, const json_t *object)
{
    return kind_is(arena, object, TEMPLATES);
}

static bool is_inert(ll_arena *arena, const json_t *object)
{
    const char *group = json_string_value(json_object_get(object, "apiVersion"));
    if (ll_equal(group, "v1") && kind_is(arena, object, INERT_CORE_KINDS)) /* Knative has a Service too */
        return true;
    return kind_is(arena, object, INERT_KINDS) || (group && ll_matches_any(arena, group, INERT_GROUPS));
}

const char *ll_object_operated(ll_arena *arena, const json_t *object)
{
    const char *group = ll_yaml_word(arena, json_object_get(object, "apiVersion"));
    /* Terraform's operator and others have a Workspace too. */
    if (kind_is(arena, object, "Workspace") && group && strchr(group, '/') && !strstr(group, "kaito"))
        return NULL;
    for (size_t i = 0; i < LL_COUNT(operators); i++)
        if (kind_is(arena, object, operators[i].patterns))
            return ll_format(arena,
                             "%s makes the server of this %s, with a command that is not in this file. " CHECK_ITS_PODS,
                             operators[i].name, json_string_value(json_object_get(object, "kind")));
    return NULL;
}

/* Whether a kustomization takes objects from outside its own folder. */
static bool has_outside_resources(ll_arena *arena, const json_t *object)
{
    static const char *const lists[] = {"resources", "bases"};
    json_t *entry = NULL;
    size_t at = 0;
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        json_array_foreach (json_object_get(object, lists[i]), at, entry)
            if (json_is_string(entry) &&
                ll_matches_any(arena, json_string_value(entry), ".. *../* /* *:* *[?]* github.com/*"))
                return true;
    return false;
}

/* A chart's values may be YAML inside a string, so they are searched as text. */
static const char *installer_sign(ll_arena *arena, const json_t *object)
{
    static const char *const words[] = {"vllm",    "sglang", "ollama", "triton",        "text-generation",
                                        "nim-llm", "llm-d",  "hf://",  "ray.serve.llm", ".com/gpu"};
    static const char *const edits[] = {"patches",     "patchesStrategicMerge", "patchesJson6902",    "images",
                                        "components",  "replacements",          "configMapGenerator", "helmCharts",
                                        "transformers"};
    const json_t *spec = json_object_get(object, "spec");
    const char *text = "", *found = NULL;
    for (size_t i = 0; i < LL_COUNT(edits); i++)
        if (is_set(json_object_get(object, edits[i])))
            return ll_format(arena,
                             "its %s change what is deployed, and they are not applied here. Check what `kustomize "
                             "build` prints, in place of these files",
                             edits[i]);
    if (has_outside_resources(arena, object))
        return "it takes objects from outside its folder, and they are not read through it. Check what `kustomize "
               "build` prints, in place of these files";
    if (!spec || ll_yaml_text(&text, arena, spec) != LL_OK)
        return NULL;
    for (size_t i = 0; i < LL_COUNT(words) && !found; i++)
        found = strcasestr(text, words[i]) ? words[i] : NULL;
    found = found ? found : ll_accelerator_asked(arena, spec);
    return found
               ? ll_format(arena, "it mentions '%s', and installs objects that are not in this file. " RENDER_IT, found)
               : NULL;
}

ll_workload_sign ll_object_sign(ll_arena *arena, const json_t *object)
{
    const char *operated = ll_object_operated(arena, object), *key = NULL;
    const char *application = json_string_value(ll_yaml_at(object, "spec serveConfigV2"));
    if (kind_is(arena, object, INSTALLERS))
        return (ll_workload_sign){installer_sign(arena, object), true};
    if (is_inert(arena, object))
        return (ll_workload_sign){0};
    /* A predictor's request is laid over its runtime's container. */
    bool outside = !ll_yaml_at(object, "spec predictor") && (key = find((search){.arena = arena}, "", object));
    if (operated)
        return (ll_workload_sign){operated, outside || application};
    if (key || (key = ll_accelerator_asked(arena, object)))
        return (ll_workload_sign){
            ll_format(arena, "it asks for a GPU (%s), and none of its containers is seen to start an engine. %s", key,
                      outside ? CHECK_ITS_PODS : LL_IF_NO_ENGINE),
            outside};
    if ((key = find((search){arena, .models = true}, "", object)))
        return (ll_workload_sign){
            ll_format(
                arena,
                "its key '%s' suggests that it serves a model, and objects of this kind are not read. " CHECK_ITS_PODS,
                key),
            false};
    return (ll_workload_sign){0};
}
