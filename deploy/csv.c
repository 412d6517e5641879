#include "deploy/csv.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    const char *at;
    size_t line;
} cursor;

static ll_status read_quoted(ll_buffer *cell, cursor *in)
{
    size_t opened = in->line;
    for (in->at++; *in->at != '"' || in->at[1] == '"'; in->at++) {
        if (!*in->at)
            return ll_fail(LL_EINVALID, "line %zu: a quotation mark is never closed", opened);
        in->at += *in->at == '"';
        in->line += *in->at == '\n';
        ll_buffer_printf(cell, "%c", *in->at);
    }
    in->at++;
    return LL_OK;
}

static ll_status read_cell(const char **out, ll_arena *arena, cursor *in, char separator)
{
    const char ends[] = {separator, '\r', '\n', '\0'};
    ll_buffer cell = {.arena = arena};
    in->at += strspn(in->at, " ");
    LL_TRY(*in->at == '"' ? read_quoted(&cell, in) : LL_OK);
    size_t size = strcspn(in->at, ends);
    ll_buffer_puts(&cell, ll_copy(arena, in->at, size));
    in->at += size;
    *out = ll_trim(arena, ll_buffer_text(&cell));
    return ll_arena_status(arena);
}

ll_status ll_csv_parse(ll_csv_rows *out, ll_arena *arena, const char *text, char separator)
{
    *out = (ll_csv_rows){0};
    for (cursor in = {text, 1}; *in.at; in.line++) {
        ll_csv_row row = {.line = in.line};
        bool filled = false, more = true;
        while (more) {
            const char *cell = NULL;
            LL_TRY(read_cell(&cell, arena, &in, separator));
            LL_PUSH(arena, row.cells, cell);
            filled |= *cell != '\0';
            more = *in.at == separator;
            in.at += ll_starts_with(in.at, "\r\n") ? 2 : *in.at != '\0';
        }
        if (filled)
            LL_PUSH(arena, *out, row);
    }
    return ll_arena_status(arena);
}
