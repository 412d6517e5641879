#include "probes/runtime/tree.h"

#include "base/git_program.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_SOURCE = 64 << 20
};

static ll_status find_commit(const char **out, ll_arena *arena, const char *repository, const char *revision)
{
    ll_process commit = ll_git_command(arena, repository, "rev-parse --verify --end-of-options");
    ll_span answer;
    ll_status status = ll_git_output(&answer, arena, ll_git_command(arena, repository, "rev-parse --show-prefix"));
    if (status == LL_OK && answer.size)
        return ll_fail(LL_EINVALID, "%s is not a local clone, but a folder inside one", repository);
    LL_TRY(status == LL_EINVALID ? ll_wrap(status, "%s is not a local clone", repository) : status);
    LL_PUSH(arena, commit.command, ll_format(arena, "%s^{commit}", revision));
    LL_TRY_IN(ll_git_output(&answer, arena, commit), "%s does not hold %s, which may need fetching", repository,
              revision);
    *out = answer.data;
    return LL_OK;
}

static ll_status read_files(ll_installed_files *out, ll_arena *arena, const char *repository, const char *commit)
{
    ll_git_objects objects = {.command = ll_git_command(arena, repository, "cat-file --batch")};
    ll_strings lines;
    ll_span content;
    LL_TRY(ll_git_list(&lines, arena,
                       ll_git_command(arena, repository, ll_format(arena, "ls-tree -r -t -z %s -- vllm", commit))));
    /* The commit and its trees are read only to have them compared with their ids. */
    ll_status status = ll_git_object(&content, arena, &objects, commit, "commit", LARGEST_SOURCE);
    if (status == LL_OK)
        status =
            ll_git_object(&content, arena, &objects, ll_format(arena, "%s^{tree}", commit), "tree", LARGEST_SOURCE);
    for (size_t i = 0; status == LL_OK && i < lines.count; i++) { /* "MODE TYPE ID\tPATH" */
        const char *line = lines.items[i], *tab = strchr(line, '\t'), *id = line + strlen("100644 blob ");
        bool is_tree = ll_starts_with(line, "040000 tree ");
        if (!tab || !(is_tree || (ll_starts_with(line + strlen("100644"), " blob ") && ll_is_vllm_source(tab + 1))))
            continue;
        ll_installed_file file = {.name = tab + 1};
        status = ll_git_object(&content, arena, &objects, ll_copy(arena, id, (size_t)(tab - id)),
                               is_tree ? "tree" : "blob", LARGEST_SOURCE);
        status = status == LL_OK ? ll_digest_of(&file.digest, content) : ll_wrap(status, "%s", file.name);
        if (!is_tree)
            LL_PUSH(arena, *out, file);
    }
    ll_git_objects_stop(&objects);
    return status == LL_OK ? LL_OK : ll_wrap(status, "%s", repository);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const ll_installed_file *)a)->name, ((const ll_installed_file *)b)->name);
}

static const ll_installed_file *find(const ll_installed_files *sorted, const ll_installed_file *file)
{
    return sorted->count ? bsearch(file, sorted->items, sorted->count, sizeof *file, compare_names) : NULL;
}

ll_status ll_tree_compare(ll_tree_comparison *out, ll_arena *arena, const char *repository, const char *revision,
                          const ll_installed_files *installed)
{
    ll_installed_files files = {0};
    *out = (ll_tree_comparison){0};
    LL_TRY(find_commit(&out->commit, arena, repository, revision));
    LL_TRY(read_files(&files, arena, repository, out->commit));
    if (!files.count)
        return ll_fail(LL_EINVALID, "%s has no Python file under vllm/ at %s", repository, revision);
    LL_SORT(files, compare_names);
    LL_EACH (file, *installed) {
        if (!ll_is_vllm_source(file->name))
            continue;
        const ll_installed_file *committed = find(&files, file);
        if (!committed)
            LL_PUSH(arena, out->added, file->name);
        else if (!ll_digest_same(&committed->digest, &file->digest))
            LL_PUSH(arena, out->patched, file->name);
        else
            out->same++;
    }
    LL_EACH (file, files)
        if (!find(installed, file))
            LL_PUSH(arena, out->removed, file->name);
    return ll_arena_status(arena);
}
