#include "probes/log/powershell.h"

#include "base/text.h"

#include <string.h>

#define LAST_OF_DRESSING "    + FullyQualifiedErrorId : NativeCommandError"

enum {
    NARROWEST = 79,
    WIDEST = 400,
    LONGEST_DRESSING = 12 /* in lines */
};

/* Takes the first line off the text, and gives it without its ending. */
static ll_span take_line(ll_span *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    ll_span line = {text->data, end ? (size_t)(end - text->data) : text->size};
    size_t taken = line.size + (end != NULL);
    *text = (ll_span){text->data + taken, text->size - taken};
    line.size -= line.size && line.data[line.size - 1] == '\r';
    return line;
}

static size_t columns(ll_span line)
{
    size_t count = 0;
    for (size_t i = 0; i < line.size; i++)
        count += ((unsigned char)line.data[i] & 0xC0) != 0x80;
    return count;
}

/* A line is broken after a blank, which stays at its end. */
static bool ends_in_blank(ll_span line)
{
    return line.size && line.data[line.size - 1] == ' ';
}

/* No less than the longest broken line shows. */
static size_t window_width(ll_span text)
{
    size_t width = NARROWEST;
    while (text.size) {
        ll_span line = take_line(&text);
        if (ends_in_blank(line) && columns(line) <= WIDEST)
            width = ll_max(width, columns(line));
    }
    return width;
}

/* Whether the next word would not have fitted, or one word fills the line. */
static bool is_broken(ll_span line, ll_span next, size_t width)
{
    const char *blank = memchr(next.data, ' ', next.size);
    size_t word = columns((ll_span){next.data, blank ? (size_t)(blank - next.data) : next.size});
    if (!next.size || columns(line) > WIDEST)
        return false;
    return ends_in_blank(line) ? columns(line) + word >= width
                               : columns(line) >= width && !memchr(line.data, ' ', line.size);
}

/* Takes it off the text, if it begins there. Its first line is in the user's language, but the next is "+ COMMAND". */
static bool take_dressing(ll_span *text)
{
    ll_span rest = *text;
    take_line(&rest);
    if (!ll_span_starts_with(rest, "+ "))
        return false;
    for (size_t i = 0; i < LONGEST_DRESSING; i++) {
        if (!ll_span_starts_with(take_line(&rest), LAST_OF_DRESSING))
            continue;
        *text = rest;
        if (take_line(&rest).size <= 1)
            *text = rest;
        return true;
    }
    return false;
}

/* "PROGRAM : " in front of the line that begins at `start`. */
static void drop_program(ll_buffer *out, size_t start)
{
    const char *blank = memchr(out->data + start, ' ', out->size - start);
    if (!blank || !ll_starts_with(blank, " : "))
        return;
    size_t lead = (size_t)(blank - out->data) + strlen(" : ") - start;
    memmove(out->data + start, out->data + start + lead, out->size - start - lead + 1);
    out->size -= lead;
}

ll_span ll_powershell_undo(ll_arena *arena, ll_span text)
{
    ll_buffer out = {.arena = arena};
    if (!memmem(text.data, text.size, LAST_OF_DRESSING, strlen(LAST_OF_DRESSING)) ||
        !ll_buffer_reserve(&out, text.size))
        return text;
    for (size_t width = window_width(text), start = 0; text.size;) {
        ll_span line = take_line(&text), rest = text;
        bool ended = line.data + line.size < text.data, dressed = take_dressing(&text);
        ll_buffer_add(&out, line.data, line.size);
        if (!dressed && is_broken(line, take_line(&rest), width))
            continue;
        if (dressed)
            drop_program(&out, start);
        ll_buffer_puts(&out, ended ? "\n" : "");
        start = out.size;
    }
    return ll_buffer_span(&out);
}
