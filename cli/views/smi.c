#include "cli/views/smi.h"

#include "base/text.h"
#include "cli/common/print.h"

enum {
    COLUMN = 13
};

static json_t *interval_json(ll_interval bytes)
{
    return bytes.high ? json_pack("{so so}", "low", ll_json_integer(bytes.low), "high", ll_json_integer(bytes.high))
                      : NULL;
}

static json_t *gpu_json(ll_arena *arena, const ll_smi_gpu *gpu)
{
    ll_interval capacity = {0};
    ll_smi_capacity(&capacity, gpu);
    json_t *slices = json_array();
    LL_EACH (slice, gpu->slices)
        slices = ll_json_push(slices, interval_json(*slice));
    return json_pack("{ss ss? ss? ss? so? so? so? sb so}", "name", gpu->name, "device", gpu->device, "capability",
                     ll_chip_capability_text(arena, gpu->chip), "target", ll_gfx_text(arena, ll_chip_gfx(gpu->chip)),
                     "total_bytes", interval_json(gpu->total), "reserved_bytes", interval_json(gpu->reserved),
                     "capacity_bytes", interval_json(capacity), "mig", gpu->mig, "mig_device_bytes", slices);
}

static const char *memory_text(ll_arena *arena, const ll_smi_gpu *gpu)
{
    ll_interval capacity;
    const char *total = ll_interval_text(arena, gpu->total);
    if (gpu->pool.high)
        return ll_format(arena, "no memory figure; it shares the host's %s, by free",
                         ll_interval_text(arena, gpu->pool));
    if (gpu->chip.vendor == LL_CHIP_AMD)
        return gpu->total.high ? ll_format(arena, "%s in all", total) : "no memory figure; it shares the host's memory";
    if (!gpu->total.high)
        return "no memory figure, which is not zero; loadline-probe device measures it";
    if (ll_smi_capacity(&capacity, gpu))
        return ll_format(arena, "%s in all, and %s after the driver's reserve", total,
                         ll_interval_text(arena, capacity));
    if (!gpu->mig)
        return ll_format(arena, "%s in all, before a reserve that only nvidia-smi -q prints", total);
    ll_strings slices = {0};
    LL_EACH (slice, gpu->slices)
        LL_PUSH(arena, slices, ll_interval_text(arena, *slice));
    return ll_format(arena, "%s in all, divided by MIG%s%s", total, slices.count ? " into " : "",
                     ll_join(arena, &slices, ", "));
}

void ll_smi_gpus_print(ll_buffer *out, const ll_smi_report *report)
{
    ll_arena *arena = out->arena;
    LL_EACH (gpu, report->gpus) {
        ll_print_item(out, ll_format(arena, "GPU %td", gpu - report->gpus.items), COLUMN,
                      ll_format(arena, "%s (%s)", gpu->name, gpu->device ? gpu->device : "is not in the catalog"));
        ll_print_item(out, "", COLUMN, memory_text(arena, gpu));
    }
}

json_t *ll_smi_gpus_json(ll_arena *arena, const ll_smi_report *report)
{
    json_t *gpus = json_array();
    LL_EACH (gpu, report->gpus)
        gpus = ll_json_push(gpus, gpu_json(arena, gpu));
    return gpus;
}
