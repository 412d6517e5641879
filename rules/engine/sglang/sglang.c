#include "rules/engine/sglang/sglang.h"

#include "base/text.h"

#include <stdlib.h>

/* REMOVED_FLAGS in sglang/srt/server_args.py of 1.0.1, each with what takes its place. */
static const ll_setting REMOVED[] = {
    {"disable-cuda-graph", "write --disable-decode-cuda-graph --disable-prefill-cuda-graph"},
    {"enable-dp-attention", "write --attn-dp-size N in place of it and of --dp-size N"},
    {"monokernel-backend", "write --enable-amd-monokernel or --enable-nvidia-megakernel"},
    {"enable-flashinfer-allreduce-fusion", "write --flashinfer-allreduce-fusion-backend auto"},
    {"disable-fast-image-processor", "write --image-processor-backend pil"},
    {"disable-outlines-disk-cache", "leave it out"},
    {"show-time-cost", "leave it out"},
    {"triton-attention-reduce-in-fp32", "leave it out"},
};

void ll_sglang_warn(ll_warnings *warnings, ll_arena *arena, const ll_options *options, const char *version)
{
    bool numbered = version && ll_matches_any(arena, version, "[0-9].[0-9]* [0-9][0-9].[0-9]*");
    bool removed = numbered ? strtoul(version, NULL, 10) >= 1 : version && ll_equal(version, "latest");
    ll_warn(warnings, arena, "placement-owed",
            "SGLang's flags, splits and KV cache are not checked. Only the size of the weights is compared with the "
            "GPUs' memory, so a launch must show the rest.");
    LL_EACH (flag, options->given) {
        const char *instead = ll_settings_get(&LL_SETTINGS_OF(REMOVED), flag->name);
        if (!instead || (numbered && !removed))
            continue;
        const char *text = ll_format(arena, "SGLang 1.0 and later exit on --%s; there, %s.%s", flag->name, instead,
                                     removed ? "" : " Give --runtime sglang@VERSION to say which release runs.");
        LL_PUSH(arena, *warnings, (ll_warning){"flag-absent", text, .would_refuse = removed});
    }
}
