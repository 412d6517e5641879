#include "cli/deployed/node_labels.h"

#include "base/text.h"
#include "cli/common/yaml.h"
#include "rules/options.h"

/* The surest first. */
typedef enum {
    PARTITION,
    PRODUCT,
    MACHINE,
    FAMILY,
    HOST,
    LABEL_KINDS
} label_kind;

static const char *const labels[LABEL_KINDS] = {
    [PARTITION] = "cloud.google.com/gke-gpu-partition-size",
    [PRODUCT] = "nvidia.com/gpu.product cloud.google.com/gke-accelerator gpu.nvidia.com/class gpu.nvidia.com/model",
    [MACHINE] = "*kubernetes.io/instance-type */instance-family cloud.google.com/machine-family */sku-name",
    [FAMILY] = "*/instance-gpu-name k8s.amazonaws.com/accelerator */sku-gpu-name",
    [HOST] = "kubernetes.io/hostname",
};

/* Patterns, and the catalog's name. Other products are spelled in ways that the catalog takes. */
static const ll_setting products[] = {
    {"nvidia-tesla-a100", "a100-40gb"},
    {"nvidia-tesla-v100", "v100-16gb"},
    {"nvidia-h100-mega-80gb H100_NVLINK_80GB", "h100-80gb"},
    {"A100_NVLINK_80GB", "a100-80gb"},
    {"A100_NVLINK", "a100-40gb"},
};

static const ll_setting machines[] = {
    {"g4dn g4dn.* Standard_NC*_T4_v3", "t4"},
    {"p3 p3.*", "v100-16gb"},
    {"p3dn p3dn.* Standard_ND40rs_v2", "v100-32gb"},
    {"g5 g5.*", "a10g"},
    {"g6 g6.* gr6 gr6.* g2 g2-standard-*", "l4"},
    {"g6e g6e.*", "l40s"},
    {"g7e g7e.* g4-standard-48 g4-standard-96 g4-standard-192 g4-standard-384", "rtx-pro-6000"},
    {"p4d p4d.* a2-highgpu-* a2-megagpu-* Standard_ND96asr_v4", "a100-40gb"},
    {"p4de p4de.* a2-ultragpu-* Standard_NC*ads_A100_v4 Standard_ND96amsr_A100_v4", "a100-80gb"},
    {"p5 p5.* a3-highgpu-* a3-megagpu-* a3-edgegpu-* Standard_ND96isr_H100_v5", "h100-80gb"},
    {"Standard_NC*_H100_v5", "h100-nvl"},
    {"p5e p5e.* p5en p5en.* a3-ultragpu-* Standard_ND96isr_H200_v5", "h200"},
    {"p6-b200 p6-b200.* a4-highgpu-*", "b200"},
};

static const char *look_up(ll_arena *arena, const ll_setting *table, size_t count, const char *value)
{
    for (size_t i = 0; i < count; i++)
        if (ll_matches_any(arena, value, table[i].name))
            return table[i].value;
    return NULL;
}

static const char *device_of(ll_arena *arena, label_kind kind, const char *value)
{
    if (!value || kind == HOST)
        return value;
    if (kind == PARTITION)
        return ll_format(arena, "mig-%s", value);
    if (kind == MACHINE)
        return look_up(arena, machines, LL_COUNT(machines), value);
    const char *listed = look_up(arena, products, LL_COUNT(products), value);
    return listed ? listed : value;
}

static void add(ll_strings *devices, ll_arena *arena, const char *device)
{
    if (devices->count <= LL_MOST_DEVICES && !ll_strings_have(devices, device))
        LL_PUSH(arena, *devices, device);
}

/* Adds those of one term, which holds together with the selector; false if they tie it to none. */
static bool add_term(ll_strings *devices, ll_arena *arena, json_t *selector, const json_t *term)
{
    const json_t *expressions = json_object_get(term, "matchExpressions");
    for (label_kind kind = PARTITION; kind < LABEL_KINDS; kind++) {
        const char *key = NULL;
        json_t *value = NULL;
        size_t i = 0;
        json_object_foreach (selector, key, value) {
            const char *device = device_of(arena, kind, ll_yaml_word(arena, value));
            if (device && ll_matches_any(arena, key, labels[kind])) {
                add(devices, arena, device);
                return true;
            }
        }
        json_array_foreach (expressions, i, value) {
            const json_t *values = json_object_get(value, "values");
            ll_strings named = {0};
            key = json_string_value(json_object_get(value, "key"));
            if (!key || !ll_matches_any(arena, key, labels[kind]) ||
                !ll_equal(json_string_value(json_object_get(value, "operator")), "In"))
                continue;
            for (size_t j = 0; j < json_array_size(values); j++)
                LL_PUSH(arena, named, device_of(arena, kind, ll_yaml_word(arena, json_array_get(values, j))));
            if (!named.count || ll_strings_have(&named, NULL))
                continue;
            LL_EACH (device, named)
                add(devices, arena, *device);
            return true;
        }
    }
    return false;
}

ll_strings ll_pod_devices(ll_arena *arena, const json_t *pod)
{
    const json_t *terms =
        ll_yaml_at(pod, "affinity nodeAffinity requiredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms");
    const char *node = ll_yaml_word(arena, json_object_get(pod, "nodeName"));
    ll_strings devices = {0};
    bool tied = true;
    for (size_t i = 0; i < ll_max(json_array_size(terms), 1); i++)
        tied &= add_term(&devices, arena, json_object_get(pod, "nodeSelector"), json_array_get(terms, i));
    devices.count = tied ? devices.count : 0;
    if (!tied && node)
        add(&devices, arena, node);
    return devices;
}
