/* The records that bear on a row and played no part in its standing, each with the reason. */
#include "cli/trail/trail.h"

#include "base/text.h"
#include "probes/checkpoint/hub.h"
#include "receipts/capability.h"
#include "receipts/topics.h"
#include "rules/questions.h"

enum {
    MOST_OF_A_KIND = 6
};

const char *const ll_omission_names[LL_OMITTED_OUTRANKED + 1] = {"retracted",    "untrusted",     "unread",
                                                                 "expired",      "renamed",       "other-digest",
                                                                 "other-device", "other-options", "outranked"};

static bool is_cited(const ll_trail *trail, const ll_digest *id)
{
    return ll_digests_have(&trail->cited, id);
}

/* The first reason that is found for a record stands. */
static void omit(ll_trail *trail, ll_omission omission)
{
    if (ll_digests_have(&trail->omitted, &omission.record))
        return;
    ll_digests_add(&trail->omitted, trail->job->arena, &omission.record);
    LL_PUSH(trail->job->arena, trail->omissions, omission);
}

static void omit_for(ll_trail *trail, ll_omission_kind why, const ll_digest *id, const char *text)
{
    omit(trail, (ll_omission){.why = why, .record = *id, .text = text});
}

static ll_status omit_retracted(ll_trail *trail, const ll_passed_over *passed)
{
    ll_arena *arena = trail->job->arena;
    ll_exhibit retraction;
    LL_TRY(ll_exhibit_load(&retraction, &trail->job->session, &passed->retraction));
    const ll_record *record = &retraction.record;
    const char *reason = json_string_value(json_object_get(record->predicate, "reason"));
    const char *scope = ll_digest_same(&record->subject, &passed->id)
                            ? ""
                            : ll_format(arena, ", with all from %s", record->subject_name);
    omit(trail, (ll_omission){.why = LL_OMITTED_RETRACTED,
                              .record = passed->id,
                              .retraction = passed->retraction,
                              .text = ll_format(arena, "retracted by %s at %s%s: %s", ll_exhibit_signer(&retraction),
                                                ll_time_text(arena, record->observed_at), scope,
                                                reason ? reason : "no reason was given")});
    return LL_OK;
}

static ll_status omit_untrusted(ll_trail *trail, const ll_digest *id)
{
    ll_arena *arena = trail->job->arena;
    ll_exhibit found;
    LL_TRY(ll_exhibit_load(&found, &trail->job->session, id));
    const char *role = ll_role_names[ll_role_for(found.record.kind)];
    omit_for(trail, LL_OMITTED_UNTRUSTED, id,
             found.trust == LL_WRONG_ROLE
                 ? ll_format(arena, "signed by %s, which lacks the %s role", ll_exhibit_signer(&found), role)
             : found.trust == LL_WRONG_PRODUCER
                 ? ll_format(arena, "only %s makes records of this kind", ll_kind_about(found.record.kind)->producer)
                 : ll_format(arena, "no key of yours or of the policy's signed it; it needs the %s role", role));
    return LL_OK;
}

static ll_status omit_uncounted(ll_trail *trail, const ll_passed_list *list)
{
    LL_EACH (passed, *list) {
        if (passed->why == LL_PASSED_UNREAD)
            omit_for(trail, LL_OMITTED_UNREAD, &passed->id, "this version of Loadline cannot read it");
        else
            LL_TRY(passed->why == LL_PASSED_RETRACTED ? omit_retracted(trail, passed)
                                                      : omit_untrusted(trail, &passed->id));
    }
    return LL_OK;
}

static ll_omission_kind omission_for(unsigned differs)
{
    return differs & (LL_OTHER_CONTENT | LL_UNKNOWN_CONTENT | LL_OTHER_RUNTIME) ? LL_OMITTED_OTHER_DIGEST
           : differs & LL_OTHER_DEVICES                                         ? LL_OMITTED_OTHER_DEVICE
                                                                                : LL_OMITTED_OTHER_OPTIONS;
}

static void omit_rehearsals(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    LL_EACH (match, trail->row->rehearsals) {
        const ll_rehearsal *ran = match->rehearsal;
        const ll_digest *runtime = ll_runtime_primary(&ran->runtime.digests);
        if (match->differs)
            omit(trail, (ll_omission){.why = omission_for(match->differs),
                                      .record = ran->record,
                                      .text = ll_format(arena, "its outcome was %s, but it had %s",
                                                        ll_rehearsal_outcome_name(ran->outcome),
                                                        ll_join(arena, &match->differences, "; ")),
                                      .of_runtime = match->differs == LL_OTHER_RUNTIME ? runtime : NULL});
        else if (!is_cited(trail, &ran->record))
            omit_for(trail, LL_OMITTED_OUTRANKED, &ran->record,
                     "it was inconclusive, and another rehearsal gives the answer");
    }
}

static void omit_launches(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_time age = trail->job->session.policy.requirements.evidence_age;
    LL_EACH (match, trail->row->launches) {
        const ll_launch *launch = match->launch;
        const char *form =
            launch->form == LL_LAUNCH_INCONCLUSIVE ? "was inconclusive" : ll_launch_form_name(launch->form);
        ll_omission omission = {
            .why = omission_for(match->differs),
            .record = launch->record,
            .text = ll_format(arena, "it %s, but had %s", form, ll_join(arena, &match->differences, "; ")),
            .of_runtime = match->differs == LL_OTHER_RUNTIME ? ll_runtime_primary(&launch->runtime.digests) : NULL};
        if (match->differs)
            omit(trail, omission);
        else if (age && launch->form == LL_LAUNCH_SERVED && trail->at - launch->observed_at > age)
            omit_for(trail, LL_OMITTED_EXPIRED, &launch->record,
                     ll_format(arena, "it served, but is older than the %s that the policy allows",
                               ll_duration_text(arena, age)));
        else if (!is_cited(trail, &launch->record))
            omit_for(trail, LL_OMITTED_OUTRANKED, &launch->record,
                     "it was inconclusive, and another launch gives the answer");
    }
}

static const ll_finding *finding_for(const ll_row *row, const ll_reading *reading)
{
    const ll_finding *found = NULL;
    LL_EACH (finding, row->findings)
        if (finding->question == reading->question && (!found || ll_equal(finding->of, reading->of)))
            found = finding;
    return found;
}

/* A runtime's answers about other models do not bear on this one, and are not listed. */
static void omit_reading(ll_trail *trail, const ll_reading *reading)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    const ll_finding *finding = finding_for(row, reading);
    bool scoped = ll_digest_is_set(&reading->scope);
    if (!finding || is_cited(trail, &reading->record) || (!scoped && !ll_equal(finding->of, reading->of)))
        return;
    const char *said =
        ll_format(arena, "it says %s: %s", ll_question_names[reading->question], ll_outcome_name(reading->outcome));
    const ll_digest *runtime = ll_runtime_primary(&reading->runtime);
    if (!ll_runtime_binds(&reading->runtime, &row->runtime.digests))
        omit(trail, (ll_omission){.why = LL_OMITTED_OTHER_DIGEST,
                                  .record = reading->record,
                                  .text = ll_format(arena, "%s, but of runtime %.12s", said, runtime->hex),
                                  .of_runtime = runtime});
    else if (!ll_reading_fits(reading, row->device))
        omit_for(trail, LL_OMITTED_OTHER_DEVICE, &reading->record,
                 ll_format(arena, "%s, but on %s", said,
                           reading->capability
                               ? ll_format(arena, "capability %s", ll_capability_text(arena, reading->capability))
                               : "no device like this one"));
    else if (reading->strength < finding->strength ||
             (reading->outcome < LL_YES && finding->answer != LL_ANSWER_UNKNOWN))
        omit_for(trail, LL_OMITTED_OUTRANKED, &reading->record,
                 ll_format(arena, "%s, and stronger evidence answers that", said));
    else if (scoped)
        omit_for(trail, LL_OMITTED_OTHER_OPTIONS, &reading->record,
                 ll_format(arena, "%s, but of another config or other options (%s)", said, reading->of));
}

const char *ll_trail_model_name(ll_arena *arena, const ll_request *request, const ll_candidate *candidate)
{
    ll_hub_id id;
    if (!candidate->checkpoint.revision || !ll_hub_id_parse(&id, arena, request->model))
        return request->model[0] == '/' ? NULL : request->model;
    const char *revision = id.revision ? id.revision : candidate->options.revision;
    return ll_format(arena, "%s@%s", id.repository, revision ? revision : "main");
}

static ll_status omit_runtime_meaning(ll_trail *trail, const ll_binding *binding)
{
    ll_arena *arena = trail->job->arena;
    const ll_digest *digest = ll_runtime_primary(&binding->runtime);
    ll_dossier former = {.session = &trail->job->session};
    ll_runtime runtime;
    if (ll_runtime_binds(&binding->runtime, &trail->row->runtime.digests))
        return LL_OK;
    omit(trail,
         (ll_omission){.why = LL_OMITTED_RENAMED,
                       .record = binding->record,
                       .of_runtime = digest,
                       .text = ll_format(arena, "%s %s runtime %.12s from %s, and its evidence stays with that digest",
                                         binding->name, binding->from > trail->at ? "will mean" : "meant", digest->hex,
                                         ll_time_text(arena, binding->from))});
    LL_TRY(ll_dossier_describe(&runtime, &former, &binding->runtime));
    LL_EACH (reading, former.evidence.readings)
        omit_reading(trail, reading);
    LL_EACH (contract, former.evidence.contracts)
        omit(trail, (ll_omission){.why = LL_OMITTED_OTHER_DIGEST,
                                  .record = contract->record,
                                  .of_runtime = digest,
                                  .text = ll_format(arena, "it declares the loader of runtime %.12s", digest->hex)});
    return LL_OK;
}

static ll_status omit_checkpoint_meanings(ll_trail *trail)
{
    ll_session *session = &trail->job->session;
    ll_arena *arena = session->arena;
    const ll_kind_info *kind = ll_kind_about(LL_KIND_BINDING);
    const char *name = ll_trail_model_name(arena, trail->request, trail->row->candidate);
    ll_records records = {0};
    if (name)
        LL_TRY(ll_session_select(
            &records, session, (ll_query){.type = kind->type, .topic = ll_topic(arena, LL_BY_NAME, kind->name, name)}));
    LL_EACH (record, records) {
        ll_binding binding;
        if (ll_binding_decode(&binding, record) == LL_OK && binding.what == LL_NAMES_CHECKPOINT &&
            ll_equal(binding.name, name) && !is_cited(trail, &binding.manifest))
            omit_for(trail, LL_OMITTED_RENAMED, &record->id,
                     ll_format(arena, "%s %s the checkpoint of manifest %.12s from %s", name,
                               binding.from > trail->at ? "will mean" : "meant", binding.manifest.hex,
                               ll_time_text(arena, binding.from)));
    }
    return LL_OK;
}

static ll_status omit_waivers(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_digest subject;
    if (!trail->dossier.evidence.waivers.count)
        return LL_OK;
    LL_TRY(ll_subject_digest(&subject, arena, trail->row));
    LL_EACH (waiver, trail->dossier.evidence.waivers) {
        const char *what = ll_format(arena, "%s's waiver of %s", waiver->by, waiver->obligation);
        if (is_cited(trail, &waiver->record) || waiver->made > trail->at)
            continue;
        if (!ll_digest_same(&waiver->subject, &subject))
            omit_for(trail, LL_OMITTED_OTHER_DIGEST, &waiver->record,
                     ll_format(arena, "%s is for another content, runtime, topology or options", what));
        else if (waiver->expires <= trail->at)
            omit_for(trail, LL_OMITTED_EXPIRED, &waiver->record,
                     ll_format(arena, "%s ended at %s", what, ll_time_text(arena, waiver->expires)));
    }
    return LL_OK;
}

static void omit_seals_and_probes(ll_trail *trail)
{
    const ll_row *row = trail->row;
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    LL_EACH (seal, trail->dossier.evidence.seals)
        if (!seal->by_launch && !is_cited(trail, &seal->record) && ll_equal(seal->location, checkpoint->name))
            omit_for(trail, LL_OMITTED_OTHER_DIGEST, &seal->record, "the files have changed since they were sealed");
    LL_EACH (host, trail->dossier.evidence.hosts)
        if (row->device && ll_equal(host->name, row->device->host) && !is_cited(trail, &host->record))
            omit_for(trail, LL_OMITTED_RENAMED, &host->record, "another probe of this host is in force at this moment");
}

/* Only by kind, so that launches stay with the nearest first. */
static void group(ll_trail *trail)
{
    ll_omission *items = trail->omissions.items;
    size_t count = trail->omissions.count;
    trail->omissions = (__typeof__(trail->omissions)){0};
    for (unsigned why = 0; why < LL_COUNT(ll_omission_names); why++)
        for (size_t i = 0; i < count; i++)
            if (items[i].why == why)
                LL_PUSH(trail->job->arena, trail->omissions, items[i]);
}

ll_status ll_trail_find_omissions(ll_trail *trail)
{
    const ll_evidence *evidence = &trail->dossier.evidence;
    LL_TRY(omit_uncounted(trail, &trail->dossier.passed));
    omit_launches(trail);
    omit_rehearsals(trail);
    LL_EACH (binding, evidence->bindings)
        if (binding->what == LL_NAMES_RUNTIME && ll_equal(binding->name, trail->row->runtime.given))
            LL_TRY(omit_runtime_meaning(trail, binding));
    LL_TRY(omit_checkpoint_meanings(trail));
    LL_EACH (reading, evidence->readings)
        omit_reading(trail, reading);
    LL_TRY(omit_waivers(trail));
    omit_seals_and_probes(trail);
    group(trail);
    return LL_OK;
}

void ll_trail_abridge(ll_trail *trail)
{
    size_t seen[LL_COUNT(ll_omission_names)] = {0}, kept = 0;
    LL_EACH (omission, trail->omissions)
        if (++seen[omission->why] <= MOST_OF_A_KIND)
            trail->omissions.items[kept++] = *omission;
    trail->abridged += trail->omissions.count - kept;
    trail->omissions.count = kept;
    kept = 0;
    LL_EACH (exhibit, trail->exhibits) {
        const ll_digest *id = &exhibit->record.id;
        bool named = is_cited(trail, id);
        LL_EACH (omission, trail->omissions)
            named |= ll_digest_same(&omission->record, id) || ll_digest_same(&omission->retraction, id);
        if (named)
            trail->exhibits.items[kept++] = *exhibit;
    }
    trail->exhibits.count = kept;
}
