#include "receipts/answer.h"

static const char *const form_names[] = {"identity", "roster", "reading"};

ll_draft ll_answer_draft(ll_arena *arena, const ll_answer *answer)
{
    const ll_runtime_digests *runtime = &answer->identity.fact.digests;
    const char *about = form_names[answer->form];
    json_t *fields = NULL;
    switch (answer->form) {
    case LL_ANSWER_IDENTITY:
        fields = json_pack("{so so*}", "packages", ll_json_strings(&answer->identity.packages), "listing",
                           ll_json_digest(&answer->identity.listing));
        fields = ll_runtime_fact_put(fields, &answer->identity.fact);
        break;
    case LL_ANSWER_ROSTER:
        runtime = &answer->roster.runtime;
        about = ll_question_names[answer->roster.question];
        fields = json_pack("{ss so}", "question", about, "names", ll_json_strings(&answer->roster.names));
        break;
    case LL_ANSWER_READING:
        runtime = &answer->reading.runtime;
        about = ll_question_names[answer->reading.question];
        fields = ll_reading_encode(arena, &answer->reading);
        break;
    }
    fields = ll_json_put(ll_runtime_digests_put(fields, runtime), "form", json_string(form_names[answer->form]));
    const ll_digest *subject = ll_runtime_primary(runtime);
    return (ll_draft){LL_KIND_RUNTIME_READING, ll_format(arena, "runtime %.12s %s", subject->hex, about), *subject,
                      ll_json_put(fields, "output", ll_json_digest(&answer->output))};
}

ll_status ll_answer_decode(ll_answer *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_answer){
        .form = (ll_answer_form)ll_field_choice(fields, "form", LL_REQUIRED, form_names, LL_COUNT(form_names)),
        .output = ll_field_digest(fields, "output", LL_REQUIRED)};
    switch (out->form) {
    case LL_ANSWER_IDENTITY:
        out->identity.fact = ll_field_runtime_fact(fields, arena, record);
        out->identity.packages = ll_field_strings(fields, arena, "packages");
        out->identity.listing = ll_field_digest(fields, "listing", LL_OPTIONAL);
        break;
    case LL_ANSWER_ROSTER:
        out->roster = (ll_roster){
            (ll_question)ll_field_choice(fields, "question", LL_REQUIRED, ll_question_names, LL_QUESTION_COUNT),
            ll_field_runtime_digests(fields), ll_field_strings(fields, arena, "names"), record->id};
        if (!out->roster.names.count)
            ll_fields_reject(fields, "an empty roster would deny everything");
        break;
    case LL_ANSWER_READING:
        out->reading = ll_field_reading(fields);
        out->reading.scope = ll_field_digest(fields, "scope", LL_OPTIONAL);
        out->reading.strength = ll_kind_about(record->kind)->strength;
        out->reading.record = record->id;
        break;
    }
    return status == LL_OK ? ll_arena_status(arena) : status;
}
