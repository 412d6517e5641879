#include "cli/views/plan.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/planning.h"

static ll_status run(ll_call *call)
{
    ll_plan_request request = {ll_flag_overrides(call), .at = ll_call_flag(call, "at"),
                               .session = ll_flag_session_options(call)};
    ll_planning job;
    const ll_plans *plans = &job.plans;
    LL_TRY(ll_flag_count(&request.concurrency, call, "concurrency", UINT32_MAX));
    LL_TRY(ll_flag_count(&request.per_host, call, "devices-per-host", LL_MOST_PLANNED_DEVICES));
    LL_TRY(ll_flag_count(&request.most_devices, call, "max-devices", LL_MOST_PLANNED_DEVICES));
    LL_TRY(ll_planning_run(&job, &call->exit_code, call->arena, &request));
    if (call->json)
        return ll_call_print_json(call, ll_plans_json(call->arena, plans));
    ll_plans_print(&call->out, plans);
    return LL_OK;
}

const ll_command ll_plan_command = {
    .name = "plan",
    .usage = "MODEL [--on DEVICE] [--max-model-len N] [--concurrency N] [vLLM's own flags]",
    .summary = "the smallest topologies likely to hold the load",
    .about =
        "Tries TP, PP and EP on one device or on the whole catalog, and lists the smallest topologies that no law\n"
        "refuses, each with its `vllm serve` line. The smallest that the forecast calls likely comes first: that is "
        "no\n"
        "promise. With no --runtime, the newest profiled release judges.\n\n"
        "With no plan it exits 21; 20 if a measurement rules one out, or 10 if the laws against them only advise.",
    .flags =
        (const ll_flag[]){
            {"on", "DEVICE", "one device; NxDEVICE, HOSTSxNxDEVICE or a probed host searches up to that topology"},
            {"concurrency", "N", "requests of the full context that the cache must hold at once (default: 1)"},
            {"devices-per-host", "N", "the devices that one host holds (default: 8, or 1 for unified memory)"},
            {"max-devices", "N", "the number of devices at which the search stops (default: 64)"},
            LL_RUNTIME_FLAG,
            LL_ASSUME_FLAG,
            LL_TRUST_TAGS_FLAG,
            LL_ENV_FLAG,
            LL_EVIDENCE_FLAG,
            LL_AT_FLAG,
            {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
