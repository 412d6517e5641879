#include "cli/views/gate.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/gate/recording.h"

#include <unistd.h>

/* As timeout(1) and the shells have them. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_LOST = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL = 128
};

static ll_status read_flags(ll_gate_recording *job, const ll_call *call)
{
    if (!call->rest.count)
        return ll_fail(LL_EUSAGE, "gate needs a command after --, as in: loadline gate --name unit -- make test");
    if (ll_equal(ll_call_flag(call, "out"), "-"))
        return ll_fail(LL_EUSAGE, "--out takes a plain file, since standard output is the command's");
    LL_TRY(ll_redact(&job->run.command, call->arena, ll_span_of(ll_gate_command_text(call->arena, &call->rest))));
    job->run.name = ll_call_flag(call, "name") ? ll_call_flag(call, "name") : job->run.command;
    job->run.fail_first = ll_call_flag(call, "fail-first");
    if (!ll_is_utf8(ll_span_of(job->run.name)))
        return ll_fail(LL_EUSAGE, "the gate's name is not UTF-8; give another with --name");
    return ll_flag_bundle(&job->bundle, call);
}

static int exit_code_of(const ll_gate_outcome *outcome)
{
    switch (outcome->ending.how) {
    case LL_GATE_EXITED:
        return (int)outcome->ending.code;
    case LL_GATE_SIGNALLED:
        return EXIT_SIGNAL + (int)outcome->ending.code;
    case LL_GATE_TIMED_OUT:
        return EXIT_TIMED_OUT;
    default:
        return outcome->interruption ? EXIT_SIGNAL + outcome->interruption : EXIT_LOST;
    }
}

static ll_status run(ll_call *call)
{
    ll_gate_recording job = {0};
    ll_gate_outcome outcome;
    ll_record record = {0};
    uint64_t seconds = 0;
    LL_TRY(ll_call_timeout(&seconds, call, 0, UINT32_MAX));
    LL_TRY(read_flags(&job, call));
    LL_TRY(ll_flag_session(&job.session, call));
    LL_TRY(ll_gate_begin(&job, ll_call_flag(call, "model")));
    ll_status status = ll_gate_child_run(&outcome, call->arena, &call->rest, seconds * 1000,
                                         call->json ? STDERR_FILENO : STDOUT_FILENO);
    if (status != LL_OK) {
        ll_print_notice(ll_format(call->arena, "%s; nothing was recorded", ll_error()));
        call->exit_code = status == LL_ENOTFOUND ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        return LL_OK;
    }
    if (ll_gate_end(&record, &job, &outcome) != LL_OK)
        return ll_wrap(LL_ERROR, "the command %s, but recording that failed",
                       ll_gate_ending_text(call->arena, outcome.ending));
    call->exit_code = exit_code_of(&outcome);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss sO}", "id", record.id.hex, "name", job.run.name, "run",
                                                  (json_t *)record.predicate));
    ll_buffer summary = {.arena = call->arena};
    ll_gate_run_print(&summary, &job.run, &record.id);
    ll_print_aside(ll_buffer_span(&summary)); /* standard output is the command's */
    return LL_OK;
}

const ll_command ll_gate_command = {
    .name = "gate",
    .usage = "[--name NAME] [--model PATH] [--timeout TIME] -- COMMAND",
    .summary = "run a test of your own, and record how it ended",
    .about =
        "Runs COMMAND and records its exit status, its output, the commit, the GPU and the model, so that a `witness`\n"
        "suite can require it. No verdict depends on it.\n"
        "\n"
        "It exits as the command did: 128 + N after signal N, 124 after the time limit, 125 if the status was lost, "
        "and\n"
        "126 or 127 if it could not be started. If the run cannot be recorded it exits 1.",
    .flags = (const ll_flag[]){{"name", "NAME", "what a witness calls this gate (default: the command)"},
                               {"model", "PATH", "the model file or checkpoint folder that the test reads"},
                               {"timeout", "TIME",
                                "stop the command after this long, as in 90, 90s, 30m or 2h (default: never)"},
                               {"fail-first", NULL, "this run is without the fix, to show that the test can fail"},
                               {"out", "FILE", "also write the run as a bundle, for --evidence or import"},
                               {0}},
    .takes_rest = true,
    .run = run,
};
