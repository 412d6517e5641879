#include "ledger/mirror.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

#include <ftw.h>
#include <git2.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X)                                                                                                  \
    X(libgit2_init) X(libgit2_shutdown) X(libgit2_opts) X(error_last) X(oid_fromstr) X(oid_tostr) X(repository_init) \
    X(repository_open_bare) X(repository_free) X(reference_iterator_glob_new) X(reference_next)                      \
    X(reference_iterator_free) X(reference_name) X(reference_target) X(reference_free) X(object_lookup)              \
    X(object_lookup_bypath) X(object_free) X(commit_parent_id) X(commit_create) X(blob_rawcontent) X(blob_rawsize)   \
    X(blob_create_from_buffer) X(treebuilder_new) X(treebuilder_insert) X(treebuilder_write) X(treebuilder_free)     \
    X(signature_now) X(signature_free)
/* clang-format on */
#define MEMBER(name) __typeof__(git_##name) *name;
#define BINDING(name) {"git_" #name, offsetof(functions, name)},

enum {
    WINDOW = 4 << 20,
    MOST_MAPPED = 16 << 20
};

typedef struct {
    FUNCTIONS(MEMBER)
} functions;

struct ll_mirror {
    functions git;
    git_repository *repository;
    bool fresh, suspect;
};

static ll_status check(ll_mirror *mirror, int code)
{
    const git_error *error = code < 0 ? mirror->git.error_last() : NULL;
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
    mirror->git.repository_free(mirror->repository);
    mirror->git.libgit2_shutdown();
}

ll_status ll_mirror_open(ll_mirror **out, ll_arena *arena, const char *path)
{
    static const ll_symbol symbols[] = {FUNCTIONS(BINDING)};
    ll_mirror *mirror = *out = ll_arena_alloc(arena, 1, sizeof *mirror);
    if (!mirror)
        return ll_fail_memory();
    LL_TRY_IN(ll_library_bind(&mirror->git, ll_format(arena, "libgit2.so.%d.%d", LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR),
                              symbols, LL_COUNT(symbols)),
              "sync needs libgit2");
    LL_TRY(check(mirror, mirror->git.libgit2_init()));
    LL_TRY(ll_arena_adopt(arena, mirror, close_mirror));
    /* A first sync reads every object once, and must not keep them all. */
    mirror->git.libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
    mirror->git.libgit2_opts(GIT_OPT_SET_MWINDOW_SIZE, (size_t)WINDOW);
    mirror->git.libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, (size_t)MOST_MAPPED);
    mirror->fresh = !ll_exists(path);
    return check(mirror, !mirror->fresh ? mirror->git.repository_open_bare(&mirror->repository, path)
                                        : mirror->git.repository_init(&mirror->repository, path, 1));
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
        mirror->git.oid_tostr(id.hex, sizeof id.hex, oid);
    return id;
}

ll_status ll_mirror_references(ll_git_items *out, ll_arena *arena, ll_mirror *mirror, const char *prefix)
{
    git_reference_iterator *walk = NULL;
    git_reference *reference = NULL;
    int code = 0;
    *out = (ll_git_items){0};
    LL_TRY(check(mirror,
                 mirror->git.reference_iterator_glob_new(&walk, mirror->repository, ll_format(arena, "%s*", prefix))));
    while ((code = mirror->git.reference_next(&reference, walk)) == 0) {
        LL_PUSH(arena, *out,
                (ll_git_item){ll_format(arena, "%s", mirror->git.reference_name(reference) + strlen(prefix)),
                              id_of(mirror, mirror->git.reference_target(reference))});
        mirror->git.reference_free(reference);
    }
    mirror->git.reference_iterator_free(walk);
    return code == GIT_ITEROVER ? ll_arena_status(arena) : check(mirror, code);
}

static ll_status look_up(git_object **out, ll_mirror *mirror, const ll_git_id *id, git_object_t type)
{
    git_oid oid;
    LL_TRY(check(mirror, mirror->git.oid_fromstr(&oid, id->hex)));
    return check(mirror, mirror->git.object_lookup(out, mirror->repository, &oid, type));
}

ll_status ll_mirror_parent(ll_git_id *out, ll_mirror *mirror, const ll_git_id *commit)
{
    git_object *object = NULL;
    LL_TRY(look_up(&object, mirror, commit, GIT_OBJECT_COMMIT));
    *out = id_of(mirror, mirror->git.commit_parent_id((git_commit *)object, 0));
    mirror->git.object_free(object);
    return LL_OK;
}

ll_status ll_mirror_file(ll_span *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *commit, const char *name)
{
    git_object *object = NULL, *blob = NULL;
    LL_TRY(look_up(&object, mirror, commit, GIT_OBJECT_COMMIT));
    int code = mirror->git.object_lookup_bypath(&blob, object, name, GIT_OBJECT_BLOB);
    ll_status status = code == GIT_ENOTFOUND || code == GIT_EINVALIDSPEC
                           ? ll_fail(LL_EINVALID, "commit %.12s has no file %s", commit->hex, name)
                           : check(mirror, code);
    if (status == LL_OK) {
        size_t size = (size_t)mirror->git.blob_rawsize((git_blob *)blob);
        *out = (ll_span){ll_copy(arena, mirror->git.blob_rawcontent((git_blob *)blob), size), size};
        status = ll_arena_status(arena);
    }
    mirror->git.object_free(blob);
    mirror->git.object_free(object);
    return status;
}

ll_status ll_mirror_blob(ll_git_id *out, ll_mirror *mirror, ll_span bytes)
{
    git_oid oid;
    LL_TRY(check(mirror, mirror->git.blob_create_from_buffer(&oid, mirror->repository, bytes.data, bytes.size)));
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
    LL_STEP(check(mirror, mirror->git.treebuilder_new(&builder, mirror->repository, NULL)));
    LL_EACH (file, *files) {
        LL_STEP(check(mirror, mirror->git.oid_fromstr(&oid, file->id.hex)));
        LL_STEP(check(mirror, mirror->git.treebuilder_insert(NULL, builder, file->name, &oid, GIT_FILEMODE_BLOB)));
    }
    LL_STEP(check(mirror, mirror->git.treebuilder_write(&oid, builder)));
    LL_STEP(check(mirror, mirror->git.object_lookup(&tree, mirror->repository, &oid, GIT_OBJECT_TREE)));
    LL_STEP(*tip->hex ? look_up(&parent, mirror, tip, GIT_OBJECT_COMMIT) : LL_OK);
    LL_STEP(check(mirror, mirror->git.signature_now(&author, "Loadline", "loadline@invalid")));
    /* The constness of the list of parents differs between releases. */
    LL_STEP(check(mirror, mirror->git.commit_create(&oid, mirror->repository, NULL, author, author, NULL, message,
                                                    (git_tree *)tree, parent != NULL, (void *)&parent)));
    *tip = id_of(mirror, &oid);
done:
    mirror->git.signature_free(author);
    mirror->git.object_free(parent);
    mirror->git.object_free(tree);
    mirror->git.treebuilder_free(builder);
    return status;
}
