#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/records/scan_operand.h"
#include "rules/kernel_table.h"

/* A pin copies a measurement, never a pin or a compiler's figures, and only into a cell that the file can run in. */
static ll_status aim(ll_pin *pin, ll_arena *arena, const ll_evidence *evidence, const ll_scan *file, unsigned from)
{
    ll_cell source = ll_cell_judge(arena, evidence, &file->file, from, pin->made),
            target = ll_cell_judge(arena, evidence, &file->file, pin->capability, pin->made);
    const char *wanted = ll_capability_text(arena, pin->capability);
    if (source.state != LL_CELL_MEASURED)
        return ll_fail(LL_ERROR, "only a measured cell can be copied, and %s on %s is %s", file->name,
                       ll_capability_text(arena, from), ll_cell_state_name(source.state));
    if (target.state >= LL_CELL_MEASURED)
        return ll_fail(LL_ERROR, "%s has been measured on %s, so a pin would not count", file->name, wanted);
    if (!ll_targets_fitting(arena, &file->carried, pin->capability).count)
        return ll_fail(LL_ERROR, "%s has no code that can run on %s: it carries %s", file->name, wanted,
                       ll_targets_text(arena, &file->carried));
    if (target.state == LL_CELL_PINNED && target.pin->expires > pin->expires)
        return ll_fail(
            LL_ERROR,
            "a pin on %s holds until %s, so a shorter one would not count; `loadline retract %.12s` withdraws it",
            wanted, ll_time_text(arena, target.pin->expires), target.pin->record.hex);
    pin->name = file->name;
    pin->file = file->file;
    pin->from = source.scan->record;
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_pin pin = {.made = ll_now()};
    unsigned from = 0;
    ll_session session;
    ll_evidence evidence;
    const ll_scan *file = NULL;
    ll_record record;
    LL_TRY(ll_flags_need(call, "for from reason expires"));
    LL_TRY(ll_flag_capability(&pin.capability, call, "for"));
    LL_TRY(ll_flag_capability(&from, call, "from"));
    LL_TRY(ll_flag_text(&pin.reason, call, "reason"));
    LL_TRY(ll_flag_expiry(&pin.expires, call, pin.made));
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_scans_load(&evidence, &session));
    LL_TRY(ll_scan_operand(&file, call->arena, &evidence, call->operands.items[0]));
    LL_TRY(aim(&pin, call->arena, &evidence, file, from));
    LL_TRY(ll_ledger_begin(session.ledger));
    LL_TRY(ll_ledger_end(session.ledger, ll_session_record(&record, NULL, &session, ll_pin_draft(call->arena, &pin))));
    const char *wanted = ll_capability_text(call->arena, pin.capability),
               *expires = ll_time_text(call->arena, pin.expires);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss ss ss ss ss ss}", "id", record.id.hex, "strength",
                                                  ll_strength_name(LL_PINNED), "name", pin.name, "sha256", pin.file.hex,
                                                  "capability", wanted, "from", pin.from.hex, "expires", expires));
    ll_buffer_printf(&call->out, "Pinned %s@%.12s on %s to the figures of %s until %s (record %.12s).\n", pin.name,
                     pin.file.hex, wanted, ll_capability_text(call->arena, from), expires, record.id.hex);
    return LL_OK;
}

const ll_command ll_pin_command = {
    .name = "pin",
    .usage = "FILE --for CAPABILITY --from CAPABILITY --reason TEXT --expires WHEN",
    .summary = "borrow one GPU's kernel figures for another, until a date",
    .about = "Uses the kernel figures of one GPU for another. They are shown as pinned, never as measured, until the\n"
             "pin expires or a scan on such a GPU replaces them. It applies to this build of FILE alone.",
    .flags = (const ll_flag[]){{"for", "CAPABILITY", "the cell to fill, as in 12.1"},
                               {"from", "CAPABILITY", "the measured cell to copy"},
                               LL_REASON_FLAG,
                               LL_EXPIRES_FLAG,
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
