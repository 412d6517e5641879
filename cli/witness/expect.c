#include "cli/witness/expect.h"

#include "base/text.h"
#include "cli/views/verdict.h"
#include "cli/witness/figure.h"

typedef enum {
    CAUSES,
    WARNINGS,
    UNMODELED,
    OBLIGATIONS,
    CODE_LISTS
} code_list;

enum {
    STANDINGS = LL_REFUSED_STRUCTURALLY + 1,
    CAUSE_CODES = LL_CHECKPOINT_DAMAGED + 1,
    ANSWERS = LL_ANSWER_CONFLICT + 1
};

static const char *const list_keys[CODE_LISTS] = {"causes", "warnings", "unmodeled", "obligations"};

typedef struct {
    ll_question question;
    ll_conclusion answer;
    const char *strength; /* or NULL */
} expected_answer;

struct ll_expectation {
    ll_strings standings; /* any of them; or empty */
    bool stated[CODE_LISTS];
    ll_strings codes[CODE_LISTS]; /* these and no others */
    LL_LIST(expected_answer) answers;
    LL_LIST(ll_expected_figure) figures;
};

void ll_miss_add(ll_misses *misses, ll_arena *arena, const char *what, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_miss miss = {what, ll_vformat(arena, format, arguments)};
    va_end(arguments);
    LL_PUSH(arena, *misses, miss);
}

static void add_once(ll_strings *list, ll_arena *arena, const char *text)
{
    if (!ll_strings_have(list, text))
        LL_PUSH(arena, *list, text);
}

/* One name, or a list of them. `known` may be NULL. */
static ll_status read_names(ll_strings *out, ll_arena *arena, const json_t *value, const char *const *known,
                            size_t count)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *name = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (!name)
            return ll_fail(LL_EINVALID, "expected a name or a list of names; [] is none");
        LL_TRY(known ? ll_name_index(&(size_t){0}, known, count, name, "name") : LL_OK);
        add_once(out, arena, name);
    }
    return LL_OK;
}

static ll_status read_standings(ll_expectation *out, ll_arena *arena, const json_t *value)
{
    const char *names[STANDINGS];
    for (size_t i = 0; i < STANDINGS; i++)
        names[i] = ll_standing_name((ll_standing)i);
    LL_TRY(read_names(&out->standings, arena, value, names, STANDINGS));
    if (!out->standings.count || out->standings.count == STANDINGS)
        return ll_fail(LL_EINVALID, "name some of the verdicts, but not all: that could not fail");
    return LL_OK;
}

static ll_status read_codes(ll_expectation *out, ll_arena *arena, const json_t *value, code_list which)
{
    const char *causes[CAUSE_CODES];
    for (size_t i = 0; i < CAUSE_CODES; i++)
        causes[i] = ll_cause_name((ll_cause_code)i);
    out->stated[which] = true;
    return read_names(&out->codes[which], arena, value, which == CAUSES ? causes : NULL, CAUSE_CODES);
}

static ll_status read_answer(ll_expectation *out, ll_arena *arena, const char *question, const json_t *value)
{
    ll_status status = LL_OK;
    const char *names[ANSWERS], *strength = NULL;
    size_t asked = 0, answer = 0;
    for (size_t i = 0; i < ANSWERS; i++)
        names[i] = ll_answer_name((ll_conclusion)i);
    if (json_is_object(value)) {
        ll_fields fields = ll_fields_of(&status, value);
        ll_fields_allow(fields, "answer strength");
        strength = ll_field_text(fields, "strength", LL_OPTIONAL);
        value = json_object_get(value, "answer");
    }
    LL_TRY(status);
    /* A YAML 1.1 tool that rewrites the file turns yes and no into booleans. */
    const char *text =
        json_is_boolean(value) ? names[json_is_true(value) ? LL_ANSWER_YES : LL_ANSWER_NO] : json_string_value(value);
    LL_TRY(ll_name_index(&asked, ll_question_names, LL_QUESTION_COUNT, question, "question"));
    LL_TRY(ll_name_index(&answer, names, ANSWERS, text ? text : "", "answer"));
    LL_PUSH(arena, out->answers, (expected_answer){(ll_question)asked, (ll_conclusion)answer, strength});
    return LL_OK;
}

static ll_status read_members(ll_expectation *out, ll_arena *arena, json_t *answers, json_t *figures)
{
    const char *key = NULL;
    json_t *value = NULL;
    if ((answers && !json_object_size(answers)) || (figures && !json_object_size(figures)))
        return ll_fail(LL_EINVALID, "'%s' must be a mapping with at least one entry",
                       answers && !json_object_size(answers) ? "answers" : "figures");
    json_object_foreach (answers, key, value)
        LL_TRY_IN(read_answer(out, arena, key, value), "answers: %s", key);
    json_object_foreach (figures, key, value) {
        ll_expected_figure figure;
        LL_TRY_IN(ll_expected_figure_read(&figure, arena, key, value), "figures: %s", key);
        LL_PUSH(arena, out->figures, figure);
    }
    return LL_OK;
}

ll_status ll_expectation_read(const ll_expectation **out, ll_arena *arena, const json_t *mapping)
{
    ll_expectation *expected = ll_arena_alloc(arena, 1, sizeof *expected);
    if (!expected)
        return ll_fail_memory();
    if (json_string_length(mapping)) {
        *out = expected;
        return read_standings(expected, arena, mapping);
    }
    if (!json_object_size(mapping))
        return ll_fail(LL_EINVALID, "it expects nothing, so it could not fail; give some of: " LL_EXPECT_KEYS);
    if (json_object_get(mapping, "standing"))
        LL_TRY_IN(read_standings(expected, arena, json_object_get(mapping, "standing")), "standing");
    for (size_t i = 0; i < CODE_LISTS; i++)
        if (json_object_get(mapping, list_keys[i]))
            LL_TRY_IN(read_codes(expected, arena, json_object_get(mapping, list_keys[i]), (code_list)i), "%s",
                      list_keys[i]);
    *out = expected;
    return read_members(expected, arena, json_object_get(mapping, "answers"), json_object_get(mapping, "figures"));
}

/* Each code of a row's list, with its text. */
static ll_settings codes_of(ll_arena *arena, const ll_row *row, code_list which)
{
    ll_settings found = {0};
    if (which == CAUSES)
        LL_EACH (cause, row->causes)
            LL_PUSH(arena, found, (ll_setting){ll_cause_name(cause->code), cause->text});
    if (which == WARNINGS)
        LL_EACH (warning, row->warnings)
            LL_PUSH(arena, found, (ll_setting){ll_warning_name(warning->code), warning->text});
    if (which == UNMODELED)
        LL_EACH (gap, row->gaps)
            LL_PUSH(arena, found, (ll_setting){gap->what, gap->text});
    if (which == OBLIGATIONS)
        LL_EACH (owed, row->obligations)
            LL_PUSH(arena, found, (ll_setting){owed->code, owed->text});
    return found;
}

static void check_codes(ll_misses *misses, ll_arena *arena, const ll_strings *wanted, const ll_row *row,
                        code_list which)
{
    ll_settings found = codes_of(arena, row, which);
    ll_strings seen = {0};
    LL_EACH (entry, found) {
        if (!ll_strings_have(wanted, entry->name) && !ll_strings_have(&seen, entry->name))
            ll_miss_add(misses, arena, list_keys[which], "did not expect %s: %s", entry->name, entry->value);
        add_once(&seen, arena, entry->name);
    }
    LL_EACH (code, *wanted)
        if (!ll_strings_have(&seen, *code))
            ll_miss_add(misses, arena, list_keys[which], "expected %s, found %s", *code,
                        seen.count ? ll_join(arena, &seen, ", ") : "none");
}

/* Why a row has its standing, in a sentence; or NULL. */
static const char *reason_for(ll_arena *arena, const ll_row *row)
{
    if (row->causes.count)
        return row->causes.items[0].text;
    LL_EACH (finding, row->findings)
        if (ll_finding_rules_out(finding))
            return ll_format(arena, "%s was measured as no.", ll_question_names[finding->question]);
    if (row->gaps.count)
        return row->gaps.items[0].text;
    LL_EACH (owed, row->obligations)
        return ll_format(arena, "Still needed: %s", owed->text);
    return NULL;
}

static void check_standing(ll_misses *misses, ll_arena *arena, const ll_expectation *expected, const ll_row *row)
{
    const char *found = ll_standing_name(row->standing);
    if (!ll_strings_have(&expected->standings, found)) {
        const char *reason = reason_for(arena, row);
        ll_miss_add(misses, arena, "standing", "expected %s, found %s%s%s",
                    ll_join(arena, &expected->standings, " or "), found, reason ? ". " : "", reason ? reason : "");
    }
}

/* An image that only claims its release cannot be refused, and a row with no record has no causes either. */
static void check_unsaid(ll_misses *misses, ll_arena *arena, const ll_expectation *expected, const ll_row *row)
{
    bool unrefused = row->standing == LL_CALIBRATION_REQUIRED || row->standing == LL_MODELING_REQUIRED;
    bool relied_on = expected->standings.count ? ll_strings_have(&expected->standings, ll_standing_name(row->standing))
                                               : expected->stated[CAUSES];
    if (unrefused && relied_on && !expected->stated[WARNINGS])
        LL_EACH (warning, row->warnings)
            if (warning->would_refuse)
                ll_miss_add(misses, arena, "warnings", "%s would refuse it, and is not expected: %s",
                            ll_warning_name(warning->code), warning->text);
    if (row->standing == LL_MODELING_REQUIRED && !expected->standings.count && !expected->stated[UNMODELED])
        ll_miss_add(misses, arena, "standing", "modeling-required is not expected. %s", reason_for(arena, row));
}

/* A question may be asked of several things, as of each library, and then each must have the answer. */
static void check_answer(ll_misses *misses, ll_arena *arena, const expected_answer *wanted, const ll_row *row)
{
    const char *what = ll_format(arena, "answers.%s", ll_question_names[wanted->question]);
    bool asked = false;
    LL_EACH (finding, row->findings) {
        const char *strength = ll_strength_name(finding->strength);
        if (finding->question != wanted->question)
            continue;
        asked = true;
        if (finding->answer != wanted->answer)
            ll_miss_add(misses, arena, what, "expected %s, found %s%s%s", ll_answer_name(wanted->answer),
                        ll_answer_name(finding->answer), finding->detail ? ": " : "",
                        finding->detail ? finding->detail : "");
        else if (wanted->strength && !ll_equal(wanted->strength, strength))
            ll_miss_add(misses, arena, what, "expected the strength %s, found %s", wanted->strength,
                        strength ? strength : "none");
    }
    if (!asked)
        ll_miss_add(misses, arena, what, "expected %s, but that question does not apply to this deployment",
                    ll_answer_name(wanted->answer));
}

static json_t *row_json(ll_arena *arena, const ll_row *row)
{
    const ll_forecast none = {0};
    return ll_row_json(arena, row, &none, ll_outlook_of(arena, row, &none));
}

ll_status ll_row_figures(json_t **out, ll_arena *arena, const ll_row *row)
{
    return ll_json_keep(out, arena, row_json(arena, row));
}

/* The JSON is released at once: kept for a thousand rows, it costs more than folding them. */
static ll_status check_figures(ll_misses *misses, ll_arena *arena, const ll_expectation *expected, const ll_row *row)
{
    json_t *figures = row_json(arena, row);
    if (!figures)
        return ll_fail_memory();
    LL_EACH (figure, expected->figures) {
        const char *departure = ll_expected_figure_departure(arena, figure, figures);
        if (departure)
            ll_miss_add(misses, arena, ll_format(arena, "figures.%s", figure->path), "%s", departure);
    }
    json_decref(figures);
    return ll_arena_status(arena);
}

ll_status ll_expectation_check(ll_misses *misses, ll_arena *arena, const ll_expectation *expected, const ll_row *row)
{
    if (expected->standings.count)
        check_standing(misses, arena, expected, row);
    check_unsaid(misses, arena, expected, row);
    for (size_t i = 0; i < CODE_LISTS; i++)
        if (expected->stated[i])
            check_codes(misses, arena, &expected->codes[i], row, (code_list)i);
    LL_EACH (answer, expected->answers)
        check_answer(misses, arena, answer, row);
    return expected->figures.count ? check_figures(misses, arena, expected, row) : ll_arena_status(arena);
}
