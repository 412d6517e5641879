#include "ledger/carriers.h"

#include "base/parallel.h"
#include "ledger/sql.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    LEVEL = 1,
    WIDEST_WINDOW_LOG = 23
};

typedef struct {
    const ll_carrier *carrier;
    ll_span packed;
} packing;

static ll_status check_size(const ll_digest *id, uint64_t size)
{
    return size <= LL_LARGEST_CARRIER ? LL_OK
                                      : ll_fail(LL_EINVALID, "raw file %.12s is larger than the limit of %d MiB",
                                                id->hex, LL_LARGEST_CARRIER >> 20);
}

static ll_status pack(ll_arena *arena, size_t index, void *context)
{
    packing *job = (packing *)context + index;
    ll_span bytes = job->carrier->bytes;
    LL_TRY(check_size(&job->carrier->id, bytes.size));
    size_t room = ZSTD_compressBound(bytes.size);
    char *packed = malloc(room); /* most of it is never touched, so costs nothing */
    if (!packed)
        return ll_fail_memory();
    size_t size = ZSTD_compress(packed, room, bytes.data, bytes.size, LEVEL);
    if (!ZSTD_isError(size))
        job->packed = (ll_span){ll_copy(arena, packed, size), size};
    free(packed);
    return ZSTD_isError(size) ? ll_fail(LL_ERROR, "cannot compress a raw file: %s", ZSTD_getErrorName(size)) : LL_OK;
}

ll_status ll_carrier_is_logged(bool *out, ll_ledger *ledger, const ll_digest *id)
{
    int64_t logged = 0;
    LL_TRY(ll_sql_count(&logged, ledger, "SELECT 1 FROM entries WHERE item = ? AND payload_type IS NULL",
                        LL_SQL_VALUES(ll_sql_text(id->hex))));
    *out = logged != 0;
    return LL_OK;
}

static ll_status store(ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_carrier *carrier, ll_span packed)
{
    bool logged = false;
    LL_TRY(ll_sql_run(ledger, "INSERT OR IGNORE INTO carriers VALUES (?, ?)",
                      LL_SQL_VALUES(ll_sql_text(carrier->id.hex), ll_sql_blob(packed)), NULL, NULL));
    LL_TRY(log ? LL_OK : ll_carrier_is_logged(&logged, ledger, &carrier->id));
    if (logged)
        return LL_OK;
    LL_TRY(log ? LL_OK : ll_log_own(&log, ledger));
    return ll_log_append(log, arena, ledger, &(ll_entry){.item = carrier->id});
}

ll_status ll_carriers_log_borrowed(ll_ledger *ledger)
{
    LL_EACH (id, ledger->borrowed) {
        int64_t ours = 0;
        LL_TRY(ll_sql_count(&ours, ledger, "SELECT 1 FROM entries WHERE item = ? AND +log = ? AND payload_type IS NULL",
                            LL_SQL_VALUES(ll_sql_text(id->hex), ll_sql_number(ledger->own->number))));
        LL_TRY(ours ? LL_OK : ll_log_append(ledger->own, ledger->writing, ledger, &(ll_entry){.item = *id}));
    }
    return ll_arena_status(ledger->writing);
}

ll_status ll_carrier_is_kept(bool *out, ll_ledger *ledger, const ll_digest *id)
{
    int64_t known = 0;
    LL_TRY(ll_sql_count(&known, ledger, "SELECT 1 FROM carriers WHERE id = ?", LL_SQL_VALUES(ll_sql_text(id->hex))));
    *out = known != 0;
    return LL_OK;
}

ll_status ll_carriers_put(ll_arena *arena, ll_ledger *ledger, const ll_carriers *carriers)
{
    LL_LIST(packing) fresh = {0};
    LL_EACH (carrier, *carriers) {
        bool known = false;
        LL_TRY(ll_carrier_is_kept(&known, ledger, &carrier->id));
        if (known)
            LL_PUSH(ledger->writing, ledger->borrowed, carrier->id);
        else
            LL_PUSH(arena, fresh, (packing){.carrier = carrier});
    }
    LL_TRY(ll_parallel(arena, fresh.count, 0, pack, fresh.items));
    LL_EACH (job, fresh)
        LL_TRY(store(arena, ledger, NULL, job->carrier, job->packed));
    return ll_arena_status(arena);
}

static ll_status compare(const ll_digest *actual, const ll_digest *id)
{
    return ll_digest_same(actual, id) ? LL_OK
                                      : ll_fail(LL_EINVALID, "raw file %.12s no longer matches its id", id->hex);
}

static ll_status unpack(ll_span *out, ll_arena *arena, const ll_digest *id, ll_span packed)
{
    ll_digest actual = {{0}};
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    char *bytes = size <= LL_LARGEST_CARRIER ? ll_arena_alloc(arena, size + 1, 1) : NULL;
    LL_TRY(ll_arena_status(arena));
    *out = (ll_span){bytes, size};
    if (bytes && ZSTD_decompress(bytes, size, packed.data, packed.size) == size)
        LL_TRY(ll_digest_of(&actual, *out));
    return compare(&actual, id);
}

typedef struct {
    ZSTD_DCtx *stream;
    ZSTD_inBuffer input;
    bool ended; /* with the frame whole, and of the size that it states */
    char block[1 << 16];
} unpacking;

static bool unpack_part(ll_span *part, void *context)
{
    unpacking *job = context;
    ZSTD_outBuffer output = {job->block, sizeof job->block, 0};
    size_t before = job->input.pos;
    if (job->ended)
        return false;
    size_t left = ZSTD_decompressStream(job->stream, &output, &job->input);
    job->ended = left == 0;
    *part = (ll_span){job->block, output.pos};
    return !ZSTD_isError(left) && (output.pos || job->input.pos != before);
}

ll_status ll_carrier_check(const ll_digest *id, ll_span packed)
{
    ll_digest actual = {{0}};
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return compare(&actual, id);
    LL_TRY(check_size(id, size));
    unpacking job = {.stream = ZSTD_createDCtx(), .input = {packed.data, packed.size, 0}};
    if (!job.stream)
        return ll_fail_memory();
    ZSTD_DCtx_setParameter(job.stream, ZSTD_d_windowLogMax, WIDEST_WINDOW_LOG);
    ll_status status = ll_digest_of_parts(&actual, unpack_part, &job);
    ZSTD_freeDCtx(job.stream);
    LL_TRY(status);
    return compare(job.ended && job.input.pos == packed.size ? &actual : &(ll_digest){{0}}, id);
}

ll_status ll_carrier_put_packed(ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_digest *id, ll_span packed)
{
    LL_TRY(ll_carrier_check(id, packed));
    return store(arena, ledger, log, &(ll_carrier){.id = *id}, packed);
}

typedef struct {
    ll_arena *arena;
    ll_span *packed;
} packed_rows;

static ll_status take_packed(sqlite3_stmt *row, void *context)
{
    packed_rows *rows = context;
    *rows->packed = ll_sql_copy(rows->arena, row, 0);
    return ll_arena_status(rows->arena);
}

ll_status ll_carrier_get_packed(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    *out = (ll_span){0};
    LL_TRY(ll_sql_run(ledger, "SELECT zstd FROM carriers WHERE id = ?", LL_SQL_VALUES(ll_sql_text(id->hex)),
                      take_packed, &(packed_rows){arena, out}));
    return out->data ? LL_OK : ll_fail(LL_ENOTFOUND, "the ledger has no raw file %.12s", id->hex);
}

ll_status ll_carrier_get(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id)
{
    ll_span packed;
    *out = ll_span_of("");
    if (!ll_digest_is_set(id))
        return LL_OK;
    LL_TRY(ll_carrier_get_packed(&packed, arena, ledger, id));
    return unpack(out, arena, id, packed) == LL_OK ? LL_OK
                                                   : ll_wrap(LL_ERROR, "the ledger %s is corrupt", ledger->path);
}
