#include "rules/allotment.h"

#include "base/text.h"

bool ll_device_may_have(const ll_device *device, ll_interval memory)
{
    /* A probe reads what is left after ECC and the driver's reserve, where a label may give the nominal size. */
    uint64_t most = device->capacity.high + (device->host ? device->capacity.high / 8 : 0);
    return !memory.high || (memory.low <= most && memory.high >= device->capacity.low / 10 * 9);
}

const ll_device *ll_slice_on(const ll_catalog *catalog, const ll_device *asked, const ll_device *device)
{
    if (!asked || !asked->profile || !device)
        return NULL;
    const char *card = device->profile ? device->card : device->name;
    if ((asked->card && !ll_equal(asked->card, card)) ||
        (device->profile && !ll_equal(device->profile, asked->profile)))
        return NULL;
    LL_EACH (slice, *catalog)
        if (ll_equal(slice->profile, asked->profile) && ll_equal(slice->card, card))
            return slice;
    return NULL;
}

static bool is_such_a_slice(const ll_catalog *catalog, const ll_allotment *slice, const ll_device *device)
{
    const ll_device *listed = ll_catalog_find(catalog, slice->device);
    if (!device->host && device->profile) /* where the file gives no profile, the user may */
        return listed ? ll_slice_on(catalog, listed, device) != NULL : ll_equal(slice->device, "mig");
    if (!device->host || (slice->memory.high && device->capacity.high > slice->memory.high))
        return false;
    return device->mig == LL_MIG_ON || (slice->memory.high && !ll_catalog_find(catalog, device->model));
}

static bool is_among(const ll_catalog *catalog, const ll_strings *models, const ll_device *device)
{
    LL_EACH (model, *models)
        if (ll_equal(*model, device->name) ||
            (device->host && !ll_catalog_find(catalog, *model) && ll_device_name_begins(device->model, *model)))
            return true;
    return !models->count;
}

static const char *mismatch(ll_arena *arena, const ll_catalog *catalog, const ll_allotment *given,
                            const ll_device *device)
{
    const char *name = device->strength == LL_MEASURED
                           ? ll_format(arena, "%s, as probed on %s", device->name, device->host)
                           : device->name;
    if (given->portion == LL_GPU_SLICE && ll_device_is_amd(device)) {
        const ll_device *card = ll_catalog_find(catalog, device->name);
        return device->strength == LL_REPORTED && (!card || device->capacity.high < card->capacity.low)
                   ? NULL
                   : ll_format(arena,
                               "%s gives it a part of a card, not a whole %s; save `amd-smi static --json` on such a "
                               "node, and give that file to --on",
                               given->source, name);
    }
    if (given->portion == LL_GPU_SLICE)
        return is_such_a_slice(catalog, given, device)
                   ? NULL
                   : ll_format(arena,
                               "%s gives it the slice %s, which is not a %s%s; name its MIG profile, as in --on "
                               "h100-1g.10gb, or a host that `loadline-probe device` measured on such a slice",
                               given->source, given->device, device->mig == LL_MIG_ON ? "" : "whole ", name);
    if (!is_among(catalog, &given->models, device))
        return ll_format(arena, "%s puts it on %s%s, so it cannot be checked on %s", given->source,
                         ll_join(arena, &given->models, " or "),
                         ll_catalog_find(catalog, given->models.items[0]) ? "" : ", which is not in the catalog", name);
    if (!ll_device_may_have(device, given->memory))
        return ll_format(arena, "its node labels ask for a size of GPU memory that rules out %s", name);
    return NULL;
}

const char *ll_allotments_mismatch(ll_arena *arena, const ll_catalog *catalog, const ll_allotments *allotments,
                                   const char *own, const ll_device *device)
{
    bool has_own = false;
    const char *why = NULL;
    LL_EACH (given, *allotments)
        has_own |= own && ll_equal(given->device, own);
    LL_EACH (given, *allotments) {
        if (why || (has_own && !ll_equal(given->device, own)))
            continue;
        if (given->portion == LL_GPU_SHARE)
            why = ll_format(arena,
                            "%s gives it a share of a GPU, and it is not known how much memory that leaves; give it a "
                            "whole GPU or a MIG slice, or annotate it with loadline/skip",
                            given->source);
        else if (device)
            why = mismatch(arena, catalog, given, device);
    }
    return why;
}
