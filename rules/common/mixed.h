/* Different GPUs in one host. An engine gives each the same work, so the weakest decides. */
#ifndef LL_RULES_COMMON_MIXED_H
#define LL_RULES_COMMON_MIXED_H

#include "rules/common/device.h"

bool ll_cards_differ(const ll_catalog *cards);
/* One device with the smallest memory and the lowest capability of the cards, of which there must be at least one. */
ll_status ll_cards_combine(const ll_device **out, ll_arena *arena, const ll_catalog *cards);
/* The sentence that says which cards those figures are from. */
const char *ll_cards_combined_text(ll_arena *arena, const ll_catalog *cards);

#endif
