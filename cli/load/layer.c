#include "cli/load/commands.h"
#include "cli/load/cut_down.h"
#include "cli/mint/scope.h"
#include "cli/mint/with_kernels.h"

/* The two ways of loading share one command, and neither may pass over a flag of the other's. */
static ll_status check_flags(const ll_call *call)
{
    static const char *const ours[] = {"layer", "max-bytes", "gpu"};
    static const char *const engines[] = {"python", "image-config", "image-manifest", "env"};
    const bool engine = ll_call_flag(call, "engine") != NULL;
    for (size_t i = 0; engine && i < LL_COUNT(ours); i++)
        if (ll_call_flag(call, ours[i]))
            return ll_fail(LL_EUSAGE, "--%s does not go with --engine", ours[i]);
    for (size_t i = 0; !engine && i < LL_COUNT(engines); i++)
        if (ll_call_flag(call, engines[i]))
            return ll_fail(LL_EUSAGE, "--%s goes only with --engine", engines[i]);
    if (!engine && call->engine_flags.count)
        return ll_fail(LL_EUSAGE, "--%s is not a flag of this command; vLLM's flags go only with --engine",
                       call->engine_flags.items[0].name);
    if (!engine && call->rest.count)
        return ll_fail(LL_EUSAGE, "the words after -- go only with --engine");
    return engine || call->operands.count ? LL_OK : ll_fail(LL_EUSAGE, "layer needs a MODEL");
}

static ll_status run(ll_call *call)
{
    LL_TRY(check_flags(call));
    return ll_call_flag(call, "engine") ? ll_layer_through_engine(call) : ll_layer_through_kernels(call);
}

const ll_command ll_layer_command = {
    .name = "layer",
    .usage = "MODEL [--layer N] [--max-bytes SIZE]\nMODEL --engine [vLLM's own flags]",
    .summary = "load one layer onto a GPU, run it in its stored format, and check the numbers",
    .about =
        "Reads one layer's routed experts, or its dense MLP, from a folder or by range from the Hub. Loadline's own\n"
        "kernels run it, so the result never changes a verdict. With --engine, your runtime loads the model up to its\n"
        "first expert layer instead, which shows whether it has a working kernel for the experts.",
    .flags =
        (const ll_flag[]){{"layer", "N", "the decoder layer (default: the smallest with experts, else the smallest)"},
                          {"max-bytes", "SIZE", "read no more weights than this, such as 6GiB (default: 16GiB)"},
                          {"timeout", "TIME", "give up after this long, as in 45s (default: 15m; with --engine, 30m)"},
                          LL_GPU_FLAG,
                          {"engine", NULL, "run the layer through the runtime, not through Loadline's kernels"},
                          LL_RUNTIME_FLAGS,
                          {"env", "NAME=VALUE", "with --engine, a variable for the engine; may be repeated"},
                          {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
