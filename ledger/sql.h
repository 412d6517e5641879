/* The ledger's handle, and its calls to SQLite. Parameters are always bound. Not for use outside this folder. */
#ifndef LL_LEDGER_SQL_H
#define LL_LEDGER_SQL_H

#include "base/buffer.h"
#include "ledger/anchors.h"
#include "ledger/pages.h"
#include "ledger/reading.h"
#include "ledger/records.h"

#include <sqlite3.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    LL_KEPT_STATEMENTS = 64
};

/* The statements that make every table, index and trigger, each ending in a semicolon. */
extern const char ll_sql_schema[];

struct ll_ledger {
    ll_arena *arena; /* the caller's, which no query and no write makes larger */
    sqlite3 *database;
    const char *path;
    const char *folder, *anchors; /* NULL for a ledger in memory */
    struct stat as_opened;        /* zeros if the file had to be made */
    struct {
        const char *text; /* a literal, known by its address */
        sqlite3_stmt *prepared;
    } kept[LL_KEPT_STATEMENTS];
    uint64_t lock_wait_ms, busy_since;
    bool lockless; /* its file system has refused a lock */
    ll_view view;
    ll_digests *trace;
    ll_arena *trace_arena;
    ll_pages pages;
    ll_reading_state reading;
    bool audits_first; /* see ll_ledger_audit_first */

    ll_arena *writing; /* NULL outside ll_ledger_begin and ll_ledger_end; it owns all that follows */
    ll_key *key;       /* that signs the own log's head */
    ll_log *own;
    ll_anchor_commit commit; /* to the own log */
    ll_anchors grown;
    ll_digests borrowed; /* carriers that were put, and were here already */
};

typedef struct {
    enum {
        LL_SQL_END,
        LL_SQL_TEXT,
        LL_SQL_BLOB,
        LL_SQL_NUMBER
    } type;
    ll_span bytes; /* NULL data binds NULL */
    int64_t number;
} ll_sql_value;

ll_sql_value ll_sql_text(const char *text);
ll_sql_value ll_sql_blob(ll_span bytes);
/* As bytes, since a topic may be cut within a character. */
ll_sql_value ll_sql_topic(const char *topic);
ll_sql_value ll_sql_number(int64_t number);

#define LL_SQL_VALUES(...) ((const ll_sql_value[]){__VA_ARGS__, {LL_SQL_END, {NULL, 0}, 0}})

/* Opens the file at its path, or makes it, until the arena is freed. */
ll_status ll_sql_connect(ll_ledger *ledger);

typedef ll_status (*ll_sql_row)(sqlite3_stmt *row, void *context);

/* Runs one statement, which must be a literal, calling `each` for every row. `values` and `each` may be NULL. */
ll_status ll_sql_run(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                     void *context);
/* The same without ledger/reading.h, for the statements that begin and end a transaction. */
ll_status ll_sql_step(ll_ledger *ledger, const char *statement, const ll_sql_value *values, ll_sql_row each,
                      void *context);
/* Runs several statements that have no parameters. */
ll_status ll_sql_script(ll_ledger *ledger, const char *script);
/* The first column of the only row, or 0. */
ll_status ll_sql_count(int64_t *out, ll_ledger *ledger, const char *statement, const ll_sql_value *values);
/* The first column of every row, as digests. */
ll_status ll_sql_digests(ll_digests *out, ll_arena *arena, ll_ledger *ledger, const char *statement,
                         const ll_sql_value *values);
/* A column's bytes, borrowed until the next row, with a NUL after text. Never NULL. */
ll_span ll_sql_column(sqlite3_stmt *row, int column);
/* The same in the arena, with a NUL after it. */
ll_span ll_sql_copy(ll_arena *arena, sqlite3_stmt *row, int column);
/* Files a record under its topics. */
ll_status ll_sql_index(ll_ledger *ledger, const ll_digest *id, const ll_strings *topics);

#endif
