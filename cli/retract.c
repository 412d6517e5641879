#include "cli/commands.h"
#include "cli/session.h"

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_digest id;
    ll_record record, retraction;
    LL_TRY(ll_session_open(&session, call));
    LL_TRY(ll_ledger_complete_id(&id, call->arena, session.ledger, call->operands.items[0]));
    LL_TRY(ll_ledger_get(&record, call->arena, session.ledger, &id));
    if (record.kind == LL_KIND_RETRACTION)
        return ll_fail(LL_ERROR, "a retraction stands for good; observe or add the fact again instead");
    ll_draft draft = {LL_KIND_RETRACTION, ll_format(call->arena, "record %.12s", id.hex), id, NULL};
    LL_TRY(ll_ledger_begin(session.ledger));
    draft.fields = json_pack("{so*}", "reason", ll_json_text(ll_call_flag(call, "reason")));
    LL_TRY(ll_ledger_end(session.ledger, ll_session_record(&retraction, NULL, &session, draft)));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss}", "id", retraction.id.hex, "retracts", id.hex));
    ll_buffer_printf(&call->out, "Retracted %.12s, the %s about %s. It stays in the ledger, and no longer counts.\n",
                     id.hex, ll_kind_about(record.kind)->name, record.subject_name);
    return LL_OK;
}

const ll_command ll_retract_command = {
    .name = "retract",
    .usage = "ID [--reason TEXT]",
    .summary = "stop a record from counting, which is how a conflict ends",
    .flags = (const ll_flag[]){{"reason", "TEXT", "why, for whoever reads the ledger later"}, {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
