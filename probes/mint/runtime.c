#include "probes/mint/runtime.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/runtime/container.h"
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

/* A mount's path alone does not show that it holds the code, as with an editable install under /app. */
static void unlink_mounted_image(ll_python_run *run, ll_arena *arena, const ll_strings *words)
{
    ll_container_command command = ll_container_parse(arena, words);
    const char *packages[] = {run->package, run->torch}, *mount = NULL;
    for (size_t i = 0; i < LL_COUNT(packages) && !mount && !command.overlay; i++)
        mount = packages[i] ? ll_container_mount_at(&command, ll_path_folder(arena, packages[i])) : NULL;
    if (!mount)
        return;
    run->fact = (ll_runtime_fact){0};
    ll_installation_describe(&run->fact, &run->installation);
    run->fact.commit = ll_version_commit(arena, run->fact.version);
    LL_PUSH(
        arena, run->notes,
        ll_format(arena,
                  "%s is mounted where its code is, so the results apply to the installed files, and not to the image",
                  mount));
}

ll_status ll_runtime_ask(ll_python_run *out, ll_arena *arena, const ll_runtime_request *request)
{
    json_t *questions = NULL;
    LL_TRY(encode_request(&questions, arena, request));
    LL_TRY(ll_python_ask(out, arena, &request->python, questions));
    unlink_mounted_image(out, arena, &request->python.command);
    return ll_arena_status(arena);
}

ll_strings ll_runtime_variables(ll_arena *arena, const ll_python_run *run)
{
    ll_strings variables = {0};
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (json_object_get(ll_python_answer(run, "environment", NULL), "variables"), name, value)
        if (*name && json_is_string(value))
            LL_PUSH(arena, variables, ll_format(arena, "%s=%s", name, json_string_value(value)));
    return variables;
}

/* vLLM logs it and goes on without what the plug-in registers. On a host with a driver it may load. */
static bool lost_a_plugin(const ll_python_run *run)
{
    return strstr(run->output.data, "Failed to load plugin") != NULL;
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
    if (reading.outcome == LL_NO && !ll_question_is_per_device(reading.question) && lost_a_plugin(run)) {
        reading.fallback = true;
        reading.detail = ll_format(arena, "%s; a plug-in failed to load", reading.detail ? reading.detail : "refused");
    }
    if (reading.detail)
        LL_TRY(ll_redact(&reading.detail, arena, ll_span_of(reading.detail)));
    LL_PUSH(arena, *answers, (ll_answer){.form = LL_ANSWER_READING, .reading = reading});
    return LL_OK;
}

static ll_status add_roster(ll_answers *answers, ll_arena *arena, const ll_python_run *run, ll_question question,
                            bool limits_plugins)
{
    const json_t *said = ll_python_answer(run, ll_question_names[question], NULL);
    if (!json_object_get(said, "names"))
        return add_reading(answers, arena, run, (ll_reading){.question = question, .of = LL_OF_ANYTHING}, said);
    if (limits_plugins || lost_a_plugin(run)) { /* a list holds for every later subject, so it is whole or not kept */
        ll_reading partial = {.question = question,
                              .outcome = LL_NOT_RUN,
                              .runtime = run->fact.digests,
                              .of = LL_OF_ANYTHING,
                              .detail = limits_plugins ? "VLLM_PLUGINS is set, so the list may not be whole"
                                                       : "a plug-in failed to load, so the list may not be whole"};
        LL_PUSH(arena, *answers, (ll_answer){.form = LL_ANSWER_READING, .reading = partial});
        return LL_OK;
    }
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
    LL_TRY(add_roster(out, arena, run, LL_Q_ARCHITECTURE_REGISTERED, request->limits_plugins));
    add_modules(out, arena, run);
    LL_TRY(add_roster(out, arena, run, LL_Q_HANDLER_REGISTERED, request->limits_plugins));
    for (size_t i = 0; i < LL_COUNT(dense_formats); i++)
        LL_TRY(add_reading(out, arena, run, (ll_reading){.question = LL_Q_DENSE_HELPER, .of = dense_formats[i]},
                           ll_python_answer(run, ll_question_names[LL_Q_DENSE_HELPER], dense_formats[i])));
    LL_EACH (wanted, request->wanted)
        LL_TRY(add_reading(out, arena, run, *wanted,
                           ll_python_answer(run, ll_question_names[wanted->question], wanted->of)));
    return ll_arena_status(arena);
}

ll_status ll_mint_runtime(ll_answers *out, ll_mint *mint, const ll_python_run *run, const ll_runtime_request *request)
{
    ll_digest output, listing;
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
