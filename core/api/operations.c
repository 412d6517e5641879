#include "core/api/operations.h"

#include "core/census.h"
#include "core/judging.h"
#include "core/planning.h"
#include "deploy/engine_flags.h"

#define OVERRIDE_KEYS "model on runtime assume driver as trust_tags flags command env at"

const char *ll_field_given(ll_fields fields, const char *key)
{
    const char *text = ll_field_text(fields, key, LL_OPTIONAL);
    if (text && !*text)
        ll_fields_reject(fields, "'%s' is empty", key);
    return text;
}

static const char *text_of(ll_fields fields, const char *key, const json_t *value)
{
    if (!json_is_string(value))
        ll_fields_reject(fields, "each value in '%s' must be text", key);
    return json_is_string(value) ? json_string_value(value) : "";
}

ll_strings ll_field_assignments(ll_fields fields, ll_arena *arena, const char *key)
{
    ll_strings assignments = {0};
    const char *name = NULL;
    json_t *value = NULL, *object = (json_t *)ll_field_object(fields, key, LL_OPTIONAL).object;
    json_object_foreach (object, name, value)
        LL_PUSH(arena, assignments, ll_format(arena, "%s=%s", name, text_of(fields, key, value)));
    return assignments;
}

static ll_strings field_words(ll_fields fields, ll_arena *arena, const char *key)
{
    ll_strings words = {0};
    const json_t *list = ll_field_array(fields, key, LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(list); i++)
        LL_PUSH(arena, words, text_of(fields, key, json_array_get(list, i)));
    return words;
}

static ll_overrides field_overrides(ll_fields fields, ll_arena *arena)
{
    ll_overrides given = {.model = ll_field_given(fields, "model"),
                          .on = ll_field_given(fields, "on"),
                          .runtime = ll_field_given(fields, "runtime"),
                          .assume = ll_field_given(fields, "assume"),
                          .driver = ll_field_given(fields, "driver"),
                          .as = ll_field_given(fields, "as"),
                          .trust_tags = ll_field_flag(fields, "trust_tags"),
                          .command = field_words(fields, arena, "command"),
                          .env = ll_field_assignments(fields, arena, "env"),
                          .mounts = ll_field_assignments(fields, arena, "mounts")};
    ll_strings words = field_words(fields, arena, "flags");
    for (size_t at = 0; at < words.count && ll_fields_ok(fields); at++)
        if (words.items[at][0] == '-')
            ll_fields_check(fields, "flags", ll_engine_flag_take(&given.flags, arena, &words, &at, LL_KNOWN_FLAGS));
        else
            ll_fields_reject(fields, "'%s' in 'flags' is neither a flag nor a flag's value", words.items[at]);
    return given;
}

ll_status ll_operation_check(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                             const json_t *request)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, request);
    ll_fields_allow(fields, OVERRIDE_KEYS " mounts files texts fail_on");
    ll_check_request asked = {field_overrides(fields, arena), field_words(fields, arena, "files"),
                              .at = ll_field_given(fields, "at"), .session = *options};
    size_t fail_on = ll_field_choice(fields, "fail_on", LL_OPTIONAL, ll_fail_on_names, LL_COUNT(ll_fail_on_names));
    const char *name = NULL;
    json_t *text = NULL, *texts = (json_t *)ll_field_object(fields, "texts", LL_OPTIONAL).object;
    ll_judging job;
    json_object_foreach (texts, name, text)
        LL_PUSH(arena, asked.texts,
                (ll_named_file){.path = name, .content = ll_span_of(text_of(fields, "texts", text))});
    if (ll_strings_have(&asked.paths, "-"))
        ll_fields_reject(fields, "the library does not read standard input; give its content in 'texts'");
    if (status != LL_OK)
        return LL_EUSAGE;
    LL_TRY(ll_judging_read(&job, arena, &asked));
    if (ll_judging_row_count(&job)) {
        LL_TRY(ll_judging_resolve(&job));
        LL_TRY(ll_judging_fold(&job));
    }
    LL_TRY(ll_judging_gate(&out->exit_code, &job, (ll_fail_on)fail_on));
    return ll_judging_json(&out->result, &job);
}

/* 0 where it is absent. */
static uint64_t field_positive(ll_fields fields, const char *key, uint64_t most)
{
    ll_maybe count = ll_field_count(fields, key, LL_OPTIONAL);
    if (count.known && (!count.value || count.value > most))
        ll_fields_reject(fields, "'%s' takes a whole number from 1 to %ju", key, (uintmax_t)most);
    return count.value;
}

ll_status ll_operation_plan(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                            const json_t *request)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, request);
    ll_fields_allow(fields, OVERRIDE_KEYS " concurrency devices_per_host max_devices prices");
    const json_t *prices = json_object_get(request, "prices");
    ll_plan_request asked = {field_overrides(fields, arena),
                             field_positive(fields, "concurrency", UINT32_MAX),
                             field_positive(fields, "devices_per_host", LL_MOST_PLANNED_DEVICES),
                             field_positive(fields, "max_devices", LL_MOST_PLANNED_DEVICES),
                             ll_field_given(fields, "at"),
                             *options,
                             json_is_object(prices) ? NULL : ll_field_given(fields, "prices"),
                             json_is_object(prices) ? prices : NULL};
    if (ll_equal(asked.prices_path, "-"))
        ll_fields_reject(fields, "the library does not read standard input; give 'prices' as an object");
    ll_planning job;
    if (status != LL_OK)
        return LL_EUSAGE;
    LL_TRY(ll_planning_run(&job, &out->exit_code, arena, &asked));
    return ll_json_keep(&out->result, arena, ll_plans_json(arena, &job.plans));
}

ll_status ll_operation_census(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                              const json_t *request)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, request);
    ll_fields_allow(fields, "model revision as");
    const char *model = ll_field_text(fields, "model", LL_REQUIRED), *revision = ll_field_given(fields, "revision");
    const char *as = ll_field_given(fields, "as");
    ll_session session;
    ll_census_view view;
    if (status != LL_OK)
        return LL_EUSAGE;
    LL_TRY(ll_session_open(&session, arena, options));
    LL_TRY(ll_census_run(&view, &out->exit_code, &session, model, revision, as));
    return ll_json_keep(&out->result, arena, ll_census_json(arena, &view));
}
