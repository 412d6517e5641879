#include "deploy/kubernetes_gpus.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/kubernetes_api.h"
#include "deploy/node_labels.h"
#include "deploy/yaml.h"

#include <inttypes.h>
#include <string.h>

#define COUNTED "*.com/gpu nvidia.com/mig-* nvidia.com/*.shared amd.com/?px_nps*"
/* NVIDIA's own, then those of HAMi, Volcano, Koordinator and the clouds that share GPUs by quota. */
#define SHARED "nvidia.com/*.shared */gpumem* */gpucores */gpu-mem* */gpu-core* */gpu.shared */vgpu* */vcuda-* */qgpu-*"

enum {
    MOST_CLAIMED = 1024
};

typedef struct {
    ll_arena *arena;
    const ll_pod *pod;
    const json_t *spec;
    ll_deployed *out;
    const char *uncounted; /* why its claims give no count; or NULL */
} reading;

static const char *text_at(const reading *it, const json_t *value, const char *keys)
{
    return ll_yaml_word(it->arena, ll_yaml_at(value, keys));
}

static void divide(const reading *it, ll_gpu_portion portion, const char *name, const char *source)
{
    it->out->has_gpus = true;
    ll_resources_divide(&it->out->resources.allotments, it->arena, portion, name, source);
}

static void read_resource(const reading *it, const char *name, const json_t *value)
{
    ll_deployed *out = it->out;
    ll_quantity amount = {0};
    bool counted = ll_matches_any(it->arena, name, COUNTED), shared = ll_matches_any(it->arena, name, SHARED);
    if (json_is_null(value) || !(counted || shared))
        return;
    if (ll_quantity_parse(&amount, it->arena, value) != LL_OK || !amount.whole) {
        out->has_gpus = true;
        out->fault = ll_format(it->arena, "its %s is not a whole number, so Kubernetes rejects it", name);
        return;
    }
    out->zero_gpus |= counted && !amount.value;
    if (!amount.value) /* a chart may list each vendor's, with zero for the others */
        return;
    if (shared || ll_matches_any(it->arena, name, "nvidia.com/mig-* " LL_AMD_PARTITIONS))
        divide(it, shared ? LL_GPU_SHARE : LL_GPU_SLICE, name, ll_format(it->arena, "the resource %s", name));
    if (!counted)
        return;
    out->gpus = ll_some(amount.value);
    out->has_gpus = true;
    if (ll_matches_any(it->arena, name, "nvidia.com/* amd.com/*"))
        out->vendor = ll_copy(it->arena, name, strcspn(name, "."));
}

static const char *as_text(const reading *it, const json_t *value)
{
    const char *text = "";
    return value && ll_yaml_text(&text, it->arena, value) == LL_OK ? text : "";
}

/* Of one request of a claim: its count of GPUs, which is 0 for a device of another kind. */
static ll_maybe read_request(reading *it, const json_t *request, const char *claim)
{
    ll_arena *arena = it->arena;
    const char *name = text_at(it, request, "deviceClassName"), *count = text_at(it, request, "count");
    const json_t *class = ll_pod_find(it->pod, "DeviceClass", name);
    const char *said = ll_format(arena, "%s %s %s", name ? name : "", as_text(it, ll_yaml_at(class, "spec selectors")),
                                 as_text(it, ll_yaml_at(request, "selectors")));
    const char *source = ll_format(arena, "the claim '%s'", claim);
    uint64_t number = 1;
    if (ll_matches_any(arena, said, "compute-domain* imex.* *dranet* *dra.net* *rdma* *sriov*"))
        return ll_some(0);
    if (ll_matches_any(arena, said, "mig[.-]* *==?'mig'* *=='mig'* *==??\"mig?\"*") || ll_mig_profile_bytes(said))
        divide(it, LL_GPU_SLICE, said, source);
    else if (ll_yaml_at(request, "capacity requests") || ll_matches_any(arena, said, "*hami* *vgpu*"))
        divide(it, LL_GPU_SHARE, "", source);
    it->out->has_gpus = true;
    if (strstr(said, "gpu.amd.com"))
        it->out->vendor = LL_VENDOR_AMD;
    if (!ll_matches_any(arena, said, "*gpu* mig[.-]*"))
        it->uncounted = ll_format(arena, "%s is of the class '%s', which may not be of GPUs", source, name ? name : "");
    else if (ll_equal(text_at(it, request, "allocationMode"), "All"))
        it->uncounted = ll_format(arena, "%s takes all the GPUs of its host", source);
    else if (count && (ll_parse_count(&number, count) != LL_OK || number > MOST_CLAIMED))
        it->out->fault = ll_format(arena, "%s has the count '%s'", source, count);
    else
        return ll_some(number);
    return (ll_maybe){0};
}

/* A request that lists alternatives may get the least of them. */
static uint64_t count_request(reading *it, const json_t *request, const char *claim)
{
    const json_t *exactly = ll_yaml_at(request, "exactly"), *choices = ll_yaml_at(request, "firstAvailable");
    uint64_t least = ll_or(read_request(it,
                                        choices   ? json_array_get(choices, 0)
                                        : exactly ? exactly
                                                  : request,
                                        claim),
                           0);
    for (size_t i = 1; i < ll_min(json_array_size(choices), LL_POD_MOST_COMPARED); i++)
        least = ll_min(least, ll_or(read_request(it, json_array_get(choices, i), claim), 0));
    return least;
}

/* `use` is an entry of the container's claims. Each GPU gets an id, since other containers may use the same claim. */
static ll_status read_claim(reading *it, const json_t *use)
{
    const char *name = text_at(it, use, "name"), *only = text_at(it, use, "request");
    json_t *each = NULL, *entry = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(it->spec, "resourceClaims"), i, each)
        if (i < LL_POD_MOST_COMPARED && ll_equal(text_at(it, each, "name"), name))
            entry = ll_yaml_at(each, "source") ? ll_yaml_at(each, "source") : each;
    const char *template = text_at(it, entry, "resourceClaimTemplateName");
    const char *claim = template ? template : text_at(it, entry, "resourceClaimName");
    const json_t *object = ll_pod_find(it->pod, template ? "ResourceClaimTemplate" : "ResourceClaim", claim);
    const json_t *devices = ll_yaml_at(object, template ? "spec spec devices" : "spec devices");
    if (!devices) {
        it->out->has_gpus = true;
        it->uncounted = ll_format(it->arena, "the claim '%s' is not in this file", claim ? claim : name ? name : "");
        return LL_OK;
    }
    const char *owner = template ? ll_format(it->arena, "%s/%s", it->pod->name, name) : claim;
    json_array_foreach (json_object_get(devices, "requests"), i, each) {
        const char *request = text_at(it, each, "name");
        for (uint64_t left = only && !ll_equal(only, request) ? 0 : count_request(it, each, claim); left; left--)
            LL_PUSH(it->arena, it->out->resources.gpu_ids,
                    ll_format(it->arena, "%s%s%s/%s/%" PRIu64, it->pod->space ? it->pod->space : "",
                              it->pod->space ? "/" : "", owner, request ? request : "", left - 1));
        LL_TRY(ll_budget_check(&it->pod->manifests->unknowns.budget));
    }
    if (strstr(as_text(it, json_object_get(devices, "config")), "PinnedDeviceMemoryLimit") ||
        strstr(as_text(it, json_object_get(devices, "config")), "PinnedMemoryLimit"))
        divide(it, LL_GPU_SHARE, "", ll_format(it->arena, "the MPS memory limit of the claim '%s'", claim));
    return ll_budget_check(&it->pod->manifests->unknowns.budget);
}

static ll_status read_claims(reading *it, const json_t *container)
{
    ll_deployed *out = it->out;
    json_t *use = NULL;
    size_t i = 0;
    json_array_foreach (ll_yaml_at(container, "resources claims"), i, use)
        LL_TRY(read_claim(it, use));
    /* Beside a count in its limits, a claim that is not here is most likely of a fabric, which a controller makes. */
    if (it->uncounted && !out->gpus.known)
        out->resources.uncounted = it->uncounted;
    else if (out->resources.gpu_ids.count)
        out->gpus = ll_some(ll_or(out->gpus, 0) + out->resources.gpu_ids.count);
    return LL_OK;
}

/* By these annotations the KAI and Run:ai schedulers give part of a GPU to a pod's first container. */
static void read_fraction(const reading *it)
{
    static const char *const keys[] = {"gpu-fraction", "gpu-memory"};
    LL_EACH (annotations, it->pod->annotations)
        for (size_t i = 0; i < LL_COUNT(keys); i++)
            if (json_object_get(*annotations, keys[i]))
                divide(it, LL_GPU_SHARE, "", ll_format(it->arena, "the annotation %s", keys[i]));
}

static uint64_t count_pod_gpus(const reading *it)
{
    const json_t *containers = json_object_get(it->spec, "containers");
    uint64_t all = 0;
    for (size_t i = 0; i < ll_min(json_array_size(containers), LL_POD_MOST_COMPARED); i++) {
        const json_t *value = ll_yaml_at(json_array_get(containers, i), "resources limits nvidia.com/gpu");
        ll_quantity amount = {0};
        all += value && ll_quantity_parse(&amount, it->arena, value) == LL_OK ? ll_min(amount.value, LL_MOST_RANKS) : 0;
    }
    return ll_max(all, ll_or(it->out->gpus, 0));
}

/* The scheduler passes over nodes with too few GPUs. If all have, they stay, and the row says so. */
static void choose_nodes(const reading *it)
{
    ll_pod_resources *given = &it->out->resources;
    size_t enough = 0;
    ll_strings devices = {0};
    LL_EACH (node, given->allotments)
        if (ll_or(node->node_gpus, UINT64_MAX) >= given->pod_gpus)
            given->allotments.items[enough++] = *node;
    given->allotments.count = enough ? enough : given->allotments.count;
    LL_EACH (node, given->allotments)
        if (!ll_strings_have(&devices, node->device))
            LL_PUSH(it->arena, devices, node->device);
    it->out->devices = ll_strings_have(&devices, NULL) ? (ll_strings){0} : devices;
}

static void read_memory_limit(const reading *it, const json_t *holder)
{
    const json_t *value = ll_yaml_at(holder, "resources limits memory");
    ll_maybe *limit = &it->out->resources.memory_limit;
    ll_quantity amount = {0};
    if (value && ll_quantity_parse(&amount, it->arena, value) == LL_OK && amount.value)
        *limit = ll_some(ll_min(amount.value, ll_or(*limit, UINT64_MAX)));
}

ll_status ll_pod_read_gpus(ll_deployed *out, const ll_pod *pod, const json_t *spec, const json_t *container)
{
    static const char *const sections[] = {"resources requests", "resources limits"};
    reading it = {pod->manifests->arena, pod, spec, out, NULL};
    const char *name = NULL;
    json_t *value = NULL;
    LL_TRY(ll_pod_allotments(&out->resources.allotments, it.arena, spec));
    if (!out->resources.allotments.count)
        out->fault = "its node labels name different GPUs, so no node has them all";
    for (size_t i = 0; i < LL_COUNT(sections); i++)
        json_object_foreach (ll_yaml_at(container, sections[i]), name, value)
            read_resource(&it, name, value);
    LL_TRY(read_claims(&it, container));
    if (container == json_array_get(json_object_get(spec, "containers"), 0))
        read_fraction(&it);
    out->resources.pod_gpus = count_pod_gpus(&it);
    choose_nodes(&it);
    read_memory_limit(&it, spec);
    read_memory_limit(&it, container);
    return LL_OK;
}
