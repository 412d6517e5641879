#include "base/lines.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LARGEST_PIPE (16 * LL_GIB)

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

static ll_status line_too_long(const ll_lines *lines, ll_arena *arena, size_t number)
{
    return ll_fail(LL_EINVALID, "%s: line %zu is longer than the limit of %s", lines->path, number,
                   ll_size_text(arena, lines->longest));
}

/* A pipe may never end, and its copy must not fill the disk. */
static ll_status spool(ll_lines *lines, ll_arena *arena)
{
    char block[1 << 16];
    FILE *pipe = lines->file;
    size_t number = 1, length = 0;
    uint64_t total = 0;
    LL_TRY(adopt(lines, arena, tmpfile()));
    for (size_t got; (got = fread(block, 1, sizeof block, pipe)) > 0;) {
        length += got;
        for (const char *at = block; (at = memchr(at, '\n', got - (size_t)(at - block))); number++)
            length = got - (size_t)(++at - block);
        if (length > lines->longest)
            return line_too_long(lines, arena, number);
        if (memmem(block, got, "\0\0\0\0", 4))
            return ll_fail(LL_EINVALID, "%s holds zero bytes, so it is not text", lines->path);
        if ((total += got) > LARGEST_PIPE)
            return ll_fail(LL_EINVALID, "%s is larger than the limit of %s for a pipe; save it as a file", lines->path,
                           ll_size_text(arena, LARGEST_PIPE));
        if (fwrite(block, 1, got, lines->file) != got)
            return ll_file_error("keep a copy of", lines->path);
    }
    return ferror(pipe) || fflush(lines->file) != 0 ? ll_file_error("read", lines->path) : LL_OK;
}

/* UTF-16 comes from a shell's redirection, so it is rare and small enough to convert whole. */
static ll_status skip_mark(ll_lines *lines, ll_arena *arena)
{
    char mark[3];
    rewind(lines->file);
    ll_span text = {mark, fread(mark, 1, sizeof mark, lines->file)};
    if (ferror(lines->file))
        return ll_file_error("read", lines->path);
    if (!ll_is_utf16(text) && !memchr(mark, '\0', text.size)) {
        lines->start = (long)ll_mark_length(text);
        return LL_OK;
    }
    LL_TRY_IN(ll_file_read(&text, arena, ll_format(arena, "/proc/self/fd/%d", fileno(lines->file)), lines->longest),
              "%s", lines->path);
    LL_TRY_IN(ll_text_decode(&text, arena), "%s", lines->path);
    LL_TRY_IN(ll_text_require_utf8(text), "%s", lines->path);
    return adopt(lines, arena, fmemopen((void *)text.data, text.size, "r"));
}

ll_status ll_lines_open(ll_lines **out, ll_arena *arena, const char *path, size_t longest_line)
{
    struct stat about;
    bool piped = ll_equal(path, "-");
    ll_lines *lines = ll_arena_alloc(arena, 1, sizeof *lines);
    if (!lines)
        return ll_fail_memory();
    *lines = (ll_lines){.file = stdin, .path = ll_path_shown(path), .longest = longest_line};
    LL_TRY(piped ? LL_OK : adopt(lines, arena, fopen(path, "re")));
    if (piped || (fstat(fileno(lines->file), &about) == 0 && !S_ISREG(about.st_mode)))
        LL_TRY(spool(lines, arena));
    LL_TRY(skip_mark(lines, arena));
    ll_lines_rewind(lines);
    *out = lines;
    return LL_OK;
}

/* Reads through a line, and leaves its first bytes in `block`. */
static size_t measure(char *block, size_t room, const ll_lines *lines)
{
    size_t length = 0;
    for (int byte; length <= lines->longest && (byte = getc_unlocked(lines->file)) != EOF && byte != '\n'; length++)
        if (length < room)
            block[length] = (char)byte;
    return length;
}

ll_status ll_lines_next(ll_span *out, ll_arena *arena, ll_lines *lines)
{
    char block[1 << 16];
    size_t length = measure(block, sizeof block, lines);
    bool ended = !feof(lines->file);
    *out = (ll_span){0};
    if (ferror(lines->file))
        return ll_file_error("read", lines->path);
    if (!length && !ended)
        return LL_OK;
    lines->number++;
    if (length > lines->longest)
        return line_too_long(lines, arena, lines->number);
    char *line = ll_arena_alloc(arena, length + 2, 1);
    if (!line)
        return ll_fail_memory();
    if (length <= sizeof block)
        memcpy(line, block, length);
    else if (fseek(lines->file, -(long)(length + ended), SEEK_CUR) != 0 ||
             fread(line, 1, length + ended, lines->file) != length + ended)
        return ll_fail(LL_ERROR, "%s changed while it was being read", lines->path);
    line[length] = '\0';
    *out = (ll_span){line, length};
    return LL_OK;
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
