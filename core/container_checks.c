#include "core/container_checks.h"

#include "base/text.h"
#include "deploy/deployed.h"
#include "rules/common/host.h"

#include <string.h>

/* A pasted `docker run` names its own image, and a launch in another one says nothing about it. */
static ll_status compare_pasted_image(ll_judging *job, ll_case *one, const ll_runtime *runtime)
{
    ll_arena *arena = job->arena;
    const char *image = one->request.front.contained ? one->request.front.place->image : NULL;
    ll_runtime own;
    if (!image || ll_hole_in(image) || runtime->kind != LL_RUNTIME_RECORDED || one->candidate.altered)
        return LL_OK;
    const char *name = strstr(image, "sha256:") ? image : ll_deployed_image_name(arena, image);
    LL_TRY(ll_dossier_runtime(&own, &job->dossier, name, NULL, job->at));
    if (own.kind == LL_RUNTIME_RECORDED && ll_runtime_binds(&own.digests, &runtime->digests))
        return LL_OK;
    const char *claimed = ll_image_claimed_version(arena, name);
    if (own.kind == LL_RUNTIME_RECORDED || (claimed && runtime->version && !ll_starts_with(runtime->version, claimed)))
        one->candidate.altered = ll_format(arena, "The command runs the image %s, which is not the runtime %s.", image,
                                           ll_runtime_label(arena, runtime));
    else
        ll_warn(&one->candidate.warnings, arena, LL_WARN_IMAGE_OVERRIDDEN,
                "The ledger has no record of the command's image, %s, so it is taken to be the runtime %s.", image,
                ll_runtime_label(arena, runtime));
    return LL_OK;
}

static ll_status find_seat(ll_seat *out, ll_judging *job, const ll_topology *topology)
{
    LL_TRY(ll_dossier_topology(&job->dossier, topology, &job->rulebook->catalog));
    return ll_seat_find(out, job->arena, topology, &job->dossier.evidence.hosts, job->local.name ? &job->local : NULL,
                        &job->rulebook->catalog, job->at);
}

/* A product that the catalog lacks gets no row of its own, so a probed host must have that very card. */
static ll_status compare_unlisted_product(ll_judging *job, ll_candidate *candidate)
{
    ll_arena *arena = job->arena;
    LL_EACH (node, candidate->allotments) {
        ll_seat seat;
        if (candidate->altered || !node->device || node->portion != LL_GPU_WHOLE || node->models.count ||
            node->memory.high || !node->source || strstr(node->source, "kubernetes.io/hostname") ||
            ll_catalog_find(&job->rulebook->catalog, node->device))
            continue;
        LL_TRY(find_seat(&seat, job, &candidate->topology));
        ll_strings kin = ll_catalog_suggest(&job->rulebook->catalog, arena, node->device);
        if (seat.device && !ll_equal(seat.host->name, node->device) && !ll_strings_have(&kin, seat.device->name) &&
            !ll_device_name_begins(seat.device->model, node->device))
            candidate->altered =
                ll_format(arena, "Its node labels put it on %s, so no launch on the %s of %s can verify it.",
                          node->device, seat.device->model, seat.host->name);
    }
    return LL_OK;
}

/* Docker does not start a container that asks for more GPUs than its host has. */
static ll_status compare_pasted_gpus(ll_judging *job, ll_case *one)
{
    ll_arena *arena = job->arena;
    const ll_topology *topology = &one->candidate.topology;
    uint64_t asked = one->request.front.contained ? ll_or(one->request.front.place->gpus, 0) : 0;
    ll_seat seat;
    if (asked < 2)
        return LL_OK;
    LL_TRY(find_seat(&seat, job, topology));
    uint64_t there = seat.host ? seat.host->gpus.count : topology->per_host;
    if (asked > there && (seat.host ? seat.device && !seat.device->hidden_peers
                                    : ll_catalog_find(&job->rulebook->catalog, topology->device) != NULL))
        ll_warn_against(&one->candidate.warnings, arena, ll_warning_for(LL_TOO_FEW_DEVICES),
                        "The command asks Docker for %s, and a host of '%s' has %ju, so the container "
                        "would not start. Ask for fewer, or name the whole host with --on.",
                        ll_plural(arena, asked, "GPU"), topology->text, (uintmax_t)there);
    return LL_OK;
}

ll_status ll_container_check(ll_judging *job, ll_case *one, const ll_runtime *runtime)
{
    LL_TRY(compare_pasted_image(job, one, runtime));
    LL_TRY(compare_pasted_gpus(job, one));
    return compare_unlisted_product(job, &one->candidate);
}
