#include "probes/checkpoint/gguf_choice.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/no_weights.h"
#include "probes/checkpoint/shards.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ENDING ".gguf"
#define NUMBERING "-00001-of-00002" ENDING

enum {
    LONGEST_LISTING = 1500 /* an error's message is bounded */
};

typedef struct {
    const char *first; /* its first file, which may be missing */
    uint64_t bytes;
} model;

typedef LL_LIST(model) models;

bool ll_gguf_is_named(const char *name)
{
    size_t length = strlen(name);
    return length >= strlen(ENDING) && strcasecmp(name + length - strlen(ENDING), ENDING) == 0;
}

bool ll_gguf_is_projector(const char *name)
{
    return ll_gguf_is_named(name) && strcasestr(ll_path_name(name), "mmproj");
}

uint64_t ll_gguf_named_parts(const char *name)
{
    if (strlen(name) < strlen(NUMBERING))
        return 0;
    const char *tail = name + strlen(name) - strlen(NUMBERING);
    for (size_t i = 0; tail[i]; i++)
        if (strchr("012", NUMBERING[i]) ? !strchr("0123456789", tail[i]) : tail[i] != NUMBERING[i])
            return 0;
    return strtoul(tail + strlen("-00001-of-"), NULL, 10);
}

const char *ll_gguf_part_name(ll_arena *arena, const char *name, uint64_t part)
{
    size_t stem = strlen(name) - strlen(NUMBERING);
    return ll_format(arena, "%.*s-%05" PRIu64 "%s", (int)stem, name, part + 1, name + stem + strlen("-00001"));
}

/* The files are sorted, so the parts of a model follow each other. */
static models list_models(ll_arena *arena, const ll_source *source)
{
    models found = {0};
    LL_EACH (file, source->files) {
        if (!ll_gguf_is_named(file->name) || ll_path_name(file->name)[0] == '.')
            continue;
        const char *first = ll_gguf_named_parts(file->name) ? ll_gguf_part_name(arena, file->name, 0) : file->name;
        if (found.count && ll_equal(found.items[found.count - 1].first, first))
            found.items[found.count - 1].bytes += file->size;
        else
            LL_PUSH(arena, found, (model){first, file->size});
    }
    return found;
}

/* "Q4_K" is no word of "m-Q4_K_M.gguf", and "F16" none of "m-BF16.gguf". */
static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; *word && (at = strcasestr(at, word)); at++)
        if ((at == name || strchr("-._/ ", at[-1])) && strchr("-./ ", at[strlen(word)]))
            return true;
    return false;
}

/* Importance matrices are GGUF files too. "imatrix" within a name marks a model that was quantized with one. */
static bool is_companion(const char *name)
{
    return ll_gguf_is_projector(name) || strncasecmp(ll_path_name(name), "imatrix", strlen("imatrix")) == 0 ||
           strcasestr(name, "imatrix" ENDING);
}

static models matching(ll_arena *arena, const models *all, const char *choice)
{
    models proper = {0}, companions = {0};
    LL_EACH (one, *all) {
        models *list = is_companion(one->first) ? &companions : &proper;
        if (!choice || has_word(one->first, choice))
            LL_PUSH(arena, *list, *one);
    }
    return proper.count ? proper : companions;
}

/* How much every name shares, up to the start of a word. */
static size_t shared_start(const models *list)
{
    const char *first = ll_path_name(list->items[0].first);
    size_t length = strlen(first) - strlen(ENDING);
    LL_EACH (one, *list)
        while (length && (!strchr("-.", first[length - 1]) || strncmp(first, ll_path_name(one->first), length) != 0))
            length--;
    return length;
}

/* The end of the name, as "Q4_K_M", where that chooses this model alone; else its path. */
static const char *short_name(ll_arena *arena, const models *all, const model *one, size_t shared)
{
    const char *name = ll_path_name(one->first);
    size_t stem = strlen(name) - strlen(ll_gguf_named_parts(name) ? NUMBERING : ENDING);
    const char *word = ll_copy(arena, name + ll_min(shared, stem), stem - ll_min(shared, stem));
    models meant = matching(arena, all, word);
    return meant.count == 1 && ll_equal(meant.items[0].first, one->first) ? word : one->first;
}

static ll_status ask_to_choose(ll_arena *arena, const ll_source *source, const models *all, const models *offered,
                               const char *problem)
{
    ll_buffer listing = {.arena = arena};
    size_t shared = shared_start(offered), shown = 0;
    for (; shown < offered->count && listing.size < LONGEST_LISTING; shown++)
        ll_buffer_printf(&listing, "\n  %11s  %s", ll_size_text(arena, offered->items[shown].bytes),
                         short_name(arena, all, &offered->items[shown], shared));
    if (shown < offered->count)
        ll_buffer_printf(&listing, "\n  and %zu more", offered->count - shown);
    return ll_fail(LL_ERROR, "%s has %s; choose one, as in %s:%s%s", source->location, problem, source->location,
                   short_name(arena, all, offered->items, shared), ll_buffer_text(&listing));
}

/* In a folder of models, the one that happens to be GGUF is no more meant than the others. */
static bool is_one_of_many(const ll_source *source, const models *found)
{
    bool others = false;
    LL_EACH (path, source->below)
        others |= ll_shard_is_named(*path);
    LL_EACH (one, *found)
        others &= strchr(one->first, '/') != NULL;
    return others;
}

ll_status ll_gguf_choose(ll_source *source, ll_arena *arena, const char *choice)
{
    if (!choice && ll_shards_exist(source))
        return LL_OK;
    models all = list_models(arena, source), meant = matching(arena, &all, choice), usual = matching(arena, &all, NULL);
    const ll_source_file *named = choice && ll_gguf_is_named(choice) ? ll_source_find(source, choice) : NULL;
    LL_TRY(ll_arena_status(arena));
    if (choice && !named && !meant.count)
        LL_TRY(ll_no_weights_in_subfolder(arena, source, choice));
    if (!usual.count && !named)
        return choice ? ll_fail(LL_ERROR, "%s has no GGUF files to choose '%s' from; name its top level alone",
                                source->location, choice)
                      : LL_OK;
    if (!choice && (source->origin == LL_ORIGIN_DISK || meant.count == 1) && is_one_of_many(source, &meant))
        return LL_OK;
    if (!named && !meant.count)
        return ask_to_choose(arena, source, &all, &usual, ll_format(arena, "no GGUF model called '%s'", choice));
    if (!named && meant.count > 1)
        return ask_to_choose(arena, source, &all, &meant,
                             choice ? ll_format(arena, "%zu GGUF models called '%s'", meant.count, choice)
                                    : ll_plural(arena, meant.count, "GGUF model"));
    source->container = LL_GGUF;
    source->only = named ? named->name : meant.items[0].first;
    return LL_OK;
}
