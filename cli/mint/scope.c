#include "cli/mint/scope.h"

#include "base/file.h"

enum {
    LISTING_LIMIT_MS = 15 * 60 * 1000
};

ll_status ll_probe_lane(const ll_lane **out, const ll_call *call)
{
    const char *given = ll_call_flag(call, "gpu");
    uint64_t position = 0;
    if (given && ll_parse_count(&position, given) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--gpu");
    return ll_lane_open(out, call->arena, position);
}

static ll_status read_digest(ll_digest *out, const ll_call *call, const char *flag)
{
    const char *given = ll_call_flag(call, flag);
    return !given || ll_digest_parse(out, given) == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "--%s", flag);
}

ll_status ll_probe_image(ll_runtime_digests *out, const ll_call *call)
{
    LL_TRY(read_digest(&out->of[LL_IMAGE_CONFIG], call, "image-config"));
    return read_digest(&out->of[LL_IMAGE_MANIFEST], call, "image-manifest");
}

ll_status ll_probe_runtime(ll_python_run *out, const ll_call *call)
{
    const char *path = ll_call_flag(call, "python");
    ll_python python = {.limit_ms = LISTING_LIMIT_MS};
    ll_runtime_digests digests = {0};
    *out = (ll_python_run){0};
    LL_TRY(ll_probe_image(&digests, call));
    if (path) {
        LL_PUSH(call->arena, python.command, ll_is_folder(path) ? ll_path_join(call->arena, path, "bin/python") : path);
        LL_TRY(ll_python_ask(out, call->arena, &python, NULL));
        digests.of[LL_INSTALLED_FILES] = out->fact.digests.of[LL_INSTALLED_FILES];
    }
    out->fact.digests = digests;
    return LL_OK;
}
