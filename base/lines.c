#include "base/lines.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct ll_lines {
    FILE *file;
    const char *path;
    long start; /* past a byte order mark */
    size_t number, longest;
};

static void close_file(void *file)
{
    fclose(file);
}

static ll_status adopt(ll_lines *lines, ll_arena *arena, FILE *file)
{
    lines->file = file;
    return file ? ll_arena_adopt(arena, file, close_file) : ll_file_error("open", lines->path);
}

static ll_status spool(ll_lines *lines, ll_arena *arena)
{
    char block[1 << 16];
    FILE *pipe = lines->file;
    LL_TRY(adopt(lines, arena, tmpfile()));
    for (size_t got; (got = fread(block, 1, sizeof block, pipe)) > 0;)
        if (fwrite(block, 1, got, lines->file) != got)
            return ll_file_error("keep a copy of", lines->path);
    return ferror(pipe) || fflush(lines->file) != 0 ? ll_file_error("read", lines->path) : LL_OK;
}

/* UTF-16 comes from a shell's redirection, so it is rare and small enough to convert whole. */
static ll_status skip_mark(ll_lines *lines, ll_arena *arena)
{
    char mark[3] = {1, 1, 1};
    ll_span text;
    rewind(lines->file);
    size_t got = fread(mark, 1, sizeof mark, lines->file);
    lines->start = got == sizeof mark && memcmp(mark, "\xEF\xBB\xBF", sizeof mark) == 0 ? (long)sizeof mark : 0;
    if (ferror(lines->file))
        return ll_file_error("read", lines->path);
    if (mark[0] && mark[1] && memcmp(mark, "\xFF\xFE", 2) != 0 && memcmp(mark, "\xFE\xFF", 2) != 0)
        return LL_OK;
    LL_TRY_IN(
        ll_file_read_text(&text, arena, ll_format(arena, "/proc/self/fd/%d", fileno(lines->file)), lines->longest),
        "%s", lines->path);
    return adopt(lines, arena, fmemopen((void *)text.data, text.size, "r"));
}

ll_status ll_lines_open(ll_lines **out, ll_arena *arena, const char *path, size_t longest_line)
{
    struct stat about;
    bool piped = ll_equal(path, "-");
    ll_lines *lines = ll_arena_alloc(arena, 1, sizeof *lines);
    if (!lines)
        return ll_fail_memory();
    *lines = (ll_lines){.file = stdin, .path = piped ? "standard input" : path, .longest = longest_line};
    LL_TRY(piped ? LL_OK : adopt(lines, arena, fopen(path, "re")));
    if (piped || (fstat(fileno(lines->file), &about) == 0 && !S_ISREG(about.st_mode)))
        LL_TRY(spool(lines, arena));
    LL_TRY(skip_mark(lines, arena));
    ll_lines_rewind(lines);
    *out = lines;
    return LL_OK;
}

ll_status ll_lines_next(ll_span *out, ll_arena *arena, ll_lines *lines)
{
    ll_buffer line = {.arena = arena};
    char block[1 << 12];
    size_t filled = 0;
    int byte = getc_unlocked(lines->file);
    *out = (ll_span){0};
    if (byte == EOF)
        return ferror(lines->file) ? ll_file_error("read", lines->path) : LL_OK;
    lines->number++;
    for (; byte != EOF && byte != '\n' && line.size <= lines->longest; byte = getc_unlocked(lines->file)) {
        block[filled++] = (char)byte;
        if (filled == sizeof block) {
            ll_buffer_add(&line, block, filled);
            filled = 0;
        }
    }
    ll_buffer_add(&line, block, filled);
    *out = ll_buffer_span(&line);
    if (line.size > lines->longest)
        return ll_fail(LL_EINVALID, "%s: line %zu is longer than the limit of %s", lines->path, lines->number,
                       ll_size_text(arena, lines->longest));
    return ferror(lines->file) ? ll_file_error("read", lines->path) : ll_arena_status(arena);
}

size_t ll_lines_number(const ll_lines *lines)
{
    return lines->number;
}

void ll_lines_rewind(ll_lines *lines)
{
    fseek(lines->file, lines->start, SEEK_SET);
    lines->number = 0;
}
