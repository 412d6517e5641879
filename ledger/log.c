#include "ledger/log.h"

#include "base/text.h"
#include "ledger/sql.h"
#include "receipts/base64.h"
#include "receipts/keyring.h"

#include <inttypes.h>
#include <string.h>

#define REPAIR "; `loadline verify` says more"

static ll_span hash_span(const ll_hash *hashes, size_t count)
{
    return (ll_span){(const char *)hashes, count * LL_HASH_SIZE};
}

/* The lengths keep the parts apart. */
ll_status ll_entry_leaf(ll_hash *out, ll_arena *arena, const ll_entry *entry)
{
    ll_buffer text = {.arena = arena};
    if (!entry->payload_type)
        return ll_merkle_leaf(out, ll_span_of(ll_format(arena, "carrier %s", entry->item.hex)));
    ll_buffer_printf(&text, "record %s %zu %s %zu %s ", entry->item.hex, strlen(entry->payload_type),
                     entry->payload_type, strlen(entry->signature.key_id), entry->signature.key_id);
    ll_buffer_add(&text, entry->signature.bytes.data, entry->signature.bytes.size);
    LL_TRY(ll_arena_status(arena));
    return ll_merkle_leaf(out, ll_buffer_span(&text));
}

typedef struct {
    ll_arena *arena;
    const ll_ledger *ledger;
    ll_log *log;
    ll_heads *heads;
} log_rows;

static ll_status open_head(ll_head *out, const log_rows *rows, sqlite3_stmt *row)
{
    const char *writer = ll_sql_column(row, 0).data;
    ll_status status = ll_head_open(out, rows->arena, ll_sql_column(row, 1).data);
    if (status == LL_OK && !ll_equal(out->writer, writer))
        status = ll_fail(LL_EINVALID, "it has another log's head");
    return status == LL_OK ? LL_OK
                           : ll_wrap(LL_ERROR, "the ledger %s is corrupt: log %.32s", rows->ledger->path, writer);
}

static ll_status take_head(sqlite3_stmt *row, void *context)
{
    log_rows *rows = context;
    ll_head head;
    LL_TRY(open_head(&head, rows, row));
    LL_PUSH(rows->arena, *rows->heads, head);
    return ll_arena_status(rows->arena);
}

ll_status ll_ledger_heads(ll_heads *out, ll_arena *arena, ll_ledger *ledger, const ll_public_key *key)
{
    ll_digest named = {{0}};
    *out = (ll_heads){0};
    LL_TRY(key ? ll_public_key_digest(&named, key) : LL_OK);
    named.hex[LL_WRITER_LENGTH / 2] = '\0';
    return ll_sql_run(ledger, "SELECT writer, head FROM logs WHERE writer >= ?1 AND writer < ?1 || 'g' ORDER BY writer",
                      LL_SQL_VALUES(ll_sql_text(named.hex)), take_head, &(log_rows){arena, ledger, NULL, out});
}

/* The frontier is held to the signed root, so appending never signs for entries that were changed behind its back. */
static ll_status take_log(sqlite3_stmt *row, void *context)
{
    log_rows *rows = context;
    ll_log *log = rows->log;
    ll_span kept = ll_sql_column(row, 3);
    ll_hash root;
    LL_TRY(open_head(&log->head, rows, row));
    log->number = sqlite3_column_int64(row, 2);
    log->frontier.size = log->head.tree.size;
    memcpy(log->frontier.subtrees, kept.data, ll_min(kept.size, sizeof log->frontier.subtrees));
    LL_TRY(ll_frontier_root(&root, &log->frontier));
    if (!ll_hash_same(&root, &log->head.tree.root))
        return ll_fail(LL_ERROR, "the ledger %s is corrupt: log %s is not as its head says" REPAIR, rows->ledger->path,
                       log->head.writer);
    return LL_OK;
}

ll_status ll_log_open(ll_log *out, ll_arena *arena, ll_ledger *ledger, const char *writer)
{
    *out = (ll_log){0};
    LL_TRY(ll_sql_run(ledger, "SELECT writer, head, number, frontier FROM logs WHERE writer = ?",
                      LL_SQL_VALUES(ll_sql_text(writer)), take_log, &(log_rows){arena, ledger, out, NULL}));
    return out->head.note ? LL_OK : ll_fail(LL_ENOTFOUND, "the ledger has no log %s", writer);
}

typedef struct {
    ll_arena *arena;
    ll_entries *entries;
} entry_rows;

static ll_status take_entry(sqlite3_stmt *row, void *context)
{
    entry_rows *rows = context;
    ll_entry entry = {.signature = {ll_sql_copy(rows->arena, row, 2).data, ll_sql_copy(rows->arena, row, 3)}};
    LL_TRY_IN(ll_digest_parse(&entry.item, ll_sql_column(row, 0).data), "the ledger is corrupt");
    if (sqlite3_column_type(row, 1) != SQLITE_NULL)
        entry.payload_type = ll_sql_copy(rows->arena, row, 1).data;
    ll_hash leaf;
    ll_span kept = ll_sql_column(row, 4);
    LL_TRY(ll_entry_leaf(&leaf, rows->arena, &entry));
    if (kept.size != LL_HASH_SIZE || memcmp(kept.data, leaf.bytes, LL_HASH_SIZE) != 0)
        return ll_fail(LL_ERROR, "the ledger is corrupt: the entry of %.12s was changed" REPAIR, entry.item.hex);
    LL_PUSH(rows->arena, *rows->entries, entry);
    return ll_arena_status(rows->arena);
}

ll_status ll_log_entries(ll_entries *out, ll_arena *arena, ll_ledger *ledger, const ll_log *log, uint64_t from,
                         uint64_t most)
{
    uint64_t count = ll_min(most, log->head.tree.size - ll_min(from, log->head.tree.size));
    *out = (ll_entries){0};
    LL_TRY(ll_sql_run(
        ledger,
        "SELECT item, payload_type, key_id, signature, leaf FROM entries WHERE log = ? AND position >= ? AND position "
        "< ? "
        "ORDER BY position",
        LL_SQL_VALUES(ll_sql_number(log->number), ll_sql_number((int64_t)from), ll_sql_number((int64_t)(from + count))),
        take_entry, &(entry_rows){arena, out}));
    return out->count == count ? LL_OK
                               : ll_fail(LL_ERROR, "the ledger %s is corrupt: log %s has lost entries" REPAIR,
                                         ledger->path, log->head.writer);
}

static ll_status take_leaf(sqlite3_stmt *row, void *context)
{
    ll_span leaf = ll_sql_column(row, 1);
    memcpy((ll_hash *)context + sqlite3_column_int64(row, 0), leaf.data, ll_min(leaf.size, LL_HASH_SIZE));
    return LL_OK;
}

ll_status ll_log_leaves(ll_hash **out, ll_arena *arena, ll_ledger *ledger, const ll_log *log, uint64_t size)
{
    *out = ll_arena_alloc(arena, size, sizeof **out);
    if (!*out)
        return ll_fail_memory();
    return ll_sql_run(ledger, "SELECT position, leaf FROM entries WHERE log = ? AND position >= 0 AND position < ?",
                      LL_SQL_VALUES(ll_sql_number(log->number), ll_sql_number((int64_t)size)), take_leaf, *out);
}

typedef struct {
    ll_arena *arena;
    const char *writer;
    uint64_t position;
} place;

static ll_status take_place(sqlite3_stmt *row, void *context)
{
    place *found = context;
    found->writer = ll_sql_copy(found->arena, row, 0).data;
    found->position = (uint64_t)sqlite3_column_int64(row, 1);
    return LL_OK;
}

ll_status ll_log_prove(const char **out, ll_arena *arena, ll_ledger *ledger, const ll_digest *record)
{
    place found = {arena, "", 0};
    ll_log log;
    ll_entries entry;
    ll_hash *leaves = NULL, leaf;
    ll_hashes proof;
    ll_buffer text = {.arena = arena};
    LL_TRY(ll_sql_run(ledger,
                      "SELECT writer, position FROM entries JOIN logs ON number = log WHERE item = ? ORDER BY writer, "
                      "position LIMIT 1",
                      LL_SQL_VALUES(ll_sql_text(record->hex)), take_place, &found));
    LL_TRY_IN(ll_log_open(&log, arena, ledger, found.writer), "record %.12s", record->hex);
    LL_TRY(ll_log_leaves(&leaves, arena, ledger, &log, log.head.tree.size));
    LL_TRY(ll_merkle_prove_inclusion(&proof, arena, leaves, log.head.tree.size, found.position));
    LL_TRY(ll_log_entries(&entry, arena, ledger, &log, found.position, 1));
    LL_TRY(ll_entry_leaf(&leaf, arena, entry.items));
    LL_TRY_IN(ll_merkle_check_inclusion(&log.head.tree, found.position, &leaf, &proof), "the ledger is corrupt");
    ll_buffer_printf(&text, "c2sp.org/tlog-proof@v1\nindex %" PRIu64 "\n", found.position);
    LL_EACH (hash, proof)
        ll_buffer_printf(&text, "%s\n", ll_base64_encode(arena, hash_span(hash, 1)));
    ll_buffer_printf(&text, "\n%s", log.head.note);
    *out = ll_buffer_text(&text);
    return ll_arena_status(arena);
}

ll_status ll_log_create(ll_log *out, ll_ledger *ledger, const char *writer)
{
    *out = (ll_log){0};
    LL_TRY(ll_sql_run(ledger, "INSERT INTO logs(writer, head, frontier) VALUES (?, '', x'')",
                      LL_SQL_VALUES(ll_sql_text(writer)), NULL, NULL));
    out->number = sqlite3_last_insert_rowid(ledger->database);
    return LL_OK;
}

ll_status ll_log_append(ll_log *log, ll_arena *arena, ll_ledger *ledger, const ll_entry *entry)
{
    ll_hash leaf;
    LL_TRY(ll_entry_leaf(&leaf, arena, entry));
    LL_TRY(ll_sql_run(ledger, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
                      LL_SQL_VALUES(ll_sql_number(log->number), ll_sql_number((int64_t)log->frontier.size),
                                    ll_sql_text(entry->item.hex), ll_sql_text(entry->payload_type),
                                    ll_sql_text(entry->signature.key_id), ll_sql_blob(entry->signature.bytes),
                                    ll_sql_blob(hash_span(&leaf, 1))),
                      NULL, NULL));
    return ll_frontier_append(&log->frontier, &leaf);
}

ll_status ll_log_set_head(ll_log *log, ll_ledger *ledger, const ll_head *head)
{
    ll_hash root;
    LL_TRY(ll_frontier_root(&root, &log->frontier));
    if (head->tree.size != log->frontier.size || !ll_hash_same(&root, &head->tree.root))
        return ll_fail(LL_EINVALID, "its entries are not those that its head is signed for");
    log->head = *head;
    LL_PUSH(ledger->writing, ledger->grown,
            (ll_anchor){ll_format(ledger->writing, "%s", head->writer), head->tree.size, log == ledger->own});
    return ll_sql_run(ledger, "UPDATE logs SET head = ?, frontier = ? WHERE number = ?",
                      LL_SQL_VALUES(ll_sql_text(head->note),
                                    ll_sql_blob(hash_span(log->frontier.subtrees, ll_frontier_count(&log->frontier))),
                                    ll_sql_number(log->number)),
                      NULL, NULL);
}

/*
 * A copy of a ledger, or one restored from a backup, starts a log of its own: going on would fork the old one. So does
 * one whose head was signed by a clock that ran ahead, since others keep the latest-dated of two heads of one size.
 */
static ll_status resume(ll_log *log, ll_ledger *ledger, const ll_public_key *key)
{
    ll_anchors anchors = ll_anchors_read(ledger->writing, ledger->anchors, true);
    LL_EACH (anchor, anchors) {
        ll_status status = ll_writer_belongs_to(anchor->writer, key)
                               ? ll_log_open(log, ledger->writing, ledger, anchor->writer)
                               : LL_ENOTFOUND;
        if (status == LL_OK && (log->head.tree.size < anchor->size || ll_is_future(log->head.signed_at, ll_now())))
            continue;
        if (status != LL_ENOTFOUND)
            return status;
    }
    return LL_ENOTFOUND;
}

static ll_status start(ll_log *log, ll_ledger *ledger, const ll_public_key *key)
{
    ll_head head;
    char unique[LL_HASH_SIZE];
    sqlite3_randomness(sizeof unique, unique);
    LL_TRY(ll_head_begin(&head, key, (ll_span){unique, sizeof unique}));
    LL_TRY(ll_log_create(log, ledger, head.writer));
    log->head = head;
    /* Before the commit, so that the next writer finds it. */
    ll_anchor_write(ledger->writing, ledger->anchors, (ll_anchor){head.writer, 0, true});
    return LL_OK;
}

ll_status ll_log_own(ll_log **out, ll_ledger *ledger)
{
    *out = ledger->own;
    if (*out)
        return LL_OK;
    LL_TRY(ledger->folder ? ll_keyring_ensure(&ledger->key, ledger->writing, LL_AUTHOR_KEY)
                          : ll_key_generate(&ledger->key, ledger->writing));
    ll_log *log = ll_arena_alloc(ledger->writing, 1, sizeof *log);
    if (!log)
        return ll_fail_memory();
    ll_status status = resume(log, ledger, ll_key_public(ledger->key));
    LL_TRY(status == LL_ENOTFOUND ? start(log, ledger, ll_key_public(ledger->key)) : status);
    ledger->commit.from = log->frontier.size;
    *out = ledger->own = log;
    return LL_OK;
}

static ll_status carry_over(sqlite3_stmt *row, void *context)
{
    ll_ledger *ledger = context;
    ll_entries one = {0};
    ll_arena *scratch = NULL;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(take_entry(row, &(entry_rows){scratch, &one}));
    status = ll_log_append(ledger->own, scratch, ledger, one.items);
done:
    ll_arena_free(scratch);
    return status;
}

/* A required writer's newest head must speak for all that it wrote, even if its ledger was moved or restored. */
static ll_status continue_earlier_logs(ll_ledger *ledger)
{
    return ll_sql_run(
        ledger,
        "SELECT item, payload_type, key_id, signature, leaf FROM entries AS old WHERE log IN "
        "(SELECT number FROM logs WHERE substr(writer, 1, 16) = substr(?1, 1, 16) AND number != ?2) AND NOT EXISTS "
        "(SELECT 1 FROM entries WHERE item = old.item AND +log = ?2 AND leaf = old.leaf)",
        LL_SQL_VALUES(ll_sql_text(ledger->own->head.writer), ll_sql_number(ledger->own->number)), carry_over, ledger);
}

/* At age 0 it even starts a log, since a required writer with nothing to say must still show that. */
ll_status ll_log_freshen(ll_ledger *ledger, ll_time age)
{
    ll_log found, *own = NULL;
    ll_key *key = NULL;
    ll_status status = ll_keyring_load(&key, ledger->writing, LL_AUTHOR_KEY);
    if (status == LL_OK && age)
        status = resume(&found, ledger, ll_key_public(key));
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? LL_OK : status;
    if (age && ll_now() - found.head.signed_at < age)
        return LL_OK;
    LL_TRY(ll_log_own(&own, ledger));
    return age ? LL_OK : continue_earlier_logs(ledger);
}

ll_status ll_log_sign_own(ll_ledger *ledger)
{
    ll_head head = ledger->own->head;
    head.tree.size = ledger->own->frontier.size;
    head.signed_at = ll_now();
    LL_TRY(ll_frontier_root(&head.tree.root, &ledger->own->frontier));
    LL_TRY(ll_head_sign(&head, ledger->writing, ledger->key));
    return ll_log_set_head(ledger->own, ledger, &head);
}
