#include "probes/log/python_value.h"

#include "base/secrets.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    DEEPEST = 16
};

static ll_span from(ll_span text, size_t at)
{
    at = ll_min(at, text.size);
    return (ll_span){text.data + at, text.size - at};
}

/* Up to the comma or bracket that ends it. */
static size_t value_length(ll_span text)
{
    size_t at = 0, depth = 0;
    for (char quote = 0; at < text.size; at++) {
        char c = text.data[at];
        if (quote && c == '\\')
            at++;
        else if (quote || c == '\'' || c == '"')
            quote = (char)(!quote ? c : c == quote ? 0 : quote);
        else if (strchr("([{<", c))
            depth++;
        else if (strchr(")]}>", c) ? depth-- == 0 : depth == 0 && (c == ',' || c == ' '))
            break;
    }
    return ll_min(at, text.size);
}

ll_span ll_python_unquoted(ll_span text)
{
    bool quoted = text.size >= 2 && strchr("'\"", *text.data) && text.data[text.size - 1] == *text.data;
    return quoted ? (ll_span){text.data + 1, text.size - 2} : text;
}

bool ll_python_next_member(ll_python_member *out, ll_span *rest)
{
    for (ll_span text = *rest; text.size; text = from(text, 1)) {
        size_t length = 0;
        while (length < text.size && (isalnum((unsigned char)text.data[length]) || strchr("_'\"", text.data[length])))
            length++;
        out->key = ll_python_unquoted((ll_span){text.data, length});
        text = from(text, length);
        if (!length || text.size < 2 || !strchr("=:", *text.data))
            continue;
        text = from(text, text.data[1] == ' ' ? 2 : 1);
        out->value = (ll_span){text.data, value_length(text)};
        *rest = from(text, out->value.size + 1);
        return out->value.size < text.size;
    }
    return false;
}

static void add_string(ll_buffer *out, ll_span text)
{
    ll_buffer_puts(out, "\"");
    for (size_t at = 0; at < text.size; at++) {
        bool escaped = text.data[at] == '\\' && at + 1 < text.size;
        char c = text.data[at += escaped];
        ll_buffer_printf(out, "%s%c", c == '"' || (escaped && strchr("\\nrtu", c)) ? "\\" : "", c);
    }
    ll_buffer_puts(out, "\"");
}

/* <Mode.FULL: 2> is known by its name, and <Format.AUTO: 'auto'> by its value, unless that is a class's path. */
static bool add_enum(ll_buffer *out, const char *text)
{
    const char *dot = strchr(text, '.'), *colon = strstr(text, ": ");
    if (!dot || !colon || colon < dot)
        return false;
    bool worded = colon[2] == '\'' && !strchr(colon, '.');
    add_string(out,
               worded ? (ll_span){colon + 3, strcspn(colon + 3, "'")} : (ll_span){dot + 1, (size_t)(colon - dot) - 1});
    return true;
}

static bool add_value(ll_buffer *out, ll_span value, size_t depth);

// NOLINTBEGIN(misc-no-recursion): DEEPEST bounds it.
/* `text` follows the opening bracket, and has the closing one. */
static bool add_items(ll_buffer *out, ll_span text, size_t depth)
{
    ll_buffer_puts(out, "[");
    for (size_t count = 0, size; (size = value_length(text)); count++) {
        ll_buffer_puts(out, count ? "," : "");
        if (!add_value(out, (ll_span){text.data, size}, depth))
            return false;
        text = from(text, size + (size + 1 < text.size && text.data[size + 1] == ' ' ? 2 : 1));
    }
    ll_buffer_puts(out, "]");
    return true;
}

static bool add_members(ll_buffer *out, ll_span text, size_t depth, bool only_set)
{
    ll_python_member member;
    ll_buffer_puts(out, "{");
    for (size_t count = 0; ll_python_next_member(&member, &text);) {
        const char *value = ll_copy(out->arena, member.value.data, member.value.size);
        /* A key with other characters would have been read in part. */
        if (!strchr(" '\"({", member.key.data[-1]) || strchr("'\"", member.key.data[member.key.size - 1]))
            return false;
        if (only_set &&
            (ll_equal(value, "None") || ll_equal(value, "''") || ll_matches_any(out->arena, value, "[[]] {} set()")))
            continue;
        ll_buffer_puts(out, count++ ? "," : "");
        add_string(out, member.key);
        ll_buffer_puts(out, ":");
        if (!add_value(out, member.value, depth))
            return false;
    }
    ll_buffer_puts(out, "}");
    return true;
}

static bool add_value(ll_buffer *out, ll_span value, size_t depth)
{
    const char *text = ll_copy(out->arena, value.data, value.size), *open = strchr(text, '(');
    if (!value.size || depth == DEEPEST)
        return false;
    if (strchr("'\"", *text) || ll_equal(text, LL_REDACTED))
        add_string(out, ll_python_unquoted(value));
    else if (ll_matches_any(out->arena, text, "True False None"))
        ll_buffer_puts(out, *text == 'N' ? "null" : ll_lower(out->arena, text));
    else if (!text[strspn(text, "0123456789.e+-")])
        ll_buffer_puts(out, text);
    else if (*text == '<')
        return add_enum(out, text);
    else if (strchr("[(", *text))
        return add_items(out, from(value, 1), depth + 1);
    else if (*text == '{') /* vLLM prints its compilation config as a mapping of all its fields */
        return add_members(out, from(value, 1), depth + 1, strstr(text, "'splitting_ops'") != NULL);
    else
        return open && strchr(open, '=') && add_members(out, from(value, (size_t)(open - text) + 1), depth + 1, true);
    return true;
}
// NOLINTEND(misc-no-recursion)

const char *ll_python_json(ll_arena *arena, ll_span value)
{
    ll_buffer out = {.arena = arena};
    return add_value(&out, value, 0) ? ll_buffer_text(&out) : NULL;
}
