/* The answer of `why`, as text and as JSON. */
#ifndef LL_CLI_VIEWS_DIAGNOSIS_H
#define LL_CLI_VIEWS_DIAGNOSIS_H

#include "core/diagnosis.h"

void ll_diagnosis_print(ll_buffer *out, const ll_diagnosis *diagnosis);
/* `loadline.why/1`: a new object, or NULL. */
json_t *ll_diagnosis_json(ll_arena *arena, const ll_diagnosis *diagnosis);

#endif
