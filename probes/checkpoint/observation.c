#include "probes/checkpoint/observation.h"

void ll_observation_add_shard(ll_observation *seen, ll_arena *arena, const char *name, const ll_source_file *file,
                              ll_carrier header, ll_damage damage)
{
    if (file)
        LL_PUSH(arena, seen->manifest.shards,
                (ll_shard){.name = name, .size = file->size, .header = header.id, .content = file->content});
    if (ll_digest_is_set(&header.id))
        LL_PUSH(arena, seen->carriers, header);
    if (damage.text)
        LL_PUSH(arena, seen->manifest.damage, (ll_damage){damage.kind, name, damage.text});
}

void ll_observation_note_irregular(ll_observation *seen, ll_arena *arena, const char *name, const char *irregular)
{
    LL_EACH (note, seen->manifest.notes)
        if (note->kind == LL_NOTE_IRREGULAR)
            return;
    if (irregular)
        LL_PUSH(arena, seen->manifest.notes, (ll_note){LL_NOTE_IRREGULAR, name, irregular});
}

void ll_layout_sum_add(ll_layout_sum *sum, ll_arena *arena, const ll_digest *header, const ll_tally *tensors,
                       uint64_t file_bytes)
{
    ll_tally_merge(&sum->tally, arena, tensors);
    LL_PUSH(arena, sum->layout->headers, *header);
    sum->layout->file_bytes = ll_add(&sum->undefined, sum->layout->file_bytes, file_bytes);
}

ll_status ll_layout_sum_finish(ll_layout_sum *sum, ll_arena *arena)
{
    LL_TRY(ll_bytes_status(sum->undefined, "the size of the files"));
    LL_TRY(ll_tally_groups(sum->layout, arena, &sum->tally));
    return ll_layout_finish(sum->layout, arena);
}
