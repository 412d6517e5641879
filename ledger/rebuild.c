/* Making the indexes again, from the records and the logs. */
#include "ledger/auditing.h"

#include "base/text.h"
#include "receipts/topics.h"

#include <string.h>

static ll_status create_if_missing(ll_ledger *ledger, const char *name, const char *beginning)
{
    int64_t there = 0;
    const char *statement = strstr(ll_sql_schema, beginning);
    LL_TRY(
        ll_sql_count(&there, ledger, "SELECT 1 FROM sqlite_schema WHERE name = ?", LL_SQL_VALUES(ll_sql_text(name))));
    return there ? LL_OK : ll_sql_script(ledger, ll_copy(ledger->writing, statement, strcspn(statement, ";")));
}

static ll_status empty_indexes(ll_ledger *ledger)
{
    static const char *const tables[] = {"topics", "topics_version", "seen_paths", "seen_heads"};
    LL_TRY(ll_sql_script(
        ledger,
        "DROP TABLE IF EXISTS topics; DROP TABLE IF EXISTS topics_version; DROP TABLE IF EXISTS seen_paths; REINDEX"));
    for (size_t i = 0; i < LL_COUNT(tables); i++)
        LL_TRY(create_if_missing(ledger, tables[i], ll_format(ledger->writing, "CREATE TABLE %s(", tables[i])));
    LL_TRY(create_if_missing(ledger, "entries_by_item", "CREATE INDEX entries_by_item "));
    return ll_sql_run(ledger, "INSERT INTO topics_version VALUES (?)", LL_SQL_VALUES(ll_sql_number(LL_TOPICS_VERSION)),
                      NULL, NULL);
}

static ll_status rebuild(ll_auditing *work)
{
    LL_TRY(empty_indexes(work->ledger));
    LL_TRY(ll_audit_definitions(work));
    LL_TRY(ll_audit_seen_heads(work));
    LL_TRY(ll_audit_logs(work));
    LL_TRY(ll_audit_records(work));
    if (!work->report->fault_count)
        return LL_OK;
    return ll_fail(LL_ERROR,
                   "the ledger %s is corrupt beyond its indexes: %s. Sync into a new ledger, and import what `loadline "
                   "export --salvage` saves",
                   work->ledger->path, ll_join(work->arena, &work->report->faults, "; "));
}

ll_status ll_ledger_rebuild(uint64_t *records, ll_ledger *ledger)
{
    ll_audit report = {0};
    LL_TRY(ll_ledger_begin(ledger));
    ll_auditing work = {.ledger = ledger, .arena = ledger->writing, .report = &report, .mending = true};
    LL_TRY(ll_ledger_end(ledger, rebuild(&work)));
    *records = report.records;
    return LL_OK;
}
