#include "core/records/export.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "core/decision.h"
#include "core/records/import.h"

#include <unistd.h>

/*
 * All that judging read: a retracted record goes along with its retraction. A bundle has no logs to show what it lacks,
 * so one from a damaged ledger would pass the damage off as whole.
 */
static ll_status choose(ll_digests *out, ll_judging *job, ll_call *call, bool salvaging)
{
    const char *decision = ll_call_flag(call, "decision");
    ll_check_request request = ll_flag_check_request(call);
    bool subject = call->operands.count || call->rest.count || ll_call_flag(call, "file");
    *out = (ll_digests){0};
    if (subject + (decision != NULL) + (salvaging || ll_call_flag(call, "all")) != 1)
        return ll_fail(LL_EUSAGE,
                       "export takes a deployment as `check` does, or --decision ID, or --all, or --salvage");
    if (subject) {
        LL_TRY(ll_judging_traced(out, job, call->arena, &request));
        LL_EACH (one, job->unjudged)
            ll_print_notice(ll_format(call->arena, "%s could not be checked, so the bundle has nothing on it: %s",
                                      ll_unjudged_title(call->arena, one), one->why));
        ll_ledger_keep_lock(job->session.ledger, true);
        return ll_judging_audit(job);
    }
    request.session.may_pass = !salvaging;
    *job = (ll_judging){.arena = call->arena};
    LL_TRY((decision ? ll_session_open : ll_session_open_unread)(&job->session, call->arena, &request.session));
    LL_TRY(!decision && request.session.evidence ? ll_import_folder(&job->session, request.session.evidence) : LL_OK);
    if (!salvaging && ll_judging_audit(job) != LL_OK)
        return ll_fail(LL_ERROR, "%s, and `loadline export --salvage` saves the rest", ll_error());
    return decision ? ll_decision_records(out, &job->session, decision)
                    : ll_ledger_candidates(out, call->arena, job->session.ledger, (ll_query){0});
}

static ll_status run(ll_call *call)
{
    const char *path = NULL;
    bool salvaging = ll_call_flag(call, "salvage");
    ll_judging judged;
    ll_digests ids;
    ll_export_receipt done;
    LL_TRY(ll_flag_bundle(&path, call));
    if (!path && (call->json || isatty(STDOUT_FILENO)))
        return ll_fail(LL_EUSAGE, "name the bundle with --out FILE.intoto.jsonl, or pipe it without --json");
    LL_TRY(choose(&ids, &judged, call, salvaging));
    if (!ids.count)
        return ll_fail(LL_ERROR,
                       "the ledger has nothing to export; `loadline census` and `loadline add` record evidence");
    LL_TRY(ll_export(&done, &judged.session, &ids, path, salvaging));
    if (salvaging)
        ll_print_notice("a salvaged bundle may lack a failure or a retraction; `loadline verify` names what is lost");
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{so so so so so}", "bundle", ll_json_text(path), "records", ll_json_integer(done.records),
                            "carriers", ll_json_integer(done.carriers), "untrusted", ll_json_integer(done.untrusted),
                            "damaged", ll_json_integer(done.damaged)));
    const char *summary = ll_format(
        call->arena, "Wrote %s and %s to %s%s.", ll_plural(call->arena, done.records, "record"),
        ll_plural(call->arena, done.carriers, "raw file"), path ? path : "standard output",
        done.untrusted ? ll_format(call->arena, ", leaving out %zu that no trusted key signed", done.untrusted) : "");
    if (!path)
        ll_print_notice(summary);
    else
        ll_buffer_printf(&call->out, "%s\n", summary);
    return LL_OK;
}

const ll_command ll_export_command = {
    .name = "export",
    .usage = "MODEL --on TOPOLOGY ... --out FILE\n--decision ID --out FILE\n--all --out FILE\n--salvage --out FILE",
    .summary = "write a deployment's evidence to one file, for CI or for a reviewer",
    .about = "Name the deployment as you do for `check`. Imported into an empty ledger, or given to `check "
             "--evidence`, the\n"
             "bundle gives the same verdict under the same policy. It does not show that a writer's log is up to date, "
             "so a\n"
             "policy that requires `writers` also needs `sync`.",
    .flags = (const ll_flag[]){{"out", "FILE", "the bundle to write, or - for standard output (the default)"},
                               {"decision", "ID", "a recorded decision, with all that replaying it needs"},
                               {"all", NULL, "every record that a trusted key signed"},
                               {"salvage", NULL, "the same from a damaged ledger, naming each record that is left out"},
                               LL_JUDGING_FLAGS,
                               {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
