#include "core/local.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "receipts/bundle.h"
#include "rules/common/host.h"

#define PROBE "loadline-probe"

enum {
    LIMIT_MS = 120 * 1000
};

static const char *find_probe(ll_arena *arena)
{
    const char *self = NULL;
    if (ll_program_path(&self, arena) != LL_OK)
        return PROBE;
    const char *beside = ll_path_join(arena, ll_path_folder(arena, self), PROBE);
    return ll_exists(beside) ? beside : PROBE;
}

static ll_status run_probe(const char **bundle, ll_arena *arena)
{
    const char *words[] = {find_probe(arena), "device", "--name", LL_LOCAL_HOST, "--out", "-"};
    ll_process process = {.limit_ms = LIMIT_MS};
    ll_process_result result;
    for (size_t i = 0; i < LL_COUNT(words); i++)
        LL_PUSH(arena, process.command, words[i]);
    ll_status status = ll_process_run(&result, arena, &process);
    if (status == LL_ENOTFOUND)
        return ll_fail(LL_ERROR, PROBE
                       " is neither beside loadline nor in PATH. Install it, or name the device, as in --on h100-80gb");
    LL_TRY(status);
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, PROBE " %s: %.500s", ll_process_ending_text(arena, &result),
                       ll_trim(arena, result.errors.data));
    *bundle = result.output.data;
    return LL_OK;
}

/* Free memory differs on every run, and would add a record to every check. *out keeps the id that is stored. */
static ll_status store_if_new(ll_host *out, ll_session *session, const ll_record *fresh)
{
    ll_records earlier;
    bool added = false;
    LL_TRY(ll_session_select(&earlier, session, (ll_query){.type = fresh->type, .subject = &fresh->subject}));
    LL_EACH (record, earlier) {
        ll_host known;
        LL_TRY(ll_host_decode(&known, session->arena, record));
        if (ll_hosts_alike(&known, out) && ll_equal(known.driver, out->driver)) {
            out->record = known.record;
            return LL_OK;
        }
    }
    LL_TRY(ll_ledger_begin(session->ledger));
    return ll_ledger_end(session->ledger, ll_ledger_put(&added, session->arena, session->ledger, fresh));
}

static ll_status probe(ll_host *out, ll_session *session)
{
    const char *text = NULL;
    ll_bundle bundle;
    if (!ll_caller_current()->may.probe_host)
        return ll_fail(
            LL_EUSAGE,
            "only the command probes this machine. Name the device, as in h100-80gb, or a host that was probed");
    LL_TRY(run_probe(&text, session->arena));
    /* Its first run makes the user's probe key. */
    LL_TRY(ll_session_trust(session));
    LL_TRY(ll_bundle_decode(&bundle, session->arena, text));
    const ll_record *record = bundle.records.items;
    if (bundle.records.count != 1 || record->kind != LL_KIND_DEVICE ||
        ll_trust_judge(&session->trust, session->arena, record) != LL_TRUSTED)
        return ll_fail(LL_ERROR, PROBE " did not write one device record signed with your probe key");
    LL_TRY(ll_host_decode(out, session->arena, record));
    return store_if_new(out, session, record);
}

ll_status ll_local_probe(ll_host *out, ll_session *session)
{
    LL_TRY_IN(probe(out, session), "--on " LL_LOCAL_HOST);
    return LL_OK;
}
