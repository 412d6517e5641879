#include "receipts/host.h"

#include "receipts/capability.h"

const char *const ll_mig_names[3] = {"unknown", "off", "on"};

static ll_gpu field_gpu(ll_fields fields, ll_arena *arena)
{
    ll_gpu gpu = {
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .uuid = ll_field_text(fields, "uuid", LL_REQUIRED),
        .chip = ll_chip_nvidia(ll_field_capability(fields, "capability", LL_REQUIRED)),
        .total_bytes = ll_field_count(fields, "total_bytes", LL_REQUIRED).value,
        .free_bytes = ll_field_count(fields, "free_bytes", LL_OPTIONAL),
        .busy = ll_field_text(fields, "busy", LL_OPTIONAL),
        .unified_memory = ll_field_flag(fields, "unified_memory"),
        .mig = (ll_mig)ll_field_choice(fields, "mig", LL_REQUIRED, ll_mig_names, LL_COUNT(ll_mig_names)),
    };
    /* A capacity of zero would refuse everything. */
    if (gpu.total_bytes == 0)
        ll_fields_reject(fields, "'total_bytes' must be above zero");
    const json_t *peers = ll_field_array(fields, "peers", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const json_t *peer = json_array_get(peers, i);
        if (!json_is_integer(peer) || json_integer_value(peer) < 0)
            ll_fields_reject(fields, "'peers' must list positions");
        LL_PUSH(arena, gpu.peers, (uint64_t)json_integer_value(peer));
    }
    return gpu;
}

ll_status ll_host_decode(ll_host *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_host){
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .no_lane = ll_field_text(fields, "no_lane", LL_OPTIONAL),
        .driver = ll_field_text(fields, "driver", LL_OPTIONAL),
        .cuda = ll_field_text(fields, "cuda", LL_OPTIONAL),
        .visible = ll_field_text(fields, "visible_devices", LL_OPTIONAL),
        .observed_at = record->observed_at,
        .record = record->id,
    };
    const json_t *gpus = ll_field_array(fields, "gpus", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(gpus); i++)
        LL_PUSH(arena, out->gpus, field_gpu(ll_fields_of(&status, json_array_get(gpus, i)), arena));
    ll_fields cpu = ll_field_object(fields, "cpu", LL_OPTIONAL);
    if (cpu.object)
        out->cpu =
            (ll_cpu){ll_field_text(cpu, "name", LL_REQUIRED), ll_field_count(cpu, "total_bytes", LL_REQUIRED).value};
    if ((json_array_size(gpus) > 0) + (out->no_lane != NULL) + (cpu.object != NULL) != 1)
        ll_fields_reject(fields, "a device record has either GPUs, or a reason for none, or a CPU");
    return status;
}

ll_gpu ll_gpu_with_total(const char *name, ll_chip chip, uint64_t total)
{
    uint64_t most_reserved = ll_min(900 * LL_MIB, total / 8); /* from 240 to 869 MiB were seen */
    if (chip.vendor == LL_CHIP_AMD) /* HIP reports the same total, or a little less in a virtual machine */
        most_reserved = total / 256;
    return (ll_gpu){.name = name, .chip = chip, .total_bytes = total, .least_bytes = total - most_reserved};
}
