#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/diagnosis.h"

static ll_status record(ll_digest *id, ll_call *call, const ll_log_file *file, const ll_overrides *given)
{
    ll_session session;
    ll_logged_starts entries;
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(
        ll_run_reports_add(&entries, &session, file,
                           (ll_run_report){.model = given->model, .topology = given->on, .runtime = given->runtime}));
    *id = entries.items[entries.count - 1].id;
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_overrides given = {.command = call->rest};
    bool recording = ll_call_flag(call, "record");
    ll_log_file file;
    ll_diagnosis diagnosis;
    ll_digest id;
    LL_TRY(ll_flag_text(&given.model, call, "model"));
    LL_TRY(ll_flag_text(&given.on, call, "on"));
    LL_TRY(ll_flag_text(&given.runtime, call, "runtime"));
    LL_TRY(ll_log_file_read(&file, call->arena, call->operands.items[0]));
    LL_TRY(ll_diagnose(&diagnosis, call->arena, &file, &given));
    LL_TRY(recording ? record(&id, call, &file, &given) : LL_OK);
    if (call->json)
        return ll_call_print_json(call, ll_json_put(ll_diagnosis_json(call->arena, &diagnosis), "record",
                                                    recording ? ll_json_digest(&id) : json_null()));
    ll_diagnosis_print(&call->out, &diagnosis);
    if (recording)
        ll_buffer_printf(&call->out, "\nThe log is recorded in the ledger as %.12s.\n", id.hex);
    return LL_OK;
}

const ll_command ll_why_command = {
    .name = "why",
    .usage = "LOG [--on TOPOLOGY] [--model MODEL] [-- vllm serve MODEL ...]",
    .summary = "why a launch failed, from its log, and the corrected command",
    .about =
        "Finds the first real error in a log of vLLM, SGLang or llama.cpp's server, and says what to change. It\n"
        "takes the model, the flags and the release from the log; - is standard input. If the GPU is known and the\n"
        "model is at hand, the corrected command is checked too. Give your own command after -- to have that one\n"
        "corrected.\n\n"
        "    kubectl logs deploy/llm --previous | loadline why - --on h100-80gb\n\n"
        "It stores nothing without --record, and exits 0 whenever it could read the log.",
    .flags = (const ll_flag[]){{"on", "TOPOLOGY", "the GPUs that it ran on, which few logs name"},
                               {"model", "MODEL", "where the model is on this machine, or its Hub id"},
                               {"runtime", "R", "vllm@VERSION, where the log has no version"},
                               {"record", NULL, "also store the log in the ledger, as `add log` does"},
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .takes_rest = true,
    .run = run,
    .guesses = "log logs diagnose debug doctor *.log",
};
