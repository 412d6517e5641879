#include "cli/views/template.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

typedef struct scope {
    const json_t *value;
    const struct scope *outer;
} scope;

/* Literal text, and the tag that follows it. */
typedef struct {
    ll_span before;
    char sigil;       /* NUL for a value */
    const char *name; /* NULL after the last tag */
    size_t end;       /* of a section: where its closing tag is */
} piece;

typedef struct {
    ll_buffer *out;
    ll_markup markup;
    LL_LIST(piece) pieces;
} filling;

static void write_html(ll_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            ll_buffer_printf(out, "&#%d;", *text);
        else
            ll_buffer_add(out, text, 1);
    }
}

/* "@name" or "user@1host.example", but not "vllm@0.19.0". */
static bool has_letter_in_name(const char *text)
{
    return isalpha((unsigned char)text[strspn(text, "0123456789._-")]);
}

/*
 * Forges find addresses, mentions and references after unescaping, so a comment in front of this character parts those.
 * "www." is a link with nothing after it, so the comment goes before the dot.
 */
static bool would_link(const char *start, const char *at)
{
    bool follows_www = at - start >= 3 && strncasecmp(at - 3, "www", 3) == 0;
    bool follows_gh = at - start >= 3 && strncasecmp(at - 3, "gh-", 3) == 0;
    return at > start && ((at[-1] == '@' && has_letter_in_name(at)) || (follows_www && *at == '.') ||
                          ((at[-1] == '#' || at[-1] == '!' || follows_gh) && isdigit((unsigned char)*at)) ||
                          ll_starts_with(at - 1, "://"));
}

static void write_markdown(ll_buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        ll_buffer_puts(out, would_link(text, at) ? "<!---->" : "");
        ll_buffer_puts(out, strchr("\\`*_[]<>|&~#$", *at) ? "\\" : "");
        ll_buffer_add(out, at, 1);
    }
}

/* The fence is longer than any run of backticks inside. */
static void write_code(ll_buffer *out, const char *text, bool in_table)
{
    ll_buffer fence = {.arena = out->arena};
    do
        ll_buffer_puts(&fence, "`");
    while (strstr(text, ll_buffer_text(&fence)) && ll_arena_status(out->arena) == LL_OK);
    const char *pad = fence.size > 1 || !*text ? " " : "";
    ll_buffer_printf(out, "%s%s", ll_buffer_text(&fence), pad);
    for (; *text; text++) {
        ll_buffer_puts(out, in_table && *text == '|' ? "\\" : "");
        ll_buffer_add(out, text, 1);
    }
    ll_buffer_printf(out, "%s%s", pad, ll_buffer_text(&fence));
}

static ll_status look_up(const json_t **out, ll_arena *arena, const scope *within, const char *path)
{
    ll_strings keys = ll_split(arena, path, ".");
    while (keys.count && within->outer && !json_object_get(within->value, keys.items[0]))
        within = within->outer;
    *out = within->value;
    LL_EACH (key, keys)
        *out = json_is_null(*out) ? *out : json_object_get(*out, *key);
    return *out ? LL_OK : ll_fail(LL_ERROR, "the template names %s, which its data lacks", path);
}

static ll_status write_value(filling *fill, const scope *within, const char *tag)
{
    ll_arena *arena = fill->out->arena;
    const char *filter = strchrnul(tag, '|');
    const json_t *value = NULL;
    LL_TRY(look_up(&value, arena, within, ll_copy(arena, tag, (size_t)(filter - tag))));
    const char *text = json_is_string(value)    ? ll_visible(arena, json_string_value(value))
                       : json_is_integer(value) ? ll_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value))
                       : json_is_real(value)    ? ll_format(arena, "%.2f", json_real_value(value))
                                                : "";
    if (ll_equal(filter, "|short"))
        text = ll_format(arena, "%.*s", LL_SHORT_ID, text);
    if (fill->markup == LL_HTML || ll_equal(filter, "|html"))
        write_html(fill->out, text);
    else if (ll_equal(filter, "|code") || ll_equal(filter, "|cell"))
        write_code(fill->out, text, ll_equal(filter, "|cell"));
    else
        write_markdown(fill->out, text);
    return LL_OK;
}

static bool is_empty(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) || (json_is_array(value) && !json_array_size(value));
}

/* Only one that has ended by then, so that no part can insert itself. */
static ll_status find_part(size_t *out, const filling *fill, const char *name, size_t before)
{
    for (*out = 0; *out < fill->pieces.count; ++*out)
        if (fill->pieces.items[*out].sigil == '=' && fill->pieces.items[*out].end < before &&
            ll_equal(fill->pieces.items[*out].name, name))
            return LL_OK;
    return ll_fail(LL_ERROR, "the template has no part %s before its use", name);
}

/* From a piece to the end of its section. It goes only as deep as the template's own sections nest. */
static ll_status write_from(filling *fill, const scope *within, size_t at) /* NOLINT(misc-no-recursion) */
{
    for (;; at++) {
        const piece *next = &fill->pieces.items[at];
        const json_t *value = NULL;
        size_t part = 0;
        ll_buffer_add(fill->out, next->before.data, next->before.size);
        if (!next->name || next->sigil == '/')
            return LL_OK;
        if (!next->sigil) {
            LL_TRY(write_value(fill, within, next->name));
        } else if (next->sigil == '>') {
            LL_TRY(find_part(&part, fill, next->name, at));
            LL_TRY(write_from(fill, within, part + 1));
        } else if (next->sigil != '=') {
            LL_TRY(look_up(&value, fill->out->arena, within, next->name));
            bool each = next->sigil == '#', listed = each && json_is_array(value);
            size_t times = listed ? json_array_size(value) : is_empty(value) == (next->sigil == '^');
            for (size_t i = 0; i < times; i++)
                LL_TRY(write_from(fill, each ? &(scope){listed ? json_array_get(value, i) : value, within} : within,
                                  at + 1));
        }
        at = next->end ? next->end : at;
    }
}

static ll_status parse(filling *fill, const char *text)
{
    ll_arena *arena = fill->out->arena;
    LL_LIST(size_t) open = {0};
    const char *at = text;
    for (const char *tag = strstr(at, "{{"); tag; tag = strstr(at, "{{")) {
        const char *close = strstr(tag, "}}");
        if (!close)
            return ll_fail(LL_ERROR, "the template has a tag that does not end");
        bool marked = strchr("#?^=/>", tag[2]) != NULL;
        piece next = {.before = {at, (size_t)(tag - at)},
                      .sigil = (char)(marked ? tag[2] : '\0'),
                      .name = ll_copy(arena, tag + 2 + marked, (size_t)(close - tag) - 2 - marked)};
        at = close + 2 + (marked && (tag == text || tag[-1] == '\n') && close[2] == '\n');
        if (next.sigil == '/' &&
            (!open.count || !ll_equal(fill->pieces.items[open.items[open.count - 1]].name, next.name)))
            return ll_fail(LL_ERROR, "the template closes %s, which is not open", next.name);
        if (next.sigil == '/')
            fill->pieces.items[open.items[--open.count]].end = fill->pieces.count;
        else if (marked && next.sigil != '>')
            LL_PUSH(arena, open, fill->pieces.count);
        LL_PUSH(arena, fill->pieces, next);
        LL_TRY(ll_arena_status(arena));
    }
    LL_PUSH(arena, fill->pieces, (piece){.before = ll_span_of(at)});
    return open.count ? ll_fail(LL_ERROR, "the template leaves a section open") : ll_arena_status(arena);
}

ll_status ll_template_fill(ll_buffer *out, const char *text, ll_markup markup, const json_t *data)
{
    filling fill = {.out = out, .markup = markup};
    LL_TRY(parse(&fill, text));
    return write_from(&fill, &(scope){data, NULL}, 0);
}
