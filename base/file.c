#include "base/file.h"
#include "base/caller.h"

#include "base/encoding.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static _Thread_local bool hidden;

void ll_files_hide(bool hide)
{
    hidden = hide;
}

ll_status ll_file_require_visible(const char *path)
{
    return hidden ? ll_fail(LL_ERROR, "cannot open %s: this session may not read local paths", ll_path_shown(path))
                  : LL_OK;
}

ll_status ll_file_error(const char *action, const char *path)
{
    int cause = errno;
    ll_error_set("cannot %s %s: %s", action, path, strerror(cause));
    return cause == ENOENT ? LL_ENOTFOUND : LL_ERROR;
}

ll_status ll_file_read_at(void *out, int descriptor, size_t size, uint64_t offset, const char *path)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return ll_file_error("read", path);
        if (got == 0)
            return ll_fail(LL_ERROR, "%s became shorter while it was being read", path);
        done += got > 0 ? (size_t)got : 0;
    }
    return LL_OK;
}

/* Reads on, to the end or until there is no more room. */
static ll_status read_into(char *data, size_t *size, size_t room, int descriptor, const char *path)
{
    while (*size < room) {
        ssize_t got = read(descriptor, data + *size, room - *size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return ll_file_error("read", path);
        *size += got > 0 ? (size_t)got : 0;
    }
    return LL_OK;
}

/* For what has no size, as a pipe. Outside the arena it can grow in place. */
static ll_status read_rest(ll_span *text, ll_arena *arena, int descriptor, const char *path, size_t limit)
{
    char *data = NULL;
    ll_status status = LL_OK;
    for (size_t room = text->size; status == LL_OK && text->size == room && room <= limit;) {
        room += ll_min(room + 4096, limit - room) + 1;
        char *grown = realloc(data, room + 1);
        if (grown && !data)
            memcpy(grown, text->data, text->size);
        data = grown ? grown : data;
        status = grown ? read_into(data, &text->size, room, descriptor, path) : ll_fail_memory();
    }
    if (data) {
        data[text->size] = '\0';
        text->data = data;
        LL_TRY(ll_arena_adopt(arena, data, free));
    }
    return status;
}

static ll_status read_all(ll_span *out, ll_arena *arena, int descriptor, const char *path, size_t limit)
{
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return ll_file_error("read", path);
    *out = (ll_span){"", S_ISREG(about.st_mode) ? (size_t)about.st_size : 0};
    if (out->size <= limit) {
        size_t room = out->size + 1; /* one more byte shows that the size was not all */
        char *data = ll_arena_alloc(arena, room + 1, 1);
        *out = (ll_span){data, 0};
        LL_TRY(data ? read_into(data, &out->size, room, descriptor, path) : ll_fail_memory());
        LL_TRY(out->size == room ? read_rest(out, arena, descriptor, path, limit) : LL_OK);
    }
    return out->size <= limit
               ? LL_OK
               : ll_fail(LL_EINVALID, "%s is larger than the limit of %s", path, ll_size_text(arena, limit));
}

const char *ll_path_shown(const char *path)
{
    return ll_equal(path, "-") ? "standard input" : path;
}

ll_status ll_file_read(ll_span *out, ll_arena *arena, const char *path, size_t limit)
{
    LL_TRY(ll_file_require_visible(path));
    if (ll_equal(path, "-"))
        return read_all(out, arena, STDIN_FILENO, ll_path_shown(path), limit);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ll_file_error("open", path);
    ll_status status = read_all(out, arena, descriptor, path, limit);
    close(descriptor);
    return status;
}

ll_status ll_file_read_text(ll_span *out, ll_arena *arena, const char *path, size_t limit)
{
    LL_TRY(ll_file_read(out, arena, path, limit));
    LL_TRY_IN(ll_text_decode(out, arena), "%s", ll_path_shown(path));
    LL_TRY_IN(ll_text_require_utf8(*out), "%s", ll_path_shown(path));
    return LL_OK;
}

static ll_status fill(int descriptor, const char *path, ll_span content, unsigned mode)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t put = write(descriptor, content.data + done, content.size - done);
        if (put < 0 && errno != EINTR)
            return ll_file_error("write", path);
        done += put > 0 ? (size_t)put : 0;
    }
    return fchmod(descriptor, mode) == 0 && fsync(descriptor) == 0 ? LL_OK : ll_file_error("write", path);
}

static ll_status publish(const char *draft, const char *path, ll_file_clash clash)
{
    if (clash == LL_FILE_KEEP && (link(draft, path) == 0 || errno == EEXIST || ll_exists(path)))
        return LL_OK;
    /* Also for file systems without hard links. */
    return rename(draft, path) == 0 ? LL_OK : ll_file_error("write", path);
}

ll_status ll_file_write(ll_arena *arena, const char *path, ll_span content, unsigned mode, ll_file_clash clash)
{
    if (clash == LL_FILE_REPLACE && ll_is_special_file(path))
        return ll_fail(LL_ERROR, "cannot write %s: it is not a plain file", path);
    char *draft = (char *)ll_format(arena, "%s.XXXXXX", path);
    LL_TRY(ll_arena_status(arena));
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return ll_file_error("write", path);
    ll_status status = fill(descriptor, path, content, mode);
    close(descriptor);
    if (status == LL_OK)
        status = publish(draft, path, clash);
    unlink(draft);
    return status;
}

ll_status ll_make_folders(ll_arena *arena, const char *path, unsigned mode)
{
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] && path[end] != '/')
            continue;
        const char *folder = ll_copy(arena, path, end);
        if (!ll_is_folder(folder) && mkdir(folder, mode) != 0 && !(errno == EEXIST && ll_is_folder(folder)))
            return ll_file_error("make the folder", folder);
    }
    return LL_OK;
}

ll_status ll_list_folder(ll_strings *out, ll_arena *arena, const char *path)
{
    LL_TRY(ll_file_require_visible(path));
    DIR *folder = opendir(path);
    if (!folder)
        return ll_file_error("list", path);
    *out = (ll_strings){0};
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));)
        if (!ll_equal(entry->d_name, ".") && !ll_equal(entry->d_name, ".."))
            LL_PUSH(arena, *out, ll_format(arena, "%s", entry->d_name));
    ll_status status = errno ? ll_file_error("list", path) : ll_arena_status(arena);
    closedir(folder);
    LL_SORT(*out, ll_compare_strings);
    return status;
}

bool ll_is_folder(const char *path)
{
    struct stat about;
    return !hidden && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

bool ll_is_plain_file(const char *path)
{
    struct stat about;
    return !hidden && lstat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool ll_is_special_file(const char *path)
{
    struct stat about;
    return !hidden && lstat(path, &about) == 0 && !S_ISREG(about.st_mode);
}

bool ll_exists(const char *path)
{
    return !hidden && access(path, F_OK) == 0;
}

bool ll_is_listed(const char *path)
{
    struct stat about;
    return !hidden && lstat(path, &about) == 0;
}

const char *ll_path_join(ll_arena *arena, const char *folder, const char *name)
{
    return name[0] == '/' ? name : ll_format(arena, "%s%s%s", folder, ll_ends_with(folder, "/") ? "" : "/", name);
}

const char *ll_path_folder(ll_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? ll_copy(arena, path, slash == path ? 1 : (size_t)(slash - path)) : ".";
}

const char *ll_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

ll_status ll_path_resolve(const char **out, ll_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    LL_TRY(ll_equal(path, ".") ? LL_OK : ll_file_require_visible(path));
    if (!realpath(path, resolved))
        return ll_file_error("open", path);
    *out = ll_format(arena, "%s", resolved);
    return ll_arena_status(arena);
}

bool ll_is_same_file(ll_arena *arena, const char *a, const char *b)
{
    return ll_path_resolve(&a, arena, a) == LL_OK && ll_path_resolve(&b, arena, b) == LL_OK && ll_equal(a, b);
}

const char *ll_path_expand(ll_arena *arena, const char *path)
{
    const char *home = ll_env("HOME");
    return home && path[0] == '~' && (!path[1] || path[1] == '/') ? ll_format(arena, "%s%s", home, path + 1) : path;
}

const char *ll_path_find_upward(ll_arena *arena, const char *name)
{
    const char *folder = NULL;
    if (ll_path_resolve(&folder, arena, ".") != LL_OK)
        return NULL;
    for (;; folder = ll_path_folder(arena, folder)) {
        const char *path = ll_path_join(arena, folder, name);
        if (ll_is_listed(path))
            return path;
        if (strlen(folder) <= 1)
            return NULL;
    }
}

const char *ll_env(const char *name)
{
    const char *value = ll_variable(name);
    return value && *value ? value : NULL;
}

ll_status ll_xdg_folder(const char **out, ll_arena *arena, const char *variable, const char *fallback)
{
    const char *named = ll_env(variable), *home = ll_env("HOME");
    if (!named && !home)
        return ll_fail(LL_ENOTFOUND, "neither %s nor HOME is set", variable);
    *out = named ? ll_path_expand(arena, named) : ll_path_join(arena, home, fallback);
    return LL_OK;
}
