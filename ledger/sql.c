#include "ledger/sql.h"

#include <string.h>

ll_sql_value ll_sql_text(const char *text)
{
    return (ll_sql_value){.type = LL_SQL_TEXT, .bytes = text ? ll_span_of(text) : (ll_span){NULL, 0}};
}

ll_sql_value ll_sql_blob(ll_span bytes)
{
    return (ll_sql_value){.type = LL_SQL_BLOB, .bytes = bytes};
}

ll_sql_value ll_sql_topic(const char *topic)
{
    return ll_sql_blob(ll_span_of(topic));
}

ll_sql_value ll_sql_number(int64_t number)
{
    return (ll_sql_value){.type = LL_SQL_NUMBER, .number = number};
}

static ll_status failure(const ll_ledger *ledger)
{
    int cause = sqlite3_errcode(ledger->database) == SQLITE_IOERR ? sqlite3_system_errno(ledger->database) : 0;
    if (strstr(sqlite3_errmsg(ledger->database), "no such table"))
        return ll_fail(LL_ERROR,
                       "the ledger %s is corrupt: %s; if that was an index, `loadline rebuild` makes it again",
                       ledger->path, sqlite3_errmsg(ledger->database));
    /* Too large a value is the input's fault, so `sync` refuses that log alone. */
    return ll_fail(sqlite3_errcode(ledger->database) == SQLITE_TOOBIG ? LL_EINVALID : LL_ERROR, "the ledger %s: %s%s%s",
                   ledger->path, sqlite3_errmsg(ledger->database), cause ? ": " : "", cause ? strerror(cause) : "");
}

static int bind(sqlite3_stmt *statement, int position, const ll_sql_value *value)
{
    if (value->type == LL_SQL_NUMBER)
        return sqlite3_bind_int64(statement, position, value->number);
    if (value->type == LL_SQL_BLOB)
        return sqlite3_bind_blob64(statement, position, value->bytes.data, value->bytes.size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, value->bytes.data, value->bytes.size, SQLITE_STATIC, SQLITE_UTF8);
}

/* Preparing takes longer than most statements run. One that is running, or finds no room, is prepared afresh. */
static int prepare(sqlite3_stmt **out, bool *kept, ll_ledger *ledger, const char *statement)
{
    size_t slot = 0;
    while (slot < LL_KEPT_STATEMENTS && ledger->kept[slot].text && ledger->kept[slot].text != statement)
        slot++;
    *kept = slot < LL_KEPT_STATEMENTS && !sqlite3_stmt_busy(ledger->kept[slot].prepared);
    *out = *kept ? ledger->kept[slot].prepared : NULL;
    int result = *out ? SQLITE_OK : sqlite3_prepare_v2(ledger->database, statement, -1, out, NULL);
    if (*kept) {
        ledger->kept[slot].text = statement;
        ledger->kept[slot].prepared = *out;
    }
    return result;
}

ll_status ll_sql_run(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                     void *context)
{
    ll_status status = LL_OK;
    sqlite3_stmt *prepared = NULL;
    bool kept = false;
    int result = prepare(&prepared, &kept, ledger, statement);
    for (int i = 0; result == SQLITE_OK && values && values[i].type != LL_SQL_END; i++)
        result = bind(prepared, i + 1, &values[i]);
    while ((result == SQLITE_OK || result == SQLITE_ROW) && (result = sqlite3_step(prepared)) == SQLITE_ROW)
        if (each)
            LL_STEP(each(prepared, context));
    if (result != SQLITE_DONE)
        status = failure(ledger);
done:
    if (kept)
        sqlite3_reset(prepared);
    else
        sqlite3_finalize(prepared);
    return status;
}

ll_status ll_sql_script(ll_ledger *ledger, const char *script)
{
    return sqlite3_exec(ledger->database, script, NULL, NULL, NULL) == SQLITE_OK ? LL_OK : failure(ledger);
}

static ll_status take_count(sqlite3_stmt *row, void *context)
{
    *(int64_t *)context = sqlite3_column_int64(row, 0);
    return LL_OK;
}

ll_status ll_sql_count(int64_t *out, ll_ledger *ledger, const char *statement, const ll_sql_value *values)
{
    *out = 0;
    return ll_sql_run(ledger, statement, values, take_count, out);
}

typedef struct {
    ll_digests *list;
    ll_arena *arena;
} digest_rows;

static ll_status take_digest(sqlite3_stmt *row, void *context)
{
    digest_rows *rows = context;
    ll_digest digest;
    LL_TRY_IN(ll_digest_parse(&digest, ll_sql_column(row, 0).data), "the ledger is corrupt");
    LL_PUSH(rows->arena, *rows->list, digest);
    return ll_arena_status(rows->arena);
}

ll_status ll_sql_digests(ll_digests *out, ll_arena *arena, ll_ledger *ledger, const char *statement,
                         const ll_sql_value *values)
{
    *out = (ll_digests){0};
    return ll_sql_run(ledger, statement, values, take_digest, &(digest_rows){out, arena});
}

ll_span ll_sql_column(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_type(row, column) == SQLITE_BLOB ? sqlite3_column_blob(row, column)
                                                                       : sqlite3_column_text(row, column);
    return data ? (ll_span){data, (size_t)sqlite3_column_bytes(row, column)} : ll_span_of("");
}

ll_span ll_sql_copy(ll_arena *arena, sqlite3_stmt *row, int column)
{
    ll_span bytes = ll_sql_column(row, column);
    return (ll_span){ll_copy(arena, bytes.data, bytes.size), bytes.size};
}

ll_status ll_sql_index(ll_ledger *ledger, const ll_digest *id, const ll_strings *topics)
{
    LL_EACH (topic, *topics)
        LL_TRY(ll_sql_run(ledger, "INSERT OR IGNORE INTO topics VALUES (?, ?)",
                          LL_SQL_VALUES(ll_sql_topic(*topic), ll_sql_text(id->hex)), NULL, NULL));
    return LL_OK;
}
