#include "ledger/auditing.h"

#include "base/text.h"
#include "ledger/losses.h"
#include "ledger/paths.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_FAULTS = 50
};

void ll_audit_fault(ll_auditing *work, const char *format, ...)
{
    va_list arguments;
    if (++work->report->fault_count > MOST_FAULTS)
        return;
    va_start(arguments, format);
    LL_PUSH(work->ledger->arena, work->report->faults, ll_vformat(work->ledger->arena, format, arguments));
    va_end(arguments);
}

static ll_status take_fault(sqlite3_stmt *row, void *context)
{
    if (!ll_equal(ll_sql_column(row, 0).data, "ok"))
        ll_audit_fault(context, "%s", ll_sql_column(row, 0).data);
    return LL_OK;
}

ll_status ll_audit_query(ll_auditing *work, const char *query)
{
    return ll_sql_run(work->ledger, query, NULL, take_fault, work);
}

/* A view, a collation or a trigger could answer these checks in one way and a lookup in another. */
static ll_status check_definition(sqlite3_stmt *row, void *context)
{
    ll_auditing *work = context;
    if (!strstr(ll_sql_schema, ll_format(work->ledger->arena, "%s;", ll_sql_column(row, 1).data)))
        ll_audit_fault(work, "the definition of %.60s is not Loadline's", ll_sql_column(row, 0).data);
    return LL_OK;
}

ll_status ll_audit_definitions(ll_auditing *work)
{
    return ll_sql_run(
        work->ledger,
        "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL AND sql NOT GLOB 'CREATE TABLE sqlite_stat[14](*'",
        NULL, check_definition, work);
}

static ll_status check_indexes(ll_auditing *work, const ll_anchors *anchors)
{
    ll_ledger *ledger = work->ledger;
    ll_strings paths;
    int64_t topics = 0;
    LL_TRY(ll_sql_count(&topics, ledger, "SELECT count(*) FROM topics", NULL));
    if ((uint64_t)topics != work->topics && !work->report->fault_count)
        ll_audit_fault(work, "the index has %" PRIu64 " rows that follow from no record" LL_REBUILD_MENDS,
                       (uint64_t)topics - work->topics);
    LL_TRY(ll_ledger_damaged_paths(&paths, ledger->arena, ledger));
    LL_EACH (path, paths)
        ll_audit_fault(work, "the index row of the path %s was changed" LL_REBUILD_MENDS, *path);
    for (size_t i = 0; i < anchors->count && !work->report->fault_count; i++) {
        const ll_anchor *anchor = &anchors->items[i];
        uint64_t size = ll_size_of_log(&work->report->heads, anchor->writer);
        bool harmless = false;
        LL_TRY(size < anchor->size && !work->trust ? ll_loss_is_harmless(&harmless, ledger, anchor, size) : LL_OK);
        if (size < anchor->size && !harmless)
            ll_audit_fault(
                work,
                "log %s had %" PRIu64 " entries here and now has %" PRIu64 ": the ledger was rolled back or replaced. "
                "`loadline sync` brings back what was published, and `loadline rebuild --accept-loss` gives up the "
                "rest",
                anchor->writer, anchor->size, size);
    }
    return LL_OK;
}

static ll_status audit(ll_auditing *work, const ll_anchors *anchors)
{
    LL_TRY(ll_audit_definitions(work));
    LL_TRY(ll_audit_query(work, "PRAGMA integrity_check(10)"));
    if (work->report->fault_count) /* no query can be believed then */
        return LL_OK;
    LL_TRY(ll_audit_logs(work));
    LL_TRY(ll_audit_records(work));
    LL_TRY(work->trust ? ll_audit_carriers(work) : LL_OK);
    LL_TRY(work->trust ? ll_audit_seen_heads(work) : LL_OK);
    return check_indexes(work, anchors);
}

ll_status ll_ledger_audit(ll_audit *out, ll_ledger *ledger, const ll_trust *trust)
{
    /* Read first, so that a writer beside us cannot put them ahead of what we see. */
    ll_anchors anchors = ll_anchors_read(ledger->arena, ledger->anchors, false);
    ll_view view = ledger->view;
    *out = (ll_audit){0};
    LL_TRY(ll_sql_script(ledger, "BEGIN"));
    ledger->view = (ll_view){0};
    ll_status status =
        ll_ledger_end(ledger, audit(&(ll_auditing){.ledger = ledger, .trust = trust, .report = out}, &anchors));
    ledger->view = view;
    return status == LL_OK ? ll_arena_status(ledger->arena) : status;
}

void ll_ledger_begin_reading(ll_ledger *ledger)
{
    ledger->audited = false;
}

ll_status ll_ledger_verify_reads(ll_ledger *ledger)
{
    ll_audit audit;
    if (ledger->audited)
        return LL_OK;
    LL_TRY(ll_ledger_audit(&audit, ledger, NULL));
    if (audit.fault_count)
        return ll_fail(LL_ERROR,
                       "nothing passes on a ledger that is not whole: %s. `loadline verify` lists every fault",
                       audit.faults.items[0]);
    ledger->audited = true;
    return LL_OK;
}
