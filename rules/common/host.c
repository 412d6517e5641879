#include "rules/common/host.h"

#include "base/text.h"
#include "receipts/capability.h"

#include <inttypes.h>

bool ll_topology_is_local(const ll_topology *topology)
{
    return ll_equal(topology->device, LL_LOCAL_HOST);
}

bool ll_hosts_alike(const ll_host *a, const ll_host *b)
{
    bool same = a->gpus.count == b->gpus.count && ll_equal(a->no_lane, b->no_lane) &&
                ll_equal(a->cpu.name, b->cpu.name) && a->cpu.total_bytes == b->cpu.total_bytes;
    for (size_t i = 0; same && i < a->gpus.count; i++) {
        const ll_gpu *left = &a->gpus.items[i], *right = &b->gpus.items[i];
        same = ll_equal(left->name, right->name) && left->capability == right->capability &&
               left->total_bytes == right->total_bytes && left->unified_memory == right->unified_memory &&
               left->mig == right->mig;
    }
    return same;
}

/* The last made by `at`, or else the first after it: the clock of a host that was just probed may run ahead of ours. */
static bool is_nearer(const ll_host *host, const ll_host *other, ll_time at)
{
    if (host->observed_at == other->observed_at)
        return ll_digest_compare(&host->record, &other->record) < 0;
    bool later = host->observed_at > other->observed_at;
    return later ? host->observed_at <= at : other->observed_at > at;
}

/* *disputed where records of the same moment disagree. */
static const ll_host *latest_named(bool *disputed, const ll_hosts *hosts, const char *name, ll_time at)
{
    const ll_host *latest = NULL;
    LL_EACH (host, *hosts)
        if (ll_equal(host->name, name) && (!latest || is_nearer(host, latest, at)))
            latest = host;
    LL_EACH (host, *hosts)
        *disputed |= latest && ll_equal(host->name, name) && host->observed_at == latest->observed_at &&
                     !ll_hosts_alike(host, latest);
    return latest;
}

/* The catalog's name for the model, else one in its style. */
static const char *model_name(ll_arena *arena, const ll_gpu *gpu, const ll_catalog *catalog)
{
    const ll_device *row = ll_catalog_identify(catalog, gpu->name, (ll_interval){gpu->total_bytes, gpu->total_bytes});
    if (row && row->capability == gpu->capability && (gpu->mig == LL_MIG_ON) == (row->mig == LL_MIG_ON))
        return row->name;
    return ll_swap(arena, ll_lower(arena, gpu->name), ' ', '-');
}

/* Cards that differ in size give an interval, so that only what the largest cannot hold is refused. */
static ll_status take_device(ll_seat *seat, ll_arena *arena, const ll_catalog *catalog)
{
    const ll_gpu *first = seat->host->gpus.items;
    ll_device *device = ll_arena_alloc(arena, 1, sizeof *device);
    if (!device)
        return ll_fail_memory();
    *device = (ll_device){.name = model_name(arena, first, catalog),
                          .model = first->name,
                          .mig = first->mig,
                          .driver = seat->host->driver,
                          .driver_cuda = seat->host->cuda,
                          .hidden_peers = seat->host->visible && !seat->topology.hosts_counted,
                          .host_gpus = seat->host->visible ? 0 : seat->host->gpus.count,
                          .host = seat->host->name,
                          .vendor = LL_VENDOR_NVIDIA,
                          .capability = first->capability,
                          .unified_memory = first->unified_memory,
                          .capacity = {first->total_bytes, first->total_bytes},
                          .strength = LL_MEASURED};
    ll_digests_add(&device->evidence, arena, &seat->host->record);
    for (const ll_gpu *gpu = first; gpu < first + seat->topology.per_host; gpu++) {
        device->capacity = (ll_interval){ll_min(device->capacity.low, gpu->total_bytes),
                                         ll_max(device->capacity.high, gpu->total_bytes)};
        if (gpu->capability != first->capability)
            seat->why_not =
                ll_format(arena,
                          "mixes compute capabilities %s and %s. Probe it with CUDA_VISIBLE_DEVICES set as the engine "
                          "will have it",
                          ll_capability_text(arena, first->capability), ll_capability_text(arena, gpu->capability));
    }
    seat->device = seat->why_not ? NULL : device;
    return LL_OK;
}

/* Any number of ranks can share a processor, so the topology's count of devices says nothing. */
static ll_status take_cpu(ll_seat *seat, ll_arena *arena)
{
    const ll_cpu *cpu = &seat->host->cpu;
    ll_device *device = ll_arena_alloc(arena, 1, sizeof *device);
    if (!device)
        return ll_fail_memory();
    *device = (ll_device){.name = LL_VENDOR_CPU,
                          .model = cpu->name,
                          .host = seat->host->name,
                          .vendor = LL_VENDOR_CPU,
                          .unified_memory = true,
                          .capacity = {cpu->total_bytes, cpu->total_bytes},
                          .strength = LL_MEASURED};
    ll_digests_add(&device->evidence, arena, &seat->host->record);
    seat->device = device;
    return LL_OK;
}

ll_status ll_seat_find(ll_seat *out, ll_arena *arena, const ll_topology *topology, const ll_hosts *hosts,
                       const ll_host *local, const ll_catalog *catalog, ll_time at)
{
    bool disputed = false;
    *out = (ll_seat){.topology = *topology};
    if (ll_topology_is_local(topology)) {
        out->host = local;
    } else if (!ll_catalog_find(catalog, topology->device)) {
        /* The end of a name such as "box2" is no count. */
        out->host = latest_named(&disputed, hosts, topology->text, at);
        if (out->host)
            out->topology = (ll_topology){.device = topology->text, .text = topology->text, .hosts = 1, .per_host = 1};
        else
            out->host = latest_named(&disputed, hosts, topology->device, at);
    }
    if (!out->host)
        return LL_OK;
    size_t gpus = out->host->gpus.count;
    if (!out->topology.hosts_counted) {
        out->topology.hosts = out->topology.per_host;
        out->topology.per_host = ll_max(gpus, 1);
    }
    if (disputed)
        out->why_not = "has two records of the same moment that disagree";
    else if (out->host->cpu.name)
        return take_cpu(out, arena);
    else if (out->host->no_lane)
        out->why_not = ll_format(arena, "had no usable lane, which is not a no: %s", out->host->no_lane);
    else if (out->topology.per_host > gpus)
        out->why_not = ll_format(arena, "has %s, not %" PRIu64, ll_plural(arena, gpus, "GPU"), out->topology.per_host);
    return out->why_not ? LL_OK : take_device(out, arena, catalog);
}

void ll_seat_warn(ll_warnings *warnings, ll_arena *arena, const ll_seat *seat)
{
    for (size_t i = 0; seat->device && i < ll_min(seat->topology.per_host, seat->host->gpus.count); i++) {
        const ll_gpu *gpu = &seat->host->gpus.items[i];
        /* A context of our own takes far less than a tenth. */
        bool in_use = gpu->free_bytes.known && gpu->free_bytes.value < gpu->total_bytes / 10 * 9;
        if (!gpu->busy && !in_use)
            continue;
        ll_warn(warnings, arena, LL_WARN_DEVICE_IN_USE,
                "GPU %zu of %s was in use when it was probed (%s). These figures are for an idle one.", i,
                seat->host->name,
                gpu->busy ? gpu->busy
                          : ll_format(arena, "%s of %s free", ll_size_text(arena, gpu->free_bytes.value),
                                      ll_size_text(arena, gpu->total_bytes)));
        return;
    }
}
