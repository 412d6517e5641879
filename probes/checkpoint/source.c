#include "probes/checkpoint/source.h"

#include "base/text.h"
#include "probes/checkpoint/gguf_choice.h"
#include "probes/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LARGEST_INDEX = 512 << 20,
    LARGEST_CONFIG = 64 << 20, /* a config becomes a tree, many times its size */
    MOST_FILES = 200000
};

ll_status ll_source_add(ll_source *source, ll_arena *arena, ll_source_file file)
{
    if (source->files.count + source->below.count == MOST_FILES)
        return ll_fail(LL_ERROR, "%s has more than the limit of %s", source->location,
                       ll_plural(arena, MOST_FILES, "file"));
    if (strchr(file.name, '/') && source->origin == LL_ORIGIN_HUB && ll_is_companion(arena, file.name))
        LL_PUSH(arena, source->nested, file);
    if (strchr(file.name, '/') && !ll_gguf_is_named(file.name))
        LL_PUSH(arena, source->below, file.name);
    else
        LL_PUSH(arena, source->files, file);
    return ll_arena_status(arena);
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const ll_source_file *)a)->name, ((const ll_source_file *)b)->name);
}

void ll_source_sort(ll_source *source)
{
    LL_SORT(source->files, compare_files);
    LL_SORT(source->below, ll_compare_strings);
}

const ll_source_file *ll_source_find(const ll_source *source, const char *name)
{
    if (!source->files.count)
        return NULL;
    return bsearch(&(ll_source_file){.name = name}, source->files.items, source->files.count,
                   sizeof *source->files.items, compare_files);
}

const ll_source_file *ll_source_find_any_case(const ll_source *source, const char *name)
{
    const ll_source_file *found = ll_source_find(source, name);
    for (size_t i = 0; !found && i < source->files.count; i++)
        if (strcasecmp(source->files.items[i].name, name) == 0)
            found = &source->files.items[i];
    return found;
}

/* A mirror or a proxy may hold an older file of the same size. */
static ll_status check_as_listed(const ll_source *source, const ll_source_file *file, ll_span bytes)
{
    ll_source_file got = {0};
    bool in_lfs = ll_digest_is_set(&file->content);
    const char *listed = in_lfs ? file->content.hex : file->blob.hex, *found = in_lfs ? got.content.hex : got.blob.hex;
    if (!*listed)
        return LL_OK;
    LL_TRY(in_lfs ? ll_digest_of(&got.content, bytes) : ll_blob_id_of(&got.blob, bytes));
    if (ll_equal(listed, found))
        return LL_OK;
    return ll_fail(LL_ERROR,
                   "the %s that came for %s is not the file that the Hub lists: its oid is %.12s, not %.12s. A mirror "
                   "or a proxy may hold a stale copy; try again, or set HF_ENDPOINT to another",
                   file->name, source->location, found, listed);
}

ll_status ll_source_read_whole(ll_span *out, ll_arena *arena, const ll_source *source, const ll_source_file *file)
{
    uint64_t limit = ll_ends_with(file->name, ".index.json") ? LARGEST_INDEX : LARGEST_CONFIG;
    if (file->size > limit)
        return ll_fail(LL_ERROR, "%s of %s is larger than the limit of %s", file->name, source->location,
                       ll_size_text(arena, limit));
    char *bytes = ll_arena_alloc(arena, file->size + 1, 1);
    if (!bytes)
        return ll_fail_memory();
    *out = (ll_span){bytes, file->size};
    if (file->size)
        LL_TRY(source->read(bytes, arena, source, file, 0, file->size));
    return check_as_listed(source, file, *out);
}
