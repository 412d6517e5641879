#include "ledger/mirror.h"

#include "base/file.h"
#include "base/git_program.h"
#include "base/text.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

#define HERE "--git-dir=. " /* or, from a damaged mirror, git would go on to the repository around it */

enum {
    ID_LENGTH = 40,
    LARGEST_LISTING = 1 << 20 /* a commit or a tree */
};

struct ll_mirror {
    const char *path;
    ll_git_objects objects;
    bool suspect;
};

static ll_status blame(ll_mirror *mirror)
{
    mirror->suspect = true;
    return ll_wrap(LL_ERROR, "the local mirror");
}

static void close_mirror(void *mirror)
{
    ll_git_objects_stop(&((ll_mirror *)mirror)->objects);
}

ll_status ll_mirror_open(ll_mirror **out, ll_arena *arena, const char *path)
{
    ll_mirror *mirror = *out = ll_arena_alloc(arena, 1, sizeof *mirror);
    if (!mirror)
        return ll_fail_memory();
    *mirror = (ll_mirror){.path = path, .objects.command = ll_git_command(arena, path, HERE "cat-file --batch")};
    LL_TRY(ll_arena_adopt(arena, mirror, close_mirror));
    if (ll_exists(path))
        return LL_OK;
    ll_process init = ll_git_command(arena, path, HERE "init --quiet --bare --template= --object-format=sha1");
    LL_TRY(ll_make_folders(arena, path, 0777));
    return ll_git_output(&(ll_span){0}, arena, init) == LL_OK ? LL_OK : blame(mirror);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    remove(path);
    return 0;
}

void ll_mirror_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool ll_mirror_is_suspect(const ll_mirror *mirror)
{
    return mirror && mirror->suspect;
}

/* None, unless the text begins with one. */
static ll_git_id id_at(const char *text)
{
    ll_git_id id = {{0}};
    if (strspn(text, "0123456789abcdef") == ID_LENGTH)
        memcpy(id.hex, text, ID_LENGTH);
    return id;
}

ll_status ll_mirror_references(ll_git_items *out, ll_arena *arena, ll_mirror *mirror, const char *prefix)
{
    ll_process git = ll_git_command(arena, mirror->path, HERE "for-each-ref --format=%(objectname):%(refname)");
    ll_span all;
    *out = (ll_git_items){0};
    LL_PUSH(arena, git.command, prefix);
    LL_TRY(ll_git_output(&all, arena, git) == LL_OK ? LL_OK : blame(mirror));
    ll_strings lines = ll_split(arena, all.data, "\n");
    LL_EACH (line, lines)
        LL_PUSH(arena, *out, (ll_git_item){*line + strcspn(*line, ":") + 1 + strlen(prefix), id_at(*line)});
    return ll_arena_status(arena);
}

static ll_status load(ll_span *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *id, const char *type,
                      size_t limit)
{
    ll_status status = ll_git_object(out, arena, &mirror->objects, id->hex, type, limit);
    return status == LL_OK || status == LL_EINVALID ? status : blame(mirror);
}

/* Commits and trees are parsed here, since git would load them at any size, and would exit on a malformed one. */
static ll_status read_commit(ll_git_id *tree, ll_git_id *parent, ll_arena *arena, ll_mirror *mirror,
                             const ll_git_id *id)
{
    ll_span text;
    LL_TRY(load(&text, arena, mirror, id, "commit", LARGEST_LISTING));
    *tree = id_at(ll_starts_with(text.data, "tree ") ? text.data + strlen("tree ") : "");
    if (!*tree->hex || !strstr(text.data, "\nauthor ") || !strstr(text.data, "\ncommitter "))
        return ll_fail(LL_EINVALID, "commit %.12s is malformed", id->hex);
    const char *next = strchr(text.data, '\n');
    *parent = id_at(ll_starts_with(next, "\nparent ") ? next + strlen("\nparent ") : "");
    return LL_OK;
}

/* An entry of a tree is "MODE NAME", a NUL, and an id in binary. A file's mode begins with 100. */
static ll_git_id find_file(ll_span tree, const char *name)
{
    ll_git_id id = {{0}};
    for (size_t at = 0, end; at < tree.size && !*id.hex; at = end + ID_LENGTH / 2) {
        const char *entry = tree.data + at, *space = strchr(entry, ' ');
        end = at + strlen(entry) + 1;
        if (end + ID_LENGTH / 2 <= tree.size && ll_starts_with(entry, "100") && space && ll_equal(space + 1, name))
            for (size_t i = 0; i < ID_LENGTH / 2; i++)
                snprintf(id.hex + 2 * i, 3, "%02x", (unsigned char)tree.data[end + i]);
    }
    return id;
}

ll_status ll_mirror_file(ll_span *out, ll_git_id *parent, ll_arena *arena, ll_mirror *mirror, const ll_git_id *commit,
                         const char *name, size_t limit)
{
    ll_git_id id;
    ll_span tree;
    LL_TRY(read_commit(&id, parent ? parent : &(ll_git_id){{0}}, arena, mirror, commit));
    LL_TRY(load(&tree, arena, mirror, &id, "tree", LARGEST_LISTING));
    id = find_file(tree, name);
    if (!*id.hex)
        return ll_fail(LL_EINVALID, "commit %.12s has no file %s", commit->hex, name);
    LL_TRY_IN(load(out, arena, mirror, &id, "blob", limit), "commit %.12s: %s", commit->hex, name);
    return LL_OK;
}

ll_status ll_mirror_commit(ll_git_id *tip, ll_arena *arena, ll_mirror *mirror, const ll_mirror_files *files,
                           const char *message)
{
    ll_process git = ll_git_command(arena, mirror->path, HERE "fast-import --quiet --done --date-format=now --depth=0");
    ll_buffer stream = {.arena = arena};
    ll_span id;
    ll_buffer_printf(&stream, "commit refs/next\nmark :1\ncommitter Loadline <loadline@invalid> now\ndata %zu\n%s\n",
                     strlen(message), message);
    if (*tip->hex)
        ll_buffer_printf(&stream, "from %s\ndeleteall\n", tip->hex);
    LL_EACH (file, *files) {
        ll_buffer_printf(&stream, "M 100644 inline %s\ndata %zu\n", file->name, file->bytes.size);
        ll_buffer_add(&stream, file->bytes.data, file->bytes.size);
    }
    ll_buffer_puts(&stream, "\n\nget-mark :1\nreset refs/next\n\ndone\n"); /* the reset leaves no reference behind */
    git.input = ll_buffer_span(&stream);
    LL_TRY(ll_git_output(&id, arena, git) == LL_OK ? LL_OK : blame(mirror));
    *tip = id_at(id.data);
    return *tip->hex ? LL_OK : ll_fail(LL_ERROR, "git did not name the commit that it made");
}
