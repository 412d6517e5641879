#include "probes/checkpoint/gguf_model.h"

#include "base/caller.h"
#include "base/parallel.h"
#include "base/text.h"
#include "probes/checkpoint/gguf.h"
#include "probes/checkpoint/gguf_choice.h"

#include <inttypes.h>

typedef struct {
    const char *name;
    const ll_source_file *file; /* NULL if it is missing */
    ll_gguf header;
    ll_digest id; /* of a whole header */
} part;

typedef struct {
    const ll_source *source;
    LL_LIST(part) parts;
    atomic_size_t done;
} reading;

static ll_status read_part(part *self, ll_arena *arena, const ll_source *source)
{
    self->file = ll_source_find(source, self->name);
    if (!self->file) {
        self->header.damage = (ll_damage){.kind = LL_DAMAGE_MISSING, .text = "is missing"};
        return LL_OK;
    }
    LL_TRY_IN(ll_gguf_read(&self->header, arena, source, self->file), "cannot read %s", self->name);
    return self->header.bytes.size ? ll_digest_of(&self->id, self->header.bytes) : LL_OK;
}

static ll_status read_later_part(ll_arena *arena, size_t job, void *context)
{
    reading *all = context;
    LL_TRY(read_part(&all->parts.items[job + 1], arena, all->source));
    ll_progress(LL_READING_HEADERS, atomic_fetch_add(&all->done, 1) + 2, all->parts.count);
    return LL_OK;
}

static bool is_named_first(ll_arena *arena, const char *name)
{
    return ll_gguf_named_parts(name) && ll_equal(name, ll_gguf_part_name(arena, name, 0));
}

/* The header says whether there are more parts. Where there is none to say so, the name does. */
static ll_status list_parts(reading *all, ll_arena *arena, const part *first)
{
    uint64_t named = is_named_first(arena, first->name) ? ll_gguf_named_parts(first->name) : 1;
    uint64_t count = !first->header.bytes.size || first->header.part ? named : first->header.parts;
    if (count > 1 && count != named)
        return ll_fail(LL_ERROR,
                       "%s is the first of %" PRIu64 " parts, and the others are found by its name, which must end "
                       "in -00001-of-%05" PRIu64 ".gguf",
                       first->name, count, count);
    LL_PUSH(arena, all->parts, *first);
    for (uint64_t number = 1; number < count; number++)
        LL_PUSH(arena, all->parts, (part){.name = ll_gguf_part_name(arena, first->name, number)});
    return ll_arena_status(arena);
}

static void mismatch(part *self, const char *text)
{
    if (!self->header.damage.text)
        self->header.damage = (ll_damage){.kind = LL_DAMAGE_HEADER, .text = text};
}

/* Parts of two downloads can share their names. */
static ll_status check_parts(reading *all, ll_arena *arena)
{
    ll_names seen = {0};
    part *first = all->parts.items;
    bool sound = true;
    LL_EACH (self, all->parts) {
        const ll_gguf *header = &self->header;
        if (header->part != (uint64_t)(self - first) || header->parts != all->parts.count)
            mismatch(self,
                     ll_format(arena, "says that it is part %" PRIu64 " of %" PRIu64, header->part + 1, header->parts));
        LL_EACH (name, header->tensors.names) {
            size_t known = seen.names.count, position = 0;
            LL_TRY(ll_names_add(&position, &seen, arena, *name));
            if (position != known)
                mismatch(self, ll_format(arena, "repeats %.*s from another part", (int)name->size, name->data));
        }
        sound &= !header->damage.text;
    }
    if (first && sound && ll_or(first->header.all_tensors, seen.names.count) != seen.names.count)
        mismatch(first, ll_format(arena, "says that the parts hold %s, and they hold %zu",
                                  ll_plural(arena, first->header.all_tensors.value, "tensor"), seen.names.count));
    return LL_OK;
}

static void describe(ll_observation *out, ll_arena *arena, const reading *all)
{
    LL_EACH (self, all->parts) {
        ll_observation_add_shard(out, arena, self->name, self->file, (ll_carrier){self->id, self->header.bytes},
                                 self->header.damage);
        ll_observation_note_irregular(out, arena, self->name, self->header.irregular);
    }
    LL_EACH (file, all->source->files)
        if (ll_gguf_is_projector(file->name) && !ll_gguf_is_projector(all->source->only))
            LL_PUSH(arena, out->manifest.set_aside, file->name);
}

static ll_status total(ll_layout *layout, ll_arena *arena, const reading *all)
{
    ll_layout_sum sum = {.layout = layout};
    layout->container = LL_GGUF;
    LL_EACH (self, all->parts) {
        ll_layout_sum_add(&sum, arena, &self->id, &self->header.tally, self->header.file_bytes);
        if (self->header.part == 0)
            LL_TRY(ll_digest_of(&layout->metadata, self->header.metadata));
    }
    return ll_layout_sum_finish(&sum, arena);
}

ll_status ll_gguf_observe(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    reading all = {.source = source};
    part first = {.name = source->only};
    LL_TRY(read_part(&first, arena, source));
    LL_TRY(list_parts(&all, arena, &first));
    if (all.parts.count > 1) {
        LL_TRY(ll_parallel(arena, all.parts.count - 1, source->threads, read_later_part, &all));
        LL_TRY(check_parts(&all, arena));
    }
    out->manifest.fragment = all.parts.count == 1 && first.header.part;
    describe(out, arena, &all);
    if (out->manifest.damage.count)
        return LL_OK;
    LL_TRY(total(&out->layout, arena, &all));
    if (ll_digest_is_set(&out->layout.metadata)) {
        out->config = first.header.metadata;
        LL_PUSH(arena, out->carriers, (ll_carrier){out->layout.metadata, out->config});
    }
    return LL_OK;
}

ll_status ll_gguf_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers)
{
    reading all = {0};
    LL_EACH (kept, *headers) {
        part self = {.id = kept->id};
        LL_TRY_IN(ll_gguf_parse(&self.header, arena, kept->bytes), "raw file %.12s", kept->id.hex);
        if (self.header.damage.text)
            return ll_fail(LL_EINVALID, "raw file %.12s %s", kept->id.hex, self.header.damage.text);
        LL_PUSH(arena, all.parts, self);
    }
    return total(layout, arena, &all);
}
