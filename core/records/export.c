#include "core/records/export.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "ledger/carriers.h"
#include "receipts/bundle.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    ll_session *session;
    FILE *file;
    const char *path;
    json_t *written; /* the carriers and keys that are in the bundle */
    bool salvaging;
    ll_export_receipt done;
} exporting;

static ll_status write_bundle(exporting *job, ll_arena *arena, const ll_bundle *part)
{
    ll_span text;
    LL_TRY(ll_bundle_encode(&text, arena, part));
    return fwrite(text.data, 1, text.size, job->file) == text.size ? LL_OK : ll_file_error("write", job->path);
}

static bool is_first(exporting *job, const char *name)
{
    return !json_object_get(job->written, name) && json_object_set_new(job->written, name, json_true()) == 0;
}

/* Any digest in a record that a log has bytes for is one of its carriers, whatever its kind. */
static ll_status find_carriers(ll_digests *out, ll_arena *arena, ll_ledger *ledger, json_t *value)
{
    const char *key = NULL, *text = json_string_value(value);
    json_t *member = NULL;
    ll_digest id;
    bool logged = false;
    for (size_t i = 0; i < json_array_size(value); i++)
        LL_TRY(find_carriers(out, arena, ledger, json_array_get(value, i)));
    json_object_foreach (value, key, member)
        LL_TRY(find_carriers(out, arena, ledger, member));
    if (text && ll_is_hex(text, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH) && ll_digest_parse(&id, text) == LL_OK)
        LL_TRY(ll_carrier_is_logged(&logged, ledger, &id));
    if (logged)
        LL_PUSH(arena, *out, id);
    return ll_arena_status(arena);
}

/* *whole is false, with the reason as the error, if the ledger could not give it. */
static ll_status write_carrier(bool *whole, exporting *job, const ll_digest *id)
{
    ll_arena *scratch = NULL;
    ll_carrier carrier = {.id = *id};
    if (json_object_get(job->written, id->hex))
        return LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_carrier_get(&carrier.bytes, scratch, job->session->ledger, id);
    *whole = status == LL_OK;
    if (*whole) {
        job->done.carriers += is_first(job, id->hex);
        status = write_bundle(job, scratch, &(ll_bundle){.carriers = {&carrier, 1, 1}});
    }
    ll_arena_free(scratch);
    return status;
}

static ll_status leave_out(exporting *job, ll_arena *arena, const ll_digest *id)
{
    if (!job->salvaging)
        return LL_ERROR;
    job->done.damaged++;
    ll_notice(ll_format(arena, "left out record %.12s: %s", id->hex, ll_error()));
    return LL_OK;
}

/* What no trusted key signed counts for nothing here, and `import` would refuse the bundle for it. */
static ll_status write_record(exporting *job, ll_arena *arena, const ll_digest *id)
{
    ll_record record;
    ll_digests carriers = {0};
    ll_bundle part = {.records = {&record, 1, 1}};
    if (ll_ledger_get(&record, arena, job->session->ledger, id) != LL_OK)
        return leave_out(job, arena, id);
    if (ll_trust_judge(&job->session->trust, arena, &record) != LL_TRUSTED) {
        job->done.untrusted++;
        return LL_OK;
    }
    LL_TRY(find_carriers(&carriers, arena, job->session->ledger, record.statement));
    LL_EACH (carrier, carriers) {
        bool whole = true;
        ll_status status = write_carrier(&whole, job, carrier);
        if (status != LL_OK)
            return whole ? status : leave_out(job, arena, id);
    }
    job->done.records++;
    LL_EACH (key, job->session->trust)
        LL_EACH (signature, record.envelope.signatures)
            if (ll_equal(signature->key_id, key->id) && is_first(job, key->id))
                LL_PUSH(arena, part.keys, key->key);
    return write_bundle(job, arena, &part);
}

static ll_status write_records(exporting *job, const ll_digests *ids)
{
    LL_EACH (id, *ids) {
        ll_arena *scratch = NULL;
        LL_TRY(ll_arena_new(&scratch));
        ll_status status = write_record(job, scratch, id);
        ll_arena_free(scratch);
        LL_TRY(status);
    }
    return LL_OK;
}

static ll_status write_file(exporting *job, const ll_digests *ids)
{
    const char *draft = ll_format(job->session->arena, "%s.%jd.part", job->path, (intmax_t)getpid());
    job->file = fopen(draft, "wxe");
    if (!job->file)
        return ll_file_error("write", job->path);
    ll_status status = write_records(job, ids);
    if (status == LL_OK && (fflush(job->file) != 0 || fsync(fileno(job->file)) != 0 || rename(draft, job->path) != 0))
        status = ll_file_error("write", job->path);
    fclose(job->file);
    unlink(draft);
    return status;
}

ll_status ll_export(ll_export_receipt *out, ll_session *session, const ll_digests *ids, const char *path,
                    bool salvaging)
{
    exporting job = {
        .session = session, .file = stdout, .path = path ? path : "standard output", .salvaging = salvaging};
    LL_TRY(ll_json_keep(&job.written, session->arena, json_object()));
    LL_TRY(path ? write_file(&job, ids) : write_records(&job, ids));
    LL_EACH (key, session->trust)
        if (json_object_get(job.written, key->id))
            ll_session_warn_if_unlisted(session, key);
    *out = job.done;
    return LL_OK;
}
