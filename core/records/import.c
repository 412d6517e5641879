#include "core/records/import.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/pipeline.h"
#include "base/text.h"
#include "core/checkpoint_store.h"
#include "core/records/bundle_files.h"
#include "core/records/overridden.h"
#include "ledger/carriers.h"
#include "receipts/bundle.h"
#include "receipts/canonical.h"
#include "receipts/topics.h"

#include <string.h>

#define NOT_A_BUNDLE "it holds no signed records; `loadline add` takes unsigned evidence"

enum {
    MOST_LISTED = 1000,
    MOST_KEYS_TRIED = 256
};

typedef struct {
    ll_session *session;
    ll_import_receipt *receipt;
    ll_lines *lines;
    size_t carriers;
    ll_digests censuses;
    ll_span refused; /* the line of the first record that is not trusted */
} importing;

typedef struct {
    ll_span text;
    size_t number;
    ll_bundle holds; /* at most one thing */
    ll_strings topics;
    bool trusted;
} line;

/* The bundle's own keys are only hints: one that verifies tells the user what they would be trusting. */
static const ll_public_key *claimed_signer(ll_arena *arena, const importing *job, const ll_record *record)
{
    ll_bundle named = {0};
    ll_arena *scratch = NULL;
    ll_span text = {"", 0};
    ll_lines_rewind(job->lines);
    for (size_t tried = 0; text.data && tried < MOST_KEYS_TRIED && ll_arena_new(&scratch) == LL_OK;) {
        if (ll_lines_next(&text, scratch, job->lines) == LL_OK && text.data && strstr(text.data, "\"public_key\"")) {
            ll_bundle_read_line(&named, arena, text);
            tried++;
        }
        ll_arena_free(scratch);
    }
    LL_EACH (key, named.keys)
        if (ll_envelope_signed_by(&record->envelope, arena, key))
            return key;
    return NULL;
}

static const char *known_signer(const ll_session *session, const ll_record *record)
{
    LL_EACH (trusted, session->trust)
        if (ll_envelope_signed_by(&record->envelope, session->arena, &trusted->key))
            return trusted->name;
    return "";
}

static ll_status explain_refusal(const ll_session *session, const importing *job, const ll_record *record)
{
    ll_arena *arena = session->arena;
    const ll_kind_info *kind = ll_kind_about(record->kind);
    const char *role = ll_role_names[ll_role_for(record->kind)];
    ll_judgement judgement = ll_trust_judge(&session->trust, arena, record);
    if (judgement == LL_WRONG_PRODUCER)
        return ll_fail(LL_ERROR, "only %s may make a %s record, and this one is by %s", kind->producer, kind->name,
                       record->producer);
    if (judgement == LL_WRONG_ROLE)
        return ll_fail(LL_ERROR,
                       "a %s record counts only from a key with the %s role, which its signer '%s' does not have",
                       kind->name, role, known_signer(session, record));
    const ll_public_key *key = claimed_signer(arena, job, record);
    if (!key)
        return ll_fail(LL_ERROR,
                       "no trusted key signed it, nor any key that the bundle names: it is unsigned, was changed after "
                       "signing, or its signer's public key is missing from " LL_POLICY_NAME);
    const char *where = session->policy.path
                            ? ll_format(arena, "add this line under `keys:` in %s", session->policy.path)
                            : "make a " LL_POLICY_NAME
                              ", since there is none in this folder or above it, with `keys:` and then this line";
    return ll_fail(LL_ERROR,
                   "its signer is not trusted (it signed a %s record of '%.60s'). Whoever holds a %s key can lie, so "
                   "confirm that this one is yours. Then "
                   "%s, and import again:\n  - {name: %s, roles: [%s], public_key: %s}",
                   kind->name, record->subject_name, role, where, ll_equal(role, "probe") ? "gpu-host" : "colleague",
                   role, ll_public_key_line(arena, key));
}

/* A record is for ever, so one that could not be read back is refused now. */
static ll_status try_out(ll_arena *arena, const ll_record *record)
{
    ll_span canonical;
    if (record->kind == LL_KIND_UNKNOWN)
        return LL_OK;
    LL_TRY(ll_canonical(&canonical, arena, record->statement));
    if (canonical.size != record->envelope.payload.size ||
        memcmp(canonical.data, record->envelope.payload.data, canonical.size) != 0)
        return ll_fail(LL_EINVALID, "its payload is not canonical JSON, so one fact could have two ids");
    if (record->kind == LL_KIND_MANIFEST)
        return ll_manifest_decode(&(ll_manifest){0}, arena, record->predicate);
    return ll_evidence_add(&(ll_evidence){0}, arena, record);
}

static ll_status read_line(void *item, size_t *bytes, ll_arena *arena, void *context)
{
    line *next = item;
    const importing *job = context;
    ll_status status = ll_lines_next(&next->text, arena, job->lines);
    next->number = ll_lines_number(job->lines);
    if (status == LL_EINVALID)
        return ll_fail(status, "line %zu is too long: even a raw file at its limit of %d MiB takes only %s",
                       next->number, LL_LARGEST_CARRIER >> 20, ll_size_text(arena, LL_LONGEST_BUNDLE_LINE));
    LL_TRY(status);
    *bytes = next->text.data ? next->text.size + 1 : 0;
    return LL_OK;
}

/* Why a line is none of a bundle's, where it looks like something else; or NULL. */
static const char *mistake_in(ll_arena *arena, const line *one)
{
    const char *text = one->text.data;
    if (strstr(text, "\"payload") || strstr(text, "\"carrier\"") || strstr(text, "\"public_key\""))
        return NULL;
    if (ll_starts_with(text, "\x1f\x8b") || ll_starts_with(text, "\x28\xb5\x2f\xfd") || ll_starts_with(text, "PK\3\4"))
        return "it is compressed; unpack it";
    if (ll_starts_with(text, "version https://git-lfs"))
        return "it is a Git LFS pointer; run `git lfs pull`";
    if (ll_starts_with(text, "<<<<<<<"))
        return "a merge left its marks; delete them, and keep the lines of both sides";
    if (ll_matches_any(arena, ll_trim(arena, ll_copy(arena, text, ll_min(one->text.size, 8))), "{ [[]"))
        return "a bundle has one envelope a line, as `jq -c` writes them; `loadline add` takes unsigned evidence";
    if (one->number > 1)
        return NULL;
    return NOT_A_BUNDLE ". If it is a bundle with other text in front, delete that, or capture standard output alone";
}

static ll_status open_line(void *item, ll_arena *arena, const void *context)
{
    line *one = item;
    const importing *job = context;
    ll_status status = ll_bundle_read_line(&one->holds, arena, one->text);
    const char *mistake = status == LL_EINVALID ? mistake_in(arena, one) : NULL;
    if (mistake)
        return ll_fail(LL_EINVALID, "going by line %zu, %s", one->number, mistake);
    LL_TRY_IN(status, "line %zu", one->number);
    LL_EACH (record, one->holds.records) {
        one->trusted = ll_trust_judge(&job->session->trust, arena, record) == LL_TRUSTED;
        LL_TRY(one->trusted ? try_out(arena, record) : LL_OK);
        LL_TRY(ll_topics_of(&one->topics, arena, record));
    }
    return LL_OK;
}

static ll_status store_line(void *item, ll_arena *arena, void *context)
{
    line *one = item;
    importing *job = context;
    ll_session *session = job->session;
    ll_import_receipt *receipt = job->receipt;
    receipt->skipped += one->holds.skipped;
    job->carriers += one->holds.carriers.count;
    LL_EACH (record, one->holds.records) {
        bool fresh = false;
        if (!one->trusted) {
            job->refused = (ll_span){ll_copy(session->arena, one->text.data, one->text.size), one->text.size};
            return ll_fail(LL_ERROR, "record %.12s is not trusted", record->id.hex);
        }
        LL_TRY(ll_ledger_file(&fresh, arena, session->ledger, NULL, record, &one->topics));
        receipt->added += fresh;
        if (receipt->records++ < MOST_LISTED)
            LL_PUSH(session->arena, receipt->first, record->id);
        if (record->kind == LL_KIND_CENSUS && fresh)
            LL_PUSH(session->arena, job->censuses, record->id);
    }
    return one->holds.carriers.count ? ll_carriers_put(arena, session->ledger, &one->holds.carriers) : LL_OK;
}

static ll_status store_file(importing *job)
{
    size_t before = job->receipt->records + job->carriers;
    ll_bundle refused = {0};
    ll_status status = ll_pipeline_run(&(ll_pipeline){sizeof(line), read_line, open_line, store_line}, job);
    if (job->refused.data && ll_bundle_read_line(&refused, job->session->arena, job->refused) == LL_OK)
        LL_EACH (record, refused.records)
            LL_TRY_IN(explain_refusal(job->session, job, record), "record %.12s", record->id.hex);
    return status == LL_OK && job->receipt->records + job->carriers == before ? ll_fail(LL_EINVALID, NOT_A_BUNDLE)
                                                                              : status;
}

/* A census speaks for every copy with its layout, so it must follow from its headers, whoever signed it. */
static ll_status derive_census(const ll_session *session, const ll_digest *id)
{
    ll_session scratch = *session;
    ll_checkpoint checkpoint = {0};
    ll_record record;
    LL_TRY(ll_arena_new(&scratch.arena));
    ll_status status = LL_OK;
    LL_STEP(ll_ledger_get(&record, scratch.arena, session->ledger, id));
    LL_STEP(ll_checkpoint_load_census(&checkpoint, &scratch, &record));
    status = ll_checkpoint_derive_again(&checkpoint, &scratch);
done:
    ll_arena_free(scratch.arena);
    return status;
}

/* One file is open at a time, since a folder of evidence may hold more than a process can open. */
static ll_status store_path(importing *job, const char *path, ll_lines *spooled)
{
    ll_arena *scratch = NULL;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    job->lines = spooled;
    LL_STEP(spooled ? LL_OK : ll_lines_open(&job->lines, scratch, path, LL_LONGEST_BUNDLE_LINE));
    if ((status = store_file(job)) != LL_OK)
        ll_error_prefix("%s", path);
done:
    ll_arena_free(scratch);
    return status;
}

static ll_status store_files(importing *job, const ll_strings *paths, ll_lines *const *files)
{
    for (size_t i = 0; i < paths->count; i++)
        LL_TRY_IN(store_path(job, paths->items[i], files[i]), "nothing was imported");
    LL_EACH (id, job->censuses)
        LL_TRY_IN(derive_census(job->session, id), "nothing was imported: the bundle's tensor summary %.12s", id->hex);
    return job->receipt->records ? LL_OK : ll_fail(LL_EINVALID, "%s: " NOT_A_BUNDLE, paths->items[0]);
}

ll_status ll_import(ll_import_receipt *out, ll_session *session, const ll_strings *paths)
{
    ll_lines **files = ll_arena_alloc(session->arena, paths->count, sizeof *files);
    int64_t mark = 0;
    *out = (ll_import_receipt){0};
    if (!files)
        return ll_fail_memory();
    for (size_t i = 0; i < paths->count; i++)
        if (ll_equal(paths->items[i], "-") || !ll_is_plain_file(paths->items[i]))
            LL_TRY(ll_lines_open(&files[i], session->arena, paths->items[i], LL_LONGEST_BUNDLE_LINE));
    /* What wrote to a pipe may have made the user's probe key, and what is imported may retract a key. */
    LL_TRY(ll_session_trust(session));
    LL_TRY(ll_ledger_mark(&mark, session->ledger));
    LL_TRY(ll_ledger_begin(session->ledger));
    LL_TRY(ll_ledger_end(session->ledger, store_files(&(importing){.session = session, .receipt = out}, paths, files)));
    LL_TRY(ll_session_trust(session));
    return ll_overridden_warn(session, mark);
}

ll_status ll_import_folder(ll_session *session, const char *folder)
{
    ll_strings paths;
    ll_import_receipt receipt;
    LL_TRY_IN(ll_bundles_find(&paths, session->arena, folder), "--evidence");
    LL_TRY(ll_import(&receipt, session, &paths));
    if (receipt.skipped)
        ll_notice(ll_format(session->arena, "--evidence: skipped %s of JSON that held no signed record",
                            ll_plural(session->arena, receipt.skipped, "line")));
    return LL_OK;
}
