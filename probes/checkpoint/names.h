/* A hash table from borrowed names to their positions, in the order of adding. */
#ifndef LL_PROBES_CHECKPOINT_NAMES_H
#define LL_PROBES_CHECKPOINT_NAMES_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t hash, place; /* the position plus one; 0 is an empty slot */
} ll_name_slot;

/* All zeros is empty. */
typedef struct {
    LL_LIST(ll_span) names;
    ll_name_slot *slots;
    size_t slot_count;
} ll_names;

/* Makes room for `count` names at once. */
ll_status ll_names_reserve(ll_names *table, ll_arena *arena, size_t count);
bool ll_names_find(size_t *position, const ll_names *table, ll_span name);
/* A name that is there already keeps its position, and the count does not grow. */
ll_status ll_names_add(size_t *position, ll_names *table, ll_arena *arena, ll_span name);

#endif
