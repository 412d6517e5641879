#include "probes/checkpoint/shards.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define WEIGHTS ".safetensors"
#define INDEX ".safetensors.index.json"

bool ll_shard_is_named(const char *path)
{
    return ll_ends_with(path, WEIGHTS) && ll_path_name(path)[0] != '.'; /* not the "._" files that macOS leaves */
}

/* Mistral's own layout, which some repositories keep beside the usual one, and LoRA adapters. */
static bool is_second_set(const char *name)
{
    return ll_starts_with(name, "consolidated") || ll_starts_with(name, "adapter_model");
}

static bool has_first_set(const ll_source *source)
{
    LL_EACH (file, source->files)
        if (ll_shard_is_named(file->name) && !is_second_set(file->name))
            return true;
    return false;
}

bool ll_shards_exist(const ll_source *source)
{
    LL_EACH (file, source->files)
        if (ll_shard_is_named(file->name))
            return true;
    return false;
}

const ll_source_file *ll_shards_index(const ll_source *source)
{
    const ll_source_file *usual = ll_source_find(source, "model" INDEX);
    if (source->only || usual || ll_source_find(source, "model" WEIGHTS))
        return source->only ? NULL : usual;
    LL_EACH (file, source->files)
        if (ll_ends_with(file->name, INDEX) && file->name[0] != '.' &&
            !(is_second_set(file->name) && has_first_set(source)))
            return file;
    return NULL;
}

typedef struct {
    int stem, width;
    unsigned long number, total;
} numbering;

/* "STEM-00002-of-00005.safetensors" */
static bool read_numbering(numbering *out, const char *name)
{
    const char *of = strstr(name, "-of-"), *digits = of;
    char *end = NULL;
    while (digits && digits > name && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    if (!of || digits == of)
        return false;
    *out = (numbering){(int)(digits - name), (int)(of - digits), strtoul(digits, NULL, 10), strtoul(of + 4, &end, 10)};
    return ll_equal(end, WEIGHTS);
}

bool ll_shard_is_fragment(const ll_source *source)
{
    numbering shard;
    if (!source->only)
        return false;
    if (read_numbering(&shard, source->only))
        return shard.total > 1 || shard.number == 0;
    return ll_source_find(source, "model" INDEX) && !ll_equal(source->only, "consolidated" WEIGHTS) &&
           !ll_equal(source->only, "model" WEIGHTS);
}

/* Some publishers count from 0, and then end at the total or one short of it. Stops once there are too many. */
static void add_missing_of(ll_strings *shards, ll_arena *arena, const ll_source *source, const char *name,
                           numbering first)
{
    const char *tail = name + first.stem + first.width;
    int width = name[first.stem] == '0' ? first.width : 0;
    for (unsigned long number = 1;
         number + (first.number == 0) <= first.total && shards->count <= LL_MOST_SHARDS && !ll_arena_status(arena);
         number++) {
        const char *expected = ll_format(arena, "%.*s%0*lu%s", first.stem, name, width, number, tail);
        if (!ll_source_find(source, expected))
            LL_PUSH(arena, *shards, expected);
    }
}

static void add_missing(ll_strings *shards, ll_arena *arena, const ll_source *source)
{
    const char *series = "";
    for (size_t i = 0, present = shards->count; i < present; i++) {
        const char *name = shards->items[i];
        numbering shard;
        if (!read_numbering(&shard, name) || (*series && strncmp(series, name, (size_t)shard.stem) == 0))
            continue;
        series = name;
        add_missing_of(shards, arena, source, name, shard);
    }
    LL_SORT(*shards, ll_compare_strings);
}

ll_status ll_shards_list(ll_strings *out, ll_arena *arena, const ll_source *source)
{
    const char *alone = source->only ? source->only : ll_source_find(source, "model" WEIGHTS) ? "model" WEIGHTS : NULL;
    bool first_set = has_first_set(source);
    *out = (ll_strings){0};
    LL_EACH (file, source->files)
        if (alone ? ll_equal(file->name, alone)
                  : ll_shard_is_named(file->name) && !(first_set && is_second_set(file->name)))
            LL_PUSH(arena, *out, file->name);
    if (!alone)
        add_missing(out, arena, source);
    if (out->count > LL_MOST_SHARDS)
        return ll_fail(LL_ERROR, "by its files' names, %s has more than the limit of %s", source->location,
                       ll_plural(arena, LL_MOST_SHARDS, "shard"));
    return ll_arena_status(arena);
}
