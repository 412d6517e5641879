/* Where a checkpoint's files are, a folder or a repository at one commit, and which of them make the checkpoint. */
#ifndef LL_PROBES_SOURCE_H
#define LL_PROBES_SOURCE_H

#include "receipts/dtype.h"
#include "receipts/manifest.h"

#include <stdatomic.h>

#define LL_LFS_POINTER "version https://git-lfs"
#define LL_LFS_DAMAGE "is a Git LFS pointer, not the file that it stands for"

typedef struct {
    const char *name;
    uint64_t size;
    ll_digest content; /* where the source vouches for it */
} ll_source_file;

typedef struct ll_source ll_source;

struct ll_source {
    ll_origin origin;
    const char *location, *repository, *commit, *endpoint; /* as in a manifest */
    LL_LIST(ll_source_file) files;                         /* sorted by name; below the top level, only GGUF files */
    const char *only;                                      /* the one file that the user named, or NULL */
    ll_container container;                                /* for GGUF, `only` is the first file of the model */
    size_t threads;                                        /* 0: one a processor */
    /* Exactly `size` bytes, which lie within the file. Called from several threads, each with its own arena. */
    ll_status (*read)(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file, uint64_t offset,
                      size_t size);
    /* Set by a read that nothing showed to come from the listed file, as a proxy's own page would not. Or NULL. */
    atomic_bool *unconfirmed;
    void *context;
};

/* Tells a person what is going on. Called from several threads; either function may be NULL. */
typedef struct {
    void (*progress)(size_t done, size_t total);
    void (*notice)(const char *text);
} ll_watcher;

/* NULL if there is no such file. */
const ll_source_file *ll_source_find(const ll_source *source, const char *name);
/* The whole of a small file, with a NUL after it. */
ll_status ll_source_read_whole(ll_span *out, ll_arena *arena, const ll_source *source, const ll_source_file *file);

/* By name, as a source must hold them. */
void ll_source_sort(ll_source *source);
bool ll_source_has_safetensors(const ll_source *source);

/* Whether an engine reads a file of this name, besides the weights and their configs. */
bool ll_source_is_companion(ll_arena *arena, const char *name);

/* The index to go by, or NULL. */
const ll_source_file *ll_source_index(const ll_source *source);
/* Without an index: the shards that make one checkpoint, including those that their numbering says are missing. */
ll_status ll_source_shards(ll_strings *out, ll_arena *arena, const ll_source *source);
/* Whether the named file is one shard among several, so that the config beside it describes more than it holds. */
bool ll_source_is_fragment(const ll_source *source);

#endif
