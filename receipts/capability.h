/* Compute capabilities, held as 10 x major + minor, where 0 is "none". */
#ifndef LL_RECEIPTS_CAPABILITY_H
#define LL_RECEIPTS_CAPABILITY_H

#include "receipts/fields.h"

/* "12.1" or "sm_121" */
ll_status ll_capability_parse(unsigned *out, const char *text);
/* "12.1" */
const char *ll_capability_text(ll_arena *arena, unsigned capability);
/* Also takes the number that YAML makes of 12.1. */
unsigned ll_field_capability(ll_fields fields, const char *key, ll_need need);

/* Ascending, and free of repeats. */
typedef LL_LIST(unsigned) ll_capabilities;

bool ll_capabilities_have(const ll_capabilities *list, unsigned capability);
void ll_capabilities_add(ll_capabilities *list, ll_arena *arena, unsigned capability);
/* Each text is one, or several with commas between. */
ll_status ll_capabilities_parse(ll_capabilities *out, ll_arena *arena, const ll_strings *texts);

#endif
