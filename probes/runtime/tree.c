#include "probes/runtime/tree.h"

#include "base/git.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ll_git *git;
    git_repository *repository;
    ll_arena *arena;
    ll_installed_files files;
    ll_status status;
} walker;

static int visit(const char *folder, const git_tree_entry *entry, void *context)
{
    walker *it = context;
    ll_installed_file file = {.name = ll_format(it->arena, "%s%s", folder, it->git->tree_entry_name(entry))};
    if (!*folder && !ll_equal(file.name, "vllm"))
        return 1; /* passes over it */
    if (it->git->tree_entry_type(entry) != GIT_OBJECT_BLOB || !ll_is_vllm_source(file.name))
        return 0;
    git_object *object = NULL;
    it->status = ll_git_result(it->git, it->git->tree_entry_to_object(&object, it->repository, entry));
    if (it->status == LL_OK) {
        const git_blob *blob = (const git_blob *)object;
        it->status = ll_digest_of(&file.digest, (ll_span){it->git->blob_rawcontent(blob), it->git->blob_rawsize(blob)});
        LL_PUSH(it->arena, it->files, file);
    }
    it->git->object_free(object);
    return it->status == LL_OK ? 0 : -1;
}

static ll_status read_commit(const char **id, walker *it, const char *repository, const char *revision)
{
    git_object *named = NULL, *commit = NULL, *tree = NULL;
    ll_status status = LL_OK;
    LL_TRY_IN(ll_git_repository(&it->repository, it->arena, it->git, repository, GIT_REPOSITORY_OPEN_NO_SEARCH),
              "%s is not a local clone", repository);
    if ((status = ll_git_result(it->git, it->git->revparse_single(&named, it->repository, revision))) != LL_OK) {
        ll_error_prefix("%s does not hold %s, which may need fetching", repository, revision);
        goto done;
    }
    LL_STEP(ll_git_result(it->git, it->git->object_peel(&commit, named, GIT_OBJECT_COMMIT)));
    LL_STEP(ll_git_result(it->git, it->git->object_peel(&tree, commit, GIT_OBJECT_TREE)));
    *id = ll_git_hex(it->git, it->arena, commit);
    int walked = it->git->tree_walk((const git_tree *)tree, GIT_TREEWALK_PRE, visit, it);
    status = it->status == LL_OK ? ll_git_result(it->git, walked) : it->status;
done:
    it->git->object_free(tree);
    it->git->object_free(commit);
    it->git->object_free(named);
    return status;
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
    walker it = {.arena = arena};
    *out = (ll_tree_comparison){0};
    LL_TRY(ll_git_open(&it.git, arena));
    LL_TRY(read_commit(&out->commit, &it, repository, revision));
    if (!it.files.count)
        return ll_fail(LL_EINVALID, "%s has no Python file under vllm/ at %s", repository, revision);
    LL_SORT(it.files, compare_names);
    LL_EACH (file, *installed) {
        if (!ll_is_vllm_source(file->name))
            continue;
        const ll_installed_file *committed = find(&it.files, file);
        if (!committed)
            LL_PUSH(arena, out->added, file->name);
        else if (!ll_digest_same(&committed->digest, &file->digest))
            LL_PUSH(arena, out->patched, file->name);
        else
            out->same++;
    }
    LL_EACH (file, it.files)
        if (!find(installed, file))
            LL_PUSH(arena, out->removed, file->name);
    return ll_arena_status(arena);
}
