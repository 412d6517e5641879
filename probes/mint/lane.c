#include "probes/mint/lane.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "receipts/host.h"

#include <inttypes.h>

static void leave(void *opened)
{
    const ll_lane *lane = opened;
    ll_driver_leave(&lane->driver, lane->device);
}

static ll_status enter(ll_lane *lane, int position)
{
    LL_TRY(ll_driver_check(&lane->driver, lane->driver.cuDeviceGet(&lane->device, position), "find the GPU"));
    LL_TRY(ll_driver_capability(&lane->capability, &lane->driver, lane->device));
    return ll_driver_enter(&lane->driver, lane->device);
}

ll_status ll_lane_open(const ll_lane **out, ll_arena *arena, uint64_t position)
{
    ll_lane *lane = ll_arena_alloc(arena, 1, sizeof *lane);
    if (!lane)
        return ll_fail_memory();
    *out = lane;
    bool has_driver = ll_driver_open(&lane->driver, arena) == LL_OK;
    if (has_driver && position >= (uint64_t)lane->driver.gpus)
        return ll_fail(LL_EUSAGE, "there is no GPU %" PRIu64 ": the driver shows %s, counted from 0", position,
                       ll_plural(arena, (uint64_t)lane->driver.gpus, "GPU"));
    if (has_driver && enter(lane, (int)position) == LL_OK)
        return ll_arena_adopt(arena, lane, leave);
    lane->unusable = ll_format(arena, "%s", ll_error());
    lane->unknown = has_driver ? LL_NOT_RUN : LL_NO_LANE;
    return LL_OK;
}

json_t *ll_lane_put(json_t *object, ll_arena *arena, const ll_lane *lane, const ll_runtime_digests *runtime)
{
    if (ll_digest_is_set(ll_runtime_primary(runtime)))
        object = ll_json_put(object, "runtime", ll_runtime_digests_put(json_object(), runtime));
    if (!lane->capability)
        return object;
    object = ll_json_put(object, "vendor", json_string(LL_VENDOR_NVIDIA));
    object = ll_json_put(object, "capability", json_string(ll_capability_text(arena, lane->capability)));
    return lane->driver.cuda ? ll_json_put(object, "cuda", json_string(lane->driver.cuda)) : object;
}
