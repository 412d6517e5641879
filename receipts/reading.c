#include "receipts/reading.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "receipts/host.h"

const char *const ll_question_names[LL_QUESTION_COUNT] = {
    "checkpoint-census", "placement",           "architecture-registered", "config-accepted", "expert-kernel-path",
    "engine-serves",     "module-file-present", "handler-registered",      "dense-helper",    "library-loads",
    "dense-kernel",      "format-executes",     "loader-accepts",          "engine-loads"};

static const char *const outcome_names[] = {"ungrounded", "not-run", "no-lane", "yes", "no"};

const char *ll_outcome_name(ll_outcome outcome)
{
    return outcome_names[outcome];
}

bool ll_question_is_per_device(ll_question question)
{
    return question == LL_Q_EXPERT_KERNEL_PATH || question == LL_Q_DENSE_HELPER || question == LL_Q_ENGINE_SERVES ||
           question == LL_Q_LIBRARY_LOADS || question == LL_Q_DENSE_KERNEL || question == LL_Q_FORMAT_EXECUTES;
}

json_t *ll_reading_encode(ll_arena *arena, const ll_reading *reading)
{
    return json_pack("{ss ss ss ss* ss* sb so* so*}", "question", ll_question_names[reading->question], "answer",
                     ll_outcome_name(reading->outcome), "of", reading->of, "vendor", reading->vendor, "capability",
                     reading->capability ? ll_capability_text(arena, reading->capability) : NULL, "fallback",
                     reading->fallback, "detail", ll_json_text(reading->detail), "scope",
                     ll_json_digest(&reading->scope));
}

/* YAML reads a bare yes or no as a boolean. */
ll_outcome ll_field_outcome(ll_fields fields)
{
    const json_t *answer = json_object_get(fields.object, "answer");
    if (json_is_boolean(answer))
        return json_is_true(answer) ? LL_YES : LL_NO;
    return (ll_outcome)ll_field_choice(fields, "answer", LL_REQUIRED, outcome_names, LL_COUNT(outcome_names));
}

ll_reading ll_field_reading(ll_fields fields)
{
    ll_reading reading = {0};
    reading.question =
        (ll_question)ll_field_choice(fields, "question", LL_REQUIRED, ll_question_names, LL_QUESTION_COUNT);
    if (reading.question == LL_Q_CHECKPOINT_CENSUS || reading.question == LL_Q_PLACEMENT ||
        reading.question == LL_Q_DENSE_KERNEL || reading.question == LL_Q_FORMAT_EXECUTES ||
        reading.question == LL_Q_LOADER_ACCEPTS || reading.question == LL_Q_ENGINE_LOADS)
        ll_fields_reject(fields, "%s is not a question that a reading can answer", ll_question_names[reading.question]);
    reading.outcome = ll_field_outcome(fields);
    reading.runtime = ll_field_runtime_digests(fields);
    reading.of = ll_field_text(fields, "of", LL_REQUIRED);
    ll_need device =
        ll_question_is_per_device(reading.question) && reading.outcome >= LL_YES ? LL_REQUIRED : LL_OPTIONAL;
    reading.vendor = ll_field_text(fields, "vendor", device);
    reading.capability =
        ll_field_capability(fields, "capability", ll_equal(reading.vendor, LL_VENDOR_CPU) ? LL_OPTIONAL : device);
    reading.fallback = ll_field_flag(fields, "fallback");
    reading.detail = ll_field_text(fields, "detail", LL_OPTIONAL);
    return reading;
}
