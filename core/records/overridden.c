#include "core/records/overridden.h"

#include "base/caller.h"
#include "base/text.h"
#include "receipts/topics.h"
#include "rules/common/host.h"

#include <string.h>

/* What one record says that a name means. Exactly one of `binding` and `host` is set. */
typedef struct {
    const char *name;
    ll_time from;
    ll_digest record;
    const ll_binding *binding;
    const ll_host *host;
} meaning;

typedef LL_LIST(meaning) meanings;

static ll_status gather(meanings *out, ll_session *session, ll_query query)
{
    ll_records records;
    ll_evidence evidence = {0};
    *out = (meanings){0};
    LL_TRY(ll_session_select(&records, session, query));
    LL_EACH (record, records) {
        ll_status status = ll_evidence_add(&evidence, session->arena, record);
        LL_TRY(status == LL_EINVALID ? LL_OK : status); /* a later version's record means nothing here */
    }
    LL_EACH (binding, evidence.bindings)
        LL_PUSH(session->arena, *out, (meaning){binding->name, binding->from, binding->record, binding, NULL});
    LL_EACH (host, evidence.hosts)
        if (!host->described)
            LL_PUSH(session->arena, *out, (meaning){host->name, host->observed_at, host->record, NULL, host});
    return ll_arena_status(session->arena);
}

/* A date that a person gave is meant. A Hub branch is looked up again on each use, and "local" is probed again. */
static bool relies_on_clock(const meaning *one)
{
    if (one->host)
        return !ll_equal(one->name, LL_LOCAL_HOST);
    return !one->binding->dated && (one->binding->what == LL_NAMES_RUNTIME || !strchr(one->name, '@'));
}

static bool same_name(const meaning *a, const meaning *b)
{
    return ll_equal(a->name, b->name) && (a->host || a->binding->what == b->binding->what);
}

static bool agree(const meaning *a, const meaning *b)
{
    return a->host ? ll_hosts_alike(a->host, b->host) && ll_equal(a->host->driver, b->host->driver)
                   : ll_digest_same(ll_binding_target(a->binding), ll_binding_target(b->binding));
}

static void warn(ll_arena *arena, const meaning *arrived, const meaning *in_force, ll_time now)
{
    bool ahead = arrived->from > now;
    ll_notice(ll_format(
        arena,
        "record %.12s does not change what '%s' means: it is dated %s, %s, so record %.12s of %s still decides. If the "
        "new one is right, a clock was wrong: %s",
        arrived->record.hex, arrived->name, ll_time_text(arena, arrived->from),
        ahead ? "which is ahead of this machine's clock" : "which is not the latest date", in_force->record.hex,
        ll_time_text(arena, in_force->from),
        ahead ? "correct it, retract the new record and make it again"
              : ll_format(arena, "run `loadline retract %.12s`", in_force->record.hex)));
}

static ll_status check_topic(ll_session *session, ll_kind kind, const char *topic, int64_t mark)
{
    meanings fresh, all;
    const meaning *arrived = NULL, *in_force = NULL;
    ll_time now = ll_now();
    LL_TRY(gather(&fresh, session, (ll_query){.type = ll_kind_about(kind)->type, .topic = topic, .after = mark}));
    LL_EACH (one, fresh)
        if (relies_on_clock(one) && (!arrived || one->from > arrived->from))
            arrived = one;
    if (!arrived)
        return LL_OK;
    LL_TRY(gather(&all, session, (ll_query){.type = ll_kind_about(kind)->type, .topic = topic}));
    LL_EACH (one, all)
        if (same_name(one, arrived) && one->from <= now && (!in_force || one->from > in_force->from))
            in_force = one;
    if (in_force && in_force->from != arrived->from && !agree(arrived, in_force))
        warn(session->arena, arrived, in_force, now);
    return LL_OK;
}

static ll_status check_kind(const ll_session *session, ll_kind kind, int64_t mark)
{
    ll_strings topics;
    const char *names = ll_topic(session->arena, LL_BY_NAME, ll_kind_about(kind)->name, NULL);
    LL_TRY(ll_ledger_shared_topics(&topics, session->arena, session->ledger, names, mark));
    LL_EACH (topic, topics) {
        ll_session scratch = *session;
        LL_TRY(ll_arena_new(&scratch.arena));
        ll_status status = check_topic(&scratch, kind, *topic, mark);
        ll_arena_free(scratch.arena);
        LL_TRY(status);
    }
    return LL_OK;
}

ll_status ll_overridden_warn(const ll_session *session, int64_t mark)
{
    int64_t present = 0;
    LL_TRY(ll_ledger_mark(&present, session->ledger));
    if (present == mark)
        return LL_OK;
    LL_TRY(check_kind(session, LL_KIND_BINDING, mark));
    return check_kind(session, LL_KIND_DEVICE, mark);
}
