#include "probes/mint/occupancy.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/mint/device.h"

#include <string.h>

/* Less than any engine takes, and what our own context and the driver may hold of an idle GPU. */
#define LEAST_TAKEN (128 * LL_MIB)
#define IDLE_BYTES(total) (512 * LL_MIB + (total) / 256)

static void add_gpu(ll_launch *launch, ll_arena *arena, const ll_gpu *gpu)
{
    LL_PUSH(arena, launch->devices,
            (ll_launch_device){LL_VENDOR_NVIDIA, gpu->name, ll_chip_capability(gpu->chip), gpu->total_bytes, gpu->mig});
}

static ll_status add_cpu(ll_launch *launch, ll_arena *arena)
{
    ll_cpu cpu;
    LL_TRY(ll_cpu_measure(&cpu, arena));
    LL_PUSH(arena, launch->devices, (ll_launch_device){LL_VENDOR_CPU, cpu.name, 0, cpu.total_bytes, LL_MIG_OFF});
    return LL_OK;
}

/* Of more candidates than ranks, it makes no difference which were used only if they are alike. */
static ll_status keep_ranks(ll_launch *launch, uint64_t ranks)
{
    if (launch->devices.count <= ranks)
        return LL_OK;
    const ll_launch_device *first = launch->devices.items;
    LL_EACH (device, launch->devices)
        if (!ll_equal(device->name, first->name) || device->total_bytes != first->total_bytes ||
            device->mig != first->mig)
            return ll_fail(LL_ERROR, "the GPUs here differ; name the engine's own with CUDA_VISIBLE_DEVICES");
    launch->devices.count = ranks;
    return LL_OK;
}

static ll_status add_taken(ll_launch *launch, ll_arena *arena, const ll_occupancy *seen)
{
    for (size_t i = 0; i < ll_min(seen->before.gpus.count, seen->serving.gpus.count); i++) {
        const ll_gpu *gpu = &seen->before.gpus.items[i];
        /* A GPU with no room left for our context has no figure. */
        if (ll_or(gpu->free_bytes, 0) >= ll_or(seen->serving.gpus.items[i].free_bytes, 0) + LEAST_TAKEN)
            add_gpu(launch, arena, gpu);
    }
    return launch->devices.count
               ? LL_OK
               : ll_fail(LL_ERROR, "it took no GPU's memory, and does not say that it ran on the CPU");
}

/* llama.cpp opens every GPU, and may leave all of the model in the host's memory: only its weights tell. */
static ll_status add_by_weights(bool *told, ll_launch *launch, ll_arena *arena, const ll_host *host,
                                const ll_engine_run *run)
{
    LL_EACH (rank, run->ranks) {
        uint64_t position = 0;
        if (!ll_or(ll_printed_value(rank->figures[LL_FIGURE_WEIGHTS]), 0))
            continue;
        *told = true;
        if (ll_matches_any(arena, rank->label, "CPU* *_Host AMX BLAS"))
            continue;
        if (!ll_starts_with(rank->label, "CUDA") || ll_parse_count(&position, rank->label + strlen("CUDA")) != LL_OK ||
            position >= host->gpus.count)
            return ll_fail(LL_ERROR, "its weights are on %s, which is neither the CPU nor a GPU that CUDA shows",
                           rank->label);
        add_gpu(launch, arena, &host->gpus.items[position]);
    }
    return *told && !launch->devices.count ? add_cpu(launch, arena) : LL_OK;
}

static ll_status find_devices(ll_launch *launch, ll_arena *arena, const ll_occupancy *seen, const ll_engine_run *run,
                              ll_build_target target, uint64_t ranks_here)
{
    const ll_host *host = &seen->before;
    if (ll_servers[launch->server].rankless) {
        bool told = false;
        LL_TRY(add_by_weights(&told, launch, arena, host, run));
        if (told)
            return LL_OK;
        if (!host->gpus.count && run->failure.kind != LL_FAILURE_NONE && run->stage < LL_STAGE_LOADED)
            return add_cpu(launch, arena);
        return ll_fail(LL_ERROR, "its log does not say where its weights are");
    }
    if (target == LL_BUILT_FOR_CPU || ll_equal(run->device, "cpu") ||
        (!host->gpus.count && ll_equal(ll_env("VLLM_TARGET_DEVICE"), "cpu")))
        return add_cpu(launch, arena);
    if (target == LL_BUILT_FOR_OTHER)
        return ll_fail(LL_ERROR, "the runtime is built for neither CUDA nor the CPU");
    if (!host->gpus.count)
        return ll_fail(LL_ERROR, "it does not say that it ran on the CPU, and there is no GPU: %s", host->no_lane);
    if (seen->serving.name)
        LL_TRY(add_taken(launch, arena, seen));
    else
        LL_EACH (gpu, host->gpus)
            add_gpu(launch, arena, gpu);
    return keep_ranks(launch, ranks_here);
}

ll_status ll_occupancy_devices(ll_launch *launch, ll_arena *arena, const ll_occupancy *seen, const ll_engine_run *run,
                               ll_build_target target, uint64_t ranks_here)
{
    ll_status status = find_devices(launch, arena, seen, run, target, ranks_here);
    if (status != LL_OK)
        launch->devices.count = 0;
    return status;
}

static const char *rival_on(ll_arena *arena, const ll_host *host, const char *when)
{
    if (!host->gpus.count)
        return ll_format(arena, "no GPU could be read %s", when);
    LL_EACH (gpu, host->gpus) {
        uint64_t used = gpu->total_bytes - ll_min(ll_or(gpu->free_bytes, 0), gpu->total_bytes);
        if (gpu->busy || used > IDLE_BYTES(gpu->total_bytes))
            return ll_format(arena, "GPU %td had %s in use %s", gpu - host->gpus.items,
                             gpu->busy ? "its memory" : ll_size_text(arena, used), when);
    }
    return NULL;
}

const char *ll_occupancy_rival(ll_arena *arena, const ll_occupancy *seen)
{
    const char *earlier = rival_on(arena, &seen->before, "before the launch");
    return earlier ? earlier : rival_on(arena, &seen->after, "after the engine had ended");
}
