#include "cli/commands/commands.h"
#include "cli/decision.h"
#include "cli/flags.h"
#include "cli/views/launch.h"

static bool passes(const ll_row *row, bool only_refusals)
{
    return row->standing == LL_ADMITTED || ll_row_is_waived(row) ||
           (only_refusals && row->standing == LL_CALIBRATION_REQUIRED && !ll_row_is_advised_against(row));
}

static int exit_code_of(const ll_judging *job, bool only_refusals)
{
    LL_EACH (one, job->cases)
        if (!passes(&one->row, only_refusals))
            return ll_standing_exit_code(ll_judging_worst(job));
    return 0;
}

static ll_status run(ll_call *call)
{
    static const char *const thresholds[] = {"unadmitted", "refusal"};
    ll_judging job;
    json_t *verdict = NULL;
    size_t only_refusals = 0;
    LL_TRY(ll_flag_choice(&only_refusals, call, "fail-on", thresholds, LL_COUNT(thresholds)));
    ll_digest decision = {{0}};
    LL_TRY(ll_call_flag(call, "record") ? ll_decision_make(&decision, &job, call) : ll_judging_run(&job, call));
    call->exit_code = exit_code_of(&job, only_refusals);
    LL_TRY(call->exit_code ? LL_OK : ll_judging_audit(&job));
    if (job.cases.count == 1 && job.cases.items[0].row.launches.count)
        ll_note_own_variables(call->arena, &job.cases.items[0].row);
    if (!call->json) {
        ll_judging_print(&call->out, &job);
        if (ll_digest_is_set(&decision))
            ll_buffer_printf(&call->out, "\nRecorded. `loadline replay %.12s` reaches this decision again.\n",
                             decision.hex);
        return LL_OK;
    }
    LL_TRY(ll_judging_json(&verdict, &job));
    return ll_call_print_json(call, ll_digest_is_set(&decision)
                                        ? ll_json_put(json_incref(verdict), "decision", ll_json_digest(&decision))
                                        : json_incref(verdict));
}

const ll_command ll_check_command = {
    .name = "check",
    .usage = "MODEL --on TOPOLOGY [--runtime R] [vLLM's own flags]\n--on TOPOLOGY -- vllm serve MODEL ...\n--file FILE",
    .summary = "the standing of a deployment, with what would settle the rest",
    .about = "Says whether a checkpoint may be served on a topology, and how that is known. MODEL is a folder, a\n"
             "`.safetensors` or `.gguf` file, a Hub id with an optional @revision, or a name in the ledger. Only its "
             "config\n"
             "and headers are read. With no parallel flag, tp is the device count, except in a pasted command, where "
             "it is 1.\n\n"
             "Exit codes: 0 admitted, 10 calibration-required, 11 modeling-required, 20 measured-incompatible,\n"
             "21 refused-structurally; 1 is an error and 2 wrong usage. With several rows the worst decides.",
    .flags = (const ll_flag[]){LL_JUDGING_FLAGS,
                               {"record", NULL,
                                "store the decision, with its rules, policy and log heads, for `loadline replay`"},
                               {"fail-on", "unadmitted|refusal",
                                "what fails (default: unadmitted). With refusal, calibration-required exits 0, unless "
                                "an advisory law would refuse it"},
                               {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
