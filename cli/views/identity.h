/* What `add runtime` recorded, in text and in JSON. */
#ifndef LL_CLI_VIEWS_IDENTITY_H
#define LL_CLI_VIEWS_IDENTITY_H

#include "core/records/runtime_intake.h"

/* Its digests, names and source. */
void ll_identity_print_head(ll_buffer *out, const ll_runtime_digests *digests, const ll_strings *names,
                            const ll_runtime *runtime);
void ll_identity_print(ll_buffer *out, const ll_identity_view *view);
/* A new value, or NULL. */
json_t *ll_identity_json(ll_arena *arena, const ll_identity_view *view);

#endif
