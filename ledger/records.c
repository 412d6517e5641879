#include "ledger/records.h"

#include "base/text.h"
#include "ledger/sql.h"

#include <string.h>

enum {
    SHORTEST_PREFIX = 4
};

ll_status ll_ledger_put(bool *added, ll_arena *arena, ll_ledger *ledger, const ll_record *record)
{
    ll_digest gist;
    ll_sql_value id = ll_sql_text(record->id.hex);
    LL_TRY(ll_record_gist(&gist, arena, record));
    LL_TRY(
        ll_sql_run(ledger, "INSERT OR IGNORE INTO records(id, payload_type, payload) VALUES (?, ?, ?)",
                   LL_SQL_VALUES(id, ll_sql_text(record->envelope.payload_type), ll_sql_blob(record->envelope.payload)),
                   NULL, NULL));
    *added = sqlite3_changes(ledger->database) > 0;
    LL_EACH (signature, record->envelope.signatures)
        LL_TRY(ll_sql_run(ledger, "INSERT OR IGNORE INTO signatures VALUES (?, ?, ?)",
                          LL_SQL_VALUES(id, ll_sql_blob(signature->bytes), ll_sql_text(signature->key_id)), NULL,
                          NULL));
    return ll_sql_run(ledger, "INSERT OR IGNORE INTO record_index VALUES (?, ?, ?, ?, ?)",
                      LL_SQL_VALUES(id, ll_sql_text(record->type), ll_sql_text(record->subject_name),
                                    ll_sql_text(record->subject.hex), ll_sql_text(gist.hex)),
                      NULL, NULL);
}

typedef struct {
    ll_arena *arena;
    ll_envelope envelope;
} envelope_rows;

static ll_span copy_column(ll_arena *arena, sqlite3_stmt *row, int column)
{
    ll_span bytes = ll_sql_column(row, column);
    return (ll_span){ll_copy(arena, bytes.data, bytes.size), bytes.size};
}

static ll_status take_payload(sqlite3_stmt *row, void *context)
{
    envelope_rows *rows = context;
    rows->envelope.payload_type = copy_column(rows->arena, row, 0).data;
    rows->envelope.payload = copy_column(rows->arena, row, 1);
    return ll_arena_status(rows->arena);
}

static ll_status take_signature(sqlite3_stmt *row, void *context)
{
    envelope_rows *rows = context;
    ll_signature signature = {copy_column(rows->arena, row, 0).data, copy_column(rows->arena, row, 1)};
    LL_PUSH(rows->arena, rows->envelope.signatures, signature);
    return ll_arena_status(rows->arena);
}

ll_status ll_ledger_get(ll_record *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    envelope_rows rows = {.arena = arena};
    const ll_sql_value *key = LL_SQL_VALUES(ll_sql_text(id->hex));
    LL_TRY(ll_sql_run(ledger, "SELECT payload_type, payload FROM records WHERE id = ?", key, take_payload, &rows));
    if (!rows.envelope.payload_type)
        return ll_fail(LL_ENOTFOUND, "the ledger has no record %.12s", id->hex);
    LL_TRY(ll_sql_run(ledger, "SELECT key_id, signature FROM signatures WHERE record = ?", key, take_signature, &rows));
    ll_status status = ll_record_open(out, arena, &rows.envelope);
    if (!ll_digest_same(&out->id, id))
        return ll_fail(LL_ERROR, "the ledger %s is corrupt: record %.12s no longer matches its id", ledger->path,
                       id->hex);
    return status;
}

#define SELECT_WHERE(condition)                                                                                \
    "SELECT id FROM record_index JOIN records USING (id) WHERE " condition " AND (?2 IS NULL OR subject = ?2)" \
    " AND (?3 IS NULL OR substr(name, 1, length(?3)) = ?3) AND (?4 IS NULL OR gist = ?4) AND (?5 IS NULL OR "  \
    "substr(name, -length(?5)) = ?5) ORDER BY position"

ll_status ll_ledger_select(ll_records *out, ll_arena *arena, ll_ledger *ledger, ll_query query)
{
    ll_digests ids;
    LL_TRY(
        ll_sql_digests(&ids, arena, ledger, query.type ? SELECT_WHERE("type = ?1") : SELECT_WHERE("?1 IS NULL"),
                       LL_SQL_VALUES(ll_sql_text(query.type), ll_sql_text(query.subject ? query.subject->hex : NULL),
                                     ll_sql_text(query.name_prefix), ll_sql_text(query.gist ? query.gist->hex : NULL),
                                     ll_sql_text(query.name_suffix))));
    *out = (ll_records){0};
    LL_EACH (id, ids) {
        ll_record record;
        LL_TRY(ll_ledger_get(&record, arena, ledger, id));
        LL_PUSH(arena, *out, record);
    }
    return ll_arena_status(arena);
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
