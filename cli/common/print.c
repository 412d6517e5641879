#include "cli/common/print.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SCREEN = 116,
    INDENT = 2,
    BAR = 30
};

#define CLEAR_LINE "\r\033[K"

/* How much of a line fits in `room`, breaking at a blank. */
static size_t fitting(const char *text, size_t room)
{
    size_t length = strcspn(text, "\n"), end = room;
    if (length <= room || ll_starts_with(text, "$ "))
        return length;
    while (end && text[end] != ' ')
        end--;
    return end ? end : strcspn(text, " \n");
}

void ll_print_item(ll_buffer *out, const char *label, size_t column, const char *text)
{
    do {
        size_t length = fitting(text, SCREEN - column);
        ll_buffer_printf(out, "%*s%-*s %.*s\n", INDENT, "", (int)(column - INDENT - 1), label, (int)length, text);
        text += length + (text[length] != '\0');
        label = "";
    } while (*text);
}

/* The C1 controls, and the characters that hide text, reorder it or end a line, and two that XML forbids. */
static bool is_unsafe(uint32_t point)
{
    return (point >= 0x7F && point <= 0x9F) || point == 0x061C || point == 0x200B || point == 0x200E ||
           point == 0x200F || (point >= 0x2028 && point <= 0x202E) || (point >= 0x2060 && point <= 0x206F) ||
           point == 0xFEFF || point == 0xFFFE || point == 0xFFFF;
}

/* The length of the character that begins the text. A byte that is not UTF-8 stands for itself, as in Latin-1. */
static size_t decode(uint32_t *point, ll_span text)
{
    unsigned char first = (unsigned char)text.data[0];
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 1;
    *point = first;
    if (length == 1 || length > text.size || !ll_is_utf8((ll_span){text.data, length}))
        return 1;
    *point &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++)
        *point = *point << 6 | ((unsigned char)text.data[i] & 0x3FU);
    return length;
}

const char *ll_visible(ll_arena *arena, const char *text)
{
    ll_buffer out = {.arena = arena};
    uint32_t point = 0;
    for (size_t at = 0, size = strlen(text), length = 0; at < size; at += length) {
        length = decode(&point, (ll_span){text + at, size - at});
        if (point < ' ' || is_unsafe(point) || (length == 1 && point >= 0x80))
            ll_buffer_printf(&out, "\\u%04x", (unsigned)point);
        else
            ll_buffer_add(&out, text + at, length);
    }
    return ll_buffer_text(&out);
}

/* The escapes are JSON's, so JSON that passes through here keeps its meaning. */
static void write_safely(FILE *stream, ll_span text)
{
    uint32_t point = 0;
    for (size_t at = 0, length = 0; at < text.size; at += length) {
        length = decode(&point, (ll_span){text.data + at, text.size - at});
        if (is_unsafe(point))
            fprintf(stream, "\\u%04x", (unsigned)point);
        else if (point < ' ' && point != '\n')
            putc_unlocked('?', stream);
        else
            fwrite_unlocked(text.data + at, 1, length, stream);
    }
}

ll_status ll_print_result(ll_span text, bool verbatim)
{
    if (verbatim && !isatty(STDOUT_FILENO))
        fwrite(text.data, 1, text.size, stdout);
    else
        write_safely(stdout, text);
    return fflush(stdout) == 0 && !ferror(stdout) ? LL_OK
                                                  : ll_fail(LL_ERROR, "cannot write the result: %s", strerror(errno));
}

void ll_print_aside(ll_span text)
{
    write_safely(stderr, text);
}

void ll_print_notice(const char *text)
{
    flockfile(stderr);
    fprintf(stderr, "%s%s: ", isatty(STDERR_FILENO) ? CLEAR_LINE : "", program_invocation_short_name);
    write_safely(stderr, ll_span_of(text));
    fputc('\n', stderr);
    funlockfile(stderr);
}

static void show_progress(size_t *shown, const char *doing, size_t done, size_t total, const char *unit)
{
    if (!isatty(STDERR_FILENO))
        return;
    flockfile(stderr);
    if (done > *shown || done == 1) { /* threads may report out of order */
        int filled = (int)(done * BAR / total);
        *shown = done;
        fprintf(stderr, CLEAR_LINE "%s  %.*s%.*s  %zu of %zu%s%s", doing, filled, "##############################",
                BAR - filled, "..............................", done, total, unit, done == total ? CLEAR_LINE : "");
    }
    funlockfile(stderr);
}

static void show_headers(size_t done, size_t total)
{
    static size_t shown;
    show_progress(&shown, "reading headers", done, total, "");
}

static void show_hashing(size_t done, size_t total)
{
    static size_t shown;
    show_progress(&shown, "hashing shards", done, total, " MiB");
}

const ll_watcher ll_terminal = {show_headers, ll_print_notice}, ll_terminal_hashing = {show_hashing, ll_print_notice};
