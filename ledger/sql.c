#include "ledger/sql.h"

ll_sql_value ll_sql_text(const char *text)
{
    return (ll_sql_value){.type = LL_SQL_TEXT, .bytes = text ? ll_span_of(text) : (ll_span){NULL, 0}};
}

ll_sql_value ll_sql_blob(ll_span bytes)
{
    return (ll_sql_value){.type = LL_SQL_BLOB, .bytes = bytes};
}

ll_sql_value ll_sql_number(int64_t number)
{
    return (ll_sql_value){.type = LL_SQL_NUMBER, .number = number};
}

static ll_status failure(const ll_ledger *ledger)
{
    return ll_fail(LL_ERROR, "the ledger %s: %s", ledger->path, sqlite3_errmsg(ledger->database));
}

static int bind(sqlite3_stmt *statement, int position, const ll_sql_value *value)
{
    if (value->type == LL_SQL_NUMBER)
        return sqlite3_bind_int64(statement, position, value->number);
    if (value->type == LL_SQL_BLOB)
        return sqlite3_bind_blob64(statement, position, value->bytes.data, value->bytes.size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, position, value->bytes.data, value->bytes.size, SQLITE_STATIC, SQLITE_UTF8);
}

ll_status ll_sql_run(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                     void *context)
{
    ll_status status = LL_OK;
    sqlite3_stmt *prepared = NULL;
    int result = sqlite3_prepare_v2(ledger->database, statement, -1, &prepared, NULL);
    for (int i = 0; result == SQLITE_OK && values && values[i].type != LL_SQL_END; i++)
        result = bind(prepared, i + 1, &values[i]);
    while ((result == SQLITE_OK || result == SQLITE_ROW) && (result = sqlite3_step(prepared)) == SQLITE_ROW)
        if (each)
            LL_STEP(each(prepared, context));
    if (result != SQLITE_DONE)
        status = failure(ledger);
done:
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
