#include "core/decision.h"

#include "base/secrets.h"
#include "base/text.h"
#include "core/attachments.h"
#include "core/checkpoint_store.h"
#include "core/json/verdict.h"
#include "deploy/engine_flags.h"
#include "ledger/carriers.h"
#include "probes/checkpoint/hub.h"
#include "rules/common/host.h"
#include "rules/engine/settings.h"
#include "rules/fold.h"
#include "rules/serve.h"

/* Those that stop a key from counting were read when the ledger was opened. */
static ll_status trace_folds(ll_digests *records, ll_judging *job)
{
    ll_dossier fresh = {.session = &job->session};
    ll_ledger_trace(job->session.ledger, job->session.arena, records);
    ll_status status = ll_session_trust(&job->session);
    LL_EACH (one, job->cases) {
        const ll_checkpoint *checkpoint = &one->candidate.checkpoint;
        ll_hub_id id;
        const ll_binding *binding = NULL;
        ll_row row;
        LL_STEP(status);
        LL_STEP(ll_dossier_reports(&fresh, one->request.model));
        LL_STEP(ll_judging_suppose(&row, job, &fresh, &one->candidate, job->at));
        LL_STEP(ll_session_meaning(&binding, &job->session, LL_NAMES_CHECKPOINT, one->request.model, job->at));
        if (ll_hub_id_parse(&id, job->arena, one->request.model)) {
            const char *revision = id.revision ? id.revision : one->candidate.options.revision;
            LL_STEP(ll_session_meaning(&binding, &job->session, LL_NAMES_CHECKPOINT,
                                       ll_format(job->arena, "%s@%s", id.repository, revision ? revision : "main"),
                                       job->at));
        }
        LL_EACH (cited, checkpoint->evidence)
            LL_PUSH(job->arena, *records, *cited);
        ll_attachments_cite(records, job->arena, &one->candidate.attached);
    }
    if (job->local.name)
        LL_PUSH(job->arena, *records, job->local.record);
done:
    ll_ledger_trace(job->session.ledger, NULL, NULL);
    ll_digests_sort(records);
    return status;
}

ll_status ll_judging_traced(ll_digests *records, ll_judging *out, ll_arena *arena, const ll_check_request *request)
{
    *records = (ll_digests){0};
    LL_TRY(ll_judging_run(out, arena, request));
    return trace_folds(records, out);
}

static json_t *settings_json(ll_arena *arena, const ll_settings *settings)
{
    json_t *list = json_array();
    LL_EACH (setting, *settings)
        list = ll_json_push(list,
                            ll_json_text(ll_format(arena, "%s=%s", setting->name, ll_setting_shown(arena, setting))));
    return list;
}

static json_t *case_json(ll_arena *arena, const ll_judging *job, const ll_case *one)
{
    const ll_candidate *candidate = &one->candidate;
    const ll_checkpoint *checkpoint = &candidate->checkpoint;
    const ll_options *options = &candidate->options;
    json_t *stamps = json_array();
    LL_EACH (stamp, candidate->stamps)
        stamps = ll_json_push(stamps, ll_stamp_encode(stamp));
    return json_pack(
        "{so* so so* so* ss so so* so so* so so* so* so so* so* so* so* so* so* so* so* so* so*}", "name",
        ll_json_text(candidate->name), "on", ll_json_text(candidate->topology.text), "runtime",
        ll_json_text(candidate->runtime), "assume", ll_json_text(candidate->assume), "engine",
        ll_engines[options->server]->name, "flags", settings_json(arena, &options->given), "flags_without_false",
        options->without_config_false ? settings_json(arena, &options->without_config_false->given) : NULL, "env",
        settings_json(arena, &options->env), "tp", ll_json_maybe_integer(options->tp), "model",
        ll_json_text(checkpoint->name), "revision", ll_json_text(checkpoint->revision), "manifest",
        checkpoint->kind >= LL_CHECKPOINT_BROKEN ? ll_json_digest(&checkpoint->manifest_id) : NULL, "stamps", stamps,
        "local", ll_topology_is_local(&candidate->topology) ? ll_json_digest(&job->local.record) : NULL, "program",
        ll_json_text(options->program), "namespace", ll_json_text(candidate->space), "file",
        ll_json_text(candidate->file), "trusted_image", ll_json_text(candidate->trusted_image), "altered",
        ll_json_text(candidate->altered), "driver", ll_json_text(candidate->driver), "verifier",
        candidate->attached.verifier ? ll_json_digest(&candidate->attached.verifier->manifest_id) : NULL, "draft",
        candidate->attached.draft ? ll_json_digest(&candidate->attached.draft->manifest_id) : NULL, "inputs",
        candidate->inputs.count ? ll_inputs_encode(&candidate->inputs) : NULL);
}

static json_t *keys_json(ll_arena *arena, const ll_trust *trust)
{
    json_t *list = json_array();
    LL_EACH (key, *trust) {
        json_t *roles = json_array();
        for (size_t role = 0; role < LL_ROLE_COUNT; role++)
            roles = key->roles[role] ? ll_json_push(roles, json_string(ll_role_names[role])) : roles;
        list = ll_json_push(list, json_pack("{so so ss}", "name", ll_json_text(key->name), "roles", roles, "public_key",
                                            ll_public_key_line(arena, &key->key)));
    }
    return list;
}

/* As Jansson writes it: canonical JSON would round figures above 2^53. */
static ll_status keep(ll_digest *id, ll_carriers *carriers, ll_arena *arena, const json_t *value)
{
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    char *text = ll_arena_alloc(arena, size + 1, 1);
    if (!text || !size)
        return ll_fail_memory();
    ll_carrier carrier = {.bytes = {text, json_dumpb(value, text, size, JSON_COMPACT | JSON_ENCODE_ANY)}};
    LL_TRY(ll_digest_of(&carrier.id, carrier.bytes));
    LL_PUSH(arena, *carriers, carrier);
    *id = carrier.id;
    return LL_OK;
}

static ll_status store(ll_digest *id, ll_judging *job, const ll_heads *heads, const ll_digests *records)
{
    ll_session *session = &job->session;
    ll_arena *arena = session->arena;
    ll_carriers carriers = {0};
    ll_digest verdict_id, policy_id = {{0}};
    json_t *verdict = NULL;
    ll_record record;
    LL_EACH (one, job->cases)
        if (one->candidate.checkpoint.kind == LL_CHECKPOINT_ESTIMATED)
            return ll_fail(LL_ERROR, "the weights of %s are only estimated, and an estimate is never recorded",
                           one->candidate.checkpoint.name);
    LL_TRY(ll_judging_json(&verdict, job));
    LL_TRY(keep(&verdict_id, &carriers, arena, verdict));
    LL_TRY(session->policy.root ? keep(&policy_id, &carriers, arena, session->policy.root) : LL_OK);
    LL_TRY(ll_carriers_put(arena, session->ledger, &carriers));
    json_t *cases = json_array(), *notes = json_array();
    LL_EACH (one, job->cases)
        cases = ll_json_push(cases, case_json(arena, job, one));
    LL_EACH (head, *heads)
        notes = ll_json_push(notes, json_string(head->note));
    const char *standing = ll_standing_name(ll_judging_worst(job));
    const char *name = job->cases.count == 1 && !job->unjudged.count
                           ? ll_checkpoint_label(arena, &job->cases.items->candidate.checkpoint)
                           : ll_plural(arena, ll_judging_row_count(job), "deployment");
    LL_TRY(ll_session_record(
        &record, NULL, session,
        (ll_draft){LL_KIND_DECISION, ll_format(arena, "%s: %s", name, standing), verdict_id,
                   json_pack("{ss ss ss so* so* so so so so ss}", "standing", standing, "at",
                             ll_time_text(arena, job->at), "rules", ll_rules_digest, "policy",
                             ll_json_digest(&session->policy.digest), "policy_file", ll_json_digest(&policy_id), "keys",
                             keys_json(arena, &session->trust), "heads", notes, "records", ll_json_digests(records),
                             "cases", cases, "verdict", verdict_id.hex)}));
    *id = record.id;
    return LL_OK;
}

ll_status ll_decision_make(ll_digest *id, ll_judging *job)
{
    ll_session *session = &job->session;
    ll_digests records = {0};
    ll_heads *heads = ll_arena_alloc(session->arena, 1, sizeof *heads);
    const ll_trusted_key *author = NULL;
    if (!heads)
        return ll_fail_memory();
    LL_TRY(ll_session_author(&author, session));
    ll_session_warn_if_unlisted(session, author);
    /* Whatever another writer adds from here on is no part of this decision. */
    LL_TRY(ll_ledger_heads(heads, session->arena, session->ledger, NULL));
    ll_ledger_view(session->ledger, (ll_view){.heads = heads});
    job->dossier = (ll_dossier){.session = session};
    LL_TRY(ll_session_trust(session));
    LL_TRY(ll_session_find_writers(session, heads));
    LL_EACH (one, job->cases)
        LL_TRY(ll_dossier_reports(&job->dossier, one->request.model));
    LL_TRY(ll_judging_fold(job));
    ll_ledger_keep_lock(session->ledger, true);
    LL_TRY(trace_folds(&records, job));
    ll_ledger_view(session->ledger, (ll_view){0});
    LL_TRY(ll_ledger_begin(session->ledger));
    return ll_ledger_end(session->ledger, store(id, job, heads, &records));
}

static ll_status read_carrier(const json_t **out, ll_session *session, const ll_digest *id)
{
    ll_span text;
    json_t *value = NULL;
    LL_TRY(ll_carrier_get(&text, session->arena, session->ledger, id));
    LL_TRY(ll_json_parse(&value, session->arena, text));
    *out = value;
    return LL_OK;
}

static ll_status decode(ll_decision *out, ll_session *session)
{
    ll_arena *arena = session->arena;
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, out->record.predicate);
    ll_digest verdict = ll_field_digest(fields, "verdict", LL_REQUIRED),
              policy = ll_field_digest(fields, "policy_file", LL_OPTIONAL);
    ll_strings notes = ll_field_strings(fields, arena, "heads"), ids = ll_field_strings(fields, arena, "records");
    const json_t *root = NULL;
    ll_policy keys;
    out->at = ll_field_time(fields, "at", LL_REQUIRED);
    out->rules = ll_field_digest(fields, "rules", LL_REQUIRED);
    out->cases = ll_field_array(fields, "cases", LL_REQUIRED);
    LL_TRY(status);
    LL_EACH (note, notes) {
        ll_head head;
        LL_TRY(ll_head_open(&head, arena, *note));
        LL_PUSH(arena, out->heads, head);
    }
    LL_EACH (text, ids) {
        ll_digest id;
        LL_TRY(ll_digest_parse(&id, *text));
        LL_PUSH(arena, out->records, id);
    }
    ll_digests_sort(&out->records);
    LL_TRY(read_carrier(&out->verdict, session, &verdict));
    LL_TRY(ll_digest_is_set(&policy) ? read_carrier(&root, session, &policy) : LL_OK);
    LL_TRY(root ? ll_policy_decode(&out->policy, arena, root) : LL_OK);
    json_t *listed = NULL;
    LL_TRY(ll_json_keep(&listed, arena, json_pack("{sO?}", "keys", json_object_get(out->record.predicate, "keys"))));
    LL_TRY(ll_policy_decode(&keys, arena, listed));
    out->trust = keys.keys;
    return ll_arena_status(arena);
}

ll_status ll_decision_load(ll_decision *out, ll_session *session, const char *given)
{
    ll_digest id;
    bool counts = false;
    *out = (ll_decision){0};
    LL_TRY(ll_ledger_complete_id(&id, session->arena, session->ledger, given));
    LL_TRY(ll_ledger_get(&out->record, session->arena, session->ledger, &id));
    if (out->record.kind != LL_KIND_DECISION)
        return ll_fail(LL_ERROR, "%.12s is a %s record; `loadline list --kind decision` lists the decisions", id.hex,
                       ll_kind_about(out->record.kind)->name);
    LL_TRY(ll_trust_counts(&counts, NULL, session->arena, session->ledger, &session->trust, &out->record));
    if (!counts)
        return ll_fail(LL_ERROR, "decision %.12s was retracted, or no trusted key signed it", id.hex);
    LL_TRY_IN(decode(out, session), "decision %.12s", id.hex);
    return LL_OK;
}

ll_status ll_decision_records(ll_digests *out, ll_session *session, const char *given)
{
    ll_decision decision;
    LL_TRY(ll_decision_load(&decision, session, given));
    *out = decision.records;
    LL_PUSH(session->arena, *out, decision.record.id);
    return ll_arena_status(session->arena);
}

static ll_status restore_options(ll_options *out, ll_arena *arena, ll_fields fields, const char *key)
{
    ll_strings texts = ll_field_strings(fields, arena, key), env = ll_field_strings(fields, arena, "env");
    ll_server server = (ll_server)ll_field_choice(fields, "engine", LL_REQUIRED, ll_server_names, LL_SERVER_COUNT);
    ll_settings flags = {0};
    LL_EACH (text, texts)
        LL_PUSH(arena, flags, ll_setting_split(arena, *text));
    LL_TRY(ll_server_options(out, arena, server, &flags, &env, "."));
    out->tp = ll_field_count(fields, "tp", LL_OPTIONAL);
    out->program = ll_field_text(fields, "program", LL_OPTIONAL);
    return LL_OK;
}

static ll_status restore_host(ll_judging *job, const ll_digest *id)
{
    ll_record record;
    LL_TRY(ll_ledger_get(&record, job->arena, job->session.ledger, id));
    return ll_host_decode(&job->local, job->arena, &record);
}

static ll_status restore_attached(const ll_checkpoint **out, ll_judging *job, ll_fields fields, const char *key)
{
    ll_digest manifest = ll_field_digest(fields, key, LL_OPTIONAL);
    if (!ll_digest_is_set(&manifest))
        return LL_OK;
    ll_checkpoint *loaded = ll_arena_alloc(job->arena, 1, sizeof *loaded);
    *out = loaded;
    return loaded ? ll_checkpoint_load(loaded, &job->session, &manifest) : ll_fail_memory();
}

static ll_status restore_case(ll_case *out, ll_judging *job, const json_t *entry)
{
    ll_arena *arena = job->arena;
    ll_candidate *candidate = &out->candidate;
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, entry);
    const char *on = ll_field_text(fields, "on", LL_REQUIRED),
               *revision = ll_field_text(fields, "revision", LL_OPTIONAL);
    ll_digest manifest = ll_field_digest(fields, "manifest", LL_OPTIONAL),
              local = ll_field_digest(fields, "local", LL_OPTIONAL);
    out->request.model = ll_field_text(fields, "model", LL_REQUIRED);
    *candidate = (ll_candidate){.name = ll_field_text(fields, "name", LL_OPTIONAL),
                                .space = ll_field_text(fields, "namespace", LL_OPTIONAL),
                                .file = ll_field_text(fields, "file", LL_OPTIONAL),
                                .trusted_image = ll_field_text(fields, "trusted_image", LL_OPTIONAL),
                                .altered = ll_field_text(fields, "altered", LL_OPTIONAL),
                                .runtime = ll_field_text(fields, "runtime", LL_OPTIONAL),
                                .assume = ll_field_text(fields, "assume", LL_OPTIONAL),
                                .driver = ll_field_text(fields, "driver", LL_OPTIONAL),
                                .stamps = ll_field_stamps(fields, arena, "stamps", LL_OPTIONAL),
                                .inputs = ll_field_inputs(fields, arena, "inputs")};
    LL_TRY(status);
    LL_TRY(ll_topology_parse(&candidate->topology, arena, on));
    LL_TRY(restore_options(&candidate->options, arena, fields, "flags"));
    if (json_object_get(entry, "flags_without_false")) {
        ll_options *without = ll_arena_alloc(arena, 1, sizeof *without);
        LL_TRY(without ? restore_options(without, arena, fields, "flags_without_false") : ll_fail_memory());
        candidate->options.without_config_false = without;
    }
    LL_TRY(status);
    LL_TRY(restore_attached(&candidate->attached.draft, job, fields, "draft"));
    LL_TRY(restore_attached(&candidate->attached.verifier, job, fields, "verifier"));
    LL_TRY(ll_digest_is_set(&local) ? restore_host(job, &local) : LL_OK);
    LL_TRY(ll_dossier_reports(&job->dossier, out->request.model));
    if (ll_digest_is_set(&manifest))
        return ll_checkpoint_load(&candidate->checkpoint, &job->session, &manifest);
    status = revision ? ll_checkpoint_find_commit(&candidate->checkpoint, &job->session, out->request.model, revision)
                      : LL_ENOTFOUND;
    return status == LL_ENOTFOUND ? ll_checkpoint_from_reports(&candidate->checkpoint, arena, &job->dossier.evidence,
                                                               out->request.model, revision)
                                  : status;
}

/* No evidence bears on these, so they are as the verdict has them. */
static ll_status restore_unjudged(ll_judging *job, const ll_decision *decision)
{
    ll_arena *arena = job->arena;
    const json_t *rows = json_object_get(decision->verdict, "rows"),
                 *skipped = json_object_get(decision->verdict, "skipped");
    ll_unjudged one;
    for (size_t i = json_array_size(decision->cases); i < json_array_size(rows); i++) {
        LL_TRY(ll_unjudged_decode(&one, json_array_get(rows, i)));
        LL_PUSH(arena, job->unjudged, one);
    }
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        LL_TRY(ll_unjudged_decode(&one, json_array_get(skipped, i)));
        LL_PUSH(arena, job->skipped, one);
    }
    return LL_OK;
}

ll_status ll_decision_restore(ll_judging *job, const ll_decision *decision)
{
    ll_session *session = &job->session;
    session->policy = decision->policy;
    session->trust = decision->trust;
    job->at = decision->at;
    job->dossier = (ll_dossier){.session = session};
    LL_TRY(ll_trust_prepare(&session->trust, session->arena, session->ledger));
    LL_TRY(ll_session_find_writers(session, &decision->heads));
    LL_TRY(ll_rulebook_get(&job->rulebook));
    for (size_t i = 0; i < json_array_size(decision->cases); i++)
        LL_PUSH(session->arena, job->cases, (ll_case){0});
    LL_EACH (one, job->cases)
        LL_TRY_IN(restore_case(one, job, json_array_get(decision->cases, (size_t)(one - job->cases.items))),
                  "decision %.12s", decision->record.id.hex);
    LL_TRY_IN(restore_unjudged(job, decision), "decision %.12s", decision->record.id.hex);
    return ll_judging_row_count(job)
               ? ll_arena_status(session->arena)
               : ll_fail(LL_EINVALID, "decision %.12s has no deployment in it", decision->record.id.hex);
}
