#include "ledger/paths.h"

#include "base/text.h"
#include "ledger/sql.h"

#define ROWS "SELECT path, fingerprint, manifest, digest FROM seen_paths"

typedef struct {
    ll_arena *arena;
    ll_digest *manifest;
    ll_strings *damaged;
} path_rows;

static ll_status row_digest(ll_digest *out, ll_arena *arena, const char *path, const char *fingerprint,
                            const char *manifest)
{
    return ll_digest_of(out, ll_span_of(ll_format(arena, "%s %s %s", fingerprint, manifest, path)));
}

static ll_status take_path(sqlite3_stmt *row, void *context)
{
    path_rows *rows = context;
    ll_digest digest;
    const char *path = ll_sql_copy(rows->arena, row, 0).data, *manifest = ll_sql_column(row, 2).data;
    LL_TRY(row_digest(&digest, rows->arena, path, ll_sql_column(row, 1).data, manifest));
    if (ll_equal(digest.hex, ll_sql_column(row, 3).data))
        return ll_digest_parse(rows->manifest, manifest);
    LL_PUSH(rows->arena, *rows->damaged, path);
    return ll_arena_status(rows->arena);
}

ll_status ll_ledger_recall(ll_digest *manifest, ll_arena *arena, ll_ledger *ledger, const char *path,
                           const ll_digest *fingerprint)
{
    *manifest = (ll_digest){{0}};
    return ll_sql_run(ledger, ROWS " WHERE path = ? AND fingerprint = ?",
                      LL_SQL_VALUES(ll_sql_blob(ll_span_of(path)), ll_sql_text(fingerprint->hex)), take_path,
                      &(path_rows){arena, manifest, &(ll_strings){0}});
}

ll_status ll_ledger_remember(ll_arena *arena, ll_ledger *ledger, const char *path, const ll_digest *fingerprint,
                             const ll_digest *manifest)
{
    ll_digest digest;
    if (ll_ledger_is_read_only(ledger))
        return LL_OK;
    LL_TRY(row_digest(&digest, arena, path, fingerprint->hex, manifest->hex));
    return ll_sql_run(ledger, "INSERT OR REPLACE INTO seen_paths VALUES (?, ?, ?, ?)",
                      LL_SQL_VALUES(ll_sql_blob(ll_span_of(path)), ll_sql_text(fingerprint->hex),
                                    ll_sql_text(manifest->hex), ll_sql_text(digest.hex)),
                      NULL, NULL);
}

ll_status ll_ledger_damaged_paths(ll_strings *out, ll_arena *arena, ll_ledger *ledger)
{
    *out = (ll_strings){0};
    return ll_sql_run(ledger, ROWS, NULL, take_path, &(path_rows){arena, &(ll_digest){{0}}, out});
}
