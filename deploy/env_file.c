#include "deploy/env_file.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r"

enum {
    LARGEST_FILE = 1 << 20
};

/* Leaves *at at the end of the value's last line. */
static ll_status read_value(const char **out, const char **at, ll_expansion how)
{
    ll_arena *arena = how.unknowns->arena;
    ll_buffer value = {.arena = arena};
    const char *next = *at + strspn(*at, BLANKS);
    char quote = (char)(*next == '"' || *next == '\'' ? *next++ : '\0');
    for (; *next && *next != (quote ? quote : '\n'); next++) {
        if (!quote && *next == '#' && strchr(BLANKS, next[-1]))
            break;
        if (quote && *next == '\\' && (next[1] == quote || (quote == '"' && next[1] && strchr("\\$n", next[1])))) {
            next++;
            ll_buffer_puts(&value, *next == 'n' ? "\n" : *next == '$' ? "$$" : ll_copy(arena, next, 1));
        } else if (!ll_starts_with(next, "\r\n")) {
            ll_buffer_add(&value, next, 1);
        }
    }
    if (quote && !*next)
        return ll_fail(LL_EINVALID, "its quote is never closed");
    *at = next + strcspn(next, "\n");
    *out = quote ? ll_buffer_text(&value) : ll_trim(arena, ll_buffer_text(&value));
    return quote == '\'' ? LL_OK : ll_expand_all(out, *out, how);
}

static ll_status at_line(const char *path, ll_span text, const char *at)
{
    size_t line = 1;
    for (const char *before = text.data; before < at; before++)
        line += *before == '\n';
    return ll_wrap(LL_EINVALID, "%s: line %zu", path, line);
}

static ll_status read_text(ll_span *out, ll_arena *arena, const char *path)
{
    LL_TRY(ll_file_read_text(out, arena, path, LARGEST_FILE));
    if (strchr(out->data, '\r') && !strchr(out->data, '\n'))
        return ll_fail(LL_EINVALID, "%s: its lines end in CR alone; save it with LF or CRLF", path);
    return LL_OK;
}

ll_status ll_env_file_read_raw(ll_environment *out, const char *path, ll_expansion how)
{
    ll_arena *arena = how.unknowns->arena;
    ll_span text;
    LL_TRY(read_text(&text, arena, path));
    ll_strings lines = ll_split(arena, text.data, "\r\n");
    LL_EACH (line, lines) {
        ll_setting pair = ll_assignment_split(arena, *line + strspn(*line, BLANKS));
        const char *value = pair.value ? pair.value : ll_settings_get(how.values, pair.name);
        if (value && *pair.name && *pair.name != '#')
            ll_environment_put(out, arena, pair.name, value);
        LL_TRY_IN(ll_variables_check(how.unknowns, &out->list), "%s", path);
    }
    return LL_OK;
}

ll_status ll_env_file_read(ll_environment *out, const char *path, ll_expansion how)
{
    ll_arena *arena = how.unknowns->arena;
    const ll_settings *outer = how.values;
    ll_environment visible = {0};
    ll_span text;
    LL_TRY(read_text(&text, arena, path));
    for (size_t i = outer->count; i-- > 0;) /* the first of a name counts */
        ll_environment_put(&visible, arena, outer->items[i].name, outer->items[i].value);
    how.values = &visible.list;
    for (const char *at = text.data; *(at += strspn(at, BLANKS "\n"));) {
        at += ll_starts_with(at, "export ") ? strlen("export ") : 0;
        size_t length = strcspn(at, *at == '#' ? "\n" : "=:\n");
        const char *name = ll_trim(arena, ll_copy(arena, at, length)), *value = ll_settings_get(outer, name);
        const char *start = at;
        at += length;
        if (*at == '=' || *at == ':') {
            at++;
            if (read_value(&value, &at, how) != LL_OK) {
                ll_error_prefix("%s", name);
                return at_line(path, text, start);
            }
        }
        if (value)
            ll_environment_put(out, arena, name, value);
        if (value && !ll_settings_get(outer, name))
            ll_environment_put(&visible, arena, name, value);
        if (ll_variables_check(how.unknowns, &out->list) != LL_OK)
            return at_line(path, text, start);
    }
    return LL_OK;
}
