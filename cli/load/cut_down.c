#include "cli/load/cut_down.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/load/attempt.h"
#include "cli/load/first_layers.h"
#include "cli/load/launch_view.h"
#include "cli/mint/model.h"
#include "cli/mint/scope.h"
#include "deploy/engine_flags.h"
#include "probes/mint/executable.h"
#include "probes/mint/weights.h"
#include "rules/engine/vllm/vllm.h"
#include "rules/rulebook.h"
#include "rules/scope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What we set ourselves, and what makes no sense for a few layers. None of it bears on the experts' kernel. */
static const char REPLACED[] = "model revision hf-overrides* load-format max-model-len enforce-eager config "
                               "pipeline-parallel-size speculative-* max-num-seqs";

static ll_status read_config(ll_config *out, ll_arena *arena, const ll_weights *weights, json_t *overrides)
{
    ll_source source;
    ll_model_configs configs;
    LL_TRY(ll_weights_open(&source, arena, weights));
    LL_TRY(ll_model_configs_take(&configs, arena, &source, overrides));
    *out = configs.config;
    return LL_OK;
}

static ll_status add_user_flags(ll_engine_job *job)
{
    ll_buffer text = {.arena = job->call->arena};
    ll_strings words = {0};
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_EACH (flag, job->options.given)
        if (!ll_matches_any(text.arena, flag->name, REPLACED))
            ll_write_flag(&text, rulebook->profiles, flag);
    LL_TRY(ll_shell_split(&words, text.arena, ll_buffer_text(&text)));
    LL_EACH (word, words)
        LL_PUSH(text.arena, job->process.command, *word);
    return LL_OK;
}

/* Most loaders fail on a tensor of a layer that was cut. Random weights need no loader, and no download either. */
static ll_status compose(ll_engine_job *job, const char *python, const ll_weights *weights, const json_t *overrides)
{
    ll_arena *arena = job->call->arena;
    ll_strings *command = &job->process.command, unused;
    bool has_cli = ll_exists(ll_path_join(arena, job->package, "entrypoints/cli/main.py"));
    LL_TRY(ll_executable_find(&python, arena, python));
    LL_PUSH(arena, *command, python);
    LL_PUSH(arena, *command, "-m");
    LL_PUSH(arena, *command, has_cli ? "vllm.entrypoints.cli.main" : "vllm.entrypoints.openai.api_server");
    LL_PUSH(arena, *command, has_cli ? "serve" : "--model");
    LL_PUSH(arena, *command, weights->path ? weights->path : weights->repository);
    LL_TRY(ll_arena_status(arena));
    LL_TRY(ll_executable_python(&unused, arena, command));
    LL_TRY(add_user_flags(job));
    char *text = json_dumps(overrides, JSON_COMPACT);
    if (!text)
        return ll_fail_memory();
    ll_job_add_flag(job, "hf-overrides", ll_format(arena, "%s", text));
    free(text);
    if (weights->repository)
        ll_job_add_flag(job, "revision", weights->commit ? weights->commit : weights->revision);
    ll_job_add_flag(job, "load-format", "dummy");
    ll_job_add_flag(job, "max-model-len", "256");
    ll_job_add_flag(job, "max-num-seqs", "8");
    ll_job_add_flag(job, "enforce-eager", NULL);
    return LL_OK;
}

static bool blames_expert_kernel(const ll_run_failure *failure)
{
    switch (failure->kind) {
    case LL_FAILURE_NO_KERNEL:
    case LL_FAILURE_QUANTIZATION:
    case LL_FAILURE_CAPABILITY:
    case LL_FAILURE_BLOCK_ALIGNMENT:
    case LL_FAILURE_UNSUPPORTED:
        return strstr(failure->text, "MoE") || strstr(failure->text, "fused_moe");
    default:
        return false;
    }
}

static void answer(ll_engine_job *job, ll_reading reading, const ll_engine_run *run, uint64_t layers)
{
    ll_arena *arena = job->call->arena;
    ll_launch *launch = &job->launch;
    if (launch->form == LL_LAUNCH_INCONCLUSIVE)
        return;
    if (launch->form == LL_LAUNCH_FAILED && !blames_expert_kernel(&run->failure)) {
        ll_launch_give_up(
            launch, launch->failure.kind,
            ll_format(arena, "cut down, it failed, but not plainly in the experts' kernel: %s", run->failure.text));
        return;
    }
    LL_EACH (device, launch->devices) {
        if (device->capability != launch->devices.items[0].capability) {
            ll_launch_give_up(launch, "device-unknown",
                              "its GPUs differ; choose identical ones with CUDA_VISIBLE_DEVICES");
            return;
        }
    }
    reading.outcome = launch->form == LL_LAUNCH_SERVED ? LL_YES : LL_NO;
    reading.detail =
        reading.outcome == LL_NO
            ? run->failure.text
            : ll_format(arena, "served a request through %s of random weights%s%s", ll_plural(arena, layers, "layer"),
                        run->expert_backend ? ", on " : "", run->expert_backend ? run->expert_backend : "");
    reading.runtime = launch->runtime.digests;
    reading.vendor = launch->devices.items[0].vendor;
    reading.capability = launch->devices.items[0].capability;
    launch->form = LL_LAUNCH_CUT_DOWN;
    launch->reading = reading;
}

/* The scope is that of the whole model, as `check` asks about it. */
static ll_status pose_question(ll_reading *out, ll_arena *arena, const ll_config *config, const ll_options *options)
{
    ll_split_sizes split;
    LL_TRY(ll_split_resolve(&split, options, 1));
    split.pp = 1;
    if (!ll_split_ranks(&split))
        return ll_fail(LL_EUSAGE, "with %s there is no GPU to start on", ll_split_text(arena, &split));
    ll_quant quant = ll_quant_read(arena, config);
    *out = (ll_reading){
        .question = LL_Q_EXPERT_KERNEL_PATH,
        .of = ll_format(arena, "%s, %s", ll_quant_format_name(arena, &quant.experts), ll_split_text(arena, &split))};
    return ll_scope_of(&out->scope, arena, out->question, config, options, &split);
}

ll_status ll_layer_through_engine(ll_call *call)
{
    ll_engine_job job;
    ll_weights weights;
    ll_config config;
    ll_reading reading;
    ll_first_layers cut;
    ll_attempt attempt;
    ll_strings variables = ll_call_flags(call, "env"), python = ll_probe_python(call);
    if (!call->operands.count || call->rest.count)
        return ll_fail(LL_EUSAGE, "--engine takes a MODEL and vLLM's own flags, and no command after --");
    const char *model = call->operands.items[0];
    LL_TRY(ll_job_begin(&job, call, "layer"));
    LL_EACH (assignment, variables)
        LL_TRY(ll_job_set_variable(call->arena, *assignment));
    LL_TRY(ll_job_set_options(&job, &call->engine_flags));
    LL_TRY(ll_attempt_check(&job));
    job.launch.model = model;
    job.options.pp = ll_some(1);
    LL_TRY(ll_weights_find(&weights, call->arena, model, job.options.revision));
    LL_TRY_IN(read_config(&config, call->arena, &weights, job.options.hf_overrides), "%s", model);
    LL_TRY_IN(ll_first_layers_choose(&cut, call->arena, &config, job.options.hf_overrides), "%s", model);
    LL_TRY(pose_question(&reading, call->arena, &config, &job.options));
    ll_print_notice(
        ll_format(call->arena, "hashing the runtime, to start it with %s", ll_plural(call->arena, cut.count, "layer")));
    LL_TRY(ll_job_identify(&job, &python));
    LL_TRY(compose(&job, python.items[0], &weights, cut.overrides));
    LL_TRY(ll_attempt_make(&attempt, &job));
    answer(&job, reading, &attempt.run, cut.count);
    return ll_launch_finish(&job, NULL);
}
