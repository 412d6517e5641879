#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/printed_rows.h"
#include "cli/views/judging.h"
#include "cli/views/launch.h"
#include "cli/views/unjudged.h"
#include "core/decision.h"

static ll_status print_nothing_to_judge(ll_call *call, const ll_judging *job)
{
    json_t *verdict = NULL;
    LL_TRY(ll_judging_json(&verdict, job));
    if (call->json)
        return ll_call_print_json(call, json_incref(verdict));
    ll_buffer_printf(&call->out,
                     "NOTHING TO CHECK: no deployment was found\n"
                     "Nothing here %sstarts an engine, asks for a GPU or is of a kind that serves models.\n"
                     "That is never a pass. If an image starts vLLM by itself, annotate it with loadline/entrypoint.\n",
                     job->skipped.count ? "that is not skipped " : "");
    ll_skipped_print(&call->out, &job->skipped);
    return LL_OK;
}

static ll_status print_recorded(ll_call *call, const ll_judging *job, const ll_digest *decision)
{
    json_t *verdict = NULL;
    if (!call->json) {
        ll_judging_print(&call->out, job, ll_flag_detail(call));
        ll_buffer_printf(&call->out, "\nRecorded. `loadline replay %.12s` reaches this decision again.\n",
                         decision->hex);
        return LL_OK;
    }
    LL_TRY(ll_judging_json(&verdict, job));
    return ll_call_print_json(call, ll_json_put(json_incref(verdict), "decision", ll_json_digest(decision)));
}

static ll_status run(ll_call *call)
{
    ll_check_request request = ll_flag_check_request(call);
    bool recording = ll_call_flag(call, "record");
    ll_judging job;
    ll_printed_rows printed;
    ll_digest decision;
    size_t fail_on = LL_FAIL_ON_UNADMITTED;
    LL_TRY(ll_flag_choice(&fail_on, call, "fail-on", ll_fail_on_names, LL_COUNT(ll_fail_on_names)));
    if (recording && ll_call_flag(call, "evidence") && !ll_call_flag(call, "ledger"))
        return ll_fail(LL_EUSAGE, "with --evidence there is no ledger to keep the decision; name one with --ledger");
    LL_TRY(ll_judging_read(&job, call->arena, &request));
    if (!ll_judging_row_count(&job)) {
        LL_TRY(ll_judging_gate(&call->exit_code, &job, (ll_fail_on)fail_on));
        return print_nothing_to_judge(call, &job);
    }
    LL_TRY(recording ? LL_OK : ll_printed_rows_attach(&printed, &job, call));
    LL_TRY(ll_judging_resolve(&job));
    LL_TRY(recording ? ll_decision_make(&decision, &job) : ll_judging_fold(&job));
    LL_TRY(ll_judging_gate(&call->exit_code, &job, (ll_fail_on)fail_on));
    if (job.cases.count == 1 && job.cases.items[0].row.launches.count)
        ll_note_own_variables(call->arena, &job.cases.items[0].row);
    LL_TRY(recording ? print_recorded(call, &job, &decision) : ll_printed_rows_finish(&printed));
    if (!call->json && fail_on != LL_FAIL_ON_UNADMITTED)
        ll_buffer_printf(&call->out, "The gate %s (--fail-on %s).\n", call->exit_code ? "failed" : "passed",
                         ll_fail_on_names[fail_on]);
    return LL_OK;
}

const ll_command ll_check_command = {
    .name = "check",
    .usage = "MODEL --on TOPOLOGY [--runtime R] [vLLM's own flags]\n--on TOPOLOGY -- vllm serve MODEL ...\n--file FILE",
    .summary = "say whether a deployment will start, how much it will hold, and what to change",
    .about =
        "Runs the engine's start-up checks and works out the memory per GPU, without a GPU. MODEL is a Hugging Face "
        "id\n"
        "with an optional @revision, a folder, a `.safetensors` or `.gguf` file, or a name in the ledger. Only its\n"
        "config and its tensors' headers are read. With no parallel flag, tp is the number of GPUs, except in a "
        "pasted\n"
        "command, where it is 1.\n"
        "\n"
        "    loadline check Qwen/Qwen3-32B --on 2xh100 --runtime vllm@0.19.0\n"
        "    loadline check --on 2x4090 -- vllm serve Qwen/Qwen3-14B -tp 2\n"
        "    loadline check --file manifests/ --on h200 --trust-tags --fail-on risk\n"
        "\n"
        "The exit code is the verdict, and with several deployments the worst one:\n"
        "     0  admitted: a recorded launch of this very deployment served a request\n"
        "    10  calibration-required: no error is certain; no launch has verified it\n"
        "    11  modeling-required: a model, runtime, GPU or file is not understood\n"
        "    20  measured-incompatible: a recorded test of it failed\n"
        "    21  refused-structurally: it cannot start\n"
        "\n"
        "So a deployment that is likely to start exits 10; with --fail-on risk it exits 0. 1 is an error, 2 is wrong\n"
        "usage, and 3 means that the files hold no deployment.",
    .flags =
        (const ll_flag[]){LL_JUDGING_FLAGS,
                          {"record", NULL, "store the decision with its evidence and policy, for `loadline replay`"},
                          LL_VERBOSE_FLAG,
                          {"fail-on", "unadmitted|risk|refusal",
                           "what fails: all that no launch has verified (the default); all that is not likely to "
                           "start; or only errors that were found, whatever the estimate of memory says"},
                          {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
