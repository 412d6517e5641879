#include "core/replay.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/judging.h"

static void print_doubts(ll_buffer *out, const ll_replay *replay)
{
    const ll_digests *untrusted = &replay->untrusted;
    if (untrusted->count)
        ll_buffer_printf(
            out,
            "NOT CONFIRMED   It read %s that no key of yours or of your policy signed in its role, such as %.12s.\n"
            "If you trust the signer, add its key to loadline.yaml; `loadline show %.12s` lists the decision's "
            "keys.\n\n",
            ll_plural(out->arena, untrusted->count, "record"), untrusted->items[0].hex, replay->decision.record.id.hex);
    else if (replay->otherwise.count)
        ll_buffer_printf(out,
                         "NOT CONFIRMED   Under the keys that you trust, %s.\n"
                         "`loadline explain` with its arguments shows the evidence that counts for you.\n\n",
                         ll_join(out->arena, &replay->otherwise, "; "));
}

static void print_replay(ll_buffer *out, const ll_replay *replay)
{
    print_doubts(out, replay);
    ll_buffer_printf(out, "Decision %.12s of %s replays to the same %s rules and the policy of that day%s.\n%s\n\n",
                     replay->decision.record.id.hex, ll_time_text(out->arena, replay->decision.at),
                     replay->same_rules ? "verdict, under the same" : "verdict, under other",
                     replay->same_policy ? "" : ", which is not your present one",
                     replay->from_logs
                         ? "It was checked again against the ledger's signed logs, so no record in them was left out."
                         : "The ledger lacks its logs, so it was checked against the records that it lists. Others may "
                           "have existed.");
    if (replay->retracted.count)
        ll_buffer_printf(out, "Of the records that it read, retracted since: %zu, such as %.12s.\n\n",
                         replay->retracted.count, replay->retracted.items[0].hex);
    ll_judging_print(out, &replay->job, LL_BRIEF);
}

static ll_status run(ll_call *call)
{
    ll_replay replay;
    ll_session reader;
    LL_TRY(ll_flag_session(&reader, call));
    LL_TRY(ll_replay_run(&replay, &reader, call->operands.items[0]));
    bool confirmed = ll_replay_is_confirmed(&replay);
    call->exit_code = confirmed ? 0 : ll_standing_exit_code(LL_CALIBRATION_REQUIRED);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss sb sb sb sb so so so sO}", "id", replay.decision.record.id.hex,
                                                  "confirmed", confirmed, "from_logs", replay.from_logs, "same_rules",
                                                  replay.same_rules, "same_policy", replay.same_policy, "untrusted",
                                                  ll_json_digests(&replay.untrusted), "under_your_keys",
                                                  ll_json_strings(&replay.otherwise), "retracted_since",
                                                  ll_json_digests(&replay.retracted), "verdict", replay.verdict));
    print_replay(&call->out, &replay);
    return LL_OK;
}

const ll_command ll_replay_command = {
    .name = "replay",
    .usage = "ID",
    .summary = "repeat a decision that `check --record` stored, from the same evidence",
    .about = "Checks the deployment again with the records, the policy and the date of the decision. It reads no "
             "checkpoint\n"
             "and uses no network. It audits the past; `check` says what may be deployed now.\n"
             "\n"
             "It exits 0 if the verdict is the same, whatever that was, and the keys that you trust support it. It "
             "exits 10\n"
             "if it is the same only under keys that you do not trust, and 1 if it differs.",
    .flags = (const ll_flag[]){LL_EVIDENCE_FLAG, {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
