#include "deploy/resources.h"

#include "base/text.h"
#include "deploy/deployed.h"
#include "rules/engine/kind.h"
#include "rules/rulebook.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_ENGINE_MIB = 1024, /* less than two Python processes take with PyTorch and CUDA loaded */
    MOST_TENANTS = 256,      /* that are compared with each other */
    ALL_OF_A_GPU = 1000,
    USUAL_THOUSANDTHS = 900 /* no release's default utilization is lower */
};

typedef struct {
    ll_arena *arena;
    ll_request *row;
    const ll_options *options;
    const ll_pod_resources *given;
    uint64_t ranks; /* on one host */
} placed;

ll_tenants *ll_tenants_new(ll_arena *arena)
{
    ll_tenants *tenants = ll_arena_alloc(arena, 1, sizeof *tenants);
    if (tenants)
        tenants->arena = arena;
    return tenants;
}

uint64_t ll_mig_profile_bytes(const char *name)
{
    const char *profile = ll_mig_profile_in(name);
    return profile ? ll_min(strtoull(profile + strlen("1g."), NULL, 10), UINT16_MAX) * LL_GIB : 0;
}

/* The slice's name for --on. It includes the card, if the profile's own text or the node's device names one. */
static const char *slice_name(ll_arena *arena, const char *text, const char *node_device)
{
    const char *profile = ll_mig_profile_in(text);
    const ll_catalog *catalog = NULL;
    if (!profile || ll_rulebook_catalog(&catalog) != LL_OK)
        return "mig";
    const ll_device *named = ll_catalog_find(catalog, text),
                    *node = node_device ? ll_catalog_find(catalog, node_device) : NULL;
    const char *card = named && named->card ? named->card : !node ? NULL : node->profile ? node->card : node->name;
    int length = (int)(strlen("1g.") + strspn(profile + strlen("1g."), "0123456789gb"));
    return ll_format(arena, "%s%smig-%.*s", card ? card : "", card ? "-" : "", length, profile);
}

void ll_resources_divide(ll_allotments *allotments, ll_arena *arena, ll_gpu_portion portion, const char *name,
                         const char *source)
{
    const char *profile = ll_mig_profile_in(name);
    if (!allotments->count)
        LL_PUSH(arena, *allotments, (ll_allotment){0});
    LL_EACH (each, *allotments) {
        if (each->portion > portion || (each->portion == portion && !profile))
            continue;
        *each = (ll_allotment){each->device, portion, source, .memory = {0, ll_mig_profile_bytes(name)}};
        if (portion == LL_GPU_SLICE)
            each->device = ll_matches_any(arena, name, LL_AMD_PARTITIONS) ? "amd-partition"
                                                                          : slice_name(arena, name, each->device);
    }
}

ll_allotments ll_resources_allotments(const ll_deployed *container, ll_arena *arena, const ll_options *options)
{
    const char *visible = ll_settings_get(&options->env, "CUDA_VISIBLE_DEVICES"), *quota = NULL;
    ll_allotments all = {0};
    LL_EACH (variable, container->env)
        if (ll_matches_any(arena, variable->name, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT CUDA_DEVICE_MEMORY_LIMIT*"))
            quota = variable->name;
    if (!quota && !(visible && ll_starts_with(visible, "MIG-")))
        return container->resources.allotments;
    LL_EACH (node, container->resources.allotments)
        LL_PUSH(arena, all, *node);
    ll_resources_divide(&all, arena, quota ? LL_GPU_SHARE : LL_GPU_SLICE, "", quota ? quota : "CUDA_VISIBLE_DEVICES");
    return all;
}

static void warn_of_node(const placed *it, uint64_t per_host)
{
    uint64_t most = 0, asked = ll_max(it->given->pod_gpus, per_host);
    LL_EACH (node, it->given->allotments)
        most = ll_max(most, ll_or(node->node_gpus, UINT64_MAX));
    if (it->given->allotments.count && asked > most) {
        ll_warn_against(&it->row->warnings, it->arena, ll_warning_for(LL_TOO_FEW_DEVICES),
                        "Its pod needs %s on one node, and the nodes that its labels allow have at most %" PRIu64
                        ". Select a larger instance type, or use fewer GPUs.",
                        ll_plural(it->arena, asked, "GPU"), most);
    }
}

static void warn_of_memory(const placed *it)
{
    const char *cache_text = ll_settings_get(&it->options->given, "kv-offloading-size");
    const ll_maybe limit = it->given->memory_limit;
    ll_ratio cache = {0, 1};
    bool undefined = false;
    if (!limit.known || ll_engines[it->options->server]->uses_host)
        return;
    uint64_t offloaded = ll_mul(&undefined, ll_or(it->options->cpu_offload_bytes, 0), it->ranks);
    if (cache_text && ll_parse_ratio(&cache, cache_text) == LL_OK)
        offloaded = ll_add(&undefined, offloaded, ll_scale_down(&undefined, LL_GIB, cache));
    if (!undefined && offloaded && offloaded + LEAST_ENGINE_MIB * LL_MIB > limit.value) {
        ll_warn_against(&it->row->warnings, it->arena, LL_WARN_MEMORY_LIMIT_TOO_LOW,
                        "Its flags offload up to %s to host memory, and its memory limit is %s, so it would be killed "
                        "while it loads. Raise the limit, or offload less.",
                        ll_size_text(it->arena, offloaded), ll_size_text(it->arena, limit.value));
    } else if (limit.value <= LEAST_ENGINE_MIB * LL_MIB) {
        ll_warn_against(&it->row->warnings, it->arena, LL_WARN_MEMORY_LIMIT_TOO_LOW,
                        "Its memory limit is %s, which is too little for the engine itself. Raise it.",
                        ll_size_text(it->arena, limit.value));
    }
}

static void warn_of_links(const placed *it)
{
    const char *prefix = ll_engines[it->options->server]->settings.prefix;
    LL_EACH (link, it->given->links)
        if (prefix && ll_starts_with(link->name, prefix)) {
            ll_warn_against(&it->row->warnings, it->arena, LL_WARN_SERVICE_SETS_PORT,
                            "Kubernetes sets %s to the tcp:// address of the Service '%s' in every pod that starts "
                            "after it, and the engine exits unless that is a number. Rename the Service, or set "
                            "enableServiceLinks: false.",
                            link->name, link->value);
        }
}

/* One that sleeps, pools or has a cache of a given size may take much less, and a headless one may be an alternative.
 */
static uint64_t thousandths_taken(const placed *it)
{
    const ll_options *options = it->options;
    bool undefined = false;
    LL_EACH (flag, options->given)
        if (ll_matches_any(it->arena, flag->name, "enable-sleep-mode runner task convert headless") &&
            !ll_matches_any(it->arena, flag->value, "false auto generate none"))
            return 0;
    ll_memory_asked asked = ll_engine_memory(options);
    if (!ll_engines[options->server]->memory || asked.cache_bytes.known || asked.cache_blocks.known)
        return 0;
    return asked.share.denominator ? ll_scale_down(&undefined, ALL_OF_A_GPU, asked.share) : USUAL_THOUSANDTHS;
}

/* The engine takes the first of those that it sees. */
static ll_strings gpus_used(const placed *it)
{
    const char *visible = ll_settings_get(&it->options->env, ll_visible_variable(&it->options->env));
    const ll_strings *ids = &it->given->gpu_ids;
    ll_strings picked = ll_split(it->arena, visible ? visible : "", ", "), used = {0};
    for (size_t rank = 0; rank < ll_min(it->ranks, visible ? picked.count : MOST_TENANTS); rank++) {
        uint64_t index = rank;
        if (visible && ll_parse_count(&index, picked.items[rank]) != LL_OK)
            LL_PUSH(it->arena, used, picked.items[rank]);
        else if (it->given->gpus_from_zero)
            LL_PUSH(it->arena, used, ll_format(it->arena, "%" PRIu64, index));
        else if (index < ids->count)
            LL_PUSH(it->arena, used, ids->items[index]);
    }
    return used;
}

/* Whether the other runs whenever this one does. */
static bool runs_with(const ll_strings *profiles, const ll_strings *others)
{
    LL_EACH (profile, *profiles)
        if (ll_strings_have(others, *profile))
            return true;
    return !others->count;
}

static bool is_same(const ll_tenant *a, const ll_tenant *b)
{
    return a->container == b->container && ll_equal(a->name, b->name);
}

/* True if it warned. */
static bool warn_of_neighbours(const placed *it, const ll_tenant *own, const char *gpu)
{
    uint64_t taken = own->thousandths, optional = 0, inside = 0;
    ll_strings names = {0};
    if (ll_or(it->given->replicas, 1) > 1)
        LL_PUSH(it->arena, names, "its own replicas");
    LL_EACH (other, it->given->tenants->list) {
        bool always = runs_with(&it->given->profiles, &other->container->resources.profiles);
        if (is_same(other, own) || !ll_strings_have(&other->gpus, gpu) || (!always && it->given->profiles.count))
            continue;
        LL_PUSH(it->arena, names, other->name);
        inside += other->container == own->container;
        taken += always ? other->thousandths : 0;
        optional = ll_max(optional, always ? 0 : other->thousandths);
    }
    taken += optional;
    if (!names.count)
        return false;
    const char *text = ll_format(it->arena, "It shares GPU %s with %s", gpu, ll_join(it->arena, &names, ", "));
    if (own->thousandths && taken > ALL_OF_A_GPU) {
        ll_warn_against(&it->row->warnings, it->arena, LL_WARN_GPUS_SHARED,
                        "%s. Their --gpu-memory-utilization adds up to %s, so they cannot all start. Give each its own "
                        "GPU, or utilizations that add up to less than 1.",
                        text, ll_ratio_text(it->arena, (ll_ratio){taken, ALL_OF_A_GPU}));
    } else if (names.count > inside) /* the container's own engines have that warning already */
        ll_warn(&it->row->warnings, it->arena, LL_WARN_GPUS_SHARED, "%s, and each is checked as if it ran alone.",
                text);
    return true;
}

/* An engine's flags are read only as its row is placed, so the later of two rows gets the warning. */
static void warn_of_tenants(const placed *it)
{
    uint64_t replicas = ll_min(ll_or(it->given->replicas, 1), LL_MOST_RANKS);
    if (!it->given->tenants || !replicas || it->row->as_written ||
        !(it->given->gpus_from_zero || it->given->gpu_ids.count))
        return;
    ll_tenant own = {it->row->container.spec, it->row->name, gpus_used(it), thousandths_taken(it) * replicas};
    bool known = false, warned = false;
    LL_EACH (other, it->given->tenants->list)
        known |= is_same(other, &own);
    LL_EACH (gpu, own.gpus)
        warned = warned || warn_of_neighbours(it, &own, *gpu);
    if (!known && it->arena == it->given->tenants->arena && it->given->tenants->list.count < MOST_TENANTS)
        LL_PUSH(it->arena, it->given->tenants->list, own);
}

void ll_resources_warn_of_indexes(ll_request *row, ll_arena *arena, const ll_deployed *container,
                                  const ll_options *options)
{
    const char *variable =
        ll_equal(container->vendor, LL_VENDOR_AMD) ? ll_visible_variable(&options->env) : "CUDA_VISIBLE_DEVICES";
    const char *visible = ll_settings_get(&options->env, variable);
    ll_split_sizes split;
    if (!visible || !ll_or(container->gpus, 0) || container->privileged ||
        ll_equal(ll_settings_get(&container->env, "NVIDIA_VISIBLE_DEVICES"), "all") ||
        ll_split_resolve(&split, options, 1) != LL_OK)
        return;
    ll_strings picked = ll_split(arena, visible, ", ");
    for (size_t rank = 0; rank < ll_min(ll_min(ll_split_ranks(&split), container->gpus.value), picked.count); rank++) {
        uint64_t index = 0;
        if (ll_parse_count(&index, picked.items[rank]) != LL_OK || index < container->gpus.value)
            continue;
        ll_warn_against(&row->warnings, arena, ll_warning_for(LL_TOO_FEW_DEVICES),
                        "%s names GPU %" PRIu64 ", but the container gets %s, and inside it they are "
                        "numbered from 0. Leave the variable out.",
                        variable, index, ll_plural(arena, container->gpus.value, "GPU"));
        return;
    }
}

void ll_resources_warn(ll_request *row, ll_arena *arena, const ll_options *options, const ll_topology *topology)
{
    placed it = {arena, row, options, &row->container.spec->resources, 1};
    ll_split_sizes split;
    if (ll_split_resolve(&split, options, 1) == LL_OK)
        it.ranks = ll_min(ll_split_ranks(&split), topology->counted ? topology->per_host : LL_MOST_RANKS);
    if (it.given->rejection)
        ll_warn_against(&row->warnings, arena, LL_WARN_MANIFEST_REJECTED, "%s", it.given->rejection);
    warn_of_node(&it, it.ranks);
    ll_resources_warn_of_indexes(row, arena, row->container.spec, options);
    warn_of_memory(&it);
    warn_of_links(&it);
    warn_of_tenants(&it);
}
