#include "ledger/carriers.h"

#include "base/parallel.h"
#include "ledger/sql.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    LEVEL = 1
};

typedef struct {
    const ll_carrier *carrier;
    ll_span packed;
} packing;

static ll_status pack(ll_arena *arena, size_t index, void *context)
{
    packing *job = (packing *)context + index;
    ll_span bytes = job->carrier->bytes;
    size_t room = ZSTD_compressBound(bytes.size);
    char *packed = malloc(room); /* most of it is never touched, so costs nothing */
    if (!packed)
        return ll_fail_memory();
    size_t size = ZSTD_compress(packed, room, bytes.data, bytes.size, LEVEL);
    if (!ZSTD_isError(size))
        job->packed = (ll_span){ll_copy(arena, packed, size), size};
    free(packed);
    return ZSTD_isError(size) ? ll_fail(LL_ERROR, "cannot compress a carrier: %s", ZSTD_getErrorName(size)) : LL_OK;
}

ll_status ll_carriers_put(ll_arena *arena, ll_ledger *ledger, const ll_carriers *carriers)
{
    LL_LIST(packing) fresh = {0};
    LL_EACH (carrier, *carriers) {
        int64_t known = 0;
        LL_TRY(ll_sql_count(&known, ledger, "SELECT 1 FROM carriers WHERE id = ?",
                            LL_SQL_VALUES(ll_sql_text(carrier->id.hex))));
        if (!known)
            LL_PUSH(arena, fresh, (packing){.carrier = carrier});
    }
    LL_TRY(ll_parallel(arena, fresh.count, 0, pack, fresh.items));
    LL_EACH (job, fresh)
        LL_TRY(ll_sql_run(ledger, "INSERT OR IGNORE INTO carriers VALUES (?, ?, ?)",
                          LL_SQL_VALUES(ll_sql_text(job->carrier->id.hex),
                                        ll_sql_number((int64_t)job->carrier->bytes.size), ll_sql_blob(job->packed)),
                          NULL, NULL));
    return ll_arena_status(arena);
}

typedef struct {
    ll_arena *arena;
    ll_span bytes;
    bool found;
} unpacking;

static ll_status unpack(sqlite3_stmt *row, void *context)
{
    unpacking *job = context;
    size_t size = (size_t)sqlite3_column_int64(row, 0);
    ll_span packed = ll_sql_column(row, 1);
    job->found = true;
    if (size == SIZE_MAX || ZSTD_getFrameContentSize(packed.data, packed.size) != size)
        return LL_OK; /* the digest check reports it */
    char *bytes = ll_arena_alloc(job->arena, size + 1, 1);
    if (bytes && ZSTD_decompress(bytes, size, packed.data, packed.size) == size)
        job->bytes = (ll_span){bytes, size};
    return ll_arena_status(job->arena);
}

ll_status ll_carrier_get(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    unpacking job = {arena, ll_span_of(""), false};
    ll_digest actual;
    *out = job.bytes;
    if (!ll_digest_is_set(id))
        return LL_OK;
    LL_TRY(ll_sql_run(ledger, "SELECT size, zstd FROM carriers WHERE id = ?", LL_SQL_VALUES(ll_sql_text(id->hex)),
                      unpack, &job));
    if (!job.found)
        return ll_fail(LL_ENOTFOUND, "the ledger has no carrier %.12s", id->hex);
    LL_TRY(ll_digest_of(&actual, job.bytes));
    if (!ll_digest_same(&actual, id))
        return ll_fail(LL_ERROR, "the ledger %s is corrupt: carrier %.12s no longer matches its id", ledger->path,
                       id->hex);
    *out = job.bytes;
    return LL_OK;
}
