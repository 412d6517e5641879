#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/records/retracting.h"

static ll_status run(ll_call *call)
{
    const char *key = ll_call_flag(call, "key"), *producer = ll_call_flag(call, "producer"), *reason = NULL;
    ll_retract_scope scope = key ? LL_RETRACT_KEY : producer ? LL_RETRACT_PRODUCER : LL_RETRACT_RECORD;
    ll_session session;
    ll_retract_receipt done;
    if (call->operands.count + ll_call_flags(call, "key").count + ll_call_flags(call, "producer").count != 1)
        return ll_fail(LL_EUSAGE, "retract takes one ID, one --key or one --producer");
    LL_TRY(ll_flag_text(&reason, call, "reason"));
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_retract(&done, &session, scope, key ? key : producer ? producer : call->operands.items[0], reason));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss so}", "id", done.record.id.hex, "retracts",
                                                  done.record.subject.hex, "records", ll_json_integer(done.covered)));
    ll_buffer_printf(&call->out, "Retracted %s", done.what);
    if (scope != LL_RETRACT_RECORD)
        ll_buffer_printf(&call->out, ": %s here so far", ll_plural(call->arena, done.covered, "record"));
    ll_buffer_puts(&call->out, ". It stays in the ledger, and no longer counts.\n");
    return LL_OK;
}

const ll_command ll_retract_command = {
    .name = "retract",
    .usage = "ID [--reason TEXT]\n--key KEY\n--producer PROGRAM@VERSION",
    .summary = "withdraw a wrong record, so that it no longer counts",
    .about =
        "Withdraws one record, all that a key signed, or all that a version of one of our programs made. ID is at\n"
        "least the first digits of a record's id. What is retracted stays in the ledger, and `explain` shows it.\n\n"
        "It takes the record's signer or a maintainer, and cannot be undone.",
    .flags = (const ll_flag[]){{"key", "KEY", "all that this key signed, by its name in the policy or its public key"},
                               {"producer", "PROGRAM@VERSION", "all that this version made"},
                               LL_REASON_FLAG,
                               {0}},
    .most_operands = 1,
    .run = run,
};
