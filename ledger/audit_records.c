/* Each record against its id and its index rows, and each carrier against its digest. */
#include "ledger/auditing.h"

#include "base/pipeline.h"
#include "ledger/carriers.h"
#include "receipts/topics.h"

#include <stdio.h>

typedef struct {
    int64_t number;
    ll_digest id;
    ll_envelope envelope;
    ll_strings topics;
    const char *fault;
    bool trusted;
} record_item;

static ll_status take_number(sqlite3_stmt *row, void *context)
{
    record_item *item = context;
    item->number = sqlite3_column_int64(row, 0);
    /* A longer id must not pass for the one that it begins with. */
    ll_span id = ll_sql_column(row, 1);
    snprintf(item->id.hex, id.size == LL_DIGEST_LENGTH ? sizeof item->id.hex : LL_DIGEST_LENGTH, "%s", id.data);
    item->fault = "";
    return LL_OK;
}

static ll_status fill_record(void *thing, size_t *bytes, ll_arena *arena, void *context)
{
    record_item *item = thing;
    ll_auditing *work = context;
    LL_TRY(ll_sql_run(work->ledger, "SELECT number, id FROM records WHERE number > ? ORDER BY number LIMIT 1",
                      LL_SQL_VALUES(ll_sql_number(work->last_record)), take_number, item));
    if (!item->fault)
        return LL_OK;
    work->last_record = item->number;
    LL_TRY(ll_ledger_envelope(&item->envelope, arena, work->ledger, &item->id));
    *bytes = item->envelope.payload.size + 1;
    return LL_OK;
}

static ll_status open_record(void *thing, ll_arena *arena, const void *context)
{
    record_item *item = thing;
    const ll_trust *trust = ((const ll_auditing *)context)->trust;
    ll_record record = {0};
    ll_status status = item->envelope.payload_type ? ll_record_open(&record, arena, &item->envelope) : LL_OK;
    item->fault = !item->envelope.payload_type             ? "is in no log"
                  : !ll_digest_same(&record.id, &item->id) ? "was changed: it no longer matches its id"
                  : status != LL_OK                        ? ll_format(arena, "cannot be read: %s", ll_error())
                                                           : NULL;
    if (item->fault)
        return LL_OK;
    item->trusted = trust && ll_trust_judge(trust, arena, &record) == LL_TRUSTED;
    return ll_topics_of(&item->topics, arena, &record);
}

static ll_status check_record(void *thing, ll_arena *arena, void *context)
{
    record_item *item = thing;
    ll_auditing *work = context;
    bool indexed = true;
    (void)arena;
    work->report->records++;
    work->report->untrusted += work->trust && !item->trusted && !item->fault;
    if (item->fault)
        ll_audit_fault(work, "record %.12s %s", item->id.hex, item->fault);
    if (work->mending)
        return ll_sql_index(work->ledger, &item->id, &item->topics);
    LL_EACH (topic, item->topics) {
        int64_t found = 0;
        LL_TRY(ll_sql_count(&found, work->ledger, "SELECT 1 FROM topics WHERE topic = ? AND record = ?",
                            LL_SQL_VALUES(ll_sql_topic(*topic), ll_sql_text(item->id.hex))));
        work->topics += (uint64_t)found;
        indexed &= found != 0;
    }
    if (!indexed)
        ll_audit_fault(work, "an index entry of record %.12s was changed or deleted" LL_REBUILD_MENDS, item->id.hex);
    return LL_OK;
}

ll_status ll_audit_records(ll_auditing *work)
{
    int64_t records = 0;
    work->last_record = INT64_MIN;
    LL_TRY(ll_pipeline_run(&(ll_pipeline){sizeof(record_item), fill_record, open_record, check_record}, work));
    LL_TRY(ll_sql_count(&records, work->ledger, "SELECT count(*) FROM records", NULL));
    if ((uint64_t)records != work->report->records)
        ll_audit_fault(work, "a record's number was changed");
    return LL_OK;
}

static ll_status check_carrier(sqlite3_stmt *row, void *context)
{
    ll_auditing *work = context;
    ll_digest id;
    work->report->carriers++;
    snprintf(id.hex, sizeof id.hex, "%s", ll_sql_column(row, 0).data);
    ll_status status = ll_carrier_check(&id, ll_sql_column(row, 1));
    if (status == LL_EINVALID)
        ll_audit_fault(work, "raw file %.12s was changed: it no longer matches its id", id.hex);
    return status == LL_EINVALID ? LL_OK : status;
}

ll_status ll_audit_carriers(ll_auditing *work)
{
    return ll_sql_run(work->ledger, "SELECT id, zstd FROM carriers", NULL, check_carrier, work);
}
