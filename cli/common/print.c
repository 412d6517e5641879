#include "cli/common/print.h"

#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    NARROWEST = 60,
    WIDEST = 116,
    INDENT = 2,
    BAR = 30
};

#define CLEAR_LINE "\r\033[K"

static size_t screen_width(void)
{
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        return WIDEST;
    return ll_min(ll_max(size.ws_col, NARROWEST), WIDEST);
}

/* A line that is wrapped must not come to look like a command. */
static bool breaks_at(const char *at)
{
    return *at == ' ' && !ll_starts_with(at + strspn(at, " "), "$ ");
}

/* How much of a line fits in `room`, breaking at a blank. */
static size_t fitting(const char *text, size_t room)
{
    size_t length = strcspn(text, "\n"), end = room;
    if (length <= room || ll_starts_with(text, "$ "))
        return length;
    while (end && !breaks_at(text + end))
        end--;
    if (end)
        return end;
    while (end < length && (!end || !breaks_at(text + end)))
        end++;
    return end;
}

void ll_print_item(ll_buffer *out, const char *label, size_t column, const char *text)
{
    size_t room = screen_width() - column;
    do {
        size_t length = fitting(text, room);
        ll_buffer_printf(out, "%*s%-*s %.*s\n", INDENT, "", (int)(column - INDENT - 1), label, (int)length, text);
        text += length + (text[length] != '\0');
        label = "";
    } while (*text);
}

void ll_print_paragraphs(ll_buffer *out, const char *text)
{
    size_t room = screen_width();
    char *filled = (char *)ll_format(out->arena, "%s", text);
    for (char *line = filled, *end = NULL; room < WIDEST && (end = strchr(line, '\n')); line = end + 1)
        if (!strchr(" \n", *line) && !strchr(" \n", end[1]))
            *end = ' ';
    for (text = filled; *text;) {
        size_t length = *text == ' ' ? strcspn(text, "\n") : fitting(text, room);
        ll_buffer_printf(out, "%.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

/* The escapes are JSON's, so JSON that passes through here keeps its meaning. */
static void write_safely(FILE *stream, ll_span text)
{
    uint32_t point = 0;
    for (size_t at = 0, length = 0; at < text.size; at += length) {
        length = ll_next_character(&point, (ll_span){text.data + at, text.size - at});
        if (ll_is_deceptive(point))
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
    fprintf(stderr, "%s%s: ", isatty(STDERR_FILENO) ? CLEAR_LINE : "", ll_program_name());
    write_safely(stderr, ll_span_of(text));
    fputc('\n', stderr);
    funlockfile(stderr);
}

static void show_progress(void *listener, ll_task task, size_t done, size_t total)
{
    static size_t shown_of[2];
    size_t *shown = &shown_of[task];
    bool hashing = task == LL_HASHING_SHARDS;
    (void)listener;
    if (!isatty(STDERR_FILENO))
        return;
    flockfile(stderr);
    if (done > *shown || done == 1) { /* threads may report out of order */
        int filled = (int)(done * BAR / total);
        *shown = done;
        fprintf(stderr, CLEAR_LINE "%s  %.*s%.*s  %zu of %zu%s%s", hashing ? "hashing shards" : "reading headers",
                filled, "##############################", BAR - filled, "..............................", done, total,
                hashing ? " MiB" : "", done == total ? CLEAR_LINE : "");
    }
    funlockfile(stderr);
}

static void show_notice(void *listener, const char *text)
{
    (void)listener;
    ll_print_notice(text);
}

ll_caller ll_terminal(void)
{
    return (ll_caller){.may = ll_this_process.may, .notice = show_notice, .progress = show_progress};
}
