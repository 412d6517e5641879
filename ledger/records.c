#include "ledger/records.h"

#include "base/text.h"
#include "ledger/losses.h"
#include "ledger/sql.h"
#include "receipts/topics.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_PREFIX = 4
};

void ll_ledger_view(ll_ledger *ledger, ll_view view)
{
    ledger->view = view;
}

void ll_ledger_trace(ll_ledger *ledger, ll_arena *arena, ll_digests *ids)
{
    ledger->trace_arena = arena;
    ledger->trace = ids;
}

static void trace(ll_ledger *ledger, const ll_digest *id)
{
    if (ledger->trace)
        LL_PUSH(ledger->trace_arena, *ledger->trace, *id);
}

ll_status ll_ledger_file(bool *added, ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_record *record,
                         const ll_strings *topics)
{
    ll_sql_value id = ll_sql_text(record->id.hex);
    trace(ledger, &record->id);
    LL_TRY(ll_sql_run(ledger, "INSERT OR IGNORE INTO records(id, payload) VALUES (?, ?)",
                      LL_SQL_VALUES(id, ll_sql_blob(record->envelope.payload)), NULL, NULL));
    *added = sqlite3_changes(ledger->database) > 0;
    if (*added)
        LL_TRY(ll_sql_index(ledger, &record->id, topics));
    /* It may say the same as the one that is remembered, and take its place. */
    if (*added && record->kind == LL_KIND_MANIFEST)
        LL_TRY(ll_sql_run(ledger, "DELETE FROM seen_paths WHERE path = ?",
                          LL_SQL_VALUES(ll_sql_blob(ll_span_of(record->subject_name))), NULL, NULL));
    LL_EACH (signature, record->envelope.signatures) {
        int64_t known = 0;
        ll_log *target = log;
        if (!log)
            LL_TRY(ll_sql_count(
                &known, ledger, "SELECT 1 FROM entries WHERE item = ? AND signature = ? AND payload_type = ?",
                LL_SQL_VALUES(id, ll_sql_blob(signature->bytes), ll_sql_text(record->envelope.payload_type))));
        if (known)
            continue;
        LL_TRY(log ? LL_OK : ll_log_own(&target, ledger));
        if (!log && ledger->commit.irreplaceable.count <= LL_MOST_NOTED && ll_is_irreplaceable(record))
            LL_PUSH(ledger->writing, ledger->commit.irreplaceable, record->id);
        LL_TRY(
            ll_log_append(target, arena, ledger, &(ll_entry){record->id, record->envelope.payload_type, *signature}));
    }
    return LL_OK;
}

ll_status ll_ledger_put(bool *added, ll_arena *arena, ll_ledger *ledger, const ll_record *record)
{
    ll_strings topics;
    LL_TRY(ll_topics_of(&topics, arena, record));
    return ll_ledger_file(added, arena, ledger, NULL, record, &topics);
}

typedef struct {
    ll_arena *arena;
    const ll_heads *heads;
    ll_envelope envelope;
} envelope_rows;

static ll_status take_payload(sqlite3_stmt *row, void *context)
{
    envelope_rows *rows = context;
    rows->envelope.payload = ll_sql_copy(rows->arena, row, 0);
    return ll_arena_status(rows->arena);
}

/* Several logs may hold one signature, and the rows come sorted. */
static ll_status take_signature(sqlite3_stmt *row, void *context)
{
    envelope_rows *rows = context;
    ll_envelope *envelope = &rows->envelope;
    ll_signature signature = {ll_sql_copy(rows->arena, row, 1).data, ll_sql_copy(rows->arena, row, 2)};
    const ll_span *last =
        envelope->signatures.count ? &envelope->signatures.items[envelope->signatures.count - 1].bytes : NULL;
    bool in_view = !rows->heads;
    for (size_t i = 0; !in_view && i < rows->heads->count; i++)
        in_view = ll_equal(rows->heads->items[i].writer, ll_sql_column(row, 3).data) &&
                  (uint64_t)sqlite3_column_int64(row, 4) < rows->heads->items[i].tree.size;
    if (!in_view ||
        (last && last->size == signature.bytes.size && !memcmp(last->data, signature.bytes.data, last->size)))
        return LL_OK;
    if (!envelope->payload_type)
        envelope->payload_type = ll_sql_copy(rows->arena, row, 0).data;
    LL_PUSH(rows->arena, envelope->signatures, signature);
    return ll_arena_status(rows->arena);
}

static bool lists(const ll_digests *list, const ll_digest *id)
{
    return list->count && bsearch(id, list->items, list->count, sizeof *id, ll_digest_compare);
}

static ll_status not_found(const ll_digest *id)
{
    return ll_fail(LL_ENOTFOUND, "the ledger has no record %.12s", id->hex);
}

ll_status ll_ledger_envelope(ll_envelope *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    envelope_rows rows = {.arena = arena, .heads = ledger->view.heads};
    const ll_sql_value *key = LL_SQL_VALUES(ll_sql_text(id->hex));
    LL_TRY(ll_sql_run(ledger, "SELECT payload FROM records WHERE id = ?", key, take_payload, &rows));
    LL_TRY(ll_sql_run(ledger,
                      "SELECT payload_type, key_id, signature, writer, position FROM entries JOIN logs ON number = log"
                      " WHERE item = ? AND payload_type NOT NULL ORDER BY payload_type != '" LL_PAYLOAD_TYPE
                      "', signature, key_id",
                      key, take_signature, &rows));
    *out = rows.envelope;
    return LL_OK;
}

ll_status ll_ledger_get(ll_record *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    const ll_view *view = &ledger->view;
    ll_envelope envelope;
    if ((view->only && !lists(view->only, id)) || (view->hidden && lists(view->hidden, id)))
        return not_found(id);
    LL_TRY(ll_ledger_envelope(&envelope, arena, ledger, id));
    if (!envelope.payload.data || (!envelope.payload_type && view->heads))
        return not_found(id);
    if (!envelope.payload_type)
        return ll_fail(LL_ERROR, "the ledger %s is corrupt: record %.12s is in no log; `loadline verify` says more",
                       ledger->path, id->hex);
    ll_status status = ll_record_open(out, arena, &envelope);
    if (!ll_digest_same(&out->id, id))
        return ll_fail(LL_ERROR, "the ledger %s is corrupt: record %.12s no longer matches its id", ledger->path,
                       id->hex);
    if (view->observed_before && out->observed_at >= view->observed_before && out->kind != LL_KIND_MANIFEST &&
        out->kind != LL_KIND_CENSUS)
        return not_found(id);
    trace(ledger, id);
    return status;
}

/* Every topic is UTF-8 or was cut from it, so none has the byte 0xFF. */
static const char *after_all(ll_arena *arena, const char *prefix)
{
    return ll_format(arena, "%s\xFF", prefix);
}

/* The narrowest topic that the query implies; NULL where it implies none. */
static const char *prefix_of(ll_arena *arena, const ll_query *query)
{
    const char *kind = query->type ? ll_kind_about(ll_kind_of_type(query->type))->name : NULL;
    if (query->gist)
        return ll_topic(arena, LL_BY_GIST, query->gist->hex, NULL);
    if (query->subject)
        return ll_topic(arena, LL_BY_SUBJECT, query->subject->hex, kind);
    if (kind && query->name_prefix)
        return ll_topic_prefix(arena, LL_BY_NAME, kind, query->name_prefix);
    return kind ? ll_topic(arena, LL_BY_KIND, kind, NULL) : NULL;
}

/* The index only narrows the search. What a record is about is read from the record. */
static bool answers(const ll_record *record, ll_arena *arena, const ll_query *query)
{
    ll_digest gist;
    return (!query->type || ll_equal(record->type, query->type)) &&
           (!query->subject || ll_digest_same(&record->subject, query->subject)) &&
           (!query->name_prefix || ll_starts_with(record->subject_name, query->name_prefix)) &&
           (!query->gist || (ll_record_gist(&gist, arena, record) == LL_OK && ll_digest_same(&gist, query->gist)));
}

ll_status ll_ledger_candidates(ll_digests *out, ll_arena *arena, ll_ledger *ledger, ll_query query)
{
    const char *first = query.topic ? query.topic : prefix_of(arena, &query);
    if (!first)
        return ll_sql_digests(out, arena, ledger, "SELECT id FROM records ORDER BY number", NULL);
    return ll_sql_digests(out, arena, ledger,
                          "SELECT id FROM records WHERE id IN (SELECT record FROM topics WHERE topic BETWEEN ? AND ?) "
                          "AND +number > ? ORDER BY number",
                          LL_SQL_VALUES(ll_sql_topic(first),
                                        ll_sql_topic(query.topic ? first : after_all(arena, first)),
                                        ll_sql_number(query.after ? query.after : INT64_MIN)));
}

ll_status ll_ledger_select(ll_records *out, ll_arena *arena, ll_ledger *ledger, ll_query query)
{
    ll_digests ids;
    *out = (ll_records){0};
    LL_TRY(ll_ledger_candidates(&ids, arena, ledger, query));
    LL_EACH (id, ids) {
        ll_record record;
        ll_status status = ll_ledger_get(&record, arena, ledger, id);
        if (status == LL_OK && answers(&record, arena, &query))
            LL_PUSH(arena, *out, record);
        else if (status != LL_OK && status != LL_ENOTFOUND)
            return status;
    }
    return ll_arena_status(arena);
}

ll_status ll_ledger_ids(ll_digests *out, ll_arena *arena, ll_ledger *ledger, const char *topic, const ll_digest *after,
                        size_t most)
{
    return ll_sql_digests(out, arena, ledger,
                          "SELECT record FROM topics WHERE topic = ? AND record > ? ORDER BY record LIMIT ?",
                          LL_SQL_VALUES(ll_sql_topic(topic), ll_sql_text(after->hex), ll_sql_number((int64_t)most)));
}

typedef struct {
    ll_arena *arena;
    ll_strings *topics;
} topic_rows;

static ll_status take_topic(sqlite3_stmt *row, void *context)
{
    topic_rows *rows = context;
    LL_PUSH(rows->arena, *rows->topics, ll_sql_copy(rows->arena, row, 0).data);
    return ll_arena_status(rows->arena);
}

/* One seek a topic, however many records it has. */
ll_status ll_ledger_topics(ll_strings *out, ll_arena *arena, ll_ledger *ledger, const char *prefix, size_t most)
{
    *out = (ll_strings){0};
    for (size_t found = 0; found == out->count && found < most; found++) {
        const char *from = found ? ll_format(arena, "%s\1", out->items[found - 1]) : prefix;
        LL_TRY(ll_sql_run(ledger, "SELECT topic FROM topics WHERE topic BETWEEN ? AND ? ORDER BY topic LIMIT 1",
                          LL_SQL_VALUES(ll_sql_topic(from), ll_sql_topic(after_all(arena, prefix))), take_topic,
                          &(topic_rows){arena, out}));
    }
    return LL_OK;
}

ll_status ll_ledger_mark(int64_t *out, ll_ledger *ledger)
{
    return ll_sql_count(out, ledger, "SELECT max(number) FROM records", NULL);
}

ll_status ll_ledger_shared_topics(ll_strings *out, ll_arena *arena, ll_ledger *ledger, const char *prefix, int64_t mark)
{
    *out = (ll_strings){0};
    return ll_sql_run(
        ledger,
        "SELECT topic FROM (SELECT topic FROM topics WHERE topic BETWEEN ? AND ? GROUP BY topic HAVING count(*) > 1) "
        "AS shared WHERE EXISTS (SELECT 1 FROM topics CROSS JOIN records ON id = record "
        "WHERE topics.topic = shared.topic AND number > ?)",
        LL_SQL_VALUES(ll_sql_topic(prefix), ll_sql_topic(after_all(arena, prefix)), ll_sql_number(mark)), take_topic,
        &(topic_rows){arena, out});
}

ll_status ll_ledger_complete_id(ll_digest *out, ll_arena *arena, ll_ledger *ledger, const char *prefix)
{
    ll_digests ids;
    prefix += ll_starts_with(prefix, "sha256:") ? strlen("sha256:") : 0;
    if (!ll_is_hex(prefix, SHORTEST_PREFIX, LL_DIGEST_LENGTH))
        return ll_fail(LL_EINVALID, "'%s' is not a record id: give at least its first %d hex digits", prefix,
                       SHORTEST_PREFIX);
    LL_TRY(ll_sql_digests(&ids, arena, ledger,
                          "SELECT id FROM records WHERE id >= lower(?1) AND id < lower(?1) || 'g' LIMIT 2",
                          LL_SQL_VALUES(ll_sql_text(prefix))));
    if (ids.count == 0)
        return ll_fail(LL_ENOTFOUND, "the ledger has no record %s; `loadline list` shows what it has", prefix);
    if (ids.count > 1)
        return ll_fail(LL_EINVALID, "%s could be %.16s or %.16s; give more digits", prefix, ids.items[0].hex,
                       ids.items[1].hex);
    *out = ids.items[0];
    return LL_OK;
}
