#include "receipts/canonical.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXACT_LIMIT ((json_int_t)1 << 53)

static void write_string(ll_buffer *out, const char *text, size_t length)
{
    static const char escaped[] = "\"\\\b\t\n\f\r", letters[] = "\"\\btnfr";
    size_t plain = 0;
    ll_buffer_puts(out, "\"");
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= 0x20 && byte != '"' && byte != '\\')
            continue;
        const char *known = memchr(escaped, byte, sizeof escaped - 1);
        ll_buffer_add(out, text + plain, i - plain);
        if (known)
            ll_buffer_printf(out, "\\%c", letters[known - escaped]);
        else
            ll_buffer_printf(out, "\\u%04x", byte);
        plain = i + 1;
    }
    ll_buffer_add(out, text + plain, length - plain);
    ll_buffer_puts(out, "\"");
}

/* ECMAScript's form: the shortest digits that read back, with value = 0.DIGITS x 10^point. */
static void write_real(ll_buffer *out, double value)
{
    char printed[32], digits[24];
    for (int precision = 0; precision < 17; precision++) {
        snprintf(printed, sizeof printed, "%.*e", precision, fabs(value));
        if (strtod(printed, NULL) == fabs(value))
            break;
    }
    int count = 0;
    const char *at = printed;
    for (; *at != 'e'; at++)
        if (*at != '.')
            digits[count++] = *at;
    digits[count] = '\0';
    int point = (int)strtol(at + 1, NULL, 10) + 1;

    ll_buffer_puts(out, value < 0 ? "-" : "");
    if (count <= point && point <= 21)
        ll_buffer_printf(out, "%s%.*s", digits, point - count, "000000000000000000000");
    else if (point > 0 && point <= 21)
        ll_buffer_printf(out, "%.*s.%s", point, digits, digits + point);
    else if (point > -6 && point <= 0)
        ll_buffer_printf(out, "0.%.*s%s", -point, "000000", digits);
    else
        ll_buffer_printf(out, "%c%s%se%+d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
}

/* UTF-8 sorts as UTF-16 does, except that U+E000 to U+FFFF come after what needs surrogates. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xEE || byte == 0xEF ? byte + 0x100 : byte;
}

static int compare_names(const void *a, const void *b)
{
    const unsigned char *left = *(const unsigned char *const *)a, *right = *(const unsigned char *const *)b;
    for (; *left && *left == *right; left++)
        right++;
    return utf16_rank(*left) - utf16_rank(*right);
}

static ll_status write_value(ll_buffer *out, const json_t *value);

static ll_status write_object(ll_buffer *out, json_t *object)
{
    ll_strings names = {0};
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member))
        LL_PUSH(out->arena, names, json_object_iter_key(member));
    LL_SORT(names, compare_names);
    ll_buffer_puts(out, "{");
    LL_EACH (name, names) {
        ll_buffer_puts(out, name == names.items ? "" : ",");
        write_string(out, *name, strlen(*name));
        ll_buffer_puts(out, ":");
        LL_TRY(write_value(out, json_object_get(object, *name)));
    }
    ll_buffer_puts(out, "}");
    return LL_OK;
}

static ll_status write_value(ll_buffer *out, const json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return write_object(out, (json_t *)value);
    case JSON_ARRAY:
        ll_buffer_puts(out, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            ll_buffer_puts(out, i ? "," : "");
            LL_TRY(write_value(out, json_array_get(value, i)));
        }
        ll_buffer_puts(out, "]");
        break;
    case JSON_STRING:
        write_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        if (json_integer_value(value) > EXACT_LIMIT || json_integer_value(value) < -EXACT_LIMIT)
            return ll_fail(LL_EINVALID, "%lld is beyond 2^53; write it in quotes", json_integer_value(value));
        ll_buffer_printf(out, "%lld", json_integer_value(value));
        break;
    case JSON_REAL:
        write_real(out, json_real_value(value));
        break;
    default:
        ll_buffer_puts(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
    }
    return LL_OK;
}

ll_status ll_canonical(ll_span *out, ll_arena *arena, const json_t *value)
{
    ll_buffer text = {.arena = arena};
    LL_TRY(write_value(&text, value));
    *out = ll_buffer_span(&text);
    return ll_arena_status(arena);
}

ll_status ll_canonical_digest(ll_digest *out, ll_arena *arena, const json_t *value)
{
    ll_span text;
    LL_TRY(ll_canonical(&text, arena, value));
    return ll_digest_of(out, text);
}
