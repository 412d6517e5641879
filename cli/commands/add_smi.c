#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/smi.h"
#include "core/session.h"
#include "deploy/described_gpus.h"
#include "ledger/carriers.h"
#include "rules/rulebook.h"

static ll_status print(ll_call *call, const ll_smi_report *report, const ll_record *record, bool added)
{
    ll_arena *arena = call->arena;
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_rulebook_catalog(&catalog));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss sb ss ss? so}", "id", record->id.hex, "added", added, "strength",
                                                  ll_strength_name(LL_REPORTED), "driver", report->driver, "gpus",
                                                  ll_smi_gpus_json(arena, report)));
    ll_buffer_printf(
        &call->out, "%s %s as %.12s. It is shown as reported evidence, which never passes or fails a check.\n\n",
        added ? "Recorded" : "Already recorded", ll_plural(arena, report->gpus.count, "GPU"), record->id.hex);
    ll_smi_gpus_print(&call->out, report);
    const ll_smi_gpu *first = report->gpus.items;
    if (!first->device && !first->mig && !ll_catalog_find(catalog, first->name))
        ll_buffer_printf(&call->out, "\nTo check a model on it, give --on %s.\n", ll_shell_word(arena, first->name));
    return LL_OK;
}

static ll_status read_report(ll_smi_report *out, ll_carriers *kept, ll_arena *arena, const char *path)
{
    ll_span text;
    const char *redacted = NULL;
    LL_TRY(ll_file_read_text(&text, arena, path, 64 * LL_MIB));
    LL_TRY_IN(ll_smi_report_read(out, arena, text.data), "%s", path);
    LL_TRY(ll_redact(&redacted, arena, text)); /* the list of processes can hold their arguments */
    LL_TRY(ll_digest_of(&out->output, ll_span_of(redacted)));
    LL_PUSH(arena, *kept, (ll_carrier){out->output, ll_span_of(redacted)});
    return ll_arena_status(arena);
}

static ll_status run(ll_call *call)
{
    ll_smi_report report;
    ll_carriers kept = {0};
    ll_session session;
    ll_record record;
    bool added = false;
    LL_TRY(read_report(&report, &kept, call->arena, call->operands.items[0]));
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_ledger_begin(session.ledger));
    ll_status status = ll_carriers_put(call->arena, session.ledger, &kept);
    if (status == LL_OK)
        status = ll_session_record(&record, &added, &session, ll_smi_draft(call->arena, &report));
    status = ll_ledger_end(session.ledger, status);
    return status == LL_OK ? print(call, &report, &record, added) : status;
}

const ll_command ll_add_smi_command = {
    .name = "add smi",
    .usage = "FILE",
    .summary = "record saved nvidia-smi or amd-smi output, as reported",
    .about =
        "Reads the default table, -q, -q -x and --query-gpu CSV; - is standard input. nvidia-smi -q says most.\n"
        "For AMD GPUs, it reads amd-smi static --json.\n"
        "For a GB10, which prints no memory figure, put the output of `free` in the same file.\n"
        "--on can then name a GPU that the catalog lacks. To check without recording, give the file itself to --on.",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
