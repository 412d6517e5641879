#include "receipts/smi.h"

bool ll_smi_capacity(ll_interval *out, const ll_smi_gpu *gpu)
{
    if (gpu->pool.high)
        *out = gpu->pool;
    else if (!gpu->mig && gpu->reserved.high && gpu->reserved.high < gpu->total.low)
        /* The two are rounded apart, so their difference is a whole unit uncertain on each side. */
        *out = (ll_interval){gpu->total.low - gpu->reserved.high - 1, gpu->total.high - gpu->reserved.low};
    else
        return false;
    return true;
}

ll_gpu ll_smi_gpu_described(const ll_smi_gpu *gpu)
{
    ll_interval exact = {0};
    ll_gpu described = ll_gpu_with_total(gpu->name, gpu->chip, gpu->mig ? 0 : gpu->total.low);
    bool known = ll_smi_capacity(&exact, gpu);
    LL_EACH (slice, gpu->slices)
        if (gpu->mig && (!exact.high || slice->low < exact.high))
            exact = (ll_interval){slice->low - slice->low / 32, slice->low};
    if (known || exact.high) {
        described.least_bytes = exact.low;
        described.total_bytes = exact.high;
    }
    described.mig = gpu->mig ? LL_MIG_ON : LL_MIG_OFF;
    described.unified_memory = gpu->pool.high != 0;
    return described;
}

ll_draft ll_smi_draft(ll_arena *arena, const ll_smi_report *report)
{
    json_t *gpus = json_array();
    LL_EACH (gpu, report->gpus) {
        json_t *slices = json_array();
        LL_EACH (slice, gpu->slices)
            slices = ll_json_push(slices, ll_json_interval(*slice));
        gpus = ll_json_push(gpus, json_pack("{ss ss* ss* ss* so* so* so* sb so}", "name", gpu->name, "device",
                                            gpu->device, "capability", ll_chip_capability_text(arena, gpu->chip),
                                            "target", ll_gfx_text(arena, ll_chip_gfx(gpu->chip)), "total",
                                            ll_json_interval(gpu->total), "reserved", ll_json_interval(gpu->reserved),
                                            "pool", ll_json_interval(gpu->pool), "mig", gpu->mig, "slices", slices));
    }
    return (ll_draft){
        LL_KIND_SMI_REPORT, report->gpus.count ? report->gpus.items[0].name : "no GPU", report->output,
        json_pack("{ss* so so}", "driver", report->driver, "gpus", gpus, "output", ll_json_digest(&report->output))};
}

static ll_interval field_interval(ll_fields fields)
{
    ll_interval bytes = {ll_field_count(fields, "low", LL_OPTIONAL).value,
                         ll_field_count(fields, "high", LL_OPTIONAL).value};
    if (bytes.low > bytes.high)
        ll_fields_reject(fields, "an interval ends before it begins");
    return bytes;
}

static ll_smi_gpu field_gpu(ll_fields fields, ll_arena *arena)
{
    ll_smi_gpu gpu = {
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .device = ll_field_text(fields, "device", LL_OPTIONAL),
        .chip = ll_field_chip(fields, LL_OPTIONAL),
        .total = field_interval(ll_field_object(fields, "total", LL_OPTIONAL)),
        .reserved = field_interval(ll_field_object(fields, "reserved", LL_OPTIONAL)),
        .pool = field_interval(ll_field_object(fields, "pool", LL_OPTIONAL)),
        .mig = ll_field_flag(fields, "mig"),
    };
    const json_t *slices = ll_field_array(fields, "slices", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(slices); i++)
        LL_PUSH(arena, gpu.slices, field_interval(ll_fields_of(fields.status, json_array_get(slices, i))));
    return gpu;
}

ll_status ll_smi_decode(ll_smi_report *out, ll_arena *arena, const json_t *predicate)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, predicate);
    *out = (ll_smi_report){.driver = ll_field_text(fields, "driver", LL_OPTIONAL),
                           .output = ll_field_digest(fields, "output", LL_REQUIRED)};
    const json_t *gpus = ll_field_array(fields, "gpus", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(gpus); i++)
        LL_PUSH(arena, out->gpus, field_gpu(ll_fields_of(&status, json_array_get(gpus, i)), arena));
    return status == LL_OK ? ll_arena_status(arena) : status;
}
