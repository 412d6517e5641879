#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/decision.h"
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
    size_t records, carriers, untrusted, damaged;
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
        job->carriers += is_first(job, id->hex);
        status = write_bundle(job, scratch, &(ll_bundle){.carriers = {&carrier, 1, 1}});
    }
    ll_arena_free(scratch);
    return status;
}

static ll_status leave_out(exporting *job, ll_arena *arena, const ll_digest *id)
{
    if (!job->salvaging)
        return LL_ERROR;
    job->damaged++;
    ll_print_notice(ll_format(arena, "left out record %.12s: %s", id->hex, ll_error()));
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
        job->untrusted++;
        return LL_OK;
    }
    LL_TRY(find_carriers(&carriers, arena, job->session->ledger, record.statement));
    LL_EACH (carrier, carriers) {
        bool whole = true;
        ll_status status = write_carrier(&whole, job, carrier);
        if (status != LL_OK)
            return whole ? status : leave_out(job, arena, id);
    }
    job->records++;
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

/*
 * All that judging read: a retracted record goes along with its retraction. A bundle has no logs to show what it lacks,
 * so one from a damaged ledger would pass the damage off as whole.
 */
static ll_status choose(ll_digests *out, ll_judging *job, ll_call *call, bool salvaging)
{
    const char *decision = ll_call_flag(call, "decision");
    bool subject = call->operands.count || call->rest.count || ll_call_flag(call, "file");
    *out = (ll_digests){0};
    if (subject + (decision != NULL) + (salvaging || ll_call_flag(call, "all")) != 1)
        return ll_fail(LL_EUSAGE, "export takes a subject as `check` does, or --decision ID, or --all, or --salvage");
    if (subject) {
        LL_TRY(ll_judging_traced(out, job, call));
        return ll_judging_audit(job);
    }
    *job = (ll_judging){.call = call};
    LL_TRY(decision ? ll_session_open(&job->session, call) : ll_session_open_unread(&job->session, call));
    if (!salvaging && ll_judging_audit(job) != LL_OK)
        return ll_fail(LL_ERROR, "%s, and `loadline export --salvage` saves the rest", ll_error());
    return decision ? ll_decision_records(out, &job->session, decision)
                    : ll_ledger_candidates(out, call->arena, job->session.ledger, (ll_query){0});
}

/* A slip of the hand must not cost a ledger or a policy. */
static bool may_replace(const char *path)
{
    char start[16] = "";
    FILE *file = ll_is_plain_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return !ll_exists(path);
    size_t got = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return !got || ll_ends_with(path, ".jsonl") || ll_starts_with(start, "{\"payload") ||
           ll_starts_with(start, "{\"carrier\"");
}

/* The file appears whole or not at all. */
static ll_status write_file(exporting *job, const ll_digests *ids)
{
    const char *draft = ll_format(job->session->arena, "%s.%jd.part", job->path, (intmax_t)getpid());
    LL_TRY(ll_make_folders(job->session->arena, ll_path_folder(job->session->arena, job->path), 0777));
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
    exporting job = {.session = &judged.session,
                     .file = stdout,
                     .path = piped ? "standard output" : path,
                     .salvaging = ll_call_flag(call, "salvage")};
    if (piped && (call->json || isatty(STDOUT_FILENO)))
        return ll_fail(LL_EUSAGE, "name the bundle with --out FILE.intoto.jsonl, or pipe it without --json");
    if (!piped && !may_replace(path))
        return ll_fail(LL_EUSAGE, "--out: %s is there already and is no bundle; write --out - for standard output",
                       path);
    LL_TRY(choose(&ids, &judged, call, job.salvaging));
    LL_TRY(ll_json_keep(&job.written, call->arena, json_object()));
    if (!ids.count)
        return ll_fail(LL_ERROR, "the ledger has nothing to export");
    LL_TRY(piped ? write_records(&job, &ids) : write_file(&job, &ids));
    LL_EACH (key, job.session->trust)
        if (json_object_get(job.written, key->id))
            ll_session_warn_if_unlisted(job.session, key);
    if (job.salvaging)
        ll_print_notice("a salvaged bundle may lack a failure or a retraction; `loadline verify` names what is lost");
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{so so so so so}", "bundle", ll_json_text(path), "records", ll_json_integer(job.records),
                            "carriers", ll_json_integer(job.carriers), "untrusted", ll_json_integer(job.untrusted),
                            "damaged", ll_json_integer(job.damaged)));
    const char *summary = ll_format(
        call->arena, "Wrote %s and %s to %s%s.", ll_plural(call->arena, job.records, "record"),
        ll_plural(call->arena, job.carriers, "carrier"), job.path,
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
    .about = "Name the subject as `check` does. Imported into an empty ledger, or given to `check --evidence`, the "
             "bundle yields\n"
             "the same standing under the same policy. Log heads travel only by `sync`, so a required writer stays "
             "owed there.",
    .flags = (const ll_flag[]){{"out", "FILE", "the bundle to write (default: standard output)"},
                               {"decision", "ID", "a recorded decision, with all that replaying it needs"},
                               {"all", NULL, "every record that a trusted key signed"},
                               {"salvage", NULL, "the same from a damaged ledger, naming each record that is left out"},
                               LL_JUDGING_FLAGS,
                               {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
