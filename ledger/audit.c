#include "ledger/audit.h"

#include "base/pipeline.h"
#include "base/text.h"
#include "ledger/carriers.h"
#include "ledger/paths.h"
#include "ledger/sql.h"
#include "receipts/topics.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_FAULTS = 50
};

#define REBUILD "; `loadline rebuild` mends that"

typedef struct {
    ll_ledger *ledger;
    const ll_trust *trust;
    ll_audit *report;
    bool mending; /* the indexes are written instead of compared */
    int64_t last_record;
    uint64_t entries, topics;
} auditing;

static void fault(auditing *work, const char *format, ...) LL_PRINTF(2, 3);

static void fault(auditing *work, const char *format, ...)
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
        fault(context, "%s", ll_sql_column(row, 0).data);
    return LL_OK;
}

/* A view, a collation or a trigger could answer these checks in one way and a lookup in another. */
static ll_status check_definition(sqlite3_stmt *row, void *context)
{
    auditing *work = context;
    if (!strstr(ll_sql_schema, ll_format(work->ledger->arena, "%s;", ll_sql_column(row, 1).data)))
        fault(work, "the definition of %.60s is not Loadline's", ll_sql_column(row, 0).data);
    return LL_OK;
}

static ll_status check_definitions(auditing *work)
{
    return ll_sql_run(
        work->ledger,
        "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL AND sql NOT GLOB 'CREATE TABLE sqlite_stat[14](*'",
        NULL, check_definition, work);
}

typedef struct {
    auditing *work;
    const char *writer;
    ll_frontier frontier;
    uint64_t next;
} log_walk;

static ll_status hash_entry(ll_hash *out, sqlite3_stmt *row)
{
    ll_arena *scratch = NULL;
    ll_entry entry = {.signature = {ll_sql_column(row, 3).data, ll_sql_column(row, 4)}};
    snprintf(entry.item.hex, sizeof entry.item.hex, "%s", ll_sql_column(row, 1).data);
    if (sqlite3_column_type(row, 2) != SQLITE_NULL)
        entry.payload_type = ll_sql_column(row, 2).data;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_entry_leaf(out, scratch, &entry);
    ll_arena_free(scratch);
    return status;
}

/* The root proves that something changed. The kept leaf only tells where. */
static ll_status take_entry(sqlite3_stmt *row, void *context)
{
    log_walk *walk = context;
    uint64_t position = (uint64_t)sqlite3_column_int64(row, 0);
    ll_span kept = ll_sql_column(row, 5), item = ll_sql_column(row, 1);
    ll_hash leaf;
    LL_TRY(hash_entry(&leaf, row));
    if (position != walk->next)
        fault(walk->work, "log %s has lost entry %" PRIu64, walk->writer, walk->next);
    if (kept.size != LL_HASH_SIZE || memcmp(kept.data, leaf.bytes, LL_HASH_SIZE) != 0 || item.size != LL_DIGEST_LENGTH)
        fault(walk->work, "entry %" PRIu64 " of log %s, about %.12s, was changed", position, walk->writer, item.data);
    walk->next = position + 1;
    walk->work->entries++;
    return ll_frontier_append(&walk->frontier, &leaf);
}

static ll_status check_log(sqlite3_stmt *row, void *context)
{
    auditing *work = context;
    ll_arena *arena = work->ledger->arena;
    log_walk walk = {.work = work, .writer = ll_sql_copy(arena, row, 1).data};
    ll_sql_value number = ll_sql_number(sqlite3_column_int64(row, 0));
    ll_head head;
    ll_hash root;
    LL_TRY(ll_sql_run(
        work->ledger,
        "SELECT position, item, payload_type, key_id, signature, leaf FROM entries WHERE log = ? ORDER BY position",
        LL_SQL_VALUES(number), take_entry, &walk));
    LL_TRY(ll_frontier_root(&root, &walk.frontier));
    ll_span kept = ll_sql_column(row, 3),
            frontier = {(const char *)walk.frontier.subtrees, ll_frontier_count(&walk.frontier) * LL_HASH_SIZE};
    if (ll_head_open(&head, arena, ll_sql_column(row, 2).data) != LL_OK)
        fault(work, "log %s: %s", walk.writer, ll_error());
    else if (!ll_equal(head.writer, walk.writer))
        fault(work, "log %s has the head of log %s", walk.writer, head.writer);
    else if (head.tree.size != walk.frontier.size)
        fault(work, "log %s has %" PRIu64 " entries, and its head is signed for %" PRIu64, walk.writer,
              walk.frontier.size, head.tree.size);
    else if (!ll_hash_same(&root, &head.tree.root))
        fault(work, "the entries of log %s do not give the root that its head is signed for", walk.writer);
    else
        LL_PUSH(arena, work->report->heads, head);
    if (kept.size == frontier.size && memcmp(kept.data, frontier.data, kept.size) == 0)
        return LL_OK;
    if (!work->mending && !work->report->fault_count)
        fault(work, "the frontier of log %s was changed" REBUILD, walk.writer);
    return work->mending ? ll_sql_run(work->ledger, "UPDATE logs SET frontier = ? WHERE number = ?",
                                      LL_SQL_VALUES(ll_sql_blob(frontier), number), NULL, NULL)
                         : LL_OK;
}

static uint64_t size_of_log(const ll_heads *heads, const char *writer)
{
    LL_EACH (head, *heads)
        if (ll_equal(head->writer, writer))
            return head->tree.size;
    return 0;
}

static ll_status check_logs(auditing *work)
{
    static const char strays[] = "SELECT 'record ' || substr(item, 1, 12) || ' was deleted' FROM entries WHERE "
                                 "payload_type NOT NULL AND item NOT IN (SELECT id FROM records)"
                                 " UNION ALL SELECT 'carrier ' || substr(item, 1, 12) || ' was deleted' FROM entries "
                                 "WHERE payload_type IS NULL AND item NOT IN (SELECT id FROM carriers)"
                                 " UNION ALL SELECT 'carrier ' || substr(id, 1, 12) || ' is in no log' FROM carriers "
                                 "WHERE NOT EXISTS (SELECT 1 FROM entries WHERE item = id)";
    int64_t entries = 0;
    LL_TRY(ll_sql_run(work->ledger, "SELECT number, writer, head, frontier FROM logs ORDER BY writer", NULL, check_log,
                      work));
    LL_TRY(ll_sql_count(&entries, work->ledger, "SELECT count(*) FROM entries", NULL));
    if ((uint64_t)entries != work->entries)
        fault(work, "a log was deleted: %" PRIu64 " entries belong to none", (uint64_t)entries - work->entries);
    return ll_sql_run(work->ledger, strays, NULL, take_fault, work);
}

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
    auditing *work = context;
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
    const ll_trust *trust = ((const auditing *)context)->trust;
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
    auditing *work = context;
    bool indexed = true;
    (void)arena;
    work->report->records++;
    work->report->untrusted += work->trust && !item->trusted && !item->fault;
    if (item->fault)
        fault(work, "record %.12s %s", item->id.hex, item->fault);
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
        fault(work, "an index row of record %.12s was changed or deleted" REBUILD, item->id.hex);
    return LL_OK;
}

static ll_status check_records(auditing *work)
{
    int64_t records = 0;
    work->last_record = INT64_MIN;
    LL_TRY(ll_pipeline_run(&(ll_pipeline){sizeof(record_item), fill_record, open_record, check_record}, work));
    LL_TRY(ll_sql_count(&records, work->ledger, "SELECT count(*) FROM records", NULL));
    if ((uint64_t)records != work->report->records)
        fault(work, "a record's number was changed");
    return LL_OK;
}

static ll_status check_carrier(sqlite3_stmt *row, void *context)
{
    auditing *work = context;
    ll_digest id;
    work->report->carriers++;
    snprintf(id.hex, sizeof id.hex, "%s", ll_sql_column(row, 0).data);
    ll_status status = ll_carrier_check(&id, ll_sql_column(row, 1));
    if (status == LL_EINVALID)
        fault(work, "carrier %.12s was changed: it no longer matches its id", id.hex);
    return status == LL_EINVALID ? LL_OK : status;
}

static ll_status check_seen_head(sqlite3_stmt *row, void *context)
{
    auditing *work = context;
    ll_head head;
    const char *writer = ll_sql_copy(work->ledger->arena, row, 1).data;
    if (ll_head_open(&head, work->ledger->arena, ll_sql_column(row, 2).data) == LL_OK && ll_equal(head.writer, writer))
        return LL_OK;
    if (work->mending)
        return ll_sql_run(work->ledger, "DELETE FROM seen_heads WHERE rowid = ?",
                          LL_SQL_VALUES(ll_sql_number(sqlite3_column_int64(row, 0))), NULL, NULL);
    fault(work, "the index row of a remote's head of log %.32s was changed" REBUILD, writer);
    return LL_OK;
}

static ll_status check_seen_heads(auditing *work)
{
    return ll_sql_run(work->ledger, "SELECT rowid, writer, head FROM seen_heads", NULL, check_seen_head, work);
}

static ll_status check_indexes(auditing *work, const ll_anchors *anchors)
{
    ll_ledger *ledger = work->ledger;
    ll_strings paths;
    int64_t topics = 0;
    LL_TRY(ll_sql_count(&topics, ledger, "SELECT count(*) FROM topics", NULL));
    if ((uint64_t)topics != work->topics && !work->report->fault_count)
        fault(work, "the index has %" PRIu64 " rows that follow from no record" REBUILD,
              (uint64_t)topics - work->topics);
    LL_TRY(ll_ledger_damaged_paths(&paths, ledger->arena, ledger));
    LL_EACH (path, paths)
        fault(work, "the index row of the path %s was changed" REBUILD, *path);
    for (size_t i = 0; i < anchors->count && !work->report->fault_count; i++) {
        const ll_anchor *anchor = &anchors->items[i];
        uint64_t size = size_of_log(&work->report->heads, anchor->writer);
        if (size < anchor->size)
            fault(work,
                  "log %s had %" PRIu64 " entries here and now has %" PRIu64
                  ": the ledger was rolled back or replaced. "
                  "`loadline sync` brings back what was published, and `loadline rebuild --accept-loss` gives up the "
                  "rest",
                  anchor->writer, anchor->size, size);
    }
    return LL_OK;
}

static ll_status audit(auditing *work, const ll_anchors *anchors)
{
    LL_TRY(check_definitions(work));
    LL_TRY(ll_sql_run(work->ledger, "PRAGMA integrity_check(10)", NULL, take_fault, work));
    if (work->report->fault_count) /* no query can be believed then */
        return LL_OK;
    LL_TRY(check_logs(work));
    LL_TRY(check_records(work));
    if (work->trust)
        LL_TRY(ll_sql_run(work->ledger, "SELECT id, zstd FROM carriers", NULL, check_carrier, work));
    LL_TRY(work->trust ? check_seen_heads(work) : LL_OK);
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
        ll_ledger_end(ledger, audit(&(auditing){.ledger = ledger, .trust = trust, .report = out}, &anchors));
    ledger->view = view;
    return status == LL_OK ? ll_arena_status(ledger->arena) : status;
}

static ll_status create_if_missing(ll_ledger *ledger, const char *name, const char *beginning)
{
    int64_t there = 0;
    const char *statement = strstr(ll_sql_schema, beginning);
    LL_TRY(
        ll_sql_count(&there, ledger, "SELECT 1 FROM sqlite_schema WHERE name = ?", LL_SQL_VALUES(ll_sql_text(name))));
    return there ? LL_OK : ll_sql_script(ledger, ll_copy(ledger->arena, statement, strcspn(statement, ";")));
}

static ll_status empty_indexes(ll_ledger *ledger)
{
    static const char *const tables[] = {"topics", "topics_version", "seen_paths", "seen_heads"};
    LL_TRY(ll_sql_script(
        ledger,
        "DROP TABLE IF EXISTS topics; DROP TABLE IF EXISTS topics_version; DROP TABLE IF EXISTS seen_paths; REINDEX"));
    for (size_t i = 0; i < LL_COUNT(tables); i++)
        LL_TRY(create_if_missing(ledger, tables[i], ll_format(ledger->arena, "CREATE TABLE %s(", tables[i])));
    LL_TRY(create_if_missing(ledger, "entries_by_item", "CREATE INDEX entries_by_item "));
    return ll_sql_run(ledger, "INSERT INTO topics_version VALUES (?)", LL_SQL_VALUES(ll_sql_number(LL_TOPICS_VERSION)),
                      NULL, NULL);
}

static ll_status rebuild(auditing *work)
{
    LL_TRY(empty_indexes(work->ledger));
    LL_TRY(check_definitions(work));
    LL_TRY(check_seen_heads(work));
    LL_TRY(check_logs(work));
    LL_TRY(check_records(work));
    if (!work->report->fault_count)
        return LL_OK;
    return ll_fail(LL_ERROR,
                   "the ledger %s is corrupt beyond its indexes: %s. Sync into a new ledger, and import what `loadline "
                   "export --salvage` saves",
                   work->ledger->path, ll_join(work->ledger->arena, &work->report->faults, "; "));
}

ll_status ll_ledger_rebuild(uint64_t *records, ll_ledger *ledger)
{
    ll_audit report = {0};
    LL_TRY(ll_ledger_begin(ledger));
    LL_TRY(ll_ledger_end(ledger, rebuild(&(auditing){.ledger = ledger, .report = &report, .mending = true})));
    *records = report.records;
    return LL_OK;
}

ll_status ll_ledger_accept_loss(size_t *logs, ll_ledger *ledger)
{
    ll_anchors anchors = ll_anchors_read(ledger->arena, ledger->anchors, false);
    ll_heads heads;
    *logs = 0;
    LL_TRY(ll_ledger_heads(&heads, ledger->arena, ledger, NULL));
    LL_EACH (anchor, anchors) {
        if (size_of_log(&heads, anchor->writer) >= anchor->size)
            continue;
        ll_anchor_remove(ledger->arena, ledger->anchors, *anchor);
        ++*logs;
    }
    return LL_OK;
}
