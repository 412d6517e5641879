#include "ledger/mirror.h"

#include "base/file.h"
#include "base/git.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

enum {
    WINDOW = 4 << 20,
    MOST_MAPPED = 16 << 20,
    LARGEST_LISTING = 1 << 20 /* a commit or a tree */
};

struct ll_mirror {
    const ll_git *git;
    git_repository *repository;
    git_odb *objects;
    bool fresh, suspect;
};

static ll_status check(ll_mirror *mirror, int code)
{
    const git_error *error = code < 0 ? mirror->git->error_last() : NULL;
    /* Nothing here has had time to rot, so it came like that, and must not stop the other logs. */
    if (error && mirror->fresh &&
        (error->klass == GIT_ERROR_OBJECT || error->klass == GIT_ERROR_TREE || error->klass == GIT_ERROR_INVALID))
        return ll_fail(LL_EINVALID, "one of its git objects is malformed: %s", error->message);
    mirror->suspect |= code < 0;
    return code < 0 ? ll_fail(LL_ERROR, "the local mirror: %s", error ? error->message : "libgit2 failed") : LL_OK;
}

static void close_mirror(void *thing)
{
    ll_mirror *mirror = thing;
    mirror->git->odb_free(mirror->objects);
    mirror->git->repository_free(mirror->repository);
}

ll_status ll_mirror_open(ll_mirror **out, ll_arena *arena, const char *path)
{
    ll_mirror *mirror = *out = ll_arena_alloc(arena, 1, sizeof *mirror);
    if (!mirror)
        return ll_fail_memory();
    LL_TRY(ll_git_open(&mirror->git, arena));
    LL_TRY(ll_arena_adopt(arena, mirror, close_mirror));
    /* A first sync reads every object once, and must not keep them all. */
    mirror->git->libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
    mirror->git->libgit2_opts(GIT_OPT_SET_MWINDOW_SIZE, (size_t)WINDOW);
    mirror->git->libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, (size_t)MOST_MAPPED);
    mirror->fresh = !ll_exists(path);
    LL_TRY(check(mirror, mirror->fresh ? mirror->git->repository_init(&mirror->repository, path, 1)
                                       : mirror->git->repository_open_bare(&mirror->repository, path)));
    return check(mirror, mirror->git->repository_odb(&mirror->objects, mirror->repository));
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

static ll_git_id id_of(const ll_mirror *mirror, const git_oid *oid)
{
    ll_git_id id = {{0}};
    if (oid)
        mirror->git->oid_tostr(id.hex, sizeof id.hex, oid);
    return id;
}

ll_status ll_mirror_references(ll_git_items *out, ll_arena *arena, ll_mirror *mirror, const char *prefix)
{
    git_reference_iterator *walk = NULL;
    git_reference *reference = NULL;
    int code = 0;
    *out = (ll_git_items){0};
    LL_TRY(check(mirror,
                 mirror->git->reference_iterator_glob_new(&walk, mirror->repository, ll_format(arena, "%s*", prefix))));
    while ((code = mirror->git->reference_next(&reference, walk)) == 0) {
        LL_PUSH(arena, *out,
                (ll_git_item){ll_format(arena, "%s", mirror->git->reference_name(reference) + strlen(prefix)),
                              id_of(mirror, mirror->git->reference_target(reference))});
        mirror->git->reference_free(reference);
    }
    mirror->git->reference_iterator_free(walk);
    return code == GIT_ITEROVER ? ll_arena_status(arena) : check(mirror, code);
}

/* libgit2 unpacks an object whole, and a few bytes at the remote can stand for gigabytes: so its size is read first. */
static ll_status load(git_object **out, ll_mirror *mirror, const git_oid *oid, git_object_t type, size_t limit)
{
    size_t size = 0;
    git_object_t found = GIT_OBJECT_INVALID;
    LL_TRY(check(mirror, mirror->git->odb_read_header(&size, &found, mirror->objects, oid)));
    if (found != type)
        return ll_fail(LL_EINVALID, "git object %.12s is of the wrong type", id_of(mirror, oid).hex);
    if (size > limit)
        return ll_fail(LL_EINVALID, "git object %.12s is larger than the limit of %zu MiB", id_of(mirror, oid).hex,
                       limit >> 20);
    return check(mirror, mirror->git->object_lookup(out, mirror->repository, oid, type));
}

static ll_status load_commit(git_object **out, ll_mirror *mirror, const ll_git_id *id)
{
    git_oid oid;
    LL_TRY(check(mirror, mirror->git->oid_fromstr(&oid, id->hex)));
    return load(out, mirror, &oid, GIT_OBJECT_COMMIT, LARGEST_LISTING);
}

ll_status ll_mirror_parent(ll_git_id *out, ll_mirror *mirror, const ll_git_id *commit)
{
    git_object *object = NULL;
    LL_TRY(load_commit(&object, mirror, commit));
    *out = id_of(mirror, mirror->git->commit_parent_id((git_commit *)object, 0));
    mirror->git->object_free(object);
    return LL_OK;
}

ll_status ll_mirror_file(ll_span *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *commit, const char *name,
                         size_t limit)
{
    const ll_git *git = mirror->git;
    git_object *object = NULL, *tree = NULL, *blob = NULL;
    ll_status status = LL_OK;
    LL_STEP(load_commit(&object, mirror, commit));
    LL_STEP(load(&tree, mirror, git->commit_tree_id((git_commit *)object), GIT_OBJECT_TREE, LARGEST_LISTING));
    const git_tree_entry *entry = git->tree_entry_byname((git_tree *)tree, name);
    if (!entry || git->tree_entry_type(entry) != GIT_OBJECT_BLOB)
        LL_STEP(ll_fail(LL_EINVALID, "commit %.12s has no file %s", commit->hex, name));
    status = load(&blob, mirror, git->tree_entry_id(entry), GIT_OBJECT_BLOB, limit);
    LL_STEP(status == LL_OK ? LL_OK : ll_wrap(status, "commit %.12s: %s", commit->hex, name));
    size_t size = (size_t)git->blob_rawsize((git_blob *)blob);
    *out = (ll_span){ll_copy(arena, git->blob_rawcontent((git_blob *)blob), size), size};
    status = ll_arena_status(arena);
done:
    git->object_free(blob);
    git->object_free(tree);
    git->object_free(object);
    return status;
}

ll_status ll_mirror_blob(ll_git_id *out, ll_mirror *mirror, ll_span bytes)
{
    git_oid oid;
    LL_TRY(check(mirror, mirror->git->blob_create_from_buffer(&oid, mirror->repository, bytes.data, bytes.size)));
    *out = id_of(mirror, &oid);
    return LL_OK;
}

ll_status ll_mirror_commit(ll_git_id *tip, ll_mirror *mirror, const ll_git_items *files, const char *message)
{
    git_treebuilder *builder = NULL;
    git_object *tree = NULL, *parent = NULL;
    git_signature *author = NULL;
    git_oid oid;
    ll_status status = LL_OK;
    LL_STEP(check(mirror, mirror->git->treebuilder_new(&builder, mirror->repository, NULL)));
    LL_EACH (file, *files) {
        LL_STEP(check(mirror, mirror->git->oid_fromstr(&oid, file->id.hex)));
        LL_STEP(check(mirror, mirror->git->treebuilder_insert(NULL, builder, file->name, &oid, GIT_FILEMODE_BLOB)));
    }
    LL_STEP(check(mirror, mirror->git->treebuilder_write(&oid, builder)));
    LL_STEP(check(mirror, mirror->git->object_lookup(&tree, mirror->repository, &oid, GIT_OBJECT_TREE)));
    LL_STEP(*tip->hex ? load_commit(&parent, mirror, tip) : LL_OK);
    LL_STEP(check(mirror, mirror->git->signature_now(&author, "Loadline", "loadline@invalid")));
    /* The constness of the list of parents differs between releases. */
    LL_STEP(check(mirror, mirror->git->commit_create(&oid, mirror->repository, NULL, author, author, NULL, message,
                                                     (git_tree *)tree, parent != NULL, (void *)&parent)));
    *tip = id_of(mirror, &oid);
done:
    mirror->git->signature_free(author);
    mirror->git->object_free(parent);
    mirror->git->object_free(tree);
    mirror->git->treebuilder_free(builder);
    return status;
}
