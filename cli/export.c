#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/common/print.h"
#include "cli/decision.h"
#include "ledger/carriers.h"
#include "receipts/bundle.h"
#include "receipts/topics.h"

#include <stdio.h>
#include <unistd.h>


typedef struct {
    ll_session *session;
    FILE *file;
    const char *path;
    json_t *written; /* the carriers and keys that are in the bundle */
    size_t records, carriers, untrusted;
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

static ll_status write_carrier(exporting *job, const char *text)
{
    ll_arena *scratch = NULL;
    ll_carrier carrier;
    bool kept = false;
    ll_status status = LL_OK;
    if (!ll_is_hex(text, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH) || ll_digest_parse(&carrier.id, text) != LL_OK)
        return LL_OK;
    LL_TRY(ll_carrier_is_kept(&kept, job->session->ledger, &carrier.id));
    if (!kept || !is_first(job, carrier.id.hex))
        return LL_OK;
    job->carriers++;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_carrier_get(&carrier.bytes, scratch, job->session->ledger, &carrier.id));
    status = write_bundle(job, scratch, &(ll_bundle){.carriers = {&carrier, 1, 1}});
done:
    ll_arena_free(scratch);
    return status;
}

/* Any digest in a record that the ledger has bytes for is one of its carriers, whatever its kind. */
static ll_status write_carriers(exporting *job, json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    for (size_t i = 0; i < json_array_size(value); i++)
        LL_TRY(write_carriers(job, json_array_get(value, i)));
    json_object_foreach (value, key, member)
        LL_TRY(write_carriers(job, member));
    return json_is_string(value) ? write_carrier(job, json_string_value(value)) : LL_OK;
}

/* What no trusted key signed counts for nothing here, and `import` would refuse the bundle for it. */
static ll_status write_record(exporting *job, ll_arena *arena, const ll_digest *id)
{
    ll_record record;
    ll_bundle part = {.records = {&record, 1, 1}};
    LL_TRY(ll_ledger_get(&record, arena, job->session->ledger, id));
    if (ll_trust_judge(&job->session->trust, arena, &record) != LL_TRUSTED) {
        job->untrusted++;
        return LL_OK;
    }
    job->records++;
    LL_EACH (key, job->session->trust)
        LL_EACH (signature, record.envelope.signatures)
            if (ll_equal(signature->key_id, key->id) && is_first(job, key->id))
                LL_PUSH(arena, part.keys, key->key);
    LL_TRY(write_bundle(job, arena, &part));
    return write_carriers(job, record.statement);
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

static ll_status list_all(ll_digests *out, ll_session *session)
{
    for (size_t kind = 0; kind < LL_KIND_COUNT; kind++) {
        ll_digests ids;
        LL_TRY(ll_ledger_ids(&ids, session->arena, session->ledger, ll_topic(session->arena, LL_BY_KIND, ll_kind_about((ll_kind)kind)->name, NULL), &(ll_digest){{0}}, INT64_MAX));
        LL_EACH (id, ids)
            LL_PUSH(session->arena, *out, *id);
    }
    return ll_arena_status(session->arena);
}

/* All that judging read: a retracted record goes along with its retraction. */
static ll_status choose(ll_digests *out, ll_judging *job, ll_call *call)
{
    const char *decision = ll_call_flag(call, "decision");
    bool subject = call->operands.count || call->rest.count || ll_call_flag(call, "file");
    *out = (ll_digests){0};
    if (subject + (decision != NULL) + (ll_call_flag(call, "all") != NULL) != 1)
        return ll_fail(LL_EUSAGE, "export takes a subject as `check` does, or --decision ID, or --all");
    if (subject)
        return ll_judging_traced(out, job, call);
    *job = (ll_judging){.call = call};
    LL_TRY(ll_session_open(&job->session, call));
    return decision ? ll_decision_records(out, &job->session, decision) : list_all(out, &job->session);
}

/* The file appears whole or not at all. */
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

static ll_status run(ll_call *call)
{
    const char *path = ll_call_flag(call, "out");
    bool piped = !path || ll_equal(path, "-");
    ll_judging judged;
    ll_digests ids;
    exporting job = {.session = &judged.session, .file = stdout, .path = piped ? "standard output" : path};
    if (piped && (call->json || isatty(STDOUT_FILENO)))
        return ll_fail(LL_EUSAGE, "name the bundle with --out FILE.intoto.jsonl, or pipe it without --json");
    if (!piped && ll_exists(path) && !ll_is_plain_file(path))
        return ll_fail(LL_EUSAGE, "--out: %s is not a plain file; write --out - for standard output", path);
    LL_TRY(choose(&ids, &judged, call));
    LL_TRY(ll_json_keep(&job.written, call->arena, json_object()));
    if (!ids.count)
        return ll_fail(LL_ERROR, "the ledger has nothing to export");
    LL_TRY(piped ? write_records(&job, &ids) : write_file(&job, &ids));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so so so}", "bundle", ll_json_text(path), "records", ll_json_integer(job.records), "carriers", ll_json_integer(job.carriers),
                                                  "untrusted", ll_json_integer(job.untrusted)));
    const char *summary = ll_format(call->arena, "Wrote %s and %s to %s%s.", ll_plural(call->arena, job.records, "record"), ll_plural(call->arena, job.carriers, "carrier"), job.path,
                                    job.untrusted ? ll_format(call->arena, ", leaving out %zu that no trusted key signed", job.untrusted) : "");
    if (piped)
        ll_print_notice(summary);
    else
        ll_buffer_printf(&call->out, "%s\n", summary);
    return LL_OK;
}

const ll_command ll_export_command = {
    .name = "export",
    .usage = "MODEL --on TOPOLOGY ... --out FILE\n--decision ID --out FILE\n--all --out FILE",
    .summary = "write a subject's evidence, carriers included, as one bundle",
    .about = "Name the subject as `check` does. Imported into an empty ledger, or given to `check --evidence`, the bundle yields\n"
             "the same standing under the same policy. Log heads travel only by `sync`, so a required writer stays owed there.",
    .flags = (const ll_flag[]){{"out", "FILE", "the bundle to write (default: standard output)"},
                               {"decision", "ID", "a recorded decision, with all that replaying it needs"},
                               {"all", NULL, "every record that a trusted key signed"},
                               LL_JUDGING_FLAGS, {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
