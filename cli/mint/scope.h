/* The flags that say which GPU a kernel probe runs on, and which runtime it is about. */
#ifndef LL_CLI_MINT_SCOPE_H
#define LL_CLI_MINT_SCOPE_H

#include "cli/common/command.h"
#include "probes/mint/lane.h"
#include "probes/mint/python.h"

/* clang-format off */
#define LL_GPU_FLAG {"gpu", "N", "the GPU to measure on, counted from 0 (default: 0)"}
#define LL_RUNTIME_FLAGS                                                                                     \
    {"python", "PATH", "the runtime's Python; the results then apply to exactly its installed files"},       \
    {"image-config", "DIGEST", "the id of the image that this runs in (not verified)"},                       \
    {"image-manifest", "DIGEST", "the digest that the image was pulled by (not verified)"}
/* clang-format on */

/* For a runtime's Python to hash its files. */
enum {
    LL_LISTING_LIMIT_MS = 15 * 60 * 1000
};

ll_status ll_probe_lane(const ll_lane **out, const ll_call *call);
/* What --image-config and --image-manifest say. */
ll_status ll_probe_image(ll_runtime_digests *out, const ll_call *call);
/* The command of --python, which may name an environment's folder; else python3. */
ll_strings ll_probe_python(const ll_call *call);

/* Without --python only the digests are filled in, and without any of the flags none of those. */
ll_status ll_probe_runtime(ll_python_run *out, const ll_call *call);

#endif
