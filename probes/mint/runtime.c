#include "probes/mint/runtime.h"

#include "base/secrets.h"
#include "base/text.h"
#include "receipts/capability.h"

#include <string.h>

#define MODULES "vllm/model_executor/layers/quantization/"

static ll_status encode_request(json_t **out, ll_arena *arena, const ll_runtime_request *request)
{
    json_t *questions = json_array();
    LL_EACH (wanted, request->wanted)
        questions = ll_json_push(questions, json_pack("[ss]", ll_question_names[wanted->question], wanted->of));
    return ll_json_keep(out, arena,
                        json_pack("{sO sO* so}", "environment", request->environment, "checkpoint", request->checkpoint,
                                  "questions", questions));
}

static ll_answer identity_of(ll_arena *arena, const ll_python_run *run)
{
    ll_answer answer = {.form = LL_ANSWER_IDENTITY,
                        .identity = {.fact = run->fact, .listing = run->installation.listing.id}};
    const char *name = NULL;
    const json_t *version = NULL;
    json_object_foreach (json_object_get(ll_python_answer(run, "versions", NULL), "packages"), name, version) {
        if (!json_is_string(version))
            continue;
        LL_PUSH(arena, answer.identity.packages, ll_format(arena, "%s %s", name, json_string_value(version)));
        if (ll_equal(name, "vllm"))
            answer.identity.fact.version = json_string_value(version);
    }
    return answer;
}

/* `said` is NULL where the script never got to the question. */
static ll_status add_reading(ll_answers *answers, ll_arena *arena, const ll_python_run *run, ll_reading reading,
                             const json_t *said)
{
    ll_status status = LL_OK;
    reading.runtime = run->fact.digests;
    reading.outcome = LL_NOT_RUN;
    reading.detail = run->unfinished;
    if (said) {
        ll_fields fields = ll_fields_of(&status, said);
        reading.outcome = ll_field_outcome(fields);
        reading.vendor = ll_field_text(fields, "vendor", LL_OPTIONAL);
        reading.capability = ll_field_capability(fields, "capability", LL_OPTIONAL);
        reading.fallback = ll_field_flag(fields, "fallback");
        reading.detail = ll_field_text(fields, "detail", LL_OPTIONAL);
        LL_TRY_IN(status, "the runtime's answer to %s", ll_question_names[reading.question]);
    }
    if (reading.detail)
        LL_TRY(ll_redact(&reading.detail, arena, ll_span_of(reading.detail)));
    LL_PUSH(arena, *answers, (ll_answer){.form = LL_ANSWER_READING, .reading = reading});
    return LL_OK;
}

static ll_status add_roster(ll_answers *answers, ll_arena *arena, const ll_python_run *run, ll_question question)
{
    const json_t *said = ll_python_answer(run, ll_question_names[question], NULL);
    if (!json_object_get(said, "names"))
        return add_reading(answers, arena, run, (ll_reading){.question = question, .of = LL_OF_ANYTHING}, said);
    ll_status status = LL_OK;
    ll_roster roster = {.question = question,
                        .runtime = run->fact.digests,
                        .names = ll_field_strings(ll_fields_of(&status, said), arena, "names")};
    LL_PUSH(arena, *answers, (ll_answer){.form = LL_ANSWER_ROSTER, .roster = roster});
    return status;
}

/* Files say what is shipped, whether or not it can be imported. */
static void add_modules(ll_answers *answers, ll_arena *arena, const ll_python_run *run)
{
    ll_answer answer = {.form = LL_ANSWER_ROSTER,
                        .roster = {.question = LL_Q_MODULE_FILE_PRESENT, .runtime = run->fact.digests}};
    LL_EACH (file, run->installation.files) {
        if (!ll_starts_with(file->name, MODULES) || !ll_ends_with(file->name, ".py"))
            continue;
        const char *below = file->name + strlen(MODULES), *name = ll_copy(arena, below, strcspn(below, "/."));
        if (!ll_equal(name, "__init__") && !ll_strings_have(&answer.roster.names, name))
            LL_PUSH(arena, answer.roster.names, name);
    }
    bool listed = ll_digest_is_set(&run->installation.listing.id);
    if (!answer.roster.names.count)
        answer = (ll_answer){.form = LL_ANSWER_READING,
                             .reading = {.question = LL_Q_MODULE_FILE_PRESENT,
                                         .outcome = listed ? LL_BLIND : LL_NOT_RUN,
                                         .runtime = run->fact.digests,
                                         .of = LL_OF_ANYTHING,
                                         .detail = listed ? "there is no folder " MODULES : run->unfinished}};
    LL_PUSH(arena, *answers, answer);
}

static ll_status read_answers(ll_answers *out, ll_arena *arena, const ll_python_run *run,
                              const ll_runtime_request *request)
{
    static const char *const dense_formats[] = {"nvfp4", "fp8", "fp8-block"};
    *out = (ll_answers){0};
    LL_PUSH(arena, *out, identity_of(arena, run));
    LL_TRY(add_roster(out, arena, run, LL_Q_ARCHITECTURE_REGISTERED));
    add_modules(out, arena, run);
    LL_TRY(add_roster(out, arena, run, LL_Q_HANDLER_REGISTERED));
    for (size_t i = 0; i < LL_COUNT(dense_formats); i++)
        LL_TRY(add_reading(out, arena, run, (ll_reading){.question = LL_Q_DENSE_HELPER, .of = dense_formats[i]},
                           ll_python_answer(run, ll_question_names[LL_Q_DENSE_HELPER], dense_formats[i])));
    LL_EACH (wanted, request->wanted)
        LL_TRY(add_reading(out, arena, run, *wanted,
                           ll_python_answer(run, ll_question_names[wanted->question], wanted->of)));
    return ll_arena_status(arena);
}

ll_status ll_mint_runtime(ll_answers *out, ll_python_run *run, ll_mint *mint, const ll_runtime_request *request)
{
    json_t *questions = NULL;
    ll_digest output, listing;
    LL_TRY(encode_request(&questions, mint->arena, request));
    LL_TRY(ll_python_ask(run, mint->arena, &request->python, questions));
    LL_TRY(read_answers(out, mint->arena, run, request));
    LL_TRY(ll_mint_carrier(&output, mint, run->output));
    if (ll_digest_is_set(&run->installation.listing.id))
        LL_TRY(ll_mint_carrier(&listing, mint, run->installation.listing.bytes));
    LL_EACH (answer, *out) {
        answer->output = output;
        LL_TRY(ll_mint_record(NULL, mint, ll_answer_draft(mint->arena, answer)));
    }
    return LL_OK;
}
