#include "probes/checkpoint/names.h"

#include <string.h>

static uint32_t hash_of(ll_span name)
{
    uint64_t hash = name.size, word = 0;
    for (size_t at = 0; at < name.size; at += sizeof word) {
        if (name.size >= sizeof word) /* the last word overlaps the one before it */
            memcpy(&word, name.data + (name.size - at < sizeof word ? name.size - sizeof word : at), sizeof word);
        else
            memcpy(&word, name.data, name.size);
        hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 29;
    }
    return (uint32_t)(hash * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

/* The slot that holds the name, or the empty one where it belongs. */
static ll_name_slot *slot_for(const ll_names *table, ll_span name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        ll_name_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (!slot->place)
            return slot;
        const ll_span *known = &table->names.items[slot->place - 1];
        if (slot->hash == hash && known->size == name.size && memcmp(known->data, name.data, name.size) == 0)
            return slot;
    }
}

ll_status ll_names_reserve(ll_names *table, ll_arena *arena, size_t count)
{
    ll_names grown = {.names = {.count = table->names.count, .capacity = count}, .slot_count = 16};
    if (count <= table->names.capacity)
        return LL_OK;
    while (grown.slot_count < count + count / 2 && count < UINT32_MAX)
        grown.slot_count *= 2;
    grown.names.items = ll_arena_alloc(arena, count, sizeof *grown.names.items);
    grown.slots = ll_arena_alloc(arena, grown.slot_count, sizeof *grown.slots);
    if (!grown.names.items || !grown.slots || count >= UINT32_MAX)
        return ll_fail_memory();
    if (table->names.count)
        memcpy(grown.names.items, table->names.items, table->names.count * sizeof *table->names.items);
    for (size_t i = 0; i < table->slot_count; i++)
        if (table->slots[i].place)
            *slot_for(&grown, grown.names.items[table->slots[i].place - 1], table->slots[i].hash) = table->slots[i];
    *table = grown;
    return LL_OK;
}

bool ll_names_find(size_t *position, const ll_names *table, ll_span name)
{
    uint32_t place = table->slots ? slot_for(table, name, hash_of(name))->place : 0;
    *position = (size_t)place - 1;
    return place != 0;
}

ll_status ll_names_add(size_t *position, ll_names *table, ll_arena *arena, ll_span name)
{
    if (table->names.count == table->names.capacity)
        LL_TRY(ll_names_reserve(table, arena, table->names.count * 2 + 32));
    uint32_t hash = hash_of(name);
    ll_name_slot *slot = slot_for(table, name, hash);
    if (!slot->place) {
        table->names.items[table->names.count++] = name;
        *slot = (ll_name_slot){hash, (uint32_t)table->names.count};
    }
    *position = slot->place - 1;
    return LL_OK;
}
