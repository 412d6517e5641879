#include "probes/checkpoint.h"

#include "base/parallel.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/gguf_model.h"
#include "probes/index.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    const char *name;
    const ll_source_file *file; /* NULL if it is missing */
    size_t listed;              /* its position in the index */
    ll_carrier json;
    ll_header header;
} shard;

typedef struct {
    const ll_source *source;
    const ll_watcher *watcher;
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

static ll_status cut_short(shard *self, ll_arena *arena, uint64_t needed, const char *what)
{
    return damaged(self, LL_DAMAGE_TRUNCATED,
                   ll_format(arena, "is truncated: it has %s, and %s %s", ll_plural(arena, self->file->size, "byte"),
                             what, ll_count_text(arena, needed)));
}

static ll_status fetch_header(shard *self, ll_arena *arena, const ll_source *source)
{
    unsigned char start[LL_LENGTH_BYTES];
    uint64_t length = 0;
    if (self->file->size < sizeof start)
        return cut_short(self, arena, sizeof start, "the header's length alone takes");
    LL_TRY(source->read(start, arena, source, self->file, 0, sizeof start));
    if (memcmp(start, LL_LFS_POINTER, sizeof start) == 0)
        return damaged(self, LL_DAMAGE_LFS_POINTER, LL_LFS_DAMAGE);
    for (size_t i = sizeof start; i > 0; i--)
        length = length << 8 | start[i - 1];
    if (length == 0 || length > LL_LONGEST_HEADER)
        return damaged(self, LL_DAMAGE_HEADER,
                       start[0] == '<' ? "is a web page, not a safetensors file"
                                       : "does not begin with a safetensors header");
    if (length > self->file->size - sizeof start)
        return cut_short(self, arena, sizeof start + length, "its header alone takes");
    char *json = ll_arena_alloc(arena, length + 1, 1);
    if (!json)
        return ll_fail_memory();
    LL_TRY(source->read(json, arena, source, self->file, sizeof start, length));
    self->json.bytes = (ll_span){json, length};
    return ll_digest_of(&self->json.id, self->json.bytes);
}

static ll_status check_length(shard *self, ll_arena *arena)
{
    uint64_t whole = LL_LENGTH_BYTES + self->json.bytes.size + self->header.data_bytes;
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
    LL_TRY(self->file ? fetch_header(self, arena, all->source) : damaged(self, LL_DAMAGE_MISSING, "is missing"));
    if (!damage->text)
        LL_TRY_IN(ll_header_parse(&self->header, arena, self->json.bytes), "%s", self->name);
    if (!damage->text)
        LL_TRY(check_length(self, arena));
    if (!damage->text && all->index.listings.count) {
        self->header.damage.kind = LL_DAMAGE_INDEX;
        LL_TRY(ll_index_match(&self->header.damage.text, arena, &all->index, self->listed, &self->header));
    }
    if (all->watcher && all->watcher->progress)
        all->watcher->progress(atomic_fetch_add(&all->done, 1) + 1, all->shards.count);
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
    LL_TRY(ll_source_read_whole(&all->index_text.bytes, arena, all->source, file));
    LL_TRY(ll_parallel(arena, 2, 0, study_index, all));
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
    LL_TRY(ll_source_shards(&names, arena, all->source));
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

static ll_status read_config(ll_span *out, ll_digest *id, ll_observation *seen, ll_arena *arena,
                             const ll_source *source, const char *name)
{
    const ll_source_file *file = ll_source_is_fragment(source) ? NULL : ll_source_find(source, name);
    json_t *value = NULL;
    if (!file)
        return LL_OK;
    LL_TRY(ll_source_read_whole(out, arena, source, file));
    if (ll_starts_with(out->data, LL_LFS_POINTER)) {
        LL_PUSH(arena, seen->manifest.damage, (ll_damage){LL_DAMAGE_LFS_POINTER, name, LL_LFS_DAMAGE});
        return LL_OK;
    }
    LL_TRY_IN(ll_json_parse_python(&value, arena, *out), "%s of %s", name, source->location);
    if (!json_is_object(value))
        return ll_fail(LL_EINVALID, "%s of %s is not a JSON object", name, source->location);
    /* Some training scripts save a Hub token into the config. */
    const char *text = out->data;
    if (strstr(text, "\"hf_"))
        LL_TRY(ll_redact_shapes(&text, arena));
    *out = ll_span_of(text);
    LL_TRY(ll_digest_of(id, *out));
    LL_PUSH(arena, seen->carriers, (ll_carrier){*id, *out});
    return LL_OK;
}

static ll_status read_configs(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    static const char *const side_files[] = {"hf_quant_config.json", "quantize_config.json", "quant_config.json"};
    LL_TRY(read_config(&out->config, &out->layout.config, out, arena, source, "config.json"));
    for (size_t i = 0; i < LL_COUNT(side_files) && !out->quant_config.size; i++)
        LL_TRY(read_config(&out->quant_config, &out->layout.quant_config, out, arena, source, side_files[i]));
    return LL_OK;
}

static void describe(ll_observation *out, ll_arena *arena, const reading *all)
{
    ll_strings used = {0};
    LL_EACH (self, all->shards) {
        LL_PUSH(arena, used, self->name);
        if (self->file)
            LL_PUSH(arena, out->manifest.shards,
                    (ll_shard){self->name, self->file->size, self->json.id, self->file->content});
        if (ll_digest_is_set(&self->json.id))
            LL_PUSH(arena, out->carriers, self->json);
        if (self->header.damage.text)
            LL_PUSH(arena, out->manifest.damage,
                    (ll_damage){self->header.damage.kind, self->name, self->header.damage.text});
    }
    LL_EACH (file, all->source->files)
        if (!all->source->only && !all->index_fault && ll_ends_with(file->name, ".safetensors") &&
            !ll_strings_have(&used, file->name))
            LL_PUSH(arena, out->manifest.set_aside, file->name);
}

/* vLLM prefers Mistral's own format where it finds it, and without an index it loads every file that there is. */
static ll_status note_beside(ll_manifest *manifest, ll_arena *arena, const ll_source *source, bool indexed)
{
    ll_span text;
    LL_EACH (file, source->files) {
        ll_shard other = {.name = file->name, .size = file->size, .content = file->content};
        bool weights = ll_strings_have(&manifest->set_aside, file->name) && file->name[0] != '.' &&
                       (!indexed || ll_starts_with(file->name, "consolidated"));
        if (!source->only && ll_source_is_companion(arena, file->name))
            LL_PUSH(arena, manifest->companions, (ll_shard){.name = file->name, .size = file->size});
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
    ll_tally tally = {0};
    bool undefined = false;
    LL_EACH (self, all->shards) {
        ll_tally_merge(&tally, arena, &self->header.tally);
        LL_PUSH(arena, layout->headers, self->json.id);
        uint64_t size = ll_add(&undefined, LL_LENGTH_BYTES + self->json.bytes.size, self->header.data_bytes);
        layout->file_bytes = ll_add(&undefined, layout->file_bytes, size);
    }
    LL_TRY(ll_bytes_status(undefined, "the size of the files"));
    ll_tally_groups(layout, arena, &tally);
    return ll_layout_finish(layout, arena);
}

static ll_status observe_safetensors(ll_observation *out, ll_arena *arena, const ll_source *source,
                                     const ll_watcher *watcher)
{
    reading all = {.source = source, .watcher = watcher};
    const ll_source_file *index = ll_source_index(source);
    out->manifest.fragment = ll_source_is_fragment(source);
    LL_TRY(index ? list_by_index(out, arena, &all, index) : list_by_name(arena, &all));
    LL_TRY(read_configs(out, arena, source));
    LL_TRY(ll_parallel(arena, all.shards.count, source->threads, read_shard, &all));
    if (!index)
        LL_TRY(check_repeats(arena, &all));
    describe(out, arena, &all);
    if (out->manifest.damage.count)
        return LL_OK;
    LL_TRY(note_beside(&out->manifest, arena, source, index != NULL));
    LL_TRY(total(&out->layout, arena, &all));
    return out->layout.tensors ? LL_OK : ll_fail(LL_EINVALID, "%s holds no tensors", source->location);
}

ll_status ll_checkpoint_observe(ll_observation *out, ll_arena *arena, const ll_source *source,
                                const ll_watcher *watcher)
{
    *out = (ll_observation){.manifest = {.origin = source->origin,
                                         .location = source->location,
                                         .repository = source->repository,
                                         .commit = source->commit,
                                         .endpoint = source->endpoint}};
    if (source->endpoint)
        LL_TRY(ll_redact_shapes(&out->manifest.endpoint, arena));
    LL_TRY((source->container == LL_GGUF ? ll_gguf_observe : observe_safetensors)(out, arena, source, watcher));
    LL_TRY(ll_arena_status(arena));
    LL_EACH (damage, out->manifest.damage)
        if (source->unconfirmed && atomic_load(source->unconfirmed))
            return ll_fail(LL_ERROR, "what came for %s %s, but the server gave no size to show that it was that file",
                           damage->file, damage->text);
    out->manifest.layout = out->layout.digest;
    return LL_OK;
}

ll_status ll_checkpoint_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers)
{
    reading all = {0};
    if (layout->container == LL_GGUF)
        return ll_gguf_derive(layout, arena, headers);
    LL_EACH (json, *headers) {
        shard self = {.json = *json};
        LL_TRY(ll_header_parse(&self.header, arena, json->bytes));
        if (self.header.damage.text)
            return ll_fail(LL_EINVALID, "carrier %.12s %s", json->id.hex, self.header.damage.text);
        LL_PUSH(arena, all.shards, self);
    }
    return total(layout, arena, &all);
}
