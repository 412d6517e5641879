/* Holds a container's row to the image and the GPUs that its file gives it. */
#include "base/text.h"
#include "deploy/deployed.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/common/unsupported.h"
#include "rules/rulebook.h"

#include <inttypes.h>
#include <string.h>

/* A runtime that is named in the image's place hides each change of the image. */
static ll_status compare_image(ll_request *row, ll_arena *arena)
{
    const ll_deployed *container = row->container.spec;
    if (!row->runtime)
        return ll_fail(LL_EINVALID,
                       "%s. Name what it then runs, with --runtime or the annotation " LL_NOTE_PREFIX "runtime",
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
    ll_warn(&row->warnings, arena, LL_WARN_IMAGE_OVERRIDDEN, "Its image is %s, and it is checked as %s instead.", image,
            row->runtime);
    return LL_OK;
}

/* Whether a device of its labels stands for several cards. */
static bool is_family(const ll_deployed *container, const char *device)
{
    LL_EACH (node, container->resources.allotments)
        if (node->portion == LL_GPU_WHOLE && node->models.count > 1 && ll_equal(node->device, device))
            return true;
    return false;
}

/* The device of its labels that the row is for, or NULL if a flag or an annotation chose the row's. */
static const char *own_device(const ll_request *row, const ll_catalog *catalog, const ll_device *named)
{
    LL_EACH (allowed, row->container.spec->devices)
        if (*allowed == row->on || (row->as_written && named && ll_catalog_find(catalog, *allowed) == named))
            return *allowed;
    return NULL;
}

/* `named` is the catalog's device that the row is on, or NULL. */
static ll_status compare_allotments(ll_request *row, ll_arena *arena, const ll_options *options,
                                    const ll_catalog *catalog, const ll_device *named)
{
    const ll_deployed *container = row->container.spec;
    ll_allotments all = ll_resources_allotments(container, arena, options);
    const char *own = own_device(row, catalog, named), *why = ll_allotments_mismatch(arena, catalog, &all, own, named);
    /* The catalog has no product that ends so, which makes the row modeling-required by itself. */
    if (why && !(own && ll_ends_with(own, "-SHARED")))
        return ll_fail(LL_EINVALID, "%s", why);
    if (why)
        ll_warn(&row->warnings, arena, LL_WARN_GPU_DIVIDED, "It cannot be checked: %s.", why);
    LL_EACH (node, all) {
        if (own && !ll_equal(node->device, own))
            continue;
        if (node->portion == LL_GPU_SLICE && !named)
            ll_warn(
                &row->warnings, arena, LL_WARN_GPU_DIVIDED,
                "It gets a slice of a GPU, by %s. Only a host that was probed on such a slice can be used to check it.",
                node->source);
        else if (own && is_family(container, own))
            ll_warn(&row->warnings, arena, LL_WARN_DEVICE_AMBIGUOUS,
                    "By %s it may get %s. Select an instance type or a size of GPU memory, or say which with --on.",
                    node->source, own);
        else
            continue;
        break;
    }
    return LL_OK;
}

/* `named` is the catalog's device that the row is on. */
static ll_status compare_device(ll_request *row, ll_arena *arena, const ll_catalog *catalog, const ll_device *named)
{
    const ll_deployed *container = row->container.spec;
    if (container->vendor && !ll_equal(container->vendor, ll_chip_vendor_name(named->chip)))
        return ll_fail(LL_EINVALID, "it asks for GPUs of %s, and %s is none", container->vendor, named->name);
    if (own_device(row, catalog, named)) /* then each has its own row */
        return LL_OK;
    LL_EACH (allowed, container->devices) {
        const ll_device *other = ll_catalog_find(catalog, *allowed);
        ll_strings kin = ll_catalog_suggest(catalog, arena, *allowed);
        if (other == named || ll_slice_on(catalog, other, named) || (!other && ll_strings_have(&kin, named->name)) ||
            is_family(container, *allowed))
            continue;
        if (other && (row->instance ? row->instance : row->on) == ll_deployed_noted(container, arena, "on"))
            return ll_fail(LL_EINVALID,
                           "its node labels put it on %s, but " LL_NOTE_PREFIX "on says %s; remove that, or give --on",
                           other->name, row->on);
        if (!other && !row->altered) /* a card of the catalog gets a row of its own instead */
            row->altered = ll_format(arena, "Its node labels put it on %s, so no launch on %s can verify it.", *allowed,
                                     named->name);
        ll_warn(&row->warnings, arena, LL_WARN_DEVICE_OVERRIDDEN,
                "Its node labels put it on %s, and it is checked on %s instead.", other ? other->name : *allowed,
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
    if (named->cards.count)
        return gpus == named->per_host && container->hosts <= 1
                   ? LL_OK
                   : ll_fail(
                         LL_EINVALID,
                         "it asks for %s on each of its hosts, so it is not known which of %s it gets; name only those",
                         ll_plural(arena, gpus, "GPU"), row->on);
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

/* For a container whose file gives no count. `listed` is whether the catalog has the device. */
static ll_status accept_count(ll_request *row, ll_arena *arena, const ll_options *options, ll_topology named,
                              bool listed)
{
    const ll_deployed *container = row->container.spec;
    const char *why = container->resources.uncounted;
    if (why && named.counted)
        ll_warn(&row->warnings, arena, LL_WARN_GPUS_UNCOUNTED, "It is taken to get the whole GPUs of '%s', since %s.",
                row->on, why);
    why = why ? why : "it takes all the GPUs of its host";
    if (container->zero_gpus && !container->has_gpus && named.counted && !ll_equal(named.device, "cpu"))
        ll_warn_instead(&row->warnings, arena, &(ll_cause){.code = LL_TOO_FEW_DEVICES, .text = "It asks for 0 GPUs."},
                        "unless its node shows them to every container");
    if (named.counted || ll_equal(named.device, "cpu"))
        return LL_OK;
    if (!container->has_gpus)
        return ll_fail(LL_EINVALID, "it asks for no GPU; if it gets some anyway, say how many, as in --on 1x%s",
                       named.device);
    if (listed && runs_more_ranks(options, 1))
        return ll_fail(LL_EINVALID, "%s; say how many there are, as in --on 8x%s", why, named.device);
    if (listed)
        ll_warn(&row->warnings, arena, LL_WARN_GPUS_UNCOUNTED,
                "It is checked on one GPU, since %s and '%s' gives no count.", why, row->on);
    return LL_OK;
}

/* For a pod that asks for a MIG profile, a card's name says which card the slice is of. */
static const ll_device *take_slice(ll_request *row, ll_topology *named, ll_arena *arena, const ll_catalog *catalog,
                                   const ll_device *listed)
{
    const ll_strings *devices = &row->container.spec->devices;
    const ll_device *slice =
        devices->count == 1 ? ll_slice_on(catalog, ll_catalog_find(catalog, devices->items[0]), listed) : NULL;
    if (!slice || slice == listed)
        return listed;
    named->device = slice->name;
    row->on = named->counted
                  ? ll_format(arena, "%" PRIu64 "x%" PRIu64 "x%s", named->hosts, named->per_host, slice->name)
                  : slice->name;
    return slice;
}

ll_status ll_deployed_place(ll_request *row, ll_arena *arena, const ll_options *options)
{
    const ll_deployed *container = row->container.spec;
    ll_topology named = {0};
    const ll_rulebook *rulebook = NULL;
    LL_TRY(compare_image(row, arena));
    LL_TRY(ll_rulebook_get(&rulebook));
    if (!row->on && ll_equal(container->vendor, LL_VENDOR_AMD))
        row->on = container->vendor;
    LL_TRY(row->on ? ll_topology_parse(&named, arena, row->on) : LL_OK);
    const ll_device *listed = row->on ? ll_catalog_find(&rulebook->catalog, named.device) : NULL;
    listed = take_slice(row, &named, arena, &rulebook->catalog, listed);
    LL_TRY(compare_allotments(row, arena, options, &rulebook->catalog, listed));
    if (!row->on)
        return ll_fail(LL_EINVALID, "nothing says which GPU it gets; give --on DEVICE, the annotation " LL_NOTE_PREFIX
                                    "on, or a node selector such as nvidia.com/gpu.product");
    LL_TRY(listed ? compare_device(row, arena, &rulebook->catalog, listed) : LL_OK);
    LL_TRY(container->gpus.known ? count_gpus(row, arena, options, &named)
                                 : accept_count(row, arena, options, named, listed != NULL));
    LL_TRY(ll_topology_parse(&named, arena, row->on));
    ll_resources_warn(row, arena, options, &named);
    return LL_OK;
}
