#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool ll_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool ll_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ll_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && memcmp(text + length - wanted, suffix, wanted) == 0;
}

int ll_compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool ll_strings_have(const ll_strings *list, const char *text)
{
    LL_EACH (item, *list)
        if (ll_equal(*item, text))
            return true;
    return false;
}

ll_status ll_name_index(size_t *out, const char *const *names, size_t count, const char *text, const char *what)
{
    for (size_t i = 0; i < count; i++) {
        if (ll_equal(names[i], text)) {
            *out = i;
            return LL_OK;
        }
    }
    ll_error_set("unknown %s '%s'; use one of", what, text ? text : "");
    for (size_t i = 0; i < count; i++)
        ll_error_set("%s%s %s", ll_error(), i ? "," : "", names[i]);
    return LL_EINVALID;
}

size_t ll_edit_distance(const char *a, const char *b)
{
    size_t row[64], length = strlen(b);
    if (length >= LL_COUNT(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = ll_min(changed, ll_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

ll_strings ll_split(ll_arena *arena, const char *text, const char *separators)
{
    ll_strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        LL_PUSH(arena, pieces, ll_copy(arena, text, length));
        text += length;
    }
    return pieces;
}

bool ll_matches_any(ll_arena *arena, const char *name, const char *patterns)
{
    for (size_t length; *(patterns += strspn(patterns, " ")); patterns += length) {
        char small[128];
        size_t literal = strcspn(patterns, " *?[\\");
        length = literal + strcspn(patterns + literal, " ");
        if (strncmp(name, patterns, literal) != 0)
            continue;
        const char *pattern =
            length < sizeof small ? memcpy(small, patterns, length) : ll_copy(arena, patterns, length);
        small[ll_min(length, sizeof small - 1)] = '\0';
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

const char *ll_join(ll_arena *arena, const ll_strings *pieces, const char *separator)
{
    ll_buffer text = {.arena = arena};
    LL_EACH (piece, *pieces) {
        ll_buffer_puts(&text, piece == pieces->items ? "" : separator);
        ll_buffer_puts(&text, *piece);
    }
    return ll_buffer_text(&text);
}

static const char *mapped(ll_arena *arena, const char *text, int (*map)(int))
{
    char *copy = (char *)ll_copy(arena, text, strlen(text));
    for (char *at = copy; *at; at++)
        *at = (char)map((unsigned char)*at);
    return copy;
}

const char *ll_lower(ll_arena *arena, const char *text)
{
    return mapped(arena, text, tolower);
}

const char *ll_upper(ll_arena *arena, const char *text)
{
    return mapped(arena, text, toupper);
}

const char *ll_swap(ll_arena *arena, const char *text, char old, char by)
{
    char *copy = (char *)ll_copy(arena, text, strlen(text));
    for (char *at = copy; *at; at++)
        if (*at == old)
            *at = by;
    return copy;
}

const char *ll_trim(ll_arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return ll_copy(arena, text, length);
}

bool ll_is_deceptive(uint32_t point)
{
    return (point >= 0x7F && point <= 0x9F) || point == 0x061C || point == 0x200B || point == 0x200E ||
           point == 0x200F || (point >= 0x2028 && point <= 0x202E) || (point >= 0x2060 && point <= 0x206F) ||
           point == 0xFEFF || point == 0xFFFE || point == 0xFFFF;
}

const char *ll_visible(ll_arena *arena, const char *text)
{
    ll_buffer out = {.arena = arena};
    uint32_t point = 0;
    for (size_t at = 0, size = strlen(text), length = 0; at < size; at += length) {
        length = ll_next_character(&point, (ll_span){text + at, size - at});
        if (point < ' ' || ll_is_deceptive(point) || (length == 1 && point >= 0x80))
            ll_buffer_printf(&out, "\\u%04x", (unsigned)point);
        else
            ll_buffer_add(&out, text + at, length);
    }
    return ll_buffer_text(&out);
}

const char *ll_shell_word(ll_arena *arena, const char *word)
{
    bool plain = *word != '\0';
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("@%+=:,./_-", *at);
    if (plain)
        return word;
    ll_buffer text = {.arena = arena};
    if (!ll_equal(ll_visible(arena, word), word)) {
        for (const unsigned char *at = (const unsigned char *)word; *at; at++)
            ll_buffer_printf(&text, *at < ' ' || *at > '~' || *at == '\'' || *at == '\\' ? "\\%03o" : "%c", *at);
        return ll_format(arena, "$'%s'", ll_buffer_text(&text));
    }
    for (const char *at = word; *at; at++)
        ll_buffer_add(&text, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    return ll_format(arena, "'%s'", ll_buffer_text(&text));
}

const char *ll_count_text(ll_arena *arena, uint64_t count)
{
    char digits[24], text[32];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count), size = 0;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            text[size++] = ',';
        text[size++] = digits[i];
    }
    return ll_copy(arena, text, size);
}

const char *ll_size_text(ll_arena *arena, uint64_t bytes)
{
    if (bytes >= LL_GIB)
        return ll_format(arena, "%.2f GiB", (double)bytes / (double)LL_GIB);
    if (bytes >= LL_MIB)
        return ll_format(arena, "%.1f MiB", (double)bytes / (double)LL_MIB);
    if (bytes >= 1024)
        return ll_format(arena, "%.1f KiB", (double)bytes / 1024);
    return ll_plural(arena, bytes, "byte");
}

const char *ll_interval_text(ll_arena *arena, ll_interval bytes)
{
    const char *low = ll_size_text(arena, bytes.low), *high = ll_size_text(arena, bytes.high);
    if (ll_equal(low, high))
        return high;
    int length = (int)(ll_equal(strchr(low, ' '), strchr(high, ' ')) ? strcspn(low, " ") : strlen(low));
    return ll_format(arena, "%.*s-%s", length, low, high);
}

const char *ll_ratio_text(ll_arena *arena, ll_ratio ratio)
{
    return ll_format(arena, "%.12g", (double)ratio.numerator / (double)ratio.denominator);
}

const char *ll_plural(ll_arena *arena, uint64_t count, const char *noun)
{
    return ll_format(arena, "%s %s%s", ll_count_text(arena, count), noun, count == 1 ? "" : "s");
}
