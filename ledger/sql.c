#include "ledger/sql.h"

#include "base/steady.h"
#include "ledger/vfs.h"

#include <errno.h>
#include <string.h>

enum {
    OLDEST_SQLITE = 3037000, /* for STRICT tables */
    LONGEST_PAUSE_MS = 50,
    LONGEST_PATH = 500 /* SQLite's, less the journal's ending */
};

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

static const char *remedy(const ll_ledger *ledger, int code)
{
    if (ledger->lockless || code == SQLITE_IOERR_LOCK || code == SQLITE_IOERR_RDLOCK)
        return "; its file system gives no locks, so keep it on a local disk (--ledger), and share it by `loadline "
               "sync`";
    if (code == SQLITE_CANTOPEN && ll_vfs_is_in_wal_mode(ledger->database))
        return "; it was put in WAL mode, which `sqlite3 FILE 'PRAGMA journal_mode = DELETE'` undoes";
    switch (code & 0xff) {
    case SQLITE_BUSY:
        return "; another process has held it for too long, so end that one or give another --ledger";
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        return strlen(ledger->path) > LONGEST_PATH ? "; SQLite takes no path so long, so give another --ledger"
                                                   : "; make it and its folder writable, or give another --ledger";
    case SQLITE_FULL:
        return "; free some space, and run this again";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return "; move it away, and restore it from a copy, or by `loadline sync` or `loadline import`";
    default:
        return strstr(sqlite3_errmsg(ledger->database), "no such table")
                   ? "; it is corrupt, and if that was an index, `loadline rebuild` makes it again"
                   : "";
    }
}

static ll_status failure(const ll_ledger *ledger)
{
    int code = sqlite3_extended_errcode(ledger->database), kind = code & 0xff;
    int cause = kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN ? sqlite3_system_errno(ledger->database) : 0;
    /* Too large a value is the input's fault, so `sync` refuses that log alone. */
    return ll_fail(kind == SQLITE_TOOBIG ? LL_EINVALID : LL_ERROR, "the ledger %s: %s%s%s%s", ledger->path,
                   sqlite3_errmsg(ledger->database), cause ? ": " : "", cause ? strerror(cause) : "",
                   remedy(ledger, code));
}

/* SQLite takes ENOLCK, as from NFS without its lock service, for another writer, and would wait out the whole time. */
static int wait_for_lock(void *context, int tries)
{
    ll_ledger *ledger = context;
    ledger->lockless = errno == ENOLCK;
    ledger->busy_since = tries ? ledger->busy_since : ll_steady_ms();
    if (ledger->lockless || ll_steady_ms() - ledger->busy_since >= ledger->lock_wait_ms)
        return 0;
    sqlite3_sleep(tries < LONGEST_PAUSE_MS ? tries + 1 : LONGEST_PAUSE_MS);
    return 1;
}

static void disconnect(void *thing)
{
    ll_ledger *ledger = thing;
    for (size_t i = 0; i < LL_KEPT_STATEMENTS; i++)
        sqlite3_finalize(ledger->kept[i].prepared);
    sqlite3_close(ledger->database);
    ll_pages_forget(&ledger->pages);
    ll_arena_free(ledger->writing);
}

ll_status ll_sql_connect(ll_ledger *ledger)
{
    if (sqlite3_libversion_number() < OLDEST_SQLITE)
        return ll_fail(LL_ERROR, "a ledger needs SQLite 3.37 or later, and this host has %s", sqlite3_libversion());
    /* Debian's SQLite reads a name that begins with "file:" as a URI, whatever the flags say. */
    const char *name =
        ll_format(ledger->arena, "%s%s", ledger->folder && *ledger->path != '/' ? "./" : "", ledger->path);
    LL_TRY(ll_arena_status(ledger->arena));
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
    int result = ledger->folder ? ll_vfs_open(&ledger->database, name, flags, &ledger->pages)
                                : sqlite3_open_v2(name, &ledger->database, flags, NULL);
    LL_TRY(ll_arena_adopt(ledger->arena, ledger, disconnect));
    LL_TRY(result == SQLITE_OK ? LL_OK : failure(ledger));
    sqlite3_busy_handler(ledger->database, wait_for_lock, ledger);
    /* A ledger may have come with a clone, and these are SQLite's advice for a file that is not one's own. */
    LL_TRY(ll_sql_script(ledger, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON"));
    /*
     * Without the first, INSERT OR REPLACE would pass the append-only triggers. Without the second, a power cut could
     * undo a commit whose head had been published, and its writer would go on to sign another history.
     */
    return ll_sql_script(ledger,
                         "PRAGMA recursive_triggers = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -32768");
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

ll_status ll_sql_step(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                      void *context)
{
    ll_status status = LL_OK;
    sqlite3_stmt *prepared = NULL;
    bool kept = false;
    /* On a full disk SQLite may roll back by itself, and each later statement would then be stored alone. */
    if (ledger->writing && sqlite3_get_autocommit(ledger->database))
        return ll_fail(LL_ERROR, "the ledger %s: a write failed, so nothing was stored", ledger->path);
    int result = prepare(&prepared, &kept, ledger, statement);
    for (int i = 0; result == SQLITE_OK && values && values[i].type != LL_SQL_END; i++)
        result = bind(prepared, i + 1, &values[i]);
    while ((result == SQLITE_OK || result == SQLITE_ROW) && (result = sqlite3_step(prepared)) == SQLITE_ROW)
        if (each)
            LL_STEP(each(prepared, context));
    if (result != SQLITE_DONE)
        status = failure(ledger);
    if (result != SQLITE_DONE && ledger->writing) /* SQLite may have undone part of it from the journal */
        ll_pages_mark_changed(&ledger->pages);
done:
    if (kept)
        sqlite3_reset(prepared);
    else
        sqlite3_finalize(prepared);
    return status;
}

ll_status ll_sql_run(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                     void *context)
{
    if (!ledger->folder || ledger->reading.inside)
        return ll_sql_step(ledger, statement, values, each, context);
    LL_TRY(ll_reading_enter(ledger, LL_TO_READ));
    LL_TRY(ll_reading_leave(ledger, ll_sql_step(ledger, statement, values, each, context)));
    return ledger->reading.verified ? ll_ledger_verify_reads(ledger) : LL_OK;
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
