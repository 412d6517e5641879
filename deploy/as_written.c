/* Where a flag or an annotation replaces a container's image or device, the file's own is judged too. */
#include "base/text.h"
#include "deploy/deployed.h"
#include "deploy/instance_types.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/engine/release.h"
#include "rules/rulebook.h"
#include "rules/runtime.h"

#include <inttypes.h>
#include <string.h>

const char *ll_deployed_tagged_runtime(ll_arena *arena, const char *image)
{
    ll_release release = ll_release_of_image(arena, image);
    return release.version ? ll_format(arena, "%s@%s", ll_engines[release.server]->name, release.version) : NULL;
}

bool ll_deployed_is_image(ll_arena *arena, const ll_deployed *container, const char *runtime)
{
    const char *image = ll_deployed_image_name(arena, container->image), *digest = strstr(image, "@sha256:");
    const char *release = ll_image_claimed_version(arena, image);
    return ll_equal(runtime, image) || ll_equal(runtime, ll_deployed_tagged_runtime(arena, image)) ||
           (digest && strlen(runtime) >= LL_SHORT_ID && strstr(digest, runtime)) ||
           (release && ll_deployed_is_stock(arena, runtime) &&
            ll_equal(ll_release_spelled(arena, runtime).version, release));
}

bool ll_deployed_is_stock(ll_arena *arena, const char *runtime)
{
    ll_runtime resolved;
    return ll_runtime_resolve(&resolved, arena, &(ll_evidence){0}, runtime, NULL, 0) == LL_OK &&
           resolved.kind == LL_RUNTIME_STOCK;
}

/* What the file runs, if `runtime` is not that; else NULL. */
static const char *own_runtime(ll_arena *arena, const ll_request *row, const char *runtime)
{
    const ll_deployed *container = row->container.spec;
    if (!runtime || !container->image || ll_hole_in(container->image) ||
        ll_deployed_is_image(arena, container, runtime))
        return NULL;
    const char *image = ll_deployed_image_name(arena, container->image);
    const char *release = ll_image_claimed_version(arena, image);
    /* A stock release is never admitted, so it may stand for an image that claims no other. */
    const char *change = row->container.unlike_image;
    bool keeps_release = !change || (!row->runtime && !strcasestr(change, ll_engines[row->server]->name));
    if (ll_deployed_is_stock(arena, runtime))
        return release && keeps_release ? ll_deployed_tagged_runtime(arena, image) : NULL;
    if (!change)
        return image;
    return ll_equal(row->runtime, runtime) ? NULL : row->runtime;
}

static bool read_topology(ll_topology *out, ll_arena *arena, const char *text)
{
    return ll_instance_topology(&text, arena, text) == LL_OK && ll_topology_parse(out, arena, text) == LL_OK;
}

/* The file's own device, with the counts of `on` where it gives none, if `on` is not that device; else NULL. */
static const char *own_topology(ll_arena *arena, const ll_catalog *catalog, const ll_request *row, const char *on)
{
    ll_topology own, asked;
    const char *written = row->on;
    if (!on || !written || !read_topology(&asked, arena, on))
        return NULL;
    if (written == ll_deployed_noted(row->container.spec, arena, "on")) /* the node's labels outrank that */
        LL_EACH (allowed, row->container.spec->devices)
            if (ll_catalog_find(catalog, *allowed) &&
                (written == row->on || ll_catalog_find(catalog, *allowed) != ll_catalog_find(catalog, asked.device)))
                written = *allowed;
    if (!read_topology(&own, arena, written))
        return NULL;
    const ll_device *device = ll_catalog_find(catalog, own.device);
    const ll_device *named = ll_catalog_find(catalog, asked.device);
    if (!device || device == named || ll_slice_on(catalog, device, named))
        return NULL;
    if (own.counted || !asked.counted)
        return written;
    return asked.hosts_counted
               ? ll_format(arena, "%" PRIu64 "x%" PRIu64 "x%s", asked.hosts, asked.per_host, device->name)
               : ll_format(arena, "%" PRIu64 "x%s", asked.per_host, device->name);
}

ll_status ll_deployed_add_as_written(ll_deployments *out, ll_arena *arena, const ll_request *row,
                                     const ll_request *asked)
{
    const ll_rulebook *rulebook = NULL;
    if (!row->container.spec || row->as_written)
        return LL_OK;
    LL_TRY(ll_rulebook_get(&rulebook));
    const char *named = asked->runtime ? asked->runtime : row->runtime;
    const char *runtime = own_runtime(arena, row, named), *on = own_topology(arena, &rulebook->catalog, row, asked->on);
    if (!runtime && !on)
        return LL_OK;
    ll_request own = *row;
    ll_request_detach(&own);
    own.as_written = true;
    own.name = ll_format(arena, "%s as written", row->name);
    own.on = on ? on : asked->on ? asked->on : row->on;
    own.runtime = runtime ? runtime : named;
    own.assume = runtime ? NULL : asked->assume ? asked->assume : row->assume;
    return ll_deployments_add(out, arena, &own);
}
