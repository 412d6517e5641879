#include "core/dossier.h"

#include "base/secrets.h"
#include "base/text.h"
#include "ledger/carriers.h"
#include "probes/checkpoint/hub.h"
#include "probes/checkpoint/seal.h"
#include "receipts/topics.h"
#include "rules/common/host.h"

#include <string.h>

enum {
    SHORTEST_DIGEST = 8,
    PAGE = 256,
    /* Anyone who can push can fill a topic, so only what is no part of a verdict has a limit. */
    MOST_SUGGESTED = 256,
    MOST_RUNS = 32,
    MOST_RUNS_TRIED = 1024
};

static ll_status first_time(bool *out, ll_dossier *dossier, const char *key)
{
    if (!dossier->seen)
        LL_TRY(ll_json_keep(&dossier->seen, dossier->session->arena, json_object()));
    *out = !json_object_get(dossier->seen, key);
    return !*out || json_object_set_new_nocheck(dossier->seen, key, json_false()) == 0 ? LL_OK : ll_fail_memory();
}

/* Judged here and never stored, so that a key which leaves the policy takes its word with it. */
static void judge_provenance(ll_dossier *dossier)
{
    const ll_identity *identity = &dossier->evidence.identities.items[dossier->evidence.identities.count - 1];
    if (!ll_session_builder(dossier->session, identity))
        return;
    ll_runtime_fact fact = identity->fact;
    ll_provenance_establish(&fact, dossier->session->arena, identity->provenance);
    LL_PUSH(dossier->session->arena, dossier->evidence.runtimes, fact);
}

/* An inspected container, which has the key "Image", shows its own variables among its image's. */
static ll_status recall_variables(ll_dossier *dossier)
{
    ll_arena *arena = dossier->session->arena;
    ll_identity *identity = &dossier->evidence.identities.items[dossier->evidence.identities.count - 1];
    ll_span text;
    json_t *inspected = NULL, *value = NULL;
    const char *name = NULL;
    bool kept = false;
    if (ll_digest_is_set(&identity->inspected))
        LL_TRY(ll_carrier_is_kept(&kept, dossier->session->ledger, &identity->inspected));
    LL_TRY(kept ? ll_carrier_get(&text, arena, dossier->session->ledger, &identity->inspected) : LL_OK);
    if (!kept || ll_json_parse(&inspected, arena, text) != LL_OK || json_object_get(inspected, "Image"))
        return LL_OK;
    json_object_foreach (json_object_get(inspected, "Env"), name, value)
        if (json_is_string(value) && !ll_equal(json_string_value(value), LL_REDACTED))
            LL_PUSH(arena, identity->env, ll_format(arena, "%s=%s", name, json_string_value(value)));
    return LL_OK;
}

/* *counts also if it was taken in before. A run report goes to `reports` alone. */
static ll_status take(bool *counts, ll_dossier *dossier, const ll_digest *id, ll_records *reports)
{
    ll_session *session = dossier->session;
    ll_record record;
    bool fresh = false;
    LL_TRY(first_time(&fresh, dossier, id->hex));
    *counts = json_is_true(json_object_get(dossier->seen, id->hex));
    ll_status status = fresh ? ll_ledger_get(&record, session->arena, session->ledger, id) : LL_ENOTFOUND;
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? LL_OK : status;
    LL_TRY(ll_trust_counts(counts, &dossier->passed, session->arena, session->ledger, &session->trust, &record));
    if (!*counts)
        return LL_OK;
    if (record.kind == LL_KIND_RUN_REPORT && reports)
        LL_PUSH(session->arena, *reports, record);
    status = ll_evidence_add(&dossier->evidence, session->arena, &record);
    *counts = status == LL_OK;
    if (status == LL_EINVALID) /* a later version's record must not stop this one from answering */
        LL_PUSH(session->arena, dossier->passed, (ll_passed_over){.id = *id, .why = LL_PASSED_UNREAD});
    if (status != LL_OK)
        return status == LL_EINVALID ? LL_OK : status;
    if (record.kind == LL_KIND_RUNTIME_IDENTITY) {
        judge_provenance(dossier);
        LL_TRY(recall_variables(dossier));
    }
    if (record.kind == LL_KIND_ENGINE_LAUNCH)
        LL_EACH (input, dossier->evidence.launches.items[dossier->evidence.launches.count - 1].inputs)
            LL_PUSH(session->arena, dossier->hashed, *input);
    if (record.kind == LL_KIND_REHEARSAL)
        LL_EACH (input, dossier->evidence.rehearsals.items[dossier->evidence.rehearsals.count - 1].inputs)
            LL_PUSH(session->arena, dossier->hashed, *input);
    LL_PUSH(session->arena, dossier->records, *id);
    return json_object_set_new_nocheck(dossier->seen, id->hex, json_true()) == 0 ? ll_arena_status(session->arena)
                                                                                 : ll_fail_memory();
}

typedef enum {
    ALL,
    ONE /* that counts: they all say the same of what the topic is about */
} wanted;

static ll_status consult(ll_dossier *dossier, const char *topic, wanted how_many)
{
    ll_session *session = dossier->session;
    ll_digests ids;
    bool fresh = false, counts = false;
    LL_TRY(first_time(&fresh, dossier, topic));
    if (!fresh)
        return LL_OK;
    for (ll_digest after = {{0}}; how_many == ALL || !counts; after = ids.items[ids.count - 1]) {
        LL_TRY(ll_ledger_ids(&ids, session->arena, session->ledger, topic, &after, how_many == ONE ? 1 : PAGE));
        if (!ids.count)
            break;
        LL_EACH (id, ids)
            LL_TRY(take(&counts, dossier, id, NULL));
    }
    return LL_OK;
}

static ll_status consult_topic(ll_dossier *dossier, ll_topic_key key, const char *first, const char *second)
{
    return consult(dossier, ll_topic(dossier->session->arena, key, first, second), ALL);
}

static ll_status consult_prefix(ll_dossier *dossier, const char *prefix, wanted how_many, size_t most_topics)
{
    ll_strings topics;
    bool fresh = false;
    LL_TRY(first_time(&fresh, dossier, ll_format(dossier->session->arena, "*%s", prefix)));
    LL_TRY(
        ll_ledger_topics(&topics, dossier->session->arena, dossier->session->ledger, prefix, fresh ? most_topics : 0));
    LL_EACH (topic, topics)
        LL_TRY(consult(dossier, *topic, how_many));
    return LL_OK;
}

static ll_status consult_name(ll_dossier *dossier, ll_kind kind, const char *name)
{
    return consult_topic(dossier, LL_BY_NAME, ll_kind_about(kind)->name, name);
}

static ll_status consult_digest(ll_dossier *dossier, const char *beginning)
{
    ll_arena *arena = dossier->session->arena;
    LL_TRY(consult_prefix(dossier, ll_topic_prefix(arena, LL_BY_RUNTIME, beginning, NULL), ALL, SIZE_MAX));
    return consult_prefix(dossier, ll_topic_prefix(arena, LL_BY_LAUNCHED, beginning, NULL), ONE, SIZE_MAX);
}

static ll_status consult_digests(ll_dossier *dossier, const ll_runtime_digests *digests)
{
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        if (ll_digest_is_set(&digests->of[kind]))
            LL_TRY(consult_digest(dossier, digests->of[kind].hex));
    return LL_OK;
}

/* A record under one digest may link the runtime to another, under which there are more. */
ll_status ll_dossier_describe(ll_runtime *out, ll_dossier *dossier, const ll_runtime_digests *digests)
{
    LL_TRY(consult_digests(dossier, digests));
    for (size_t known = SIZE_MAX; known != dossier->records.count;) {
        known = dossier->records.count;
        LL_TRY(ll_runtime_describe(out, dossier->session->arena, &dossier->evidence, digests));
        LL_TRY(consult_digests(dossier, &out->digests));
    }
    return LL_OK;
}

/* What a runtime's name has meant, with the contracts that it may have left behind. */
static ll_status consult_meanings(ll_dossier *dossier, const char *name)
{
    size_t known = dossier->evidence.bindings.count;
    LL_TRY(consult_name(dossier, LL_KIND_BINDING, name));
    for (; known < dossier->evidence.bindings.count; known++) {
        const ll_binding *binding = &dossier->evidence.bindings.items[known];
        LL_TRY(consult_topic(dossier, LL_BY_SUBJECT, ll_binding_target(binding)->hex,
                             ll_kind_about(LL_KIND_CONTRACT)->name));
    }
    return LL_OK;
}

ll_status ll_dossier_runtime(ll_runtime *out, ll_dossier *dossier, const char *given, const char *assume, ll_time at)
{
    ll_arena *arena = dossier->session->arena;
    const char *marked = given ? strstr(given, "sha256:") : NULL, *digits = marked ? marked + strlen("sha256:") : given;
    LL_TRY(given ? consult_meanings(dossier, given) : LL_OK);
    if (digits && ll_is_hex(digits, SHORTEST_DIGEST, LL_DIGEST_LENGTH))
        LL_TRY(consult_digest(dossier, ll_lower(arena, digits)));
    for (size_t known = SIZE_MAX; known != dossier->records.count;) {
        known = dossier->records.count;
        LL_TRY(ll_runtime_resolve(out, arena, &dossier->evidence, given, assume, at));
        LL_TRY(consult_digests(dossier, &out->digests));
    }
    return out->kind == LL_RUNTIME_STOCK
               ? consult_prefix(dossier, ll_topic_prefix(arena, LL_BY_RELEASE, out->version, NULL), ONE, SIZE_MAX)
               : LL_OK;
}

/* A card that the catalog lacks has no topic of its own, so the reports of all cards are searched for it. */
static ll_status consult_described(ll_dossier *dossier, const char *name)
{
    ll_session *session = dossier->session;
    ll_dossier all = {.session = session};
    bool fresh = false;
    LL_TRY(first_time(&fresh, dossier, ll_format(session->arena, "@?%s", name)));
    if (!fresh)
        return LL_OK;
    LL_TRY(consult_topic(&all, LL_BY_KIND, ll_kind_about(LL_KIND_SMI_REPORT)->name, NULL));
    LL_TRY(consult_prefix(&all, ll_topic_prefix(session->arena, LL_BY_DEVICE, "", NULL), ALL, SIZE_MAX));
    LL_EACH (host, all.evidence.hosts)
        if (ll_device_names_agree(host->name, name))
            LL_TRY(take(&(bool){false}, dossier, &host->record, NULL));
    return LL_OK;
}

ll_status ll_dossier_topology(ll_dossier *dossier, const ll_topology *topology, const ll_catalog *catalog)
{
    ll_session *session = dossier->session;
    const ll_device *listed = ll_catalog_find(catalog, topology->device);
    ll_strings spellings = {0};
    bool fresh = false;
    if (topology->described)
        return LL_OK;
    if (listed) {
        LL_TRY(listed->reserved_name ? LL_OK : consult_name(dossier, LL_KIND_DEVICE, topology->device));
        LL_TRY(first_time(&fresh, dossier, ll_format(session->arena, "@%s", listed->name)));
        LL_TRY(ll_ledger_topics(&spellings, session->arena, session->ledger,
                                ll_topic_prefix(session->arena, LL_BY_DEVICE, "", NULL), fresh ? SIZE_MAX : 0));
        LL_EACH (topic, spellings)
            if (ll_catalog_find(catalog, ll_topic_first(session->arena, *topic)) == listed)
                LL_TRY(consult(dossier, *topic, ALL));
        return LL_OK;
    }
    LL_TRY(consult_name(dossier, LL_KIND_DEVICE, topology->text));
    LL_TRY(consult_name(dossier, LL_KIND_DEVICE, topology->device));
    bool found = ll_topology_is_local(topology);
    LL_EACH (host, dossier->evidence.hosts)
        found |= !host->described && (ll_equal(host->name, topology->text) || ll_equal(host->name, topology->device));
    if (found)
        return LL_OK;
    LL_TRY(consult_described(dossier, topology->device));
    /* It may be a typing error. */
    ll_dossier others = {.session = session};
    LL_TRY(consult_prefix(&others, ll_topic(session->arena, LL_BY_NAME, ll_kind_about(LL_KIND_DEVICE)->name, NULL), ONE,
                          MOST_SUGGESTED));
    LL_EACH (host, others.evidence.hosts)
        if (!ll_strings_have(&dossier->evidence.other_hosts, host->name))
            LL_PUSH(session->arena, dossier->evidence.other_hosts, host->name);
    return LL_OK;
}

ll_status ll_dossier_prefer_probed(ll_topology *topology, ll_dossier *dossier, const char *instance,
                                   const ll_catalog *catalog)
{
    ll_topology named;
    if (!instance)
        return LL_OK;
    LL_TRY(ll_topology_parse(&named, dossier->session->arena, instance));
    LL_TRY(ll_dossier_topology(dossier, &named, catalog));
    if (topology->hosts_counted) /* a manifest may have given the counts */
        instance = ll_format(dossier->session->arena, "%jux%jux%s", (uintmax_t)topology->hosts,
                             (uintmax_t)topology->per_host, named.device);
    LL_EACH (host, dossier->evidence.hosts)
        if (ll_equal(host->name, named.device))
            return ll_topology_parse(topology, dossier->session->arena, instance);
    return LL_OK;
}

ll_status ll_dossier_reports(ll_dossier *dossier, const char *model)
{
    ll_hub_id id;
    return ll_hub_id_parse(&id, dossier->session->arena, model)
               ? consult_name(dossier, LL_KIND_TRANSCRIPTION, id.repository)
               : LL_OK;
}

ll_status ll_dossier_checkpoint(ll_dossier *dossier, const ll_checkpoint *checkpoint)
{
    LL_TRY(consult_topic(dossier, LL_BY_MODEL, checkpoint->name, NULL));
    LL_TRY(consult_name(dossier, LL_KIND_WAIVER, checkpoint->name));
    LL_TRY(consult_name(dossier, LL_KIND_SEAL, checkpoint->name));
    LL_TRY(consult_topic(dossier, LL_BY_PRODUCTS, "", NULL));
    LL_TRY(consult_topic(dossier, LL_BY_KIND, ll_kind_about(LL_KIND_LAYER_LOAD)->name, NULL));
    if (checkpoint->kind == LL_CHECKPOINT_READ)
        LL_TRY(consult_topic(dossier, LL_BY_LAYOUT, checkpoint->layout.digest.hex, NULL));
    /* By position, since the list grows. */
    for (size_t i = 0; i < dossier->evidence.launches.count; i++) {
        const ll_launch *launch = &dossier->evidence.launches.items[i];
        if (launch->form <= LL_LAUNCH_SERVED && launch->tp * launch->pp * launch->dp > launch->devices.count)
            LL_TRY(consult_topic(dossier, LL_BY_RUN, launch->run, NULL));
    }
    return LL_OK;
}

/* A folder that cannot be stamped, as one that is known only by its name may be, has no known content. */
void ll_dossier_stamp(const ll_dossier *dossier, ll_candidate *candidate)
{
    const ll_checkpoint *checkpoint = &candidate->checkpoint;
    if (checkpoint->kind != LL_CHECKPOINT_READ || checkpoint->manifest.origin != LL_ORIGIN_DISK ||
        ll_stamps_take(&candidate->stamps, dossier->session->arena, &checkpoint->manifest) != LL_OK)
        candidate->stamps = (ll_stamps){0};
}

static ll_status take_latest(ll_recent_runs *out, size_t most)
{
    ll_session *session = out->dossier.session;
    ll_arena *arena = session->arena;
    const ll_digests *taken = &out->dossier.records;
    ll_strings moments;
    ll_digests ids;
    LL_TRY(ll_ledger_topics(&moments, arena, session->ledger, ll_topic_prefix(arena, LL_BY_RECENCY, "", NULL), most));
    for (size_t i = 0; i < moments.count && most && taken->count < MOST_RUNS; i++, most -= ids.count) {
        LL_TRY(ll_ledger_ids(&ids, arena, session->ledger, moments.items[i], &(ll_digest){{0}}, most));
        for (size_t j = 0; j < ids.count && taken->count < MOST_RUNS; j++)
            LL_TRY(take(&(bool){false}, &out->dossier, &ids.items[j], &out->reports));
    }
    return LL_OK;
}

ll_status ll_recent_runs_load(ll_recent_runs *out, ll_session *session, const ll_catalog *catalog)
{
    ll_arena *arena = session->arena;
    *out = (ll_recent_runs){.dossier = {.session = session}};
    LL_TRY(take_latest(out, MOST_RUNS));
    LL_TRY(out->dossier.passed.count ? take_latest(out, MOST_RUNS_TRIED) : LL_OK);
    LL_EACH (record, out->reports) {
        ll_topology topology;
        const char *given = json_string_value(json_object_get(record->predicate, "topology"));
        if (given && ll_topology_parse(&topology, arena, given) == LL_OK && !ll_catalog_find(catalog, topology.device))
            LL_TRY(ll_dossier_topology(&out->dossier, &topology, catalog));
    }
    return LL_OK;
}
