#include "probes/mint/symbol.h"

#include <ctype.h>
#include <string.h>

enum {
    HASH_DIGITS = 8
};

static const struct {
    const char *mark, *plain;
} hashed[] = {{"_GLOBAL__N__", "12_GLOBAL__N_1"}, {"_INTERNAL_", "9_INTERNAL"}};

static size_t number_at(const char *digits, const char *end, size_t most_digits)
{
    size_t value = 0;
    for (; digits < end && most_digits > 0 && isdigit((unsigned char)*digits); digits++, most_digits--)
        value = value * 10 + (size_t)(*digits - '0');
    return value;
}

/*
 * The length that precedes a mark, and in *digits how many characters spell it. The name before it may end in a
 * digit too, so the file name's own length, which follows the hash, tells two digits from three.
 */
static size_t length_before(size_t *digits, const char *start, const char *mark, size_t mark_size, const char *end)
{
    size_t fixed = mark_size + HASH_DIGITS + 1, left = (size_t)(end - mark);
    if (left <= fixed || mark[fixed - 1] != '_')
        return 0;
    size_t least = fixed + number_at(mark + fixed, end, 3);
    for (*digits = 2; *digits <= 3 && (size_t)(mark - start) >= *digits; ++*digits) {
        size_t length = number_at(mark - *digits, mark, *digits);
        if (length > least && length <= left)
            return length;
    }
    return 0;
}

void ll_symbol_normalize(ll_buffer *out, ll_span symbol)
{
    const char *copied = symbol.data, *end = symbol.data + symbol.size;
    for (const char *at = copied; at < end && (at = memchr(at, '_', (size_t)(end - at))); at++) {
        for (size_t i = 0; i < LL_COUNT(hashed); i++) {
            size_t size = strlen(hashed[i].mark), digits = 0;
            if ((size_t)(end - at) < size || memcmp(at, hashed[i].mark, size) != 0)
                continue;
            size_t length = length_before(&digits, copied, at, size, end);
            if (length == 0)
                continue;
            ll_buffer_add(out, copied, (size_t)(at - copied) - digits);
            ll_buffer_puts(out, hashed[i].plain);
            copied = at + length;
            at = copied - 1;
            break;
        }
    }
    ll_buffer_add(out, copied, (size_t)(end - copied));
}

const char *ll_symbol_name(ll_arena *arena, const char *symbol)
{
    ll_buffer name = {.arena = arena};
    ll_symbol_normalize(&name, ll_span_of(symbol));
    return ll_buffer_text(&name);
}
