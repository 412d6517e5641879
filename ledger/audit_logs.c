/* Each log against its signed head, and the heads that were seen at remotes. */
#include "ledger/auditing.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    ll_auditing *work;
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
        ll_audit_fault(walk->work, "log %s has lost entry %" PRIu64, walk->writer, walk->next);
    if (kept.size != LL_HASH_SIZE || memcmp(kept.data, leaf.bytes, LL_HASH_SIZE) != 0 || item.size != LL_DIGEST_LENGTH)
        ll_audit_fault(walk->work, "entry %" PRIu64 " of log %s, about %.12s, was changed", position, walk->writer,
                       item.data);
    walk->next = position + 1;
    walk->work->entries++;
    return ll_frontier_append(&walk->frontier, &leaf);
}

static ll_status check_log(sqlite3_stmt *row, void *context)
{
    ll_auditing *work = context;
    ll_arena *arena = work->arena;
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
        ll_audit_fault(work, "log %s: %s", walk.writer, ll_error());
    else if (!ll_equal(head.writer, walk.writer))
        ll_audit_fault(work, "log %s has the head of log %s", walk.writer, head.writer);
    else if (head.tree.size != walk.frontier.size)
        ll_audit_fault(work, "log %s has %" PRIu64 " entries, and its head is signed for %" PRIu64, walk.writer,
                       walk.frontier.size, head.tree.size);
    else if (!ll_hash_same(&root, &head.tree.root))
        ll_audit_fault(work, "the entries of log %s do not give the root that its head is signed for", walk.writer);
    else
        LL_PUSH(arena, work->report->heads, head);
    if (kept.size == frontier.size && memcmp(kept.data, frontier.data, kept.size) == 0)
        return LL_OK;
    if (!work->mending && !work->report->fault_count)
        ll_audit_fault(work, "the frontier of log %s was changed" LL_REBUILD_MENDS, walk.writer);
    return work->mending ? ll_sql_run(work->ledger, "UPDATE logs SET frontier = ? WHERE number = ?",
                                      LL_SQL_VALUES(ll_sql_blob(frontier), number), NULL, NULL)
                         : LL_OK;
}

ll_status ll_audit_logs(ll_auditing *work)
{
    static const char strays[] =
        "SELECT 'record ' || substr(item, 1, 12) || ' was deleted' FROM entries WHERE payload_type NOT NULL AND item "
        "NOT IN (SELECT id FROM records) UNION ALL SELECT 'raw file ' || substr(item, 1, 12) || ' was deleted' FROM "
        "entries WHERE payload_type IS NULL AND item NOT IN (SELECT id FROM carriers) UNION ALL SELECT 'raw file ' || "
        "substr(id, 1, 12) || ' is in no log' FROM carriers WHERE NOT EXISTS (SELECT 1 FROM entries WHERE item = id)";
    int64_t entries = 0;
    LL_TRY(ll_sql_run(work->ledger, "SELECT number, writer, head, frontier FROM logs ORDER BY writer", NULL, check_log,
                      work));
    LL_TRY(ll_sql_count(&entries, work->ledger, "SELECT count(*) FROM entries", NULL));
    if ((uint64_t)entries != work->entries)
        ll_audit_fault(work, "a log was deleted: %" PRIu64 " entries belong to none",
                       (uint64_t)entries - work->entries);
    return ll_audit_query(work, strays);
}

static ll_status check_seen_head(sqlite3_stmt *row, void *context)
{
    ll_auditing *work = context;
    ll_head head;
    const char *writer = ll_sql_copy(work->arena, row, 1).data;
    if (ll_head_open(&head, work->arena, ll_sql_column(row, 2).data) == LL_OK && ll_equal(head.writer, writer))
        return LL_OK;
    if (work->mending)
        return ll_sql_run(work->ledger, "DELETE FROM seen_heads WHERE rowid = ?",
                          LL_SQL_VALUES(ll_sql_number(sqlite3_column_int64(row, 0))), NULL, NULL);
    ll_audit_fault(work, "the index entry of a remote's head of log %.32s was changed" LL_REBUILD_MENDS, writer);
    return LL_OK;
}

ll_status ll_audit_seen_heads(ll_auditing *work)
{
    return ll_sql_run(work->ledger, "SELECT rowid, writer, head FROM seen_heads", NULL, check_seen_head, work);
}
