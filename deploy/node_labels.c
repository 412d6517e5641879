#include "deploy/node_labels.h"

#include "base/budget.h"
#include "base/text.h"
#include "deploy/instance_types.h"
#include "deploy/resources.h"
#include "deploy/yaml.h"
#include "rules/rulebook.h"

#include <inttypes.h>
#include <string.h>

/* The first four name the card, the surest first. */
typedef enum {
    PRODUCT,
    MACHINE,
    FAMILY,
    HOST,
    MEMORY,
    COUNT,
    DIVISION,
    LABEL_KINDS
} label_kind;

static const char *const labels[LABEL_KINDS] = {
    [PRODUCT] = ("nvidia.com/gpu.product cloud.google.com/gke-accelerator gpu.nvidia.com/class gpu.nvidia.com/model "
                 "*amd.com/gpu.product-name"),
    [MACHINE] = "*kubernetes.io/instance-type */instance-family cloud.google.com/machine-family */sku-name",
    [FAMILY] = "*/instance-gpu-name k8s.amazonaws.com/accelerator */sku-gpu-name *amd.com/gpu.device-id",
    [HOST] = "kubernetes.io/hostname",
    [MEMORY] = "nvidia.com/gpu.memory */instance-gpu-memory *amd.com/gpu.vram",
    [COUNT] = "nvidia.com/gpu.count */instance-gpu-count */sku-gpu-count cloud.google.com/gke-accelerator-count",
    [DIVISION] = "nvidia.com/* cloud.google.com/gke-* amd.com/*",
};

/* Other products are spelled in ways that the catalog takes. The first match counts, in lower case. */
static const struct {
    const char *keys, *values, *models;
} spellings[] = {
    {"*/gke-accelerator", "nvidia-tesla-a100", "a100-40gb"},
    {"*/gke-accelerator", "nvidia-tesla-v100", "v100-16gb"},
    /* Azure cuts these out of the names of VM sizes. */
    {"*/sku-gpu-name", "h100", "h100-80gb h100-nvl"},
    {"*/sku-gpu-name", "a10", "a10 " LL_OR_A_PART},
    {"*/sku-gpu-name", "rtxpro6000bse", "rtx-pro-6000 " LL_OR_A_PART},
    /* PCI ids, of the card and of its virtual function. */
    {"*.device-id", "*74a1 *74b5 *74a9 *74bd", "mi300x"},
    {"*.device-id", "*74a2", "mi308x"},
    {"*.device-id", "*74a5 *74b9", "mi325x"},
    {"*.device-id", "*75a0 *75b0", "mi350x"},
    {"*.device-id", "*75a3 *75b3", "mi355x"},
    {"*.device-id", "*7551", "r9700"},
    {"*.device-id", "*1586", "strix-halo"},
    {"*", "a100 nvidia-a100 nvidia-tesla-a100", "a100-40gb a100-80gb"},
    {"*", "v100 nvidia-v100 nvidia-tesla-v100", "v100-16gb v100-32gb"},
    {"*", "nvidia-h100-mega-80gb h100_nvlink_80gb", "h100-80gb"},
    {"*", "a100_nvlink_80gb", "a100-80gb"},
    {"*", "a100_nvlink", "a100-40gb"},
};

/* Labels of nodes that divide their GPUs. `whole` are the values of other nodes, or NULL if those lack the label. */
static const struct {
    const char *keys, *divided, *whole;
    ll_gpu_portion portion;
} divisions[] = {
    {"*/gke-gpu-partition-size */gpu.slices.*", "*", NULL, LL_GPU_SLICE},
    {"amd.com/*compute-memory-partition", "*", "spx_*", LL_GPU_SLICE},
    {"*/mig.config", "*", "*disabled default", LL_GPU_SLICE},
    {"*/gke-gpu-sharing-strategy */gke-max-shared-clients-per-gpu", "*", NULL, LL_GPU_SHARE},
    {"*/gpu.sharing-strategy", "*", "none", LL_GPU_SHARE},
    {"*/gpu.replicas", "*", "0 1", LL_GPU_SHARE},
    {"*/mps.capable", "*", "false", LL_GPU_SHARE},
    {"*/device-plugin.config", "*time*slic* *mps* *shar[ei]*", "no-* *-no-* non-* un*", LL_GPU_SHARE},
};

/* An entry of a node selector, or an expression of an affinity. */
typedef struct {
    label_kind kind;
    const char *key, *relation;
    ll_strings values;
    ll_allotments meanings; /* of each value, where it names cards */
} requirement;

typedef LL_LIST(requirement) requirements;

typedef struct {
    ll_arena *arena;
    const ll_rulebook *rulebook;
    size_t values; /* so far */
} reading;

static const char *label_text(ll_arena *arena, const char *key, const char *value)
{
    return ll_format(arena, "the node label %s%s%s", key, *value ? "=" : "", value);
}

/* Most lists here hold one, and a file may have 10,000 pods. */
static ll_allotments room_for_one(ll_arena *arena)
{
    ll_allotment *room = ll_arena_alloc(arena, 1, sizeof *room);
    return (ll_allotments){room, 0, room != NULL};
}

static ll_allotment read_product(const reading *it, const char *key, const char *value)
{
    ll_arena *arena = it->arena;
    const char *lower = ll_lower(arena, value);
    ll_allotment product = {.device = value};
    uint64_t gibibytes = 0;
    if (ll_matches_any(arena, lower, "*-shared *-mig-*"))
        ll_resources_divide(&(ll_allotments){&product, 1, 1}, arena,
                            ll_ends_with(lower, "-shared") ? LL_GPU_SHARE : LL_GPU_SLICE, lower, NULL);
    const ll_device *listed = ll_catalog_find(&it->rulebook->catalog, value);
    /* A virtual GPU's name ends in its GiB, as A10-4Q does. With all of its card's memory, it is that card. */
    const char *stem = ll_copy(arena, lower, strlen(lower) - (*lower != '\0'));
    if (ll_matches_any(arena, lower, "*-*[0-9][qc]") && ll_parse_count(&gibibytes, strrchr(stem, '-') + 1) == LL_OK &&
        !(listed = ll_catalog_find(&it->rulebook->catalog, stem)))
        return (ll_allotment){value, LL_GPU_SLICE, .memory = {0, ll_min(gibibytes, UINT16_MAX) * LL_GIB}};
    for (size_t i = 0; i < LL_COUNT(spellings) && !product.models.count; i++)
        if (ll_matches_any(arena, key, spellings[i].keys) && ll_matches_any(arena, lower, spellings[i].values))
            product.models = ll_split(arena, spellings[i].models, " ");
    if (listed && !listed->profile && !product.models.count)
        LL_PUSH(arena, product.models, listed->name);
    return product;
}

static ll_status add_requirement(requirements *out, reading *it, const char *key, const char *relation, json_t *values)
{
    ll_arena *arena = it->arena;
    requirement one = {PRODUCT, key, relation, {0}, {0}};
    LL_TRY(ll_require_at_most(++it->values, LL_MOST_SETTINGS, "node labels and values of them"));
    while (key && one.kind < LABEL_KINDS && !ll_matches_any(arena, key, labels[one.kind]))
        one.kind++;
    if (!key || one.kind == LABEL_KINDS)
        return LL_OK;
    LL_TRY(ll_require_at_most(json_array_size(values), LL_MOST_DEVICES, "devices or hosts that it may land on"));
    for (size_t i = 0; i < (json_is_array(values) ? json_array_size(values) : 1); i++) {
        const char *value = ll_yaml_word(arena, json_is_array(values) ? json_array_get(values, i) : values);
        if (!value)
            continue;
        LL_PUSH(arena, one.values, value);
        if (one.kind > HOST || !ll_equal(relation, "In"))
            continue;
        ll_allotment meaning = {.device = value};
        if (one.kind == MACHINE)
            LL_TRY(ll_instance_type(&meaning, arena, value));
        else if (one.kind != HOST)
            meaning = read_product(it, key, value);
        meaning.source = label_text(arena, key, value);
        one.meanings = one.meanings.count ? one.meanings : room_for_one(arena);
        LL_PUSH(arena, one.meanings, meaning);
    }
    it->values += one.values.count;
    LL_PUSH(arena, *out, one);
    return LL_OK;
}

/* The figures that a numeric label may have. */
static ll_interval allowed_figures(ll_arena *arena, const requirement *asked)
{
    ll_interval any = {0, UINT32_MAX}, found = {UINT32_MAX, 0};
    LL_EACH (value, asked->values) {
        uint64_t figure = 0;
        /* AMD's label has rounded GiB, as in 192G, where the others have MiB. */
        uint64_t unit = ll_ends_with(*value, "G") ? LL_GIB / LL_MIB : 1;
        if (ll_parse_count(&figure, ll_copy(arena, *value, strlen(*value) - (unit > 1))) != LL_OK ||
            figure >= UINT32_MAX / unit)
            return any;
        found = (ll_interval){ll_min(found.low, ll_less(figure * unit, unit / 2)),
                              ll_max(found.high, figure * unit + unit / 2)};
    }
    if (!asked->values.count)
        return any;
    if (ll_equal(asked->relation, "Gt"))
        return (ll_interval){found.low + 1, any.high};
    if (ll_equal(asked->relation, "Lt"))
        return (ll_interval){0, found.high - (found.high > 0)};
    return ll_equal(asked->relation, "In") ? found : any;
}

/* Holds a node to another label that names cards. False if no node can have both. */
static bool narrow_cards(ll_allotment *node, ll_arena *arena, const requirement *other)
{
    ll_strings models = {0};
    uint64_t gpus = 0;
    bool possible = !other->meanings.count;
    ll_allotment least = *node;
    LL_EACH (meaning, other->meanings) {
        bool agrees = !node->models.count || !meaning->models.count;
        LL_EACH (model, node->models) {
            bool both = !meaning->models.count || ll_strings_have(&meaning->models, *model);
            agrees |= both;
            if (both && !ll_strings_have(&models, *model))
                LL_PUSH(arena, models, *model);
        }
        possible |= agrees;
        gpus = ll_max(gpus, agrees ? ll_or(meaning->node_gpus, UINT64_MAX) : 0);
        least = agrees && meaning->portion > least.portion ? *meaning : least;
    }
    *node = least;
    node->models = models.count ? models : node->models;
    if (gpus && gpus < ll_or(node->node_gpus, UINT64_MAX))
        node->node_gpus = ll_some(gpus);
    return possible;
}

static void narrow_figures(ll_allotment *node, ll_arena *arena, const requirement *asked)
{
    ll_interval allowed = allowed_figures(arena, asked);
    if (asked->kind == COUNT && allowed.high < ll_or(node->node_gpus, UINT32_MAX))
        node->node_gpus = ll_some(allowed.high);
    if (asked->kind == MEMORY && node->portion == LL_GPU_WHOLE)
        node->memory = (ll_interval){ll_max(node->memory.low, allowed.low * LL_MIB),
                                     ll_min(node->memory.high ? node->memory.high : UINT64_MAX, allowed.high * LL_MIB)};
}

/* The value by which a label of that line lets the pod onto divided GPUs, or NULL. Of slices, it is the smallest. */
static const char *dividing_value(ll_arena *arena, const requirement *asked, size_t line)
{
    const char *whole = divisions[line].whole, *found = NULL;
    bool open = ll_equal(divisions[line].divided, "*");
    if (ll_equal(asked->relation, "Exists"))
        return whole ? NULL : "";
    if (ll_equal(asked->relation, "Gt"))
        return allowed_figures(arena, asked).low > 1 ? "" : NULL;
    LL_EACH (value, asked->values) {
        bool is_whole = whole && ll_matches_any(arena, *value, whole);
        if (ll_equal(asked->relation, "NotIn") && is_whole && open)
            return "";
        if (ll_equal(asked->relation, "In") && !is_whole && ll_matches_any(arena, *value, divisions[line].divided) &&
            (!found || ll_mig_profile_bytes(*value) < ll_mig_profile_bytes(found)))
            found = *value;
    }
    return found;
}

static void divide(ll_allotments *nodes, ll_arena *arena, const requirements *all)
{
    bool mixed = false; /* then slices are resources of their own, and nvidia.com/gpu is a whole card */
    LL_EACH (asked, *all)
        mixed |= ll_equal(asked->key, "nvidia.com/mig.strategy") && ll_equal(asked->relation, "In") &&
                 asked->values.count == 1 && ll_strings_have(&asked->values, "mixed");
    LL_EACH (asked, *all) {
        for (size_t i = 0; asked->kind == DIVISION && i < LL_COUNT(divisions); i++) {
            const char *value =
                ll_matches_any(arena, asked->key, divisions[i].keys) ? dividing_value(arena, asked, i) : NULL;
            if (value && !(mixed && ll_ends_with(asked->key, "/mig.config")))
                ll_resources_divide(nodes, arena, divisions[i].portion, value, label_text(arena, asked->key, value));
        }
    }
}

/* Gives a node of whole cards its name for --on, once the labels of memory have had their say. */
static void name_device(ll_allotment *node, const reading *it)
{
    const ll_device *first = node->models.count ? ll_catalog_find(&it->rulebook->catalog, node->models.items[0]) : NULL;
    ll_strings fitting = {0};
    bool exact = node->memory.low && node->memory.high < (uint64_t)UINT32_MAX * LL_MIB;
    if (node->portion != LL_GPU_WHOLE || !node->models.count)
        return;
    LL_EACH (model, node->models) {
        const ll_device *listed = ll_catalog_find(&it->rulebook->catalog, *model);
        if (listed ? ll_device_may_have(listed, node->memory) : !(first && exact))
            LL_PUSH(it->arena, fitting, *model);
    }
    if (first && !fitting.count) { /* a part of the card, or a rebuilt one */
        bool smaller = node->memory.high < first->capacity.low;
        node->portion = smaller ? LL_GPU_SLICE : LL_GPU_WHOLE;
        node->source = "its node label of GPU memory";
        node->device = ll_format(it->arena, "%s-%" PRIu64 "mib", first->name,
                                 (smaller ? node->memory.high : node->memory.low) / LL_MIB);
        node->models = (ll_strings){0};
        return;
    }
    node->models = fitting;
    node->device = ll_join(it->arena, &fitting, " or ");
    if (fitting.count == 1 && first)
        *node = (ll_allotment){.device = node->device, .source = node->source, .node_gpus = node->node_gpus};
}

/* The surest label whose every value ties the pod to a device, or NULL. */
static const requirement *surest(const requirements *all)
{
    const requirement *found = NULL;
    LL_EACH (asked, *all) {
        bool ties = asked->meanings.count > 0;
        LL_EACH (meaning, asked->meanings)
            ties &= meaning->device || meaning->models.count;
        if (ties && (!found || asked->kind < found->kind))
            found = asked;
    }
    return found;
}

static void add_nodes(ll_allotments *out, const reading *it, const requirements *all)
{
    const requirement *first = surest(all);
    size_t before = out->count;
    for (size_t i = 0; i < (first ? first->meanings.count : 1); i++) {
        ll_allotment node = first ? first->meanings.items[i] : (ll_allotment){0};
        bool possible = true;
        LL_EACH (other, *all) {
            if (other != first && other->kind < HOST)
                possible &= narrow_cards(&node, it->arena, other);
            else if (other->kind == MEMORY || other->kind == COUNT)
                narrow_figures(&node, it->arena, other);
        }
        name_device(&node, it);
        if (possible)
            LL_PUSH(it->arena, *out, node);
    }
    if (out->count > before)
        divide(&(ll_allotments){out->items + before, out->count - before, 0}, it->arena, all);
}

json_t *ll_pod_affinity_terms(const json_t *pod)
{
    return ll_yaml_at(pod, "affinity nodeAffinity requiredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms");
}

ll_status ll_pod_allotments(ll_allotments *out, ll_arena *arena, const json_t *pod)
{
    const json_t *terms = ll_pod_affinity_terms(pod);
    const char *key = NULL, *host = ll_yaml_word(arena, json_object_get(pod, "nodeName"));
    reading it = {.arena = arena};
    requirements selector = {0};
    json_t *value = NULL;
    bool tied = true;
    *out = room_for_one(arena);
    LL_TRY(ll_rulebook_get(&it.rulebook));
    json_object_foreach (json_object_get(pod, "nodeSelector"), key, value)
        LL_TRY(add_requirement(&selector, &it, key, "In", value));
    for (size_t i = 0, j = 0; i < ll_max(json_array_size(terms), 1); i++) {
        requirements all = selector; /* each term holds together with the selector */
        all.capacity = all.count;
        json_array_foreach (json_object_get(json_array_get(terms, i), "matchExpressions"), j, value)
            LL_TRY(add_requirement(&all, &it, json_string_value(json_object_get(value, "key")),
                                   json_string_value(json_object_get(value, "operator")),
                                   json_object_get(value, "values")));
        add_nodes(out, &it, &all);
        LL_TRY(ll_require_at_most(ll_max(out->count, i + 1), LL_MOST_DEVICES, "devices or hosts that it may land on"));
    }
    LL_EACH (node, *out)
        tied &= node->device != NULL;
    LL_EACH (node, *out)
        node->device = !tied && host && node->portion == LL_GPU_WHOLE ? host : node->device;
    return LL_OK;
}
