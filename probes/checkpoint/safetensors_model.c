#include "probes/checkpoint/safetensors_model.h"

#include "base/caller.h"
#include "base/parallel.h"
#include "base/text.h"
#include "probes/checkpoint/configs.h"
#include "probes/checkpoint/index.h"
#include "probes/checkpoint/no_weights.h"
#include "probes/checkpoint/shards.h"
#include "probes/inputs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_HEADER_BYTES = 1 << 30
};

typedef struct {
    const char *name;
    const ll_source_file *file; /* NULL if it is missing */
    size_t listed;              /* its position in the index */
    uint64_t length;            /* of its header, once that is known to be plausible */
    ll_carrier json;
    ll_header header;
} shard;

typedef struct {
    const ll_source *source;
    ll_carrier index_text;
    ll_index index;
    const char *index_fault;
    LL_LIST(shard) shards;
    atomic_size_t done;
} reading;

static ll_status damaged(shard *self, ll_damage_kind kind, const char *text)
{
    self->header.damage = (ll_damage){.kind = kind, .text = text};
    return LL_OK;
}

static ll_status missing(shard *self, ll_arena *arena, const ll_source *source)
{
    const ll_source_file *like = ll_source_find_any_case(source, self->name);
    return damaged(self, LL_DAMAGE_MISSING,
                   like ? ll_format(arena, "is missing: %s differs from it in letter case", like->name) : "is missing");
}

static ll_status cut_short(shard *self, ll_arena *arena, uint64_t needed, const char *what)
{
    return damaged(self, LL_DAMAGE_TRUNCATED,
                   ll_format(arena, "is truncated: it has %s, and %s %s", ll_plural(arena, self->file->size, "byte"),
                             what, ll_count_text(arena, needed)));
}

/* `start` has eight bytes. */
static const char *why_no_header(const char *start)
{
    if (start[0] == '<')
        return "is a web page, not a safetensors file";
    if (memcmp(start, "PK\3\4", 4) == 0)
        return "is a zip archive, as PyTorch's pickles are, not a safetensors file";
    return "does not begin with a safetensors header of at most 100,000,000 bytes";
}

static ll_status read_length(ll_arena *arena, size_t position, void *context)
{
    const reading *all = context;
    const ll_source *source = all->source;
    shard *self = &all->shards.items[position];
    unsigned char start[LL_LENGTH_BYTES];
    uint64_t length = 0;
    if (!self->file)
        return missing(self, arena, source);
    if (self->file->size < sizeof start)
        return cut_short(self, arena, sizeof start, "the header's length alone takes");
    LL_TRY(source->read(start, arena, source, self->file, 0, sizeof start));
    if (memcmp(start, LL_LFS_POINTER, sizeof start) == 0)
        return damaged(self, LL_DAMAGE_LFS_POINTER, LL_LFS_DAMAGE);
    for (size_t i = sizeof start; i > 0; i--)
        length = length << 8 | start[i - 1];
    if (length == 0 || length > LL_LONGEST_HEADER)
        return damaged(self, LL_DAMAGE_HEADER, why_no_header((const char *)start));
    if (length > self->file->size - sizeof start)
        return cut_short(self, arena, sizeof start + length, "its header alone takes");
    self->length = length;
    return LL_OK;
}

/* Before any is fetched, because all of them are held at once. */
static ll_status limit_headers(ll_arena *arena, const reading *all)
{
    uint64_t bytes = 0;
    LL_EACH (self, all->shards)
        bytes += self->length;
    if (bytes > MOST_HEADER_BYTES)
        return ll_fail(LL_ERROR, "the headers of %s take %s, more than the limit of %s", all->source->location,
                       ll_size_text(arena, bytes), ll_size_text(arena, MOST_HEADER_BYTES));
    return LL_OK;
}

static ll_status fetch_header(shard *self, ll_arena *arena, const ll_source *source)
{
    char *json = ll_arena_alloc(arena, self->length + 1, 1);
    if (!json)
        return ll_fail_memory();
    LL_TRY(source->read(json, arena, source, self->file, LL_LENGTH_BYTES, self->length));
    self->json.bytes = (ll_span){json, self->length};
    return ll_digest_of(&self->json.id, self->json.bytes);
}

static uint64_t described_size(const shard *self)
{
    return LL_LENGTH_BYTES + self->json.bytes.size + self->header.data_bytes;
}

static ll_status check_length(shard *self, ll_arena *arena)
{
    uint64_t whole = described_size(self);
    if (self->file->size < whole)
        return cut_short(self, arena, whole, "its header describes");
    if (self->file->size > whole)
        return damaged(
            self, LL_DAMAGE_OFFSETS,
            ll_format(arena, "has %s after its last tensor", ll_plural(arena, self->file->size - whole, "byte")));
    return LL_OK;
}

static ll_status read_shard(ll_arena *arena, size_t position, void *context)
{
    reading *all = context;
    shard *self = &all->shards.items[position];
    const ll_damage *damage = &self->header.damage;
    if (!damage->text)
        LL_TRY(fetch_header(self, arena, all->source));
    if (!damage->text)
        LL_TRY_IN(ll_header_parse(&self->header, arena, self->json.bytes), "%s", self->name);
    if (!damage->text)
        LL_TRY(check_length(self, arena));
    if (!damage->text && all->index.listings.count) {
        self->header.damage.kind = LL_DAMAGE_INDEX;
        LL_TRY(ll_index_match(&self->header.damage.text, arena, &all->index, self->listed, &self->header));
    }
    ll_progress(LL_READING_HEADERS, atomic_fetch_add(&all->done, 1) + 1, all->shards.count);
    return LL_OK;
}

/* Two jobs, because an index can be nearly as large as all the headers together. */
static ll_status study_index(ll_arena *arena, size_t job, void *context)
{
    reading *all = context;
    if (job == 1)
        return ll_digest_of(&all->index_text.id, all->index_text.bytes);
    ll_status status = ll_index_parse(&all->index, arena, all->index_text.bytes);
    if (status == LL_EINVALID)
        all->index_fault = ll_format(arena, "is malformed: %s", ll_error());
    return status == LL_EINVALID ? LL_OK : status;
}

static int compare_shards(const void *a, const void *b)
{
    return strcmp(((const shard *)a)->name, ((const shard *)b)->name);
}

static ll_status list_by_index(ll_observation *out, ll_arena *arena, reading *all, const ll_source_file *file)
{
    LL_TRY(ll_configs_read_text(&all->index_text.bytes, &out->manifest, arena, all->source, file));
    LL_TRY_IN(ll_parallel(arena, 2, 0, study_index, all), "%s", file->name);
    out->manifest.index = all->index_text.id;
    LL_PUSH(arena, out->carriers, all->index_text);
    if (all->index_fault) {
        bool pointer = ll_starts_with(all->index_text.bytes.data, LL_LFS_POINTER);
        LL_PUSH(arena, out->manifest.damage,
                (ll_damage){pointer ? LL_DAMAGE_LFS_POINTER : LL_DAMAGE_INDEX, file->name,
                            pointer ? LL_LFS_DAMAGE : all->index_fault});
        return LL_OK;
    }
    for (size_t i = 0; i < all->index.shards.names.count; i++) {
        const char *name = ll_copy(arena, all->index.shards.names.items[i].data, all->index.shards.names.items[i].size);
        name += ll_starts_with(name, "./") ? 2 : 0;
        if (strchr(name, '/'))
            return ll_fail(LL_ERROR, "%s names %s, in another folder; only shards beside the index can be read",
                           file->name, name);
        LL_PUSH(arena, all->shards, (shard){.name = name, .file = ll_source_find(all->source, name), .listed = i});
    }
    LL_SORT(all->shards, compare_shards);
    return LL_OK;
}

static ll_status list_by_name(ll_arena *arena, reading *all)
{
    ll_strings names;
    LL_TRY(ll_shards_list(&names, arena, all->source));
    LL_EACH (name, names)
        LL_PUSH(arena, all->shards, (shard){.name = *name, .file = ll_source_find(all->source, *name)});
    return LL_OK;
}

/* Without an index, one name in two files is two sets of weights, and nothing says which one is meant. */
static ll_status check_repeats(ll_arena *arena, reading *all)
{
    ll_names seen = {0};
    LL_EACH (self, all->shards) {
        size_t before = seen.names.count, position = 0;
        LL_EACH (tensor, self->header.tensors) {
            size_t count = seen.names.count;
            LL_TRY(ll_names_add(&position, &seen, arena, tensor->name));
            if (position == count || self->header.damage.text)
                continue;
            const char *name = ll_copy(arena, tensor->name.data, tensor->name.size);
            if (position < before)
                return ll_fail(LL_ERROR,
                               "%s has no index, and %s repeats the tensor %s from another file; name the one "
                               "file that you mean, or move the other set away",
                               all->source->location, self->name, name);
            LL_TRY(damaged(self, LL_DAMAGE_HEADER, ll_format(arena, "holds %s twice", name)));
        }
    }
    return LL_OK;
}

static bool is_shard(const reading *all, const char *name)
{
    return all->shards.count && bsearch(&(shard){.name = name}, all->shards.items, all->shards.count,
                                        sizeof *all->shards.items, compare_shards);
}

static void describe(ll_observation *out, ll_arena *arena, const reading *all)
{
    LL_EACH (self, all->shards) {
        ll_observation_add_shard(out, arena, self->name, self->file, self->json, self->header.damage);
        ll_observation_note_irregular(out, arena, self->name, self->header.irregular);
    }
    LL_EACH (file, all->source->files)
        if (!all->source->only && !all->index_fault && ll_ends_with(file->name, ".safetensors") &&
            !is_shard(all, file->name))
            LL_PUSH(arena, out->manifest.set_aside, file->name);
}

/* On disk they are hashed only when a launch is there to compare them with. */
static void note_companions(ll_manifest *manifest, ll_arena *arena, const ll_source *source)
{
    const ll_source_files *lists[] = {&source->files, &source->nested};
    manifest->companion_digests = source->origin == LL_ORIGIN_HUB;
    for (size_t i = 0; !source->only && i < LL_COUNT(lists); i++)
        LL_EACH (file, *lists[i])
            if (ll_is_companion(arena, file->name))
                LL_PUSH(
                    arena, manifest->companions,
                    (ll_shard){.name = file->name, .size = file->size, .content = file->content, .blob = file->blob});
}

/* vLLM prefers Mistral's own format where it finds it, and without an index it loads every file that there is. */
static ll_status note_beside(ll_manifest *manifest, ll_arena *arena, const reading *all)
{
    const ll_source *source = all->source;
    bool indexed = all->index.listings.count > 0;
    ll_span text;
    LL_EACH (file, source->files) {
        ll_shard other = {.name = file->name, .size = file->size, .content = file->content};
        bool weights = !source->only && ll_shard_is_named(file->name) && !is_shard(all, file->name) &&
                       (!indexed || ll_starts_with(file->name, "consolidated"));
        if (!weights && (source->only || !ll_equal(file->name, "params.json")))
            continue;
        if (!weights && source->origin == LL_ORIGIN_HUB) { /* which gives digests of large files only */
            LL_TRY(ll_source_read_whole(&text, arena, source, file));
            LL_TRY(ll_digest_of(&other.content, text));
        }
        LL_PUSH(arena, manifest->beside, other);
    }
    return LL_OK;
}

static ll_status total(ll_layout *layout, ll_arena *arena, const reading *all)
{
    ll_layout_sum sum = {.layout = layout};
    LL_EACH (self, all->shards)
        ll_layout_sum_add(&sum, arena, &self->json.id, &self->header.tally, described_size(self));
    return ll_layout_sum_finish(&sum, arena);
}

ll_status ll_safetensors_observe(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    reading all = {.source = source};
    const ll_source_file *index = ll_shards_index(source);
    LL_TRY(ll_no_weights_check(arena, source));
    out->manifest.fragment = ll_shard_is_fragment(source);
    LL_TRY(index ? list_by_index(out, arena, &all, index) : list_by_name(arena, &all));
    LL_TRY(ll_configs_observe(out, arena, source));
    LL_TRY(ll_parallel(arena, all.shards.count, source->threads, read_length, &all));
    LL_TRY(limit_headers(arena, &all));
    LL_TRY(ll_parallel(arena, all.shards.count, source->threads, read_shard, &all));
    if (!index)
        LL_TRY(check_repeats(arena, &all));
    describe(out, arena, &all);
    if (out->manifest.damage.count)
        return LL_OK;
    note_companions(&out->manifest, arena, source);
    LL_TRY(note_beside(&out->manifest, arena, &all));
    LL_TRY(total(&out->layout, arena, &all));
    return out->layout.tensors ? LL_OK : ll_fail(LL_EINVALID, "%s holds no tensors", source->location);
}

ll_status ll_safetensors_observe_configs(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    *out = (ll_observation){.manifest = {.origin = source->origin,
                                         .location = source->location,
                                         .repository = source->repository,
                                         .commit = source->commit}};
    note_companions(&out->manifest, arena, source);
    LL_TRY(ll_configs_observe(out, arena, source));
    LL_EACH (damage, out->manifest.damage)
        return ll_fail(LL_ERROR, "%s of %s %s", damage->file, source->location, damage->text);
    return ll_arena_status(arena);
}

ll_status ll_safetensors_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers)
{
    reading all = {0};
    LL_EACH (json, *headers) {
        shard self = {.json = *json};
        LL_TRY(ll_header_parse(&self.header, arena, json->bytes));
        if (self.header.damage.text)
            return ll_fail(LL_EINVALID, "raw file %.12s %s", json->id.hex, self.header.damage.text);
        LL_PUSH(arena, all.shards, self);
    }
    return total(layout, arena, &all);
}
