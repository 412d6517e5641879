#include "probes/mint/device.h"

#include "base/parallel.h"
#include "base/text.h"
#include "probes/mint/driver.h"
#include "probes/mint/nvml.h"

#include <stdlib.h>

typedef struct {
    ll_driver driver;
    ll_host *host;
    LL_LIST(CUdevice) devices;
    ll_strings buses;
} survey;

static const char *uuid_text(ll_arena *arena, const CUuuid *uuid)
{
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        ll_buffer_printf(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", (unsigned char)uuid->bytes[i]);
    return ll_buffer_text(&text);
}

/* All that needs no context. */
static ll_status describe(survey *work, ll_arena *arena, int position)
{
    const ll_driver *driver = &work->driver;
    char name[256] = {0}, bus[32] = {0};
    CUdevice device = 0;
    CUuuid uuid = {{0}};
    int integrated = 0;
    size_t total = 0;
    ll_gpu gpu = {0};
    LL_TRY(ll_driver_check(driver, driver->cuDeviceGet(&device, position), "find it"));
    LL_TRY(ll_driver_check(driver, driver->cuDeviceGetName(name, sizeof name - 1, device), "read its name"));
    LL_TRY(ll_driver_check(driver, driver->cuDeviceGetUuid_v2(&uuid, device), "read its UUID"));
    LL_TRY(ll_driver_check(driver, driver->cuDeviceTotalMem(&total, device), "read its memory"));
    LL_TRY(ll_driver_check(driver, driver->cuDeviceGetAttribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, device),
                           "tell whether its memory is the host's"));
    LL_TRY(ll_driver_capability(&gpu.chip.target.cuda, driver, device));
    if (total == 0)
        return ll_fail(LL_ERROR, "the driver gives no figure for its memory");
    if (driver->cuDeviceGetPCIBusId(bus, sizeof bus - 1, device) != CUDA_SUCCESS)
        bus[0] = '\0';
    gpu.name = ll_format(arena, "%s", name);
    gpu.uuid = uuid_text(arena, &uuid);
    gpu.total_bytes = total;
    gpu.unified_memory = integrated != 0;
    LL_PUSH(arena, work->host->gpus, gpu);
    LL_PUSH(arena, work->devices, device);
    LL_PUSH(arena, work->buses, ll_format(arena, "%s", bus));
    return ll_arena_status(arena);
}

static ll_status find_peers(survey *work, ll_arena *arena, size_t position)
{
    for (size_t other = 0; other < work->devices.count; other++) {
        int reaches = 0;
        if (other != position)
            LL_TRY(ll_driver_check(
                &work->driver,
                work->driver.cuDeviceCanAccessPeer(&reaches, work->devices.items[position], work->devices.items[other]),
                "ask for its peers"));
        if (reaches)
            LL_PUSH(arena, work->host->gpus.items[position].peers, other);
    }
    return LL_OK;
}

static ll_status list_gpus(survey *work, ll_arena *arena)
{
    LL_TRY(ll_driver_open(&work->driver, arena));
    for (int position = 0; position < work->driver.gpus; position++)
        LL_TRY_IN(describe(work, arena, position), "GPU %d", position);
    for (size_t position = 0; position < work->devices.count; position++)
        LL_TRY_IN(find_peers(work, arena, position), "GPU %zu", position);
    return LL_OK;
}

static ll_status read_memory(ll_gpu *gpu, const ll_driver *driver, CUdevice device)
{
    size_t free_bytes = 0, total = 0;
    LL_TRY(ll_driver_enter(driver, device));
    ll_status status = ll_driver_check(driver, driver->cuMemGetInfo(&free_bytes, &total), "read the free memory");
    ll_driver_leave(driver, device);
    if (status == LL_OK) {
        /* This is the call that an engine makes, so where the two totals differ it is the one that counts. */
        gpu->total_bytes = total ? total : gpu->total_bytes;
        gpu->free_bytes = ll_some(free_bytes);
    }
    return status;
}

static void ask_nvml(survey *work, ll_arena *arena)
{
    ll_nvml nvml;
    if (ll_nvml_open(&nvml) != LL_OK)
        return;
    work->host->driver = ll_nvml_driver(arena, &nvml);
    for (size_t i = 0; i < work->buses.count; i++)
        work->host->gpus.items[i].mig = ll_nvml_mig(&nvml, work->buses.items[i]);
    ll_nvml_close(&nvml);
}

/* Starting a context and starting NVML are the slow parts, so they run side by side: one job a GPU, then NVML. */
static ll_status slow_job(ll_arena *arena, size_t index, void *context)
{
    survey *work = context;
    if (index == work->devices.count)
        ask_nvml(work, arena);
    else if (read_memory(&work->host->gpus.items[index], &work->driver, work->devices.items[index]) != LL_OK)
        work->host->gpus.items[index].busy = ll_format(arena, "%s", ll_error());
    return LL_OK;
}

ll_status ll_host_measure(ll_host *out, ll_arena *arena, const char *name)
{
    survey work = {.host = out};
    *out = (ll_host){.name = name, .visible = getenv("CUDA_VISIBLE_DEVICES")};
    if (list_gpus(&work, arena) != LL_OK) {
        out->no_lane = ll_format(arena, "%s", ll_error());
        out->gpus.count = work.devices.count = work.buses.count = 0;
    }
    out->cuda = work.driver.cuda;
    LL_TRY(ll_arena_status(arena));
    return ll_parallel(arena, work.devices.count + 1, work.devices.count + 1, slow_job, &work);
}

static json_t *optional_text(const char *text)
{
    return text ? ll_json_text(text) : NULL;
}

static json_t *gpu_json(ll_arena *arena, const ll_gpu *gpu)
{
    json_t *peers = json_array();
    LL_EACH (peer, gpu->peers)
        peers = ll_json_push(peers, ll_json_integer(*peer));
    return json_pack("{so ss ss so so* so* sb ss so}", "name", ll_json_text(gpu->name), "uuid", gpu->uuid, "capability",
                     ll_chip_text(arena, gpu->chip), "total_bytes", ll_json_decimal(gpu->total_bytes), "free_bytes",
                     ll_json_maybe_decimal(gpu->free_bytes), "busy", optional_text(gpu->busy), "unified_memory",
                     gpu->unified_memory, "mig", ll_mig_names[gpu->mig], "peers", peers);
}

ll_status ll_host_mint(ll_mint *mint, const ll_host *host)
{
    ll_draft draft = {.kind = LL_KIND_DEVICE, .subject_name = host->name};
    LL_TRY(ll_digest_of(&draft.subject, ll_span_of(host->name)));
    json_t *gpus = json_array();
    LL_EACH (gpu, host->gpus)
        gpus = ll_json_push(gpus, gpu_json(mint->arena, gpu));
    json_t *cpu = host->cpu.name ? json_pack("{so so}", "name", ll_json_text(host->cpu.name), "total_bytes",
                                             ll_json_decimal(host->cpu.total_bytes))
                                 : NULL;
    draft.fields = json_pack("{so so* so* so* ss* so* so}", "name", ll_json_text(host->name), "cpu", cpu, "no_lane",
                             optional_text(host->no_lane), "driver", optional_text(host->driver), "cuda", host->cuda,
                             "visible_devices", optional_text(host->visible), "gpus", gpus);
    return ll_mint_record(NULL, mint, draft);
}
