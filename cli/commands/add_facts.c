#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/record.h"
#include "core/records/facts.h"

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_facts_receipt receipt;
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_facts_add(&receipt, &session, call->operands.items[0]));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss so so}", "strength", ll_strength_name(LL_REPORTED), "added",
                                                  ll_json_integer(receipt.added), "records",
                                                  ll_records_json(&session, &receipt.records)));
    ll_buffer_printf(&call->out,
                     "Added %s; %zu were there already. They are shown as reported evidence, which never passes or "
                     "fails a check.\n\n",
                     ll_plural(call->arena, receipt.added, "record"), receipt.records.count - receipt.added);
    ll_records_print(&call->out, &session, &receipt.records);
    return LL_OK;
}

const ll_command ll_add_facts_command = {
    .name = "add facts",
    .usage = "FILE",
    .summary = "record figures that someone wrote down",
    .about =
        "Records checkpoints, runtimes, readings and GPUs from a YAML or JSON file; - is standard input. They count "
        "as\n"
        "reported, so they are shown but never decide a verdict. examples/glm-5.3-on-gb10/facts.yaml shows the form.",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
