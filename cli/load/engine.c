#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/load/attempt.h"
#include "cli/load/commands.h"
#include "cli/load/launch_view.h"
#include "probes/checkpoint/hub_cache.h"
#include "probes/mint/holdings.h"
#include "probes/mint/launch_inputs.h"

#include <string.h>

/* Either would have the engine load another copy than the one that we hash. */
static ll_status check_download(const ll_options *options)
{
    if (ll_settings_get(&options->given, "download-dir"))
        return ll_fail(
            LL_EUSAGE,
            "--download-dir separates the weights from their config; set HF_HUB_CACHE to that folder instead");
    LL_EACH (variable, options->env)
        if (ll_ends_with(variable->name, "_USE_MODELSCOPE") && *variable->value && strchr("1tT", *variable->value))
            return ll_fail(LL_EUSAGE, "with %s, download the model first and give its folder", variable->name);
    return LL_OK;
}

static ll_status find_weights(ll_weights *out, ll_engine_job *job)
{
    const ll_options *options = &job->options;
    if (!options->model)
        return ll_fail(LL_EUSAGE, "the engine's command names no model; give one, as in: -- vllm serve MODEL");
    if (!ll_servers[job->launch.server].package) { /* so it does not use the Hub's cache */
        bool downloads = ll_settings_get(&options->given, "hf-repo") || ll_settings_get(&options->given, "model-url");
        *out = (ll_weights){.path = downloads ? NULL : options->model};
        return LL_OK;
    }
    const char *format = ll_settings_get(&options->given, "load-format");
    if (format && ll_matches_any(job->call->arena, format, "pt npcache tensorizer remote* modelexpress"))
        return ll_fail(LL_EUSAGE, "--load-format %s reads other weights than the safetensors, which alone are hashed",
                       format);
    LL_TRY(ll_weights_find(out, job->call->arena, options->model, options->revision));
    if (out->repository && !ll_equal(out->repository, options->model))
        return ll_fail(LL_EUSAGE, "the engine takes its model as %s, and a revision by --revision", out->repository);
    return out->repository ? check_download(options) : LL_OK;
}

/* vLLM replaces a Hub id with its snapshot's path when it is offline. */
static bool is_our_model(ll_arena *arena, const char *loaded, const ll_engine_job *job, const ll_weights *weights)
{
    const char *repository = NULL, *commit = NULL;
    if (ll_servers[job->launch.server].package && ll_equal(loaded, job->options.model))
        return true;
    ll_cache_identify(&repository, &commit, arena, loaded);
    if (weights->repository && ll_equal(repository, weights->repository))
        return !weights->commit || ll_equal(commit, weights->commit);
    return weights->path && ll_is_same_file(arena, loaded, weights->path);
}

/* By the engine's own account: its server's, or its log's. */
static ll_status confirm_model(const ll_engine_job *job, const ll_weights *weights, const ll_attempt *attempt)
{
    bool native = !ll_servers[job->launch.server].package; /* its log also names the files of other models */
    const char *accounts[] = {attempt->interview.model_path, native ? NULL : attempt->run.model};
    for (size_t i = 0; i < LL_COUNT(accounts); i++)
        if (accounts[i] && !is_our_model(job->call->arena, accounts[i], job, weights))
            return ll_fail(LL_ERROR, "it loaded %s, and not %s", accounts[i], job->options.model);
    if (job->launch.form == LL_LAUNCH_SERVED && !accounts[0] && !accounts[1])
        return ll_fail(LL_ERROR, "it served, but neither its server nor its log says which model it loaded");
    return LL_OK;
}

/* Mending one that was not hashed would not lift the failure. */
static void excuse_other_models(ll_launch *launch, ll_arena *arena)
{
    LL_EACH (input, launch->inputs)
        if (launch->form == LL_LAUNCH_FAILED && input->use == LL_USE_WEIGHTS && input->state == LL_INPUT_UNREAD)
            ll_launch_give_up(launch, "other-model",
                              ll_format(arena, "the fault may lie with %s, which could not be read: %s", input->name,
                                        launch->failure.detail));
}

/* The hashing is waited for only where the launch could decide something. */
static void confirm_subject(ll_engine_job *job, ll_weights *weights, const ll_attempt *attempt)
{
    ll_arena *arena = job->call->arena;
    ll_launch *launch = &job->launch;
    if (launch->form == LL_LAUNCH_INCONCLUSIVE)
        return;
    if (!weights->path && !weights->repository)
        weights->path = attempt->interview.model_path;
    if (confirm_model(job, weights, attempt) != LL_OK ||
        ll_weights_confirm(launch, arena, weights, attempt->over_at) != LL_OK ||
        ll_launch_inputs_confirm(launch, arena, weights, attempt->over_at) != LL_OK)
        ll_launch_give_up(launch, "checkpoint-unknown", ll_format(arena, "%s", ll_error()));
    excuse_other_models(launch, arena);
}

static ll_status run(ll_call *call)
{
    ll_engine_job job;
    ll_weights weights;
    ll_attempt attempt;
    ll_strings asked = {0};
    if (call->operands.count)
        return ll_fail(LL_EUSAGE, "the engine's command goes after --, as in: engine -- vllm serve MODEL");
    LL_TRY(ll_job_begin(&job, call, "engine"));
    LL_TRY(ll_job_take_command(&job, &call->rest));
    LL_TRY(ll_job_read_command(&job));
    LL_TRY(ll_attempt_check(&job));
    LL_TRY(find_weights(&weights, &job));
    LL_EACH (word, job.process.command)
        LL_PUSH(call->arena, asked, *word);
    if (weights.commit && !ll_equal(weights.commit, job.options.revision)) {
        LL_PUSH(call->arena, asked, "--revision");
        LL_PUSH(call->arena, asked, weights.commit);
    }
    ll_job_pin(&job, weights.commit);
    ll_print_notice("hashing the runtime; the checkpoint is hashed while the engine starts");
    LL_TRY(ll_job_identify(&job, NULL));
    LL_TRY(ll_job_hash_inputs(&job, &weights));
    LL_TRY(ll_attempt_make(&attempt, &job));
    confirm_subject(&job, &weights, &attempt);
    if (job.launch.form == LL_LAUNCH_SERVED) {
        ll_holdings_read(&job.launch, call->arena, &attempt.interview, &attempt.run);
        LL_TRY(ll_launch_excuse_short_context(&job));
    }
    return ll_launch_finish(&job, &asked);
}

const ll_command ll_engine_command = {
    .name = "engine",
    .usage = "[--timeout TIME] [--run ID] -- [NAME=VALUE ...] vllm serve MODEL [FLAGS]",
    .summary = "launch an engine once, send one request, and record what happened",
    .about =
        "Hashes the checkpoint and the runtime, starts the command on loopback, sends one request and stops it. The\n"
        "command is vLLM's, SGLang's or llama-server's; in a container, run this inside it. The exit code is 0 if it\n"
        "served, 20 if the deployment is at fault, and 10 if something else stopped it, such as a busy GPU.",
    .flags = (const ll_flag[]){{"run", "ID", "joins this to the `rank` bundles of other hosts (default: a random one)"},
                               LL_JOB_FLAGS,
                               {0}},
    .most_operands = SIZE_MAX, /* so that a forgotten -- can be named */
    .takes_rest = true,
    .run = run,
};
