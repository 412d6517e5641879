#include "ledger/sync.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "core/records/overridden.h"
#include "core/session.h"
#include "receipts/keyring.h"

enum {
    USUAL_SECONDS = 600,
    SHORTEST_NAME = 8,
    HOUR = 60 * 60 * 1000
};

/* A writer whom the policy requires signs on every sync. Others need not add a commit to say that nothing is new. */
static ll_time head_age_of(ll_session *session)
{
    ll_key *own = NULL;
    if (!session->policy.requirements.writers.count || ll_keyring_load(&own, session->arena, LL_AUTHOR_KEY) != LL_OK)
        return HOUR;
    LL_EACH (writer, session->policy.requirements.writers)
        LL_EACH (key, session->policy.keys)
            if (ll_equal(key->name, writer->name) && ll_public_key_same(&key->key, ll_key_public(own)))
                return 0;
    return HOUR;
}

static ll_status read_request(ll_sync_request *out, const ll_call *call)
{
    uint64_t seconds = 0;
    LL_TRY(ll_call_timeout(&seconds, call, USUAL_SECONDS, UINT32_MAX));
    *out = (ll_sync_request){.remote = call->operands.items[0],
                             .limit_ms = seconds * 1000,
                             .pull_only = ll_call_flag(call, "pull"),
                             .restore = ll_call_flag(call, "restore"),
                             .skipped = ll_call_flags(call, "skip")};
    LL_EACH (name, out->skipped) {
        *name = ll_path_name(*name); /* a branch's name will do */
        if (!ll_is_hex(*name, SHORTEST_NAME, LL_WRITER_LENGTH))
            return ll_fail(LL_EUSAGE,
                           "--skip takes at least %d digits of a log's name, as sync and verify print it, not '%s'",
                           SHORTEST_NAME, *name);
    }
    return out->pull_only && out->restore ? ll_fail(LL_EUSAGE, "--restore pushes, and --pull does not") : LL_OK;
}

static const char *way_out(const ll_refused_log *log)
{
    if (log->fault == LL_LOG_FORKED)
        return "Either history may hold evidence, so keep both: `loadline export --all` here, and import that into a "
               "new ledger that syncs";
    return log->held
               ? "`sync --restore` publishes this ledger's copy again"
               : "`sync --restore` from a ledger that has it repairs that; so does deleting its branch, if none has";
}

static ll_status run(ll_call *call)
{
    ll_arena *arena = call->arena;
    ll_session session;
    ll_sync_request request;
    ll_sync_report report;
    int64_t mark = 0;
    LL_TRY(read_request(&request, call));
    LL_TRY(ll_flag_session(&session, call));
    request.head_age = head_age_of(&session);
    LL_TRY(ll_ledger_mark(&mark, session.ledger));
    LL_TRY(ll_sync(&report, session.ledger, &request));
    LL_TRY(ll_overridden_warn(&session, mark));
    const char *summary = ll_format(arena, "Received %s and sent %s", ll_plural(arena, report.received, "record"),
                                    ll_count_text(arena, report.sent));
    LL_EACH (log, report.refused)
        ll_print_notice(ll_format(arena, "refused log %s: %s%s%s. %s", log->writer, log->why,
                                  log->proof ? ". The proof is in " : "", log->proof ? log->proof : "", way_out(log)));
    if (report.refused.count)
        return ll_fail(LL_ERROR, "%s of %s %s refused, and the others were synced. %s. --skip LOG leaves one alone",
                       ll_plural(arena, report.refused.count, "log"), report.remote,
                       report.refused.count == 1 ? "was" : "were", summary);
    if (report.shortened.count)
        return ll_fail(LL_ERROR,
                       "%s, but this ledger was put back to an earlier state, and %s lacks records that log %s had "
                       "here. A failure or a retraction may be among them, so nothing passes until you import them "
                       "again, sync with a remote that has them, or give them up with `loadline rebuild --accept-loss`",
                       summary, report.remote, ll_join(arena, &report.shortened, " and log "));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so so so so}", "remote", ll_json_text(report.remote), "received",
                                                  ll_json_integer(report.received), "sent",
                                                  ll_json_integer(report.sent), "logs", ll_json_integer(report.logs),
                                                  "restored", ll_json_integer(report.restored)));
    ll_buffer_printf(&call->out, "%s; %s %s %s.\n", summary, ll_plural(arena, report.logs, "log"),
                     request.pull_only ? "compared with" : "in step with", report.remote);
    if (report.restored)
        ll_buffer_printf(&call->out, "Restored %s there.\n", ll_plural(arena, report.restored, "log"));
    return LL_OK;
}

const ll_command ll_sync_command = {
    .name = "sync",
    .usage = "REMOTE [--pull]",
    .summary = "share records with a team through a git remote",
    .about = "Takes in the logs that a git remote has, and publishes this ledger's. REMOTE is a URL, a path, or a "
             "remote of\n"
             "the git repository that you are in. Each log is a branch under loadline/, and is verified before any of "
             "it is\n"
             "taken in. Records from unknown keys are kept, and count for nothing.",
    .flags =
        (const ll_flag[]){
            {"pull", NULL, "publish nothing, as a reader without write access must"},
            {"restore", NULL, "replace a log that the remote has shortened or damaged with this ledger's copy"},
            {"skip", "LOG", "neither take in nor publish this log; may be repeated"},
            {"timeout", "TIME", "stop a run of git after this long, as in 90, 90s, 30m or 2h (default: 10m)"},
            {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
