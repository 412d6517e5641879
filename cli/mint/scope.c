#include "cli/mint/scope.h"

#include "base/file.h"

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

ll_strings ll_probe_python(const ll_call *call)
{
    const char *path = ll_call_flag(call, "python");
    ll_strings command = {0};
    if (path && ll_is_folder(path))
        path = ll_path_join(call->arena, path, "bin/python");
    LL_PUSH(call->arena, command, path ? path : "python3");
    return command;
}

ll_status ll_probe_runtime(ll_python_run *out, const ll_call *call)
{
    ll_python python = {.command = ll_probe_python(call), .limit_ms = LL_LISTING_LIMIT_MS};
    ll_runtime_digests digests = {0};
    *out = (ll_python_run){0};
    LL_TRY(ll_probe_image(&digests, call));
    if (ll_call_flag(call, "python")) {
        LL_TRY(ll_python_ask(out, call->arena, &python, NULL));
        digests.of[LL_INSTALLED_FILES] = out->fact.digests.of[LL_INSTALLED_FILES];
    }
    out->fact.digests = digests;
    return LL_OK;
}
