#include "cli/views/plan.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/planning.h"

/* The same request under another runtime. The exit code stays the first plan's. */
static ll_status compare(ll_call *call, const ll_plans *first, ll_plan_request request, const char *runtime)
{
    ll_planning job;
    int exit_code = 0;
    request.given.runtime = runtime;
    request.given.assume = NULL;
    LL_TRY_IN(ll_planning_run(&job, &exit_code, call->arena, &request), "--compare");
    if (call->json) {
        json_t *json = ll_plans_json(call->arena, first);
        if (json_object_set_new(json, "compared", ll_plans_json(call->arena, &job.plans)) == 0)
            return ll_call_print_json(call, json);
        json_decref(json);
        return ll_fail_memory();
    }
    ll_plans_print_pair(&call->out, first, &job.plans, request.given.on);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_plan_request request = {ll_flag_overrides(call), .at = ll_call_flag(call, "at"),
                               .session = ll_flag_session_options(call), .prices_path = ll_call_flag(call, "prices")};
    ll_planning job;
    const ll_plans *plans = &job.plans;
    LL_TRY(ll_flag_count(&request.concurrency, call, "concurrency", UINT32_MAX));
    LL_TRY(ll_flag_count(&request.per_host, call, "devices-per-host", LL_MOST_PLANNED_DEVICES));
    LL_TRY(ll_flag_count(&request.most_devices, call, "max-devices", LL_MOST_PLANNED_DEVICES));
    LL_TRY(ll_planning_run(&job, &call->exit_code, call->arena, &request));
    if (ll_call_flag(call, "compare"))
        return compare(call, plans, request, ll_call_flag(call, "compare"));
    if (call->json)
        return ll_call_print_json(call, ll_plans_json(call->arena, plans));
    ll_plans_print(&call->out, plans, request.given.on);
    return LL_OK;
}

const ll_command ll_plan_command = {
    .name = "plan",
    .usage = "MODEL [--on DEVICE] [--max-model-len N] [--concurrency N] [--prices FILE] [vLLM's own flags]",
    .summary = "which GPUs to run a model on, and the command for them",
    .about =
        "Finds the GPUs that are likely to hold the model and your requests, in counts that can be rented: 1, 2, 4\n"
        "or 8, then whole hosts. It prints the engine's command for the best one. Each plan is checked as `check`\n"
        "would check it, and is marked if it is not likely to start. Loadline does not estimate speed.\n\n"
        "With no plan it exits 21; 20 if a measurement rules one out, or 10 if the objections are only warnings.",
    .flags =
        (const ll_flag[]){
            {"on", "DEVICE", "one kind of GPU; or the most to use, as 4xh100, 2x8xh100, p5.48xlarge or a probed host"},
            {"concurrency", "N", "requests of the full context that the KV cache must hold at once (default: 1)"},
            {"prices", "FILE",
             "your prices per hour, per GPU or instance type, in CSV or YAML; the cheapest comes first"},
            {"devices-per-host", "N", "the GPUs in one host (default: 8 for most GPUs)"},
            {"max-devices", "N", "the number of GPUs at which the search stops (default: 64)"},
            LL_RUNTIME_FLAG,
            {"compare", "R", "a second runtime to plan for, as in sglang@1.0.1"},
            LL_ASSUME_FLAG,
            LL_TRUST_TAGS_FLAG,
            LL_DRIVER_FLAG,
            LL_ENV_FLAG,
            LL_AS_FLAG,
            LL_EVIDENCE_FLAG,
            LL_AT_FLAG,
            {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
