#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/trail/diff_standing.h"
#include "cli/views/scan_pair.h"
#include "core/records/scans.h"

enum {
    EXIT_RATCHET = 3
};

static ll_status diff_scans(ll_call *call)
{
    bool ratchet = ll_call_flag(call, "ratchet") != NULL;
    unsigned capability = 0;
    ll_session session;
    ll_evidence evidence;
    ll_scan_pair pair;
    LL_TRY(ll_flag_capability(&capability, call, "for"));
    LL_TRY(ll_flag_session(&session, call));
    ll_ledger_keep_lock(session.ledger, true);
    LL_TRY(ll_scans_load(&evidence, &session));
    LL_TRY(ll_scan_pair_find(&pair, call->arena, &evidence, call->operands.items, capability));
    if (ratchet)
        LL_TRY(ll_scan_pair_check_ratchet(&pair, call->arena, &evidence, call->operands.items));
    if (ratchet && !pair.diff.risen)
        LL_TRY(ll_judging_audit(&(ll_judging){.session = session}));
    call->exit_code = ratchet && pair.diff.risen ? EXIT_RATCHET : 0;
    if (call->json)
        return ll_call_print_json(call, ll_scan_pair_json(call->arena, &pair));
    ll_scan_pair_print(&call->out, &pair, ratchet);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    static const ll_flag of_check[] = {LL_JUDGING_FLAGS};
    if (ll_diff_is_of_standings(call))
        return ll_diff_standings(call);
    bool judging = call->engine_flags.count > 0;
    for (size_t i = 0; i < LL_COUNT(of_check); i++)
        judging |= ll_call_flag(call, of_check[i].name) && !ll_equal(of_check[i].name, "evidence");
    if (judging)
        return ll_fail(LL_EUSAGE,
                       "check's arguments need something to compare with: --since TIME or --versus \"ARGS\"");
    LL_EACH (word, call->rest)
        LL_PUSH(call->arena, call->operands, *word);
    if (call->operands.count != 2)
        return ll_fail(LL_EUSAGE,
                       "diff needs OLD NEW, two kernel scans; or --since or --versus with check's arguments");
    return diff_scans(call);
}

const ll_command ll_diff_command = {
    .name = "diff",
    .usage = "--since TIME [--until TIME] CHECK-ARGS\n--versus \"ARGS\" CHECK-ARGS\nOLD NEW [--ratchet]",
    .summary = "show what changed between two dates, two deployments or two kernel scans",
    .about =
        "With --since or --versus it checks a deployment twice, and names what differs: the model, runtime and GPUs,\n"
        "the problems, the figures and the records. It exits 0 whatever the verdicts.\n"
        "\n"
        "OLD NEW compares two scans of kernel resources. Each is a scan's id, a file's digest or path, or a name, "
        "which\n"
        "means its latest build. Figures that were only pinned are not compared.",
    .flags = (const ll_flag[]){{"since", "TIME", "the earlier moment, or a span before now such as 7d"},
                               {"until", "TIME", "the later one (default: now)"},
                               {"versus", "\"ARGS\"", "arguments that replace the others for the second deployment"},
                               LL_JUDGING_FLAGS,
                               {"ratchet", NULL,
                                "exit 3 if a kernel's spills, stack or local bytes rose, or a new kernel has any"},
                               {"for", "CAPABILITY", "which scan of each file, where it has several"},
                               {0}},
    .most_operands = 2,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
