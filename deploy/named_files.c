#include "deploy/named_files.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/text.h"
#include "receipts/json.h"

enum {
    MOST_FILES = 10000
};

/* `seen` has real paths, so that a link neither repeats a file nor leads in a circle. *found counts repeats too. */
static ll_status add(size_t *found, ll_named_files *out, ll_arena *arena, json_t *seen, ll_named_file file)
{
    const char *real = file.path;
    ll_strings names;
    if (!ll_equal(file.path, "-") && ll_path_resolve(&real, arena, file.path) != LL_OK)
        real = file.path; /* a pipe has none, and reading a missing file says so */
    bool again = json_object_get(seen, real), plain = ll_equal(file.path, "-") || !ll_is_folder(file.path);
    *found += again || plain;
    if (again)
        return LL_OK;
    if (json_object_set_new_nocheck(seen, real, json_true()) != 0)
        return ll_fail_memory();
    if (plain) {
        LL_PUSH(arena, out->files, file);
        return ll_require_at_most(out->files.count, MOST_FILES, "files");
    }
    LL_TRY(ll_list_folder(&names, arena, file.path));
    LL_EACH (name, names) {
        const char *path = ll_path_join(arena, file.path, *name);
        if (ll_is_folder(path) && **name == '.')
            LL_PUSH(arena, out->hidden, path);
        else if (ll_is_folder(path) || ll_matches_any(arena, ll_lower(arena, *name), "*.yaml *.yml *.json"))
            LL_TRY(add(found, out, arena, seen, (ll_named_file){.path = path, .in_folder = true}));
    }
    return LL_OK;
}

ll_status ll_named_files_list(ll_named_files *out, ll_arena *arena, const ll_strings *paths)
{
    json_t *seen = NULL;
    *out = (ll_named_files){0};
    LL_TRY(ll_json_keep(&seen, arena, json_object()));
    LL_EACH (path, *paths) {
        size_t found = 0;
        LL_TRY(ll_file_require_visible(*path));
        if (!ll_equal(*path, "-") && !ll_exists(*path))
            return ll_file_error("open", *path);
        LL_TRY_IN(add(&found, out, arena, seen, (ll_named_file){.path = *path}), "%s", *path);
        if (!found)
            return ll_fail(LL_EINVALID, "%s holds no .yaml, .yml or .json file, so there is nothing to check", *path);
        if (ll_is_folder(*path))
            LL_PUSH(arena, out->folders, *path);
    }
    LL_EACH (file, out->files)
        LL_PUSH(arena, out->folders, ll_path_folder(arena, file->path));
    return ll_arena_status(arena);
}
