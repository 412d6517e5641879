/* Holds a container's row to the image and the GPUs that its file gives it. */
#include "base/text.h"
#include "cli/deployed/deployed.h"
#include "rules/device.h"
#include "rules/topology.h"

#include <inttypes.h>
#include <string.h>

/* A runtime that is named in the image's place hides each change of the image. */
static ll_status compare_image(ll_request *row, ll_arena *arena)
{
    const ll_deployed *container = row->container.spec;
    if (!row->runtime)
        return ll_fail(LL_EINVALID, "%s. Or say what runs, with --runtime or the annotation " LL_NOTE_PREFIX "runtime",
                       row->container.unlike_image);
    if (!container->image || ll_hole_in(container->image))
        return LL_OK;
    const char *image = ll_deployed_image_name(arena, container->image);
    const char *base = ll_deployed_noted(container, arena, "base");
    bool stock = ll_deployed_is_stock(arena, row->runtime);
    if (ll_deployed_is_image(arena, container, row->runtime))
        return LL_OK;
    /* Its image cannot be judged beside it, so only this ties the two together. */
    if (row->container.unlike_image && !stock && (!base || !ll_equal(ll_deployed_image_name(arena, base), image)))
        return ll_fail(LL_EINVALID,
                       "%s, and nothing says that %s was made from %s; if it was, annotate it with " LL_NOTE_PREFIX
                       "base: %s",
                       row->container.unlike_image, row->runtime, image, image);
    if (strstr(image, "@sha256:") && !row->container.unlike_image && !stock &&
        ll_equal(row->runtime, ll_deployed_noted(container, arena, "runtime")))
        return ll_fail(LL_EINVALID, "its image is %s, but " LL_NOTE_PREFIX "runtime says %s; remove that", image,
                       row->runtime);
    ll_warn(&row->warnings, arena, "image-overridden", "Its image is %s, and it is judged as %s instead.", image,
            row->runtime);
    return LL_OK;
}

/* `named` is the catalog's device that the row is on. */
static ll_status compare_device(ll_request *row, ll_arena *arena, const ll_catalog *catalog, const ll_device *named)
{
    const ll_deployed *container = row->container.spec;
    if (container->vendor && !ll_equal(container->vendor, named->vendor))
        return ll_fail(LL_EINVALID, "it asks for GPUs of %s, and %s is none", container->vendor, named->name);
    LL_EACH (allowed, container->devices)
        if (*allowed == row->on ||
            (row->as_written && ll_catalog_find(catalog, *allowed) == named)) /* then each has its own row */
            return LL_OK;
    LL_EACH (allowed, container->devices) {
        const ll_device *other = ll_catalog_find(catalog, *allowed);
        if (ll_starts_with(*allowed, "mig-"))
            return ll_fail(LL_EINVALID, "it asks for the slice %s, which is not a whole %s; name a probed host",
                           *allowed, named->name);
        ll_strings kin = ll_catalog_suggest(catalog, arena, *allowed);
        if (other == named || (!other && ll_strings_have(&kin, named->name))) /* a label may say only A100 */
            continue;
        if (other && row->on == ll_deployed_noted(container, arena, "on"))
            return ll_fail(LL_EINVALID,
                           "its node labels put it on %s, but " LL_NOTE_PREFIX "on says %s; remove that, or give --on",
                           other->name, row->on);
        ll_warn(&row->warnings, arena, "device-overridden",
                "Its node labels put it on %s, and it is judged on %s instead.", other ? other->name : *allowed,
                named->name);
    }
    return LL_OK;
}

static bool runs_more_ranks(const ll_options *options, uint64_t gpus)
{
    ll_split_sizes split;
    return ll_split_resolve(&split, options, 1) == LL_OK && ll_split_ranks(&split) > gpus;
}

/* Ray may find the other GPUs in other pods, which nothing here ties to this one. */
static bool reaches_further(const ll_options *options, uint64_t gpus)
{
    return (ll_equal(ll_settings_get(&options->given, "distributed-executor-backend"), "ray") ||
            ll_equal(ll_settings_get(&options->given, "data-parallel-backend"), "ray")) &&
           runs_more_ranks(options, gpus);
}

static ll_status count_gpus(ll_request *row, ll_arena *arena, const ll_options *options, const ll_topology *named)
{
    const ll_deployed *container = row->container.spec;
    uint64_t gpus = container->gpus.value;
    if (named->counted && named->per_host < gpus)
        return ll_fail(LL_EINVALID, "it asks for %s, and %s has fewer", ll_plural(arena, gpus, "GPU"), row->on);
    if (!container->hosts && !named->hosts_counted && reaches_further(options, gpus))
        return ll_fail(
            LL_EINVALID,
            "it runs more ranks under Ray than it has GPUs; say how many such hosts there are, as in --on 2x%" PRIu64
            "x%s",
            gpus, named->device);
    row->on = ll_format(arena, "%" PRIu64 "x%" PRIu64 "x%s", container->hosts ? container->hosts : named->hosts, gpus,
                        named->device);
    return LL_OK;
}

ll_status ll_deployed_place(ll_request *row, ll_arena *arena, const ll_options *options)
{
    const ll_deployed *container = row->container.spec;
    ll_topology named;
    ll_catalog catalog;
    LL_TRY(compare_image(row, arena));
    if (!row->on)
        return ll_fail(LL_EINVALID, "nothing says which GPU it gets; give --on DEVICE, the annotation " LL_NOTE_PREFIX
                                    "on, or a node selector such as nvidia.com/gpu.product");
    LL_TRY(ll_topology_parse(&named, arena, row->on));
    LL_TRY(ll_catalog_load(&catalog, arena));
    const ll_device *listed = ll_catalog_find(&catalog, named.device);
    LL_TRY(listed ? compare_device(row, arena, &catalog, listed) : LL_OK);
    if (container->gpus.known)
        return count_gpus(row, arena, options, &named);
    if (container->zero_gpus && !container->has_gpus && named.counted && !ll_equal(named.device, "cpu"))
        ll_warn_instead(&row->warnings, arena, &(ll_cause){.code = LL_TOO_FEW_DEVICES, .text = "It asks for 0 GPUs."},
                        "unless its node shows them to every container");
    if (named.counted || ll_equal(named.device, "cpu"))
        return LL_OK;
    if (!container->has_gpus)
        return ll_fail(LL_EINVALID, "it asks for no GPU; if it gets some anyway, say how many, as in --on 1x%s",
                       named.device);
    if (listed && runs_more_ranks(options, 1))
        return ll_fail(LL_EINVALID, "it takes all the GPUs of its host; say how many there are, as in --on 8x%s",
                       named.device);
    if (listed)
        ll_warn(&row->warnings, arena, "gpus-uncounted",
                "It takes all the GPUs of its host, and '%s' gives no count; a catalog name alone means one.", row->on);
    return LL_OK;
}
