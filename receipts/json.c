#include "receipts/json.h"

#include "base/budget.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_VALUES = 4000000 /* Jansson takes up to 80 times the size of their text */
};

#if JANSSON_VERSION_HEX < 0x020e00
/* Jansson takes NULL for a key that is absent and cannot be set. */
static char *copy_key(const char *key, size_t length)
{
    return memchr(key, '\0', length) ? NULL : strndup(key, length);
}

json_t *json_object_getn(const json_t *object, const char *key, size_t length)
{
    char *copy = copy_key(key, length);
    json_t *value = json_object_get(object, copy);
    free(copy);
    return value;
}

int json_object_setn_new(json_t *object, const char *key, size_t length, json_t *value)
{
    char *copy = copy_key(key, length);
    int result = json_object_set_new(object, copy, value);
    free(copy);
    return result;
}

int json_object_setn_new_nocheck(json_t *object, const char *key, size_t length, json_t *value)
{
    char *copy = copy_key(key, length);
    int result = json_object_set_new_nocheck(object, copy, value);
    free(copy);
    return result;
}
#endif

static void release_value(void *value)
{
    json_decref(value);
}

ll_status ll_json_keep(json_t **out, ll_arena *arena, json_t *value)
{
    if (!value)
        return ll_fail(LL_ERROR, "cannot build JSON: out of memory, or text that is not UTF-8");
    LL_TRY(ll_arena_adopt(arena, value, release_value));
    *out = value;
    return ll_arena_status(arena);
}

/* The length of the string, word or other character at the start of `text`. */
static size_t token_length(const char *text, size_t left)
{
    size_t length = 1;
    if (text[0] == '"') {
        while (length < left && text[length] != '"')
            length += text[length] == '\\' ? 2 : 1;
        return ll_min(length + 1, left);
    }
    while (isalnum((unsigned char)text[0]) && length < left &&
           (isalnum((unsigned char)text[length]) || text[length] == '.'))
        length++;
    return length;
}

ll_status ll_json_require_within(ll_span text, size_t most_values, size_t deepest)
{
    size_t values = 1, depth = 0;
    for (size_t at = 0; at < text.size && values <= most_values && depth <= deepest;) {
        char c = text.data[at];
        bool opens = c == '[' || c == '{';
        values += opens || c == ',';
        depth += opens;
        depth -= depth && (c == ']' || c == '}');
        at += c == '"' ? token_length(text.data + at, text.size - at) : 1;
    }
    LL_TRY(ll_require_at_most(depth, deepest, "levels of nesting"));
    return ll_require_at_most(values, most_values, "values");
}

static ll_status parse(json_t **out, ll_arena *arena, ll_span text, size_t flags)
{
    json_error_t error;
    LL_TRY(text.size > MOST_VALUES ? ll_json_require_within(text, MOST_VALUES, JSON_PARSER_MAX_DEPTH) : LL_OK);
    json_t *value = json_loadb(text.data, text.size, flags, &error);
    if (!value)
        return ll_fail(LL_EINVALID, "not valid JSON at line %d, column %d: %s", error.line, error.column, error.text);
    return ll_json_keep(out, arena, value);
}

ll_status ll_json_parse(json_t **out, ll_arena *arena, ll_span text)
{
    return parse(out, arena, text, JSON_REJECT_DUPLICATES);
}

static bool is_word(ll_span token, const char *word)
{
    return token.size == strlen(word) && memcmp(token.data, word, token.size) == 0;
}

static bool is_huge_integer(ll_span token)
{
    size_t digits = 0;
    while (digits < token.size && isdigit((unsigned char)token.data[digits]))
        digits++;
    return digits == token.size && digits > 18;
}

ll_status ll_json_parse_python(json_t **out, ll_arena *arena, ll_span text)
{
    text = ll_without_mark(text);
    if (parse(out, arena, text, JSON_ALLOW_NUL) == LL_OK)
        return LL_OK;
    LL_TRY(ll_json_require_within(text, MOST_VALUES, JSON_PARSER_MAX_DEPTH));
    ll_buffer plain = {.arena = arena};
    for (size_t at = 0; at < text.size;) {
        ll_span token = {text.data + at, token_length(text.data + at, text.size - at)};
        at += token.size;
        if (is_word(token, "Infinity") || is_word(token, "NaN"))
            token = ll_span_of(token.data[0] == 'I' ? "1e308" : "null");
        ll_buffer_add(&plain, token.data, token.size);
        ll_buffer_puts(&plain, is_huge_integer(token) ? ".0" : "");
    }
    LL_TRY(ll_arena_status(arena));
    return parse(out, arena, ll_buffer_span(&plain), JSON_ALLOW_NUL);
}

json_t *ll_json_decimal(uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    return json_string(digits);
}

json_t *ll_json_maybe_decimal(ll_maybe value)
{
    return value.known ? ll_json_decimal(value.value) : NULL;
}

json_t *ll_json_interval(ll_interval value)
{
    return value.high ? json_pack("{so so}", "low", ll_json_decimal(value.low), "high", ll_json_decimal(value.high))
                      : NULL;
}

json_t *ll_json_integer(uint64_t value)
{
    return value <= LL_BYTES_MAX ? json_integer((json_int_t)value) : NULL;
}

json_t *ll_json_maybe_integer(ll_maybe value)
{
    return value.known ? ll_json_integer(value.value) : NULL;
}

json_t *ll_json_text(const char *text)
{
    if (!text || ll_is_utf8(ll_span_of(text)))
        return json_string(text);
    char *mended = strdup(text);
    for (size_t at = 0, size = strlen(text), length; mended && at < size; at += length)
        if ((length = ll_next_character(&(uint32_t){0}, (ll_span){text + at, size - at})) == 1 && text[at] & 0x80)
            mended[at] = '?';
    json_t *value = json_string(mended);
    free(mended);
    return value;
}

json_t *ll_json_digest(const ll_digest *digest)
{
    return ll_digest_is_set(digest) ? json_string(digest->hex) : NULL;
}

json_t *ll_json_strings(const ll_strings *list)
{
    json_t *array = json_array();
    LL_EACH (text, *list)
        array = ll_json_push(array, ll_json_text(*text));
    return array;
}

json_t *ll_json_digests(const ll_digests *list)
{
    json_t *array = json_array();
    LL_EACH (digest, *list)
        array = ll_json_push(array, ll_json_digest(digest));
    return array;
}

json_t *ll_json_push(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *ll_json_put(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}
