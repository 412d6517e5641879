/* The library's operations: each reads its request from JSON, and answers as the command of that name does. */
#ifndef LL_CORE_API_OPERATIONS_H
#define LL_CORE_API_OPERATIONS_H

#include "core/session.h"
#include "receipts/fields.h"

typedef struct {
    int exit_code;
    json_t *result; /* the arena owns it */
} ll_outcome_json;

typedef ll_status (*ll_operation)(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                                  const json_t *request);

ll_status ll_operation_check(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                             const json_t *request);
ll_status ll_operation_plan(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                            const json_t *request);
ll_status ll_operation_census(ll_outcome_json *out, ll_arena *arena, const ll_session_options *options,
                              const json_t *request);

/* Optional text. An empty one is an error: it is often an unset variable, and would pass for no policy or no runtime.
 */
const char *ll_field_given(ll_fields fields, const char *key);
/* An object of texts, as a list of NAME=VALUE. */
ll_strings ll_field_assignments(ll_fields fields, ll_arena *arena, const char *key);

#endif
