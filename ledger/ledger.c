/* The journal is SQLite's default, not WAL: releases before 3.51.3 can corrupt a WAL database with several writers. */
#include "ledger/ledger.h"

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "ledger/audit.h"
#include "ledger/carriers.h"
#include "ledger/sql.h"
#include "receipts/topics.h"

#include <inttypes.h>

enum {
    FORMAT = 1,
    APPLICATION_ID = 0x4C4C4447
};

#define APPEND_ONLY(table)                                                                                    \
    "CREATE TRIGGER " table "_stay BEFORE DELETE ON " table " BEGIN SELECT RAISE(ABORT, 'append-only'); END;" \
    "CREATE TRIGGER " table "_hold BEFORE UPDATE ON " table " BEGIN SELECT RAISE(ABORT, 'append-only'); END;"

/* The first four tables are the ledger. The rest, and a log's frontier, can be made again or done without. */
const char ll_sql_schema[] =
    "CREATE TABLE records(number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, payload BLOB NOT NULL) STRICT;"
    "CREATE TABLE carriers(id TEXT PRIMARY KEY, zstd BLOB NOT NULL) STRICT;"
    "CREATE TABLE logs(number INTEGER PRIMARY KEY, writer TEXT NOT NULL UNIQUE, head TEXT NOT NULL, frontier BLOB NOT "
    "NULL) STRICT;"
    "CREATE TABLE entries(log INTEGER NOT NULL, position INTEGER NOT NULL, item TEXT NOT NULL, payload_type TEXT,"
    "  key_id TEXT, signature BLOB, leaf BLOB NOT NULL, PRIMARY KEY(log, position)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX entries_by_item ON entries(item);"
    "CREATE TABLE topics(topic BLOB NOT NULL, record TEXT NOT NULL, PRIMARY KEY(topic, record)) STRICT, WITHOUT ROWID;"
    "CREATE TABLE topics_version(version INTEGER NOT NULL) STRICT;"
    "CREATE TABLE seen_paths(path BLOB PRIMARY KEY, fingerprint TEXT NOT NULL, manifest TEXT NOT NULL, digest TEXT NOT "
    "NULL) STRICT;"
    "CREATE TABLE seen_heads(remote TEXT NOT NULL, writer TEXT NOT NULL, head TEXT NOT NULL, PRIMARY KEY(remote, "
    "writer)) STRICT;" APPEND_ONLY("records") APPEND_ONLY("entries") APPEND_ONLY("carriers");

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
    return ll_sql_script(
        ledger,
        ll_format(arena,
                  "%s INSERT INTO topics_version VALUES (%d); PRAGMA application_id = %d; PRAGMA user_version = %d",
                  ll_sql_schema, LL_TOPICS_VERSION, APPLICATION_ID, FORMAT));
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
    int64_t topics = 0;
    ll_status status = ll_sql_count(&topics, ledger, "SELECT version FROM topics_version", NULL);
    return status == LL_OK && topics == LL_TOPICS_VERSION ? LL_OK : ll_ledger_rebuild(&(uint64_t){0}, ledger);
}

/* Removing the file starts afresh, as a CI job's clean-up does. Emptying it is a loss like any other. */
static void forget_if_removed(const ll_ledger *ledger)
{
    if (ll_exists(ledger->path))
        return;
    ll_anchors anchors = ll_anchors_read(ledger->arena, ledger->anchors, false);
    for (size_t i = 0; i < anchors.count && !ll_exists(ledger->path); i++) /* or they may be a new writer's */
        ll_anchor_remove(ledger->arena, ledger->anchors, anchors.items[i]);
}

ll_status ll_ledger_open(ll_ledger **out, ll_arena *arena, const char *folder, uint64_t lock_wait_ms)
{
    ll_ledger *ledger = ll_arena_alloc(arena, 1, sizeof *ledger);
    if (!ledger)
        return ll_fail_memory();
    *ledger = (ll_ledger){.arena = arena, .folder = folder, .path = ":memory:", .lock_wait_ms = lock_wait_ms};
    if (folder) {
        LL_TRY_IN(ll_make_folders(arena, folder, 0777), "the ledger");
        ledger->path = ll_path_join(arena, folder, LL_LEDGER_FILE);
        ledger->pages.folder = ledger->anchors = ll_anchors_locate(arena, folder);
        forget_if_removed(ledger);
        (void)stat(ledger->path, &ledger->as_opened);
    }
    LL_TRY(ll_sql_connect(ledger));
    /* No verdict rests on what is read here, and the caller may be about to audit the ledger itself. */
    ledger->reading = (ll_reading_state){.anchors_compared = true, .audit_deferred = true};
    LL_TRY(check_format(ledger, arena));
    ledger->reading = (ll_reading_state){0};
    *out = ledger;
    return LL_OK;
}

void ll_ledger_set_lock_wait(ll_ledger *ledger, uint64_t lock_wait_ms)
{
    ledger->lock_wait_ms = lock_wait_ms;
}

const char *ll_ledger_folder(const ll_ledger *ledger)
{
    return ledger->folder;
}

/* SQLite notices only a change in its count of writes, which a file that is copied over this one may share. */
bool ll_ledger_is_as_opened(const ll_ledger *ledger, const char *folder)
{
    const struct stat *then = &ledger->as_opened;
    struct stat now;
    return ll_equal(ledger->folder, folder) && stat(ledger->path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           ll_changed_at(&now).tv_sec == ll_changed_at(then).tv_sec &&
           ll_changed_at(&now).tv_nsec == ll_changed_at(then).tv_nsec;
}

bool ll_ledger_is_read_only(const ll_ledger *ledger)
{
    return sqlite3_db_readonly(ledger->database, "main") == 1;
}

ll_status ll_ledger_begin(ll_ledger *ledger)
{
    LL_TRY(ll_reading_enter(ledger, LL_TO_WRITE));
    ll_status status = ll_arena_new(&ledger->writing);
    return status == LL_OK ? LL_OK : ll_reading_leave(ledger, status);
}

ll_status ll_ledger_end(ll_ledger *ledger, ll_status status)
{
    if (status == LL_OK && ledger->own)
        status = ll_carriers_log_borrowed(ledger);
    if (status == LL_OK && ledger->own)
        status = ll_log_sign_own(ledger);
    status = ll_reading_leave(ledger, status == LL_OK ? ll_arena_status(ledger->writing) : status);
    if (status == LL_OK && ledger->own) {
        ledger->commit.to = ledger->own->frontier.size;
        ll_anchor_commit_note(ledger->writing, ledger->anchors, ledger->own->head.writer, &ledger->commit);
    }
    for (size_t i = 0; status == LL_OK && i < ledger->grown.count; i++)
        ll_anchor_write(ledger->writing, ledger->anchors, ledger->grown.items[i]);
    ll_arena_free(ledger->writing);
    ledger->writing = NULL;
    ledger->key = NULL;
    ledger->own = NULL;
    ledger->commit = (ll_anchor_commit){0};
    ledger->grown = (ll_anchors){0};
    ledger->borrowed = (ll_digests){0};
    return status;
}
