#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/load/attempt.h"
#include "cli/load/commands.h"
#include "cli/load/launch_view.h"
#include "cli/mint/scope.h"
#include "probes/mint/launch_inputs.h"

static bool starts_ray(const ll_engine_job *job)
{
    return job->process.command.count && ll_equal(ll_path_name(job->process.command.items[0]), "ray");
}

static ll_status read_worker(ll_engine_job *job)
{
    const ll_call *call = job->call;
    if (call->rest.count && ll_call_flag(call, "python"))
        return ll_fail(LL_EUSAGE, "give --python or a command after --, not both");
    if (call->rest.count)
        LL_TRY(ll_job_take_command(job, &call->rest));
    if (starts_ray(job) && !ll_strings_have(&job->process.command, "--block"))
        return ll_fail(LL_EUSAGE, "without --block, ray ends at once and its node is stopped with it");
    if (!call->rest.count || starts_ray(job))
        return ll_job_set_options(job, &(ll_settings){0});
    LL_TRY(ll_job_read_command(job));
    job->launch.tp = ll_or(job->options.tp, 1);
    job->launch.pp = ll_or(job->options.pp, 1);
    job->launch.dp = ll_or(job->options.dp, 1);
    return LL_OK;
}

static ll_status find_weights(ll_weights *out, ll_engine_job *job)
{
    const ll_call *call = job->call;
    const char *named = call->operands.count ? call->operands.items[0] : NULL;
    *out = (ll_weights){0};
    if (named && job->launch.model && !ll_equal(named, job->launch.model))
        return ll_fail(LL_EUSAGE, "the worker's command loads %s, not %s", job->launch.model, named);
    job->launch.model = named ? named : job->launch.model;
    if (!job->launch.model)
        return LL_OK;
    LL_TRY(ll_weights_find(out, call->arena, job->launch.model, job->options.revision));
    if (job->options.model)
        ll_job_pin(job, out->commit);
    return ll_job_hash_inputs(job, out);
}

/* A worker outlives its use, and ends however its head leaves it: only one that failed before loading took no part. */
static ll_status supervise(ll_engine_run *run, ll_engine_job *job)
{
    ll_supervisor *supervisor = NULL;
    LL_TRY(ll_job_start(&supervisor, job));
    ll_watch state = ll_supervisor_wait(supervisor, UINT64_MAX, -1, 0);
    LL_TRY(ll_job_stop(run, job, supervisor));
    if (run->stage < LL_STAGE_LOADED && (state == LL_WATCH_ENDED || run->failure.kind != LL_FAILURE_NONE))
        ll_launch_explain(job, LL_WATCH_ENDED, run);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_engine_job job;
    ll_weights weights;
    ll_engine_run logged = {0};
    ll_launch *launch = &job.launch;
    if (!ll_call_flag(call, "run"))
        return ll_fail(LL_EUSAGE, "rank needs --run ID, as `%s engine` has it on the first host", call->program);
    LL_TRY(ll_job_begin(&job, call, "rank"));
    LL_TRY(read_worker(&job));
    LL_TRY(find_weights(&weights, &job));
    ll_strings python = ll_probe_python(call);
    LL_TRY(ll_job_identify(&job, call->rest.count ? NULL : &python));
    launch->form = LL_LAUNCH_WORKER;
    LL_TRY(call->rest.count ? supervise(&logged, &job) : ll_job_survey(&job.gpus.before, &job));
    launch->driver = job.gpus.before.driver;
    if (launch->form != LL_LAUNCH_WORKER)
        return ll_launch_finish(&job, NULL);
    /* Where no command says how many ranks are here, Ray has one for each GPU. */
    if (ll_occupancy_devices(launch, call->arena, &job.gpus, &logged, job.target,
                             launch->tp ? ll_job_ranks_here(&job) : UINT64_MAX) != LL_OK)
        ll_launch_give_up(launch, "device-unknown", ll_format(call->arena, "%s", ll_error()));
    else if (launch->model && (ll_weights_confirm(launch, call->arena, &weights, ll_now()) != LL_OK ||
                               ll_launch_inputs_confirm(launch, call->arena, &weights, ll_now()) != LL_OK))
        ll_launch_give_up(launch, "checkpoint-unknown", ll_format(call->arena, "%s", ll_error()));
    return ll_launch_finish(&job, NULL);
}

const ll_command ll_rank_command = {
    .name = "rank",
    .usage = "--run ID [MODEL] [--python PATH]\n--run ID [MODEL] -- WORKER COMMAND",
    .summary = "record another host's part in a launch",
    .about =
        "Run it on each host but the one with `loadline-load engine`. It records the runtime, the devices and, with a\n"
        "MODEL, this host's copy of it. A command, such as `vllm serve ... --headless` or `ray start --block ...`, is\n"
        "supervised until it ends, the time limit passes or you press Ctrl-C.",
    .flags = (const ll_flag[]){{"run", "ID", "the run's name, as `engine` has it"},
                               {"python", "PATH", "the runtime's Python, where there is no command (default: python3)"},
                               LL_JOB_FLAGS,
                               {0}},
    .most_operands = 1,
    .takes_rest = true,
    .run = run,
};
