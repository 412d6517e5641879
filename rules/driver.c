#include "rules/driver.h"

#include "base/text.h"
#include "rules/verdict.h"

#include <string.h>

/* CUDA releases as 10 x major + minor, and the driver branch that each came with, from NVIDIA's release notes. */
static const struct {
    unsigned cuda, branch;
} releases[] = {{110, 450}, {114, 470}, {116, 510}, {117, 515}, {118, 520}, {120, 525}, {121, 530}, {122, 535},
                {123, 545}, {124, 550}, {125, 555}, {126, 560}, {128, 570}, {129, 575}, {130, 580}, {131, 590}};

static unsigned number_at(const char *text)
{
    unsigned number = 0;
    for (size_t i = 0; text && i < 4 && text[i] >= '0' && text[i] <= '9'; i++)
        number = number * 10 + (unsigned)(text[i] - '0');
    return number;
}

/* 0 for NULL. */
static unsigned cuda_named(const char *text)
{
    return text ? number_at(text) * 10 + (strchr(text, '.') ? number_at(strchr(text, '.') + 1) % 10 : 0) : 0;
}

/* The branch of the newest release that is not after `cuda`. */
static unsigned branch_for(unsigned cuda)
{
    unsigned branch = 0;
    for (size_t i = 0; i < LL_COUNT(releases); i++)
        branch = releases[i].cuda <= cuda ? releases[i].branch : branch;
    return branch;
}

/* 0 where it is not known. */
static unsigned host_branch(const ll_device *device)
{
    return !device ? 0 : device->driver ? number_at(device->driver) : branch_for(cuda_named(device->driver_cuda));
}

static const char *host_driver(ll_arena *arena, const ll_device *device)
{
    return device->driver ? device->driver : ll_format(arena, "for CUDA %s", device->driver_cuda);
}

void ll_compare_drivers(ll_comparison *work)
{
    const ll_launch *launch = work->match.launch;
    unsigned host = host_branch(work->row->device), ran = number_at(launch->driver);
    unsigned built_for = branch_for(cuda_named(launch->runtime_cuda));
    if (host && host < ran && (!built_for || host < built_for))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "driver %s, and %s has the older driver %s", launch->driver,
                              work->row->device->host, host_driver(work->arena, work->row->device));
}

/* By a launch of this runtime, else by its version. 0 where nothing tells. */
static unsigned cuda_needed(const ll_row *row)
{
    const char *version = row->runtime.version, *variant = version ? strstr(version, "+cu") : NULL;
    LL_EACH (match, row->launches)
        if (match->launch->runtime_cuda && !(match->differs & LL_OTHER_RUNTIME))
            return cuda_named(match->launch->runtime_cuda);
    if (variant)
        return number_at(variant + strlen("+cu"));
    return version ? ll_engines[row->candidate->options.server]->oldest_cuda : 0;
}

/* Within one major release of CUDA an older driver mostly works, so only an older major one is an objection. */
void ll_warn_of_old_driver(ll_row *row, ll_arena *arena)
{
    unsigned host = host_branch(row->device), major = cuda_needed(row) / 10, least = branch_for(major * 10);
    const char *compatibility = ll_settings_get(&row->candidate->options.env, "VLLM_ENABLE_CUDA_COMPATIBILITY");
    if (!host || host >= least || (compatibility && ll_matches_any(arena, compatibility, "1 [Tt]rue")))
        return;
    /* An image may bring NVIDIA's forward-compatibility libraries, which only a launch shows. */
    LL_EACH (match, row->launches)
        if (match->launch->form == LL_LAUNCH_SERVED && !(match->differs & LL_OTHER_RUNTIME) && match->launch->driver &&
            number_at(match->launch->driver) <= host)
            return;
    ll_warn_against(&row->warnings, arena, LL_WARN_DRIVER_TOO_OLD,
                    "The runtime is built for CUDA %u, which needs driver %u or newer, and %s has driver %s.", major,
                    least, row->device->host, host_driver(arena, row->device));
}
