/* The journal is SQLite's default, not WAL: releases before 3.51.3 can corrupt a WAL database with several writers. */
#include "ledger/ledger.h"

#include "base/file.h"
#include "ledger/sql.h"

#include <inttypes.h>

enum {
    FORMAT = 1,
    APPLICATION_ID = 0x4C4C4447,
    BUSY_MILLISECONDS = 60000
};

#define APPEND_ONLY(table)                                                                                    \
    "CREATE TRIGGER " table "_stay BEFORE DELETE ON " table " BEGIN SELECT RAISE(ABORT, 'append-only'); END;" \
    "CREATE TRIGGER " table "_hold BEFORE UPDATE ON " table " BEGIN SELECT RAISE(ABORT, 'append-only'); END;"

/* The first three tables are the ledger. The rest can be made again. */
static const char schema[] =
    "CREATE TABLE records(position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, payload_type TEXT NOT NULL,"
    "  payload BLOB NOT NULL) STRICT;"
    "CREATE TABLE signatures(record TEXT NOT NULL, signature BLOB NOT NULL, key_id TEXT NOT NULL,"
    "  PRIMARY KEY(record, signature)) STRICT, WITHOUT ROWID;"
    "CREATE TABLE carriers(id TEXT PRIMARY KEY, size INTEGER NOT NULL, zstd BLOB NOT NULL) STRICT;"
    "CREATE TABLE record_index(id TEXT PRIMARY KEY, type TEXT NOT NULL, name TEXT NOT NULL, subject TEXT NOT NULL,"
    "  gist TEXT NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE INDEX record_index_by_type ON record_index(type, subject);"
    "CREATE TABLE seen_paths(path BLOB PRIMARY KEY, fingerprint TEXT NOT NULL, manifest TEXT NOT NULL) STRICT;";

static const char guards[] = APPEND_ONLY("records") APPEND_ONLY("signatures") APPEND_ONLY("carriers");

ll_status ll_ledger_locate(const char **out, ll_arena *arena, const char *given)
{
    *out = given ? given : ll_env("LOADLINE_LEDGER");
    if (!*out)
        *out = ll_path_find_upward(arena, ".loadline/");
    if (*out)
        return LL_OK;
    LL_TRY_IN(ll_xdg_folder(out, arena, "XDG_DATA_HOME", ".local/share"), "no folder for the ledger; give --ledger");
    *out = ll_path_join(arena, *out, "loadline");
    return LL_OK;
}

static ll_status create_if_empty(ll_ledger *ledger, ll_arena *arena)
{
    int64_t tables = 0;
    LL_TRY(ll_sql_count(&tables, ledger, "SELECT count(*) FROM sqlite_schema", NULL));
    if (tables)
        return LL_OK;
    return ll_sql_script(ledger, ll_format(arena, "%s%s PRAGMA application_id = %d; PRAGMA user_version = %d", schema,
                                           guards, APPLICATION_ID, FORMAT));
}

static ll_status check_format(ll_ledger *ledger, ll_arena *arena)
{
    int64_t application = 0, format = 0;
    LL_TRY(ll_sql_count(&application, ledger, "PRAGMA application_id", NULL));
    if (application == 0) {
        LL_TRY(ll_ledger_begin(ledger));
        LL_TRY(ll_ledger_end(ledger, create_if_empty(ledger, arena)));
        LL_TRY(ll_sql_count(&application, ledger, "PRAGMA application_id", NULL));
    }
    LL_TRY(ll_sql_count(&format, ledger, "PRAGMA user_version", NULL));
    if (application != APPLICATION_ID)
        return ll_fail(LL_EINVALID, "%s is a database, but not a Loadline ledger", ledger->path);
    if (format != FORMAT)
        return ll_fail(LL_EINVALID, "%s has ledger format %" PRId64 ", and this Loadline reads format %d; upgrade it",
                       ledger->path, format, FORMAT);
    return LL_OK;
}

static void close_database(void *database)
{
    sqlite3_close(database);
}

ll_status ll_ledger_open(ll_ledger **out, ll_arena *arena, const char *folder)
{
    ll_ledger *ledger = ll_arena_alloc(arena, 1, sizeof *ledger);
    if (!ledger)
        return ll_fail_memory();
    LL_TRY_IN(ll_make_folders(arena, folder, 0777), "the ledger");
    ledger->path = ll_path_join(arena, folder, "ledger.sqlite");
    int result = sqlite3_open_v2(ledger->path, &ledger->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    LL_TRY(ll_arena_adopt(arena, ledger->database, close_database));
    if (result != SQLITE_OK)
        return ll_fail(LL_ERROR, "cannot open the ledger %s: %s", ledger->path, sqlite3_errstr(result));
    sqlite3_busy_timeout(ledger->database, BUSY_MILLISECONDS);
    /* Without this, INSERT OR REPLACE would pass the append-only triggers. */
    LL_TRY(ll_sql_script(ledger, "PRAGMA recursive_triggers = ON"));
    LL_TRY(check_format(ledger, arena));
    *out = ledger;
    return LL_OK;
}

ll_status ll_ledger_begin(ll_ledger *ledger)
{
    /* A deferred transaction that reads before it writes fails at once when another writer got in between. */
    return ll_sql_script(ledger, "BEGIN IMMEDIATE");
}

ll_status ll_ledger_end(ll_ledger *ledger, ll_status status)
{
    if (status == LL_OK)
        status = ll_sql_script(ledger, "COMMIT");
    if (status != LL_OK)
        sqlite3_exec(ledger->database, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

ll_status ll_ledger_recall(ll_digest *manifest, ll_arena *arena, ll_ledger *ledger, const char *path,
                           const ll_digest *fingerprint)
{
    ll_digests found;
    LL_TRY(ll_sql_digests(&found, arena, ledger, "SELECT manifest FROM seen_paths WHERE path = ? AND fingerprint = ?",
                          LL_SQL_VALUES(ll_sql_blob(ll_span_of(path)), ll_sql_text(fingerprint->hex))));
    *manifest = found.count ? found.items[0] : (ll_digest){{0}};
    return LL_OK;
}

ll_status ll_ledger_remember(ll_ledger *ledger, const char *path, const ll_digest *fingerprint,
                             const ll_digest *manifest)
{
    return ll_sql_run(
        ledger, "INSERT OR REPLACE INTO seen_paths VALUES (?, ?, ?)",
        LL_SQL_VALUES(ll_sql_blob(ll_span_of(path)), ll_sql_text(fingerprint->hex), ll_sql_text(manifest->hex)), NULL,
        NULL);
}
