#include "probes/mint/sparse_copy.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "probes/checkpoint/safetensors.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beside the files that an engine is known to read, a model's own code may open any of these. */
#define SETTINGS "*.json *.txt *.yaml *.yml *.py *.jinja *.model"

enum {
    LARGEST_SMALL = 64 << 20,
    MOST_SMALL = 1 << 30 /* all together */
};

typedef struct {
    const ll_source *source;
    ll_sparse_files *files;
} reading;

static bool holds_tensors(const char *name)
{
    return ll_ends_with(name, ".safetensors");
}

static ll_status read_header(ll_sparse_file *file, ll_arena *arena, const ll_source *source)
{
    unsigned char start[LL_LENGTH_BYTES] = {0};
    uint64_t length = 0;
    if (file->listed.size > sizeof start)
        LL_TRY(source->read(start, arena, source, &file->listed, 0, sizeof start));
    for (size_t i = sizeof start; i > 0; i--)
        length = length << 8 | start[i - 1];
    if (!length || length > LL_LONGEST_HEADER || length > file->listed.size - sizeof start)
        return ll_fail(LL_EINVALID, "%s of %s does not begin with a safetensors header", file->listed.name,
                       source->location);
    char *header = ll_arena_alloc(arena, length, 1);
    if (!header)
        return ll_fail_memory();
    file->content = (ll_span){header, length};
    return source->read(header, arena, source, &file->listed, sizeof start, length);
}

static ll_status read_file(ll_arena *arena, size_t index, void *context)
{
    const reading *all = context;
    ll_sparse_file *file = &all->files->items[index];
    if (file->content.data)
        return LL_OK;
    return holds_tensors(file->listed.name) ? read_header(file, arena, all->source)
                                            : ll_source_read_whole(&file->content, arena, all->source, &file->listed);
}

static ll_span known_header(const ll_observation *seen, const char *name)
{
    LL_EACH (shard, seen->manifest.shards)
        for (size_t i = 0; ll_equal(shard->name, name) && i < seen->carriers.count; i++)
            if (ll_digest_same(&seen->carriers.items[i].id, &shard->header))
                return seen->carriers.items[i].bytes;
    return (ll_span){0};
}

static bool is_copied(ll_arena *arena, const ll_source_file *file, const ll_input *input)
{
    if (holds_tensors(file->name))
        return ll_equal(input->option, LL_OWN_FILES) || input->use == LL_USE_WEIGHTS;
    if (ll_matches_any(arena, file->name, "*.gguf *model*.bin"))
        return false;
    return ll_input_find(input, file->name) || ll_ends_with(file->name, ".index.json") ||
           (file->size <= LARGEST_SMALL && ll_matches_any(arena, file->name, SETTINGS));
}

ll_status ll_sparse_files_read(ll_sparse_files *out, ll_arena *arena, const ll_source *source, const ll_input *input,
                               const ll_observation *seen)
{
    uint64_t small = 0;
    *out = (ll_sparse_files){0};
    LL_EACH (file, source->files)
        if (is_copied(arena, file, input))
            LL_PUSH(arena, *out, (ll_sparse_file){*file, seen ? known_header(seen, file->name) : (ll_span){0}});
    LL_EACH (file, input->files)
        if (strchr(file->stamp.name, '/'))
            LL_PUSH(arena, *out,
                    (ll_sparse_file){.listed = {file->stamp.name, file->stamp.size, file->stamp.content, file->blob}});
    LL_EACH (file, *out) {
        const char *name = file->listed.name;
        if (*name == '/' || ll_starts_with(name, "../") || strstr(name, "/../"))
            return ll_fail(LL_EINVALID, "%s lists %s, which lies outside it", source->location, name);
        small += holds_tensors(name) ? 0 : ll_min(file->listed.size, MOST_SMALL + 1);
    }
    if (small > MOST_SMALL)
        return ll_fail(LL_ERROR, "the files of %s beside its weights take more than the limit of %s", source->location,
                       ll_size_text(arena, MOST_SMALL));
    LL_TRY(ll_arena_status(arena));
    return ll_parallel(arena, out->count, source->threads, read_file, &(reading){source, out});
}

static ll_status write_file(const char *path, const ll_sparse_file *file)
{
    unsigned char start[LL_LENGTH_BYTES];
    size_t lead = holds_tensors(file->listed.name) ? sizeof start : 0;
    for (size_t i = 0; i < sizeof start; i++)
        start[i] = (unsigned char)((uint64_t)file->content.size >> 8 * i);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return ll_file_error("write", path);
    bool written = write(descriptor, start, lead) == (ssize_t)lead &&
                   write(descriptor, file->content.data, file->content.size) == (ssize_t)file->content.size &&
                   ftruncate(descriptor, (off_t)file->listed.size) == 0;
    ll_status status = written ? LL_OK : ll_file_error("write", path);
    close(descriptor);
    return status;
}

ll_status ll_sparse_files_write(ll_arena *arena, const char *folder, const ll_sparse_files *files)
{
    LL_TRY(ll_make_folders(arena, folder, 0755));
    LL_EACH (file, *files) {
        const char *path = ll_path_join(arena, folder, file->listed.name);
        LL_TRY(ll_make_folders(arena, ll_path_folder(arena, path), 0755));
        LL_TRY(write_file(path, file));
    }
    return LL_OK;
}
