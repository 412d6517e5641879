#include "rules/common/host.h"

#include "base/text.h"
#include "rules/common/mixed.h"
#include "rules/common/unsupported.h"

#include <inttypes.h>
#include <string.h>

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
        same = ll_equal(left->name, right->name) && ll_chips_same(left->chip, right->chip) &&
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

static bool is_called(const ll_host *host, const char *name, bool described)
{
    return host->described == described &&
           (described ? ll_device_names_agree(host->name, name) : ll_equal(host->name, name));
}

/* *disputed where records of the same moment disagree. */
static const ll_host *latest_named(bool *disputed, const ll_hosts *hosts, const char *name, ll_time at)
{
    const ll_host *latest = NULL;
    LL_EACH (host, *hosts)
        if (is_called(host, name, false) && (!latest || is_nearer(host, latest, at)))
            latest = host;
    LL_EACH (host, *hosts)
        *disputed |= latest && is_called(host, name, false) && host->observed_at == latest->observed_at &&
                     !ll_hosts_alike(host, latest);
    return latest;
}

/* Of the descriptions of one card, the one with the least memory. Only one without any figure says less. */
static const ll_host *least_described(const ll_hosts *hosts, const char *name)
{
    const ll_host *least = NULL;
    LL_EACH (host, *hosts) {
        if (!is_called(host, name, true))
            continue;
        const ll_gpu *gpu = host->gpus.items, *other = least ? least->gpus.items : NULL;
        int says = 2 * (gpu->total_bytes > 0) + ll_chip_has_target(gpu->chip);
        int lead = other ? says - 2 * (other->total_bytes > 0) - ll_chip_has_target(other->chip) : 1;
        if (!lead && gpu->total_bytes != other->total_bytes)
            lead = gpu->total_bytes < other->total_bytes ? 1 : -1;
        if (lead > 0 || (!lead && ll_digest_compare(&host->record, &least->record) < 0))
            least = host;
    }
    return least;
}

/* The catalog's name for the model, else one in its style. */
static const char *model_name(ll_arena *arena, const ll_gpu *gpu, const ll_device *row)
{
    if (row && (!ll_chip_has_target(gpu->chip) || ll_chips_same(row->chip, gpu->chip)) &&
        (gpu->mig == LL_MIG_ON) == (row->mig == LL_MIG_ON))
        return row->name;
    const char *name = ll_swap(arena, ll_lower(arena, gpu->name), ' ', '-');
    return gpu->least_bytes && gpu->mig == LL_MIG_ON ? ll_format(arena, "%s-mig-slice", name) : name;
}

/* What a description leaves out comes from the catalog's card of that name. */
static void complete_described(ll_device *device, ll_seat *seat, ll_arena *arena, const ll_device *row)
{
    bool amd = ll_device_is_amd(device);
    if (!device->capacity.high && row && device->mig != LL_MIG_ON)
        device->capacity = row->capacity;
    if (!device->capacity.high)
        seat->why_not = device->mig == LL_MIG_ON
                            ? "shows a GPU under MIG, but no slice of it. Name the slice, as in --on h100-1g.10gb"
                            : "gives no figure for its GPU's memory";
    device->unified_memory |= row && row->unified_memory;
    if (ll_chip_capability(device->chip) && ll_names_amd_gpu(arena, device->model))
        seat->why_not = "gives an AMD GPU a compute capability. Give its target instead, such as `target: gfx942`";
    if (ll_chip_has_target(device->chip))
        return;
    seat->target_assumed |= !row;
    device->chip = row ? row->chip : ll_chip_nvidia(LL_ASSUMED_CAPABILITY);
    if (!row && (amd || ll_names_amd_gpu(arena, device->model)))
        seat->why_not = "gives no target for its AMD GPU, such as `target: gfx1100`; `amd-smi static --json` prints it";
}

static ll_device device_of(ll_seat *seat, ll_arena *arena, const ll_gpu *gpu, const ll_catalog *catalog)
{
    const ll_host *host = seat->host;
    ll_interval total = {host->described ? gpu->least_bytes : gpu->total_bytes, gpu->total_bytes};
    const ll_device *row = strstr(gpu->name, "...") ? NULL : ll_catalog_identify(catalog, gpu->name, total);
    ll_device device = {.name = model_name(arena, gpu, row),
                        .model = gpu->name,
                        .mig = gpu->mig,
                        .driver = host->driver,
                        .driver_cuda = host->cuda,
                        .hidden_peers = host->visible && !seat->topology.hosts_counted,
                        .host_gpus = host->visible || host->described ? 0 : host->gpus.count,
                        .host = host->name,
                        .chip = gpu->chip,
                        .unified_memory = gpu->unified_memory,
                        .capacity = total,
                        .strength = host->described ? LL_REPORTED : LL_MEASURED};
    if (ll_digest_is_set(&host->record))
        ll_digests_add(&device.evidence, arena, &host->record);
    if (host->described)
        complete_described(&device, seat, arena, row);
    return device;
}

/* Cards of one model that differ in size give an interval, so that only what the largest cannot hold is refused. */
static ll_status take_cards(ll_seat *seat, ll_arena *arena, ll_catalog cards)
{
    LL_TRY(ll_arena_status(arena));
    if (ll_cards_differ(&cards)) {
        seat->cards = cards;
        return ll_cards_combine(&seat->device, arena, &cards);
    }
    ll_device *first = cards.items;
    LL_EACH (card, cards)
        first->capacity = (ll_interval){ll_min(first->capacity.low, card->capacity.low),
                                        ll_max(first->capacity.high, card->capacity.high)};
    seat->device = first;
    return LL_OK;
}

static ll_status take_gpus(ll_seat *seat, ll_arena *arena, const ll_catalog *catalog)
{
    ll_catalog cards = {0};
    for (size_t i = 0; i < ll_min(ll_max(seat->topology.per_host, 1), seat->host->gpus.count); i++)
        LL_PUSH(arena, cards, device_of(seat, arena, &seat->host->gpus.items[i], catalog));
    if (!seat->why_not && seat->topology.per_host > cards.count && ll_cards_differ(&cards))
        seat->why_not = ll_format(arena, "has %zu GPUs that differ, so it cannot stand for %" PRIu64, cards.count,
                                  seat->topology.per_host);
    return seat->why_not ? LL_OK : take_cards(seat, arena, cards);
}

/* Leaves the seat empty unless the catalog has every card. */
static ll_status take_listed(ll_seat *seat, ll_arena *arena, const ll_catalog *catalog)
{
    ll_catalog cards = {0};
    const ll_device *listed = NULL;
    LL_EACH (name, seat->topology.cards) {
        if (!(listed = ll_catalog_find(catalog, *name)))
            return LL_OK;
        LL_PUSH(arena, cards, *listed);
    }
    seat->device = listed;
    return ll_cards_differ(&cards) ? take_cards(seat, arena, cards) : LL_OK;
}

static ll_status take_described(ll_seat *seat, ll_arena *arena, const ll_catalog *catalog)
{
    if (!seat->topology.counted)
        seat->topology.per_host = seat->host->gpus.count;
    return take_gpus(seat, arena, catalog);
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
                          .chip = {.vendor = LL_CHIP_CPU},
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
    const ll_device *listed =
        topology->described || topology->cards.count ? NULL : ll_catalog_find(catalog, topology->device);
    if (ll_topology_is_local(topology)) {
        out->host = local;
    } else if (listed) {
        out->host = listed->reserved_name ? NULL : latest_named(&disputed, hosts, topology->device, at);
    } else if (topology->described) {
        out->host = topology->described;
    } else {
        /* The end of a name such as "box2" is no count. */
        out->host = latest_named(&disputed, hosts, topology->text, at);
        if (out->host)
            out->topology = (ll_topology){.device = topology->text, .text = topology->text, .hosts = 1, .per_host = 1};
        else
            out->host = latest_named(&disputed, hosts, topology->device, at);
        out->host = out->host ? out->host : least_described(hosts, topology->device);
    }
    if (!out->host)
        return take_listed(out, arena, catalog);
    if (out->host->described)
        return take_described(out, arena, catalog);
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
        out->why_not = ll_format(arena, "had no usable GPU when it was probed: %s", out->host->no_lane);
    else if (out->topology.per_host > gpus)
        out->why_not = ll_format(arena, "has %s, not %" PRIu64, ll_plural(arena, gpus, "GPU"), out->topology.per_host);
    return out->why_not ? LL_OK : take_gpus(out, arena, catalog);
}

void ll_seat_warn(ll_warnings *warnings, ll_arena *arena, const ll_seat *seat)
{
    for (size_t i = 0; seat->device && seat->host && i < ll_min(seat->topology.per_host, seat->host->gpus.count); i++) {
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
