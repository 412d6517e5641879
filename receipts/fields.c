#include "receipts/fields.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

ll_fields ll_fields_of(ll_status *status, const json_t *object)
{
    ll_fields fields = {.object = object};
    fields.status = status;
    if (!json_is_object(object))
        ll_fields_reject(fields, "expected a mapping of keys to values");
    return fields;
}

bool ll_fields_ok(ll_fields fields)
{
    return *fields.status == LL_OK;
}

void ll_fields_reject(ll_fields fields, const char *format, ...)
{
    if (!ll_fields_ok(fields))
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    *fields.status = ll_fail(LL_EINVALID, "%s", text);
}

void ll_fields_check(ll_fields fields, const char *key, ll_status result)
{
    if (result != LL_OK)
        ll_fields_reject(fields, "%s: %s", key, ll_error());
}

static bool is_listed(const char *keys, const char *key)
{
    for (size_t length = 0; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        if (length == strlen(key) && memcmp(keys, key, length) == 0)
            return true;
    }
    return false;
}

void ll_fields_allow(ll_fields fields, const char *keys)
{
    json_t *object = (json_t *)fields.object;
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member))
        if (!is_listed(keys, json_object_iter_key(member)))
            ll_fields_reject(fields, "unknown key '%s'; the keys here are: %s", json_object_iter_key(member), keys);
}

static json_t *member(ll_fields fields, const char *key, ll_need need)
{
    json_t *value = ll_fields_ok(fields) ? json_object_get(fields.object, key) : NULL;
    if (value && !json_is_null(value))
        return value;
    if (need == LL_REQUIRED)
        ll_fields_reject(fields, "'%s' is missing", key);
    return NULL;
}

static json_t *typed(ll_fields fields, const char *key, ll_need need, json_type type, const char *expected)
{
    json_t *value = member(fields, key, need);
    if (!value || json_typeof(value) == type)
        return value;
    ll_fields_reject(fields, "'%s' must be %s", key, expected);
    return NULL;
}

const char *ll_field_text(ll_fields fields, const char *key, ll_need need)
{
    const char *text = json_string_value(typed(fields, key, need, JSON_STRING, "text"));
    return text || need == LL_OPTIONAL ? text : "";
}

/* Only groups of three, so that a decimal comma is never read as a larger number. */
static ll_status parse_grouped(uint64_t *out, const char *text)
{
    char digits[32];
    size_t length = strlen(text), size = 0;
    for (size_t i = 0; i < length && length < sizeof digits; i++)
        if (i == 0 || (length - i) % 4 != 0 || !strchr(",_", text[i]))
            digits[size++] = text[i];
    digits[size] = '\0';
    return ll_parse_count(out, digits) == LL_OK ? LL_OK : ll_parse_count(out, text);
}

ll_maybe ll_field_count(ll_fields fields, const char *key, ll_need need)
{
    const json_t *value = member(fields, key, need);
    uint64_t count = 0;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        count = (uint64_t)json_integer_value(value);
    else if (json_is_string(value))
        ll_fields_check(fields, key, parse_grouped(&count, json_string_value(value)));
    else if (value)
        ll_fields_reject(fields, "'%s' must be a whole number of zero or more", key);
    return (ll_maybe){value && ll_fields_ok(fields), count};
}

bool ll_field_flag(ll_fields fields, const char *key)
{
    const json_t *value = member(fields, key, LL_OPTIONAL);
    if (value && !json_is_boolean(value))
        ll_fields_reject(fields, "'%s' must be true or false", key);
    return json_is_true(value);
}

ll_digest ll_field_digest(ll_fields fields, const char *key, ll_need need)
{
    ll_digest digest = {{0}};
    const char *text = ll_field_text(fields, key, need);
    if (text && ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_digest_parse(&digest, text));
    return digest;
}

ll_time ll_field_time(ll_fields fields, const char *key, ll_need need)
{
    ll_time moment = 0;
    const char *text = ll_field_text(fields, key, need);
    if (text && ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_time_parse(&moment, text));
    return moment;
}

size_t ll_field_choice(ll_fields fields, const char *key, ll_need need, const char *const *names, size_t count)
{
    size_t index = 0;
    const char *text = ll_field_text(fields, key, need);
    if (text && ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_name_index(&index, names, count, text, "value"));
    return index;
}

ll_fields ll_field_object(ll_fields fields, const char *key, ll_need need)
{
    return (ll_fields){typed(fields, key, need, JSON_OBJECT, "a mapping of keys to values"), fields.status};
}

json_t *ll_field_array(ll_fields fields, const char *key, ll_need need)
{
    return typed(fields, key, need, JSON_ARRAY, "a list");
}

ll_strings ll_field_strings(ll_fields fields, ll_arena *arena, const char *key)
{
    ll_strings list = {0};
    const json_t *array = ll_field_array(fields, key, LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text)
            LL_PUSH(arena, list, text);
        else
            ll_fields_reject(fields, "item %zu of '%s' must be text", i + 1, key);
    }
    return list;
}
