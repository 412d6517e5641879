/* Where a checkpoint's files are: a folder, or a repository at one commit. */
#ifndef LL_PROBES_CHECKPOINT_SOURCE_H
#define LL_PROBES_CHECKPOINT_SOURCE_H

#include "receipts/blob_id.h"
#include "receipts/dtype.h"
#include "receipts/manifest.h"

#include <stdatomic.h>

#define LL_LFS_POINTER "version https://git-lfs"
#define LL_LFS_DAMAGE "is a Git LFS pointer, not the file that it stands for"

typedef struct {
    const char *name;
    uint64_t size;
    ll_digest content; /* where the source vouches for it */
    ll_blob_id blob;   /* likewise. None for a file in LFS, of which git has only the pointer */
} ll_source_file;

typedef LL_LIST(ll_source_file) ll_source_files;

typedef struct ll_source ll_source;

struct ll_source {
    ll_origin origin;
    const char *location, *repository, *commit, *endpoint; /* as in a manifest */
    ll_source_files files;                                 /* sorted by name; below the top level, only GGUF files */
    ll_source_files nested; /* on the Hub, the files in subfolders that an engine reads */
    ll_strings below;       /* the paths of the other files in subfolders, as far as they were looked for */
    const char *only;       /* the one file that the user named, or NULL */
    ll_container container; /* for GGUF, `only` is the first file of the model */
    size_t threads;         /* 0: one a processor */
    /* Exactly `size` bytes, which lie within the file. Called from several threads, each with its own arena. */
    ll_status (*read)(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file, uint64_t offset,
                      size_t size);
    /* Set by a read that nothing showed to come from the listed file, as a proxy's own page would not. Or NULL. */
    atomic_bool *unconfirmed;
    void *context;
};

/* `file.name` is its path from the top. Fails beyond the limit on files. */
ll_status ll_source_add(ll_source *source, ll_arena *arena, ll_source_file file);
/* By name, as they must be before any is looked for. */
void ll_source_sort(ll_source *source);

/* NULL if there is no such file. */
const ll_source_file *ll_source_find(const ll_source *source, const char *name);
/* That file, or else one whose name differs only in letter case; or NULL. */
const ll_source_file *ll_source_find_any_case(const ll_source *source, const char *name);
/* The whole of a config or an index, with a NUL after it. Fails if it lacks the digest that the source lists. */
ll_status ll_source_read_whole(ll_span *out, ll_arena *arena, const ll_source *source, const ll_source_file *file);

#endif
