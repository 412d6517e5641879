/*
 * A libFuzzer target: any bytes as a bundle, a key, a signed head and base64. A line may also be a bare statement, so
 * that the decoder of every kind of record, and then the fold, are reached without base64 or a signature.
 */
#include "receipts/bundle.h"
#include "base/text.h"
#include "cli/views/verdict.h"
#include "receipts/base64.h"
#include "receipts/canonical.h"
#include "receipts/gate.h"
#include "receipts/head.h"
#include "receipts/run_report.h"
#include "receipts/topics.h"
#include "rules/fold.h"
#include "rules/rulebook.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_RECORDS = 12
};

static bool same(ll_span a, ll_span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static void read_keys(ll_arena *arena, ll_span input)
{
    ll_span bytes;
    ll_public_key key, again;
    ll_key *secret = NULL;
    ll_head head;
    if (ll_base64_decode(&bytes, arena, ll_base64_encode(arena, input)) != LL_OK || !same(bytes, input))
        abort();
    if (ll_public_key_parse(&key, arena, input.data) == LL_OK &&
        (ll_public_key_parse(&again, arena, ll_public_key_pem(arena, &key)) || !ll_public_key_same(&key, &again)))
        abort();
    if (ll_key_parse(&secret, arena, input.data) == LL_OK && ll_key_parse(&secret, arena, ll_key_pem(arena, secret)))
        abort();
    if (ll_head_open(&head, arena, input.data) == LL_OK && !ll_equal(head.note, input.data))
        abort();
}

/* Canonical JSON is JSON, and its own canonical form. A whole number past 2^53 has none, however it was spelled. */
static void hold_to_canonical(ll_arena *arena, const json_t *value)
{
    ll_span text, again;
    json_t *parsed = NULL;
    if (ll_canonical(&text, arena, value) == LL_OK &&
        (ll_json_keep(&parsed, arena, json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL)) ||
         ll_canonical(&again, arena, parsed) || !same(text, again)))
        abort();
}

/* A bundle that was read is written so that it reads the same. */
static void read_bundle(ll_records *records, ll_arena *arena, ll_span input)
{
    ll_bundle bundle, again;
    ll_span written, rewritten;
    if (ll_bundle_decode(&bundle, arena, input.data) != LL_OK)
        return;
    if (ll_bundle_encode(&written, arena, &bundle) || ll_bundle_decode(&again, arena, written.data) ||
        ll_bundle_encode(&rewritten, arena, &again) || !same(written, rewritten) ||
        again.records.count != bundle.records.count)
        abort();
    *records = bundle.records;
}

static void read_statements(ll_records *records, ll_arena *arena, ll_span input)
{
    ll_strings lines = ll_split(arena, input.data, "\n");
    LL_EACH (line, lines) {
        ll_record record;
        if (records->count < MOST_RECORDS &&
            ll_record_open(&record, arena, &(ll_envelope){LL_PAYLOAD_TYPE, ll_span_of(*line), {0}}) == LL_OK)
            LL_PUSH(arena, *records, record);
    }
}

/* The kinds that are no part of the evidence. A manifest and a census make up the checkpoint. */
static void decode_other(ll_checkpoint *checkpoint, ll_arena *arena, const ll_record *record)
{
    ll_manifest manifest;
    ll_layout layout;
    ll_gate_run run;
    if (record->kind == LL_KIND_MANIFEST && ll_manifest_decode(&manifest, arena, record->predicate) == LL_OK)
        checkpoint->manifest = manifest;
    if (record->kind == LL_KIND_CENSUS && ll_layout_decode(&layout, arena, record->predicate) == LL_OK)
        checkpoint->layout = layout;
    if (record->kind == LL_KIND_GATE_RUN && ll_gate_decode(&run, arena, record) == LL_OK && ll_gate_passed(&run) &&
        ll_gate_failed(&run))
        abort();
    if (record->kind == LL_KIND_RUN_REPORT)
        ll_run_report_decode(&(ll_run_report){0}, arena, record->predicate);
}

static const ll_rulebook *built_in(void)
{
    const ll_rulebook *rulebook = NULL;
    if (ll_rulebook_get(&rulebook) != LL_OK)
        abort();
    return rulebook;
}

/* Asks about whatever the evidence names. */
static ll_candidate candidate_for(ll_arena *arena, const ll_evidence *evidence, const ll_checkpoint *read)
{
    ll_candidate candidate = {.checkpoint = {.name = "m"}};
    if (read->manifest.location && (read->manifest.damage.count || ll_digest_is_set(&read->layout.digest))) {
        candidate.checkpoint = *read;
        candidate.checkpoint.name = read->manifest.location;
        candidate.checkpoint.kind = read->manifest.damage.count ? LL_CHECKPOINT_BROKEN : LL_CHECKPOINT_READ;
    } else if (evidence->checkpoints.count && ll_checkpoint_from_reports(&candidate.checkpoint, arena, evidence,
                                                                         evidence->checkpoints.items->name, NULL)) {
        candidate.checkpoint = (ll_checkpoint){.name = "m"};
    }
    if (evidence->runtimes.count)
        candidate.runtime = ll_format(arena, "sha256:%s", ll_runtime_primary(&evidence->runtimes.items->digests)->hex);
    if (!evidence->hosts.count || ll_topology_parse(&candidate.topology, arena, evidence->hosts.items->name))
        ll_topology_parse(&candidate.topology, arena, "h100-80gb");
    return candidate;
}

/* The standing, or -1. Only a launch that served may admit. */
static int fold(ll_arena *arena, const ll_candidate *candidate, const ll_evidence *evidence)
{
    ll_row row;
    ll_buffer text = {.arena = arena};
    json_t *verdict = NULL;
    if (ll_fold(&row, arena, candidate,
                &(ll_grounds){.evidence = evidence, .rulebook = built_in(), .at = INT64_C(1) << 41}))
        return -1;
    bool served = false;
    LL_EACH (launch, evidence->launches)
        served |= launch->form == LL_LAUNCH_SERVED;
    ll_row_print_findings(&text, &row, &(ll_forecast){0});
    if ((row.standing == LL_ADMITTED && !served) ||
        ll_json_keep(&verdict, arena,
                     ll_row_json(arena, &row, &(ll_forecast){0}, ll_outlook_of(arena, &row, &(ll_forecast){0}))))
        abort();
    return (int)row.standing;
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    static const char config[] = "{\"architectures\": [\"FuzzForCausalLM\"], \"max_position_embeddings\": 4096}";
    ll_records records = {0};
    ll_evidence forward = {0}, backward = {0};
    ll_checkpoint read = {.config = {config, sizeof config - 1}};
    bool decoded = false;
    read_keys(arena, input);
    read_bundle(&records, arena, input);
    read_statements(&records, arena, input);
    for (size_t i = 0; i < records.count; i++) {
        const ll_record *record = &records.items[i];
        if (ll_topics_of(&(ll_strings){0}, arena, record) != LL_OK)
            abort();
        hold_to_canonical(arena, record->statement);
        decode_other(&read, arena, record);
        decoded |= ll_evidence_add(&forward, arena, record) == LL_OK && record->kind != LL_KIND_UNKNOWN;
        ll_evidence_add(&backward, arena, &records.items[records.count - 1 - i]);
    }
    if (!decoded)
        return;
    /* The order of arrival must not matter. */
    ll_candidate candidate = candidate_for(arena, &forward, &read);
    if (fold(arena, &candidate, &forward) != fold(arena, &candidate, &backward))
        abort();
}
