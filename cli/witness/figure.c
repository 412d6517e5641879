#include "cli/witness/figure.h"

#include "base/text.h"
#include "deploy/yaml.h"
#include "receipts/fields.h"

static ll_maybe field_bound(ll_fields fields, const char *key)
{
    const char *text = json_string_value(json_object_get(fields.object, key));
    ll_interval size = {0};
    if (!text || !ll_ends_with(text, "B") || !ll_fields_ok(fields))
        return ll_field_count(fields, key, LL_OPTIONAL);
    ll_fields_check(fields, key, ll_parse_reading(&size, text));
    return ll_some(size.low);
}

ll_status ll_expected_figure_read(ll_expected_figure *out, ll_arena *arena, const char *path, const json_t *value)
{
    ll_status status = LL_OK;
    ll_strings steps = ll_split(arena, path, ".");
    *out = (ll_expected_figure){.path = path, .value = json_is_object(value) ? NULL : value};
    if (!steps.count)
        return ll_fail(LL_EINVALID, "a figure is named by its path, as in screen.budget_bytes");
    if (ll_equal(steps.items[0], "forecast"))
        return ll_fail(LL_EINVALID, "the forecast field is an estimate, so a witness cannot depend on it");
    if (json_is_string(value)) {
        json_t *holder = NULL;
        LL_TRY(ll_json_keep(&holder, arena, json_pack("{sO}", "count", value)));
        out->count = ll_field_count(ll_fields_of(&status, holder), "count", LL_REQUIRED);
    }
    if (out->value)
        return LL_OK;
    ll_fields bounds = ll_fields_of(&status, value);
    ll_fields_allow(bounds, "at_least at_most");
    out->least = field_bound(bounds, "at_least");
    out->most = field_bound(bounds, "at_most");
    if (!out->least.known && !out->most.known)
        ll_fields_reject(bounds, "give a value, at_least or at_most");
    return status;
}

static const char *shown(ll_arena *arena, const json_t *value)
{
    const char *text = "?";
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return ll_count_text(arena, (uint64_t)json_integer_value(value));
    return ll_yaml_text(&text, arena, value) == LL_OK ? text : "?";
}

/* 12.1 is a number to YAML, though a capability is text to us. */
static bool is_same(ll_arena *arena, const ll_expected_figure *figure, const json_t *found)
{
    const json_t *wanted = figure->value;
    json_t *list = NULL;
    if (figure->count.known && json_is_integer(found))
        return figure->count.value == (uint64_t)json_integer_value(found);
    if (json_is_number(wanted) && json_is_string(found) &&
        ll_json_parse(&list, arena, ll_span_of(ll_format(arena, "[%s]", json_string_value(found)))) == LL_OK &&
        json_array_size(list) == 1)
        found = json_array_get(list, 0);
    if (json_is_number(wanted) && json_is_number(found) && (json_is_real(wanted) || json_is_real(found)))
        return json_number_value(wanted) == json_number_value(found);
    return json_equal(wanted, found);
}

static bool is_within(const ll_expected_figure *figure, const json_t *found)
{
    uint64_t value = (uint64_t)json_integer_value(found);
    return json_is_integer(found) && value >= ll_or(figure->least, 0) && value <= ll_or(figure->most, UINT64_MAX);
}

static const char *wanted_text(ll_arena *arena, const ll_expected_figure *figure)
{
    const char *least = ll_count_text(arena, figure->least.value), *most = ll_count_text(arena, figure->most.value);
    if (figure->value)
        return figure->count.known ? ll_count_text(arena, figure->count.value) : shown(arena, figure->value);
    if (figure->least.known && figure->most.known)
        return ll_format(arena, "from %s to %s", least, most);
    return figure->least.known ? ll_format(arena, "at least %s", least) : ll_format(arena, "at most %s", most);
}

static const char *dead_end(ll_arena *arena, const json_t *at, const char *walked, const char *step)
{
    ll_strings keys = {0};
    for (void *member = json_object_iter((json_t *)at); member; member = json_object_iter_next((json_t *)at, member))
        LL_PUSH(arena, keys, json_object_iter_key(member));
    if (json_is_object(at))
        return ll_format(arena, "%s has no '%s', only: %s", walked, step, ll_join(arena, &keys, " "));
    return json_is_array(at)
               ? ll_format(arena, "%s has %s, counted from 0", walked, ll_plural(arena, json_array_size(at), "item"))
               : ll_format(arena, "%s is %s", walked, shown(arena, at));
}

const char *ll_expected_figure_departure(ll_arena *arena, const ll_expected_figure *figure, const json_t *row)
{
    ll_strings steps = ll_split(arena, figure->path, ".");
    const json_t *found = row;
    for (size_t i = 0; i < steps.count; i++) {
        uint64_t position = 0;
        const json_t *next = json_is_array(found) && ll_parse_count(&position, steps.items[i]) == LL_OK
                                 ? json_array_get(found, position)
                                 : json_object_get(found, steps.items[i]);
        if (!next)
            return ll_format(arena, "expected %s, but %s", wanted_text(arena, figure),
                             dead_end(arena, found,
                                      i ? ll_join(arena, &(ll_strings){steps.items, i, 0}, ".") : "the result",
                                      steps.items[i]));
        found = next;
    }
    if (figure->value ? is_same(arena, figure, found) : is_within(figure, found))
        return NULL;
    return ll_format(arena, "expected %s, found %.200s", wanted_text(arena, figure), shown(arena, found));
}
