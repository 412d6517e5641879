#include "core/records/import.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/record.h"

enum {
    MOST_PRINTED = 40
};

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_import_receipt receipt;
    ll_records records = {0};
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_import(&receipt, &session, &call->operands));
    for (size_t i = 0; i < receipt.first.count && (call->json || receipt.records <= MOST_PRINTED); i++) {
        ll_record record;
        LL_TRY(ll_ledger_get(&record, call->arena, session.ledger, &receipt.first.items[i]));
        LL_PUSH(call->arena, records, record);
    }
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so so so}", "added", ll_json_integer(receipt.added), "read",
                                                  ll_json_integer(receipt.records), "skipped_lines",
                                                  ll_json_integer(receipt.skipped), "records",
                                                  ll_records_json(&session, &records)));
    ll_buffer_printf(&call->out, "Imported %s; %zu were there already.",
                     ll_plural(call->arena, receipt.added, "record"), receipt.records - receipt.added);
    if (receipt.skipped)
        ll_buffer_printf(&call->out, " Skipped %s of another kind.", ll_plural(call->arena, receipt.skipped, "line"));
    ll_buffer_puts(&call->out, records.count ? "\n\n" : "\n");
    if (records.count)
        ll_records_print(&call->out, &session, &records);
    return LL_OK;
}

const ll_command ll_import_command = {
    .name = "import",
    .usage = "FILE...",
    .summary = "add a file of signed records, such as a measured launch, to the ledger",
    .about =
        "Takes in .intoto.jsonl bundles, all whole or none at all; - is standard input. Each record must be signed\n"
        "by one of your own keys, or by a key that loadline.yaml trusts in the role that its kind needs. For any "
        "other\n"
        "key it prints the line that would trust it.",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
