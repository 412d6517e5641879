#include "rules/screen.h"

ll_status ll_screen_take(ll_screen *out, uint64_t artifact, ll_maybe payload, uint64_t ranks, ll_interval capacity,
                         ll_ratio utilization)
{
    bool undefined = false;
    *out = (ll_screen){.artifact_per_rank = ll_div_up(&undefined, artifact, ranks),
                       .budget = ll_scale_down(&undefined, capacity.low, utilization)};
    if (payload.known)
        out->payload_per_rank = ll_some(ll_div_up(&undefined, payload.value, ranks));
    if (ll_or(out->payload_per_rank, 0) > out->budget)
        out->advisory = LL_SCREEN_PAYLOAD_OVER;
    else if (out->artifact_per_rank > out->budget)
        out->advisory = LL_SCREEN_ARTIFACT_OVER;
    else
        out->pre_runtime_residual = ll_some(out->budget - out->artifact_per_rank);
    return ll_bytes_status(undefined, "the file size per GPU");
}

const char *ll_advisory_name(ll_advisory advisory)
{
    static const char *const names[] = {"within", "artifact-over", "payload-over"};
    return names[advisory];
}
