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
    LL_PUSH(work->arena, work->report->faults, ll_vformat(work->arena, format, arguments));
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
    if (!strstr(ll_sql_schema, ll_format(work->arena, "%s;", ll_sql_column(row, 1).data)))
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

static ll_status check_indexes(ll_auditing *work)
{
    ll_strings paths;
    int64_t topics = 0;
    LL_TRY(ll_sql_count(&topics, work->ledger, "SELECT count(*) FROM topics", NULL));
    if ((uint64_t)topics != work->topics && !work->report->fault_count)
        ll_audit_fault(work, "the index has %" PRIu64 " entries that belong to no record" LL_REBUILD_MENDS,
                       (uint64_t)topics - work->topics);
    LL_TRY(ll_ledger_damaged_paths(&paths, work->arena, work->ledger));
    LL_EACH (path, paths)
        ll_audit_fault(work, "the index entry of the path %s was changed" LL_REBUILD_MENDS, *path);
    return LL_OK;
}

/* No writer can commit while the lock is held, so none can put an anchor ahead of what is read here. */
ll_status ll_audit_anchors(ll_auditing *work)
{
    ll_anchors anchors = ll_anchors_read(work->arena, work->ledger->anchors, false);
    for (size_t i = 0; i < anchors.count && !work->report->fault_count; i++) {
        const ll_anchor *anchor = &anchors.items[i];
        int64_t size = 0;
        bool harmless = false;
        LL_TRY(
            ll_sql_count(&size, work->ledger,
                         "SELECT max(position) + 1 FROM entries WHERE log = (SELECT number FROM logs WHERE writer = ?)",
                         LL_SQL_VALUES(ll_sql_text(anchor->writer))));
        if ((uint64_t)size >= anchor->size)
            continue;
        LL_TRY(work->trust ? LL_OK : ll_loss_is_harmless(&harmless, work->arena, work->ledger, anchor, (uint64_t)size));
        if (!harmless)
            ll_audit_fault(
                work,
                "log %s had %" PRIu64 " entries here and now has %" PRId64 ": the ledger was rolled back or replaced. "
                "`loadline sync` brings back what was published, and `loadline rebuild --accept-loss` gives up the "
                "rest",
                anchor->writer, anchor->size, size);
    }
    return ll_arena_status(work->arena);
}

static ll_status find_faults(ll_auditing *work)
{
    LL_TRY(ll_audit_definitions(work));
    LL_TRY(ll_audit_query(work, "PRAGMA integrity_check(10)"));
    if (work->report->fault_count) /* no query can be believed then */
        return LL_OK;
    LL_TRY(ll_audit_logs(work));
    LL_TRY(ll_audit_records(work));
    LL_TRY(work->trust ? ll_audit_carriers(work) : LL_OK);
    LL_TRY(work->trust ? ll_audit_seen_heads(work) : LL_OK);
    LL_TRY(check_indexes(work));
    return ll_audit_anchors(work);
}

ll_status ll_audit_all(ll_auditing *work)
{
    ll_ledger *ledger = work->ledger;
    ll_view view = ledger->view;
    ledger->view = (ll_view){0};
    ll_status status = find_faults(work);
    ledger->view = view;
    status = status == LL_OK ? ll_arena_status(work->arena) : status;
    if (status == LL_OK && !work->report->fault_count)
        return ll_pages_mark_audited(&ledger->pages);
    /* A check does not notice damage to a page that it never reads. Once that is known, each must audit again. */
    ledger->pages.audited = false;
    ll_pages_remove_saved(&ledger->pages);
    return status;
}

ll_status ll_ledger_audit(ll_audit *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust)
{
    *out = (ll_audit){0};
    LL_TRY(ll_reading_enter(ledger, LL_TO_AUDIT));
    return ll_reading_leave(
        ledger, ll_audit_all(&(ll_auditing){.ledger = ledger, .arena = arena, .trust = trust, .report = out}));
}
