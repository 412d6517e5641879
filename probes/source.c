#include "probes/source.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define WEIGHTS ".safetensors"
#define INDEX ".safetensors.index.json"

enum {
    LARGEST_SMALL_FILE = 512 << 20,
    MOST_SHARDS = 10000
};

const ll_source_file *ll_source_find(const ll_source *source, const char *name)
{
    LL_EACH (file, source->files)
        if (ll_equal(file->name, name))
            return file;
    return NULL;
}

ll_status ll_source_read_whole(ll_span *out, ll_arena *arena, const ll_source *source, const ll_source_file *file)
{
    if (file->size > LARGEST_SMALL_FILE)
        return ll_fail(LL_ERROR, "%s is larger than the limit of %s", file->name,
                       ll_size_text(arena, LARGEST_SMALL_FILE));
    char *bytes = ll_arena_alloc(arena, file->size + 1, 1);
    if (!bytes)
        return ll_fail_memory();
    *out = (ll_span){bytes, file->size};
    return file->size ? source->read(bytes, arena, source, file, 0, file->size) : LL_OK;
}

static bool is_weights(const char *name)
{
    return ll_ends_with(name, WEIGHTS) && name[0] != '.'; /* not the "._" files that macOS leaves */
}

/* Mistral's own layout, which some repositories keep beside the usual one, and LoRA adapters. */
static bool is_second_set(const char *name)
{
    return ll_starts_with(name, "consolidated") || ll_starts_with(name, "adapter_model");
}

static bool has_first_set(const ll_source *source)
{
    LL_EACH (file, source->files)
        if (is_weights(file->name) && !is_second_set(file->name))
            return true;
    return false;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const ll_source_file *)a)->name, ((const ll_source_file *)b)->name);
}

void ll_source_sort(ll_source *source)
{
    LL_SORT(source->files, compare_files);
}

bool ll_source_has_safetensors(const ll_source *source)
{
    LL_EACH (file, source->files)
        if (is_weights(file->name))
            return true;
    return false;
}

bool ll_source_is_companion(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, name,
                          "tokenizer.json tokenizer_config.json tokenizer.model* tekken.json vocab.json vocab.txt "
                          "merges.txt *.tiktoken tiktoken.model spiece.model *processor_config.json [!.]*.py");
}

const ll_source_file *ll_source_index(const ll_source *source)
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
    return ll_equal(end, WEIGHTS) && out->total < MOST_SHARDS;
}

bool ll_source_is_fragment(const ll_source *source)
{
    numbering shard;
    if (!source->only)
        return false;
    if (read_numbering(&shard, source->only))
        return shard.total > 1 || shard.number == 0;
    return ll_source_find(source, "model" INDEX) && !ll_equal(source->only, "consolidated" WEIGHTS) &&
           !ll_equal(source->only, "model" WEIGHTS);
}

/* Some publishers count from 0, and then end at the total or one short of it. */
static void add_missing_of(ll_strings *shards, ll_arena *arena, const char *name, numbering first)
{
    const char *tail = name + first.stem + first.width;
    int width = name[first.stem] == '0' ? first.width : 0;
    for (unsigned long number = 1; number + (first.number == 0) <= first.total; number++) {
        const char *expected = ll_format(arena, "%.*s%0*lu%s", first.stem, name, width, number, tail);
        if (!ll_strings_have(shards, expected))
            LL_PUSH(arena, *shards, expected);
    }
}

static void add_missing(ll_strings *shards, ll_arena *arena)
{
    const char *series = "";
    for (size_t i = 0, present = shards->count; i < present; i++) {
        const char *name = shards->items[i];
        numbering shard;
        if (!read_numbering(&shard, name) || (*series && strncmp(series, name, (size_t)shard.stem) == 0))
            continue;
        series = name;
        add_missing_of(shards, arena, name, shard);
    }
    LL_SORT(*shards, ll_compare_strings);
}

static ll_status explain_absence(const ll_source *source)
{
    LL_EACH (file, source->files)
        if (ll_ends_with(file->name, ".bin") || ll_ends_with(file->name, ".pth"))
            return ll_fail(LL_ERROR,
                           "%s has no safetensors or GGUF files, only others such as %s, which Loadline cannot read",
                           source->location, file->name);
    return ll_fail(LL_ERROR, "%s has no safetensors files at its top level, and no GGUF files", source->location);
}

ll_status ll_source_shards(ll_strings *out, ll_arena *arena, const ll_source *source)
{
    const char *alone = source->only ? source->only : ll_source_find(source, "model" WEIGHTS) ? "model" WEIGHTS : NULL;
    bool first_set = has_first_set(source);
    *out = (ll_strings){0};
    LL_EACH (file, source->files)
        if (alone ? ll_equal(file->name, alone) : is_weights(file->name) && !(first_set && is_second_set(file->name)))
            LL_PUSH(arena, *out, file->name);
    LL_TRY(ll_arena_status(arena));
    if (!out->count)
        return explain_absence(source);
    if (!alone)
        add_missing(out, arena);
    return ll_arena_status(arena);
}
